"""What a table's numbers are, by their names and values: flags, counts, codes, times and gaps."""

import re

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.io.table import is_code_name

FLAG, FEW_VALUES, CODE, TIME = "flag", "few values", "code", "year or time"
PILED = "mostly one value"
_MOST_LEVELS = 12
_TIME_WORDS = {"year", "yr", "date", "time", "timestamp", "ts", "epoch", "at", "created", "updated"}
_EPOCH_SECONDS = 9.4e8, 2.3e9  # From 2000 to 2042.
_GAP_CODES = (-99_999, -9999, -999, -99, 999, 9999, 99_999)


def words_of(name: str) -> list[str]:
    """``pickupGPSLat (deg)`` has pickup, gps, lat and deg."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def discrete_kind(name: str, values: Floats) -> str | None:
    """The kind of a column whose finite ``values`` would cut clusters into slices, if it is one."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return None
    whole, repeated = bool(np.all(levels == np.round(levels))), len(values) >= 4 * len(levels)
    if repeated and len(levels) == 2:
        return FLAG
    times = levels[levels > 0] if levels[0] in (-1, 0) else levels  # Those stand for "never".
    if len(times) > 1 and _is_time(times, whole, named=bool(_TIME_WORDS & set(words_of(name)))):
        return TIME
    if whole and is_code_name(name):
        return CODE
    commonest = np.sort(counts)[-_MOST_LEVELS:].sum()
    if repeated and len(levels) <= 4 * _MOST_LEVELS and commonest >= 0.97 * len(values):
        return CODE if whole and _is_scattered(levels) else FEW_VALUES
    if whole and _is_scattered(levels) and _recur_as_codes(levels, counts):
        return CODE
    return PILED if len(values) >= 50 and counts.max() > len(values) / 2 else None


def _is_time(levels: Floats, whole: bool, named: bool) -> bool:
    low, high = levels[0], levels[-1]
    if whole and (low >= 1900 or (named and low >= 1000)) and high <= 2050:
        return True
    return (whole and _is_calendar(levels)) or epoch_unit(low, high) is not None


def _is_calendar(levels: Floats) -> bool:
    """Whether each is a year and a month or week, as 202401, or a date, as 20240131 or with the
    time of day after it."""
    after_year = len(f"{levels[-1]:.0f}") - 4
    if after_year not in (2, 4, 6, 8, 10):
        return False
    limits = [(1900, 2099), (1, 53)] if after_year == 2 else [(1900, 2099), (1, 12), (1, 31)]
    fields = [levels // 10**after_year]
    fields += [levels // 10**digits % 100 for digits in range(after_year - 2, -1, -2)]
    return all(
        low <= own.min() and own.max() <= high
        for own, (low, high) in zip(fields, limits, strict=False)
    )


def epoch_unit(low: float, high: float) -> float | None:
    """The ticks in a second, if these could be Unix times of this century."""
    first, last = _EPOCH_SECONDS
    return next((n for n in (1, 1e3, 1e6, 1e9) if first * n <= low and high <= last * n), None)


def _is_scattered(levels: Floats) -> bool:
    """Whether whole numbers fill only a small part of the grid that they lie on."""
    steps = np.diff(levels)
    if steps.max() > 2**53:
        return True
    return bool(steps.sum() > 20 * len(levels) * np.gcd.reduce(steps.astype(np.int64)))


def _recur_as_codes(levels: Floats, counts: Ints) -> bool:
    """Whether whole numbers recur far more often than their neighbours come, as no measurement
    does unless it is rounded, or converted from a coarser unit."""
    often, repeated = counts.mean() >= 10, levels[counts > 1]
    if often and counts.min() > 1:  # A measurement has values that come once, in its tails.
        return True
    same, beside = counts @ (counts - 1), (counts[1:] * counts[:-1])[np.diff(levels) == 1].sum()
    steps = np.diff(repeated[len(repeated) // 4 : -len(repeated) // 4])
    if same <= max(3 * beside, 2 * counts.sum()) or len(steps) < 5:
        return False
    is_converted = 1 < np.median(steps) < 1.5 * steps.min()
    is_round = np.bincount((repeated % 10).astype(int)).max() > 0.4 * len(repeated)
    is_postal = levels[0] >= 100 and 9000 < levels[-1] < 1e6 and not is_round
    return not is_converted and bool(is_postal or (often and np.mean(counts == 1) < 0.1))


def gap_code(values: Floats, limit: float = np.inf) -> int | None:
    """A number such as -999 that stands for a missing value: it is the only negative one, lies
    over four times their range from the others, or is beyond ±``limit``."""
    known = values[np.isfinite(values)]
    for code in _GAP_CODES:
        if code in known and len(rest := known[known != code]) >= _MOST_LEVELS:
            low, high = rest.min(), rest.max()
            is_far = 0 < 4 * (high - low) < max(low - code, code - high)
            if is_far or code < 0 <= low < high or abs(code) > limit:
                return code
    return None

"""Evidence, in nats, that values on a line come from more than one pile."""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.jit import kernel

_BINS_PER_WINDOW = 4
_MOST_BINS = 400


class Dip(NamedTuple):
    """Three windows of one width, given by their centres; the middle one holds fewest values."""

    evidence: float
    left: float
    middle: float
    right: float
    width: float
    ratio: float  # The middle count over the smaller of the others.


def shortfall(low: Floats, high: Floats, ratio: float) -> Floats:
    """The log likelihood ratio that one Poisson rate is under ``ratio`` times another."""
    low, high = np.maximum(low, 1e-9), np.maximum(high, 1e-9)
    share = (low + high) / (1 + ratio)
    evidence = high * np.log(high / share) + low * np.log(low / (ratio * share))
    return np.where(low < ratio * high, evidence, 0.0)


def deepest_dip(values: Floats, least_width: float, ratio: float) -> Dip | None:
    """The window that is most surely under ``ratio`` times a fuller one on each side."""
    start, step, below = _cumulative_counts(values, least_width)
    windows = _dips(below, ratio)
    if not len(windows):
        return None
    evidence = shortfall(windows[:, 0], windows[:, 1], ratio)
    low, high, width, *ends = windows[evidence.argmax()]
    left, middle, right = start + (np.array(ends) - width / 2) * step
    return Dip(evidence.max(), left, middle, right, width * step, (low + 1) / (high + 1))


def bottom(values: Floats, dip: Dip, bandwidth: float) -> float:
    """Where the smoothed density is least within a dip's middle window."""
    step = bandwidth / 4
    half = int(dip.width / 2 / step) + 1
    edges = dip.middle + step * (np.arange(-half - 12, half + 14) - 0.5)
    counts = np.histogram(values, len(edges) - 1, (edges[0], edges[-1]))[0]
    smooth = np.convolve(counts, np.exp(-0.5 * (np.arange(-12, 13) / 4) ** 2), "valid")
    return dip.middle + step * (np.flatnonzero(smooth == smooth.min()).mean() - half)


def sharpest_kink(
    values: Floats, widths: tuple[float, float], ratio: float, gap: float
) -> tuple[float, float]:
    """The evidence for, and place of, a window under ``ratio`` times the geometric mean of the
    two beside it, with the values below it averaging ``gap`` less than those above.

    One log-concave pile has no such window, so this finds a shelf that lacks a dip.
    """
    start, step, below = _cumulative_counts(values, widths[0])
    bins = len(below) - 1
    sums = np.concatenate(([0], np.cumsum(np.diff(below) * (np.arange(bins) + 0.5) * step)))
    kinks, width = [(0.0, 0.0)], _BINS_PER_WINDOW
    while width * step <= widths[1] and width + 1 < bins:
        first = np.arange(1, bins - width)
        edges = np.clip(first + width * np.arange(-1, 3)[:, None], 0, bins)
        left, middle, right = np.diff(below[edges], axis=0) + 0.5
        cut = first + width // 2
        apart = (sums[-1] - sums[cut]) / (below[-1] - below[cut]) - sums[cut] / below[cut] >= gap
        depth = np.maximum(np.log(ratio * np.sqrt(left * right) / middle), 0) * apart
        evidence = depth**2 / (2 / middle + 0.5 / left + 0.5 / right)
        kinks.append((evidence.max(), start + (first[evidence.argmax()] + width / 4) * step))
        width = width * 3 // 2
    # Wide windows gather more evidence, but narrow ones place the kink better.
    most = max(kinks)[0]
    return most, next(place for evidence, place in kinks if evidence >= most / 4)


def _cumulative_counts(values: Floats, least_width: float) -> tuple[float, float, Floats]:
    start = float(values.min())
    step = max(least_width / _BINS_PER_WINDOW, (float(values.max()) - start) / _MOST_BINS, 1e-30)
    counts = np.bincount(((values - start) / step).astype(np.intp))
    return start, step, np.concatenate(([0.0], np.cumsum(counts)))


@kernel
def _dips(below: Floats, ratio: float) -> Floats:
    """Rows of middle count, smaller side count, width, and the three windows' upper edges."""
    bins = len(below) - 1
    found = np.empty((16 * bins, 6))
    counts, fullest = np.empty(2 * bins), np.empty(2 * bins, np.intp)
    rows, width = 0, _BINS_PER_WINDOW
    while width < bins:
        last = bins + width - 1
        right = last
        for end in range(last, -1, -1):
            counts[end] = below[min(end, bins)] - below[max(end - width, 0)]
            right = fullest[end] = end if counts[end] > counts[right] else right
        left = 0
        for end in range(width + 1, bins):
            left = end - width if counts[end - width] > counts[left] else left
            right = fullest[end + width]
            side = min(counts[left], counts[right])
            if counts[end] < ratio * side:
                row = found[rows]
                row[0], row[1], row[2] = counts[end], side, width
                row[3], row[4], row[5] = left, end, right
                rows += 1
        width = width * 3 // 2
    return found[:rows]

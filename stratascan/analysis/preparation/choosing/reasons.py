"""Why a column is left out by default: it is no measurement, or it would only slice clusters."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stratascan.analysis.preparation import cytometry
from stratascan.analysis.preparation.choices import Choices
from stratascan.analysis.preparation.choosing import kinds
from stratascan.analysis.preparation.choosing.places import find_places, place_words
from stratascan.analysis.preparation.choosing.series import FEWEST_UNNAMED, choose_embedding
from stratascan.analysis.preparation.scaling import shows_groups
from stratascan.core.arrays import Floats
from stratascan.io.sheets.numerals import NUMBER
from stratascan.io.table import (
    LABEL_NAMES,
    as_floats,
    find_columns,
    fold,
    is_code_name,
    is_identifier_name,
    is_numeric,
    is_text,
    matching_columns,
    origin,
)

_BOOKKEEPING = ("batch", "individual", "sample", "file", "donor", "patient", "plate", "replicate")
_FEWEST_COUNTED_ROWS = 10
_DECIDING_ROWS = 50_000
_FEWEST_RATINGS = 5
BESIDE_A_PLACE, BESIDE_AN_EMBEDDING = "beside a place", "beside an embedding"


def unusable_columns(
    tables: Sequence[pa.Table], excluded: dict[int, str], plain: bool
) -> dict[int, str]:
    """By position, the reason for each column that is ``excluded`` or holds no measurements."""
    first = tables[0]
    source = origin(first)
    channels = cytometry.non_markers(first) if cytometry.is_cytometry(first, plain) else {}
    matches = [matching_columns(table, first.column_names) for table in tables]
    indices = [origin(table).index_columns for table in tables]
    reasons = {}
    for index, name in enumerate(first.column_names):
        if any(len(found[index]) != 1 for found in matches):
            reasons[index] = "not in every file"
            continue
        pooled = [
            table.column(found[index][0]) for table, found in zip(tables, matches, strict=True)
        ]
        if source.matrix_columns:
            reason = "not part of the matrix" if index >= source.matrix_columns else None
        else:
            is_code = is_text(pooled[0]) and is_code_name(name)  # Such as 02134 or 10001-1234.
            reason = _reason_by_name(name) or (
                kinds.CODE if is_code else _reason_by_type(pooled[0])
            )
        if any(found[index][0] in own for own, found in zip(indices, matches, strict=True)):
            reason = "row index"
        if reason := channels.get(index) or reason or _reason_by_spread(pooled):
            reasons[index] = reason
    reasons |= excluded
    scatter = [index for index, reason in reasons.items() if reason == cytometry.SCATTER]
    # A matrix was prepared with its scatter in it; and with too few markers, that is all there is.
    if source.matrix_columns or first.num_columns - len(reasons) < 2:
        reasons = {index: reason for index, reason in reasons.items() if index not in scatter}
    return reasons


def describing_columns(
    tables: Sequence[pa.Table],
    reasons: dict[int, str],
    places: list[tuple[str, str]] | None,
    choices: Choices,
) -> dict[int, str]:
    """The remaining columns that should describe clusters and not cut them, with their kinds."""
    first = tables[0]
    names = first.column_names
    rest = {name: index for index, name in enumerate(names) if index not in reasons}
    source = origin(first)
    is_wide = source.matrix_columns >= FEWEST_UNNAMED
    if is_wide or source.path.lower().endswith(".h5ad") or not rest:  # Pixels, counts of genes.
        return {}
    if embedding := choose_embedding(first, set(rest.values())):
        return dict.fromkeys(set(rest.values()) - embedding, BESIDE_AN_EMBEDDING)
    samples = finite_samples(tables, list(rest))
    places = find_places(samples) if places is None else places
    others = {n: values for n, values in samples.items() if not any(n in pair for pair in places)}
    found = {n: kind for n, values in others.items() if (kind := kinds.discrete_kind(n, values))}
    piled = [name for name, kind in found.items() if kind == kinds.PILED]
    zeros_are_usual = len(piled) > min(2, (len(others) - len(found)) / 2)
    if zeros_are_usual or _holds_markers(first, choices):
        found = {name: kind for name, kind in found.items() if name not in piled}
    measured = [values for name, values in others.items() if name not in found and len(values)]
    ratings = [name for name, kind in found.items() if kind == kinds.FEW_VALUES]
    kept: Sequence[str] = []
    if places:
        # A fare or a depth would only blur the map, unless it has groups of its own.
        on_earth = "ra" not in place_words(places[0][1])
        if on_earth and len(measured) <= 2 and not any(map(shows_groups, measured)):
            found = dict.fromkeys(others, BESIDE_A_PLACE) | found
    elif len(ratings) >= max(_FEWEST_RATINGS, 2 * len(measured)):  # A questionnaire.
        kept = ratings
    elif len(found) == len(rest):
        simplest = [name for name, kind in found.items() if kind in (kinds.FLAG, kinds.FEW_VALUES)]
        kept = simplest or list(found)
    return {rest[name]: kind for name, kind in found.items() if name not in kept}


def finite_samples(tables: Sequence[pa.Table], names: Sequence[str]) -> dict[str, Floats]:
    """Finite values of the numeric ones among these columns, from all over the tables."""
    step = sum(map(len, tables)) // _DECIDING_ROWS + 1
    rng, parts = np.random.default_rng(0), []
    for table in tables:
        rows = np.sort(rng.choice(len(table), -(-len(table) // step), replace=False))
        parts.append(table.select(find_columns(table, names)).take(rows).columns)
    return {
        name: _finite(np.concatenate(list(map(as_floats, pooled))))
        for name, *pooled in zip(names, *parts, strict=True)
        if all(map(is_numeric, pooled))
    }


def _holds_markers(table: pa.Table, choices: Choices) -> bool:
    """Whether a table may be of cytometry though it has none of an instrument's channels."""
    has_cofactor = not isinstance(choices.cofactor, str)
    is_matrix = origin(table).matrix_columns > 0
    return has_cofactor or is_matrix or any(map(cytometry.MARKER.search, table.column_names))


def _reason_by_name(name: str) -> str | None:
    if is_identifier_name(name):
        return "identifier"
    return "label" if fold(name) in LABEL_NAMES + _BOOKKEEPING else None


def _reason_by_type(column: pa.ChunkedArray) -> str | None:
    if is_text(column):
        return None if _is_mostly_numbers(column) else "text"
    if not is_numeric(column):
        return "not numeric"
    values = _finite(as_floats(column))
    if len(values) < len(column) / 2:
        return "mostly missing"
    whole = not any(np.any(part != np.round(part)) for part in (values[:100], values))
    if whole and len(values) >= _FEWEST_COUNTED_ROWS:
        steps = np.diff(np.sort(values))
        rising = np.all(np.diff(values) > 0)
        if np.all(steps == 1) or (rising and len(values) > 100):
            return "row number"
        if np.all(steps > 0) and np.abs(values).min() > 2**53:
            return "identifier"
    return None


def _is_mostly_numbers(text: pa.ChunkedArray) -> bool:
    """Measurements with slips in them are reported, not left out as text."""
    sample = text[:10_000].drop_null()
    numbers = sample.filter(pc.match_substring_regex(sample, NUMBER))
    fractions = numbers.filter(pc.match_substring_regex(numbers, "[.,]"))
    return len(numbers) > 0.8 * len(sample) or len(fractions) > 0.2 * len(sample)


def _reason_by_spread(pooled: Sequence[pa.ChunkedArray]) -> str | None:
    if not all(map(is_numeric, pooled)):
        return None
    for columns in [pooled[0][:_DECIDING_ROWS]], pooled:  # The first rows settle nearly all.
        parts = [_finite(as_floats(column)) for column in columns]
        if (
            len({extreme for part in parts if len(part) for extreme in (part.min(), part.max())})
            > 1
        ):
            return None
    return "constant"


def _finite(values: Floats) -> Floats:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]

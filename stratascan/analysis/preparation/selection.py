"""Which columns to cluster, and why the others are left out."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stratascan.analysis.preparation import cytometry
from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.core.text import clipped, quoted
from stratascan.io.sheets.numerals import NUMBER, first_change_of_unit
from stratascan.io.table import (
    LABEL_NAMES,
    ColumnKey,
    as_floats,
    find_columns,
    fold,
    is_numeric,
    is_text,
    listing,
    matching_columns,
    origin,
)

_IDENTIFIER = re.compile(
    r"(?i:(^|[ _.-])(id|idx|index|uid|oid)$|^id[ _.-]|^(obj|object|source|cell|sample)id$)"
    r"|[a-z]I[Dd]$"
    r"|(?i:^(#|no\.|nr\.?|row|recno|unnamed: \d+|__index_level_\d+__)$)"
    r"|(?i:^(row|event|cell|file|sample|object|serial)[ _.-]?(#|no\.?|nr|num|number)$)"
)
_BOOKKEEPING = ("batch", "individual", "sample", "file", "donor", "patient", "plate", "replicate")
_FEWEST_COUNTED_ROWS = 10


def choose_columns(
    tables: Sequence[pa.Table],
    columns: Sequence[ColumnKey] | None,
    exclude: Sequence[ColumnKey] | None,
) -> tuple[list[str], dict[str, str]]:
    """The columns to use, as the first table names them, and the reason for each of the rest."""
    first = tables[0]
    names = first.column_names
    excluded = dict.fromkeys(_excluded(tables, exclude or []), "excluded")
    if columns:
        chosen = [index for index in find_columns(first, columns) if index not in excluded]
        reasons = dict.fromkeys(range(len(names)), "not chosen") | excluded
    else:
        reasons = _default_reasons(tables, excluded)
        chosen = [index for index in range(len(names)) if index not in reasons]
    used = list(dict.fromkeys(names[index] for index in chosen))
    left_out = {names[index]: reasons[index] for index in sorted(reasons.keys() - set(chosen))}
    if not used:
        why = listing([f"{name}: {reason}" for name, reason in left_out.items()], 8)
        raise InputError(f"{origin(first).path}: no column is left to cluster ({why}).")
    if not columns:
        for table in tables[1:]:
            shared = {index for found in matching_columns(table, names) for index in found}
            others = [name for index, name in enumerate(table.column_names) if index not in shared]
            left_out |= dict.fromkeys(others, "not in every file")
    return used, left_out


def require_numbers(table: pa.Table, index: int) -> None:
    """Refuse a column that is not numeric, showing the first cell at fault."""
    column = table.column(index)
    if is_numeric(column) or pa.types.is_boolean(column.type):
        return
    raise InputError(
        f"{origin(table).path}: column {quoted(table.column_names[index])} "
        f"{_why_not_numbers(column)}. Correct it or exclude the column."
    )


def _why_not_numbers(column: pa.ChunkedArray) -> str:
    def cell(row: int) -> str:
        return f"{quoted(column[row].as_py())} in data row {row + 1}"

    if not is_text(column):
        return f"holds {clipped(str(column.type))}, not numbers"
    if (row := pc.index(pc.match_substring_regex(column, NUMBER), False).as_py()) >= 0:
        return f"has {cell(row)}, which is not a number"
    if rows := first_change_of_unit(column):
        return f"mixes units: it has {cell(rows[0])} and {cell(rows[1])}"
    return "holds numbers as text, or mixes decimal points and commas"


def _excluded(tables: Sequence[pa.Table], keys: Sequence[ColumnKey]) -> list[int]:
    """Columns of the first table. A name that only a later table has is no mistake."""
    found = [matching_columns(table, keys) for table in tables]
    kept = [k for i, k in enumerate(keys) if found[0][i] or not any(each[i] for each in found)]
    return find_columns(tables[0], kept)


def _default_reasons(tables: Sequence[pa.Table], excluded: dict[int, str]) -> dict[int, str]:
    first = tables[0]
    source = origin(first)
    channels = cytometry.non_markers(first) if cytometry.is_cytometry(first) else {}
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
            reason = _reason_by_name(name) or _reason_by_type(pooled[0])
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


def _reason_by_name(name: str) -> str | None:
    if _IDENTIFIER.search(name):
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
    parts = [_finite(as_floats(column)) for column in pooled]
    extremes = {extreme for part in parts if len(part) for extreme in (part.min(), part.max())}
    return "constant" if len(extremes) < 2 else None


def _finite(values: Floats) -> Floats:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]

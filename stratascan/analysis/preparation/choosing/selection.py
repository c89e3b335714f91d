"""Which columns to cluster, from the defaults and the options that name columns."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from stratascan.analysis.preparation import cytometry
from stratascan.analysis.preparation.choices import Choices
from stratascan.analysis.preparation.choosing.places import find_places
from stratascan.analysis.preparation.choosing.reasons import (
    describing_columns,
    finite_samples,
    unusable_columns,
)
from stratascan.analysis.preparation.choosing.series import find_embedding, numbered_series
from stratascan.core.errors import InputError
from stratascan.io.table import (
    ColumnKey,
    answers_as_numbers,
    find_columns,
    fold,
    listing,
    matching_columns,
    origin,
)


class Selection(NamedTuple):
    """Columns are named as in the first table."""

    used: list[str]
    left_out: dict[str, str]
    """The reason for each of the rest."""
    places: list[tuple[str, str]]
    """Latitudes and longitudes among the used columns."""


def choose_columns(tables: Sequence[pa.Table], choices: Choices) -> Selection:
    """The columns that the user names, or else the measurements."""
    interpret = not (choices.plain or cytometry.is_cytometry(tables[0]))
    if interpret:
        tables = list(map(_with_answers_as_numbers, tables))
    first, columns = tables[0], choices.columns
    names = first.column_names
    excluded = dict.fromkeys(_excluded(tables, _spelt_out(first, choices.exclude)), "excluded")
    included = find_columns(first, _spelt_out(first, choices.include))
    places = _named_places(first, choices.places)
    included += find_columns(first, [name for place in places or [] for name in place])
    if columns:
        named = find_columns(first, _spelt_out(first, columns)) + included
        chosen = [index for index in named if index not in excluded]
        reasons = dict.fromkeys(range(len(names)), "not chosen") | excluded
    else:
        reasons = unusable_columns(tables, excluded, choices.plain)
        for name, role in ((choices.id, "identifier"), (choices.text, "text")):
            if name not in (None, "none"):
                reasons.setdefault(find_columns(first, [str(name)])[0], role)
        if interpret:
            # Whoever asks for a column's logarithm means it to be clustered.
            logged = find_columns(first, choices.log or [])
            found = describing_columns(tables, reasons, places, choices)
            reasons |= {index: kind for index, kind in found.items() if index not in logged}
        chosen = [
            index
            for index in range(len(names))
            if index not in reasons or (index in included and index not in excluded)
        ]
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
    if places is None and interpret and not find_embedding(used):
        places = find_places(finite_samples(tables, used))
    return Selection(used, left_out, [pair for pair in places or [] if set(pair) <= set(used)])


def _with_answers_as_numbers(table: pa.Table) -> pa.Table:
    columns = list(map(answers_as_numbers, table.columns))
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)


def _spelt_out(table: pa.Table, keys: Sequence[ColumnKey] | None) -> list[ColumnKey]:
    """The keys, with ``emb_0``, ``emb_1``, ... in place of ``emb``."""
    if not keys:
        return []
    names = table.column_names
    series = {fold(stem.rstrip("[")): own for stem, own in numbered_series(names).items()}
    spelt: list[ColumnKey] = []
    for key, found in zip(keys, matching_columns(table, keys), strict=True):
        members = [] if found else series.get(fold(str(key)), [])
        spelt += [names[index] for index in members] or [key]
    return spelt


def _named_places(
    table: pa.Table, keys: Sequence[ColumnKey] | None
) -> list[tuple[str, str]] | None:
    """None leaves it open."""
    if not keys:
        return None
    if list(keys) == ["none"]:
        return []
    names = [table.column_names[index] for index in find_columns(table, keys)]
    if len(names) % 2 or len(set(names)) < len(names):
        raise InputError("--places takes two columns, a latitude and then a longitude; or none.")
    return list(zip(names[::2], names[1::2], strict=True))


def _excluded(tables: Sequence[pa.Table], keys: Sequence[ColumnKey]) -> list[int]:
    """Columns of the first table. A name that only a later table has is no mistake."""
    found = [matching_columns(table, keys) for table in tables]
    kept = [k for i, k in enumerate(keys) if found[0][i] or not any(each[i] for each in found)]
    return find_columns(tables[0], kept)

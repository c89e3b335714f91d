"""Saying what is in a file, and what will be done with it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stratascan.analysis.preparation.plan import Column, Preparation, plan_preparation
from stratascan.analysis.settings import Settings
from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.core.text import counted
from stratascan.io.fcs import channel_names
from stratascan.io.readers import read_table
from stratascan.io.table import as_floats, is_numeric, listing, origin, tidy_text


@dataclass(frozen=True)
class Inspection:
    """A row for each column of a file, and the remarks that go with them."""

    columns: list[dict[str, object]]
    notes: list[str]


def inspect_file(settings: Settings) -> Inspection:
    """A file that reads is always shown, even if it could not be clustered as it is."""
    path = settings.files[0]
    table = read_table(path, part=settings.part)
    notes = reading_notes({path.name: table})
    try:
        preparation = plan_preparation([table], settings.choices)
    except InputError as error:
        if settings.choices != Settings().choices:
            raise
        uses = {}
        notes.append(f"`stratascan cluster` would stop: {error}")
    else:
        uses = {name: f"left out: {reason}" for name, reason in preparation.left_out.items()}
        uses |= {column.name: "used" + _how(column) for column in preparation.columns}
        notes += [*preparation.notes, *_missing_note(preparation, preparation.measure([table]))]
    columns = [
        {"place": place, "name": name if name == channel else f"{name} [{channel}]"}
        | _summary(table.column(name))
        | {"use": uses.get(name)}
        for place, (name, channel) in enumerate(
            zip(table.column_names, channel_names(table), strict=True), 1
        )
    ]
    return Inspection(columns, notes)


def reading_notes(tables: dict[str, pa.Table]) -> list[str]:
    notes = []
    for name, table in tables.items():
        source = origin(table)
        instrument = tidy_text(source.keywords.get("cyt", ""))
        shape = f"{name}: {counted(len(table), 'row')}, {counted(table.num_columns, 'column')}"
        notes.append(
            " ".join([shape + f", from {instrument}" * bool(instrument) + ".", *source.notes])
        )
    return notes


def preparation_notes(preparation: Preparation, values: Floats) -> list[str]:
    """Every decision of the preparation, with columns that share one on the same line."""
    groups = defaultdict(list)
    for column in preparation.columns:
        groups["Used" + _how(column)].append(column.name)
    if len(groups) > 3:
        groups.clear()
        groups["Used"] = [column.formula(column.name) for column in preparation.columns]
    for name, reason in preparation.left_out.items():
        groups[f"Left out, {reason}"].append(name)
    lines = [f"{decision}: {listing(names, 60)}." for decision, names in groups.items()]
    return [*lines, *preparation.notes, *_missing_note(preparation, values)]


def _how(column: Column) -> str:
    formula = column.formula("x")
    return "" if formula == "x" else f" as {formula}"


def _missing_note(preparation: Preparation, values: Floats) -> list[str]:
    missing = ~np.isfinite(values)
    if not missing.any():
        return []
    counts = zip(preparation.names, missing.sum(axis=0), strict=True)
    where = listing([f"{name}: {count:,}" for name, count in counts if count], 8)
    rows = missing.any(axis=1).sum()
    return [f"Warning: rows with missing values stay unassigned: {rows:,} ({where})."]


def _summary(column: pa.ChunkedArray) -> dict[str, object]:
    if not is_numeric(column):
        return {"missing": column.null_count}
    values = as_floats(column)
    values = values[np.isfinite(values)]
    quantiles = np.quantile(values, [0, 0.5, 1]) if len(values) else values
    texts = [f"{q:,.0f}" if 1000 <= abs(q) < 1e9 else f"{q:.4g}" for q in quantiles]
    summary = dict(zip(("min", "median", "max"), texts, strict=False))
    return {**summary, "missing": len(column) - len(values)}

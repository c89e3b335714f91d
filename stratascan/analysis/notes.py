"""What the user is told of each file, and of each decision about it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stratascan.analysis.preparation.compensation import unmixing
from stratascan.analysis.preparation.plan import Column, Preparation
from stratascan.core.arrays import Floats
from stratascan.core.terminal import printable
from stratascan.core.text import clipped, counted
from stratascan.io.fcs.keywords import keywords_of
from stratascan.io.fcs.spillover import NoSpillover
from stratascan.io.table import listing, origin

_MOST_NAMES = 60


@dataclass(frozen=True)
class Note:
    """A line for the terminal and the page. The page shows warnings at its top."""

    text: str
    is_warning: bool = False

    def __str__(self) -> str:
        return f"Warning: {self.text}" if self.is_warning else self.text


def shown_name(path: object) -> str:
    """A file's name as text that is safe anywhere. Bytes that are not UTF-8 count as Latin-1."""
    return printable(re.sub("[\udc80-\udcff]", lambda m: chr(ord(m[0]) - 0xDC00), str(path)))


def reading_notes(tables: Mapping[str, pa.Table]) -> list[Note]:
    """For each file: its size, its instrument, and what the reader skipped or assumed."""
    notes = []
    for name, table in tables.items():
        facts = [counted(len(table), "row"), counted(table.num_columns, "column")]
        if instrument := keywords_of(table).text("cyt"):
            facts.append(f"from {clipped(instrument)}")
        notes.append(Note(" ".join([f"{name}: {', '.join(facts)}.", *origin(table).notes])))
    return notes


def column_notes(preparation: Preparation) -> list[Note]:
    """What becomes of each column. Columns that are treated alike share a line."""
    groups = defaultdict(list)
    for column in preparation.columns:
        groups["Used" + transform_phrase(column)].append(column.name)
    if len(groups) > 3:
        groups.clear()
        groups["Used"] = [column.formula(column.name) for column in preparation.columns]
    for name, reason in preparation.left_out.items():
        groups[f"Left out, {reason}"].append(name)
    return [Note(f"{fate}: {listing(names, _MOST_NAMES)}.") for fate, names in groups.items()]


def transform_phrase(column: Column) -> str:
    """Such as `` as arcsinh(x / 5)``, or nothing for a column that is used as it is."""
    formula = column.formula("x")
    return "" if formula == "x" else f" as {formula}"


def value_notes(preparation: Preparation, tables: Sequence[pa.Table], values: Floats) -> list[Note]:
    """On the compensation, transform and scaling of these tables, and on their missing values."""
    return [
        *_compensation_notes(preparation, tables),
        *map(Note, preparation.notes),
        *(Note(text, is_warning=True) for text in preparation.warnings),
        *_missing_notes(preparation, values),
    ]


def _compensation_notes(preparation: Preparation, tables: Sequence[pa.Table]) -> list[Note]:
    if not any(origin(table).keywords for table in tables):
        return []
    if not preparation.compensate:
        return [Note("No compensation is applied.")]
    reasons = [found for found in map(unmixing, tables) if isinstance(found, NoSpillover)]
    why = "; ".join(reason.value for reason in dict.fromkeys(reasons))
    if not reasons:
        whose = "each" if len(tables) > 1 else "the"
        return [Note(f"Compensated with {whose} file's spillover matrix.")]
    if done := len(tables) - len(reasons):
        text = f"only {done} of {len(tables)} files were compensated. In the others, {why}."
        return [Note(text, is_warning=True)]
    if NoSpillover.NAMES_ONLY in reasons:
        return [Note(f"no compensation is applied: {why}.", is_warning=True)]
    return [Note(f"No compensation is applied: {why}.")]


def _missing_notes(preparation: Preparation, values: Floats) -> list[Note]:
    missing = ~np.isfinite(values)
    if not missing.any():
        return []
    counts = zip(preparation.names, missing.sum(axis=0), strict=True)
    where = listing([f"{name}: {count:,}" for name, count in counts if count], 8)
    rows = missing.any(axis=1).sum()
    return [Note(f"rows with missing values stay unassigned: {rows:,} ({where}).", is_warning=True)]

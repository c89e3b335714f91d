"""A protocol's case from a file: the prepared array and its true labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from stratascan.analysis.preparation.plan import (
    Choices,
    Cofactor,
    Scale,
    complete_rows,
    plan_preparation,
)
from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.io.labels import encode_labels
from stratascan.io.readers import read_table
from stratascan.io.table import ColumnKey, find_columns, origin


@dataclass(frozen=True)
class Case:
    """Points, their true labels (``None`` without a truth column), and the names of both."""

    X: Floats
    y: Ints | None
    columns: list[str]
    label_names: dict[int, str]


def load_case(
    path: str | Path,
    *,
    columns: Sequence[ColumnKey] | None = None,
    exclude: Sequence[ColumnKey] | None = None,
    cofactor: Cofactor | None = None,
    scale: Scale | None = None,
    truth: ColumnKey | None = None,
    background: Sequence[object] | None = None,
    compensate: bool | None = None,
) -> Case:
    """Prepare a file as ``stratascan cluster`` does, but transform and scale only on request.

    Rows with a missing value are dropped. The truth defaults to the ``y`` of an .npz file.
    """
    if isinstance(cofactor, str) and cofactor not in ("auto", "none"):
        raise InputError(f"The cofactor must be a number, 'auto' or 'none', not {cofactor!r}.")
    table = read_table(path)
    if truth is None and 0 < origin(table).matrix_columns < table.num_columns:
        truth = "y" if "y" in table.column_names[origin(table).matrix_columns :] else None
    labels = None
    if truth is not None:
        labels = encode_labels(table, find_columns(table, [truth])[0], background)
        exclude = [*(exclude or []), truth]
    cofactor = "none" if cofactor is None else cofactor
    choices = Choices(columns, exclude, cofactor, scale=scale or "none", compensate=compensate)
    preparation = plan_preparation([table], choices)
    X = preparation.transform(preparation.measure([table]))
    complete = complete_rows(X, preparation.names, [table])
    if not complete.all():
        logging.getLogger("stratascan").warning(
            "%s: dropped %d rows with missing values.", path, np.sum(~complete)
        )
    single = all(table.column(name).type == pa.float32() for name in preparation.names)
    return Case(
        np.ascontiguousarray(X[complete], dtype=np.float32 if single else np.float64),
        None if labels is None else labels.codes[complete],
        preparation.names,
        {} if labels is None else labels.names,
    )

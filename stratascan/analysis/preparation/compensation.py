"""The matrix that undoes a file's spillover."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stratascan import transforms
from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.io.fcs.spillover import NoSpillover, find_spillover
from stratascan.io.table import as_floats, origin


class Unmixing(NamedTuple):
    """The inverse of a spillover matrix, and the columns that it applies to."""

    columns: list[int]
    matrix: Floats

    def apply(self, table: pa.Table) -> dict[int, Floats]:
        """By column, the compensated values."""
        detected = np.stack([as_floats(table.column(index)) for index in self.columns])
        with np.errstate(all="ignore"):
            return dict(zip(self.columns, self.matrix.T @ detected, strict=True))


def unmixing(table: pa.Table) -> Unmixing | NoSpillover:
    """What compensates the table, or the reason why nothing does."""
    try:
        spill = find_spillover(table)
        if isinstance(spill, NoSpillover):
            return spill
        inverse = transforms.compensate(np.eye(len(spill.matrix)), spill.matrix)
    except InputError as error:
        raise InputError(f"{origin(table).path}: {error} --no-compensate skips it.") from None
    return Unmixing(spill.columns, inverse)

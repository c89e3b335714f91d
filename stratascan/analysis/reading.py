"""Reading the files that are to be clustered."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.settings import Settings
from stratascan.core.memory import available_memory, require_memory
from stratascan.geometry.components import WIDEST_DENSE
from stratascan.io.chunks import estimate_shape, open_source
from stratascan.io.readers import read_request
from stratascan.io.table import Request

SURELY_SMALL = 400  # Files this many times smaller than the memory are not measured.
_VALUE_BYTES = 20  # As read, measured and transformed.


def read_input(
    path: Path, settings: Settings, saved: Preparation | None = None, threads: int = 1
) -> pa.Table:
    table = read_request(path, replace(input_request(settings, saved), threads=threads))
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow parsed in.
    return table


def require_room_to_read(path: Path, settings: Settings) -> None:
    """For a command that holds all rows at once."""
    request, harmless = input_request(settings, None), available_memory() // SURELY_SMALL
    source = open_source(path, request)
    rows, width = (len(source), source.width) if source else estimate_shape(path, request, harmless)
    require_memory(_VALUE_BYTES * rows * width, f"The {rows:,} rows of {path}")


def input_request(settings: Settings, saved: Preparation | None) -> Request:
    """A wide sparse matrix stays sparse, unless it is to be prepared column by column."""
    dense = saved.components is None if saved else settings.plain
    widest = None if dense else WIDEST_DENSE
    return Request(settings.part, row_names=True, widest_dense=widest)

"""The largest table that is read. The check comes before the memory is taken."""

import psutil

from stratascan.core.errors import InputError

MAX_COLUMNS = 20_000
_BYTES_PER_VALUE = 8


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Reduce them first, for example to principal components."
        )
    needed, memory = rows * columns * _BYTES_PER_VALUE, psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"reading it needs at least {needed / 2**30:,.0f} GiB, and this machine has "
            f"{memory / 2**30:,.0f} GiB of memory."
        )

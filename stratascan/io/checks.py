"""What every reader checks: that a table fits in memory, and whether a failure means damage."""

from collections.abc import Iterator
from contextlib import contextmanager

from stratascan.core.errors import InputError
from stratascan.core.memory import memory_limit
from stratascan.core.text import clipped

MAX_COLUMNS = 20_000
_BYTES_PER_VALUE = 8
_FEWER_COLUMNS = "Reduce them first, for example to principal components."


def check_size(rows: int, columns: int, advice: str = _FEWER_COLUMNS) -> None:
    """Refuse a table of this shape, before its memory is taken."""
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. {advice}")
    needed, memory = rows * columns * _BYTES_PER_VALUE, memory_limit()
    if needed > memory:
        raise InputError(
            f"reading it needs at least {needed / 2**30:,.1f} GiB, and there are "
            f"{memory / 2**30:,.1f} GiB of memory."
        )


@contextmanager
def damaged_if(*signs: type[Exception]) -> Iterator[None]:
    """Report the exceptions by which a library rejects a file's bytes.

    Put only the library's own calls in the block, so that a bug of ours is not blamed on the file.
    """
    try:
        yield
    except InputError:
        raise
    except signs as error:
        detail = clipped(" ".join(str(error).split()).rstrip(".")) or type(error).__name__
        raise InputError(
            f"it is truncated, damaged or not what its suffix says ({detail})."
        ) from error

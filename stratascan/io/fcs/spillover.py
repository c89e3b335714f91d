"""Finding the spillover matrix of an FCS file, or the reason why there is none to apply."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.io.fcs.keywords import channel_names, keywords_of
from stratascan.io.table import fold

_KEYWORDS = ("spillover", "spill", "comp")
# FlowJo 10 writes "Comp-FITC-A" or "FJComp-FITC-A", and FlowJo 9 "<FITC-A>".
_COMPENSATED = re.compile(r"(?i)^(?:FJ)?Comp-(.*)|^<(.*)>$")
_NOT_FLUORESCENCE = re.compile(r"(?i)^(time|hdr-|\w?[fs]sc|[fs]s\b|(forward|side) scatter)")


@dataclass(frozen=True)
class Spillover:
    """A spillover matrix, and the index of the column that each of its rows describes."""

    columns: list[int]
    matrix: Floats


class NoSpillover(Enum):
    """Why a file gets no compensation. The values complete a sentence."""

    ABSENT = "there is no spillover matrix"
    NAMES_ONLY = "the spillover keyword lists channels but no numbers"
    IDENTITY = "the spillover matrix is the identity"
    APPLIED = "the values are compensated already"


def uncompensated_name(channel: str) -> str:
    """The detector's name without FlowJo's mark of compensation."""
    return _COMPENSATED.sub(r"\1\2", channel)


def find_spillover(table: pa.Table) -> Spillover | NoSpillover:
    """The matrix in ``$SPILLOVER``, ``SPILL`` or ``$COMP`` that has yet to be undone."""
    if any(map(_COMPENSATED.match, channel_names(table))):
        return NoSpillover.APPLIED
    keywords, reason = keywords_of(table), NoSpillover.ABSENT
    for key in _KEYWORDS:
        count, *cells = (cell.strip() for cell in keywords.text(key).rstrip(", ").split(","))
        if not cells:
            continue
        if count == str(len(cells)) != "1":
            reason = NoSpillover.NAMES_ONLY
            continue
        names, matrix = _split_matrix(key, count, cells)
        if key == "comp" and not np.diag(matrix).any():
            return NoSpillover.APPLIED  # FCS 3.0's record of what the electronics subtracted
        if np.all(np.diag(matrix) == 100):
            matrix /= 100
        if np.array_equal(matrix, np.eye(len(matrix))):
            return NoSpillover.IDENTITY
        if key == "comp" and matrix.sum() < np.trace(matrix):
            raise InputError("$COMP subtracts, and may or may not have been applied.")
        columns = _named_columns(table, names) if names else _unnamed_columns(table, len(matrix))
        return Spillover(columns, matrix)
    return reason


def _split_matrix(key: str, count: str, cells: list[str]) -> tuple[list[str], Floats]:
    """The channels' names, which may be absent, and the matrix that follows them."""
    try:
        size = int(count)
        names = [] if len(cells) == size * size else cells[:size]
        return names, np.array(cells[len(names) :], dtype=np.float64).reshape(size, size)
    except ValueError:
        raise InputError(f"The keyword {key.upper()} does not hold a square matrix.") from None


def _named_columns(table: pa.Table, names: list[str]) -> list[int]:
    """The standard asks for the channels' names. Markers and numbers occur too."""
    channels = channel_names(table)
    numbers = [str(number) for number in range(1, len(channels) + 1)]
    index_of: dict[str, int] = {}
    for spellings in (list(map(fold, channels)), numbers, table.column_names, channels):
        counts = Counter(spellings)
        index_of |= {name: index for index, name in enumerate(spellings) if counts[name] == 1}
    columns: list[int] = []
    for name in names:
        index = index_of.get(name, index_of.get(fold(name)))
        if index is None or index in columns:
            raise InputError(
                f"The spillover matrix names {quoted(name)}, which is not one channel."
            )
        columns.append(index)
    return columns


def _unnamed_columns(table: pa.Table, size: int) -> list[int]:
    """A matrix without names covers all channels, or all fluorescence channels, in order."""
    channels = channel_names(table)
    fluorescence = [i for i, name in enumerate(channels) if not _NOT_FLUORESCENCE.match(name)]
    for columns in (list(range(len(channels))), fluorescence):
        if len(columns) == size:
            return columns
    raise InputError(
        f"The spillover matrix does not say to which {size} of the {len(channels)} channels it "
        "applies."
    )

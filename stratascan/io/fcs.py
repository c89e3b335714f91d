"""Flow Cytometry Standard files, versions 2.0 to 3.1.

FlowIO parses the header and keywords. NumPy decodes the events, which covers 24-bit integers
and is many times faster on masked or mixed-width ones.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from flowio import FlowData
from flowio.exceptions import FCSParsingError

from stratascan.core.arrays import Array, Floats
from stratascan.core.errors import InputError
from stratascan.io.table import build_table, origin, tidy_text

SPILLOVER_KEYWORDS = ("spillover", "spill")
MAX_DATA_SETS = 1000
_BLOCK_EVENTS = 2048
_BYTE_ORDERS = {"1,2,3,4": "<", "1,2": "<", "4,3,2,1": ">", "2,1": ">"}
_WIDTHS = {"I": (8, 16, 24, 32, 64), "F": (32,), "D": (64,)}
# What follows the marker in "CD4 PE" or "CD21;FITC", but not the isoform in "CD45 RA".
_DYE_SUFFIX = re.compile(r"[ ;_](PE\b|(?![A-Za-z]{1,2}\b)).*")
_ISOTOPE_PREFIX = re.compile(r"^(\d{2,3}[A-Z][a-z]?|[A-Z][a-z]?\d{2,3}Di)[_ ]+(?=\S)")


@dataclass(frozen=True)
class Spillover:
    """A spillover matrix, and the index of the column that each of its rows describes."""

    columns: list[int]
    matrix: Floats


def read_fcs(path: Path, part: str | None, raw: bool) -> pa.Table:
    """One data set. Columns take the marker's name (``$PnS``), or else the channel's."""
    data_sets = _data_sets(path)
    if part is not None and part not in map(str, range(1, len(data_sets) + 1)):
        raise InputError(f"there is no data set {part!r}; choose from 1 to {len(data_sets)}.")
    offset, head = data_sets[int(part or 1) - 1]
    keywords = head.text
    numbers = range(1, head.channel_count + 1)
    channels = [tidy_text(keywords[f"p{number}n"]) for number in numbers]
    stains = [tidy_text(keywords.get(f"p{number}s", "")) for number in numbers]
    markers = [_ISOTOPE_PREFIX.sub("", stain) for stain in stains]
    columns = _stored_values(path, offset, head)
    if not raw:
        columns = [_scale_values(values, head, n) for n, values in enumerate(columns, 1)]
    several = f"Read data set {part or 1} of {len(data_sets)}; --part chooses another."
    return build_table(
        [
            f"{marker} ({channel})" if marker and markers.count(marker) > 1 else marker or channel
            for marker, channel in zip(markers, channels, strict=True)
        ],
        columns,
        keywords=keywords,
        aliases=[
            [channel, stain, marker, _DYE_SUFFIX.sub("", marker)] if stain else [channel]
            for channel, stain, marker in zip(channels, stains, markers, strict=True)
        ],
        notes=[several] if len(data_sets) > 1 else [],
    )


def channel_names(table: pa.Table) -> list[str]:
    """Each column's detector (``$PnN``), or its name if the table is not from an FCS file."""
    keywords = origin(table).keywords
    return [tidy_text(keywords.get(f"p{n}n", name)) for n, name in enumerate(table.column_names, 1)]


def spillover(table: pa.Table) -> Spillover | None:
    """The file's spillover matrix, unless it has none or only the identity."""
    keywords = origin(table).keywords
    text = next((keywords[key] for key in SPILLOVER_KEYWORDS if key in keywords), "")
    count, *cells = map(tidy_text, text.split(","))
    if not cells:
        return None
    try:
        size = int(count)
        matrix = np.array(cells[size:], dtype=np.float64).reshape(size, size)
    except ValueError:
        raise InputError("The spillover keyword does not hold a square matrix.") from None
    if np.array_equal(matrix, np.eye(size)):
        return None
    channels = channel_names(table)
    index_of = {str(index + 1): index for index in range(len(channels))}
    index_of |= {name: index for index, name in enumerate(table.column_names)}
    index_of |= {name: index for index, name in enumerate(channels) if channels.count(name) == 1}
    for name in cells[:size]:
        if name not in index_of or cells[:size].count(name) > 1:
            raise InputError(f"The spillover matrix names {name!r}, which is not one channel.")
    return Spillover([index_of[name] for name in cells[:size]], matrix)


def _data_sets(path: Path) -> list[tuple[int, FlowData]]:
    """The offset and keywords of each data set."""
    with path.open("rb") as file:
        if file.read(3) != b"FCS":
            raise InputError("it is not an FCS file: it does not begin with 'FCS'.")
    found: list[tuple[int, FlowData]] = []
    offset = 0
    while len(found) < MAX_DATA_SETS:
        try:
            head = FlowData(path, only_text=True, use_header_offsets=True, nextdata_offset=offset)
        except (EOFError, FCSParsingError):
            raise InputError("it is truncated: it ends before its header says it does.") from None
        found.append((offset, head))
        step = int(head.text.get("nextdata", 0))
        offset += step
        if step <= 0 or offset >= head.file_size:
            break
    return found


def _stored_values(path: Path, offset: int, head: FlowData) -> list[Array]:
    keywords = head.text
    kind = keywords["datatype"].strip().upper()
    order = _BYTE_ORDERS.get(keywords["byteord"].replace(" ", ""))
    if keywords.get("mode", "L").strip().upper() != "L":
        raise InputError("it holds histograms, not a list of events ($MODE is not L).")
    if order is None:
        raise InputError(f"its byte order ($BYTEORD {keywords['byteord']!r}) is not supported.")
    if kind not in _WIDTHS:
        raise InputError(f"its data type ($DATATYPE {kind!r}) is not supported.")
    widths = [int(keywords[f"p{number}b"]) for number in range(1, head.channel_count + 1)]
    for number, bits in enumerate(widths, 1):
        if bits not in _WIDTHS[kind] or keywords.get(f"p{number}datatype", kind) != kind:
            raise InputError(f"channel {number} has an unsupported type ({bits} bits, {kind}).")
    edges = np.cumsum([0, *widths]) // 8
    size = head.event_count * int(edges[-1])
    start = offset + _data_start(head, size)
    if start + size > head.file_size:
        raise InputError(f"it is truncated: {start + size - head.file_size:,} bytes are missing.")
    events = np.asarray(np.memmap(path, np.uint8, "r", start, size)).reshape(-1, edges[-1])
    if kind != "I":
        return list(_transposed(events.view(f"{order}f{edges[1]}")))
    cells = [events[:, first:last] for first, last in pairwise(edges)]
    return [_integers(c, order, head.channels[n]["pnr"]) for n, c in enumerate(cells, 1)]


def _transposed(events: Array) -> Floats:
    """A row for each channel, copied in blocks that stay in the processor's cache."""
    channels = np.empty(events.shape[::-1])
    for start in range(0, len(events), _BLOCK_EVENTS):
        channels[:, start : start + _BLOCK_EVENTS] = events[start : start + _BLOCK_EVENTS].T
    return channels


def _data_start(head: FlowData, size: int) -> int:
    """Where the events begin. Many instruments put the end offset one byte out."""
    if size == 0:
        raise InputError("it holds no events.")
    segments = {(head.header["data_start"], head.header["data_stop"])}
    if head.version != "2.0" and "begindata" in head.text:
        segments.add((int(head.text["begindata"]), int(head.text["enddata"])))
    starts = {start for start, stop in segments if start > 0 and abs(stop - start + 1 - size) <= 1}
    if len(starts) != 1:
        raise InputError(
            f"it is damaged: its data offsets do not fit its {head.event_count:,} events ($TOT)."
        )
    return starts.pop()


def _integers(cells: Array, order: str, value_range: float) -> Array:
    """Unsigned integers from their bytes, without the bits above the channel's range."""
    padded = np.zeros((len(cells), 8), dtype=np.uint8)
    padded[:, : cells.shape[1]] = cells if order == "<" else cells[:, ::-1]
    bits = min((int(value_range) - 1).bit_length(), 63) if value_range > 1 else 63
    return padded.view("<i8")[:, 0] & ((1 << bits) - 1)


def _scale_values(stored: Array, head: FlowData, number: int) -> Floats:
    """Undo the channel's logarithmic amplifier (``$PnE``) and gain (``$PnG``)."""
    channel = head.channels[number]
    decades, lowest = channel["pne"]
    values = stored.astype(np.float64, copy=False)
    if decades > 0:
        values = lowest * 10 ** (decades * values / channel["pnr"])
    return values if channel["png"] in (0, 1) else values / channel["png"]

"""Writing FCS 3.1 with label channels added.

FlowIO writes only linear 32-bit floats, which would alter integer, logarithmic and
double-precision files. This keeps each file's data type, stored values and keywords.
"""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from flowio.fcs_keywords import FCS_STANDARD_KEYWORDS

from stratascan.core.arrays import Ints
from stratascan.io.table import as_floats, is_numeric, origin

_HEADER_BYTES = 58
_LARGEST_HEADER_OFFSET = 99_999_999
_CHANNEL_KEYWORD = re.compile(r"p\d+([bdefglnoprstv]|calibration)|dfc\d+to\d+")
_UNUSED_SEGMENTS = ("beginanalysis", "endanalysis", "beginstext", "endstext", "nextdata")


def write_fcs(table: pa.Table, labels: dict[str, Ints], path: Path) -> None:
    """Write the numeric columns of a table (read with ``raw=True``), and then the labels.

    Integer files have no -1: there the background takes the number after the last cluster,
    which the keyword ``STRATASCAN_BACKGROUND`` records.
    """
    keywords = dict(origin(table).keywords)
    kind = keywords.get("datatype", "F").strip().upper()
    columns = {
        name: as_floats(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if is_numeric(column)
    }
    background = max(int(values.max()) for values in labels.values()) + 1 if kind == "I" else -1
    columns |= {name: np.where(values < 0, background, values) for name, values in labels.items()}
    wide = any(value.strip() == "64" for key, value in keywords.items() if key[-1:] == "b")
    stored = np.dtype({"F": "<f4", "D": "<f8", "I": "<u8" if wide else "<u4"}[kind])
    events = np.empty((len(table), len(columns)), stored)
    for number, (name, values) in enumerate(columns.items(), 1):
        events[:, number - 1] = values
        if name in labels or f"p{number}n" not in keywords:
            top = np.max(values, where=np.isfinite(values), initial=1)
            keywords |= {f"p{number}n": name.replace(",", " "), f"p{number}r": str(int(top) + 1)}
        keywords.setdefault(f"p{number}e", "0,0")
        keywords[f"p{number}b"] = str(8 * stored.itemsize)
    keywords |= dict.fromkeys(_UNUSED_SEGMENTS, "0") | {
        "byteord": "1,2,3,4",
        "datatype": kind,
        "mode": "L",
        "par": str(len(columns)),
        "tot": str(len(table)),
        "stratascan_background": str(background),
    }
    start = _HEADER_BYTES + len(_text_segment(keywords, 0, 0))
    stop = start + events.nbytes - 1
    data = (start, stop) if stop <= _LARGEST_HEADER_OFFSET else (0, 0)
    offsets = "".join(f"{offset:8d}" for offset in (_HEADER_BYTES, start - 1, *data, 0, 0))
    with path.open("wb") as file:
        file.write(f"FCS3.1    {offsets}".encode() + _text_segment(keywords, start, stop))
        events.tofile(file)


def _text_segment(keywords: dict[str, str], start: int, stop: int) -> bytes:
    """Offsets have a fixed width, so that the segment's length does not depend on them."""
    keywords = keywords | {"begindata": f"{start:016d}", "enddata": f"{stop:016d}"}
    words = []
    for key, value in keywords.items():
        standard = key in FCS_STANDARD_KEYWORDS or _CHANNEL_KEYWORD.fullmatch(key)
        words += [("$" if standard else "") + key.upper() or " ", value or " "]
    text = "".join(words)
    delimiter = next((mark for mark in "|/\\\f" if mark not in text), "\x1e")
    return delimiter.join(["", *words, ""]).encode()

"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from stratascan.core.errors import InputError
from stratascan.core.text import decode
from stratascan.io.limits import check_size
from stratascan.io.numerals import is_number
from stratascan.io.sheet import SAMPLE_ROWS, Layout, find_layout, sheet_table, text_columns
from stratascan.io.table import LABEL_NAMES, fold

_DELIMITERS = [",", ";", "\t", "|"]
_USUAL_DECIMAL_MARK = {";": ","}
_SAMPLE_CHARACTERS = 2_000_000
_BLOCK_BYTES = 1 << 24
_NO_DELIMITER = "\x1f"


def read_delimited(path: Path) -> pa.Table:
    text = _read_text(path)
    delimiter = _delimiter(text[:_SAMPLE_CHARACTERS].splitlines()[:SAMPLE_ROWS])
    if delimiter == " ":
        text, delimiter = re.sub(r"[ \t]+", "\t", re.sub(r"(?m)^#? *| +(?=\r?$)", "", text)), "\t"
    head = io.StringIO(text[:_SAMPLE_CHARACTERS], newline="")
    sample = list(islice(csv.reader(head, delimiter=delimiter, skipinitialspace=True), SAMPLE_ROWS))
    layout = find_layout(sample)
    head.seek(0)
    list(islice(csv.reader(head, delimiter=delimiter, skipinitialspace=True), layout.start))
    body = text[head.tell() :]
    width = Counter(map(len, filter(None, sample[layout.start :]))).most_common(1)
    if not width:
        raise InputError("it has a header but no rows.")
    if width[0][0] == len(layout.names) + 1 and sample[layout.start][-1:] != [""]:
        layout = Layout(layout.header, layout.start, ["", *layout.names])  # R's row names
    try:
        columns = _even_columns(body, delimiter, width[0][0])
    except pa.ArrowInvalid:
        columns = _ragged_columns(body, delimiter, max(width[0][0], len(layout.names)), layout)
    return sheet_table(layout, columns, _USUAL_DECIMAL_MARK.get(delimiter))


def _read_text(path: Path) -> str:
    data = bytearray()
    with pa.input_stream(path) as stream:  # decompresses by suffix
        while block := stream.read(_BLOCK_BYTES):
            data += block
            check_size(len(data), 1)  # Parsing takes about as much for a byte as a value takes.
    text = decode(data)
    if "\0" in text:
        raise InputError("it is not text (it has NUL bytes, or an unknown encoding).")
    return text


def _delimiter(lines: list[str]) -> str:
    """The delimiter of the later lines, which no title can confuse."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    later = lines[len(lines) // 2 :][:20]
    text = "\n".join(later)
    if not any(delimiter in text for delimiter in _DELIMITERS):
        cells = [line.split() for line in later]
        aligned = len(set(map(len, cells))) == 1 and sum(map(is_number, cells[-1])) > 1
        return " " if aligned else _NO_DELIMITER
    if _is_one_column(lines):
        return _NO_DELIMITER
    for delimiter in "\t;":  # Decimal commas are regular enough to pass for delimiters.
        if all(delimiter in line for line in later) and any(
            map(is_number, later[-1].split(delimiter))
        ):
            return delimiter
    from clevercsv import Detector  # slow to import

    dialect = Detector().detect(text, delimiters=_DELIMITERS)
    return (dialect and dialect.delimiter) or _NO_DELIMITER


def _is_one_column(lines: list[str]) -> bool:
    """Whether any commas belong to the values: a lone column is saved without quotes."""
    split = [line for line in lines if any(delimiter in line for delimiter in _DELIMITERS)]
    decimals = lines[0] not in split and all(map(is_number, split))
    return (
        decimals
        or 4 * len(split) < len(lines) - 20
        or (fold(lines[0]) in LABEL_NAMES and all(", " in line for line in split))
    )


def _even_columns(body: str, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    """The fast path, for rows that all have ``width`` cells."""
    if f'{delimiter} "' in body or body.count('"') % 2:
        raise pa.ArrowInvalid("Arrow misreads quotes after a space, and unclosed ones")
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(body.encode()),
        read_options=pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
        parse_options=pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
        ),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _ragged_columns(body: str, delimiter: str, width: int, layout: Layout) -> list[pa.ChunkedArray]:
    """Short rows end in missing values. A long row, or a last one cut short, is an error."""
    lines = io.StringIO(body, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for row in reader:
            if row and row[0].startswith("#") and len(row) != width:
                row = ["#"]
            if any(map(str.strip, row[width:])):
                raise csv.Error(f"{len(row)} cells where the others have {width}")
            rows.append(row[:width])
    except csv.Error as error:
        raise InputError(f"line {layout.start + reader.line_num} is malformed: {error}.") from None
    if len(rows[-1]) < width and not body.endswith(("\n", "\r")) and any(map(is_number, rows[-1])):
        raise InputError(
            f"it is truncated: its last line has {len(rows[-1])} of {width} cells and no line end."
        )
    return text_columns(rows)

"""CSV, TSV and other delimited text. CleverCSV finds the delimiter, and Arrow splits the rows."""

import csv
import gzip
import io
import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stratascan.core.errors import InputError
from stratascan.core.text import decode
from stratascan.core.threads import map_blocks
from stratascan.io.checks import check_size, damaged_if
from stratascan.io.sheets.layout import (
    SAMPLE_ROWS,
    Layout,
    decimal_columns,
    find_layout,
    sheet_table,
)
from stratascan.io.sheets.numerals import is_number
from stratascan.io.table import LABEL_NAMES, Request, fold, is_text

_DELIMITERS = [",", ";", "\t", "|"]
_NO_DELIMITER = "\x1f"
# The head of a file may end within one.
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\r\n])"(?:[^"]++|"")*+(?:"(?![^,;\t|\r\n])|\Z)')
_SAMPLE_BYTES = 2_000_000
_DECIDING_LINES, _DECIDING_CHARACTERS = 30, 2000
_BLOCK_BYTES, _COLUMN_BYTES, _AHEAD_BYTES = 1 << 24, 1 << 16, 1 << 14
_SHARE_BYTES = 1 << 22  # The least that is worth a thread.

_Parsed = tuple[pa.Table, list[pyarrow.csv.InvalidRow]]  # The rows of the usual width, and others.


class _Dialect(NamedTuple):
    is_spaced: bool
    delimiter: str
    layout: Layout
    width: int
    decimals: list[int]  # Columns that can probably be parsed straight to floats.


def read_delimited(path: Path, request: Request) -> pa.Table:
    """The table in a text file, without its titles and footnotes."""
    text, start, dialect = _find_table(_read_utf8(path))
    return _table(text, start, dialect.layout.start, dialect, request)


def read_delimited_blocks(path: Path, request: Request) -> Iterator[tuple[pa.Table, float]]:
    """The same table in blocks of rows, each with the share of the file that ends with it."""
    dialect, lines, size = None, 0, path.stat().st_size
    with path.open("rb") as stored, damaged_if(gzip.BadGzipFile, EOFError, zlib.error):
        file: Any = gzip.open(stored) if path.suffix.lower() == ".gz" else stored  # noqa: SIM115
        # Latin-1 passes the bytes of any other encoding through.
        encoding = "utf-16" if file.peek(2)[:2] in (BOM_UTF16_LE, BOM_UTF16_BE) else "latin-1"
        text_file = io.TextIOWrapper(file, encoding, "replace", newline="")
        for block in _blocks_of_lines(text_file):
            text = _as_utf8("".join(block).encode(encoding))
            if dialect is None:
                text, start, dialect = _find_table(text)
                table = _table(text, start, dialect.layout.start, dialect, request)
            else:
                table = _table(
                    _tabbed(text) if dialect.is_spaced else text, 0, lines, dialect, request
                )
            lines += len(block)
            yield table, stored.tell() / size


def _blocks_of_lines(file: TextIO) -> Iterator[list[str]]:
    """None ends inside quotes, or leaves a few lines, such as a footnote, for the last."""
    block = file.readlines(_SAMPLE_BYTES)
    while block:
        quotes = "".join(block).count('"')
        for _ in range(SAMPLE_ROWS):  # Unless it is an inch mark, which is never closed.
            if quotes % 2 and (line := file.readline()):
                block.append(line)
                quotes += line.count('"')
        ahead = file.readlines(_AHEAD_BYTES)
        if sum(map(len, ahead)) < _AHEAD_BYTES:
            block, ahead = block + ahead, []
        yield block
        block = ahead + file.readlines(2 * _SAMPLE_BYTES)


def _table(text: bytes, start: int, skipped: int, dialect: _Dialect, request: Request) -> pa.Table:
    typed = dialect._replace(decimals=[]) if request.as_text else dialect
    columns = _split_rows(text, start, typed, skipped, request.threads)
    mark = "," if dialect.delimiter == ";" else None
    return sheet_table(dialect.layout, columns, mark, request.as_text)


def _tabbed(text: bytes) -> bytes:
    return re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^#? *| +(?=\r?$)", b"", text))


def _find_table(text: bytes) -> tuple[bytes, int, _Dialect]:
    """The text, with tabs if spaces aligned it, and the byte at which its data start."""
    lines = _first_lines(_head(text))
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if is_spaced := _is_aligned_by_spaces(lines):
        text, delimiter = _tabbed(text), "\t"
    else:
        delimiter = _NO_DELIMITER if _is_one_column(lines) else _detect_delimiter(lines)
    head = _head(text)
    sample, starts = _first_rows(head, delimiter)
    layout = find_layout(sample)
    widths = Counter(map(len, filter(None, sample[layout.start :])))
    if not widths:
        raise InputError("it has a header but no rows.")
    width = widths.most_common(1)[0][0]
    if width == len(layout.names) + 1 and layout.names and sample[layout.start][-1:] != [""]:
        layout = replace(layout, names=["", *layout.names])  # R's row names
    start = len(head[: starts[layout.start]].encode())
    width = max(width, len(layout.names))
    return (
        text,
        start,
        _Dialect(is_spaced, delimiter, layout, width, decimal_columns(layout, sample)),
    )


def _read_utf8(path: Path) -> bytes:
    """A large file is never copied or decoded if it is ASCII, as tables of numbers are."""
    size, blocks = path.stat().st_size, []
    check_size(size, 1)  # Parsing takes about as much for a byte as a value takes.
    opened = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    with opened as file, damaged_if(gzip.BadGzipFile, EOFError, zlib.error):
        while block := file.read(max(size, _BLOCK_BYTES)):
            blocks.append(block)
            check_size(sum(map(len, blocks)), 1)
    return _as_utf8(b"".join(blocks))


def _as_utf8(text: bytes) -> bytes:
    if b"\0" in text or not text.isascii():
        text = decode(text).encode()
    if b"\0" in text:
        raise InputError("it is not text (it has NUL bytes, or an unknown encoding).")
    return text


def _head(text: bytes) -> str:
    """Whole lines, since half a number would look like a word."""
    head = text[:_SAMPLE_BYTES]
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 if len(head) < len(text) else 0
    return head[: end or None].decode(errors="ignore")  # One long line may be cut in a character.


def _first_lines(head: str) -> list[str]:
    """A quoted cell that runs over several lines stays on one."""
    lines = head.splitlines()[:SAMPLE_ROWS]
    if any(line.count('"') % 2 for line in lines):
        joined = _QUOTED_CELL.sub(lambda cell: " ".join(cell[0].split()), head)
        return joined.splitlines()[:SAMPLE_ROWS]
    return lines


def _has_delimiter(line: str) -> bool:
    return any(delimiter in line for delimiter in _DELIMITERS)


def _is_aligned_by_spaces(lines: list[str]) -> bool:
    """Whether the rows are numbers with spaces between them, as ``numpy.savetxt`` writes."""
    later = lines[len(lines) // 2 :][:_DECIDING_LINES]
    cells = [line.split() for line in later]
    even = len(set(map(len, cells))) == 1 and sum(map(is_number, cells[-1])) > 1
    return even and not any(map(_has_delimiter, later))


def _is_one_column(lines: list[str]) -> bool:
    """Whether any commas belong to the values: a lone column is saved without quotes."""
    split = list(filter(_has_delimiter, lines))
    return (
        not any(map(_has_delimiter, lines[len(lines) // 2 :]))
        or (lines[0] not in split and all(map(is_number, split)))
        or 4 * len(split) < len(lines) - 20
        or (fold(lines[0]) in LABEL_NAMES and all(", " in line for line in split))
    )


def _detect_delimiter(lines: list[str]) -> str:
    # The last lines are the least likely to be titles.
    lines = [line[:_DECIDING_CHARACTERS] for line in lines[-_DECIDING_LINES:]]
    marks = [mark for mark in _possible_delimiters(lines) if any(mark in line for line in lines)]
    if len(marks) == 1 and min(len(row) for row in csv.reader(lines, delimiter=marks[0])) > 2:
        return marks[0]
    from clevercsv import Detector  # It is slow to import, and most files leave no doubt.

    dialect = Detector().detect("\n".join(lines), delimiters=_possible_delimiters(lines))
    if dialect is None:
        raise InputError("its delimiter is unclear. Save it with commas or tabs between the cells.")
    return dialect.delimiter or _NO_DELIMITER


def _possible_delimiters(lines: list[str]) -> list[str]:
    """Where a tab or semicolon sets numbers apart evenly, commas are decimal or part of a text."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    for mark in "\t;":
        rows = [line.split(mark) for line in unquoted if mark in line]
        widths = Counter(len(row) for row in rows if any(map(is_number, row)))
        if 2 * max(widths.values(), default=0) > len(lines):
            return [mark]
    return _DELIMITERS


def _first_rows(text: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows in which to look for the header, and where in the text each of them starts."""
    head = io.StringIO(text, newline="")
    rows, starts = [], [0]
    try:
        for row in islice(
            csv.reader(head, delimiter=delimiter, skipinitialspace=True), SAMPLE_ROWS
        ):
            rows.append(row)
            starts.append(head.tell())
    except csv.Error as error:
        raise InputError(f"line {len(rows) + 1} is malformed: {error}.") from None
    return rows, starts


def _split_rows(
    text: bytes, start: int, dialect: _Dialect, skipped: int, threads: int
) -> list[pa.ChunkedArray]:
    """Columns of text or of floats, from byte ``start``, which ``skipped`` lines precede. Short
    rows end in missing values."""
    delimiter = dialect.delimiter
    check_size(_count_lines(text, start), dialect.width)
    has_quotes = text.find(b'"', start) >= 0
    # Arrow takes a quote after a space as part of the text.
    if has_quotes and text.find(f'{delimiter} "'.encode(), start) >= 0:
        spaced = rf'(?:(?<=[{delimiter}]) +)?("[^"]*")'.encode()
        text, start = re.sub(spaced, rb"\1", text[start:]), 0
    shares = _shares(text, start, 1 if has_quotes else threads)  # A quoted cell may span lines.
    table, uneven = _parse(shares, dialect, has_quotes)
    if uneven:
        places = np.array([row.number - 1 for row in uneven])
        if places[-1] == len(table) + len(uneven) - 1 and not text.endswith((b"\n", b"\r")):
            _check_last_row(uneven[-1], delimiter)
        evened = "".join(_evened(row, delimiter, skipped) + "\n" for row in uneven)
        mended, _ = _parse([pa.py_buffer(evened.encode())], dialect, has_quotes)
        if mended.schema != table.schema:
            return _split_rows(text, start, dialect._replace(decimals=[]), skipped, threads)
        if len(mended) != len(uneven):
            raise _unclosed_quote(skipped + uneven[-1].number)
        order = np.r_[np.delete(np.arange(len(table) + len(uneven)), places), places].argsort()
        table = pa.concat_tables([table, mended]).take(order)
    # Either an inch mark, or a quote that has swallowed the next lines.
    if has_quotes and text.count(b'"', start) % 2:
        for column in filter(is_text, table.columns):
            if (row := pc.index(pc.match_substring_regex(column, "[\r\n]"), True).as_py()) >= 0:
                raise _unclosed_quote(skipped + row + 1)
    return table.columns


def _count_lines(text: bytes, start: int) -> int:
    """Several times faster than ``bytes.count``, in pieces that stay in the cache."""
    pieces = np.array_split(np.frombuffer(text, np.uint8)[start:], len(text) // 2**18 + 1)
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)


def _shares(text: bytes, start: int, threads: int) -> list[pa.Buffer]:
    """Whole lines for each thread. Arrow's own threads would not know the number of each row."""
    size = max(_SHARE_BYTES, (len(text) - start) // threads + 1)
    cuts = {text.find(b"\n", place, -1) + 1 for place in range(start + size, len(text), size)}
    bounds = pairwise([start, *sorted(cuts - {0}), len(text)])
    return [pa.py_buffer(text)[first:stop] for first, stop in bounds]


def _parse(shares: list[pa.Buffer], dialect: _Dialect, has_quotes: bool) -> _Parsed:
    def parsed(typed: _Dialect, size: int) -> _Parsed:
        parts = map_blocks(
            lambda a, _: _parse_blocks(shares[a], typed, has_quotes, size),
            len(shares),
            1,
            len(shares),
        )
        uneven, before = [], 0
        for table, rows in parts:
            uneven += [row._replace(number=before + row.number) for row in rows]
            before += len(table) + len(rows)
        return pa.concat_tables(table for table, _ in parts), uneven

    with damaged_if(pa.ArrowInvalid):
        # Small blocks stay in the cache. This fails on a longer row, or a word among decimals.
        with suppress(pa.ArrowInvalid):
            return parsed(dialect, min(dialect.width * _COLUMN_BYTES, _BLOCK_BYTES))
        return parsed(dialect._replace(decimals=[]), _BLOCK_BYTES)


def _parse_blocks(body: pa.Buffer, dialect: _Dialect, has_quotes: bool, size: int) -> _Parsed:
    names, uneven = list(map(str, range(dialect.width))), []
    kinds = dict.fromkeys(names, pa.string()) | {str(i): pa.float64() for i in dialect.decimals}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=size, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=kinds, null_values=[""], check_utf8=False),
    )
    return table, uneven


def _evened(row: pyarrow.csv.InvalidRow, delimiter: str, skipped: int) -> str:
    """The row with as many cells as the others. Only empty cells and comments may be cut off."""
    cells, width = row.actual_columns, row.expected_columns
    if row.text.startswith("#"):
        return "#" + delimiter * (width - 1)
    if cells < width:
        return str(row.text + delimiter * (width - cells))
    kept, *extra = row.text.rsplit(delimiter, cells - width)
    if any(cell.strip() not in ("", '""') for cell in extra):
        line = skipped + row.number
        raise InputError(f"line {line} is malformed: {cells} cells where the others have {width}.")
    return str(kept)


def _check_last_row(row: pyarrow.csv.InvalidRow, delimiter: str) -> None:
    if row.actual_columns < row.expected_columns and any(map(is_number, row.text.split(delimiter))):
        raise InputError(
            f"it is truncated: its last line has {row.actual_columns} of "
            f"{row.expected_columns} cells and no line end."
        )


def _unclosed_quote(line: int) -> InputError:
    return InputError(f"line {line} is malformed: a quote is opened and never closed.")

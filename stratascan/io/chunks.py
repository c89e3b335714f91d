"""A file's rows in pieces that can be read apart, and each piece in chunks.

FCS, Parquet and .npy files are read where they are. Any other file is first copied to Arrow files.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa

from stratascan.core.errors import InputError
from stratascan.io import parquet
from stratascan.io.readers import blamed_on, checked_format, read_request
from stratascan.io.sheets.delimited import read_delimited_blocks
from stratascan.io.table import Request, annotate, origin
from stratascan.io.vectors import spread_vectors

_LONGEST_RUN = 1 << 22  # To reach a later run of one row group, the earlier ones are decoded.
_PROBED_ROWS = 100


class Run(NamedTuple):
    """Adjacent rows of one file on disk."""

    path: Path
    rows: range


@dataclass(frozen=True)
class Source:
    """Some or all rows of one input, which are not in memory."""

    path: Path
    request: Request
    runs: tuple[Run, ...]
    schema: pa.Schema | None = None
    """What Parquet parts or copies are cast to. None if the file's own reader takes a range."""
    is_copy: bool = False
    start: int = 0
    """The number, in the input, of the first of these rows."""

    def __len__(self) -> int:
        return sum(len(run.rows) for run in self.runs)

    @property
    def width(self) -> int:
        path, rows = self.runs[0]
        return width_of(next(self._read(Run(path, rows[:_PROBED_ROWS]), _PROBED_ROWS)))

    def pieces(self, size: int) -> Iterator[Source]:
        """Of about ``size`` rows. Parquet's row groups stay whole, unless they are huge."""
        longest = size if self.schema is None or self.is_copy else max(size, _LONGEST_RUN)
        runs: list[Run] = []
        start, count = self.start, 0
        for path, whole in self.runs:
            for rows in _evenly(whole, longest):
                if runs and count + len(rows) > size:
                    yield replace(self, runs=tuple(runs), start=start)
                    runs, start, count = [], start + count, 0
                count += len(rows)
                if runs and runs[-1].path == path:
                    rows = range(runs.pop().rows.start, rows.stop)
                runs.append(Run(path, rows))
        yield replace(self, runs=tuple(runs), start=start)

    def chunks(self, size: int) -> Iterator[pa.Table]:
        """The rows as `read_request` gives them, in tables of less than twice ``size`` rows."""
        held: list[pa.Table] = []
        for run in self.runs:
            for table in self._read(run, size):
                if held and (2 * sum(map(len, held)) >= size or table.schema != held[0].schema):
                    yield pa.concat_tables(held)
                    held = []
                held.append(table)
        yield pa.concat_tables(held)

    def _read(self, run: Run, size: int) -> Iterator[pa.Table]:
        if self.schema is None:
            for rows in _evenly(run.rows, size):
                yield read_request(self.path, replace(self.request, rows=rows))
            return
        with blamed_on(self.path):
            for table in _read_copy(run, size) if self.is_copy else self._read_parquet(run, size):
                columns = [_cast(table[field.name], field.type) for field in self.schema]
                table = pa.Table.from_arrays(columns, schema=self.schema)
                yield annotate(
                    table if self.is_copy else spread_vectors(table), path=str(self.path)
                )

    def _read_parquet(self, run: Run, size: int) -> Iterator[pa.Table]:
        with parquet.blamed_on_part(part := run.path.relative_to(self.path)):
            for table in parquet.read_parquet_rows(run.path, run.rows, size):
                yield parquet.with_keys(table, part)


def open_source(path: Path, request: Request) -> Source | None:
    """All rows of the file, or None if its format has no way to read some of them."""
    with blamed_on(path):
        kind = checked_format(path, request).name
        if kind == "Parquet":
            return _parquet_source(path, request)
    if kind not in ("FCS", "npy"):
        return None
    rows = origin(read_request(path, replace(request, rows=range(1)))).file_rows
    return Source(path, request, (Run(path, range(rows)),))


def copy_in_blocks(path: Path, request: Request, stem: Path) -> int:
    """Copy a file to Arrow files whose names begin with ``stem``, and return their number.

    Text is read in blocks, and any other format whole.
    """
    count = 0
    for count, table in enumerate(_blocks(path, request), 1):
        with _copy_path(stem, count).open("wb") as file, pa.ipc.new_file(file, table.schema) as out:
            out.write_table(table, max_chunksize=1 << 14)
    return count


def open_copy(path: Path, request: Request, stem: Path, count: int) -> Source:
    """What `copy_in_blocks` wrote. A column whose blocks disagree in kind becomes text."""
    copies = [_copy_path(stem, number) for number in range(1, count + 1)]
    schemas, runs, notes = [], [], Counter[str]()
    for copy in copies:
        schemas.append((table := _mapped(copy)).schema)
        runs.append(Run(copy, range(len(table))))
        for note in origin(table).notes:
            tally = re.fullmatch(r"(Skipped .*: )([\d,]+)\.", note)
            notes[tally[1] if tally else note] += int(tally[2].replace(",", "")) if tally else 0
    if any(schema.names != schemas[0].names for schema in schemas):
        raise InputError(f"{path}: its later rows have other columns than its first ones.")
    fields = list(map(_widest, zip(*schemas, strict=True)))
    told = [f"{note}{total:,}." if total else note for note, total in notes.items()]
    told.sort(key=lambda note: not note.startswith("Skipped"))
    outline = annotate(pa.schema(fields, schemas[0].metadata).empty_table(), notes=told)
    return Source(path, request, tuple(runs), outline.schema, is_copy=True)


def estimate_shape(path: Path, request: Request, harmless: int) -> tuple[int, int]:
    """The rows and width of a file that `open_source` cannot open.

    Text is judged by its beginning. Another file is read, unless it takes fewer than ``harmless``
    bytes, in which case it counts as empty.
    """
    with blamed_on(path):
        is_text, size = checked_format(path, request).name == "text", path.stat().st_size
    if not is_text:  # The reader reports a damaged archive.
        with (
            suppress(BadZipFile, NotImplementedError, ValueError, OSError),
            ZipFile(path) as archive,
        ):
            size = sum(member.file_size for member in archive.infolist())
    if size < harmless:
        return 0, 0
    if not is_text:
        table = read_request(path, request)
        return len(table), width_of(table)
    with blamed_on(path):
        table, share = next(read_delimited_blocks(path, request))
    return round(len(table) / share), width_of(spread_vectors(table))


def width_of(table: pa.Table) -> int:
    """The columns, or as many numbers as take the room of a row with long texts or lists."""
    return max(table.num_columns, table.nbytes // (8 * len(table)))


def _parquet_source(path: Path, request: Request) -> Source:
    outlines, runs = {}, []
    for part in parquet.parquet_parts(path) if path.is_dir() else [Path()]:
        with parquet.blamed_on_part(part):
            empty, groups = parquet.parquet_outline(path / part)
        outlines[part] = parquet.with_keys(empty, part)
        edges = pairwise(accumulate(groups, initial=0))
        runs += [Run(path / part, range(start, stop)) for start, stop in edges if stop > start]
    if not (runs and empty.num_columns):
        raise InputError("it holds no rows of data.")
    outline = parquet.pooled_parts(outlines) if path.is_dir() else empty
    return Source(path, request, tuple(runs), outline.schema)


def _blocks(path: Path, request: Request) -> Iterator[pa.Table]:
    with blamed_on(path):
        if checked_format(path, request).name == "text":
            yield from (spread_vectors(table) for table, _ in read_delimited_blocks(path, request))
            return
    yield read_request(path, request)


def _copy_path(stem: Path, number: int) -> Path:
    return stem.with_name(f"{stem.name}-{number}.arrow")


def _mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.py_buffer(np.memmap(path, np.uint8, "r"))).read_all()


def _read_copy(run: Run, size: int) -> Iterator[pa.Table]:
    """A map of its own for each chunk, since mapped pages count as the process's memory."""
    return (_mapped(run.path)[rows.start : rows.stop] for rows in _evenly(run.rows, size))


def _widest(fields: Sequence[pa.Field]) -> pa.Field:
    try:
        schemas = [pa.schema([field]) for field in fields]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowInvalid, pa.ArrowTypeError:
        return fields[0].with_type(pa.large_string())


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return column if column.type == kind else column.cast(kind, safe=False)


def _evenly(rows: range, most: int) -> Iterator[range]:
    count = -(-len(rows) // most)
    return (rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count))

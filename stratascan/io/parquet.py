"""Parquet files, and folders of them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from stratascan.core.errors import InputError
from stratascan.core.files import BOOKKEEPING
from stratascan.core.text import clipped, quoted
from stratascan.io.checks import check_size, damaged_if
from stratascan.io.table import Request, build_table, origin

# Few of Arrow's functions take the view types, which Polars and DuckDB write.
_PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_BUFFER_BYTES = 1 << 16  # For each column.


def read_parquet(path: Path, request: Request) -> pa.Table:
    """Every column, with those of a pandas index marked as such."""
    with _opened(path) as source:
        check_size(source.metadata.num_rows, source.metadata.num_columns)
        return _checked(source.read())


def read_parquet_folder(path: Path, request: Request) -> pa.Table:
    """The parts as one table, with a text column for each level of folders named ``key=value``."""
    tables: dict[Path, pa.Table] = {}
    for part in parquet_parts(path):
        with blamed_on_part(part):
            tables[part] = with_keys(read_parquet(path / part, request), part)
        check_size(sum(map(len, tables.values())), tables[part].num_columns)
    return pooled_parts(tables)


def parquet_outline(path: Path) -> tuple[pa.Table, list[int]]:
    """The file's columns without any row, and the number of rows in each row group."""
    with _opened(path) as source:
        groups = map(source.metadata.row_group, range(source.num_row_groups))
        return _checked(source.read_row_groups([])), [group.num_rows for group in groups]


def read_parquet_rows(
    path: Path, rows: range, size: int, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """These rows, at most ``size`` at a time. Not even a row group is held whole."""
    with _opened(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as source:
        sizes = (source.metadata.row_group(n).num_rows for n in range(source.num_row_groups))
        starts = [0, *accumulate(sizes)]
        groups = range(bisect_right(starts, rows.start) - 1, bisect_left(starts, rows.stop))
        first = starts[groups.start]
        for batch in source.iter_batches(size, groups, columns, use_threads=False):
            if len(wanted := batch[max(rows.start - first, 0) : rows.stop - first]):
                yield _checked(pa.table(wanted))
            if (first := first + len(batch)) >= rows.stop:
                return


def with_keys(table: pa.Table, part: Path) -> pa.Table:
    """With a column for each of the part's folders that is named ``key=value``."""
    for key, is_key, value in (unquote(name).partition("=") for name in part.parts[:-1]):
        if is_key and key not in table.column_names:
            table = table.append_column(key, pa.repeat(value, len(table)))
    return table


def pooled_parts(tables: Mapping[Path, pa.Table]) -> pa.Table:
    """One table, in the widest of the types that the parts give each column."""
    first, model = next(iter(tables.items()))
    for part, table in tables.items():
        for name in sorted(set(table.column_names) ^ set(model.column_names)):
            raise InputError(f"of its parts {first} and {part}, only one has {quoted(name)}.")
    try:
        whole = pa.concat_tables(tables.values(), promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"its parts disagree: {clipped(str(error), 160)}") from error
    facts = {"index_columns": origin(model).index_columns, "notes": [f"Parts: {len(tables):,}."]}
    return build_table(whole.column_names, whole.columns, **facts)


@contextmanager
def blamed_on_part(part: Path) -> Iterator[None]:
    """An empty path stands for a file that is no part of a folder."""
    try:
        yield
    except InputError as error:
        if not part.name:
            raise
        raise InputError(f"its part {part}: {error}") from error.__cause__


def parquet_parts(folder: Path) -> list[Path]:
    """Within the folder, with part 2 before part 10. Spark's and Dask's own files are skipped,
    and so are subfolders of results."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    parts = [
        part
        for part in found
        if part.suffix.lower() in (".parquet", ".pq")
        and not any(n[0] in "._" for n in part.parts)
        and not (part.parent.name and (folder / part.parent / BOOKKEEPING).is_dir())
    ]
    if not parts:
        raise InputError("it is a folder with no Parquet file in it. Name the files themselves.")
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.as_posix()))


def write_parquet(table: pa.Table, path: Path) -> None:
    write_parquet_chunks([table], path)


def write_parquet_chunks(tables: Iterable[pa.Table], path: Path) -> None:
    """Tables of one schema, one after another."""
    with path.open("wb") as file, ExitStack() as closing:  # Arrow opens only UTF-8 names.
        writer = None
        for table in tables:
            # A small dictionary is soon given up for a column of distinct values.
            writer = writer or closing.enter_context(
                pyarrow.parquet.ParquetWriter(file, table.schema, dictionary_pagesize_limit=1 << 15)
            )
            writer.write_table(table)


@contextmanager
def _opened(path: Path, **options: Any) -> Iterator[pyarrow.parquet.ParquetFile]:
    with path.open("rb") as file, damaged_if(pa.ArrowInvalid, OSError, UnicodeDecodeError):
        try:
            yield pyarrow.parquet.ParquetFile(file, page_checksum_verification=True, **options)
        except pa.ArrowNotImplementedError as error:
            raise InputError(f"pyarrow cannot read it: {clipped(str(error))}") from error


def _checked(table: pa.Table) -> pa.Table:
    table.validate(full=True)
    columns = [column.cast(_PLAIN_TYPES.get(column.type, column.type)) for column in table.columns]
    return build_table(table.column_names, columns, index_columns=_pandas_index(table.schema))


def _pandas_index(schema: pa.Schema) -> list[int]:
    with suppress(ValueError, LookupError, TypeError):  # pandas did not write the file.
        index = schema.pandas_metadata["index_columns"]
        return [place for place, name in enumerate(schema.names) if name in index]
    return []

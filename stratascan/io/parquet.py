"""Parquet files."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from stratascan.core.errors import InputError
from stratascan.core.text import clipped
from stratascan.io.checks import check_size, damaged_if
from stratascan.io.table import Request, build_table

# Few of Arrow's functions take the view types, which Polars and DuckDB write.
_PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def read_parquet(path: Path, request: Request) -> pa.Table:
    """Every column, with those of a pandas index marked as such."""
    with path.open("rb") as file, damaged_if(pa.ArrowInvalid, OSError, UnicodeDecodeError):
        try:
            source = pyarrow.parquet.ParquetFile(file, page_checksum_verification=True)
            check_size(source.metadata.num_rows, source.metadata.num_columns)
            table = source.read()
        except pa.ArrowNotImplementedError as error:
            raise InputError(f"pyarrow cannot read it: {clipped(str(error))}") from error
        table.validate(full=True)
        names = table.column_names
    columns = [column.cast(_PLAIN_TYPES.get(column.type, column.type)) for column in table.columns]
    return build_table(names, columns, index_columns=_pandas_index(table.schema))


def write_parquet(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:  # Arrow itself opens only names that are UTF-8.
        pyarrow.parquet.write_table(table, file)


def _pandas_index(schema: pa.Schema) -> list[int]:
    with suppress(ValueError, LookupError, TypeError):  # pandas did not write the file.
        index = schema.pandas_metadata["index_columns"]
        return [place for place, name in enumerate(schema.names) if name in index]
    return []

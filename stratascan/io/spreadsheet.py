"""CSV files in which text stays text when a spreadsheet opens them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


def write_csv(table: pa.Table, path: Path) -> None:
    """Write UTF-8 CSV, with an apostrophe before any text that would run as a formula."""
    names = _inert(pa.array(table.column_names, pa.string())).to_pylist()
    pyarrow.csv.write_csv(pa.table(list(map(_inert, table.columns)), names=names), path)


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        escaped = pc.replace_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
        is_number = pc.match_substring_regex(column, r"^-\d+(\.\d+)?$")  # such as the label -1
        return pc.if_else(is_number, column, escaped)
    return column

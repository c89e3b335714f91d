"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from stratascan.core.errors import InputError
from stratascan.io.sheet import SAMPLE_ROWS, find_layout, sheet_table, text_columns
from stratascan.io.table import annotate, listing, origin

MAX_CELLS = 100_000_000
_EXTENT = re.compile(r'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_workbook(path: Path, part: str | None) -> pa.Table:
    """The named sheet, or else the longest visible one."""
    if zipfile.is_zipfile(path):
        _check_extents(path)
    with CalamineWorkbook.from_path(path) as book:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if part is not None and part not in book.sheet_names:
            raise InputError(f"there is no sheet {part!r}. Its sheets are {listing(names)}.")
        wanted = [part] if part else names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        sheet = max(sheets, key=lambda sheet: sheet.height)
        rows = [list(map(_cell_text, row)) for row in sheet.to_python()]
    layout = find_layout(rows[:SAMPLE_ROWS])
    table = sheet_table(layout, text_columns(rows[layout.start :]), None)
    chosen = [f"Read sheet {sheet.name!r} of {listing(names)}; --part chooses another."]
    return annotate(table, notes=chosen * (len(names) > 1) + origin(table).notes)


def _check_extents(path: Path) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away could exhaust the memory."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096).decode("latin-1"))
            if extent is None:
                continue
            letters, rows = extent.groups()
            columns = sum(26**n * (ord(letter) - 64) for n, letter in enumerate(letters[::-1]))
            if columns * int(rows) > MAX_CELLS:
                raise InputError(
                    f"a sheet reaches cell {letters}{rows}, and the limit is {MAX_CELLS:,} cells. "
                    "Delete the rows and columns beyond the table."
                )


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

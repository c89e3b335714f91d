"""How far the cells of a sheet reach, found before it is loaded.

Calamine holds a sheet as a full rectangle, so one stray cell far away could take gigabytes.
"""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.io.checks import check_size, damaged_if

MAX_SPARSE_CELLS = 2_000_000
"""A sheet that spans more must have a value in at least one cell in twenty."""
_LEAST_FILLED = 1 / 20
_BAD_PACKAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ElementTree.ParseError)
_BLOCK_BYTES = 1 << 22
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Extent(NamedTuple):
    sheet: str
    rows: int
    columns: int
    filled: int

    def check(self) -> None:
        span = self.rows * self.columns
        if span > MAX_SPARSE_CELLS and self.filled < _LEAST_FILLED * span:
            raise InputError(
                f"sheet {quoted(self.sheet)} reaches cell {_letters(self.columns)}{self.rows}, "
                "but is nearly empty. Delete the stray cells beyond the table."
            )
        check_size(self.rows, self.columns)


def zipped_extents(path: Path, part: str | None) -> list[Extent]:
    """Those of the sheets of an .xlsx or .ods file that reading it would load."""
    with damaged_if(*_BAD_PACKAGE), ZipFile(path) as package:
        if "content.xml" in package.namelist():
            with package.open("content.xml") as content:
                return list(_open_document_extents(content))
        members = _excel_sheets(package, part)
        return [_excel_extent(name, package, member) for name, member in members.items()]


def _excel_sheets(package: ZipFile, part: str | None) -> dict[str, str]:
    """By name, the member that holds the named sheet, or else each visible one."""
    members = {PurePosixPath(member).name.lower(): member for member in package.namelist()}
    if not {"workbook.xml", "workbook.xml.rels"} <= members.keys():
        return {}
    links = ElementTree.fromstring(package.read(members["workbook.xml.rels"]))
    targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name.lower() for link in links}
    sheets = {}
    book = ElementTree.fromstring(package.read(members["workbook.xml"]))
    for sheet in book.iterfind(".//{*}sheet"):
        name = sheet.get("name", "")
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        wanted = name == part if part else sheet.get("state", "visible") == "visible"
        if wanted and targets.get(link) in members:
            sheets[name] = members[targets[link]]
    return sheets


def _excel_extent(name: str, package: ZipFile, member: str) -> Extent:
    """From the cells themselves: the stated dimension may be absent, or count mere formatting."""
    rows = columns = filled = 0
    with package.open(member) as xml:
        rest = b""
        while block := xml.read(_BLOCK_BYTES):
            tags, end, rest = (rest + block).rpartition(b">")
            if cells := _FILLED_CELL.findall(tags + end):
                letters, numbers = map(set, zip(*cells, strict=True))
                rows = max(rows, *map(int, numbers))
                columns = max(columns, *map(_column_number, letters))
                filled += len(cells)
    return Extent(name, rows, columns, filled)


def _open_document_extents(content: IO[bytes]) -> Iterator[Extent]:
    row = rows = columns = filled = 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            row, column = row + _repeats(element, "rows"), 0
            for cell in element:
                column += _repeats(cell, "columns")
                if any(key.endswith("}value-type") for key in cell.attrib):
                    rows, columns, filled = row, max(columns, column), filled + 1
            element.clear()
        elif element.tag == f"{_TABLE}table":
            yield Extent(element.get(f"{_TABLE}name", ""), rows, columns, filled)
            row = rows = columns = filled = 0


def _repeats(element: ElementTree.Element, what: str) -> int:
    count = element.get(f"{_TABLE}number-{what}-repeated", "")
    return int(count[:12]) if count.isdecimal() else 1


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(letters[::-1]))


def _letters(column: int) -> str:
    before, last = divmod(column - 1, 26)
    return (_letters(before) if before else "") + chr(ord("A") + last)

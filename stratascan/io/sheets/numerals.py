"""Columns of text to columns of numbers, in the spellings that people and spreadsheets use."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.io.table import is_numeric

MISSING = (
    "", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "<na>", "nd", "n.d.", "missing",
    "-", "--", "\u2013", "\u2014", ".", "?", "#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!",
)  # fmt: skip
_SPACES = " \u00a0\u202f\u2009'\u2019"
_UNITS = "%$\u20ac\u00a3"
_MINUSES = "\u2212\u2013"
_PROBE_ROWS = 256


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{thousands}{_SPACES}][0-9]{{3}})+)"
    digits = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    unit = rf"([{_SPACES}]?[{_UNITS}][{_SPACES}]?)?"
    return rf"^[-+{_MINUSES}]?{unit}({digits}|(?i:inf|infinity)){unit}$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
NUMBER = "|".join(_PATTERNS.values())
_NUMBER = re.compile(NUMBER)
_PLAIN = re.compile(r"(-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?)?")


def is_number(cell: str) -> bool:
    return _NUMBER.match(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a cell holds something other than a number or a mark for a missing one."""
    return cell.lower() not in MISSING and not is_number(cell)


def are_decimals(cells: Sequence[str]) -> bool:
    """Whether cells hold nothing but plain numbers, in which a point can only mark decimals."""
    plain = all(map(_PLAIN.fullmatch, cells))
    return plain and not all(re.match(_PATTERNS[","], cell) for cell in cells if cell)


def unit_of(cells: pa.ChunkedArray) -> str:
    """The percent or currency sign on the first cells of a column, if there is one."""
    found = re.search(f"[{_UNITS}]", "".join(cells[:_PROBE_ROWS].drop_null().to_pylist()))
    return found[0] if found else ""


def first_change_of_unit(cells: pa.ChunkedArray) -> tuple[int, int] | None:
    """The rows of the first number and of the first with another sign, such as 5% and 0.05."""
    is_zero = pc.match_substring_regex(cells, "^[^1-9]*$")  # the same in any unit
    units = pc.if_else(is_zero, None, pc.replace_substring_regex(cells, f"[^{_UNITS}]", ""))
    first = pc.index(pc.is_valid(units), True).as_py()
    other = pc.index(pc.not_equal(units, units[first]), True).as_py() if first >= 0 else -1
    return (first, other) if other >= 0 else None


def typed_columns(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], usual_mark: str | None
) -> list[pa.ChunkedArray]:
    """Integers or floats where a whole column is numeric, and trimmed text elsewhere.

    A column that mixes units is not numeric. One such as ``1,234`` fits either decimal mark: it
    follows the other columns, and failing that is refused unless ``usual_mark`` and its own cells
    leave little doubt.
    """
    marks = [
        ["."] if is_numeric(column) else _fitting_marks(_tidy(column[:_PROBE_ROWS]))
        for column in columns
    ]
    typed = list(map(_quick_numbers, columns, marks, strict=True))
    cells = {i: _tidy(column) for i, column in enumerate(columns) if typed[i] is None}
    for index, column in cells.items():
        marks[index] = marks[index] and _fitting_marks(column)
    certain = {fitting[0] for fitting in marks if len(fitting) == 1}
    for index, fitting in enumerate(marks):
        if len(fitting) == 2 and (index in cells or "," in {*certain, usual_mark}):
            cells[index] = _tidy(columns[index])
            fitting = _fitting_marks(cells[index])
        if index not in cells:
            continue
        if len(fitting) == 2:
            undecided = len(certain) != 1
            fitting = (
                [_guess_mark(names[index], cells[index], usual_mark)] if undecided else [*certain]
            )
        numbers = _spelled_numbers(cells[index], fitting[0]) if fitting else None
        typed[index] = cells[index] if numbers is None else numbers
    return typed


def _quick_numbers(column: pa.ChunkedArray, marks: list[str]) -> pa.ChunkedArray | None:
    """The fast path: no separators or units, and only the commonest marks for missing."""
    if is_numeric(column):
        return column
    if marks == [","]:
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    if (numbers := _plain_numbers(column)) is not None or not marks:
        return numbers
    return _plain_numbers(pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column))


def _plain_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            column[:_PROBE_ROWS].cast(kind)  # A failing cast is slow, so fail on a few rows.
            return column.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.utf8_lower(trimmed), pa.array(MISSING)), None, trimmed)


def _fitting_marks(cells: pa.ChunkedArray) -> list[str]:
    """The decimal marks with which every cell is a number."""
    return [
        mark
        for mark, pattern in _PATTERNS.items()
        if all(
            pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
            for part in (cells[:_PROBE_ROWS], cells)
        )
    ]


def _spelled_numbers(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    thousands = "," if mark == "." else "."
    cells = pc.replace_substring(pc.replace_substring(cells, thousands, ""), ",", ".")
    if (numbers := _plain_numbers(cells)) is not None:
        return numbers
    if first_change_of_unit(cells):
        return None
    bare = pc.replace_substring_regex(cells, f"[{_SPACES}{_UNITS}+]", "")
    return _plain_numbers(pc.replace_substring_regex(bare, f"[{_MINUSES}]", "-"))


def _guess_mark(name: str, cells: pa.ChunkedArray, usual_mark: str | None) -> str:
    """The decimal mark of a column whose every point or comma has three digits after it."""
    marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
    if len(marked) == 0:
        return "."
    example = marked[0].as_py()
    mark = "," if "," in example else "."
    fixed_decimals = len(marked) == len(cells) - cells.null_count
    if (mark == "." and usual_mark is None) or (usual_mark and fixed_decimals):
        return mark
    raise InputError(
        f"in {quoted(example)} (column {quoted(name)}), the {mark!r} could mark decimals or "
        "thousands. Save the numbers without thousands separators, and with a fourth decimal place."
    )

"""Finding the table in rows of text: below any title, above any footnote, without empty rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stratascan.core.arrays import Bools
from stratascan.core.errors import InputError
from stratascan.io.checks import check_size
from stratascan.io.sheets.numerals import are_decimals, is_number, is_word, typed_columns, unit_of
from stratascan.io.table import (
    LABEL_NAMES,
    annotate,
    build_table,
    fold,
    is_code_name,
    is_identifier_name,
    is_numeric,
)

SAMPLE_ROWS = 1000
_DATA_RUN = 5
_DECIDING_ROWS = 50
# Numbers that the reader does not take, such as (1), 1- or full-width digits. They are no names.
_ODD_NUMBER = re.compile(r"\([\d.,]+\)|[\d.,]+-|[\uff0d-\uff19]+")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average):?")

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """Which of the first rows is the header, if any, and at which the data start."""

    header: int | None
    start: int
    names: list[str]


def find_layout(sample: Rows) -> Layout:
    """Locate the header and the data in the first rows of a sheet."""
    rows = {i: [cell.strip() for cell in row] for i, row in enumerate(sample) if _filled(row)}
    if not rows:
        raise InputError("it is empty.")
    check_size(1, max(map(len, rows.values())))
    later = list(rows.values())[len(rows) // 2 :][-_DECIDING_ROWS:]
    numeric = [
        index
        for index, cells in enumerate(zip_longest(*later, fillvalue=""))
        if sum(map(is_number, cells)) > sum(map(is_word, cells))
    ]
    header, start = _above_numbers(rows, numeric) if numeric else _above_text(rows)
    names = [] if header is None else rows[header]
    if names and names[0].startswith("#") and len(names[0]) > 1:  # as numpy.savetxt writes it
        names = [names[0].lstrip("# "), *names[1:]]
    return Layout(header, start, names)


def decimal_columns(layout: Layout, sample: Rows) -> list[int]:
    """The columns of a long sheet that ``sheet_table`` takes as floats as well as it does as text.

    The first is never one, since it tells remarks from data.
    """
    if len(sample) < SAMPLE_ROWS:
        return []
    columns = zip_longest(*sample[layout.start :][:_DECIDING_ROWS], fillvalue="")
    codes = {place for place, name in enumerate(layout.names) if _is_code(name)}
    return [i for i, cells in enumerate(columns) if i and i not in codes and are_decimals(cells)]


def sheet_table(
    layout: Layout, columns: list[pa.ChunkedArray], mark: str | None, as_text: bool
) -> pa.Table:
    """A typed table from the text below the header. ``mark`` is the likelier decimal mark."""
    if not columns:
        raise InputError("it has a header but no rows.")
    names = layout.names or [f"x{place}" for place in range(1, len(columns) + 1)]
    blank = pa.chunked_array([pa.repeat("", len(columns[0]))])
    pairs = [
        (name or "", blank if cells is None else _trimmed(cells))
        for name, cells in zip_longest(names, columns)
    ]
    pairs = [(name, cells) for name, cells in pairs if name or pc.any(_is_filled(cells)).as_py()]
    if not pairs:
        raise InputError("it has a header but no rows.")
    names, columns = [name for name, _ in pairs], [cells for _, cells in pairs]
    keep, notes = _data_rows(names, columns)
    if not keep.all():
        columns = [cells.filter(keep) for cells in columns]
    if layout.header is None:
        notes.append("No header was found: the columns are named x1, x2 and so on.")
    elif layout.start > 1:
        notes.append(
            f"The header is row {layout.header + 1}; data start at row {layout.start + 1}."
        )
    index = [0] if len(names) > 1 and not names[0] else []  # as pandas and R write it
    typed = columns if as_text else typed_columns(names, columns, mark)
    typed = list(map(_keeping_digits, names, columns, typed, strict=True))
    table = build_table(names, typed, notes=notes, index_columns=index)
    units = {
        name: unit
        for name, cells, numbers in zip(table.column_names, columns, typed, strict=True)
        if is_numeric(numbers) and not is_numeric(cells) and (unit := unit_of(cells))
    }
    return annotate(table, units=units)


def _is_code(name: str) -> bool:
    return is_identifier_name(name) or is_code_name(name)


def _keeping_digits(name: str, cells: pa.ChunkedArray, typed: pa.ChunkedArray) -> pa.ChunkedArray:
    """An identifier or code stays text where a number would lose its first or last digits."""
    if not (is_numeric(typed) and _is_code(name)):
        return typed
    lossy = r"^0\d" if pa.types.is_integer(typed.type) else r"^0\d|^\d{16}"
    if not pc.any(pc.match_substring_regex(cells, lossy)).as_py():
        return typed
    return pc.if_else(pc.is_valid(typed), cells, None)


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Looking for a space among all the bytes is far quicker than a copy of every cell."""
    if is_numeric(cells):
        return cells
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in cells.chunks)
    spaced = any(text.min(initial=255) <= ord(" ") for text in texts)
    return pc.ascii_trim_whitespace(cells) if spaced else cells


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.is_valid(cells) if is_numeric(cells) else pc.not_equal(cells, "")


def _above_numbers(rows: dict[int, list[str]], numeric: list[int]) -> tuple[int | None, int]:
    """The header is the fullest row of words above the first run of numbers."""
    measures = {
        i: [row[column] for column in numeric if column < len(row)] for i, row in rows.items()
    }
    later = list(rows.values())[len(rows) // 2 :]
    width, fullest = max(map(len, later)), max(map(_filled, later))
    candidates: list[int] = []
    run = 0
    for index, row in rows.items():
        numbers = sum(map(_looks_numeric, measures[index]))
        words = sum(is_word(cell) and not _looks_numeric(cell) for cell in measures[index])
        has_numbers = numbers and numbers >= words and (run or candidates or not words)
        # In a single column, a word straight below a number or a label's header is a value too.
        follows = run or (candidates and _names_labels(rows[candidates[-1]]))
        if has_numbers or (width == 1 and follows and index - 1 in rows):
            if (run := run + 1) == _DATA_RUN:
                break
        elif any(map(is_word, row)) and _could_name(row, fullest, len(numeric)):
            candidates.append(index)
            run = 0
    with_numbers = [index for index, cells in measures.items() if any(map(_looks_numeric, cells))]
    candidates = [index for index in candidates if index <= with_numbers[-1]]  # not a footnote
    if not candidates:
        first = with_numbers[0]
        return (first, first + 1) if _has_numbers_as_names(rows, first) else (None, first)

    last_rows = list(rows.items())[max(len(rows) // 2, len(rows) - _DECIDING_ROWS) :]

    def repeats_a_value(index: int) -> bool:
        """Whether a word of the row comes again in its column, as a name does not."""
        row = rows[index]
        below = (other for place, other in last_rows if place > index and other != row)
        return any(
            a == b and is_word(a) for other in below for a, b in zip(row, other, strict=False)
        )

    def likeness(index: int) -> tuple[bool, bool, bool, int, int]:
        row = rows[index]
        names = {cell for cell in row if re.search(r"\w", cell) and cell[0] not in "[("}
        # Full rows above a narrow table are settings; below a wide one's header, they are units.
        place = index if width <= 2 else -index
        is_comment = re.match("#.", row[0]) is not None
        return not is_comment, _filled(row) <= width, not repeats_a_value(index), len(names), place

    best = rows[max(candidates, key=likeness)]
    header = next(index for index in candidates if rows[index] == best)
    start = header + 1
    while start in rows and _is_subheading(rows[start], measures[start]):
        if repeats_a_value(start) or (_names_labels(best) and rows[start][0][:1] not in "[("):
            break
        start += 1
    return header, start


def _names_labels(row: list[str]) -> bool:
    return len(row) == 1 and fold(row[0]) in LABEL_NAMES


def _could_name(row: list[str], fullest: int, numeric_columns: int) -> bool:
    """Whether a row has enough cells for a header. A lone cell above two columns is a title."""
    lacks_only_the_index = not row[0] and _filled(row) == fullest - 1
    half_full = 2 * _filled(row) > fullest if numeric_columns > 1 else 2 * _filled(row) >= fullest
    return lacks_only_the_index or half_full


def _is_subheading(row: list[str], measures: list[str]) -> bool:
    """Whether a row below the header gives units, or is a ruled line."""
    if any(len(cells) > 1 and set("".join(cells)) == {"-"} for cells in (row, measures)):
        return True
    has_units = any(is_word(cell) and not re.search(r" -?[\d.,]+$", cell) for cell in measures)
    return has_units and not any(map(_looks_numeric, measures))


def _looks_numeric(cell: str) -> bool:
    return is_number(cell) or _ODD_NUMBER.fullmatch(cell) is not None


def _has_numbers_as_names(rows: dict[int, list[str]], first: int) -> bool:
    """Whether a row holds years, wavelengths or the 0, 1, 2 that pandas writes, and not data."""
    others = [row for index, row in rows.items() if index > first]
    numbered = {place: cell for place, cell in enumerate(rows[first]) if is_number(cell)}
    if len(numbered) > 2 and [*numbered.values()] == list(map(str, range(len(numbered)))):
        below = ([cell for place, cell in enumerate(row) if place in numbered] for row in others)
        if not any(all(map(str.isdecimal, cells)) for cells in below):
            return True  # Whatever named columns stand beside them.
    stub, *rest = rows[first]
    if not (rest and all(cell.isdecimal() and len(cell) < 10 for cell in rest)):
        return False
    numbers = list(map(int, rest))
    if stub == "" and numbers == list(range(len(rest))):
        return True
    stands_out = not any(all(map(str.isdecimal, row[1:])) for row in others)
    counts = [stub, *rest] == list(map(str, range(len(rest) + 1)))
    return stands_out and (
        counts or (is_word(stub) and len(rest) > 1 and numbers == sorted(numbers))
    )


def _above_text(rows: dict[int, list[str]]) -> tuple[int | None, int]:
    """In a sheet of labels, the header is a leading row whose cells never come again."""

    def is_unique(index: int) -> bool:
        return not any(
            cell and cell == below
            for other, row in rows.items()
            if other > index
            for cell, below in zip(rows[index], row, strict=False)
        )

    leading = list(takewhile(is_unique, list(rows)[:10]))
    if not leading:
        return None, min(rows)
    named = {i: i for i in leading if set(map(fold, " ".join(rows[i]).split())) & {*LABEL_NAMES}}
    header = max(leading, key=lambda i: (_filled(rows[i]), named.get(i, -1), i + 1 in rows))
    return header, header + 1


def _data_rows(names: list[str], columns: list[pa.ChunkedArray]) -> tuple[Bools, list[str]]:
    """Which rows hold data, and a note on each kind that does not."""
    filled = np.zeros(len(columns[0]), np.int32)
    for marks in map(_is_filled, columns):
        filled += 1 if pc.all(marks).as_py() else np.asarray(marks)
    empty = filled == 0
    if len(columns) == 1:  # A gap in a single column may be a missing label.
        empty &= np.cumsum(filled[::-1])[::-1] == 0
    repeated = ~empty
    for name, cells in zip(names, columns, strict=True):
        if repeated.any():
            repeated &= not is_numeric(cells) and np.asarray(pc.equal(cells, name))
    opening = "^(#|```)" if len(columns) > 1 else "^```"  # A lone "#3" or "#N/A" may be a label.
    remarks = np.asarray(pc.match_substring_regex(columns[0], opening)) & (filled == 1)
    for row in np.flatnonzero(~empty & ~remarks)[:0:-1][:10] if len(columns) > 1 else ():
        first = columns[0][row].as_py()
        is_total = _TOTAL.fullmatch(first) and pc.sum(pc.equal(columns[0], first)).as_py() == 1
        top = columns[0][0].as_py()
        is_alone = filled[row] == 1 and is_word(first) and (" " in first or ":" in first)
        is_captioned = ": " in first and ": " not in top  # "Source: our lab, 2020" is two cells.
        is_footnote = (is_alone and is_number(top)) or (
            empty[row - 1] and (is_alone or is_captioned)
        )
        if not (is_total or is_footnote):
            break
        remarks[row] = True
    kinds = {"empty rows": empty, "repeats of the header": repeated, "remarks or totals": remarks}
    notes = [f"Skipped {kind}: {rows.sum():,}." for kind, rows in kinds.items() if rows.any()]
    return ~(empty | repeated | remarks), notes

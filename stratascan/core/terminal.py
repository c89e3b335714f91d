"""What is shown in a terminal. Users' text stays text: never markup or a control code."""

import logging
import re
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rich.console import Console

# Control codes but for tab and line feed, overrides of the writing direction, and the lone
# surrogates by which Python holds the bytes of a file name that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_IN_A_FILE = 200


class Column(NamedTuple):
    heading: str
    format: str = ""  # A format specification for numbers, which align right. Text has none.


def printable(text: str) -> str:
    r"""``text`` with each control code spelt out, so that it is safe to show or to save.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def console(**options: Any) -> Console:
    """A rich console that reads no markup. Pass users' text through ``printable`` first."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, **options)


def say(*lines: str) -> None:
    """Print progress or remarks on standard error."""
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    """Print results on standard output."""
    print(*map(printable, lines), sep="\n")


def print_table(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, tuple[str, str]]) -> None:
    """Print rows on standard output. ``columns`` maps a key to its ``Column``.

    A key that a row lacks is left blank, and a value of None is shown as a dash.
    """
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading, form in columns.values():
        table.add_column(printable(heading), justify="right" if form else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_cell_text(row, key, form) for key, (_, form) in columns.items()))
    (console() if console().is_terminal else console(width=_WIDTH_IN_A_FILE)).print(table, "")


def _cell_text(row: Mapping[str, Any], key: str, form: str) -> str:
    if key not in row:
        return ""
    return "-" if row[key] is None else printable(format(row[key], form))


class LogHandler(logging.Handler):
    """Shows the package's log messages through ``say``."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())

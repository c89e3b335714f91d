"""Text from a user's file, and text for the user."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_LONGEST_SHOWN = 80


def decode(saved: bytes | bytearray) -> str:
    """Read UTF-8, UTF-16 or Windows-1252."""
    import chardet

    found = chardet.detect(saved, include_encodings=_ENCODINGS, max_bytes=len(saved) or 1)
    return saved.decode(found["encoding"] or "utf-8", "replace")


def counted(count: int, noun: str) -> str:
    """Such as ``1 row`` or ``2,000 rows``."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def clipped(text: str, most: int = _LONGEST_SHOWN) -> str:
    """``text``, cut to ``most`` characters so that it fits in a message or a figure."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def clipped_apart(names: Sequence[str], most: int) -> list[str]:
    """The names `clipped`, but those that begin alike show where they differ.

    >>> clipped_apart(["Spending in the last month", "Spending in the last year", "Age"], 18)
    ['Spendi… last month', 'Spendi… last year', 'Age']
    """
    alike = defaultdict(set)
    for name in names:
        alike[clipped(name, most)].add(name)
    head, shown = most // 3, {}
    for short, group in alike.items():
        room = most - head - 1
        shared = sum(takewhile(bool, (len(set(own)) == 1 for own in zip(*group, strict=False))))
        start = min(shared - room // 3, max(map(len, group)) - room)
        for name in group:
            apart = f"{name[:head]}…{clipped(name[start:], room)}"
            shown[name] = apart if len(group) > 1 else short
    return [shown[name] for name in names]


def quoted(text: str) -> str:
    """A name or a value as an error message shows it."""
    return repr(clipped(text))

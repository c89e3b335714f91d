"""The keywords of an FCS file: their TEXT segment, and what they say of each channel.

FlowIO's parser is not used, because it drops every ``$``, loses its place after an empty value,
and does not read supplemental TEXT.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from stratascan.core.errors import InputError
from stratascan.core.text import decode, quoted
from stratascan.io.table import origin, tidy_text

_NEEDED_TO_READ = (
    rb"\$(?:P\d+[A-Z]+|(?:BEGIN|END)(?:DATA|STEXT)|BYTEORD|COMP|CYT|DATATYPE|MODE|NEXTDATA|PAR"
    rb"|SPILLOVER|TIMESTEP|TOT)|SPILL(?:OVER)?(?=.\s*\d+,)"
)
_DELIMITERS = "|/\\" + "".join(map(chr, [12, *range(30, 0, -1)]))


class Amplifier(NamedTuple):
    """How the stored values of a channel relate to its signal."""

    decades: float
    """Of a logarithmic amplifier; 0 for a linear one."""
    lowest: float
    """The signal that a logarithmic amplifier stores as 0."""


class Keywords:
    """Looks keywords up without regard to case, spaces or the ``$``. A blank value is absent."""

    def __init__(self, written: Mapping[str, str]) -> None:
        # A standard keyword comes last, and so hides a vendor's keyword of the same name.
        ordered = sorted(written.items(), key=lambda pair: pair[0].startswith("$"))
        self.plain = {key.strip().lstrip("$").lower(): value for key, value in ordered}

    def text(self, key: str) -> str:
        return tidy_text(self.plain.get(key, ""))

    def number(self, key: str, default: float | None = None) -> float:
        """A number that is not negative. Without a default, the keyword must be there."""
        if text := self.text(key):
            return _number(key, text)
        if default is None:
            raise InputError(f"it is damaged: the keyword ${key.upper()} is missing.")
        return default

    def data_type(self, channel: int) -> str:
        """``I``, ``F`` or ``D``. In FCS 3.2, each channel may have its own."""
        return (self.text(f"p{channel}datatype") or self.text("datatype")).upper()

    def amplifier(self, channel: int) -> Amplifier:
        """The channel's ``$PnE``. Floating-point data are linear, whatever that says."""
        key = f"p{channel}e"
        if self.data_type(channel) != "I":
            return Amplifier(0.0, 0.0)
        decades, _, lowest = self.text(key).partition(",")
        return Amplifier(_number(key, decades or "0"), _number(key, lowest or "0") or 1.0)


def keywords_of(table: pa.Table) -> Keywords:
    return Keywords(origin(table).keywords)


def channel_names(table: pa.Table) -> list[str]:
    """Each column's detector (``$PnN``), or its name if the table is not from an FCS file."""
    keywords = keywords_of(table)
    return [keywords.text(f"p{n}n") or name for n, name in enumerate(table.column_names, 1)]


def parse_segment(segment: bytes, version: str) -> dict[str, str]:
    """The keywords and values of a TEXT segment, as they are spelt.

    The standard forbids empty values, so that a doubled delimiter can stand for itself. Instruments
    write them anyway: a doubled delimiter ends a standard keyword, and any keyword of FCS 2.0.
    """
    mark = re.escape(segment[:1])
    word = rb"[^%b]++" % mark
    vendor_key = rb"(?!\$)%b(?:%b{2}(?!\$)%b)*" % (word, mark, word)
    key = word if version == "2.0" else vendor_key + b"|" + word
    pair = re.compile(rb"(%b)%b((?:%b|%b{2})*+)(?:%b|\Z)" % (key, mark, word, mark, mark))
    # Starting afresh at these keeps a delimiter that was not doubled from shifting all the rest.
    stretches = re.split(rb"(?<=%b)(?=(?:%b)%b)" % (mark, _NEEDED_TO_READ, mark), segment[1:])

    def text(stored: bytes) -> str:
        stored = stored.replace(2 * segment[:1], segment[:1])
        return stored.decode() if stored.isascii() else decode(stored)

    return {text(k): text(value) for stretch in stretches for k, value in pair.findall(stretch)}


def format_segment(keywords: Mapping[str, str]) -> bytes:
    """A TEXT segment of FCS 3.1. Readers disagree on doubled delimiters, so it avoids them."""
    words = [word or " " for pair in keywords.items() for word in pair]
    used = set("".join(words))
    mark = next((mark for mark in _DELIMITERS if mark not in used), _DELIMITERS[0])
    return mark.join(["", *(word.replace(mark, 2 * mark) for word in words), ""]).encode()


def _number(key: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"its keyword ${key.upper()} should be a number, not {quoted(text)}.")
    return number

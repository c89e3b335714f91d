"""Text from a user's file, and text for the user."""

from charset_normalizer import from_bytes


def decode(saved: bytes | bytearray) -> str:
    """Read UTF-8, UTF-16 or Windows-1252. Anything else gives a NUL, which no text holds."""
    readings = from_bytes(saved, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
    # Nearly any bytes are valid Windows-1252, so that reading comes last.
    return str(min(readings, key=lambda text: text.encoding == "cp1252", default="\0"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)

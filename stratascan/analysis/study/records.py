"""The small tables that users type: a sample sheet, or the names of clusters."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.io.readers import read_request
from stratascan.io.table import Request, as_texts, fold, listing, tidy_text

# Not the minus of "day -1" or "CD4-", nor the break in "1_11".
_JOINT = re.compile(r"(?<=[a-z])(?:[ _]|-(?=[a-z]))")
_PADDED = re.compile(r"^0*(\d+)(?:\.0+)?$")


def read_records(
    path: Path, headings: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[dict[str, str]]:
    """For each row, its text in each field that the table has; a gap is empty text.

    ``headings`` gives each field's other headings. The first that is present counts.
    """
    table = read_request(path, Request(as_text=True))
    columns = {}
    for field, others in headings.items():
        for heading in (field, *others):
            found = [name for name in table.column_names if fold(name) == fold(heading)]
            if len(found) > 1:
                raise InputError(f"{path}: it has two columns {quoted(heading)}.")
            if found:
                cells = as_texts(table[found[0]]).to_pylist()
                columns[field] = [tidy_text(cell or "") for cell in cells]
                break
    for field in required:
        if field not in columns:
            raise InputError(
                f"{path}: it needs a column {field!r}, and has {listing(table.column_names)}."
            )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def spelt_alike(texts: Sequence[str]) -> list[str]:
    """Texts that differ only in letter case or width, in how words are joined, in a last full stop,
    or in a whole number's zeros, take the first of their spellings."""
    spellings: dict[str, str] = {}
    folded = (normalize("NFKC", text).casefold().removesuffix(".") for text in texts)
    keys = (_PADDED.sub(r"\1", _JOINT.sub("", text)) for text in folded)
    return list(map(spellings.setdefault, keys, texts, strict=True))

"""What a table remembers of its file, and how its columns are named, found and read."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError, suggestion
from stratascan.core.terminal import printable
from stratascan.core.text import clipped, quoted

ColumnKey = str | int
"""A column's name, or its position counted from 1."""

LABEL_NAMES = (
    "cluster", "label", "labels", "population", "populationid", "gate", "truth", "class",
    "celltype", "clusterid", "subcluster", "target", "group", "leiden", "louvain",
)  # fmt: skip
_IDENTIFIER = re.compile(
    r"(?i:(^|[ _.-])(id|idx|index|uid|oid)$|^id[ _.-]|^(obj|object|source|cell|sample)id$)"
    r"|[a-z]I[Dd]$"
    r"|(?i:^(#|no\.|nr\.?|row|recno|unnamed: \d+|__index_level_\d+__)$)"
    r"|(?i:^(row|event|cell|file|sample|object|serial)[ _.-]?(#|no\.?|nr|num|number)$)"
)
_CODE = re.compile(
    r"(?i:(^|[ _.-])(zip|plz|postleitzahl|fips|phone|sku|isbn|ean|upc|(zip|post|postal|area)?code"
    r"|postal)([ _.-]?(\d\d?|no|number|prefix))?$)"
    r"|[a-z](Zip|Code)$"
)
_NO_AND_YES = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
_METADATA_KEY = b"stratascan"


@dataclass(frozen=True)
class Request:
    """What a reader is asked for. ``part`` and ``raw`` are those of ``read_table``."""

    part: str | None = None
    raw: bool = False
    labels_only: bool = False
    """A data matrix that cannot hold the labels may be left unread."""
    as_text: bool = False
    """The cells of a sheet stay as they were typed, such as ``007`` or ``none``."""
    row_names: bool = False
    """The index of an .h5ad file's ``obs`` becomes the last column."""
    widest_dense: int | None = None
    """A sparse .npz matrix with more columns stays sparse: see `vectors.sparse_table`."""
    rows: range | None = None
    """Of an FCS or .npy file, only these rows are read."""
    threads: int = 1
    """That share the lines of a text file."""


@dataclass(frozen=True)
class Origin:
    """Facts about a file that its columns do not hold. They travel in the schema's metadata."""

    path: str = "the table"
    notes: list[str] = field(default_factory=list)
    """What the reader skipped or assumed."""
    keywords: dict[str, str] = field(default_factory=dict)
    """The keywords of an FCS file, spelt as in the file."""
    aliases: list[list[str]] = field(default_factory=list)
    """For each column, its other names."""
    matrix_columns: int = 0
    """How many leading columns the file itself marks as its data matrix."""
    label_names: list[str] = field(default_factory=list)
    """The names of the codes 0, 1, ... in the column ``y``."""
    index_columns: list[int] = field(default_factory=list)
    """The columns that name the rows, such as a pandas index."""
    units: dict[str, str] = field(default_factory=dict)
    """By column, the percent or currency sign that was taken off its numbers."""
    sparse_width: int = 0
    """The columns of the sparse matrix whose rows the table's one column holds."""
    file_rows: int = 0
    """The rows of the whole file, if the table holds only some of them."""


def origin(table: pa.Table) -> Origin:
    """What the table remembers of its file."""
    return Origin(**json.loads((table.schema.metadata or {}).get(_METADATA_KEY, "{}")))


def annotate(table: pa.Table, **facts: Any) -> pa.Table:
    """The table with these fields of its `Origin` replaced."""
    updated = asdict(replace(origin(table), **facts))
    return table.replace_schema_metadata({_METADATA_KEY: json.dumps(updated)})


def build_table(names: Sequence[str], columns: Sequence[Any], **facts: Any) -> pa.Table:
    """A table with tidy and distinct names. ``facts`` are fields of its `Origin`."""
    names = list(map(tidy_text, names))
    aliases = facts.pop("aliases", [[] for _ in names])
    aliases = [[name, *others] for name, others in zip(names, aliases, strict=True)]
    return annotate(pa.table(list(columns), names=distinct_names(names)), aliases=aliases, **facts)


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, with their position added to repeated and blank ones."""
    unique = [name or f"column {place}" for place, name in enumerate(names, 1)]
    while len(counts := Counter(unique)) < len(unique):
        unique = [f"{n} ({place})" if counts[n] > 1 else n for place, n in enumerate(unique, 1)]
    return unique


def tidy_text(text: str) -> str:
    """Text with composed accents, single spaces and no control characters."""
    return unicodedata.normalize(
        "NFC", " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    )


def fold(name: str) -> str:
    """A name without its case, accents, spaces and joining marks."""
    return re.sub(
        r"[\s_./\u0300-\u036f]|-(?=\w)", "", unicodedata.normalize("NFKD", name.casefold())
    )


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER.search(name) is not None


def is_code_name(name: str) -> bool:
    return _CODE.search(name) is not None


def matching_columns(table: pa.Table, keys: Iterable[ColumnKey]) -> list[list[int]]:
    """For each key, the columns that it names most exactly: none, one or several."""
    exact = {name: [index] for index, name in enumerate(table.column_names)}
    folded: dict[str, list[int]] = {}
    aliased: dict[str, list[int]] = {}
    for index, name in enumerate(table.column_names):
        folded.setdefault(fold(name), []).append(index)
    for index, aliases in enumerate(origin(table).aliases):
        for alias in set(map(fold, aliases)):
            aliased.setdefault(alias, []).append(index)
    return [
        exact.get(name) or folded.get(fold(name)) or aliased.get(fold(name), [])
        for name in map(str, keys)
    ]


def find_columns(table: pa.Table, keys: Sequence[ColumnKey]) -> list[int]:
    """The index of the column that each key means; an unknown or ambiguous key is an error."""
    indices = []
    for key, found in zip(map(str, keys), matching_columns(table, keys), strict=True):
        if not found and key.isdecimal() and 1 <= int(key) <= table.num_columns:
            found = [int(key) - 1]
        if len(found) != 1:
            raise InputError(f"{origin(table).path}: {_explain_key(table, key, found)}")
        indices.append(found[0])
    return indices


def _explain_key(table: pa.Table, key: str, found: list[int]) -> str:
    names = table.column_names
    if found:
        choices = " or ".join(f"{quoted(names[i])} (position {i + 1})" for i in found[:3])
        return f"{quoted(key)} could mean {choices}. Give the full name or the position."
    aliases = [alias for aliases in origin(table).aliases for alias in aliases]
    hint = (
        suggestion(key, map(clipped, [*aliases, *names])) or f" Its columns are {listing(names)}."
    )
    return f"there is no column {quoted(key)}.{hint}"


def listing(names: Sequence[str], most: int = 12) -> str:
    """The first names, joined by commas, and a count of the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(clipped, names[:most])) + more


def is_numeric(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_floats(column: pa.ChunkedArray) -> Floats:
    """A column of numbers or answers as float64, with NaN for its missing values."""
    return np.asarray(answers_as_numbers(column).cast(pa.float64(), safe=False))


def answers_as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """1 and 0 for a column of true and false, or of yes and no. Any other is returned as it is."""
    if pa.types.is_boolean(column.type):
        return column.cast(pa.int8())

    def places(cells: pa.ChunkedArray, pair: tuple[str, str]) -> pa.ChunkedArray:
        return pc.index_in(pc.utf8_lower(cells), pa.array(pair, cells.type))

    for pair in _NO_AND_YES if is_text(column) else ():
        if all(places(own, pair).null_count == own.null_count for own in (column[:100], column)):
            return places(column, pair)
    return column


def without_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A categorical column as its values."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def as_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any type as text, with its control codes spelt out."""
    column = without_dictionary(column)
    if is_text(column) and not pc.any(pc.match_substring_regex(column, "[^ -~]")).as_py():
        return column
    cells = [
        None if cell is None else printable(str(cell).replace("\r\n", "\n"))
        for cell in column.to_pylist()
    ]
    return pa.chunked_array([cells], pa.large_string())

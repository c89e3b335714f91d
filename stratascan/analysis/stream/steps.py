"""What is done to each piece of the input. It runs in a thread, or on a Dask worker."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from stratascan.analysis import fitting
from stratascan.analysis.describing.descriptions import pooled_column
from stratascan.analysis.notes import count_gaps
from stratascan.analysis.output.stored_labels import Labels
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.stream.passes import Arrays, pack_table
from stratascan.analysis.stream.rare_groups import Lookout
from stratascan.analysis.stream.summary import Summary, condensed, merged
from stratascan.analysis.study.batches import Batches
from stratascan.core.arrays import BACKGROUND, Bools, Floats, Ints
from stratascan.core.errors import InputError
from stratascan.io.chunks import Source, copy_in_blocks
from stratascan.io.sheets.numerals import NUMBER
from stratascan.io.table import Request, as_floats, is_numeric, is_text, origin

Labeller = Callable[[Any], Any]
"""From points to their clusters, or to a list of those, the subclusters and the probabilities."""


class Piece(NamedTuple):
    file: str
    source: Source
    offset: int
    """The rows in all earlier files."""
    chunk_rows: int

    @property
    def rows(self) -> range:
        """Counted through all files."""
        first = self.offset + self.source.start
        return range(first, first + len(self.source))

    def draws(self, series: int = 0, places: Ints | None = None) -> Floats:
        """A uniform number for each row, or each of these, made from its position alone."""
        places = np.arange(len(self.source)) if places is None else places
        positions = (places + self.rows.start).astype(np.uint64)
        return (hash_array(positions + np.uint64(2 * series + 1 << 48)) >> 11) / 2.0**53

    def chunks(self) -> Iterator[tuple[slice, pa.Table]]:
        """Each with its place in the piece."""
        start = 0
        for table in self.source.chunks(self.chunk_rows):
            yield slice(start, start := start + len(table)), table


@dataclass(frozen=True)
class Preparer:
    """Takes a chunk through the steps that a whole input goes through in memory."""

    preparation: Preparation
    batches: Batches

    def __call__(self, piece: Piece, span: slice, table: pa.Table) -> tuple[Floats, Floats]:
        """The measured and the prepared values."""
        numbers = range(piece.source.start + span.start, piece.source.start + span.stop)
        with true_row_numbers({str(piece.source.path): numbers}):
            measured = self.preparation.measure([table])
        return measured, self.prepared(measured, piece.file)

    def prepared(self, measured: Floats, file: str) -> Floats:
        return self.preparation.fill(self.batches.apply(self.preparation.transform(measured), file))

    def rows(self, measured: Floats, prepared: Floats) -> fitting.Rows:
        labelled = np.asarray(np.isfinite(prepared).all(axis=1))
        return fitting.make_rows(self.preparation, measured, prepared, labelled)


def copy(task: tuple[Path, Request, Path]) -> Arrays:
    return {"blocks": np.array(copy_in_blocks(*task))}


def survey(task: tuple[Piece, float]) -> Arrays:
    """The given share of the rows; and any slip in a column of numbers, so that it is reported."""
    piece, share = task
    wanted = piece.draws() < share
    wanted[0] |= piece.source.start == 0

    def with_slips(span: slice, table: pa.Table) -> Bools:
        for column in filter(is_text, table.columns):
            if pc.any(pc.match_substring_regex(column[:20], NUMBER)).as_py():
                row = pc.index(pc.match_substring_regex(column, NUMBER), False).as_py()
                wanted[span.start + row] |= row >= 0
        return wanted[span]

    tables = [table.filter(with_slips(span, table)) for span, table in piece.chunks()]
    return _taken(tables, wanted)


def extents(piece: Piece) -> Arrays:
    """`column_extents` of each chunk."""
    return {"extents": np.array([column_extents(table) for _, table in piece.chunks()])}


def column_extents(table: pa.Table) -> Floats:
    """For each column: its least number and its greatest, or else NaN, and its missing values."""
    found = np.full((table.num_columns, 3), np.nan)
    for own, column in zip(found, table.columns, strict=True):
        own[2] = column.null_count
        if is_numeric(column):
            values = as_floats(column)
            values = values[np.isfinite(values)]
            own[:2] = (values.min(), values.max()) if len(values) else np.nan
            own[2] = len(column) - len(values)
    return found


def gather(task: tuple[Piece, Ints]) -> Arrays:
    """The rows at these places in the piece."""
    piece, places = task
    wanted = np.zeros(len(piece.source), np.bool_)
    wanted[places] = True
    return _taken([table.filter(wanted[span]) for span, table in piece.chunks()], wanted)


def look(preparer: Preparer, lookout: Lookout, piece: Piece) -> Arrays:
    """The points that the sample explains badly."""
    sampled, draws, found = piece.draws() < lookout.rate, piece.draws(1), []
    for span, table in piece.chunks():
        rows = preparer.rows(*preparer(piece, span, table))
        # A stand-in for a missing value is no evidence of a group.
        wanted = ((rows.missing == 0) & ~sampled[span])[rows.labelled]
        if wanted.any():
            points, own = rows.points.to_numpy(), draws[span][rows.labelled]
            kinds = np.column_stack(lookout.suspects(points, own)) & wanted[:, None]
            kept = kinds.any(axis=1)
            found.append((points[kept], kinds[kept], own[kept]))
    arrays = map(np.concatenate, zip(*found, strict=True))
    return dict(zip(("points", "kinds", "draws"), arrays, strict=False))


def label(
    preparer: Preparer, labeller: Labeller | None, task: tuple[Piece, Labels | None]
) -> Arrays:
    """Each row's labels, unless they are given, and a summary of the values in each group."""
    piece, given = task
    found, gaps, identifiers = [], [], []

    def summaries() -> Iterator[Summary]:
        for span, table in piece.chunks():
            measured, prepared = preparer(piece, span, table)
            rows = preparer.rows(measured, prepared)
            if given:
                own: list[Any] = [None if values is None else values[span] for values in given]
                found.append(fitting.Clustering(None, *rows[1:], *own))
            else:
                own = labeller(rows.points) if labeller and rows.labelled.any() else [[]]
                found.append(fitting.for_all_rows(rows, *(own if isinstance(own, list) else [own])))
            gaps.append(count_gaps(measured))
            identifiers.append(pooled_column([table], preparer.preparation.roles.identifier))
            groups = group_codes(found[-1].cluster, found[-1].subcluster)[rows.labelled]
            values = _summarised(preparer, piece.file, measured, prepared)
            values = values if rows.labelled.all() else values[rows.labelled]
            yield condensed([Summary(groups, np.ones(len(groups)), values)])

    arrays = merged(summaries())._asdict() | {"gaps": np.sum(gaps, axis=0)}
    for name, (filler, kind) in LABEL_ARRAYS.items():
        parts = [(getattr(one, name), len(one.cluster)) for one in found]
        if any(own is not None for own, _ in parts):
            filled = [np.full(count, filler) if own is None else own for own, count in parts]
            arrays[name] = np.concatenate(filled).astype(kind)
    if identifiers[0] is not None:
        arrays["identifiers"] = pack_table(pa.concat_tables(pa.table({"": c}) for c in identifiers))
    return arrays


LABEL_ARRAYS = {
    "labelled": (False, np.bool_),
    "missing": (0, np.int16),
    "cluster": (BACKGROUND, np.int32),
    "subcluster": (BACKGROUND, np.int32),
    "probability": (np.nan, np.float32),
}
"""The fields of a `Clustering` that `label` keeps: their value for no row, and their type."""


def group_codes(cluster: Ints, subcluster: Ints | None) -> Ints:
    """One number for each pair of a cluster and a subcluster."""
    return (cluster.astype(np.int64) + 1 << 32) + (0 if subcluster is None else subcluster + 1)


def split_codes(codes: Ints) -> dict[str, Ints]:
    return {"cluster": (codes >> 32) - 1, "subcluster": (codes & 0xFFFFFFFF) - 1}


@contextmanager
def true_row_numbers(numbers: Mapping[str, Any]) -> Iterator[None]:
    """Make an error about some rows of a file count all of its rows. ``numbers`` gives, by path,
    each of those rows' number in the file."""
    try:
        yield
    except InputError as error:
        for path, rows in numbers.items():
            if str(error).startswith(f"{path}: "):
                parts = re.split(r"(?<= in data row )(\d+)", str(error))
                parts[1::2] = [str(rows[int(number) - 1] + 1) for number in parts[1::2]]
                raise InputError("".join(parts)) from None
        raise


def pooled(tables: list[pa.Table]) -> pa.Table:
    """Rows from all over one file."""
    if any(table.schema != tables[0].schema for table in tables):
        raise InputError(f"{origin(tables[0]).path}: its lists of numbers differ in length.")
    return pa.concat_tables(tables)


def _summarised(preparer: Preparer, file: str, measured: Floats, prepared: Floats) -> Floats:
    """The measured columns and, if the study is aligned, the aligned ones after them."""
    batches = preparer.batches
    if not any(map(batches.moves, batches.of_file)):
        return measured
    values = np.hstack([measured, measured])
    if batches.moves(file):
        preparer.preparation.restore(prepared, values[:, measured.shape[1] :])
    return values


def _taken(tables: list[pa.Table], wanted: Bools) -> Arrays:
    return {"table": pack_table(pooled(tables)), "places": np.flatnonzero(wanted)}

"""An analysis that holds only some rows in memory, and yet counts and labels them all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from stratascan.analysis.describing.populations import Populations, describe, grouped
from stratascan.analysis.fitting import Clustering
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.result import Analysis, Level, RowCounts
from stratascan.analysis.stream.passes import Results, unpack_table
from stratascan.analysis.stream.steps import LABEL_ARRAYS, Piece, Preparer, split_codes
from stratascan.analysis.stream.summary import Summary, condensed, merged
from stratascan.analysis.study.names import Naming
from stratascan.analysis.study.sheet import Sample, Study
from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.io.table import as_texts


@dataclass(frozen=True)
class Totals:
    """Of all rows. The populations are the merged ones."""

    clusters: Summary
    subclusters: Summary
    by_file: dict[str, Counter[int]]
    """The rows of each pair of a fitted cluster and a subcluster, by its code."""
    sample_medians: list[dict[int, Floats]]
    """For each sample, by population."""
    rank_error: float
    gaps: Ints

    @classmethod
    def of(
        cls, pieces: Sequence[Piece], results: Results, study: Study, naming: Naming, by: Preparer
    ) -> Totals:
        by_file: dict[str, Counter[int]] = {piece.file: Counter() for piece in pieces}
        medians, errors, gaps, width = [], [], [], len(by.preparation.columns)
        numbers = defaultdict(list)
        for number, piece in enumerate(pieces):
            numbers[study.sample_of[piece.file]].append(number)

        def at_level(summary: Summary, level: Level, columns: slice) -> Summary:
            labels = split_codes(summary.groups)[level]
            labels = naming.merged(labels) if level == "cluster" and len(labels) else labels
            found = condensed([summary._replace(groups=labels, values=summary.values[:, columns])])
            errors.append(found.rank_error)
            return found

        def of_piece(number: int) -> Summary:
            arrays: dict[str, Any] = results.read(number, *Summary._fields, "gaps")
            gaps.append(arrays.pop("gaps"))
            summary = Summary(**arrays)
            codes, places = np.unique(summary.groups, return_inverse=True)
            sizes = np.bincount(places, summary.weights).round().astype(int)
            by_file[pieces[number].file].update(dict(zip(codes.tolist(), sizes, strict=True)))
            return summary

        def of_sample(sample: Sample) -> Summary:
            summary, found = merged(map(of_piece, numbers[sample])), {}
            if len(summary.groups) and not by.preparation.embedding:
                own = described(at_level(summary, "cluster", slice(width)), by.preparation)
                found = dict(zip(own.labels.tolist(), own.medians, strict=True))
            medians.append(found)
            return summary

        whole = merged(map(of_sample, study.samples))
        return cls(
            at_level(whole, "cluster", slice(-width, None)),
            at_level(whole, "subcluster", slice(-width, None)),
            by_file,
            medians,
            max(errors),
            np.sum(gaps, axis=0),
        )


@dataclass(frozen=True, kw_only=True)
class StreamedAnalysis(Analysis):
    """``inputs`` and ``clustering`` hold an even sample, and further rows of small populations."""

    pieces: Sequence[Piece]
    results: Results
    totals: Totals
    numbers: Ints
    """Each held row's number in its file."""
    even: Bools

    @cached_property
    def counts(self) -> Ints:
        counts = np.zeros((len(self.tables), len(self.clusters.labels)), np.int64)
        place = {label: n for n, label in enumerate(self.clusters.labels.tolist())}
        for row, sizes in zip(counts, self.totals.by_file.values(), strict=True):
            fitted = split_codes(np.array([*sizes, 0]))["cluster"]
            merged = self.clustering.naming.merged(fitted).tolist()
            for label, size in zip(merged, sizes.values(), strict=False):
                row[place[label]] += size
        return counts

    def chunks(self, file: str, *, raw: bool = False) -> Iterator[tuple[pa.Table, Clustering]]:
        for number, piece in enumerate(self.pieces):
            if piece.file == file:
                source = replace(piece.source, request=replace(piece.source.request, raw=raw))
                found = self._labels_of(number)
                for span, table in piece._replace(source=source).chunks():
                    yield table, found.take(span)

    def whole(self, file: str) -> tuple[pa.Table, Clustering, Floats]:
        tables, found = zip(*self.chunks(file), strict=True)
        table, preparer = pa.concat_tables(tables), Preparer(self.preparation, self.inputs.batches)
        return table, joined(found), preparer.prepared(self.preparation.measure([table]), file)

    def label_tables(self) -> Iterator[pa.Table]:
        for number, piece in enumerate(self.pieces):
            identifiers, rows = None, np.arange(len(piece.source)) + piece.source.start
            if self.identifiers is not None:
                packed = self.results.read(number, "identifiers")["identifiers"]
                identifiers = unpack_table(packed)[0]
                if identifiers.type != self.identifiers.type:
                    identifiers = as_texts(identifiers).cast(self.identifiers.type)
            files = pa.repeat(piece.file, len(rows))
            yield self._label_table(files, rows, self._labels_of(number), identifiers)

    @property
    def _typical(self) -> Bools:
        return self.even & self.clustering.labelled

    @property
    def _row_counts(self) -> RowCounts:
        rows = self.pieces[-1].rows.stop
        unassigned = rows - int(self.clusters.sizes.sum())
        return RowCounts(rows, int(self.totals.gaps[0]) - unassigned, unassigned)

    @property
    def _row_numbers(self) -> Ints:
        return self.numbers

    def _populations(self, level: Level) -> Populations:
        summary = self.totals.clusters if level == "cluster" else self.totals.subclusters
        members = grouped(getattr(self.clustering, level), self.clustering.labelled)
        return replace(described(summary, self.preparation), members=members)

    def _sample_medians(self, sample_of_row: Ints) -> Floats:
        absent = np.full(len(self.preparation.columns), np.nan)
        labels = self.clusters.labels.tolist()
        return np.array(
            [[own.get(n, absent) for n in labels] for own in self.totals.sample_medians]
        )

    def _labels_of(self, number: int) -> Clustering:
        found = labels_of(self.results, number, self.clustering.subcluster is not None)
        return found.named(self.clustering.naming)


def labels_of(results: Results, number: int, subdivided: bool) -> Clustering:
    """Those of one piece. One in which no row has a value has no subclusters of its own."""
    arrays: dict[str, Any] = results.read(number, *LABEL_ARRAYS)
    if subdivided:
        arrays.setdefault("subcluster", arrays["cluster"])
    arrays["missing"] = arrays["missing"].astype(np.int32)
    return Clustering(None, fitted=arrays["labelled"], **arrays)


def joined(parts: Sequence[Clustering]) -> Clustering:
    """Without probabilities, which no table or figure reads."""
    names = [name for name, own in vars(parts[0]).items() if isinstance(own, np.ndarray)]
    arrays: dict[str, Any] = {
        name: None if name == "probability" else np.concatenate([vars(p)[name] for p in parts])
        for name in names
    }
    return replace(parts[0], **arrays)


def described(summary: Summary, preparation: Preparation) -> Populations:
    labelled = np.ones(len(summary.groups), np.bool_)
    return describe(summary.groups, labelled, summary.values, preparation, summary.weights)

"""A finished analysis: all that its tables, page, exports and model are written from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from stratascan.analysis.describing.descriptions import (
    Description,
    central_rows,
    describe_column,
    pooled_column,
    telling_words,
)
from stratascan.analysis.describing.phenotypes import Phenotypes
from stratascan.analysis.describing.populations import (
    Populations,
    describe,
    file_counts,
    sample_medians,
)
from stratascan.analysis.fitting import Clustering
from stratascan.analysis.inputs import Inputs
from stratascan.analysis.notes import Note
from stratascan.analysis.preparation.gaps import mixture_of_groups
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.saved_model import SavedModel
from stratascan.analysis.settings import Settings
from stratascan.analysis.study.resemblance import KEPT_ROWS, MEASURED_ROWS, Resemblance, Yardstick
from stratascan.analysis.study.sheet import Study
from stratascan.analysis.study.tally import Tally
from stratascan.core.arrays import BACKGROUND, Array, Bools, Floats, Ints
from stratascan.core.text import clipped, counted
from stratascan.io.readers import read_table
from stratascan.io.table import origin
from stratascan.neighbors.ordering import members_of, spread_over

FITTED_CLUSTER = "fitted_cluster"
_LONGEST_QUOTE = 300
Level = Literal["cluster", "subcluster"]


class CentralRow(NamedTuple):
    name: str
    """Its identifier, or else its number in its file."""
    text: str


class RowCounts(NamedTuple):
    rows: int
    gapped: int
    """Labelled in spite of gaps."""
    unassigned: int

    @classmethod
    def of(cls, found: Clustering) -> RowCounts:
        gapped = found.labelled & (found.missing > 0)
        return cls(len(gapped), int(gapped.sum()), int(np.sum(~found.labelled)))


@dataclass(frozen=True)
class Analysis:
    """The arrays run over the rows of all files, in the order of ``tables``."""

    settings: Settings
    study: Study
    inputs: Inputs
    clustering: Clustering
    model: SavedModel | None = None
    """The saved model that gave the labels, if they are not from a fit to these files."""
    threads: int = field(default=1, kw_only=True)

    @property
    def tables(self) -> dict[str, pa.Table]:
        return self.inputs.tables

    @property
    def preparation(self) -> Preparation:
        return self.inputs.preparation

    @property
    def measured(self) -> Floats:
        return self.inputs.measured

    @property
    def prepared(self) -> Floats:
        return self.inputs.prepared

    @property
    def is_aligned(self) -> bool:
        return any(map(self.inputs.batches.moves, self.tables))

    def unaligned(self, rows: Ints) -> Floats:
        """These rows of ``prepared``, as they were before alignment."""
        return self.preparation.fill(self.preparation.transform(self.measured[rows]))

    @cached_property
    def clusters(self) -> Populations:
        found, saved = self._describe("cluster"), self.model and self.model.phenotypes
        if not (saved and self.model and self.model.naming.merges == self.clustering.naming.merges):
            return found
        return found.renamed(saved.clusters)

    @cached_property
    def subclusters(self) -> Populations | None:
        if self.clustering.subcluster is None:
            return None
        found, saved = self._describe("subcluster"), self.model and self.model.phenotypes
        if not saved:
            return found
        # A subcluster that the fit did not describe takes the phenotype of its cluster.
        parents = zip(found.labels.tolist(), self.parents(found).tolist(), strict=True)
        of_cluster = self.clusters.phenotype_of
        inherited = {label: of_cluster.get(parent, "background") for label, parent in parents}
        return found.renamed(inherited | saved.subclusters)

    @property
    def phenotypes(self) -> Phenotypes:
        finer = self.subclusters
        return Phenotypes(self.clusters.phenotype_of, finer.phenotype_of if finer else {})

    @property
    def lasting_preparation(self) -> Preparation:
        """The one to save. Further files may have gaps where these had none."""
        if self.preparation.mixture or not self.preparation.fills:
            return self.preparation
        groups = self.subclusters or self.clusters
        mixture = mixture_of_groups(1.0 * groups.sizes, groups.levels, groups.deviations)
        return replace(self.preparation, mixture=mixture)

    def to_model(self) -> SavedModel:
        rows = _some(np.flatnonzero(self._typical), KEPT_ROWS)
        return SavedModel(
            self.clustering.estimator,
            self.lasting_preparation,
            self.phenotypes,
            self.clustering.naming,
            self.inputs.batches.alignment,
            Yardstick(self.prepared[rows], self.clustering.fitted_cluster[rows]),
        )

    @cached_property
    def identifiers(self) -> pa.ChunkedArray | None:
        return self._column(self.preparation.roles.identifier)

    @cached_property
    def texts(self) -> pa.ChunkedArray | None:
        return self._column(self.preparation.roles.text)

    @cached_property
    def descriptions(self) -> list[Description]:
        """Of the clusters, by the columns that were left out."""
        reasons, members = self.preparation.left_out, self.clusters.members
        return [
            describe_column(name, column, members, reasons[name])
            for name in self.preparation.roles.described
            if (column := self._column(name)) is not None
        ]

    @cached_property
    def central(self) -> list[list[CentralRow]]:
        """For each cluster, where rows have names or texts, or its columns cannot describe it."""
        if self.identifiers is None and self.texts is None and not self.preparation.embedding:
            return []
        clusters = self.clusters
        return [
            [] if label < 0 else list(map(self._quote, central_rows(self.prepared, rows, centre)))
            for label, rows, centre in zip(
                clusters.labels, clusters.members, clusters.levels, strict=True
            )
        ]

    @cached_property
    def file_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self.tables)), list(map(len, self.tables.values())))

    @cached_property
    def counts(self) -> Ints:
        """Files by clusters. Unassigned rows are not counted."""
        labelled = self.clustering.labelled
        labels = self.clustering.cluster[labelled]
        return file_counts(labels, self.file_of_row[labelled], self.clusters, len(self.tables))

    @cached_property
    def tally(self) -> Tally:
        """With a column for every population, be it only of the saved model."""
        samples, naming = self.study.samples, self.clustering.naming
        number = {sample: row for row, sample in enumerate(samples)}
        of_file = np.array([number[self.study.sample_of[file]] for file in self.tables], np.int32)
        known = naming.merged(np.arange(-1, self.model.estimator.n_clusters_ if self.model else 0))
        labels = np.roll(np.union1d(known, self.clusters.labels), -1)
        present = np.isin(labels, self.clusters.labels)
        counts = np.zeros((len(samples), len(labels)), np.int64)
        np.add.at(counts, (of_file[:, None], np.flatnonzero(present)), self.counts)
        sample_of_row, columns = of_file[self.file_of_row], self.preparation.names
        medians = np.full((*counts.shape, len(columns)), np.nan)
        if len(samples) == 1 and not self.is_aligned:
            medians[0, present] = self.clusters.medians
        elif not self.preparation.embedding:
            medians[:, present] = self._sample_medians(sample_of_row)
        fits = self._resemblances(sample_of_row)
        return Tally(self.study, naming, labels, counts, columns, medians, fits)

    @property
    def study_warnings(self) -> list[Note]:
        return self.tally.warnings(has_sheet=self.settings.samples is not None)

    @property
    def headline(self) -> str:
        (rows, gapped, unassigned), found = self._row_counts, self.clusters.labels != BACKGROUND
        parts = [
            f"{counted(found.sum(), 'cluster')} in {counted(rows, 'row')}",
            f"{self.clusters.sizes[~found].sum() / rows:.1%} background",
        ]
        fates = {"labelled despite gaps": gapped, "unassigned for missing values": unassigned}
        parts += [f"{counted(n, 'row')} ({n / rows:.1%}) {fate}" for fate, n in fates.items() if n]
        return "; ".join(parts) + "."

    def parents(self, finer: Populations) -> Ints:
        """The cluster of each of these subclusters."""
        return np.where(finer.labels < 0, BACKGROUND, self.clustering.cluster[finer.first_rows])

    def rows_of(self, file: str) -> slice:
        return self.inputs.spans[file]

    def names_of(self, labels: Ints) -> pa.DictionaryArray:
        """For each label, its name or else its number as text."""
        present, places = np.unique(labels, return_inverse=True)
        titles = pa.array(map(self.clustering.naming.title, present.tolist()), pa.string())
        return titles.dictionary_encode().take(places)

    def chunks(self, file: str, *, raw: bool = False) -> Iterator[tuple[pa.Table, Clustering]]:
        """All rows of a file, with their labels. ``raw`` gives an FCS file's stored values."""
        table = self.tables[file]
        if raw:
            table = read_table(origin(table).path, raw=True, part=self.settings.part)
        yield table, self.clustering.take(self.rows_of(file))

    def whole(self, file: str) -> tuple[pa.Table, Clustering, Floats]:
        """A file, its labels, and its prepared rows."""
        rows = self.rows_of(file)
        return self.tables[file], self.clustering.take(rows), self.prepared[rows]

    def label_tables(self) -> Iterator[pa.Table]:
        """The chunks of labels.parquet. ``row`` counts the data rows of each file from 0."""
        files = pa.array(list(self.tables)).take(self.file_of_row)
        yield self._label_table(files, self._row_numbers, self.clustering, self.identifiers)

    def _label_table(
        self, files: pa.Array, rows: Ints, found: Clustering, identifiers: pa.ChunkedArray | None
    ) -> pa.Table:
        def optional(values: Array | None, kind: pa.DataType) -> pa.Array:
            if values is None:
                return pa.nulls(len(rows), kind)
            return pa.array(values, kind, from_pandas=True)

        table = pa.table(
            {
                "file": files,
                "row": rows,
                "cluster": found.cluster,
                "subcluster": optional(found.subcluster, pa.int32()),
                "probability": optional(found.probability, pa.float64()),
                "missing": found.missing,
            }
        )
        names = {}
        if found.unmerged is not None:
            names = {"cluster_name": self.names_of(found.cluster), FITTED_CLUSTER: found.unmerged}
        if identifiers is not None:
            name = self.preparation.roles.identifier
            taken = name in (*table.column_names, "cluster_name", FITTED_CLUSTER)
            table = table.append_column(f"input {name}" if taken else name, identifiers)
        for name, column in names.items():
            table = table.append_column(name, pa.array(column))
        return table

    @property
    def _typical(self) -> Bools:
        """Labelled rows among which no population is over-represented."""
        return self.clustering.labelled

    @property
    def _row_counts(self) -> RowCounts:
        return RowCounts.of(self.clustering)

    @cached_property
    def _row_numbers(self) -> Ints:
        return np.concatenate([np.arange(len(table)) for table in self.tables.values()])

    def _populations(self, level: Level) -> Populations:
        labels = getattr(self.clustering, level)
        rows = labels, self.clustering.labelled, self._aligned_values
        return describe(*rows, self.preparation, threads=self.threads)

    def _sample_medians(self, sample_of_row: Ints) -> Floats:
        return sample_medians(self.clusters, sample_of_row, self.measured, self.preparation)

    def _resemblances(self, sample_of_row: Ints) -> dict[str, Resemblance]:
        if not (self.model and self.model.yardstick):
            return {}
        found, members = {}, members_of(np.where(self._typical, sample_of_row, -1))
        for sample, rows in zip(self.study.samples, members, strict=False):
            if len(rows := _some(rows, MEASURED_ROWS)):
                found[sample.name] = self.model.yardstick.measure(
                    self.prepared[rows], self.clustering.fitted_cluster[rows], self.unaligned(rows)
                )
        return found

    @cached_property
    def _aligned_values(self) -> Floats:
        """``measured`` as it would be without the batch effects."""
        if not self.is_aligned:
            return self.measured
        values = self.measured.copy(order="F")
        for span in map(self.rows_of, filter(self.inputs.batches.moves, self.tables)):
            self.preparation.restore(self.prepared[span], values[span])
        return values

    def _describe(self, level: Level) -> Populations:
        found = self._populations(level)
        if self.texts is None or not self.preparation.embedding:
            return found
        words = zip(found.labels.tolist(), telling_words(self.texts, found.members), strict=True)
        return found.renamed({label: own for label, own in words if label != BACKGROUND})

    def _column(self, name: str | None) -> pa.ChunkedArray | None:
        return pooled_column(list(self.tables.values()), name)

    def _quote(self, row: int) -> CentralRow:
        file = list(self.tables)[self.file_of_row[row]]
        name = str(self._row_numbers[row])
        if self.identifiers is not None:
            name = clipped(str(self.identifiers[row].as_py()))
        text = "" if self.texts is None else str(self.texts[row].as_py() or "")
        name = f"{file}: {name}" if len(self.tables) > 1 else name
        return CentralRow(name, clipped(" ".join(text.split()), _LONGEST_QUOTE))


def _some(rows: Ints, size: int) -> Ints:
    return rows[spread_over(len(rows), size)]

"""A finished analysis, and its tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from stratascan.analysis.fitting import Clustering
from stratascan.analysis.notes import Note
from stratascan.analysis.populations import (
    Phenotypes,
    Populations,
    describe,
    file_counts,
    file_dependence,
)
from stratascan.analysis.preparation.plan import Preparation
from stratascan.analysis.settings import Settings
from stratascan.core.arrays import BACKGROUND, Array, Floats, Ints
from stratascan.core.text import counted

_MOSTLY = 0.5


@dataclass(frozen=True)
class Analysis:
    """The arrays run over the rows of all files, in the order of ``tables``."""

    settings: Settings
    tables: dict[str, pa.Table]
    preparation: Preparation
    measured: Floats
    prepared: Floats
    clustering: Clustering
    notes: list[Note]
    saved_phenotypes: Phenotypes | None = None

    @cached_property
    def clusters(self) -> Populations:
        found, saved = self._describe(self.clustering.cluster), self.saved_phenotypes
        return found.renamed(saved.clusters) if saved else found

    @cached_property
    def subclusters(self) -> Populations | None:
        if self.clustering.subcluster is None:
            return None
        found, saved = self._describe(self.clustering.subcluster), self.saved_phenotypes
        if not saved:
            return found
        # A subcluster that the fit did not describe takes the phenotype of its cluster.
        parents = zip(found.labels.tolist(), self._parents(found).tolist(), strict=True)
        of_cluster = self.clusters.phenotype_of
        inherited = {label: of_cluster.get(parent, "background") for label, parent in parents}
        return found.renamed(inherited | saved.subclusters)

    @property
    def phenotypes(self) -> Phenotypes:
        finer = self.subclusters
        return Phenotypes(self.clusters.phenotype_of, finer.phenotype_of if finer else {})

    @cached_property
    def file_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self.tables)), list(map(len, self.tables.values())))

    @cached_property
    def counts(self) -> Ints:
        """Files by clusters. Rows with missing values are not counted."""
        complete = self.clustering.complete
        labels = self.clustering.cluster[complete]
        return file_counts(labels, self.file_of_row[complete], self.clusters, len(self.tables))

    @property
    def batch_warnings(self) -> list[Note]:
        found = self.clusters.labels != BACKGROUND
        dependence = file_dependence(self.counts[:, found])
        if dependence <= _MOSTLY:
            return []
        text = (
            f"the clusters mostly follow the files (they explain {dependence:.0%} of which file a "
            "row is from). Unless the files differ by design, suspect a batch effect."
        )
        return [Note(text, is_warning=True)]

    @property
    def headline(self) -> str:
        labels, complete = self.clustering.cluster, self.clustering.complete
        found = int(np.sum(self.clusters.labels != BACKGROUND))
        return (
            f"{counted(found, 'cluster')} in {counted(len(labels), 'row')}; "
            f"{np.mean(labels[complete] == BACKGROUND):.1%} background."
        )

    def rows_of(self, file: str) -> slice:
        place = list(self.tables).index(file)
        return slice(*np.searchsorted(self.file_of_row, [place, place + 1]))

    def label_table(self) -> pa.Table:
        """``row`` counts the data rows of each file from 0."""
        found, rows = self.clustering, len(self.file_of_row)

        def optional(values: Array | None, kind: pa.DataType) -> pa.Array:
            return pa.nulls(rows, kind) if values is None else pa.array(values, from_pandas=True)

        return pa.table(
            {
                "file": pa.array(list(self.tables)).take(self.file_of_row),
                "row": np.concatenate([np.arange(len(table)) for table in self.tables.values()]),
                "cluster": found.cluster,
                "subcluster": optional(found.subcluster, pa.int32()),
                "probability": optional(found.probability, pa.float64()),
            }
        )

    def cluster_table(self) -> pa.Table:
        labels = self.clusters.labels
        table = self._population_table(self.clusters, cluster=labels)
        for place, (name, digits) in enumerate({"evidence": 1, "confidence": 3}.items(), 3):
            known = getattr(self.clustering.estimator, f"{name}_", None)
            values = [None if known is None or n < 0 else round(known[n], digits) for n in labels]
            table = table.add_column(place, name, pa.array(values, pa.float64()))
        return table

    def subcluster_table(self) -> pa.Table | None:
        if (finer := self.subclusters) is None:
            return None
        return self._population_table(finer, subcluster=finer.labels, cluster=self._parents(finer))

    def file_table(self) -> pa.Table:
        names = [f"cluster {n}" if n >= 0 else "background" for n in self.clusters.labels]
        return pa.table([list(self.tables), *self.counts.T], names=["file", *names])

    def _parents(self, finer: Populations) -> Ints:
        return np.where(finer.labels < 0, BACKGROUND, self.clustering.cluster[finer.first_rows])

    def _describe(self, labels: Ints) -> Populations:
        return describe(labels, self.clustering.complete, self.measured, self.preparation)

    def _population_table(self, populations: Populations, **keys: Ints) -> pa.Table:
        medians = zip(self.preparation.names, populations.medians.T, strict=True)
        return pa.table(
            {
                **keys,
                "size": populations.sizes,
                "share": populations.sizes / populations.sizes.sum(),
                "phenotype": populations.phenotypes,
                **{f"median {name}": values for name, values in medians},
            }
        )

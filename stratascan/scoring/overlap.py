"""The sparse table of points shared by targets and clusters, and the best matching on it."""

from dataclasses import dataclass, replace

import numpy as np

from stratascan.core.arrays import BACKGROUND, Array, Floats, Ints

_DENSE_LIMIT = 4_000_000  # Targets times clusters up to which matching uses a full matrix.


@dataclass(frozen=True)
class Overlap:
    """Targets and clusters in ascending label order, and the pairs of them that share points."""

    target_labels: Array
    target_sizes: Array
    target_lost: Array  # Points of each target that were labelled background.
    cluster_labels: Array
    cluster_sizes: Array
    cluster_background: Array  # True background points inside each cluster.
    agreed_background: int
    target: Array  # This and the next two have one entry per pair, sorted.
    cluster: Array
    shared: Array

    @property
    def f1(self) -> Floats:
        return 2 * self.shared / (self.target_sizes[self.target] + self.cluster_sizes[self.cluster])

    @property
    def cluster_signal(self) -> Array:
        return self.cluster_sizes - self.cluster_background

    def without_background(self) -> Overlap:
        """The table of target points alone. Emptied clusters stay, so that they are counted."""
        return replace(
            self,
            cluster_sizes=self.cluster_signal,
            cluster_background=np.zeros_like(self.cluster_background),
            agreed_background=0,
        )


def _tally(values: Ints) -> tuple[Array, Array]:
    """Distinct non-negative values and their counts, without a sort if their range is small."""
    if values.max() > 4 * len(values):
        return np.unique(values, return_counts=True)
    counts = np.bincount(values)
    present = np.flatnonzero(counts)
    return present, counts[present]


def _codes(labels: Ints) -> tuple[Array, Array]:
    """Small non-negative codes for the labels, in the same order, and the label of each code."""
    if labels.max() < len(labels):
        return labels + 1, np.arange(BACKGROUND, labels.max() + 1)
    names, codes = np.unique(labels, return_inverse=True)
    return codes, names


def _totals(labels: Array, counts: Array, chosen: Array) -> tuple[Array, Array, Array]:
    """Each label but the background's, its total count, and its count among the chosen pairs."""
    names, position = np.unique(labels, return_inverse=True)
    totals = np.bincount(position, counts).astype(np.int64)
    parts = np.bincount(position, counts * chosen).astype(np.int64)
    kept = names != BACKGROUND
    return names[kept], totals[kept], parts[kept]


def overlap(truth: Ints, labels: Ints) -> Overlap:
    """Cross-tabulate two int64 label vectors."""
    (rows, row_names), (columns, column_names) = _codes(truth), _codes(labels)
    keys, counts = _tally(rows * len(column_names) + columns)
    true, found = row_names[keys // len(column_names)], column_names[keys % len(column_names)]
    noise, unassigned = true == BACKGROUND, found == BACKGROUND
    targets, clusters = _totals(true, counts, unassigned), _totals(found, counts, noise)
    pairs = ~noise & ~unassigned
    return Overlap(
        *targets,
        *clusters,
        agreed_background=int(counts[noise & unassigned].sum()),
        target=np.searchsorted(targets[0], true[pairs]),
        cluster=np.searchsorted(clusters[0], found[pairs]),
        shared=counts[pairs],
    )


def best_matching(table: Overlap) -> Ints:
    """Positions of the pairs in the one-to-one matching of greatest total F1."""
    from scipy import sparse
    from scipy.optimize import linear_sum_assignment

    shape = targets, clusters = len(table.target_sizes), len(table.cluster_sizes)
    gains = sparse.csr_array((table.f1, (table.target, table.cluster)), shape=shape)
    if targets * clusters <= _DENSE_LIMIT:
        rows, columns = linear_sum_assignment(-gains.toarray())
        partner = np.full(targets, -1)
        partner[rows] = columns
    else:
        from stratascan.scoring.auction import match_sparse  # Loads numba.

        partner = match_sparse(gains)
    return np.flatnonzero(partner[table.target] == table.cluster)

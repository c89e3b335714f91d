"""X-shift (Samusik, Good, Spitzer, Davis and Nolan, 2016), at one fixed K."""

from math import ceil, log2
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from stratascan.baselines.shared.common import (
    BaselineResult,
    neighbor_lists,
    number_by_first_row,
)
from stratascan.core.arguments import Positive, Several, as_doubles, checked
from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.union_find import flatten
from stratascan.neighbors import NeighborIndex

_MODE_PARTNERS = 32
_PROBES = sorted(np.arange(1, 20) / 20, key=lambda share: abs(share - 0.5))  # Likeliest dip first.


def _angles(chords: Floats) -> Floats:
    return 2 * np.arcsin(np.minimum(chords.astype(np.float64) / 2, 1))


def _density_at(index: NeighborIndex, probes: Floats, k: int) -> Floats:
    """Minus the sum of the angles to the ``k`` nearest rows, copies included."""
    nearest = index.query(probes, min(k, len(index.points)))
    copies = np.diff(np.minimum(index.counts[nearest.indices].cumsum(axis=1), k), prepend=0)
    return -(copies * _angles(nearest.distances * index.scale)).sum(axis=1)


def _ascend(neighbors: Ints, density: Floats) -> Ints:
    """Each row's nearest denser neighbour; a mode is its own."""
    rows = np.arange(len(density))
    denser = density[neighbors] > density[:, None]
    return np.where(denser.any(axis=1), neighbors[rows, denser.argmax(axis=1)], rows)


def _are_adjacent(modes: Floats, pairs: Ints, n_jobs: int | None) -> Bools:
    """Whether the two modes of each pair are the two nearest to their midpoint."""
    index = NeighborIndex(modes, backend="exact", n_jobs=n_jobs)
    nearest = index.query(normalize(modes[pairs].sum(axis=1)), min(2, len(index.points))).indices
    return (np.sort(nearest) == np.sort(index.inverse[pairs])).all(axis=1)


def join_modes(index: NeighborIndex, modes: Floats, density: Floats, k: int) -> Ints:
    """For each mode, the nearest denser one that no valley parts it from, or else itself."""
    partners = neighbor_lists(modes, _MODE_PARTNERS, "exact", index.n_jobs)
    parent = np.arange(len(modes))
    pairs = np.column_stack([parent.repeat(partners.shape[1]), partners.ravel()])
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    pairs = np.unique(pairs[density[pairs[:, 0]] < density[pairs[:, 1]]], axis=0)
    if len(pairs):
        pairs = pairs[_are_adjacent(modes, pairs, index.n_jobs)]
    for share in _PROBES:
        if not len(pairs):
            return parent
        probes = normalize((1 - share) * modes[pairs[:, 0]] + share * modes[pairs[:, 1]])
        pairs = pairs[_density_at(index, probes, k) >= density[pairs[:, 0]]]
    pairs = pairs[np.argsort(np.linalg.norm(modes[pairs[:, 0]] - modes[pairs[:, 1]], axis=1))]
    weaker, nearest = np.unique(pairs[:, 0], return_index=True)
    parent[weaker] = pairs[nearest, 1]
    return parent


class _Moments:
    """Size, mean and spread of each cluster, kept up to date as clusters merge."""

    def __init__(self, X: Floats, labels: Ints) -> None:
        self.size = np.bincount(labels)
        self.mean = np.column_stack([np.bincount(labels, x) for x in X.T]) / self.size[:, None]
        squares = (X - self.mean[labels]) ** 2
        self.scatter = np.column_stack([np.bincount(labels, x) for x in squares.T])

    def separations(self, cluster: int) -> Floats:
        """Distances from ``cluster`` in pooled standard deviations; infinite where undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.sqrt(self.scatter / (self.size[:, None] - 1)) / 1.03
            steps = (self.mean - self.mean[cluster]) / ((spread + spread[cluster]) / 2)
        separations = np.linalg.norm(steps, axis=1)
        separations[cluster] = np.inf
        return np.where(np.isnan(separations), np.inf, separations)

    def merge(self, kept: int, lost: int) -> None:
        share = self.size[lost] / (self.size[kept] + self.size[lost])
        shift = self.mean[lost] - self.mean[kept]
        self.scatter[kept] += self.scatter[lost] + shift**2 * self.size[kept] * share
        self.mean[kept] += share * shift
        self.size[kept] += self.size[lost]
        self.mean[lost] = np.nan


def merge_overlapping(X: Floats, labels: Ints, limit: float) -> Ints:
    """Merge the closest two clusters for as long as their separation is below ``limit``."""
    moments = _Moments(X, labels)
    parent = np.arange(len(moments.size))
    partner, separation = parent.copy(), np.empty(len(parent))
    stale = parent.copy()
    while True:
        for cluster in stale.tolist():
            separations = moments.separations(cluster)
            partner[cluster], separation[cluster] = separations.argmin(), separations.min()
        kept = int(separation.argmin())
        if separation[kept] >= limit:
            return number_by_first_row(flatten(parent)[labels])
        lost = partner[kept]
        moments.merge(kept, lost)
        parent[lost], separation[lost] = kept, np.inf
        stale = np.union1d(
            np.flatnonzero(np.isin(partner, [kept, lost]) & (separation < limit)), [kept]
        )


@checked
def xshift(
    X: Any,
    *,
    k: Several = 62,
    merge_below: Positive = 2.0,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """Ascend the angular density of ``k`` points to its modes; there is no noise."""
    X = as_doubles(X)
    n, dimension = X.shape
    k = min(k, n)
    ascent = min(max(ceil((dimension + 1) / 2), int(log2(100 * n))), n)
    labels = basins = modes = np.arange(n)
    if n >= 3:
        directions = normalize(X)
        index = NeighborIndex(directions, backend=backend, n_jobs=n_jobs)
        graph = index.graph(max(k, ascent) - 1)
        density = -_angles(graph.distances[:, : k - 1]).sum(axis=1)
        parent = _ascend(graph.indices[:, : ascent - 1], density)
        parent = parent[index.rows[index.inverse]]  # Copies tie, and must not each be a mode.
        modes = np.flatnonzero(parent == np.arange(n))
        parent[modes] = modes[join_modes(index, directions[modes], density[modes], k)]
        basins = number_by_first_row(flatten(parent))
        labels = merge_overlapping(X, basins, merge_below)
    metadata = {
        "density_k_including_self": k,
        "n_size_including_self": ascent,
        "initial_roots": len(modes),
        "pre_mahalanobis_clusters": int(basins.max()) + 1,
        "mahalanobis_merges": int(basins.max() - labels.max()),
        "distance": "angular",
    }
    return BaselineResult(labels, metadata)

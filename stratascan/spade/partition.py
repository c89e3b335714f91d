"""One run: a density-dependent sample, its microclusters, and their merging."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.kmeans import nearest_centres, refine_centres
from stratascan.core.union_find import flatten
from stratascan.spade.merging import merge_order

_LLOYD_STEPS = 5
_BULK_SHARE = 0.02  # Of the mean cluster size.


@dataclass(frozen=True)
class Run:
    """The rows sampled, the microcentres fitted to them, and every row's nearest microcentre."""

    sample: Ints
    centres: Floats
    nearest: Ints

    def merges(self, n_clusters: int) -> Ints:
        """The dendrogram of the microcentres, for a cut near ``n_clusters``."""
        bulk = _BULK_SHARE * len(self.nearest) / n_clusters
        return merge_order(self.centres, np.bincount(self.nearest).astype(float), bulk)


def cut(merges: Ints, n_clusters: int) -> Ints:
    """The cluster of each microcentre."""
    parent = np.arange(len(merges) + 1)
    kept, absorbed = merges[: max(len(parent) - n_clusters, 0)].T
    parent[absorbed] = kept
    return np.unique(flatten(parent), return_inverse=True)[1]


def downsample(density: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Exactly ``size`` ascending rows, each kept with a chance near min(1, constant / density).

    This is Ohlsson's sequential Poisson sampling, which finds the constant by itself.
    """
    return np.sort(np.argpartition(rng.random(len(density)) * density, size - 1)[:size])


def fit_run(
    points: Floats, density: Floats, size: int, n_micro: int, rng: np.random.Generator, threads: int
) -> Run:
    """Sample ``size`` rows, fit k-means to them, and give every row its nearest centre."""
    rows = downsample(density, size, rng)
    sample = points[rows]
    seeds = np.unique(sample[rng.permutation(size)[: 2 * n_micro]], axis=0)
    seeds = rng.permutation(seeds)[:n_micro]
    centres = refine_centres(sample, seeds, rounds=_LLOYD_STEPS, threads=threads)
    nearest = nearest_centres(points, centres, threads)
    used = np.bincount(nearest, minlength=len(centres)) > 0
    return Run(rows, centres[used], (used.cumsum(dtype=np.int32) - 1)[nearest])

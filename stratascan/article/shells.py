"""Volumes of the shells between successive neighbours."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import TINY, Floats, Ints
from stratascan.neighbors.measures import log_distances


@dataclass(frozen=True, eq=False)
class Shells:
    """Shell volumes, one column per point, in order of increasing total volume.

    Under a constant density, shell j is Gamma distributed with shape ``shapes[j]``.
    """

    ranks: Floats
    volumes: Floats
    log_totals: Floats
    rows: Ints  # The graph's row of each column.
    base_log_likelihood: float  # The terms of the Gamma log density that have no parameter.

    @property
    def shapes(self) -> Floats:
        return np.diff(self.ranks, prepend=0)


def shell_volumes(distances: Floats, dimension: float, ranks: tuple[int, ...]) -> Shells:
    """The shells that end at each rank, relative to the median ball of the first rank."""
    from scipy.special import gammaln

    volumes = np.stack([log_distances(distances[:, rank - 1]) for rank in ranks])
    volumes -= np.median(volumes[0])
    np.exp(np.clip(dimension * volumes, -60, 60), out=volumes)
    volumes[1:] = np.maximum(np.diff(volumes, axis=0), TINY)
    log_totals = np.log(volumes.sum(axis=0))
    rows = np.argsort(log_totals, kind="stable")
    shapes = np.diff(ranks, prepend=0)
    base = (shapes - 1) @ np.log(volumes).sum(axis=1) - len(rows) * gammaln(shapes).sum()
    return Shells(np.array(ranks, float), volumes.take(rows, 1), log_totals[rows], rows, base)

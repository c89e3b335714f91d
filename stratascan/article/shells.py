"""Volumes of the shells between successive neighbours, and the dimension that they imply."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Floats, Ints

TINY = float(np.finfo(np.float64).tiny)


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


def log_distances(distances: Floats) -> Floats:
    """Logarithms in float64, finite even between copies of a row."""
    return np.log(np.maximum(distances, TINY, dtype=np.float64))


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


def median_dimension(distances: Floats, rows: Ints) -> float:
    """The median over rows of the estimate of Levina and Bickel (2004); 1 if there is none."""
    blocks = np.array_split(rows, len(rows) // 4096 + 1)
    logs = (log_distances(distances[block]) for block in blocks)
    spreads = np.concatenate([(log[:, -1:] - log).sum(axis=1) for log in logs])
    estimates = (distances.shape[1] - 1) / spreads[spreads > 0]
    return float(np.median(estimates)) if len(estimates) else 1.0

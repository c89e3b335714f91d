"""Columns of plain Gaussian noise, which blur every distance and part no groups."""

import numpy as np
from scipy.special import ndtri

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import members_of, spread_over
from stratascan.valleys.cloud import BLOCK, Cloud

_LEAST_COLUMNS = 3  # Fewer blur too little to be worth a second graph.
_LEAST_POINTS = 1000  # With fewer, too much passes for Gaussian.


def informative_columns(cloud: Cloud, basins: Ints) -> Ints | None:
    """The columns to cluster on instead, or None if all of them should stay.

    Columns are noise if they are Gaussian, are independent of the other columns, and have the
    peak of every basin near their middle.
    """
    sample = cloud.points[spread_over(len(cloud), BLOCK)].astype(np.float64)
    if len(sample) < _LEAST_POINTS:
        return None
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)
    varying = np.flatnonzero(deviation > 0)
    noise = varying[_is_gaussian((sample[:, varying] - mean[varying]) / deviation[varying])]
    if not _LEAST_COLUMNS <= len(noise) < len(varying):
        return None

    def standard(points: Floats) -> Floats:
        return (points[:, noise] - mean[noise]) / deviation[noise]

    # A rare group far out in a column hardly moves its moments.
    farthest = -ndtri(1e-3 / (len(cloud) * len(noise)))
    blocks = (cloud.points[start : start + BLOCK] for start in range(0, len(cloud), BLOCK))
    if any(np.abs(standard(block)).max() > farthest for block in blocks):
        return None
    for members in members_of(basins, cloud.threads):
        top = min(len(members), 2 * cloud.k)
        peak = members[np.argpartition(cloud.density[members], -top)[-top:]]
        if np.abs(standard(cloud.points[peak]).mean(axis=0)).max() > 1:
            return None
    others = np.setdiff1d(varying, noise)
    return others if _is_independent(standard(sample), sample[:, others]) else None


def _is_independent(standard: Floats, others: Floats) -> bool:
    """Whether points that are neighbours in the other columns are no more alike in these."""
    index = NeighborIndex(others, n_jobs=1)
    neighbors = index.graph(1).indices[:, 0]
    moments = np.hstack([standard, (standard**2 - 1) / np.sqrt(2)])
    correlations = (moments * moments[neighbors]).mean(axis=0)
    return bool(correlations.max() < 4 * np.sqrt(2 / len(others)))  # Most pairs count twice.


def _is_gaussian(standard: Floats) -> Bools:
    """Whether skewness and excess kurtosis are within four standard errors of zero."""
    squares, error = standard * standard, np.sqrt(6 / len(standard))
    skewness, kurtosis = (squares * standard).mean(axis=0), (squares * squares).mean(axis=0) - 3
    return (np.abs(skewness) < 4 * error) & (np.abs(kurtosis) < 8 * error)

"""What a set of points looks like as a whole: a featureless region, or a hill."""

import numpy as np
from scipy.spatial.distance import cdist

from stratascan.core.arrays import Floats, Ints
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.groups import thinned

FLAT_VARIANCE = 0.2  # Of log density, beyond its noise. A Gaussian's is 0.5 for each dimension.
HILL_SLOPE = 0.4  # How fast a hill's density falls outwards, as a share of a Gaussian's rate.
MOST_COLUMNS = 5  # In more, nearly every point of a flat box is at an edge, as if on a slope.


def is_featureless(cloud: Cloud, members: Ints) -> bool:
    """Whether a group has neither a peak nor a shape: its density is even, and it is convex."""
    sample = thinned(members)
    to_local = cloud.local_dimension(sample) / cloud.dimension
    if cloud.sharp_density[sample].var() * to_local**2 > FLAT_VARIANCE + 2 / cloud.k:
        return False
    points = cloud.points[thinned(members, 2048)].astype(np.float64)
    # Neighbour distances flatten the peak of a small group, but its tails still tell.
    return (len(points) > 8 * cloud.k or _lacks_tails(points)) and _is_convex(points)


def is_hill_beside(cloud: Cloud, members: Ints, others: Ints) -> bool:
    """Whether points fall away from a middle of their own, which lies clear of the others'."""
    if len(members) < 4 * cloud.k or cloud.dimension > MOST_COLUMNS:
        return False
    sample = thinned(members)
    points = cloud.points[sample]
    middle = cloud.points[thinned(others)].mean(axis=0, keepdims=True)
    depths = gaussian_depths(points, np.vstack([points, middle]))[0]
    slope = -np.cov(depths[:-1], cloud.density[sample])[0, 1] / depths[:-1].var()
    return bool(slope > HILL_SLOPE and depths[-1] > 1)


def gaussian_depths(members: Floats, points: Floats) -> tuple[Floats, Floats]:
    """The nats by which points lie below the peak of a Gaussian fitted to the members, and that
    Gaussian's deviation along each axis in which the members vary."""
    centre = members.mean(axis=0, dtype=np.float64)
    _, deviations, axes = np.linalg.svd((members - centre) / np.sqrt(len(members)), False)
    varying = deviations > 1e-5 * deviations[0]
    whitened = (points - centre) @ axes[varying].T / deviations[varying]
    return (whitened**2).sum(axis=1) / 2, deviations[varying]


def _lacks_tails(points: Floats) -> bool:
    """Whether Mardia's kurtosis is nearer that of a box than that of a Gaussian."""
    depths, deviations = gaussian_depths(points, points)
    count, columns = len(points), len(deviations)
    between = (columns * (columns + 2) - 0.6 * columns) * (count - 1) / (count + 1)
    return bool(count > 10 * columns and np.mean((2 * depths) ** 2) < between)


def _is_convex(points: Floats) -> bool:
    """Whether the midpoints of most pairs of points lie among the points."""
    first, second = points[np.random.default_rng(0).integers(len(points), size=(2, 128))]
    spacing = np.sort(cdist(first, points))[:, min(4, len(points) - 1)]
    to_midpoints = cdist((first + second) / 2, points).min(axis=1)
    return bool(np.quantile(to_midpoints, 0.95) <= 1.3 * np.median(spacing))

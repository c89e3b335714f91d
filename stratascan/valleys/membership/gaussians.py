"""Each cluster as a Gaussian: a second opinion, beside the graph's, on where a point belongs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.geometry.projection import project
from stratascan.neighbors.scan import variable
from stratascan.neighbors.simd import prefetch
from stratascan.valleys.cloud import BLOCK, FAR, NEAR, Cloud
from stratascan.valleys.merging.groups import Samples, sample_groups

_SAMPLE = 2048  # Points that describe a cluster.
_BATCH = 2 * _SAMPLE  # About the most points that are read at once.
# After a cluster's mean level at each scale: the deviation of its far level, and the mean far level
# of the background around it.
SCATTER, AROUND = 3, 4


@dataclass(frozen=True, eq=False)
class Gaussians:
    """A row for each cluster."""

    centres: Floats
    whiteners: Floats
    log_heights: Floats  # Of the density at the centre.
    radii: Floats  # The mean log Mahalanobis distance of its points,
    radius_scatters: Floats  # the deviation of that,
    plain_radii: Floats  # and their mean log distance.
    levels: Floats
    believed: Floats  # Of the points nearest to it, the share that are not background.

    def squared_distances(self, view: Floats, points: Ints, clusters: Ints) -> Floats:
        """Mahalanobis and plain, from each point to its cluster's centre; 1 for cluster -1."""
        return _squared_distances(view, self.centres, self.whiteners, points, clusters)


def fit_gaussians(cloud: Cloud, nearest: Ints, beliefs: Floats, count: int) -> Gaussians:
    """From each point's nearest cluster, and its chance of not being background."""
    # Each cluster's believed points are one group, and its other points another.
    groups = np.empty(len(cloud), np.int32)

    def count_groups(start: int, stop: int) -> Ints:
        own, doubted = nearest[start:stop], beliefs[start:stop] < 0.3
        groups[start:stop] = np.where(own < 0, 2 * count, own + np.int32(count) * doubted)
        return np.bincount(groups[start:stop], minlength=2 * count + 1)

    sizes = np.sum(map_blocks(count_groups, len(cloud), 4 * BLOCK, cloud.threads), axis=0)
    samples = sample_groups(cloud.order, cloud.order, groups, sizes.clip(0, _SAMPLE))
    centres, covariances, levels = _all_moments(cloud, beliefs, samples, count)
    columns, inside = centres.shape[1], sizes[:count]
    floor = (1e-3 * cloud.unit_length * np.exp(levels[:, NEAR])) ** 2
    variances = (np.trace(covariances, axis1=1, axis2=2) / columns + floor)[:, None, None]
    # A small cluster's covariance is drawn towards the shape that the clusters have in common.
    common = 0.8 * (covariances / variances).mean(axis=0) + 0.2 * np.eye(columns)
    pull = ((columns + 2) / (inside + columns + 2) + 0.01)[:, None, None]
    factors = np.linalg.cholesky((1 - pull.clip(0, 1)) * covariances / variances + pull * common)
    factors *= np.sqrt(variances)
    whiteners = np.ascontiguousarray(np.linalg.inv(factors).transpose(0, 2, 1), np.float32)
    log_heights = np.log(inside + 1) - np.log(np.einsum("cii->ci", factors)).sum(axis=1)

    points = samples.points[: samples.bounds[count]]
    clusters = groups[points]

    def measure(start: int, stop: int) -> Floats:
        part = points[start:stop], clusters[start:stop]
        return np.log(_squared_distances(cloud.view, centres, whiteners, *part)) / 2

    whitened, plain = np.hstack(map_blocks(measure, max(len(points), 1), 8192, cloud.threads))
    total = np.bincount(clusters, beliefs[points], count) + 1e-9
    mean, square, plain = (
        np.bincount(clusters, values * beliefs[points], count) / total
        for values in (whitened, whitened**2, plain)
    )
    deviation = np.sqrt(np.maximum(square - mean**2, 1e-3))
    believed = inside / (inside + sizes[count:-1] + 1e-9)
    described = log_heights, mean, deviation, plain, levels, believed
    return Gaussians(centres, whiteners, *(values.astype(np.float32) for values in described))


def _all_moments(
    cloud: Cloud, beliefs: Floats, samples: Samples, count: int
) -> tuple[Floats, Floats, Floats]:
    """Each cluster's centre, covariance and levels. There may be thousands, so those with samples
    of one size are taken together."""
    (points, bounds), columns = samples, cloud.view.shape[1]
    sizes = np.diff(bounds)
    centres, covariances = np.empty((count, columns)), np.empty((count, columns, columns))
    levels = np.empty((count, AROUND + 1))
    alike = {size: np.flatnonzero(sizes[:count] == size) for size in np.unique(sizes[:count])}
    batches = [
        (own, size)
        for size, clusters in alike.items()
        for own in np.array_split(clusters, len(clusters) * size // _BATCH + 1)
    ]

    def describe(place: int, _: int) -> None:
        own, size = batches[place]
        members = points[bounds[own, None] + np.arange(size)]
        centres[own], covariances[own], levels[own, :AROUND] = _moments(cloud, beliefs, members)

    map_blocks(describe, len(batches), 1, cloud.threads if len(cloud) > 256 * count else 1)
    far = cloud.levels[points, FAR]
    around = np.array([far[start:stop].sum() for start, stop in pairwise(bounds[count:-1])])
    # As if one point of the background lay in its tail.
    levels[:, AROUND] = (around + levels[:, FAR] + 3 * levels[:, SCATTER]) / (sizes[count:-1] + 1)
    return centres, covariances, levels


def _moments(cloud: Cloud, beliefs: Floats, members: Ints) -> tuple[Floats, Floats, Floats]:
    """For each row of ``members``; all zero if they are empty."""
    shares = (cloud.weights[members] * beliefs[members]).astype(np.float64)
    shares = shares * cloud.trust[members] + 1e-300
    shares /= shares.sum(axis=1, keepdims=True)
    rows = cloud.view.take(members, axis=0).astype(np.float64)
    levels = cloud.levels.take(members, axis=0)
    centres, usual = np.vecmat(shares, rows), np.vecmat(shares, levels)
    rows -= centres[:, None]
    rows *= np.sqrt(shares)[..., None]
    scatters = np.sqrt(np.vecdot(shares, (levels[..., FAR] - usual[:, [FAR]]) ** 2))
    return centres, rows.mT @ rows, np.column_stack((usual, scatters))


def _squared_distances(
    view: Floats, centres: Floats, whiteners: Floats, points: Ints, clusters: Ints
) -> Floats:
    squares = np.ones((2, len(points)), np.float32)
    offset, image = np.empty((2, view.shape[1]), np.float32)
    _measure(view, centres, whiteners, points, clusters, offset, image, squares)
    return squares


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _measure(
    view: Floats,
    centres: Floats,
    whiteners: Floats,
    points: Ints,
    clusters: Ints,
    offset: Floats,
    image: Floats,
    squares: Floats,
) -> None:
    columns = view.shape[1]
    for place in range(len(points)):
        point, cluster = points[place], clusters[place]
        if cluster < 0:
            continue
        prefetch(view, points[min(place + 4, len(points) - 1)])
        plain, whitened = 1e-30, 1e-4
        for column in range(columns):
            offset[column] = view[point, column] - centres[cluster, column]
            plain += np.square(np.float64(offset[column]))
        project(whiteners[cluster], variable(0), columns, offset, image)
        for row in range(columns):
            whitened += np.square(np.float64(image[row]))
        squares[0, place], squares[1, place] = min(whitened, 1e12), min(plain, 1e8)

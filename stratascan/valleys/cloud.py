"""Points with their graph and the densities that it implies: what every later stage reads."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors import KNNGraph
from stratascan.neighbors.ordering import spread_over

USUAL_K = 24
BLOCK = 32_768  # Points that one thread takes at a time.
_SHARP_SHARE = 7 / 12  # Of the neighbours, those that the sharper density reads.


@dataclass(frozen=True, eq=False)
class Cloud:
    """Distinct weighted points. Log densities are in nats, relative to the typical point.

    ``density`` is read from the outer half of a point's neighbours. ``sharp_density`` is read
    nearer the point: it is noisier, but sees narrower valleys. It is shrunk to the usual noise,
    for which the margins on it hold.
    """

    points: Floats
    weights: Floats
    graph: KNNGraph
    density: Floats
    sharp_density: Floats
    spread: Floats  # Mean log ratio of the last distance to the others: 1 / local dimension.
    dimension: float
    noise: float  # The variance of a density, over that from the usual k and equal weights.
    k: int  # Neighbours read, which is fewer than the graph has when points are few.
    links: int  # Neighbours that connect points.
    threads: int

    def __len__(self) -> int:
        return len(self.points)

    @property
    def few(self) -> int:
        """Under this many points, a group is mostly edge: its neighbourhoods blur its shape."""
        return 4 * self.k

    @property
    def redundancy(self) -> float:
        """A factor on costs. Along a curve, neighbourhoods overlap so much that chance in one is
        chance in many, and evidence is overstated."""
        return max(1.0, 2 / self.dimension) ** 1.5

    def local_dimension(self, members: Ints) -> float:
        """The intrinsic dimension around some points."""
        return float(np.clip(1 / max(self.spread[members].mean(), 1e-9), 1, 2 * self.dimension))

    @cached_property
    def limits(self) -> list[tuple[int, float, int]]:
        """The column, value and side (-1 or 1) of each limit that readings pile up against."""
        sample = self.points[spread_over(len(self), BLOCK)]
        low, high = sample.min(axis=0), sample.max(axis=0)
        return [
            (int(column), ends[column], side)
            for side, ends in ((-1, low), (1, high))
            for column in np.flatnonzero(((sample == ends).sum(axis=0) >= self.k) & (low < high))
        ]

    @cached_property
    def piled(self) -> Ints:
        """At how many of the ``limits`` each point lies."""
        counts = np.zeros(len(self), np.int32)
        for column, value, _ in self.limits:
            counts += self.points[:, column] == value
        return counts

    @cached_property
    def steps(self) -> Floats:
        """The step that each column is rounded to, or 0 if its values seldom repeat."""
        sample = np.sort(self.points[spread_over(len(self), 4096)], axis=0)
        gaps = (column[column > 0] for column in np.diff(sample, axis=0).T)
        return np.array([np.median(gap) if 0 < len(gap) < len(sample) / 2 else 0 for gap in gaps])

    def at_limits(self, members: Ints) -> Bools:
        """For each of some points, which of the ``limits`` it lies at."""
        columns = np.array([column for column, _, _ in self.limits], np.intp)
        values = np.array([value for _, value, _ in self.limits])
        return self.points[np.ix_(members, columns)] == values


def make_cloud(points: Floats, weights: Floats, graph: KNNGraph, threads: int) -> Cloud:
    """Estimate dimension (Levina and Bickel, 2004) and densities from neighbour distances."""
    count = len(points)
    k = min(graph.k, isqrt(count))  # A small group must hold its own neighbourhoods.
    sharp_k = max(1, round(_SHARP_SHARE * k))
    radii = np.empty((3, count), np.float32)
    map_blocks(
        lambda start, stop: _log_radii(start, stop, graph.distances, sharp_k, k, radii),
        count,
        BLOCK,
        threads,
    )
    sharp_density, density, spread = radii
    sample = spread_over(count, BLOCK)
    # Near-copies would pass for a dimension of zero.
    np.minimum(spread, 4 * np.median(spread[sample]), out=spread)
    dimension = float(np.clip(1 / max(spread.mean(dtype=np.float64), 1e-9), 1, 100))
    # Few neighbours make densities noisier, and so do weights that differ between neighbours.
    scatter = np.log(weights[sample] / weights[graph.indices[sample, 0]])
    noise = max(1.0, (1 + float(np.mean(scatter**2)) / 2) * min(USUAL_K, count - 1) / graph.k)
    for values, reach in ((sharp_density, sharp_k), (density, k)):
        values *= -dimension
        if weights.min() < weights.max():
            # The geometric mean, so that one much-copied row lifts its neighbours only a little.
            values += _mean_around(np.log(weights), graph.indices, reach)
        values -= np.median(values[sample])
    sharp_density /= np.sqrt(noise)
    # Along a curve, a chance gap cuts all of m links with probability 3 ** -m at each point.
    unbroken = int(np.log(1e4 * count) / np.log(3) / dimension)
    links = max(1, min(k - 1, max(k // 2, unbroken)))
    return Cloud(
        points, weights, graph, density, sharp_density, spread, dimension, noise, k, links, threads
    )


@kernel
def _log_radii(start: int, stop: int, distances: Floats, sharp_k: int, k: int, out: Floats) -> None:
    for point in range(start, stop):
        row = distances[point]
        last = np.log(max(np.float64(row[k - 1]), 1e-37))
        out[0, point] = last + _mean_log_ratio(row, sharp_k // 2, sharp_k, k)
        out[1, point] = last + _mean_log_ratio(row, k // 2, k, k)
        out[2, point] = -_mean_log_ratio(row, 0, max(k - 1, 1), k)


@kernel(inline="always")
def _mean_log_ratio(row: Floats, first: int, stop: int, k: int) -> float:
    """Of some distances to the k-th, with few logarithms: they are the slow part."""
    total, product, unit = 0.0, 1.0, 1 / max(np.float64(row[k - 1]), 1e-37)
    for slot in range(first, stop):
        product *= max(row[slot] * unit, 1e-30)
        if product < 1e-200:
            total, product = total + np.log(product), 1.0
    return (total + np.log(product)) / (stop - first)


@kernel
def _mean_around(values: Floats, neighbors: Ints, k: int) -> Floats:
    means = values.copy()
    for point in range(len(values)):
        for slot in range(k):
            means[point] += values[neighbors[point, slot]]
    return means / (k + 1)

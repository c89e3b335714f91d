"""The space in which points are clustered: without directions of mere noise, and without the
slices that coarse rounding cuts into groups."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.core.arrays import Floats, Ints
from stratascan.core.kmeans import group_means
from stratascan.core.threads import map_blocks, thread_count
from stratascan.geometry.projection import in_basis
from stratascan.neighbors import KNNGraph, NeighborIndex
from stratascan.neighbors.given import collapse_to_points
from stratascan.neighbors.ordering import spread_over
from stratascan.valleys.cloud import BLOCK, Cloud, make_cloud

MakeIndex = Callable[[Floats], NeighborIndex]
_LEAST_DIRECTIONS = 3  # Fewer blur too little to matter.
_LEAST_POINTS = 1000  # With fewer, too much passes for Gaussian.
_MOST_COLUMNS = 128  # With more, a sample no longer fixes the principal directions.
_ERRORS = 4.5  # The standard errors by which a statistic must stray to show structure.
_SLICED = 0.1  # The share of points that rounding must cut off from the next value.
_MOST_LEVELS = 256  # A column with more distinct values is not coarse.


@dataclass(frozen=True, eq=False)
class Space:
    """The distinct rows, and what is clustered in their place."""

    index: NeighborIndex  # Of the rows, in the basis.
    basis: Floats | None  # A column for each direction that is kept; None if all are.
    weights: Floats
    points: Floats  # Those of the index, unless they are dithered.
    graph: KNNGraph
    stand_ins: Ints  # The point of each row.

    @property
    def is_dithered(self) -> bool:
        return self.points is not self.index.points


def find_space(
    X: Floats,
    weights: Floats | None,
    k: int,
    without: tuple[str, ...] = (),
    make_index: MakeIndex = NeighborIndex,
    given: KNNGraph | None = None,
) -> Space:
    """Index rows of positive weight, and find their graph unless the ``given`` one will do."""
    index, basis = make_index(X), None
    threads = thread_count(index.n_jobs)
    if "noise-directions" not in without:
        basis = structured_directions(index.points, threads)
    if basis is not None:
        del index
        index, given = make_index(in_basis(X, basis, threads)), None
    mass = (index.counts if weights is None else np.bincount(index.inverse, weights)).astype(float)
    return linked(index, basis, mass, index.inverse, k, without, make_index, given)


def linked(
    index: NeighborIndex,
    basis: Floats | None,
    mass: Floats,
    stand_ins: Ints,
    k: int,
    without: tuple[str, ...],
    make_index: MakeIndex,
    given: KNNGraph | None = None,
) -> Space:
    """The space of an index whose points have this ``mass``."""
    points, k = index.points, min(k, len(index.points) - 1)
    graph = collapse_to_points(given, index, k) if given else index.point_graph(k, quick=True)
    if "dithering" not in without and k and (spread := dithered(points, graph)) is not None:
        del graph
        points, graph = spread.astype(points.dtype), make_index(spread).graph(k)
    return Space(index, basis, mass, points, graph, stand_ins)


def cloud_of(space: Space) -> Cloud:
    return make_cloud(space.points, space.weights, space.graph, thread_count(space.index.n_jobs))


def structured_directions(points: Floats, threads: int) -> Floats | None:
    """An orthonormal basis without the least principal directions, if those are Gaussian noise:
    normal one by one and together, free of outliers, and independent of the rest."""
    count, columns = points.shape
    if count < max(_LEAST_POINTS, 20 * columns) or not _LEAST_DIRECTIONS < columns <= _MOST_COLUMNS:
        return None
    sample = points[spread_over(count, BLOCK)].astype(np.float64)
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(sample.T))
    varying = variances > 1e-9 * variances[-1]
    whitener = axes[:, varying] / np.sqrt(variances[varying])
    standard = (sample - mean) @ whitener
    squares, error = standard**2, np.sqrt(6 / len(sample))
    skewness, kurtosis = (squares * standard).mean(axis=0), (squares**2).mean(axis=0) - 3
    normal = (np.abs(skewness) < _ERRORS * error) & (np.abs(kurtosis) < 2 * _ERRORS * error)
    # On a line, neighbours have no way around a chance gap, so two directions stay.
    noise = min(int(normal.argmin()), len(normal) - 2)
    if noise < _LEAST_DIRECTIONS:
        return None

    def farthest(start: int, stop: int) -> float:
        return float((((points[start:stop] - mean) @ whitener[:, :noise]) ** 2).sum(axis=1).max())

    # A rare group far out hardly moves the moments.
    if max(map_blocks(farthest, count, BLOCK, threads)) > scipy.special.chdtri(noise, 1e-4 / count):
        return None
    basis = axes[:, varying][:, noise:]
    some = spread_over(len(sample), 4096)
    if _is_lumpy(standard[some, :noise]) or _depends(standard[some, :noise], sample[some] @ basis):
        return None
    return basis[:, ::-1].copy()


def _is_lumpy(standard: Floats) -> bool:
    """Whether neighbours are nearer than they are once each direction is shuffled by itself."""
    shuffled = np.random.default_rng(0).permuted(standard, axis=0)
    real, plain = (
        np.log(NeighborIndex(rows, n_jobs=1).graph(1).distances + 1e-9)
        for rows in (standard, shuffled)
    )
    return bool(plain.mean() - real.mean() > _ERRORS * plain.std() * np.sqrt(2 / len(standard)))


def _depends(standard: Floats, others: Floats) -> bool:
    """Whether points that are neighbours in the other directions are alike in these too."""
    neighbors = NeighborIndex(others, n_jobs=1).graph(1).indices[:, 0]
    error = np.sqrt(2 / len(others))  # Most pairs count twice.
    for moment in (standard, (standard**2 - 1) / np.sqrt(2)):
        correlations = (moment * moment[neighbors]).mean(axis=0)
        if (
            max(correlations.max(), correlations.sum() / np.sqrt(len(correlations)))
            > _ERRORS * error
        ):
            return True
    return False


def dithered(points: Floats, graph: KNNGraph) -> Floats | None:
    """The points with each coarse column spread evenly between its values, if any is so coarse
    that neighbourhoods do not reach from one value to the next."""
    sample = spread_over(len(points), 4096)
    reach = graph.distances[sample, graph.k // 2]
    for part in sample[: 2 * _MOST_LEVELS], sample:  # A few rows rule out most data.
        seen_gaps = np.diff(np.sort(points[part].T.copy()))
        distinct = 1 + np.count_nonzero(seen_gaps, axis=1)
        if distinct.min() >= _MOST_LEVELS:
            return None
    # Two or three values may well be groups, and so may values that have one point each.
    coarse = np.flatnonzero((distinct > 3) & (distinct < min(_MOST_LEVELS, len(sample) / 4)))
    if np.mean(seen_gaps[coarse].max(initial=0) > reach) < _SLICED:
        return None
    some = spread_over(len(sample), 512)
    cells, sliced = {}, np.zeros(len(sample), np.bool_)
    for column in coarse:
        values = np.unique(points[:, column])
        gaps = np.diff(values)
        steps = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        places = np.searchsorted(values, points[sample, column])
        # Values that lie further apart than their slices are wide are groups, not roundings.
        if np.median(steps[places]) < _width_of_slices(points[sample[some]], places[some]):
            cells[column] = values, steps
            sliced |= steps[places] > reach
    if sliced.mean() < _SLICED:
        return None
    random, spread = np.random.default_rng(0), points.astype(np.float64)
    order = np.argsort(spread @ random.normal(size=points.shape[1]), kind="stable")
    for column, (values, steps) in cells.items():
        places = np.searchsorted(values, points[order, column])
        spread[order, column] += steps[places] * random.uniform(-0.5, 0.5, len(points))
    return spread


def _width_of_slices(rows: Floats, slices: Ints) -> float:
    """The root mean square distance of a row from the mean of its slice."""
    means = group_means(rows, slices, int(slices.max()) + 1)
    return float(np.sqrt(((rows - means[slices]) ** 2).sum(axis=1).mean()))

"""How clear-cut each point is; higher is sharper. ``codes`` number the clusters 0, 1, ..."""

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import members_of

_ROWS_PER_TASK = 2048
_REFERENCES = 16_384  # Shared among the clusters, within the two bounds below.
_FEWEST_REFERENCES, _MOST_REFERENCES = 32, 512


@kernel(_nrt=False)
def _fill_squares(columns: Floats, start: int, stop: int, query: Floats, squares: Floats) -> None:
    """Squared distances to the points ``start..stop``, which are stored axis by axis."""
    first, size = np.uint64(start), np.uint64(stop - start)  # Unsigned indices vectorise.
    for place in range(size):
        squares[place] = 0.0
    for axis in range(len(query)):
        x = query[axis]
        for place in range(size):
            squares[place] += np.square(columns[axis, first + place] - x)


@kernel(_nrt=False, fastmath=True)
def _mean_distance(columns: Floats, start: int, stop: int, query: Floats, squares: Floats) -> float:
    _fill_squares(columns, start, stop, query, squares)
    total = 0.0
    for place in range(stop - start):
        total += np.sqrt(squares[place])
    return total / (stop - start)


@kernel
def _own_and_other_block(
    X: Floats, codes: Ints, columns: Floats, bounds: Ints, centres: Floats
) -> tuple[Floats, Floats]:
    count = centres.shape[1]
    to_own, to_other = np.empty(len(X)), np.empty(len(X))
    to_centres, squares = np.empty(count), np.empty(bounds[-1])
    for row in range(len(X)):
        x, own = X[row], codes[row]
        _fill_squares(centres, 0, count, x, to_centres)
        to_centres[own] = np.inf
        nearest = to_centres.argmin()
        best = _mean_distance(columns, bounds[nearest], bounds[nearest + 1], x, squares)
        for other in range(count):
            # A mean distance is never less than the distance to the mean.
            if other != nearest and to_centres[other] < best * best:
                best = min(
                    best, _mean_distance(columns, bounds[other], bounds[other + 1], x, squares)
                )
        to_own[row] = _mean_distance(columns, bounds[own], bounds[own + 1], x, squares)
        to_other[row] = best
    return to_own, to_other


def _own_and_other(X: Floats, codes: Ints, references: list[Floats], threads: int) -> Floats:
    """Each point's mean distance to its own cluster's references, and the least to another's."""
    columns = np.vstack(references).T.copy()
    bounds = np.cumsum([0, *map(len, references)])
    centres = np.column_stack([points.mean(axis=0) for points in references])

    def measure(start: int, stop: int) -> tuple[Floats, Floats]:
        return _own_and_other_block(X[start:stop], codes[start:stop], columns, bounds, centres)

    return np.hstack(map_blocks(measure, len(X), _ROWS_PER_TASK, threads))


def _stand_ins(points: Floats, size: int) -> Floats:
    """At most ``size`` points, with the mean of all and their spread of distances from it."""
    if len(points) <= size:
        return points
    centre = points.mean(axis=0)
    order = np.argsort(np.linalg.norm(points - centre, axis=1), kind="stable")
    sample = points[order[((np.arange(size) + 0.5) * len(points) / size).astype(int)]]
    return sample + (centre - sample.mean(axis=0))


def silhouettes(X: Floats, codes: Ints, exact: bool, threads: int) -> Floats:
    """Rousseeuw's silhouettes, 0 in a cluster of one; estimated from samples unless ``exact``."""
    members = members_of(codes)
    size = min(max(_REFERENCES // len(members), _FEWEST_REFERENCES), _MOST_REFERENCES)
    references = [_stand_ins(X[rows], len(X) if exact else size) for rows in members]
    own, other = _own_and_other(X, codes, references, threads)
    sizes = np.bincount(codes)[codes]
    with np.errstate(divide="ignore", invalid="ignore"):
        own *= sizes / (sizes - 1)  # The mean above counted the point itself.
        return np.nan_to_num((other - own) / np.maximum(own, other))


def medoid_ratios(X: Floats, codes: Ints, silhouette: Floats, threads: int) -> Floats:
    """The distance to the nearest other cluster's representative over that to the point's own."""
    chosen = [X[[rows[silhouette[rows].argmax()]]] for rows in members_of(codes)]
    own, other = _own_and_other(X, codes, chosen, threads)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(own == other, 1.0, other / own)


@kernel
def _stranger_ranks_block(X: Floats, columns: Floats, codes: Ints, start: int, stop: int) -> Floats:
    ranks, squares = np.empty(stop - start), np.empty(len(X))
    for row in range(start, stop):
        _fill_squares(columns, 0, len(X), X[row], squares)
        squares[row] = np.inf
        stranger, least = 0, np.inf
        for other in range(len(X)):
            if squares[other] < least and codes[other] != codes[row]:
                stranger, least = other, squares[other]
        before = 0
        for other in range(len(X)):
            before += (squares[other] < least) | ((squares[other] == least) & (other < stranger))
        ranks[row - start] = before + 1
    return ranks


def stranger_ranks(X: Floats, codes: Ints, threads: int) -> Floats:
    """The rank, from 1, of the nearest point with another label; ties go by row."""
    columns = X.T.copy()

    def rank(start: int, stop: int) -> Floats:
        return _stranger_ranks_block(X, columns, codes, start, stop)

    return np.concatenate(map_blocks(rank, len(X), _ROWS_PER_TASK, threads))


def capped_stranger_ranks(X: Floats, codes: Ints, cap: int, backend: str, threads: int) -> Floats:
    """The same, read off the neighbour graph: a rank above ``cap`` counts as ``cap + 1``."""
    k = min(cap, len(X) - 1)
    neighbors = NeighborIndex(X, backend=backend, n_jobs=threads).graph(k).indices
    strange = codes.astype(np.int32)[neighbors] != codes[:, None]
    return np.where(strange.any(axis=1), strange.argmax(axis=1), k) + 1.0

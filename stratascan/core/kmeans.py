"""The one k-means: Lloyd's algorithm with sample weights, the same on any number of threads."""

from collections.abc import Callable

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks, serial_libraries

_LEAST_ROWS, _VALUES = 256, 1 << 15  # In one task, whose arrays should stay in the cache.


def nearest_centres(points: Floats, centres: Floats, threads: int = 1) -> Ints:
    """The index of each point's nearest centre."""
    origin = centres.mean(axis=0, dtype=np.float64)  # Far from it, the products would cancel.
    with serial_libraries():
        return _nearest(
            lambda rows: _padded(points[rows], origin), len(points), centres - origin, threads
        )


def _padded(points: Floats, origin: Floats) -> Floats:
    """Offsets from ``origin``, and a column of ones."""
    rows = np.ones((len(points), len(origin) + 1))
    np.subtract(points, origin, out=rows[:, :-1])
    return rows


def _nearest(padded: Callable[[slice], Floats], count: int, centres: Floats, threads: int) -> Ints:
    coefficients = np.vstack([-2 * centres.T, (centres**2).sum(axis=1)])

    def assign(start: int, stop: int) -> Ints:
        return (padded(slice(start, stop)) @ coefficients).argmin(axis=1)

    rows = max(_LEAST_ROWS, _VALUES // sum(coefficients.shape))
    return np.concatenate(map_blocks(assign, count, rows, threads))


def k_means(
    points: Floats,
    count: int,
    weights: Floats | None = None,
    *,
    rounds: int = 50,
    seed: int = 0,
    threads: int = 1,
) -> Floats:
    """``count`` centres, seeded by k-means++. ``nearest_centres`` turns them into labels.

    Centres coincide if there are fewer distinct points, so a label may go unused.
    """
    padded = _padded(points, origin := points.mean(axis=0, dtype=np.float64))

    def assign(_: Floats, centres: Floats, threads: int) -> Ints:
        return _nearest(padded.__getitem__, len(points), centres - origin, threads)

    with serial_libraries():
        masses = np.ones(len(points)) if weights is None else weights
        seeds = _seeds(padded[:, :-1], count, masses, seed)
        return refine_centres(
            points, points[seeds], weights, rounds=rounds, threads=threads, assign=assign
        )


def _seeds(points: Floats, count: int, weights: Floats, seed: int) -> list[int]:
    """Greedy k-means++, with scikit-learn's draws. Importing that takes longer than a small fit."""
    rng, weights = np.random.RandomState(seed), weights.astype(np.float64)
    squares = np.einsum("ij,ij->i", points, points)
    trials = rng.choice(len(points), 1, p=weights / weights.sum())
    nearest, seeds = np.full(len(points), np.inf), []
    for _ in range(count):
        gaps = (-2 * (points[trials] @ points.T) + squares[trials, None] + squares).clip(0, nearest)
        best = np.argmin(costs := gaps @ weights)
        nearest = gaps[best]
        seeds.append(int(trials[best]))
        draws = rng.uniform(size=2 + int(np.log(count))) * costs[best]
        trials = np.searchsorted(np.cumsum(weights * nearest)[:-1], draws)
    return seeds


def refine_centres(
    points: Floats,
    centres: Floats,
    weights: Floats | None = None,
    *,
    rounds: int,
    threads: int = 1,
    assign: Callable[[Floats, Floats, int], Ints] = nearest_centres,
) -> Floats:
    """The centres after at most ``rounds`` of Lloyd's steps. One with no points stays put."""
    centres = centres.copy()
    for _ in range(rounds):
        if not _move_centres(points, weights, assign(points, centres, threads), centres):
            break
    return centres


def group_means(points: Floats, groups: Ints, count: int, weights: Floats | None = None) -> Floats:
    """The mean of each of ``count`` groups; NaN for an empty one."""
    means = np.full((count, points.shape[1]), np.nan)
    _move_centres(points, weights, groups, means)
    return means


def _move_centres(points: Floats, weights: Floats | None, groups: Ints, centres: Floats) -> bool:
    """Move each centre to the mean of its group, and tell whether any has moved."""
    sums, totals, before = np.zeros(centres.shape), np.zeros(len(centres)), centres.copy()
    _add_up(points, weights, groups, sums, totals)
    np.divide(sums, totals[:, None], out=centres, where=totals[:, None] > 0)
    return not np.array_equal(centres, before)


@kernel(_nrt=False)
def _add_up(
    points: Floats, weights: Floats | None, groups: Ints, sums: Floats, totals: Floats
) -> None:
    for point in range(len(points)):
        group = np.uint64(groups[point])
        weight = 1.0 if weights is None else weights[point]
        totals[group] += weight
        for column in range(points.shape[1]):
            sums[group, column] += weight * points[point, column]

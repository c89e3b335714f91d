"""What happens to real measurements, and must not change their groups."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from stratascan.core.arrays import Floats
from stratascan.datasets.problems.draws import (
    Problem,
    log_uniform,
    one_of,
    unit_rows,
    whole,
    with_background,
)


def add_flaws(rng: Generator, problem: Problem) -> Problem:
    chances = {
        _rare_groups: 0.5,
        _saturated: 0.05,
        _rounded: 0.08,
        _near_copies: 0.04,
        _copies: 0.085,
        _spike: 0.04,
        satellite: 0.04,
        _outliers: 0.12,
    }
    for flaw, chance in chances.items():
        if rng.random() < chance:
            problem = flaw(rng, problem)
    return problem


def echoed(rng: Generator, problem: Problem, blur: float, mean: float, share: float = 1) -> Problem:
    """A ``share`` of the rows are seen a random number of times, each a little off."""
    seen = np.where(rng.random(len(problem.y)) < share, rng.geometric(1 / mean, len(problem.y)), 1)
    X, y = problem.X.repeat(seen, axis=0), problem.y.repeat(seen)
    return Problem(X + rng.normal(0, blur, X.shape) * rng.lognormal(0, 0.3, (len(y), 1)), y)


def _widths(problem: Problem) -> Floats:
    """Each column's deviation within the narrower groups."""
    X, y = problem
    groups = np.unique(y[y >= 0])[:12] if y.max() >= 0 else [y[0]]
    return np.quantile([X[y == group][:500].std(axis=0) for group in groups], 0.25, axis=0)


def _saturated(rng: Generator, problem: Problem) -> Problem:
    """Up to half of the outermost group piles up at a limit, in one column or in many."""
    X, y = problem.X.copy(), problem.y
    means = np.array([X[y == group].mean(axis=0) for group in np.unique(y)[-30:]])
    widths, count = _widths(problem), one_of(rng, 1, 1, X.shape[1])
    for column in rng.choice(X.shape[1], count * (X.shape[1] > 1 and y.max() >= 0), replace=False):
        limit = means[:, column].max() + widths[column] * rng.uniform(-0.2, 1)
        X[:, column] = np.minimum(X[:, column], limit)
    return Problem(X, y)


def _rounded(rng: Generator, problem: Problem) -> Problem:
    X, widths = problem.X.copy(), _widths(problem)
    step = widths.min() * log_uniform(rng, 0.08, 1 if X.shape[1] > 3 else 0.6)
    first = np.flatnonzero(problem.y == 0)[:200]
    others = np.flatnonzero(problem.y > 0)
    if len(first) and len(others):  # The space between groups must outlast it.
        gaps = cdist(X[first], X[rng.choice(others, 500)]).min(axis=1)
        step = min(step, np.quantile(gaps, 0.2) / 2.5)
    if step > 0:
        columns = one_of(rng, slice(None), slice(None), slice(1))
        X[:, columns] = np.rint(X[:, columns] / step) * step
    return Problem(X, problem.y)


def _near_copies(rng: Generator, problem: Problem) -> Problem:
    blur = _widths(problem).mean() * log_uniform(rng, 1e-5, 0.03 * np.sqrt(problem.X.shape[1]))
    if rng.random() < 0.35 and len(problem.y) < 5000:  # Every row was measured as often.
        rows = np.arange(len(problem.y)).repeat(whole(rng, 2, 8))
        X, y = problem.X[rows], problem.y[rows]
        return Problem(X + rng.normal(0, blur / 5, X.shape), y)
    return echoed(rng, problem, float(blur), rng.uniform(1.5, 3), log_uniform(rng, 0.05, 1))


def _copies(rng: Generator, problem: Problem) -> Problem:
    """A few rows are repeated, or all are, evenly or not, or the table is resampled."""
    count = len(problem.y)
    few = np.repeat(rng.integers(count, size=whole(rng, 1, 5 + count // 30)), whole(rng, 2, 16))
    uneven = np.ceil(rng.lognormal(rng.uniform(0, 2), rng.uniform(0.5, 1.6), count)).astype(int)
    rows = one_of(
        rng,
        np.append(np.arange(count), few),
        np.append(np.arange(count), few),
        rng.integers(count, size=int(count * log_uniform(rng, 1, 6))),
        np.repeat(np.arange(count), uneven if count < 5000 else 1),
        np.repeat(np.arange(count), int(log_uniform(rng, 2, 40)) if count < 3000 else 2),
    )
    return Problem(problem.X[rows], problem.y[rows])


def _spike(rng: Generator, problem: Problem) -> Problem:
    """Very many copies of one row: part of a group if they lie in it, and one more if apart."""
    X, y = problem
    if y.max() < 0:
        return problem
    inside = rng.choice(np.flatnonzero(y >= 0))
    row, label = X[inside], y[inside]
    copies = int(np.count_nonzero(y == label) * log_uniform(rng, 0.05, 1))
    if rng.random() < 0.5:
        low, high = np.quantile(X[y >= 0], [0, 1], axis=0)
        row, label = low - (high - low) * rng.uniform(0.1, 0.5), y.max() + 1
        copies = int(max(40, len(y) * log_uniform(rng, 0.03, 3)))
    return Problem(np.vstack([X, np.tile(row, (copies, 1))]), np.append(y, np.full(copies, label)))


def satellite(rng: Generator, problem: Problem) -> Problem:
    """One more group, tiny and far from all the rest, however sparse it is."""
    X, y = problem
    if y.max() < 0:
        return problem
    widths, way = (
        _widths(problem) * log_uniform(rng, 0.2, 3),
        unit_rows(rng.normal(size=X[0].shape)),
    )
    reach = np.linalg.norm(X - X.mean(axis=0), axis=1).max() + np.linalg.norm(widths) * rng.uniform(
        4, 20
    )
    rows = X.mean(axis=0) + way * reach + widths * rng.normal(size=(whole(rng, 6, 40), len(way)))
    return Problem(np.vstack([X, rows]), np.append(y, np.full(len(rows), y.max() + 1)))


def _rare_groups(rng: Generator, problem: Problem) -> Problem:
    """A few groups in the background, each far denser than it, and of a size that does not grow
    with the problem."""
    X, y = problem
    noise = X[y < 0]
    if len(noise) < 3000 or y.max() < 0 or rng.random() > len(noise) / 30_000:
        return problem
    groups = []
    for centre in rng.choice(noise, whole(rng, 1, 5)):
        size, columns = int(log_uniform(rng, 20, 200)), len(centre)
        distances = cdist([centre], X)[0]
        reach = np.partition(distances, size // 4)[size // 4]
        if distances[y >= 0].min() > 2 * reach:
            width = reach / np.sqrt(columns + 2) * rng.uniform(0.15, 0.7)
            groups.append(rng.normal(centre, width, (size, columns)))
    labels = y.max() + 1 + np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return Problem(np.vstack([X, *groups]), np.append(y, labels))


def _outliers(rng: Generator, problem: Problem) -> Problem:
    """A few rows far out, or the middle of a sphere, as an empty document is."""
    X = problem.X
    count, reach = int(log_uniform(rng, 1, 2 + len(X) / 100)), np.sqrt(X.var(axis=0).sum())
    if np.allclose((X[:9] ** 2).sum(axis=1), 1) and rng.random() < 0.6:
        return with_background(problem, np.zeros((min(count, 3), X.shape[1])))
    distances = 3 * log_uniform(rng, 1, one_of(rng, 3, 30, 1e6)) ** rng.random((count, 1))
    ways = unit_rows(rng.normal(size=(count, X.shape[1])))
    return with_background(problem, X.mean(axis=0) + ways * reach * distances)

"""Small groups that bud off large ones, and differ from them in one respect only."""

import numpy as np
from numpy.random import Generator

from stratascan.datasets.problems.draws import Problem, log_uniform, unit_rows
from stratascan.datasets.problems.markers import cell_populations


def rare_populations(rng: Generator, n: int) -> Problem:
    """Cells that bear one marker more, or one less, than a large population."""
    return with_subsets(rng, cell_populations(rng, n), rng.uniform(0.5, 2.5))


def with_subsets(rng: Generator, problem: Problem, usual: float) -> Problem:
    """Move a ``usual`` number of small parts a little way out of each large group. Each becomes a
    group."""
    X, y = problem.X.copy(), problem.y.copy()
    for group in np.flatnonzero(np.bincount(y[y >= 0]) >= 200):
        for _ in range(min(rng.poisson(usual), 3)):
            rows = np.flatnonzero(y == group)
            moved = rng.permutation(rows)[: max(12, int(len(rows) * log_uniform(rng, 0.004, 0.1)))]
            way = unit_rows(rng.normal(size=X.shape[1]) * X[:2000].std(axis=0))
            # Its nearest neighbours must be its own, which takes more room in more columns.
            widths = (X[rows] @ way).std(), np.sqrt(X[rows].var(axis=0).sum()) / 3
            steps = rng.normal(1, rng.uniform(0, 0.2), (len(moved), 1)) * rng.uniform(3, 5.5)
            X[moved] += steps * max(widths) * way
            y[moved] = y.max() + 1
    return Problem(X, y)

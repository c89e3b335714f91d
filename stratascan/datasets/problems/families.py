"""Classes that come in families: the families are clear, and the classes of each one touch."""

import numpy as np
from numpy.random import Generator

from stratascan.datasets.problems.draws import (
    Problem,
    class_means,
    directions,
    drawn_together,
    log_uniform,
    one_of,
)
from stratascan.datasets.problems.genes import expression
from stratascan.datasets.problems.images import styles

_LEAST_CLASSES = 5
_MOST_CELLS = 1_500  # Counts of genes are costly to draw.


def kindred_classes(rng: Generator, n: int) -> Problem:
    """Pictures or cells, such as shirts and coats beside boots and sandals. Classes differ most
    along the directions in which each one varies."""
    kind, rows = one_of(rng, (styles, n), (styles, n), (expression, min(n, _MOST_CELLS)))
    X, y = kind(rng, rows)
    while (count := int(y.max()) + 1) < _LEAST_CLASSES:
        X, y = kind(rng, max(rows, 400))
    rest = X - class_means(X, y)
    ways = directions(rng, X.shape[1], rng.uniform(0.3, 1))
    families = rng.integers(max(2, int(count / log_uniform(rng, 1.5, 5))), size=count)
    centres = ways(count) * rng.lognormal(0, 0.3, (count, 1))
    centres += rng.uniform(0.7, 2.5) * ways(count)[families]
    centres = centres @ np.linalg.eigh(rest.T @ rest)[1][:, ::-1].T
    strays = rng.uniform(0.08, 0.35)
    return Problem(drawn_together(rng, centres[y], Problem(rest, y), strays, (0.25, 0.7)), y)

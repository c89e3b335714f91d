"""Tables of measurements and answers."""

import numpy as np
from numpy.random import Generator

from stratascan.datasets.problems.draws import (
    Problem,
    correlated,
    frame,
    group_sizes,
    log_uniform,
    one_of,
    place_apart,
    stack,
    standard,
    unit_rows,
    whole,
)


def classes_of_a_table(rng: Generator, n: int) -> Problem:
    """A few classes that touch, with correlated and skewed columns and unlike spreads."""
    columns, count = int(log_uniform(rng, 3, 36)), int(log_uniform(rng, 2, 10))
    sizes = group_sizes(rng, n, min(count, n // 30), one_of(rng, 0, 0.3, 0.6, 1.1, 1.4), 5)
    rank = min(columns, int(log_uniform(rng, 1.5, 7)))  # The classes differ in few directions.
    scatter, law = one_of(rng, 0.1, 0.25, 0.5, 0.7), one_of(rng, "normal", "skewed", "heavy")
    scales = rng.lognormal(0, scatter, len(sizes))
    cores = [
        standard(rng, size, rank, one_of(rng, "normal", law)) * rng.lognormal(0, 0.3, rank) * scale
        for size, scale in zip(sizes, scales, strict=True)
    ]
    least = 1 + 1.5 / np.sqrt(np.median(sizes)) + log_uniform(rng, 0.05, 1.1)
    cores = place_apart(
        rng, [core @ frame(rng, rank, rank) for core in cores], least, one_of(rng, 1.2, 2, 3)
    )
    if len(cores) > 2 and rng.random() < 0.25:  # One class stands well apart from the others.
        way = unit_rows(cores[0].mean(axis=0) - np.vstack(cores).mean(axis=0))
        cores[0] = cores[0] + way * scales.mean() * rng.uniform(2, 8)
    X, y = stack(cores)
    others = standard(rng, len(y), columns - rank, law) * scales[y, None] * rng.uniform(0.4, 1.2)
    others *= np.arange(1, columns - rank + 1) ** -rng.uniform(0, 0.7)
    others += rng.normal(0, one_of(rng, 0, 0.3), (len(sizes), columns - rank))[y]
    X = np.hstack([X, others])
    if rng.random() < 0.3:  # The classes lie in a row along their own longest axis.
        axis = (
            np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][0]
            + frame(rng, 1, columns)[0] / 2
        )
        X += np.outer(X @ axis, axis) * rng.uniform(0.3, 1.5)
    X = (correlated(rng, X) if rng.random() < 0.35 else X) @ frame(rng, columns, columns)
    if rng.random() < 0.4:  # Positive amounts, whose spread grows with their size.
        X = np.exp((X - X.mean(axis=0)) / X.std(axis=0) * rng.uniform(0.1, 0.6, columns))
    if columns > 5 and rng.random() < 0.2:  # Scores on a short scale.
        low, high = np.quantile(X, [rng.uniform(0, 0.45), rng.uniform(0.85, 1)], axis=0)
        return Problem(np.rint(np.clip((X - low) / (high - low), 0, 1) * whole(rng, 4, 16)), y)
    return Problem(X / X.std(axis=0) if rng.random() < 0.4 else X, y)


def answers(rng: Generator, n: int) -> Problem:
    """Flags, counts or choices: each group has its usual answers, and its rows stray from them."""
    columns, count = int(log_uniform(rng, 10, 60)), int(min(n / 40 + 1, log_uniform(rng, 1, 14)))
    y = np.repeat(np.arange(count), group_sizes(rng, n, count, one_of(rng, 0, 0.5, 1), 20))
    usual = rng.random((count, columns)) < rng.uniform(0.25, 0.5)
    _, distinct = np.unique(usual, axis=0, return_inverse=True)
    if rng.random() < 0.25:
        rates = np.where(usual, log_uniform(rng, 3, 20), log_uniform(rng, 0.05, 1))
        return Problem(rng.poisson(rates[y]).astype(float), distinct[y])
    astray = rng.random((len(y), columns)) < log_uniform(rng, 0.01, 0.02 + columns / 400)
    return Problem((usual[y] ^ astray).astype(float), distinct[y])

"""Principal components of single cells' gene expression."""

import numpy as np
from numpy.random import Generator

from stratascan.core.arrays import Floats
from stratascan.datasets.problems.draws import (
    Problem,
    group_sizes,
    log_uniform,
    one_of,
    stack,
    standard,
)


def expression(rng: Generator, n: int) -> Problem:
    """Principal components of noisy counts of genes, in cell types that branch from each other."""
    genes, count = 160, int(min(n / 25, log_uniform(rng, 2, 15)))
    sizes = group_sizes(rng, n, count, one_of(rng, 0, 0.4, 0.8, 1.1), 8)
    effect = log_uniform(rng, 0.8, 2)

    def programmes(number: int) -> Floats:
        return rng.normal(size=(number, genes)) * (rng.random((number, genes)) < 0.2)

    profiles = [rng.normal(0, 1, genes)]
    while len(profiles) < count:
        parent = profiles[rng.integers(len(profiles))]
        profiles.append(parent + programmes(1)[0] * effect * rng.uniform(0.5, 1.5))
    if count > 3 and rng.random() < 0.2:  # Mixtures of three types.
        profiles[3:] = np.log(rng.dirichlet(np.ones(3), count - 3) @ np.exp(profiles[:3]))
    state, cycle, groups = rng.uniform(0.08, 0.35) * effect, programmes(3), []
    for profile, size in zip(profiles, sizes, strict=True):
        factors = standard(rng, size, 6, one_of(rng, "normal", "skewed", "heavy"))
        drift = factors * [1, 0.7, 0.5, 1, 0.7, 0.5] @ np.vstack([cycle, programmes(3)])
        if rng.random() < 0.4:  # Cells of one type are in different states.
            states = programmes(3) * rng.uniform(0.8, 2.5)
            drift += states[rng.choice(3, size, p=rng.dirichlet([2, 1, 0.5]))]
        groups.append(profile + drift * state * rng.lognormal(0, 0.3))
    logs, y = stack(groups)
    rates = np.exp(logs - logs.max(axis=1, keepdims=True))
    depths = log_uniform(rng, 200, 3000) * rng.lognormal(0, rng.uniform(0.2, 0.8), (len(y), 1))
    counts = rng.poisson(rates / rates.sum(axis=1, keepdims=True) * depths)
    poor = rng.random(len(y)) < one_of(rng, 0, 0.03, 0.1, 0.25)  # Damaged cells give few counts.
    counts[poor] = rng.binomial(counts[poor], rng.uniform(0.1, 0.3))
    X = np.log1p(counts / (counts.sum(axis=1, keepdims=True) + 1) * np.median(depths))
    X = np.minimum((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9), 10)
    X = X @ np.linalg.eigh(X.T @ X)[1][:, : -one_of(rng, 11, 21, 31, 31, 51) : -1]
    # Thousands of genes leave less noise in the later components than these few do.
    return Problem(X * np.arange(1, X.shape[1] + 1) ** -rng.uniform(0, 0.4), y)

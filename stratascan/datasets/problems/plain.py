"""Problems whose answer anyone can see, but which are easily mistaken for another kind."""

import numpy as np
from numpy.random import Generator

from stratascan.datasets.problems.draws import (
    Problem,
    background_share,
    frame,
    group_sizes,
    in_noise,
    log_uniform,
    one_of,
    place_apart,
    stack,
    standard,
    whole,
    with_background,
)


def one_hill(rng: Generator, n: int) -> Problem:
    """One group, with a sharp peak, a long tail or whole values. It is no crowd around others."""
    return _hill(rng, (n, one_of(rng, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8)))


def wide_hill(rng: Generator, n: int) -> Problem:
    """One group in as many columns as the crowds around `specks` have, and mostly as normal."""
    shape = n, int(log_uniform(rng, 3, 25))
    if rng.random() < 0.4:
        return _hill(rng, shape)
    return stack([rng.normal(size=shape) * rng.lognormal(0, one_of(rng, 0, 0, 0.3), shape[1])])


def _hill(rng: Generator, shape: tuple[int, int]) -> Problem:
    X = one_of(
        rng,
        rng.normal(size=shape),
        rng.normal(size=shape),
        rng.laplace(size=shape),
        rng.standard_t(rng.uniform(2.5, 6), shape),
        rng.gamma(rng.uniform(0.9, 2), size=shape),
        rng.lognormal(0, rng.uniform(0.3, 0.9), shape),
    )
    if rng.random() < 0.2:
        X = np.rint(X / X.std() * log_uniform(rng, 2, 15))
    return stack([X * rng.lognormal(0, one_of(rng, 0, 0, 0.5), shape[1])])


def strays(rng: Generator, n: int) -> Problem:
    """A few clear groups, and a little noise over a far wider box, often on one side of them."""
    columns, sizes = one_of(rng, 2, 2, 2, 3, 4), group_sizes(rng, n, whole(rng, 2, 7), 0.3, 40)
    groups = [rng.normal(size=(size, columns)) for size in sizes]
    problem = stack(place_apart(rng, groups, log_uniform(rng, 3, 15), 1.5))
    low, high = problem.X.min(axis=0), problem.X.max(axis=0)
    margins = rng.uniform(0, 1, (2, columns)) ** 2 * (high - low).max() * rng.uniform(0.3, 1.3)
    count = int(n * log_uniform(rng, 0.015, 0.15))
    noise = rng.uniform(low - margins[0], high + margins[1], (count, columns))
    return with_background(problem, noise)


def remote(rng: Generator, n: int) -> Problem:
    """Groups, round or thin, that lie up to a million of their own widths apart: bursts in time,
    towns on a map. They are too few or too large to be the `replicates` of single rows."""
    columns = one_of(rng, 1, 1, 1, 2, 2, 2, 3, 5, 8, 24, 100)
    share = min(background_share(rng, 0.3), 0.8) * (n > 150)
    n, least = int(n * (1 - share)), 15 if share else 5
    count = int(log_uniform(rng, 2, min(150, max(3, n / (least + 5), min(12, n / least)))))
    if n > 300 and rng.random() < 0.25:  # Many, and smaller than a neighbourhood.
        size = log_uniform(rng, least + 4, 35)
        count = int(min(n / size, log_uniform(rng, 20, 200)))
        n = int(count * size)
    rank = min(columns, one_of(rng, 1, 2, 2, 3))
    side = int(np.ceil(count ** (1 / rank))) * one_of(rng, 1, 1, 2, 5)
    sites = rng.permutation(np.indices([side] * rank).reshape(rank, -1).T)[:count]
    centres = sites + rng.uniform(-1, 1, sites.shape) * one_of(rng, 0, 0.15)
    centres = centres @ frame(rng, rank, columns)
    centres *= 2.5 + log_uniform(rng, 1, one_of(rng, 10, 300, 1e4, 1e6))
    law = one_of(rng, "normal", "normal", "box", "heavy", "skewed")
    decay, scatter = one_of(rng, 0, 0, 0, 1, log_uniform(rng, 2, 12)), one_of(rng, 0, 0, 1, 3)
    groups, axes = [], frame(rng, columns, columns)
    for size in group_sizes(rng, n, count, one_of(rng, 0, 0, 0.7), least):
        points = standard(rng, size, columns, law) * np.arange(1.0, columns + 1) ** -decay
        radius = np.quantile(np.linalg.norm(points, axis=1), 0.99)
        groups.append(points @ rng.permutation(axes) / radius * np.exp(-rng.uniform(0, scatter)))
    return in_noise(rng, [own + centre for own, centre in zip(groups, centres, strict=True)], share)


def replicates(rng: Generator, n: int) -> Problem:
    """Clear groups, of which every row was measured many times with hardly any error."""
    times, columns = whole(rng, 5, 21), one_of(rng, 2, 2, 2, 3, 5, 8, 16)
    sizes = group_sizes(rng, n // times, whole(rng, 2, 6), 0.4, 40)
    groups = [rng.normal(size=(size, columns)) for size in sizes]
    apart = place_apart(rng, groups, log_uniform(rng, 4, 15), 1.5)
    X, y = in_noise(rng, apart, min(background_share(rng, 0.3), 0.1))
    X = X.repeat(times, axis=0)
    return Problem(rng.normal(X, log_uniform(rng, 1e-5, 3e-3)), y.repeat(times))


def wells(rng: Generator, n: int) -> Problem:
    """Many small groups on a grid, as on a plate."""
    columns, size = one_of(rng, 2, 2, 2, 3), log_uniform(rng, 10, 60)
    side = max(3, int((n / size) ** (1 / columns)))
    sites, width = np.indices([side] * columns).reshape(columns, -1).T, rng.uniform(0.03, 0.15)
    sizes = group_sizes(rng, int(size * len(sites)), len(sites), one_of(rng, 0, 0, 0.3), 8)
    y = np.arange(len(sites)).repeat(sizes)
    return Problem(rng.normal(sites[y], width), y)

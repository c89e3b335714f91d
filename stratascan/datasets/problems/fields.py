"""Problems in which background holds many or all of the rows."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from stratascan.core.arrays import BACKGROUND, Floats
from stratascan.datasets.problems.draws import (
    Problem,
    bend,
    frame,
    group_sizes,
    log_uniform,
    one_of,
    place_apart,
    stack,
    standard,
    typical_density,
    whole,
    with_background,
)
from stratascan.datasets.problems.flaws import echoed


def spots(rng: Generator, n: int) -> Problem:
    """Many small groups scattered over even background; each point may be seen several times."""
    columns, echoes = one_of(rng, 2, 2, 2, 2, 2, 3, 5), rng.random() < 0.35
    ratio = log_uniform(rng, 0.2, 6)
    size = log_uniform(rng, 4.5, one_of(rng, 20, 150))
    count = int(np.clip(n / (1 + ratio) / size / (1 + 2 * echoes), 5, 200))
    varied, stretch = one_of(rng, 0, 0, 0.3, 0.6), one_of(rng, 0, 0, 0.3, 0.6)
    # The peak of a spot over the background: the smaller the spot, the higher it must stand.
    contrast = log_uniform(rng, 3 + 50 / size, 150)
    side = (count * ratio * contrast * (2 * np.pi) ** (columns / 2)) ** (1 / columns)
    side = max(side, 8 * count ** (1 / columns))
    centres = rng.uniform(0, side, (count, columns))
    centres = np.delete(centres, KDTree(centres).query_pairs(3.5, output_type="ndarray")[:, 1], 0)
    law, shape = one_of(rng, "normal", "normal", "ball"), rng.lognormal(0, stretch, columns)
    shape /= shape.prod() ** (1 / columns)
    groups = []
    for centre in centres:
        points = standard(rng, max(5, int(size * rng.lognormal(0, varied))), columns, law) * shape
        groups.append(points @ frame(rng, columns, columns) * rng.lognormal(0, varied / 2) + centre)
    noise = rng.uniform(-2, side + 2, (int(count * size * ratio), columns))
    if rng.random() < 0.2:  # The background thins out towards one side.
        noise = noise[rng.random(len(noise)) * rng.uniform(0.3, 1) < 1 - noise[:, 0] / side]
    problem = with_background(stack(groups), noise)
    return (
        echoed(rng, problem, log_uniform(rng, 0.1, 0.7), rng.uniform(2, 6)) if echoes else problem
    )


def strata(rng: Generator, n: int) -> Problem:
    """A few groups, from tight to barely above an even background that holds most of the rows."""
    columns, count = one_of(rng, 2, 3, 4, 4, 5, 6), whole(rng, 3, 13)
    share = rng.uniform(0.4, 0.93)
    sizes = group_sizes(rng, int(n * (1 - share)), count, one_of(rng, 0, 0.3, 0.7), 30)
    # Each peak over the background, which has one point in a unit of volume.
    faintest = (1.2 + 40 / np.sqrt(sizes.min())) * 1.25**columns * log_uniform(rng, 0.7, 3)
    peaks = faintest * log_uniform(rng, 2, 5**columns) ** rng.permutation(np.linspace(0, 1, count))
    widths = (sizes / peaks) ** (1 / columns) / np.sqrt(2 * np.pi)
    side, apart = (n * share) ** (1 / columns), rng.uniform(1.3, 2.5)
    centres, groups = np.empty((0, columns)), list[Floats]()
    for group in np.argsort(-widths):
        margin = min(1.3 * widths[group], side / 3)
        tried = rng.uniform(margin, side - margin, (50, columns))
        room = apart * (np.sort(widths)[::-1][: len(groups)] + widths[group])
        slack = (cdist(tried, centres) - room).min(axis=1, initial=np.inf)
        if slack.max() < 0:
            break
        centres = np.vstack([centres, tried[np.argmax(slack >= 0)]])
        shape = widths[group] * rng.lognormal(0, 0.15, columns)
        groups.append(rng.normal(centres[-1], shape, (sizes[group], columns)))
    return with_background(stack(groups), rng.uniform(0, side, (int(n * share), columns)))


def faint_neighbors(rng: Generator, n: int) -> Problem:
    """Large groups that overlap, in even background that fills much of each valley."""
    columns, share = whole(rng, 2, 7), rng.uniform(0.4, 0.85)
    sizes = group_sizes(rng, int(n * (1 - share)), whole(rng, 2, 8), 0.3, 200)
    widths = rng.lognormal(0, 0.3, (len(sizes), 1)) * rng.lognormal(0, 0.15, (len(sizes), columns))
    groups = [rng.normal(0, own, (size, columns)) for size, own in zip(sizes, widths, strict=True)]
    problem = stack(place_apart(rng, groups, rng.uniform(1.3, 1.7), one_of(rng, 1.2, 2)))
    low, high = np.quantile(problem.X, [0.01, 0.99], axis=0)
    faintest = (sizes / widths.prod(axis=1)).min() / (2 * np.pi) ** (columns / 2)
    volume = n * share / faintest * 1.4**columns * log_uniform(rng, 1, 8)
    span = (high - low) * max(1, volume / (high - low).prod()) ** (1 / columns)
    noise = (low + high) / 2 + span * rng.uniform(-0.5, 0.5, (int(n * share), columns))
    return with_background(problem, noise)


def specks(rng: Generator, n: int) -> Problem:
    """Tight groups, often smaller than a neighbourhood, in wide and nearly empty background."""
    columns, size = int(log_uniform(rng, 6, 50)), log_uniform(rng, 6, max(20, n / 100))
    count = int(min(log_uniform(rng, 1, 40), 1 + n / size / 3))
    law, reach = one_of(rng, "box", "box", "normal"), rng.uniform(0.4, 1)
    widest, scatter = rng.uniform(0.05, 0.2 + 0.15 * (size > 20)), one_of(rng, 0.5, 0.9)
    groups = [
        standard(rng, 1, columns, law) * reach
        + rng.normal(0, widest * rng.uniform(scatter, 1), (own, columns))
        for own in group_sizes(rng, int(size * count), count, one_of(rng, 0, 0.4), 6)
    ]
    return with_background(stack(groups), standard(rng, n, columns, law))


def crowded_field(rng: Generator, n: int) -> Problem:
    """A few groups, tight in some columns only, in a broad, peaked and heavy-tailed crowd."""
    columns, count = whole(rng, 2, 9), one_of(rng, 1, 1, 1, 2, 3, 6, 10)
    laws = [one_of(rng, "box", "box", "normal", "heavy", "skewed") for _ in range(columns)]
    noise = np.hstack([standard(rng, n, 1, law) for law in laws])
    peaked = np.array(laws) != "box"
    noise[:, peaked] *= rng.lognormal(0, one_of(rng, 0, 0.3, 0.6), (n, 1))
    if rng.random() < 0.3:
        noise[:, peaked] = bend(rng, noise, 0.5)[:, peaked]
    groups = []
    for size in group_sizes(rng, int(n * log_uniform(rng, 0.008, 0.15)), count, 0.5, 40):
        centre = noise[rng.integers(n)] * np.where(peaked, rng.uniform(0.2, 1.6), 0.4)
        widths = rng.lognormal(0, one_of(rng, 0.1, 0.8, 1.2), columns)
        points = standard(rng, size, columns, one_of(rng, "normal", "heavy", "cusped"))
        # Narrow it until the crowd within its body is a small part of it.
        wanted, scale = size * log_uniform(rng, one_of(rng, 0.01, 0.1), 0.8), 1.0
        while (
            ((noise - centre) ** 2 @ np.minimum(widths * scale, 0.6) ** -2.0) < columns + 2
        ).sum() > wanted or scale * widths.min() > 0.3:
            scale *= 0.75
        groups.append(centre + points * np.minimum(widths * scale, 0.6))
    return with_background(stack(groups), noise)


def beside_flat_regions(rng: Generator, n: int) -> Problem:
    """Groups next to flat, far sparser regions, which hold most of the rows."""
    columns, regions = one_of(rng, 2, 2, 3), one_of(rng, 1, 2, 2)
    sizes = group_sizes(rng, int(n * log_uniform(rng, 0.008, 0.3)), whole(rng, 1, 6), 0.3, 40)
    groups = [rng.normal(size=(size, columns)) for size in sizes]
    problem = stack(place_apart(rng, groups, rng.uniform(3, 8), 1.5))
    count = max(n - len(problem.y), 2 * len(problem.y)) // regions
    volume = count / (typical_density(groups[0]) * log_uniform(rng, 0.005, 0.15))
    extent = np.append(log_uniform(rng, 0.5, 40), np.ones(columns - 1))
    extent *= (volume / extent.prod()) ** (1 / columns)
    middle, reach = problem.X.mean(axis=0), np.ptp(problem.X[:, 0]) / 2 + log_uniform(rng, 1.5, 12)
    for side in (1, -1)[:regions]:
        noise = rng.uniform(-0.5, 0.5, (count, columns)) * extent + middle
        noise[:, 0] += side * (reach + extent[0] / 2)
        problem = with_background(problem, noise)
    return problem


def only_noise(rng: Generator, n: int) -> Problem:
    """One flat region, and nothing else."""
    columns = one_of(rng, 1, 1, 2, 2, 2, 3, 3, 4, 6)
    X = rng.random((n, columns)) * rng.lognormal(0, one_of(rng, 0, 0, 0.4), columns)
    return Problem(X, np.full(n, BACKGROUND))

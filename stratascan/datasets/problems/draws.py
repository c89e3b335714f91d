"""The random draws that the kinds of problem are built from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.special import gammaln

from stratascan.core.arrays import BACKGROUND, Floats, Ints


class Problem(NamedTuple):
    X: Floats
    y: Ints


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def whole(rng: Generator, low: int, stop: int) -> int:
    return int(rng.integers(low, stop))


def one_of[Option](rng: Generator, *options: Option) -> Option:
    return options[rng.integers(len(options))]


def frame(rng: Generator, rank: int, columns: int) -> Floats:
    """``rank`` random orthonormal rows."""
    basis, triangle = np.linalg.qr(rng.normal(size=(columns, rank)))
    return (basis * np.sign(np.diag(triangle))).T


def unit_rows(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def directions(rng: Generator, columns: int, decay: float) -> Callable[[int], Floats]:
    """A source of random unit rows, whose later columns vary less."""
    spectrum = np.arange(1, columns + 1, dtype=np.float32) ** -decay
    return lambda count: unit_rows(rng.standard_normal((count, columns), np.float32) * spectrum)


def group_sizes(rng: Generator, n: int, count: int, scatter: float, least: int) -> Ints:
    shares = rng.lognormal(0, scatter, count)
    return np.maximum(least, n * shares / shares.sum()).astype(np.int64)


def stack(groups: Sequence[Floats]) -> Problem:
    return Problem(np.vstack(groups), np.repeat(np.arange(len(groups)), list(map(len, groups))))


def with_background(problem: Problem, rows: Floats) -> Problem:
    return Problem(
        np.vstack([problem.X, rows]), np.append(problem.y, np.full(len(rows), BACKGROUND))
    )


def standard(rng: Generator, size: int, columns: int, law: str) -> Floats:
    """Points of about zero mean and unit variance."""
    normal = rng.normal(size=(size, columns))
    if law == "heavy":
        freedom = rng.uniform(3, 12)
        return normal / np.sqrt(rng.chisquare(freedom, (size, 1)) / (freedom - 1))
    if law == "skewed":
        shape = rng.uniform(1.2, 8, columns)
        return (rng.gamma(shape, size=(size, columns)) - shape) / np.sqrt(shape)
    if law == "cusped":  # A sharp core in a wide halo.
        return normal * rng.uniform(rng.uniform(0, 0.3), 1.65, (size, 1))
    if law == "box":
        return rng.uniform(-1.73, 1.73, (size, columns))
    if law == "ball":
        return unit_rows(normal) * rng.random((size, 1)) ** (1 / columns) * np.sqrt(columns + 2)
    if law == "lumpy":  # Real classes have styles and sub-types.
        lumps = rng.normal(size=(whole(rng, 3, 30), columns)) * rng.uniform(0.3, 0.8)
        return 0.85 * (normal + rng.choice(lumps, size, p=rng.dirichlet(np.full(len(lumps), 2))))
    return normal


def correlated(rng: Generator, X: Floats) -> Floats:
    """All groups stretched alike, as when one factor such as size drives many columns."""
    columns = X.shape[1]
    stretch = np.arange(1, columns + 1) ** -rng.uniform(0.2, 1.1)
    return X @ frame(rng, columns, columns) * stretch


def bend(rng: Generator, points: Floats, amount: float) -> Floats:
    """Move points by smooth waves of their first few coordinates."""
    driving = points[:, : max(1, min(points.shape[1] // 3, 6))]
    driving = driving / (driving.std() * np.sqrt(driving.shape[1]) + 1e-9)
    phases = driving @ rng.normal(size=(driving.shape[1], points.shape[1]))
    waves = np.sin(phases + rng.uniform(0, 2 * np.pi, points.shape[1]))
    return points + amount * np.sqrt(points.var(axis=0).mean()) * waves


def place_apart(
    rng: Generator, groups: Sequence[Floats], least: float, loose: float, bulk: float = 0
) -> list[Floats]:
    """Move each group beside an earlier one, but at least ``least`` times the sum of their
    deviations from all. ``bulk`` adds a share of the total variance to every direction."""
    columns = groups[0].shape[1]
    groups = [group - group.mean(axis=0) for group in groups]
    shapes = np.array([group[:2000].T @ group[:2000] / len(group[:2000]) for group in groups])
    shapes += bulk * np.trace(shapes, axis1=1, axis2=2)[:, None, None] * np.eye(columns)
    centres = np.zeros((len(groups), columns))
    for new in range(1, len(groups)):
        both = shapes[:new], shapes[new]
        for attempt in range(200):
            beside, way = rng.integers(new), unit_rows(rng.normal(size=(columns,)))
            width = np.sqrt(way @ shapes[new] @ way) + np.sqrt(way @ shapes[beside] @ way)
            reach = least * width * (rng.uniform(1, loose + attempt / 15) + 1e-3)
            centres[new] = centres[beside] + way * reach
            gaps = (centres[:new] - centres[new])[:, None]
            widths = sum(np.sqrt((gaps @ shape * gaps).sum(axis=2)) for shape in both)
            if ((gaps**2).sum(axis=2) >= least * widths).all():
                break
    return [group + centre for group, centre in zip(groups, centres, strict=True)]


def class_means(X: Floats, y: Ints) -> Floats:
    """For each row, the mean of its class. With no kernel, so that drawing data needs no numba."""
    return np.array([X[y == own].mean(axis=0, dtype=np.float64) for own in range(y.max() + 1)])[y]


def with_variants(rng: Generator, problem: Problem, share: float) -> Problem:
    """Some rows become variants of others of their class, and variants of those, from barely
    changed to barely alike: paraphrases, or the letters of one font. Rows are sorted by class."""
    sizes, y = np.bincount(problem.y), problem.y
    starts = np.cumsum(sizes) - sizes
    means = (np.add.reduceat(problem.X, starts) / sizes[:, None])[y]
    offsets, looseness = problem.X - means, rng.uniform(0.5, 1.3)
    for _ in range(3):
        rows = np.flatnonzero(rng.random(len(y)) < share / 2)
        models = starts[y[rows]] + (sizes[y[rows]] * rng.random(len(rows)) ** 1.5).astype(np.int64)
        rows, models = rows[rows != models], models[rows != models]
        angles = rng.uniform(0.005, 1, (len(rows), 1)) ** looseness * 1.1
        offsets[rows] = np.cos(angles) * offsets[models] + np.sin(angles) * offsets[rows]
    return Problem(means + offsets, y)


def drawn_together(
    rng: Generator, centres: Floats, rest: Problem, strays: float, explained: tuple[float, float]
) -> Floats:
    """Rows, as their class's centre plus the ``rest``, with the centres scaled so that about
    ``strays`` of a row's ten nearest neighbours are of another class: real classes touch.
    The centres hold a share of the variance within the ``explained`` range."""
    offsets, y = rest
    some = rng.permutation(len(offsets))[:7000]
    centre, offset = centres[some].astype(np.float32), offsets[some].astype(np.float32)

    def products(first: Floats, second: Floats) -> Floats:
        own = np.einsum("ij,ij->i", first, second)
        return own[:100, None] + own - first[:100] @ second.T - second[:100] @ first.T

    apart, mixed, within = (
        products(centre, centre),
        products(centre, offset),
        products(offset, offset),
    )
    foreign = y[some[:100], None] != y[some]
    odds = np.array(explained) / (1 - np.array(explained))
    low, high = np.log(odds * offset.var(axis=0).sum() / centre.var(axis=0).sum()) / 2
    for _ in range(4):
        scale = float(np.exp((low + high) / 2))
        squares = within + scale * (2 * mixed + scale * apart)
        near = squares <= np.partition(squares, 10, axis=1)[:, 10:11]
        too_mixed = (near & foreign).sum() > strays * 10 * len(squares)
        low, high = (np.log(scale), high) if too_mixed else (low, np.log(scale))
    return centres * np.exp(high) + offsets


def typical_density(points: Floats) -> float:
    """Points in a unit of volume, around the median point."""
    some, columns = points[:400], points.shape[1]
    rank = min(5, len(some) - 1)
    radius = np.median(KDTree(some).query(some[:60], [rank + 1])[0]) + 1e-9
    ball = columns / 2 * np.log(np.pi) - gammaln(columns / 2 + 1) + columns * np.log(radius)
    return float(rank * len(points) / len(some) * np.exp(-ball))


def background_share(rng: Generator, chance: float) -> float:
    """None, or anything from a few strays to nearly all the rows."""
    if rng.random() > chance:
        return 0.0
    ratio = log_uniform(rng, *one_of(rng, (0.015, 0.3), (0.1, 3), (1, 25)))
    return ratio / (1 + ratio)


def in_noise(rng: Generator, groups: Sequence[Floats], share: float) -> Problem:
    """The groups, in a box or a broad hill of background that stays well under the thinnest."""
    problem = stack(groups)
    count, columns = int(len(problem.y) * share / (1 - share)), problem.X.shape[1]
    if count == 0:
        return problem
    low, high = problem.X.min(axis=0), problem.X.max(axis=0)
    span = high - low
    margin = one_of(rng, 0, rng.uniform(0, 0.5), log_uniform(rng, 0.1, 3)) * span.mean()
    span = span + margin * rng.lognormal(0, one_of(rng, 0, 0.6), columns)
    if columns <= 8:
        most = min(map(typical_density, groups[:30])) * log_uniform(rng, 0.03, 0.4)
        most *= 1.5 ** max(columns - 2, 0)  # With more columns, a peak is further over the median.
        if count > most * span.prod() and rng.random() < 0.7:
            span *= (count / (most * span.prod())) ** (1 / columns)
        count = int(min(count, most * span.prod()))
    noise: Floats
    if rng.random() < 0.75:
        aside = rng.uniform(-0.5, 0.5, columns) * (1 - (high - low) / span) * one_of(rng, 0, 1)
        noise = rng.uniform(-0.5, 0.5, (count, columns)) + aside
    else:
        noise = standard(rng, count, columns, one_of(rng, "normal", "heavy")) * rng.uniform(
            0.35, 0.5
        )
    return with_background(problem, (low + high) / 2 + noise * span)

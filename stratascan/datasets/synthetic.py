"""The synthetic families. The order of random draws is the article's: do not rearrange them."""

from collections.abc import Callable
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator, SeedSequence, default_rng
from numpy.typing import ArrayLike

from stratascan.core.arrays import BACKGROUND, Array, Floats, Ints
from stratascan.core.errors import InputError, suggestion

Dataset = tuple[Floats, Ints]

DEFAULT_SIZE = 20_000
MAX_ROWS = 200_000_000
MAX_DIMENSION = 20_000
MAX_VALUES = 4_000_000_000
_MOST_PROBLEM_ROWS = 300_000
_BLOCK = 1 << 16  # Rows drawn at a time, so that no float64 copy of a data set exists.


class _Rows:
    """A data set being filled: the clusters in order, then the background."""

    def __init__(self, n: int, dimension: int, sizes: ArrayLike) -> None:
        check_shape(n, dimension)
        counts = np.append(sizes, n - np.asarray(sizes).sum()).astype(np.int64)
        self.X = np.empty((n, dimension), np.float32)
        self.y = np.repeat(np.append(np.arange(len(counts) - 1), BACKGROUND), counts)
        *self.clusters, self.background = np.split(self.X, np.cumsum(counts[:-1]))
        self.signal = self.X[: n - counts[-1]]

    def shuffled(self, rng: Generator) -> Dataset:
        order = rng.permutation(len(self.y))
        return self.X[order], self.y[order]

    def in_surrounding_noise(self, seed: int) -> Dataset:
        low, high = self.signal.min(axis=0), self.signal.max(axis=0)
        _uniform(self.background, default_rng(seed), low - 2.5, high + 2.5)
        return self.shuffled(default_rng(seed))


def _blocks(out: Floats) -> list[Floats]:
    return [out[start : start + _BLOCK] for start in range(0, len(out), _BLOCK)]


def _uniform(out: Floats, rng: Generator, low: Any, high: Any) -> None:
    for block in _blocks(out):
        block[:] = rng.uniform(low, high, block.shape)


def _normal(
    out: Floats, rng: Generator, centre: Any = 0.0, spread: Any = 1.0, angle: float = 0.0
) -> None:
    """Scale standard normals, turn their first two axes anticlockwise, and shift them."""
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    for block in _blocks(out):
        points = rng.standard_normal(block.shape) * spread
        if angle:
            points[:, :2] = points[:, :2] @ turn
        block[:] = points + centre


def _signal_size(n: int, background_share: float) -> int:
    return round((1 - background_share) * n)


def _even(total: int, parts: int) -> Array:
    return total // parts + (np.arange(parts) < total % parts)


def multidensity_2d(n: int, seed: int) -> Dataset:
    """Six tilted Gaussians of three widths in 75% background."""
    rng = default_rng(seed)
    shares = [0.12, 0.16, 0.18, 0.14, 0.19, 0.21]
    centres = [(-9, -7), (-1.5, -7.5), (7.5, -6), (-7, 5.5), (0.5, 6.5), (8, 5)]
    rows = _Rows(n, 2, rng.multinomial(_signal_size(n, 0.75), shares))
    for c, cluster in enumerate(rows.clusters):
        width = (0.25, 0.3375, 0.425)[c % 3]
        _normal(cluster, rng, centres[c], (width, width * (1.8, 2)[c % 2]), 0.37 * (c + 1))
    _uniform(rows.background, rng, (-55, -48), (55, 48))
    return rows.shuffled(rng)


def ultrasparse_16d(n: int, seed: int) -> Dataset:
    """Twelve small Gaussians in 95% background."""
    rng = default_rng(seed)
    grid = [(x, y) for x in (-10, -3.3, 3.3, 10) for y in (-8, 0, 8)]
    centres = np.hstack([grid, rng.normal(0, 3.5, (12, 14))])
    stretch = np.array([1.6, 0.8] + [1] * 14)
    rows = _Rows(n, 16, _even(_signal_size(n, 0.95), 12))
    for c, cluster in enumerate(rows.clusters):
        _normal(cluster, rng, centres[c], (0.34, 0.50, 0.72)[c % 3] * stretch)
    _uniform(rows.background, rng, centres.min(axis=0) - 8, centres.max(axis=0) + 8)
    return rows.shuffled(rng)


def overlapping_density_16d(n: int, seed: int) -> Dataset:
    """Eight Gaussians from tight to faint on four axes, twelve noise axes, 80% background."""
    rng = default_rng(seed)
    shares = [0.075, 0.0875, 0.10, 0.1125, 0.125, 0.1375, 0.1625, 0.20]
    widths = [0.45, 0.60, 0.80, 1.05, 1.35, 1.70, 2.10, 2.60]
    outer = [(-6, -6, -4, 0), (-6, 6, 4, 0), (6, -6, 4, 0), (6, 6, -4, 0)]
    inner = [(-2, -2, 5, 0), (-2, 2, -5, 0), (2, -2, -5, 0), (2, 2, 5, 0)]
    rows = _Rows(n, 16, rng.multinomial(_signal_size(n, 0.80), shares))
    for cluster, centre, width in zip(rows.clusters, outer + inner, widths, strict=True):
        _normal(cluster[:, :4], rng, centre, width * np.array([1, 0.8, 1.2, 0.9]))
        _normal(cluster[:, 4:], rng)
    _uniform(rows.background[:, :4], rng, -10, 10)
    _normal(rows.background[:, 4:], rng)
    return rows.shuffled(rng)


def _shapes_in_noise(shapes: Dataset, n: int, seed: int) -> Dataset:
    points, labels = shapes
    rows = _Rows(n, 2, [len(points)])
    rows.signal[:], rows.y[: len(labels)] = points, labels
    return rows.in_surrounding_noise(seed)


def moons_2d(n: int, seed: int) -> Dataset:
    """Two interleaved half circles in 25% background."""
    from sklearn.datasets import make_moons

    moons = make_moons(_signal_size(n, 0.25), noise=0.08, random_state=seed)
    return _shapes_in_noise(moons, n, seed)


def rings_2d(n: int, seed: int) -> Dataset:
    """Two concentric rings in 75% background."""
    from sklearn.datasets import make_circles

    rings = make_circles(_signal_size(n, 0.75), factor=0.35, noise=0.04, random_state=seed)
    return _shapes_in_noise(rings, n, seed)


def _random_gaussians(
    n: int, seed: int, dimension: int, weights: Array, share: float, scatter: float, width: float
) -> Dataset:
    rng = default_rng(seed)
    rows = _Rows(n, dimension, rng.multinomial(_signal_size(n, share), weights / weights.sum()))
    centres = rng.normal(0, scatter, (len(weights), dimension))
    for cluster, centre in zip(rows.clusters, centres, strict=True):
        _normal(cluster, rng, centre, width * rng.uniform(0.35, 1.1, dimension))
    return rows.in_surrounding_noise(seed)


def overlap_8d(n: int, seed: int) -> Dataset:
    """Six overlapping Gaussians in 25% background."""
    return _random_gaussians(n, seed, 8, np.ones(6), share=0.25, scatter=2.2, width=1.45)


def imbalanced_16d(n: int, seed: int) -> Dataset:
    """Eight Gaussians whose sizes span a factor of ten, in 75% background."""
    return _random_gaussians(n, seed, 16, np.logspace(0, 1, 8), share=0.75, scatter=4, width=1)


def _hexagon(dimension: int, radius: float) -> tuple[Array, Array]:
    """The angles and positions of six centres on a circle in the first two axes."""
    angles = 2 * np.pi * np.arange(6) / 6
    centres = np.zeros((6, _whole("dimension", dimension, 2, MAX_DIMENSION)))
    centres[:, :2] = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return angles, centres


def density_contrast(
    n: int, seed: int, *, dimension: int = 2, density_ratio: float = 16, shape: str = "gaussian"
) -> Dataset:
    """Six Gaussians whose peak densities fall by ``density_ratio``, in 25% background."""
    if shape not in ("gaussian", "anisotropic"):
        raise InputError(f"shape must be 'gaussian' or 'anisotropic', not {shape!r}.")
    if not (isinstance(density_ratio, Real) and 1 <= density_ratio < np.inf):
        raise InputError(f"density_ratio must be a number of at least 1, not {density_ratio!r}.")
    rng = default_rng(seed)
    angles, centres = _hexagon(dimension, radius=8)
    dimension = centres.shape[1]
    sizes = _even(_signal_size(n, 0.25), 6)
    peaks = float(density_ratio) ** (1 - np.arange(6) / 5)
    widths = 0.75 * (sizes / (sizes[-1] * peaks)) ** (1 / dimension)
    stretch = np.array([2, 0.5] + [1] * (dimension - 2))
    rows = _Rows(n, dimension, sizes)
    for cluster, centre, width, angle in zip(rows.clusters, centres, widths, angles, strict=True):
        if shape == "gaussian":
            _normal(cluster, rng, centre, width)
        else:
            _normal(cluster, rng, centre, width * stretch, angle + 0.31)
    reach = np.array([12, 12] + [3] * (dimension - 2))
    _uniform(rows.background, rng, -reach, reach)
    return rows.shuffled(rng)


def rare_targets(seed: int, *, background_share: float = 0.9) -> Dataset:
    """Three Gaussians of 100 points between two strips of background; the share sets n."""
    if not (isinstance(background_share, Real) and 0 <= background_share < 1):
        raise InputError(f"background_share must be in [0, 1), not {background_share!r}.")
    targets, noise, order = map(default_rng, SeedSequence(seed).spawn(3))
    count = round(300 * background_share / (1 - background_share))
    rows = _Rows(300 + count, 2, [100] * 3)
    for cluster, centre in zip(rows.clusters, [(-3, -2), (3, -2), (0, 3)], strict=True):
        cluster[:] = targets.multivariate_normal(centre, [[0.35, 0.08], [0.08, 0.22]], 100)
    along, across = noise.random((count, 2)).T
    step, side = np.divmod(np.arange(count), 2)
    rows.background[:, 0] = (1 - 2 * side) * (6 + (step + along) / 30)
    rows.background[:, 1] = 10 * (across - 0.5)
    return rows.shuffled(order)


def clean_blobs(n: int, seed: int, *, dimension: int = 2) -> Dataset:
    """Six separate Gaussians of three widths, with no background."""
    rng = default_rng(seed)
    _, centres = _hexagon(dimension, radius=12)
    rows = _Rows(n, centres.shape[1], _even(n, 6))
    for c, cluster in enumerate(rows.clusters):
        _normal(cluster, rng, centres[c], (0.25, 0.5, 1.0)[c % 3])
    return rows.shuffled(rng)


def single_gaussian(n: int, seed: int, *, dimension: int = 2) -> Dataset:
    """One Gaussian and nothing else: the right answer is one cluster."""
    rows = _Rows(n, _whole("dimension", dimension, 1, MAX_DIMENSION), [n])
    _normal(rows.signal, default_rng(seed))
    return rows.X, rows.y


def uniform_noise(n: int, seed: int, *, dimension: int = 2) -> Dataset:
    """Background alone, in the unit cube: the right answer is no cluster."""
    rows = _Rows(n, _whole("dimension", dimension, 1, MAX_DIMENSION), [])
    _uniform(rows.background, default_rng(seed), 0, 1)
    return rows.X, rows.y


def duplicated_rows(n: int, seed: int, *, pattern: str = "resampled") -> Dataset:
    """multidensity_2d with repeats: ``resampled`` with replacement, ``rounded``, or a ``spike``."""
    X, y = multidensity_2d(n, seed)
    rng = default_rng(seed)
    if pattern == "resampled":
        rows = rng.integers(n, size=n)
        return X[rows], y[rows]
    if pattern == "rounded":
        return X.round(1), y
    if pattern == "spike":
        members = np.flatnonzero(y == 0)
        X[members[: len(members) // 4]] = X[members[:1]]
        return X, y
    raise InputError(f"pattern must be 'resampled', 'rounded' or 'spike', not {pattern!r}.")


def random_problem(n: int, seed: int, *, number: int = 0) -> Dataset:
    """A new problem, for each seed and ``number``, of the kinds that the default is trained on."""
    from stratascan.datasets import problems

    # Training seeds have three parts, so it has seen none of these.
    fresh = [seed, _whole("number", number, 0), 0, 1]
    asked = max(_whole("n", n, 10, _MOST_PROBLEM_ROWS), 100)
    # The generator gives only about as many rows as it is asked for, in random order.
    while len((problem := problems.random_problem(fresh, asked)[1]).y) < n:
        asked += asked // 4
    return problem.X[:n], problem.y[:n].astype(np.int64)


_MAIN_PANEL = (
    multidensity_2d,
    ultrasparse_16d,
    overlapping_density_16d,
    moons_2d,
    rings_2d,
    overlap_8d,
    imbalanced_16d,
)
_OTHERS = (
    density_contrast,
    rare_targets,
    clean_blobs,
    single_gaussian,
    uniform_noise,
    duplicated_rows,
    random_problem,
)
MAIN_PANEL = tuple(family.__name__ for family in _MAIN_PANEL)
FAMILIES: dict[str, Callable[..., Dataset]] = {
    family.__name__: family for family in _MAIN_PANEL + _OTHERS
}


def _whole(name: str, value: Any, least: int, most: float = np.inf) -> int:
    if not isinstance(value, int | float | np.integer | np.floating) or value % 1 or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise InputError(f"{name} is {int(value):,}, and the limit is {most:,}.")
    return int(value)


def check_shape(n: int, dimension: int) -> None:
    """Refuse a data set that is too large, before its memory is taken."""
    if n > MAX_ROWS or n * dimension > MAX_VALUES:
        raise InputError(
            f"{n:,} rows are too many: the limits are {MAX_ROWS:,} rows and {MAX_VALUES:,} values."
        )


def make_dataset(family: str, n: int | None = None, seed: int = 0, **params: Any) -> Dataset:
    """Draw a synthetic data set with known clusters.

    Parameters
    ----------
    family
        A key of ``FAMILIES``, such as ``"moons_2d"``.
    n
        The number of rows; by default 20,000. ``rare_targets`` sets its own.
    seed
        The same seed gives the same data.
    **params
        The keyword arguments of ``FAMILIES[family]``, such as ``dimension``.

    Returns
    -------
    X : float32 ndarray of shape (n, n_columns)
    y : int64 ndarray of shape (n,)
        The cluster from which each row was drawn, or -1 for background.

    Examples
    --------
    >>> X, y = make_dataset("density_contrast", n=1000, dimension=8)
    >>> X.shape, np.unique(y).tolist()
    ((1000, 8), [-1, 0, 1, 2, 3, 4, 5])
    """
    if family not in FAMILIES:
        hint = suggestion(str(family), FAMILIES) or f" Choose from {', '.join(FAMILIES)}."
        raise InputError(f"There is no family {family!r}.{hint}")
    accepted = signature(FAMILIES[family]).parameters
    for name in params:
        if name not in accepted:
            raise InputError(f"{family} has no parameter {name!r}.{suggestion(name, accepted)}")
    if "n" in accepted:
        params["n"] = DEFAULT_SIZE if n is None else _whole("n", n, 10, MAX_ROWS)
    X, y = FAMILIES[family](seed=_whole("seed", seed, least=0), **params)
    if n not in (None, len(y)):
        raise InputError(f"{family} sets its own size, here {len(y):,}: leave n out.")
    return X, y

"""Cells that are told apart by which markers they bear, as in flow and mass cytometry."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.datasets.problems.draws import (
    Problem,
    group_sizes,
    log_uniform,
    one_of,
    stack,
    standard,
    whole,
)


def cell_populations(rng: Generator, n: int) -> Problem:
    """Lineages whose members differ in a marker or two, of very unlike sizes, with long tails."""
    columns = int(log_uniform(rng, 3, 20 if n > 40_000 else 42))
    count = int(min(log_uniform(rng, 3, 36), 1.5 * columns))
    profiles = _lineages(rng, count, columns)
    sizes = group_sizes(rng, n, len(profiles), one_of(rng, 0.6, 1.2, 1.5, 1.8), 15)
    return _populations(rng, profiles, sizes)


def few_events(rng: Generator, n: int) -> Problem:
    """A small sample on a wide panel, in which many populations have only a dozen cells."""
    profiles = _lineages(rng, whole(rng, 10, 30), whole(rng, 12, 42))
    return _populations(rng, profiles, group_sizes(rng, n, len(profiles), rng.uniform(1.6, 2.4), 6))


def _populations(rng: Generator, profiles: Floats, sizes: Ints) -> Problem:
    y: Ints = np.repeat(np.arange(len(profiles)), sizes)
    width = rng.uniform(0.3, 0.75)  # Of a marker that is on; on and off are about three apart.
    X = np.vstack([_cells(rng, *own, width) for own in zip(profiles, sizes, strict=True)])
    return _measured(rng, *_with_strays(rng, _maturing(rng, X, y, profiles), y), width)


def main_lineages(rng: Generator, n: int) -> Problem:
    """A few clear lineages, which are far from Gaussian: markers trail off the axes in a part of
    the cells, and the others pile up there in dense, flat walls."""
    columns = int(log_uniform(rng, 3, 13))
    on = np.unique(rng.random((whole(rng, 2, 9), columns)) < 0.35, axis=0)
    profiles = on * rng.uniform(3, 5, columns)
    sizes = group_sizes(rng, n, len(profiles), one_of(rng, 0.6, 1.2, 1.5), 30)
    width, groups = rng.uniform(0.2, 0.5), []
    for profile, size in zip(profiles, sizes, strict=True):
        cells = _cells(rng, profile, size, width)
        for column in np.flatnonzero((profile == 0) & (rng.random(columns) < 2 / columns)):
            trail = rng.weibull(rng.uniform(1.6, 2.8), size) * rng.uniform(0.9, 2.2)
            cells[:, column] += trail * (rng.random(size) < rng.uniform(0.15, 0.9))
        groups.append(cells)
    X, y = _measured(rng, *_with_strays(rng, *stack(groups)), width)
    return Problem(np.maximum(X, rng.uniform(-0.6, 0.3, columns)), y)


def _measured(rng: Generator, X: Floats, y: Ints, width: float) -> Problem:
    columns = X.shape[1]
    amounts = np.sinh(np.clip(X, 0, 9))
    if rng.random() < 0.45:  # Counts of ions, mostly zero where a marker is off.
        counts = rng.poisson(
            5 * amounts + log_uniform(rng, 0.1, 1.5) * rng.lognormal(0, 0.6, columns)
        )
        blur = rng.random(X.shape) * one_of(rng, 0, 1, counts > 0)
        return Problem(np.arcsinh((counts - blur) / 5), y)
    # Light: what is bright in one detector adds noise to others.
    spill = rng.random((columns, columns)) ** 6 * one_of(rng, 0, 0.01, 0.03)
    noise = np.sqrt((rng.lognormal(-0.2, 0.3, columns) * width) ** 2 + amounts @ spill)
    X = np.arcsinh(amounts + noise * rng.normal(size=X.shape))
    if rng.random() < 0.35:
        X = np.clip(X, rng.uniform(-0.6, 0.1), rng.uniform(4, 7))
    return Problem(X, y)


def _lineages(rng: Generator, count: int, columns: int) -> Floats:
    """Each new population copies an earlier one, and turns a few markers on, off or to dim."""
    bright, least = rng.uniform(2.2, 4.5, columns), rng.uniform(1.1, 1.6)
    states = [rng.choice([0, 0.5, 1], columns, p=[0.6, 0.1, 0.3])]
    for attempt in range(3 * count):
        state = states[rng.integers(len(states))].copy()
        changes = 1 + rng.binomial(columns - 1, 0.3 if attempt < 3 else one_of(rng, 0, 0.05, 0.2))
        for column in rng.choice(columns, changes, replace=False):
            state[column] = (
                one_of(rng, 1, 1, 0.55) if state[column] < 0.3 else one_of(rng, 0, 0, 0.4)
            )
        if len(states) < count and (np.abs(states - state) * bright).max(axis=1).min() > least:
            states.append(state)
    profiles = np.array(states) * bright
    return profiles + rng.normal(0, 0.2, profiles.shape) * (profiles > 0)


def _cells(rng: Generator, profile: Floats, size: int, width: float) -> Floats:
    columns, on = len(profile), profile > 0
    law = one_of(rng, "normal", "heavy", "skewed")
    deviations = -standard(rng, size, columns, law) * rng.lognormal(0, 0.3, columns) * width
    # Cell size and activation move several markers together.
    factors = standard(rng, size, 2, one_of(rng, "normal", "skewed"))
    deviations += factors @ rng.normal([[0.3], [0.0]], 0.45, (2, columns)) * width
    cells = profile + deviations * np.where(on, 1, 0.4)
    # Some markers that no gate reads are smeared, or are on in a part of the population.
    for column in np.flatnonzero(rng.random(columns) < one_of(rng, 0, 0.06, 0.12)):
        smear = rng.beta(rng.uniform(0.5, 1.2), rng.uniform(1, 4), size) * rng.uniform(1, 3)
        if rng.random() < 0.35:  # Off in many cells, and anywhere from dim to bright in the rest.
            smear = rng.gamma(3, rng.uniform(0.3, 0.6), size) * (rng.random(size) < rng.random())
        cells[:, column] += -smear if profile[column] > 2 else smear
    return cells


def _maturing(rng: Generator, X: Floats, y: Ints, profiles: Floats) -> Floats:
    """Cells on their way between a population and its nearest kin fill much of the valley."""
    kin = KDTree(profiles).query(profiles, [min(2, len(profiles))])[1][:, 0]
    shares = rng.uniform(0, 0.5, len(kin)) * (rng.random(len(kin)) < one_of(rng, 0, 0.4, 0.8))
    sizes = np.bincount(y)
    halfway = (profiles[kin] - profiles) / 2
    for own, other in enumerate(kin):
        count = int(shares[own] * min(sizes[own], sizes[other]))
        for side, way in (own, 1), (other, -1):
            rows = rng.choice(np.flatnonzero(y == side), count)
            X[rows] += way * halfway[own] * rng.random((count, 1))
    return X


def _with_strays(rng: Generator, X: Floats, y: Ints) -> tuple[Floats, Ints]:
    """Cells between two populations keep the nearer label; debris and doublets have none."""
    others = rng.permutation(len(y))
    moving = rng.random(len(y)) < one_of(rng, 0, 0.01, 0.04, 0.1)
    X = X + (X[others] - X) * (moving * rng.uniform(0, 0.5, len(y)))[:, None]
    count = int(len(y) * one_of(rng, 0, 0, log_uniform(rng, 0.003, 0.08)))
    first, second = rng.integers(len(y), size=(2, count))
    kept = rng.random((count, X.shape[1]))
    strays = np.maximum(X[first], X[second] * kept) * rng.uniform(0.2, 1.2, (count, 1))
    strays += rng.normal(0, 0.7, strays.shape)
    return np.vstack([X, strays]), np.append(y, np.full(count, BACKGROUND))

"""A rising map for each column, which gives some rows the quantiles of others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.analysis.preparation.gaps import row_uniforms
from stratascan.core.arrays import Floats

_CHANCE = 0.001  # That a column is moved although its two sides differ only by sampling.


@dataclass(frozen=True)
class QuantileMap:
    """For each column that it moves: quantiles of the batch, and where they go."""

    columns: list[int]
    sources: list[list[float]]
    targets: list[list[float]]

    def shifts(self, rows: Floats, ties: Floats) -> Floats:
        """How far each value moves. Beyond the outer quantiles, it moves as they do."""
        shifts = np.zeros(rows.shape, order="F")
        for column, source, target in zip(self.columns, self.sources, self.targets, strict=True):
            values = rows[:, column]
            inside = np.interp(values + ties[:, column], source, target)
            shifts[:, column] = inside - values.clip(source[0], source[-1])
        return shifts


def fit_quantile_map(pairs: Sequence[tuple[Floats, Floats]], tie_width: float) -> QuantileMap:
    """The map from the first rows of each of ``pairs`` to the second.

    A pair weighs the same on both sides, so the populations' abundances play no part.
    """
    sizes = np.array([[len(rows) for rows in pair] for pair in pairs])
    shares = np.sqrt(sizes.min(axis=1)) / np.sqrt(sizes.min(axis=1)).sum()
    weights = [np.repeat(shares / counts, counts) for counts in sizes.T]
    error = np.sqrt(sum((side**2).sum() for side in weights))
    source, target = (np.concatenate(side) for side in zip(*pairs, strict=True))
    levels = np.linspace(0, 1, 3 + int(1 / error))[1:-1]  # Any finer, and noise would make lumps.
    ties = tie_breaks(source, tie_width)
    found = QuantileMap([], [], [])
    for column in range(source.shape[1]):
        ours, below = _distribution(source[:, column] + ties[:, column], weights[0])
        theirs, wanted = _distribution(target[:, column], weights[1])
        knots = ours[np.searchsorted(below, levels)]
        reached = np.append(0, wanted)[np.searchsorted(theirs, [knots - tie_width, knots], "right")]
        # Kolmogorov and Smirnov's distance. A tie reaches over a range of levels.
        if (
            np.maximum(reached[0] - levels, levels - reached[1]).max()
            > scipy.special.kolmogi(_CHANCE) * error
        ):
            knots = np.union1d(knots, _ends_of_piles(source[:, column], len(levels), tie_width))
            ranks = np.interp(knots, ours, below) - weights[0].min() / 2
            found.columns.append(column)
            found.sources.append(knots.tolist())
            found.targets.append(theirs[np.searchsorted(wanted, ranks)].tolist())
    return found


def _ends_of_piles(values: Floats, levels: int, tie_width: float) -> Floats:
    """Without a knot at each end, the rows beyond a pile's outer knots would stay a pile."""
    distinct, counts = np.unique(values, return_counts=True)
    piles = distinct[counts > len(values) / levels]
    return np.append(piles, piles + tie_width)


def _distribution(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(values)
    return values[order], np.cumsum(weights[order])


def tie_breaks(rows: Floats, width: float) -> Floats:
    """Tiny amounts that put equal values, such as zero counts, in an order.

    Without them, a pile would move as a pile and become a cluster.
    """
    # The first draw chose the rows of an even sample, so theirs are all small.
    return row_uniforms(rows, 1 + rows.shape[1])[:, 1:] * width

"""How well a saved model fits a new sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.neighbors import NeighborIndex

KEPT_ROWS, MEASURED_ROWS = 10_000, 4_000
"""How many rows of the fit a model keeps for this, and how many of a new sample are enough."""
_TAIL = 1  # Per cent.
_LEAST_FIT, _MOST_UNFAMILIAR, _FAINT = 0.5, 0.1, 0.5


@dataclass(frozen=True)
class Resemblance:
    fit: float
    """The share of the sample that could be of the fitted rows: near them, in their proportions."""
    unfamiliar: float
    """The share of its rows that lie further from the fitted rows than 99% of those do."""
    faint_column: int | None
    """A column that spans under half of its fitted range, as a failed stain does."""
    attainable: float = 1.0
    """The fit that as many of the fitted rows would have. A few cannot show all proportions."""

    @property
    def is_poor(self) -> bool:
        far = self.fit < _LEAST_FIT * self.attainable or self.unfamiliar > _MOST_UNFAMILIAR
        return far or self.faint_column is not None


@dataclass(frozen=True)
class Yardstick:
    """An even sample of the prepared rows of a fit, and their clusters."""

    rows: Floats
    labels: Ints

    def measure(self, rows: Floats, labels: Ints, unaligned: Floats) -> Resemblance:
        """Of some rows of one new sample, their clusters, and the same rows before alignment,
        which could make a failed stain look sound."""
        distances = self._index.query(rows, 1).distances[:, 0] * self._index.scale
        familiar = distances <= self._reach
        width = max(labels.max(), self.labels.max()) + 2
        ours = np.bincount(labels[familiar] + 1, minlength=width) / len(labels)
        theirs = np.bincount(self.labels + 1, minlength=width) / len(self.labels)
        fit, unfamiliar = np.minimum(ours, theirs).sum(), 1 - familiar.mean()
        drawn = np.random.default_rng(0).multinomial(len(labels), theirs, 20) / len(labels)
        attainable = np.minimum(drawn, theirs).sum(axis=1).mean()
        faint = faint_column(unaligned, ranges(self.rows))
        return Resemblance(float(fit), float(unfamiliar), faint, float(attainable))

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.rows, n_jobs=1)

    @cached_property
    def _reach(self) -> float:
        if len(self._index.points) == 1:
            return 0.0
        own = self._index.point_graph(1).distances[self._index.inverse, 0]
        return float(np.percentile(own, 100 - _TAIL)) * self._index.scale


def ranges(rows: Floats) -> Floats:
    """The low ends and the high ends of the columns, but for their tails."""
    return np.percentile(rows, [_TAIL, 100 - _TAIL], axis=0)


def faint_column(rows: Floats, usual: Floats) -> int | None:
    """The column that has lost most of its ``usual`` range, if one has lost over half."""
    (low, high), span = ranges(rows), usual[1] - usual[0]
    # A narrow column holds mere noise, which may well halve. One that is as bright as ever has
    # lost only its dim rows, such as debris.
    suspect = (span > span.max() / 2) & (high < usual[1] - _FAINT / 2 * span)
    lost = np.where(suspect, _FAINT * span - (high - low), 0)
    return int(lost.argmax()) if lost.max() > 0 and len(rows) >= 100 / _TAIL else None


def on_faint(column: str) -> str:
    return (
        f"{column} spans under half of its usual range: suspect a failed stain, or the loss of the "
        "cells that bear it."
    )

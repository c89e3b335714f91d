"""The map that moves one batch onto the reference. Each row is moved by itself."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.analysis.study.matching import Batch, Match, unmatched
from stratascan.analysis.study.quantiles import QuantileMap, fit_quantile_map, tie_breaks
from stratascan.core.arrays import BACKGROUND, Floats, Ints

_LEAST_WEIGHT = 0.01  # Below this share of the greatest, a region has no say in where a row goes.
_PILE = 0.02  # The share of rows at a column's least value that shows it to be a floor.
_OUTLYING = 4.0  # Standard deviations from the middle of a population.


@dataclass(frozen=True)
class Region:
    """A population of the batch as a Gaussian, and what its rows need beyond the overall map."""

    centre: list[float]
    variances: list[float]
    share: float
    rest: QuantileMap | None


@dataclass(frozen=True)
class Warp:
    """One map for all rows, and then a blend of the maps of the populations around each row."""

    overall: QuantileMap
    regions: list[Region]
    tie_width: float
    floors: dict[int, float]
    """By column, the least value of the reference, where its rows pile up there."""

    def apply(self, rows: Floats) -> Floats:
        shifts = self.overall.shifts(rows, tie_breaks(rows, self.tie_width))
        moved = self._floored(rows + shifts, rows)
        if not self.regions:
            return moved
        start, ties = moved.copy(), tie_breaks(moved, self.tie_width)
        for region, weights in zip(self.regions, self._weights(rows).T, strict=True):
            if region.rest:
                near = np.flatnonzero(weights)
                moved[near] += weights[near, None] * region.rest.shifts(start[near], ties[near])
        return self._floored(moved, rows)

    def _floored(self, moved: Floats, rows: Floats) -> Floats:
        for column, floor in self.floors.items():
            values = moved[:, column]
            values[(values < floor + 2 * self.tie_width) & (values != rows[:, column])] = floor
        return moved

    def _weights(self, rows: Floats) -> Floats:
        """Rows by regions: the chance that the row is from the region, given its known values."""
        centres = np.array([region.centre for region in self.regions])
        precisions = 1 / np.array([region.variances for region in self.regions])
        rows, centres = rows - centres[0], centres - centres[0]  # Or the products would cancel.
        known = np.isfinite(rows)
        rows[~known] = 0
        scores = known @ (np.log(precisions) - centres**2 * precisions).T - rows**2 @ precisions.T
        scores = scores / 2 + rows @ (centres * precisions).T
        weights = scipy.special.softmax(
            scores + np.log([region.share for region in self.regions]), 1
        )
        weights = np.maximum(weights - _LEAST_WEIGHT * weights.max(axis=1, keepdims=True), 0)
        return weights / weights.sum(axis=1, keepdims=True)


def fit_warp(batch: Batch, reference: Batch, matches: list[Match]) -> Warp | None:
    """The warp that gives each matched population the quantiles that it has in the reference.

    None if they all lie within a standard deviation of their places: that splits no cluster.
    """
    tie_width, lowest = reference.tie_width, reference.rows.min(axis=0)
    cores = [(_core(batch, ours), _core(reference, theirs)) for ours, theirs in matches]
    pairs = [(batch.rows[ours], reference.rows[theirs]) for ours, theirs in cores]
    if not any(_least_gap(*pair) > reference.spread for pair in pairs):
        return None
    piled = np.flatnonzero((reference.rows == lowest).mean(axis=0) > _PILE)
    floors = {int(column): float(lowest[column]) for column in piled}
    warp = Warp(fit_quantile_map(pairs, tie_width), [], tie_width, floors)
    moved = warp.apply(batch.rows)

    def region(rows: Floats, count: int, rest: QuantileMap | None = None) -> Region:
        variances = rows.var(axis=0) + (batch.spread / 2) ** 2
        rest = rest if rest and rest.columns else None
        return Region(rows.mean(axis=0).tolist(), variances.tolist(), count / len(moved), rest)

    # Rows far from every population fall to a region that is as broad as the batch.
    regions = [region(batch.rows, 1 + int(np.sum(batch.labels == BACKGROUND)))]
    for ours, theirs in cores:
        rest = fit_quantile_map([(moved[ours], reference.rows[theirs])], tie_width)
        regions.append(region(batch.rows[ours], len(ours), rest))
    regions += [region(batch.rows[own], len(own)) for own in unmatched(batch, matches)]
    return replace(warp, regions=regions)


def _core(batch: Batch, members: Ints) -> Ints:
    """The members but for outliers, which may be a rare population that the other side lacks."""
    rows = batch.rows[members]
    below, middle, above = np.quantile(rows, scipy.special.ndtr([-1, 0, 1]), axis=0)
    farthest = (np.abs(rows - middle) / np.maximum((above - below) / 2, batch.spread)).max(axis=1)
    return members[farthest <= max(_OUTLYING, np.median(farthest))]


def _least_gap(ours: Floats, theirs: Floats) -> float:
    """The distance between the means, less three standard errors."""
    error = np.sqrt(sum(rows.var(axis=0).sum() / len(rows) for rows in (ours, theirs)))
    return float(np.linalg.norm(ours.mean(axis=0) - theirs.mean(axis=0)) - 3 * error)

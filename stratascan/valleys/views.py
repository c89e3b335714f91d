"""A group's coordinates, made ready to be projected on a line and searched for a dip."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from stratascan.core.arrays import Floats, Ints
from stratascan.neighbors.ordering import spread_over
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.dips import Dip, deepest_dip

MOST_COLUMNS = 64  # Wider groups are projected on half this many principal axes first.
DIP_RATIO = 0.9  # However many points there are, a shallower dip is no valley.
SHARP_DIMENSIONS = 3  # Up to here, neighbour distances are sharp enough to confirm a valley.
SIDEWAYS = 1.4  # How much further off the line of its hills a valley may spread, in variance.


@dataclass(frozen=True, eq=False)
class View:
    """A sample of a group, centred, with rounding and piles at limits spread out."""

    points: Floats
    density: Floats
    centre: Floats
    basis: Floats | None
    dimension: float
    spacing: float  # Of neighbours along one direction. No valley is narrower.
    k: int

    def dip(self, direction: Floats, sensitivity: float) -> Dip | None:
        return deepest_dip(self.points @ direction, self.spacing, DIP_RATIO ** (sensitivity**-0.5))

    def is_valley(self, direction: Floats, dip: Dip) -> bool:
        """A bent group projects to a dip too, though its density has no valley."""
        along = self.points @ direction
        left, middle, right = (
            np.flatnonzero(np.abs(along - place) <= dip.width * 0.50001)
            for place in (dip.left, dip.middle, dip.right)
        )
        if not len(middle):
            return True
        # No bend makes a dip this deep; a thin bridge does, and may be as dense as its ends.
        bridge = dip.ratio < 1 / 4 and dip.evidence > 10
        hills = min(self.density[left].mean(), self.density[right].mean())
        error = np.sqrt(1 / (len(middle) + self.k) + 1 / (len(middle) / dip.ratio + self.k))
        blur = max(self.dimension - SHARP_DIMENSIONS, 0)
        if not bridge and hills - self.density[middle].mean() < 3 * error - blur:
            return False

        origin = self.points[left].mean(axis=0)
        axis = unit(self.points[right].mean(axis=0) - origin)

        def off_axis(window: Ints) -> float:
            offsets = self.points[window] - origin
            return float(((offsets**2).sum(axis=1) - (offsets @ axis) ** 2).mean())

        allowed = SIDEWAYS * max(off_axis(left), off_axis(right)) + 1e-6 * dip.width**2
        return len(middle) <= 2 or off_axis(middle) <= allowed


def view_of(cloud: Cloud, sample: Ints) -> View:
    points, basis = cloud.points[sample].astype(np.float64), None
    if points.shape[1] <= MOST_COLUMNS:
        _spread_ties(cloud, sample, points)
    centre = points.mean(axis=0)
    points -= centre
    if points.shape[1] > MOST_COLUMNS:
        learners = points[spread_over(len(points), 2048)]
        basis = randomized_svd(learners, MOST_COLUMNS // 2, n_iter=2, random_state=0)[2].T
        points = points @ basis
    dimension = cloud.local_dimension(sample)
    spacing = float(np.median(cloud.graph.distances[sample, cloud.k // 2]) / np.sqrt(dimension))
    density = cloud.sharp_density[sample] * (dimension / cloud.dimension)
    return View(points, density, centre, basis, dimension, spacing, cloud.k)


def unit(vectors: Floats) -> Floats:
    """A vector, or each column of a matrix, at length 1."""
    return vectors / (np.linalg.norm(vectors, axis=0) + 1e-300)


def _spread_ties(cloud: Cloud, sample: Ints, points: Floats) -> None:
    """Ties would project to spikes. The true values lie beyond a limit, or within a step."""
    random = np.random.default_rng(0)
    for (column, _, side), piled in zip(cloud.limits, cloud.at_limits(sample).T, strict=True):
        if piled.any() and not piled.all():
            beyond = points[~piled, column].std() * random.normal(size=piled.sum())
            points[piled, column] += side * np.abs(beyond)
    for column in np.flatnonzero(cloud.steps).tolist():
        points[:, column] += cloud.steps[column] * (random.random(len(sample)) - 0.5)

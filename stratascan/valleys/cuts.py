"""Valleys that neighbour distances blur, found as dips in one-dimensional projections."""

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.dips import Dip, bottom
from stratascan.valleys.groups import thinned
from stratascan.valleys.views import View, unit, view_of

SAMPLE = 20_000
COST = 7.0  # Nats to name one of about a thousand directions and windows.
FITTED_COST = 0.25  # Further nats per column, for a direction that was fitted to the points.
PRINCIPAL_AXES = 3
LEAST_POINTS = 8
RIDGE = 0.1  # Of the mean variance, added to each, so that no direction rests on a thin one.


def cut_group(cloud: Cloud, members: Ints, sensitivity: float, least_weight: float) -> list[Ints]:
    """Cut a group at its cleanest valley, and then its parts, until none has one."""
    pending, parts = [members], []
    while pending:
        members = pending.pop()
        sides = _cut(cloud, members, sensitivity, least_weight)
        if sides:
            pending += sides
        else:
            parts.append(members)
    return parts


def discriminant(points: Floats, side: Bools) -> Floats:
    """Fisher's direction between two sets, shrunk more the smaller the lesser set is."""
    first, second = points[side], points[~side]
    scatter = np.atleast_2d(np.cov(first.T, bias=True) + np.cov(second.T, bias=True))
    columns = len(scatter)
    ridge = np.trace(scatter) * (RIDGE / columns + 1 / min(len(first), len(second))) + 1e-30
    apart = first.mean(axis=0) - second.mean(axis=0)
    return unit(np.linalg.solve(scatter + ridge * np.eye(columns), apart))


def _cut(cloud: Cloud, members: Ints, sensitivity: float, least_weight: float) -> list[Ints]:
    if len(members) < 4 * LEAST_POINTS:
        return []
    view = view_of(cloud, thinned(members, SAMPLE))
    for direction, dip in sorted(
        _valleys(view, sensitivity, COST * cloud.redundancy), key=lambda found: found[1].ratio
    ):
        place = bottom(view.points @ direction, dip, dip.width / 3)
        normal = direction if view.basis is None else view.basis @ direction
        side = cloud.points[members] @ normal > place + view.centre @ normal
        sides = [members[side], members[~side]]
        if all(len(s) >= LEAST_POINTS and cloud.weights[s].sum() >= least_weight for s in sides):
            return sides
    return []


def _valleys(view: View, sensitivity: float, cost: float) -> list[tuple[Floats, Dip]]:
    """The directions with a dip that repays its cost: columns, principal axes, and fitted ones."""
    points, columns = view.points, view.points.shape[1]
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    principal = axes[:, ::-1][:, :PRINCIPAL_AXES]
    fitted_cost = cost + FITTED_COST * columns
    candidates = [(direction, cost) for direction in np.vstack([np.eye(columns), principal.T])]
    if columns > 1:
        fitted = _two_means(points, principal, variances, axes)
        candidates += [(direction, fitted_cost) for direction in fitted]

    def test(direction: Floats, cost: float) -> list[tuple[float, Floats, Dip]]:
        dip = view.dip(direction, sensitivity)
        if dip and dip.evidence > COST / 3 and view.is_valley(direction, dip):
            return [(dip.evidence * sensitivity - cost, direction, dip)]
        return []

    found = [valley for candidate in candidates for valley in test(*candidate)]
    for _, direction, dip in sorted(found, key=lambda valley: -valley[0])[: 3 * (columns > 1)]:
        along = points @ direction - dip.middle
        near = (along > 3 * (dip.left - dip.middle)) & (along < 3 * (dip.right - dip.middle))
        found += test(discriminant(points[near], along[near] > 0), fitted_cost)
    return [(direction, dip) for gain, direction, dip in found if gain > 0]


def _two_means(points: Floats, principal: Floats, variances: Floats, axes: Floats) -> Floats:
    """Directions from 2-means, started at the middle and in both tails of each principal axis."""
    along = points @ principal
    sides = np.hstack([along > place for place in np.quantile(along, [0.5, 0.03, 0.97], axis=0)])
    whiten = axes / (variances + RIDGE * variances.mean() + 1e-30) @ axes.T
    for step in range(5):
        count = sides.sum(axis=0).clip(1, len(points) - 1)
        sums = points.T @ sides
        first, second = sums / count, -sums / (len(points) - count)  # The points sum to zero.
        directions = first - second if step < 2 else whiten @ (first - second)
        sides = points @ directions > ((first + second) / 2 * directions).sum(axis=0)
    return unit(directions).T

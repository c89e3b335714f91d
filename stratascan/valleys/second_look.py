"""A second tree, grown in the directions that part the first one's clusters.

Few rows leave valleys blurred by whatever varies inside every group, such as size in
a table or depth in counts. The first clusters show which directions those are.
"""

from collections.abc import Callable

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.kmeans import group_means
from stratascan.geometry.projection import in_basis
from stratascan.valleys.choosing import choice
from stratascan.valleys.choosing.passes import owners_of
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.space import MakeIndex, Space, cloud_of, linked
from stratascan.valleys.stages import Hierarchy

_MOST_POINTS = 2500  # More show their valleys well enough, and a second tree is no longer cheap.
# Fewer columns are often coordinates, whose distances mean something. More outrun the rows.
_COLUMNS = range(4, 129)
_RIDGE = 0.2  # Added to each variance within clusters, as a share of a usual one.
_STRETCH = 1.5  # What a direction gains in variance if all of that lies between clusters.
_MARGIN = 0.05  # The second tree must promise this share more, or chance alone would choose it.
_DOUBTFUL = 0.6  # A cluster of a lower match promises nothing: a new metric can make one of strays.


def second_look(
    X: Floats,
    space: Space,
    first: Hierarchy,
    make_index: MakeIndex,
    grow: Callable[[Cloud], Hierarchy],
) -> tuple[Space, Hierarchy]:
    """The space and tree whose clusters are expected to match true groups better."""
    count, columns = space.points.shape
    if count > _MOST_POINTS or columns not in _COLUMNS or space.is_dithered:
        return space, first
    cloud, tree, forecast = first
    chosen = choice.choose(tree, forecast)
    owners = owners_of(tree.children, chosen)[tree.patches]
    if len(chosen) < 2 or (metric := parting_metric(space.points, owners, cloud.trust)) is None:
        return space, first
    basis = metric if space.basis is None else space.basis @ metric
    rows = np.sort(space.index.rows)
    index = make_index(in_basis(X[rows], basis))
    moved = np.empty(count, np.int32)
    moved[space.stand_ins[rows]] = index.inverse
    mass = np.bincount(moved, space.weights).astype(float)
    stand_ins = moved[space.stand_ins]
    other = linked(index, basis, mass, stand_ins, space.graph.k, ("dithering",), make_index)
    second = grow(cloud_of(other))
    rechosen = choice.choose(second.tree, second.forecast)
    better = _promise(second, rechosen) > _promise(first, chosen) * (1 + _MARGIN)
    return (other, second) if better else (space, first)


def parting_metric(points: Floats, owners: Ints, trust: Floats) -> Floats | None:
    """A linear map that rounds the clusters, then stretches the directions between them, as in
    Fisher's discriminant analysis. None if the clusters have no extent."""
    inside = owners >= 0
    rows, owners = points[inside].astype(np.float64), owners[inside]
    shares = trust[inside, None] / trust[inside].sum(dtype=np.float64)
    centres = group_means(rows, owners, int(owners.max()) + 1, shares[:, 0].copy())[owners]
    within, ways = _variances((rows - centres) * np.sqrt(shares))
    between = (centres - shares[:, 0] @ centres) * np.sqrt(shares)
    if within.sum() <= 1e-12 * (between**2).sum():
        return None
    rounding = ways / np.sqrt(within + _RIDGE * (within @ within) / within.sum())
    ratios, ways = _variances(between @ rounding)
    return rounding @ ways * np.sqrt(1 + _STRETCH * ratios / (ratios + 1))


def _variances(offsets: Floats) -> tuple[Floats, Floats]:
    variances, ways = np.linalg.eigh(offsets.T @ offsets)
    return variances.clip(0), ways


def _promise(hierarchy: Hierarchy, chosen: Ints) -> float:
    matches = hierarchy.forecast.match[chosen]
    return float((matches[matches > _DOUBTFUL] ** 2).sum())

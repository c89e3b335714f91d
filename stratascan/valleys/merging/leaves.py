"""The leaves of a tree, and the scale at which the rules read a field of many small groups.

The rules know fields of up to a few hundred groups that hold much of the data. Groups that are
more numerous, or a tinier share of it, they take for one texture. So those get a *close reading*.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.valleys.cloud import NEAR, Cloud
from stratascan.valleys.merging import groups as g
from stratascan.valleys.merging.patches import find_patches, patch_size

FEW, MANY = 12, 150  # From so many small groups a field may be misread, and will be.
_IN_A_WINDOW = 200  # Groups. With fewer, repeated measurements begin to pass for groups.
_LEAST_IN_A_WINDOW = 20  # So that the work grows with the groups, not with the rows around them.
_PATCHES_IN_A_GROUP = 4  # With fewer, a group's patch holds much of the noise around it.
_SHARE = 0.01  # That which a usual group seems to have.
# The nats by which the links of a group's rim outreach its points' nearest neighbours: the first,
# plus the second over the dimension. A patch within a smooth density has about 1 and 0.8.
_APART = 1.5, 1.6
LEAST_POINTS = 8  # Fewer points stand apart by chance.
_LEAK = 0.25  # The most flux that crosses a group's rim, against that of its points.


class Leaves(NamedTuple):
    patches: Ints  # Of each point.
    sums: Floats
    seams: g.Seams


def find_leaves(cloud: Cloud) -> Leaves:
    patches = find_patches(cloud)
    return Leaves(patches, *g.describe_patches(cloud, patches))


def small_groups(cloud: Cloud, leaves: Leaves) -> Floats:
    """The sizes of the leaves that stand apart from what surrounds them, as whole groups do."""
    rims, sizes = g.rims(leaves.seams, len(leaves.sums)), leaves.sums[:, g.COUNT]
    nats = _APART[0] + _APART[1] / cloud.dimension
    radii = np.exp(leaves.sums[:, g.POINT_LEVEL + NEAR] / sizes + nats / cloud.dimension)
    flux = rims[:, g.FLUX]
    apart = (rims[:, g.LENGTH] >= radii * flux) & (flux < _LEAK * leaves.sums[:, g.FLUX])
    sizes = sizes[apart & (sizes >= LEAST_POINTS)]
    # A few full-grown patches pass too, at the edges of large groups.
    return sizes if len(sizes) > MANY else sizes[sizes <= patch_size(cloud)]


def close_up(cloud: Cloud, leaves: Leaves, sizes: Floats) -> tuple[Cloud, Leaves]:
    """The cloud as it would seem if groups of these sizes held much of it. Very many are described
    as if they lay in several windows, each with patches to suit its size."""
    usual = float(np.median(sizes))
    if len(sizes) > MANY:
        finer = min(
            _PATCHES_IN_A_GROUP * patch_size(cloud) / usual, len(sizes) / _LEAST_IN_A_WINDOW
        )
        cloud = cloud.in_windows(max(len(sizes) / _IN_A_WINDOW, finer, 2))
        leaves = find_leaves(cloud)
    return replace(cloud, zoom=max(1, _SHARE * len(cloud) / usual)), leaves

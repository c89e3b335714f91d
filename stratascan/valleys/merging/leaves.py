"""The leaves of a tree, and the scale at which the rules read a field of very many groups.

The rules know fields of up to a few hundred groups. A larger one is described as if it were cut
into *windows*: shares and counts refer to one window, and so does the size of a patch.
"""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.valleys.cloud import NEAR, Cloud
from stratascan.valleys.merging import groups as g
from stratascan.valleys.merging.patches import find_patches, patch_size

MANY = 150  # Leaves that stand apart. With more, the rules begin to take them for one texture.
_IN_A_WINDOW = 200  # Groups.
# The nats by which the links of a group's rim outreach its points' nearest neighbours: the first,
# plus the second over the dimension. A patch within a smooth density has about 1 and 0.8.
_APART = 1.5, 1.6
_LEAST = 8  # Fewer points stand apart by chance.
_LEAK = 0.25  # The most flux that crosses a group's rim, against that of its points.


class Leaves(NamedTuple):
    patches: Ints  # Of each point.
    sums: Floats
    seams: g.Seams


def find_leaves(cloud: Cloud) -> Leaves:
    patches = find_patches(cloud)
    return Leaves(patches, *g.describe_patches(cloud, patches))


def in_windows(cloud: Cloud, groups: int) -> tuple[Cloud, Leaves]:
    """Windows for so many groups or more, until few of the groups are single leaves."""
    windows = max(groups / _IN_A_WINDOW, 2)
    while True:
        windowed = cloud.in_windows(windows)
        leaves = find_leaves(windowed)
        if count_apart(windowed, leaves) <= max(MANY, groups / 4) or patch_size(windowed) < _LEAST:
            return windowed, leaves
        windows *= 2


def count_apart(cloud: Cloud, leaves: Leaves) -> int:
    """How many leaves stand apart from what surrounds them, as whole groups do."""
    rims, sizes = g.rims(leaves.seams, len(leaves.sums)), leaves.sums[:, g.COUNT]
    nats = _APART[0] + _APART[1] / cloud.dimension
    radii = np.exp(leaves.sums[:, g.POINT_LEVEL + NEAR] / sizes + nats / cloud.dimension)
    flux = rims[:, g.FLUX]
    apart = (rims[:, g.LENGTH] >= radii * flux) & (flux < _LEAK * leaves.sums[:, g.FLUX])
    return int(np.sum(apart & (sizes >= _LEAST)))

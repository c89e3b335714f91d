"""Taking the background off the basins."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.neighbors.ordering import members_of
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.floors import borrow_floors, own_floor, tail_floor
from stratascan.valleys.groups import (
    component_sizes,
    labels_of,
    map_groups,
    thinned,
)
from stratascan.valleys.settings import Settings
from stratascan.valleys.shapes import gaussian_depths, is_featureless, is_hill_beside

SPARSER = np.log(8)  # A featureless group this far below the densest group is background.


@dataclass(frozen=True, eq=False)
class Foreground:
    """Groups of points, each from one basin; and every point's basin and floor."""

    groups: list[Ints]
    basins: Ints
    floors: Floats


def take_off_background(cloud: Cloud, labels: Ints, settings: Settings) -> Foreground:
    basins = members_of(labels, cloud.threads)
    floors = np.full(len(basins), -np.inf, np.float32)
    if "strata" not in settings.without:
        found = map_groups(lambda members: _strata(cloud, members), basins, cloud.threads)
        if sum(map(len, found)) > len(basins):
            basins = [members for parts in found for members, _ in parts]
            labels = labels_of(basins, len(cloud))
        floors = np.array([floor for parts in found for _, floor in parts], np.float32)
        borrow_floors(cloud, labels, basins, floors)
    floors = floors[labels]
    sizes = component_sizes(cloud, cloud.density >= floors) if floors.max() > -np.inf else None

    def trim(members: Ints) -> Ints:
        if sizes is not None and floors[members[0]] > -np.inf:
            # Here and there a speck of any background rises above its floor by chance.
            connected = sizes[members]
            members = members[connected >= np.clip(connected.max(), cloud.k // 2, cloud.few)]
        if len(members):
            members = members[cloud.density[members] >= tail_floor(cloud, members)]
        return members

    groups = [members for members in map_groups(trim, basins, cloud.threads) if len(members)]
    if settings.background and groups and "flat-regions" not in settings.without:
        groups = _without_flat_regions(cloud, groups, floors)
    return Foreground(groups, labels, floors)


def _strata(cloud: Cloud, members: Ints) -> list[tuple[Ints, float]]:
    """A basin with its floor, or two basins if its sparser stratum is a hill of its own."""
    floor = own_floor(cloud, members)
    sample = thinned(members)
    sparse = cloud.density[sample] < floor
    if sparse.all() or not is_hill_beside(cloud, sample[sparse], sample[~sparse]):
        return [(members, floor)]

    def nearer_the_hill(points: Ints) -> Bools:
        """The hill's stratum holds its neighbour's skirt too, so Gaussians draw the border."""
        odds = []
        for part in (sample[sparse], sample[~sparse]):
            depths, deviations = gaussian_depths(cloud.points[part], cloud.points[points])
            odds.append(np.log(len(part)) - np.log(deviations).sum() - depths)
        return odds[0] > odds[1]

    for _ in range(5):
        if min(sparse.sum(), (~sparse).sum()) < cloud.k:
            return [(members, floor)]
        sparse = nearer_the_hill(sample)
    hill = nearer_the_hill(members)
    return [(part, -np.inf) for part in (members[hill], members[~hill]) if len(part)]


def _without_flat_regions(cloud: Cloud, groups: list[Ints], floors: Floats) -> list[Ints]:
    """Drop a featureless group that is all there is, or is far sparser than another group."""
    levels = np.array([np.quantile(cloud.density[thinned(g)], [0.5, 0.9]) for g in groups])
    suspect = levels[:, 0] < levels[:, 1].max() - SPARSER
    suspect |= len(groups[0]) == len(cloud) >= cloud.few
    suspect &= np.isinf(floors[[members[0] for members in groups]])  # Not if it stands on any.
    return [g for g, s in zip(groups, suspect, strict=True) if not (s and is_featureless(cloud, g))]

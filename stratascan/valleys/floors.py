"""Deciding, basin by basin, the density under which points are background: the basin's floor."""

import numpy as np
from scipy.special import gammaincc

from stratascan.core.arrays import Floats, Ints
from stratascan.neighbors.ordering import spread_over
from stratascan.valleys.cloud import BLOCK, Cloud
from stratascan.valleys.dips import bottom, deepest_dip, sharpest_kink
from stratascan.valleys.groups import crossings, map_groups, thinned, top_level

# At twice the background's density, a point is as likely to be a cluster's as the background's.
EVEN_ODDS = np.log(2)
WINDOWS = (0.4, 2.0)  # Nats. The narrowest is twice the noise of one point's density.
DIP_RATIO, KINK_RATIO = 0.8, 0.6
COST = 7.0  # Nats to name one of about a thousand windows.
DEEP = 1 / 2  # A shallower dip may lie between the densities of two clusters.
STRATA_GAP = np.log(3)  # The edge of a flat group is sparser than its middle, but by less.
HOST_SIZE = 4  # A group this many times larger than its neighbour is the ground it stands on.
WIDE_BORDER = 0.1  # Links to background, per point of a basin.


def own_floor(cloud: Cloud, members: Ints) -> float:
    """The dip, or at least kink, between two strata of density; -inf if there is one stratum."""
    shell = cloud.graph.distances[thinned(members, 1024), cloud.k // 2 : cloud.k]
    if np.mean(shell[:, 0] == shell[:, -1]) > 1 / 4:
        return -np.inf  # Distances take few values, as in binary data, and each makes a stratum.
    density = _off_limits(cloud, members)
    density = np.maximum(density, density.max() - 100)
    cost = COST * cloud.redundancy
    dip = deepest_dip(density, WINDOWS[0], DIP_RATIO)
    evidence, floor = sharpest_kink(density, WINDOWS, KINK_RATIO, STRATA_GAP)
    if dip and dip.evidence > cost and (dip.ratio < DEEP or dip.evidence > evidence):
        floor = bottom(density, dip, max(WINDOWS[0] / 3, dip.width / 6))
        if dip.ratio < DEEP:
            return floor
    elif evidence <= cost:
        return -np.inf
    # Weaker signs also arise among populations of unlike density. Background is flat, or else is
    # either a thin remainder or a field in which the group is a speck.
    below = density[density < floor]
    comparable = 1 / 5 < len(below) / len(density) < 4 / 5
    return -np.inf if comparable and not _is_flat(cloud, below) else floor


def borrow_floors(cloud: Cloud, labels: Ints, basins: list[Ints], floors: Floats) -> None:
    """Raise, in place, the floors of basins whose neighbours show what they stand on."""
    contacts = map_groups(lambda g: crossings(cloud, labels, thinned(g)), basins, cloud.threads)
    sizes = np.array([len(members) for members in basins])
    for basin in np.flatnonzero(np.isinf(floors)):
        inside, outside = contacts[basin]
        if (
            len(inside) > cloud.links
            and np.median(sizes[labels[outside]]) > HOST_SIZE * sizes[basin]
        ):
            seam = np.minimum(cloud.density[inside], cloud.density[outside])
            floors[basin] = _floor_on_host(cloud, basins[basin], top_level(seam) + EVEN_ODDS)

    if len(basins) > 1 and np.isinf(floors).any():
        _pool(cloud, labels, basins, floors)

    # Flat background spreads to the basins that border widely on it.
    levels = np.array([_flat_level(cloud, *pair) for pair in zip(basins, floors, strict=True)])
    spreading = np.isfinite(levels).any()
    while spreading:
        known, spreading = np.where(np.isfinite(levels), floors, -np.inf), False
        for basin in np.flatnonzero(np.isinf(levels)):
            outside = contacts[basin][1]
            outside = outside[cloud.density[outside] < known[labels[outside]]]
            if len(outside) > WIDE_BORDER * len(thinned(basins[basin])):
                levels[basin], spreading = np.median(levels[labels[outside]]), True
                floors[basin] = max(floors[basin], levels[basin] + EVEN_ODDS)


def tail_floor(cloud: Cloud, members: Ints) -> float:
    """The density below which a group of this size has less than one point in its tail."""
    sample, log_size = thinned(members), np.log(len(members))
    low, middle, high = np.quantile(_off_limits(cloud, sample), [0.25, 0.5, 0.75])
    # In few dimensions the tail of log density is exponential, and in many it is Gaussian.
    exponential = log_size * max(1, cloud.dimension / cloud.local_dimension(sample))
    return float(middle - max(exponential, (high - low) * np.sqrt(2.5 * log_size)))


def _pool(cloud: Cloud, labels: Ints, basins: list[Ints], floors: Floats) -> None:
    """A background too thin to show in any one basin may show in all of them together."""
    sample = spread_over(len(cloud), BLOCK)
    floor = own_floor(cloud, sample)
    stands = np.array([np.median(cloud.density[thinned(members)]) > floor for members in basins])
    below = labels[sample[cloud.density[sample] < floor]]
    if len(below) and stands[below].mean() > 0.9:  # Otherwise that stratum is a sparser cluster.
        floors[stands & np.isinf(floors)] = floor


def _floor_on_host(cloud: Cloud, members: Ints, floor: float) -> float:
    """On the flank of a far larger group, a skirt too heavy to be a tail belongs to the flank."""
    density = _off_limits(cloud, members)
    above = density[density > floor]
    if len(above) <= cloud.k:
        return -np.inf
    dimension = cloud.local_dimension(members)
    height = (np.quantile(above, 0.9) - floor) * dimension / cloud.dimension
    gaussian_tail, skirt = gammaincc(dimension / 2, height), 1 - len(above) / len(density)
    return floor if 2 * gaussian_tail < min(skirt, 0.3) else -np.inf


def _flat_level(cloud: Cloud, members: Ints, floor: float) -> float:
    """The level of a basin's background, if there is plenty and it is flat; otherwise -inf."""
    density = cloud.density[thinned(members)]
    background = density[density < floor]
    plenty = len(background) >= WIDE_BORDER * len(density)
    return top_level(background) if plenty and _is_flat(cloud, background) else -np.inf


def _is_flat(cloud: Cloud, density: Floats) -> bool:
    """Edges spread the densities of a flat region, the more so the more dimensions it has."""
    low, high = np.quantile(density, [0.25, 0.75])
    return bool(high - low < 0.4 * np.sqrt(cloud.dimension * cloud.noise))


def _off_limits(cloud: Cloud, members: Ints) -> Floats:
    """Densities of the members that are least raised by readings piled against a limit."""
    if not cloud.limits:
        return cloud.density[members]
    members = thinned(members)
    around = cloud.graph.indices[members, : cloud.k]
    piled = (cloud.piled[members] + cloud.piled[around].mean(axis=1)) / 2
    return cloud.density[members[piled <= np.quantile(piled, 0.25) + 0.1]]

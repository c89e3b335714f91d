"""Groups smaller than a neighbourhood, whose density the neighbour distances cannot see."""

import numpy as np

from stratascan.core.arrays import BACKGROUND, Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.valleys.cloud import BLOCK, Cloud
from stratascan.valleys.groups import labels_of

LEAST_POINTS = 5  # Fewer are outliers, or repeats of one measurement.
CLEAN_GAP = 2.0  # The nearest outsider is this many times further off than any member.
COST = 8.0  # Nats, beside those that name the point: its size, and odds of about 100 to 1.


def label_clumps(cloud: Cloud, labels: Ints, sensitivity: float) -> Bools:
    """Give new labels, in place, to clumps in the background or in small groups; say to which.

    Clumps share their neighbours, so a small group may be no more than several of them.
    """
    sizes = np.bincount(labels + 1)
    sizes[0] = 0  # The background is always free.
    clumps = find_clumps(cloud, (sizes < 4 * cloud.few)[labels + 1], sensitivity)
    own = labels_of(clumps, len(cloud))
    in_clump = own != BACKGROUND
    if clumps:
        dissolved = 2 * np.bincount(labels[in_clump] + 1, minlength=len(sizes)) > sizes
        labels[dissolved[labels + 1]] = BACKGROUND
        labels[in_clump] = len(sizes) + own[in_clump]
    return in_clump


def find_clumps(cloud: Cloud, free: Bools, sensitivity: float) -> list[Ints]:
    """Among the free points, those that a clean gap sets apart, and the much-copied ones."""
    return _behind_gaps(cloud, free, sensitivity) + list(_spikes(cloud, free)[:, None])


def _behind_gaps(cloud: Cloud, free: Bools, sensitivity: float) -> list[Ints]:
    neighbors, distances = cloud.graph.indices, cloud.graph.distances
    others = np.zeros(len(cloud), np.int32)
    arrays = distances, CLEAN_GAP, others
    map_blocks(lambda start, stop: _gaps(start, stop, *arrays), len(cloud), BLOCK, cloud.threads)
    if 2 * np.count_nonzero(others[~free]) > np.count_nonzero(~free):
        return []  # The large groups are made of clumps too: these are repeated measurements.
    clumps = []
    for point in np.flatnonzero(others * free):
        count = others[point]
        members = np.sort(np.append(neighbors[point, :count], point))
        if point > members[0] or (others[members] != count).any():
            continue
        gap = (distances[members, count] / distances[members, count - 1]).min()
        # Under an even density, each member lies this far inside the gap with chance gap ** -d.
        evidence = count * cloud.dimension * np.log(gap) * sensitivity
        closed = np.isin(neighbors[members, :count], members).all()
        if closed and evidence > COST + np.log(len(cloud)):
            clumps.append(members)
    return clumps


def _spikes(cloud: Cloud, free: Bools) -> Ints:
    """Points that outweigh a whole neighbourhood."""
    heavy = np.flatnonzero(free & (cloud.weights >= cloud.graph.k * cloud.weights.min()))
    usual = np.median(cloud.weights[cloud.graph.indices[heavy]], axis=1)
    # Where weights scatter anyway, a spike must stand out further.
    return heavy[cloud.weights[heavy] >= usual * cloud.graph.k ** np.sqrt(cloud.noise)]


@kernel
def _gaps(start: int, stop: int, distances: Floats, gap: float, others: Ints) -> None:
    """How many neighbours of each point lie before its last clean gap."""
    for point in range(start, stop):
        for slot in range(LEAST_POINTS - 1, distances.shape[1]):
            if distances[point, slot] > gap * distances[point, slot - 1]:
                others[point] = slot

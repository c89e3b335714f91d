"""The leaves of the tree: small patches of points, joined by merges that need no fitted rule."""

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.core.union_find import components
from stratascan.neighbors.ordering import gather, group_by
from stratascan.neighbors.simd import from_bits
from stratascan.valleys.cloud import BLOCK, CLOSE, MIDDLE, Cloud, Links, look_ahead

_PATCHES = 1200  # A patch grows until it holds about one part in this many of the points,
_LEAST = 3  # and at least this many.
_MANY = 30  # With so many points to a patch, the nearer half of the links say enough.
# A small patch may be a rare group if it stands so many nats over the ends of its links,
# or if its level is this much under that of a patch beside it.
_PEAK, _STEP = 1.2, 1.2
_END, _OTHER, _STRENGTH = range(3)  # What is noted of a link that leaves a patch.
_FEW_POINTS = 60  # With so few, each point is a patch.


def find_patches(cloud: Cloud) -> Ints:
    """Each point's patch. A small patch joins across its strongest links, unless it stands out."""
    count, alone = len(cloud), _much_copied(cloud)
    patches: Ints = np.arange(count, dtype=np.int32)
    wanted, levels = patch_size(cloud), cloud.levels[:, MIDDLE].copy()
    while count > _FEW_POINTS:
        joined = _join_small(cloud, levels, patches, count, alone, wanted)
        before, count = count, int(joined.max()) + 1
        if count == 1:
            break
        patches = gather(joined, patches, cloud.threads)
        if count > 0.6 * before or count * wanted < 1.5 * len(cloud):
            break
    return patches


def patch_size(cloud: Cloud) -> int:
    """The points from which a patch seeks no partner."""
    count = len(cloud) / cloud.windows
    return max(_LEAST, int(count / _PATCHES / max(1, count / 30_000) ** 0.15))


def _much_copied(cloud: Cloud) -> Bools:
    """The points that may be a cluster by themselves."""
    heavy = cloud.weights >= np.float64(12 / cloud.unit_weight)
    if len(cloud) > _PATCHES:
        around = cloud.weights[cloud.links.ends[heavy, :CLOSE]]
        heavy[heavy] = cloud.weights[heavy] > 4 * np.median(around, axis=1)
    return heavy


def _join_small(
    cloud: Cloud, levels: Floats, patches: Ints, count: int, alone: Bools, wanted: int
) -> Ints:
    """The new number of each patch."""
    own = np.arange(count, dtype=np.int32)
    are_points = count == len(patches)
    members, bounds = (
        (own, np.arange(count + 1)) if are_points else group_by(patches, count, cloud.threads)
    )
    partners, means, peaks = own.copy(), np.full(count, np.inf, np.float32), np.zeros(count, bool)
    open_to = np.where(alone, -1, patches) if alone.any() else patches
    linked = cloud.links.overlaps.shape[1]
    linked = linked if wanted < _MANY else max(CLOSE, linked // 2)
    arrays = cloud.links, linked, levels, cloud.dimension, open_to, members, bounds, wanted

    def choose(start: int, stop: int) -> None:
        pull, exits = np.zeros(count, np.float32), np.empty((wanted * linked + 1, 3), np.uint32)
        _choose_partners(start, stop, *arrays, pull, exits, partners, means, peaks)

    map_blocks(choose, count, max(1, 2 * BLOCK * count // len(cloud)), cloud.threads)

    def spare_the_rare(start: int, stop: int) -> None:
        """What surrounds a rare group would soon outnumber it, so nothing joins it."""
        chosen = partners[start:stop]
        rare = means.take(chosen) < means[start:stop] - _STEP
        if wanted >= _MANY:
            rare |= peaks.take(chosen)
        np.copyto(chosen, own[start:stop], where=rare)

    map_blocks(spare_the_rare, count, 2 * BLOCK, cloud.threads)
    return components(partners, cloud.threads)


@kernel(_nrt=False, unroll=True)
def _choose_partners(
    start: int,
    stop: int,
    links: Links,
    linked: int,
    levels: Floats,
    dimension: float,
    patches: Ints,
    members: Ints,
    bounds: Ints,
    wanted: int,
    pull: Floats,
    exits: Ints,
    partners: Ints,
    means: Floats,
    peaks: Bools,
) -> None:
    """A point whose patch is given as -1 stays alone. Small patches get their mean level."""
    ends, overlaps, strengths = links.ends, links.overlaps, links.strengths
    last = len(members) - 1
    for patch in range(start, stop):
        size = bounds[patch + 1] - bounds[patch]
        if size >= wanted or patches[members[bounds[patch]]] < 0:
            continue
        if len(partners) == len(patches):  # Patches are still points, so nothing needs adding.
            point, best, most = np.uint32(members[bounds[patch]]), patch, np.float32(0)
            for slot in range(linked):
                other, strength = (
                    patches[np.uint32(ends[point, slot])],
                    strengths[slot, overlaps[point, slot]],
                )
                strength *= np.float32(other >= 0)
                best, most = other if strength > most else best, max(strength, most)
            partners[patch], means[patch] = best, levels[point]
            continue
        leaving, close, inside, outside = 0, 0, 0.0, 0.0
        for place in range(bounds[patch], bounds[patch + 1]):
            point = np.uint32(members[place])
            inside += levels[point]
            soon, later = members[min(place + 2, last)], members[min(place + 6, last)]
            look_ahead(links, soon, later, linked, patches)
            for slot in range(linked):  # Without branches, which would mostly be guessed wrong.
                end, free = np.uint32(ends[point, slot]), np.uint64(leaving)
                other, strength = patches[end], np.float32(strengths[slot, overlaps[point, slot]])
                exits[free, _END], exits[free, _OTHER] = end, other
                exits[free, _STRENGTH] = strength.view(np.uint32)
                leaves = (other != patch) & (other >= 0)
                leaving += leaves
                close += leaves & (slot < CLOSE)
        for row in range(leaving):
            pull[exits[row, _OTHER]] += from_bits(exits[row, _STRENGTH])
        best, most = patch, np.float32(0)
        for row in range(leaving):
            other = exits[row, _OTHER]
            best, most = other if pull[other] > most else best, max(pull[other], most)
            pull[other] = 0
        for row in range(leaving * (size >= CLOSE)):
            outside += levels[exits[row, _END]]
        height = dimension * (outside / max(leaving, 1) - inside / size)
        if size < CLOSE or (height < 0.8 and close > 0.015 * CLOSE * size):
            partners[patch] = best
        means[patch] = inside / size
        peaks[patch] = size >= 2 * CLOSE and leaving > 0 and height > _PEAK

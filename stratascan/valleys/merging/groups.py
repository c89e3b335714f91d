"""Groups of points and the seams between them, as sums that add up when groups merge.

A *seam* is the set of links between two groups. The *flux* of some links is their total strength.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.kmeans import group_means
from stratascan.core.threads import block_size, map_blocks
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import gather, group_by
from stratascan.neighbors.simd import prefetch_line
from stratascan.valleys.cloud import (
    CLOSE,
    FAR,
    Cloud,
    Links,
    common_neighbors,
    is_mutual,
    look_ahead,
)

# The columns of sums over links. LEVEL starts one for each scale; it and LENGTH are times flux.
FLUX, LINKS, MUTUAL, SHARED, FORWARD, CLOSE_LINKS, LENGTH, LEVEL = range(8)
_SEAM_SUMS = LEVEL + 3
# The columns of a seam's least values: the level of its densest link at each scale, and a length.
GAP = 3
# A group's sums start with FLUX, LINKS, MUTUAL and SHARED over the links that leave its points.
# LIFT weighs points by density, and PEAK is their level times that.
COUNT, MASS, FAR_SQUARES, MASS_SQUARES = range(4, 8)
POINT_LEVEL, LIFT, PEAK = 8, 11, 14
_GROUP_SUMS = PEAK + 3
_THINNED = 250_000  # In larger data, the links of about so many points estimate the seams,
_LEAST_READ = 64  # but a patch is not thinned to fewer points than this.
_BRIDGES = 3  # Nearest groups that each one is compared with, even if no link joins them.
_BRIDGE_FLUX = 1e-3


class Seams(NamedTuple):
    """A row for each pair of groups. FORWARD is the flux from the first to the second."""

    first: Ints
    second: Ints
    sums: Floats
    lows: Floats

    @classmethod
    def empty(cls, count: int) -> Seams:
        first, second = np.empty((2, count), np.int32)
        sums, lows = (np.empty((count, width), np.float32) for width in (_SEAM_SUMS, GAP + 1))
        return cls(first, second, sums, lows)

    def take(self, rows: Ints | slice) -> Seams:
        return Seams(self.first[rows], self.second[rows], self.sums[rows], self.lows[rows])


class Samples(NamedTuple):
    """Random members of each group: ``points[bounds[group] : bounds[group + 1]]``."""

    points: Ints
    bounds: Ints


def describe_patches(cloud: Cloud, patches: Ints) -> tuple[Floats, Seams]:
    """The sums of each patch, and the seams between them."""
    count = int(patches.max()) + 1
    members, bounds = group_by(patches, count, cloud.threads)
    sums = np.zeros((count, _GROUP_SUMS))
    sharpness, links, levels = 2 * min(cloud.dimension, 4), cloud.links, cloud.levels
    steps = np.minimum(np.diff(bounds) // _LEAST_READ, len(cloud) // _THINNED).clip(1)

    def describe(start: int, stop: int) -> Seams:
        grouped = members, bounds, start, stop
        _sum_points(links, levels, cloud.weights, sharpness, *grouped, sums)
        room = min((bounds[stop] - bounds[start]) * links.overlaps.shape[1], (stop - start) * count)
        seams, rows = Seams.empty(room), np.full(count, -1)
        found = _sum_links(links, levels, cloud.unit_length, patches, *grouped, steps, rows, seams)
        return concatenate([seams.take(slice(found))])  # A copy, which frees the spare room.

    parts = map_blocks(describe, count, block_size(count, len(cloud)), cloud.threads)
    return sums, pool(concatenate(parts), np.arange(count, dtype=np.int32), cloud.threads)[0]


def concatenate(parts: Sequence[Seams]) -> Seams:
    return Seams(*map(np.concatenate, zip(*parts, strict=True)))


def pool(seams: Seams, names: Ints, threads: int = 1) -> tuple[Seams, Ints]:
    """The seams once each group has its new name, and for each the row of one that went into it."""
    count, first, second = len(names), names.take(seams.first), names.take(seams.second)
    lower = np.where(first == second, count, np.minimum(first, second))
    rows, bounds = group_by(lower, count + 1, threads)
    renamed = seams._replace(first=first, second=second)

    def add_up(start: int, stop: int) -> tuple[Seams, Ints]:
        room = bounds[stop] - bounds[start]
        pooled, origins = Seams.empty(room), np.empty(room, np.int32)
        places = np.full(count, -1, np.int32)
        found = _pool(renamed, rows, bounds, start, stop, places, pooled, origins)
        return pooled.take(slice(found)), origins[:found]

    parts, origins = zip(
        *map_blocks(add_up, count, block_size(count, len(rows)), threads), strict=True
    )
    return concatenate(parts), np.concatenate(origins)


def sample_groups(order: Ints, patches: Ints, groups: Ints, sizes: Ints) -> Samples:
    """The first ``sizes`` points of each group; ``patches`` are those of the points in order."""
    bounds = np.concatenate(([0], np.cumsum(sizes)))
    samples = Samples(np.empty(bounds[-1], np.int32), bounds)
    _fill_samples(order, patches, groups, bounds[:-1].copy(), samples)
    return samples


def bridges(cloud: Cloud, members: Samples) -> Seams:
    """Faint seams from each group to the nearest others, so that all join in one tree."""
    count = len(members.bounds) - 1
    groups = np.arange(count, dtype=np.int32)
    trust, owners = cloud.trust[members.points], groups.repeat(np.diff(members.bounds))
    rows = gather(cloud.view, members.points, cloud.threads)
    centres = group_means(rows, owners, count, trust.astype(np.float64))
    nearest = NeighborIndex(centres, n_jobs=1).graph(min(_BRIDGES, count - 1)).indices
    first, second = groups.repeat(nearest.shape[1]), nearest.ravel()
    ends, lengths = np.empty((2, len(first)), np.int32), np.empty(len(first))
    arrays = cloud.view, members, first, second, ends, lengths
    map_blocks(lambda a, b: _find_closest(a, b, *arrays), len(first), 64, cloud.threads)
    # A view of wide points understates lengths, but no two unlinked points are this close.
    reach = cloud.links.lengths[:, cloud.links.overlaps.shape[1] - 1]
    lengths = np.maximum(lengths, reach[ends].max(axis=0)) / cloud.unit_length
    levels = cloud.levels[ends].max(axis=0)
    sums = np.zeros((len(first), _SEAM_SUMS), np.float32)
    sums[:, FLUX], sums[:, FORWARD], sums[:, LENGTH], sums[:, LEVEL:] = 1, 0.5, lengths, levels
    lows = np.column_stack([levels, lengths]).astype(np.float32)
    return Seams(first, second, sums * _BRIDGE_FLUX, lows)


def rims(seams: Seams, count: int) -> Floats:
    """The sums over all the seams of each group."""
    totals = np.zeros((count, _SEAM_SUMS))
    _add_seams(seams.first, seams.second, seams.sums, totals)
    return totals


@kernel(_nrt=False)
def _add_seams(first: Ints, second: Ints, sums: Floats, totals: Floats) -> None:
    for seam in range(len(first)):
        for column in range(_SEAM_SUMS):
            totals[first[seam], column] += sums[seam, column]
            totals[second[seam], column] += sums[seam, column]


@kernel(_nrt=False)
def _sum_points(
    links: Links,
    levels: Floats,
    weights: Floats,
    sharpness: float,
    members: Ints,
    bounds: Ints,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    overlaps, strengths = links.overlaps, links.strengths
    for patch in range(start, stop):
        for place in range(bounds[patch], bounds[patch + 1]):
            point = members[place]
            ahead = members[min(place + 4, len(members) - 1)]
            prefetch_line(overlaps, ahead)
            prefetch_line(levels, ahead)
            flux, mutual, shared = np.float32(0), 0, 0
            for slot in range(overlaps.shape[1]):
                overlap = overlaps[point, slot]
                flux += strengths[slot, overlap]
                mutual += is_mutual(overlap)
                shared += common_neighbors(overlap)
            sums[patch, FLUX] += flux
            sums[patch, LINKS] += overlaps.shape[1]
            sums[patch, MUTUAL] += mutual
            sums[patch, SHARED] += shared / overlaps.shape[1]
            sums[patch, COUNT] += 1
            sums[patch, MASS] += weights[point]
            sums[patch, MASS_SQUARES] += np.square(np.float64(weights[point]))
            sums[patch, FAR_SQUARES] += np.square(np.float64(levels[point, FAR]))
            for scale in range(3):
                level = levels[point, scale]
                lift = np.float64(np.exp(np.float32(min(-sharpness * level, 80))))
                sums[patch, POINT_LEVEL + scale] += level
                sums[patch, LIFT + scale] += lift
                sums[patch, PEAK + scale] += lift * level


@kernel(inline="always")
def _open(seams: Seams, row: int, first: int, second: int) -> None:
    """Start a seam that has no links yet."""
    seams.first[row], seams.second[row] = first, second
    for column in range(_SEAM_SUMS):
        seams.sums[row, column] = 0
    for column in range(GAP + 1):
        seams.lows[row, column] = np.inf


@kernel(_nrt=False)
def _sum_links(
    links: Links,
    levels: Floats,
    unit_length: float,
    patches: Ints,
    members: Ints,
    bounds: Ints,
    start: int,
    stop: int,
    steps: Ints,
    rows: Ints,
    seams: Seams,
) -> int:
    """Sum the links that leave some patches for each pair of patches, and count the pairs. One
    point in ``steps[patch]`` stands for the others."""
    ends, lengths, overlaps, strengths = links
    sums, lows, linked, count = seams.sums, seams.lows, overlaps.shape[1], 0
    last = len(members) - 1
    for patch in range(start, stop):
        fresh, step = count, steps[patch]
        for place in range(bounds[patch], bounds[patch + 1], step):
            point, weight = members[place], np.float32(min(step, bounds[patch + 1] - place))
            soon, later = members[min(place + 2 * step, last)], members[min(place + 6 * step, last)]
            look_ahead(links, soon, later, linked, patches)
            look_ahead(links, soon, later, linked, levels)
            prefetch_line(lengths, later)
            for slot in range(linked):
                end = np.uint32(ends[point, slot])
                other = patches[end]
                if other == patch:
                    continue
                if rows[other] < fresh:
                    _open(seams, count, patch, other)
                    rows[other], count = count, count + 1
                row, overlap = np.uint64(rows[other]), overlaps[point, slot]
                flux, length = weight * strengths[slot, overlap], lengths[point, slot] / unit_length
                sums[row, FLUX] += flux
                sums[row, FORWARD] += flux
                sums[row, LINKS] += weight
                sums[row, CLOSE_LINKS] += weight * (slot < CLOSE)
                sums[row, MUTUAL] += weight * is_mutual(overlap)
                sums[row, SHARED] += weight * common_neighbors(overlap) / linked
                sums[row, LENGTH] += flux * length
                lows[row, GAP] = min(lows[row, GAP], length)
                for scale in range(3):
                    level = max(levels[point, scale], levels[end, scale])
                    sums[row, LEVEL + scale] += flux * level
                    lows[row, scale] = min(lows[row, scale], level)
    return count


@kernel(_nrt=False)
def _pool(
    seams: Seams,
    rows: Ints,
    bounds: Ints,
    start: int,
    stop: int,
    places: Ints,
    pooled: Seams,
    origins: Ints,
) -> int:
    """Add up the ``rows`` of each lower group by the higher one, and count."""
    (first, second, sums, lows), count = seams, 0
    for group in range(start, stop):
        fresh = count
        for turn in range(bounds[group + 1] - 1, bounds[group] - 1, -1):
            row, ahead = rows[turn], rows[max(turn - 8, 0)]
            prefetch_line(first, ahead)
            prefetch_line(second, ahead)
            prefetch_line(sums, ahead)
            prefetch_line(lows, ahead)
            other = first[row] + second[row] - group
            if places[other] < fresh:
                _open(pooled, count, group, other)
                places[other], origins[count], count = count, row, count + 1
            place = places[other]
            for column in range(_SEAM_SUMS):
                pooled.sums[place, column] += sums[row, column]
            if first[row] != group:
                pooled.sums[place, FORWARD] += sums[row, FLUX] - 2 * sums[row, FORWARD]
            for column in range(GAP + 1):
                pooled.lows[place, column] = min(pooled.lows[place, column], lows[row, column])
    return count


@kernel(_nrt=False)
def _fill_samples(order: Ints, patches: Ints, groups: Ints, places: Ints, samples: Samples) -> None:
    missing = len(samples.points)
    for rank in range(len(order)):
        group = np.uint32(groups[np.uint32(patches[rank])])
        if places[group] < samples.bounds[group + 1]:
            samples.points[places[group]] = order[rank]
            places[group] += 1
            missing -= 1
            if missing == 0:
                break


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _find_closest(
    start: int,
    stop: int,
    view: Floats,
    members: Samples,
    first: Ints,
    second: Ints,
    ends: Ints,
    lengths: Floats,
) -> None:
    """Find a close pair of points for each pair of groups, by stepping to the nearest in turn."""
    for seam in range(start, stop):
        ends[0, seam] = members.points[members.bounds[first[seam]]]
        for step in range(1, 5):
            group, origin = (second[seam] if step % 2 else first[seam]), ends[1 - step % 2, seam]
            least = np.inf
            for place in range(members.bounds[group], members.bounds[group + 1]):
                point, square = members.points[place], 0.0
                for column in range(view.shape[1]):
                    square += np.square(np.float64(view[point, column] - view[origin, column]))
                if square < least:
                    least, ends[step % 2, seam] = square, point
            lengths[seam] = np.sqrt(least)

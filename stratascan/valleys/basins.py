"""Growing patches into basins, which stop only at seams that are real valleys."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import flatten, join_pairs
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.dips import shortfall
from stratascan.valleys.seams import Seams, find_patches, find_seams
from stratascan.valleys.settings import Settings

# Seams follow the troughs of the noise. In structureless data they are up to this much lower, in
# nats, and this much narrower, than the groups on either side.
DEPTH_MARGIN = 0.4  # Times 1 + 1/d: in few dimensions a seam follows troughs more closely.
NECK_RATIO = 0.55
BISECTION = 0.1  # The share of a patch's links that a cut through it crosses, at the least.
PRIOR_POINTS = 8  # Even one point's density rests on about this many independent neighbours.


@dataclass(frozen=True, eq=False)
class _Groups:
    """A row for each group."""

    totals: Floats  # Weight, and sums over its points of density p, p ** 2, p * spread, and p ** 4.
    peak: Floats  # A lower bound on its level, the level, its points, and its local dimension.
    section: Floats  # The sums of the widest seam that was ever closed within it.


def find_basins(cloud: Cloud, settings: Settings) -> Ints:
    """Label each point with its basin, from 0.

    In each round, every group that does not stand out from all its seams joins the group across
    its highest one.
    """
    patches = find_patches(cloud)
    names = np.arange(patches.max() + 1, dtype=np.int32)
    density = np.exp(np.clip(cloud.sharp_density, -150, 150), dtype=np.float64)
    totals = _totals(patches, len(names), cloud.weights, density, cloud.spread)
    seams = find_seams(cloud, patches, density).renamed(names, cloud.threads)
    inner = _inner_sums(seams, len(names))
    groups = _Groups(totals, _peaks(cloud, totals, inner), BISECTION * inner)
    while True:
        count = len(groups.totals)
        highest = _highest_seams(*seams, count, _bundle(cloud))
        moving = _moving(cloud, groups, seams, highest, settings)
        if not len(moving):
            return names[patches]
        parent = np.arange(count, dtype=np.int32)
        join_pairs(parent, seams.first[highest[moving]], seams.second[highest[moving]])
        merged = (np.cumsum(flatten(parent) == np.arange(count), dtype=np.int32) - 1)[parent]
        sections = _widest_sections(*seams, merged, groups.section)
        seams, names = seams.renamed(merged, cloud.threads), merged[names]
        totals = np.column_stack([np.bincount(merged, column) for column in groups.totals.T])
        peaks = _peaks(cloud, totals, _inner_sums(seams, len(totals)))
        groups = _Groups(totals, _keep_greatest(peaks, merged, groups.peak), sections)


def _moving(cloud: Cloud, groups: _Groups, seams: Seams, highest: Ints, settings: Settings) -> Ints:
    """The groups that have a seam which is no valley to them."""

    def stand_out(own: Ints, seam: Ints) -> Bools:
        return _evidence(cloud, groups, own, seams.sums[seam], settings) > 0

    # Most groups fail at their highest seam, which spares testing their others.
    bordered = np.flatnonzero(highest >= 0)
    stands = np.zeros(len(highest), bool)
    stands[bordered] = stand_out(bordered, highest[bordered])
    stands &= groups.totals[:, 0] >= settings.min_cluster_size
    for own, other in ((seams.first, seams.second), (seams.second, seams.first)):
        seam = np.flatnonzero(stands[own] & (own != other))
        stands[own[seam][~stand_out(own[seam], seam)]] = False
    return bordered[~stands[bordered]]


def _evidence(cloud: Cloud, groups: _Groups, own: Ints, sums: Floats, settings: Settings) -> Floats:
    """Nats, net of cost, that each seam is lower or narrower than the group on one side of it."""
    _, peak, points, dimension = groups.peak[own].T
    sensitivity, section = settings.sensitivity, groups.section[own]
    level = np.maximum(_level(sums), sums[:, 3])
    margin = DEPTH_MARGIN * (1 + 1 / dimension) / sensitivity**0.5
    depth = (peak - level) * dimension / cloud.dimension - margin
    # The level rests on a seam's higher links. If log density has variance v along the seam, they
    # are a share exp(-3v) of those that carry its flux; and the gap taken here is v / 2.
    higher = np.exp(-6 * np.abs(_level(sums) - np.log(sums[:, 1] / sums[:, 0])))
    variance = 1 / (points + PRIOR_POINTS) + 1 / (higher * _bundles(cloud, sums) + PRIOR_POINTS)
    evidence = depth * np.abs(depth) / (2 * variance)
    if "necks" not in settings.without:
        width, flux = _bundles(cloud, section), sums[:, 0] / section[:, 0]
        narrower = shortfall(flux * width, width, NECK_RATIO ** (sensitivity**-0.5))
        evidence += narrower * np.clip(2 * (dimension - 1), 0, 1)  # A curve has no width to lose.
    return evidence * sensitivity - _cost(cloud, points) * cloud.redundancy


def _cost(cloud: Cloud, points: Floats) -> Floats:
    """Nats to say which of all groups of this size is meant.

    Groups overlap, so there are more of them than n / size. The factors are calibrated to leave
    structureless data whole, from hundreds to millions of points.
    """
    return np.maximum(1, 1.5 * np.log(len(cloud) / points / 5))


def _level(sums: Floats) -> Floats:
    """The log density of the higher links of seams."""
    return sums[:, 2] / sums[:, 1]


def _bundles(cloud: Cloud, sums: Floats) -> Floats:
    return sums[:, 0] ** 2 / sums[:, 1] / _bundle(cloud)


def _bundle(cloud: Cloud) -> float:
    """How many links count as one: those of the points near a seam cross it together."""
    return (cloud.links / 6) ** 2


def _inner_sums(seams: Seams, count: int) -> Floats:
    """Sums over the links within each group; one without any gets a link of no density."""
    inner = np.tile([1e-100, 1e-200, -1e-197, -np.inf], (count, 1))
    within = np.flatnonzero(seams.first == seams.second)
    inner[seams.first[within]] = seams.sums[within]
    return inner


def _peaks(cloud: Cloud, totals: Floats, inner: Floats) -> Floats:
    _, density, squares, spread, fourth = totals.T
    level, points = _level(inner), squares**2 / fourth
    measured = density / np.maximum(spread, 1e-9 * density)
    dimension = (points * measured + PRIOR_POINTS * cloud.dimension) / (points + PRIOR_POINTS)
    dimension = np.minimum(dimension, 2 * cloud.dimension)
    slack = np.sqrt(2 * _cost(cloud, points) / (points + PRIOR_POINTS))
    return np.column_stack([level - slack * cloud.dimension / dimension, level, points, dimension])


@kernel
def _totals(patches: Ints, count: int, weights: Floats, density: Floats, spread: Floats) -> Floats:
    totals = np.zeros((count, 5))
    for point, patch in enumerate(patches):
        p = density[point]
        for column, value in enumerate((weights[point], p, p * p, p * spread[point], p**4)):
            totals[patch, column] += value
    return totals


@kernel
def _highest_seams(first: Ints, second: Ints, sums: Floats, count: int, bundle: float) -> Ints:
    """Each group's highest seam, or -1. One of few links may be high by chance, and is docked.

    Also notes the level that each seam surely reaches, before lower stretches join and dilute it.
    """
    highest, heights = np.full(count, -1), np.full(count, -np.inf)
    for seam in range(len(first)):
        if first[seam] != second[seam]:
            level, links = sums[seam, 2] / sums[seam, 1], sums[seam, 0] ** 2 / sums[seam, 1]
            sums[seam, 3] = max(sums[seam, 3], level - 1 / np.sqrt(links / bundle + PRIOR_POINTS))
            height = max(level - 1 / np.sqrt(links), sums[seam, 3])
            for group in (first[seam], second[seam]):
                if height > heights[group]:
                    highest[group], heights[group] = seam, height
    return highest


@kernel
def _widest_sections(
    first: Ints, second: Ints, sums: Floats, merged: Ints, sections: Floats
) -> Floats:
    """For each merged group, the widest of its parts' sections and of the seams between them."""
    widest = np.zeros((merged.max() + 1, 4))
    for seam in range(len(first)):
        if first[seam] != second[seam] and merged[first[seam]] == merged[second[seam]]:
            _keep_greater(widest, merged[first[seam]], sums, seam)
    return _keep_greatest(widest, merged, sections)


@kernel
def _keep_greatest(rows: Floats, merged: Ints, earlier: Floats) -> Floats:
    """Replace each merged group's row by that of a part, if the part's starts higher."""
    for part, group in enumerate(merged):
        _keep_greater(rows, group, earlier, part)
    return rows


@kernel(inline="always")
def _keep_greater(rows: Floats, row: int, others: Floats, other: int) -> None:
    if others[other, 0] > rows[row, 0]:
        for column in range(rows.shape[1]):
            rows[row, column] = others[other, column]

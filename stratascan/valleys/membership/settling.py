"""Which cluster each point belongs to, if any: the tree's ragged borders, redrawn.

Every point has a nearest cluster, and a *belief*: the chance that it is not background.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.core.union_find import find
from stratascan.neighbors.ordering import gather, sort_by
from stratascan.valleys.choosing.nodes import Forecast
from stratascan.valleys.choosing.passes import owners_of
from stratascan.valleys.cloud import BLOCK, CLOSE, SCALE_NAMES, Cloud
from stratascan.valleys.membership.features import Pass, Start
from stratascan.valleys.merging.groups import FLUX
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table, chance

# From the features of points and of a cluster for each, to the log odds that the point is that
# cluster's, and that it is background.
Judge = Callable[[Table, Ints, Ints], Floats]
PASSES = 3
# A point stays in its cluster while that is this likely against background: a small cluster loses
# more F1 by a point missed than by one too many.
_BENEFIT = 0.55
_SETTLED = 0.985  # A point this sure of its place is not judged again.
_CASES = 8192  # Points that a thread judges at a time.
_WORTH_PROBING = 40  # Points to a patch, from which a few of them may speak for the rest.


class Membership(NamedTuple):
    """For each point. A cluster of -1 is for a point that no path of links joins to any."""

    clusters: Ints
    beliefs: Floats
    chances: Floats  # Of being its cluster's.

    @property
    def labels(self) -> Ints:
        return np.where(self.chances > _BENEFIT * (1 - self.beliefs), self.clusters, -1)


def nearest_clusters(tree: MergeTree, chosen: Ints, threads: int = 1) -> Membership:
    """Chosen nodes keep their points, and spread to other patches across the strongest seams."""
    owners, seams = owners_of(tree.children, chosen)[: tree.leaves], tree.neighbors
    order = sort_by(-seams.sums[:, FLUX].view(np.int32))[0]  # Positive floats rank as their bits.
    clusters, parent = owners.copy(), np.arange(tree.leaves, dtype=np.int32)
    _flood(clusters, parent, seams.first[order], seams.second[order])
    beliefs = gather((owners >= 0).astype(np.float32), tree.patches, threads)
    return Membership(gather(clusters, tree.patches, threads), beliefs, beliefs.copy())


def settle(
    cloud: Cloud, tree: MergeTree, forecast: Forecast, chosen: Ints, judge: Judge
) -> Membership:
    """Judge each point against its two likeliest clusters, a few times over."""
    state = nearest_clusters(tree, chosen, cloud.threads)
    if len(chosen) == 0:
        return state
    owners = gather(owners_of(tree.children, chosen), tree.patches, cloud.threads)
    start = Start.of(cloud, tree, forecast, chosen, owners)
    for step in range(PASSES):
        before = Pass(cloud, start, state.clusters, state.beliefs, step)
        state = Membership(state.clusters.copy(), state.beliefs.copy(), state.chances)
        judge_points = partial(_judge, before, judge, state, cloud.threads)
        if step == 0 and len(cloud) >= _WORTH_PROBING * tree.leaves:
            doubtful = _left_in_doubt(cloud, tree, owners, state, judge_points)
        elif step == 0:
            doubtful = np.flatnonzero(state.clusters >= 0).astype(np.int32)
        doubtful = judge_points(doubtful)
        if len(doubtful) == 0:
            break
    return state


def _judge(before: Pass, judge: Judge, state: Membership, threads: int, asked: Ints) -> Ints:
    """Write verdicts on the ``asked`` points into ``state``, and return those still in doubt."""

    def judge_block(first: int, stop: int) -> Ints:
        own = asked[first:stop]
        table, points, clusters = before.cases(own)
        _keep_best(points, clusters, chance(judge(table, points, clusters)), *state)
        return own[np.maximum(state.chances.take(own), 1 - state.beliefs.take(own)) < _SETTLED]

    return np.concatenate([asked[:0], *map_blocks(judge_block, len(asked), _CASES, threads)])


def _left_in_doubt(
    cloud: Cloud,
    tree: MergeTree,
    owners: Ints,
    state: Membership,
    judge_points: Callable[[Ints], Ints],
) -> Ints:
    """Judge the densest and the sparsest points of each patch. If those are all sure to stay as
    the tree had them, so are the others, but for any that has a close link across a border."""
    probes = _extremes(cloud.levels, tree.patches, tree.leaves, cloud.threads)
    reached = state.clusters[probes[:, 0]] >= 0
    judge_points(np.unique(probes[reached]))
    own = owners[probes]
    staying = np.where(
        own < 0, 1 - state.beliefs[probes], state.chances[probes] * (state.clusters[probes] == own)
    )
    calm = staying.min(axis=1) >= _SETTLED
    verdicts = state.beliefs[probes].mean(axis=1), state.chances[probes].mean(axis=1)

    def spread(start: int, stop: int) -> Ints:
        doubtful, ends = np.empty(stop - start, np.int32), cloud.links.ends
        arrays = ends, tree.patches, owners, calm, *verdicts, state, doubtful
        return doubtful[: _spread_calm(start, stop, *arrays)]

    return np.concatenate(map_blocks(spread, len(cloud), BLOCK, cloud.threads))


def _extremes(levels: Floats, patches: Ints, count: int, threads: int = 1) -> Ints:
    """For each patch, its first points of least and of greatest level at each scale."""

    def search(start: int, stop: int) -> tuple[Floats, Ints]:
        points = np.zeros((count, 2 * levels.shape[1]), np.int32)
        records = np.full(points.shape, np.inf, np.float32)
        _break_records(levels[start:stop], patches[start:stop], records, points)
        return records, points + np.int32(start)

    parts = map_blocks(search, len(levels), max(4 * BLOCK, -(-len(levels) // threads)), threads)
    records, points = map(np.array, zip(*parts, strict=True))
    return np.take_along_axis(points, records.argmin(axis=0, keepdims=True), 0)[0]


@kernel(_nrt=False)
def _break_records(levels: Floats, patches: Ints, records: Floats, points: Ints) -> None:
    for point in range(len(levels)):
        patch = np.uint32(patches[point])
        for place in range(2 * len(SCALE_NAMES)):
            value = levels[point, place // 2] * np.float32(1 - place % 2 * 2)
            if value < records[patch, place]:
                records[patch, place], points[patch, place] = value, point


@kernel(_nrt=False)
def _spread_calm(
    start: int,
    stop: int,
    ends: Ints,
    patches: Ints,
    owners: Ints,
    calm: Bools,
    patch_beliefs: Floats,
    patch_chances: Floats,
    state: Membership,
    doubtful: Ints,
) -> int:
    """Give the inner points of calm patches their patch's verdict; list and count the others."""
    (clusters, beliefs, chances), count = state, 0
    for point in range(start, stop):
        patch, crossing = patches[point], False
        for slot in range(min(CLOSE, ends.shape[1])):
            crossing |= owners[np.uint32(ends[point, slot])] != owners[point]
        if calm[patch] and not crossing:
            beliefs[point], chances[point] = patch_beliefs[patch], patch_chances[patch]
        elif clusters[point] >= 0:
            doubtful[count] = point
            count += 1
    return count


@kernel(_nrt=False)
def _keep_best(
    points: Ints,
    candidates: Ints,
    verdicts: Floats,
    clusters: Ints,
    beliefs: Floats,
    chances: Floats,
) -> None:
    for case in range(len(points)):
        point = points[case]
        if case == 0 or points[case - 1] != point or verdicts[0, case] > chances[point]:
            clusters[point], chances[point] = candidates[case], verdicts[0, case]
            beliefs[point] = 1 - verdicts[1, case]


@kernel(_nrt=False)
def _flood(owners: Ints, parent: Ints, first: Ints, second: Ints) -> None:
    """Join patches pair by pair, but never two that have owners."""
    for pair in range(len(first)):
        one, other = find(parent, first[pair]), find(parent, second[pair])
        if owners[one] < 0:
            parent[one] = other
        elif owners[other] < 0:
            parent[other] = one
    for patch in range(len(owners)):
        owners[patch] = owners[find(parent, patch)]

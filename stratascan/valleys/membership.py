"""Which cluster each point belongs to, if any: the tree's ragged borders, redrawn.

Every point has a nearest cluster, and a *belief*: the chance that it is not background.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.core.union_find import find
from stratascan.valleys.choice import owners_of
from stratascan.valleys.cloud import CLOSE, FAR, MIDDLE, NEAR, Cloud, Links, is_mutual, squash
from stratascan.valleys.gaussians import AROUND, SCATTER, Gaussians, fit_gaussians
from stratascan.valleys.merging.groups import FLUX
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.nodes import Forecast
from stratascan.valleys.rules import Table, chance

# From the features of points and of a cluster for each, to the log odds that the point is that
# cluster's, and that it is background.
Judge = Callable[[Table, Ints, Ints], Floats]
PASSES = 3
# A point stays in its cluster while that is this likely against background: a small cluster loses
# more F1 by a point missed than by one too many.
_BENEFIT = 0.55
_SETTLED = 0.985  # A point this sure of its place is not judged again.
# The columns of what a point's links say of a cluster, and of the point itself.
_VOTES, _CLOSE_VOTES, _RIVAL_VOTES, _BELIEF, _CLOSE_BELIEF, _MUTUAL, _AROUND, _DENSEST = range(8)


class Membership(NamedTuple):
    """For each point. A cluster of -1 is for a point that no path of links joins to any."""

    clusters: Ints
    beliefs: Floats
    chances: Floats  # Of being its cluster's.

    @property
    def labels(self) -> Ints:
        return np.where(self.chances > _BENEFIT * (1 - self.beliefs), self.clusters, -1)


def nearest_clusters(tree: MergeTree, chosen: Ints) -> Membership:
    """Chosen nodes keep their points, and spread to other patches across the strongest seams."""
    owners, seams = owners_of(tree.children, chosen)[: tree.leaves], tree.neighbors
    order = np.argsort(-seams.sums[:, FLUX], kind="stable")
    clusters = _flood(owners, seams.first[order], seams.second[order])
    beliefs = (owners >= 0).astype(np.float32)[tree.patches]
    return Membership(clusters[tree.patches], beliefs, beliefs.copy())


def settle(
    cloud: Cloud, tree: MergeTree, forecast: Forecast, chosen: Ints, judge: Judge
) -> Membership:
    """Judge each point against its two likeliest clusters, a few times over."""
    state = nearest_clusters(tree, chosen)
    if len(chosen) == 0:
        return state
    start = _Start.of(cloud, tree, forecast, chosen, state)
    doubtful = np.flatnonzero(state.clusters >= 0).astype(np.int32)
    for step in range(PASSES):
        state = _judge_again(cloud, start, state, doubtful, step, judge)
        sureness = np.maximum(state.chances, 1 - state.beliefs)[doubtful]
        doubtful = doubtful[sureness < _SETTLED]
        if len(doubtful) == 0:
            break
    return state


@dataclass(frozen=True, eq=False)
class _Start:
    """What the tree said. It stays as it was, so that no cluster can creep into the background."""

    owners: Ints  # Of each point: the chosen node that holds it, or -1.
    patches: Ints
    patch_backgrounds: Floats
    densities: Floats  # The mean log density in each chosen node and, last, outside them all.
    of_clusters: dict[str, Array]

    @classmethod
    def of(
        cls, cloud: Cloud, tree: MergeTree, forecast: Forecast, chosen: Ints, state: Membership
    ) -> "_Start":
        owners, count = np.where(state.beliefs > 0, state.clusters, -1), len(chosen)
        density = _density(cloud, slice(None))
        totals, sizes = (np.bincount(owners + 1, values, count + 1) for values in (density, None))
        outside = (totals[0] + density.min()) / (sizes[0] + 1)
        densities = np.append(totals[1:] / sizes[1:], outside).astype(np.float32)
        nodes = tree.nodes.take(chosen).named()
        features = {name: nodes[name] for name in ("size", "share", "leak", "far_rim", "peak")}
        features |= {name: np.log(v[chosen] + 0.02) for name, v in forecast._asdict().items()}
        of_clusters = {f"node_{name}": values for name, values in features.items()} | {
            "clusters": np.full(count, np.log(count)),
            "background_in_all": np.full(count, np.log(forecast.background[-1] + 0.02)),
            "unchosen_share": np.full(count, np.log(sizes[0] / len(cloud) + 0.01)),
        }
        backgrounds = _inherited(tree.children, tree.counts, forecast.background)
        return cls(owners, tree.patches, backgrounds.astype(np.float32), densities, of_clusters)


def _density(cloud: Cloud, points: Ints | slice) -> Floats:
    return cloud.levels[points, FAR] * np.float32(-cloud.dimension)


def _judge_again(
    cloud: Cloud, start: _Start, state: Membership, doubtful: Ints, step: int, judge: Judge
) -> Membership:
    shapes = fit_gaussians(cloud, state.clusters, state.beliefs, len(start.densities) - 1)
    of_clusters = Table.of(start.of_clusters | _cluster_features(cloud, shapes))
    after = Membership(state.clusters.copy(), state.beliefs.copy(), state.chances.copy())

    def judge_block(first: int, stop: int) -> None:
        points, clusters, rivals, tallies = _candidates(
            cloud.links, cloud.levels, state.clusters, state.beliefs, doubtful[first:stop]
        )
        owners, density = start.owners[points], _density(cloud, points)
        features = _point_features(cloud, shapes, points, clusters, rivals, tallies) | {
            "pass": np.full(len(points), step),
            "in_node": owners == clusters,
            "in_no_node": owners < 0,
            "patch_background": start.patch_backgrounds[start.patches[points]],
            "belief": state.beliefs[points],
            "under_node": squash(density - start.densities[clusters]),
            "over_unchosen": squash(density - start.densities[-1]),
        }
        table = Table.of(features).join(of_clusters.take(clusters))
        _keep_best(points, clusters, chance(judge(table, points, clusters)), *after)

    map_blocks(judge_block, len(doubtful), 2048, cloud.threads)
    return after


def outcome_features(
    tree: MergeTree, forecast: Forecast, chosen: Ints, state: Membership, labels: Ints
) -> Table:
    """What the confidence rule knows about each cluster once its points are settled."""

    def total(clusters: Ints, values: Array | None = None) -> Floats:
        return np.bincount(clusters + 1, values, len(chosen) + 1)[1:] + 0.5

    counts = total(labels)
    features = tree.nodes.take(chosen).named()
    features |= {name: values[chosen] for name, values in forecast._asdict().items()}
    return Table.of(
        features
        | {
            "clusters": np.full(len(chosen), np.log(len(chosen))),
            "mean_match": np.full(len(chosen), forecast.match[chosen].mean()),
            "growth": np.log(counts / tree.counts[chosen]),
            "doubt": np.log(1.003 - total(labels, state.chances) / counts),
            "missed": np.log(total(state.clusters, state.chances) / total(labels, state.chances)),
            "relative_size": np.log(counts) - np.log(counts).mean(),
        }
    )


def _cluster_features(cloud: Cloud, shapes: Gaussians) -> dict[str, Array]:
    return {
        "radius_scatter": np.log(shapes.radius_scatters),
        "level_scatter": np.log(cloud.dimension * shapes.levels[:, SCATTER] + 0.05),
        "contrast": squash(cloud.dimension * (shapes.levels[:, AROUND] - shapes.levels[:, FAR])),
        "believed": np.log(shapes.believed + 0.01),
    }


def _point_features(
    cloud: Cloud, shapes: Gaussians, points: Ints, clusters: Ints, rivals: Ints, tallies: Floats
) -> dict[str, Array]:
    nats = np.float32(cloud.dimension)
    levels, usual = cloud.levels[points].T, shapes.levels[clusters].T
    whitened, plain = shapes.squared_distances(cloud.view, points, clusters)
    rival_whitened, rival_plain = shapes.squared_distances(cloud.view, points, rivals)
    contested = rivals >= 0
    odds = (
        shapes.log_heights[clusters] - shapes.log_heights[rivals] + (rival_whitened - whitened) / 2
    )
    radius = np.log(whitened) / 2 - shapes.radii[clusters]
    return {
        "votes": tallies[_VOTES],
        "close_votes": tallies[_CLOSE_VOTES],
        "rival_votes": tallies[_RIVAL_VOTES],
        "belief_around": tallies[_BELIEF],
        "close_belief": tallies[_CLOSE_BELIEF],
        "mutual": tallies[_MUTUAL],
        "contested": contested,
        "gaussian_odds": squash(odds) * contested,
        "nearer": squash(4 * np.log(rival_plain / plain)) * contested,
        "radius": squash(radius),
        "radius_score": squash(radius / shapes.radius_scatters[clusters]),
        "plain_radius": squash(np.log(plain) / 2 - shapes.plain_radii[clusters]),
        "near_level": squash(nats * (levels[NEAR] - usual[NEAR])),
        "middle_level": squash(nats * (levels[MIDDLE] - usual[MIDDLE])),
        "far_level": squash(nats * (levels[FAR] - usual[FAR])),
        "radius_ratio": squash(levels[MIDDLE] - usual[MIDDLE]),
        "over_surroundings": squash(nats * (usual[AROUND] - levels[FAR])),
        "level": squash(nats * levels[FAR]),
        "growth": squash(nats * (levels[FAR] - levels[NEAR])),
        "over_neighbors": squash(nats * (tallies[_AROUND] - levels[MIDDLE])),
        "under_densest": squash(nats * (levels[MIDDLE] - tallies[_DENSEST])),
        "weight": squash(np.log(cloud.weights[points])),
    }


@kernel
def _candidates(
    links: Links, levels: Floats, nearest: Ints, beliefs: Floats, points: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Each point with its own cluster and, if its links reach another, with that one too."""
    ends, overlaps, strengths = links.ends, links.overlaps, links.strengths
    linked = overlaps.shape[1]
    cases = np.empty((3, 2 * len(points)), np.int32)
    tallies, count = np.empty((_DENSEST + 1, 2 * len(points)), np.float32), 0
    others, pulls = np.empty(linked, np.int32), np.empty(linked, np.float32)
    for point in points:
        own, total, belief, close_belief = nearest[point], 0.0, 0.0, 0.0
        votes, close_votes, mutual, around, densest, foreign = 0.0, 0, 0, 0.0, np.inf, 0
        for slot in range(linked):
            end, overlap = np.uint32(ends[point, slot]), overlaps[point, slot]
            strength = strengths[slot, overlap]
            total += strength
            belief += strength * beliefs[end]
            close_belief += beliefs[end] * (slot < CLOSE)
            mutual += is_mutual(overlap)
            around += levels[end, MIDDLE]
            densest = min(densest, levels[end, MIDDLE])
            if nearest[end] == own:
                votes += strength * beliefs[end]
                close_votes += slot < CLOSE
            elif nearest[end] >= 0:
                others[foreign], pulls[foreign] = nearest[end], strength * (beliefs[end] + 0.01)
                foreign += 1
        rival, rival_votes, rival_close = -1, 0.0, 0
        for place in range(foreign):
            pull = 0.0
            for other in range(place, foreign):
                pull += pulls[other] * (others[other] == others[place])
            if pull > rival_votes:
                rival, rival_votes = others[place], pull
        for slot in range(min(CLOSE, linked) * (rival >= 0)):
            rival_close += nearest[ends[point, slot]] == rival
        for _ in range(1 + (rival >= 0)):
            cases[0, count], cases[1, count], cases[2, count] = point, own, rival
            tallies[_VOTES, count], tallies[_RIVAL_VOTES, count] = (
                votes / total,
                rival_votes / total,
            )
            tallies[_CLOSE_VOTES, count] = close_votes / CLOSE
            tallies[_BELIEF, count], tallies[_CLOSE_BELIEF, count] = (
                belief / total,
                close_belief / CLOSE,
            )
            tallies[_MUTUAL, count], tallies[_AROUND, count] = mutual / linked, around / linked
            tallies[_DENSEST, count] = densest
            own, rival, votes, rival_votes, close_votes = (
                rival,
                own,
                rival_votes,
                votes,
                rival_close,
            )
            count += 1
    return cases[0, :count], cases[1, :count], cases[2, :count], tallies[:, :count]


@kernel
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


@kernel
def _flood(owners: Ints, first: Ints, second: Ints) -> Ints:
    """Join patches pair by pair, but never two that have owners."""
    parent, owners = np.arange(len(owners), dtype=np.int32), owners.copy()
    for pair in range(len(first)):
        one, other = find(parent, first[pair]), find(parent, second[pair])
        if owners[one] < 0:
            parent[one] = other
        elif owners[other] < 0:
            parent[other] = one
    for patch in range(len(owners)):
        owners[patch] = owners[find(parent, patch)]
    return owners


@kernel
def _inherited(children: Ints, counts: Floats, values: Floats) -> Floats:
    """For each node, a mean of its value and those of its ancestors, the nearer the weightier."""
    leaves, means = len(children) + 1, values.copy()
    for merge in range(len(children) - 1, -1, -1):
        for child in children[merge]:
            kept = np.sqrt(counts[child] / counts[leaves + merge])
            means[child] = kept * means[leaves + merge] + (1 - kept) * values[child]
    return means

"""What the member rule knows about a point, and about a cluster that it may belong to."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors.ordering import totals_by
from stratascan.valleys.choosing.nodes import Forecast
from stratascan.valleys.cloud import CLOSE, FAR, MIDDLE, NEAR, Cloud, Links, is_mutual, squash
from stratascan.valleys.membership.gaussians import AROUND, SCATTER, Gaussians, fit_gaussians
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table

# The columns of what a point's links say of a cluster, and of the point itself.
_VOTES, _CLOSE_VOTES, _RIVAL_VOTES, _BELIEF, _CLOSE_BELIEF, _MUTUAL, _AROUND, _DENSEST = range(8)


@dataclass(frozen=True, eq=False)
class Start:
    """What the tree said. It stays as it was, so that no cluster can creep into the background."""

    owners: Ints  # Of each point: the chosen node that holds it, or -1.
    patches: Ints
    patch_backgrounds: Floats
    densities: Floats  # The mean log density in each chosen node and, last, outside them all.
    of_clusters: dict[str, Array]

    @classmethod
    def of(
        cls, cloud: Cloud, tree: MergeTree, forecast: Forecast, chosen: Ints, owners: Ints
    ) -> Start:
        count, density = len(chosen), _density(cloud, cloud.levels.T)
        totals = totals_by(owners, count, density, cloud.threads)
        sizes = np.append(tree.counts[chosen], len(cloud) - tree.counts[chosen].sum())
        outside = (totals[-1] + density.min()) / (sizes[-1] + 1)
        densities = np.append(totals[:-1] / sizes[:-1], outside).astype(np.float32)
        nodes = tree.nodes.take(chosen).named()
        features = {name: nodes[name] for name in ("size", "share", "leak", "far_rim", "peak")}
        features |= {name: np.log(v[chosen] + 0.02) for name, v in forecast._asdict().items()}
        of_clusters = {f"node_{name}": values for name, values in features.items()} | {
            "clusters": np.full(count, tree.log_in_a_window(count)),
            "background_in_all": np.full(count, np.log(forecast.background[-1] + 0.02)),
            "unchosen_share": np.full(count, np.log(sizes[-1] / len(cloud) + 0.01)),
        }
        backgrounds = forecast.background.copy()
        _inherit(tree.children, tree.counts, backgrounds)
        return cls(owners, tree.patches, backgrounds.astype(np.float32), densities, of_clusters)


def _density(cloud: Cloud, levels: Floats) -> Floats:
    return levels[FAR] * np.float32(-cloud.dimension)


class Pass:
    """The clusters as they stand before one pass over the points."""

    def __init__(
        self, cloud: Cloud, start: Start, nearest: Ints, beliefs: Floats, step: int
    ) -> None:
        self._cloud, self._start, self._step = cloud, start, step
        self._nearest, self._beliefs = nearest, beliefs
        self._shapes = fit_gaussians(cloud, nearest, beliefs, len(start.densities) - 1)
        self._of_clusters = Table.of(start.of_clusters | _cluster_features(cloud, self._shapes))

    def cases(self, asked: Ints) -> tuple[Table, Ints, Ints]:
        """The features, the point and the cluster of one or two cases for each point."""
        cloud, start = self._cloud, self._start
        points, clusters, rivals, tallies = _candidates(
            cloud.links, cloud.levels, self._nearest, self._beliefs, asked
        )
        levels = cloud.levels.take(points, axis=0).T.copy()
        owners, density = start.owners.take(points), _density(cloud, levels)
        features = _point_features(cloud, self._shapes, points, levels, clusters, rivals, tallies)
        features |= {
            "pass": np.full(len(points), self._step),
            "in_node": owners == clusters,
            "in_no_node": owners < 0,
            "patch_background": start.patch_backgrounds.take(start.patches.take(points)),
            "belief": self._beliefs.take(points),
            "under_node": squash(density - start.densities.take(clusters)),
            "over_unchosen": squash(density - start.densities[-1]),
        }
        return Table.of(features).join(self._of_clusters.take(clusters)), points, clusters


def _cluster_features(cloud: Cloud, shapes: Gaussians) -> dict[str, Array]:
    return {
        "radius_scatter": np.log(shapes.radius_scatters),
        "level_scatter": np.log(cloud.dimension * shapes.levels[:, SCATTER] + 0.05),
        "contrast": squash(cloud.dimension * (shapes.levels[:, AROUND] - shapes.levels[:, FAR])),
        "believed": np.log(shapes.believed + 0.01),
    }


def _point_features(
    cloud: Cloud,
    shapes: Gaussians,
    points: Ints,
    levels: Floats,
    clusters: Ints,
    rivals: Ints,
    tallies: Floats,
) -> dict[str, Array]:
    nats = np.float32(cloud.dimension)
    described = [shapes.log_heights, shapes.radii, shapes.radius_scatters, shapes.plain_radii]
    *usual, height, usual_radius, scatter, plain_radius = np.vstack(
        [shapes.levels.T, *described]
    ).take(clusters, axis=1)
    whitened, plain = shapes.squared_distances(cloud.view, points, clusters)
    rival_whitened, rival_plain = shapes.squared_distances(cloud.view, points, rivals)
    contested = rivals >= 0
    odds = height - shapes.log_heights.take(rivals) + (rival_whitened - whitened) / 2
    radius = np.log(whitened) / 2 - usual_radius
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
        "radius_score": squash(radius / scatter),
        "plain_radius": squash(np.log(plain) / 2 - plain_radius),
        "near_level": squash(nats * (levels[NEAR] - usual[NEAR])),
        "middle_level": squash(nats * (levels[MIDDLE] - usual[MIDDLE])),
        "far_level": squash(nats * (levels[FAR] - usual[FAR])),
        "radius_ratio": squash(levels[MIDDLE] - usual[MIDDLE]),
        "over_surroundings": squash(nats * (usual[AROUND] - levels[FAR])),
        "level": squash(nats * levels[FAR]),
        "growth": squash(nats * (levels[FAR] - levels[NEAR])),
        "over_neighbors": squash(nats * (tallies[_AROUND] - levels[MIDDLE])),
        "under_densest": squash(nats * (levels[MIDDLE] - tallies[_DENSEST])),
        "weight": squash(np.log(cloud.weights.take(points))),
    }


def _candidates(
    links: Links, levels: Floats, nearest: Ints, beliefs: Floats, points: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Each point with its own cluster and, if its links reach another, with that one too."""
    cases = np.empty((3, 2 * len(points)), np.int32)
    tallies = np.empty((_DENSEST + 1, 2 * len(points)), np.float32)
    linked = links.overlaps.shape[1]
    others, pulls = np.empty(linked, np.int32), np.empty(linked, np.float32)
    count = _tally(links, levels, nearest, beliefs, points, others, pulls, cases, tallies)
    return cases[0, :count], cases[1, :count], cases[2, :count], tallies[:, :count]


@kernel(_nrt=False)
def _tally(
    links: Links,
    levels: Floats,
    nearest: Ints,
    beliefs: Floats,
    points: Ints,
    others: Ints,
    pulls: Floats,
    cases: Ints,
    tallies: Floats,
) -> int:
    ends, overlaps, strengths = links.ends, links.overlaps, links.strengths
    linked, count = overlaps.shape[1], 0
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
    return count


@kernel(_nrt=False)
def _inherit(children: Ints, counts: Floats, values: Floats) -> None:
    """Mix each node's value with those of its ancestors, the nearer the weightier."""
    leaves = len(children) + 1
    for merge in range(len(children) - 1, -1, -1):
        for child in children[merge]:
            kept = np.sqrt(counts[child] / counts[leaves + merge])
            values[child] = kept * values[leaves + merge] + (1 - kept) * values[child]

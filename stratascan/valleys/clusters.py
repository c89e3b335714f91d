"""The final labels of the points, and what is reported about each cluster."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.core.threads import map_blocks
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import gather, members_of, spread_over, totals_by
from stratascan.valleys.choosing.passes import owners_of
from stratascan.valleys.cloud import BLOCK, Cloud
from stratascan.valleys.membership.settling import Membership
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.settings import Settings

STRATA = ("core", "border", "background")


@dataclass(frozen=True, eq=False)
class Clusters:
    """The first three are for each point, and the rest for each cluster, largest first."""

    labels: Ints
    probabilities: Floats
    strata: Ints
    nodes: Ints
    confidence: Floats
    evidence: Floats
    reach: Floats  # How far from its points a new point may lie and still belong to the cluster.


def final_labels(
    cloud: Cloud, tree: MergeTree, chosen: Ints, state: Membership, settings: Settings
) -> Ints:
    """Positions in ``chosen``, or -1, within what the settings ask of sizes and background."""
    labels = state.labels if settings.background else state.clusters.copy()
    least = max(settings.least_mass(cloud.unit_weight), 1e-30)
    restored = np.zeros(len(chosen) + 1, np.bool_)
    while True:
        masses = totals_by(labels, len(chosen), cloud.weights, cloud.threads)[:-1]
        if settings.n_clusters is None and settings.background:
            # The last few points of a node that all the others left are no cluster.
            kept = masses >= np.maximum(least, np.minimum(5, tree.masses[chosen] / 2))
            return (
                labels
                if kept.all()
                else np.where(np.append(kept, False)[labels], labels, BACKGROUND)
            )
        short = (masses < least) & ~restored[:-1]
        if not short.any():
            return labels if settings.background else _label_all(cloud, labels)
        restored[:-1] |= short  # They take back their nodes' points.
        owners = owners_of(tree.children, chosen)[tree.patches]
        labels = np.where(restored[owners], owners, labels)


def describe(
    cloud: Cloud, labels: Ints, chances: Floats, nodes: Ints, confidence: Floats, bounded: bool
) -> Clusters:
    """Number the clusters that have points by decreasing weight, and measure each."""
    masses = totals_by(labels, len(nodes), cloud.weights, cloud.threads)[:-1]
    order = np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)]
    names = np.full(len(nodes) + 1, BACKGROUND, np.int32)
    names[order] = np.arange(len(order))
    labels, density = gather(names, labels, cloud.threads), cloud.log_density()
    strata = np.full(len(cloud), STRATA.index("background"), np.int8)
    groups, links = members_of(labels, cloud.threads), cloud.links

    def measure(cluster: int, _: int) -> tuple[float, float]:
        members = groups[cluster]
        own, sample = density[members], members[spread_over(len(members), BLOCK // 4)]
        strata[members] = np.where(own < np.median(density[sample]), STRATA.index("border"), 0)
        ends = links.ends[sample, : links.overlaps.shape[1]]
        rows, slots = np.nonzero(labels.take(ends) != cluster)
        rim = np.minimum(density[sample[rows]], density[ends[rows, slots]])
        height = np.maximum(own - (_top(rim) if len(rim) else own.min()), 0)
        # The Poisson log likelihood ratio of the measured densities against that of the rim.
        evidence = ((height + np.expm1(-height)) * cloud.weights[members]).sum(dtype=np.float64)
        # A small cluster's neighbour lists run on into other clusters: read only their start.
        last = min(links.lengths.shape[1], len(members) // 2) - 1
        reach = links.lengths[members, last].max() if last >= 0 else 0
        return evidence * cloud.unit_weight, reach if bounded else np.inf

    evidence, reach = np.reshape(map_blocks(measure, len(groups), 1, cloud.threads), (-1, 2)).T
    probabilities = np.where(labels == BACKGROUND, 0, chances)
    confidence = confidence[order].astype(np.float64)
    return Clusters(labels, probabilities, strata, nodes[order], confidence, evidence, reach)


def _top(density: Floats) -> float:
    """The mean log density, weighted by density: near the top, yet steadier than the top."""
    weights = np.exp(density - density.max(), dtype=np.float64)
    return float((weights * density).sum() / weights.sum())


def _label_all(cloud: Cloud, labels: Ints) -> Ints:
    """Give each point that has no label that of the nearest point that has one."""
    rest = labels == BACKGROUND
    if rest.any():
        index = NeighborIndex(cloud.view[~rest], n_jobs=cloud.threads)
        labels[rest] = labels[~rest][index.rows[index.query(cloud.view[rest], 1).indices[:, 0]]]
    return labels

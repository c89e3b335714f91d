"""The stages in order, from basins to labelled points."""

from dataclasses import dataclass, replace

import numpy as np

from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import members_of
from stratascan.valleys.background import take_off_background
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.clumps import label_clumps
from stratascan.valleys.cuts import cut_group
from stratascan.valleys.groups import (
    crossings,
    labels_of,
    map_groups,
    thinned,
    top_level,
    vote,
)
from stratascan.valleys.mending import mend
from stratascan.valleys.settings import Settings

STRATA = ("core", "border", "background")


@dataclass(frozen=True, eq=False)
class Clusters:
    """A label, probability and stratum for each point, and evidence and reach for each cluster."""

    labels: Ints
    probabilities: Floats
    strata: Ints
    evidence: Floats
    reach: Floats  # How far from its points a new point may lie and still belong to the cluster.


def find_clusters(cloud: Cloud, basins: Ints, settings: Settings) -> Clusters:
    """Take the background off the basins, and cut what remains at further valleys."""
    foreground = take_off_background(cloud, basins, settings)
    groups = foreground.groups
    sensitivity, least = settings.sensitivity, settings.min_cluster_size
    if "cuts" not in settings.without:
        cut = map_groups(lambda g: cut_group(cloud, g, sensitivity, least), groups, cloud.threads)
        groups = [part for parts in cut for part in parts]
    if "mending" not in settings.without:
        groups = mend(cloud, groups, foreground.basins, sensitivity)
    labels, agreement = vote(cloud, labels_of(groups, len(cloud)))
    # The share of the density here that is not the background's, which is half the floor.
    probabilities = agreement * (1 - np.exp(np.minimum(foreground.floors - cloud.density, 0)) / 2)
    if "clumps" not in settings.without:
        probabilities[label_clumps(cloud, labels, sensitivity)] = 1
    labels = _by_size(labels, cloud.weights, least)
    probabilities[labels == BACKGROUND] = 0
    if settings.background:
        return _describe(cloud, labels, probabilities)
    labels = _by_size(_label_all(cloud, labels), cloud.weights, 0)
    clusters = _describe(cloud, labels, probabilities)
    return replace(clusters, reach=clusters.reach + np.inf)


def lone_points(weights: Floats, k: int, settings: Settings) -> Clusters:
    """Too few distinct points for a density: each much-copied one is a cluster, or else all are."""
    heavy = weights >= k
    labels = np.where(heavy | (not settings.background), np.arange(len(weights)), BACKGROUND)
    least = settings.min_cluster_size * settings.background
    labels = _by_size(labels * heavy.any(), weights, least)
    strata = np.where(labels == BACKGROUND, STRATA.index("background"), 0).astype(np.int8)
    nothing = np.zeros(labels.max() + 1)
    reach = nothing if settings.background else nothing + np.inf
    return Clusters(labels, (labels != BACKGROUND).astype(np.float32), strata, nothing, reach)


def _by_size(labels: Ints, weights: Floats, least: float) -> Ints:
    """Number clusters by decreasing weight; those under ``least`` become background."""
    sizes = np.bincount(labels + 1, weights)[1:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero((sizes >= least) & (sizes > 0))]
    names = np.full(len(sizes) + 1, BACKGROUND, np.int32)
    names[order] = np.arange(len(order))
    return names[labels]


def _label_all(cloud: Cloud, labels: Ints) -> Ints:
    """Give each background point the label of the nearest clustered point."""
    rest = labels == BACKGROUND
    if rest.all() or not rest.any():
        return np.maximum(labels, 0)
    index = NeighborIndex(cloud.points[~rest], n_jobs=cloud.threads)
    labels[rest] = labels[~rest][index.rows[index.query(cloud.points[rest], 1).indices[:, 0]]]
    return labels


def _describe(cloud: Cloud, labels: Ints, probabilities: Floats) -> Clusters:
    strata = np.full(len(cloud), STRATA.index("background"), np.int8)

    def describe(members: Ints) -> tuple[float, float]:
        density, sample = cloud.density[members], thinned(members)
        strata[members] = density < np.median(cloud.density[sample])
        inside, outside = crossings(cloud, labels, sample)
        rim = np.minimum(cloud.density[inside], cloud.density[outside])
        height = np.maximum(density - (top_level(rim) if len(rim) else density.min()), 0)
        # The Poisson log likelihood ratio of the measured densities against that of the rim.
        evidence = ((height + np.expm1(-height)) * cloud.weights[members]).sum()
        reach = cloud.graph.distances[members, cloud.k - 1].max()
        return evidence, reach * (len(members) > 1)

    described = map_groups(describe, members_of(labels, cloud.threads), cloud.threads)
    evidence, reach = np.array(described, np.float64).reshape(-1, 2).T
    return Clusters(labels, probabilities, strata, evidence, reach)

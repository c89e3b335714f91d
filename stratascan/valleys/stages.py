"""The stages in order: from a cloud to its tree, and from the tree to labelled points."""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.threads import serial_libraries
from stratascan.valleys import choice, membership
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.clusters import Clusters, describe, final_labels
from stratascan.valleys.merging.tree import MergeTree, grow_tree
from stratascan.valleys.nodes import Forecast, Nodes
from stratascan.valleys.rules import Rule, Rules, chance
from stratascan.valleys.settings import Settings

LEAST_CONFIDENCE = 0.12  # Once its points are settled, a cluster under this is given up.
_SEALED = 0.002  # The share of its links' strength that may leave a region that stands apart.


class Hierarchy(NamedTuple):
    """All that is needed to take clusters at any level, with no new search or merging."""

    cloud: Cloud
    tree: MergeTree
    forecast: Forecast


def merge_by_rule(cloud: Cloud, merge: Rule) -> MergeTree:
    return grow_tree(cloud, lambda seams, *_: merge(cloud.summary, seams)[0])


def build_hierarchy(cloud: Cloud, merge: Rule, node: Rule, context: Rule | None) -> Hierarchy:
    """Grow the tree, and foretell how good a cluster each of its nodes would be."""
    with serial_libraries():
        tree = merge_by_rule(cloud, merge)
        if tree.leaves == 1:  # All rows are the same.
            return Hierarchy(cloud, tree, Forecast(np.ones(1), np.ones(1), np.zeros(1)))
        nodes = Nodes.of(tree)
        forecast = choice.first_forecast(nodes, cloud.summary, node, cloud.threads)
        if context is not None:
            forecast = choice.second_forecast(
                nodes, forecast, cloud.summary, context, cloud.threads
            )
    return Hierarchy(cloud, tree, forecast)


def find_clusters(hierarchy: Hierarchy, settings: Settings, rules: Rules) -> Clusters:
    """Choose nodes, settle each point's place, and describe the clusters that result."""
    cloud, tree, forecast = hierarchy
    least, count = settings.min_cluster_size / cloud.unit_weight, settings.n_clusters
    chosen = choice.choose(
        tree, forecast, sensitivity=settings.sensitivity, least_mass=least, count=count
    )
    clusters = _settled(hierarchy, chosen, settings, rules)
    bar = LEAST_CONFIDENCE / max(settings.sensitivity, 1) ** 2
    for _ in range(2 * (count is None)):
        doubted = np.intersect1d(clusters.nodes[clusters.confidence < bar], chosen)
        if len(doubted):
            chosen = np.setdiff1d(chosen, doubted)
            clusters = _settled(hierarchy, chosen, settings, rules)
    return clusters


def _settled(hierarchy: Hierarchy, chosen: Ints, settings: Settings, rules: Rules) -> Clusters:
    cloud, tree, forecast = hierarchy
    if not settings.background and settings.n_clusters is None:
        least = settings.min_cluster_size / cloud.unit_weight
        chosen = np.append(chosen, _apart(tree, chosen, least))
    confidence: Floats = np.ones(len(chosen))
    with serial_libraries():
        if "membership" in settings.without or tree.leaves == 1:
            state = membership.nearest_clusters(tree, chosen)
        else:
            state = membership.settle(
                cloud,
                tree,
                forecast,
                chosen,
                lambda points, *_: rules.member(cloud.summary, points),
            )
        labels = final_labels(cloud, tree, chosen, state, settings)
        if len(chosen) and tree.leaves > 1:
            outcome = membership.outcome_features(tree, forecast, chosen, state, labels)
            confidence = chance(rules.confidence(cloud.summary, outcome)[0])
    chances = np.where(labels == state.labels, state.chances, 0)
    return describe(cloud, labels, chances, chosen, confidence, settings.background)


def _apart(tree: MergeTree, chosen: Ints, least: float) -> Ints:
    """The greatest nodes of background that hardly any link leaves: flat regions by themselves."""
    if len(chosen) == 0:
        return np.array([len(tree.masses) - 1])
    free = choice.covered_by(tree.children, tree.masses, chosen) == 0
    sealed = tree.nodes.named()["leak"] < np.log(_SEALED)
    gains = np.where(free & sealed & (tree.masses >= least), tree.counts, -1)
    return choice.best_nodes(tree.children, gains)

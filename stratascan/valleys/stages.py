"""The stages in order: from a cloud to its tree, and from the tree to labelled points."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.threads import map_blocks, serial_libraries
from stratascan.valleys.choosing import choice
from stratascan.valleys.choosing.nodes import Forecast, Nodes
from stratascan.valleys.choosing.outlines import Outlines, find_outlines
from stratascan.valleys.choosing.passes import best_nodes, covered_by
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.clusters import Clusters, describe, final_labels
from stratascan.valleys.membership import settling
from stratascan.valleys.membership.outcome import outcome_features
from stratascan.valleys.merging.leaves import (
    FEW,
    LEAST_POINTS,
    MANY,
    Leaves,
    close_up,
    find_leaves,
    small_groups,
)
from stratascan.valleys.merging.tree import MergeTree, grow_tree
from stratascan.valleys.rules import Rule, Rules, Table, chance
from stratascan.valleys.settings import Settings

LEAST_CONFIDENCE = 0.15  # Once its points are settled, a cluster under this is given up.
_CLEARLY = 0.25  # What a close reading must gain in squared match for each small group.
_SEAMS = 32_768  # That a thread judges at a time.
_SEALED = 0.002  # The share of its links' strength that may leave a region that stands apart.


class Hierarchy(NamedTuple):
    """All that is needed to take clusters at any level, with no new search or merging."""

    cloud: Cloud
    tree: MergeTree
    forecast: Forecast


def merge_by_rule(cloud: Cloud, merge: Rule, leaves: Leaves | None = None) -> MergeTree:
    def judge(seams: Table, *_: Ints) -> Floats:
        def block(start: int, stop: int) -> Floats:
            return merge(cloud.summary, Table(seams.names, seams.values[:, start:stop]))[0]

        return np.concatenate(
            map_blocks(block, max(seams.values.shape[1], 1), _SEAMS, cloud.threads)
        )

    return grow_tree(cloud, judge, leaves)


def build_hierarchy(
    cloud: Cloud, merge: Rule, node: Rule, context: Rule | None, leaves: Leaves | None = None
) -> Hierarchy:
    """Grow the tree, and foretell how good a cluster each of its nodes would be."""
    with serial_libraries():
        tree = merge_by_rule(cloud, merge, leaves)
        if tree.leaves == 1:  # All rows are the same.
            return Hierarchy(cloud, tree, Forecast(np.ones(1), np.ones(1), np.zeros(1)))
        return foretell(cloud, tree, find_outlines(cloud, tree), node, context)


def hierarchy_to_scale(cloud: Cloud, merge: Rule, node: Rule, context: Rule | None) -> Hierarchy:
    """Small groups that the rules may have overlooked get a close reading. But they may be only
    repeated measurements, so it holds only if the rules then expect to match clearly more."""
    leaves = find_leaves(cloud)
    whole, sizes = build_hierarchy(cloud, merge, node, context, leaves), small_groups(cloud, leaves)
    if len(sizes) < FEW:
        return whole
    matched = _matched(whole, sizes)
    if len(sizes) <= MANY and matched > 0.5:
        return whole
    near, leaves = close_up(cloud, leaves, sizes)
    close = build_hierarchy(near, merge, node, context, leaves)
    return close if _matched(close, sizes) > matched + _CLEARLY else whole


def _matched(hierarchy: Hierarchy, sizes: Floats) -> float:
    """The squared matches of the clusters that are not far larger than these groups, for each."""
    _, tree, forecast = hierarchy
    chosen = choice.choose(tree, forecast)
    small = chosen[tree.counts[chosen] <= 10 * np.quantile(sizes, 0.9)]
    if 2 * np.sum(tree.counts[small] < LEAST_POINTS) > len(small):  # Bunches of near-copies.
        return 0
    return float(np.square(forecast.match[small]).sum() / len(sizes))


def foretell(
    cloud: Cloud, tree: MergeTree, outlines: Outlines, node: Rule, context: Rule | None
) -> Hierarchy:
    nodes = Nodes.of(tree, outlines)
    forecast = choice.first_forecast(nodes, cloud.summary, node, cloud.threads)
    if context is not None:
        forecast = choice.second_forecast(nodes, forecast, cloud.summary, context, cloud.threads)
    return Hierarchy(cloud, tree, forecast)


class Outcome(NamedTuple):
    """Chosen nodes, once their points are settled. Labels are positions in ``chosen``."""

    chosen: Ints
    state: settling.Membership
    labels: Ints
    features: Table | None  # For the confidence rule; None if there is nothing to doubt.
    confidence: Floats


def find_clusters(hierarchy: Hierarchy, settings: Settings, rules: Rules) -> Clusters:
    """Choose nodes, settle each point's place, and describe the clusters that result."""
    for outcome in outcomes(hierarchy, settings, rules.member, rules.confidence):
        chosen, state, labels, _, confidence = outcome
    chances = np.where(labels == state.labels, state.chances, 0)
    return describe(hierarchy.cloud, labels, chances, chosen, confidence, settings.background)


def outcomes(
    hierarchy: Hierarchy, settings: Settings, member: Rule, confidence: Rule | None
) -> Iterator[Outcome]:
    """The first choice, and what is left each time that its doubted clusters are given up."""
    cloud, tree, forecast = hierarchy
    least, count = settings.least_mass(cloud.unit_weight), settings.n_clusters
    chosen = first = choice.choose(
        tree, forecast, sensitivity=settings.sensitivity, least_mass=least, count=count
    )
    bar = LEAST_CONFIDENCE / max(settings.sensitivity, 1) ** 2 if count is None else 0
    while True:
        nodes = chosen
        if not settings.background and count is None:
            nodes = np.append(chosen, _apart(tree, chosen, least))
        features, doubted = None, np.zeros(len(nodes), np.bool_)
        expected: Floats = np.ones(len(nodes))
        with serial_libraries():
            state = _settled(hierarchy, nodes, settings, member)
            labels = final_labels(cloud, tree, nodes, state, settings)
            if len(nodes) and tree.leaves > 1:
                given_up = len(first) - len(chosen)
                features, rivals = outcome_features(*hierarchy, nodes, state, labels, given_up)
                if confidence:
                    expected, foremost = chance(confidence(cloud.summary, features))
                    doubted = _doubted(expected, foremost, rivals, bar)
        yield Outcome(nodes, state, labels, features, expected)
        if not doubted[: len(chosen)].any():
            return
        chosen = chosen[~doubted[: len(chosen)]]


def _doubted(f1: Floats, foremost: Floats, rivals: Ints, bar: float) -> Bools:
    """The clusters that match no group, or have hardly a chance to be the ``foremost`` piece of
    one. Pieces go one by one, so that the group keeps a cluster."""
    return (f1 < bar) | ((foremost < bar) & (foremost <= foremost[rivals]))


def _settled(
    hierarchy: Hierarchy, nodes: Ints, settings: Settings, member: Rule
) -> settling.Membership:
    cloud, tree, forecast = hierarchy
    if "membership" in settings.without or tree.leaves == 1:
        return settling.nearest_clusters(tree, nodes)
    return settling.settle(
        cloud, tree, forecast, nodes, lambda cases, *_: member(cloud.summary, cases)
    )


def _apart(tree: MergeTree, chosen: Ints, least: float) -> Ints:
    """The greatest nodes of background that hardly any link leaves: flat regions by themselves."""
    if len(chosen) == 0:
        return np.array([len(tree.masses) - 1])
    free = covered_by(tree.children, tree.masses, chosen) == 0
    sealed = tree.nodes.named()["leak"] < np.log(_SEALED)
    gains = np.where(free & sealed & (tree.masses >= least), tree.counts, -1)
    return best_nodes(tree.children, gains)

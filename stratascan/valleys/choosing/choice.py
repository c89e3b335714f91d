"""Choosing clusters from the tree: the disjoint nodes that are expected to score best."""

from collections.abc import Callable

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.text import counted
from stratascan.core.threads import map_blocks
from stratascan.valleys.choosing.nodes import Forecast, Nodes
from stratascan.valleys.choosing.passes import best_count, best_nodes, covered_by, owners_of, sum_up
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Rule, Table, chance

LIKELY = 0.15  # The match of a node that the second forecast takes for a cluster.
COST = 0.04  # What the square of a cluster's match must exceed.
BULK = 0.2  # The worth of points that fit their cluster, against that of groups that are matched.
_SURE = 0.4  # The points of a node of a lower match count for less.
_COVER = 1.6  # With a given count, the worth of leaving no cluster's points out.
_KEEP = 1.7  # And of keeping a sure cluster that is no speck: more than any merge costs.
_BALANCE = 1.5  # And the worth of even sizes, as the count says how large a usual cluster is.
_JOIN = 0.15  # And the cost of each nat of surprise that two clusters should be one.
_FAR = 0.4  # And of each nat by which they lie further apart than any that must be joined.
HOPELESS = 0.01  # A node of a lower match gets no second look.


def first_forecast(nodes: Nodes, whole: dict[str, float], rule: Rule, threads: int) -> Forecast:
    """From each node's own features."""
    everyone = np.arange(len(nodes.deaths))
    return Forecast(*_forecast(nodes.features, everyone, whole, rule, threads))


def second_forecast(
    nodes: Nodes, first: Forecast, whole: dict[str, float], rule: Rule, threads: int
) -> Forecast:
    """From those, and from what the first forecast says of the other nodes."""
    chosen, hopeful = first_choice(nodes.tree, first), np.flatnonzero(first.match > HOPELESS)
    values = np.array(first)
    if len(hopeful):
        values[:, hopeful] = _forecast(nodes.context(first, chosen), hopeful, whole, rule, threads)
    return Forecast(*values)


def first_choice(tree: MergeTree, forecast: Forecast) -> Ints:
    """The nodes that match best, and at least one."""
    chosen = best_nodes(tree.children, forecast.match - LIKELY)
    return chosen if len(chosen) else np.array([forecast.match.argmax()])


def choose(
    tree: MergeTree,
    forecast: Forecast,
    *,
    sensitivity: float = 1.0,
    least_mass: float = 0,
    count: int | None = None,
) -> Ints:
    """The nodes that are clusters; exactly ``count`` of them, if it is given."""
    large = tree.masses >= least_mass
    bulk = _in_usual_clusters(tree, forecast, None) * np.minimum(1, forecast.match / _SURE)
    keener, duller = max(sensitivity, 1), max(1 / sensitivity, 1)
    # The square prefers one sure match to several middling ones. Matches alone would cut a large
    # group to free a doubtful speck, so its points count too.
    gains = forecast.match ** (2 * keener**-0.5) + (BULK * bulk * forecast.fit - COST) / keener
    # A higher cost is paid back by size, so that clusters merge rather than vanish.
    gains += LIKELY * (duller - 1) * (bulk - 1)
    natural = best_nodes(tree.children, np.where(large, gains, -np.inf))
    return natural if count is None else _choose_count(tree, forecast, natural, large, count)


def _choose_count(
    tree: MergeTree, forecast: Forecast, natural: Ints, large: Bools, count: int
) -> Ints:
    """Asked for fewer than the ``natural`` clusters, it merges them rather than leave some out."""
    most = len(best_nodes(tree.children, np.where(large, 1.0, -1.0)))
    if count > most:
        sized = "" if large.all() else " of min_cluster_size"
        raise InputError(
            f"n_clusters={count} is too many: the tree has {counted(most, 'group')}{sized} at most."
        )
    bulk = _in_usual_clusters(tree, forecast, count)
    covered = covered_by(tree.children, tree.masses, natural)
    joins = (covered[tree.children] > 0).all(axis=1)
    owners = owners_of(tree.children, natural)
    joins &= owners[tree.leaves :] < 0
    costs = _JOIN * np.logaddexp(0, -tree.odds.clip(-8))
    if len(natural) > count:  # All clear gaps are as surprising, so their widths must decide.
        needed = np.sort(tree.distances[joins])[len(natural) - count - 1]
        costs += _FAR * (tree.distances - needed).clip(0, 3)
    sure = forecast.match**4 * np.minimum(1, 3 * bulk) ** 2
    worths = np.append((sure / tree.masses)[natural], 0)[owners]
    gains = (
        forecast.match
        + _KEEP * covered_by(tree.children, tree.masses * worths, natural)
        + _BALANCE * np.sqrt(bulk)
        + _COVER * max(count, len(natural)) * covered / (covered[-1] or 1)
        - sum_up(tree.children, np.append(np.zeros(tree.leaves), joins * costs))
    )
    return best_count(tree.children, np.where(large, gains, -np.inf), count)


def _in_usual_clusters(tree: MergeTree, forecast: Forecast, count: int | None) -> Floats:
    """Each node's mass that is not background, over that of a usual cluster."""
    clustered, first = tree.masses * (1 - forecast.background), first_choice(tree, forecast)
    return clustered * (count or len(first)) / max(clustered[first].sum(), clustered[-1], 1e-9)


def _forecast(
    features: Callable[[Ints], Table],
    nodes: Ints,
    whole: dict[str, float],
    rule: Rule,
    threads: int,
) -> Floats:
    parts = map_blocks(lambda a, b: rule(whole, features(nodes[a:b])), len(nodes), 4096, threads)
    return chance(np.hstack(parts)).astype(np.float64)

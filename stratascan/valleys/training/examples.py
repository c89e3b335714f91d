"""What each rule should have said about a generated problem, in the states that the rules reach.

Learning from those, and not only from perfect states, follows GALA (Nunez-Iglesias et al. 2013).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.datasets.problems import KINDS, Mix, random_problem
from stratascan.neighbors import NeighborIndex
from stratascan.valleys.choosing import choice
from stratascan.valleys.choosing.nodes import Forecast, Nodes
from stratascan.valleys.choosing.outlines import Outlines, find_outlines
from stratascan.valleys.choosing.passes import owners_of
from stratascan.valleys.cloud import CLOSE, NEAR, USUAL_K, Cloud
from stratascan.valleys.membership import settling
from stratascan.valleys.merging.patches import find_patches
from stratascan.valleys.merging.tree import MergeTree, grow_tree
from stratascan.valleys.rules import Rule, Table
from stratascan.valleys.settings import Settings
from stratascan.valleys.space import cloud_of, find_space
from stratascan.valleys.stages import Hierarchy, build_hierarchy, foretell, merge_by_rule, outcomes
from stratascan.valleys.training.perceptron import Examples

_SEAMS, _NODES, _POINTS = 300, 150, 250  # Examples that one problem gives.
# On data of a kind that it never saw, the merge rule errs the same way at every seam. So all the
# odds of a tree are shifted together, by about this much, before the choosing rules see them.
_BIAS = 1.0
_TRIMMED = 0.7  # Background in a node counts this much against it: much is taken off later.


@dataclass(frozen=True, eq=False)
class Lesson:
    """A generated problem with its answer. Class 0 is the background."""

    cloud: Cloud
    points: Ints  # Of each row.
    classes: Ints  # Of each row.
    random: np.random.Generator

    @classmethod
    def draw(cls, seed: list[int], weighted: float = 0, kinds: Mix = KINDS) -> Lesson | None:
        """A share of the problems is ``weighted``, as by a ``sample_weight`` of whole numbers."""
        _, (X, y) = random_problem(seed, kinds=kinds)
        random = np.random.default_rng([*seed, 1])
        k = USUAL_K if random.random() < 0.93 else int(8 * 8 ** random.random())
        if weighted and random.random() < weighted and len(y) < 30_000:
            copies = np.ceil(random.exponential(30 ** random.random(), len(y))).astype(np.int64)
            X, y = X.repeat(copies, axis=0), y.repeat(copies)
        space = find_space(X, None, k, make_index=partial(NeighborIndex, n_jobs=1))
        if len(space.points) < 2:
            return None
        return cls(cloud_of(space), space.stand_ins, y + 1, random)

    def tally(self, groups: Ints, count: int = 0, *, trimmed: bool = False) -> Floats:
        """The rows of each class in each group of points. ``trimmed`` discounts background that
        hangs on to far denser points: no merge could leave it out, and it is easily taken off."""
        shape = max(count, groups.max() + 1), self.classes.max() + 1
        cells = groups[self.points].astype(np.int64) * shape[1] + self.classes
        weights = np.ones(len(cells))
        if trimmed:
            levels, noise = self.cloud.levels[:, NEAR], self.points[self.classes == 0]
            excess = levels[noise] - levels[self.cloud.links.ends[noise, :CLOSE]].mean(axis=1)
            weights[self.classes == 0] = np.clip(1.5 - 3 * excess, 0.03, 1)
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)

    @property
    def weight(self) -> float:
        """Large problems are drawn seldom, for their cost, and count for more instead."""
        return max(1, len(self.cloud) / 10_000) ** 0.45

    def pick(self, weights: Floats, count: int) -> Ints:
        return _pick(self.random, weights, count)


class GrownTree(NamedTuple):
    """As much of a lesson as the rules that choose need."""

    whole: dict[str, float]
    tree: MergeTree
    outlines: Outlines
    truth: Forecast
    weight: float


def watch_merging(lesson: Lesson, rule: Rule | None) -> Examples:
    """Whether two groups are one: the cosine of their tallies, which stands in for no rule."""
    cloud, seen = lesson.cloud, []
    tally = lesson.tally(find_patches(cloud), trimmed=True)
    patches, classes = np.nonzero(tally)
    rows, sizes = tally[patches, classes], tally.sum(axis=0)
    usual = sizes[1:].mean() if len(sizes) > 1 else sizes[0]
    sizes[0] = np.clip(sizes[0], usual, 4 * usual)

    def judge(table: Table, group_of: Ints, pairs: Ints) -> Floats:
        cells = group_of[patches].astype(np.int64) * len(sizes) + classes
        held = np.bincount(cells, rows, (group_of.max() + 1) * len(sizes)).reshape(-1, len(sizes))
        first, second = (held / np.linalg.norm(held, axis=1, keepdims=True))[pairs.T]
        same = np.einsum("ij,ij->i", first, second)
        # A merge matters as much as the share of a class that is at stake.
        stake = np.minimum((held / sizes).max(axis=1), 1)[pairs].min(axis=1) ** 0.85
        seen.append((table, same, stake))
        if rule is None:
            return 6 * (same - 0.5) + table.named()["small_share_of_rim"] / 2
        return rule(cloud.summary, table)[0]

    grow_tree(cloud, judge)
    tables, same, stakes = zip(*seen, strict=True)
    picks = lesson.pick(np.concatenate(stakes), _SEAMS)
    table = Table.of_all(tables).take(picks)
    weight = lesson.weight * np.sqrt(np.concatenate(stakes).sum() / len(sizes) ** 0.6)
    return Examples.of(cloud.summary, table, np.concatenate(same)[picks, None], weight)


def grown_tree(lesson: Lesson, merge: Rule) -> GrownTree:
    tree = merge_by_rule(lesson.cloud, merge)
    return _with_truth(lesson, tree, find_outlines(lesson.cloud, tree))


def tree_and_members(
    lesson: Lesson, merge: Rule, node: Rule, context: Rule, member: Rule | None
) -> tuple[GrownTree, Examples | None]:
    """Growing a tree costs far more than settling its points, so one tree serves for both."""
    tree = merge_by_rule(lesson.cloud, merge)
    outlines = find_outlines(lesson.cloud, tree)
    hierarchy = foretell(lesson.cloud, tree, outlines, node, context)
    return _with_truth(lesson, tree, outlines), _member_examples(lesson, hierarchy, member)


def _with_truth(lesson: Lesson, tree: MergeTree, outlines: Outlines) -> GrownTree:
    tally = lesson.tally(tree.patches, len(tree.counts), trimmed=True)
    for node, (first, second) in enumerate(tree.children, tree.leaves):
        tally[node] = tally[first] + tally[second]
    background, held = tally[:, 0], tally[:, 1:]
    signal = held.sum(axis=1)
    f1 = 2 * held / ((signal + _TRIMMED * background)[:, None] + held[-1])
    match = (f1 * held / held[-1]).max(axis=1, initial=0)
    fit = (f1 * held).sum(axis=1) / (signal + 1e-9)
    truth = Forecast(match, fit, 1 - signal / tree.masses / lesson.cloud.unit_weight)
    # Thousands are held at once, so each keeps only what node features read.
    seams, nodes = (
        table._replace(values=table.values.astype(np.float16)) for table in (tree.seams, tree.nodes)
    )
    empty = tree.neighbors.take(np.arange(0))
    light = replace(
        tree, patches=tree.patches[:0].copy(), neighbors=empty, seams=seams, nodes=nodes
    )
    return GrownTree(lesson.cloud.summary, light, outlines, truth, lesson.weight)


def node_examples(grown: GrownTree, first: Rule | None) -> Examples | None:
    """For the first forecast or, given its rule, for the second.

    Nodes are picked by what is known without the truth, so that the forecasts stay unbiased.
    """
    random = np.random.default_rng(grown.tree.children.ravel()[-8:])
    tree = replace(grown.tree, odds=grown.tree.odds + random.normal(0, _BIAS))
    nodes = Nodes.of(tree, grown.outlines)
    # Nodes that differ by specks share one exit, and count as a few.
    alike = 2 * nodes.exits + nodes.sides + 2
    weights = np.bincount(alike)[alike] ** -0.7
    if first is None:
        doubt = np.append(1 / (1 + np.exp(tree.odds.clip(-30, 30))), 1)[nodes.exits]
        weights *= (doubt + 0.1) * np.minimum(
            1, tree.masses / min(200, tree.masses[-1] / 20)
        ) ** 0.8
        picks = _pick(random, weights, _NODES)
        table = nodes.features(picks)
    else:
        forecast = choice.first_forecast(nodes, grown.whole, first, 1)
        weights *= forecast.match**0.7 * (forecast.match > choice.HOPELESS)
        if not weights.any():
            return None
        picks = _pick(random, weights, _NODES)
        table = nodes.context(forecast, choice.first_choice(tree, forecast))(picks)
    targets = np.column_stack(grown.truth)[picks]
    return Examples.of(grown.whole, table, targets, grown.weight * min(weights.sum(), 60) ** 0.3)


def _member_examples(lesson: Lesson, hierarchy: Hierarchy, rule: Rule | None) -> Examples | None:
    """Whether a point is of the class that most of a cluster is, and whether it is background."""
    (cloud, tree, forecast), seen = hierarchy, []
    chosen = choice.choose(tree, forecast)
    if len(chosen) == 0 or lesson.classes.max() == 0:
        return None
    owners = owners_of(tree.children, chosen)[tree.patches]
    tally = lesson.tally(owners + 1, trimmed=True)
    meant = tally[1:, 1:].argmax(axis=1) + 1
    # Whether a cluster is real at all is the confidence rule's question, not this one's.
    real = tally[1:, 1:].sum(axis=1) > 0.25 * tally[1:].sum(axis=1)
    if not real.any():
        return None
    classes = np.empty(len(cloud), np.int64)
    classes[lesson.points] = lesson.classes

    def judge(table: Table, points: Ints, clusters: Ints) -> Floats:
        targets = np.array([classes[points] == meant[clusters], classes[points] == 0], np.float32)
        named = table.named()
        verdicts = (
            rule(cloud.summary, table)
            if rule
            else (2 * targets - 1) + lesson.random.normal(size=targets.shape)
        )
        # Small clusters count for more than their size, and so do the points at a border.
        edge = (
            0.05
            + named["contested"] / 3
            + 4 * named["belief_around"] * (1 - named["belief_around"])
        )
        weights = (edge + np.exp(-np.abs(verdicts[1]))) * np.bincount(clusters)[clusters] ** -0.3
        seen.append((table, targets.T, weights * real[clusters]))
        return verdicts

    settling.settle(cloud, tree, forecast, chosen, judge)
    tables, targets, weights = zip(*seen, strict=True)
    picks = lesson.pick(np.concatenate(weights), _POINTS)
    table = Table.of_all(tables).take(picks)
    return Examples.of(cloud.summary, table, np.vstack(targets)[picks], lesson.weight)


def confidence_examples(
    lesson: Lesson, merge: Rule, node: Rule, context: Rule, member: Rule, rule: Rule | None
) -> Examples | None:
    """The F1 of each cluster against its best true group, and whether it is the foremost cluster
    of that group. Now and then they are taken at another level."""
    cloud, tables, targets = lesson.cloud, [], []
    sensitivity = np.exp(lesson.random.normal()) if lesson.random.random() < 0.1 else 1
    hierarchy = build_hierarchy(cloud, merge, node, context)
    for chosen, _, labels, table, _ in outcomes(
        hierarchy, Settings(sensitivity=sensitivity), member, rule
    ):
        if table is not None:
            tally = lesson.tally(labels + 1, len(chosen) + 1)
            sizes = tally[1:].sum(axis=1, keepdims=True)
            f1 = 2 * tally[1:, 1:] / (sizes + tally[:, 1:].sum(axis=0))
            best = f1.max(axis=1, initial=0)
            foremost = ~((f1 == best[:, None]) & (f1 < f1.max(axis=0)) & (f1 > 0)).any(axis=1)
            tables.append(table)
            targets.append(np.column_stack((best, foremost)))
    if not tables:
        return None
    # A lone cluster counts for more: it decides between one group and none.
    weight = (len(targets[0]) ** 0.85 + 8) * len(tables)
    return Examples.of(cloud.summary, Table.of_all(tables), np.vstack(targets), weight)


def _pick(random: np.random.Generator, weights: Floats, count: int) -> Ints:
    """Systematic sampling in proportion to weight."""
    totals = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(totals, (np.arange(count) + random.random()) / count * totals[-1])

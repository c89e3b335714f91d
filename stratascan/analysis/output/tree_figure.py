"""The picture of the default's tree: how clusters join above, and how each would split below."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stratascan.analysis.output.drawing import Drawing, Plot
from stratascan.analysis.output.figures import colour, row_label
from stratascan.analysis.result import Analysis
from stratascan.core.arrays import Floats, Ints

if TYPE_CHECKING:  # Other methods need not load the default.
    from stratascan.valleys.cluster_tree import ClusterTree

MOST_BRANCHES = 24
_TICKS = np.array([0.999, 0.99, 0.9, 0.5, 0.1, 0.01, 0.001])
_EDGE = 8.0  # In log odds: surer merges are drawn here.


class _Branch(NamedTuple):
    """Where a drawn subtree ends, with the clusters in it from top to bottom."""

    odds: float
    clusters: list[int]
    height: float  # From its first cluster.


def cluster_tree(analysis: Analysis) -> Drawing | None:
    tree: ClusterTree | None = getattr(analysis.clustering.estimator, "tree_", None)
    if tree is None or len(tree.cluster_nodes) == 0 or tree.n_leaves == 1:
        return None
    nodes, naming = tree.cluster_nodes[:MOST_BRANCHES], analysis.clustering.naming
    odds = _log_odds(tree.chances.astype(np.float64)).clip(-_EDGE, _EDGE)
    merges = _join(tree, odds, nodes)
    order = merges[-1][2].clusters if merges else [0]
    place = {label: row for row, label in enumerate(order)}
    plot = Plot(800, 42 * max(len(nodes), 2), [_EDGE + 2.5, -_EDGE - 0.5], [len(order) - 0.4, -0.6])
    for *parts, joined in merges:
        rows = [place[part.clusters[0]] + part.height for part in parts]
        ends = [parts[0].odds, joined.odds, joined.odds, parts[1].odds]
        plot.line(ends, np.repeat(rows, 2), "#555b66")
    for label, node in enumerate(nodes):
        row, (fork, sizes) = place[label], _main_split(tree, odds, node)
        shade = colour(naming.numbers.get(label, label))
        for side, size in zip((-0.22, 0.22), sizes, strict=False):
            plot.line([_EDGE + 0.5, fork, fork], [row + side, row + side, row], shade, 2.5)
            x, y = plot.pixels(_EDGE + 0.6, row + side)[0]
            plot.text(x, y, f"{size:,.0f}", "end", font_size=11)
        plot.dots(fork, row, shade, 11)
    chances = dict(zip(_log_odds(_TICKS), (f"{100 * tick:g}%" for tick in _TICKS), strict=True))
    plot.x_axis("chance that the two branches are one group", chances)
    plot.y_axis("cluster", {row: row_label(analysis, label) for label, row in place.items()})
    return plot


def tree_order(analysis: Analysis, labels: Ints) -> list[int]:
    """These clusters in the order of the tree's branches; none if the method has no tree."""
    tree: ClusterTree | None = getattr(analysis.clustering.estimator, "tree_", None)
    merges = _join(tree, tree.chances, tree.cluster_nodes[labels]) if tree else []
    return labels[merges[-1][2].clusters].tolist() if merges else []


def _main_split(tree: ClusterTree, odds: Floats, node: int) -> tuple[float, Floats]:
    """The odds and the parts' sizes of the last merge in a node that is not with a speck."""
    while node >= tree.n_leaves:
        children = tree.children[node - tree.n_leaves]
        if tree.sizes[children].min() >= 0.1 * tree.sizes[node]:
            return odds[node - tree.n_leaves], tree.sizes[children[::-1]]
        node = children[tree.sizes[children].argmax()]
    return _EDGE, np.empty(0)


def _join(tree: ClusterTree, odds: Floats, nodes: Ints) -> list[tuple[_Branch, _Branch, _Branch]]:
    """The merges that bring drawn clusters together, from the lowest: two parts and their union."""
    branches = {
        node: _Branch(_main_split(tree, odds, node)[0], [label], 0)
        for label, node in enumerate(nodes)
    }
    merges = []
    for merge, children in enumerate(tree.children):
        parts = [branches.pop(child) for child in children[::-1] if child in branches]
        if len(parts) == 2:
            upper, lower = parts
            height = (upper.height + len(upper.clusters) + lower.height) / 2
            # A later merge can be surer than an earlier one, but a branch must not run backwards.
            level = min(odds[merge], upper.odds, lower.odds)
            parts = [_Branch(level, upper.clusters + lower.clusters, height)]
            merges.append((upper, lower, parts[0]))
        if parts:
            branches[tree.n_leaves + merge] = parts[0]
    return merges


def _log_odds(chances: Floats) -> Floats:
    """scipy's takes longer to import than the figure takes to draw."""
    with np.errstate(divide="ignore"):
        return np.log(chances / (1 - chances))

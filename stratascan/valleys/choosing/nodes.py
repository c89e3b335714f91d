"""The features of the tree's nodes: what the rules that choose clusters know about each.

A node's *exit* is the merge that ends it as a group of its own, not counting specks that it picks
up on the way. Its *split* is the weightiest doubtful merge inside it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.valleys.choosing.outlines import Outlines
from stratascan.valleys.choosing.passes import highest_inside
from stratascan.valleys.cloud import squash
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table, chance

_SHAPE = ("radius_kurtosis", "elongation", "core_share")
# Log ratios of lengths. Thousands of widths are as clear as millions, which training seldom sees.
_LENGTHS, _FARTHEST = ("distance", "distance_in_whole", "plain_gap"), 8
_BARRIERS = ("gap", "pass", "doubt")
_BY_SIZE = np.array([[0.25], [0.5], [1.0]])  # A barrier counts for less, the less it cuts off.
_COMPARED = (
    *("size", "leak", "level", "far_rim", "near_rim", "scatter", "far_growth"),
    *("exit_odds", "split_odds", "exit_discriminant_separation", "exit_discriminant_dip"),
    *("split_discriminant_separation", "split_discriminant_dip", "split_modularity", "radius"),
    *("gap_over_inner", "pass_over_inner", "doubt_over_inner", "exit_plain_gap", "shared"),
)


class Forecast(NamedTuple):
    """For each node, what a rule expects of it against the true groups."""

    match: Floats  # F1 times recall, against the best one. The pieces of a group add up to its F1.
    fit: Floats  # The mean, over its points, of its F1 against the point's own group.
    background: Floats  # The share of its points that are in no group.


@dataclass(frozen=True, eq=False)
class Nodes:
    """Where each node stands in the tree. A merge of -1 is none."""

    tree: MergeTree
    outlines: Outlines
    deaths: Ints
    exits: Ints
    sides: Ints  # Which child of its exit it is, or is part of.
    splits: Ints
    doubts: Floats  # Sums over the merges inside it.
    barriers: Floats  # For each of _BARRIERS, the highest inside it, by height and by size.

    @classmethod
    def of(cls, tree: MergeTree, outlines: Outlines) -> Nodes:
        # Copies make a group weightier, but by less than distinct points would.
        sizes = np.sqrt(tree.counts * np.maximum(tree.masses, tree.counts))
        heights = _heights(tree) + _BY_SIZE * np.log(sizes[tree.children].min(axis=1))
        barriers = highest_inside(tree.children, heights) - _BY_SIZE * np.log(sizes)
        deaths, exits, splits = np.full((3, len(sizes)), -1)
        sides, doubts = np.zeros(len(sizes), np.int64), np.zeros((len(sizes), 4))
        doubt = chance(-tree.odds)
        _trace_up(tree.children, doubt, sizes, np.zeros(len(sizes)), deaths, splits, doubts)
        _trace_down(tree.children, doubt, sizes, np.zeros(len(sizes)), exits, sides)
        return cls(tree, outlines, deaths, exits, sides, splits, doubts, barriers)

    @cached_property
    def _of_merges(self) -> tuple[Floats, Floats, Floats]:
        """Each merge's odds, its host's radius and its heights, for every block of nodes."""
        seam = self.tree.seams.named()
        radius = (seam["large_radius"] + seam["distance_in_whole"]).clip(-_FARTHEST, _FARTHEST)
        return squash(self.tree.odds), radius, _heights(self.tree)

    def features(self, nodes: Ints) -> Table:
        tree, counts = self.tree, self.tree.counts
        deaths, exits, splits = self.deaths[nodes], self.exits[nodes], self.splits[nodes]
        births, sides, count = np.maximum(nodes - tree.leaves, -1), self.sides[nodes], counts[nodes]
        seams, children = tree.seams, tree.children
        odds, radius, heights = self._of_merges
        at_exit, at_split = (seams.values[:, merges] * (merges >= 0) for merges in (exits, splits))
        for row in map(seams.names.index, _LENGTHS):
            for values in at_exit, at_split:
                values[row] = values[row].clip(-_FARTHEST, _FARTHEST)
        # Put the node's own side first.
        first = next(row for row, name in enumerate(seams.names) if name.startswith("small_"))
        small, large = np.split(at_exit[first:], 2)
        small[:], large[:] = np.where(sides, large, small), np.where(sides, small, large)
        exit_names = [
            "exit_" + name.replace("small_", "own_").replace("large_", "other_")
            for name in seams.names
        ]
        seam = seams.named()
        apart = self.doubts[-1]

        def at(values: Array, merges: Ints, missing: float = 0) -> Array:
            return np.where(merges >= 0, values[merges], missing)

        def against_own(merges: Ints, others: Ints) -> Array:
            return np.where(merges >= 0, np.log(counts[others] / count), 0)

        features = tree.nodes.take(nodes).named() | {
            "is_leaf": births < 0,
            "is_root": deaths < 0,
            "exit_odds": at(odds, exits, -3),
            "death_odds": at(odds, deaths, -3),
            "next_odds": at(odds, at(self.deaths[tree.leaves :], deaths, -1), -3),
            "birth_odds": at(odds, births, 3),
            "split_odds": at(odds, splits, 3),
            "exit_side": sides,
            "growth_to_exit": against_own(exits, children[exits, sides]),
            "other_at_exit": against_own(exits, children[exits, 1 - sides]),
            "other_at_death": against_own(deaths, tree.leaves + deaths),
            "guest_at_birth": against_own(births, children[births, 0]),
            "guest_at_split": against_own(splits, children[splits, 0]),
            "size_at_split": against_own(splits, tree.leaves + splits),
            "radius": at(radius, births, -3),
            **{name: at(seam[f"large_{name}"], births) for name in _SHAPE},
            "doubtful_merges": np.log1p(self.doubts[nodes, 0]),
            "doubtful_share": np.log(0.003 + self.doubts[nodes, 1] / count),
            "unlikely_share": np.log(0.003 + self.doubts[nodes, 2] / count),
            "size_against_parts": np.log(count) - apart[3] / (apart[0] + 0.1),
            "doubtful_merges_in_all": np.full(len(nodes), np.log1p(apart[0] / tree.windows)),
        }
        for name, inner, outer in zip(_BARRIERS, self.barriers, heights, strict=True):
            rise = np.where(births < 0, 0, at(outer, exits, 9) - inner[nodes])
            features[f"{name}_over_inner"] = squash(rise)
        features |= self.outlines.nodes.take(nodes).named()
        for name, values in self.outlines.merges.named().items():
            features |= {f"exit_{name}": at(values, exits), f"split_{name}": at(values, splits)}
        own = Table.of(features)
        names = (*own.names, *exit_names, *(f"split_{name}" for name in seams.names))
        return Table(names, np.vstack((own.values, at_exit, at_split), dtype=np.float32))

    def context(self, first: Forecast, chosen: Ints) -> Callable[[Ints], Table]:
        """A function for the features, and how nodes compare with their kin and a first choice."""
        masses, peers = self.tree.masses, self.features(chosen).named()
        is_chosen = np.zeros(len(masses), np.bool_)
        is_chosen[chosen] = True
        kin = np.zeros((len(masses), 3)), np.zeros(len(masses)), np.full(len(masses), -1)
        _find_kin(self.tree.children, first.match, masses, is_chosen, *kin)
        shares = first.match[chosen] + 1e-6
        shares /= shares.sum()
        mean_size = shares @ peers["size"]
        overall = {
            "chosen": self.tree.log_in_a_window(len(chosen)),
            "chosen_match": first.match[chosen].mean(),
            "chosen_share": masses[chosen].sum() / masses[-1],
            "chosen_size_scatter": np.sqrt(shares @ (peers["size"] - mean_size) ** 2),
            "background_in_all": first.background[-1],
        } | {f"chosen_{name}": shares @ peers[name] for name in _COMPARED}
        return partial(self._in_context, first, overall, *kin)

    def _in_context(
        self,
        first: Forecast,
        overall: dict[str, float],
        below: Floats,
        above: Floats,
        owners: Ints,
        nodes: Ints,
    ) -> Table:
        tree, masses, own = self.tree, self.tree.masses, self.features(nodes)
        exits, splits, sides = self.exits[nodes], self.splits[nodes], self.sides[nodes]
        owners = owners[nodes]
        features: dict[str, Array] = {
            "chosen_below": np.log1p(below[nodes, 0]),
            "share_chosen_below": below[nodes, 1] / masses[nodes],
            "best_parts": squash(below[nodes, 2]),
            "best_above": above[nodes],
            "within_chosen": np.where(owners < 0, 1, np.log(masses[nodes] / masses[owners])),
            "owner_match": np.where(owners < 0, 0, first.match[owners]),
        }
        for name, values in first._asdict().items():
            features[name] = np.log(values[nodes] + 0.02)
        kin = {
            "exit": (exits, tree.leaves + exits),
            "rival": (exits, tree.children[exits, 1 - sides]),
            "guest": (splits, tree.children[splits, 0]),
            "host": (splits, tree.children[splits, 1]),
        }
        for name, (merges, others) in kin.items():
            features[f"{name}_match"] = first.match[others] * (merges >= 0)
            features[f"{name}_parts"] = squash(below[others, 2]) * (merges >= 0)
            features[f"{name}_background"] = first.background[others] * (merges >= 0)
        mine = own.named()
        for name in _COMPARED:
            features[f"relative_{name}"] = mine[name] - overall[f"chosen_{name}"]
        features |= {name: np.full(len(nodes), value) for name, value in overall.items()}
        return own.join(Table.of(features))


def _heights(tree: MergeTree) -> Floats:
    """For each of _BARRIERS, how high it stands at each merge."""
    seams = tree.seams.named()
    return np.array([seams["plain_gap"], seams["plain_pass"], -tree.odds.clip(-8, 8)], np.float64)


@kernel(_nrt=False)
def _trace_up(
    children: Ints,
    doubt: Floats,
    sizes: Floats,
    weights: Floats,
    deaths: Ints,
    splits: Ints,
    doubts: Floats,
) -> None:
    leaves = len(children) + 1
    for merge in range(len(children)):
        node, least = leaves + merge, min(sizes[children[merge, 0]], sizes[children[merge, 1]])
        weights[node], splits[node] = least**0.7 * (0.1 + doubt[merge]), merge
        doubts[node, 0] = doubt[merge] * (least >= 6)
        doubts[node, 1] = doubt[merge] * least
        doubts[node, 2] = doubt[merge] * least * (doubt[merge] > 0.5)
        doubts[node, 3] = doubts[node, 0] * np.log(least)
        for child in children[merge]:
            deaths[child] = merge
            for column in range(4):
                doubts[node, column] += doubts[child, column]
            if weights[child] > weights[node]:
                weights[node], splits[node] = weights[child], splits[child]


@kernel(_nrt=False)
def _trace_down(
    children: Ints, doubt: Floats, sizes: Floats, weights: Floats, exits: Ints, sides: Ints
) -> None:
    for merge in range(len(children) - 1, -1, -1):
        parent = len(children) + 1 + merge
        for side in range(2):
            child = children[merge, side]
            kept = sizes[child] / sizes[parent]
            weights[child] = min(1.0, 5 * (1 - kept)) ** 0.7 * (0.05 + doubt[merge])
            exits[child], sides[child] = merge, side
            if kept > 0.8 and weights[parent] * kept**3 > weights[child]:
                weights[child] = weights[parent] * kept**3
                exits[child], sides[child] = exits[parent], sides[parent]


@kernel(_nrt=False)
def _find_kin(
    children: Ints,
    match: Floats,
    masses: Floats,
    chosen: Bools,
    below: Floats,
    above: Floats,
    owners: Ints,
) -> None:
    """Under each node: the count and mass of chosen nodes, and the best sum of squared matches.
    Over it: the best match, and the chosen node."""
    leaves = len(children) + 1
    for merge in range(len(children)):
        for child in children[merge]:
            below[leaves + merge, 0] += below[child, 0] + chosen[child]
            below[leaves + merge, 1] += below[child, 1] + chosen[child] * masses[child]
            below[leaves + merge, 2] += max(below[child, 2], match[child] ** 2)
    if chosen[-1]:
        owners[-1] = len(match) - 1
    for merge in range(len(children) - 1, -1, -1):
        for child in children[merge]:
            above[child] = max(above[leaves + merge], match[leaves + merge])
            owners[child] = child if chosen[child] else owners[leaves + merge]

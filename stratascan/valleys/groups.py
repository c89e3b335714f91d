"""Labels seen as groups of points: their members, their contacts, and tidy borders."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.core.union_find import flatten, union
from stratascan.neighbors.ordering import spread_over
from stratascan.valleys.cloud import BLOCK, Cloud

Result = TypeVar("Result")


def labels_of(groups: Sequence[Ints], count: int) -> Ints:
    """The inverse of ``members_of``."""
    labels = np.full(count, -1, np.int32)
    for label, members in enumerate(groups):
        labels[members] = label
    return labels


def map_groups(
    work: Callable[[Ints], Result], groups: Sequence[Ints], threads: int
) -> list[Result]:
    """``work`` on each group's members, in threads."""
    return map_blocks(lambda group, _: work(groups[group]), len(groups), 1, threads)


def thinned(members: Ints, most: int = BLOCK) -> Ints:
    """An even sample; nearby points are adjacent in the index, so it covers the group."""
    return members if len(members) <= most else members[spread_over(len(members), most)]


def top_level(density: Floats) -> float:
    """The mean log density, weighted by density: near the top, yet steadier than the top."""
    weights = np.exp(density - density.max(), dtype=np.float64)
    return float((weights * density).sum() / weights.sum())


def crossings(cloud: Cloud, labels: Ints, members: Ints) -> tuple[Ints, Ints]:
    """Both ends of the links from some points to points of another label."""
    neighbors = cloud.graph.indices[members, : cloud.links]
    rows, slots = np.nonzero(labels[neighbors] != labels[members, None])
    return members[rows], neighbors[rows, slots]


def component_sizes(cloud: Cloud, chosen: Bools) -> Ints:
    """For each chosen point, how many chosen points its links connect it to; 0 for the rest."""
    roots = _connect(chosen, cloud.graph.indices, cloud.links)
    return np.bincount(roots)[roots] * chosen


def vote(cloud: Cloud, labels: Ints) -> tuple[Ints, Floats]:
    """The commonest cluster among each clustered point and its links, and that cluster's share."""
    winners, shares = labels.copy(), np.zeros(len(labels), np.float32)
    arrays = labels, cloud.graph.indices, cloud.links, int(labels.max()) + 1, winners, shares
    map_blocks(lambda start, stop: _vote(start, stop, *arrays), len(labels), BLOCK, cloud.threads)
    return winners, shares


@kernel
def _connect(chosen: Bools, neighbors: Ints, links: int) -> Ints:
    parent = np.arange(len(chosen), dtype=np.int32)
    for point in range(len(chosen)):
        for slot in range(links * chosen[point]):
            if chosen[neighbors[point, slot]]:
                union(parent, point, neighbors[point, slot])
    return flatten(parent)


@kernel
def _vote(
    start: int,
    stop: int,
    labels: Ints,
    neighbors: Ints,
    links: int,
    count: int,
    winners: Ints,
    shares: Floats,
) -> None:
    votes = np.zeros(count + 1, np.int32)  # Background, as -1, is tallied in the spare last place.
    for point in range(start, stop):
        best = labels[point]
        if best < 0:
            continue
        votes[best] = 1
        for slot in range(links):
            label = labels[neighbors[point, slot]]
            votes[label] += 1
            if label >= 0 and votes[label] > votes[best]:
                best = label
        winners[point], shares[point] = best, votes[best] / (links + 1 - votes[-1])
        votes[labels[point]] = 0
        for slot in range(links):
            votes[labels[neighbors[point, slot]]] = 0

"""Passes up and down a tree. ``children`` has a row for each merge, and leaves come first."""

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel


def best_nodes(children: Ints, gains: Floats) -> Ints:
    """The disjoint nodes of greatest total gain."""
    parts, _ = best_partition(children, np.maximum(gains, 0))
    return parts[gains[parts] > 0]


def best_partition(children: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """The disjoint nodes of greatest total score that leave no leaf out, and for each node the
    best total of its own leaves."""
    best, chosen = scores.astype(np.float64), np.ones(len(scores), np.bool_)
    _keep_best(children, best, np.ones_like(chosen), chosen)
    return np.flatnonzero(chosen), best


@kernel(_nrt=False)
def _keep_best(children: Ints, best: Floats, free: Bools, chosen: Bools) -> None:
    leaves = len(children) + 1
    for merge in range(len(children)):
        parts = best[children[merge, 0]] + best[children[merge, 1]]
        if parts > best[leaves + merge]:
            best[leaves + merge], chosen[leaves + merge] = parts, False
    for merge in range(len(children) - 1, -1, -1):
        for side in range(2):
            child = children[merge, side]
            free[child] = free[leaves + merge] and not chosen[leaves + merge]
            chosen[child] &= free[child]


@kernel
def best_count(children: Ints, gains: Floats, count: int) -> Ints:
    """The ``count`` disjoint nodes of greatest total gain: a knapsack over the tree."""
    leaves = len(children) + 1
    room, starts = np.full(len(gains), 2), np.zeros(len(gains) + 1, np.int64)
    for merge in range(len(children)):
        room[leaves + merge] = min(
            room[children[merge, 0]] + room[children[merge, 1]] - 1, count + 1
        )
    starts[1:] = np.cumsum(room)
    # For each node and count: the best gain, and how many go to its first child, or -1 for itself.
    best, shares = np.full(starts[-1], -np.inf), np.full(starts[-1], -1, np.int32)
    for node in range(len(gains)):
        best[starts[node]], best[starts[node] + 1] = 0, gains[node]
        if node < leaves:
            continue
        first, second = children[node - leaves, 0], children[node - leaves, 1]
        for one in range(room[first]):
            for other in range(min(room[second], room[node] - one)):
                total, place = best[starts[first] + one] + best[starts[second] + other], one + other
                if total > best[starts[node] + place]:
                    best[starts[node] + place], shares[starts[node] + place] = total, one
    wanted, chosen = np.zeros(len(gains), np.int64), np.zeros(len(gains), np.bool_)
    wanted[-1] = count
    for node in range(len(gains) - 1, -1, -1):
        if wanted[node] > 0:
            share = shares[starts[node] + wanted[node]]
            chosen[node] = share < 0
            if share >= 0:
                wanted[children[node - leaves, 0]] = share
                wanted[children[node - leaves, 1]] = wanted[node] - share
    return np.flatnonzero(chosen)


def owners_of(children: Ints, chosen: Ints) -> Ints:
    """For each node, the position in ``chosen`` of the one that it is or lies under, or -1."""
    owners = np.full(2 * len(children) + 1, -1, np.int32)
    owners[chosen] = np.arange(len(chosen))
    _hand_down(children, owners)
    return owners


@kernel(_nrt=False)
def _hand_down(children: Ints, owners: Ints) -> None:
    for merge in range(len(children) - 1, -1, -1):
        if owners[len(children) + 1 + merge] >= 0:
            for child in children[merge]:
                owners[child] = owners[len(children) + 1 + merge]


def covered_by(children: Ints, masses: Floats, chosen: Ints) -> Floats:
    """For each node, how much of its mass lies in the ``chosen`` nodes."""
    in_leaves = (owners_of(children, chosen) >= 0) & (np.arange(len(masses)) <= len(children))
    return sum_up(children, masses * in_leaves)


@kernel
def sum_up(children: Ints, values: Floats) -> Floats:
    """Each node's value plus those of all the nodes under it."""
    totals = values.copy()
    for merge in range(len(children)):
        totals[len(children) + 1 + merge] += totals[children[merge, 0]] + totals[children[merge, 1]]
    return totals


def highest_inside(children: Ints, heights: Floats) -> Floats:
    """For each row of ``heights``, the greatest over the merges inside each node."""
    highest = np.hstack((np.full((len(heights), len(children) + 1), -99.0), heights))
    _raise_parents(children, highest)
    return highest


@kernel(_nrt=False)
def _raise_parents(children: Ints, heights: Floats) -> None:
    for row in range(len(heights)):
        for merge in range(len(children)):
            node = len(children) + 1 + merge
            inner = max(heights[row, children[merge, 0]], heights[row, children[merge, 1]])
            heights[row, node] = max(inner, heights[row, node])

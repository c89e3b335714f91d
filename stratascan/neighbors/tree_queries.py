"""Exact double-precision queries of the k-d tree that neighbour lists cannot answer: all points
within a radius, and the nearest point with another tag (a cluster's number, say).

A point is addressed by its *slot*, its place in the tree's order. Distances here are squared.
"""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import find, flatten, union
from stratascan.neighbors.tree import LARGEST_LEAF, MAX_DEPTH, ROOT, build_tree


class QueryTree(NamedTuple):
    """The nodes of a ``Tree``, with its points."""

    rows: Ints  # slot -> input row
    columns: Floats  # (axis, slot), so that a leaf is scanned with vector instructions
    start: Ints  # node -> its first slot
    stop: Ints
    lower: Floats  # (node, axis): the corners of the bounding box
    upper: Floats


class Walk(NamedTuple):
    """Scratch space of one thread: the nodes yet to visit, and the distances to one leaf."""

    nodes: Ints
    gaps: Floats
    leaf: Floats


def query_tree(X: Floats) -> QueryTree:
    """The k-d tree of the rows of ``X``, which stay as they are."""
    points = np.array(X, np.float64, order="C")
    tree, rows = build_tree(points, threads=1)
    return QueryTree(rows.astype(np.int64), points.T.copy(), *tree.spans(), tree.low, tree.high)


@kernel
def new_walk() -> Walk:
    return Walk(np.empty(MAX_DEPTH, np.int64), np.empty(MAX_DEPTH), np.empty(LARGEST_LEAF))


@kernel(inline="always")
def _is_leaf(tree: QueryTree, node: int) -> bool:
    return 2 * node >= len(tree.start)


@kernel(inline="always")
def _begin(walk: Walk) -> int:
    walk.nodes[0], walk.gaps[0] = ROOT, 0.0
    return 1


# Kernels that allocate nothing go without reference counting, which makes them cheap to call.
@kernel(_nrt=False, forceinline=True)
def _descend(tree: QueryTree, node: int, query: Floats, walk: Walk, top: int) -> int:
    """Stack the node's children, the nearer on top, and return the new height."""
    left, right = 2 * node, 2 * node + 1
    to_left = to_right = 0.0
    for axis in range(len(query)):
        x = query[axis]
        to_left += np.square(max(tree.lower[left, axis] - x, x - tree.upper[left, axis], 0.0))
        to_right += np.square(max(tree.lower[right, axis] - x, x - tree.upper[right, axis], 0.0))
    swap = np.int64(to_left <= to_right)
    walk.nodes[top + swap], walk.gaps[top + swap] = left, to_left
    walk.nodes[top + 1 - swap], walk.gaps[top + 1 - swap] = right, to_right
    return top + 2


@kernel(_nrt=False, forceinline=True)
def _scan(tree: QueryTree, node: int, query: Floats, walk: Walk) -> int:
    """Fill ``walk.leaf`` with the distances to a leaf's points, and return their number."""
    start, size = np.uint64(tree.start[node]), np.uint64(tree.stop[node] - tree.start[node])
    for place in range(size):
        walk.leaf[place] = 0.0
    for axis in range(len(query)):
        x = query[axis]
        for place in range(size):  # Unsigned indices need no wrap-around, so this vectorises.
            walk.leaf[place] += np.square(tree.columns[axis, start + place] - x)
    return tree.stop[node] - tree.start[node]


@kernel(_nrt=False, forceinline=True)
def _scan_next(
    tree: QueryTree, query: Floats, limit: float, walk: Walk, top: int
) -> tuple[int, int, int]:
    """Scan the next leaf within ``limit``: the stack's new height, its first slot and its size."""
    while top:
        top -= 1
        node = walk.nodes[top]
        if walk.gaps[top] <= limit:
            if _is_leaf(tree, node):
                return top, tree.start[node], _scan(tree, node, query, walk)
            top = _descend(tree, node, query, walk, top)
    return 0, 0, 0


@kernel(_nrt=False)
def within(
    tree: QueryTree, query: Floats, limit: float, walk: Walk, slots: Ints, distances: Floats
) -> int:
    """Write the slots within ``limit`` and their distances; return how many there are."""
    found, top = 0, _begin(walk)
    while top:
        top, start, size = _scan_next(tree, query, limit, walk, top)
        for place in range(size):
            slots[found], distances[found] = start + place, walk.leaf[place]
            found += walk.leaf[place] <= limit
    return found


@kernel(_nrt=False)
def holds_weight(
    tree: QueryTree, query: Floats, limit: float, walk: Walk, weights: Floats, needed: float
) -> bool:
    """Whether the slots within ``limit`` weigh at least ``needed``. Stops once they do."""
    total, top = 0.0, _begin(walk)
    while top and total < needed:
        top, start, size = _scan_next(tree, query, limit, walk, top)
        for place in range(size):
            if walk.leaf[place] <= limit:
                total += weights[start + place]
    return total >= needed


class Tags(NamedTuple):
    """An integer for each slot, and a floor under the distances to it."""

    values: Ints
    floors: Floats
    least: Ints  # The least value in each node.
    greatest: Ints


@kernel
def tag_slots(tree: QueryTree, values: Ints, floors: Floats) -> Tags:
    """Tags for ``nearest_outside``. An empty node's range is inverted, so no search enters it."""
    least = np.full(len(tree.start), np.iinfo(np.int64).max)
    greatest = -least
    for node in range(len(tree.start) - 1, ROOT - 1, -1):
        if _is_leaf(tree, node):
            for slot in range(tree.start[node], tree.stop[node]):
                least[node] = min(least[node], values[slot])
                greatest[node] = max(greatest[node], values[slot])
        else:
            least[node] = min(least[2 * node], least[2 * node + 1])
            greatest[node] = max(greatest[2 * node], greatest[2 * node + 1])
    return Tags(values, floors, least, greatest)


@kernel(_nrt=False)
def nearest_outside(
    tree: QueryTree, query: Floats, limit: float, walk: Walk, tags: Tags, low: int, high: int
) -> tuple[int, float]:
    """The nearest slot within ``limit`` (-1 if none) whose tag is not in ``low..high``.

    The lowest tag wins a tie.
    """
    best, best_tag, top = -1, np.iinfo(np.int64).max, _begin(walk)
    while top:
        top -= 1
        node = walk.nodes[top]
        least, greatest = tags.least[node], tags.greatest[node]
        if (walk.gaps[top], least) >= (limit, best_tag) or (low <= least and greatest <= high):
            continue
        if not _is_leaf(tree, node):
            top = _descend(tree, node, query, walk, top)
            continue
        for place in range(_scan(tree, node, query, walk)):
            if walk.leaf[place] <= limit:
                slot = tree.start[node] + place
                distance, tag = max(walk.leaf[place], tags.floors[slot]), tags.values[slot]
                if (distance, tag) < (limit, best_tag) and not low <= tag <= high:
                    best, best_tag, limit = slot, tag, distance
    return best, limit


@kernel
def components_within(tree: QueryTree, X: Floats, limit: float) -> Ints:
    """For each slot, the lowest slot that it reaches in steps of at most ``limit``."""
    parent = np.arange(len(X))
    joined = np.zeros(len(tree.start), np.bool_)
    walk = new_walk()
    for slot in range(len(X)):
        _join_within(tree, X[tree.rows[slot]], limit, walk, slot, parent, joined)
    return flatten(parent)


@kernel(_nrt=False)
def _join_within(
    tree: QueryTree, query: Floats, limit: float, walk: Walk, slot: int, parent: Ints, joined: Bools
) -> None:
    """Join ``slot`` to all within ``limit``. ``joined`` marks nodes known to lie in one set."""
    top = _begin(walk)
    while top:
        top -= 1
        node = walk.nodes[top]
        start, left = tree.start[node], 2 * node
        if walk.gaps[top] > limit or start == tree.stop[node]:
            continue
        if joined[node] and find(parent, start) == find(parent, slot):
            continue
        if not _is_leaf(tree, node):
            if joined[left] and joined[left + 1]:
                joined[node] = find(parent, start) == find(parent, tree.start[left + 1])
            top = _descend(tree, node, query, walk, top)
            continue
        size = _scan(tree, node, query, walk)
        for place in range(size):
            if walk.leaf[place] <= limit:
                union(parent, slot, start + place)
        root, place = find(parent, start), 1
        while not joined[node] and place < size and find(parent, start + place) == root:
            place += 1
        joined[node] |= place == size

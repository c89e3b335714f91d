"""Exact search: a k-d tree that packets of nearby queries walk together."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors.graph import KNNGraph
from stratascan.neighbors.ordering import BLOCK, gather, sort_in_place
from stratascan.neighbors.scan import (
    Batch,
    Queries,
    Tiles,
    aligned,
    pack,
    scan,
    search_batches,
    variable,
)
from stratascan.neighbors.simd import LANES

ROOT = 1
MAX_DEPTH = 64
LARGEST_LEAF = 4 * LANES
_SAMPLE = 32  # Points that choose a node's axis.
_SLACK = np.float32(1 - 1e-5)  # Rounding must not hide a point on the face of a box.


class Tree(NamedTuple):
    """A complete binary tree: node 1 is the root, and node i has the children 2i and 2i + 1.

    Leaves are the second half of the nodes. They are filled from the left, with the points
    ``bounds[leaf]:bounds[leaf + 1]``; the box of an empty node is inverted and infinite.
    """

    bounds: Ints
    axes: Ints
    low: Floats
    high: Floats

    def spans(self) -> tuple[Ints, Ints]:
        """Each node's first point, and the one after its last. Node 0 is not in use."""
        leaves = len(self.axes)
        levels = [self.bounds[:: leaves >> level] for level in range(leaves.bit_length())]
        starts = np.concatenate([[0], *(bounds[:-1] for bounds in levels)])
        return starts, np.concatenate([[0], *(bounds[1:] for bounds in levels)])

    def store(self, points: Floats, threads: int) -> Tiles:
        return pack(points, self.bounds, threads)

    def locate(self, queries: Floats, threads: int) -> Ints:
        """The leaf of each query."""
        homes = np.empty(len(queries), np.int32)
        map_blocks(lambda a, b: _descend(self, queries[a:b], homes[a:b]), len(homes), 8192, threads)
        return homes - len(self.axes)

    def search(self, tiles: Any, queries: Queries, k: int, threads: int) -> KNNGraph:
        def walk(batch: Batch) -> None:
            packet = aligned((batch.points.shape[1] + 1, LANES), batch.points.dtype)
            members, stack = np.empty(LANES, np.uint32), np.empty(MAX_DEPTH, np.int64)
            _walk(self, tiles, batch, packet[1:], packet[0], members, stack)

        size = int(np.clip(len(queries.points) // (16 * LANES), 1, 128)) * LANES
        return search_batches(tiles, queries, k, size, threads, walk)


def build_tree(points: Floats, threads: int) -> tuple[Tree, Ints]:
    """Reorder ``points`` in place along a tree; return the tree, and where each point was."""
    count, dimension = points.shape
    leaf = LANES if dimension <= 4 else 2 * LANES if dimension <= 7 else LARGEST_LEAF
    leaves = 1 << ((count - 1) // leaf).bit_length()
    bounds = np.minimum(np.arange(leaves + 1) * leaf, count)
    box = np.full((2 * leaves, dimension), np.inf, points.dtype)
    tree = Tree(bounds, np.zeros(leaves, np.int32), box, -box)
    order = np.arange(count, dtype=np.int32)

    def split(size: int, start: int, stop: int) -> None:
        """Sort each node of ``size`` points along its axis."""
        part, keys = points[start:stop], np.empty(stop - start, np.int64)
        _axis_keys(part, size, tree.axes[(leaves * leaf + start) // size :], keys)
        whole = len(keys) // size * size
        keys[:whole].reshape(-1, size).sort()
        helpers = threads if size >= count else 1  # At the root the others are idle.
        sort_in_place(keys[whole:], helpers)
        keys &= 0xFFFFFFFF
        part[:] = gather(part, keys, helpers)
        order[start:stop] = gather(order[start:stop], keys, helpers)

    nodes, varying = 1, int(np.count_nonzero(np.ptp(points[:256], axis=0)))
    while nodes < leaves:
        size = leaves // nodes * leaf  # Of each of the nodes on this level.
        map_blocks(partial(split, size), count, max(size, BLOCK), threads)
        # One sort serves several levels, so long as those below can even out the boxes' sides.
        levels = (size // leaf).bit_length() // (max(varying, 1) + 1) if count > BLOCK else 1
        for _ in range(max(1, levels)):
            below = np.arange(2 * nodes, min(4 * nodes, leaves))
            tree.axes[below] = tree.axes[below // 2]
            nodes *= 2
    _fit_boxes(points, tree)
    return tree, order


@kernel(_nrt=False)
def _axis_keys(points: Floats, size: int, axes: Ints, keys: Ints) -> None:
    """Choose each node's axis of greatest spread, and make keys that sort the node along it."""
    for start in range(0, len(points), size):
        stop = min(start + size, len(points))
        step = max(1, (stop - start) // _SAMPLE)
        axis, widest = 0, -1.0
        for column in range(points.shape[1]):
            count, total, squares = 0, 0.0, 0.0
            for point in range(start, stop, step):
                gap = np.float64(points[point, column] - points[start, column])
                count, total, squares = count + 1, total + gap, squares + gap * gap
            if squares - total * total / count > widest:
                axis, widest = column, squares - total * total / count
        axes[start // size] = axis
        origin = points[start, axis] if points.itemsize == 8 else 0
        for point in range(start, stop):
            rank = np.int64(np.float32(points[point, axis] - origin).view(np.int32))
            keys[point] = (rank ^ (rank >> 31 & 0x7FFFFFFF)) << 32 | point


@kernel(_nrt=False)
def _fit_boxes(points: Floats, tree: Tree) -> None:
    low, high, leaves = tree.low, tree.high, len(tree.axes)
    for node in range(2 * leaves - 1, 0, -1):
        if node >= leaves:
            for point in range(tree.bounds[node - leaves], tree.bounds[node - leaves + 1]):
                for column in range(points.shape[1]):
                    low[node, column] = min(low[node, column], points[point, column])
                    high[node, column] = max(high[node, column], points[point, column])
        for column in range(points.shape[1]):
            low[node // 2, column] = min(low[node // 2, column], low[node, column])
            high[node // 2, column] = max(high[node // 2, column], high[node, column])


@kernel(inline="always")
def _nearer_child(tree: Tree, node: int, queries: Floats, query: int) -> int:
    axis = tree.axes[node]
    return 2 * node + (queries[query, axis] >= tree.low[2 * node + 1, axis])


@kernel(_nrt=False)
def _descend(tree: Tree, queries: Floats, homes: Ints) -> None:
    """Level by level, so that the queries wait for memory together."""
    for query in range(len(queries)):
        homes[query] = ROOT
    while homes[0] < len(tree.axes):
        for query in range(len(queries)):
            homes[query] = _nearer_child(tree, homes[query], queries, query)


@kernel(_nrt=False, unroll=True)
def _walk(
    tree: Tree, tiles: Tiles, batch: Batch, packet: Floats, gaps: Floats, members: Ints, stack: Ints
) -> None:
    """Scan every leaf, but its home, whose box is within a query's limit."""
    leaves, dimension = len(tree.axes), batch.points.shape[1]
    for first in range(0, len(batch.points), LANES):
        count = min(LANES, len(batch.points) - first)
        for lane in range(LANES):
            for column in range(dimension):
                packet[column, lane] = batch.points[first + min(lane, count - 1), column]
        stack[0], depth = ROOT, 1
        while depth:
            depth -= 1
            node = stack[depth]
            for lane in range(LANES):
                gaps[lane] = 0
            for column in range(dimension):
                low, high = tree.low[node, column], tree.high[node, column]
                for lane in range(len(gaps)):
                    gap = packet[column, lane] - min(max(packet[column, lane], low), high)
                    gaps[lane] += gap * gap
            if node < leaves:
                reached = False
                for lane in range(count):
                    reached |= gaps[lane] * _SLACK <= batch.limits[np.uint64(first + lane)]
                if reached:
                    near = _nearer_child(tree, node, batch.points, first + count // 2)
                    stack[depth], stack[depth + 1] = near ^ 1, near
                    depth += 2
                continue
            active = variable(0)
            for lane in range(count):
                query = np.uint64(first + lane)
                members[np.uint64(active)] = query
                away = batch.homes[query] != node - leaves
                active += away & (gaps[lane] * _SLACK <= batch.limits[query])
            scan(tiles, node - leaves, batch, members, variable(0), active)

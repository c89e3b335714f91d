"""The scan that both searches share: a batch of queries against the points of one cell."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors.graph import KNNGraph
from stratascan.neighbors.simd import (
    BIAS,
    GROUP,
    LANES,
    SLOTS,
    from_bits,
    insert,
    lowest_bit,
    measure,
    within,
)

_CHUNK = 64  # Queries whose hits on a tile are inserted together.
_VACANT = np.int64(0x7F800000_FFFFFFFF + (BIAS << 32)).view(np.float64)  # Point -1, at infinity.

# numba compiles a callee again for each literal or type of integer that it is passed.
variable: Any = np.int64


class Tiles(NamedTuple):
    """Points stored cell by cell in tiles of shape (columns, LANES), padded with NaN."""

    values: Floats
    starts: Ints  # Each cell's first tile.
    bounds: Ints  # Each cell's first point.


class Queries(NamedTuple):
    """Queries in the order of their cells."""

    points: Floats
    homes: Ints  # The cell that each lies in.
    selves: Ints  # The point that each is, and must not find, or -1.

    def take(self, chosen: Any) -> "Queries":
        return Queries(self.points[chosen], self.homes[chosen], self.selves[chosen])


class Batch(NamedTuple):
    """The state of one thread's queries."""

    points: Floats
    homes: Ints
    selves: Ints
    k: int
    lists: Floats  # The nearest points so far, in the form that ``insert`` keeps.
    halves: Ints  # The same memory as int32: a point, its biased squared distance, the next point.
    limits: Floats  # The squared distance to beat.
    members: Ints  # 0, 1, 2, ...
    squares: Floats  # Scratch.
    queue: Ints  # Scratch.


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def pack(points: Floats, bounds: Ints, threads: int = 1) -> Tiles:
    """Tiles of the cells ``points[bounds[i]:bounds[i + 1]]``."""
    starts = np.concatenate(([0], np.cumsum(-(-np.diff(bounds) // LANES))))
    tiles = Tiles(aligned((starts[-1], points.shape[1], LANES), points.dtype), starts, bounds)
    map_blocks(lambda start, stop: _pack(points, tiles, start, stop), len(bounds) - 1, 512, threads)
    return tiles


@kernel
def _pack(points: Floats, tiles: Tiles, start: int, stop: int) -> None:
    for cell in range(start, stop):
        point = tiles.bounds[cell]
        for tile in range(tiles.starts[cell], tiles.starts[cell + 1]):
            for lane in range(LANES):
                inside = point < tiles.bounds[cell + 1]
                for column in range(points.shape[1]):
                    tiles.values[tile, column, lane] = points[point, column] if inside else np.nan
                point += 1


def search_batches(
    tiles: Tiles,
    queries: Queries,
    k: int,
    size: int,
    threads: int,
    search: Callable[[Batch], None] = lambda batch: None,
) -> KNNGraph:
    """The graph that results from scanning home cells, then calling ``search``, batch by batch."""
    graph = KNNGraph.empty(len(queries.points), k)

    def work(start: int, stop: int) -> None:
        lists = aligned((stop - start, -(-k // SLOTS) * SLOTS), np.float64)
        lists.fill(_VACANT)
        batch = Batch(
            *queries.take(slice(start, stop)),
            k=int(k),
            lists=lists,
            halves=lists.view(np.int32),
            limits=np.full(stop - start, np.inf, np.float32),
            members=np.arange(stop - start, dtype=np.uint32),
            squares=aligned((_CHUNK, LANES), np.float32),
            queue=np.empty(_CHUNK * LANES + 1, np.int64),
        )
        _scan_homes(tiles, batch)
        search(batch)
        _unpack(batch, graph.indices[start:stop], graph.distances[start:stop])

    map_blocks(work, graph.n_samples, size, threads)
    return graph


@kernel
def _unpack(batch: Batch, indices: Ints, distances: Floats) -> None:
    for query in range(len(indices)):
        for slot in range(batch.k):
            indices[query, slot] = batch.halves[query, 2 * slot]
            distances[query, slot] = np.sqrt(from_bits(batch.halves[query, 2 * slot + 1] - BIAS))


@kernel(inline="always")
def group_at(members: Ints, first: int, stop: int) -> tuple[int, int, int, int]:
    """The ``GROUP`` members from ``first`` on; the last is repeated to fill the group."""
    last = stop - 1
    return (
        members[np.uint64(first)],
        members[np.uint64(min(first + 1, last))],
        members[np.uint64(min(first + 2, last))],
        members[np.uint64(min(first + 3, last))],
    )


@kernel(_nrt=False)
def scan(tiles: Tiles, cell: int, batch: Batch, members: Ints, start: int, stop: int) -> None:
    """Offer every point of a cell to the queries ``members[start:stop]``.

    Hits wait in a queue, a word of bits for each query, and are taken one bit at a time in turn.
    So no branch depends on a distance, and successive insertions touch different lists.
    """
    squares, queue, limits = batch.squares, batch.queue, batch.limits
    worst = np.uint64(2 * batch.k - 1)
    for first in range(start, stop, _CHUNK):
        count = min(_CHUNK, stop - first)
        base = tiles.bounds[cell]
        for tile in range(tiles.starts[cell], tiles.starts[cell + 1]):
            head = tail = np.uint64(0)
            for row in range(0, count, GROUP):
                group = group_at(members, first + row, stop)
                measure(tiles.values, tile, batch.points, group, squares, row, 0)
                for i in range(GROUP):
                    hits = within(squares, row + i, 0, limits[group[i]])
                    queue[tail] = hits << 8 | (row + i)
                    tail += np.uint64((hits != 0) & (row + i < count))
            while head < tail:
                row, hits = queue[head] & 255, queue[head] >> 8
                head += np.uint64(1)
                lane, query = lowest_bit(hits), members[np.uint64(first + row)]
                hits &= hits - 1
                queue[tail] = hits << 8 | row
                tail += np.uint64(hits != 0)
                if base + lane != batch.selves[query]:
                    square = squares[np.uint64(row), np.uint64(lane)]
                    insert(batch.lists, query, square, base + lane)
                    limits[query] = from_bits(batch.halves[query, worst] - BIAS)
            base += LANES


@kernel(inline="always")
def run_end(values: Ints, start: int) -> int:
    """Where the run of equal values that begins at ``start`` ends."""
    stop = start + 1
    while stop < len(values) and values[stop] == values[start]:
        stop += 1
    return stop


@kernel
def _scan_homes(tiles: Tiles, batch: Batch) -> None:
    """Scan each query's own cell, which tightens its limit early."""
    start = variable(0)
    while start < len(batch.homes):
        stop = run_end(batch.homes, start)
        scan(tiles, variable(batch.homes[start]), batch, batch.members, start, stop)
        start = stop

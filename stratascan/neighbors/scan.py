"""The scan that both searches share: a batch of queries against the points of one cell."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple, Protocol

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
    bit_count,
    count_lower,
    from_bits,
    insert,
    least,
    lowest_bit,
    measure,
    within,
)

_CHUNK = 64  # Queries whose hits on a tile are inserted together.
_BITS, _NEARER, _TIES, _CHOSEN, _ORDER = range(5)  # The rows of the table that sorts a list.
_FARTHEST = 0x7F7FFFFF  # The bits of the largest float32.
VACANT = np.int64(0x7F800000_FFFFFFFF + (BIAS << 32)).view(np.float64)  # Point -1, at infinity.

# numba compiles a callee again for each literal or type of integer that it is passed.
variable: Any = np.int64


class Queries(NamedTuple):
    """Queries in the order of their cells."""

    points: Floats
    homes: Ints  # The cell that each lies in.
    selves: Ints  # The point that each is, and must not find, or -1.

    def take(self, chosen: Any) -> Queries:
        return Queries(self.points[chosen], self.homes[chosen], self.selves[chosen])


class Batch(NamedTuple):
    """The state of one thread's queries."""

    points: Floats
    homes: Ints
    selves: Ints
    k: int  # The neighbours, or candidates for them, that a list keeps.
    lists: Floats  # The nearest points so far, in the form that ``insert`` keeps.
    halves: Ints  # The same memory as int32: a point, its biased squared distance, the next point.
    limits: Floats  # The squared distance to beat.
    squares: Floats  # Scratch.
    queue: Ints  # Scratch.

    def radii(self, k: int) -> Floats:
        """The distance of each query's ``k``-th neighbour so far."""
        return np.sqrt((self.halves[:, 2 * k - 1] - BIAS).view(np.float32))


class Store(Protocol):
    """Points in a form that can be scanned: ``Tiles``, or ``Codes``."""

    def candidates(self, k: int) -> int: ...
    def scan_homes(self, batch: Batch) -> None: ...
    def scan(self, batch: Batch, members: Ints, ends: Ints) -> None: ...
    def finish(self, batch: Batch) -> None: ...


class Tiles(NamedTuple):
    """Points stored cell by cell in tiles of shape (columns, LANES), padded with NaN."""

    values: Floats
    starts: Ints  # Each cell's first tile.
    bounds: Ints  # Each cell's first point.

    def candidates(self, k: int) -> int:
        return k

    def scan_homes(self, batch: Batch) -> None:
        """Fill each query's empty list from its own cell."""
        width = LANES * np.diff(self.starts[batch.homes[0] : batch.homes[-1] + 2]).max()
        squares = aligned((GROUP, width), np.float32)
        members = np.arange(len(batch.homes), dtype=np.uint32)
        _scan_homes(self, batch, members, squares, aligned((5, width), np.int32))

    def scan(self, batch: Batch, members: Ints, ends: Ints) -> None:
        """Offer cell i to the queries ``members[ends[i - 1]:ends[i]]``."""
        _scan_planned(self, batch, members, ends)

    def finish(self, batch: Batch) -> None:
        """The distances are exact already."""


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def tile_starts(bounds: Ints) -> Ints:
    return np.concatenate(([0], np.cumsum(-(-np.diff(bounds) // LANES))))


def pack(points: Floats, bounds: Ints, threads: int = 1) -> Tiles:
    """Tiles of the cells ``points[bounds[i]:bounds[i + 1]]``."""
    starts = tile_starts(bounds)
    tiles = Tiles(aligned((starts[-1], points.shape[1], LANES), points.dtype), starts, bounds)
    map_blocks(lambda start, stop: _pack(points, tiles, start, stop), len(bounds) - 1, 512, threads)
    return tiles


@kernel(_nrt=False)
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
    store: Store,
    queries: Queries,
    k: int,
    size: int,
    threads: int,
    search: Callable[[Batch], None] = lambda batch: None,
) -> KNNGraph:
    """The graph that results from scanning home cells, then calling ``search``, batch by batch."""
    graph, kept = KNNGraph.empty(len(queries.points), k), store.candidates(int(k))

    def work(start: int, stop: int) -> None:
        lists = aligned((stop - start, -(-kept // SLOTS) * SLOTS), np.float64)
        lists.fill(VACANT)
        batch = Batch(
            *queries.take(slice(start, stop)),
            k=kept,
            lists=lists,
            halves=lists.view(np.int32),
            limits=np.full(stop - start, np.inf, np.float32),
            squares=aligned((_CHUNK, LANES), np.float32),
            queue=np.empty(_CHUNK * LANES + 1, np.int64),
        )
        store.scan_homes(batch)
        search(batch)
        store.finish(batch)
        _unpack(batch.halves, graph.indices[start:stop], graph.distances[start:stop])
        np.sqrt(graph.distances[start:stop], out=graph.distances[start:stop])

    map_blocks(work, graph.n_samples, size, threads)
    return graph


@kernel(_nrt=False)
def _unpack(halves: Ints, indices: Ints, squares: Floats) -> None:
    for query in range(len(indices)):
        for slot in range(indices.shape[1]):
            indices[query, slot] = halves[query, np.uint64(2 * slot)]
            squares[query, slot] = from_bits(halves[query, np.uint64(2 * slot + 1)] - BIAS)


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


@kernel(_nrt=False, no_cpython_wrapper=True)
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


@kernel(_nrt=False)
def _scan_planned(tiles: Tiles, batch: Batch, members: Ints, ends: Ints) -> None:
    start = variable(0)
    for cell in range(len(ends)):
        if ends[cell] > start:
            scan(tiles, cell, batch, members, start, ends[cell])
        start = ends[cell]


@kernel(_nrt=False)
def _scan_homes(tiles: Tiles, batch: Batch, members: Ints, squares: Floats, table: Ints) -> None:
    """Choose about k points of a query's cell, and sort them. That is quicker than to insert each
    point that is among the nearest so far."""
    chosen, k, first = table[_CHOSEN], batch.k, variable(0)
    most = max(k + k // 8, (k + LANES - 1) & -LANES)  # Sorting takes whole tiles.
    while first < len(members):
        cell, stop = batch.homes[first], first + 1
        while stop < min(first + GROUP, len(members)) and batch.homes[stop] == cell:
            stop += 1
        base, size = tiles.bounds[cell], tiles.bounds[cell + 1] - tiles.bounds[cell]
        group = group_at(members, first, stop)
        for tile in range(tiles.starts[cell], tiles.starts[cell + 1]):
            column = (tile - tiles.starts[cell]) * LANES
            measure(tiles.values, tile, batch.points, group, squares, 0, column)
        for row in range(stop - first):
            query = group[row]
            if batch.selves[query] >= 0:
                squares[row, batch.selves[query] - base] = np.inf
            found = choose_least(squares, row, size, k if size > most else size, most, chosen)
            _sort_into(batch.halves, query, base, squares, row, found, table)
            batch.limits[query] = from_bits(batch.halves[query, 2 * k - 1] - BIAS)
        first = stop


@kernel(inline="always")
def _sort_into(
    halves: Ints, query: int, base: int, squares: Floats, row: int, count: int, table: Ints
) -> None:
    """Write the chosen points into a list: the slot of each is the count of the nearer ones."""
    for place in range(count):
        square = np.float32(squares[np.uint64(row), np.uint32(table[_CHOSEN, place])])
        table[_BITS, place], table[_TIES, place] = square.view(np.int32), 0
    for column in range(0, count, LANES):
        count_lower(table, column, count)
    for place in range(count):
        nearer = np.uint32(table[_NEARER, place])
        table[_ORDER, np.uint32(nearer + table[_TIES, nearer])] = place
        table[_TIES, nearer] += 1
    for slot in range(min(count, halves.shape[1] // 2)):
        source = np.uint32(table[_ORDER, slot])
        halves[query, np.uint64(2 * slot)] = base + table[_CHOSEN, source]
        halves[query, np.uint64(2 * slot + 1)] = table[_BITS, source] + BIAS


@kernel(_nrt=False, no_cpython_wrapper=True)
def choose_least(
    squares: Floats, row: int, count: int, wanted: int, most: int, chosen: Ints
) -> int:
    """List the least finite values of ``squares[row, :count]``, and return how many: from
    ``wanted`` to ``most``, unless there are too few or they tie.

    The cut is found by bisection on the bits of a float32, which needs no sorting.
    """
    low = variable(np.float32(least(squares, row, count)).view(np.int32))
    high, stride = _FARTHEST, 1 << 23  # Try twice the least value first, then gallop.
    while low < high and wanted < count:
        middle, found = min((low + high) // 2, low + stride), 0
        stride *= 2
        for column in range(0, count, LANES):
            found += bit_count(within(squares, row, column, from_bits(middle)))
        if found < wanted:
            low = middle + 1
        else:
            high = middle
            if found <= most:
                break
    found = 0
    for column in range(0, count, LANES):
        hits = within(squares, row, column, from_bits(high))
        while hits:
            chosen[np.uint64(found)] = column + lowest_bit(hits)
            found += 1
            hits &= hits - 1
    return found

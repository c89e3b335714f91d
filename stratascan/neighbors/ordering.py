"""Reordering rows quickly, on several threads, with a result that does not depend on them."""

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors.simd import prefetch

BLOCK = 65536  # Rows that a thread takes at a time.
WIDE = 64  # From this many columns on, the points themselves take most of the time and memory.
_RUN = 64  # One row in so many is set aside while points are reordered in place.


def sort_by(keys: Ints, threads: int = 1) -> tuple[Ints, Ints]:
    """A stable order of int32 ``keys``, and the keys in that order.

    Each key is joined to its position, because numpy sorts values far faster than it ranks them.
    """
    pairs = np.empty((len(keys), 2), np.int32)
    joined = pairs.view(np.int64).ravel()

    def join(start: int, stop: int) -> None:
        pairs[start:stop, 0] = np.arange(start, stop, dtype=np.int32)
        pairs[start:stop, 1] = keys[start:stop]

    map_blocks(join, len(keys), BLOCK, threads)
    sort_in_place(joined, threads)
    order, ranked = map_blocks(lambda side, _: pairs[:, side].copy(), 2, 1, threads)
    return order, ranked


def sort_in_place(values: Array, threads: int) -> None:
    """Two threads each sort one side of the median."""
    half = max(BLOCK, -(-len(values) // min(threads, 2)))
    if half < len(values):
        values.partition(half)
    map_blocks(lambda start, stop: values[start:stop].sort(), len(values), half, threads)


def group_by(keys: Ints, count: int, threads: int = 1) -> tuple[Ints, Ints]:
    """A stable order of ``keys``, from 0 to below ``count``, and each key's bounds in it."""
    keys, order = np.ascontiguousarray(keys, np.int32), np.empty(len(keys), np.int32)
    if len(keys) and keys.view(np.uint32).max() >= count:
        raise ValueError(f"Keys must be from 0 to {count - 1}.")
    share = max(BLOCK, count, -(-len(keys) // threads))
    places = np.zeros((-(-len(keys) // share), count), np.int32)  # A row for each thread.
    map_blocks(lambda a, b: _count(keys[a:b], places[a // share]), len(keys), share, threads)
    bounds = np.zeros(count + 1, np.int64)
    firsts = bounds[:-1]
    np.cumsum(places.sum(axis=0, dtype=np.int32), out=bounds[1:])
    for row in places:
        row[:], firsts = firsts, firsts + row
    map_blocks(lambda a, b: _deal(keys, a, b, places[a // share], order), len(keys), share, threads)
    return order, bounds


@kernel(_nrt=False)
def _count(keys: Ints, counts: Ints) -> None:
    for place in range(len(keys)):
        counts[np.uint32(keys[place])] += 1


@kernel(_nrt=False)
def _deal(keys: Ints, start: int, stop: int, places: Ints, order: Ints) -> None:
    for place in range(np.uint64(start), np.uint64(stop)):
        key = np.uint32(keys[place])
        order[np.uint64(places[key])] = place
        places[key] += 1


def members_of(labels: Ints, threads: int = 1) -> list[Ints]:
    """The positions of each label from 0 to the greatest, in order. Label -1 is left out."""
    order, bounds = group_by(labels + 1, int(labels.max()) + 2, threads)
    return np.split(order, bounds[1:-1])[1:]


def totals_by(labels: Ints, count: int, values: Array | None = None, threads: int = 1) -> Floats:
    """The sum of the values, or the number of items, for each of ``count`` labels and, last, -1."""

    def add(start: int, stop: int) -> Array:
        weights = None if values is None else values[start:stop]
        return np.bincount(np.add(labels[start:stop], 1, dtype=np.intp), weights, count + 1)

    return np.roll(np.sum(map_blocks(add, len(labels), max(BLOCK, count), threads), axis=0), -1)


def gather(values: Array, order: Ints, threads: int = 1) -> Array:
    """``values[order]``."""
    out = np.empty((len(order), *values.shape[1:]), values.dtype)

    def work(start: int, stop: int) -> None:
        np.take(values, order[start:stop], axis=0, out=out[start:stop], mode="wrap")

    map_blocks(work, len(order), BLOCK, threads)
    return out


def reorder(points: Array, order: Ints, threads: int) -> Array:
    """``points[order]``, for an order without repeats. It may reuse the memory of ``points``."""
    if points.shape[1] < WIDE or 2 * len(order) < len(points):
        return gather(points, order, threads)
    dropped = np.ones(len(points), np.bool_)
    dropped[order] = False
    sources, saved = np.concatenate((order, np.flatnonzero(dropped))), points[::_RUN].copy()
    map_blocks(lambda a, b: _pull(points, saved, sources, a, b), len(saved), 64, threads)
    missed = np.flatnonzero(sources != np.arange(len(sources)))  # Cycles with no saved row.
    points[missed] = points[sources[missed]]
    return points[: len(order)]


@kernel(_nrt=False)
def _pull(points: Array, saved: Array, sources: Ints, start: int, stop: int) -> None:
    """Fill the place of each saved row, then the place that this frees, and so on until a saved
    row is needed. No two such runs meet. A filled place becomes its own source."""
    for run in range(start, stop):
        place, going = run * _RUN, True
        while going:
            source = sources[place]
            going = source % _RUN != 0
            prefetch(points, sources[source])
            row, target = points[source] if going else saved[source // _RUN], points[place]
            for column in range(len(row)):
                target[column] = row[column]
            sources[place], place = place, source


def spread_over(count: int, size: int) -> Ints:
    """At most ``size`` evenly spaced numbers below ``count``."""
    size = min(count, size)
    return (2 * np.arange(size) + 1) * count // (2 * size)

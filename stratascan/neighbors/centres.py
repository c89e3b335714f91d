"""Cutting points into compact cells, by k-means on two levels."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.kmeans import refine_centres
from stratascan.core.threads import map_blocks
from stratascan.neighbors.ordering import group_by, sort_by
from stratascan.neighbors.scan import aligned, group_at, pack, run_end, variable
from stratascan.neighbors.simd import (
    GROUP,
    LANES,
    bit_count,
    from_bits,
    least,
    lowest_bit,
    measure,
    within,
)

CELL = 192  # Mean points in a cell.
_RIVALS = 128  # Centres around its own that a point may move to.
_FARTHEST = 0x7F7FFFFF  # The bits of the largest float32.


class Centres(NamedTuple):
    """Centres on two levels: region i has the cells ``firsts[i]:firsts[i + 1]``."""

    regions: Floats
    firsts: Ints
    cells: Floats

    @classmethod
    def fit(cls, points: Floats, threads: int) -> "Centres":
        """Centres for ``points``, which come in a random order, so that a prefix is a sample."""
        count = isqrt(len(points) // CELL) + 1
        regions = _fit_centres(points[: CELL * count], count, rounds=8)
        order, bounds = group_by(_nearest_centres(points, regions, threads), count, threads)
        samples = [members for members in np.split(order, bounds[1:-1]) if len(members)]

        def divide(region: int, _: int) -> Floats:
            members = samples[region]
            sample = points.take(members[: len(members) // 2 + 1], axis=0)
            return _fit_centres(sample, -(-len(members) // CELL), rounds=3)

        cells = map_blocks(divide, len(samples), 1, threads)
        firsts = np.cumsum([0, *map(len, cells)])
        return cls(regions[np.diff(bounds) > 0], firsts, np.concatenate(cells))

    def locate(self, points: Floats, threads: int) -> Ints:
        """Each point's cell. Indexed points and queries take this one path, so equal rows meet."""
        homes = _nearest_centres(points, self.regions, threads)
        order, bounds = group_by(homes, len(self.regions), threads)
        occupied = np.flatnonzero(np.diff(bounds))

        def within_region(place: int, _: int) -> None:
            region = occupied[place]
            members = order[bounds[region] : bounds[region + 1]]
            first, stop = self.firsts[region : region + 2]
            found = _nearest_centres(points.take(members, axis=0), self.cells[first:stop], 1)
            homes[members] = first + found

        map_blocks(within_region, len(occupied), 1, threads)
        order, ranked = sort_by(homes, threads)
        everyone = pack_centres(self.cells)

        def across_regions(start: int, stop: int) -> None:
            near = Vicinity.empty(everyone)
            _reassign(
                points, self.cells, everyone, near, order[start:stop], ranked[start:stop], homes
            )

        map_blocks(across_regions, len(points), 16384, threads)
        return homes


def _fit_centres(points: Floats, count: int, rounds: int) -> Floats:
    return refine_centres(points, points[:count], rounds=rounds, assign=_nearest_centres)


def pack_centres(centres: Floats) -> Floats:
    return pack(centres, np.array([0, len(centres)])).values


def _nearest_centres(points: Floats, centres: Floats, threads: int) -> Ints:
    """By the scan's own arithmetic: with BLAS, a point's cell would depend on its batch."""
    tiles, homes = pack_centres(centres), np.empty(len(points), np.int32)

    def work(start: int, stop: int) -> None:
        squares = aligned((GROUP, len(tiles) * LANES), np.float32)
        members = np.arange(start, stop, dtype=np.int32)
        _nearest(tiles, len(centres), points, members, squares, homes)

    map_blocks(work, len(points), 16384, threads)
    return homes


@kernel
def _nearest(
    tiles: Floats, count: int, points: Floats, members: Ints, squares: Floats, homes: Ints
) -> None:
    for first in range(0, len(members), GROUP):
        group = group_at(members, first, len(members))
        for tile in range((count + LANES - 1) // LANES):
            measure(tiles, tile, points, group, squares, 0, tile * LANES)
        for row in range(GROUP):
            lowest = least(squares, row, count)
            column = 0
            while not within(squares, row, column, lowest):
                column += LANES
            homes[group[row]] = column + lowest_bit(within(squares, row, column, lowest))


class Vicinity(NamedTuple):
    """Scratch for the centres around one centre."""

    tiles: Floats
    cells: Ints
    separations: Floats  # Their distances from that centre.
    squares: Floats

    @classmethod
    def empty(cls, everyone: Floats) -> "Vicinity":
        width = len(everyone) * LANES
        return cls(
            aligned(everyone.shape, everyone.dtype),
            np.empty(width, np.int32),
            np.empty(width, np.float32),
            aligned((GROUP, width), np.float32),
        )


@kernel(_nrt=False)
def choose_least(squares: Floats, row: int, count: int, wanted: int, chosen: Ints) -> int:
    """List about the ``wanted`` least finite values of ``squares[row, :count]``; return how many.

    The cut is found by bisection on the bits of a float32, which needs no sorting.
    """
    low = variable(np.float32(least(squares, row, count)).view(np.int32))
    high, stride = _FARTHEST, 1 << 23  # Try twice the least value first, then gallop.
    while low < high:
        middle, found = min((low + high) // 2, low + stride), 0
        stride *= 2
        for column in range(0, count, LANES):
            found += bit_count(within(squares, row, column, from_bits(middle)))
        if found < wanted:
            low = middle + 1
        else:
            high = middle
            if found <= wanted + wanted // 8:
                break
    found = 0
    for column in range(0, count, LANES):
        hits = within(squares, row, column, from_bits(high))
        while hits:
            chosen[found] = column + lowest_bit(hits)
            found += 1
            hits &= hits - 1
    return found


@kernel(_nrt=False)
def look_around(centres: Floats, everyone: Floats, home: int, wanted: int, near: Vicinity) -> int:
    """Fill ``near`` with about ``wanted`` centres nearest to ``home``; return how many."""
    for tile in range(len(everyone)):
        measure(everyone, tile, centres, (home,), near.squares, 0, tile * LANES)
    count = choose_least(near.squares, variable(0), len(centres), wanted, near.cells)
    for place in range((count + LANES - 1) // LANES * LANES):
        cell = near.cells[min(place, count - 1)]
        near.separations[place] = np.sqrt(near.squares[0, cell])
        for column in range(centres.shape[1]):
            value = centres[cell, column] if place < count else np.nan
            near.tiles[place // LANES, column, place % LANES] = value
    return count


@kernel
def _reassign(
    points: Floats,
    centres: Floats,
    everyone: Floats,
    near: Vicinity,
    order: Ints,
    ranked: Ints,
    homes: Ints,
) -> None:
    """Move each point to the nearest of the centres around its present one."""
    start = variable(0)
    while start < len(order):
        stop = run_end(ranked, start)
        count = look_around(centres, everyone, variable(ranked[start]), variable(_RIVALS), near)
        _nearest(near.tiles, count, points, order[start:stop], near.squares, homes)
        for member in order[start:stop]:
            homes[member] = near.cells[homes[member]]
        start = stop

"""Cutting points into compact cells, by k-means on two levels."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.kmeans import refine_centres
from stratascan.core.threads import map_blocks
from stratascan.neighbors.approximate.vicinity import Vicinity, assign, fill
from stratascan.neighbors.ordering import WIDE, gather, group_by, members_of, sort_by
from stratascan.neighbors.scan import Queries, choose_least, pack, run_end, search_batches, variable
from stratascan.neighbors.simd import LANES, measure

CELL = 192  # Mean points in a cell.
_RIVALS, _WIDE_RIVALS = 128, 56  # Centres around its own that a point may move to.
_LISTED = 6 * LANES  # The nearest centres of each, which are found once and kept.


class Centres(NamedTuple):
    """Centres on two levels: region i has the cells ``firsts[i]:firsts[i + 1]``."""

    regions: Floats
    firsts: Ints
    cells: Floats
    tiles: Floats  # The cells' centres, packed.
    nearby: Ints  # Each centre's nearest, itself included.
    squares: Floats  # Their squared distances, padded with NaN.

    @classmethod
    def fit(cls, points: Floats, rows: Ints, threads: int) -> tuple[Centres, Ints]:
        """Centres of ``points[rows]``, and the cell of each of those points; -1 for the others.
        The rows' order is random, so a prefix is a sample."""
        count = isqrt(len(rows) // CELL) + 1
        regions = _fit_centres(points[rows[: CELL * count]], count, 8, threads)
        nearest = gather(_nearest_centres(points, regions, threads), rows, threads)
        order, bounds = group_by(nearest, count, threads)
        groups = [own for own in np.split(gather(rows, order, threads), bounds[1:-1]) if len(own)]

        def divide(region: int, _: int) -> Floats:
            members = groups[region]
            sample = points.take(members[: len(members) // 2 + 1], axis=0)
            return _fit_centres(sample, -(-len(members) // CELL), 3, 1)

        parts = map_blocks(divide, len(groups), 1, threads)
        firsts, cells = np.cumsum([0, *map(len, parts)]), np.concatenate(parts)
        tiles, homes = pack(cells, np.array([0, len(cells)])), np.zeros(len(cells), np.int32)
        queries = Queries(cells, homes, homes - 1)
        nearby = search_batches(tiles, queries, min(_LISTED, len(cells)), 256, threads)
        squares = np.full((len(cells), _LISTED), np.nan, np.float32)
        squares[:, : nearby.k] = nearby.distances**2
        regions = regions[np.diff(bounds) > 0]
        centres = cls(regions, firsts, cells, tiles.values, nearby.indices, squares)
        return centres, centres._locate(points, groups, threads)

    def locate(self, points: Floats, threads: int) -> Ints:
        """Each point's cell. Indexed points and queries take one path, so equal rows meet."""
        regions = _nearest_centres(points, self.regions, threads)
        return self._locate(points, members_of(regions, threads), threads)

    def _locate(self, points: Floats, groups: list[Ints], threads: int) -> Ints:
        """Each point's cell, given the points of each region."""
        homes = np.full(len(points), -1, np.int32)
        occupied = [region for region, members in enumerate(groups) if len(members)]

        def within_region(place: int, _: int) -> None:
            members, first = groups[occupied[place]], self.firsts[occupied[place]]
            cells = self.cells[first : self.firsts[occupied[place] + 1]]
            for part in np.array_split(members, len(members) // 4096 + 1):
                homes[part] = first + _nearest_centres(points.take(part, axis=0), cells, 1)

        map_blocks(within_region, len(occupied), 1, threads)
        unlisted = len(points) - sum(map(len, groups))
        order, ranked = (values[unlisted:] for values in sort_by(homes, threads))
        rivals = _RIVALS if points.shape[1] < WIDE else _WIDE_RIVALS

        def across_regions(start: int, stop: int) -> None:
            near = Vicinity.empty(self.cells)
            _reassign(points, self, rivals, near, order[start:stop], ranked[start:stop], homes)

        map_blocks(across_regions, len(order), 8192, threads)
        return homes


def _fit_centres(points: Floats, count: int, rounds: int, threads: int) -> Floats:
    seeds = points[:count]
    return refine_centres(points, seeds, rounds=rounds, threads=threads, assign=_nearest_centres)


def _nearest_centres(points: Floats, centres: Floats, threads: int) -> Ints:
    """By the scan's own arithmetic: with BLAS, a point's cell would depend on its batch."""
    homes = np.empty(len(points), np.int32)

    def work(start: int, stop: int) -> None:
        near = Vicinity.empty(centres)
        fill(near, near.coder, len(centres))
        assign(near, len(centres), points, np.arange(start, stop, dtype=np.int32), homes)

    map_blocks(work, len(points), max(1024, 2**18 // points.shape[1]), threads)
    return homes


@kernel(_nrt=False, no_cpython_wrapper=True)
def look_around(centres: Centres, home: int, wanted: int, near: Vicinity) -> int:
    """Fill ``near`` with about ``wanted`` centres nearest to ``home``; return how many."""
    most = wanted * 9 // 8
    listed = most < _LISTED
    if listed:
        squares, row, count = centres.squares, home, centres.nearby.shape[1]
    else:
        squares, row, count = near.squares, variable(0), len(centres.cells)
        for tile in range(len(centres.tiles)):
            measure(centres.tiles, tile, centres.cells, (home,), squares, 0, tile * LANES)
    count = choose_least(squares, row, count, wanted, most, near.chosen)
    for place in range(count):
        near.separations[place] = np.sqrt(squares[row, near.chosen[place]])
        if listed:
            near.chosen[place] = centres.nearby[home, near.chosen[place]]
    for column in range(len(near.origin)):
        near.origin[column] = centres.cells[home, column]
    fill(near, near.coder, count)
    return count


@kernel(_nrt=False)
def _reassign(
    points: Floats,
    centres: Centres,
    rivals: int,
    near: Vicinity,
    order: Ints,
    ranked: Ints,
    homes: Ints,
) -> None:
    """Move each point to the nearest of the centres around its present one."""
    start = variable(0)
    while start < len(order):
        stop = run_end(ranked, start)
        count = look_around(centres, variable(ranked[start]), rivals, near)
        assign(near, count, points, order[start:stop], homes)
        start = stop

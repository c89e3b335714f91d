"""The scan of wide points: distances are estimated from 8-bit codes, and the best are measured.

A point's code is its offset from its cell's centre, and a query is coded anew for each cell. So the
error is relative to the size of a cell, whatever the scale of the data around it.
"""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors.scan import VACANT, Batch, aligned, tile_starts, variable
from stratascan.neighbors.simd import (
    BIAS,
    GROUP,
    LANES,
    SQUARE,
    STEP,
    TOTAL,
    estimate,
    from_bits,
    insert,
    lowest_bit,
    within,
)

# ``estimate`` sums in 16 bits. These hold the product of two codes of this length, and the sum of
# two products of a point's greatest entry, plus 128, and a query's.
_LENGTH, _GREATEST_ENTRY = 181, (127, 64)
_POINT, _QUERY = range(2)
_ANY_ORDER = {"reassoc", "contract", "nnan", "nsz"}  # Lets sums and maxima be vectorised.


class Coder(NamedTuple):
    """Tiles of coded points, with four columns in a word, and scratch for ``GROUP`` queries."""

    tiles: Ints
    sizes: Floats  # For each tile, its points' SQUARE and STEP; NaN pads the last.
    words: Ints
    entries: Array  # The same memory, as bytes.
    scales: Floats  # Each query's SQUARE, STEP and TOTAL.
    dithers: Floats  # For points and for queries. Without it, equal columns would round alike.

    @classmethod
    def empty(cls, tiles: int, columns: int) -> Coder:
        words = aligned((tiles, -(-columns // 4), LANES), np.int32)
        return cls.around(words, np.empty((tiles, 2, LANES), np.float32))

    @classmethod
    def around(cls, tiles: Ints, sizes: Floats) -> Coder:
        words = np.zeros((GROUP, tiles.shape[1]), np.int32)
        dithers = (np.outer(np.sqrt([2, 5]), np.arange(4 * tiles.shape[1])) % 1 - 0.5) * 0.99
        scales = np.zeros((GROUP, 3), np.float32)
        return cls(tiles, sizes, words, words.view(np.int8), scales, dithers.astype(np.float32))


class Codes(NamedTuple):
    """Points coded cell by cell."""

    tiles: Ints
    sizes: Floats
    starts: Ints  # Each cell's first tile.
    bounds: Ints  # Each cell's first point.
    centres: Floats
    points: Floats

    @classmethod
    def of(cls, points: Floats, centres: Floats, bounds: Ints, threads: int) -> Codes:
        starts = tile_starts(bounds)
        tiles, sizes, *_ = Coder.empty(starts[-1], points.shape[1])
        codes = cls(tiles, sizes, starts, bounds, centres, points)
        map_blocks(
            lambda a, b: _pack(codes, Coder.around(tiles, sizes), a, b), len(centres), 32, threads
        )
        return codes

    def candidates(self, k: int) -> int:
        """How many estimates to keep, so that the true ``k`` nearest are among them."""
        return k + 2 + k // 7

    def scan_homes(self, batch: Batch) -> None:
        ends = np.searchsorted(batch.homes, np.arange(len(self.centres), dtype=np.int32), "right")
        self.scan(batch, np.arange(len(batch.homes), dtype=np.uint32), ends)

    def scan(self, batch: Batch, members: Ints, ends: Ints) -> None:
        _scan(self, Coder.around(self.tiles, self.sizes), batch, members, ends)

    def finish(self, batch: Batch) -> None:
        """Replace the estimates by distances."""
        candidates = batch.halves[:, : 2 * batch.k : 2].copy()
        batch.lists.fill(VACANT)
        _measure_all(self.points, batch, candidates)


@kernel(_nrt=False, fastmath=_ANY_ORDER)
def _encode(row: Floats, centre: Floats, role: int, coder: Coder, place: int) -> None:
    """Code ``row - centre`` as finely as ``_LENGTH`` and ``_GREATEST_ENTRY[role]`` allow."""
    square, widest, total = np.float32(0), np.int32(0), np.int32(0)
    for column in range(len(row)):
        gap = np.float32(row[column] - centre[column])
        square += gap * gap
        widest = max(widest, np.int32(np.float32(abs(gap)).view(np.int32)))
    length = max(_LENGTH - np.sqrt(len(row)) / 2, _LENGTH / 2)  # Rounding may lengthen a code.
    step = max(np.sqrt(square) / length, from_bits(widest) / _GREATEST_ENTRY[role], 1e-30)
    entries, dither, factor = coder.entries[place], coder.dithers[role], np.float32(1 / step)
    for column in range(len(row)):
        gap = np.float32(row[column] - centre[column])
        entry = np.int32(np.rint(gap * factor + dither[column]))
        entries[column] = entry
        total = np.int32(total + entry)
    scales = coder.scales[place]
    scales[SQUARE], scales[STEP], scales[TOTAL] = square, step, total


@kernel(inline="always")
def code_query(coder: Coder, query: Floats, centre: Floats, row: int) -> None:
    _encode(query, centre, variable(_QUERY), coder, row)


@kernel(_nrt=False)
def code_point(
    coder: Coder, point: Floats, centre: Floats, tile: int, lane: int, real: bool
) -> None:
    """Put a point in a tile or, if it is not ``real``, padding."""
    if real:
        _encode(point, centre, variable(_POINT), coder, variable(0))
        for word in range(coder.words.shape[1]):
            unsigned = coder.words[0, word] ^ 0x80808080  # Each entry plus 128.
            coder.tiles[np.uint64(tile), word, np.uint64(lane)] = unsigned
    for scale in (SQUARE, STEP):
        coder.sizes[tile, scale, lane] = coder.scales[0, scale] if real else np.nan


@kernel(_nrt=False)
def _pack(codes: Codes, coder: Coder, start: int, stop: int) -> None:
    for cell in range(start, stop):
        point, last = codes.bounds[cell], codes.bounds[cell + 1] - 1
        for tile in range(codes.starts[cell], codes.starts[cell + 1]):
            for lane in range(LANES):
                values = codes.points[min(point, last)]
                code_point(coder, values, codes.centres[cell], tile, lane, point <= last)
                point += 1


@kernel(_nrt=False, fastmath=_ANY_ORDER)
def squared_distance(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for column in range(len(first)):
        gap = np.float32(first[column] - second[column])
        total += gap * gap
    return total


@kernel(_nrt=False)
def _scan(codes: Codes, coder: Coder, batch: Batch, members: Ints, ends: Ints) -> None:
    squares, limits, start = batch.squares, batch.limits, variable(0)
    for cell in range(len(ends)):
        for first in range(start, ends[cell], GROUP):
            count, base = min(GROUP, ends[cell] - first), codes.bounds[cell]
            for row in range(count):
                code_query(coder, batch.points[members[first + row]], codes.centres[cell], row)
            for tile in range(codes.starts[cell], codes.starts[cell + 1]):
                estimate(coder.tiles, coder.sizes, tile, coder.words, coder.scales, squares, 0)
                for row in range(count):
                    query = members[first + row]
                    hits = within(squares, row, 0, limits[query])
                    while hits:
                        lane = lowest_bit(hits)
                        hits &= hits - 1
                        square = squares[row, lane]
                        if square == 0:
                            square = squared_distance(
                                batch.points[query], codes.points[base + lane]
                            )
                        if base + lane != batch.selves[query]:
                            insert(batch.lists, query, square, base + lane)
                    limits[query] = from_bits(batch.halves[query, 2 * batch.k - 1] - BIAS)
                base += LANES
        start = ends[cell]


@kernel(_nrt=False)
def _measure_all(points: Floats, batch: Batch, candidates: Ints) -> None:
    for query in range(len(candidates)):
        for point in candidates[query]:
            if point >= 0:
                insert(
                    batch.lists, query, squared_distance(batch.points[query], points[point]), point
                )

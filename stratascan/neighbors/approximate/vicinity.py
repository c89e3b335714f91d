"""A few centres, gathered so that many points can be measured against them."""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors.approximate.codes import Coder, code_point, code_query, squared_distance
from stratascan.neighbors.ordering import WIDE
from stratascan.neighbors.scan import aligned, group_at, variable
from stratascan.neighbors.simd import (
    GROUP,
    LANES,
    estimate,
    least,
    lowest_bit,
    measure,
    prefetch,
    within,
)


class Vicinity(NamedTuple):
    """Scratch of one thread. It holds centres in ``tiles`` or, if they are wide, in ``coder``."""

    centres: Floats  # All of them.
    chosen: Ints  # Those that it holds.
    separations: Floats  # Their distances from ``origin``.
    origin: Floats
    tiles: Floats
    coder: Coder | None
    squares: Floats

    @classmethod
    def empty(cls, centres: Floats) -> Vicinity:
        tiles, columns = -(-len(centres) // LANES), centres.shape[1]
        return cls(
            centres,
            np.arange(tiles * LANES, dtype=np.int32),
            np.empty(tiles * LANES, np.float32),
            centres[:LANES].mean(axis=0),
            aligned((tiles * (columns < WIDE), columns, LANES), centres.dtype),
            None if columns < WIDE else Coder.empty(tiles, columns),
            aligned((GROUP, tiles * LANES), np.float32),
        )


@kernel(_nrt=False)
def fill(near: Vicinity, coder: Coder | None, count: int) -> None:
    """Hold the centres ``near.chosen[:count]``. Only as an argument can ``coder`` pick the code."""
    for place in range((count + LANES - 1) & -LANES):
        centre = near.centres[near.chosen[min(place, count - 1)]]
        tile, lane = place // LANES, place % LANES
        if coder is not None:
            code_point(coder, centre, near.origin, tile, lane, place < count)
        else:
            for column in range(len(centre)):
                near.tiles[tile, column, lane] = centre[column] if place < count else np.nan


@kernel(_nrt=False, forceinline=True)
def measure_group(
    near: Vicinity, coder: Coder | None, count: int, points: Floats, group: tuple[int, ...]
) -> None:
    """Fill ``near.squares`` with the squared distances of ``points[group]`` to the centres."""
    if coder is not None:
        for row in range(GROUP):
            code_query(coder, points[group[row]], near.origin, row)
    for tile in range((count + LANES - 1) // LANES):
        if coder is not None:
            estimate(
                coder.tiles,
                coder.sizes,
                tile,
                coder.words,
                coder.scales,
                near.squares,
                tile * LANES,
            )
            for row in range(GROUP):
                doubted = within(near.squares, row, tile * LANES, np.float32(0))
                while doubted:
                    place = tile * LANES + lowest_bit(doubted)
                    centre = near.centres[near.chosen[place]]
                    near.squares[row, place] = squared_distance(points[group[row]], centre)
                    doubted &= doubted - 1
        else:
            measure(near.tiles, tile, points, group, near.squares, 0, tile * LANES)


@kernel(_nrt=False)
def assign(near: Vicinity, count: int, points: Floats, members: Ints, homes: Ints) -> None:
    """Set ``homes[members]`` to the nearest of the centres held."""
    for first in range(variable(0), len(members), GROUP):
        group = group_at(members, first, len(members))
        for coming in members[first + 2 * GROUP : first + 3 * GROUP]:
            prefetch(points, coming)
        measure_group(near, near.coder, count, points, group)
        for row in range(GROUP):
            lowest, column = least(near.squares, row, count), 0
            while not within(near.squares, row, column, lowest):
                column += LANES
            hits = within(near.squares, row, column, lowest)
            homes[group[row]] = near.chosen[column + lowest_bit(hits)]

"""From a user's rows to the unique points that are searched."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors.ordering import BLOCK, sort_by

_EDGE = 2.0**55  # Coordinates stop here, so that squared distances cannot overflow float32.
_GRAIN = 2.0**-8  # Adding this rounds to multiples of 2^-60, whose squares cannot underflow.


@dataclass(frozen=True, eq=False)
class Frame:
    """Index coordinates: ``(row - centre) / scale``, stored as ``dtype``."""

    centre: Floats
    scale: float
    dtype: type
    medians: Floats
    varying: Ints  # The columns that are not constant.

    @classmethod
    def fit(cls, X: Floats, threads: int) -> "Frame":
        """A frame that depends on neither the order of the rows nor their copies."""
        columns = map_blocks(lambda j, _: _describe(X[:, j]), X.shape[1], 1, threads)
        centre, medians, spreads, extents, blurred = np.array(columns).T.copy()
        spread = spreads.max() or extents.max() or 1.0
        typical = min(max(spread, extents.max() / _EDGE * 2), float(spread) * 2.0**30)
        scale = 2.0 ** (int(np.frexp(typical)[1]) - 1)
        dtype = np.float64 if blurred.any() else np.float32
        return cls(centre, scale, dtype, medians, np.flatnonzero(extents))

    def project(self, X: Floats, threads: int = 1) -> Floats:
        points: Floats = np.empty(X.shape, self.dtype)

        def work(start: int, stop: int) -> None:
            with np.errstate(over="ignore"):
                part = X[start:stop] - self.centre
                part /= self.scale
            part += _GRAIN
            part -= _GRAIN
            np.clip(part, -_EDGE, _EDGE, out=points[start:stop])

        map_blocks(work, len(X), BLOCK // X.shape[1] + 1, threads)
        return points


class _Column(NamedTuple):
    centre: float
    median: float
    spread: float  # The interquartile range of its distinct values.
    extent: float  # The greatest distance from the centre.
    blurred: bool  # Whether float32 would merge values that really differ.


def _describe(column: Floats) -> _Column:
    values = np.sort(column)
    values = values[np.concatenate(([True], values[1:] != values[:-1]))]
    marks = np.arange(5) * (len(values) - 1) // 4
    least, lower, median, upper, most = values[marks].astype(np.float64)
    # A column that is near the origin stays there, so that float32 input is kept bit for bit.
    centre = median if abs(median) > 8 * (upper - lower) else 0.0
    steps = values[:: max(16, len(values) // 1000)].astype(np.float64)
    with np.errstate(over="ignore"):
        moved = np.ldexp(steps - centre, -np.frexp(upper - lower)[1])
        error = np.abs(moved.astype(np.float32) - moved)[1:]
    blurred = np.isfinite(error) & (1024 * error > np.diff(moved))
    real = np.diff(steps) > 1024 * np.spacing(np.abs(steps[1:]))  # Not float64's own rounding.
    extent = max(most - centre, centre - least)
    return _Column(centre, median, upper - lower, extent, any(blurred & real))


def sort_copies(points: Floats, frame: Frame, threads: int) -> tuple[Ints, Bools]:
    """An order that puts copies side by side, and which places in it start a new point.

    The points come in the order of a hash of their values: as good as shuffled, yet the same
    whatever the order of the rows.
    """
    hashes = np.empty(len(points), np.int32)
    origin = frame.project(frame.medians[None])[0].astype(np.float64)

    def work(start: int, stop: int) -> None:
        _hash(points[start:stop], origin, frame.varying, hashes[start:stop])

    map_blocks(work, len(points), BLOCK, threads)
    order, ranked = sort_by(hashes, threads)
    fresh = np.ones(len(points), np.bool_)
    _separate(points, ranked, order, fresh)
    return order, fresh


@kernel
def _hash(points: Floats, origin: Floats, columns: Ints, hashes: Ints) -> None:
    for row in range(len(points)):
        state = np.uint64(0)
        for column in columns:
            state ^= np.float64(points[row, column] - origin[column]).view(np.uint64)
            state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ state >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes[row] = state >> np.uint64(33)


@kernel
def _separate(points: Floats, hashes: Ints, order: Ints, fresh: Bools) -> None:
    """Sort rows of equal hash by their values, and clear ``fresh`` where a row is a copy."""
    for start in range(1, len(order)):
        row, place = order[start], start
        while place > 0 and hashes[place - 1] == hashes[start]:
            other, column = order[place - 1], 0
            while column < points.shape[1] and points[row, column] == points[other, column]:
                column += 1
            copy = column == points.shape[1]
            if copy or points[row, column] > points[other, column]:
                order[place], fresh[place] = row, not copy
                break
            order[place], fresh[place] = other, fresh[place - 1]
            place -= 1
        else:
            order[place], fresh[place] = row, True

"""From a user's rows to the unique points that are searched."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks
from stratascan.neighbors.ordering import BLOCK, WIDE, sort_by, spread_over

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
    def fit(cls, X: Floats, threads: int) -> Frame:
        """A frame that depends on neither the order of the rows nor their copies."""
        X = X if X.shape[1] < WIDE else _sample(X, threads)
        slabs = (X[:, first : first + WIDE // 2] for first in range(0, X.shape[1], WIDE // 2))
        columns = [column for slab in slabs for column in _describe_all(slab, threads)]
        centre, medians, spreads, extents, blurred = np.array(columns).T.copy()
        spread = spreads.max() or extents.max() or 1.0
        typical = min(max(spread, extents.max() / _EDGE * 2), float(spread) * 2.0**30)
        scale = 2.0 ** (int(np.frexp(typical)[1]) - 1)
        dtype = np.float64 if blurred.any() else np.float32
        return cls(centre, scale, dtype, medians, np.flatnonzero(extents))

    def project(self, X: Floats, threads: int = 1) -> Floats:
        points: Floats = np.empty(X.shape, self.dtype)

        def work(start: int, stop: int) -> None:
            rows = np.require(X[start:stop], np.result_type(X, np.float32), ["C", "A", "W"])
            _project(rows, self.centre, self.scale, points[start:stop])

        map_blocks(work, len(X), 4 * BLOCK // X.shape[1] + 1, threads)
        return points


@kernel(_nrt=False)
def _project(rows: Floats, centre: Floats, scale: float, points: Floats) -> None:
    for row in range(len(rows)):
        for column in range(len(centre)):
            value = (rows[row, column] - centre[column]) / scale + _GRAIN - _GRAIN
            points[row, column] = min(max(value, -_EDGE), _EDGE)


def _sample(X: Floats, threads: int) -> Floats:
    """Rows spread evenly along a fixed direction, with each column's extremes; all, if few."""
    parts = map_blocks(lambda a, b: (X[a:b].min(axis=0), X[a:b].max(axis=0)), len(X), 1024, threads)
    low, high = np.min(parts, axis=(0, 1)), np.max(parts, axis=(0, 1))
    varying, direction = low < high, np.zeros(X.shape[1])
    if (count := int(varying.sum())) < WIDE:
        return X
    direction[varying] = np.random.default_rng(0).uniform(-1, 1, count) / count
    # Not through BLAS, whose rounding depends on a row's place.
    places = np.concatenate(
        map_blocks(
            lambda a, b: np.einsum("ij,j->i", np.ascontiguousarray(X[a:b], np.float64), direction),
            len(X),
            256,
            threads,
        )
    )
    distinct = np.unique(places)
    chosen = distinct[spread_over(len(distinct), 4096 + 2**21 // count)]
    return np.vstack([X[np.isin(places, chosen)], low, high])


class _Column(NamedTuple):
    centre: float
    median: float
    spread: float  # The interquartile range of its distinct values.
    extent: float  # The greatest distance from the centre.
    blurred: bool  # Whether float32 would merge values that really differ.


def _describe_all(slab: Floats, threads: int) -> list[_Column]:
    columns = np.empty(slab.shape[::-1], np.result_type(slab, np.float32))

    def transpose(start: int, stop: int) -> None:
        for first in range(start, stop, 2048):  # Within the cache.
            columns[:, first : first + 2048] = slab[first : first + 2048].T

    map_blocks(transpose, len(slab), BLOCK, threads)
    step = BLOCK // len(slab) + 1
    map_blocks(lambda a, b: columns[a:b].sort(), len(columns), step, threads)
    return map_blocks(
        lambda a, _: _describe(columns[a]), len(columns), 1, threads if len(slab) > BLOCK else 1
    )


def _describe(values: Floats) -> _Column:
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
    salts, random = np.zeros((2, len(origin)), np.uint32), np.random.RandomState(0)
    salts[:, frame.varying] = random.randint(1 << 32, size=(2, len(frame.varying)), dtype=np.uint32)

    def work(start: int, stop: int) -> None:
        _hash(points[start:stop], origin, salts, hashes[start:stop])

    map_blocks(work, len(points), 16 * BLOCK // points.shape[1] + 1, threads)
    order, ranked = sort_by(hashes, threads)
    fresh = np.ones(len(points), np.bool_)
    _separate(points, ranked, order, fresh)
    return order, fresh


@kernel(_nrt=False)
def _hash(points: Floats, origin: Floats, salts: Ints, hashes: Ints) -> None:
    """Add up the products of each value's salted halves, which vectorises, and stir the sum."""
    for row in range(len(points)):
        state = np.uint64(0)
        for column in range(len(origin)):
            bits = np.float64(points[row, column] - origin[column]).view(np.uint64)
            low = np.uint32(bits + salts[0, column])
            high = np.uint32((bits >> np.uint64(32)) + salts[1, column])
            state += np.uint64(low) * np.uint64(high)
        state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes[row] = state >> np.uint64(33)


@kernel(_nrt=False)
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

"""Two groups' samples on lines from one to the other, and the dip between them.

In many dimensions neighbour distances blur a valley that a projection still shows.
"""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import FAST, kernel
from stratascan.core.threads import block_size, map_blocks
from stratascan.geometry.projection import dot, project
from stratascan.valleys.merging.shapes import Fetched, Shapes, add_covariance_times, drawn_in

_LINES = ("centres", "discriminant")
_BINS, _BETWEEN = 25, 10  # A line's bins, and how many of them lie between the two means.
_PAIRS = 1024  # Their bins stay in the cache.
_START = (_BINS - 1 - _BETWEEN) // 2
_SECOND, _THIRD, _FOURTH, _STRAYS = range(4)  # Moments, and the share that is over the border.


class Pairs(NamedTuple):
    """A row for each pair of groups. All but the first have a column for each side."""

    headings: Floats  # The unit vector from the first side's mean to the second's.
    samples: Ints  # The side's row in ``Shapes``.
    units: Floats  # That of its offsets, over the distance between the means.
    masses: Floats  # Over the lesser one.


def line_features(
    fetched: Fetched, shapes: Shapes, pairs: Pairs, threads: int
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Features of each pair, and features that have a row for each side."""
    sizes = shapes.sizes[pairs.samples]
    count, columns = pairs.headings.shape
    sums = np.empty((count, len(_LINES), 2, 4))
    grids = np.zeros((count, len(_LINES), _BINS + 2), np.float32)

    def measure(start: int, stop: int) -> None:
        along = np.empty((2, sizes[start:stop].max()), np.float32)
        scratch = along, np.empty(along.shape[1], np.uint32), np.empty((4, columns), np.float32)
        _measure(start, stop, fetched.offsets, fetched.shares, shapes, pairs, *scratch, sums, grids)

    map_blocks(measure, count, block_size(count, int(sizes.sum())), threads)
    second, third, fourth, strays = sums.T.copy()  # Each by side, line and pair.
    widths = np.sqrt(second)

    def find_dips(start: int, stop: int) -> tuple[Floats, Floats, Floats]:
        counts = np.ascontiguousarray(grids[start:stop].T[:_BINS]) * sizes[start:stop, 0]
        return _dips(counts, widths[..., start:stop])

    parts = zip(*map_blocks(find_dips, max(count, 1), _PAIRS, threads), strict=True)
    dip, support, border_heights = (np.concatenate(part, axis=-1) for part in parts)
    both = {
        "separation": -np.log(widths[0] + widths[1]),
        "dip": np.arcsinh(3 * np.log(dip)),
        "dip_support": np.log(support),
        "overlap": np.log(strays[0] + strays[1] + 0.005),
        "kurtosis": np.log((fourth / second**2).sum(axis=0) / 2 + 0.5),
    }
    third[1] *= -1  # Towards the other side.
    sides = {
        "width": np.log(widths),
        "skew": np.arcsinh(third / (second * widths)),
        "border_height": np.log(border_heights),
    }
    return _by_line(both), _by_line(sides)


def _by_line(features: dict[str, Array]) -> dict[str, Array]:
    return {
        f"{line}_{name}": values[..., place, :]
        for place, line in enumerate(_LINES)
        for name, values in features.items()
    }


def _dips(counts: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
    """From counts by bin: how many times its lower wall exceeds the deepest bin between the means,
    that wall, and the height of the border over that of each mean."""
    padded = np.concatenate((counts[:1], counts, counts[-1:]))
    smooth = counts + (padded[:-2] + padded[2:]) / 2 + 1
    left, right = _running_highest(smooth), _running_highest(smooth[::-1])[::-1]
    walls = np.minimum(left[:-2], right[2:])[_START : _START + _BETWEEN - 1]
    ratios = walls / smooth[_START + 1 : _START + _BETWEEN]
    support = np.take_along_axis(walls, ratios.argmax(axis=0, keepdims=True), 0)[0]
    border = (widths[:1] / (widths[0] + widths[1]) * _BETWEEN + _START + 0.5).astype(np.intp)
    at_means = smooth[[_START, _START + _BETWEEN]]
    return ratios.max(axis=0), support, np.take_along_axis(smooth, border, 0) / at_means


def _running_highest(rows: Floats) -> Floats:
    """``np.maximum.accumulate`` does not work on whole rows, and takes ten times as long."""
    highest = rows.copy()
    for row in range(1, len(rows)):
        np.maximum(highest[row - 1], highest[row], out=highest[row])
    return highest


@kernel(fastmath=FAST, _nrt=False)
def _measure(
    start: int,
    stop: int,
    offsets: Floats,
    shares: Floats,
    shapes: Shapes,
    pairs: Pairs,
    along: Floats,
    bins: Ints,
    vectors: Floats,
    sums: Floats,
    grids: Floats,
) -> None:
    """Put both samples on each line, scaled so that their means lie at 0 and 1."""
    columns = len(offsets)
    for pair in range(start, stop):
        heading = pairs.headings[pair]
        _discriminant(offsets, shares, shapes, pairs, pair, along[0], vectors)
        for line in range(len(_LINES)):
            direction, out = vectors[0] if line else heading, sums[pair, line]
            gap = dot(direction, heading, columns)
            for side in range(2):
                sample, values = pairs.samples[pair, side], along[side]
                first, size = shapes.firsts[sample], shapes.sizes[sample]
                project(offsets, first, size, direction, values)
                mean = dot(shapes.means[sample], direction, columns)
                unit = np.float32(pairs.units[pair, side] / (gap if gap > 1e-12 else 1e-12))
                _moments(values, mean, unit, shares[first:], size, shapes.scales[sample], out[side])
            border = 1 / (1 + np.sqrt(out[1, _SECOND] / out[0, _SECOND]))
            for side in range(2):
                sample = pairs.samples[pair, side]
                weights, scale = shares[shapes.firsts[sample] :], shapes.scales[sample]
                mass, size = pairs.masses[pair, side], shapes.sizes[sample]
                out[side, _STRAYS] = _count(
                    along[side], side, weights, size, scale, mass, border, bins, grids[pair, line]
                )


@kernel(fastmath=FAST, _nrt=False, no_cpython_wrapper=True)
def _discriminant(
    offsets: Floats,
    shares: Floats,
    shapes: Shapes,
    pairs: Pairs,
    pair: int,
    along: Floats,
    vectors: Floats,
) -> None:
    """Take ``vectors[0]`` a few conjugate-gradient steps towards Fisher's direction, with a ridge
    for small samples."""
    line, residual, search, image = vectors[0], vectors[1], vectors[2], vectors[3]
    columns, total, size = len(offsets), 2e-12, 0
    for side in range(2):
        sample, unit = pairs.samples[pair, side], pairs.units[pair, side]
        total, size = total + shapes.variances[sample] * unit * unit, size + shapes.sizes[sample]
    for column in range(columns):
        residual[column] = search[column] = pairs.headings[pair, column]
        line[column] = 1e-9 * search[column]
    left, ridge = 1.0, 0.01 / columns + 1 / size
    for _ in range(min(columns, 5)):
        for column in range(columns):
            image[column] = ridge * search[column]
        for side in range(2):
            sample, unit = pairs.samples[pair, side], pairs.units[pair, side]
            add_covariance_times(
                offsets, shares, shapes, sample, search, unit * unit / total, along, image
            )
        step = left / (dot(search, image, columns) + 1e-30)
        for column in range(columns):
            line[column] += step * search[column]
            residual[column] -= step * image[column]
        before, left = left, dot(residual, residual, columns)
        if left < 1e-4:
            break
        for column in range(columns):
            search[column] = residual[column] + left / before * search[column]


@kernel(fastmath=FAST, _nrt=False, no_cpython_wrapper=True)
def _moments(
    values: Floats,
    mean: np.float32,
    unit: np.float32,
    weights: Floats,
    size: int,
    scale: float,
    out: Floats,
) -> None:
    """Centre and scale the values, and write their moments."""
    second = third = fourth = np.float32(0)
    for place in range(size):
        values[place] = value = drawn_in((values[place] - mean) * unit)
        square = weights[place] * value * value
        second += square
        third += square * value
        fourth += square * value * value
    out[_SECOND], out[_THIRD], out[_FOURTH] = second * scale + 1e-4, third * scale, fourth * scale


@kernel(_nrt=False, no_cpython_wrapper=True, fastmath={"reassoc"})
def _count(
    values: Floats,
    side: int,
    weights: Floats,
    size: int,
    scale: float,
    mass: float,
    border: float,
    bins: Ints,
    grid: Floats,
) -> np.float32:
    """Share each value between its two bins, and return the share that is over the border."""
    strays, limit = np.float32(0), np.float32(border - side)
    for place in range(size):
        strays += weights[place] if (values[place] > limit) != (side == 1) else np.float32(0)
        spot = values[place] * np.float32(_BETWEEN) + np.float32(_START + side * _BETWEEN)
        inside = (spot >= np.float32(0)) & (spot < np.float32(_BINS - 1))
        low = np.int32(spot if inside else np.float32(_BINS))  # The rest go to two spare bins.
        bins[place], values[place] = low, spot - np.float32(low)
    factor = np.float32(min(scale * mass, 1e37))
    for place in range(size):
        left, weight = np.uint64(bins[place]), weights[place] * factor
        grid[left] += weight * (np.float32(1) - values[place])
        grid[left + np.uint64(1)] += weight * values[place]
    return strays * scale

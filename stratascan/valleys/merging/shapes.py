"""The shape of a group by itself, from a sample of its points."""

from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import FAST, kernel
from stratascan.core.threads import block_size, map_blocks
from stratascan.geometry.projection import dot, project
from stratascan.neighbors.scan import variable
from stratascan.neighbors.simd import prefetch, prefetch_line
from stratascan.valleys.cloud import SCALES, Cloud
from stratascan.valleys.merging.groups import Samples

FARTHEST = 1e4  # Units beyond which a stray is drawn in, so that its powers stay finite.


class Fetched(NamedTuple):
    """The sampled points side by side, group after group. Each is a column of the first three."""

    offsets: Floats  # From its group's centre, in its group's unit.
    shares: Floats  # Of its group's trusted weight.
    levels: Floats
    centres: Floats  # Of each group.
    units: Floats  # Of each group: the sum of its mean absolute deviations, which no stray sways.


class Shapes(NamedTuple):
    """A row for each sample, which is the first ``sizes`` fetched points of a group."""

    firsts: Ints
    sizes: Ints
    scales: Floats  # What makes its shares add up to 1.
    means: Floats  # Of its offsets.
    axes: Floats  # The direction in which it is longest.
    variances: Floats  # Over all directions, in its group's unit.
    kurtoses: Floats  # Of the distance from its mean.
    core_shares: Floats
    axis_shares: Floats  # Of its variance.


def fetch(cloud: Cloud, samples: Samples) -> Fetched:
    """A group is in several pairs, so its scattered points are fetched once, into one run."""
    count, groups, columns = len(samples.points), len(samples.bounds) - 1, cloud.view.shape[1]
    # Rows an odd number of cache lines apart do not compete for a place in the cache.
    rows = np.empty((columns + 1 + len(SCALES), (count // 16 + 1 | 1) * 16), np.float32)
    offsets, shares, levels = rows[:columns], rows[columns], rows[columns + 1 :]
    fetched = Fetched(offsets, shares, levels, np.zeros((groups, columns)), np.ones(groups))
    sources = cloud.view, cloud.weights, cloud.trust, cloud.levels, *samples
    step = block_size(groups, count)
    map_blocks(lambda a, b: _fetch(a, b, *sources, fetched), groups, step, cloud.threads)
    return fetched


def describe_shapes(fetched: Fetched, firsts: Ints, sizes: Ints, threads: int) -> Shapes:
    count, columns = len(sizes), len(fetched.offsets)
    means, axes = np.empty((2, count, columns), np.float32)
    scales, *moments = np.empty((5, count), np.float32)
    shapes = Shapes(firsts, sizes, scales, means, axes, *moments)

    def describe(start: int, stop: int) -> None:
        along, image = np.empty((2, sizes[start:stop].max(initial=columns)), np.float32)
        _describe(start, stop, fetched.offsets, fetched.shares, shapes, along, image)

    map_blocks(describe, count, block_size(count, int(sizes.sum())), threads)
    return shapes


@kernel(fastmath=FAST, _nrt=False, no_cpython_wrapper=True)
def add_covariance_times(
    offsets: Floats,
    shares: Floats,
    shapes: Shapes,
    sample: int,
    vector: Floats,
    factor: float,
    along: Floats,
    out: Floats,
) -> None:
    """Add to ``out`` the product of ``factor``, the sample's covariance and ``vector``."""
    first, size = shapes.firsts[sample], shapes.sizes[sample]
    project(offsets, first, size, vector, along)
    mean, weights = dot(shapes.means[sample], vector, len(vector)), shares[first:]
    for place in range(size):
        along[place] = (along[place] - mean) * weights[place]
    for column in range(len(vector)):
        out[column] += dot(along, offsets[column, first:], size) * (factor * shapes.scales[sample])


@kernel(fastmath=FAST, _nrt=False)
def _fetch(
    start: int,
    stop: int,
    view: Floats,
    weights: Floats,
    trust: Floats,
    levels: Floats,
    points: Ints,
    bounds: Ints,
    fetched: Fetched,
) -> None:
    offsets, shares, last = fetched.offsets, fetched.shares, len(points) - 1
    for group in range(start, stop):
        first, size = bounds[group], bounds[group + 1] - bounds[group]
        if size == 0:
            continue
        run = range(np.uint64(first), np.uint64(first + size))
        anchor = np.uint32(points[first])
        for place in run:
            if trust[anchor] == 1:
                break
            anchor = np.uint32(points[place]) if trust[points[place]] > trust[anchor] else anchor
        total, surest = 0.0, 1 / np.float64(trust[anchor])
        for place in run:
            point, ahead = np.uint32(points[place]), points[min(variable(place) + 12, last)]
            prefetch(view, ahead)
            prefetch_line(weights, ahead)
            prefetch_line(trust, ahead)
            prefetch_line(levels, ahead)
            shares[place] = surest * trust[point] * weights[point]
            total += shares[place]
            for scale in range(3):
                fetched.levels[scale, place] = levels[point, scale]
            for column in range(view.shape[1]):
                offsets[column, place] = view[point, column] - view[anchor, column]
        for place in run:
            shares[place] = shares[place] * np.float32(1 / total) + np.float32(1e-36)
        unit = np.float32(1e-18)
        for column in range(view.shape[1]):
            shift, deviation = dot(shares[first:], offsets[column, first:], size), np.float32(0)
            fetched.centres[group, column] = np.float64(view[anchor, column]) + shift
            for place in run:
                offsets[column, place] -= shift
                deviation += shares[place] * abs(offsets[column, place])
            unit += deviation
        fetched.units[group], factor = unit, np.float32(1 / unit)
        for column in range(view.shape[1]):
            for place in run:
                offsets[column, place] = drawn_in(offsets[column, place] * factor)


@kernel(_nrt=False, no_cpython_wrapper=True)
def drawn_in(offset: np.float32) -> np.float32:
    offset = offset if offset < np.float32(FARTHEST) else np.float32(FARTHEST)
    return offset if offset > np.float32(-FARTHEST) else np.float32(-FARTHEST)


@kernel(fastmath=FAST, _nrt=False)
def _describe(
    start: int,
    stop: int,
    offsets: Floats,
    shares: Floats,
    shapes: Shapes,
    squares: Floats,
    image: Floats,
) -> None:
    columns = len(offsets)
    for sample in range(start, stop):
        first, size, axis = shapes.firsts[sample], shapes.sizes[sample], shapes.axes[sample]
        weights, total = shares[first:], np.float32(0)
        for place in range(size):
            total += weights[place]
            squares[place] = 0
        for column in range(columns):
            values = offsets[column, first:]
            shapes.means[sample, column] = mean = dot(weights, values, size) / total
            image[column] = values[0] - values[size // 2]
            for place in range(size):
                squares[place] += (values[place] - mean) * (values[place] - mean)
        variance, fourth, core = dot(weights, squares, size) / total + 1e-12, 0.0, 0.0
        for place in range(size):
            fourth += weights[place] * (squares[place] / variance) * (squares[place] / variance)
            core += weights[place] * (squares[place] < 0.5 * variance)
        shapes.scales[sample], shapes.variances[sample] = 1 / total, variance
        shapes.kurtoses[sample], shapes.core_shares[sample] = fourth / total, core / total
        for step in range(4):  # Power iteration.
            shapes.axis_shares[sample] = length = np.sqrt(dot(image, image, columns)) + 1e-12
            for column in range(columns):
                axis[column], image[column] = image[column] / length, 0
            if step < 3:
                add_covariance_times(
                    offsets, shares, shapes, sample, axis, 1 / variance, squares, image
                )

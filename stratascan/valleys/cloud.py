"""Points with their graph and the densities that it implies: what every later stage reads."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import block_size, map_blocks
from stratascan.neighbors import KNNGraph
from stratascan.neighbors.ordering import sort_by, spread_over
from stratascan.neighbors.simd import prefetch_line

USUAL_K = 24
BLOCK = 32_768  # Points that one thread takes at a time.
SCALES = NEAR, MIDDLE, FAR = range(3)
SCALE_NAMES = ("near", "middle", "far")
_BANDS = np.array([[1, 4], [4, 10], [11, 24]]) / USUAL_K  # The neighbours that each scale reads.
_VIEW_COLUMNS = 48
_MOST_COUNTED = 30_000  # The rules are not told of more points,
RESOLVED = 50_000  # and the whole is measured by the neighbourhoods of no more than these.
_MUTUAL = 128  # The bit of an overlap that says that its link is returned.
CLOSE = 6  # The nearest links of a point, which are counted apart.


class Links(NamedTuple):
    """Each point's nearest neighbours, and how much their neighbourhoods overlap its own."""

    ends: Ints
    lengths: Floats
    overlaps: Array  # A column for each link: the count of common neighbours, plus _MUTUAL.
    strengths: Floats  # By column and overlap.


@dataclass(frozen=True, eq=False)
class Cloud:
    """Distinct weighted points.

    A *level* is the log radius of a neighbourhood of fixed weight, less that of the typical point:
    low where points are dense. Times ``dimension``, a difference of levels is in nats of density.
    """

    view: Floats  # The points, or their leading principal components if they are wide.
    weights: Floats  # Relative to the median.
    unit_weight: float
    links: Links
    levels: Floats  # A column for each of SCALES.
    unit_length: float  # The radius at level 0.
    trust: Floats  # Under 1 for a stray, so that it cannot sway a mean or a variance.
    order: Ints  # As good as shuffled, yet the same after a shift, scaling or rotation.
    dimension: float  # Intrinsic.
    summary: dict[str, float]  # Features of the whole, which every rule reads.
    threads: int
    windows: float = 1  # Counts over the whole are given for one of so many parts of it,
    zoom: float = 1  # and the shares of small groups so many times larger. See merging/leaves.py.

    def __len__(self) -> int:
        return len(self.view)

    def in_windows(self, windows: float) -> Cloud:
        """The same points, with the summary that one of so many equal parts of them would have."""
        before, now = len(self) / self.windows, len(self) / windows
        spread = self.summary["spread"] + np.log(now / before) / np.exp(self.summary["rank"])
        spread += (surplus(before, RESOLVED) - surplus(now, RESOLVED)) / self.dimension
        summary = {"points": float(np.log(min(now, _MOST_COUNTED))), "spread": float(spread)}
        return replace(self, windows=windows, summary=self.summary | summary)

    def log_density(self) -> Floats:
        """Of each point, in nats over the typical one."""
        typical = np.median(self.levels[self.order[:BLOCK], FAR])
        return (typical - self.levels[:, FAR]) * np.float32(self.dimension)


def make_cloud(points: Floats, weights: Floats, graph: KNNGraph, threads: int) -> Cloud:
    """Describe points by their neighbour distances."""
    count = len(points)
    if count == 1:  # It stands as its own neighbour.
        graph = KNNGraph(np.zeros((1, 1), np.int32), np.ones((1, 1), np.float32))
    bands = np.rint(_BANDS * (graph.k if graph.k < count - 1 else USUAL_K)).astype(np.int64)
    bands = np.minimum(bands, [graph.k - 1, graph.k])
    linked = min(graph.k, max(CLOSE, min(2 * graph.k // 3, _MUTUAL - 1)))
    levels, overlaps = np.empty((count, 3), np.float32), np.empty((count, linked), np.uint8)

    def measure(start: int, stop: int) -> None:
        _mean_distances(graph.distances[start:stop], bands, levels[start:stop])
        np.log(levels[start:stop], out=levels[start:stop])
        marks, lasts = np.zeros(count, np.uint8), graph.indices[:, linked - 1]
        _count_overlaps(start, stop, graph.indices, lasts, marks, overlaps)

    map_blocks(measure, count, block_size(count, count), threads)
    sample = spread_over(count, BLOCK)
    unit = np.median(levels[sample, FAR])
    levels -= unit
    dimension = _dimension(levels[sample], bands)
    trust, near = np.ones(count, np.float32), levels[:, NEAR].copy()
    close = min(linked, CLOSE)
    map_blocks(
        lambda a, b: _doubt_strays(a, b, near, graph.indices, close, trust), count, BLOCK, threads
    )
    order = _shuffled_order(points, levels, trust, dimension, threads)
    view = _leading_components(points, trust, order[:2048], threads)

    uneven = weights.min() < weights.max()
    unit_weight = float(np.median(weights) if uneven else weights[0])
    growth = np.diff(levels[sample], axis=1) * dimension
    if uneven:
        weights = (weights / unit_weight).clip(1e-12, 1e12).astype(np.float32)
        lifts = np.log(weights) / np.float32(dimension)
        map_blocks(
            lambda a, b: _spread_weights(a, b, lifts, graph.indices, bands, levels),
            count,
            BLOCK,
            threads,
        )
    else:
        weights = np.ones(count, np.float32)
    np.clip(levels, -12, 8, out=levels)
    quantiles = np.quantile(levels[sample, FAR], [0.02, 0.2, 0.5, 0.8, 0.98]) * dimension
    spread, rank = _spread_and_rank(view[order[:2048]], trust[order[:2048]])
    summary = {
        "points": np.log(min(count, _MOST_COUNTED)),
        "k": np.log(graph.k),
        "dimension": np.log(dimension),
        "rank": np.log(rank),
        "spread": np.log(spread) - unit - surplus(count, RESOLVED) / dimension,
        "shared": np.mean(overlaps[sample] % _MUTUAL) / linked,
        "mutual": np.mean(overlaps[sample] // _MUTUAL),
        "near_growth": np.median(squash(growth[:, 0])),
        "growth_scatter": np.log(growth.sum(axis=1).std() + 0.05),
        "unit_weight": np.log(np.clip(unit_weight, 1, 30)),
        "weight_scatter": squash(np.asarray(np.log(weights[sample]).std())),
    }
    names = ("densest", "dense", "sparse", "sparsest")
    summary |= dict(zip(names, squash(np.delete(quantiles, 2) - quantiles[2]), strict=True))
    links = Links(graph.indices, graph.distances, overlaps, _strengths(linked))
    return Cloud(
        view,
        weights,
        unit_weight,
        links,
        levels,
        float(np.exp(unit)),
        trust,
        order,
        dimension,
        {name: float(value) for name, value in summary.items()},
        threads,
    )


def surplus(count: Array | float, enough: int) -> Array:
    """The log of the factor by which so many points would be thinned to be ``enough``."""
    return np.log(np.maximum(count / enough, 1))


def squash(values: Array) -> Array:
    """Linear near zero and logarithmic far from it, so that extreme features stay in range."""
    return np.copysign(np.log(1 + 1.3 * np.abs(values)), values)


@kernel(inline="always")
def is_mutual(overlap: int) -> bool:
    return overlap >= _MUTUAL


@kernel(inline="always")
def common_neighbors(overlap: int) -> int:
    return overlap % _MUTUAL


@kernel(inline="always")
def look_ahead(links: Links, point: int, later: int, linked: int, values: Array) -> None:
    """Prefetch ``values`` at the ends of a coming point's links, and the links of a later one."""
    prefetch_line(links.ends, later)
    prefetch_line(links.overlaps, later)
    for slot in range(linked):
        prefetch_line(values, links.ends[np.uint32(point), slot])


def _strengths(linked: int) -> Floats:
    """A link is strong if it is among the nearest, and its ends have many common neighbours."""
    shared = np.arange(2 * _MUTUAL) % _MUTUAL / linked
    return np.outer(np.exp(-2 * np.arange(linked) / linked), shared + 0.1).astype(np.float32)


def _dimension(levels: Floats, bands: Ints) -> float:
    """From how fast radii grow with rank, after Levina and Bickel (2004)."""
    ranks = np.log(bands.mean(axis=1))
    growth = np.median(levels[:, FAR] - levels[:, NEAR])
    return float(np.clip((ranks[FAR] - ranks[NEAR]) / max(growth, 1e-3), 1, 60))


def _shuffled_order(
    points: Floats, levels: Floats, trust: Floats, dimension: float, threads: int
) -> Ints:
    """Sort by the last digits of two distances: they look random, but depend on no axis."""
    step = max(BLOCK // 8, 4 * BLOCK // points.shape[1])
    totals = map_blocks(lambda a, b: trust[a:b] @ points[a:b], len(points), step, threads)
    centre = np.sum(totals, axis=0) / trust.sum()

    def distances(start: int, stop: int) -> Floats:
        offsets = points[start:stop] - centre
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))

    radii = np.concatenate(map_blocks(distances, len(points), step, threads))
    scale = np.float32(30 / (np.median(radii) or 1))

    def keys(start: int, stop: int) -> Ints:
        growth = levels[start:stop, FAR] - levels[start:stop, NEAR]
        mixed = scale * radii[start:stop] + 20 * dimension * growth
        return ((mixed - np.floor(mixed)) * 2**30).astype(np.int32)

    return sort_by(np.concatenate(map_blocks(keys, len(points), BLOCK, threads)), threads)[0]


def _centred(rows: Floats, trust: Floats) -> Floats:
    """Rows about their mean, scaled so that their scatter matrix is the covariance."""
    shares = trust.astype(np.float64) / trust.sum()
    return (rows - shares @ rows) * np.sqrt(shares)[:, None]


def _leading_components(points: Floats, trust: Floats, sample: Ints, threads: int) -> Floats:
    """By subspace iteration, which starts from rows so that it turns with the data."""
    if points.shape[1] <= _VIEW_COLUMNS:
        return points
    rows = _centred(points[sample], trust[sample]).astype(points.dtype)
    basis = np.linalg.qr(rows[:_VIEW_COLUMNS].T)[0]
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    view = np.empty((len(points), basis.shape[1]), points.dtype)
    map_blocks(lambda a, b: np.matmul(points[a:b], basis, out=view[a:b]), len(view), 4096, threads)
    return view


def _spread_and_rank(rows: Floats, trust: Floats) -> tuple[float, float]:
    """The root of the total variance, and the effective number of directions that hold it."""
    rows = _centred(rows, trust)
    covariance = rows.T @ rows
    total = max(np.trace(covariance), 1e-60)
    return np.sqrt(total), 1 / max(((covariance / total) ** 2).sum(), 1 / _VIEW_COLUMNS)


@kernel(_nrt=False)
def _mean_distances(distances: Floats, bands: Ints, means: Floats) -> None:
    for point in range(len(distances)):
        for scale in range(len(bands)):
            total = 1e-30
            for slot in range(bands[scale, 0], bands[scale, 1]):
                total += distances[point, slot]
            means[point, scale] = total / (bands[scale, 1] - bands[scale, 0])


@kernel(_nrt=False, unroll=True)
def _count_overlaps(
    start: int, stop: int, ends: Ints, lasts: Ints, marks: Array, overlaps: Array
) -> None:
    """``lasts``, each point's last link, often lies on another cache line than its first."""
    linked = overlaps.shape[1]
    for point in range(start, stop):
        for slot in range(linked):
            marks[np.uint32(ends[point, slot])] = 1
            ahead = ends[min(point + 1, stop - 1), slot]
            prefetch_line(ends, ahead)
            prefetch_line(lasts, ahead)
        marks[point] = _MUTUAL
        for slot in range(linked):
            around, overlap = ends[np.uint32(ends[point, slot])], 0
            for step in range(linked // 16):  # Unrolled, or it would gather with slow vectors.
                for place in range(16):
                    overlap += marks[np.uint32(around[np.uint64(16 * step + place)])]
            for step in range(linked % 16):
                overlap += marks[np.uint32(around[linked - 1 - step])]
            overlaps[point, slot] = overlap
        marks[point] = 0
        for slot in range(linked):
            marks[np.uint32(ends[point, slot])] = 0


@kernel(_nrt=False)
def _doubt_strays(
    start: int, stop: int, levels: Floats, ends: Ints, close: int, trust: Floats
) -> None:
    """Trust falls fast once a point's radius is e times that of its neighbours."""
    for point in range(start, stop):
        around = np.float32(0)
        for slot in range(close):
            around += levels[np.uint32(ends[point, slot])]
        excess = levels[point] - 1.0 - around / close
        if excess > 0:
            trust[point] = max(np.exp(-3 * excess), 1e-36)


@kernel(_nrt=False)
def _spread_weights(
    start: int, stop: int, lifts: Floats, ends: Ints, bands: Ints, levels: Floats
) -> None:
    """By the geometric mean, so that one much-copied row lifts its neighbours only a little."""
    for point in range(start, stop):
        for scale in range(len(bands)):
            total = 2 * lifts[point]
            for slot in range(bands[scale, 1]):
                total += lifts[ends[point, slot]]
            levels[point, scale] -= total / (bands[scale, 1] + 2)

"""Approximate search: each query scans the cells whose centres are nearest to it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors.approximate.centres import CELL, Centres, look_around
from stratascan.neighbors.approximate.codes import Codes
from stratascan.neighbors.approximate.vicinity import Vicinity, measure_group
from stratascan.neighbors.graph import KNNGraph, recall_of
from stratascan.neighbors.ordering import WIDE, gather, group_by, sort_by, spread_over
from stratascan.neighbors.scan import (
    Batch,
    Queries,
    Store,
    choose_least,
    group_at,
    pack,
    run_end,
    search_batches,
    variable,
)
from stratascan.neighbors.simd import GROUP

# From the k nearest points in each query's own cell (-1 where it has fewer) and the distance of the
# nearest, to whether the query needs no more.
Settled = Callable[[Ints, Floats], Bools]

_PROBES = 14  # Cells that the sparsest of a million or more points scan.
_QUICK_PROBES = 3  # The same in a quick search.
_VICINITY = 20  # Centres that a query ranks for each cell that it may scan.
_RAMP = (1.0, 4.0)  # Effort rises between these heights above the sparse points, in nats.
_GAINS = (4, 8, 16)  # Effort at the top of the ramp over that at its foot, tried in turn.
_ENOUGH, _QUICK_ENOUGH = 0.9, 0.7  # The audited recall that ends those trials.
_THRIFTY = 2, 0.95  # The gain and recall of a first trial, where cells are dear to scan.
_AUDITED = 192
# Of so many points of any density, these few may stray: look so many nats sparser than they do in
# a search that is so many times wider.
_CHECKED, _STRAYS, _STRAY_NATS, _REFERENCE = 256, 2, 5, 8
_MOST_WIDENING = 16
_NEARLY_EXACT = 20_000  # Up to so many points, even a quick search is.


@dataclass(frozen=True)
class Effort:
    """How many cells a query scans, as a smooth function of the density in its own cell.

    Missed neighbours lower a density estimate, so a jump in effort would look like structure.
    """

    probes: float  # Cells for the sparsest queries.
    gain: float
    sparse_radius: float  # The k-th distance, within its own cell, of a typical sparse point.
    dimension: float  # Intrinsic.
    quick: bool = False
    recall: float = 1.0

    def height(self, radii: Floats) -> Floats:
        """From 0 at the foot of the ramp to 1 at its top."""
        with np.errstate(divide="ignore"):
            nats = self.dimension * np.log(self.sparse_radius / radii.astype(np.float64))
        return np.interp(nats, _RAMP, (0, 1))

    def cells(self, radii: Floats) -> Ints:
        return np.rint(self.probes * self.gain ** self.height(radii)).astype(np.int64)

    @property
    def reach(self) -> float:
        """The share of a ball's radius beyond which a plane cuts off almost none of it."""
        return float(np.clip(2 / np.sqrt(self.dimension), 0.5, 1))


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell i holds the points ``bounds[i]:bounds[i + 1]``."""

    centres: Centres
    bounds: Ints
    efforts: dict[tuple[int, bool], Effort] = field(default_factory=dict)  # By k and quickness.

    def store(self, points: Floats, threads: int) -> Store:
        if points.shape[1] < WIDE:
            return pack(points, self.bounds, threads)
        return Codes.of(points, self.centres.cells, self.bounds, threads)

    def locate(self, queries: Floats, threads: int) -> Ints:
        """The cell of each query."""
        return self.centres.locate(queries, threads)

    def calibrate(self, store: Store, own: Queries, k: int, quick: bool, threads: int) -> Effort:
        """The effort at which a sample of the denser points finds enough true neighbours."""
        sample = own.take(spread_over(len(own.points), 2048))
        local = search_batches(store, sample, max(k, 16), 256, threads).distances
        effort = _first_effort(local, k, own.points.shape, quick)
        # Audit the upper half of the ramp or, if few are on it, the densest points.
        denser = np.argsort(local[:, k - 1], kind="stable")
        denser = denser[: max(32, np.sum(effort.height(local[:, k - 1]) > 0.5))]
        large = quick and len(own.points) > 50_000
        size = _AUDITED // 2 if large else _AUDITED
        audited = sample.take(np.sort(denser[spread_over(len(denser), size)]))
        truth = self._exhaust(store, audited, k, threads)
        trials = [_THRIFTY] if large and own.points.shape[1] >= WIDE else []
        for gain, enough in trials + [(g, _QUICK_ENOUGH if quick else _ENOUGH) for g in _GAINS]:
            effort = replace(effort, gain=gain)
            recall = recall_of(self.search(store, audited, k, threads, effort), truth)
            if recall >= enough:
                break
        effort = replace(effort, recall=recall)
        if quick and len(own.points) > _NEARLY_EXACT:
            anyone = sample.take(spread_over(len(sample.points), _CHECKED))
            return self._with_few_strays(store, anyone, max(k, 16), threads, effort)
        return effort

    def _with_few_strays(
        self, store: Store, queries: Queries, k: int, threads: int, effort: Effort
    ) -> Effort:
        """Where cells hold several small groups, a point may lie in a cell without its own group.
        It then looks sparse and gets little effort, so an audit of the denser points misses it."""

        def distances(factor: float) -> Floats:
            wider = replace(effort, probes=effort.probes * factor)
            return self.search(store, queries, k, threads, wider).distances.astype(np.float64)

        factor, allowed = 1, _STRAYS
        while factor < _MOST_WIDENING:
            if _count_strays(distances(factor), distances(_REFERENCE * factor)) <= allowed:
                break
            factor, allowed = 2 * factor, 0
        return replace(effort, probes=effort.probes * factor)

    def search(
        self,
        store: Store,
        queries: Queries,
        k: int,
        threads: int,
        effort: Effort,
        settled: Settled | None = None,
    ) -> KNNGraph:
        def probe(batch: Batch) -> None:
            wanted = np.minimum(effort.cells(batch.radii(k)), len(self.centres.cells))
            # Queries of one cell and like effort share the centres that they rank.
            grades = np.rint(np.log2(effort.probes if effort.quick else wanted)).astype(np.int32)
            order, kinds = sort_by(batch.homes * 32 + grades)
            if settled is not None:
                unsettled = ~settled(batch.halves[:, : 2 * k : 2], batch.radii(1))[order]
                order, kinds = order[unsettled], kinds[unsettled]
            near = Vicinity.empty(self.centres.cells)
            probes = np.empty((2, (wanted[order] * 9 // 8).sum() + len(near.chosen)), np.int32)
            total = _route(self.centres, near, batch, order, kinds, wanted, effort.reach, probes)
            by_cell, bounds = group_by(probes[0, :total], len(self.centres.cells))
            store.scan(batch, probes[1, by_cell].view(np.uint32), bounds[1:])

        size = int(np.clip(len(queries.points) // 16, 64, 8192))
        graph = search_batches(store, queries, k, size, threads, probe)
        short = np.flatnonzero(graph.indices[:, -1] < 0)  # Their cells held fewer than k points.
        rest = self._exhaust(store, queries.take(short), k, threads)
        graph.indices[short], graph.distances[short] = rest.indices, rest.distances
        return graph

    def _exhaust(self, store: Store, queries: Queries, k: int, threads: int) -> KNNGraph:
        def scan_all(batch: Batch) -> None:
            away = batch.homes != np.arange(len(self.centres.cells))[:, None]
            store.scan(batch, np.nonzero(away)[1].astype(np.uint32), away.sum(1).cumsum())

        size = int(np.clip(-(-len(queries.points) // threads), 16, 48))
        return search_batches(store, queries, k, size, threads, scan_all)


def build_cells(points: Floats, rows: Ints, threads: int) -> tuple[Cells, Ints]:
    """Cells of ``points[rows]``, which come in a random order, and those rows cell by cell."""
    centres, homes = Centres.fit(points, rows, threads)
    order, bounds = group_by(gather(homes, rows, threads), len(centres.cells), threads)
    return Cells(centres, bounds), gather(rows, order, threads)


def _first_effort(local: Floats, k: int, shape: tuple[int, ...], quick: bool) -> Effort:
    """An effort from a sample's distances within their own cells."""
    count, columns = shape
    probes = _PROBES * max(1, 1e6 / count) ** 0.5  # Small inputs can afford more.
    if quick:  # Nearly exact for few points, and wherever the cost is slight.
        # A million narrow points do as well with a cell less. Wide groups would fall apart.
        least = _QUICK_PROBES - (columns < WIDE) * float(np.clip(count / 5e5 - 1, 0, 1))
        probes = min(probes, max(least, (1e5 / count) ** 2, 2e7 / count / columns))
    probes = max(probes, 16 * k / CELL)
    full = local[np.isfinite(local[:, -1])].astype(np.float64)
    if len(full) == 0:
        return Effort(probes, 1, 1, 1, quick)
    slope = np.log(full[:, -1:] / full[:, :-1]).mean()  # Levina and Bickel's estimator.
    return Effort(probes, 1, np.quantile(full[:, k - 1], 0.75), 1 / max(slope, 1 / columns), quick)


def _count_strays(found: Floats, better: Floats) -> int:
    """The queries whose nearest neighbours lie far further off than a better search finds them."""
    excess = np.log(found[:, :6].sum(axis=1) / better[:, :6].sum(axis=1))
    slopes = np.log(found[:, -1:] / found[:, :-1]).mean(axis=1)  # One over the dimension.
    return int(np.sum(excess > _STRAY_NATS * slopes + 1e-6))


@kernel(_nrt=False)
def _route(
    centres: Centres,
    near: Vicinity,
    batch: Batch,
    order: Ints,
    kinds: Ints,
    wanted: Ints,
    reach: float,
    probes: Ints,
) -> int:
    """List in ``probes`` the cells to scan, above the query that asks for each; return how many."""
    cells, askers = probes[0], probes[1]
    squares, separations = near.squares, near.separations
    start, total = variable(0), 0
    while start < len(order):
        stop, home = run_end(kinds, start), variable(kinds[start] // 32)
        count = look_around(centres, home, _VICINITY << kinds[start] % 32, near)
        own = 0
        while near.chosen[own] != home:
            own += 1
        for first in range(start, stop, GROUP):
            measure_group(near, near.coder, count, batch.points, group_at(order, first, stop))
            for row in range(min(GROUP, stop - first)):
                # Rule out cells whose border with the home cell is out of reach.
                query = order[first + row]
                inner, span = squares[row, own], np.float32(2 * reach * batch.limits[query] ** 0.5)
                for place in range(count):
                    square = squares[row, place]
                    beyond = square - inner > span * separations[place]
                    squares[row, place] = np.float32(np.inf) if beyond else square
                squares[row, own] = np.inf
                most = wanted[query] * 9 // 8
                found = choose_least(squares, row, count, wanted[query], most, cells[total:])
                for _ in range(min(found, most)):
                    cells[total], askers[total] = near.chosen[cells[total]], query
                    total += 1
        start = stop
    return total

"""Approximate search: each query scans the cells whose centres are nearest to it."""

from dataclasses import dataclass, field, replace

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors.centres import (
    CELL,
    Centres,
    Vicinity,
    choose_least,
    look_around,
    pack_centres,
)
from stratascan.neighbors.graph import KNNGraph, recall_of
from stratascan.neighbors.ordering import group_by, sort_by, spread_over
from stratascan.neighbors.scan import (
    Batch,
    Queries,
    Tiles,
    group_at,
    run_end,
    scan,
    search_batches,
    variable,
)
from stratascan.neighbors.simd import GROUP, LANES, measure

_PROBES = 14  # Cells that the sparsest of a million or more points scan.
_VICINITY = 20  # Centres that a query ranks for each cell that it may scan.
_RAMP = (1.0, 4.0)  # Effort rises between these heights above the sparse points, in nats.
_GAINS = (4, 8, 16)  # Effort at the top of the ramp over that at its foot, tried in turn.
_ENOUGH = 0.9  # The audited recall that ends those trials.
_AUDITED = 192


@dataclass(frozen=True)
class Effort:
    """How many cells a query scans, as a smooth function of the density in its own cell.

    Missed neighbours lower a density estimate, so a jump in effort would look like structure.
    """

    probes: float  # Cells for the sparsest queries.
    gain: float
    sparse_radius: float  # The k-th distance, within its own cell, of a typical sparse point.
    dimension: float  # Intrinsic.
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
    efforts: dict[int, Effort] = field(default_factory=dict)  # By k, once calibrated.

    def locate(self, queries: Floats, threads: int) -> Ints:
        """The cell of each query."""
        return self.centres.locate(queries, threads)

    def calibrate(self, tiles: Tiles, own: Queries, k: int, threads: int) -> Effort:
        """The effort at which a sample of the denser points finds enough true neighbours."""
        sample = own.take(spread_over(len(own.points), 2048))
        local = search_batches(tiles, sample, max(k, 16), 256, threads).distances
        effort = _first_effort(local, k, own.points.shape)
        # Audit the upper half of the ramp or, if few are on it, the densest points.
        denser = np.argsort(local[:, k - 1], kind="stable")
        denser = denser[: max(32, np.sum(effort.height(local[:, k - 1]) > 0.5))]
        audited = sample.take(np.sort(denser[spread_over(len(denser), _AUDITED)]))
        truth = self._exhaust(tiles, audited, k, threads)
        for gain in _GAINS:
            effort = replace(effort, gain=gain)
            recall = recall_of(self._probe(tiles, audited, k, threads, effort), truth)
            if recall >= _ENOUGH:
                break
        return replace(effort, recall=recall)

    def search(self, tiles: Tiles, queries: Queries, k: int, threads: int) -> KNNGraph:
        """Search at the effort that was calibrated for ``k``."""
        return self._probe(tiles, queries, k, threads, self.efforts[k])

    def _probe(
        self, tiles: Tiles, queries: Queries, k: int, threads: int, effort: Effort
    ) -> KNNGraph:
        centres = self.centres.cells
        everyone = pack_centres(centres)

        def probe(batch: Batch) -> None:
            wanted = np.minimum(effort.cells(np.sqrt(batch.limits)), len(centres))
            # Queries of one cell and like effort share the centres that they rank.
            grades = np.rint(np.log2(wanted)).astype(np.int32)
            order, kinds = sort_by(batch.homes * 32 + grades)
            near = Vicinity.empty(everyone)
            plan = _route(centres, everyone, near, batch, order, kinds, wanted, effort.reach)
            _scan_planned(tiles, batch, *plan)

        size = int(np.clip(len(queries.points) // 16, 64, 8192))
        graph = search_batches(tiles, queries, k, size, threads, probe)
        short = np.flatnonzero(graph.indices[:, -1] < 0)  # Their cells held fewer than k points.
        rest = self._exhaust(tiles, queries.take(short), k, threads)
        graph.indices[short], graph.distances[short] = rest.indices, rest.distances
        return graph

    def _exhaust(self, tiles: Tiles, queries: Queries, k: int, threads: int) -> KNNGraph:
        def scan_all(batch: Batch) -> None:
            away = batch.homes != np.arange(len(self.centres.cells))[:, None]
            _scan_planned(tiles, batch, np.nonzero(away)[1].astype(np.uint32), away.sum(1).cumsum())

        return search_batches(tiles, queries, k, 48, threads, scan_all)


def build_cells(points: Floats, threads: int) -> tuple[Cells, Ints]:
    """Cells of ``points``, which come in a random order, and the points' order cell by cell."""
    centres = Centres.fit(points, threads)
    order, bounds = group_by(centres.locate(points, threads), len(centres.cells), threads)
    return Cells(centres, bounds), order


def _first_effort(local: Floats, k: int, shape: tuple[int, ...]) -> Effort:
    """An effort from a sample's distances within their own cells."""
    count, columns = shape
    # Small inputs can afford more, and a large k needs more.
    probes = max(_PROBES * max(1, 1e6 / count) ** 0.5, 16 * k / CELL)
    full = local[np.isfinite(local[:, -1])].astype(np.float64)
    if len(full) == 0:
        return Effort(probes, 1, 1, 1)
    slope = np.log(full[:, -1:] / full[:, :-1]).mean()  # Levina and Bickel's estimator.
    return Effort(probes, 1, np.quantile(full[:, k - 1], 0.75), 1 / max(slope, 1 / columns))


@kernel
def _route(
    centres: Floats,
    everyone: Floats,
    near: Vicinity,
    batch: Batch,
    order: Ints,
    kinds: Ints,
    wanted: Ints,
    reach: float,
) -> tuple[Ints, Ints]:
    """The queries that are to scan each cell, cell by cell, and where each cell's queries end."""
    room = 0
    for query in order:
        room += wanted[query] * 9 // 8
    cells, askers = np.empty(room, np.uint32), np.empty(room, np.uint32)
    ends = np.zeros(len(centres) + 1, np.int64)
    chosen = np.empty(len(near.cells), np.int32)
    squares, separations = near.squares, near.separations
    start, total = variable(0), 0
    while start < len(order):
        stop, home = run_end(kinds, start), variable(kinds[start] // 32)
        count = look_around(centres, everyone, home, _VICINITY << kinds[start] % 32, near)
        own = 0
        while near.cells[own] != home:
            own += 1
        for first in range(start, stop, GROUP):
            group = group_at(order, first, stop)
            for tile in range((count + LANES - 1) // LANES):
                measure(near.tiles, tile, batch.points, group, squares, 0, tile * LANES)
            for row in range(min(GROUP, stop - first)):
                # Rule out cells whose border with the home cell is out of reach.
                query = order[first + row]
                inner, span = squares[row, own], np.float32(2 * reach * batch.limits[query] ** 0.5)
                for place in range(count):
                    square = squares[row, place]
                    beyond = square - inner > span * separations[place]
                    squares[row, place] = np.float32(np.inf) if beyond else square
                squares[row, own] = np.inf
                found = choose_least(squares, row, count, wanted[query], chosen)
                for place in range(min(found, wanted[query] * 9 // 8)):
                    cell = near.cells[chosen[place]]
                    cells[total], askers[total] = cell, query
                    ends[cell + 1] += 1
                    total += 1
        start = stop
    for cell in range(len(centres)):
        ends[cell + 1] += ends[cell]
    members = np.empty(total, np.uint32)
    for probe in range(total):
        members[ends[cells[probe]]] = askers[probe]
        ends[cells[probe]] += 1
    return members, ends[:-1]


@kernel
def _scan_planned(tiles: Tiles, batch: Batch, members: Ints, ends: Ints) -> None:
    start = variable(0)
    for cell in range(len(ends)):
        if ends[cell] > start:
            scan(tiles, cell, batch, members, start, ends[cell])
        start = ends[cell]

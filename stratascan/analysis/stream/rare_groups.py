"""Finding the groups that are too rare to show in an even sample.

Every row is compared with the sample, and those that it explains badly are set aside: rows far
from the others, and rows that crowd around a few sampled ones. Since all such rows are kept, their
neighbours among themselves tell a real group from a chance one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import members_of

GROUP_ROWS = 128
"""A group with this many rows in the sample needs no more."""
_NEIGHBOURS, _WITNESSES = 16, 4
_THINNING = GROUP_ROWS // _NEIGHBOURS
_SUSPECTS = 0.1  # By each score, as a share of the sample's size.
_MOST_SUSPECTED = 0.02  # Of all rows.
_FINEST = 64  # Crowded rows are drawn at most this many times as densely as the sample.
_LEAST_CONTRAST = np.log(10)
_LEAST_GAP = 2  # In radii of the group, and in diameters of the neighbourhoods beside it.


class Suspects(NamedTuple):
    apart: Bools
    crowded: Bools


class _Radii(NamedTuple):
    """For each point of the sample, the radii that hold a few others and about `GROUP_ROWS`."""

    near: Floats
    far: Floats
    usual: Floats
    """The median of ``far`` among those others."""

    def scores(self, nearest: Ints, distances: Floats) -> Floats:
        """The first is low for a row that lies apart, and the others for a crowded one."""
        near, far, usual = (radii[nearest] for radii in self)
        first, last = distances[:, 0], distances[:, _WITNESSES - 1]
        scores = np.stack([usual / (first + far), first / near, last / near, last / far])
        return np.where(first > 1e-4 * near, scores, np.inf)  # A copy of a point is explained.


@dataclass(frozen=True, eq=False)
class Lookout:
    """What an even sample leads one to expect of the other rows."""

    index: NeighborIndex
    coarse: NeighborIndex
    """Of some of the points, in the units of ``index``."""
    radii: _Radii
    limits: Floats
    """For each score, the value under which a row is a suspect."""
    rate: float
    """The sample's share of all rows."""

    @classmethod
    def of(cls, sample: Floats, rate: float, threads: int) -> Lookout | None:
        """None if the sample has too few distinct rows to lead one to expect anything."""
        index = NeighborIndex(sample, n_jobs=threads)
        if len(index.points) < 4 * GROUP_ROWS:
            return None
        chosen = np.random.default_rng(0).permutation(len(index.points))[::_THINNING]
        coarse = NeighborIndex(index.points[chosen], n_jobs=threads)
        around = coarse.query(index.points, _NEIGHBOURS, settled=_never)
        far = around.distances[:, -1] * coarse.scale
        usual = np.median(far[chosen[coarse.rows]][around.indices], axis=1)
        del around
        radii = _Radii(
            index.point_graph(_NEIGHBOURS, quick=True).distances[:, -1].copy(), far, usual
        )
        # The sample's own rows, each without itself, show which scores are rare.
        near = index.query(index.points * index.scale + index.centre, _WITNESSES + 1, settled=_all)
        scores = radii.scores(near.indices[:, 1], near.distances[:, 1:])
        shares = _SUSPECTS * rate / np.array([1, *[_kept_share(rate)] * 3])
        pairs = zip(scores, shares.clip(max=_MOST_SUSPECTED), strict=True)
        limits = np.array([np.quantile(own, share, method="lower") for own, share in pairs])
        index.n_jobs = 1
        return cls(index, coarse, radii, limits, rate)

    def suspects(self, rows: Floats, draws: Floats) -> Suspects:
        """Of rows that are not in the sample. ``draws`` are uniform numbers."""
        near = self.index.query(rows, _WITNESSES, settled=_all)
        odd = self.radii.scores(near.indices[:, 0], near.distances) < self.limits[:, None]
        return Suspects(odd[0], odd[1:].any(axis=0) & (draws < _kept_share(self.rate)))

    def groups(self, rows: Floats, suspects: Suspects) -> list[tuple[Ints, float]]:
        """The groups among all the suspects, each with an estimate of its full size."""
        found: list[tuple[Ints, float]] = []
        for kind, share in zip(suspects, (1, _kept_share(self.rate)), strict=True):
            places = np.flatnonzero(kind)
            groups = self._groups(rows[places], share, kind is suspects.apart)
            found += [(places[own], len(own) / share) for own in groups]
        return found

    def _groups(self, rows: Floats, share: float, apart: bool) -> list[Ints]:
        """Sets of neighbours that are far denser than the sample is around them, or far from it."""
        if len(rows) <= _NEIGHBOURS:
            return []
        points = self.index.project(rows)
        own = NeighborIndex(points, n_jobs=self.coarse.n_jobs)
        if len(own.points) <= _NEIGHBOURS:
            return []
        graph, points = own.point_graph(_NEIGHBOURS, quick=True), points[own.rows]
        around = self.coarse.query(points, _NEIGHBOURS, settled=_never)
        far = around.distances[:, -1] * self.coarse.scale
        ends, lengths = graph.indices, np.log(graph.distances * own.scale + 1e-30)
        # The local dimension, after Levina and Bickel (2004), turns radii into densities.
        growth = (lengths[:, -1:] - lengths[:, :-1]).mean(axis=1)
        dimension = (1 / growth[ends].mean(axis=1).clip(1e-3)).clip(1, points.shape[1])
        contrast = dimension * (np.log(far) - lengths[:, -1]) - np.log(
            _THINNING * share / self.rate
        )
        dense = contrast > _LEAST_CONTRAST
        groups = _connected(ends, dense[:, None] & dense[ends])
        for group in _connected(ends, lengths <= lengths[ends, -1]) if apart else ():
            radius = np.sqrt(points[group].var(axis=0).sum())
            nearest = self.index.query(rows[own.rows[group]], 1, settled=_all).indices[:, 0]
            usual = np.median(self.radii.usual[nearest])
            if np.median(far[group]) > _LEAST_GAP * max(radius, 2 * usual):
                groups.append(group)
        numbers = np.full(len(points), -1, np.int32)
        for number, group in enumerate(groups):
            numbers[group] = number
        return [group for group in members_of(numbers[own.inverse]) if len(group) >= _NEIGHBOURS]


def _connected(ends: Ints, linked: Bools) -> list[Ints]:
    """The points of each component of the graph that is not tiny."""
    starts, slots = np.nonzero(linked)
    links = scipy.sparse.coo_array(
        (np.ones(len(starts)), (starts, ends[starts, slots])), (len(ends),) * 2
    )
    parts = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return [part for part in members_of(parts) if len(part) >= _NEIGHBOURS]


def _kept_share(rate: float) -> float:
    return min(1, _FINEST * rate)


def _never(points: Ints, nearest: Floats) -> Bools:
    return np.zeros(len(points), np.bool_)


def _all(points: Ints, nearest: Floats) -> Bools:
    return np.ones(len(points), np.bool_)

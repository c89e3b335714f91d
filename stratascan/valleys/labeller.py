"""Labelled points that label new rows, and the file in which they are saved."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stratascan.core.arrays import BACKGROUND, Array, Bools, Floats, Ints
from stratascan.core.threads import map_blocks, serial_libraries, thread_count
from stratascan.core.validation import as_points
from stratascan.geometry.projection import in_basis
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.ordering import gather
from stratascan.valleys.subclusters import find_subclusters

_VOTERS = 3
_WITNESSES = 6  # If this many agree in a row's own cell, the other cells are not searched.
_ROWS_AT_ONCE = 1 << 19
_BLOCK = 1 << 14


@dataclass(eq=False)
class Labeller:
    """``weights`` and ``labels`` are per point of the index; ``reach`` is per cluster."""

    index: NeighborIndex
    basis: Floats | None  # The directions of the rows that the index holds; None for all.
    weights: Floats
    labels: Ints
    reach: Floats  # In the rows' units.
    quick: bool = True  # Whether an approximate search may stop once a row's label is plain.

    @cached_property
    def subclusters(self) -> Ints:
        with serial_libraries():
            threads = thread_count(self.index.n_jobs)
            return find_subclusters(self.index.points, self.weights, self.labels, threads)

    def stand_ins(self, X: Floats) -> Ints:
        """The point whose labels each row takes, or -1 for a row far from every cluster."""
        index = self.index

        def are_fitted(rows: slice) -> bool:
            points = index.points.take(index.inverse[rows], axis=0)
            return np.array_equal(index.project(in_basis(X[rows], self.basis)), points)

        if len(X) == len(index.inverse) and all(map(are_fitted, _slices(len(X), _BLOCK))):
            return index.inverse  # The rows of the fit need no search.
        steps = _slices(len(X), _ROWS_AT_ONCE)
        return np.concatenate([self._vote(in_basis(X[rows], self.basis)) for rows in steps])

    def _vote(self, X: Floats) -> Ints:
        """The nearest neighbour of the label with most votes. A point at the very place wins."""
        count = min(_VOTERS, len(self.labels))
        if self.quick and self.index.has_quick_queries:
            near = self.index.query(X, min(_WITNESSES, len(self.labels)), settled=self._settled)
        else:
            near = self.index.query(X, count)

        def vote(start: int, stop: int) -> Ints:
            points, lengths = near.indices[start:stop, :count], near.distances[start:stop, :count]
            labels = self.labels[points]
            second = min(1, count - 1)
            outvoted = (labels[:, 0] != labels[:, second]) & (labels[:, second] == labels[:, -1])
            outvoted &= (count == _VOTERS) & (lengths[:, 0] > 1e-3 * lengths[:, -1])
            point, length, label = (
                np.where(outvoted, values[:, second], values[:, 0])
                for values in (points, lengths, labels)
            )
            return np.where(self._reaches(label, length), point, -1)

        return np.concatenate(map_blocks(vote, len(X), _BLOCK, thread_count(self.index.n_jobs)))

    def _settled(self, points: Ints, nearest: Floats) -> Bools:
        labels = self.labels[points.T]
        agreed = (labels == labels[0]).all(axis=0) & (points[:, -1] >= 0)
        return agreed & self._reaches(labels[0], nearest)

    def _reaches(self, labels: Ints, lengths: Floats) -> Bools:
        return lengths <= (np.append(self.reach, np.inf) / self.index.scale + 1e-6)[labels]

    def to_arrays(self) -> dict[str, Array]:
        return {
            "points": self.index.points,
            "centre": self.index.centre,
            "scale": np.array(self.index.scale),
            **({} if self.basis is None else {"basis": self.basis}),
            "weights": self.weights,
            "labels": self.labels,
            "subclusters": self.subclusters,
            "reach": self.reach,
            "quick": np.array(self.quick),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_jobs: int | None) -> Labeller:
        rows = arrays["points"] * arrays["scale"]
        rows += arrays["centre"]
        index = NeighborIndex(rows, n_jobs=n_jobs)
        weights, labels = arrays["weights"][index.rows], arrays["labels"][index.rows]
        quick = bool(arrays.get("quick", False))  # Format 1 always searched in full.
        labeller = cls(index, arrays.get("basis"), weights, labels, arrays["reach"], quick)
        labeller.subclusters = arrays["subclusters"][index.rows]
        return labeller


class RowLabeller:
    """Gives rows their clusters, and their subclusters and probabilities or else None."""

    def __init__(
        self,
        mapping: Callable[[Floats], Floats],
        labeller: Labeller,
        subclusters: bool,
        probabilities: Floats | None,
    ) -> None:
        self._values = labeller.labels, labeller.subclusters if subclusters else None, probabilities
        self._mapping, self._labeller = mapping, replace(labeller, index=copy(labeller.index))
        self._labeller.index.n_jobs = 1

    def __call__(self, X: Any) -> list[Array | None]:
        stand_ins = self._labeller.stand_ins(self._mapping(as_points(X)))
        return [
            None if values is None else per_row(values, stand_ins, missing)
            for values, missing in zip(self._values, (BACKGROUND, BACKGROUND, 0), strict=True)
        ]


def _slices(total: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, total, size)]


def from_format_1(arrays: Mapping[str, Array], width: int) -> dict[str, Array]:
    """Model format 1 kept some of the ``width`` columns, where later ones keep a basis."""
    columns = arrays["columns"]
    return {**arrays, **({"basis": np.eye(width)[:, columns]} if len(columns) < width else {})}


def per_row(values: Array, stand_ins: Ints, missing: float = BACKGROUND, threads: int = 1) -> Array:
    """The value of each row's point, or ``missing`` where it has none."""
    return gather(np.append(values, values.dtype.type(missing)), stand_ins, threads)

"""Labelled points that label new rows, and the file in which they are saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stratascan.core.arrays import BACKGROUND, Array, Floats, Ints
from stratascan.core.threads import serial_libraries
from stratascan.neighbors import NeighborIndex
from stratascan.valleys.space import in_basis
from stratascan.valleys.subclusters import find_subclusters

_VOTERS = 3
_ROWS_AT_ONCE = 1 << 17


@dataclass(eq=False)
class Labeller:
    """``weights`` and ``labels`` are per point of the index; ``reach`` is per cluster."""

    index: NeighborIndex
    basis: Floats | None  # The directions of the rows that the index holds; None for all.
    weights: Floats
    labels: Ints
    reach: Floats  # In the rows' units.

    @cached_property
    def subclusters(self) -> Ints:
        with serial_libraries():
            return find_subclusters(self.index.points, self.weights, self.labels)

    def stand_ins(self, X: Floats) -> Ints:
        """The point whose labels each row takes, or -1 for a row far from every cluster."""
        index = self.index
        starts = range(0, len(X), _ROWS_AT_ONCE)
        blocks = [slice(start, start + _ROWS_AT_ONCE) for start in starts]
        if len(X) == len(index.inverse) and all(
            np.array_equal(
                index.project(in_basis(X[rows], self.basis)), index.points[index.inverse[rows]]
            )
            for rows in blocks
        ):
            return index.inverse  # The rows of the fit need no search.
        return np.concatenate([self._vote(in_basis(X[rows], self.basis)) for rows in blocks])

    def _vote(self, X: Floats) -> Ints:
        """The nearest neighbour of the label with most votes. A point at the very place wins."""
        near = self.index.query(X, min(_VOTERS, len(self.labels)))
        labels = self.labels[near.indices]
        support = (labels[:, :, None] == labels[:, None, :]).sum(axis=2)
        slots = support.argmax(axis=1) * (near.distances[:, 0] > 1e-3 * near.distances[:, -1])
        chosen = np.arange(len(X)), slots
        reach = np.append(self.reach, np.inf)[labels[chosen]] / self.index.scale
        return np.where(near.distances[chosen] <= reach + 1e-6, near.indices[chosen], -1)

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
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_jobs: int | None) -> "Labeller":
        index = NeighborIndex(arrays["points"] * arrays["scale"] + arrays["centre"], n_jobs=n_jobs)
        weights, labels = arrays["weights"][index.rows], arrays["labels"][index.rows]
        labeller = cls(index, arrays.get("basis"), weights, labels, arrays["reach"])
        labeller.subclusters = arrays["subclusters"][index.rows]
        return labeller


def from_format_1(arrays: Mapping[str, Array], width: int) -> dict[str, Array]:
    """Model format 1 kept some of the ``width`` columns, where later ones keep a basis."""
    columns = arrays["columns"]
    return {**arrays, **({"basis": np.eye(width)[:, columns]} if len(columns) < width else {})}


def per_row(values: Array, stand_ins: Ints, missing: float = BACKGROUND) -> Array:
    """The value of each row's point, or ``missing`` where it has none."""
    return np.append(values, values.dtype.type(missing))[stand_ins]

"""What the comparators share: their result, their input and their neighbour lists."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from stratascan.core.arrays import BACKGROUND, Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import flatten, union
from stratascan.neighbors import NeighborIndex

Profile = Literal["auto", "low_dim", "high_dim"]


@dataclass(frozen=True)
class BaselineResult:
    """What a comparator returns.

    Attributes
    ----------
    labels
        The cluster of each row, from 0; -1 is noise.
    metadata
        The settings that were used, with those that a rule chose, such as ``eps``.
    profile
        Diagnostics, which only DPC-kNN has.
    """

    labels: Ints
    metadata: dict[str, Any]
    profile: dict[str, Any] = field(default_factory=dict)


def is_low_dim(X: Floats, profile: Profile) -> bool:
    return X.shape[1] <= 2 if profile == "auto" else profile == "low_dim"


def neighbor_lists(X: Floats, k: int, backend: str, n_jobs: int | None) -> Ints:
    """Each row's ``k`` nearest other rows, nearest first; fewer if there are not so many."""
    if len(X) == 1:
        return np.empty((1, 0), np.int32)
    index = NeighborIndex(X, backend=backend, n_jobs=n_jobs)
    return index.graph(min(k, len(X) - 1)).indices


@kernel(inline="always")
def squared_distance(X: Floats, first: int, second: int) -> float:
    total = 0.0
    for axis in range(X.shape[1]):
        total += np.square(X[first, axis] - X[second, axis])
    return total


@kernel
def listed_distances(X: Floats, neighbors: Ints) -> Floats:
    """Distances to the listed neighbours in double precision, which ties with a radius need."""
    distances = np.empty(neighbors.shape)
    for row in range(len(X)):
        for slot in range(neighbors.shape[1]):
            distances[row, slot] = np.sqrt(squared_distance(X, row, neighbors[row, slot]))
    return distances


def core_distances(X: Floats, neighbors: Ints, min_samples: int) -> Floats:
    """The least radius around each row that holds ``min_samples`` rows, itself included.

    With fewer rows than that, it is the distance to the farthest.
    """
    nearest = np.ascontiguousarray(neighbors[:, : min_samples - 1])
    return listed_distances(X, nearest).max(axis=1, initial=0.0)


def knee(values: Floats) -> float:
    """The value where a smoothed plot of the sorted values sags furthest below its chord."""
    degree = 7
    if len(values) <= degree:
        return float(np.quantile(values, 0.9))
    ordered = np.sort(values)
    position = np.linspace(0, 1, len(ordered))
    curve = np.polynomial.Polynomial.fit(position, ordered, degree)(position)
    chord = curve[0] + position * (curve[-1] - curve[0])
    return float(ordered[np.argmax(chord - curve)])


def number_by_first_row(groups: Ints) -> Ints:
    """Labels 0, 1, ... in order of each group's first row. Negative groups are noise."""
    labels = np.full(len(groups), BACKGROUND, np.int64)
    member = groups >= 0
    _, first, inverse = np.unique(groups[member], return_index=True, return_inverse=True)
    labels[member] = np.argsort(np.argsort(first))[inverse]
    return labels


def link_cores(neighbors: Ints, linked: Bools, is_core: Bools) -> Ints:
    """Clusters of cores joined by links, with each other row given to its first linked core."""
    roots, anchors = _follow_links(neighbors, linked, is_core)
    core_labels = number_by_first_row(np.where(is_core, roots, BACKGROUND))
    return core_labels[anchors]


@kernel
def _follow_links(neighbors: Ints, linked: Bools, is_core: Bools) -> tuple[Ints, Ints]:
    parent = np.arange(len(neighbors))
    anchors = np.arange(len(neighbors))
    for row in range(len(neighbors)):
        for slot in range(neighbors.shape[1]):
            other = neighbors[row, slot]
            if linked[row, slot] and is_core[other]:
                if not is_core[row]:
                    anchors[row] = other
                    break
                union(parent, row, other)
    return flatten(parent), anchors

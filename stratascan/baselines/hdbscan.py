"""HDBSCAN (Campello, Moulavi and Sander, 2013) with excess-of-mass selection."""

from typing import Any

import numpy as np

from stratascan.baselines.shared.common import (
    BaselineResult,
    Profile,
    is_low_dim,
    number_by_first_row,
)
from stratascan.baselines.shared.spanning_tree import Edges, mutual_reachability_tree
from stratascan.core.arguments import Count, Several, as_doubles, checked
from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import find, union


@kernel
def condense(edges: Edges, min_size: int) -> tuple[Ints, Ints, Floats]:
    """Merge along sorted edges. Gives each point's first cluster, and each cluster's parent and
    stability; a cluster is numbered after its children."""
    n = len(edges.weight) + 1
    sets, size = np.arange(n), np.ones(n, np.int64)
    crumbs = np.arange(n)  # The same sets, frozen when they first become part of a cluster.
    current, entered = np.full(n, -1), np.full(n, -1)
    parent, stability, count = np.full(n, -1), np.zeros(n), 0
    for edge in range(n - 1):
        sides = find(sets, edges.source[edge]), find(sets, edges.target[edge])
        level = 1 / max(edges.weight[edge], 1e-290)  # Finite for copies, even when summed.
        root = union(sets, sides[0], sides[1])
        total = size[sides[0]] + size[sides[1]]
        if total < min_size:
            union(crumbs, sides[0], sides[1])
        else:
            cluster = max(current[sides[0]], current[sides[1]])
            if (current[sides[0]] < 0) == (current[sides[1]] < 0):
                cluster, count = count, count + 1
            for side in sides:
                child = current[side]
                if child < 0:
                    entered[side] = cluster
                elif child != cluster:
                    parent[child] = cluster
                    stability[child] -= size[side] * level
                if child != cluster:
                    stability[cluster] += size[side] * level
            current[root] = cluster
        size[root] = total
    for point in range(n):
        entered[point] = entered[find(crumbs, point)]
    return entered, parent[:count], stability[:count]


@kernel
def select_by_mass(parent: Ints, stability: Floats) -> Ints:
    """For each cluster, the selected cluster that contains it, or -1. The root is never chosen."""
    below = np.zeros(len(parent))
    for cluster in range(len(parent) - 1):
        below[parent[cluster]] += max(stability[cluster], below[cluster])
    chosen = np.full(len(parent), BACKGROUND)
    for cluster in range(len(parent) - 2, -1, -1):
        chosen[cluster] = chosen[parent[cluster]]
        if chosen[cluster] == BACKGROUND and stability[cluster] >= below[cluster]:
            chosen[cluster] = cluster
    return chosen


@checked
def hdbscan(
    X: Any,
    *,
    profile: Profile = "auto",
    min_samples: Count = 5,
    min_cluster_size: Several | None = None,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """The most stable clusters of the hierarchy. ``min_samples`` counts the point itself."""
    X = as_doubles(X)
    size = min_cluster_size or (40 if is_low_dim(X, profile) else 8)
    labels: Ints = np.full(len(X), BACKGROUND, np.int64)
    if len(X) >= max(min_samples, size):
        edges = mutual_reachability_tree(X, min_samples, backend, n_jobs)
        entered, parent, stability = condense(edges, size)
        labels = number_by_first_row(select_by_mass(parent, stability)[entered])
    return BaselineResult(labels, {"min_samples": min_samples, "min_cluster_size": size})

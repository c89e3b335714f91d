"""The minimum spanning tree under mutual reachability, by Borůvka's method.

Neighbour lists settle most rounds. A point asks the box tree only if an unlisted edge could beat
the best that its component has found, so the result is exact whenever the lists are.
"""

import numpy as np

from stratascan.baselines.shared.box_tree import (
    BoxTree,
    Tags,
    build_tree,
    nearest_outside,
    new_walk,
    tag_ranges,
)
from stratascan.baselines.shared.common import core_distances, listed_distances, neighbor_lists
from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import find, flatten, union

_SPARE_NEIGHBORS = 8


@kernel
def _lightest_edges(
    tree: BoxTree, points: Floats, neighbors: Ints, distances: Floats, tags: Tags, beyond: Floats
) -> Floats:
    """At each component's root, its lightest outgoing edge as (from, to, squared weight).

    ``beyond`` is a lower bound on each point's unlisted outgoing edges; searches raise it.
    """
    component, core, walk = tags.values, tags.floors, new_walk()
    edges = np.full((len(points), 3), np.inf)
    for point in range(len(points)):
        own = component[point]
        for slot in range(neighbors.shape[1]):
            other = neighbors[point, slot]
            if component[other] != own:
                weight = max(distances[point, slot] ** 2, core[point], core[other])
                if weight < edges[own, 2]:
                    edges[own, 0], edges[own, 1], edges[own, 2] = point, other, weight
    for point in range(len(points)):
        own = component[point]
        if beyond[point] < edges[own, 2]:
            other, weight = nearest_outside(
                tree, points[point], edges[own, 2], walk, tags, own, own
            )
            beyond[point] = weight = max(weight, core[point])
            if other >= 0 and weight < edges[own, 2]:
                edges[own, 0], edges[own, 1], edges[own, 2] = point, other, weight
    return edges


@kernel
def _join(parent: Ints, edges: Floats) -> Bools:
    """Join the ends of each edge, and mark those that close no cycle."""
    kept = np.zeros(len(edges), np.bool_)
    for edge in range(len(edges)):
        first, second = int(edges[edge, 0]), int(edges[edge, 1])
        kept[edge] = find(parent, first) != find(parent, second)
        union(parent, first, second)
    return kept


def mutual_reachability_tree(
    X: Floats, min_samples: int, backend: str, n_jobs: int | None
) -> Floats:
    """The n - 1 edges as rows (from, to, weight), lightest first. ``min_samples`` counts self."""
    tree = build_tree(X)
    points = X[tree.rows]
    neighbors = neighbor_lists(points, min_samples - 1 + _SPARE_NEIGHBORS, backend, n_jobs)
    distances = listed_distances(points, neighbors)
    core = core_distances(points, neighbors, min_samples) ** 2
    beyond = distances.max(axis=1, initial=0.0) ** 2
    parent, rounds = np.arange(len(X)), [np.empty((0, 3))]
    while parent.any():
        tags = Tags(parent, tag_ranges(tree, parent), core)
        edges = _lightest_edges(tree, points, neighbors, distances, tags, beyond)
        edges = edges[parent == np.arange(len(X))]
        rounds.append(edges[_join(parent, edges)])
        flatten(parent)
    edges = np.concatenate(rounds)
    edges = edges[np.argsort(edges[:, 2], kind="stable")]
    return np.column_stack([tree.rows[edges[:, :2].astype(int)], np.sqrt(edges[:, 2])])

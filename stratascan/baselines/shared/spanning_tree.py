"""The minimum spanning tree under mutual reachability, by Borůvka's method.

Neighbour lists settle most rounds. A point asks the k-d tree only if an unlisted edge could beat
the best that its component has found, so the result is exact whenever the lists are.
"""

from typing import NamedTuple

import numpy as np

from stratascan.baselines.shared.common import core_distances, listed_distances, neighbor_lists
from stratascan.core.arrays import Array, Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import find, flatten, union
from stratascan.neighbors.tree_queries import (
    QueryTree,
    Tags,
    nearest_outside,
    new_walk,
    query_tree,
    tag_slots,
)

_SPARE_NEIGHBORS = 8


class Edges(NamedTuple):
    source: Ints
    target: Ints
    weight: Floats

    def take(self, chosen: Array) -> Edges:
        return Edges(self.source[chosen], self.target[chosen], self.weight[chosen])


@kernel
def _lightest_edges(
    tree: QueryTree, points: Floats, neighbors: Ints, distances: Floats, tags: Tags, beyond: Floats
) -> Edges:
    """At each component's root, its lightest outgoing edge. Weights are squared.

    ``beyond`` is a lower bound on each point's unlisted outgoing edges; searches raise it.
    """
    component, core, walk = tags.values, tags.floors, new_walk()
    source, target = np.arange(len(points)), np.arange(len(points))
    lightest = np.full(len(points), np.inf)
    for point in range(len(points)):
        own = component[point]
        for slot in range(neighbors.shape[1]):
            other = neighbors[point, slot]
            if component[other] != own:
                weight = max(distances[point, slot] ** 2, core[point], core[other])
                if weight < lightest[own]:
                    source[own], target[own], lightest[own] = point, other, weight
    for point in range(len(points)):
        own = component[point]
        if beyond[point] < lightest[own]:
            other, weight = nearest_outside(
                tree, points[point], lightest[own], walk, tags, own, own
            )
            beyond[point] = weight = max(weight, core[point])
            if other >= 0 and weight < lightest[own]:
                source[own], target[own], lightest[own] = point, other, weight
    return Edges(source, target, lightest)


@kernel
def _join(parent: Ints, edges: Edges) -> Bools:
    """Join the ends of each edge, and mark those that close no cycle."""
    kept = np.zeros(len(edges.source), np.bool_)
    for edge in range(len(kept)):
        first, second = edges.source[edge], edges.target[edge]
        kept[edge] = find(parent, first) != find(parent, second)
        union(parent, first, second)
    return kept


def mutual_reachability_tree(
    X: Floats, min_samples: int, backend: str, n_jobs: int | None
) -> Edges:
    """The n - 1 edges, lightest first. ``min_samples`` counts self."""
    tree = query_tree(X)
    points = X[tree.rows]
    neighbors = neighbor_lists(points, min_samples - 1 + _SPARE_NEIGHBORS, backend, n_jobs)
    distances = listed_distances(points, neighbors)
    core = core_distances(points, neighbors, min_samples) ** 2
    beyond = distances.max(axis=1, initial=0.0) ** 2
    parent, rounds = np.arange(len(X)), [Edges(np.empty(0, int), np.empty(0, int), np.empty(0))]
    while parent.any():
        tags = tag_slots(tree, parent, core)
        edges = _lightest_edges(tree, points, neighbors, distances, tags, beyond)
        edges = edges.take(parent == np.arange(len(X)))
        rounds.append(edges.take(_join(parent, edges)))
        flatten(parent)
    edges = Edges(*map(np.concatenate, zip(*rounds, strict=True)))
    edges = edges.take(np.argsort(edges.weight, kind="stable"))
    return Edges(tree.rows[edges.source], tree.rows[edges.target], np.sqrt(edges.weight))

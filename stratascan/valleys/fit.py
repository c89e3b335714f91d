"""A fit of the default extraction, from rows to everything that the estimator reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from stratascan.core.arrays import Floats, Ints
from stratascan.core.threads import serial_libraries, thread_count
from stratascan.neighbors import KNNGraph, NeighborIndex
from stratascan.valleys.cloud import make_cloud
from stratascan.valleys.clusters import Clusters
from stratascan.valleys.labeller import Labeller
from stratascan.valleys.rules import load_rules
from stratascan.valleys.settings import Settings
from stratascan.valleys.space import find_space
from stratascan.valleys.stages import Hierarchy, build_hierarchy, find_clusters


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything is for each point of ``labeller.index``."""

    labeller: Labeller
    hierarchy: Hierarchy
    settings: Settings
    clusters: Clusters
    graph: KNNGraph | None  # None if it is of dithered points.
    profile: dict[str, Any]

    def cut(self, n_clusters: int, threads: int) -> Ints:
        hierarchy = self.hierarchy._replace(cloud=replace(self.hierarchy.cloud, threads=threads))
        settings = replace(self.settings, n_clusters=n_clusters)
        return find_clusters(hierarchy, settings, load_rules()).labels


def fit_valleys(
    X: Floats,
    weights: Floats | None,
    k: int,
    settings: Settings,
    make_index: Callable[[Floats], NeighborIndex],
    given: KNNGraph | None = None,
) -> Fit:
    """Cluster rows of positive weight, on their ``given`` graph if there is one."""
    rules, started = load_rules(), perf_counter()
    with serial_libraries():
        space = find_space(X, weights, k, settings.without, make_index, given)
        index, points, searched = space.index, space.points, perf_counter()
        cloud = make_cloud(points, space.weights, space.graph, thread_count(index.n_jobs))
    context = None if "context" in settings.without else rules.context
    hierarchy = build_hierarchy(cloud, rules.merge, rules.node, context)
    clusters = find_clusters(hierarchy, settings, rules)
    profile = {
        "k": k,
        "backend": index.backend,
        "recall": index.recall,
        "distinct_points": len(points),
        "columns": list(range(X.shape[1])),
        "directions": points.shape[1],
        "dithered": points is not index.points,
        "intrinsic_dimension": cloud.dimension,
        "graph_seconds": searched - started,
        "extraction_seconds": perf_counter() - searched,
    }
    reach = clusters.reach * index.scale
    labeller = Labeller(index, space.basis, space.weights, clusters.labels, reach)
    graph = None if profile["dithered"] else space.graph
    return Fit(labeller, hierarchy, settings, clusters, graph, profile)

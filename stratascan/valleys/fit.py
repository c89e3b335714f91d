"""From rows to a clustering: the index, the graph, and the stages over them."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.threads import serial_libraries, thread_count
from stratascan.neighbors import KNNGraph, NeighborIndex
from stratascan.neighbors.given import collapse_to_points
from stratascan.valleys.basins import find_basins
from stratascan.valleys.cloud import make_cloud
from stratascan.valleys.labeller import Labeller
from stratascan.valleys.noise_columns import informative_columns
from stratascan.valleys.settings import Settings
from stratascan.valleys.stages import Clusters, find_clusters, lone_points


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything is per point of ``labeller.index``."""

    labeller: Labeller
    graph: KNNGraph
    clusters: Clusters
    log_density: Floats
    profile: dict[str, Any]


def fit_valleys(
    X: Floats,
    weights: Floats | None,
    k: int,
    settings: Settings,
    make_index: Callable[[Floats], NeighborIndex],
    given: KNNGraph | None = None,
) -> Fit:
    """Cluster rows of positive weight, on their ``given`` graph if there is one."""
    fit = _fit_columns(X, np.arange(X.shape[1]), weights, k, settings, make_index, given)
    if isinstance(fit, Fit):
        return fit
    fit = _fit_columns(X, fit, weights, k, settings, make_index, None)
    assert isinstance(fit, Fit)
    return fit


def _fit_columns(
    X: Floats,
    columns: Ints,
    weights: Floats | None,
    k: int,
    settings: Settings,
    make_index: Callable[[Floats], NeighborIndex],
    given: KNNGraph | None,
) -> Fit | Ints:
    """A fit on these columns or, if they are all and some are noise, the columns to fit instead."""
    started, whole = perf_counter(), len(columns) == X.shape[1]
    index = make_index(X if whole else X[:, columns])
    count = len(index.points)
    mass = (index.counts if weights is None else np.bincount(index.inverse, weights)).astype(float)
    slots = min(k, count - 1)
    graph = index.point_graph(slots) if given is None else collapse_to_points(given, index, slots)
    profile = {"k": k, "backend": index.backend, "recall": index.recall, "distinct_points": count}
    profile |= {"columns": columns.tolist(), "graph_seconds": perf_counter() - started}

    started = perf_counter()
    if count <= k and (count <= 2 or np.median(mass) >= k):
        clusters, log_density = lone_points(mass, k, settings), np.log(mass / np.median(mass))
    else:
        with serial_libraries():
            cloud = make_cloud(index.points, mass, graph, thread_count(index.n_jobs))
            basins = find_basins(cloud, settings)
            if whole and "noise-columns" not in settings.without:
                informative = informative_columns(cloud, basins)
                if informative is not None:
                    return informative
            clusters, log_density = find_clusters(cloud, basins, settings), cloud.density
        profile |= {"intrinsic_dimension": cloud.dimension, "basins": int(basins.max()) + 1}
    profile["extraction_seconds"] = perf_counter() - started
    labeller = Labeller(index, columns, mass, clusters.labels, clusters.reach * index.scale)
    return Fit(labeller, graph, clusters, log_density, profile)

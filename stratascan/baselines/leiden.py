"""Leiden communities (Traag, Waltman and van Eck, 2019) of the neighbour graph, by igraph."""

import random
from typing import Any

import numpy as np
from scipy.sparse import csr_array, triu

from stratascan.baselines.shared.common import BaselineResult, listed_distances, neighbor_lists
from stratascan.core.arguments import Count, Positive, as_doubles, checked
from stratascan.core.errors import import_extra


@checked
def knn_leiden(
    X: Any,
    *,
    k: Count = 20,
    edge_rank: Count = 15,
    resolution: Positive = 0.5,
    n_iterations: int = 2,
    seed: int = 42,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """Maximise modularity over the first ``edge_rank`` of ``k`` neighbours; there is no noise.

    A negative ``n_iterations`` goes on until nothing improves, as the article does.
    """
    igraph = import_extra("igraph", "leiden")
    X = as_doubles(X)
    neighbors = neighbor_lists(X, max(k, edge_rank), backend, n_jobs)[:, :edge_rank].copy()
    weights = 1 / (1 + listed_distances(X, neighbors))
    offsets = np.arange(len(X) + 1) * neighbors.shape[1]
    listed = csr_array((weights.ravel(), neighbors.ravel(), offsets), shape=(len(X), len(X)))
    edges = triu(listed.maximum(listed.T), format="coo")
    graph = igraph.Graph(len(X), np.column_stack(edges.coords))
    igraph.set_random_number_generator(random.Random(seed))
    try:
        communities = graph.community_leiden(
            "modularity", edges.data, resolution=resolution, n_iterations=n_iterations
        )
    finally:
        igraph.set_random_number_generator(random)
    metadata = {
        "k": k,
        "edge_rank": edge_rank,
        "resolution": resolution,
        "n_iterations": n_iterations,
        "symmetrization": "union",
        "weights": "1/(1+distance)",
    }
    return BaselineResult(np.array(communities.membership, np.int64), metadata)

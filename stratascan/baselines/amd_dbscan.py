"""The article's stand-in for AMD-DBSCAN (Wang et al., 2022). It is not the authors' method."""

from typing import Any

import numpy as np

from stratascan.baselines.dbscan import peel
from stratascan.baselines.shared.common import BaselineResult, neighbor_lists
from stratascan.baselines.shared.far_ranks import farthest_distances, nearest_summary
from stratascan.core.arguments import Count, Several, Share, as_doubles, checked
from stratascan.core.arrays import Floats
from stratascan.core.threads import thread_count
from stratascan.neighbors.tree_queries import query_tree


def rank_distances(X: Floats, rank: int, threads: int) -> Floats:
    """Each row's distance to its neighbour of the given rank."""
    if 2 * rank >= len(X) - 1:
        return farthest_distances(X, len(X) - rank)
    return np.sqrt(nearest_summary(query_tree(X), X, rank, threads)[0])


@checked
def amd_dbscan(
    X: Any,
    *,
    min_samples: Several = 5,
    adaptive_rank: Count | None = None,
    quantiles: list[Share] | None = None,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """DBSCAN at several quantiles of the distance to one neighbour, densest first."""
    X = as_doubles(X)
    n, dimension = X.shape
    if dimension <= 8:
        rank, levels = round(np.sqrt(n) / 2), [0.08, 0.55, 0.85]
    else:
        rank, levels = n - 10, [0.25, 0.65, 0.90]
    rank = min(adaptive_rank or max(5, rank), n - 1)
    levels = sorted(quantiles or levels)
    radii = np.quantile(rank_distances(X, rank, thread_count(n_jobs)), levels).tolist()
    neighbors = neighbor_lists(X, min_samples - 1, backend, n_jobs)
    metadata = {
        "n_density_levels": len(levels),
        "balance_rounds": 3,  # Recorded by the article; nothing depends on it.
        "adaptive_rank": rank,
        "eps_values": radii,
    }
    return BaselineResult(peel(X, neighbors, radii, min_samples, n_jobs), metadata)

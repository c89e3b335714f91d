"""kNN-DBSCAN (Chen, Ruys and Biros, 2020): DBSCAN on the neighbour graph alone."""

from typing import Any

import numpy as np

from stratascan.baselines.shared.common import (
    BaselineResult,
    Profile,
    is_low_dim,
    link_cores,
    listed_distances,
    neighbor_lists,
)
from stratascan.core.arguments import Several, Share, as_doubles, checked


@checked
def knn_dbscan(
    X: Any,
    *,
    profile: Profile = "auto",
    min_samples: Several = 5,
    eps_quantile: Share | None = None,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """The densest share of rows are cores, joined along their ``min_samples - 1`` neighbours."""
    X = as_doubles(X)
    if eps_quantile is None:
        eps_quantile = 0.25 if is_low_dim(X, profile) else 0.05
    neighbors = neighbor_lists(X, min_samples - 1, backend, n_jobs)
    distances = listed_distances(X, neighbors)
    reach = distances.max(axis=1, initial=0.0)
    eps = float(np.quantile(reach, eps_quantile))
    labels = link_cores(neighbors, distances <= eps, (reach <= eps) & (len(X) >= min_samples))
    metadata = {
        "k": min_samples - 1,
        "min_samples": min_samples,
        "eps_quantile": eps_quantile,
        "eps": eps,
    }
    return BaselineResult(labels, metadata)

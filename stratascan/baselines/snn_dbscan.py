"""Shared-nearest-neighbour clustering (Ertöz, Steinbach and Kumar, 2003)."""

from typing import Any

from stratascan.baselines.shared.common import BaselineResult, link_cores, neighbor_lists
from stratascan.core.arguments import Count, as_doubles, checked
from stratascan.neighbors.measures import shared_neighbors


@checked
def snn_dbscan(
    X: Any,
    *,
    k: Count = 20,
    eps: Count = 13,
    min_samples: Count = 5,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """A strong link shares ``eps`` of ``k`` neighbours, and a core has ``min_samples`` of them."""
    neighbors = neighbor_lists(as_doubles(X), k, backend, n_jobs)
    strong = shared_neighbors(neighbors) >= eps
    labels = link_cores(neighbors, strong, strong.sum(axis=1) >= min_samples)
    return BaselineResult(labels, {"k": k, "eps": eps, "min_samples": min_samples})

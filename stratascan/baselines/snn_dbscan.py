"""Shared-nearest-neighbour clustering (Ertöz, Steinbach and Kumar, 2003)."""

from typing import Any

import numpy as np

from stratascan.baselines.shared.common import BaselineResult, link_cores, neighbor_lists
from stratascan.core.arguments import Count, as_doubles, checked
from stratascan.core.arrays import Ints
from stratascan.core.jit import kernel


@kernel
def shared_neighbors(neighbors: Ints) -> Ints:
    """For each listed neighbour, how many entries its own list shares with the row's."""
    shared = np.empty(neighbors.shape, np.int32)
    listed = np.zeros(len(neighbors), np.uint8)
    k = neighbors.shape[1]
    for row in range(len(neighbors)):
        for slot in range(k):
            listed[neighbors[row, slot]] = 1
        for slot in range(k):
            other, count = neighbors[row, slot], 0
            for entry in range(k):
                count += listed[np.uint32(neighbors[other, entry])]
            shared[row, slot] = count
        for slot in range(k):
            listed[neighbors[row, slot]] = 0
    return shared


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

"""PLSCAN (Bot, McInnes and Aerts, 2025): the authors' library on the shared spanning tree."""

from typing import Any

import numpy as np
from fast_plscan import PLSCAN

from stratascan.baselines.shared.common import BaselineResult
from stratascan.baselines.shared.spanning_tree import mutual_reachability_tree
from stratascan.core.arguments import Several, as_doubles, checked
from stratascan.core.arrays import BACKGROUND
from stratascan.core.threads import thread_count


@checked
def plscan(
    X: Any,
    *,
    min_samples: Several = 5,
    min_cluster_size: Several | None = None,
    persistence_measure: str = "size",
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """The leaves of the HDBSCAN hierarchy at the least cluster size where they persist most.

    As in the authors' library, ``min_samples`` does not count the point itself.
    """
    X = as_doubles(X)
    settings: dict[str, Any] = {
        "min_samples": min_samples,
        "min_cluster_size": min_cluster_size or min_samples,
        "persistence_measure": persistence_measure,
    }
    labels = np.full(len(X), BACKGROUND, np.int64)
    if len(X) > max(min_samples, min_cluster_size or 0):
        edges = mutual_reachability_tree(X, min_samples + 1, backend, n_jobs)
        model = PLSCAN(metric="precomputed", num_threads=thread_count(n_jobs), **settings)
        labels[:] = model.fit((np.column_stack(edges), len(X))).labels_
    return BaselineResult(labels, settings)

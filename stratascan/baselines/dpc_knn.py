"""Density peaks (Rodriguez and Laio, 2014) with the density of Du, Ding and Jia (2016) and the
choice of centres of Flores and Garza (2020)."""

from math import ceil
from typing import Any

import numpy as np

from stratascan.baselines.shared.common import BaselineResult
from stratascan.baselines.shared.far_ranks import nearest_summary
from stratascan.core.arguments import Count, Share, as_doubles, checked
from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import thread_count
from stratascan.core.union_find import flatten
from stratascan.neighbors.tree_queries import (
    QueryTree,
    Tags,
    nearest_outside,
    new_walk,
    query_tree,
    tag_slots,
)


@kernel
def _nearest_denser(tree: QueryTree, X: Floats, ranks: Tags) -> tuple[Ints, Floats]:
    parent, delta, walk = np.arange(len(X)), np.empty(len(X)), new_walk()
    for slot, row in enumerate(tree.rows):
        rank = ranks.values[slot]
        denser, distance = nearest_outside(tree, X[row], np.inf, walk, ranks, rank, len(X))
        delta[row] = np.sqrt(distance)
        if denser >= 0:
            parent[row] = tree.rows[denser]
    return parent, delta


def choose_centres(rho: Floats, delta: Floats) -> tuple[Ints, float | None]:
    """The rows before the last large gap in rho * delta, and the mean gap if there is one."""
    gamma = rho * delta
    candidates = np.flatnonzero((rho > rho.mean()) & (delta > delta.mean()))
    if len(candidates) <= 1:
        return gamma.argmax(0, keepdims=True), None
    candidates = candidates[np.argsort(-gamma[candidates], kind="stable")]
    mean_gap = float(np.ptp(gamma[candidates]) / len(candidates))
    last_gap = np.flatnonzero(-np.diff(gamma[candidates]) >= mean_gap)[-1]
    return candidates[: last_gap + 1], mean_gap


@checked
def run_dpc_knn_2016(
    X: Any, *, neighbour_fraction: Share = 0.02, block_size: Count = 256, n_jobs: int | None = 1
) -> BaselineResult:
    """Density peaks: every row follows its nearest denser row up to a centre. There is no noise.

    Parameters
    ----------
    X
        The rows, of shape (n_samples, n_features).
    neighbour_fraction
        The share of all rows that are the neighbours from which a row's density is estimated.
    block_size, n_jobs
        The rows that a thread takes at a time, and the number of threads.

    Returns
    -------
    BaselineResult
        The labels. ``profile`` holds the ranges of density (rho) and of distance to a denser
        row (delta).

    Examples
    --------
    >>> from stratascan.datasets import make_dataset
    >>> X, _ = make_dataset("moons_2d", n=1000, seed=0)
    >>> result = run_dpc_knn_2016(X)
    >>> result.labels.shape, result.metadata["k"]
    ((1000,), 20)
    """
    X = as_doubles(X)
    n, tree = len(X), query_tree(X)
    k = min(max(ceil(neighbour_fraction * n), 1), n - 1)
    spread = nearest_summary(tree, X, k, thread_count(n_jobs), block_size)[1]
    rho = np.exp(spread.min() - spread)
    order = np.argsort(-rho, kind="stable")
    ranks = np.argsort(order)[tree.rows]
    parent, delta = _nearest_denser(tree, X, tag_slots(tree, ranks, np.zeros(n)))
    delta[order[0]] = np.linalg.norm(X - X[order[0]], axis=1).max()
    centres, mean_gap = choose_centres(rho, delta)
    parent[centres] = centres
    numbers = np.zeros(n, np.int64)
    numbers[centres] = np.arange(len(centres))
    metadata = {
        "method_id": "DPC-kNN-2016+GB-auto-p2pct",
        "k": k,
        "neighbour_fraction": neighbour_fraction,
        "n_centers": len(centres),
        "center_fallback_used": mean_gap is None,
    }
    profile = {
        "n_centers": len(centres),
        "rho_min": float(rho.min()),
        "rho_max": float(rho.max()),
        "delta_min": float(delta.min()),
        "delta_max": float(delta.max()),
        "gb_mean_gap": mean_gap or 0.0,
    }
    return BaselineResult(numbers[flatten(parent)], metadata, profile)

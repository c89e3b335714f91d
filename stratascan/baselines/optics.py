"""OPTICS (Ankerst, Breunig, Kriegel and Sander, 1999): our ordering, scikit-learn's extraction."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.cluster import cluster_optics_xi

from stratascan.baselines.shared.common import (
    BaselineResult,
    Profile,
    core_distances,
    is_low_dim,
    neighbor_lists,
)
from stratascan.core.arguments import Several, Share, as_doubles, checked
from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors.tree_queries import QueryTree, new_walk, query_tree, within


@kernel(inline="always")
def _replay(winners: Ints, keys: Floats, row: int) -> None:
    """Update a tournament over rows after one key has changed. The lower row wins a tie."""
    node = (len(winners) // 2 + row) // 2
    while node:
        left, right = winners[2 * node], winners[2 * node + 1]
        winner = left if keys[left] <= keys[right] else right
        if winner == winners[node] != row:
            break
        winners[node] = winner
        node //= 2


@kernel
def order_points(
    tree: QueryTree, X: Floats, reach: Floats, cap: float
) -> tuple[Ints, Floats, Ints]:
    """The order of visits, and each row's reachability and predecessor."""
    n, width = len(X), 1
    while width < n:
        width *= 2
    ordering, predecessor = np.empty(n, np.int64), np.full(n, -1)
    reachability = np.full(n, np.inf)
    # A row not yet reached has the greatest finite key, so that it still beats a visited one.
    keys = np.full(width, np.inf)
    keys[:n] = np.finfo(np.float64).max
    winners = np.arange(-width, width)
    for node in range(width - 1, 0, -1):
        winners[node] = winners[2 * node]
    walk, slots, distances = new_walk(), np.empty(n, np.int64), np.empty(n)
    for step in range(n):
        row = ordering[step] = winners[1]
        keys[row] = np.inf
        _replay(winners, keys, row)
        if reach[row] > cap:
            continue
        for place in range(within(tree, X[row], cap * cap, walk, slots, distances)):
            other = tree.rows[slots[place]]
            if reach[row] < keys[other] < np.inf:
                distance = max(np.sqrt(distances[place]), reach[row])
                if distance < keys[other]:
                    keys[other] = reachability[other] = distance
                    predecessor[other] = row
                    _replay(winners, keys, other)
    return ordering, reachability, predecessor


@checked
def optics(
    X: Any,
    *,
    profile: Profile = "auto",
    min_samples: Several = 5,
    min_cluster_size: Several | None = None,
    xi: Annotated[float, Field(gt=0, lt=1)] | None = None,
    max_eps_quantile: Share | None = None,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """The innermost steep valleys of the reachability plot, under a cap on the radius."""
    X = as_doubles(X)
    size, steepness, quantile = (40, 0.1, 0.98) if is_low_dim(X, profile) else (8, 0.03, 0.10)
    size, steepness = min_cluster_size or size, xi or steepness
    quantile = quantile if max_eps_quantile is None else max_eps_quantile
    reach = core_distances(X, neighbor_lists(X, min_samples - 1, backend, n_jobs), min_samples)
    cap = float(np.quantile(reach, quantile))
    labels = np.full(len(X), BACKGROUND, np.int64)
    if len(X) >= max(min_samples, size):
        ordering, reachability, predecessor = order_points(query_tree(X), X, reach, cap)
        with np.errstate(divide="ignore"):  # Copies are reached at distance 0.
            labels[:], _ = cluster_optics_xi(
                reachability=reachability,
                predecessor=predecessor,
                ordering=ordering,
                min_samples=min_samples,
                min_cluster_size=size,
                xi=steepness,
            )
    metadata = {
        "min_samples": min_samples,
        "min_cluster_size": size,
        "xi": steepness,
        "max_eps_quantile": quantile,
        "max_eps": cap,
    }
    return BaselineResult(labels, metadata)

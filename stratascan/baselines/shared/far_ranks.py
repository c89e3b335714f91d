"""Distances to neighbours of high rank, whose lists would be too long to keep."""

import numpy as np
from sklearn.metrics import pairwise_distances_chunked

from stratascan.core.arrays import Floats
from stratascan.core.threads import map_blocks
from stratascan.neighbors.tree_queries import QueryTree, new_walk, within


def nearest_summary(
    tree: QueryTree, X: Floats, rank: int, threads: int, block: int = 256
) -> tuple[Floats, Floats]:
    """For each row, the last and the mean of the squared distances to its ``rank`` neighbours."""
    last, mean = np.empty(len(X)), np.empty(len(X))

    def summarise(start: int, stop: int) -> None:
        walk, slots, distances = new_walk(), np.empty(len(X), np.int64), np.empty(len(X))
        limit = np.inf
        for row in tree.rows[start:stop]:
            # The previous row lies close by, so its radius is a good first guess.
            while (found := within(tree, X[row], limit, walk, slots, distances)) <= rank:
                limit = 1.5 * limit or np.inf
            nearest = distances[:found]
            nearest.partition(rank)  # The row itself comes first, at distance 0.
            last[row], mean[row] = nearest[rank], nearest[: rank + 1].sum() / max(rank, 1)
            limit = 1.2 * nearest[rank]

    map_blocks(summarise, len(X), block, threads)
    return last, mean


def farthest_distances(X: Floats, place: int) -> Floats:
    """Each row's ``place``-th greatest distance, from a few rows of all pairs at a time."""

    def select(squares: Floats, _: int) -> Floats:
        squares.partition(-place, axis=1)
        return np.sqrt(squares[:, -place])

    blocks = pairwise_distances_chunked(
        X - X.mean(axis=0), reduce_func=select, working_memory=8 + len(X) // 2**14, squared=True
    )
    return np.concatenate(list(blocks))

"""What several methods read off neighbour lists: intrinsic dimension, and shared neighbours."""

import numpy as np

from stratascan.core.arrays import TINY, Floats, Ints
from stratascan.core.jit import kernel


def log_distances(distances: Floats) -> Floats:
    """Logarithms in float64, finite even between copies of a row."""
    return np.log(np.maximum(distances, TINY, dtype=np.float64))


def median_dimension(distances: Floats, rows: Ints) -> float:
    """The median over rows of the estimate of Levina and Bickel (2004); 1 if there is none."""
    blocks = np.array_split(rows, len(rows) // 4096 + 1)
    logs = (log_distances(distances[block]) for block in blocks)
    spreads = np.concatenate([(log[:, -1:] - log).sum(axis=1) for log in logs])
    estimates = (distances.shape[1] - 1) / spreads[spreads > 0]
    return float(np.median(estimates)) if len(estimates) else 1.0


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

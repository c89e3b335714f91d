"""Agglomeration of microclusters by Ward's cost, with a ceiling on the part that size plays.

Ward's own cost spends clusters on cutting up large populations, and average linkage spends them
on stray cells. Here groups well above a size ``bulk`` merge by distance alone, and smaller ones
ever more cheaply.
"""

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel


@kernel(fastmath={"reassoc", "contract"})
def _cheapest(centres: Floats, sizes: Floats, bulk: float, group: int) -> tuple[int, float]:
    partner, least = group, np.inf
    for other in range(len(centres)):
        if sizes[other] > 0 and other != group:
            square = 0.0
            for axis in range(centres.shape[1]):
                square += (centres[group, axis] - centres[other, axis]) ** 2
            cost = square / (1 + bulk / sizes[group] + bulk / sizes[other])
            if cost < least:
                partner, least = other, cost
    return partner, least


@kernel
def merge_order(centres: Floats, sizes: Floats, bulk: float) -> Ints:
    """The merges as pairs (kept, absorbed), cheapest first."""
    centres, sizes, count = centres.copy(), sizes.copy(), len(centres)
    merges = np.empty((count - 1, 2), np.int64)
    partner, cost = np.empty(count, np.int64), np.empty(count)
    for group in range(count):
        partner[group], cost[group] = _cheapest(centres, sizes, bulk, group)
    for step in range(count - 1):
        kept = merges[step, 0] = cost.argmin()
        lost = merges[step, 1] = partner[kept]
        sizes[kept] += sizes[lost]
        for axis in range(centres.shape[1]):
            shift = centres[lost, axis] - centres[kept, axis]
            centres[kept, axis] += shift * sizes[lost] / sizes[kept]
        sizes[lost], cost[lost] = 0, np.inf
        for group in range(count):
            if sizes[group] > 0 and partner[group] in (kept, lost):
                partner[group], cost[group] = _cheapest(centres, sizes, bulk, group)
    return merges

"""Choosing the number of clusters."""

import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.kmeans import group_means
from stratascan.sharpening.scores import silhouettes
from stratascan.spade.consensus import consensus_tree
from stratascan.spade.edges import GAP_LEVEL, gap_p_values, holm
from stratascan.spade.partition import Run, cut

_SCORED_POINTS = 5000


def choose_count(
    points: Floats, run: Run, most: int, rng: np.random.Generator, threads: int
) -> tuple[int, dict[int, float]]:
    """The cut with the best mean silhouette, the coarser on a tie, and the score of every cut.

    Silhouettes cannot choose one cluster: that is the answer if no edge of the cut crosses a gap.
    """
    merges = run.merges(most)
    rows = rng.permutation(len(points))[:_SCORED_POINTS]
    scored, curve = points[rows], {}
    for count in range(2, min(most, len(run.centres)) + 1):
        _, codes = np.unique(cut(merges, count)[run.nearest[rows]], return_inverse=True)
        curve[count] = float(silhouettes(scored, codes, True, threads).mean()) if codes.any() else 0
    if not curve:
        return 1, curve
    best = max(curve, key=curve.__getitem__)
    labels = cut(merges, best)[run.nearest]
    centres = group_means(points, labels, best)
    edges, _ = consensus_tree(points, labels[None], centres)
    has_gap = holm(gap_p_values(points, labels, edges, points)).min() <= GAP_LEVEL
    return best if has_gap else 1, curve

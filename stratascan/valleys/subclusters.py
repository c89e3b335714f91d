"""A finer level of compact parts within the clusters, for populations that are not peaks."""

import numpy as np

from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.core.kmeans import k_means, nearest_centres
from stratascan.neighbors.ordering import members_of, spread_over

PARTS = 60  # Shared among the clusters, each of which has at least one.
LEAST_POINTS = 50
_SAMPLE = 32_768


def find_subclusters(points: Floats, weights: Floats, labels: Ints) -> Ints:
    """Number the parts cluster by cluster, and within a cluster by decreasing weight."""
    clusters = members_of(labels)
    shares = np.sqrt([weights[members].sum(dtype=np.float64) for members in clusters])
    parts: list[Ints] = []
    for members, share in zip(clusters, shares / shares.sum(), strict=True):
        count = min(round(PARTS * share), len(members) // LEAST_POINTS)
        parts += _divide(points, weights, members, count) if count > 1 else [members]
    subclusters = np.full(len(labels), BACKGROUND, np.int32)
    for label, members in enumerate(parts):
        subclusters[members] = label
    return subclusters


def _divide(points: Floats, weights: Floats, members: Ints, count: int) -> list[Ints]:
    sample = members[spread_over(len(members), _SAMPLE)]
    nearest = nearest_centres(points[members], k_means(points[sample], count, weights[sample]))
    parts = [members[part] for part in members_of(nearest.astype(np.int32)) if len(part)]
    return sorted(parts, key=lambda part: -weights[part].sum())

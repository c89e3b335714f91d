"""A finer level of compact parts within the clusters, for populations that are not peaks."""

import numpy as np
from sklearn.cluster import KMeans

from stratascan.core.arrays import Floats, Ints
from stratascan.neighbors.ordering import members_of
from stratascan.valleys.groups import labels_of, thinned

PARTS = 60  # Shared among the clusters, each of which has at least one.
LEAST_POINTS = 50


def find_subclusters(points: Floats, weights: Floats, labels: Ints) -> Ints:
    """Number the parts cluster by cluster, and within a cluster by decreasing weight."""
    clusters = members_of(labels)
    shares = np.sqrt([weights[members].sum(dtype=np.float64) for members in clusters])
    parts: list[Ints] = []
    for members, share in zip(clusters, shares / shares.sum(), strict=True):
        count = min(round(PARTS * share), len(members) // LEAST_POINTS)
        parts += _divide(points, weights, members, count) if count > 1 else [members]
    return labels_of(parts, len(labels))


def _divide(points: Floats, weights: Floats, members: Ints, count: int) -> list[Ints]:
    sample = thinned(members)
    means = KMeans(count, random_state=0, max_iter=50).fit(points[sample], None, weights[sample])
    parts = [members[part] for part in members_of(means.predict(points[members])) if len(part)]
    return sorted(parts, key=lambda part: -weights[part].sum())

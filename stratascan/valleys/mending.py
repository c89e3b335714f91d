"""Rejoining clusters that touch with no valley between them."""

import numpy as np

from stratascan.core.arrays import Ints
from stratascan.core.union_find import find, union
from stratascan.neighbors.ordering import spread_over
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.cuts import COST, SAMPLE, discriminant
from stratascan.valleys.groups import crossings, labels_of, thinned
from stratascan.valleys.views import SHARP_DIMENSIONS, view_of

WIDE_BORDER = 0.3  # Links to the other cluster, per point.


def mend(cloud: Cloud, clusters: list[Ints], basins: Ints, sensitivity: float) -> list[Ints]:
    """Undo two kinds of false border.

    A flat cut may pass through a third group on its way, and readings piled against a limit are
    dense enough to pass for a peak beside the group that they came from.
    """
    origins = basins[[members[0] for members in clusters]]
    if not cloud.limits and len(np.unique(origins)) == len(clusters):
        return clusters
    labels, clusters = labels_of(clusters, len(cloud)), list(clusters)
    samples = [thinned(members, SAMPLE) for members in clusters]
    piled = np.array([cloud.at_limits(sample).mean(axis=0) for sample in samples])
    pairs = []
    for first, sample in enumerate(samples):
        touched = labels[crossings(cloud, labels, sample)[1]]
        others, links = np.unique(touched[touched >= 0], return_counts=True)
        border = links / len(sample)
        at_limit = (np.abs(piled[others] - piled[first]) > 0.5).any(axis=1)
        suspect = (origins[others] == origins[first]) | (at_limit & (border > WIDE_BORDER))
        pairs += [(-border[i], first, int(others[i])) for i in np.flatnonzero(suspect)]

    parent = np.arange(len(clusters), dtype=np.int32)
    for _, first, second in sorted(pairs):
        first, second = find(parent, first), find(parent, second)
        if first != second and not _parted(cloud, clusters[first], clusters[second], sensitivity):
            both = np.sort(np.r_[clusters[first], clusters[second]])
            clusters[union(parent, first, second)] = both
    return [members for label, members in enumerate(clusters) if parent[label] == label]


def _parted(cloud: Cloud, first: Ints, second: Ints, sensitivity: float) -> bool:
    """Whether a dip lies between two clusters. Only one direction is tried, at half the cost."""
    chosen = spread_over(len(first) + len(second), SAMPLE)
    side = chosen < len(first)
    if side.all() or not side.any():
        return True
    view = view_of(cloud, np.r_[first, second][chosen])
    direction = discriminant(view.points, side)
    dip = view.dip(direction, sensitivity)
    if dip is None or dip.evidence * sensitivity <= COST / 2:
        return False
    return view.dimension >= SHARP_DIMENSIONS or view.is_valley(direction, dip)

"""A graph that the user built over rows, as a graph over the points of an index."""

import numpy as np

from stratascan.core.errors import InputError
from stratascan.neighbors.graph import KNNGraph
from stratascan.neighbors.index import NeighborIndex


def collapse_to_points(graph: KNNGraph, index: NeighborIndex, k: int) -> KNNGraph:
    """Each point's first ``k`` distinct neighbours; a list that copies crowd is searched anew."""
    if graph.k < k:
        raise InputError(f"The graph has {graph.k} neighbours a row, but k={k}. Pass k={graph.k}.")
    neighbors = index.inverse[graph.indices[index.rows]]
    distances = graph.distances[index.rows] / np.float64(index.scale)
    if len(index.points) == len(index.inverse):
        return KNNGraph(neighbors[:, :k], distances[:, :k])

    repeated = neighbors == np.arange(len(neighbors))[:, None]
    for slot in range(1, graph.k):
        repeated[:, slot] |= (neighbors[:, :slot] == neighbors[:, slot, None]).any(axis=1)
    slots = np.argsort(repeated, axis=1, kind="stable")[:, :k]
    points = KNNGraph(
        np.take_along_axis(neighbors, slots, 1), np.take_along_axis(distances, slots, 1)
    )
    crowded = np.flatnonzero((~repeated).sum(axis=1) < k)
    if len(crowded):
        rows = index.points[crowded] * np.float64(index.scale) + index.centre
        found = index.query(rows, k + 1)  # The nearest is the point itself.
        points.indices[crowded] = found.indices[:, 1:]
        points.distances[crowded] = found.distances[:, 1:]
    return points

"""Turning cores into clusters, from dense to sparse, and attaching border points."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from stratascan.article.links import Links, inner_links
from stratascan.core.arrays import BACKGROUND, TINY, Bools, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.neighbors import KNNGraph


@kernel
def _contacts(
    indices: Ints, distances: Floats, rows: Ints, radii: Floats, labels: Ints, out: Ints
) -> None:
    """The label of each row's nearest labelled neighbour that has the row within its radius."""
    for member, row in enumerate(rows):
        for slot in range(indices.shape[1]):
            other = indices[row, slot]
            if labels[other] != BACKGROUND and distances[row, slot] <= radii[other]:
                out[member] = labels[other]
                break


def _nearest_source(links: Links, sources: Ints) -> Ints:
    """The source nearest to each member along the links, or a negative number."""
    starts = np.append(0, np.cumsum(np.bincount(links.source, minlength=links.size)))
    arrays = links.length, links.target, starts.astype(np.int32)
    paths = csr_array(arrays, shape=(links.size, links.size))
    return dijkstra(paths, False, sources, return_predecessors=True, min_only=True)[2]


def grow(graph: KNNGraph, cores: Ints, radii: Floats, labels: Ints) -> None:
    """Label sorted cores in place: components extend the clusters they touch, or start new ones."""
    links = inner_links(graph, cores, slice(None), radii)
    found = np.full(len(cores), BACKGROUND)
    _contacts(graph.indices, graph.distances, cores, radii, labels, found)
    if len(contacts := np.flatnonzero(found != BACKGROUND)):
        nearest = _nearest_source(links, contacts)
        reached = (nearest >= 0) & (found == BACKGROUND)
        found[reached] = found[nearest[reached]]
    apart = found == BACKGROUND
    found[apart] = labels.max() + 1 + np.unique(links.components()[apart], return_inverse=True)[1]
    labels[cores] = found


def components_in_turn(graph: KNNGraph, cores: Ints, radii: Floats) -> list[Ints]:
    """The components of sorted cores by lowest row.

    With unequal radii a component can touch an earlier one of its own group, so each must grow
    on its own. With one radius such a contact would have been a link.
    """
    roots = inner_links(graph, cores, slice(None), radii).components()
    return [cores[roots == root] for root in np.unique(roots)]


@kernel
def attach_borders(
    indices: Ints, distances: Floats, core: Bools, radii: Floats, rank: int, labels: Ints
) -> None:
    """Give each other row the label of the close core in whose radius it lies deepest."""
    for row in range(len(labels)):
        if core[row]:
            continue
        least = np.inf
        for slot in range(rank):
            other = indices[row, slot]
            if core[other]:
                depth = distances[row, slot] / max(radii[other], TINY)
                if depth <= 1 and depth < least:
                    least, labels[row] = depth, labels[other]

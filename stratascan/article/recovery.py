"""Recovering small peaked groups from the densest part of the background."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc, gammainc, gammaln, hyp1f1

from stratascan.article.links import Links, inner_links
from stratascan.core.arrays import TINY, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.union_find import find, union
from stratascan.neighbors import KNNGraph
from stratascan.neighbors.measures import log_distances, median_dimension


@kernel
def _grow_windows(
    source: Ints, target: Ints, parent: Ints, sizes: Ints, largest: Ints, width: int
) -> None:
    """Add links that lie inside windows, keeping the size of each window's largest component."""
    for link in range(len(source)):
        first, second = find(parent, source[link]), find(parent, target[link])
        if first != second:
            root = union(parent, first, second)
            sizes[root] = sizes[first] + sizes[second]
            largest[root // width] = max(largest[root // width], sizes[root])


def window_p_values(links: Links, rank: int) -> Floats:
    """For widths rank, 2 rank, 4 rank, ...: the share of windows as connected as the first.

    Each window is two of the width before, so one union-find serves all widths.
    """
    # A link first fits a window at the highest bit in which its ends' narrowest windows differ.
    levels = np.frexp((links.source // rank) ^ (links.target // rank))[1].astype(np.uint8)
    parent, sizes = np.arange(links.size), np.ones(links.size, np.int64)
    largest = np.ones(-(-links.size // rank), np.int64)
    p_values = np.empty((links.size // rank).bit_length() - 1)
    for level in range(len(p_values)):
        new = np.flatnonzero(levels == level)
        _grow_windows(links.source[new], links.target[new], parent, sizes, largest, rank << level)
        p_values[level] = np.mean(largest >= largest[0])
        largest = np.maximum.reduceat(largest, np.arange(0, len(largest), 2))
    return p_values


def contrast_evidence(distances: Floats, dimension: float, core_rank: int) -> float:
    """The log Bayes factor that density falls away around these rows, against being flat."""
    m, k = distances.shape
    inner, outer = log_distances(distances[:, [core_rank - 1, k - 1]]).T
    uniforms = betainc(core_rank, k - core_rank, np.exp(dimension * (inner - outer)))
    surprise = -np.log(np.maximum(uniforms, TINY)).sum()
    if surprise <= m:  # The incomplete Gamma function would underflow.
        return float(np.log(hyp1f1(1, m + 2, surprise) / (m + 1)))
    log_integral = gammaln(m + 1) + np.log(gammainc(m + 1, surprise))
    return float(surprise + log_integral - (m + 1) * np.log(surprise))


def recover(
    graph: KNNGraph, members: Ints, core_rank: int, rank: int
) -> Iterator[tuple[Ints, float]]:
    """Yield the rows and gain of each group; ``members`` are sorted by core distance."""
    if len(members) < 2 * rank:
        return
    dimension = median_dimension(graph.distances, np.sort(members))
    links = inner_links(graph, members, slice(rank))
    while len(members) >= 2 * rank:
        p_values = window_p_values(links, rank)
        choice_cost = np.log(len(p_values))
        window_evidence = -np.log(2 * p_values.min()) - choice_cost
        if window_evidence <= 0:
            return
        window = members[: rank << int(p_values.argmin())]
        roots = inner_links(graph, window, slice(rank)).components()
        chosen = np.flatnonzero(roots == np.bincount(roots).argmax())
        contrast = contrast_evidence(graph.distances[window[chosen]], dimension, core_rank)
        cost = np.log(len(members)) + (len(chosen) - 1) * np.log(rank) + choice_cost
        gain = float(window_evidence + contrast - cost)
        if gain <= 0:
            return
        yield window[chosen], gain
        remaining = np.ones(len(members), bool)
        remaining[chosen] = False
        members, links = members[remaining], links.among(remaining)

"""The core scale of a signal stratum, and the components that are worth keeping at that scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from stratascan.article.links import inner_links
from stratascan.core.arrays import Floats, Ints
from stratascan.neighbors import KNNGraph


@dataclass(frozen=True, eq=False)
class StratumCores:
    rows: Ints
    scale: float  # 0 if the stratum has no cores.
    gain: float
    component_gains: list[float]


def connectivity_evidence(hits: Ints, sizes: Ints, n: int, rank: int) -> Floats:
    """The log Bayes factor that sets of these sizes hold their own neighbours beyond chance."""
    evidence = np.full(len(hits), -np.inf)
    above = hits / (rank * sizes) > (sizes - 1) / (n - 1)
    hits, sizes = hits[above], sizes[above]
    misses, chance = rank * sizes - hits, (sizes - 1) / (n - 1)
    fitted = betaln(hits + 0.5, misses + 0.5) - betaln(0.5, 0.5)
    evidence[above] = fitted - hits * np.log(chance) - misses * np.log1p(-chance)
    return evidence


def stratum_cores(
    graph: KNNGraph, members: Ints, core_distances: Floats, evidence: Floats, rank: int
) -> StratumCores:
    """Sweep the scale over a stratum whose members are sorted by core distance.

    The first ``rank`` neighbours build components, and the next ``rank`` test them.
    """
    n, scales = graph.n_samples, core_distances[members]
    tests = inner_links(graph, members, slice(rank, 2 * rank))
    joins_at = np.maximum(tests.source, tests.target)
    ends = np.flatnonzero(np.append(scales[1:] > scales[:-1], True))
    hits = np.cumsum(np.bincount(joins_at, minlength=len(members)))[ends]
    sweep = np.cumsum(evidence[members])[ends] + connectivity_evidence(hits, ends + 1, n, rank)
    last, gain = ends[sweep.argmax()], float(sweep.max() - np.log(len(members)))
    if gain <= 0:
        return StratumCores(members[:0], 0.0, gain, [])

    chosen = members[: last + 1]
    roots = inner_links(graph, chosen, slice(rank)).components()
    _, component, sizes = np.unique(roots, return_inverse=True, return_counts=True)
    source, target = (component[end[joins_at <= last]] for end in (tests.source, tests.target))
    hits = np.bincount(source[source == target], minlength=len(sizes))
    gains = np.bincount(component, evidence[chosen]) - np.log(n)
    gains += connectivity_evidence(hits, sizes, n, rank)
    kept = gains > 0
    return StratumCores(chosen[kept[component]], float(scales[last]), gain, gains[kept].tolist())

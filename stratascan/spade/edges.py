"""Whether an edge of the tree crosses a gap in density, and whether it survives resampling."""

import numpy as np
from scipy.stats import binom

from stratascan.core.arrays import Floats, Ints
from stratascan.core.kmeans import group_means
from stratascan.neighbors.ordering import members_of
from stratascan.spade.consensus import edge_support

GAP_LEVEL = 0.05
_RESAMPLES = 100
_TUBE_QUANTILE = 0.8


def _axial(points: Floats, start: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Position along ``step`` in units of its length, and squared distance from its line."""
    offsets = points - start
    along = offsets @ step / (step @ step or 1)
    return along, np.einsum("ij,ij->i", offsets, offsets) - along**2 * (step @ step)


def gap_p_values(fitted: Floats, labels: Ints, edges: Ints, held_out: Floats) -> Floats:
    """For each edge, the p-value of "the middle is at least as dense as the thinner end".

    Held-out points are counted in three equal stretches of a tube around the edge: at its ends and
    midway. Counting all points in the tube, whatever their cluster, keeps the three regions exact
    translates, so that the hypothesis holds for every edge inside a log-concave population.
    """
    members, p_values = members_of(labels), np.empty(len(edges))
    centres = group_means(fitted, labels, len(members))
    for place, ends in enumerate(edges):
        start, step = centres[ends[0]], centres[ends[1]] - centres[ends[0]]
        spreads = (_axial(fitted[members[end]], start, step)[1] for end in ends)
        width = max(np.quantile(spread, _TUBE_QUANTILE) for spread in spreads)
        along, across = _axial(held_out, start, step)
        along = along[across <= width + 1e-6 * (step @ step)]
        first, middle, last = (np.sum(np.abs(along - at) < 1 / 6) for at in (0, 0.5, 1))
        p_values[place] = binom.cdf(middle, middle + min(first, last), 0.5)
    return p_values


def holm(p_values: Floats) -> Floats:
    """P-values adjusted so that the chance of any false rejection is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def bootstrap_support(
    points: Floats, labels: Ints, edges: Ints, rng: np.random.Generator
) -> Floats:
    """The share of resamplings within clusters whose minimum spanning tree has each edge."""
    means = [
        [
            np.bincount(rng.integers(len(own), size=len(own)), minlength=len(own)) @ own / len(own)
            for _ in range(_RESAMPLES)
        ]
        for own in (points[rows] for rows in members_of(labels))
    ]
    return edge_support(list(np.swapaxes(means, 0, 1)))[tuple(edges.T)]


def edge_tests(
    fitted: Floats, labels: Ints, edges: Ints, held_out: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """The attributes that held-out points add to each edge."""
    p_values = gap_p_values(fitted, labels, edges, held_out)
    support = bootstrap_support(fitted, labels, edges, rng)
    return {"p_value": p_values, "p_adjusted": holm(p_values), "bootstrap": support}

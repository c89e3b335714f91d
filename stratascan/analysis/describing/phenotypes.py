"""Phenotypes: in which columns a population is high or low."""

from dataclasses import dataclass

import numpy as np

from stratascan.analysis.preparation.columns import off_the_map
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.core.arrays import Floats

_TELLING_GAP = 2.0
"""A column tells groups apart when their levels differ by this many standard deviations."""
_SURELY_ABSENT, _SURELY_PRESENT = 2.0, 10.0
"""Medians, in cofactors, at which a marker is so whatever the other groups hold."""
_LONGEST_PHENOTYPE = 10


@dataclass(frozen=True)
class Phenotypes:
    """By label, the phenotypes that were given at the fit. A saved model keeps them."""

    clusters: dict[int, str]
    subclusters: dict[int, str]


def find_phenotypes(
    medians: Floats, levels: Floats, deviations: Floats, preparation: Preparation
) -> list[str]:
    """Such as ``CD3+ CD4+ CD8-``: each group's side of each column that has two sides."""
    gates = np.array(list(map(_gate, levels.T, deviations, strict=True)))
    if np.isnan(gates).all():  # such as a tight group inside a broad one
        gates = np.array(list(map(_gate, levels.T, deviations / 4, strict=True)))
    cofactors = np.array(
        [np.nan if c.skewed else c.cofactor or np.nan for c in preparation.columns]
    )
    absent, present = medians < _SURELY_ABSENT * cofactors, medians > _SURELY_PRESENT * cofactors
    signs = np.select(
        [absent, present & (levels < gates), present | (levels > gates)], ["-", "lo", "+"], "-"
    )
    telling = present | (~np.isnan(gates) & ~absent.all(axis=0))
    distances = np.nan_to_num(np.abs(levels - gates))
    names, phenotypes = preparation.names, []
    on_map = np.ones(len(names), np.bool_)
    on_map[off_the_map(preparation.places, len(names))] = False
    telling &= ~on_map & ~np.isnan(levels)
    for sign, told, distance, median in zip(signs, telling, distances, medians, strict=True):
        ranked = np.lexsort((-distance, sign == "-"))
        shown = np.sort(ranked[told[ranked]][:_LONGEST_PHENOTYPE])
        place = [f"{names[column]} {median[column]:.3f}" for column in np.flatnonzero(on_map)]
        phenotypes.append(" ".join([*place, *(names[column] + sign[column] for column in shown)]))
    return phenotypes


def _gate(levels: Floats, deviation: float) -> float:
    """Otsu's threshold between the groups' levels, or NaN if they are all much the same.

    Each group counts once, so a rare positive population moves the gate as much as a large one.
    """
    ordered = np.sort(levels[~np.isnan(levels)])
    below = np.arange(1, len(ordered))
    if len(below) == 0:
        return np.nan
    sums = np.cumsum(ordered)
    low, high = sums[:-1] / below, (sums[-1] - sums[:-1]) / below[::-1]
    best = np.argmax(below * below[::-1] * (high - low) ** 2)
    apart = high[best] - low[best] > _TELLING_GAP * deviation
    return (low[best] + high[best]) / 2 if apart else np.nan

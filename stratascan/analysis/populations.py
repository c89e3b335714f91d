"""Describing clusters: sizes, medians, phenotypes, and how they spread over the files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import entropy

from stratascan.analysis.preparation.plan import Preparation
from stratascan.core.arrays import BACKGROUND, Bools, Floats, Ints

_IQR_PER_SIGMA = 1.349
_TELLING_GAP = 2.0
"""A column tells groups apart when their levels differ by this many standard deviations."""
_SURELY_ABSENT, _SURELY_PRESENT = 2.0, 10.0
"""Medians, in cofactors, at which a marker is so whatever the other groups hold."""
_LONGEST_PHENOTYPE = 10


@dataclass(frozen=True)
class Populations:
    """One entry for each label in use: the clusters in order, and then the background."""

    labels: Ints
    sizes: Ints
    first_rows: Ints
    medians: Floats
    """In the file's units, after compensation."""
    levels: Floats
    """The medians on the clustered scale."""
    phenotypes: list[str]

    @property
    def phenotype_of(self) -> dict[int, str]:
        return dict(zip(self.labels.tolist(), self.phenotypes, strict=True))

    def renamed(self, known: Mapping[int, str]) -> "Populations":
        """The same populations, with the ``known`` phenotypes in place of their own."""
        phenotypes = [known.get(label, own) for label, own in self.phenotype_of.items()]
        return replace(self, phenotypes=phenotypes)


@dataclass(frozen=True)
class Phenotypes:
    """By label, the phenotypes that were given at the fit. A saved model keeps them."""

    clusters: dict[int, str]
    subclusters: dict[int, str]


def describe(
    labels: Ints, complete: Bools, measured: Floats, preparation: Preparation
) -> Populations:
    """The size, medians and phenotype of each label among the complete rows."""
    rows = np.flatnonzero(complete)
    rows = rows[np.argsort(labels[rows].astype(np.uint32), kind="stable")]  # background last
    groups = np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1)
    lower, medians, upper = np.stack([_quartiles(measured, group) for group in groups], axis=1)
    levels = preparation.transform(medians)
    deviations = (preparation.transform(upper) - preparation.transform(lower)) / _IQR_PER_SIGMA
    first_rows = np.array([group[0] for group in groups])
    sizes = np.array(list(map(len, groups)))
    found = labels[first_rows] != BACKGROUND
    typical = np.average(deviations, axis=0, weights=np.where(found, sizes, 1))
    phenotypes = _phenotypes(medians, levels, typical, preparation)
    if not found[-1]:
        phenotypes[-1] = "background"
    return Populations(labels[first_rows], sizes, first_rows, medians, levels, phenotypes)


def file_counts(labels: Ints, file_of_row: Ints, populations: Populations, files: int) -> Ints:
    """Files by populations: how many rows they share."""
    width = labels.max() + 2
    counts = np.bincount(file_of_row * width + labels % width, minlength=files * width)
    return counts.reshape(files, width)[:, populations.labels]


def file_dependence(counts: Ints) -> float:
    """The share of the uncertainty about a row's file that its cluster removes (Theil's U)."""
    if counts.size == 0 or (uncertainty := entropy(counts.sum(axis=1))) == 0:
        return 0.0
    return float(1 - np.average(entropy(counts, axis=0), weights=counts.sum(axis=0)) / uncertainty)


def _quartiles(measured: Floats, rows: Ints) -> Floats:
    """Each column's quartiles. A vectorised sort is several times faster than ``np.quantile``."""
    ordered = np.sort(measured.T.take(rows, axis=1))
    places = np.array([0.25, 0.5, 0.75]) * (len(rows) - 1)
    return (
        ordered[:, np.floor(places).astype(int)] + ordered[:, np.ceil(places).astype(int)]
    ).T / 2


def _phenotypes(
    medians: Floats, levels: Floats, deviations: Floats, preparation: Preparation
) -> list[str]:
    """Such as ``CD3+ CD4+ CD8-``: each group's side of each column that has two sides."""
    gates = np.array(list(map(_gate, levels.T, deviations)))
    if np.isnan(gates).all():  # such as a tight group inside a broad one
        gates = np.array(list(map(_gate, levels.T, deviations / 4)))
    cofactors = np.array([column.cofactor or np.nan for column in preparation.columns])
    absent, present = medians < _SURELY_ABSENT * cofactors, medians > _SURELY_PRESENT * cofactors
    signs = np.select(
        [absent, present & (levels < gates), present | (levels > gates)], ["-", "lo", "+"], "-"
    )
    telling = present | (~np.isnan(gates) & ~absent.all(axis=0))
    distances = np.nan_to_num(np.abs(levels - gates))
    names, phenotypes = preparation.names, []
    for sign, told, distance in zip(signs, telling, distances, strict=True):
        ranked = np.lexsort((-distance, sign == "-"))
        shown = np.sort(ranked[told[ranked]][:_LONGEST_PHENOTYPE])
        phenotypes.append(" ".join(names[column] + sign[column] for column in shown))
    return phenotypes


def _gate(levels: Floats, deviation: float) -> float:
    """Otsu's threshold between the groups' levels, or NaN if they are all much the same.

    Each group counts once, so a rare positive population moves the gate as much as a large one.
    """
    ordered = np.sort(levels)
    below = np.arange(1, len(ordered))
    if len(below) == 0:
        return np.nan
    sums = np.cumsum(ordered)
    low, high = sums[:-1] / below, (sums[-1] - sums[:-1]) / below[::-1]
    best = np.argmax(below * below[::-1] * (high - low) ** 2)
    apart = high[best] - low[best] > _TELLING_GAP * deviation
    return (low[best] + high[best]) / 2 if apart else np.nan

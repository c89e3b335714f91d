"""Describing clusters: sizes, medians, phenotypes, and how they spread over the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stratascan.analysis.describing.phenotypes import find_phenotypes
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.core.arrays import BACKGROUND, Bools, Floats, Ints
from stratascan.core.threads import map_blocks
from stratascan.neighbors.ordering import BLOCK, members_of

_IQR_PER_SIGMA = 1.349


@dataclass(frozen=True)
class Populations:
    """One entry for each label in use: the clusters in order, and then the background."""

    labels: Ints
    members: Sequence[Ints]
    """Those of its rows that are in memory."""
    sizes: Ints
    medians: Floats
    """In the file's units, after compensation."""
    levels: Floats
    """The medians on the clustered scale."""
    deviations: Floats
    """The spread about them, as a standard deviation."""
    phenotypes: list[str]

    @property
    def first_rows(self) -> Ints:
        return np.array([rows[0] for rows in self.members])

    @property
    def phenotype_of(self) -> dict[int, str]:
        return dict(zip(self.labels.tolist(), self.phenotypes, strict=True))

    def renamed(self, known: Mapping[int, str]) -> Populations:
        """The same populations, with the ``known`` phenotypes in place of their own."""
        phenotypes = [known.get(label, own) for label, own in self.phenotype_of.items()]
        return replace(self, phenotypes=phenotypes)


def describe(
    labels: Ints,
    labelled: Bools,
    measured: Floats,
    preparation: Preparation,
    weights: Floats | None = None,
    threads: int = 1,
) -> Populations:
    """The size, medians and phenotype of each label among the labelled rows. Gaps are skipped.

    ``weights``, which are equal within a label, say how many rows each of these stands for.
    """
    groups = grouped(labels, labelled)
    sizes = np.array([len(g) if weights is None else round(weights[g].sum()) for g in groups])
    lower, medians, upper = _quartiles(measured, groups, preparation, threads)
    levels = preparation.transform(medians)
    deviations = (preparation.transform(upper) - preparation.transform(lower)) / _IQR_PER_SIGMA
    present = labels[[group[0] for group in groups]]
    found, phenotypes = present != BACKGROUND, [""] * len(groups)
    if not preparation.embedding:
        shares = np.where(found, sizes, 1)
        typical = np.ma.average(np.ma.masked_invalid(deviations), axis=0, weights=shares)
        phenotypes = find_phenotypes(medians, levels, np.ma.filled(typical, np.inf), preparation)
    if not found[-1]:
        phenotypes[-1] = "background"
    return Populations(present, groups, sizes, medians, levels, deviations, phenotypes)


def grouped(labels: Ints, labelled: Bools) -> list[Ints]:
    """The labelled rows of each label in use, with the background last."""
    keys = np.where(labels == BACKGROUND, labels.max() + 1, labels)
    return [rows for rows in members_of(np.where(labelled, keys, -1)) if len(rows)]


def file_counts(labels: Ints, file_of_row: Ints, populations: Populations, files: int) -> Ints:
    """Files by populations: how many rows they share."""
    width = labels.max() + 2
    counts = np.bincount(file_of_row * width + labels % width, minlength=files * width)
    return counts.reshape(files, width)[:, populations.labels]


def sample_medians(
    populations: Populations, sample_of_row: Ints, measured: Floats, preparation: Preparation
) -> Floats:
    """Samples by populations by columns; NaN where a sample has no value in a population."""
    medians = np.full((sample_of_row.max() + 1, *populations.medians.shape), np.nan)
    groups = {
        (sample, place): members[own]
        for place, members in enumerate(populations.members)
        for sample, own in enumerate(members_of(sample_of_row[members]))
        if len(own)
    }
    samples, places = np.transpose(list(groups))
    medians[samples, places] = _quartiles(measured, list(groups.values()), preparation)[1]
    return medians


def _quartiles(
    measured: Floats, groups: Sequence[Ints], preparation: Preparation, threads: int = 1
) -> Floats:
    """Three quartiles by groups by columns. A column at a time stays in the processor's cache, and
    a vectorised sort is several times faster than ``np.quantile``."""
    rows, bounds = np.concatenate(groups, dtype=np.intp), np.cumsum([0, *map(len, groups)])
    longitudes = [place.longitude for place in preparation.places]
    quartiles = np.empty((3, len(groups), measured.shape[1]), measured.dtype)

    def fill(column: int, _: int) -> None:
        values = measured[:, column]
        ordered, known = values[rows], np.diff(bounds)
        if not (finite := np.isfinite(ordered)).all():
            ordered[~finite], known = np.nan, np.add.reduceat(finite, bounds[:-1])
        for own in np.split(ordered, bounds[1:-1]):
            if column in longitudes:  # Within half a turn of their mean direction.
                middle = np.angle(np.nansum(np.exp(1j * np.radians(own))), deg=True)
                own -= 360 * np.round((own - middle) / 360)
            own.sort()  # NaN comes last.
        places = bounds[:-1] + np.outer([0.25, 0.5, 0.75], (known - 1).clip(0))
        found = (ordered[np.floor(places).astype(int)] + ordered[np.ceil(places).astype(int)]) / 2
        if column in longitudes:  # From 0 or from -180, as in the file.
            found -= 360 * np.floor(found[1] / 360 + (0 if np.any(values > 180) else 0.5))
        quartiles[..., column] = found

    map_blocks(fill, measured.shape[1], 1, threads if len(rows) > BLOCK else 1)
    return quartiles

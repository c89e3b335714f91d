"""Fitting or applying a method, with a result for every input row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stratascan.analysis.preparation.gaps import mostly_known
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.study.names import Naming
from stratascan.core.arrays import BACKGROUND, Array, Bools, Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.threads import map_blocks

_BLOCK_ROWS = 1 << 16


class Rows(NamedTuple):
    """What a method is given. The arrays run over all input rows."""

    points: pd.DataFrame
    """The ``labelled`` rows. With names on the columns, a method's settings can name a marker."""
    labelled: Bools
    fitted: Bools
    """Those of the labelled rows that a fit uses. The others are labelled as new rows are."""
    missing: Ints
    """How many of the clustered columns each row lacks."""


@dataclass(frozen=True)
class Clustering:
    """Rows that are not ``labelled`` have -1. What a method does not provide is ``None``."""

    estimator: Any
    labelled: Bools
    fitted: Bools
    missing: Ints
    cluster: Ints
    subcluster: Ints | None = None
    probability: Floats | None = None
    naming: Naming = field(default_factory=Naming)
    unmerged: Ints | None = None
    """``cluster`` as the method gave it, once there are names."""

    @property
    def fitted_cluster(self) -> Ints:
        return self.cluster if self.unmerged is None else self.unmerged

    def take(self, rows: slice | Ints) -> Clustering:
        arrays = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        changes: dict[str, Any] = {name: own[rows] for name, own in arrays.items()}
        return replace(self, **changes)

    def named(self, naming: Naming) -> Clustering:
        """With the clusters of one name merged."""
        if not naming.names:
            return self
        return replace(
            self, cluster=naming.merged(self.cluster), naming=naming, unmerged=self.cluster
        )


def make_rows(preparation: Preparation, measured: Floats, filled: Floats, labelled: Bools) -> Rows:
    """``labelled`` marks the rows of ``filled`` that have no gap left."""
    known = np.isfinite(measured)
    fitted = labelled & mostly_known(known)
    points, names = preparation.points(filled if labelled.all() else filled[labelled])
    return Rows(
        pd.DataFrame(points, columns=names, copy=False),
        labelled,
        fitted if fitted.any() else labelled,
        known.shape[1] - known.sum(axis=1, dtype=np.int32),
    )


def fit(estimator: Any, rows: Rows) -> Clustering:
    used = rows.fitted[rows.labelled]
    points = rows.points if used.all() else rows.points[used]
    fit_points(estimator, points)
    labels = _labels(estimator.labels_, rows.fitted)
    if not used.all():
        labels[rows.labelled & ~rows.fitted] = further_labeller(estimator, points)(
            rows.points[~used]
        )
    if (probability := getattr(estimator, "probabilities_", None)) is not None:
        probability = _probabilities(probability, rows.fitted, rows.missing)
    return Clustering(estimator, *rows[1:], labels, probability=probability)


def fit_points(estimator: Any, points: pd.DataFrame, **options: Any) -> None:
    try:
        estimator.fit(points, **options)
    except (ValueError, TypeError) as error:  # how estimators refuse a parameter or a shape
        raise InputError(" ".join(str(error).split())) from error


def apply(estimator: Any, rows: Rows, threads: int, *, subclusters: bool) -> Clustering:
    """By a fitted model of the default method."""
    label, points = estimator.row_labeller(subclusters=subclusters), rows.points.to_numpy()
    blocks = map_blocks(lambda a, b: label(points[a:b]), len(points), _BLOCK_ROWS, threads)
    found: list[Any] = [
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*blocks, strict=True)
    ]
    return replace(for_all_rows(rows, *found), estimator=estimator)


def subdivide(clustering: Clustering, rows: Rows) -> Clustering:
    finer = clustering.estimator.subclusters(rows.points)
    return replace(clustering, subcluster=_labels(finer, rows.labelled))


def further_labeller(estimator: Any, fitted: pd.DataFrame) -> Callable[[pd.DataFrame], Ints]:
    """What labels further rows: the method's own rule, or else the nearest fitted row."""
    from stratascan.neighbors import NeighborIndex

    if hasattr(estimator, "predict"):
        return estimator.predict
    index = NeighborIndex(fitted)
    return partial(_of_nearest, index, np.asarray(estimator.labels_)[index.rows])


def for_all_rows(
    rows: Rows, cluster: Ints, finer: Ints | None = None, probability: Floats | None = None
) -> Clustering:
    """From what was found for ``rows.points``."""
    return Clustering(
        None,
        *rows[1:],
        _labels(cluster, rows.labelled),
        None if finer is None else _labels(finer, rows.labelled),
        None if probability is None else _probabilities(probability, rows.labelled, rows.missing),
    )


def _of_nearest(index: Any, labels: Ints, further: pd.DataFrame) -> Ints:
    return labels[index.query(further, 1).indices[:, 0]]


def _probabilities(probability: Floats, rows: Bools, missing: Ints) -> Floats:
    """With gaps, a row's would be that of its stand-ins."""
    return np.where(missing > 0, np.nan, _spread(probability, rows, np.nan))


def _labels(labels: Ints, rows: Bools) -> Ints:
    return _spread(labels, rows, BACKGROUND).astype(np.int32)


def _spread(values: Array, rows: Bools, filler: float) -> Array:
    spread = np.full(len(rows), filler)
    spread[rows] = values
    return spread

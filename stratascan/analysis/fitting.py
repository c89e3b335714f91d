"""Fitting or applying a method, with a result for every input row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stratascan.core.arrays import BACKGROUND, Array, Bools, Floats, Ints
from stratascan.core.errors import InputError


@dataclass(frozen=True)
class Clustering:
    """Rows with missing values are background. What a method does not provide is ``None``."""

    estimator: Any
    complete: Bools
    cluster: Ints
    subcluster: Ints | None = None
    probability: Floats | None = None


def complete_frame(prepared: Floats, complete: Bools, names: list[str]) -> pd.DataFrame:
    """The rows to cluster. With names on the columns, a method's settings can name a marker."""
    rows = prepared if complete.all() else prepared[complete]
    return pd.DataFrame(rows, columns=names, copy=False)


def fit(estimator: Any, rows: pd.DataFrame, complete: Bools) -> Clustering:
    try:
        estimator.fit(rows)
    except (ValueError, TypeError) as error:  # how estimators refuse a parameter or a shape
        raise InputError(" ".join(str(error).split())) from error
    probability = getattr(estimator, "probabilities_", None)
    return Clustering(
        estimator,
        complete,
        _labels(estimator.labels_, complete),
        probability=None if probability is None else _spread(probability, complete, np.nan),
    )


def apply(estimator: Any, rows: pd.DataFrame, complete: Bools) -> Clustering:
    return Clustering(estimator, complete, _labels(estimator.predict(rows), complete))


def subdivide(clustering: Clustering, rows: pd.DataFrame) -> Clustering:
    finer = clustering.estimator.subclusters(rows)
    return replace(clustering, subcluster=_labels(finer, clustering.complete))


def _labels(labels: Ints, complete: Bools) -> Ints:
    return _spread(labels, complete, BACKGROUND).astype(np.int32)


def _spread(values: Array, complete: Bools, filler: float) -> Array:
    spread = np.full(len(complete), filler)
    spread[complete] = values
    return spread

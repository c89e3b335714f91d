"""The density steps. Only ratios of densities matter, so each is scaled to a median of 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from stratascan.core.arguments import Count, Positive, checked
from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.threads import serial_blas
from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.measures import log_distances, median_dimension, shared_neighbors

_LOG_RANGE = 300.0
_AUDITED_POINTS = 256
_DIMENSION_POINTS = 10_000


class BaseStep(BaseEstimator, ABC):
    """A replaceable step. Its constructor's parameters can be searched by ``GridSearchCV``.

    Examples
    --------
    >>> from stratascan import SPADE
    >>> class Uniform(BaseStep):
    ...     def run(self, data, **ctx):
    ...         return {"density": np.ones(len(data))}
    >>> model = SPADE(2, transform=None, density_estimator=Uniform()).fit([[0], [1], [2], [9]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1]
    """

    @abstractmethod
    def run(self, data: Floats, **ctx: Any) -> dict[str, Any]:
        """Estimate the density at each row.

        Parameters
        ----------
        data
            The transformed ``density_features``, of shape (n_samples, n_features).
        **ctx
            SPADE's ``backend`` and ``n_jobs``.

        Returns
        -------
        dict
            ``density``, one positive number for each row, and whatever else is to be kept in
            ``result_.density_info_``.
        """


@dataclass(frozen=True)
class _Neighborhoods:
    """The neighbours of each unique point, and how many rows each point stands for."""

    indices: Ints
    distances: Floats
    counts: Ints
    dimension: float
    scale: float

    def mass(self) -> Ints:
        return self.counts + self.counts[self.indices].sum(axis=1)


@checked
def _check_settings(*, knn: Count, bandwidth: Positive | None = None, **flags: bool) -> None:
    """The ranges of the steps' parameters."""


class _GraphDensity(BaseStep):
    """A density read off the ``knn`` nearest neighbours of the unique rows."""

    knn: int

    @abstractmethod
    def log_density(self, near: _Neighborhoods) -> Floats: ...

    def run(self, data: Floats, **ctx: Any) -> dict[str, Any]:
        _check_settings(**self.get_params())
        index = NeighborIndex(data, backend=ctx.get("backend", "auto"), n_jobs=ctx.get("n_jobs"))
        size = len(index.points)
        if size == 1:
            return {"density": np.ones(len(data))}
        graph = index.point_graph(min(int(self.knn), size - 1))
        probed = np.arange(0, size, size // _DIMENSION_POINTS + 1)
        dimension = min(median_dimension(graph.distances, probed), data.shape[1])
        near = _Neighborhoods(graph.indices, graph.distances, index.counts, dimension, index.scale)
        logs = self.log_density(near)
        logs = np.clip(logs - np.median(logs), -_LOG_RANGE, _LOG_RANGE)
        return {
            "density": np.exp(logs)[index.inverse],
            "dimension": dimension,
            "backend": index.backend,
            "recall": index.recall,
            "rank_correlation": 1.0 if index.recall == 1 else _audit(index.points, graph.distances),
        }


def _audit(points: Floats, distances: Floats) -> float:
    """On a few points, the rank correlation of the last neighbour's distance with the exact one."""
    audited = np.arange(0, len(points), len(points) // _AUDITED_POINTS + 1)
    search = NearestNeighbors(n_neighbors=distances.shape[1] + 1, algorithm="brute").fit(points)
    with serial_blas:
        exact, _ = search.kneighbors(points[audited])
    return float(spearmanr(exact[:, -1], distances[audited, -1]).statistic)


class KNNDensity(_GraphDensity):
    """Rows per volume of the ball that reaches the ``knn``-th neighbour."""

    def __init__(self, knn: int = 5) -> None:
        self.knn = knn

    def log_density(self, near: _Neighborhoods) -> Floats:
        return np.log(near.mass()) - near.dimension * log_distances(near.distances[:, -1])


class KDEDensity(_GraphDensity):
    """A Gaussian kernel density, summed over the point and its ``knn`` nearest neighbours.

    By default the kernel's typical radius is the median distance to the last of them. With
    ``adaptive``, each point's kernel is widened in proportion to its own such distance.
    """

    def __init__(self, bandwidth: float | None = None, adaptive: bool = False, knn: int = 32):
        self.bandwidth = bandwidth
        self.adaptive = adaptive
        self.knn = knn

    def log_density(self, near: _Neighborhoods) -> Floats:
        radius = near.distances[:, -1].astype(np.float64)
        typical = np.median(radius)
        width = self.bandwidth / near.scale if self.bandwidth else typical / np.sqrt(near.dimension)
        widths = width * (radius / typical if self.adaptive else np.ones(len(radius)))
        heights = np.log(near.counts) - near.dimension * np.log(widths)
        total = heights
        for others, distances in zip(near.indices.T, near.distances.T, strict=True):
            total = np.logaddexp(total, heights[others] - (distances / widths[others]) ** 2 / 2)
        return total


class LOFDensity(_GraphDensity):
    """The local reachability density of Breunig et al. (2000), as rows per volume.

    With ``relative``, the inverse of the local outlier factor: this thins the insides of all
    populations alike, and so gives rare ones no protection.
    """

    def __init__(self, knn: int = 20, relative: bool = False) -> None:
        self.knn = knn
        self.relative = relative

    def log_density(self, near: _Neighborhoods) -> Floats:
        reach = np.maximum(near.distances, near.distances[near.indices, -1]).mean(axis=1)
        if self.relative:
            return -np.log(reach * (1 / reach)[near.indices].mean(axis=1), dtype=np.float64)
        return np.log(near.mass()) - near.dimension * log_distances(reach)


class SNNDensity(_GraphDensity):
    """One more than the neighbours that a point shares with each of its own, summed.

    It depends on ranks alone, so it marks the insides of populations of any density.
    """

    def __init__(self, knn: int = 20) -> None:
        self.knn = knn

    def log_density(self, near: _Neighborhoods) -> Floats:
        return np.log(near.counts) + np.log1p(shared_neighbors(near.indices).sum(axis=1))


def density_step(choice: Any, knn: int) -> BaseStep:
    """The step that ``choice`` is or names. ``knn`` is for the default one."""
    named = {
        "knn": KNNDensity(knn),
        "kde": KDEDensity(),
        "adaptive-kde": KDEDensity(adaptive=True),
        "lof": LOFDensity(),
        "snn": SNNDensity(),
    }
    step = named.get(choice or "knn") if choice is None or isinstance(choice, str) else choice
    if not isinstance(step, BaseStep):
        raise InputError(
            f"density_estimator must be a BaseStep or one of {', '.join(named)}, not {choice!r}."
        )
    return step

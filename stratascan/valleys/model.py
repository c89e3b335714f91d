"""The default method as an object: it calls the stages, and stores what they find."""

from copy import copy
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from stratascan.core.arguments import Count, checked
from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.model_file import open_model, write_model
from stratascan.core.threads import thread_count
from stratascan.core.validation import as_points, as_weights
from stratascan.geometry.mapping import RowMapping
from stratascan.neighbors import HNSWConfig, KNNGraph, NeighborIndex
from stratascan.valleys.cloud import USUAL_K
from stratascan.valleys.clusters import STRATA
from stratascan.valleys.fit import Fit, fit_on_saved_tree, fit_valleys
from stratascan.valleys.labeller import Labeller, RowLabeller, from_format_1, per_row
from stratascan.valleys.settings import Settings, check_parameters
from stratascan.valleys.skeleton import Skeleton

_WORKING_BYTES = 100  # Per row, beside the graph.


class Stratification(NamedTuple):
    """Each row's stratum, as a position in ``names``."""

    groups: Ints
    names: tuple[str, ...] = STRATA


@checked
def _check_count(*, n_clusters: Count) -> None:
    """Refuse anything but a whole number of at least 1."""


@dataclass(kw_only=True, eq=False, repr=False)
class ValleyModel:
    """The base of ``StrataSCAN``, which describes the parameters and attributes.

    By itself it takes only DataFrames, and trusts later ones to have the fitted columns. It spares
    ``stratascan cluster`` the import of scikit-learn, which takes longer than a small fit.
    """

    n_clusters: int | None = None
    sensitivity: float = 1.0
    min_cluster_size: float | None = None
    background: bool = True
    metric: str = "euclidean"
    k: int | None = None
    backend: str = "auto"
    hnsw_config: HNSWConfig | dict[str, int] | None = None
    n_jobs: int | None = None
    without: tuple[str, ...] = ()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_parameters(**self._parameters())
        return self._fit_valleys(self._fit_points(X, sample_weight), sample_weight, None)

    def cut(self, n_clusters: int) -> Ints:
        """Labels for the fitted rows at another level of ``tree_``, with no new fit.

        The model does not change. ``StrataSCAN(n_clusters=...)`` gives the same labels.

        Parameters
        ----------
        n_clusters : int
            How many clusters to take: the disjoint nodes that are expected to score best.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            From 0 by decreasing size; -1 is background.

        Examples
        --------
        >>> from stratascan import StrataSCAN
        >>> from stratascan.datasets import make_dataset
        >>> X, _ = make_dataset("clean_blobs", n=600, seed=0)
        >>> int(StrataSCAN().fit(X).cut(n_clusters=4).max()) + 1
        4
        """
        fit = self._cut(n_clusters)
        return per_row(fit.clusters.labels, fit.stand_ins).astype(np.int64)

    def with_clusters(self, n_clusters: int) -> Self:
        """A copy of the model that is cut at another level, so that ``predict`` follows the cut.

        Parameters
        ----------
        n_clusters : int

        Returns
        -------
        model : StrataSCAN
            As if it had been fitted with this ``n_clusters``.
        """
        fit = self._cut(n_clusters)
        model = copy(self)
        model.n_clusters = n_clusters
        return model._keep_valleys(fit)

    def predict(self, X: Any) -> Ints:
        """The cluster of each row, by a vote of its three nearest fitted rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            A row that is far from every cluster is background, -1.

        Examples
        --------
        >>> from stratascan import StrataSCAN
        >>> from stratascan.datasets import make_dataset
        >>> X, _ = make_dataset("single_gaussian", n=600, seed=0)
        >>> StrataSCAN().fit(X).predict([[0, 0], [50, 50]]).tolist()
        [0, -1]
        """
        stand_ins = self._stand_ins(X)
        return per_row(self._labeller.labels, stand_ins).astype(np.int64)

    def subclusters(self, X: Any) -> Ints:
        """The subcluster of each row, fitted or new: compact parts, nested in the clusters.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Numbered cluster by cluster; -1 is background.
        """
        stand_ins = self._stand_ins(X)
        return per_row(self._labeller.subclusters, stand_ins).astype(np.int64)

    def row_labeller(self, *, subclusters: bool = True) -> RowLabeller:
        """A function from an array of rows to their clusters, subclusters and probabilities.

        It searches once, on one thread, and pickles without the graph, so it suits many workers.
        """
        self._require_fit()
        chances = self._fit.clusters.probabilities if hasattr(self, "_fit") else None
        return RowLabeller(self._mapping.points, self._labeller, subclusters, chances)

    def save(self, path: str | Path) -> None:
        """Write what ``predict``, ``subclusters`` and ``cut`` need, with the distinct rows."""
        self._require_fit()
        parameters = self._parameters() | {"backend": "auto", "hnsw_config": None}
        kept = ("n_features_in_", "feature_names_in_", "n_clusters_", "evidence_", "confidence_")
        fitted = {name: getattr(self, name) for name in kept if hasattr(self, name)}
        description = {"parameters": parameters, "fitted": fitted}
        arrays = self._labeller.to_arrays() | self._mapping.to_arrays()
        if hasattr(self, "_skeleton"):
            arrays |= self._skeleton.to_arrays()
        write_model(Path(path), description, arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A model from ``save``. It labels rows and can be cut, but holds no ``labels_``."""
        with open_model(Path(path)) as (description, arrays):
            model = cls(**description["parameters"])
            for name, value in description["fitted"].items():
                kind = object if name == "feature_names_in_" else None
                setattr(model, name, np.array(value, kind) if isinstance(value, list) else value)
            if description["format"] == 1:  # Of its stages, only this one has a successor.
                model.without = ("noise-directions",) * ("noise-columns" in model.without)
                arrays = from_format_1(arrays, model.n_features_in_)
            model._mapping = RowMapping.from_arrays(arrays, model.metric)
            model._labeller = Labeller.from_arrays(arrays, model.n_jobs)
            if "tree_children" in arrays:
                model._skeleton = Skeleton.from_arrays(arrays, model._labeller.index)
                model.tree_ = model._skeleton.cluster_tree()
        return model

    def _parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _require_fit(self) -> None:
        if not hasattr(self, "_labeller"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _rows(self, X: Any, *, reset: bool) -> Any:
        if reset:
            self.n_features_in_, self.feature_names_in_ = X.shape[1], np.array(X.columns, object)
        return as_points(X.to_numpy(), threads=thread_count(self.n_jobs))

    def _k(self) -> int:
        return int(self.k or USUAL_K)

    def _fit_points(self, X: Any, sample_weight: Any) -> Floats:
        rows = self._rows(X, reset=True)
        weights = as_weights(sample_weight, rows.shape[0])
        self._mapping = RowMapping.fit(rows, weights, self.metric, thread_count(self.n_jobs))
        return self._mapping.points(rows)

    def _index(self, points: Floats) -> NeighborIndex:
        return NeighborIndex(
            points,
            backend=self.backend,
            n_jobs=self.n_jobs,
            hnsw_config=self.hnsw_config,
            reserve=8 * self._k() + _WORKING_BYTES,
        )

    def _stand_ins(self, X: Any) -> Ints:
        self._require_fit()
        self._labeller.index.n_jobs = self.n_jobs
        return self._labeller.stand_ins(self._mapping.points(self._rows(X, reset=False)))

    def _settings(self) -> Settings:
        least, without = self.min_cluster_size or 0, tuple(self.without)
        return Settings(self.n_clusters, self.sensitivity, least, self.background, without)

    def _fit_valleys(self, points: Floats, sample_weight: Any, graph: KNNGraph | None) -> Self:
        weights = as_weights(sample_weight, len(points))
        fit = fit_valleys(points, weights, self._k(), self._settings(), self._index, graph)
        return self._keep_valleys(fit)

    def _cut(self, n_clusters: int) -> Fit:
        self._require_fit()
        _check_count(n_clusters=n_clusters)
        if hasattr(self, "_fit"):
            return self._fit.cut(int(n_clusters), thread_count(self.n_jobs))
        if not hasattr(self, "_skeleton"):
            raise InputError("A model saved by version 1.0 has no tree to cut. Fit again.")
        self._labeller.index.n_jobs = self.n_jobs
        settings = replace(self._settings(), n_clusters=int(n_clusters))
        return fit_on_saved_tree(self._labeller, self._skeleton, self._k(), settings, self._index)

    def _keep_valleys(self, fit: Fit) -> Self:
        self._fit, self._labeller, self._skeleton = fit, fit.labeller, fit.skeleton()
        clusters, cloud = fit.clusters, fit.hierarchy.cloud
        of_rows = partial(per_row, stand_ins=fit.stand_ins, threads=cloud.threads)
        self.labels_: Ints = of_rows(clusters.labels).astype(np.int64)
        self.n_clusters_ = len(clusters.nodes)
        self.confidence_, self.evidence_ = clusters.confidence, clusters.evidence
        self.probabilities_ = of_rows(clusters.probabilities, missing=0)
        self.log_density_ = of_rows(cloud.log_density(), missing=-np.inf)
        strata = of_rows(clusters.strata, missing=STRATA.index("background"))
        self.stratification_: Any = Stratification(strata)
        self.core_sample_indices_ = np.flatnonzero(strata == STRATA.index("core"))
        self.tree_, self.profile_ = self._skeleton.cluster_tree(), fit.profile
        return self

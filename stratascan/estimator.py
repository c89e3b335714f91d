"""The StrataSCAN estimator: the default method and the article's, in scikit-learn's interface."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from stratascan import article
from stratascan.core.arrays import Ints
from stratascan.core.errors import InputError
from stratascan.core.threads import thread_count
from stratascan.core.validation import as_points, as_weights
from stratascan.neighbors import KNNGraph
from stratascan.valleys.model import ValleyModel
from stratascan.valleys.settings import as_config, check_parameters

_ARTICLE_K = 32


def _by_valleys(estimator: StrataSCAN) -> bool:
    if estimator.extraction == "article":
        raise AttributeError("Only the default extraction can do this, not the article's.")
    return True


@dataclass(kw_only=True, eq=False, repr=False)
class StrataSCAN(ClusterMixin, BaseEstimator, ValleyModel):
    """Density clustering with no radius or cluster count to choose. Label -1 is background.

    Groups on the neighbour graph merge into a tree, and rules that were fitted on generated
    problems choose the clusters from it.

    Parameters
    ----------
    extraction : {"valleys", "article"}, default="valleys"
        ``"article"`` is the published algorithm.
    n_clusters : int, optional
        Take exactly this many clusters from the tree. By default, as many as the data shows.
        The article's extraction keeps at most this many, its largest.
    sensitivity : float, default=1.0
        Above 1, takes fainter and finer groups from the tree; below 1, fewer and coarser ones.
    min_cluster_size : float, optional
        The least number of rows, or total weight, in a cluster.
    background : bool, default=True
        ``False`` gives every row a cluster.
    metric : {"euclidean", "cosine", "haversine"}, default="euclidean"
        ``"haversine"`` takes two columns: latitude and longitude, in degrees.
    k : int, optional
        Neighbours of each point; by default 24, or the article's 32.
    backend : str, default="auto"
        The neighbour search; see ``NeighborIndex``.
    hnsw_config : HNSWConfig or dict, optional
        Settings of ``backend="faiss_hnsw"``.
    n_jobs : int, optional
        Threads, by default all usable cores. The labels do not depend on it.
    without : tuple of str, default=()
        Stages to leave out, for ablations: ``"noise-directions"``, ``"dithering"``,
        ``"second-look"``, ``"context"`` or ``"membership"``.
    ambient_dimension, gamma_config, optimization_config : optional
        Settings of the article's extraction.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The default extraction numbers clusters by decreasing size.
    n_clusters_ : int
    confidence_ : ndarray of shape (n_clusters_,)
        The F1 that each cluster is expected to have against a true group.
    tree_ : ClusterTree
        The nested groups, above and below the clusters.
    probabilities_ : ndarray of shape (n_samples,)
        The estimated chance that each row belongs to its cluster; 0 for background.
    evidence_ : ndarray of shape (n_clusters_,)
        Nats by which each cluster stands above its rim. It is not a calibrated test.
    log_density_ : ndarray of shape (n_samples,)
        Relative to the typical point.
    stratification_ : Stratification
        ``groups`` is each row's density stratum, densest first.
    core_sample_indices_ : ndarray
        The rows in the denser half of a cluster, or the article's cores.
    graph_ : KNNGraph
        The neighbours of each row.
    profile_ : dict
        The search and its recall, the directions used, and the time of each part.

    Examples
    --------
    >>> from stratascan.datasets import make_dataset
    >>> X, _ = make_dataset("moons_2d", n=5000, seed=0)
    >>> StrataSCAN().fit(X).n_clusters_
    2
    """

    extraction: str = "valleys"
    ambient_dimension: float | None = None
    gamma_config: article.GammaMDLConfig | dict[str, Any] | None = None
    optimization_config: article.OptimizationStrictCoreConfig | dict[str, Any] | None = None

    cut = available_if(_by_valleys)(ValleyModel.cut)
    with_clusters = available_if(_by_valleys)(ValleyModel.with_clusters)
    predict = available_if(_by_valleys)(ValleyModel.predict)
    subclusters = available_if(_by_valleys)(ValleyModel.subclusters)
    row_labeller = available_if(_by_valleys)(ValleyModel.row_labeller)
    save = available_if(_by_valleys)(ValleyModel.save)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            A wide sparse matrix is clustered by its leading components, and never made dense.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts as two copies of a row. Rows of weight 0 are labelled as new ones.

        Returns
        -------
        self : StrataSCAN
        """
        self._start()
        points = self._fit_points(X, sample_weight)
        if self.extraction == "valleys":
            return self._fit_valleys(points, sample_weight, None)
        weights = as_weights(sample_weight, len(points))
        dimension = self.ambient_dimension or self._mapping.dimension(points)
        extract = partial(self._extract, dimension=dimension)
        return self._keep(*article.fit_rows(points, weights, self._k(), self._index, extract))

    def fit_from_graph(
        self,
        graph: KNNGraph,
        X: Any = None,
        *,
        sample_weight: Any = None,
        ambient_dimension: float | None = None,
    ) -> Self:
        """Cluster on a graph over the rows of ``X``, such as the ``graph_`` of an earlier fit.

        Parameters
        ----------
        graph : KNNGraph
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            The article's extraction can do without it.
        sample_weight : array of shape (n_samples,), optional
        ambient_dimension : float, optional
            The number of columns, for the article's extraction without ``X``.

        Returns
        -------
        self : StrataSCAN
        """
        self._start(ambient_dimension=ambient_dimension or self.ambient_dimension)
        if not isinstance(graph, KNNGraph):
            raise InputError("graph must be a KNNGraph; build_knn_graph returns (graph, seconds).")
        graph.validate()
        points = None if X is None else self._fit_points(X, sample_weight)
        if points is not None and len(points) != graph.n_samples:
            raise InputError(f"The graph has {graph.n_samples} rows, but X has {len(points)}.")
        if self.extraction == "valleys":
            if points is None:
                raise InputError("The default extraction needs the rows: fit_from_graph(graph, X).")
            return self._fit_valleys(points, sample_weight, graph)
        self._refuse_weights(sample_weight)
        columns = None if points is None else self._mapping.dimension(points)
        if not (dimension := ambient_dimension or self.ambient_dimension or columns):
            raise InputError("Pass X, or its number of columns as ambient_dimension.")
        return self._keep(graph, self._extract(graph, dimension))

    def fit_predict_from_graph(self, graph: KNNGraph, X: Any = None, **options: Any) -> Ints:
        """The labels of ``fit_from_graph``."""
        return self.fit_from_graph(graph, X, **options).labels_

    @property
    def graph_(self) -> KNNGraph:
        if hasattr(self, "_graph"):
            return self._graph
        if not hasattr(self, "_fit"):
            raise AttributeError("There is no graph_: the model is unfitted, or was loaded.")
        return self._fit.row_graph()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _start(self, **overrides: Any) -> None:
        check_parameters(**self.get_params() | overrides)
        for name in vars(self).keys() - self.get_params().keys():
            if name.endswith("_") or name in ("_graph", "_labeller", "_fit", "_skeleton"):
                delattr(self, name)

    def _rows(self, X: Any, *, reset: bool) -> Any:
        if not sparse.issparse(X):
            return as_points(X, self, reset=reset, threads=thread_count(self.n_jobs))
        floats = [np.float64, np.float32]
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=floats)

    def _k(self) -> int:
        return int(self.k or _ARTICLE_K) if self.extraction == "article" else super()._k()

    def _refuse_weights(self, sample_weight: Any) -> None:
        if sample_weight is not None:
            raise InputError("The article's extraction takes sample_weight only in fit.")

    def _extract(self, graph: KNNGraph, dimension: float) -> article.OptimizationStrictCoreResult:
        gamma = as_config(article.GammaMDLConfig, self.gamma_config)
        cores = as_config(article.OptimizationStrictCoreConfig, self.optimization_config)
        return article.extract(graph, dimension, gamma, cores, thread_count(self.n_jobs))

    def _keep(self, graph: KNNGraph, result: article.OptimizationStrictCoreResult) -> Self:
        if self.n_clusters is not None:  # It has no tree to cut.
            result = article.keep_largest(result, self.n_clusters)
        self._graph, self.labels_, self.profile_ = graph, result.labels, result.profile
        self.n_clusters_ = int(result.labels.max()) + 1
        self.core_sample_indices_ = np.flatnonzero(result.core_mask)
        self.stratification_ = result.stratification
        return self


OptimizationStrataSCAN = StrataSCAN


def fine_labels(X: Any, n_jobs: int | None = None, **parameters: Any) -> Ints:
    """The subclusters of a fit: the method ``StrataSCAN-fine``."""
    return StrataSCAN(n_jobs=n_jobs, **parameters).fit(X).subclusters(X)

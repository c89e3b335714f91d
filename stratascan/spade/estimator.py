"""The SPADE estimator: checks its input, calls the stages and stores their results."""

from inspect import signature
from types import SimpleNamespace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from stratascan import transforms
from stratascan.core.arguments import Count, Positive, Several, Share, checked
from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.kmeans import group_means
from stratascan.core.threads import thread_count
from stratascan.core.validation import as_points
from stratascan.sharpening.scores import silhouettes
from stratascan.spade.consensus import consensus_tree, form_panel, vote
from stratascan.spade.count import choose_count
from stratascan.spade.density import density_step
from stratascan.spade.edges import edge_tests
from stratascan.spade.partition import Run, fit_run
from stratascan.spade.result import SPADEResult, describe_tree, feature_indices

_SAMPLED_PER_CLUSTER = 5
_MICRO_PER_CLUSTER, _FEWEST_MICRO = 10, 100
_EXACT_SILHOUETTES = 10_000


@checked
def _check_settings(
    *,
    n_clusters: Count | Literal["auto"],
    downsample_target: Annotated[float, Field(gt=0, le=1)],
    flattening: Share,
    n_micro: Count | None,
    n_consensus: Count,
    transform: Literal["arcsinh", "log", "none"] | None,
    cofactor: Positive,
    max_clusters: Several,
    edge_holdout: Annotated[float, Field(ge=0, lt=1)],
    **others: Any,
) -> SimpleNamespace:
    """The settings, within their ranges and as plain numbers."""
    return SimpleNamespace(**locals())


class SPADE(ClusterMixin, BaseEstimator):
    """Spanning-tree progression analysis of density-normalised events. There is no noise label.

    Parameters
    ----------
    n_clusters
        A number, or ``"auto"`` for the best silhouette up to ``max_clusters``.
    downsample_target
        The share of rows that each run samples, though at least five rows for each cluster.
    flattening
        A row's chance to be sampled falls as density to this power: 0 is uniform sampling, and 1
        evens the density out, as in the original SPADE.
    knn
        The neighbour rank of the default density.
    n_micro
        The k-means centres that are merged into clusters; by default ten a cluster, at least 100.
    n_consensus
        The number of runs. The more typical 60% of them vote.
    transform, cofactor
        ``"arcsinh"`` of x / cofactor, ``"log"`` for ln(1 + max(x, 0)), or ``None``.
    density_estimator
        A `BaseStep`, or ``"knn"``, ``"kde"``, ``"adaptive-kde"``, ``"lof"`` or ``"snn"``.
    density_features, cluster_features
        The columns, by name or index, for the density and for clustering; by default all.
    edge_holdout
        The share of rows kept out of the fit to test the tree's edges; 0 makes no tests.
    backend, n_jobs
        The neighbour search, and the number of threads.
    random_state
        Seeds the samples.

    Attributes
    ----------
    labels_, n_clusters_
        The cluster of each row, numbered by decreasing size, and the number of clusters.
    result_
        A `SPADEResult`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs([300, 200, 100], centers=[[0, 0], [20, 0], [40, 0]], random_state=0)
    >>> model = SPADE(n_clusters=3, transform=None).fit(X)
    >>> model.result_.cluster_stats_["size"].tolist()
    [300, 200, 100]
    >>> sorted(model.result_.tree_.edges)
    [(0, 1), (1, 2)]
    >>> model.predict([[39, 1]]).tolist()
    [2]
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 50,
        *,
        downsample_target: float = 0.1,
        flattening: float = 0.5,
        knn: int = 5,
        n_micro: int | None = None,
        n_consensus: int = 10,
        transform: str | None = "arcsinh",
        cofactor: float = 150.0,
        density_estimator: Any = None,
        density_features: Any = None,
        cluster_features: Any = None,
        max_clusters: int = 50,
        edge_holdout: float = 0.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.downsample_target = downsample_target
        self.flattening = flattening
        self.knn = knn
        self.n_micro = n_micro
        self.n_consensus = n_consensus
        self.transform = transform
        self.cofactor = cofactor
        self.density_estimator = density_estimator
        self.density_features = density_features
        self.cluster_features = cluster_features
        self.max_clusters = max_clusters
        self.edge_holdout = edge_holdout
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state

    # scikit-learn takes any estimator with an attribute of this name for a transformer.
    @property
    def transform(self) -> str | None:
        raise AttributeError("SPADE is no transformer. Its setting is get_params()['transform'].")

    @transform.setter
    def transform(self, name: str | None) -> None:
        self.__dict__["transform"] = name

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: vars(self)[name] for name in signature(SPADE).parameters}
        if deep and isinstance(self.density_estimator, BaseEstimator):
            nested = self.density_estimator.get_params()
            params |= {f"density_estimator__{name}": value for name, value in nested.items()}
        return params

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of ``X``, and join the clusters in a tree.

        Parameters
        ----------
        X
            An array or a DataFrame of shape (n_samples, n_features), not yet transformed.
        y
            Ignored.

        Returns
        -------
        SPADE
            This estimator, fitted.
        """
        settings = self._settings = _check_settings(**self.get_params(deep=False))
        X, threads = as_points(X, self), thread_count(self.n_jobs)
        default_names = (f"feature_{column}" for column in range(X.shape[1]))
        names = list(getattr(self, "feature_names_in_", default_names))
        self._columns = feature_indices(self.cluster_features, names, "cluster_features")
        density_columns = feature_indices(self.density_features, names, "density_features")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        held_out = rng.permutation(len(X)) < int(settings.edge_holdout * len(X))
        fitted = np.flatnonzero(~held_out)
        if settings.n_clusters != "auto" and settings.n_clusters > len(fitted):
            raise InputError(
                f"n_clusters={settings.n_clusters} is more than the rows to fit "
                f"(n_samples={len(fitted)})."
            )
        info = self._density(self._transformed(X[fitted].take(density_columns, axis=1)))
        self._origin = np.median(self._transformed(X[fitted[:: len(X) // 4096 + 1]]), axis=0)
        points = self._points(X[fitted])

        count = settings.n_clusters
        curve: dict[int, float] = {}
        if count == "auto":
            (trial,) = self._runs(points, info["density"], settings.max_clusters, [rng])
            count, curve = choose_count(points, trial, settings.max_clusters, rng, threads)
        runs = self._runs(points, info["density"], count, rng.spawn(settings.n_consensus))
        self._panel, ballots = form_panel(runs, count)

        labels, shares = np.empty(len(X), np.int64), np.empty(len(X))
        labels[fitted], shares[fitted] = vote(ballots, self._panel.reserved)
        self.labels_, self.n_clusters_ = labels, int(labels[fitted].max()) + 1
        centres = group_means(points, labels[fitted], self.n_clusters_)
        edges, columns = consensus_tree(points, ballots, centres)
        if held_out.any():
            labels[held_out], shares[held_out] = self._vote(X[held_out])
            columns |= edge_tests(points, labels[fitted], edges, self._points(X[held_out]), rng)

        density = np.full(len(X), np.nan)
        density[fitted] = info["density"]
        sample = fitted[self._panel.sample]
        self.result_ = SPADEResult(
            labels_=labels,
            vote_share_=shares,
            tree_=describe_tree(X, labels, edges, columns),
            X_down=self._transformed(X[sample]),
            down_idx=sample,
            feature_names=names,
            density_info_=info | {"density": density},
            silhouette_curve_=curve,
        )
        return self

    def predict(self, X: Any) -> Ints:
        """Label new rows, which have the columns and the units of the fit.

        Returns
        -------
        ndarray of shape (n_samples,)
            The cluster that most runs of the fit give to each row.
        """
        check_is_fitted(self)
        return self._vote(as_points(X, self, reset=False))[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Rate the clusters that ``predict`` gives to ``X``, as ``GridSearchCV`` needs.

        Returns
        -------
        float
            Their mean silhouette, from -1 to 1; 0 if there is only one cluster.
        """
        clusters, codes = np.unique(self.predict(X), return_inverse=True)
        if len(clusters) == 1:
            return 0.0
        points, exact = self._points(as_points(X)), len(codes) <= _EXACT_SILHOUETTES
        return float(silhouettes(points, codes, exact, thread_count(self.n_jobs)).mean())

    def _transformed(self, X: Floats) -> Floats:
        if self._settings.transform == "arcsinh":
            return transforms.arcsinh(X, self._settings.cofactor)
        if self._settings.transform == "log":
            return np.log1p(np.maximum(X, 0), dtype=np.float64)
        return X.astype(np.float64)

    def _points(self, X: Floats) -> Floats:
        """Rows in the space that is clustered."""
        return (self._transformed(X) - self._origin).take(self._columns, axis=1)

    def _vote(self, X: Floats) -> tuple[Ints, Floats]:
        ballots = self._panel.ballots(self._points(X), thread_count(self.n_jobs))
        return vote(ballots, self._panel.reserved)

    def _density(self, data: Floats) -> dict[str, Any]:
        step = density_step(self.density_estimator, self.knn)
        info = step.run(data, backend=self.backend, n_jobs=self.n_jobs)
        density = np.asarray(info.get("density") if isinstance(info, dict) else None, np.float64)
        if density.shape != (len(data),) or not (np.isfinite(density) & (density > 0)).all():
            raise InputError(
                f"{type(step).__name__}.run must return a dict whose 'density' holds a positive, "
                f"finite number for each of the {len(data):,} rows."
            )
        return info | {"density": density}

    def _runs(self, points: Floats, density: Floats, count: int, rngs: list[Any]) -> list[Run]:
        wanted = int(self._settings.downsample_target * len(points))
        size = min(max(wanted, _SAMPLED_PER_CLUSTER * count), len(points))
        n_micro = self._settings.n_micro or max(_MICRO_PER_CLUSTER * count, _FEWEST_MICRO)
        if n_micro < count:
            raise InputError(f"n_micro={n_micro} is too few to merge into {count} clusters.")
        crowding, threads = density**self._settings.flattening, thread_count(self.n_jobs)
        return [fit_run(points, crowding, size, n_micro, rng, threads) for rng in rngs]

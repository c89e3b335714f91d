"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996) in linear memory."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from stratascan.baselines.shared.common import (
    BaselineResult,
    Profile,
    core_distances,
    is_low_dim,
    knee,
    neighbor_lists,
    number_by_first_row,
)
from stratascan.core.arguments import Count, Positive, Several, Share, as_doubles, checked
from stratascan.core.arrays import BACKGROUND, Bools, Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks, thread_count
from stratascan.core.validation import as_weights
from stratascan.neighbors.tree import ROOT
from stratascan.neighbors.tree_queries import (
    QueryTree,
    Tags,
    components_within,
    holds_weight,
    nearest_outside,
    new_walk,
    query_tree,
    tag_slots,
)

_ROWS_PER_TASK = 4096


@kernel
def _are_cores(
    tree: QueryTree, queries: Floats, limit: float, weights: Floats, needed: float
) -> Bools:
    is_core, walk = np.empty(len(queries), np.bool_), new_walk()
    for row in range(len(queries)):
        is_core[row] = holds_weight(tree, queries[row], limit, walk, weights, needed)
    return is_core


@kernel
def _lowest_label_within(tree: QueryTree, queries: Floats, limit: float, labels: Tags) -> Ints:
    lowest, walk = np.empty(len(queries), np.int64), new_walk()
    highest = labels.greatest[ROOT]
    for row in range(len(queries)):
        label = highest + 1
        while True:
            slot, _ = nearest_outside(tree, queries[row], limit, walk, labels, label, highest)
            if slot < 0:
                break
            label = labels.values[slot]
        lowest[row] = label if label <= highest else BACKGROUND
    return lowest


def find_cores(
    X: Floats, asked: Bools, weights: Floats, eps: float, min_samples: int, threads: int
) -> Bools:
    """Which of the ``asked`` rows have ``min_samples`` of weight within ``eps``."""
    tree = query_tree(X)
    rows, weights = tree.rows[asked[tree.rows]], weights[tree.rows]
    is_core = np.zeros(len(X), bool)

    def test(start: int, stop: int) -> None:
        block = rows[start:stop]
        is_core[block] = _are_cores(tree, X[block], eps * eps, weights, float(min_samples))

    map_blocks(test, len(rows), _ROWS_PER_TASK, threads)
    return is_core


def grow_cores(X: Floats, is_core: Bools, eps: float, threads: int) -> Ints:
    """Clusters of cores within ``eps`` of each other; borders take the lowest label in reach."""
    labels: Ints = np.full(len(X), BACKGROUND, np.int64)
    if not is_core.any():
        return labels
    cores, others = np.flatnonzero(is_core), np.flatnonzero(~is_core)
    tree = query_tree(X[cores])
    by_slot = cores[tree.rows]
    labels[by_slot] = components_within(tree, X[cores], eps * eps)
    labels = number_by_first_row(labels)
    tags = tag_slots(tree, labels[by_slot], np.zeros(len(cores)))

    def attach(start: int, stop: int) -> None:
        block = others[start:stop]
        labels[block] = _lowest_label_within(tree, X[block], eps * eps, tags)

    map_blocks(attach, len(others), _ROWS_PER_TASK, threads)
    return labels


def peel(
    X: Floats, neighbors: Ints, radii: Iterable[float], min_samples: int, n_jobs: int | None
) -> Ints:
    """DBSCAN at each radius in turn, on the rows that the earlier radii left as noise.

    One search serves every pass: removing rows makes no new core, and unmakes one only if it
    takes one of that row's ``min_samples - 1`` listed neighbours.
    """
    threads = thread_count(n_jobs)
    reach = core_distances(X, neighbors, min_samples)
    labels = np.full(len(X), BACKGROUND, np.int64)
    for eps in radii:
        rows = np.flatnonzero(labels == BACKGROUND)
        if len(rows) < min_samples:
            break
        rest, is_core = X[rows], reach[rows] <= eps
        doubtful = is_core & (labels[neighbors[rows]] != BACKGROUND).any(axis=1)
        if doubtful.any():
            confirmed = find_cores(rest, doubtful, np.ones(len(rows)), eps, min_samples, threads)
            is_core[doubtful] = confirmed[doubtful]
        found = grow_cores(rest, is_core, eps, threads)
        labels[rows] = np.where(found == BACKGROUND, BACKGROUND, found + labels.max() + 1)
    return labels


@checked
def tuned_dbscan(
    X: Any,
    *,
    profile: Profile = "auto",
    min_samples: Several = 5,
    eps: Positive | None = None,
    eps_quantile: Share | None = None,
    eps_multiplier: Positive | None = None,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """DBSCAN with a radius that is given, a quantile of the core distances or a multiple of
    their knee. The article takes 0.7 knees (``low_dim``) or the 0.05 quantile (``high_dim``).
    """
    X = as_doubles(X)
    given = sum(rule is not None for rule in (eps, eps_quantile, eps_multiplier))
    if given > 1:
        raise InputError("Give only one of eps, eps_quantile and eps_multiplier.")
    if not given:
        eps_multiplier, eps_quantile = (0.7, None) if is_low_dim(X, profile) else (None, 0.05)
    neighbors = neighbor_lists(X, min_samples - 1, backend, n_jobs)
    reach = core_distances(X, neighbors, min_samples)
    rule = {}
    if eps_multiplier is not None:
        rule = {"eps_multiplier": eps_multiplier, "base_eps": knee(reach)}
        eps = eps_multiplier * rule["base_eps"]
    elif eps_quantile is not None:
        rule = {"eps_quantile": eps_quantile}
        eps = float(np.quantile(reach, eps_quantile))
    assert eps is not None
    labels = peel(X, neighbors, [eps], min_samples, n_jobs)
    return BaselineResult(labels, {"min_samples": min_samples, "eps": eps, **rule})


@checked
def _exact_dbscan(
    X: Any, weights: Any, *, eps: Positive, min_samples: Count, n_jobs: int | None
) -> tuple[Ints, Bools]:
    threads = thread_count(n_jobs)
    is_core = find_cores(X, np.ones(len(X), bool), weights, eps, min_samples, threads)
    return grow_cores(X, is_core, eps, threads), is_core


class DBSCAN(ClusterMixin, BaseEstimator):
    """Exact Euclidean DBSCAN with scikit-learn's labels, and no stored neighbourhoods.

    Parameters
    ----------
    eps
        The radius of a neighbourhood.
    min_samples
        The weight within ``eps``, its own included, that makes a point a core.
    n_jobs
        Threads; all usable cores by default.

    Attributes
    ----------
    labels_, n_clusters_
        The cluster of each row, -1 for an outlier, and the number of clusters.
    core_sample_indices_, components_
        The rows that are cores, and their coordinates.
    point_types_
        ``"core"``, ``"border"`` or ``"outlier"`` for each row.

    Examples
    --------
    >>> model = DBSCAN(eps=1, min_samples=3).fit([[0], [1], [2], [9]])
    >>> model.labels_.tolist()
    [0, 0, 0, -1]
    >>> model.point_types_.tolist()
    ['border', 'core', 'border', 'outlier']
    """

    def __init__(self, eps: float = 0.5, *, min_samples: int = 5, n_jobs: int | None = None):
        self.eps = eps
        self.min_samples = min_samples
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``.

        Parameters
        ----------
        X
            The rows, of shape (n_samples, n_features).
        y
            Ignored.
        sample_weight
            One for each row. A weight of 2 counts as two copies.

        Returns
        -------
        DBSCAN
            This estimator, fitted.
        """
        X = as_doubles(X, self)
        weights = as_weights(np.ones(len(X)) if sample_weight is None else sample_weight, len(X))
        self.labels_, is_core = _exact_dbscan(
            X, weights, eps=self.eps, min_samples=self.min_samples, n_jobs=self.n_jobs
        )
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = X[is_core]
        self.point_types_ = np.select(
            [is_core, self.labels_ != BACKGROUND], ["core", "border"], "outlier"
        )
        return self

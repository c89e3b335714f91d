"""Each comparator against a library or a slow, obvious version."""

import fast_plscan
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from stratascan.baselines import dispatch_baseline, run_dpc_knn_2016
from stratascan.baselines.amd_dbscan import rank_distances
from stratascan.baselines.dpc_knn import choose_centres
from stratascan.baselines.plscan import plscan
from stratascan.baselines.shared.common import knee, number_by_first_row
from stratascan.baselines.shared.spanning_tree import mutual_reachability_tree
from stratascan.baselines.vdbscan import step_radii
from stratascan.baselines.xshift import merge_overlapping
from stratascan.datasets import make_dataset
from stratascan.registry import build_method


@pytest.fixture(params=["multidensity_2d", "overlap_8d", "imbalanced_16d"])
def X(request):
    return make_dataset(request.param, n=900, seed=3)[0].astype(float)


def linked_clusters(lists, linked, is_core):
    adjacency = np.zeros((len(lists), len(lists)), bool)
    np.put_along_axis(adjacency, lists, linked & is_core[lists] & is_core[:, None], axis=1)
    components = connected_components(adjacency, directed=False)[1]
    labels = number_by_first_row(np.where(is_core, components, -1))
    for row in np.flatnonzero(~is_core):
        anchors = lists[row][linked[row] & is_core[lists[row]]]
        labels[row] = labels[anchors[0]] if len(anchors) else -1
    return labels


@pytest.mark.parametrize("min_samples", [1, 5])
def test_spanning_tree_is_minimal(X, min_samples):
    distances = cdist(X, X)
    core = np.sort(distances)[:, min_samples - 1]
    reach = np.maximum(distances, np.maximum.outer(core, core))
    edges = mutual_reachability_tree(X, min_samples, "exact", 1)
    np.testing.assert_allclose(edges.weight, np.sort(minimum_spanning_tree(reach).data))
    np.testing.assert_allclose(edges.weight, reach[edges.source, edges.target])


@pytest.mark.parametrize(("min_samples", "agreement"), [(1, 1.0), (5, 0.97)])
def test_hdbscan_is_scikit_learns_but_for_tied_edges(X, min_samples, agreement):
    settings = {"min_samples": min_samples, "min_cluster_size": 15}
    theirs = cluster.HDBSCAN(copy=True, **settings).fit_predict(X)
    ours = dispatch_baseline("HDBSCAN", X, **settings).labels
    assert adjusted_rand_score(theirs, ours) >= agreement


def test_plscan_is_the_librarys_but_for_tied_edges(X):
    assert adjusted_rand_score(fast_plscan.PLSCAN().fit_predict(X), plscan(X).labels) > 0.97


def test_optics_is_scikit_learns(X):
    result = dispatch_baseline("OPTICS", X, min_cluster_size=10)
    settings = {name: result.metadata[name] for name in ("min_cluster_size", "xi", "max_eps")}
    theirs = cluster.OPTICS(algorithm="kd_tree", **settings).fit_predict(X)
    assert theirs.max() > 0
    np.testing.assert_array_equal(result.labels, theirs)


def test_snn_dbscan(X):
    lists = np.argsort(cdist(X, X))[:, 1:21]
    strong = np.array([[len({*own} & {*lists[other]}) >= 11 for other in own] for own in lists])
    expected = linked_clusters(lists, strong, strong.sum(axis=1) >= 5)
    np.testing.assert_array_equal(dispatch_baseline("SNN-DBSCAN", X, eps=11).labels, expected)


def test_knn_dbscan(X):
    distances = cdist(X, X)
    lists, nearest = np.argsort(distances)[:, 1:5], np.sort(distances)[:, 1:5]
    eps = np.quantile(nearest[:, -1], 0.25)
    expected = linked_clusters(lists, nearest <= eps, nearest[:, -1] <= eps)
    np.testing.assert_array_equal(dispatch_baseline("kNN-DBSCAN", X, "low_dim").labels, expected)


@pytest.mark.parametrize("rank", [1, 30, 890])
def test_rank_distances(X, rank):
    np.testing.assert_allclose(rank_distances(X, rank, 2), np.sort(cdist(X, X))[:, rank])


def test_density_peaks():
    X = make_dataset("moons_2d", n=900, seed=3)[0].astype(float)
    distances = cdist(X, X)
    rho = np.exp(-(np.sort(distances)[:, 1:19] ** 2).mean(axis=1))
    to_denser = np.where(rho > rho[:, None], distances, np.inf)
    delta = np.minimum(to_denser.min(axis=1), distances.max(axis=1))
    centres, _ = choose_centres(rho / rho.max(), delta)
    expected = np.full(len(X), -1)
    expected[centres] = range(len(centres))
    for row in np.argsort(-rho):
        if expected[row] < 0:
            expected[row] = expected[to_denser[row].argmin()]
    result = run_dpc_knn_2016(X, block_size=100)
    assert result.metadata["n_centers"] == len(centres) > 1
    np.testing.assert_array_equal(result.labels, expected)


def test_centres_end_at_the_last_large_gap():
    delta = np.array([7, 10, 6.9, 9.9, 4, 3.9, *[0] * 20])
    assert choose_centres((delta > 0) * 1.0, delta)[0].tolist() == [1, 3, 0, 2]


def test_knee_of_a_parabola_is_its_middle():
    assert knee(np.linspace(1, 0, 101) ** 2) == pytest.approx(0.25)


def test_a_step_in_the_distances_gives_a_radius():
    position = np.linspace(0, 1, 5001)
    distances = position + np.tanh((position - 0.3) * 30) + 1
    assert pytest.approx(1.3) in step_radii(distances, 0.03, 3)


def test_xshift_merges_the_closest_pair_first():
    X = np.random.default_rng(0).normal(size=(300, 2))
    labels = cdist(X, X[:25]).argmin(axis=1)
    expected = labels.copy()
    while True:
        groups = {label: X[expected == label] for label in np.unique(expected)}
        spread = {label: rows.std(axis=0, ddof=1) / 1.03 for label, rows in groups.items()}
        separation, a, b = min(
            (np.linalg.norm((A.mean(0) - B.mean(0)) * 2 / (spread[a] + spread[b])), a, b)
            for a, A in groups.items()
            for b, B in groups.items()
            if a < b
        )
        if separation >= 2.5:
            break
        expected[expected == b] = a
    assert 1 < len(groups) < 25
    np.testing.assert_array_equal(merge_overlapping(X, labels, 2.5), number_by_first_row(expected))


@pytest.mark.parametrize(
    ("method", "params", "module"),
    [
        ("X-shift", {}, "numpy"),
        ("kNN+Leiden", {}, "igraph"),
        ("FlowSOM", {"n_clusters": 4}, "flowsom"),
    ],
)
def test_methods_without_noise_find_clear_blobs_repeatably(method, params, module):
    pytest.importorskip(module)
    X, y = make_blobs(1200, centers=10 * np.eye(4, 6), random_state=0)
    first, second = (build_method(method, params, seed=1).fit_predict(X) for _ in range(2))
    assert adjusted_rand_score(y, first) == 1
    np.testing.assert_array_equal(first, second)

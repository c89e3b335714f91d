import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.utils.estimator_checks import check_estimator

from stratascan.baselines import DBSCAN, dispatch_baseline
from stratascan.core.errors import InputError
from stratascan.datasets import make_dataset


def assert_equals_scikit_learn(X, sample_weight=None, **settings):
    ours = DBSCAN(**settings).fit(X, sample_weight=sample_weight)
    theirs = cluster.DBSCAN(algorithm="kd_tree", **settings).fit(X, sample_weight=sample_weight)
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


@given(
    seed=st.integers(0, 999),
    n=st.integers(1, 700),
    dimension=st.sampled_from([1, 2, 3, 10]),
    eps=st.sampled_from([0.5, 1, 2, 5, 100]),
    min_samples=st.integers(1, 9),
)
def test_equals_scikit_learn_on_grids_with_ties_and_copies(seed, n, dimension, eps, min_samples):
    side = 2 + round(n ** (1 / dimension))
    X = np.random.default_rng(seed).integers(side, size=(n, dimension))
    assert_equals_scikit_learn(X, eps=eps, min_samples=min_samples)


@pytest.mark.parametrize(("family", "eps"), [("multidensity_2d", 1.5), ("overlap_8d", 2.0)])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_equals_scikit_learn_on_several_blocks_and_threads(family, eps, offset):
    X = make_dataset(family, n=6000, seed=1)[0].astype(float) + offset
    assert_equals_scikit_learn(X, eps=eps, n_jobs=2)


def test_weights_count_as_copies():
    rng = np.random.default_rng(0)
    assert_equals_scikit_learn(rng.random((400, 2)), rng.integers(4, size=400), eps=0.05)


def test_points_are_core_border_or_outlier():
    model = DBSCAN(1, min_samples=3).fit([[0], [1], [2], [9]])
    assert model.point_types_.tolist() == ["border", "core", "border", "outlier"]
    assert (model.n_clusters_, model.components_.tolist()) == (1, [[1]])


def test_is_a_scikit_learn_estimator():
    check_estimator(DBSCAN(), on_skip=None)


@pytest.mark.parametrize("setting", [{"eps": 0}, {"eps": np.nan}, {"min_samples": 2.5}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        DBSCAN(**setting).fit([[0.0], [1.0]])


@pytest.mark.parametrize("method", ["DBSCAN", "VDBSCAN-2007", "AMD-DBSCAN"])
@pytest.mark.parametrize("family", ["multidensity_2d", "overlap_8d", "imbalanced_16d"])
def test_peeling_equals_repeated_scikit_learn(method, family):
    X = make_dataset(family, n=1500, seed=2)[0].astype(float)
    result = dispatch_baseline(method, X)
    expected = np.full(len(X), -1)
    for eps in result.metadata.get("eps_values") or [result.metadata["eps"]]:
        rest = np.flatnonzero(expected < 0)
        if len(rest) >= 5:
            # A radius may be one of the distances; the margin keeps rounding from losing it.
            found = cluster.DBSCAN(eps * (1 + 1e-12), algorithm="kd_tree").fit_predict(X[rest])
            expected[rest] = np.where(found < 0, -1, found + expected.max() + 1)
    np.testing.assert_array_equal(result.labels, expected)

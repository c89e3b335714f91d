"""The tree, cuts at other levels, and confidence."""

import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.metrics import adjusted_rand_score

from stratascan import StrataSCAN, score
from stratascan.core.errors import InputError
from stratascan.datasets import make_dataset

# Three pairs of groups: partners are near, and pairs are far apart.
TRUTH = np.arange(6).repeat(300)
X = np.random.default_rng(0).normal(np.c_[TRUTH // 2 * 40, TRUTH % 2 * 5.5], 1)


@pytest.fixture(scope="module")
def model():
    return StrataSCAN().fit(X)


def test_the_tree_nests_all_rows(model):
    tree = model.tree_
    assert len(tree.rows(tree.root)) == tree.sizes[-1] == len(X)
    for node in range(tree.root - 20, tree.root + 1):
        parts = [tree.rows(child) for child in tree.children[node - tree.n_leaves]]
        assert sorted(np.concatenate(parts)) == list(tree.rows(node))
        assert tree.sizes[node] == len(tree.rows(node))
    for label, node in enumerate(tree.cluster_nodes):
        assert np.mean(model.labels_[tree.rows(node)] == label) > 0.95
    assert tree.chances[-1] < 0.1 < 0.9 < np.median(tree.chances)


def test_a_coarser_cut_joins_partners_and_a_finer_one_splits_clusters(model):
    before = model.labels_.copy()
    assert score(TRUTH, before).target_f1 > 0.98
    assert score(TRUTH // 2, model.cut(3)).target_f1 > 0.98
    finer = model.cut(n_clusters=15)
    assert sum(np.bincount(TRUTH[finer == c]).max() for c in range(15)) > 0.98 * len(X)
    np.testing.assert_array_equal(model.labels_, before)


@pytest.mark.parametrize("count", [1, 2, 6, 9, 40])
@pytest.mark.parametrize("background", [True, False])
def test_a_cut_has_the_count_and_equals_the_setting(count, background):
    labels = StrataSCAN(background=background).fit(X).cut(count)
    told = StrataSCAN(n_clusters=count, background=background).fit(X)
    assert set(labels) - {-1} == set(range(count))
    assert told.n_clusters_ == len(told.confidence_) == count
    np.testing.assert_array_equal(told.labels_, labels)
    np.testing.assert_array_equal(told.predict(X[::-1]), labels[::-1])


def test_a_cut_at_fewer_merges_clusters_and_leaves_none_out(model):
    for count in range(1, 6):
        assert np.mean(model.cut(count) < 0) < 0.01


def test_a_cut_at_fewer_merges_even_a_small_cluster_that_lies_far_from_all():
    y = np.repeat(np.arange(5), [900, 700, 600, 500, 250])
    rows = np.random.default_rng(0).normal(size=(len(y), 5)) + 30 * np.eye(5)[y]
    assert np.mean(StrataSCAN(n_clusters=4).fit_predict(rows) < 0) < 0.01


@pytest.mark.parametrize("columns", [2, 8, 50])
@pytest.mark.parametrize(("near", "far"), [(25, 100), (25, 3000), (1000, 1e5)])
def test_of_groups_that_are_all_clearly_apart_a_cut_joins_the_nearest(columns, near, far):
    random = np.random.default_rng(0)
    ways = ortho_group.rvs(columns, random_state=0)[:2]
    rows = random.normal(np.c_[TRUTH // 2 * far, TRUTH % 2 * near] @ ways)
    assert adjusted_rand_score(TRUTH // 2, StrataSCAN(n_clusters=3).fit_predict(rows)) > 0.99


def test_a_count_and_a_least_size_both_hold():
    labels = StrataSCAN(n_clusters=9, min_cluster_size=90).fit_predict(X)
    assert np.bincount(labels + 1)[1:].min() >= 90
    assert labels.max() == 8


def test_impossible_cuts_are_refused(model):
    with pytest.raises(InputError, match=f"tree has {model.tree_.n_leaves} groups at most"):
        model.cut(len(X))
    with pytest.raises(InputError, match="n_clusters"):
        model.cut(0)


def test_a_model_with_other_clusters_predicts_them_and_leaves_the_first_alone(model):
    other = model.with_clusters(3)
    assert (other.n_clusters, other.n_clusters_, len(other.tree_.cluster_nodes)) == (3, 3, 3)
    np.testing.assert_array_equal(other.predict(X[::-1]), model.cut(3)[::-1])
    assert (model.n_clusters, model.predict(X[:-1]).max()) == (None, 5)


@pytest.mark.parametrize("count", [3, 9])
def test_a_loaded_model_is_cut_as_the_fitted_one_is_however_often_it_is_saved(count, tmp_path):
    rows, weights = np.vstack([X, X[:50], [[900, 900]]]), np.append(np.ones(len(X) + 50), 0)
    loaded = fitted = StrataSCAN().fit(rows, sample_weight=weights)
    for _ in range(2):
        loaded.save(tmp_path / "model.npz")
        loaded = StrataSCAN.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.confidence_, fitted.confidence_)
    np.testing.assert_array_equal(loaded.tree_.leaves, fitted.tree_.leaves)
    np.testing.assert_array_equal(loaded.cut(count), fitted.cut(count))
    np.testing.assert_array_equal(loaded.with_clusters(count).predict(rows), fitted.cut(count))


def test_sensitivity_moves_along_the_tree():
    counts = [StrataSCAN(sensitivity=s).fit(X).n_clusters_ for s in (0.02, 0.5, 1, 2, 50)]
    assert counts == sorted(counts)
    assert 0 < counts[0] < 6 < counts[-1]


def test_confidence_is_high_for_whole_groups_and_low_for_pieces(model):
    assert model.confidence_.min() > 0.9
    assert np.median(StrataSCAN(n_clusters=30).fit(X).confidence_) < 0.6


@pytest.mark.parametrize("family", ["moons_2d", "overlap_8d", "imbalanced_16d"])
def test_labels_turn_with_the_data(family):
    rows = make_dataset(family, n=8000, seed=5)[0].astype(float)
    moved = 37 * rows @ ortho_group.rvs(rows.shape[1], random_state=0) - 500
    assert adjusted_rand_score(*(StrataSCAN().fit_predict(data) for data in (rows, moved))) > 0.98

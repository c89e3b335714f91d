import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_samples

from stratascan import sharpen
from stratascan.core.errors import InputError

LINE, SIDES = np.array([[0], [1], [4], [6], [10]]), [0, 0, 0, 1, 1]
X, LABELS = make_blobs(500, 4, centers=5, cluster_std=4, random_state=0)


@pytest.mark.parametrize(
    ("method", "scores", "cutoffs", "removed"),
    [
        ("silhouette", [11 / 16, 5 / 7, 1 / 8, 1 / 13, 13 / 25], [1 / 8, 0.362], [[3], [2, 3]]),
        ("medoids", [10, np.inf, 2, 5 / 4, np.inf], [2, 6.8], [[3], [2, 3]]),
        ("Neighbours", [3, 3, 1, 1, 2], [1, 1.6], [[], [2, 3]]),
    ],
)
def test_worked_example(method, scores, cutoffs, removed):
    results = [sharpen(LINE, SIDES, threshold, method) for threshold in (0.25, 0.4)]
    np.testing.assert_allclose(results[0].scores[results[0].method], scores)
    np.testing.assert_allclose([result.cutoff for result in results], cutoffs)
    assert [np.flatnonzero(result.labels == -1).tolist() for result in results] == removed


@pytest.mark.parametrize("method", ["silhouette", "medoid"])
@pytest.mark.parametrize(("threshold", "count"), [(0, 0), (0.05, 25), (0.1, 50), (0.2, 100)])
def test_a_share_of_untied_scores_is_removed(method, threshold, count):
    assert len(sharpen(X, LABELS, threshold, method).removed) == count


def test_a_threshold_of_one_spares_only_the_representatives():
    assert sharpen(LINE, SIDES, 1, "medoid").labels.tolist() == [-1, 0, -1, -1, 1]


@given(seed=st.integers(0, 999), n=st.integers(12, 80), dimension=st.integers(1, 4))
def test_scores_equal_the_obvious_ones_with_ties_noise_and_singletons(seed, n, dimension):
    rng = np.random.default_rng(seed)
    points = rng.integers(5, size=(n, dimension))
    labels = np.array([9, *rng.integers(-1, 3, n - 1)])
    scores = sharpen(points, labels, also=["neighbor"]).scores
    np.testing.assert_allclose(scores["silhouette"], silhouette_samples(points, labels), atol=1e-12)
    distances = cdist(points, points) + np.diag(np.full(n, np.inf))
    strange = labels[np.argsort(distances, kind="stable")] != labels[:, None]
    np.testing.assert_array_equal(scores["neighbor"], strange.argmax(axis=1) + 1)


def test_rethresholding_equals_starting_again():
    first = pickle.loads(pickle.dumps(sharpen(X, LABELS, 0.5, also=["neighbors"])))
    for method in ("silhouette", "medoid", "neighbor"):
        expected = sharpen(X, LABELS, 0.3, method).labels
        np.testing.assert_array_equal(first.rethreshold(0.3, method).labels, expected)
    absolute = first.rethreshold(threshold_abs=0)
    np.testing.assert_array_equal(absolute.labels == -1, silhouette_samples(X, LABELS) < 0)


def test_ignored_noise_takes_no_part():
    noisy = np.where(np.arange(500) < 200, -1, LABELS)
    result = sharpen(X, noisy, noise="ignore")
    np.testing.assert_array_equal(result.labels[200:], sharpen(X[200:], LABELS[200:]).labels)
    assert (result.labels[:200] == -1).all()


def test_large_inputs_are_estimated_and_capped_whatever_the_threads():
    points, labels = make_blobs(6000, 8, centers=4, cluster_std=4, random_state=1)
    exact = sharpen(points, labels, also=["neighbor"])
    one, two = (
        sharpen(points, labels, also=["neighbor"], exact_up_to=0, n_jobs=jobs) for jobs in (1, 2)
    )
    assert exact.exact and not one.exact
    assert 0 < np.abs(one.scores["silhouette"] - exact.scores["silhouette"]).max() < 0.04
    np.testing.assert_array_equal(one.scores["neighbor"], np.minimum(exact.scores["neighbor"], 33))
    np.testing.assert_array_equal(one.scores["silhouette"], two.scores["silhouette"])


def test_one_cluster_has_its_size_as_neighbor_score():
    assert sharpen(LINE, [4] * 5, method="neighbor").scores["neighbor"].tolist() == [5] * 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sharpen(LINE, [0] * 5), "labels hold 1"),
        (lambda: sharpen(LINE, [-1] * 5, method="neighbor", noise="ignore"), "labels hold 0"),
        (lambda: sharpen(LINE, SIDES[1:]), "5 rows"),
        (lambda: sharpen(LINE, list("aabbb")), "whole numbers"),
        (lambda: sharpen(LINE, [0, 0, 1, 1, np.nan]), "whole numbers"),
        (lambda: sharpen(LINE, SIDES, 10), "threshold: should .*, not 10"),
        (lambda: sharpen(LINE, SIDES, np.nan), "threshold: should .*, not nan"),
        (lambda: sharpen(LINE, SIDES, method="siluette"), "Did you mean 'silhouette'"),
        (lambda: sharpen(LINE, SIDES).rethreshold(method="neighbor"), "also="),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()

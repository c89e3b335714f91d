import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from stratascan import registry
from stratascan.baselines import dispatch_baseline
from stratascan.core.errors import InputError
from stratascan.datasets import make_dataset
from stratascan.registry import build_method

COMPARATORS = [name for name in registry.COMPARATORS if name != "FlowSOM"]
WITHOUT_NOISE = ("kNN+Leiden", "X-shift", "DPC-kNN")
NORMAL = np.random.default_rng(0).normal(size=(120, 3))
SIDES = np.arange(120) % 2
TWO_BLOBS = NORMAL + 40 * np.eye(2, 3)[SIDES]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=COMPARATORS)
def name(request):
    if extra := registry.COMPARATORS[request.param].extra:
        pytest.importorskip(extra[0])
    return request.param


def labels_of(name, X, **settings):
    labels = dispatch_baseline(name, X, **settings).labels
    assert (labels.shape, labels.dtype) == ((len(X),), np.int64)
    assert set(labels) - {-1} == set(range(labels.max() + 1))
    return labels


@pytest.mark.parametrize("rows", [1, 2, 3, 4])
def test_fewer_rows_than_a_core_needs_are_noise(name, rows):
    noise = labels_of(name, NORMAL[:rows]) == -1
    assert noise.tolist() == [name not in WITHOUT_NOISE] * rows


@pytest.mark.parametrize("each", [12, 17, 60])
def test_small_far_groups_share_no_cluster(name, each):
    if name == "DPC-kNN":
        pytest.skip("Its rule never takes the last candidate for a centre, so two make one.")
    settings = {
        "AMD-DBSCAN": {"adaptive_rank": 4},
        "X-shift": {"k": 5},
        "OPTICS": {"min_cluster_size": 5, "max_eps_quantile": 1},
        "SNN-DBSCAN": {"k": 5, "eps": 3, "min_samples": 2},
        "HDBSCAN": {"min_cluster_size": 5},
    }
    labels = labels_of(name, TWO_BLOBS[: 2 * each], **settings.get(name, {}))
    assert labels.max() >= 0
    assert set(labels[::2]) & set(labels[1::2]) <= {-1}


@pytest.mark.parametrize("X", [np.ones((60, 3)), np.zeros((60, 12))], ids=["ones", "zeros"])
def test_equal_rows_are_not_told_apart(name, X):
    assert len(set(labels_of(name, X))) == 1


def test_copies_stay_together(name):
    labels = labels_of(name, NORMAL[:4].repeat(50, axis=0))
    assert (labels.reshape(4, 50) == labels[::50, None]).all()


@pytest.mark.parametrize("columns", [1, 3])
def test_a_column_of_zeros_changes_nothing(name, columns):
    X = TWO_BLOBS[:, :columns]
    padded = np.insert(X, 1, 0, axis=1)
    np.testing.assert_array_equal(labels_of(name, X), labels_of(name, padded))


def test_integers_are_read_as_numbers(name):
    X = (TWO_BLOBS * 2).astype(int)
    np.testing.assert_array_equal(labels_of(name, X), labels_of(name, X.astype(float)))


@pytest.mark.parametrize(
    ("method", "profile", "settings"),
    [
        ("DBSCAN", "low_dim", {"min_samples": 5, "eps_multiplier": 0.7}),
        ("DBSCAN", "high_dim", {"eps_quantile": 0.05}),
        ("HDBSCAN", "low_dim", {"min_samples": 5, "min_cluster_size": 40}),
        ("HDBSCAN", "high_dim", {"min_cluster_size": 8}),
        ("OPTICS", "low_dim", {"min_cluster_size": 40, "xi": 0.1, "max_eps_quantile": 0.98}),
        ("OPTICS", "high_dim", {"min_cluster_size": 8, "xi": 0.03, "max_eps_quantile": 0.1}),
        ("VDBSCAN-2007", "low_dim", {"max_eps_values": 3, "knee_prominence": 0.03}),
        ("VDBSCAN-2007", "high_dim", {"max_eps_values": 7, "knee_prominence": 0.08}),
        ("kNN-DBSCAN", "low_dim", {"eps_quantile": 0.25}),
        ("kNN-DBSCAN", "high_dim", {"eps_quantile": 0.05}),
    ],
)
def test_a_profile_applies_and_records_the_articles_settings(method, profile, settings):
    X, _ = make_dataset("multidensity_2d", n=3000, seed=0)
    other = {"low_dim": "high_dim", "high_dim": "low_dim"}[profile]
    result = dispatch_baseline(method, X, profile)
    assert json.loads(json.dumps(result.metadata)).items() >= settings.items()
    np.testing.assert_array_equal(result.labels, labels_of(method, X, profile=other, **settings))
    assert adjusted_rand_score(result.labels, labels_of(method, X, profile=other)) < 1


@pytest.mark.parametrize(
    ("method", "settings", "change"),
    [
        ("SNN-DBSCAN", {"k": 20, "eps": 13, "min_samples": 5}, {"eps": 14}),
        (
            "AMD-DBSCAN",
            {"adaptive_rank": 27, "quantiles": [0.08, 0.55, 0.85]},
            {"quantiles": [0.1]},
        ),
        ("X-shift", {"k": 62, "merge_below": 2}, {"k": 30}),
    ],
)
def test_the_articles_settings_are_the_defaults(method, settings, change):
    X, _ = make_dataset("multidensity_2d", n=3000, seed=0)
    labels = labels_of(method, X)
    np.testing.assert_array_equal(labels, labels_of(method, X, **settings))
    assert adjusted_rand_score(labels, labels_of(method, X, **settings | change)) < 1


@pytest.mark.parametrize(("columns", "size"), [(2, 40), (3, 8)])
def test_the_columns_choose_the_profile(columns, size):
    assert dispatch_baseline("HDBSCAN", NORMAL[:, :columns]).metadata["min_cluster_size"] == size


@pytest.mark.parametrize(
    ("method", "profile", "settings", "message"),
    [
        ("hdbscn", "low_dim", {}, "Did you mean 'HDBSCAN'"),
        ("X-shift", "wide", {}, "profile must be"),
        ("OPTICS", "auto", {"xi": 2}, "xi: should be less than 1, not 2"),
        ("OPTICS", "auto", {"radius": 2}, "no setting 'radius'"),
        ("DBSCAN", "auto", {"eps": 1, "eps_quantile": 0.5}, "only one of"),
    ],
)
def test_mistakes_are_named(method, profile, settings, message):
    with pytest.raises(InputError, match=message):
        dispatch_baseline(method, NORMAL, profile, **settings)


@pytest.mark.parametrize(
    ("name", "X", "message"),
    [("DPC-kNN", [[0.0], [np.nan]], "NaN"), ("DPC-kNN", np.empty((0, 2)), "0 sample")],
)
def test_bad_data_is_refused(name, X, message):
    with pytest.raises(ValueError, match=message):
        build_method(name).fit(X)

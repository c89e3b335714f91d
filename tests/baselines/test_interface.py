import json

import numpy as np
import pytest

from stratascan.baselines import dispatch_baseline
from stratascan.core.errors import InputError
from stratascan.registry import METHODS, build_method

COMPARATORS = [
    name for name, method in METHODS.items() if ".baselines." in method.target and name != "FlowSOM"
]
NORMAL = np.random.default_rng(0).normal(size=(120, 3))
AWKWARD = {
    **{f"{n} rows": NORMAL[:n] for n in (1, 2, 3, 5, 6, 9, 17)},
    "all equal": np.ones((60, 3)),
    "all zero": np.zeros((60, 12)),
    "copies": NORMAL[:4].repeat(50, axis=0),
    "one column": NORMAL[:, :1],
    "constant column": NORMAL * [1, 0, 1],
    "integers": (NORMAL * 2).astype(int),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("name", COMPARATORS)
def test_awkward_input_gets_a_label_for_each_row(name, case):
    if METHODS[name].extra:
        pytest.importorskip(METHODS[name].extra[0])
    labels = build_method(name).fit_predict(AWKWARD[case])
    assert (labels.shape, labels.dtype) == ((len(AWKWARD[case]),), np.int64)
    assert labels.min() >= -1


@pytest.mark.parametrize(
    ("method", "profile", "expected"),
    [
        ("DBSCAN", "low_dim", {"min_samples": 5, "eps_multiplier": 0.7}),
        ("DBSCAN", "high_dim", {"eps_quantile": 0.05}),
        ("HDBSCAN", "low_dim", {"min_samples": 5, "min_cluster_size": 40}),
        ("HDBSCAN", "auto", {"min_cluster_size": 8}),
        ("OPTICS", "low_dim", {"min_cluster_size": 40, "xi": 0.1, "max_eps_quantile": 0.98}),
        ("OPTICS", "high_dim", {"min_cluster_size": 8, "xi": 0.03, "max_eps_quantile": 0.1}),
        ("SNN-DBSCAN", "low_dim", {"k": 20, "eps": 13, "min_samples": 5}),
        ("VDBSCAN-2007", "low_dim", {"max_eps_values": 3, "knee_prominence": 0.03}),
        ("VDBSCAN-2007", "high_dim", {"max_eps_values": 7, "knee_prominence": 0.08}),
        ("AMD-DBSCAN", "high_dim", {"adaptive_rank": 5, "n_density_levels": 3}),
        ("kNN-DBSCAN", "high_dim", {"k": 4, "eps_quantile": 0.05}),
        ("X-shift", "high_dim", {"density_k_including_self": 62, "n_size_including_self": 13}),
    ],
)
def test_the_articles_settings_are_recorded(method, profile, expected):
    metadata = json.loads(json.dumps(dispatch_baseline(method, NORMAL, profile).metadata))
    assert metadata.items() >= expected.items()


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

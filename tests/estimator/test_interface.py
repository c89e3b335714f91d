import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from stratascan import StrataSCAN, build_knn_graph, score
from stratascan.core.errors import InputError
from stratascan.datasets import make_dataset

X, y = make_dataset("multidensity_2d", n=6000, seed=1)
NEW, NEW_TRUTH = make_dataset("multidensity_2d", n=2000, seed=2)


@pytest.fixture(scope="module")
def model():
    return StrataSCAN().fit(X)


@parametrize_with_checks([StrataSCAN()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_fitted_attributes_agree(model):
    clustered = model.labels_ >= 0
    sizes = np.bincount(model.labels_[clustered])
    assert list(sizes) == sorted(sizes, reverse=True)
    assert len(sizes) == model.n_clusters_ == len(model.evidence_) == len(model.confidence_) == 6
    assert (model.evidence_ > 50).all()
    assert ((model.probabilities_ > 0) == clustered).all()
    assert model.probabilities_.max() <= 1
    assert clustered[model.core_sample_indices_].all()
    assert ((model.stratification_.groups < 2) == clustered).all()
    assert model.log_density_[clustered].mean() > model.log_density_[~clustered].mean() + 3


@pytest.mark.parametrize("family", ["rings_2d", "overlap_8d"])
def test_labels_depend_on_neither_row_order_nor_threads(family):
    rows = make_dataset(family, n=80_000, seed=3)[0]
    order = np.random.default_rng(0).permutation(len(rows))
    shuffled = StrataSCAN(n_jobs=3).fit_predict(rows[order])
    np.testing.assert_array_equal(shuffled, StrataSCAN(n_jobs=1).fit_predict(rows)[order])


@given(st.integers(1, 60), st.integers(1, 6), st.integers(1, 1000), st.booleans())
def test_any_small_input_gets_an_answer(count, columns, levels, background):
    rows = np.random.default_rng(levels).integers(levels, size=(count, columns))
    model = StrataSCAN(background=background).fit(rows)
    assert set(model.labels_) - {-1} == set(range(model.n_clusters_))
    assert background or model.labels_.min() == 0
    np.testing.assert_array_equal(model.predict(rows[::-1]), model.labels_[::-1])


def test_a_weight_counts_as_copies():
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = StrataSCAN().fit(X, sample_weight=weights)
    copied = StrataSCAN().fit(X.repeat(weights, axis=0))
    np.testing.assert_array_equal(weighted.labels_.repeat(weights), copied.labels_)
    assert score(y[weights == 0], weighted.labels_[weights == 0]).target_f1 > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [1e-50, 1e200])
def test_extreme_weights_stay_finite(weight):
    model = StrataSCAN().fit(X, sample_weight=np.where(np.arange(len(X)) % 50, 1, weight))
    assert np.isfinite(np.r_[model.confidence_, model.log_density_, model.probabilities_]).all()


def test_predict(model):
    assert score(NEW_TRUTH, model.predict(NEW)).target_f1 > 0.95
    np.testing.assert_array_equal(model.predict(X[:500]), model.labels_[:500])
    clean = StrataSCAN().fit(X[y >= 0])
    assert list(clean.predict([[8, 5], [500, 500]]) >= 0) == [True, False]


def test_subclusters_nest_in_clusters(model):
    for rows, labels in ((X, model.labels_), (NEW, model.predict(NEW))):
        parts = model.subclusters(rows)
        assert len(set(zip(parts, labels, strict=True))) == len(set(parts)) > 12
        assert ((parts < 0) == (labels < 0)).all()


@pytest.mark.parametrize("sensitivity", [1, 30])
@pytest.mark.parametrize("copies", [0, 50])
def test_a_fit_on_a_graph_equals_a_fit(sensitivity, copies):
    rows = np.r_[X, X[:20].repeat(copies, axis=0)]
    expected = StrataSCAN(sensitivity=sensitivity).fit_predict(rows)
    assert (expected.max() > 10) == (sensitivity > 1)
    for graph in (build_knn_graph(rows)[0], StrataSCAN().fit(rows).graph_):
        found = StrataSCAN(sensitivity=sensitivity).fit_predict_from_graph(graph, rows)
        np.testing.assert_array_equal(found, expected)


def test_min_cluster_size_and_background(model):
    sizes = np.bincount(StrataSCAN(min_cluster_size=260).fit_predict(X) + 1)[1:]
    assert 0 < len(sizes) < 6
    assert sizes.min() >= 260
    everywhere = StrataSCAN(background=False).fit(X)
    assert everywhere.labels_.min() == everywhere.predict(NEW * 100).min() == 0
    assert score(model.labels_, everywhere.labels_, unlabelled="drop").target_f1 == 1


def test_cosine_ignores_length():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=1000)
    rows = random.normal(size=(4, 20))[truth] + random.normal(0, 0.2, (1000, 20))
    labels = StrataSCAN(metric="cosine").fit_predict(rows * random.lognormal(0, 2, (1000, 1)))
    assert score(truth, labels).target_f1 > 0.99


def test_the_articles_extraction_needs_only_a_graph_and_a_dimension():
    model = StrataSCAN(extraction="article").fit(X)
    again = StrataSCAN(extraction="article").fit_from_graph(model.graph_, ambient_dimension=2)
    np.testing.assert_array_equal(again.labels_, model.labels_)
    assert not hasattr(model, "predict")
    with pytest.raises(InputError, match="ambient_dimension"):
        again.fit_from_graph(model.graph_)


def test_saved_and_pickled_models_label_alike(tmp_path):
    table, new = (pd.DataFrame(rows + 5e5, columns=["a", "b"]) for rows in (X * 1.0, NEW * 1.0))
    model = StrataSCAN().fit(table)
    model.save(tmp_path / "model.npz")
    for copy in (StrataSCAN.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(table), model.labels_)
        np.testing.assert_array_equal(copy.subclusters(new), model.subclusters(new))
        with pytest.raises(ValueError, match="feature names"):
            copy.predict(new[["b", "a"]])


def test_a_damaged_or_newer_model_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("not a model")
    with pytest.raises(InputError, match="damaged"):
        StrataSCAN.load(path)
    np.savez(path, description=json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        StrataSCAN.load(path)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, "NaN"), (np.inf, "infinity"), ("n/a", "not numeric"), (pd.Timestamp(0), "dates")],
)
def test_a_bad_value_names_its_column(value, cause):
    with pytest.raises(InputError, match=f"'CD4'.*{cause}"):
        StrataSCAN().fit(pd.DataFrame({"CD3": [1.0, 2.0], "CD4": [value, value]}))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sensitivity": 0}, "sensitivity: should be greater than 0"),
        ({"extraction": "valley"}, "'valleys' or 'article'"),
        ({"ambient_dimension": 2}, "would ignore ambient_dimension"),
        ({"extraction": "article", "background": False}, "would ignore background"),
        ({"extraction": "article", "gamma_config": {"max_itr": 1}}, "Did you mean 'max_iter'"),
    ],
)
def test_a_bad_setting_names_the_fix(parameters, message):
    with pytest.raises(InputError, match=message):
        StrataSCAN(**parameters).fit(X)


def test_the_articles_extraction_keeps_its_largest_clusters_if_told_a_count():
    whole = StrataSCAN(extraction="article").fit_predict(X)
    model = StrataSCAN(extraction="article", n_clusters=2).fit(X)
    sizes = [sorted(np.bincount(labels + 1)[1:]) for labels in (whole, model.labels_)]
    assert sizes[1] == sizes[0][-2:] != sizes[0]
    assert (model.labels_[model.core_sample_indices_] >= 0).all()

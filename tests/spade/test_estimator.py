import io
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from stratascan import SPADE, BaseStep, score
from stratascan.core.errors import InputError
from stratascan.spade import KNNDensity

X, Y = make_blobs(1500, centers=10 * np.eye(4), random_state=0)
FRAME = pd.DataFrame(X, columns=["CD3", "CD4", "CD8", "$\\x$"])


class Constant(BaseStep):
    def __init__(self, value=1.0):
        self.value = value

    def run(self, data, **ctx):
        return {"density": np.full(len(data), self.value), "columns": data.shape[1]}


def test_is_a_scikit_learn_estimator():
    check_estimator(SPADE(3, n_consensus=2), on_skip=None)


def test_grid_search_in_a_pipeline_finds_the_count():
    model = SPADE(transform=None, n_consensus=2, density_estimator=KNNDensity())
    grid = {"spade__n_clusters": [2, 4, 8], "spade__density_estimator__knn": [5, 10]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2).fit(X)
    assert search.best_params_["spade__n_clusters"] == 4
    assert adjusted_rand_score(Y, search.predict(X)) == 1


@pytest.mark.parametrize(
    ("transform", "function"),
    [("arcsinh", lambda x: np.arcsinh(x / 5)), ("log", lambda x: np.log1p(x.clip(0))), (None, abs)],
)
def test_result_describes_the_clusters_in_original_units(transform, function):
    frame = FRAME.abs()
    model = SPADE(12, transform=transform, cofactor=5).fit(frame)
    result, groups = model.result_, frame.groupby(model.labels_)
    assert nx.is_tree(result.tree_)
    assert len(result.tree_) == model.n_clusters_ == 12
    assert result.cluster_stats_["size"].tolist() == sorted(groups.size(), reverse=True)
    np.testing.assert_allclose(result.cluster_stats_["median_CD4"], groups["CD4"].median())
    assert len(result.down_idx) == 150
    np.testing.assert_allclose(result.X_down, function(frame.to_numpy()[result.down_idx]))
    np.testing.assert_array_equal(model.predict(frame), model.labels_)


def test_the_seed_decides_everything_and_threads_nothing():
    first, again, other = (
        SPADE(12, random_state=seed, n_jobs=jobs).fit(X) for seed, jobs in [(1, 1), (1, 2), (2, 1)]
    )
    np.testing.assert_array_equal(first.labels_, again.labels_)
    assert not np.array_equal(first.labels_, other.labels_)
    pictures = [io.BytesIO(), io.BytesIO()]
    for model, picture in zip((first, again), pictures, strict=True):
        model.result_.plot_tree().savefig(picture, format="raw")
    assert pictures[0].getvalue() == pictures[1].getvalue()


def test_a_rare_population_that_uniform_sampling_can_lose_is_always_kept():
    centres = np.vstack([8 * np.eye(5, 8), 8 * np.eye(1, 8) + 6 * np.eye(1, 8, 7)])
    f1 = []
    for seed in range(4):
        points, truth = make_blobs([1996] * 5 + [20], centers=centres, random_state=seed)
        for step in (None, Constant()):
            model = SPADE(10, downsample_target=0.02, density_estimator=step, n_consensus=3)
            f1.append(score((truth == 5) - 1, model.fit_predict(points)).target_f1)
    assert min(f1[::2]) > 0.5
    assert min(f1[1::2]) < 0.1


def test_each_density_step_gives_its_own_result():
    steps = ["knn", "kde", "adaptive-kde", "lof", "snn", Constant()]
    labels = [SPADE(12, density_estimator=step, n_consensus=1).fit_predict(X) for step in steps]
    assert all(adjusted_rand_score(*pair) < 1 for pair in combinations(labels, 2))


def test_markers_are_chosen_apart_for_density_and_clustering():
    model = SPADE(2, density_estimator=Constant(), density_features=["CD4", 2])
    result = model.set_params(cluster_features="CD3").fit(FRAME).result_
    assert result.density_info_["columns"] == 2
    assert adjusted_rand_score(Y == 0, result.labels_) == 1
    assert result.cluster_stats_.shape == (2, 5)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_auto_finds_the_count(count):
    points, _ = make_blobs(1000, centers=10 * np.eye(count, 7), random_state=0)
    model = SPADE("auto", max_clusters=15, n_consensus=3).fit(points)
    assert model.n_clusters_ == count
    assert list(model.result_.silhouette_curve_) == list(range(2, 16))


@pytest.mark.parametrize(("gap", "fewest", "most"), [(0, 0, 1), (6, 20, 20)])
def test_edge_tests_reject_only_across_a_gap(gap, fewest, most):
    rejected = 0
    for seed in range(20):
        points = np.random.default_rng(seed).normal(size=(800, 5))
        points[:400, 0] += gap
        edges = SPADE(2, n_consensus=1, edge_holdout=0.4).fit(points).result_.edge_stats_
        rejected += edges["p_adjusted"].item() <= 0.05
    assert fewest <= rejected <= most


def test_held_out_rows_take_no_part_in_the_fit():
    first = SPADE(8, edge_holdout=0.3).fit(X).result_
    held_out = np.isnan(first.density_info_["density"])
    second = SPADE(8, edge_holdout=0.3).fit(X + 5 * held_out[:, None]).result_
    assert held_out.sum() == 450
    np.testing.assert_array_equal(first.labels_[~held_out], second.labels_[~held_out])


def test_bootstrap_support_is_low_where_edges_compete():
    line = make_blobs(900, centers=[[0, 0], [10, 0], [20, 0]], random_state=0)[0]
    on_line, equidistant = (
        SPADE(count, edge_holdout=0.1).fit(points).result_.edge_stats_["bootstrap"].min()
        for count, points in [(3, line), (4, X)]
    )
    assert equidistant < on_line == 1


def test_consensus_runs_agree_more_than_single_runs():
    def agreement(runs):
        labels = [SPADE(10, n_consensus=runs, random_state=s).fit_predict(X) for s in range(6)]
        return np.mean([adjusted_rand_score(*pair) for pair in combinations(labels, 2)])

    assert agreement(10) > agreement(1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("count", [5, "auto"])
@pytest.mark.parametrize("distinct", [1, 3])
def test_there_are_no_more_clusters_than_distinct_rows(distinct, count):
    model = SPADE(count, edge_holdout=0.2).fit(X[:distinct].repeat(100, axis=0))
    assert model.n_clusters_ == len(model.result_.tree_) == distinct
    model.result_.plot_tree()


def test_pictures_show_a_markers_medians():
    result = SPADE(6).fit(FRAME).result_
    medians = result.cluster_stats_.iloc[:, -1]
    figure = result.plot_tree(color_by="$\\x$")
    figure.savefig(io.BytesIO())
    np.testing.assert_array_equal(figure.axes[0].collections[0].get_array(), medians)
    for mistake in ({"color_by": "CD5"}, {"backend": "tk"}):
        with pytest.raises(InputError, match=next(iter(mistake))):
            result.plot_tree(**mistake)
    pytest.importorskip("plotly")
    np.testing.assert_array_equal(
        result.plot_tree(3, backend="plotly").data[-1].marker.color, medians
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 2000}, "more than the rows"),
        ({"n_clusters": "many"}, "n_clusters: should .*, not 'many'"),
        ({"downsample_target": 0}, "downsample_target: should .*, not 0"),
        ({"transform": "logicle"}, "transform: should .*, not 'logicle'"),
        ({"knn": 0}, "knn: should .*, not 0"),
        ({"n_micro": 3}, "too few"),
        ({"density_features": ["cd4"]}, "Did you mean 'CD4'"),
        ({"cluster_features": []}, "at least one"),
        ({"density_estimator": "histogram"}, "must be a BaseStep"),
        ({"density_estimator": Constant(0.0)}, "Constant.run must return"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        SPADE(**settings).fit(FRAME)

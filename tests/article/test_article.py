import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, sparse, special
from sklearn.neighbors import NearestNeighbors

from stratascan.article import OptimizationStrictCoreConfig, extract
from stratascan.article.growth import attach_borders, grow
from stratascan.article.links import Links
from stratascan.article.recovery import contrast_evidence, window_p_values
from stratascan.core.errors import InputError
from stratascan.datasets import make_dataset
from stratascan.neighbors import KNNGraph
from stratascan.scoring import score


def exact_graph(X, k=32):
    distances, indices = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()
    return KNNGraph(indices, distances)


@pytest.fixture(scope="module")
def quick_start():
    rng = np.random.default_rng(42)
    blobs = [rng.normal(centre, 0.25, (160, 4)) for centre in (-3, 3)]
    return np.vstack([*blobs, rng.uniform(-8, 8, (180, 4))]).astype(np.float32)


def test_published_quick_start(quick_start):
    result = extract(exact_graph(quick_start), 4)
    assert result.profile["mdl_gamma_selected_components"] == 15
    assert result.stratification.background_group == 6
    assert result.core_mask.sum() == 228
    assert sorted(np.bincount(result.labels + 1)) == [142, 145, 213]


@pytest.mark.parametrize(
    ("family", "seed", "order", "signal", "clusters", "f1", "refitted"),
    [
        ("multidensity_2d", 211, 12, 5, 12, 0.882, False),
        ("rings_2d", 227, 13, 4, 10, 0.596, False),
        ("overlapping_density_16d", 223, 24, 1, 3, 0.197, False),
        ("imbalanced_16d", 227, 22, 5, 16, 0.968, True),
    ],
)
def test_published_check_values(family, seed, order, signal, clusters, f1, refitted):
    X, y = make_dataset(family, seed=seed)
    result = extract(exact_graph(X), X.shape[1])
    assert result.profile["mdl_gamma_selected_components"] == order
    assert result.profile["mdl_gamma_signal_components"] == signal
    assert ("mdl_gamma_ambiguity_confirmation" in result.profile) == refitted
    scores = score(y, result.labels)
    assert (scores.n_clusters, scores.target_f1) == (clusters, pytest.approx(f1, abs=5e-4))


def test_single_layer_and_recovery_switches():
    X, y = make_dataset("multidensity_2d", seed=211)
    graph = exact_graph(X)
    assert len(extract(graph, 2).profile["optimization_background_events"]) == 2
    config = OptimizationStrictCoreConfig(signal_strata="single_layer", background_recovery=False)
    result = extract(graph, 2, optimization_config=config)
    assert set(result.stratification.groups) == {0, 1}
    assert result.profile["optimization_background_events"] == []
    assert score(y, result.labels).target_f1 > 0.98


@pytest.mark.filterwarnings("error")
def test_copies_raise_no_numerical_warning(quick_start):
    assert (extract(exact_graph(np.ones((50, 3))), 3).labels == -1).all()
    labels = extract(exact_graph(np.vstack([quick_start, quick_start[[0] * 40]])), 4).labels
    assert len(set(labels[500:])) == 1


def test_too_few_neighbours(quick_start):
    with pytest.raises(InputError, match="k >= 32"):
        extract(exact_graph(quick_start, k=10), 4)


@given(st.integers(8, 90), st.integers(0, 1000))
def test_nested_windows_equal_separate_searches(size, seed):
    source, target = np.random.default_rng(seed).integers(size, size=(2, 2 * size), dtype=np.int32)
    matrix = sparse.csr_array((np.ones(2 * size), (source, target)), shape=(size, size))
    expected = []
    for width in (width for width in (4, 8, 16, 32) if 2 * width <= size):
        windows = (matrix[a : a + width, a : a + width] for a in range(0, size, width))
        largest = [np.bincount(sparse.csgraph.connected_components(w)[1]).max() for w in windows]
        expected.append(np.mean(np.array(largest) >= largest[0]))
    assert window_p_values(Links(size, source, target, np.ones(2 * size)), 4).tolist() == expected


@pytest.mark.parametrize("ratio", [1.0, 0.4, 0.2])
def test_contrast_evidence_equals_its_integral(ratio):
    distances = np.tile([ratio] * 31 + [1.0], (6, 1))
    surprise = -6 * np.log(special.betainc(4, 28, ratio**2))
    integral, _ = integrate.quad(lambda t: t**6 * np.exp((1 - t) * surprise), 0, 1)
    assert contrast_evidence(distances, 2, 4) == pytest.approx(np.log(integral))


def test_a_bridge_is_shared_out_and_merges_nothing():
    graph = exact_graph(np.array([0, 1, 2, 3, 4, 5, 20, 21, 22, 23.5])[:, None], k=2)
    labels, radii = np.array([0, -1, -1, -1, -1, 1, -1, -1, -1, -1]), np.ones(10)
    grow(graph, np.array([1, 2, 3, 4, 6, 7]), radii, labels)
    attach_borders(graph.indices, graph.distances, labels >= 0, radii, 2, labels)
    assert labels.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import poisson

from stratascan.neighbors import NeighborIndex
from stratascan.valleys.cloud import make_cloud
from stratascan.valleys.dips import bottom, deepest_dip, sharpest_kink, shortfall


def cloud_of(X, weights=None):
    index = NeighborIndex(X)
    weights = np.ones(len(X)) if weights is None else weights[index.rows]
    return make_cloud(index.points, weights, index.point_graph(24), 1)


@pytest.mark.parametrize("weighted", [False, True])
def test_densities_equal_their_formula(weighted):
    random = np.random.default_rng(0)
    cloud = cloud_of(random.normal(size=(900, 3)), random.uniform(1, 2, 900) if weighted else None)
    logs = np.log(cloud.graph.distances.astype(float))
    log_weights = np.log(cloud.weights)
    around = (log_weights + log_weights[cloud.graph.indices].sum(axis=1)) / 25
    expected = around - cloud.dimension * logs[:, 12:].mean(axis=1)
    assert cloud.dimension == pytest.approx(1 / (logs[:, -1:] - logs[:, :-1]).mean(), rel=1e-4)
    np.testing.assert_allclose(cloud.density, expected - np.median(expected), atol=1e-3)


def test_dimension_is_intrinsic():
    random = np.random.default_rng(1)
    plane = random.random((3000, 2)) @ random.normal(size=(2, 30))
    assert cloud_of(plane).dimension == pytest.approx(2, abs=0.1)


def test_limits_and_steps_are_found():
    X = np.random.default_rng(2).normal(size=(2000, 3))
    X[:, 0], X[:, 2] = np.minimum(X[:, 0], 1), np.round(X[:, 2] * 4)
    cloud = cloud_of(X)
    assert [(column, side) for column, _, side in cloud.limits] == [(0, 1)]
    assert cloud.piled.sum() == (X[:, 0] == 1).sum()
    assert list(cloud.steps > 0) == [False, False, True]


@given(st.integers(0, 50), st.integers(1, 200), st.floats(0.1, 1))
def test_shortfall_is_a_poisson_likelihood_ratio(low, high, ratio):
    rates = np.linspace(0.01, 300, 60_000)
    bound = (poisson.logpmf(low, ratio * rates) + poisson.logpmf(high, rates)).max()
    free = poisson.logpmf(low, low) + poisson.logpmf(high, high)
    expected = free - bound if low < ratio * high else 0
    assert shortfall(np.array(low), np.array(high), ratio) == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 1000))
def test_deepest_dip_equals_a_search_of_all_windows(seed):
    random = np.random.default_rng(seed)
    values = np.r_[random.normal(size=150), random.normal(random.uniform(0, 6), size=60)]
    counts = np.bincount(((values - values.min()) / 0.25).astype(int))
    best = 0.0
    for width in (4, 6, 9, 13, 19, 28, 42):
        windows = np.convolve(counts, np.ones(width))
        for end in range(width, len(counts) - 1):
            side = min(windows[: end - width + 1].max(), windows[end + width :].max())
            best = max(best, shortfall(windows[end], side, 0.8))
    dip = deepest_dip(values, 1.0, 0.8)
    assert (dip.evidence if dip else 0) == pytest.approx(best)


def test_the_bottom_of_a_dip_lies_between_its_piles():
    random = np.random.default_rng(3)
    values = np.r_[random.normal(size=5000), random.normal(5, size=5000)]
    assert bottom(values, deepest_dip(values, 0.4, 0.8), 0.3) == pytest.approx(2.5, abs=0.2)


def test_a_shelf_has_a_kink_and_one_pile_has_none():
    random = np.random.default_rng(4)
    pile = random.normal(0, 0.2, 20_000)
    evidence, place = sharpest_kink(np.r_[pile, random.uniform(0, 3, 2000)], (0.4, 2), 0.6, 1)
    assert evidence > 20
    assert 0.4 < place < 0.9
    assert sharpest_kink(5 * pile, (0.4, 2), 0.6, 1)[0] < 3

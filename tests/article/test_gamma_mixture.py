import numpy as np
import pytest
from scipy import special, stats

from stratascan.article import gamma_mixture
from stratascan.article.gamma_kernels import balancing_slopes
from stratascan.article.gamma_mixture import MixtureFitter
from stratascan.article.gamma_strata import GammaMDLConfig, stratify
from stratascan.article.shells import shell_volumes
from stratascan.core.errors import InputError
from stratascan.neighbors import KNNGraph
from stratascan.neighbors.measures import median_dimension

RANKS = (4, 8, 16, 32)


def poisson_distances(rates, dimension=2):
    """Neighbour distances in a Poisson process with one rate for each row."""
    gaps = np.random.default_rng(0).exponential(size=(len(rates), 32))
    return (gaps.cumsum(axis=1) / np.asarray(rates)[:, None]) ** (1 / dimension)


@pytest.fixture(scope="module")
def distances():
    return poisson_distances([1] * 700 + [400] * 201 + [1200] * 100)


def test_e_step_equals_scipy_densities(distances):
    shells = shell_volumes(distances, 2, RANKS)
    fitter = MixtureFitter(shells, threads=1)
    mixture, log_likelihood = fitter.fit(fitter.cold_start(4), 1e-4, 300)
    each = stats.gamma.logpdf(shells.volumes.T, shells.shapes, scale=1 / mixture.rates[:, None])
    joint = np.log(mixture.weights)[:, None] + each.sum(axis=2)
    assert log_likelihood == pytest.approx(special.logsumexp(joint, axis=0).sum(), rel=1e-10)
    z = np.hstack(fitter.map_responsibilities(mixture, lambda z, _: z))
    np.testing.assert_allclose(z, special.softmax(joint, axis=0), rtol=1e-9, atol=1e-290)


def test_em_finds_the_rates_and_weights(distances):
    fitter = MixtureFitter(shell_volumes(distances, 2, RANKS), threads=1)
    two, _ = fitter.fit(fitter.cold_start(2, seed=1), 1e-8, 300)
    ten, _ = fitter.fit(fitter.cold_start(10), 1e-8, 300)
    assert two.weights == pytest.approx([0.3, 0.7], abs=0.01)
    assert ten.rates[0, -1] / two.rates[1, -1] == pytest.approx(1200, rel=0.1)
    assert two.slopes[1] == pytest.approx(0, abs=0.03)


def test_slopes_balance_the_masses_or_stop_at_the_bracket():
    offsets = np.array([-1.5, -0.5, 0.2, 0.8])
    masses = np.array([[1, 2, 3, 4.0], [1, 0, 0, 0]])
    slopes = balancing_slopes(masses, offsets)
    assert masses[0] * np.exp(slopes[0] * offsets) @ offsets == pytest.approx(0, abs=1e-10)
    assert slopes[1] == pytest.approx(20)


def test_strata_are_densest_first_at_any_thread_count(distances, monkeypatch):
    monkeypatch.setattr(gamma_mixture, "_POINTS_PER_TASK", 300)
    monkeypatch.setattr(gamma_mixture, "_POINTS_KEPT", 200)
    graph = KNNGraph(np.zeros(distances.shape), distances)
    one, two = (stratify(graph, 2, GammaMDLConfig(), threads) for threads in (1, 2))
    assert one.diagnostics == two.diagnostics
    assert np.mean(one.groups == np.repeat([2, 1, 0], [700, 201, 100])) > 0.99
    assert (one.evidence()[:700] < 0).all() and (one.evidence()[700:] > 0).all()


def test_dimension_estimate():
    distances = poisson_distances([1] * 2000, dimension=5)
    assert median_dimension(distances, np.arange(2000)) == pytest.approx(5, rel=0.04)
    assert median_dimension(np.zeros((3, 32)), np.arange(3)) == 1


@pytest.mark.parametrize(
    "settings",
    [{"ranks": (4, 8)}, {"ranks": (4, 4, 8, 9)}, {"max_components": 30}, {"max_iter": 0}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        GammaMDLConfig(**settings)

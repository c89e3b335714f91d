import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from stratascan import StrataSCAN
from stratascan.core.errors import InputError
from stratascan.datasets import make_dataset

X, _ = make_dataset("multidensity_2d", n=1500, seed=0)


def fit(rows, weights=None):
    return StrataSCAN(extraction="article").fit(rows, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:The article's extraction needs more")
@parametrize_with_checks([StrataSCAN(extraction="article")])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [1, 32])
def test_too_few_rows_for_a_density_are_background(count):
    with pytest.warns(UserWarning, match=f"more than 32 rows .* all {count} are background"):
        model = fit(X[:count])
    assert (model.labels_.tolist(), model.n_clusters_) == ([-1] * count, 0)


def test_a_weight_is_a_number_of_copies():
    copies = np.random.default_rng(0).integers(3, size=len(X))
    weighted, repeated = fit(X, copies), fit(X.repeat(copies, axis=0))
    firsts = (copies.cumsum() - copies)[copies > 0]
    assert weighted.n_clusters_ > 1
    np.testing.assert_array_equal(weighted.labels_[copies > 0], repeated.labels_[firsts])
    assert (weighted.labels_[copies == 0] == -1).all()
    assert weighted.graph_.n_samples == len(weighted.stratification_.groups) == len(X)


@pytest.mark.parametrize(("weight", "cause"), [(0.5, "row 0 has 0.5"), (1e12, "GiB of memory")])
def test_weights_that_cannot_be_copies_are_refused(weight, cause):
    with pytest.raises(InputError, match=cause):
        fit(X, np.full(len(X), weight))

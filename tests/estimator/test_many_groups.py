"""Groups that are more numerous, or a tinier share of the data, than the rules ever saw."""

import numpy as np
import pytest

from stratascan import StrataSCAN, score
from stratascan.datasets.problems import random_problem


def grid_of_groups(sizes, columns=2, background=0.0):
    """Gaussian groups at jittered sites that lie 20 widths apart, in even noise."""
    random, side = np.random.default_rng(0), int(np.ceil(len(sizes) ** (1 / columns)))
    sites = random.permutation(np.indices([side] * columns).reshape(columns, -1).T)[: len(sizes)]
    y = np.arange(len(sizes)).repeat(sizes)
    X = random.normal((20 * sites + random.uniform(-4, 4, sites.shape))[y])
    noise = random.uniform(-10, 20 * side - 10, (int(background * len(y)), columns))
    return np.vstack([X, noise]), np.append(y, np.full(len(noise), -1))


@pytest.mark.parametrize(
    ("sizes", "columns", "background"),
    [
        ([24] * 2500, 2, 0),
        ([25] * 900, 2, 0.5),
        ([20] * 1000, 3, 1),
        (8000 // np.arange(1, 401), 2, 0.2),
    ],
    ids=["alone", "in noise", "3-D", "sizes by Zipf's law"],
)
def test_hundreds_or_thousands_of_groups_are_found(sizes, columns, background):
    X, y = grid_of_groups(sizes, columns, background)
    model = StrataSCAN().fit(X)
    # With no noise between them, the first reading may find them all.
    assert model.profile_["close_reading"] or not background
    assert model.n_clusters_ == pytest.approx(len(sizes), rel=0.03)
    assert score(y, model.labels_).target_f1 > 0.93


@pytest.mark.parametrize(("groups", "background"), [(60, 0), (25, 0.3)])
def test_dozens_of_small_groups_are_found_beside_a_giant(groups, background):
    X, y = grid_of_groups([20] * groups, background=background)
    giant = np.random.default_rng(1).normal(-60, 5, (60_000, 2))
    model = StrataSCAN().fit(np.vstack([X, giant]))
    assert model.profile_["close_reading"]
    # A few strays in a background may pass for one more.
    assert groups + 1 <= model.n_clusters_ <= groups + 1 + bool(background)
    assert score(np.append(y, np.full(len(giant), groups)), model.labels_).target_f1 > 0.95


def test_thousands_of_repeated_measurements_are_not_as_many_groups():
    random = np.random.default_rng(0)
    X, y = grid_of_groups([500] * 3)
    model = StrataSCAN().fit(random.normal(X.repeat(12, axis=0), 1e-4))
    assert not model.profile_["close_reading"]
    assert score(y.repeat(12), model.labels_).target_f1 > 0.95


@pytest.mark.parametrize("number", [1983, 2529])
def test_bunches_of_near_copies_get_no_close_reading(number):
    X, _ = random_problem([2027, 1009, 1, number])[1]
    assert not StrataSCAN().fit(X).profile_["close_reading"]


def test_a_saved_model_of_many_groups_is_cut_as_the_fit_is(tmp_path):
    model = StrataSCAN().fit(grid_of_groups([25] * 900, background=0.5)[0])
    model.save(tmp_path / "model.npz")
    assert model.profile_["close_reading"]
    assert score(model.cut(880), StrataSCAN.load(tmp_path / "model.npz").cut(880)).ari > 0.999


@pytest.mark.parametrize(("groups", "size", "spread"), [(1600, 30, 1), (2000, 8, 1.5)])
def test_thousands_of_identities_are_found_among_embeddings(groups, size, spread):
    random, y = np.random.default_rng(0), np.arange(groups).repeat(size)
    X = random.normal(random.normal(0, spread, (groups, 128))[y]).astype(np.float32)
    assert score(y, StrataSCAN().fit_predict(X)).target_f1 > 0.97

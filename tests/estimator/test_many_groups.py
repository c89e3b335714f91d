"""Fields of more groups than the rules ever saw at once."""

import numpy as np
import pytest

from stratascan import StrataSCAN, score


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
        ([20] * 2500, 2, 0),
        ([25] * 900, 2, 0.5),
        ([20] * 1000, 3, 1),
        (8000 // np.arange(1, 401), 2, 0.2),
    ],
    ids=["alone", "in noise", "3-D", "sizes by Zipf's law"],
)
def test_hundreds_or_thousands_of_groups_are_found(sizes, columns, background):
    X, y = grid_of_groups(sizes, columns, background)
    model = StrataSCAN().fit(X)
    assert model.profile_["windows"] > 1
    assert model.n_clusters_ == pytest.approx(len(sizes), rel=0.02)
    assert score(y, model.labels_).target_f1 > 0.93


def test_thousands_of_repeated_measurements_are_not_as_many_groups():
    random = np.random.default_rng(0)
    X, y = grid_of_groups([500] * 3)
    model = StrataSCAN().fit(random.normal(X.repeat(12, axis=0), 1e-4))
    assert model.profile_["windows"] == 1
    assert score(y.repeat(12), model.labels_).target_f1 > 0.95


def test_a_saved_model_of_many_groups_is_cut_as_the_fit_is(tmp_path):
    model = StrataSCAN().fit(grid_of_groups([25] * 400, background=0.5)[0])
    model.save(tmp_path / "model.npz")
    assert model.profile_["windows"] > 1
    assert score(model.cut(390), StrataSCAN.load(tmp_path / "model.npz").cut(390)).ari > 0.999


@pytest.mark.parametrize(("groups", "size", "spread"), [(1600, 30, 1), (2000, 8, 1.5)])
def test_thousands_of_identities_are_found_among_embeddings(groups, size, spread):
    random, y = np.random.default_rng(0), np.arange(groups).repeat(size)
    X = random.normal(random.normal(0, spread, (groups, 128))[y]).astype(np.float32)
    assert score(y, StrataSCAN().fit_predict(X)).target_f1 > 0.97

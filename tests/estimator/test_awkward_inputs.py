"""Ordinary but awkward inputs, whose right groups are beyond dispute."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from stratascan import StrataSCAN, score


def blobs(random, columns=2, size=400, noise=40):
    y = np.r_[np.arange(3).repeat(size), np.full(noise, -1)]
    X = random.normal(size=(len(y), columns)) + 16.0 * (y[:, None] + np.arange(columns)) % 48
    X[y < 0] = random.uniform(-10, 42, (noise, columns))
    return X, y


def changed(change, **options):
    def case(random):
        X, y = blobs(random, **options)
        return change(X), y

    return case


def with_rows(rows, label, **options):
    def case(random):
        X, y = blobs(random, **options)
        return np.r_[X, rows], np.r_[y, [label] * len(rows)]

    return case


def repeated(pick):
    def case(random):
        X, y = blobs(random)
        rows = pick(random, len(y))
        return X[rows], y[rows]

    return case


def mostly_zero_markers(random):
    y = np.arange(3).repeat(500)
    off = random.exponential(2, (len(y), 6)) * (random.random((len(y), 6)) < 0.25)
    on = random.lognormal(5.5, 0.3, off.shape)
    return np.arcsinh(np.where(np.arange(6) % 3 == y[:, None], on, off) / 5), y


def whole_counts(random):
    y = np.arange(4).repeat(800)
    rates = np.where(np.arange(8) // 2 == y[:, None], random.lognormal(5, 0.3, (len(y), 8)), 0.4)
    return np.arcsinh(random.poisson(rates) / 5), y


def one_coarse_column(random):
    y = np.arange(2).repeat(4000)
    X = random.normal(size=(len(y), 2)) + 10 * y[:, None]
    return np.c_[np.round(2 * X[:, 0]), 2 * X[:, 1]], y


def groups_at_four_settings(random):
    y = np.arange(4).repeat(400)
    return np.c_[50 * y, random.normal(size=(len(y), 2))], y


def topics_and_an_empty_text(random):
    y = np.r_[np.arange(3).repeat(180), -1]
    counts = random.poisson(0.25 * (np.arange(240) // 80 == y[:, None]))
    return TfidfTransformer().fit_transform(counts).toarray(), y


def two_handfuls_and_an_outlier(random):
    y = np.r_[np.arange(2).repeat(11), -1]
    centres, widths = np.array([[0, 0], [10, 5], [200, -90]]), np.array([0.6, 0.25, 0])
    return random.normal(centres[y], widths[y, None]), y


def many_small_identities(random):
    y = np.arange(80).repeat(10)
    return normalize(random.normal(random.normal(size=(80, 96))[y], 0.35)), y


def nothing_but_copies(random):
    y = np.arange(25).repeat(random.integers(30, 150, 25))
    return normalize(random.normal(size=(25, 48)))[y], y


def even_discs_of_unlike_density(random):
    y = np.arange(3).repeat(250)
    discs = normalize(random.normal(size=(len(y), 2))) * random.random((len(y), 1)) ** 0.5
    return discs * 5.0 ** y[:, None] + [200, 0] * y[:, None], y


def spots_in_even_noise(random):
    y = np.r_[np.arange(16).repeat(20), np.full(200, -1)]
    X = random.normal(np.c_[y % 4, y // 4], 0.025)
    X[y < 0] = random.uniform(-0.5, 3.5, (200, 2))
    return X, y


CASES = {
    "plain": blobs,
    "no noise": changed(np.asarray, noise=0),
    "forty rows": changed(np.asarray, size=14, noise=0),
    "one column": changed(np.asarray, columns=1, noise=20),
    "200 columns": changed(np.asarray, columns=200),
    "wide unit vectors": changed(lambda X: normalize(X - 16).astype("f4"), columns=600),
    "a plane in 40 columns": changed(lambda X: X @ np.linalg.qr(np.vander([*range(40)], 2))[0].T),
    "whole numbers": changed(lambda X: np.rint(2 * X).astype(int)),
    "saturated": changed(lambda X: np.minimum(X, [32, np.inf])),
    "constant column": changed(lambda X: np.c_[X, np.ones(len(X))]),
    "repeated columns": changed(lambda X: np.tile(X, 5)),
    "far from the origin": changed(lambda X: X + 1.7e9),
    "tiny": changed(lambda X: X * 1e-200, columns=8),
    "huge": changed(lambda X: X * 1e12, columns=8),
    "column-major": changed(np.asfortranarray),
    "a corrupt row": with_rows([[1e9, -1e9]], -1),
    "a spike in a group": with_rows([[0, 16]] * 250, 0),
    "a spike apart": with_rows([[-20] * 8] * 2500, 3, columns=8),
    "some copies": repeated(lambda _, count: np.r_[:count, np.arange(0, count, 123).repeat(9)]),
    "resampled": repeated(lambda random, count: random.integers(count, size=4 * count)),
} | {
    case.__name__: case
    for case in (
        mostly_zero_markers,
        whole_counts,
        one_coarse_column,
        groups_at_four_settings,
        topics_and_an_empty_text,
        two_handfuls_and_an_outlier,
        many_small_identities,
        nothing_but_copies,
        even_discs_of_unlike_density,
        spots_in_even_noise,
    )
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_the_groups_are_found(case, seed):
    X, y = CASES[case](np.random.default_rng(seed))
    found = score(y, StrataSCAN().fit_predict(X))
    assert (found.n_clusters, found.target_f1 >= 0.9) == (found.n_targets, True)


@pytest.mark.parametrize("seed", range(3))
def test_uneven_copies_leave_the_groups_whole(seed):
    # A much-copied row of noise may rightly or wrongly count as a group of its own.
    random = np.random.default_rng(seed)
    X, y = blobs(random)
    rows = np.arange(len(y)).repeat(random.geometric(0.1, len(y)))
    assert score(y[rows], StrataSCAN().fit_predict(X[rows])).target_f1 > 0.98

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from stratascan.datasets.problems import (
    KINDS,
    LAYERED,
    SCARCE,
    blobs,
    flaws,
    random_problem,
    subsets,
)
from stratascan.datasets.problems.draws import Problem, drawn_together, place_apart, with_variants

EVERY_KIND = LAYERED | SCARCE | KINDS


@pytest.mark.parametrize("kind", EVERY_KIND, ids=lambda kind: kind.__name__)
def test_every_kind_gives_finite_labelled_rows_at_its_least_size(kind):
    for seed in range(12):
        random = np.random.default_rng(seed)
        X, y = flaws.add_flaws(random, kind(random, EVERY_KIND[kind][1]))
        assert len(X) == len(y) and np.isfinite(X).all()
        assert (y.max() < 0) == (kind.__name__ == "only_noise")


def test_a_seed_fixes_a_problem_and_groups_are_numbered_from_zero():
    kinds = set()
    for seed in range(40):
        (kind, (X, y)), (_, again) = (random_problem(seed, n=300) for _ in range(2))
        np.testing.assert_array_equal(X, again.X)
        assert set(y) - {-1} == set(range(y.max() + 1))
        kinds.add(kind)
    assert len(kinds) > 8


def test_a_wide_background_may_get_rare_groups_that_stand_clear_of_it():
    random = np.random.default_rng(0)
    X = np.vstack([random.normal(-1, 0.01, (500, 2)), random.random((40_000, 2))])
    y = np.repeat([0, -1], [500, 40_000])
    X, y = flaws._rare_groups(random, Problem(X, y))
    assert y.max() > 0
    for group in range(1, y.max() + 1):
        rows = X[y == group]
        reach = np.median(np.linalg.norm(rows - rows.mean(axis=0), axis=1))
        inside = np.linalg.norm(X - rows.mean(axis=0), axis=1) < reach
        assert len(rows) <= 200 and np.mean(y[inside] == group) > 0.8


def test_spaced_rows_keep_their_distance():
    for seed in range(5):
        X, _ = blobs.spaced(np.random.default_rng(seed), 300)
        gaps = NearestNeighbors(n_neighbors=1).fit(X).kneighbors()[0]
        assert gaps.min() > 0.6 * np.median(gaps)


def test_groups_are_placed_as_far_apart_as_asked():
    random = np.random.default_rng(0)
    groups = [random.normal(size=(200, 2)) * random.uniform(0.3, 3, 2) for _ in range(12)]
    placed, separations = place_apart(random, groups, 2, 1.2), []
    for place, first in enumerate(placed):
        for second in placed[:place]:
            way = second.mean(axis=0) - first.mean(axis=0)
            separations.append(way @ way / ((first @ way).std() + (second @ way).std()))
    assert 2 <= min(separations) < 2.4


@pytest.mark.parametrize("strays", [0.05, 0.3])
def test_classes_are_drawn_together_until_they_touch(strays):
    random = np.random.default_rng(0)
    y = np.arange(10).repeat(100)
    centres, offsets = random.normal(size=(10, 20))[y], random.normal(size=(len(y), 20))
    X = drawn_together(random, centres, Problem(offsets, y), strays, (0.1, 0.7))
    neighbors = NearestNeighbors(n_neighbors=10).fit(X).kneighbors(return_distance=False)
    assert np.mean(y[neighbors] != y[:, None]) == pytest.approx(strays, rel=0.5)


def test_variants_lie_near_rows_of_their_class_and_keep_its_spread():
    random = np.random.default_rng(0)
    y = np.arange(4).repeat(200)
    X = random.normal(size=(len(y), 30)) + 10 * np.eye(30)[y]
    varied = with_variants(random, Problem(X, y), 0.6).X
    (before, _), (after, nearest) = (
        NearestNeighbors(n_neighbors=1).fit(rows).kneighbors() for rows in (X, varied)
    )
    assert np.median(after) < 0.8 * np.median(before)
    np.testing.assert_array_equal(y[nearest[:, 0]], y)
    assert varied[y == 0].std(axis=0).mean() == pytest.approx(1, abs=0.1)


def test_subsets_move_a_few_widths_out_of_their_group_and_nothing_else_moves():
    random = np.random.default_rng(0)
    before = Problem(random.normal(size=(3050, 4)), np.repeat([0, 1, -1], [2000, 50, 1000]))
    X, y = subsets.with_subsets(random, before, 10)
    assert y.max() == 4 and set(before.y[y > 1]) == {0}
    np.testing.assert_array_equal(X[y < 2], before.X[y < 2])
    assert all(2.5 < np.linalg.norm(X[y == group].mean(axis=0)) < 6 for group in (2, 3, 4))

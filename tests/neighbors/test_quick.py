"""The quick search of the default clustering, and the labelling that stops early."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stratascan.neighbors import NeighborIndex
from stratascan.neighbors.approximate.cells import _first_effort
from stratascan.neighbors.graph import recall_of
from stratascan.valleys.labeller import Labeller, per_row


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def halves(X, backend, reach=np.inf):
    """Two clusters that touch along a plane."""
    index = NeighborIndex(X, backend=backend, n_jobs=1)
    labels = (X[index.rows, 0] > 0).astype(np.int32)
    return Labeller(index, None, np.ones(len(X)), labels, np.full(2, reach))


def predict(labeller, X):
    return per_row(labeller.labels, labeller.stand_ins(X))


def test_a_quick_graph_of_20_000_points_is_nearly_exact():
    X = normal(20_000, 12) @ normal(12, 80, seed=1)
    index = NeighborIndex(X, n_jobs=1)
    found = index.point_graph(24, quick=True).distances[::100]
    truth = np.sort(cdist(index.points[::100], index.points))[:, 24:25]
    assert index.backend == "cells"
    assert np.mean(found <= truth * 1.00001) > 0.98


def test_a_large_quick_graph_scans_fewer_cells_and_ignores_threads_and_row_order():
    X = normal(150_000, 16)
    first, second = NeighborIndex(X, n_jobs=1), NeighborIndex(X[::-1], n_jobs=2)
    graph = first.point_graph(8, quick=True)
    np.testing.assert_array_equal(graph.indices, second.point_graph(8, quick=True).indices)
    assert first.partition.efforts[8, True].probes < 10
    assert first.recall > 0.7


@pytest.mark.parametrize(("rank", "is_easy"), [(3, True), (64, False)])
def test_a_large_wide_search_saves_effort_only_where_it_finds_nearly_all(rank, is_easy):
    index = NeighborIndex(normal(60_000, rank) @ normal(rank, 64, seed=1), n_jobs=1)
    found = index.point_graph(8, quick=True).distances[::600]
    assert (index.partition.efforts[8, True].gain == 2) == is_easy
    truth = np.sort(cdist(index.points[::600], index.points))[:, 8:9]
    assert (np.mean(found <= truth * 1.00001) > 0.95) == is_easy


@pytest.mark.parametrize(
    ("shape", "probes"), [((500_000, 16), 3), ((1_000_000, 16), 2), ((1_000_000, 384), 3)]
)
def test_only_very_many_narrow_points_scan_two_cells(shape, probes):
    local = np.sort(np.abs(normal(50, 24)))
    assert _first_effort(local, 24, shape, quick=True).probes == probes


def test_a_settled_query_stays_in_its_own_cell():
    index, new = NeighborIndex(normal(3000, 8), backend="cells"), normal(200, 8, seed=1)
    homes = index.partition.locate(index.project(new), 1)
    stopped = index.query(new, 4, settled=lambda points, _: points[:, -1] >= 0)
    cells = np.searchsorted(index.partition.bounds, stopped.indices, "right") - 1
    assert (cells == homes[:, None]).all()
    assert recall_of(index.query(new, 4, settled=lambda _, d: d < 0), index.query(new, 4)) == 1


def test_the_vote_of_three_matches_brute_force():
    X, new = normal(500, 3), normal(2000, 3, seed=1) * 1.5
    distances = cdist(new, X)
    nearest = np.argsort(distances)[:, :3]
    votes = X[nearest, 0] > 0
    winners = votes.sum(axis=1) >= 2
    lengths = np.take_along_axis(distances, nearest, 1)
    reached = np.where(votes == winners[:, None], lengths, np.inf).min(axis=1) <= 0.5
    np.testing.assert_array_equal(
        predict(halves(X, "exact", reach=0.5), new), np.where(reached, winners, -1)
    )


@pytest.mark.parametrize(("columns", "backend"), [(6, "cells"), (70, "cells"), (60, "auto")])
def test_stopping_early_changes_few_labels_and_none_of_a_fitted_row(columns, backend):
    X, new = np.split(normal(8000, 6) @ np.linalg.qr(normal(columns, 6))[0].T, [6000])
    labeller = halves(X, backend, reach=1.5)
    assert labeller.index.has_quick_queries
    assert np.mean(predict(labeller, new) == predict(replace(labeller, quick=False), new)) > 0.99
    np.testing.assert_array_equal(predict(labeller, X[1:]), X[1:, 0] > 0)
    assert predict(labeller, new[:5] + 99).tolist() == [-1] * 5


def test_an_exact_search_that_was_asked_for_stays_exact():
    X, new = np.split(normal(6100, 60), [6000])
    index = NeighborIndex(X, backend="exact")
    found = index.query(new, 1, settled=lambda _, gaps: gaps >= 0)
    np.testing.assert_array_equal(index.rows[found.indices[:, 0]], cdist(new, X).argmin(axis=1))


def test_only_a_model_of_format_1_searches_in_full():
    arrays = halves(normal(100, 2), "exact").to_arrays()
    assert Labeller.from_arrays(arrays, 1).quick
    del arrays["quick"]
    assert not Labeller.from_arrays(arrays, 1).quick

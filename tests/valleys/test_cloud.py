import numpy as np
import pytest

from stratascan.neighbors import NeighborIndex
from stratascan.valleys.cloud import FAR
from stratascan.valleys.space import dithered, structured_directions


def test_overlaps_count_common_neighbours_and_returned_links(cloud):
    links = cloud.links
    lists = [set(row[: links.overlaps.shape[1]]) for row in links.ends]
    for point in range(0, len(cloud), 7):
        ends = links.ends[point, : links.overlaps.shape[1]]
        expected = [len(lists[point] & lists[end]) + 128 * (point in lists[end]) for end in ends]
        assert links.overlaps[point].tolist() == expected


def test_levels_are_log_mean_distances(cloud_of):
    cloud = cloud_of(np.random.default_rng(0).normal(size=(500, 3)))
    radii = cloud.unit_length * np.exp(cloud.levels[:, FAR])
    np.testing.assert_allclose(radii, cloud.links.lengths[:, 11:].mean(axis=1), rtol=1e-5)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_the_dimension_is_intrinsic(cloud_of, dimension):
    random = np.random.default_rng(0)
    rows = random.random((4000, dimension)) @ np.linalg.qr(random.normal(size=(60, dimension)))[0].T
    assert cloud_of(rows).dimension == pytest.approx(dimension, rel=0.15)


def test_copies_raise_the_density(cloud_of):
    rows = np.random.default_rng(0).random((2000, 2))
    cloud = cloud_of(np.vstack([rows, *[rows[rows[:, 0] < 0.5]] * 3]))
    density, copied = cloud.log_density(), cloud.weights > cloud.weights.min()
    assert density[copied].mean() - density[~copied].mean() == pytest.approx(np.log(4), abs=0.15)


def test_only_a_stray_loses_trust(cloud_of):
    cloud = cloud_of(np.vstack([np.random.default_rng(0).random((300, 2)), [1e6, 0]]))
    stray = np.abs(cloud.view).sum(axis=1).argmax()
    assert cloud.trust[stray] < 1e-12
    assert np.delete(cloud.trust, stray).min() > 0.3


def turned(random, signal, noise):
    rows = np.hstack([signal, noise])
    turn = np.linalg.qr(random.normal(size=(rows.shape[1],) * 2))[0]
    return rows @ turn, turn[: signal.shape[1]]


def test_gaussian_noise_is_set_aside_in_any_orientation():
    random = np.random.default_rng(0)
    rows, plane = turned(random, random.uniform(-9, 9, (5000, 2)), random.normal(size=(5000, 8)))
    basis = structured_directions(rows, 1)
    np.testing.assert_allclose(np.linalg.svd(plane @ basis)[1], [1, 1], atol=1e-3)
    assert basis.shape == (10, 2)


@pytest.mark.parametrize("hidden", ["many groups", "dependence"])
def test_directions_that_only_look_gaussian_stay(hidden):
    random = np.random.default_rng(0)
    signal, noise = random.uniform(-9, 9, (5000, 2)), random.normal(size=(5000, 8))
    if hidden == "many groups":
        noise = noise[random.integers(2000, size=5000)] + 0.05 * noise[::-1]
    else:
        tiles = np.unique(np.floor(signal * 1.5), axis=0, return_inverse=True)[1]
        noise = 0.7 * (noise[tiles] + noise[::-1])
    assert structured_directions(turned(random, signal, noise)[0], 1) is None


@pytest.mark.parametrize("size", [1, 5])
def test_the_direction_of_a_rare_group_stays(size):
    random = np.random.default_rng(0)
    signal, noise = random.uniform(-9, 9, (5000, 2)), random.normal(size=(5000, 8))
    noise[:size, 0] += 10
    basis = structured_directions(np.hstack([signal, noise]), 1)
    assert basis is None or np.linalg.norm(basis[2]) > 0.7


@pytest.mark.parametrize(("step", "coarse"), [(0.5, True), (0.03, False)])
def test_only_coarse_rounding_is_dithered(step, coarse):
    rows = np.random.default_rng(0).uniform(-2, 2, (3000, 2))
    rows[:, 0] = np.round(rows[:, 0] / step) * step
    index = NeighborIndex(rows, n_jobs=1)
    spread = dithered(index.points, index.point_graph(24))
    assert (spread is not None) == coarse
    if coarse:
        moved = np.abs(spread - index.points).max(axis=0) * index.scale
        np.testing.assert_allclose(moved, [step / 2, 0], atol=0.01)

import numpy as np
import pytest

from stratascan.neighbors.ordering import WIDE, group_by, reorder, totals_by


@pytest.mark.parametrize(("size", "count"), [(0, 3), (1, 1), (1000, 5000), (200_000, 70)])
@pytest.mark.parametrize("threads", [1, 3])
def test_grouping_is_a_stable_sort(size, count, threads):
    keys = np.random.default_rng(0).integers(count, size=size)
    order, bounds = group_by(keys, count, threads)
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(bounds, np.searchsorted(keys[order], np.arange(count + 1)))


@pytest.mark.parametrize("key", [-1, 3])
def test_a_key_out_of_range_is_refused(key):
    with pytest.raises(ValueError, match="from 0 to 2"):
        group_by(np.array([0, key]), 3)


def test_totals_keep_the_background_last_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    labels, values = rng.integers(-1, 3, 200_000), rng.random(200_000)
    totals = totals_by(labels, 4, values)
    np.testing.assert_allclose(totals, [values[labels == n].sum() for n in (0, 1, 2, 3, -1)])
    np.testing.assert_array_equal(totals, totals_by(labels, 4, values, threads=3))


@pytest.mark.parametrize("kept", [1, 30, 99, 100])
@pytest.mark.parametrize("threads", [1, 3])
def test_reordering_in_place(kept, threads):
    rng = np.random.default_rng(kept)
    points, order = rng.random((100, 2 * WIDE + 5), np.float32), rng.permutation(100)[:kept]
    np.testing.assert_array_equal(reorder(points.copy(), order, threads), points[order])


@pytest.mark.parametrize("kind", ["shuffled", "reversed", "same", "shifted"])
def test_reordering_follows_long_and_short_cycles(kind):
    rng, rows = np.random.default_rng(0), np.arange(10_000)
    orders = {"shuffled": rng.permutation(rows), "reversed": rows[::-1], "same": rows}
    points, order = rng.random((len(rows), WIDE), np.float32), orders.get(kind, np.roll(rows, 1))
    np.testing.assert_array_equal(reorder(points.copy(), order, 3), points[order])

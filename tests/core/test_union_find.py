import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stratascan.core.union_find import components


@pytest.mark.parametrize("count", [1, 2, 5000, 150_000])
@pytest.mark.parametrize(("reach", "threads"), [(9, 1), (40_000, 3)])
def test_components_are_numbered_by_their_lowest_items(count, reach, threads):
    items = np.arange(count, dtype=np.int32)
    partners = (
        items + np.random.default_rng(0).integers(-reach, reach + 1, count, np.int32)
    ) % count
    links = coo_array((np.ones(count), (items, partners)), (count, count))
    np.testing.assert_array_equal(components(partners, threads), connected_components(links)[1])

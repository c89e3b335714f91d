import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stratascan.core.union_find import components


@pytest.mark.parametrize("count", [1, 2, 5000])
def test_components_are_numbered_by_their_lowest_items(count):
    items = np.arange(count, dtype=np.int32)
    partners = (items + np.random.default_rng(0).integers(-9, 10, count, np.int32)) % count
    links = coo_array((np.ones(count), (items, partners)), (count, count))
    np.testing.assert_array_equal(components(partners), connected_components(links)[1])

import numpy as np
import pytest
from scipy import sparse

from stratascan.geometry.components import COMPONENTS, find_components


def topics(rows, columns, rank, seed=0):
    """A sparse matrix of this rank, whose parts differ in strength by up to a thousand times."""
    rng = np.random.default_rng(seed)
    words = sparse.random_array((rank, columns), density=0.1, rng=rng)
    weights = sparse.random_array((rows, rank), density=0.1, rng=rng)
    return (weights @ sparse.diags_array(np.geomspace(1, 1000, rank)) @ words).tocsr()


@pytest.mark.parametrize("shape", [(900, 300), (200, 2000), (20, 400)])
def test_components_are_the_singular_vectors_on_either_side(shape):
    X = topics(*shape, rank=40)
    points = find_components(X).project(X)
    left, strengths, _ = np.linalg.svd(X.toarray(), full_matrices=False)
    kept = min(40, shape[0])
    assert points.shape == (shape[0], min(COMPONENTS, shape[0]))
    np.testing.assert_allclose(abs(points[:, :kept]), abs(left * strengths)[:, :kept], atol=0.02)
    np.testing.assert_allclose(points[:, kept:], 0, atol=0.02)


@pytest.mark.parametrize("shape", [(900, 300), (200, 2000)])
def test_components_depend_on_neither_threads_nor_row_order(shape):
    X = topics(*shape, rank=150)
    axes = find_components(X).axes
    np.testing.assert_array_equal(find_components(X, threads=3).axes, axes)
    np.testing.assert_allclose(find_components(X[::-1]).axes, axes, atol=1e-4)

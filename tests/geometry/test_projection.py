import numpy as np

from stratascan.geometry.projection import in_basis


def test_a_row_projects_alike_wherever_it_stands():
    random = np.random.default_rng(0)
    rows, basis = random.normal(size=(7, 21)).astype(np.float32), random.normal(size=(21, 5))
    chosen = random.integers(7, size=9000)
    projected = in_basis(np.asfortranarray(rows[chosen]), basis, threads=2)
    np.testing.assert_array_equal(projected, in_basis(rows, basis)[chosen])
    np.testing.assert_allclose(projected, rows[chosen] @ basis)

"""Projections whose rounding does not depend on a row's place, as that of BLAS does."""

from typing import Any

import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.jit import FAST, kernel
from stratascan.core.threads import map_blocks


def in_basis(X: Floats, basis: Floats | None, threads: int = 1) -> Floats:
    """``X @ basis``, in which the copies of a row stay copies; ``X`` if there is no basis."""
    if basis is None:
        return X
    directions, out = np.ascontiguousarray(basis.T), np.empty((len(X), basis.shape[1]))

    def work(start: int, stop: int) -> None:
        rows = np.ascontiguousarray(X[start:stop], np.float64)
        np.einsum("ij,kj->ik", rows, directions, out=out[start:stop])

    map_blocks(work, len(X), 4096, threads)
    return out


@kernel(fastmath={"contract"}, _nrt=False, no_cpython_wrapper=True)
def project(columns: Floats, first: int, size: int, direction: Floats, along: Floats) -> None:
    """``along[:size] = direction @ columns[:, first : first + size]``."""
    for place in range(size):
        along[place] = 0
    fours = len(direction) // 4 * 4
    for column in range(0, fours, 4):  # Four at a time, to read and write ``along`` less often.
        a, b = direction[column], direction[column + 1]
        c, d = direction[column + 2], direction[column + 3]
        w, x = columns[column, first:], columns[column + 1, first:]
        y, z = columns[column + 2, first:], columns[column + 3, first:]
        for place in range(size):
            along[place] = along[place] + a * w[place] + b * x[place] + c * y[place] + d * z[place]
    for column in range(fours, len(direction)):
        a, w = direction[column], columns[column, first:]
        for place in range(size):
            along[place] += a * w[place]


@kernel(fastmath=FAST, _nrt=False, no_cpython_wrapper=True)
def dot(first: Floats, second: Floats, size: int) -> Any:
    total = np.float32(0)
    for place in range(size):
        total += first[place] * second[place]
    return total

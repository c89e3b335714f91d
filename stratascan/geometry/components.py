"""A wide sparse matrix as its leading components: latent semantic analysis (Deerwester et al.
1990), by the randomised SVD of Halko, Martinsson and Tropp (2011)."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.core.arrays import Floats, Ints
from stratascan.core.jit import kernel
from stratascan.core.threads import map_blocks, serial_libraries
from stratascan.geometry.sphere import unit_rows

COMPONENTS = 128
WIDEST_DENSE = 256  # Up to here, the rows themselves take little more room than components.
_SPARE, _ROUNDS = 10, 4  # Further vectors, and rounds of subspace iteration.
_SLAB = 36  # Vectors that a thread multiplies at a time.


class Components(NamedTuple):
    """``axes`` has a row for each of ``columns``, which are those that hold any value."""

    columns: Ints
    axes: Floats
    by_direction: bool
    """Whether only a row's direction counts, so that its projection is put back to length 1."""

    def project(self, X: Any) -> Floats:
        points = (
            scipy.sparse.csr_array(X)[:, self.columns].astype(np.float32, copy=False) @ self.axes
        )
        return unit_rows(points) if self.by_direction else points


def find_components(
    X: Any, weights: Floats | None = None, *, cosine: bool = False, threads: int = 1
) -> Components:
    """Rows that all have length 1, as TF-IDF's do, are taken by direction under any metric."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import row_norms

    rows = scipy.sparse.csr_array(X, dtype=np.float32)
    if weights is not None:
        rows, weights = rows[weights > 0], weights[weights > 0]
    columns = np.unique(rows.indices) if rows.nnz else np.arange(1)
    rows = rows[:, columns]
    lengths = row_norms(rows)
    by_direction = cosine or np.allclose(lengths[lengths > 0], 1, atol=1e-3)
    if by_direction:
        rows = normalize(rows, copy=False)
    if weights is not None:
        rows = scipy.sparse.diags_array(np.sqrt(weights / weights.max()), dtype=np.float32) @ rows
    with serial_libraries():
        strengths, axes = _leading_axes(rows.astype(np.float64), COMPONENTS + 1, threads)
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    if len(axes) > COMPONENTS and strengths[-1] < 0.99 * strengths[0]:
        # Each component keeps only its variance above that of the first one left out, so that few
        # topics are not blurred by the components that many would need.
        excess = 1 - (strengths[-1] / strengths[:-1].clip(1e-30)) ** 2
        axes = axes[:-1] * np.sqrt(excess)[:, None]
    return Components(columns, np.ascontiguousarray(axes.T, np.float32), by_direction)


def _leading_axes(rows: Any, count: int, threads: int) -> tuple[Floats, Floats]:
    """The greatest singular values, and their right vectors. It iterates on the shorter side of the
    matrix: scikit-learn's routine spends most of its time on factoring the longer."""
    is_wide = rows.shape[0] < rows.shape[1]
    tall = rows.T.tocsr() if is_wide else rows

    def times_gram(vectors: Floats) -> Floats:
        def slab(start: int, stop: int) -> Floats:
            own = vectors[:, start:stop].copy()
            out = np.zeros_like(own)
            _add_gram_times(tall.indptr, tall.indices, tall.data, own, np.empty(stop - start), out)
            return out

        return np.hstack(map_blocks(slab, vectors.shape[1], _SLAB, threads))

    # The random start has a row for each column, so only rounding depends on the rows' order.
    start = np.random.RandomState(0).normal(size=(rows.shape[1], count + _SPARE))
    basis = rows @ start if is_wide else times_gram(start)
    for _ in range(_ROUNDS):
        basis = times_gram(scipy.linalg.lu(basis, permute_l=True, check_finite=False)[0])
    basis = scipy.linalg.qr(basis, mode="economic", check_finite=False)[0]
    squares, ways = np.linalg.eigh(basis.T @ times_gram(basis))
    squares, axes = squares[::-1][:count], basis @ ways[:, ::-1][:, :count]
    strengths = np.sqrt(np.where(squares > 1e-14 * squares[0], squares, 0))
    if is_wide:
        axes = tall @ (axes / np.where(strengths, strengths, np.inf))
    return strengths, axes.T


@kernel(_nrt=False, fastmath={"contract"})
def _add_gram_times(
    bounds: Ints, columns: Ints, values: Floats, vectors: Floats, image: Floats, out: Floats
) -> None:
    """``out += rows.T @ (rows @ vectors)``, in one pass over the sparse rows."""
    for row in range(len(bounds) - 1):
        for place in range(len(image)):
            image[place] = 0
        for entry in range(bounds[row], bounds[row + 1]):
            value, source = values[entry], vectors[columns[entry]]
            for place in range(len(image)):
                image[place] += value * source[place]
        for entry in range(bounds[row], bounds[row + 1]):
            value, target = values[entry], out[columns[entry]]
            for place in range(len(image)):
                target[place] += value * image[place]

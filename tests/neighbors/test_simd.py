import ctypes
import platform
from contextlib import contextmanager

import numpy as np
import pytest

from stratascan.neighbors import NeighborIndex

MXCSR, FLUSH_BITS = 7, 0x8040  # The register's place in glibc's fenv_t, and its FTZ and DAZ bits.


@contextmanager
def denormals_flushed():
    """What loading a library that was built with -ffast-math does to a thread."""
    libm, saved = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    flushing = type(saved)(*saved)
    flushing[MXCSR] |= FLUSH_BITS
    libm.fesetenv(flushing)
    try:
        assert np.float64(1e-300) * 1e-10 == 0
        yield
    finally:
        libm.fesetenv(saved)


@pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="needs x86-64 glibc"
)
@pytest.mark.parametrize("backend", ["exact", "cells"])
def test_a_row_finds_itself_when_denormals_are_flushed(backend):
    X = np.random.default_rng(0).normal(size=(2000, 6))
    index = NeighborIndex(X, backend=backend, n_jobs=1)
    usual = index.query(X, 5)
    with denormals_flushed():
        flushed = index.query(X, 5)
    np.testing.assert_array_equal(flushed.indices[:, 0], index.inverse)
    np.testing.assert_array_equal(flushed.indices, usual.indices)
    np.testing.assert_array_equal(flushed.distances, usual.distances)

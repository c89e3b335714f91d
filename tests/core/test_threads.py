from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from stratascan import StrataSCAN
from stratascan.core.threads import map_blocks, serial_libraries


@pytest.mark.parametrize("threads", [1, 2, 9])
def test_blocks_cover_the_range_in_order(threads):
    assert map_blocks(lambda *both: both, 10, 4, threads) == [(0, 4), (4, 8), (8, 10)]
    assert map_blocks(lambda *both: both, 0, 4, threads) == []


def test_the_error_is_that_of_the_first_block_and_no_more_start():
    second_failed, started = Event(), []

    def fail(start, _):
        started.append(start)
        if start == 0:
            assert second_failed.wait(60)
        second_failed.set()
        raise IndexError(start)

    with pytest.raises(IndexError, match="0"):
        map_blocks(fail, 100, 1, 2)
    assert sorted(started) == [0, 1]


def blas_threads():
    """Of the copies of OpenBLAS that NumPy and SciPy bring, which all threads share."""
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"]
    return {pool["filepath"]: pool["num_threads"] for pool in pools}


@pytest.fixture
def two_threads():
    if not blas_threads():
        pytest.skip("needs OpenBLAS")
    limit = threadpool_limits(2)
    with threadpool_limits(2):  # On leaving, it lets other threads set limits again.
        pass
    yield blas_threads()
    limit.restore_original_limits()


def test_the_limit_holds_until_the_last_thread_leaves(two_threads):
    entered, first_left = Event(), Event()

    def second():
        with serial_libraries():
            entered.set()
            assert first_left.wait(60)
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with serial_libraries():
            held = blas_threads()
            later = pool.submit(second)
            assert entered.wait(60)
        first_left.set()
        assert later.result() == held
    assert set(held.values()) == {1}
    assert blas_threads() == two_threads


@pytest.mark.parametrize("backend", ["auto", "brute"])
def test_fits_in_several_threads_leave_blas_as_it_was(two_threads, backend):
    X = np.random.default_rng(0).normal(size=(1500, 6))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: StrataSCAN(backend=backend).fit(X[:n]), range(400, 1500, 100)))
    assert blas_threads().items() >= two_threads.items()

"""Threading: serial kernels over fixed blocks, so results never depend on the thread count.

numba's own threading layers are avoided: none that ships everywhere is both fork- and thread-safe.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from stratascan.core.errors import InputError

Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: ``None`` and -1 mean all usable cores, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a non-zero integer or None, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


def map_blocks(
    work: Callable[[int, int], Result], total: int, block: int, threads: int
) -> list[Result]:
    """Call ``work(start, stop)`` on consecutive blocks of ``range(total)``; results keep order."""
    starts = range(0, total, block)
    stops = [min(start + block, total) for start in starts]
    if threads == 1 or len(starts) <= 1:
        return list(map(work, starts, stops))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, starts, stops))


def serial_libraries() -> AbstractContextManager[Any]:
    """Hold BLAS and OpenMP to one thread, so that their sums do not depend on the machine."""
    return _libraries().limit(limits=1)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()  # Finding them takes longer than a small fit.

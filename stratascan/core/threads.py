"""Threading: serial kernels over fixed blocks, so results never depend on the thread count.

numba's own threading layers are avoided: none that ships everywhere is both fork- and thread-safe.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral
from threading import Lock
from typing import Any

from joblib import cpu_count
from threadpoolctl import OpenBLASController, ThreadpoolController

from stratascan.core.errors import InputError

_POINTS_AT_ONCE = 16_384
_BRING_LIBRARIES = "scipy.linalg", "sklearn"  # Each has a BLAS or an OpenMP of its own.


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: ``None`` and -1 mean all usable cores, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a non-zero integer or None, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


def block_size(count: int, points: int) -> int:
    """How many of ``count`` items, which hold so many points in all, a thread takes at a time."""
    share = min(max(points // 8, _POINTS_AT_ONCE // 4), _POINTS_AT_ONCE)
    return share * count // max(points, 1) + 1


def map_blocks[Result](
    work: Callable[[int, int], Result], total: int, block: int, threads: int
) -> list[Result]:
    """Call ``work(start, stop)`` on consecutive blocks of ``range(total)``; results keep order.

    If any fail, the error is that of the first.
    """
    blocks = [(start, min(start + block, total)) for start in range(0, total, block)]
    if (helpers := min(threads, len(blocks)) - 1) < 1:
        return [work(*bounds) for bounds in blocks]
    waiting = deque(enumerate(blocks))
    results: list[Any] = [None] * len(blocks)
    errors: dict[int, Exception] = {}

    def take_turns() -> None:
        with suppress(IndexError):  # None is left.
            while True:
                place, bounds = waiting.popleft()
                try:
                    results[place] = work(*bounds)
                except Exception as error:
                    errors[place] = error
                    waiting.clear()

    # The caller works too, so a thread that is slow to start holds nothing up.
    with ThreadPoolExecutor(helpers) as pool:
        try:
            helping = [pool.submit(take_turns) for _ in range(helpers)]
            take_turns()
        finally:
            waiting.clear()  # After an interrupt, no other block starts.
    for helper in helping:
        helper.result()
    if errors:
        raise errors[min(errors)]
    return results


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, so that their sums do not depend on the machine."""
    with _libraries(process_wide=False).limit(limits=1), serial_blas:
        yield


class _SerialBlas:
    """Holds to one thread a BLAS whose limit is the whole process's. The first Python thread to
    enter sets the limit, and the last to leave lifts it.

    Enter it also around scikit-learn's brute-force search, which sets and restores the limit
    with no regard for other threads.
    """

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                with _in_control():
                    self._limit = _libraries(process_wide=True).limit(limits=1)
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                with _in_control():
                    self._limit.restore_original_limits()


serial_blas = _SerialBlas()


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl ignores every thread but the one that last took control of OpenBLAS."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


def _libraries(*, process_wide: bool) -> ThreadpoolController:
    return _found_libraries(process_wide, tuple(name in sys.modules for name in _BRING_LIBRARIES))


@cache  # Finding them takes longer than a small fit, so it is repeated only if there are more.
def _found_libraries(process_wide: bool, imported: tuple[bool, ...]) -> ThreadpoolController:
    loaded = ThreadpoolController()
    chosen = [pool["filepath"] for pool in loaded.info() if _is_process_wide(pool) == process_wide]
    return loaded.select(filepath=chosen)


def _is_process_wide(pool: dict[str, Any]) -> bool:
    """OpenMP, a BLAS that runs on it, and MKL keep a limit for each thread instead."""
    return not {pool["internal_api"], pool.get("threading_layer")} & {"openmp", "mkl"}

"""Running cells on the workers of a Dask scheduler.

Cells are placed here, not by Dask: its memory accounting does not see a task's child processes,
and a task that asks for resources no worker has would wait for ever.
"""

import logging
import threading
import time
from collections import Counter, deque
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import Any
from uuid import uuid4

from stratascan.core.errors import InputError
from stratascan.core.files import atomic_path
from stratascan.runner.cells import Cell, Job, Outcome, Record
from stratascan.runner.execution.dispatch import Room
from stratascan.runner.execution.local import LocalExecutor
from stratascan.runner.execution.processes import MIB
from stratascan.runner.execution.scheduler import Scheduler, distributed
from stratascan.runner.protocol.sources import Sources

MOST_ATTEMPTS = 3

_log = logging.getLogger("stratascan")


@dataclass(frozen=True)
class Worker:
    address: str
    folder: str  # Its own scratch folder, which also tells it from a restart at the same address.
    room: Room


class DaskExecutor:
    def __init__(self, address: str, cells: list[Cell], jobs: int | None, wait: float) -> None:
        self.address, self.jobs, self.wait = address, jobs or inf, wait
        self._run_id = uuid4().hex
        self._running: dict[Any, tuple[Job, Worker]] = {}
        self._orphans: deque[Job] = deque()  # Their workers died.
        self._attempts: Counter[str] = Counter()
        self._sent: set[tuple[Worker, str]] = set()
        self._scheduler = Scheduler(address)
        self._client = self._scheduler.client
        try:
            self._workers = self._live_workers()
            self._await_room(cells[0], any_size=True)
            for cell in cells:
                self._require_room(cell)
        except BaseException:
            self.close()
            raise

    def start(self, job: Job) -> bool:
        if not self._running:
            self._await_room(job.cell)
        return not self._orphans and self._place(job)

    def collect(self) -> list[tuple[Cell, Outcome]]:
        if self._running:
            with (
                self._scheduler.reaching(),
                self._client.as_current(),
                suppress(TimeoutError, CancelledError),
            ):
                distributed.wait(list(self._running), timeout=0.5, return_when="FIRST_COMPLETED")
        self._workers = self._live_workers()
        ended = []
        for future, (job, worker) in list(self._running.items()):
            if future.done() or worker not in self._workers:
                del self._running[future]
                if outcome := self._outcome(future, job, worker):
                    ended.append((job.cell, outcome))
        if self._orphans and not self._running and not ended:
            self._await_room(self._orphans[0].cell)
        while self._orphans and self._place(self._orphans[0]):
            self._orphans.popleft()
        return ended

    def close(self) -> None:
        self._scheduler.close()

    def _outcome(self, future: Any, job: Job, worker: Worker) -> Outcome | None:
        """The cell's outcome, or None if it was lost with its worker and gets another attempt."""
        try:
            if worker in self._workers and (outcome := future.result(timeout=60)):
                return outcome
        except distributed.KilledWorker, CancelledError, TimeoutError:
            pass
        except Exception as error:
            raise InputError(f"The worker at {worker.address} cannot run cells: {error}") from None
        finally:
            future.release()
        self._attempts[job.cell.key] += 1
        if self._attempts[job.cell.key] == MOST_ATTEMPTS:
            return Outcome(Record("error", f"{MOST_ATTEMPTS} workers died under it.", lost=True))
        _log.warning("The worker at %s is gone; %s runs again.", worker.address, job.cell)
        self._orphans.append(job)
        return None

    def _place(self, job: Job) -> bool:
        if len(self._running) >= self.jobs:
            return False
        for worker in self._workers:
            busy = [other.cell for other, host in self._running.values() if host == worker]
            if worker.room.holds([*busy, job.cell]) and self._send_data(job, worker):
                with self._scheduler.reaching():
                    future = self._client.submit(
                        _run_on_worker, job, self._run_id, workers=[worker.address], pure=False
                    )
                self._running[future] = job, worker
                return True
        return False

    def _send_data(self, job: Job, worker: Worker) -> bool:
        """Copy a prepared file to the worker, once. False if the worker has just died."""
        data = job.cell.data
        if not data.family and (worker, data.digest) not in self._sent:
            content = job.stored.read_bytes()
            try:
                self._client.run(_keep_data, job.stored.name, content, workers=[worker.address])
            except OSError as error:
                if worker not in self._live_workers():
                    return False
                raise InputError(f"Cannot copy data to {worker.address}: {error}") from None
            self._sent.add((worker, data.digest))
        return True

    def _live_workers(self) -> list[Worker]:
        return [
            Worker(
                address, w["local_directory"], Room(w["nthreads"], (w["memory_limit"] or inf) / MIB)
            )
            for address, w in self._scheduler.workers().items()
        ]

    def _await_room(self, cell: Cell, any_size: bool = False) -> None:
        deadline = time.monotonic() + self.wait
        while not any(any_size or worker.room.holds([cell]) for worker in self._workers):
            if time.monotonic() >= deadline:
                self._require_room(cell)
            time.sleep(0.2)
            self._workers = self._live_workers()

    def _require_room(self, cell: Cell) -> None:
        if not self._workers:
            raise InputError(
                f"The scheduler at {self.address} had no worker for {self.wait:g} s. "
                "Start one, or allow more time with --wait."
            )
        if not any(worker.room.holds([cell]) for worker in self._workers):
            largest = max((worker.room for worker in self._workers), key=lambda r: r.memory_mb)
            raise InputError(
                f"No worker is large enough for {cell}: it may use "
                f"{Room(cell.limits.threads, cell.limits.memory_mb)}, and the largest has "
                f"{largest}. Lower the protocol's limits, or raise --nthreads and --memory-limit."
            )


# What follows runs on the workers.

_of_thread = threading.local()


def _keep_data(name: str, content: bytes, dask_worker: Any) -> None:
    with atomic_path(Path(dask_worker.local_directory, name)) as path:
        path.write_bytes(content)


@lru_cache(maxsize=4)
def _sources(folder: Path, run_id: str) -> Sources:
    return Sources(folder)


def _run_on_worker(job: Job, run_id: str) -> Outcome | None:
    worker, cell, sources = distributed.get_worker(), job.cell, _sources(job.folder, run_id)
    same_data = not cell.data.family or sources.of_families() == cell.data.digest
    if sources.of_recipe(cell.recipe) != cell.code or not same_data:
        raise InputError(f"for {cell}, its source or library versions differ from the runner's.")
    executor = vars(_of_thread).pop("executor", None) or LocalExecutor(Room(inf, inf), jobs=1)
    executor.start(replace(job, stored=Path(worker.local_directory, job.stored.name)))
    task = worker.state.tasks[worker.get_current_task()]
    while not (ended := executor.collect()):
        if task.state == "cancelled" or worker.status.name != "running":
            executor.close()
            return None
    _of_thread.executor = executor
    return ended[0][1]

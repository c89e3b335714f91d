"""Running cells on this machine."""

import os
import pickle
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from stratascan.runner.cells import Cell, Job, Outcome, Record
from stratascan.runner.execution.dispatch import Room

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
# The runner's import path is passed as arguments: PYTHONPATH would reach external commands too.
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from stratascan.runner.execution.supervisor import serve; serve(int(sys.argv[1]))"
)


class Supervisor:
    """The handle of a supervisor process, which runs one cell at a time."""

    def __init__(self, threads: int) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-u", "-c", _START, str(os.getpid()), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            start_new_session=True,  # Outlives a killed runner long enough to clean up.
        )

    def run(self, job: Job) -> Outcome:
        try:
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            self.stop()
            return Outcome(Record("error", "The cell's supervisor was stopped.", lost=True))

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def close(self) -> None:
        self.stop()
        with suppress(OSError), self.process.stdout:
            self.process.stdin.close()


class LocalExecutor:
    """Runs up to ``jobs`` cells at once, as far as the room for their limits goes."""

    def __init__(self, room: Room, jobs: int | None = None) -> None:
        self.room, self.jobs = room, jobs or int(room.cores)
        self._threads = ThreadPoolExecutor(self.jobs)
        self._idle: dict[int, list[Supervisor]] = defaultdict(list)
        self._running: dict[Future[Outcome], tuple[Cell, Supervisor]] = {}

    def start(self, job: Job) -> bool:
        busy = [cell for cell, _ in self._running.values()]
        if busy and (len(busy) == self.jobs or not self.room.holds([*busy, job.cell])):
            return False
        threads = job.cell.limits.threads
        supervisor = self._idle[threads].pop() if self._idle[threads] else Supervisor(threads)
        self._running[self._threads.submit(supervisor.run, job)] = job.cell, supervisor
        return True

    def collect(self) -> list[tuple[Cell, Outcome]]:
        ended = []
        for future in wait(self._running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            cell, supervisor = self._running.pop(future)
            if supervisor.process.poll() is None:
                self._idle[cell.limits.threads].append(supervisor)
            else:
                supervisor.close()
            ended.append((cell, future.result()))
        return ended

    def close(self) -> None:
        supervisors = [supervisor for _, supervisor in self._running.values()]
        supervisors += [supervisor for idle in self._idle.values() for supervisor in idle]
        for supervisor in supervisors:
            supervisor.stop()
        self._threads.shutdown()
        for supervisor in supervisors:
            supervisor.close()

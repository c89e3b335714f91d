"""The parent of cells: it starts each as a process of its own, and holds it to its limits.

A supervisor imports the large libraries once. On Linux its cells are forks, which start with them
loaded. That is safe because a supervisor never fits anything, so no OpenMP pool exists in it.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from socket import gethostname
from tempfile import TemporaryDirectory
from typing import Any

import numba
import psutil

from stratascan.runner.cells import Job, Outcome, Record
from stratascan.runner.execution.clock import SETUP_SECONDS, Dial
from stratascan.runner.execution.command import describe_exit
from stratascan.runner.execution.processes import ProcessTree, claimed_cores, is_alive
from stratascan.runner.execution.worker import LOG, work
from stratascan.runner.protocol.schema import Limits

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
SAMPLE_SECONDS = 0.02
SAMPLES_PER_TREE_SEARCH = 10
LOG_BYTES = 2**20  # The end of a longer log is kept.


def serve(runner_pid: int) -> None:
    """Answer each job on standard input with its outcome, for as long as the runner lives."""
    runner = psutil.Process(runner_pid)
    signal.signal(signal.SIGTERM, _exit_once)
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if START_METHOD == "fork":
        import_module("sklearn.cluster")
        import_module("sklearn.datasets")
        numba.njit(lambda: None)()  # Sets up the compiler.
        gc.freeze()
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(jobs)
            try:
                outcome = supervise(job, runner)
            except OSError as error:  # Such as no room for the cell's scratch folder.
                outcome = Outcome(Record("error", f"The cell could not start: {error}", lost=True))
            pickle.dump(outcome, replies)
            replies.flush()


def _exit_once(*_: Any) -> None:
    """Unwind, so that the cell is ended and its files are removed."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()


def supervise(job: Job, runner: psutil.Process) -> Outcome:
    context: Any = multiprocessing.get_context(START_METHOD)
    dial = context.RawValue(Dial)
    answer, reply = context.Pipe(duplex=False)
    with (
        answer,
        TemporaryDirectory(prefix="stratascan-", ignore_cleanup_errors=True) as scratch,
        claimed_cores(job.cell.limits.threads) as cores,
    ):
        process = context.Process(target=work, args=(job, Path(scratch), cores, dial, reply))
        with reply:
            process.start()
        watch = _Watch(job, ProcessTree(process.pid), dial)
        try:
            outcome = watch.until_end(process, answer, runner)
        finally:
            watch.tree.kill()
            process.join()
        record = replace(outcome.record, host=gethostname(), pinned=bool(cores))
        return Outcome(record, outcome.labels, _tail(Path(scratch, LOG)))


class _Watch:
    """Samples a cell's time and memory."""

    def __init__(self, job: Job, tree: ProcessTree, dial: Dial) -> None:
        self.limits: Limits = job.cell.limits
        self.is_command = bool(job.cell.recipe.command)
        self.tree, self.dial = tree, dial
        self.started = time.monotonic()
        self.peak = 0.0

    def until_end(self, process: Any, answer: Any, runner: psutil.Process) -> Outcome:
        outcome = self._wait(process, answer, runner)
        record = outcome.record
        peak = max(self.peak, record.peak_rss_mib or 0)
        if record.status == "ok" and (excess := self._excess(peak)):  # A spike between samples.
            outcome, record = Outcome(excess), excess
        record = replace(
            record,
            seconds=self.dial.seconds(),
            setup_seconds=self._setup_seconds(),
            peak_rss_mib=peak or None,
        )
        return replace(outcome, record=record)

    def _wait(self, process: Any, answer: Any, runner: psutil.Process) -> Outcome:
        samples = 0
        while not answer.poll(SAMPLE_SECONDS) and process.is_alive():
            if samples < SAMPLES_PER_TREE_SEARCH or samples % SAMPLES_PER_TREE_SEARCH == 0:
                if not is_alive(runner):
                    sys.exit()
                self.tree.refresh()
            samples += 1
            # A command is not charged for the process that prepared its input.
            memory = self.tree.resident_mib(with_root=not self.is_command)
            excess = self._excess(memory)
            if self.dial.fitting or excess:
                self.peak = max(self.peak, memory)
            if excess:
                return Outcome(excess)
        with suppress(EOFError, OSError):
            if answer.poll():
                return answer.recv()
        process.join(1)
        return Outcome(Record("error", f"The process {describe_exit(process.exitcode or 0)}."))

    def _setup_seconds(self) -> float:
        return time.monotonic() - self.started - self.dial.seconds()

    def _excess(self, memory: float) -> Record | None:
        if memory > self.limits.memory_mb:
            return Record("memory_limit", f"Used more than {self.limits.memory_mb:,g} MiB.")
        if self.dial.seconds() > self.limits.timeout:
            return Record("timeout", f"Ran longer than {self.limits.timeout:,g} s.")
        if self._setup_seconds() > (allowance := max(SETUP_SECONDS, self.limits.timeout)):
            return Record("timeout", f"Spent over {allowance:,g} s loading and compiling.")
        return None


def _tail(log: Path) -> str:
    if not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LOG_BYTES))
        return file.read().decode(errors="replace")

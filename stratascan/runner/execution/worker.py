"""The process of one cell: load the data, fit on the clock, score, and report."""

import errno
import faulthandler
import os
import shutil
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from multiprocessing import parent_process
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from stratascan.core.arrays import BACKGROUND, Array
from stratascan.core.errors import InputError
from stratascan.registry import METHODS, build_method, configure
from stratascan.runner.cells import Job, Outcome, Record, score_both_ways
from stratascan.runner.execution.clock import Clock, Dial
from stratascan.runner.execution.command import Command
from stratascan.runner.execution.processes import ProcessTree, peak_memory_mib, reset_peak_memory

LOG = "log.txt"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # The machine's fault, not the method's.


def work(job: Job, scratch: Path, cores: list[int], dial: Dial, reply: Any) -> None:
    """Run one cell, in a process group of its own, and send its outcome to ``reply``."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if hasattr(os, "setsid"):
        os.setsid()
    if cores:
        os.sched_setaffinity(0, cores)
    Thread(target=_die_with_parent, args=[scratch], daemon=True).start()
    with (scratch / LOG).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    faulthandler.enable()
    try:
        outcome = _run(job, scratch, Clock(dial))
    except BaseException as error:
        with suppress(OSError):  # The log may be on the disk that is full.
            traceback.print_exc()
        outcome = Outcome(_failure(error))
    reply.send(outcome)


def _die_with_parent(scratch: Path) -> None:
    if parent := parent_process():
        parent.join()
        shutil.rmtree(scratch, ignore_errors=True)
        ProcessTree(os.getpid()).kill()


def _failure(error: BaseException) -> Record:
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Record(
        "memory_limit" if isinstance(error, MemoryError) else "error",
        " ".join(message.split())[:500].encode(errors="replace").decode(),
        lost=isinstance(error, OSError) and error.errno in _NO_ROOM,
    )


def _run(job: Job, scratch: Path, clock: Clock) -> Outcome:
    cell, recipe = job.cell, job.cell.recipe
    X, truth = cell.data.load(cell.n, cell.seed, job.stored)
    params = dict(recipe.params)
    if recipe.true_count_as:
        params[recipe.true_count_as] = len(np.unique(truth[truth != BACKGROUND]))

    reset_peak_memory()
    if recipe.command:
        labels = Command(job, params, X, scratch).labels(clock)
    else:
        estimator = _estimator(job, params)
        points = X if recipe.sharpen is None else X.copy()  # A method may change its input.
        with clock.timing():
            labels = _fit_labels(estimator, points)
    labels = _one_per_row(labels, len(X))
    if recipe.sharpen is not None:
        sharpen = import_module("stratascan.sharpening").sharpen
        with clock.timing():
            labels = sharpen(X, labels, n_jobs=cell.limits.threads, **recipe.sharpen).labels
    peak = None if recipe.command else peak_memory_mib()
    scores = score_both_ways(truth, labels)
    record = Record("ok", cpu_seconds=clock.cpu_seconds, peak_rss_mib=peak, scores=scores)
    return Outcome(record, labels.astype(np.min_scalar_type(-int(labels.max()) - 2)))


def _estimator(job: Job, params: dict[str, Any]) -> Any:
    recipe, seed, threads = job.cell.recipe, job.cell.seed, job.cell.limits.threads
    if recipe.method:
        if extra := METHODS[recipe.method].extra:
            import_module(extra[0])
        return build_method(recipe.method, params, seed=seed, threads=threads)
    module, _, name = str(recipe.estimator).rpartition(":")
    sys.dont_write_bytecode = True  # Bytecode would outlive an edit made within the same second.
    sys.path.insert(0, str((job.folder / module).parent))
    source = _import_file(job.folder / module) if module.endswith(".py") else import_module(module)
    return configure(getattr(source, name), params, seed, threads)


def _import_file(path: Path) -> Any:
    spec: Any = spec_from_file_location(path.stem, path)
    module = module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _fit_labels(estimator: Any, X: Array) -> Any:
    if hasattr(estimator, "fit_predict"):
        return estimator.fit_predict(X)
    estimator.fit(X)
    return estimator.labels_


def _one_per_row(labels: Any, n: int) -> Array:
    array = np.asarray(labels)
    if array.shape not in ((n,), (n, 1)):
        got = {0: f"{labels!r:.60}", 1: f"{array.size:,} labels"}.get(array.ndim, array.shape)
        raise InputError(f"The method returned {got} for {n:,} rows, not one label for each.")
    return array.ravel()

"""The clock of a cell. It stands still while the method imports modules or numba compiles.

A warm-up fit would double the cost of small cells and miss the kernels that only large inputs
reach. Stopping the clock needs no second fit and misses none.
"""

import builtins
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, c_bool, c_double
from threading import Lock
from typing import Any

from numba.core import event

SETUP_SECONDS = 600  # For all the work outside the clock, unless the timeout is longer.


class Dial(Structure):
    """The clock's face, in memory that the cell shares with its supervisor."""

    _fields_ = (
        ("zero", c_double),  # The time.monotonic() at which a running clock would have read 0.
        ("running", c_bool),
        ("fitting", c_bool),
        ("stopped_at", c_double),
    )

    def seconds(self) -> float:
        return time.monotonic() - self.zero if self.running else self.stopped_at


class Clock(event.Listener):
    def __init__(self, dial: Dial) -> None:
        self.dial = dial
        self.cpu_seconds = 0.0
        self._pauses = 1
        self._pid = os.getpid()
        self._lock = Lock()

    @contextmanager
    def timing(self) -> Iterator[None]:
        plain_import = builtins.__import__

        def paused_import(*arguments: Any, **options: Any) -> Any:
            self._pause(1)
            try:
                return plain_import(*arguments, **options)
            finally:
                self._pause(-1)

        # numba holds this lock both to compile a kernel and to load one from its cache.
        with event.install_listener("numba:compiler_lock", self):
            builtins.__import__ = paused_import
            self.dial.fitting = True
            self._pause(-1)
            try:
                yield
            finally:
                self._pause(1)
                self.dial.fitting = False
                builtins.__import__ = plain_import

    def correct(self, seconds: float, cpu_seconds: float | None = None) -> None:
        """Take the times that an external program measured around its own fit."""
        self.dial.stopped_at = seconds
        self.cpu_seconds = self.cpu_seconds if cpu_seconds is None else cpu_seconds

    def on_start(self, started: Any) -> None:
        self._pause(1)

    def on_end(self, ended: Any) -> None:
        self._pause(-1)

    def _pause(self, change: int) -> None:
        if os.getpid() != self._pid:  # A process that the method forked shares the dial.
            return
        with self._lock:
            self._pauses += change
            if self.dial.running:
                self.dial.stopped_at, self.dial.running = self.dial.seconds(), False
                self.cpu_seconds += _cpu_time()
            elif not self._pauses:
                self.cpu_seconds -= _cpu_time()
                self.dial.zero, self.dial.running = time.monotonic() - self.dial.stopped_at, True


def _cpu_time() -> float:
    """Of all threads, and of the child processes that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system

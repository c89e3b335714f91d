"""Measuring, pinning and ending processes. What needs Linux has a counterpart for elsewhere."""

import os
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

MIB = 2**20


class ProcessTree:
    """A process and its descendants, each remembered even after its parent has gone."""

    def __init__(self, pid: int) -> None:
        self.root = psutil.Process(pid)
        self.descendants: set[psutil.Process] = set()

    def refresh(self) -> None:
        self.descendants = {process for process in self.descendants if process.is_running()}
        with suppress(psutil.Error):
            self.descendants.update(self.root.children(recursive=True))

    def resident_mib(self, *, with_root: bool) -> float:
        total = 0
        for process in self.descendants | {self.root} if with_root else self.descendants:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / MIB

    def kill(self) -> None:
        self.refresh()
        for process in self.descendants:
            with suppress(psutil.Error):
                process.kill()
        if hasattr(os, "killpg"):  # Reaches the orphans that no look at the tree has met.
            with suppress(OSError):
                os.killpg(self.root.pid, signal.SIGKILL)
        with suppress(psutil.Error):
            self.root.kill()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def reset_peak_memory() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory_mib() -> float:
    """The kernel's own high-water mark on Linux. Elsewhere, sampling has to find the peak."""
    try:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    except OSError, IndexError:
        return psutil.Process().memory_info().rss / MIB


@contextmanager
def claimed_cores(count: int) -> Iterator[list[int]]:
    """Cores that no other cell on this machine holds; none if too few are free or pinnable."""
    if not hasattr(os, "sched_getaffinity"):
        yield []
        return
    current = psutil.Process().cpu_num()  # The system's own choice is likely an idle core.
    cores: list[int] = []
    with ExitStack() as claims:
        for core in sorted(os.sched_getaffinity(0), key=lambda core: core != current):
            if len(cores) < count:
                name = f"stratascan-{os.getuid()}-core-{core}.lock"
                with suppress(OSError):
                    claims.enter_context(FileLock(Path(tempfile.gettempdir(), name), timeout=0))
                    cores.append(core)
        yield cores if len(cores) == count else []

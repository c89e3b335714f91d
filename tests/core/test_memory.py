from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stratascan.core.errors import InputError
from stratascan.core.memory import available_memory, memory_limit
from stratascan.neighbors import NeighborIndex

GIB = 2**30
# Each has a limit of 4 GiB, of which 3.5 are in use, 0.5 of them for cached files.
SYSTEMS = {
    "container": {
        "/proc/self/cgroup": "0::/",
        "/sys/fs/cgroup/memory.max": 4 * GIB,
        "/sys/fs/cgroup/memory.current": 7 * GIB // 2,
        "/sys/fs/cgroup/memory.stat": f"anon {3 * GIB}\ninactive_file {GIB // 2}",
    },
    "step of a batch job": {
        "/proc/self/cgroup": "0::/job/step",
        "/sys/fs/cgroup/job/step/memory.max": "max",
        "/sys/fs/cgroup/job/memory.max": 4 * GIB,
        "/sys/fs/cgroup/job/memory.current": 7 * GIB // 2,
        "/sys/fs/cgroup/job/memory.stat": f"active_file {GIB // 2}",
    },
    "version 1, which hides its own path": {
        "/proc/self/cgroup": "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GIB,
        "/sys/fs/cgroup/memory/memory.usage_in_bytes": 7 * GIB // 2,
        "/sys/fs/cgroup/memory/memory.stat": f"total_inactive_file {GIB // 2}",
    },
}


@pytest.fixture
def files(monkeypatch):
    """The kernel's files, for a test to fill, on a machine with 32 of 64 GiB free."""
    contents, read_text = {}, Path.read_text

    def read(path, *args, **kwargs):
        if path.as_posix() in contents:
            return f"{contents[path.as_posix()]}\n"
        if path.as_posix().startswith(("/proc/self/cgroup", "/sys/fs/cgroup")):
            raise FileNotFoundError(path)
        return read_text(path, *args, **kwargs)

    monkeypatch.setattr(Path, "read_text", read)
    machine = SimpleNamespace(total=64 * GIB, available=32 * GIB)
    monkeypatch.setattr("psutil.virtual_memory", lambda: machine)
    monkeypatch.setattr("psutil.swap_memory", lambda: SimpleNamespace(free=8 * GIB))
    return contents


def test_without_control_groups_the_machine_decides(files):
    assert (memory_limit(), available_memory()) == (64 * GIB, 32 * GIB)
    assert available_memory(swap=True) == 40 * GIB


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_control_groups_limit_counts(files, system):
    files |= SYSTEMS[system]
    with pytest.raises(InputError, match=r"1,024 rows need about 2\.0 GiB of memory, but 1\.0"):
        NeighborIndex(np.eye(1024, 2), reserve=2**21)
    assert (memory_limit(), available_memory()) == (4 * GIB, GIB)

"""A run on a machine that is short of disk space or memory."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from stratascan.core import memory
from stratascan.core.errors import InputError
from stratascan.runner import provenance
from stratascan.runner.cells import Outcome, Record
from stratascan.runner.execution import local
from stratascan.runner.results import load_run
from stratascan.runner.run import Options, Runner

PROTOCOL = """
seeds: [1, 2, 3, 4, 5]
cases: [{family: moons_2d, n: 100}]
methods: [{estimator: "mine.py:halves"}]
"""


@pytest.fixture
def run(make_project, monkeypatch):
    """Runs the protocol on an executor that holds three cells, and ends one at a time."""

    class Executor:
        def __init__(self, room, jobs):
            start.room, start.seeds, self.running = room, [], []

        def start(self, job):
            if has_room := len(self.running) < 3:
                self.running.append(job.cell)
                start.seeds.append(job.cell.seed)
            return has_room

        def collect(self):
            return [(self.running.pop(0), Outcome(Record("timeout")))]

        def close(self):
            pass

    def start():
        return Runner(protocol, Options(out=start.folder)).run()

    protocol = make_project(PROTOCOL)
    start.folder = protocol.with_name("out")
    monkeypatch.setattr(local, "LocalExecutor", Executor)
    return start


def fill_disk(monkeypatch, is_full):
    """Makes the writing of each file of a cell fail if ``is_full`` says so, given its name."""
    rename = Path.replace

    def replace(temporary, path):
        if path.parent.name == "cells" and is_full(path.name):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return rename(temporary, path)

    monkeypatch.setattr(Path, "replace", replace)


def stored_seeds(folder):
    return [row["seed"] for row in load_run(folder).rows() if row["status"] != "pending"]


def test_cells_in_flight_are_kept_when_one_result_does_not_fit(run, monkeypatch):
    names = []
    fill_disk(monkeypatch, lambda name: names.append(name) or name == names[0])
    with pytest.raises(InputError, match="No space left on device"):
        run()
    assert (run.seeds, stored_seeds(run.folder)) == ([1, 2, 3], [2, 3])


def test_the_run_goes_on_if_room_is_made_in_time(run, monkeypatch):
    failures = iter([True, True])
    fill_disk(monkeypatch, lambda _: next(failures, False))
    run()
    assert run.seeds == stored_seeds(run.folder) == [1, 2, 3, 4, 5]


def test_a_log_that_does_not_fit_costs_no_result(run, monkeypatch):
    fill_disk(monkeypatch, lambda name: name.endswith(".log"))
    run()
    assert stored_seeds(run.folder) == [1, 2, 3, 4, 5]


def test_cells_share_the_memory_of_the_control_group(run, monkeypatch):
    files = {
        "/proc/self/cgroup": "0::/job/step",
        "/sys/fs/cgroup/job/memory.max": str(48 * 2**20),
        "/sys/fs/cgroup/job/memory.current": str(16 * 2**20),
    }
    monkeypatch.setattr(memory, "_read", lambda path: files.get(path.as_posix(), ""))
    assert (run().provenance["hardware"]["memory_mib"], run.room.memory_mb) == (48, 32)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not on the PATH")
def test_noting_the_commit_writes_nothing_that_a_full_disk_could_leave_locked(tmp_path):
    (tmp_path / "results").mkdir()
    for name in ("file", "results/table"):
        (tmp_path / name).write_text("1")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=0"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *arguments], cwd=tmp_path, check=True)
    os.utime(tmp_path / "file", (1, 1))
    index = (tmp_path / ".git/index").read_bytes()
    clean = provenance._commit(tmp_path)
    assert (tmp_path / ".git/index").read_bytes() == index
    (tmp_path / "results/table").write_text("2")
    assert provenance._commit(tmp_path) == clean
    (tmp_path / "file").write_text("2")
    assert provenance._commit(tmp_path) == f"{clean}-dirty"

import shutil
import time
from pathlib import Path

import psutil
import pytest

from stratascan.runner.execution.processes import is_alive
from stratascan.runner.protocol.plan import plan_protocol


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """Makes a folder with the sample methods and data, and returns its protocol's path."""

    def make(protocol):
        folder = tmp_path_factory.mktemp("project")
        shutil.copytree(Path(__file__).parent / "fixtures" / "project", folder, dirs_exist_ok=True)
        (folder / "p.yaml").write_text(protocol, "utf-8")
        return folder / "p.yaml"

    return make


@pytest.fixture
def plan(make_project):
    return lambda protocol: plan_protocol(make_project(protocol))


@pytest.fixture
def stalled():
    """Waits until `mine.py:stalls` stalls, and returns its supervisor, itself and its child."""

    def wait(folder):
        for _ in range(2400):
            if (folder / "pids").exists():
                pids = (folder / "pids").read_text().split()
                (folder / "pids").unlink()
                return [psutil.Process(int(pid)) for pid in pids]
            time.sleep(0.05)
        pytest.fail("the cell never started")

    return wait


@pytest.fixture
def all_end():
    def wait(processes):
        for _ in range(600):
            if not any(map(is_alive, processes)):
                return True
            time.sleep(0.05)
        return False

    return wait

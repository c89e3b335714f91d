"""Fault drills that are too long for the tests. Each ends with an error if a score differs."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.bench import Bench
from stratascan.datasets import MAIN_PANEL
from stratascan.report.formats import Table

COSTS = ["seconds", "cpu_seconds", "peak_rss_mib", "setup_seconds", "host", "pinned"]


def start(protocol: object, out: Path, *options: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "stratascan", "run", str(protocol), "--out", out, *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def finished(out: Path) -> set[tuple[str, int]]:
    return {(path.name, path.stat().st_mtime_ns) for path in out.glob("cells/[!.]*.npz")}


def compare(first: Path, second: Path) -> int:
    tables = [pq.read_table(out / "cells.parquet").drop_columns(COSTS) for out in (first, second)]
    assert tables[0] == tables[1], "the tables differ"
    assert set(tables[0]["status"].to_pylist()) == {"ok"}, "a cell failed"
    return len(tables[0])


def kill_runner(folder: Path, kills: int) -> int:
    """Kill the runner at random moments, and run it again each time."""
    protocol, out, rng = folder / "protocol.yaml", folder / "killed", random.Random(0)
    cases = "[{family: moons_2d, n: [300, 600]}]"
    protocol.write_text(f"{{seeds: {[*range(5 * kills)]}, cases: {cases}, methods: [kNN-DBSCAN]}}")
    began = time.perf_counter()
    assert start(protocol, folder / "unbroken").wait() == 0
    cell_seconds = (time.perf_counter() - began) / len(finished(folder / "unbroken"))
    for _ in range(kills):
        before, runner = finished(out), start(protocol, out)
        if rng.random() < 0.25:  # During start-up.
            time.sleep(rng.uniform(0, 1.5))
        else:
            while finished(out) == before and runner.poll() is None:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 8 * cell_seconds))
        runner.kill()
        assert runner.wait() == -signal.SIGKILL, "the runner had ended by itself"
        assert before <= finished(out), "a finished cell was lost or repeated"
    assert start(protocol, out).wait() == 0
    return compare(folder / "unbroken", out)


def kill_worker(folder: Path, cases: list[dict], seeds: list[int]) -> int:
    """Run three methods on two Dask workers, and kill one of the workers."""
    from distributed import Client, LocalCluster

    protocol, out = folder / "panel.yaml", folder / "dask"
    methods = ["StrataSCAN", "StrataSCAN-article", "kNN-DBSCAN"]
    protocol.write_text(f"{{seeds: {seeds}, cases: {cases}, methods: {methods}}}")
    assert start(protocol, folder / "local").wait() == 0
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "8GiB"}
    with (
        LocalCluster(**workers, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        pids = list(client.run(os.getpid).values())
        runner = start(protocol, out, "--scheduler", cluster.scheduler_address)
        while len(finished(out)) < len(cases) * len(seeds) and runner.poll() is None:
            time.sleep(0.1)
        os.kill(pids[0], signal.SIGKILL)
        assert runner.wait() == 0
    return compare(folder / "local", out)


def faults(bench: Bench) -> Iterator[Table]:
    kills, cases = 3 if bench.quick else 20, bench.cases(MAIN_PANEL, 20_000)
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            [f"The runner is killed {kills} times", str(kill_runner(Path(scratch), kills))],
            [
                "A Dask worker is killed",
                str(kill_worker(Path(scratch), cases, [*bench.panel_seeds])),
            ],
        ]
    yield Table("Each cell's scores equal those of an unbroken run.", ["Drill", "Cells"], rows)

"""What a new process costs."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import ROOT
from benchmarks.bench import Bench, run_python
from stratascan.datasets import MAIN_PANEL
from stratascan.report.formats import Table

FIT = """
from stratascan import StrataSCAN
from stratascan.datasets import make_dataset
for n in {sizes}:
    StrataSCAN(n_jobs=1).fit(make_dataset("ultrasparse_16d", n=n, seed=1)[0])
"""
PROTOCOL = "{seeds: [1, 2, 3, 4, 5], cases: [{family: moons_2d, n: 1000}], methods: [StrataSCAN]}"


def _best_of_three(*arguments: str) -> float:
    return min(run_python(*arguments) for _ in range(3))


def startup(bench: Bench) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as scratch:
        times = {
            "stratascan --help": _best_of_three("-m", "stratascan", "--help"),
            "Import, fit 20,000 x 16, exit": _best_of_three("-c", FIT.format(sizes=[20_000])),
            "The runner's addition to a cell": _runner_overhead(Path(scratch)),
            "Plan a protocol of 10,000 cells": _planning(Path(scratch)),
            "Compile and fit with both searches": _first_run(Path(scratch)),
        }
    rows = [[name, f"{seconds:.2f}"] for name, seconds in times.items()]
    yield Table("Wall time of whole processes.", ["Step", "Seconds"], rows)


def _runner_overhead(folder: Path) -> float:
    """A whole run of five small cells, less their fits, for each cell."""
    (folder / "small.yaml").write_text(PROTOCOL)
    arguments = "-m", "stratascan", "run", "small.yaml", "--out", "run", "--jobs", "1"
    seconds = run_python(*arguments, cwd=folder)
    fits = pq.read_table(folder / "run" / "cells.parquet")["seconds"].to_pylist()
    return (seconds - sum(fits)) / len(fits)


def _planning(folder: Path) -> float:
    methods = "[StrataSCAN, StrataSCAN-article, DBSCAN, HDBSCAN, kNN-DBSCAN]"
    protocol = f"{{seeds: {[*range(400)]}, cases: {[*MAIN_PANEL[:5]]}, methods: {methods}}}"
    (folder / "large.yaml").write_text(protocol)
    return run_python("-m", "stratascan", "run", "large.yaml", "--dry-run", cwd=folder)


def _first_run(folder: Path) -> float:
    """Fit from a copy that can cache nothing: files stand where its cache folders would go."""
    copy = folder / "stratascan"
    shutil.copytree(ROOT / "stratascan", copy, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(copy.rglob("*.py")):
        (module.parent / "__pycache__").touch()
    blocked = str(copy / "__pycache__")
    caches = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    return run_python("-c", FIT.format(sizes=[20_000, 40_000]), cwd=folder, env=os.environ | caches)

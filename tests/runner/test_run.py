import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

from stratascan.runner import store
from stratascan.runner.cells import Job
from stratascan.runner.execution import supervisor
from stratascan.runner.results import load_run

FIXTURE = Path(__file__).parent / "fixtures" / "run-format-1"
PROTOCOL = """
limits: {timeout: 60, memory_mb: 1024}
seeds: [7]
cases:
  - {family: moons_2d, n: [100, 200], methods: [sleeps, halves]}
  - {id: gated, file: gated.csv, truth: gate, background: [other]}
  - {id: drop, file: gated.csv, truth: gate, background: other, unlabelled: drop, methods: halves}
  - {file: absent.csv, methods: halves}
methods:
  - {estimator: "mine.py:sleeps", limits: {timeout: 0.2}}
  - {estimator: "mine.py:eats", limits: {memory_mb: 300}}
  - {estimator: "mine.py:eats_in_child", limits: {memory_mb: 400}}
  - {estimator: "mine.py:segfaults"}
  - {estimator: "mine.py:too_few"}
  - {estimator: "mine.py:fractions"}
  - {estimator: "mine.py:raises"}
  - {estimator: "mine.py:halves"}
  - {estimator: "mine.py:settings"}
  - {estimator: "mine.py:compiles", limits: {timeout: 1}}
  - {id: sharp, estimator: "mine.py:halves", sharpen: 0.25}
  - {id: "[k]", estimator: "sklearn.cluster:KMeans", true_count_as: n_clusters}
  - {id: csv, command: ["{python}", program.py, "{input}", "{output}"]}
  - {id: npy, command: ["{python}", program.py, "{input}", "{output}", "{seconds}"], format: npy}
  - {id: exits, command: ["{python}", -c, "exit(3)", "{output}"]}
"""


@pytest.fixture(scope="module")
def finished(cli, make_project):
    protocol = make_project(PROTOCOL)
    result = cli("run", protocol, "--out", protocol.with_name("out"), "--jobs", 1)
    result.protocol, result.folder = protocol, protocol.with_name("out")
    result.rows = pq.read_table(result.folder / "cells.parquet").to_pylist()
    result.gated = {row["method"]: row for row in result.rows if row["case"] == "gated"}
    return result


@pytest.fixture
def again(cli, finished, tmp_path):
    """Runs the protocol in a copy of the finished folder, and notes which results were written."""
    shutil.copytree(finished.folder, tmp_path, dirs_exist_ok=True)

    def stamps():
        return {(path.stem, path.stat().st_mtime_ns) for path in tmp_path.glob("cells/*.npz")}

    def run(*options):
        before = stamps()
        result = cli("run", finished.protocol, "--out", tmp_path, "--jobs", 1, *options)
        result.written = {key for key, _ in stamps() - before}
        return result

    return run


@pytest.mark.parametrize(
    ("method", "status", "reason"),
    [
        ("sleeps", "timeout", "0.2 s"),
        ("eats", "memory_limit", "300 MiB"),
        ("eats_in_child", "memory_limit", "400 MiB"),
        ("segfaults", "error", "signal 11"),
        ("too_few", "error", "2 labels for 20 rows"),
        ("fractions", "error", "integers"),
        ("raises", "error", "KeyError: 'oops'"),
        ("exits", "error", "status 3"),
    ],
)
def test_failures_get_a_status_and_no_score(finished, method, status, reason):
    row = finished.gated[method]
    assert (row["status"], row["target_f1"]) == (status, None)
    assert reason in row["error"]
    assert row["error"] in (finished.folder / "cells" / f"{row['key']}.log").read_text()
    assert finished.status == 1


def test_scores_under_both_conventions_come_from_one_fit(finished):
    counted = finished.gated["halves"]
    (dropped,) = (row for row in finished.rows if row["case"] == "drop")
    assert (counted["target_f1"], dropped["target_f1"]) == (pytest.approx(0.9), 1)
    assert counted["key"] == dropped["key"]
    targets = pq.read_table(finished.folder / "targets.parquet", filters=[("case", "=", "drop")])
    assert targets.select(["size", "f1"]).to_pylist() == [{"size": 8, "f1": 1}] * 2


def test_methods_get_seed_threads_and_sharpening(finished):
    run = load_run(finished.folder)
    labels = {m: run.labels(row["key"]) for m, row in finished.gated.items() if not row["error"]}
    X, _ = run.data(finished.gated["halves"]["key"])
    for method in ("halves", "csv", "npy"):
        np.testing.assert_array_equal(labels[method], X[:, 0] > 0)
    assert set(labels["settings"]) == {7}
    assert np.sum(labels["sharp"] == -1) == 5
    assert (
        "cutting at" in run.store.log_path(run.by_key[finished.gated["halves"]["key"]]).read_text()
    )


def test_imports_compilation_and_a_commands_start_are_off_the_clock(finished):
    assert finished.gated["compiles"]["status"] == "ok"
    assert finished.gated["compiles"]["setup_seconds"] > 1.2
    assert (finished.gated["npy"]["seconds"], finished.gated["npy"]["cpu_seconds"]) == (
        0.125,
        0.0625,
    )


def test_told_methods_are_marked_in_every_table(finished):
    assert finished.gated["[k]"]["n_clusters"] == 2
    assert "[k] (told)" in finished.out
    for name in store.TABLES:
        rows = pq.read_table(finished.folder / f"{name}.parquet").to_pylist()
        assert {row["method"] for row in rows if row["told"]} == {"[k]"}


def test_skipped_cells_keep_their_reason_and_stay_in_the_count(finished):
    skipped = [(r["case"], r["n"], r["error"]) for r in finished.rows if r["status"] == "skipped"]
    assert skipped[0] == ("moons_2d", 200, "Not tried, after timeout at n=100.")
    assert [case for case, *_ in skipped] == ["moons_2d", "absent"]
    summary = pq.read_table(finished.folder / "summary.parquet").to_pylist()
    assert sum(row["total"] for row in summary) == len(finished.rows) == 21


def test_a_second_run_does_nothing_and_a_selection_keeps_the_other_rows(again, finished, tmp_path):
    assert again().written == set()
    assert again("--methods", "halves,csv", "--cases", "gated").status == 0
    assert again("--methods", "sleeps").status == 1  # Nothing that ran was ok.
    rows = pq.read_table(tmp_path / "cells.parquet").to_pylist()
    assert rows == [row for row in finished.rows if row["case"] != "absent"]


def test_retry_runs_failed_and_damaged_cells_alone(again, finished, tmp_path, caplog):
    keys = {method: row["key"] for method, row in finished.gated.items()}
    cut, altered = (tmp_path / "cells" / f"{keys[method]}.npz" for method in ("csv", "settings"))
    cut.write_bytes(cut.read_bytes()[:-30])
    content = bytearray(altered.read_bytes())
    content[content.index(b"labels.npy") + 40] ^= 0xFF
    altered.write_bytes(content)
    next(tmp_path.glob("cases/*.npz")).write_bytes(b"")
    result = again("--retry-failed", "--methods", "csv,settings,raises,halves")
    assert result.written == {keys["csv"], keys["settings"], keys["raises"]}
    assert caplog.text.count("is damaged") == 2


def test_a_full_disk_costs_only_the_cell_being_written(again, tmp_path, monkeypatch):
    write, budget = np.save, iter([True])

    def save(file, array):
        if not next(budget, False):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(file, array)

    monkeypatch.setattr(np, "save", save)
    result = again("--force", "--methods", "halves", "--cases", "moons_2d")
    assert (result.status, len(result.written)) == (2, 1)
    assert "No space left on device. Finished cells are kept" in result.err
    assert [row["n"] for row in load_run(tmp_path).rows() if row["status"] == "pending"] == [200]
    assert not list(tmp_path.rglob(".partial-*"))


def test_a_users_table_in_a_run_folder_is_not_replaced(cli, again, tmp_path):
    (tmp_path / "summary.parquet").write_text("mine")
    for result in (again(), cli("score", tmp_path)):
        assert result.status == 2 and "summary.parquet was changed" in result.err
    assert (tmp_path / "summary.parquet").read_text() == "mine"


def test_locked_newer_and_foreign_folders_are_refused(cli, again, finished, tmp_path):
    with store.Store(tmp_path).locked():
        assert "Another `stratascan run`" in again().err
    (tmp_path / "run.json").write_text(json.dumps({"format_version": store.FORMAT_VERSION + 1}))
    assert "Upgrade" in again().err
    assert "Upgrade" in cli("score", tmp_path).err
    foreign = tmp_path / "foreign" / "summary.parquet"
    foreign.parent.mkdir()
    foreign.write_text("mine")
    assert cli("run", finished.protocol, "--out", foreign.parent).status == 2
    assert [path.read_text() for path in foreign.parent.iterdir()] == ["mine"]


def test_a_folder_of_format_1_is_read_and_scored_again(cli, tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    run = load_run(tmp_path)
    columns = ["case", "method", "status", "target_f1", "seconds"]
    recorded = pq.read_table(FIXTURE / "cells.parquet", columns=columns)
    assert run.cells.select(columns) == recorded
    cell = run.planned[0]
    run.store.write_result(cell, run.records[cell.key], np.full(cell.n, -1))
    assert cli("score", tmp_path).status == 0
    rescored = pq.read_table(tmp_path / "cells.parquet", columns=columns)
    assert rescored[1:] == recorded[1:]
    assert rescored["target_f1"][0].as_py() == 0 < recorded["target_f1"][0].as_py()


def test_a_cell_runs_without_fork_or_pinning(finished, monkeypatch):
    monkeypatch.setattr(supervisor, "START_METHOD", "spawn")
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    run = load_run(finished.folder)
    cell = run.by_key[finished.gated["halves"]["key"]]
    job = Job(cell, finished.protocol.parent, run.store.data_path(cell.data.digest))
    record = supervisor.supervise(job, psutil.Process()).record
    assert (record.scores, record.pinned) == (run.records[cell.key].scores, False)


def test_real_fcs_file_runs_to_a_scored_row(cli, make_project, real_data):
    protocol = make_project(
        "cases: [{file: Nilsson_rare.fcs, columns: [CD34, CD38], truth: label, background: [0]}]\n"
        "methods: [StrataSCAN-article]"
    )
    out = protocol.with_name("out")
    assert cli("run", protocol, "--data-dir", real_data / "fcs", "--out", out).status == 0
    assert pq.read_table(out / "cells.parquet")["n"].to_pylist() == [44_140]
    assert pq.read_table(out / "targets.parquet")["size"].to_pylist() == [358]

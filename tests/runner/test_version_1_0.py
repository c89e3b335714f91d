"""A protocol, a run folder with its report, and recorded results, all written by version 1.0."""

import csv
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from stratascan.runner.protocol.document import Document
from stratascan.runner.protocol.schema import read_protocol
from stratascan.runner.results import load_run

STORED = Path(__file__).parent / "fixtures" / "version-1.0"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_the_protocol_reads_the_same():
    then = json.loads((STORED / "run/run.json").read_text())["protocol"]
    now = read_protocol(Document(STORED / "study.yaml")).model_dump(mode="json", exclude_unset=True)
    assert json.dumps(now) == json.dumps(then)


def test_meaningless_scores_that_were_stored_are_undefined(cli, copy):
    def undefined(table):
        return [[value is None for value in table[name].to_pylist()] for name in names]

    names, expected = ["background_f1", "ari"], [[1, 1, 0, 0], [0, 0, 1, 1]]
    assert undefined(pq.read_table("run/cells.parquet")) == [[0] * 4] * 2
    assert undefined(load_run("run").cells) == expected
    assert re.search(r"no-necks +2/2 .* 0\.250 .*\n +\(1 case\)", cli("score", "run").out)
    assert undefined(pq.read_table("run/cells.parquet")) == expected


def test_the_report_is_written_again_and_spares_a_users_files(cli, copy):
    own = [Path("run/tables/problems.tex"), Path("run/figures/scaling.pdf")]
    for path in own:
        shutil.copy("run/figures/target-f1.pdf", path)
    assert cli("report", "run").status == 0
    assert all(path.exists() for path in own)
    with Path("run/tables/methods.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    assert (row["method"], row["background_f1"], row["background_f1_cases"]) == (
        "no-necks",
        "0.25",
        "1",
    )
    assert "0.250 (1 case)" in Path("run/tables/methods.tex").read_text()


@pytest.mark.parametrize("name", ["tables/methods.tex", "tables/cases.csv", "figures/labels-1.pdf"])
def test_a_file_that_a_user_has_rewritten_is_not_replaced(cli, copy, name):
    path = Path("run", name)
    edited = b"% mine\n" + path.read_bytes().replace(b"Matplotlib", b"Inkscape")
    path.write_bytes(edited)
    result = cli("report", "run")
    assert (result.status, path.read_bytes()) == (2, edited)
    assert f"{path} is not from" in result.err


def test_a_run_goes_on_in_the_folder(cli, copy):
    protocol = Path("study.yaml")
    protocol.write_text(protocol.read_text().replace("without: [[necks]], ", ""))
    assert cli("run", protocol, "--out", "run", "--methods", "halves").status == 0
    assert pq.read_table("run/cells.parquet")["target_f1"].to_pylist() == [1, 1]


def test_results_are_recorded_again(cli, copy):
    shutil.copytree("run", "runs/cytometry")
    assert cli("reproduce", "cytometry", "--no-run").status == 0
    assert pq.read_table("results/cytometry.parquet")["ari"].null_count == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_folders_whose_names_are_not_utf_8(cli, copy):
    runs = Path(os.fsdecode("données".encode("latin-1")))
    shutil.copytree("run", runs / "cytometry")
    assert cli("score", runs / "cytometry").status == 0
    assert cli("reproduce", "--no-run", "--runs", runs, "--out", runs).status == 0
    assert "4 of 4 cells completed" in (runs / "README.md").read_text("utf-8")

import json
import re

import numpy as np
import pytest


@pytest.fixture
def files(tmp_path):
    gates = ["T cell"] * 4 + ["[b]B"] * 3 + ["debris"] * 3
    clusters = [0, 0, 0, -1, 1, 1, 2, 1, -1, -1]
    rows = "".join(f"{gate};{cluster}\n" for gate, cluster in zip(gates, clusters, strict=True))
    path = tmp_path / "events.csv"
    path.write_text("gate;cluster\n" + rows)
    return "--truth", f"{path}:gate", "--labels", f"{path}:cluster", "--background", "debris"


def test_table_names_populations_and_the_convention(cli, files):
    out = cli("score", *files).out
    assert re.search(r"T cell +4 +0 +1.000 +0.750 +0.857", out)
    assert re.search(r"\[b\]B +3 +1 +0.667 +0.667 +0.667", out)
    assert "3 have no true label" in out
    assert "--unlabelled count" in out


@pytest.mark.parametrize(("convention", "f1"), [("count", 16 / 21), ("drop", (6 / 7 + 0.8) / 2)])
def test_json(cli, files, convention, f1):
    report = json.loads(cli("score", *files, "--unlabelled", convention, "--json").out)
    assert (report["unlabelled"], report["target_f1"]) == (convention, pytest.approx(f1))
    assert {target["population"] for target in report["targets"]} == {"T cell", "[b]B"}


def test_the_two_forms_do_not_mix(cli, files, tmp_path):
    assert cli("score", tmp_path, *files).status == cli("score", *files[:2]).status == 2
    assert "not a run folder" in cli("score", tmp_path).err


def test_undefined_scores_are_null(cli, files):
    report = json.loads(cli("score", *files, "--background", "T cell", "--json").out)
    assert (report["n_targets"], report["ari"], report["ami"]) == (1, None, None)
    report = json.loads(cli("score", *files[:4], "--json").out)
    assert (report["background_f1"], report["noise_aware_f1"]) == (None, None)


def test_thousands_of_populations_are_not_all_printed(cli, tmp_path):
    np.save(labels := tmp_path / "labels.npy", np.arange(3000))
    out = cli("score", "--truth", labels, "--labels", labels).out
    assert out.count("\n") < 520 and "2,500 more populations" in out

"""``stratascan cluster`` and ``inspect``, driven as a user drives them."""

import json
import re
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import flowio
import numpy as np
import pandas as pd
import pytest

from stratascan import StrataSCAN, score
from stratascan.analysis import fitting
from stratascan.analysis.output import folder as output_folder
from stratascan.datasets import load_case, read_labels

MARKERS = ["CD3", "CD4", "CD8"]
SPILL = "3,FL1-A,FL2-A,FL3-A,1,0.25,0,0,1,0.1,0,0,1"
POPULATIONS = {
    "CD3+ CD4+ CD8-": (1, 1, 0),
    "CD3+ CD4- CD8+": (1, 0, 1),
    "CD3- CD4- CD8-": (0, 0, 0),
}
TRUTH = np.repeat([0, 1, 2], [700, 500, 300])


def dyes(seed):
    rng = np.random.default_rng(seed)
    positive = np.array(list(POPULATIONS.values()))[TRUTH]
    return positive * rng.lognormal(9, 0.3, positive.shape) + rng.normal(0, 50, positive.shape)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a folder that holds a.fcs and b.fcs."""
    monkeypatch.chdir(tmp_path)
    matrix = np.array(SPILL.split(",")[4:], float).reshape(3, 3)
    for seed, name in enumerate(["a.fcs", "b.fcs"]):
        events = np.column_stack([np.arange(len(TRUTH)), dyes(seed) @ matrix])
        with (tmp_path / name).open("wb") as file:
            channels, keywords = (
                ["Time", "FL1-A", "FL2-A", "FL3-A"],
                {"spillover": SPILL, "x": "1/2"},
            )
            flowio.create_fcs(file, events.ravel(), channels, ["", *MARKERS], keywords)
    return tmp_path


def labels(folder="out"):
    return pd.read_parquet(f"{folder}/labels.parquet")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_raw_fcs_becomes_named_populations(run):
    printed = run("cluster a.fcs --out out")
    assert "Left out, time: Time." in printed.err
    assert list(labels())[:5] == ["file", "row", "cluster", "subcluster", "probability"]
    assert score(TRUTH, labels().cluster).target_f1 > 0.95
    table = pd.read_csv("out/clusters.csv").set_index("cluster")
    assert table.phenotype[:3].tolist() == list(POPULATIONS)
    assert table["size"].to_dict() == labels().cluster.value_counts().to_dict()
    medians = np.median(dyes(0)[labels().cluster == 1], axis=0)
    assert table.loc[1].filter(like="median").tolist() == pytest.approx(medians, abs=0.01)
    finer = pd.read_csv("out/subclusters.csv").set_index("subcluster")
    assert finer["size"].to_dict() == labels().subcluster.value_counts().to_dict()


def test_inspect_says_what_cluster_would_do(run):
    lines = run("inspect a.fcs --exclude cd8 --cofactor 200").out.splitlines()
    assert any("CD3 [FL1-A]" in line and "arcsinh(x / 200)" in line for line in lines)
    assert any("CD8" in line and "left out: excluded" in line for line in lines)


def test_settings_replay_the_run_from_another_folder(run, folder, monkeypatch):
    run("cluster a.fcs --out out --columns CD3,FL2-A --method hdbscan --param min_cluster_size=40")
    monkeypatch.chdir(folder / "out")
    run("cluster --settings settings.json --out again")
    assert labels("again").equals(labels("."))
    assert (folder / "out/again/settings.json").read_text() == (
        folder / "out/settings.json"
    ).read_text()


def test_a_saved_model_labels_further_files(run):
    run("cluster a.fcs --out out")
    run("cluster a.fcs b.fcs --model out/model.npz --out more")
    first, second = np.split(labels("more").cluster.to_numpy(), 2)
    assert np.array_equal(first, labels().cluster)
    assert score(TRUTH, second).target_f1 > 0.95
    assert labels("more").subcluster[: len(first)].equals(labels().subcluster)
    assert (
        "its own cofactor" in run("cluster b.fcs --model out/model.npz --out x --cofactor 5", 2).err
    )


def test_pooling_counts_files_and_warns_of_a_batch_effect(run):
    assert "Warning" not in run("cluster a.fcs b.fcs --out out").err
    counts = pd.read_csv("out/files.csv").set_index("file")
    assert (
        counts["cluster 1"].to_dict()
        == labels().query("cluster == 1").file.value_counts().to_dict()
    )
    for name, shift in (("c.npy", 0), ("d.npy", 20)):
        np.save(name, np.arcsinh(dyes(shift) / 150) + shift)
    assert "mostly follow the files" in run("cluster c.npy d.npy --out out").err


def test_rows_with_missing_values_stay_in_line(run):
    frame = pd.DataFrame(np.arcsinh(dyes(0) / 150), columns=MARKERS)
    frame.loc[[0, 900], "CD4"] = np.nan
    frame.to_csv("t.csv", sep=";", decimal=",")
    assert "unassigned: 2 (CD4: 2)" in run("cluster t.csv --no-fill --out out").err
    assert labels().row.tolist() == list(range(len(TRUTH)))
    assert labels().cluster[[0, 900]].tolist() == [-1, -1]
    assert score(TRUTH, labels().cluster).target_f1 > 0.95


def test_exports_keep_the_events_and_add_the_labels(run):
    anndata = pytest.importorskip("anndata")
    run("cluster a.fcs b.fcs --out out --export fcs,h5ad,csv")
    expected = labels().query("file == 'b.fcs'").cluster.tolist()
    before, after = flowio.FlowData("b.fcs"), flowio.FlowData("out/b_clustered.fcs")
    assert np.array_equal(after.as_array()[:, :4], before.as_array())
    assert after.as_array()[:, after.pnn_labels.index("cluster")].tolist() == expected
    assert (after.text["spillover"], after.text["x"], after.text["p2s"]) == (SPILL, "1/2", "CD3")
    data = anndata.read_h5ad("out/b_clustered.h5ad")
    assert np.array_equal(data.X, before.as_array())
    assert data.obs.cluster.dtype == "category"
    assert data.obs.cluster.astype(int).tolist() == expected
    assert pd.read_csv("out/b_clustered.csv").cluster.tolist() == expected
    run("cluster out/b_clustered.h5ad --part X_stratascan --out again --export h5ad,fcs")
    assert "cluster_2" in anndata.read_h5ad("again/b_clustered_clustered.h5ad").obs


def test_report_draws_its_figures_and_text_stays_text(run, folder):
    names = ["=1+1", "<script>x</script>", r"$\nope$ [/b]"]
    frame = pd.DataFrame(np.arcsinh(dyes(0) / 150), columns=names).assign(note="@SUM(A1)")
    frame.to_parquet("t.parquet")
    run("cluster t.parquet --out out --export csv")
    html = (folder / "out/report.html").read_text(encoding="utf-8")
    images = re.findall(r'"data:image/svg\+xml;base64,(.*?)"', html)
    heat_map, scatter, _, _ = (ElementTree.fromstring(b64decode(image)) for image in images)
    assert set(names) <= set(heat_map.itertext()) & set(scatter.itertext())
    assert "<script>" not in html
    assert pd.read_csv("out/clusters.csv").phenotype[0].startswith("'=1+1")
    assert pd.read_csv("out/t_clustered.csv").note[0] == "'@SUM(A1)"


def test_a_plain_run_imports_no_slow_library_and_saves_a_model_for_python(blobs):
    blobs.to_csv("a.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "stratascan", "cluster", "a.csv"]
    done = subprocess.run([*command, "--out", "out"], capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(scipy\.\w+|\w+)", done.stderr))
    assert {"numba", "scipy"} <= imported
    assert not imported & {"sklearn", "matplotlib", "networkx", "scipy.stats", "scipy.optimize"}
    assert not imported & {"scipy.special", "scipy.sparse"}
    model = StrataSCAN.load("out/model.npz")
    assert model.feature_names_in_.tolist() == ["u", "v"]
    assert model.predict(blobs).tolist() == labels().cluster.tolist()
    assert StrataSCAN().fit_predict(blobs).tolist() == labels().cluster.tolist()


def test_only_warnings_are_shown_as_warnings(run, blobs, folder):
    blobs.loc[0, "v"] = None
    blobs.rename(columns={"u": "Warning: u"}).to_csv("a.csv", index=False)
    run("cluster a.csv --no-fill --out out")
    html = (folder / "out/report.html").read_text("utf-8")
    assert html.count('<p class="warning">') == 1
    assert '<p class="warning">Warning: rows with missing values' in html


@pytest.mark.parametrize("rows", [[[1, 2], [3, 5]], [[1.5], [2.5], [9.5]]])
def test_tiny_tables(run, rows):
    np.save("tiny.npy", rows)
    run("cluster tiny.npy --out out")
    assert len(labels()) == len(rows)


def test_spade_shows_its_tree(run, folder):
    run("cluster a.fcs --out out --method SPADE")
    assert "SPADE tree" in (folder / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cut.fcs", "truncated"),
        ("empty.csv", "empty"),
        ("really_fcs.csv", "its content is FCS"),
        ("absent.fcs", "No such file"),
        ("a.fcs a.fcs", "twice"),
        ("a.fcs --columns CD3,CD44", "Did you mean 'CD4'"),
        ("a.fcs --exclude CD33", "Did you mean 'CD3'"),
        ("a.fcs --log CD3", "positive"),
        ("a.fcs --cofactor -5", "--cofactor"),
        ("a.fcs --export xls", "--export"),
        ("a.fcs --method StratSCAN", "Did you mean"),
        ("a.fcs --param sensitivty=2", "Did you mean"),
        ("a.fcs --model a.fcs", "not a saved StrataSCAN model"),
        ("--settings a.fcs", "not the settings"),
        ("--settings newer.json", "newer"),
        ("a.fcs --out b.fcs/below", "cannot write"),
        ("a.fcs --out mine", "is not from `stratascan cluster`"),
    ],
)
def test_bad_input_stops_before_the_fit(run, folder, monkeypatch, arguments, cause):
    sound = (folder / "a.fcs").read_bytes()
    files = {
        "cut.fcs": sound[:5000],
        "empty.csv": b"",
        "really_fcs.csv": sound,
        "newer.json": json.dumps({"format": 99, "settings": {}}).encode(),
        "mine/clusters.csv": b"mine",
    }
    (folder / "mine").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    monkeypatch.setattr(fitting, "fit", lambda *_: pytest.fail("the fit began"))
    [message] = run(f"cluster --out out {arguments}", 2).err.splitlines()
    assert cause in message
    assert not (folder / "out").exists()
    assert contents(folder / "mine") == {"clusters.csv": b"mine"}


def test_earlier_results_survive_a_failure_while_writing(run, folder, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    run("cluster a.fcs --out out")
    earlier = contents(folder / "out")
    monkeypatch.setattr(output_folder, "write_record", full_disk)
    assert "No space" in run("cluster b.fcs --out out", 2).err
    assert contents(folder / "out") == earlier


def test_every_instrument_file_clusters_without_flags(run, real_data):
    paths = sorted(real_data.glob("fcs*/*.fcs"))
    assert {path.parent.name for path in paths} == {"fcs", "fcs_quirks"}
    for path in paths:
        run(f"cluster '{path}' --out out")
        assert len(labels()) == len(load_case(path).X)


def test_raw_flowsom_file_matches_its_gates(run, real_data):
    path = real_data / "fcs/flowsom_68983_fcs30_spill.fcs"
    run(f"cluster '{path}' --out out --columns CD8,TCRyd,TCRb,NK1/1,CD4,CD19,CD3")
    gates = read_labels(real_data / "labelled/cytometry/flowsom_68983.npz")
    assert score(gates.codes, labels().cluster, unlabelled="drop").target_f1 >= 0.85


def test_a_count_of_clusters_is_taken_from_the_tree_and_replayed(run):
    run("cluster a.fcs --clusters 2 --out out")
    run("cluster --settings out/settings.json --out again")
    run("cluster a.fcs --model out/model.npz --out applied")
    for folder in ("out", "again", "applied"):
        assert set(labels(folder).cluster) - {-1} == {0, 1}
    run("cluster a.fcs --clusters 5 --out out")
    assert labels().cluster.max() == 4


def test_confidence_and_the_tree_are_reported(run, folder):
    run("cluster a.fcs --out out")
    table = pd.read_csv("out/clusters.csv").query("cluster >= 0")
    assert table.confidence.between(0.9, 1).all()
    html = (folder / "out/report.html").read_text("utf-8")
    assert "<th>Confidence</th>" in html and "<h2>Tree</h2>" in html

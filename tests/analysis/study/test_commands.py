import shutil
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest

from stratascan import score

CENTRES = np.array([[5, 5, 0], [5, 0, 0], [0, 0, 5], [0, 0, 0]])
SIZES = {"well": [160, 120, 80, 60], "ill": [160, 120, 40, 60]}
FILES = " ".join(f"s{n}.csv" for n in range(8))


def save_sample(name, sizes, shift, seed=0):
    truth = np.repeat(np.arange(4), sizes)
    rows = np.random.default_rng(seed).normal(CENTRES[truth] + shift, 0.25)
    pd.DataFrame(rows, columns=["CD3", "CD4", "CD19"]).to_csv(name, index=False)
    return truth


@pytest.fixture
def truth(run):
    """Eight samples in two batches, and their sheet. The ill ones lack half of a population."""
    sheet = pd.DataFrame({"file": FILES.split(), "condition": ["well", "ill"] * 4})
    sheet.assign(batch=np.repeat(["May", "June"], 4)).to_csv("sheet.csv", index=False)
    made = [save_sample(s.file, SIZES[s.condition], 1.2 * (n > 3), n) for n, s in sheet.iterrows()]
    return np.concatenate(made)


def labels(folder="out"):
    return pd.read_parquet(f"{folder}/labels.parquet")


def test_a_study_is_aligned_counted_and_compared(run, truth):
    printed = run("cluster --samples sheet.csv --out out")
    assert "Warning" not in printed.err
    assert score(truth, labels().cluster).target_f1 > 0.99
    rows = pd.concat(map(pd.read_csv, FILES.split()), ignore_index=True)
    groups = rows.groupby([labels().file, labels().cluster])
    medians = pd.read_csv("out/medians.csv").query("count > 0")
    assert medians["count"].tolist() == groups.size().tolist()
    assert medians["median CD4"].tolist() == pytest.approx(groups.CD4.median().tolist())
    abundance = pd.read_csv("out/abundance.csv")
    assert len(abundance) == 8 * 5
    assert abundance.groupby("sample").share.sum().tolist() == pytest.approx([1] * 8)
    test = (
        pd.read_csv("out/comparison.csv")
        .set_index("cluster")
        .loc[labels().cluster[truth == 2].median()]
    )
    assert (test.condition, test.reference, test.design) == ("ill", "well", "condition + batch")
    assert test.effect == pytest.approx(-1, abs=0.05)
    assert "before and after" in Path("out/report.html").read_text()

    run("cluster --samples sheet.csv --model out/model.npz --out again")
    assert labels("again").cluster.equals(labels().cluster)
    new = save_sample("new.csv", SIZES["ill"], -1.0)
    assert "Warning" not in run("cluster new.csv --model out/model.npz --out later").err
    assert score(new, labels("later").cluster).target_f1 > 0.98
    assert "poorly" in run("cluster new.csv --model out/model.npz --no-align --out later").err
    assert pd.read_csv("later/fit.csv").fit[0] < 0.1
    assert len(pd.read_csv("later/abundance.csv")) == 5
    pd.read_csv("s0.csv").eval("CD3 = CD19 / 20").to_csv("failed.csv", index=False)
    assert "CD3 spans under half" in run("cluster failed.csv --model out/model.npz --out later").err


def test_later_samples_that_are_alike_share_one_map_though_no_batch_is_named(run, truth):
    run("cluster --samples sheet.csv --out out")
    sheet = pd.read_csv("sheet.csv")
    sheet.drop(columns="batch").to_csv("unnamed.csv", index=False)
    printed = run("cluster --samples unnamed.csv --model out/model.npz --out guessed").err
    assert ": s4.csv, s5.csv, s6.csv, s7.csv." in printed and "tests do not allow" in printed
    sheet.replace({"May": "A", "June": "B"}).to_csv("named.csv", index=False)
    run("cluster --samples named.csv --model out/model.npz --out named")
    assert Path("guessed/clusters.csv").read_text() == Path("named/clusters.csv").read_text()
    assert score(truth, labels("guessed").cluster).target_f1 > 0.99


def test_gaps_are_filled_after_alignment_and_a_batch_without_a_marker_is_refused(run, truth):
    def empty(file, step):
        pd.read_csv(file).eval(f"CD19 = CD19.where(index % {step} > 0)").to_csv(file, index=False)

    empty("s4.csv", 3)
    run("cluster --samples sheet.csv --out out")
    found = labels()[told := (truth < 2) | (labels().missing == 0)]
    assert score(truth[told], found.cluster).target_f1 > 0.99
    new = save_sample("new.csv", SIZES["ill"], -1.8)
    empty("new.csv", 3)
    assert "Warning" not in run("cluster new.csv --model out/model.npz --out later").err
    assert score(new[new < 2], labels("later").cluster[new < 2]).target_f1 > 0.99
    for file in FILES.split()[4:]:
        empty(file, 1)
    refusal = run("cluster --samples sheet.csv --out out", 2).err
    assert "'June'" in refusal and "'CD19' is empty in 100%" in refusal


def test_without_a_sheet_the_batches_are_drafted(run, truth):
    assert "s3.csv; s4.csv" in run(f"cluster {FILES} --out out").err
    draft = pd.read_csv("out/samples-draft.csv")
    assert draft.batch.tolist() == [1] * 4 + [2] * 4
    draft.assign(condition=["a", "b"] * 4).to_csv("out/samples-draft.csv", index=False)
    run(f"cluster {FILES} --out out")
    run(f"cluster {FILES} --samples out/samples-draft.csv --out out")
    assert score(truth, labels().cluster).target_f1 > 0.99
    assert Path("out/comparison.csv").exists()


def test_a_condition_that_is_a_batch_is_neither_aligned_nor_tested(run, truth):
    pd.read_csv("sheet.csv").eval("condition = batch").to_csv("sheet.csv", index=False)
    assert "cannot be told from biology" in run("cluster --samples sheet.csv --out out").err
    assert labels().cluster.max() == 7
    assert pd.read_csv("out/comparison.csv").p.isna().all()
    run("relabel out --clusters 4")
    assert "cannot be told from biology" in Path("out/report.html").read_text()
    pd.read_csv("sheet.csv").assign(condition=["a", "b"] * 4).to_csv("linked.csv", index=False)
    assert "others would be aligned" in run("relabel out --samples linked.csv", 2).err


def test_a_file_that_the_sheet_lacks_is_refused_before_anything_is_read(run, truth):
    assert "no row for x.csv" in run(f"cluster {FILES} x.csv --samples sheet.csv --out out", 2).err
    assert not Path("out").exists()


def test_names_merge_and_reach_the_tables_exports_and_model(run, truth):
    run("cluster --samples sheet.csv --export fcs,csv --out out")
    fitted = labels().cluster
    names = pd.read_csv("out/names.csv").assign(name=["T", "t", "=B/<b>", None])
    names.to_csv("out/names.csv", index=False)
    for _ in range(2):
        run("relabel out out/names.csv")
        assert labels().cluster.equals(fitted.replace(1, 0))
    assert set(labels().cluster_name) == {"T", "=B/<b>", "3"}
    assert pd.read_csv("out/comparison.csv").name.fillna("").tolist()[:3] == ["T", "'=B/<b>", ""]
    assert "=B/<b>" not in Path("out/report.html").read_text()
    assert pd.read_csv("out/s0_clustered.csv").cluster_name[0] == "T"
    assert flowio.FlowData("out/s0_clustered.fcs").text["stratascan_cluster_name_2"] == "=B/<b>"
    run("cluster s0.csv --model out/model.npz --out later")
    assert labels("later").cluster_name.value_counts()["T"] == pytest.approx(280, abs=2)

    Path("part.csv").write_text("cluster,name\n1,CD8\n")
    for folder in ("later", "out"):
        run(f"relabel {folder} part.csv")
        assert pd.read_csv(f"{folder}/clusters.csv").name[:2].tolist() == ["T", "CD8"]
    assert labels().cluster.equals(fitted)


def test_a_repeated_run_keeps_the_names_of_the_same_clusters_only(run, blobs):
    blobs.to_csv("a.csv", index=False)
    run("cluster a.csv --out out")
    run("cluster a.csv --model out/model.npz --out later")
    Path("names.csv").write_text("cluster,name\n0,x\n2,x\n")
    for folder in ("later", "out"):
        run(f"relabel {folder} names.csv")
        run(f"cluster --settings {folder}/settings.json --out again")
        assert labels("again").cluster_name.equals(labels(folder).cluster_name)
    assert "not used" in run("cluster --settings out/settings.json --clusters 2 --out again").err
    assert "cluster_name" not in labels("again")


def test_a_new_cut_is_what_a_fit_would_give(run, truth):
    run("cluster --samples sheet.csv --out out")
    run("relabel out --clusters 2")
    run("cluster --settings out/settings.json --out again")
    assert labels().cluster.max() == 1
    assert score(labels("again").cluster, labels().cluster).target_f1 > 0.99
    assert np.median(np.abs(labels().probability - labels("again").probability)) < 0.01


def test_results_are_not_relabelled_by_a_model_that_was_since_cut_again(run, blobs):
    blobs.to_csv("a.csv", index=False)
    run("cluster a.csv --out out")
    run("cluster a.csv --model out/model.npz --out later")
    run("relabel out --clusters 5")
    Path("names.csv").write_text("cluster,name\n0,x\n")
    assert "model has changed" in run("relabel later names.csv", 2).err


def test_relabel_takes_a_corrected_sheet_and_moved_files_but_not_changed_ones(run, truth):
    run("cluster --samples sheet.csv --method HDBSCAN --out out")
    assert "no tree" in run("relabel out --clusters 2", 2).err
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(batch="May").to_csv("sheet.csv", index=False)
    assert "s4.csv is not in the batch" in run("relabel out --samples sheet.csv", 2).err
    sheet.replace("ill", "sick").to_csv("sheet.csv", index=False)
    Path("moved").mkdir()
    for file in FILES.split():
        shutil.move(file, "moved")
    assert "--files" in run("relabel out --samples sheet.csv", 2).err
    run("relabel out --samples sheet.csv --files moved")
    assert set(pd.read_csv("out/comparison.csv").condition) == {"sick"}
    pd.read_csv("moved/s1.csv").sort_values("CD3").to_csv("moved/s1.csv", index=False)
    assert "s1.csv has changed" in run("relabel out --samples sheet.csv", 2).err


def test_names_reach_anndata(run, blobs):
    anndata = pytest.importorskip("anndata")
    blobs.to_csv("a.csv", index=False)
    run("cluster a.csv --export h5ad --out out")
    assert pd.read_csv("out/abundance.csv")["count"].tolist() == [100, 100, 100, 0]
    Path("names.csv").write_text("cluster,name\n0,x\n2,x\n")
    run("relabel out names.csv")
    obs = anndata.read_h5ad("out/a_clustered.h5ad").obs
    assert obs.cluster_name.value_counts().to_dict() == {"x": 200, "1": 100}


def test_the_map_keeps_groups_apart(run, blobs):
    pytest.importorskip("umap")
    from stratascan.analysis.output.umap_figure import _umap

    places = _umap(blobs.to_numpy())
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort()[:, 1]
    assert (nearest // 100 == np.arange(300) // 100).all()
    blobs.to_csv("a.csv", index=False)
    run("cluster a.csv --map --out out")
    assert "<h2>UMAP</h2>" in Path("out/report.html").read_text()


def test_a_study_whose_rows_have_identifiers_gets_its_page(run, truth):
    for file in FILES.split():
        pd.read_csv(file).rename_axis("cell_id").to_csv(file)
    run("cluster --samples sheet.csv --no-align --out out")
    page = Path("out/report.html").read_text()
    assert "<h2>Central rows" in page and "<h2>Comparison" in page

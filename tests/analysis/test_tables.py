"""``cluster`` on tables as people have them: flags, gaps, units, places, embeddings and names."""

import json
import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stratascan import score
from stratascan.analysis.preparation.choosing.kinds import CODE, discrete_kind
from stratascan.analysis.preparation.choosing.places import find_places

ROWS = 1200
TRUTH = np.random.default_rng(0).permutation(np.arange(ROWS) % 4)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def customers(rng):
    def by_segment(*means):
        return np.array(means)[TRUTH]

    return pd.DataFrame(
        {
            "age": rng.normal(by_segment(25, 45, 68, 40), 4).round(),
            "income": rng.lognormal(np.log(by_segment(28e3, 80e3, 35e3, 200e3)), 0.2).round(),
            "visits": rng.normal(by_segment(20, 8, 4, 30), 1.5).round(1),
            "discount": rng.normal(by_segment(0.4, 0.1, 0.25, 0.05), 0.03).round(3),
        }
    )


@pytest.fixture
def cities(rng):
    centres = np.array([[40.7, -74], [51.5, 0], [-16.8, 180], [78.2, 15.6]])[TRUTH]
    north, east = rng.normal(0, 0.1, (2, ROWS))
    east = centres[:, 1] + east / np.cos(np.radians(centres[:, 0]))
    return pd.DataFrame({"lng": (east + 180) % 360 - 180, "lat": centres[:, 0] + north})


@pytest.fixture
def vectors(rng):
    return (rng.normal(size=(4, 48))[TRUTH] + rng.normal(0, 0.6, (ROWS, 48))).astype(np.float32)


def labels(folder="out"):
    return pd.read_parquet(f"{folder}/labels.parquet")


def clusters():
    """By true group."""
    own = labels().cluster.groupby(TRUTH).agg(lambda found: found.mode()[0])
    return pd.read_csv("out/clusters.csv", index_col=0).loc[own].reset_index(drop=True)


def assert_found(folder="out"):
    found = score(TRUTH, labels(folder).cluster)
    assert (found.n_clusters, found.target_f1 > 0.9) == (4, True), found.target_f1


def test_flags_counts_codes_and_times_describe_and_do_not_cut(run, customers, rng):
    customers.assign(
        newsletter=rng.integers(2, size=ROWS),
        children=rng.poisson(1, ROWS),
        zip=rng.choice(["02134", "60601", "94105"], ROWS),
        joined=rng.integers(1_600_000_000, 1_700_000_000, ROWS),
        plan=np.where(TRUTH == 3, "gold", rng.choice(["basic", "plus"], ROWS)),
    ).to_csv("t.csv", index=False)
    assert "flag: newsletter. Such columns describe" in run("cluster t.csv --out out").err
    assert_found()
    assert clusters()["commonest plan"][3] == "gold (100%)"
    assert clusters()["share newsletter=1"].between(0.4, 0.6).all()
    assert "02134" in clusters()["commonest zip"][0]
    assert "<b>gold (100%)</b>" in Path("out/report.html").read_text("utf-8")
    run("cluster t.csv --include newsletter --out out")
    assert "median newsletter" in clusters()


@pytest.mark.parametrize(("noise", "cofactor"), [(0, 5), (60, 150)])
def test_an_export_of_raw_markers_is_transformed_but_cell_counts_are_not(run, rng, noise, cofactor):
    names, stained = ["CD3", "CD4", "CD19", "HLA-DR"], np.eye(4)[TRUTH]
    counts = rng.poisson(0.5 + stained * cofactor * rng.lognormal(4, 0.3, stained.shape))
    pd.DataFrame(rng.normal(counts, noise), columns=names).to_csv("t.csv", index=False)
    assert f"Used as arcsinh(x / {cofactor})" in run("cluster t.csv --out out").err
    assert_found()
    assert "arcsinh" not in run("inspect t.csv --plain").out
    pd.DataFrame(rng.normal(500 + 500 * stained, 90), columns=names).to_csv("t.csv", index=False)
    assert "arcsinh" not in run("inspect t.csv").out


def test_postal_codes_are_known_without_their_name_and_measurements_are_not_codes(rng):
    def kind(values):
        return discrete_kind("v", np.round(values))

    weights = rng.lognormal(0, 1.5, 300)
    assert (
        kind(rng.choice(rng.integers(1001, 99_950, 300), 1000, p=weights / weights.sum())) == CODE
    )
    salaries, heaped = rng.normal(55e3, 12e3, 5000), rng.random(5000) < 0.7
    assert kind(np.where(heaped, salaries.round(-3), salaries)) is None
    assert kind(rng.lognormal(3, 2, 5000)) is None
    assert kind(rng.normal(rng.choice([2e4, 8e4], 50_000), 30)) is None
    assert kind(28.35 * rng.normal(120, 18, 50_000).round()) is None


@pytest.mark.parametrize("form", ["{}_ICRS", "_{}J2000", "{}deg"])
def test_places_in_the_sky_are_known_by_the_names_in_catalogues(form):
    ra, dec = form.format("RA"), form.format("DE")
    names = [ra, dec, f"e_{ra}", f"e_{dec}", "pmRA", "pmDE"]
    assert find_places(dict.fromkeys(names, np.arange(80.0))) == [(dec, ra)]


def test_rows_with_gaps_are_labelled_marked_and_counted(run, customers, rng):
    gapped = customers.mask(rng.random(customers.shape) < 0.08)
    gapped["rating"] = np.where(rng.random(ROWS) < 0.45, np.nan, rng.normal(7, 1, ROWS))
    gapped.loc[0] = np.nan
    gapped.to_parquet("t.parquet")
    printed = run("cluster t.parquet --out out").out
    assert_found()
    missing = gapped.isna().sum(axis=1)
    assert labels().missing.tolist() == missing.tolist()
    assert labels().probability.isna().tolist() == (missing > 0).tolist()
    assert f"; {(missing > 0).sum() - 1} rows" in printed and "1 row (0.1%) unassigned" in printed
    medians = gapped.rating.groupby(labels().cluster).median()
    assert pd.read_csv("out/clusters.csv")["median rating"][0] == pytest.approx(medians[0])
    gapped[::-7].reset_index(drop=True).to_parquet("some.parquet")
    run("cluster some.parquet --model out/model.npz --out some")
    assert labels("some").cluster.tolist() == labels().cluster[::-7].tolist()
    run("cluster t.parquet --no-fill --out out")
    assert (labels().cluster[missing > 0] == -1).all()


def test_a_group_that_lacks_a_whole_column_is_found(run, customers):
    customers.loc[TRUTH == 2, "discount"] = np.nan
    customers.to_csv("t.csv", index=False)
    run("cluster t.csv --out out")
    assert_found()
    assert np.isnan(clusters()["median discount"][2])
    assert "discount" not in clusters().phenotype[2]


def test_a_gap_makes_no_cluster(run, rng):
    table = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    table.mask(rng.random(table.shape) < [0.1, 0.3, 0.45]).to_csv("t.csv", index=False)
    run("cluster t.csv --out out")
    assert labels().cluster.max() == 0


def test_many_groups_with_hardly_a_complete_row(run, rng):
    truth = np.arange(2400) % 20
    values = rng.normal(0, 3, (20, 20))[truth] + rng.normal(size=(2400, 20))
    table = pd.DataFrame(values, columns=list("abcdefghijklmnopqrst"))
    table.mask(rng.random(table.shape) < 0.2).to_parquet("t.parquet")
    run("cluster t.parquet --out out")
    found = score(truth, labels().cluster)
    assert (found.n_clusters, found.target_f1 > 0.98) == (20, True)


def test_a_model_that_saw_no_gap_labels_rows_with_gaps(run, customers):
    customers.to_csv("t.csv", index=False)
    customers.assign(visits=None).to_csv("new.csv", index=False)
    run("cluster t.csv --out out")
    run("cluster new.csv --model out/model.npz --out new")
    assert_found("new")


def test_a_method_that_cannot_predict_labels_rows_with_few_values(run, customers):
    customers.loc[:99, ["age", "discount"]] = np.nan
    customers.to_csv("t.csv", index=False)
    run("cluster t.csv --method HDBSCAN --param min_cluster_size=50 --out out")
    assert score(TRUTH[:100], labels().cluster[:100]).target_f1 > 0.9


@pytest.mark.parametrize("units", [[1, 25, 25], [1000, 1, 1]])
def test_scaling_serves_the_column_with_the_groups(run, rng, units):
    values = rng.normal(np.c_[8 * TRUTH, np.zeros((ROWS, 2))]) * units
    pd.DataFrame(values, columns=["a", "b", "c"]).to_csv("t.csv", index=False)
    assert "within-group scaling" in run("cluster t.csv --out out").err
    assert_found()


@pytest.mark.parametrize("to_360", [False, True])
def test_places_on_the_date_line_and_at_greenwich_stay_whole(run, cities, rng, to_360):
    cities["lng"] = cities.lng % 360 if to_360 else cities.lng
    cities.assign(fare=rng.gamma(3, 4, ROWS)).to_csv("t.csv", index=False)
    assert "lat and lng are a place" in run("cluster t.csv --out out").err
    assert_found()
    assert abs(clusters()["median lng"][2]) == pytest.approx(180, abs=0.05)
    assert clusters()["median lng"][0] == pytest.approx(286 if to_360 else -74, abs=0.05)
    assert "<h2>Map</h2>" in Path("out/report.html").read_text("utf-8")
    run("cluster t.csv --model out/model.npz --out again")
    assert labels("again").cluster.equals(labels().cluster)


def test_places_are_named_and_checked(run, cities, customers):
    table = customers.assign(n=cities.lat, e=cities.lng)
    table.to_csv("t.csv", index=False)
    run("cluster t.csv --places n,e --out out")
    assert_found()
    assert "in data row" in run("cluster t.csv --places e,n --out out", 2).err
    assert "two columns" in run("cluster t.csv --places n --out out", 2).err


def test_an_embedding_is_described_by_its_texts(run, vectors, rng):
    topics = np.array(["card", "<u>loan", "refund", "password"])[TRUTH]
    table = pd.DataFrame(
        {
            "ticket_id": [f"{n:05}" for n in rng.permutation(ROWS)],
            "body": [f"please help with my {topic} {n}" for n, topic in enumerate(topics)],
            "seconds": rng.gamma(2, 500, ROWS),
            "embedding": list(vectors),
        }
    )
    Path("parts").mkdir()
    for number in range(12):
        table[100 * number : 100 * number + 100].to_parquet(f"parts/part-{number}.parquet")
    run("cluster parts --no-subclusters --out parts/inside")
    assert "embedding[0] to embedding[47]" in run("cluster parts --out out").err
    assert_found()
    assert labels().ticket_id.tolist() == table.ticket_id.tolist()
    assert clusters().phenotype.tolist() == ["card", "loan", "refund", "password"]
    assert "refund" in clusters()["central text"][2]
    html = Path("out/report.html").read_text("utf-8")
    assert "Axes that part" in html and "Heat map" not in html and "<u>loan" not in html
    table.assign(embedding=vectors.tolist()).to_csv("t.csv", index=False)
    run("cluster t.csv --model out/model.npz --out again")
    assert labels("again")[["cluster", "ticket_id"]].equals(labels()[["cluster", "ticket_id"]])


def test_a_wide_sparse_matrix_stays_sparse(run, rng):
    words = np.c_[40 * TRUTH[:, None] + rng.integers(40, size=(ROWS, 12))]
    words = np.c_[words, rng.integers(2000, size=(ROWS, 8)) * 500]
    cells = np.arange(ROWS).repeat(20), words.ravel()
    counts = sparse.csr_array((np.ones(words.size), cells), (ROWS, 10**6))
    for name, matrix in {"all": counts, "some": counts[:50], "other": counts[:, :999]}.items():
        sparse.save_npz(name, matrix)
    run("cluster all.npz --out out")
    assert_found()
    run("cluster some.npz --model out/model.npz --out some")
    assert labels("some").cluster.equals(labels().cluster[:50])
    assert "1,000,000 columns" in run("cluster other.npz --model out/model.npz --out x", 2).err
    assert "--columns does not apply" in run("cluster all.npz --columns 1,2 --out x", 2).err


def test_cells_keep_their_barcodes(run, vectors):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"kind": pd.Categorical(TRUTH.astype(str))}, [f"A{n}" for n in range(ROWS)])
    anndata.AnnData(obs=obs, obsm={"X_pca": vectors}).write_h5ad("t.h5ad")
    run("cluster t.h5ad --part X_pca --out out")
    assert labels().obs_names.tolist() == obs.index.tolist()
    assert clusters()["commonest kind"][1] == "1 (100%)"


def test_settings_of_version_1_0_still_take_every_numeric_column(run, blobs):
    blobs.assign(flag=np.arange(300) % 2).to_csv("t.csv", index=False)
    Path("old.json").write_text(json.dumps({"format": 1, "settings": {"files": ["t.csv"]}}))
    run("cluster --settings old.json --out out")
    assert "median flag" in pd.read_csv("out/clusters.csv")


def test_a_flag_in_a_narrow_matrix_describes_and_does_not_cut(run, customers, rng):
    np.save("t.npy", customers.assign(flag=rng.integers(2, size=ROWS)).to_numpy())
    assert "flag: x5" in run("cluster t.npy --out out").err
    assert_found()
    np.save("wide.npy", np.c_[rng.normal(size=(ROWS, 40)), TRUTH % 2])
    assert "Left out" not in run("cluster wide.npy --out out").err


@pytest.mark.parametrize("pair", [[False, True], ["False", "True"], ["no", "YES"]])
def test_answers_are_clustered_if_they_are_all_there_is(run, customers, rng, pair):
    answers = (np.arange(16) // 4 == TRUTH[:, None]) ^ (rng.random((ROWS, 16)) < 0.02)
    table = pd.DataFrame(np.array(pair)[1 * answers], columns=list("abcdefghijklmnop"))
    table.to_parquet("t.parquet")
    run("cluster t.parquet --export csv --out out")
    assert_found()
    assert clusters()["median a"].tolist() == [1, 0, 0, 0]
    table.to_csv("t.csv", index=False)
    run("cluster t.csv --model out/model.npz --out again")
    assert labels("again").cluster.equals(labels().cluster)
    customers.assign(a=table.a).to_parquet("t.parquet")
    assert "flag: a." in run("cluster t.parquet --out out").err


def test_a_code_for_a_missing_place_is_a_gap(run, cities):
    cities.iloc[::50] = -999
    cities.to_csv("t.csv", index=False)
    assert "24 rows (2.0%) unassigned" in run("cluster t.csv --out out").out
    assert_found()


def test_plots_tell_long_names_apart(run, blobs):
    names = [f"Average monthly spending in the last {span}" for span in ("year", "month")]
    blobs.set_axis(names, axis=1).to_csv("t.csv", index=False)
    run("cluster t.csv --out out")
    images = re.findall(r"base64,([^\"]+)", Path("out/report.html").read_text("utf-8"))
    for drawn in (b64decode(image).decode() for image in images[:2]):
        assert "last year<" in drawn and "last month<" in drawn

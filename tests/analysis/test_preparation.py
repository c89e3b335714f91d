"""The defaults between a table and the array that is clustered."""

import numpy as np
import pytest
from scipy.signal import find_peaks
from scipy.stats import median_abs_deviation, spearmanr
from sklearn.datasets import load_breast_cancer, load_wine

from stratascan import build_knn_graph, transforms
from stratascan.analysis.preparation.choices import Choices
from stratascan.analysis.preparation.columns import Column
from stratascan.analysis.preparation.plan import plan_gaps, plan_preparation
from stratascan.analysis.preparation.scaling import find_valleys
from stratascan.core.errors import InputError
from stratascan.datasets import load_case
from stratascan.io.table import annotate, build_table

ROWS = 500


def noise(seed, spread=1.0):
    return np.random.default_rng(seed).normal(0, spread, ROWS)


def marker(seed, spread=30.0):
    return noise(seed, spread) + np.random.default_rng(seed + 100).choice([0, 5000], ROWS)


def table(columns, **keywords):
    return build_table(list(columns), list(columns.values()), keywords=keywords)


def plan(*tables, **choices):
    return plan_preparation(tables, Choices(**choices))


def cofactors(preparation):
    return {column.name: column.cofactor for column in preparation.columns}


def test_robust_scale_follows_its_definition():
    X = np.column_stack([noise(0, 7), np.arange(ROWS) > 450])
    scaled = transforms.robust_scale(X)
    expected = (X[:, 0] - np.median(X[:, 0])) / median_abs_deviation(X[:, 0], scale="normal")
    assert scaled[:, 0] == pytest.approx(expected, rel=1e-5)
    assert np.array_equal(scaled[:, 1], X[:, 1])


@pytest.mark.parametrize(
    "call",
    [
        lambda: transforms.arcsinh([1.0], 0),
        lambda: transforms.log([1.0, 0.0]),
        lambda: transforms.compensate([[1.0, 2.0]], [[1, 1], [1, 1]]),
    ],
)
def test_undefined_transforms_are_refused(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize("column", [Column("a", 5, False, 1, 2), Column("a", log=True)])
def test_restore_inverts_transform(column):
    assert column.restore(column.transform(np.array([0.5, 900]))) == pytest.approx([0.5, 900])


def test_tables_lose_their_bookkeeping_columns():
    columns = {
        "": np.arange(ROWS) * 3,
        "source_id": np.random.default_rng(0).integers(0, 10**9, ROWS),
        "n": np.arange(ROWS)[::-1],
        "name": ["a", "b"] * (ROWS // 2),
        "class": np.arange(ROWS) % 3,
        "flag": np.ones(ROWS),
        "velocity": np.where(np.arange(ROWS) < 50, noise(3), np.nan),
        "lipid": noise(1),
        "counts": np.round(noise(2, 3)),
    }
    preparation = plan(annotate(table(columns), index_columns=[0]))
    assert preparation.columns == (Column("lipid"), Column("counts"))
    assert list(preparation.left_out.values()) == [
        *("row index", "identifier", "row number", "text", "label", "constant", "mostly missing")
    ]


def test_a_slip_among_numbers_is_an_error():
    cells = ["1.5", "2.5", "3.O", "4.5"]
    with pytest.raises(InputError, match=r"'a' has '3\.O' in data row 3"):
        plan(table({"a": cells, "b": [1.0, 2.0, 5.0, 3.0]}))


def test_a_swamping_unit_is_scaled_unless_refused():
    data = table({"metres": noise(0, 5000), "ratio": noise(1, 0.01)})
    preparation = plan(data)
    assert preparation.transform(preparation.measure([data])).std(0) == pytest.approx(1, abs=0.15)
    assert "'metres' would swamp" in preparation.notes[0]
    assert plan(data, scale="none").columns == (Column("metres"), Column("ratio"))


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_scaling_brings_each_class_together(load):
    X, y = load(return_X_y=True, as_frame=True)
    data = table(X.to_dict("series"))

    def agreement(**choices):
        preparation = plan(data, **choices)
        graph, _ = build_knn_graph(preparation.transform(preparation.measure([data])), k=10)
        return np.mean(y.to_numpy()[graph.indices] == y.to_numpy()[:, None])

    assert agreement() > max(0.92, agreement(scale="none") + 0.02)


def test_flow_defaults():
    columns = {"Time": np.arange(ROWS) / 9, "FSC-A": 9e4 + noise(0, 1e4), "Live/Dead": marker(1)}
    data = table(columns | {"CD3": marker(2), "CD4": marker(3, 400)}, cyt="LSRII")
    assert cofactors(plan(data)) == {"CD3": 150, "CD4": pytest.approx(1.96 * 400, rel=0.2)}
    named = plan(data, columns=["fsc-a", "CD3"])
    widths = np.ptp(named.transform(named.measure([data])), axis=0)
    assert widths[0] == pytest.approx(widths[1], rel=0.5)


def test_a_long_table_is_planned_from_a_sample_and_prepared_whole():
    values = np.random.default_rng(0).normal(0, [1, 1000], (150_000, 2))
    data = table({"a": values[:, 0], "b": values[:, 1]})
    preparation = plan(data)
    prepared = preparation.transform(preparation.measure([data]))
    assert np.abs(prepared - values / [1, 1000]).max() < 0.1


def test_mass_defaults():
    counts = {name: abs(marker(seed)) for seed, name in enumerate(["Event_length", "DNA1", "CD3"])}
    assert cofactors(plan(table(counts | {"CD4": abs(noise(5))}, cyt="x"))) == {"CD3": 5, "CD4": 5}


@pytest.mark.parametrize("names", ["CD3,CD4", "1,2"])
def test_spillover_is_undone(names):
    dyes = np.column_stack([marker(0), marker(1)])
    detected = dyes @ [[1, 0.3], [0.05, 1]]
    data = table({"CD3": detected[:, 0], "CD4": detected[:, 1]}, spill=f"2,{names},1,0.3,0.05,1")
    assert plan(data, columns=["CD4"]).measure([data])[:, 0] == pytest.approx(dyes[:, 1])
    assert np.array_equal(plan(data, compensate=False).measure([data]), detected)


def test_spillover_of_unknown_channels_is_refused():
    with pytest.raises(InputError, match=r"'FL9'.*--no-compensate"):
        plan(table({"CD3": marker(0), "CD4": marker(1)}, spill="2,CD3,FL9,1,0.3,0,1"))


def test_transformed_markers_are_left_alone_and_not_pooled_with_raw_ones():
    raw = {"CD3": marker(0), "CD4": marker(1)}
    done = {name: np.arcsinh(values / 150) for name, values in raw.items()}
    data = table(done, spill="2,CD3,CD4,1,0.3,0,1")
    preparation = plan(data)
    prepared = preparation.transform(preparation.measure([data]))
    assert np.array_equal(prepared.T, list(done.values()))
    with pytest.raises(InputError, match="markers are raw"):
        preparation.measure([data, table(raw, cyt="x")])


def test_pooling_matches_names_and_not_positions():
    first = table({"a": noise(0), "b": noise(1), "only": noise(2)})
    second = table({"B": noise(3), "A": noise(4)})
    preparation = plan(first, second)
    assert preparation.left_out == {"only": "not in every file"}
    assert np.array_equal(preparation.measure([first, second])[ROWS:].T, [noise(4), noise(3)])


def test_case_options(tmp_path):
    (tmp_path / "a.csv").write_text("u,v,kind\n5,1,rare\n10,2,other\n,3,rare\n20,9,rare\n")
    case = load_case(tmp_path / "a.csv", cofactor=5, truth="kind", background=["other"])
    assert pytest.approx(np.arcsinh(np.array([[5, 1], [10, 2], [20, 9]]) / 5)) == case.X
    assert (case.y.tolist(), case.label_names) == ([0, -1, 0], {0: "rare"})


def test_nilsson_gives_its_thirteen_markers_unchanged(real_data):
    case = load_case(real_data / "fcs/Nilsson_rare.fcs", cofactor="auto", scale="auto")
    reference = load_case(real_data / "labelled/cytometry/nilsson_rare.npz")
    assert np.array_equal(case.X, reference.X)


def test_compensation_orders_events_as_flowsom_does(real_data):
    reference = load_case(real_data / "labelled/cytometry/flowsom_68983.npz")
    case = load_case(real_data / "fcs/flowsom_68983_fcs30_spill.fcs", columns=reference.columns)
    for ours, theirs in zip(case.X.T, reference.X.T, strict=True):
        assert spearmanr(ours, theirs).statistic > 0.99999


def test_a_prepared_matrix_keeps_its_scatter_columns(tmp_path):
    names = ["FSC.H", "SSC.H", "FL1.H", "FL2.H"]
    np.savez(tmp_path / "a.npz", X=np.random.default_rng(0).normal(size=(50, 4)), columns=names)
    assert list(load_case(tmp_path / "a.npz").columns) == names


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("a", RNG.choice([0.48, 1], ROWS), "flag"),
        ("a", RNG.poisson(3, ROWS), "few values"),
        ("a", RNG.choice([9.99, 19.99, 49], ROWS), "few values"),
        ("a", RNG.choice(RNG.integers(10_000, 99_999, 30), ROWS), "code"),
        ("Postal Code", RNG.integers(10_000, 99_999, ROWS), "code"),
        ("a", RNG.integers(1950, 2010, ROWS), "year or time"),
        (
            "a",
            20240000 + 100 * RNG.integers(1, 13, ROWS) + RNG.integers(1, 29, ROWS),
            "year or time",
        ),
        ("a", RNG.integers(15 * 10**11, 17 * 10**11, ROWS), "year or time"),
        ("a", 201_500 + 100 * (np.arange(ROWS) % 9) + np.arange(ROWS) % 52 + 1, "year or time"),
        ("a", 2024_01_01_120000 + 10**8 * (np.arange(ROWS) % 12) + np.arange(ROWS), "year or time"),
        ("a", np.linspace(1.6e9, 1.7e9, ROWS) * (np.arange(ROWS) % 5 > 0), "year or time"),
        ("zip5", 10_000 + np.arange(ROWS) % 400, "code"),
        ("price", 195_000 + 100 * (np.arange(ROWS) % 90), None),
        ("age", RNG.integers(18, 70, ROWS), None),
        ("salary", 1000 * RNG.integers(30, 70, ROWS), None),
        ("weight", RNG.normal(2000, 300, ROWS).round(), None),
        ("time", RNG.gamma(2, 30, ROWS), None),
    ],
)
def test_the_kind_of_a_column(name, values, reason):
    data = table({"u": noise(0), name: values})
    assert plan(data).left_out.get(name) == reason
    for asked in ({"plain": True}, {"include": [name]}, {"columns": ["u", name]}):
        assert name in plan(data, **asked).names


def test_a_column_of_mostly_zeros_is_a_flag_unless_many_are():
    amounts = {name: (noise(seed) - 0.5).clip(0) for seed, name in enumerate("abc")}
    others = {"u": noise(4), "v": noise(5)}
    assert plan(table(others | {"a": amounts["a"]})).left_out == {"a": "mostly one value"}
    assert plan(table(others | amounts)).left_out == {}


def test_a_marker_of_mostly_zeros_is_clustered():
    rare, others = (noise(0) - 0.5).clip(0), {"u": noise(4), "v": noise(5)}
    assert "CD25" in plan(table(others | {"CD25": rare})).names
    assert "Ki67" in plan(table(others | {"Ki67": rare}), cofactor=5.0).names


def test_options_that_name_a_column_decide_whether_it_is_clustered():
    data = table({"u": noise(0), "tag": noise(1, 1e6).round(), "dose": RNG.choice([1, 9], ROWS)})
    assert plan(data).names == ["u", "tag"]
    assert plan(data, id="tag", log=["dose"]).names == ["u", "dose"]


@pytest.mark.parametrize(
    ("low", "high", "code", "is_gap"),
    [(0, 5000, -99, True), (-5, 5, -999, True), (18, 90, 999, True), (10, 400, 999, False)],
)
def test_a_code_far_from_the_values_is_a_gap(low, high, code, is_gap):
    coded = np.arange(ROWS) % 10 == 0
    data = table({"u": noise(0), "v": np.where(coded, code, np.linspace(low, high, ROWS))})
    assert np.array_equal(np.isnan(plan(data).measure([data])[:, 1]), coded & is_gap)
    assert np.isfinite(plan(data, plain=True).measure([data])).all()


def test_ratings_are_clustered_where_there_is_little_else():
    answers = {name: RNG.integers(1, 6, ROWS) for name in "abcdef"}
    flag = {"flag": RNG.integers(2, size=ROWS)}
    assert plan(table(answers | flag | {"age": noise(0)})).names == [*answers, "age"]
    assert plan(table({"a": answers["a"]} | flag)).names == ["a", "flag"]


@pytest.mark.parametrize(
    ("north", "east", "spread", "count"),
    [
        ("pickup_latitude", "pickup_longitude", 1, 1),
        ("decimalLatitude", "decimalLongitude", 1, 1),
        ("Lat (deg)", "LONG (deg)", 1, 1),
        ("Latitude (°N)", "Longitude (°E)", 1, 1),
        ("GPSLatitude", "GPSLongitude", 1, 1),
        ("y_lat", "x_lon", 1, 1),
        ("e_Dec", "e_RA", 1, 0),
        ("start_lat", "end_lon", 1, 0),
        ("dec", "lon", 1, 0),
        ("dec_error", "ra_error", 1, 0),
        ("accel_lat", "accel_long", 1, 0),
        ("lat", "lon", 5000, 0),
    ],
)
def test_places_are_known_by_their_names_and_ranges(north, east, spread, count):
    data = table({east: noise(0, spread), north: noise(1, spread)})
    assert [(p.latitude, p.longitude) for p in plan(data).places] == [(1, 0)] * count
    assert not plan(data, places=["none"]).places


def test_a_series_of_columns_goes_by_its_stem():
    data = table({f"emb_{n}": noise(n) for n in range(8)} | {"price": noise(9)})
    assert plan(data).left_out == {"price": "beside an embedding"}
    assert plan(data, exclude=["emb"]).names == ["price"]
    assert not plan(table({f"membrane_{n}": noise(n) for n in range(8)})).embedding


def test_indicators_of_a_category_are_no_embedding():
    stores = {f"store_{n}": np.arange(ROWS) % 40 == n for n in range(40)}
    assert plan(table(stores | {"u": noise(0)})).names == ["u"]
    bits = {f"bit_{n}": noise(n) > 1 for n in range(40)}
    assert plan(table(bits | {"u": noise(0)})).names == list(bits)


def test_an_embedding_goes_before_a_longer_list_of_tokens():
    vector = {f"v[{n}]": noise(n) for n in range(10)}
    tokens = {f"input_ids[{n}]": noise(n, 5000).round() for n in range(20)}
    assert plan(table(tokens | vector)).names == list(vector)


def test_stand_ins_follow_the_known_values_and_their_rounding():
    groups = 10.0 * (np.arange(4000) % 2)
    whole = np.random.default_rng(0).normal(groups[:, None], 1, (4000, 3))
    whole[:, 2] = whole[:, 2].round()
    gapped = whole.copy()
    gapped[:600, 1] = gapped[600:1200, 2] = np.nan
    preparation = plan_gaps(plan(table(dict(zip("abc", gapped.T, strict=True)))), gapped)
    filled = preparation.fill(gapped)
    assert np.array_equal(filled[~np.isnan(gapped)], whole[~np.isnan(gapped)])
    errors = filled[:600, 1] - groups[:600]
    assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.15)
    assert set(filled[:, 2]) == set(gapped[~np.isnan(gapped[:, 2]), 2])
    assert np.array_equal(preparation.fill(gapped[500:700]), filled[500:700])


@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_valleys_are_scipys_peaks_upside_down(levels):
    for heights in np.random.default_rng(0).integers(levels, size=(20, 60)).astype(float):
        places, found = find_peaks(-heights, prominence=0)
        np.testing.assert_array_equal(find_valleys(heights), [places, found["prominences"]])


def test_arcsinh_is_precise_at_every_size():
    sizes = np.append(np.logspace(-300, 300, 6001), [0, np.inf, np.nan])
    values = np.array([sizes, -sizes])
    np.testing.assert_allclose(transforms.arcsinh(values, 5), np.arcsinh(values / 5), rtol=1e-12)

"""What the keywords of an FCS file mean for its values, on reading and on export."""

import flowio
import numpy as np
import pandas as pd
import pytest

from stratascan.core.errors import InputError
from stratascan.datasets import load_case, read_table

CHANNELS = ["FITC-A", "PE-A"]
DYES = np.random.default_rng(0).normal(np.repeat([[8000, 0], [0, 8000]], 60, axis=0), 50)
DETECTED = DYES @ [[1, 0.3], [0.05, 1]]
MATRIX = "1,0.3,0.05,1"
SPILL = f"2,FITC-A,PE-A,{MATRIX}"


def segment(words, mark):
    return mark + "".join(
        f"{word}".replace(mark, 2 * mark) + mark for pair in words for word in pair
    )


@pytest.fixture
def fcs(tmp_path):
    """Write a little-endian FCS file without the code under test. ``tail`` is not escaped."""

    def write(words=(), X=DETECTED, channels=CHANNELS, types="<f4", **form):
        mark, tail = form.get("mark", "/"), form.get("tail", "")
        record = np.dtype(types if "," in types else ",".join([types] * len(channels)) + ",")
        data = np.rec.fromarrays(np.transpose(X), record).tobytes()
        extra = segment(form["supplement"].items(), mark) if "supplement" in form else ""
        text = {"$BEGINDATA": 4096, "$ENDDATA": 4095 + len(data), "$BYTEORD": "1,2,3,4"}
        text |= {"$BEGINSTEXT": 3000, "$ENDSTEXT": 2999 + len(extra)} if extra else {}
        text |= {"$DATATYPE": "F" if record[0].kind == "f" else "I", "$MODE": "L", "$NEXTDATA": 0}
        text |= {"$PAR": len(channels), "$TOT": len(X)}
        for n, name in enumerate(channels, 1):
            bits = 8 * record[n - 1].itemsize
            text |= {f"$P{n}N": name, f"$P{n}B": bits, f"$P{n}E": "0,0", f"$P{n}R": 262144}
        primary = (segment((text | dict(words)).items(), mark) + tail).encode(
            form.get("encoding", "utf-8")
        )
        offsets = form.get("offsets", (4096, 4095 + len(data)))
        header = f"FCS{form.get('version', '3.1')}    " + "".join(
            f"{offset:>8}" for offset in (58, 57 + len(primary), *offsets, 0, 0)
        )
        content = ((header.encode() + primary).ljust(3000) + extra.encode()).ljust(4096) + data
        (tmp_path / "a.fcs").write_bytes(content)
        return tmp_path / "a.fcs"

    return write


@pytest.fixture
def cluster(tmp_path, cli, monkeypatch):
    """Cluster a file. Returns what was said, and the path of the exported copy."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)

    def cluster(path):
        printed = cli("cluster", path, "--out", tmp_path / "out", "--export", "fcs")
        assert printed.status == 0, printed.err
        return printed.err, tmp_path / "out/a_clustered.fcs"

    return cluster


SPILLOVERS = {
    "$COMP with names": {"words": {"$COMP": SPILL}},
    "$COMP without names": {"words": {"$COMP": f"2,{MATRIX}"}},
    "supplemental TEXT": {"supplement": {"$SPILLOVER": SPILL}},
    "after an empty value": {"words": {"$COM": "", "$SPILLOVER": SPILL}},
    "after a vendor's empty value": {"words": {"TUBE": "", "SPILL": SPILL}},
    "after a delimiter that is not doubled": {"tail": f"$FIL/day 1/a.fcs/$SPILLOVER/{SPILL}/"},
    "beside a blank $SPILLOVER": {"words": {"$SPILLOVER": " ", "SPILL": SPILL}},
    "in percent": {"words": {"SPILL": "2,FITC-A,PE-A,100,30,5,100"}},
    "with a comma at the end": {"words": {"SPILL": SPILL + ","}},
}


@pytest.mark.parametrize("form", SPILLOVERS.values(), ids=SPILLOVERS)
def test_the_spillover_matrix_is_found(fcs, form):
    np.testing.assert_allclose(load_case(fcs(**form)).X, DYES, atol=0.01)


def test_a_matrix_without_names_covers_the_fluorescence_channels_or_is_refused(fcs):
    X, words = np.column_stack([DYES[:, 0], DETECTED]), {"$COMP": f"2,{MATRIX}"}
    np.testing.assert_allclose(load_case(fcs(words, X, ["FSC-A", *CHANNELS])).X, DYES, atol=0.01)
    with pytest.raises(InputError, match=r"which 2 of the 3 channels.*--no-compensate"):
        load_case(fcs(words, X, ["APC-A", *CHANNELS]))


def test_a_subtracting_comp_matrix_is_not_taken_for_spillover(fcs):
    with pytest.raises(InputError, match="may or may not have been applied"):
        load_case(fcs({"$COMP": "2,1,-0.3,-0.05,1"}))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ({}, "No compensation is applied: there is no spillover matrix."),
        ({"$COMP": "2,0.0,-5.0,-30.0,0.0"}, "the values are compensated already"),
        ({"$SPILLOVER": "2,FITC-A,PE-A"}, "Warning: no compensation is applied: the spillover"),
    ],
)
def test_the_reason_for_no_compensation_is_given(fcs, cluster, words, said):
    path = fcs(words)
    np.testing.assert_allclose(load_case(path).X, DETECTED, atol=0.01)
    assert said in cluster(path)[0]


def test_channels_that_flowjo_9_compensated_are_used_as_they_are(fcs):
    marked = [f"<{name}>" for name in CHANNELS]
    case = load_case(fcs({"SPILL": SPILL}, DYES, marked), columns=CHANNELS)
    np.testing.assert_allclose(case.X, DYES, atol=0.01)
    both = load_case(fcs({"SPILL": SPILL}, np.hstack([DETECTED, DYES]), CHANNELS + marked))
    assert both.columns == marked
    np.testing.assert_allclose(both.X, DYES, atol=0.01)


def test_floats_are_linear_whatever_pne_says(fcs):
    plain = load_case(fcs(), cofactor="auto").X
    path = fcs({"$P1E": "4,1"})
    np.testing.assert_allclose(read_table(path)["FITC-A"], DETECTED[:, 0], atol=0.01)
    np.testing.assert_array_equal(load_case(path, cofactor="auto").X, plain)


def test_gain_applies_to_linear_channels_only(fcs):
    words = {"$P1E": "4,1", "$P1R": 1024, "$P1G": 2, "$P2G": 2}
    table = read_table(fcs(words, [[512, 512]], types="<u2"))
    assert table.to_pydict() == {"FITC-A": [100], "PE-A": [256]}


def test_time_is_in_seconds(fcs):
    path = fcs({"$TIMESTEP": 0.25, "$P1G": 0.25}, [[8, 8]], ["Time", "PE-A"])
    assert read_table(path).to_pydict() == {"Time": [2], "PE-A": [8]}
    assert read_table(path, raw=True)["Time"].to_pylist() == [8]


@pytest.mark.parametrize("mark", ["/", "|", "\\", "*", "!", "."])
def test_a_doubled_delimiter_is_one_character(fcs, mark):
    names = [f"CD4{mark}CD8", f"$1{mark}"]
    assert read_table(fcs({"$P1S": names[0], "$P2S": names[1]}, mark=mark)).column_names == names


def test_an_empty_marker_leaves_the_channels_name(fcs):
    assert read_table(fcs({"$P1S": "", "$P2S": "CD4"})).column_names == ["FITC-A", "CD4"]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_markers_keep_their_letters(fcs, encoding):
    assert read_table(fcs({"$P1S": "IgM µ"}, encoding=encoding)).column_names[0] == "IgM µ"


def test_blank_offsets_in_the_header(fcs):
    np.testing.assert_allclose(load_case(fcs(offsets=("", ""))).X, DETECTED, atol=0.01)


def test_keywords_that_fcs_2_leaves_optional(fcs):
    table = read_table(fcs({"$TOT": " ", "$P2N": " "}, version="2.0"))
    assert (len(table), table.column_names) == (len(DETECTED), ["FITC-A", "P2"])


def test_channels_of_different_types_are_read_and_exported(fcs, cluster):
    counts = 2**31 + np.arange(len(DYES))
    X = np.column_stack([DETECTED, counts, np.full(len(DYES), 512)])
    words = {"$P2DATATYPE": "D", "$P3DATATYPE": "I", "$P3R": 2**32}
    words |= {"$P4DATATYPE": "I", "$P4E": "4,1", "$P4R": 1024}
    path = fcs(words, X, [*CHANNELS, "Time", "FL3"], "<f4,<f8,<u4,<u2", version="3.2")
    X[:, 0], X[:, 3] = np.float32(X[:, 0]), 100
    np.testing.assert_array_equal(read_table(path).to_pandas(), X)
    np.testing.assert_array_equal(flowio.FlowData(cluster(path)[1]).as_array()[:, :4], X)


def test_the_export_keeps_every_keyword_as_it_is_spelt(fcs, cluster):
    words = {"$COMP": f"2,{MATRIX}", "$UNICODE": "3,$SYS", "$P1TYPE": "Raw", "$GATING": "R1"}
    words |= {"flowCore_$P1Rmax": "9", "Tube Name": "US$ 5/2", "CYT": "mine", "A/B": "c"}
    exported = cluster(fcs(words, supplement={"Late": "kept"}))[1]
    content = exported.read_bytes()
    stored = content[58 : int(content[18:26]) + 1].decode()
    pairs = stored[1:-1].split(stored[0])
    assert dict(zip(pairs[::2], pairs[1::2], strict=True)).items() >= {
        *words.items(),
        ("Late", "kept"),
    }
    np.testing.assert_allclose(load_case(exported).X, DYES, atol=0.01)


def test_the_export_of_integers_is_as_wide_as_its_channels_need(fcs, cluster):
    X = np.abs(DETECTED).round()
    exported = flowio.FlowData(cluster(fcs({"LAB": 64}, X, types="<u2"))[1])
    np.testing.assert_array_equal(exported.as_array()[:, :2], X)


def test_label_channels_inherit_nothing_from_channels_that_were_dropped(fcs, cluster, tmp_path):
    exported = read_table(cluster(fcs({"$P3S": "CD19", "$P3G": 4}))[1])
    labels = pd.read_parquet(tmp_path / "out/labels.parquet")
    assert exported["cluster"].to_pylist() == labels.cluster.tolist()

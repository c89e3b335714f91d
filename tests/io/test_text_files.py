"""Text files and workbooks, as people and spreadsheets save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stratascan.core.errors import InputError
from stratascan.datasets import read_label_pair, read_labels, read_table
from stratascan.io.readers import read_request
from stratascan.io.sheets import delimited
from stratascan.io.table import Request

CLEAN = "name,größe,flux\nZoé,1.5,1200.25\nAnn,-2.25,30.5\nBob,0.75,\nCy,4.0,7.125\n"
EXPECTED = {
    "name": ["Zoé", "Ann", "Bob", "Cy"],
    "größe": [1.5, -2.25, 0.75, 4.0],
    "flux": [1200.25, 30.5, None, 7.125],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEAD, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Results, 3 May\n\n" + CLEAN,
    "padded title": "Results;;\nRows;4;\n;;\n" + GERMAN,
    "comments": "# made by hand, on 3 May, at noon, twice\n" + CLEAN + "# end\n",
    "separator line": "sep=;\n" + GERMAN,
    "units": f"{HEAD}\n,[cm],[Jy]\n{BODY}",
    "empty rows": CLEAN.replace("Ann", "\n,,\n  \nAnn") + "\n\n",
    "repeated header": CLEAN.replace("Bob", f"{HEAD}\nBob"),
    "total": CLEAN + "Total,4.0,1237.875\n",
    "footnote": CLEAN + "\nSource: our lab\n",
    "footnote with a comma": CLEAN + "\nSource: our lab, 2020\n",
    "spaces": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("0.75,", "0.75"),
    "marks for missing": CLEAN.replace("0.75,", "0.75,#N/A"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "everything": ("Messung\r\n\r\n" + GERMAN.replace("\n", "\r\n\r\n")).encode("utf-8-sig"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_table(saved, content):
    assert read_table(saved(content)).to_pydict() == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1.5,2\n3.5,4\n", {"x1": [1.5, 3.5], "x2": [2, 4]}),
        ("0,1\n1.5,2.5\n3.5,4.5\n", {"0": [1.5, 3.5], "1": [2.5, 4.5]}),
        (
            "id,450,550\na,0.5,0.25\nb,0.1,0.2\n",
            {"id": ["a", "b"], "450": [0.5, 0.1], "550": [0.25, 0.2]},
        ),
        ("# a b\n 1.5  2\n-3.5  4\n", {"a": [1.5, -3.5], "b": [2, 4]}),
        ("a\tb\nr1\t1\t2\nr2\t3\t4\n", {"column 1": ["r1", "r2"], "a": [1, 3], "b": [2, 4]}),
        ("a,a\n1,2\n", {"a (1)": [1], "a (2)": [2]}),
        ("a;b\n1,234;2,345\n5,678;6,789\n", {"a": [1.234, 5.678], "b": [2.345, 6.789]}),
        ("a;b\n1.234;2,5\n987;6,75\n", {"a": [1234, 987], "b": [2.5, 6.75]}),
        ("size\n1,5\n2,25\n3\n4,75\n", {"size": [1.5, 2.25, 3, 4.75]}),
        ("size\n1,5\n2,25\n4,75\n", {"size": [1.5, 2.25, 4.75]}),
        ("m;kind\n" + "0,5;T, naive\n" * 40, {"m": [0.5] * 40, "kind": ["T, naive"] * 40}),
        ('a, b\n1, "x, y"\n2\n3, "z"\n', {"a": [1, 2, 3], "b": ["x, y", None, "z"]}),
        ('a,b\n1,5" tube\n2,c,,\n3,d\n', {"a": [1, 2, 3], "b": ['5" tube', "c", "d"]}),
        ('a,b\n1,"3;4;5"\n2,"6;7;8"\n', {"a": [1, 2], "b": ["3;4;5", "6;7;8"]}),
        ("a,b\n1,x\n2,y\n\nSource: our lab, 2020\n", {"a": [1, 2], "b": ["x", "y"]}),
        ("id\n4295806720000000001\n", {"id": [4295806720000000001]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
    ],
)
def test_layouts(saved, content, expected):
    assert read_table(saved(content)).to_pydict() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "truncated"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "line 3"),
        ('a,b\n1,2\n3,"4\n5,6\n', "malformed"),
        ("a;b\n1.234;1\n987;2\n", "decimals or thousands"),
        (b"\x00\x01\x02\xff\x00", "not text"),
        (b"FCS3.0    58", "Rename it to end in .fcs"),
    ],
)
def test_faults_are_named(saved, content, cause):
    with pytest.raises(InputError, match=rf"data\.csv: .*{cause}"):
        read_table(saved(content))


@pytest.mark.parametrize("dialect", [(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")])
@given(
    seed=st.integers(0, 999),
    rows=st.integers(2, 30),
    columns=st.integers(2, 5),
    title=st.sampled_from(["", "A title\n", "Plate 3, day 2; again\n\n"]),
    text=st.booleans(),
)
def test_random_tables_read_back(tmp_path_factory, dialect, seed, rows, columns, title, text):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(0, 50, (rows, columns)).round(2)).add_prefix("m")
    if text:
        frame["kind"] = rng.choice(["CD4+ T, naive", "B; memory", "Crohn's"], rows)
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_text(title + frame.to_csv(index=False, sep=dialect[0], decimal=dialect[1]))
    assert read_table(path).to_pydict() == frame.to_dict("list")


@pytest.mark.parametrize("cell", ["\u2212x", "叭标拜敦", "Жизнь", "µm²"])
def test_utf_8_is_never_taken_for_another_encoding(saved, cell):
    table = read_table(saved("a,b\n" + f"1.5,star {cell}\n" * 40))
    assert table["b"][0].as_py() == f"star {cell}"


@pytest.mark.parametrize("minus_one", ["-1", "-1,0", "\u22121", "(1)", "1-"])
def test_spellings_of_the_background_label(saved, minus_one):
    path = saved(f"row;cluster\n0;4\n1;{minus_one}\n2;0\n")
    assert read_labels(path).codes.tolist() == [4, -1, 0]


def test_compressed_text(saved):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "a.csv.gz")).to_pydict() == EXPECTED


def test_workbook_takes_the_longest_sheet_or_the_named_one(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"about": [7]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(EXPECTED).to_excel(
            book, sheet_name="Data", index=False, startrow=2, startcol=1
        )
        book.sheets["Data"]["A1"] = "A title"
    assert read_table(tmp_path / "book.xlsx").to_pydict() == EXPECTED
    assert read_table(tmp_path / "book.xlsx", part="Notes").to_pydict() == {"about": [7]}
    with pytest.raises(InputError, match="Notes, Data"):
        read_table(tmp_path / "book.xlsx", part="Sheet1")


def test_a_stray_cell_at_the_end_of_a_sheet_is_refused(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="XFD1048576"):
        read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "population\nB cells\nT cells\nunassigned\nB cells\n",
        "B cells\nT cells\nUngated\nB cells\n",
        "My gates\n\nPopulation\nB cells\nT cells\n\nb cells \n\n",
        "My gates\nManual gate\nB cells\nT cells\n\nB cells\n",
        "event;Gate\r\n1;B cells\r\n2;T cells\r\n;\r\n3;\r\n4;B cells\r\n",
        ',kind\n0,B cells\n1,T cells\n2,\n3,"B cells"\n',
    ],
)
def test_text_labels(saved, content):
    labels = read_labels(saved(content))
    assert labels.codes.tolist() == [0, 1, -1, 0]
    assert labels.names == {0: "B cells", 1: "T cells"}


def test_labels_with_commas_in_a_single_column(saved):
    labels = read_labels(saved("gate\nT, naive\nB, naive\nT, naive\n"))
    assert labels.names == {0: "B, naive", 1: "T, naive"}


def test_numbers_keep_their_values_and_background_is_chosen(saved):
    path = saved("x,a:b\n1,7.0\n2,0\n3,NaN\n4,12\n")
    assert read_labels(f"{path}:A:B", background=[0]).codes.tolist() == [7, -1, -1, 12]
    with pytest.raises(InputError, match="no label '5'"):
        read_labels(f"{path}:a:b", background=[5])
    with pytest.raises(InputError, match="say which column"):
        read_labels(path)


def test_the_other_file_tells_an_empty_row_from_a_missing_label(saved):
    truth = saved("label\n1\n\n2\n", "truth.csv")
    assert read_label_pair(truth, saved("c\n5\n6\n7\n"))[0].codes.tolist() == [1, -1, 2]
    assert read_label_pair(truth, saved("c\n5\n6\n"))[0].codes.tolist() == [1, 2]
    with pytest.raises(InputError, match=r"3 labels, but .* has 1"):
        read_label_pair(truth, saved("c\n5\n"))


LATE_ROWS = [
    *("1,2.5,3.5,7.25", "1,,3.5,", ",,,", "", "1,2.5", "a,b,c,sample_id", "# note", "Total,1,2,3"),
    *("1,NA,3.5,1", "1,word,3.5,1", "1,nan,-inf,007", '1,"2.5"," 3,5",1', "1, 2.5 ,+3,1", "1,word"),
]  # fmt: skip


@pytest.mark.parametrize("late", LATE_ROWS)
def test_decimals_that_are_parsed_at_once_read_as_they_do_from_text(saved, monkeypatch, late):
    rows = "".join(f"{n},{n / 7:.5f},{n % 5}.25,{n}.5\n" for n in range(1500))
    path = saved(f"a,b,c,sample_id\n{rows}{late}\n{rows}{late}\n")
    direct = read_table(path)
    monkeypatch.setattr("stratascan.io.sheets.delimited.decimal_columns", lambda *_: [])
    from_text = read_table(path)
    assert direct.schema.equals(from_text.schema, check_metadata=True)
    pd.testing.assert_frame_equal(direct.to_pandas(), from_text.to_pandas())


def test_a_late_row_may_be_megabytes_long(saved):
    table = read_table(saved("x,text\n" + "1.5,a\n" * 400_000 + f"2.5,{'b' * 3_000_000}\n"))
    assert len(table["text"][-1].as_py()) == 3_000_000


LINES = st.sampled_from(
    ["1.5,2.5,3.5", "4,5,6", "", "7.5,8.5", "1,2,3,", "1,x,3", "1,2,3,4", "# c"]
)


@given(st.lists(LINES, max_size=30), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(2, 9))
def test_threads_change_neither_the_table_nor_the_line_that_is_blamed(
    tmp_path_factory, lines, end, threads
):
    path = tmp_path_factory.getbasetemp() / "shared.csv"
    path.write_bytes(end.join(["a,b,c", *["0.5,1.5,2.5"] * 31, *lines, ""]).encode())

    def read(count):
        try:
            return read_request(path, Request(threads=count)).to_pydict()
        except InputError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_SHARE_BYTES", 1)
        assert len(delimited._shares(path.read_bytes(), 0, threads)) > 1 or end == "\r"
        assert read(threads) == read(1)

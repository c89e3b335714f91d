"""Sheets that could be misread, or cost far more than their size."""

import re
import zipfile

import pandas as pd
import pytest

from stratascan.core.errors import InputError
from stratascan.datasets import load_case, read_labels, read_table


def column_of(path, cells):
    pd.DataFrame({"rate": cells, "mass": [1.5, 2.5, 0.5]}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("cells", "culprit"),
    [
        (["5%", "0.05", "$7"], "'0.05' in data row 2"),
        (["$5", "$6", "7 €"], "'7 €' in data row 3"),
        (["0.05", "0.06", "7%"], "'7%' in data row 3"),
    ],
)
def test_mixed_units_are_an_error_that_names_the_cell(tmp_path, cells, culprit):
    path = column_of(tmp_path / "a.csv", cells)
    with pytest.raises(InputError, match=f"'rate' mixes units.*{culprit}"):
        load_case(path)
    assert load_case(path, exclude=["rate"]).columns == ["mass"]


def test_one_unit_throughout_is_dropped(tmp_path):
    path = column_of(tmp_path / "a.csv", ["5%", "0", "7.5 %"])
    assert read_table(path)["rate"].to_pylist() == [5, 0, 7.5]


def test_files_in_different_units_are_not_pooled(tmp_path, cli):
    first = column_of(tmp_path / "a.csv", ["5%", "6%", "7%"])
    second = column_of(tmp_path / "b.csv", [0.05, 0.06, 0.07])
    assert "'rate' is in plain numbers" in cli("cluster", first, second, "--out", tmp_path).err


def test_the_unnamed_index_of_a_csv_file_is_no_feature(tmp_path):
    pd.DataFrame({"mass": [1.5, 2.5, 0.5]}, index=[0.1, 0.7, 0.3]).to_csv(tmp_path / "a.csv")
    assert load_case(tmp_path / "a.csv").columns == ["mass"]


@pytest.mark.parametrize(
    "content",
    [
        "cluster\n(1)\n3\n(1)\n2\n3\n",
        "cluster\n1-\n3\n1-\n2\n3\n",
        "cluster\n\uff0d\uff11\n3\n-1\n2\n3\n",
        "```\ncluster\n-1\n3\n-1\n2\n3\n```\n",
        "cluster\nunassigned\n3\n-1\n2\n3\n",
        "found\n-1\n3\nnoise\n2\n3\n",
        ",cluster\n0,-1\n1,3\n2,-1\n3,2\n4,3\n",
        "event,cluster\n-,\n0,-1\n1,3\n2,-1\n3,2\n4,3\n",
    ],
)
def test_no_label_is_lost_or_gained_at_either_end(tmp_path, content):
    (tmp_path / "a.csv").write_text(content, "utf-8")
    assert read_labels(tmp_path / "a.csv").codes.tolist() == [-1, 3, -1, 2, 3]


@pytest.mark.parametrize("first", ["NaN", "about 0"])
def test_a_first_row_with_a_slip_is_not_taken_for_the_header(tmp_path, first):
    (tmp_path / "a.csv").write_text(f"event,gate\n{first},T\n1,B\n2,T\n3,B\n4,T\n")
    assert read_labels(tmp_path / "a.csv").codes.tolist() == [1, 0, 1, 0, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("a,b\n" + "1.5,x\n" * 50_000 + "2,Zoé\n", encoding)
    assert read_table(tmp_path / "a.csv")["b"][-1].as_py() == "Zoé"


def test_text_is_read_whatever_charset_normalizer_does(tmp_path, monkeypatch):
    """Version 3.4.4 made every CSV file look damaged."""
    matches = pytest.importorskip("charset_normalizer").CharsetMatches
    monkeypatch.setattr(matches, "__init__", None)
    assert read_table(column_of(tmp_path / "a.csv", [1, 2, 3])).shape == (3, 2)


def test_error_lines_stay_short(tmp_path):
    (tmp_path / "a.csv").write_text(f"{'n' * 5000},b\n1.5,2\n{'w' * 5000},3\n2.5,1\n3.5,8\n")
    for options in ({}, {"columns": ["absent"]}, {"truth": 1, "background": ["absent"]}):
        with pytest.raises(InputError) as refusal:
            load_case(tmp_path / "a.csv", **options)
        assert len(str(refusal.value)) < len(str(tmp_path)) + 300


@pytest.fixture
def book():
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["a", "b"], [1.5, 2], [2.5, 3]):
        book.active.append(row)
    return book


@pytest.mark.parametrize("states_its_size", [True, False])
def test_a_stray_cell_is_refused_before_the_sheet_is_loaded(tmp_path, book, states_its_size):
    book.active["C1048576"] = 1
    book.save(tmp_path / "saved.xlsx")
    path = tmp_path / "a.xlsx"
    with zipfile.ZipFile(tmp_path / "saved.xlsx") as saved, zipfile.ZipFile(path, "w") as copy:
        for name in saved.namelist():
            xml = saved.read(name)
            copy.writestr(name, xml if states_its_size else re.sub(rb"<dimension .*?>", b"", xml))
    with pytest.raises(InputError, match="reaches cell C1048576"):
        read_table(path)


def test_formatting_far_away_and_stray_cells_on_other_sheets_do_no_harm(tmp_path, book):
    book.active["XFD1048576"].number_format = "0.00"
    book.create_sheet("Scraps")["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", part="Sheet").shape == (2, 2)


def save_open_document(path, empty_rows):
    cell = '<table:table-cell office:value-type="float" office:value="1.5"/>'
    row = f"<table:table-row>{3 * cell}</table:table-row>"
    gap = f'<table:table-row table:number-rows-repeated="{empty_rows}"><table:table-cell/>'
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table")
    )
    with zipfile.ZipFile(path, "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest/>")
        package.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{row}{gap}</table:table-row>{row}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def test_a_stray_cell_in_an_open_document(tmp_path):
    assert read_table(save_open_document(tmp_path / "a.ods", 2)).shape == (2, 3)
    with pytest.raises(InputError, match="reaches cell C1048576"):
        read_table(save_open_document(tmp_path / "a.ods", 1048574))

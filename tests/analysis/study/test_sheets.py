from pathlib import Path

import numpy as np
import pytest

from stratascan.analysis.study.names import Naming, read_names
from stratascan.analysis.study.records import spelt_alike
from stratascan.analysis.study.sheet import Sample, listed_files, read_sheet
from stratascan.core.errors import InputError

FILES = {name: Path("data", name) for name in ("a.fcs", "b.fcs")}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "sheet.csv").write_text(text.replace("|", "\n") + "\n")
        return tmp_path / "sheet.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "file,sample,condition,subject|a.fcs,01,none,7|b.fcs,1,drug,7",
        "file_name;sample_id;Condition;patient_id;age|A.FCS;01;none;7;50|b;1;drug;7;50",
        "Study||file,sample,condition,donor,batch|C:\\x\\a.fcs,01,none,7,||data/b.fcs,1,drug,7,",
    ],
)
def test_a_sheet_is_read_as_it_was_typed(saved, text):
    assert read_sheet(saved(text), FILES).samples == (
        Sample("01", ("a.fcs",), "none", None, "7"),
        Sample("1", ("b.fcs",), "drug", None, "7"),
    )


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [("Wild type", "wild-type", 1), ("day 1", "day1", 1), ("day -1", "day 1", 2), ("+", "-", 2)],
)
def test_spellings_of_one_condition_are_one(saved, first, second, count):
    study = read_sheet(saved(f"file,condition|a.fcs,{first}|b.fcs,{second}"), FILES)
    assert len(study.levels("condition")) == count


def test_a_sheet_finds_its_files_without_their_case_suffix_or_folders(saved, tmp_path):
    files = [tmp_path / name for name in ("a.fcs", "b.fcs", "c.fcs")]
    for file in files:
        file.touch()
    sheet = saved("file,batch|A.FCS,1|b,1|D:\\run\\c.fcs,1")
    assert all(map(Path.samefile, listed_files(sheet), files, strict=True))
    (tmp_path / "b.csv").touch()
    with pytest.raises(InputError, match="could mean"):
        listed_files(sheet)


def test_files_of_one_sample_are_pooled(saved):
    study = read_sheet(saved("file,sample,batch|b.fcs,s,Day1|a.fcs,s,day1"), FILES)
    assert study.samples == (Sample("s", ("b.fcs", "a.fcs"), batch="Day1"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,batch|a.fcs,1", "no row for b.fcs"),
        ("file,batch|a.fcs,1|b.fcs,1|c.fcs,2", "lists c.fcs"),
        ("file,batch|a.fcs,1|b.fcs,1|a,2", "'a.fcs' has two rows"),
        ("file,batch|a.fcs,1|b.fcs,", "'b.fcs' has no batch"),
        ("file,Subject #|a.fcs,1|b.fcs,NA", "'b.fcs' has no subject"),
        ("file,batch|a.fcs,1|,2|b.fcs,1", "has no file"),
        ("tube,batch|a.fcs,1|b.fcs,1", "needs a column 'file'"),
        ("file,sample,batch|a.fcs,s,1|b.fcs,s,2", "sample 's' differ in batch"),
    ],
)
def test_a_faulty_sheet_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_sheet(saved(text), FILES)


def test_files_of_one_name_need_their_folders(saved):
    files = {name: Path(name) for name in ("x/a.fcs", "y/a.fcs")}
    assert read_sheet(saved("file,batch|y\\a.fcs,1|x/a.fcs,2"), files).samples[0].name == "y/a.fcs"
    with pytest.raises(InputError, match="could mean"):
        read_sheet(saved("file,batch|a.fcs,1|x/a.fcs,2"), files)


def test_clusters_of_one_name_merge_and_can_be_parted_again(saved):
    names = read_names(saved("old_cluster,new_cluster|3,T|1,t|2,Background|-1,rest"), range(5))
    naming, labels = Naming().updated(names), np.array([-1, 0, 1, 2, 3, 4])
    assert naming.merged(labels).tolist() == [-1, 0, 1, -1, 1, 4]
    assert naming.updated(names) == naming
    assert naming.updated({1: "CD4 T"}).names == {1: "CD4 T", 2: "Background", 3: "CD4 T"}
    assert naming.updated({2: "", 3: "NK"}).merged(labels).tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("cluster,name|0,T|9,B", "no cluster '9'"), ("cluster,name|0,T|0,B", "both 'T' and 'B'")],
)
def test_faulty_names_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_names(saved(text), range(3))


def test_a_whole_number_is_one_level_however_it_is_padded():
    levels = spelt_alike(["1", "01", "1.0", "10", "1.1", "1.10", "0", "0.0"])
    assert levels == ["1", "1", "1", "10", "1.1", "1.10", "0", "0"]

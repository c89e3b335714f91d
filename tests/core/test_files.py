import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from stratascan.core.errors import InputError
from stratascan.core.files import ResultFolder, atomic_path


def visible(folder):
    """The text of each file outside the bookkeeping, temporary ones included."""
    files = (path for path in folder.rglob("*") if path.is_file())
    names = (path.relative_to(folder).as_posix() for path in files)
    return {name: (folder / name).read_text() for name in names if ".stratascan" not in name}


def full_disk(path):
    path.write_text("half")
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def results(tmp_path):
    folder = ResultFolder(tmp_path, "report", subfolders=["sub"])
    folder.write({"a": "1", "sub/b": b"1"})
    return folder


@pytest.mark.parametrize("threads", [1, 2])
def test_own_files_are_replaced_and_removed(results, tmp_path, threads):
    files = {"a": lambda path: path.write_text("2"), "c": "2"}
    results.write(files, remove=["a", "sub/b", "absent"], threads=threads)
    assert visible(tmp_path) == {"a": "2", "c": "2"}


@pytest.mark.parametrize(("name", "message"), [("a", "was changed"), ("c", "is not from")])
def test_a_users_file_is_neither_replaced_nor_removed(results, tmp_path, name, message):
    (tmp_path / name).write_text("mine")
    before = visible(tmp_path)
    with pytest.raises(InputError, match=f"{name} {message}"):
        results.write({"sub/b": "2", name: "2"})
    results.write({}, remove=[name])
    assert visible(tmp_path) == before


def test_a_file_that_appears_during_the_work_is_kept(results, tmp_path):
    def slow(path):
        (tmp_path / "c").write_text("mine")
        path.write_text("2")

    with pytest.raises(InputError, match="is not from"):
        results.write({"c": slow})
    assert visible(tmp_path)["c"] == "mine"


def test_links_inputs_and_another_commands_files_are_refused(results, tmp_path):
    with pytest.raises(InputError, match="not from `stratascan cluster`"):
        ResultFolder(tmp_path, "cluster").check(["a"])
    reading = ResultFolder(tmp_path, "report", inputs=[tmp_path / "sub/../a"])
    with pytest.raises(InputError, match="is an input"):
        reading.check(["a"])
    reading.write({}, remove=["a"])
    (tmp_path / "a").rename(tmp_path / "moved")
    (tmp_path / "a").symlink_to("moved")
    with pytest.raises(InputError, match="is not from"):
        results.check(["a"])


def test_a_failed_write_names_its_file_and_changes_nothing(results, tmp_path):
    with pytest.raises(OSError, match="cannot write it: No space left") as failure:
        results.write({"a": "2", "sub/b": full_disk})
    assert failure.value.filename == str(tmp_path / "sub/b")
    assert visible(tmp_path) == {"a": "1", "sub/b": "1"}
    results.write({"a": "3", "sub/b": "3"})
    assert visible(tmp_path) == {"a": "3", "sub/b": "3"}


KILLED = """
import os, sys
from pathlib import Path
from stratascan.core.files import ResultFolder, atomic_path

folder, rename = Path(sys.argv[1]), Path.replace
Path.replace = lambda old, new: os._exit(9) if new.name == "b" else rename(old, new)
with atomic_path(folder / "single") as path:
    path.write_text("half")
    ResultFolder(folder, "report").write({"a": "2", "new": "2", "sub/b": "2"})
"""


def test_a_kill_between_two_renames_blocks_no_retry_and_leaves_nothing(results, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == 9
    assert len(list(tmp_path.rglob(".partial-*"))) == 2
    (tmp_path / ".partial-0123456789ab.csv").write_text("left by version 1.0")
    (tmp_path / ".partial-notes").write_text("mine")
    files = dict.fromkeys(["a", "new", "sub/b"], "3")
    results.write(files)
    assert visible(tmp_path) == files | {".partial-notes": "mine"}


def test_writers_that_are_alive_are_not_disturbed(results, tmp_path):
    with atomic_path(tmp_path / "single") as path, results.locked():
        path.write_text("1")
        ResultFolder(tmp_path, "run").write({"c": "1"})
        with pytest.raises(InputError, match="Another `stratascan report`"):
            ResultFolder(tmp_path, "report").write({"a": "2"})
    assert visible(tmp_path) == dict.fromkeys(["a", "sub/b", "c", "single"], "1")


def test_files_without_checksums_are_set_aside_and_not_deleted(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(f"old {name}")
    results = ResultFolder(tmp_path, "report", recognise=lambda _: ["a", "b", "absent"])
    results.write({"a": "1"})
    results.write({"a": "2"}, remove=["b", "c"])
    assert visible(tmp_path) == {"a": "2", "c": "old c"}
    kept = map(Path.read_text, tmp_path.glob(".stratascan/replaced-*/*"))
    assert sorted(kept) == ["old a", "old b"]


def test_a_single_file_is_whole_or_as_it_was(tmp_path):
    (tmp_path / "a").write_text("1")
    with pytest.raises(OSError) as failure, atomic_path(tmp_path / "a") as path:
        full_disk(path)
    assert (failure.value.errno, failure.value.filename) == (errno.ENOSPC, str(tmp_path / "a"))
    assert visible(tmp_path) == {"a": "1"}

"""The layout that docs/architecture.md describes."""

import re
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "stratascan"
METHODS = {"valleys", "article", "baselines", "spade", "sharpening"}
WORKFLOWS = {"analysis", "runner", "report", "cli"}


def imported_by(folder):
    text = "".join(path.read_text("utf-8") for path in (PACKAGE / folder).rglob("*.py"))
    return set(re.findall(r"^ *(?:from|import) stratascan\.(\w+)", text, re.MULTILINE)) - {folder}


def test_no_folder_is_crowded():
    modules = Counter(path.parent for path in PACKAGE.rglob("*.py") if path.name[:2] != "__")
    assert modules[PACKAGE] <= 3
    assert [folder for folder in modules if modules[folder] > 14] == []


@pytest.mark.parametrize(
    ("folder", "allowed"), [("core", set()), ("neighbors", {"core"}), ("io", {"core"})]
)
def test_the_foundations_import_nothing_above_them(folder, allowed):
    assert imported_by(folder) == allowed


@pytest.mark.parametrize("method", sorted(METHODS))
def test_a_method_imports_no_workflow_and_no_other_method(method):
    assert imported_by(method) & (WORKFLOWS | METHODS - {"sharpening"}) == set()

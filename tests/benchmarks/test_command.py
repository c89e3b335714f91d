import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True)


def test_a_section_runs_through_the_runner(tmp_path):
    printed = python("-m", "benchmarks", "dbscan", "--quick", "--out", tmp_path)
    assert "At eps 0.08 the labels are the same." in printed
    assert re.search(r"\| stratascan.baselines, eps 5.0 \| [\d.]+ \| [\d,]+ \|", printed)


def test_every_recorded_table_has_a_section_that_imports():
    listing = (
        "from pkgutil import resolve_name; from benchmarks import SECTIONS; "
        "print(*(name for name, home in SECTIONS.items() if resolve_name(f'benchmarks.{home}')))"
    )
    pages = python("-c", "from benchmarks import PAGES; print(*PAGES, sep=chr(10))").splitlines()
    marks = re.findall(
        r"<!-- ([\w-]+) -->", "".join(Path(page).read_text("utf-8") for page in pages)
    )
    assert set(marks) - set(python("-c", listing).split()) == {"machine", "end"}

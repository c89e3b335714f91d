"""Every example in the manual, run as a reader would. CONTRIBUTING.md gives the rules."""

import doctest
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from stratascan.cli import main

ROOT = Path(__file__).parents[2]
# These have tests that also check how they end, in tests/analysis and tests/runner.
TESTED_ELSEWHERE = ("docs/tutorials/", "docs/extending.md")
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"^(?:(?P<excuse><!-- not run: .+ -->)\n+|`(?P<file>[\w.-]+)`:\n+)?"
    r"```(?P<language>\w*)\n(?P<code>(?s:.*?))^```",
    re.MULTILINE,
)
SETTING_UP = ("git", "pip", "cd", "source", ".", ".venv/bin/pip")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_python(code, names):
    if ">>>" not in code:
        exec(code, names)
        return
    test = doctest.DocTestParser().get_doctest(code, names, "block", None, 0)
    assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
    names |= test.globs


def run_stratascan(*arguments):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(list(arguments))


def run_line(line, capsys):
    match shlex.split(line, comments=True):
        case [*words, ">", target]:
            capsys.readouterr()
            run_line(shlex.join(words), capsys)
            Path(target).write_text(capsys.readouterr().out)
        case ["stratascan", *arguments]:
            run_stratascan(*arguments)
        case ["python", "-m", "benchmarks", *arguments]:  # These take up to hours.
            if arguments[:1] != ["quality"]:
                parse = "from benchmarks.__main__ import parse; parse()"
                subprocess.run([sys.executable, "-c", parse, *arguments], cwd=ROOT, check=True)
        case ["make", *arguments]:
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        case ["python" | "python3", "-m", "venv" | "pip", *_] | []:
            pass
        case ["python", *arguments]:
            subprocess.run([sys.executable, *arguments], check=True)
        case [program, *_]:
            assert program in SETTING_UP, f"No rule for running {line!r}"


def run_block(block, names, capsys):
    code, language = block["code"], block["language"]
    heading = re.match(r"# ([\w-]+\.\w+)\n", code)
    if block["excuse"] or (language in ("", "text") and not block["file"]):
        return
    if name := block["file"] or (heading and heading[1]):
        Path(name).write_text(code, encoding="utf-8")
    elif language == "python":
        run_python(code, names)
    elif language in ("sh", "console", "bash"):
        for line in re.split(r"\n| && ", code.replace("\\\n", " ")):
            run_line(line, capsys)
    elif language == "yaml" and "cases:" in code:
        Path("example.yaml").write_text(code, encoding="utf-8")
        run_stratascan("run", "example.yaml", "--dry-run")
    else:
        pytest.fail(f"No rule for running this {language} block:\n{code}")


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if not name_of(page).startswith(TESTED_ELSEWHERE) and "```" in page.read_text("utf-8")
    ],
    ids=name_of,
)
def test_the_examples_run(page, tmp_path, capsys):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert 2 * len(blocks) == text.count("```"), "A block is indented or not closed."
    with chdir(tmp_path):
        runpy.run_path(str(Path(__file__).with_name("samples.py")), run_name="__main__")
        for block in blocks:
            run_block(block, names, capsys)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

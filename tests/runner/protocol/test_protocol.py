import json
import random
import re
from pathlib import Path

import pytest

from stratascan import registry
from stratascan.core.errors import InputError
from stratascan.runner.protocol.document import Document
from stratascan.runner.protocol.plan import plan_protocol

CASES, METHODS = "cases: [moons_2d]\n", "methods: [DBSCAN]\n"
FULL = """\
name: données
limits: &small {threads: 1, timeout: 1e2, memory_mb: 1_000}
seeds: [010, 11]
cases:
  - {id: no, family: density_contrast, n: [1e3, 200], params: {dimension: [2, 3]}}
  - {file: gated.csv, truth: gate, background: other, unlabelled: [count, drop], methods: [cut]}
methods:
  - id: cut
    estimator: mine.py:halves
    params: {cut: [0, 1e-3]}
    limits: {<<: *small, timeout: 5}
  - {id: other, command: ["{python}", program.py, {input}, "{output}"], max_n: 500}
"""


def test_grids_and_restrictions(plan):
    cells = plan(FULL).cells
    assert len(cells) == 2 * (2 * 2 * 2 + 2 * 1 + 2 * 2)
    assert {cell.seed for cell in cells} == {10, 11}
    assert {(cell.method, cell.limits.timeout) for cell in cells} == {
        ("cut[cut=0]", 5),
        ("cut[cut=0.001]", 5),
        ("other", 100),
    }
    assert {(cell.case, cell.n) for cell in cells if cell.method == "other"} == {
        ("no[dimension=2]", 200),
        ("no[dimension=3]", 200),
    }
    gated = [cell for cell in cells if cell.n == 20]
    assert (len(gated), len({cell.key for cell in gated})) == (8, 4)


@pytest.mark.parametrize(
    "saved",
    [
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("\n", "\r\n").encode("cp1252"),
        FULL.replace("cases", "Cases").replace("density_c", "Density_C").encode(),
        FULL.replace("  ", "\xa0\xa0").encode(),
    ],
    ids=["mark", "utf-16", "windows", "capitals", "pasted"],
)
def test_ways_of_saving_give_the_same_plan(make_project, saved):
    path = make_project(FULL)
    clean = plan_protocol(path)
    path.write_bytes(saved)
    assert (plan_protocol(path).name, plan_protocol(path).cells) == ("données", clean.cells)


def test_scalars_and_merges(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "numbers: [1e6, 010, 1_000, .5e3, 1e-3, -.INF]\n"
        "words: [no, 1:30, 2024-01-01, 0x10, '7', TRUE, ~]\n"
        "merged: {c: 3, <<: [{a: 1}, {b: 2, a: 2, c: 2}]}"
    )
    assert {name: repr(value) for name, value in Document(tmp_path / "a.yaml").content.items()} == {
        "numbers": "[1000000, 10, 1000, 500.0, 0.001, -inf]",
        "words": "['no', '1:30', '2024-01-01', '0x10', '7', True, None]",
        "merged": "{'b': 2, 'a': 1, 'c': 3}",
    }


def test_utf_8_is_never_taken_for_another_encoding(plan):
    assert plan(f"name: {'爆寥副笛' * 3}\n{CASES}{METHODS}").name == "爆寥副笛" * 3


def _method(entry):
    return f"{CASES}methods:\n  - {entry}"


def _case(entry):
    return f"{METHODS}cases:\n  - {entry}"


MISTAKES = [
    ("", "line 1: should be `key: value` pairs"),
    (CASES, "`methods` is required"),
    (CASES + METHODS + "limits: {timout: 3}", "line 3: limits.timout: .* mean 'timeout'"),
    (CASES + METHODS + "limits: {timeout: 1:30}", "limits.timeout: should be a valid number"),
    (CASES + METHODS + "seeds: [1, 1]", "listed twice"),
    (CASES + METHODS + "seeds: true", "should be a number"),
    (CASES + METHODS + CASES, "line 3: 'cases' is given twice"),
    (CASES + "methods:\n\t- DBSCAN", "line 3: not valid YAML .* not tabs"),
    (CASES + "methods: [DBSCAN, dbscan]", "'DBSCAN' appears twice"),
    (CASES + "methods: !!python/name:os.getcwd", "needs quotes"),
    (_method("HDBSCN"), r"line 3: methods\[0\]: .* mean 'HDBSCAN'"),
    (_method("{method: DBSCAN, estimator: 'a:b'}"), "exactly one of"),
    (_method("{method: DBSCAN, sharpen: {method: medoit}}"), "medoid"),
    (_method("{estimator: 'mine.py:halve'}"), "mean 'halves'"),
    (_method("{estimator: 'yours.py:f'}"), "no file .*yours.py"),
    (_method("{estimator: 'sklearn.cluster:Kmeans'}"), "mean 'KMeans'"),
    (_method("{estimator: 'sklearn.cluster:KMeans', params: {n_cluster: 2}}"), "'n_clusters'"),
    (_method("{estimator: 'sklearn.cluster:KMeans', params: {copy_x: no}}"), "true or false"),
    (_method("{id: x, command: [no-such-program, '{output}']}"), "cannot find the program"),
    (_method("{id: x, command: ['{python}', '{input}']}"), "{output}"),
    (_case("moon_2d"), "mean 'moons_2d'"),
    (_case("{family: moons_2d, cofactor: 5}"), r"cases\[0\].cofactor: goes with `file`"),
    (_case("{family: moons_2d, n: [20,000]}"), r"n\[1\]: should be greater"),
    (_case("{family: moons_2d, methods: DBSCN}"), "mean 'DBSCAN'"),
    (_case("{family: density_contrast, params: {dimensions: 3}}"), "mean 'dimension'"),
    (_case("{file: gated.csv, truth: gates}"), "mean 'gate'"),
    (_case("{file: gated.csv}"), "`truth`"),
    ("#" * 3_000_000, "at most 2 MiB"),
    ("[" * 40 + "]" * 40, "more than 32 levels"),
    ("a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(40)), "32 levels"),
    ("a: &a [*a]", "contains itself"),
    ("a: *.csv", "not valid YAML"),
    ("a: *b", "has no anchor above"),
    ("a: {{b}}", "needs quotes"),
    ("a: {<<: 1}", "<< takes"),
    (CASES + "---\n" + METHODS, "line 3: a second document"),
    (
        _method(
            f"{{estimator: 'mine.py:halves', params: {{cut: [&a {'x' * 10**5}{', *a' * 999}]}}}}"
        ),
        "more than 2 MiB of text, with aliases expanded",
    ),
    (
        _method(
            f"{{estimator: 'mine.py:halves', params: {{a: {'x' * 10**5}, b: {[*range(999)]}}}}}"
        ),
        "999 cells come to 99,9",
    ),
    (CASES + METHODS + f"? {'x' * 10**5}\n: 1", r"x{400} \.\.\. x{1,500}: unknown key"),
    (
        "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25)),
        "more than 250,000 values",
    ),
    (
        _method(
            json.dumps({"method": "DBSCAN", "params": {key: [*range(9)] for key in "abcdefgh"}})
        ),
        "43,046,721 cells are too many",
    ),
    ("cases: [{family: moons_2d, n: 1e9}]\nmethods: [DBSCAN]", "000 rows are too many"),
    (
        "cases: [{family: uniform_noise, n: 1e7, params: {dimension: 1000}}]\nmethods: [DBSCAN]",
        "10,000,000 rows are too many",
    ),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes_are_named_before_anything_is_written(cli, make_project, text, message):
    path = make_project(text)
    result = cli("run", path, "--out", path.parent / "out")
    assert result.status == 2
    assert re.fullmatch(f"Error: {re.escape(str(path))}.*{message}.*\n", result.err)
    assert not (path.parent / "out").exists()


def test_absent_file_and_absent_extra_are_skipped(plan, monkeypatch):
    needy = registry.Method(
        "stratascan.core.errors:suggestion", "", extra=("not_installed", "more")
    )
    monkeypatch.setitem(registry.METHODS, "Needy", needy)
    cases = "cases: [moons_2d, {file: far.fcs, obtain: Ask the lab.}]\n"
    moons, far = plan(cases + "methods: [Needy]").cells
    assert "'.[more]'" in moons.skipped
    assert re.search(r"far.fcs is absent.* Ask the lab\.", far.skipped)


def test_shipped_protocol_by_name_from_any_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("run", "quick", "--dry-run", "--methods", "stratascan")
    assert result.status == 0
    assert re.search(r"StrataSCAN +0 +3 +0", result.out)
    assert not list(tmp_path.iterdir())
    assert "mean 'quick'" in cli("run", "quik").err
    assert all(name in cli("list").out for name in ("quick", "moons_2d", "HDBSCAN"))


def test_documented_example_plans(plan):
    page = (Path(__file__).parents[3] / "docs" / "protocols.md").read_text("utf-8")
    assert len(plan(re.findall(r"```yaml\n(.*?)```", page, re.S)[0]).cells) == 72


def _mutated(content, rng, pieces):
    start = rng.randrange(len(content))
    stop = rng.choice([start, start + 1, start + rng.randrange(12), len(content)])
    return content[:start] + rng.choice([*pieces, rng.randbytes(2)]) + content[stop:]


@pytest.mark.parametrize("name", ["p.yaml", "gated.csv"])
def test_altered_files_end_in_a_plan_or_a_clear_error(make_project, name):
    protocol = make_project(FULL)
    path, rng = protocol.with_name(name), random.Random(0)
    original, refused = path.read_bytes(), 0
    pieces = b'|[|]|{|}|,|:|-|*small|&|null|-1|1e99|.inf|"|\n|true|[]|{}|? |/'.split(b"|")
    for _ in range(40):
        path.write_bytes(_mutated(original, rng, pieces))
        try:
            plan_protocol(protocol)
        except InputError:
            refused += 1
    assert 0 < refused < 40

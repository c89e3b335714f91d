import shutil
from pkgutil import resolve_name

import pytest

from stratascan.registry import METHODS, parameters
from stratascan.runner.protocol import sources
from stratascan.runner.protocol.plan import plan_protocol
from stratascan.runner.protocol.sources import Sources

PROTOCOL = """
limits: {timeout: 60}
cases: [{id: moons, family: moons_2d, n: 100}, {file: gated.csv, truth: gate}]
methods:
  - StrataSCAN
  - StrataSCAN-article
  - DBSCAN
  - {id: mine, estimator: "mine.py:halves", params: {cut: 0}}
  - {id: lazy, estimator: "lazy.py:fit"}
  - {id: other, command: ["{python}", program.py, "{input}", "{output}"]}
"""


@pytest.fixture
def protocol(make_project, tmp_path, monkeypatch):
    """A project whose keys are taken from a copy of the package, which a test may edit."""
    path = make_project(PROTOCOL)
    path.with_name("lazy.py").write_text("def fit(X):\n    from stratascan import sharpen\n")
    copy = path.with_name("package")
    shutil.copytree(sources._PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(sources, "_PACKAGE", copy)
    return path


def keys(path):
    return {(cell.case, cell.method): cell.key for cell in plan_protocol(path).cells}


def changed(before, after, part):
    return {cell[part] for cell in before if before[cell] != after[cell]}


def test_an_edit_reruns_exactly_the_methods_that_use_the_file(protocol):
    edits = {
        "package/report/__init__.py": set(),
        "package/runner/execution/worker.py": set(),
        "package/scoring/scores.py": set(),
        "package/__init__.py": set(),
        "package/baselines/optics.py": set(),
        "package/baselines/dbscan.py": {"DBSCAN"},
        "package/valleys/fit.py": {"StrataSCAN"},
        "package/article/__init__.py": {"StrataSCAN-article"},
        "package/sharpening/threshold.py": {"lazy"},
        "package/core/jit.py": {"StrataSCAN", "StrataSCAN-article", "DBSCAN", "lazy"},
        "slow_module.py": {"mine"},
        "program.py": {"other"},
    }
    before = keys(protocol)
    for name, methods in edits.items():
        path = protocol.parent / name
        path.write_bytes(path.read_bytes() + b"\nEDITED = True\n")
        after = keys(protocol)
        assert changed(before, after, 1) == methods, name
        before = after


def test_data_settings_and_versions_are_in_the_key_but_names_are_not(protocol, monkeypatch):
    before = keys(protocol)

    def after(file, old, new):
        path = protocol.parent / file
        text = path.read_text("utf-8")
        path.write_text(text.replace(old, new), "utf-8")
        result = keys(protocol)
        path.write_text(text, "utf-8")
        return result

    assert changed(before, after("gated.csv", "5.5", "5.6"), 0) == {"gated"}
    assert after("gated.csv", ",", ";") == before
    assert changed(before, after("package/datasets/synthetic.py", "0.08", "0.09"), 0) == {"moons"}
    assert changed(before, after("p.yaml", "cut: 0", "cut: 1"), 1) == {"mine"}
    assert not set(after("p.yaml", "60", "61").values()) & set(before.values())
    assert list(after("p.yaml", "id: m", "id: new_m").values()) == list(before.values())

    version = sources.metadata.version
    monkeypatch.setattr(sources.metadata, "version", lambda p: version(p) + "+" * (p == "numba"))
    methods = {method for _, method in before}
    assert changed(before, keys(protocol), 1) == methods - {"other"}


@pytest.mark.parametrize("name", METHODS)
def test_parameters_read_from_source_are_those_of_the_method(name, tmp_path):
    def outline(taken):
        return [(p.name, p.kind is p.VAR_KEYWORD, isinstance(p.default, bool)) for p in taken]

    target = METHODS[name].target
    read, real = Sources(tmp_path).parameters(target), parameters(resolve_name(target))
    assert outline(read.values()) == outline(real.values())

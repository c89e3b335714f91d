import shutil

import pytest

from stratascan.runner.protocol import sources
from stratascan.runner.protocol.plan import plan_protocol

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
    estimator = {"StrataSCAN", "StrataSCAN-article"}
    edits = {
        "package/report/__init__.py": set(),
        "package/report/published.csv": set(),
        "package/runner/run.py": set(),
        "package/baselines/optics.py": set(),
        "package/baselines/dbscan.py": {"DBSCAN"},
        "package/estimator.py": estimator,
        "package/valleys/rules.npz": estimator,
        "package/sharpening/threshold.py": {"lazy"},
        "package/core/jit.py": {*estimator, "DBSCAN", "lazy"},
        "slow_module.py": {"mine"},
        "program.py": {"other"},
    }
    before = keys(protocol)
    for name, methods in edits.items():
        with (protocol.parent / name).open("ab") as file:
            file.write(b"\nEDITED = True\n")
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


def test_imports_are_followed_through_a_users_package(make_project):
    protocol = make_project("cases: [moons_2d]\nmethods: [{estimator: 'lab.fits.mine:fit'}]")
    files = {
        "__init__.py": "",
        "fits/mine.py": "from ..steps import first\ndef fit(X): ...",
        "fits/other.py": "this is not Python",
        "steps/__init__.py": "",
        "steps/first.py": "try: import slow_module\nfinally: pass",
        "../slow_module.py": "",
    }
    (protocol.parent / "lab/fits").mkdir(parents=True)
    (protocol.parent / "lab/steps").mkdir()
    for name, text in files.items():
        (protocol.parent / "lab" / name).write_text(text)
    for name, text in files.items():
        before = keys(protocol)
        (protocol.parent / "lab" / name).write_text(text + "\n# edited")
        assert (keys(protocol) == before) == (name == "fits/other.py"), name
    moved = shutil.copytree(protocol.parent, protocol.parent.with_suffix(".moved"))
    assert keys(moved / "p.yaml") == keys(protocol)

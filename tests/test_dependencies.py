"""Every dependency has a lower bound, and a pin within its range."""

import tomllib
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
DECLARED = [*PROJECT["dependencies"], *chain(*PROJECT["optional-dependencies"].values())]
PINS = [Requirement(line) for line in (ROOT / "constraints.txt").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("wanted", [*map(Requirement, DECLARED)], ids=lambda wanted: wanted.name)
def test_a_dependency_has_a_lower_bound_and_a_pin_within_its_range(wanted):
    assert ">=" in {bound.operator for bound in wanted.specifier}
    own = [pin for pin in PINS if pin.name == canonicalize_name(wanted.name)]
    versions = [bound.version for pin in own for bound in pin.specifier]
    assert versions
    assert list(wanted.specifier.filter(versions)) == versions

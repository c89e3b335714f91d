from typing import Literal

import pytest
from pydantic import BaseModel, ValidationError, field_validator

from stratascan.core.errors import first_fault


class Limits(BaseModel, extra="forbid"):
    seconds: float
    threads: int | Literal["auto"] = "auto"
    seeds: list[int] = []

    @field_validator("seeds")
    @classmethod
    def distinct(cls, seeds):
        raise ValueError("a seed is repeated.", 1)


@pytest.mark.parametrize(
    ("given", "place", "cause"),
    [
        ({}, ["seconds"], "`seconds` is required."),
        ({"seconds": 1, "thread": 2}, ["thread"], "no setting 'thread'. Did you mean 'threads'?"),
        ({"seconds": 1, "threads": None}, ["threads", "int"], "integer, or 'auto', not None."),
        ({"seconds": 1, "seeds": [3, 3]}, ["seeds", 1], "a seed is repeated."),
        ({"seconds": "x" * 999}, ["seconds"], f", not '{'x' * 59}."),
    ],
)
def test_a_fault_has_a_place_and_a_cause(given, place, cause):
    with pytest.raises(ValidationError) as caught:
        Limits(**given)
    fault = first_fault(caught.value, Limits.model_fields)
    assert fault.place == place
    assert fault.cause.endswith(cause)

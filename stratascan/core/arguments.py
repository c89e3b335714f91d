"""Arguments of the methods: ranges declared in a signature, and rows as their kernels take them."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Annotated, Any, ParamSpec, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, ValidationError, validate_call

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError, suggestion
from stratascan.core.validation import as_points

Count = Annotated[int, Field(ge=1)]
Several = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Raise ``InputError``, naming the setting, for an argument outside its annotated range."""
    config = ConfigDict(arbitrary_types_allowed=True)
    validated = validate_call(config=config)(function)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return validated(*args, **kwargs)
        except ValidationError as error:
            faults = error.errors()
            place = faults[0]["loc"][0]
            known = list(signature(function).parameters)
            name = known[place] if isinstance(place, int) and place < len(known) else str(place)
            if faults[0]["type"] == "unexpected_keyword_argument":
                hint = suggestion(name, known)
                raise InputError(f"There is no setting {name!r}.{hint}") from None
            rules = [fault["msg"] for fault in faults if fault["loc"][0] == place]
            rule = ", or ".join(rule.removeprefix("Input should ") for rule in rules)
            raise InputError(
                f"{name}={faults[0]['input']!r} is not valid: it should {rule}."
            ) from None

    return call


def as_doubles(X: Any, estimator: Any = None) -> Floats:
    """Checked rows in the one layout that the kernels are compiled for."""
    return np.require(as_points(X, estimator), np.float64, ["C", "W"])

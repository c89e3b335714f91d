"""Arguments of the methods: ranges declared in a signature, and rows as their kernels take them."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, ValidationError, validate_call

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError, first_fault
from stratascan.core.validation import as_points

Count = Annotated[int, Field(ge=1)]
Several = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]


def checked[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Raise ``InputError``, naming the setting, for an argument outside its annotated range."""
    config = ConfigDict(arbitrary_types_allowed=True)
    validated = validate_call(config=config)(function)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return validated(*args, **kwargs)
        except ValidationError as error:
            names = list(signature(function).parameters)
            (key, *_), cause = first_fault(error, names)
            name = names[key] if isinstance(key, int) and key < len(names) else key
            raise InputError(f"{name}: {cause}") from None

    return call


def as_doubles(X: Any, estimator: Any = None) -> Floats:
    """Checked rows in the one layout that the kernels are compiled for."""
    return np.require(as_points(X, estimator), np.float64, ["C", "W"])

"""Checking the estimator's parameters, and sorting them by the extraction that reads them."""

from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from stratascan.core.arguments import Positive, checked
from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError, suggestion
from stratascan.valleys.settings import Stage

Config = TypeVar("Config")

_ONLY_FOR: dict[str, dict[str, Any]] = {
    "valleys": {"sensitivity": 1.0, "min_cluster_size": None, "background": True, "without": ()},
    "article": {"ambient_dimension": None, "gamma_config": None, "optimization_config": None},
}


@checked
def check_parameters(
    *,
    extraction: Literal["valleys", "article"],
    k: Annotated[int, Field(ge=8)] | None,
    metric: Literal["euclidean", "cosine"],
    sensitivity: Positive,
    min_cluster_size: Positive | None,
    background: bool,
    without: tuple[Stage, ...],
    ambient_dimension: Positive | None,
    **checked_elsewhere: Any,
) -> None:
    """Refuse a value out of range, and a setting that the chosen extraction would ignore."""
    given = locals() | checked_elsewhere
    other = "article" if extraction == "valleys" else "valleys"
    for name, default in _ONLY_FOR[other].items():
        if given[name] != default:
            raise InputError(
                f"extraction={extraction!r} would ignore {name}. "
                f"Leave it out, or pass extraction={other!r}."
            )


def as_config(kind: type[Config], value: Any) -> Config | None:
    """A configuration given as its class, as a dictionary of its fields, or not at all."""
    if value is None or isinstance(value, kind):
        return value
    if not isinstance(value, dict):
        raise InputError(f"Expected a {kind.__name__} or a dictionary, not {value!r}.")
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for name in value.keys() - names:
        raise InputError(f"{kind.__name__} has no setting {name!r}.{suggestion(str(name), names)}")
    return kind(**value)


def as_weights(sample_weight: Any, count: int) -> Floats | None:
    """One finite, non-negative weight for each of ``count`` rows."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {count} rows.")
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0)):
        raise InputError(f"sample_weight must be finite and not negative; row {row} is not.")
    if not weights.any():
        raise InputError("Every sample_weight is zero; at least one weight must be positive.")
    return weights

"""The estimator's parameters: their checks, and which extraction reads which."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import Field

from stratascan.core.arguments import Count, Positive, checked
from stratascan.core.errors import InputError, suggestion

Stage = Literal["noise-directions", "dithering", "second-look", "context", "membership"]


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters of the same names."""

    n_clusters: int | None = None
    sensitivity: float = 1.0
    min_cluster_size: float = 0
    background: bool = True
    without: tuple[str, ...] = ()

    def least_mass(self, unit_weight: float) -> float:
        """``min_cluster_size`` in a cloud's relative weights, less what rounding may take."""
        return self.min_cluster_size / unit_weight * (1 - 1e-6)


_ONLY_FOR: dict[str, dict[str, Any]] = {
    "valleys": {
        "sensitivity": 1.0,
        "min_cluster_size": None,
        "background": True,
        "without": (),
    },
    "article": {"ambient_dimension": None, "gamma_config": None, "optimization_config": None},
}


@checked
def check_parameters(
    *,
    extraction: Literal["valleys", "article"] = "valleys",
    k: Annotated[int, Field(ge=8)] | None,
    metric: Literal["euclidean", "cosine", "haversine"],
    n_clusters: Count | None,
    sensitivity: Positive,
    min_cluster_size: Positive | None,
    background: bool,
    without: tuple[Stage, ...],
    ambient_dimension: Positive | None = None,
    **checked_elsewhere: Any,
) -> None:
    """Refuse a value out of range, and a setting that the chosen extraction would ignore."""
    given = locals() | checked_elsewhere
    other = "article" if extraction == "valleys" else "valleys"
    for name, default in _ONLY_FOR[other].items():
        if given.get(name, default) != default:
            raise InputError(
                f"extraction={extraction!r} would ignore {name}. "
                f"Leave it out, or pass extraction={other!r}."
            )


def as_config[Config](kind: type[Config], value: Any) -> Config | None:
    """A configuration given as its class, as a dictionary of its fields, or not at all."""
    if value is None or isinstance(value, kind):
        return value
    if not isinstance(value, dict):
        raise InputError(f"Expected a {kind.__name__} or a dictionary, not {value!r}.")
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for name in value.keys() - names:
        raise InputError(f"{kind.__name__} has no setting {name!r}.{suggestion(str(name), names)}")
    return kind(**value)

"""The estimator's input as the points that it searches and clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stratascan.core.arrays import Array, Floats
from stratascan.core.errors import InputError
from stratascan.geometry.components import WIDEST_DENSE, Components, find_components
from stratascan.geometry.sphere import on_globe, unit_rows


@dataclass(frozen=True, eq=False)
class RowMapping:
    """It is fixed at the fit, so that further rows get the same. They are an array or a sparse
    matrix."""

    metric: str
    components: Components | None = None

    @classmethod
    def fit(cls, rows: Any, weights: Floats | None, metric: str, threads: int = 1) -> RowMapping:
        if metric == "haversine" and rows.shape[1] != 2:
            raise InputError(
                "metric='haversine' takes two columns, latitude and longitude, "
                f"but X has {rows.shape[1]}."
            )
        if not isinstance(rows, np.ndarray) and rows.shape[1] > WIDEST_DENSE:
            return cls(
                metric, find_components(rows, weights, cosine=metric == "cosine", threads=threads)
            )
        return cls(metric)

    def points(self, rows: Any) -> Floats:
        if self.components:
            return self.components.project(rows)
        dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
        if self.metric == "haversine":
            return on_globe(*dense.T)
        return unit_rows(dense) if self.metric == "cosine" else dense

    def dimension(self, points: Floats) -> int:
        """That of the space in which the points lie."""
        return 2 if self.metric == "haversine" else points.shape[1]

    def to_arrays(self) -> dict[str, Array]:
        fields = self.components._asdict() if self.components else {}
        return {f"sparse_{name}": np.asarray(value) for name, value in fields.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], metric: str) -> RowMapping:
        if "sparse_axes" not in arrays:
            return cls(metric)
        columns, axes, by_direction = (arrays[f"sparse_{name}"] for name in Components._fields)
        return cls(metric, Components(columns, axes, bool(by_direction)))

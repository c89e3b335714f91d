"""Checking the arrays and tables that users hand to an estimator."""

from typing import Any

import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.core.threads import map_blocks

_VALUES_AT_ONCE = 1 << 22


def as_points(X: Any, estimator: Any = None, *, reset: bool = True, threads: int = 1) -> Floats:
    """``X`` as a finite matrix of floats or of bytes; an error names the column at fault.

    With an estimator, its columns are recorded (``reset``) or compared with those of the fit.
    """
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    _refuse_dates(X)
    # float32 holds every type of two bytes or less. Pixels and 8-bit embeddings need no copy.
    short = isinstance(X, np.ndarray) and X.itemsize <= 2
    kept = [np.float32, np.uint8, np.int8] if short else [np.float64, np.float32]
    is_ready = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in kept
    points = X if is_ready and estimator is None else _converted(X, names, kept, estimator, reset)
    step = _VALUES_AT_ONCE // points.shape[1] + 1
    if not all(map_blocks(lambda a, b: _is_finite(points[a:b]), len(points), step, threads)):
        faulty = ~np.isfinite(points)
        column = int(faulty.any(axis=0).argmax())
        rows = np.flatnonzero(faulty[:, column])
        cause = "NaN" if np.isnan(points[rows[0], column]) else "infinity"
        raise InputError(
            f"Column {_name(column, names)} has {cause} in row {rows[0]} "
            f"({len(rows):,} of its values are not finite). Drop or fill those rows."
        )
    return points


def _is_finite(points: Floats) -> bool:
    """In one pass, if no value is so large that the sum overflows."""
    if points.dtype.kind != "f":
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(np.einsum("ij->", points)) or np.isfinite(points).all())


def as_weights(sample_weight: Any, count: int) -> Floats | None:
    """One finite, non-negative weight for each of ``count`` rows."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {count} rows.")
    if len(rows := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(f"sample_weight must be finite and not negative; row {rows[0]} is not.")
    if not weights.any():
        raise InputError("Every sample_weight is zero; at least one weight must be positive.")
    return weights


def _converted(X: Any, names: Any, kept: list[Any], estimator: Any, reset: bool) -> Floats:
    from sklearn.utils.validation import check_array, validate_data  # Slow to import.

    options = {"dtype": kept, "ensure_all_finite": False}
    try:
        if estimator is None:
            return check_array(X, input_name="X", **options)
        return validate_data(estimator, X, reset=reset, **options)
    except ValueError:
        _refuse_text(X, names)
        raise


def _name(column: int, names: Any) -> str:
    return str(column) if names is None else repr(list(names)[column])


def _refuse_dates(X: Any) -> None:
    if hasattr(X, "select_dtypes"):
        for name in X.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns:
            raise InputError(f"Column {name!r} holds dates or times. Convert it to numbers.")


def _refuse_text(X: Any, names: Any) -> None:
    cells = np.asarray(X)
    if cells.ndim != 2 or cells.dtype.kind not in "OSU":
        return
    for column in range(cells.shape[1]):
        try:
            cells[:, column].astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {_name(column, names)} is not numeric ({error}). Drop or encode it."
            ) from None

"""Transforms of measurements: arcsinh, log, scaling and spillover compensation."""

import numpy as np
from numpy.typing import ArrayLike

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError

MAD_TO_SIGMA = 1.4826
NEGLIGIBLE_SPREAD = 1e-8
WORST_CONDITION = 1e12


def arcsinh(X: ArrayLike, cofactor: ArrayLike) -> Floats:
    """``arcsinh(X / cofactor)``: linear around zero, and logarithmic far from it.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
    cofactor : float, or array-like of shape (n_columns,)
        Positive. 5 is usual for mass cytometry, and 150 for flow cytometry.

    Returns
    -------
    ndarray of the shape of ``X``

    Examples
    --------
    >>> arcsinh([[0, 5, 500]], 5).round(2).tolist()
    [[0.0, 0.88, 5.3]]
    """
    cofactors = np.asarray(cofactor, dtype=np.float64)
    if not np.all(np.isfinite(cofactors) & (cofactors > 0)):
        raise InputError(f"The cofactor must be a positive number, not {cofactors}.")
    values = np.asarray(np.asarray(X) / cofactors)
    sizes = np.abs(values)
    # The definition takes half of numpy's time, but is precise only for moderate values.
    extreme = (sizes < 1e-3) | (sizes > 1e100)
    with np.errstate(over="ignore"):
        result = np.asarray(np.copysign(np.log(sizes + np.sqrt(sizes * sizes + 1)), values))
    return np.arcsinh(values, out=result, where=extreme)


def log(X: ArrayLike) -> Floats:
    """The logarithm to base 10.

    Parameters
    ----------
    X : array-like
        Positive values. NaN stays NaN.

    Returns
    -------
    ndarray of the shape of ``X``

    Examples
    --------
    >>> log([1, 1000]).tolist()
    [0.0, 3.0]
    """
    values = np.asarray(X, dtype=np.float64)
    if np.any(values <= 0):
        raise InputError(f"The logarithm needs positive values, not {np.nanmin(values):g}.")
    return np.log10(values)


def robust_centre_and_spread(X: ArrayLike) -> tuple[Floats, Floats]:
    """Each column's median and 1.4826 median absolute deviations (1 where that is negligible)."""
    values = np.asarray(X, dtype=np.float64)
    centre = np.median(values, axis=0)
    spread = MAD_TO_SIGMA * np.median(np.abs(values - centre), axis=0)
    return centre, np.where(spread < NEGLIGIBLE_SPREAD, 1.0, spread)


def robust_scale(X: ArrayLike) -> Floats:
    """Subtract each column's median, and divide by 1.4826 median absolute deviations.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
        A column that mostly holds one value is shifted but not divided.

    Returns
    -------
    ndarray of the shape of ``X``

    Examples
    --------
    >>> robust_scale([[10], [20], [30]]).round(2).tolist()
    [[-0.67], [0.0], [0.67]]
    """
    centre, spread = robust_centre_and_spread(X)
    return (np.asarray(X) - centre) / spread


def compensate(X: ArrayLike, spillover: ArrayLike) -> Floats:
    """Undo the spillover between fluorescence channels.

    Parameters
    ----------
    X : array-like of shape (n_events, n_detectors)
        What the detectors measured, on a linear scale.
    spillover : array-like of shape (n_detectors, n_detectors)
        ``spillover[i, j]`` is the share of dye ``i`` that detector ``j`` sees.

    Returns
    -------
    ndarray of the shape of ``X``
        The signal of each dye.

    Examples
    --------
    >>> compensate([[100, 25]], [[1, 0.25], [0, 1]]).tolist()
    [[100.0, 0.0]]
    """
    matrix = np.asarray(spillover, dtype=np.float64)
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > WORST_CONDITION:
        raise InputError("The spillover matrix cannot be inverted.")
    return np.asarray(X) @ np.linalg.inv(matrix)

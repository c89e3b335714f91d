"""Transforms of measurements: arcsinh, log, scaling and spillover compensation."""

import numpy as np
from numpy.typing import ArrayLike

from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError

MAD_TO_SIGMA = 1.4826
NEGLIGIBLE_SPREAD = 1e-8
WORST_CONDITION = 1e12


def arcsinh(X: ArrayLike, cofactor: ArrayLike) -> Floats:
    """``arcsinh(X / cofactor)``, with one cofactor for all columns or one for each."""
    cofactors = np.asarray(cofactor, dtype=np.float64)
    if not np.all(np.isfinite(cofactors) & (cofactors > 0)):
        raise InputError(f"The cofactor must be a positive number, not {cofactors}.")
    return np.arcsinh(np.asarray(X) / cofactors)


def log(X: ArrayLike) -> Floats:
    """The logarithm to base 10. Missing values stay missing."""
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
    """Columns moved to median 0 and scaled to a robust standard deviation of 1."""
    centre, spread = robust_centre_and_spread(X)
    return (np.asarray(X) - centre) / spread


def compensate(X: ArrayLike, spillover: ArrayLike) -> Floats:
    """Undo spillover: ``spillover[i, j]`` is the share of dye ``i`` seen by detector ``j``."""
    matrix = np.asarray(spillover, dtype=np.float64)
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > WORST_CONDITION:
        raise InputError("The spillover matrix cannot be inverted.")
    return np.asarray(X) @ np.linalg.inv(matrix)

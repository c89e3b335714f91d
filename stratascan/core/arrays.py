"""Names for the array types that pass between stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

BACKGROUND = -1
TINY = float(np.finfo(np.float64).tiny)  # A floor that keeps logarithms and ratios finite.

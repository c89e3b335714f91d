"""The inner loops of the Gamma mixture, over tiles of points that stay in the first-level cache.

A basis is five ``terms``: its log density at volumes v is terms[0] - terms[1:] @ v, apart from
what all bases share. Every loop runs along the points, so that it compiles to vector code.
"""

import math

import numpy as np

from stratascan.core.arrays import Floats
from stratascan.core.jit import kernel

_TILE = 128  # Also keeps the product of a tile's normalisers, each at most the order, finite.
_VECTOR = {"contract", "reassoc", "nnan", "nsz"}
_POWER_SERIES = tuple(math.log(2) ** j / math.factorial(j) for j in range(10))
_LOG2_E = 1 / math.log(2)


@kernel(inline="always")
def _exp(x: float) -> float:
    """exp(x) for x <= 0 to eleven digits, and 0 below -693; libm's would not be vectorised."""
    binary = max(x * _LOG2_E, -1000.0)
    whole = np.rint(binary)
    r, c = binary - whole, _POWER_SERIES
    high = c[5] + r * (c[6] + r * (c[7] + r * (c[8] + r * c[9])))
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * high))))
    # Adding 2**52 leaves an integer in the low bits, from which it shifts into the exponent.
    bits = np.float64(whole + (2.0**52 + 1023)).view(np.int64) << 52
    return float(series * np.int64(bits).view(np.float64)) if binary > -1000.0 else 0.0


@kernel(fastmath=_VECTOR)
def _expect(v: Floats, size: int, terms: Floats, odds: Floats, scale: Floats) -> float:
    """Fill a tile so that odds * scale are its responsibilities; return its log likelihood."""
    for i in range(size):
        scale[0, i], scale[1, i] = 0.0, -np.inf
    for s in range(len(terms)):
        level, a, b, c, d = terms[s, 0], terms[s, 1], terms[s, 2], terms[s, 3], terms[s, 4]
        for i in range(size):
            odds[s, i] = level - (a * v[0, i] + b * v[1, i] + c * v[2, i] + d * v[3, i])
            scale[1, i] = max(scale[1, i], odds[s, i])
    for s in range(len(terms)):
        for i in range(size):
            odds[s, i] = _exp(odds[s, i] - scale[1, i])
            scale[0, i] += odds[s, i]
    peaks, product = 0.0, 1.0
    for i in range(size):
        peaks += scale[1, i]
        product *= scale[0, i]
        scale[0, i] = 1 / scale[0, i]
    return peaks + math.log(product)


@kernel(fastmath=_VECTOR)
def sweep(
    volumes: Floats, start: int, stop: int, terms: Floats, sums: Floats, keep: Floats
) -> float:
    """An E-step over a range of points, fused with the sums for the next M-step.

    Adds each basis's count and weighted volumes to ``sums`` and returns the log likelihood.
    The responsibilities are stored in ``keep``, unless it has no rows.
    """
    v, scale = np.empty((4, _TILE)), np.empty((2, _TILE))
    odds = np.empty((len(terms), _TILE))
    log_likelihood = 0.0
    for first in range(start, stop, _TILE):
        size = min(_TILE, stop - first)
        for j in range(4):
            for i in range(size):
                v[j, i] = volumes[j, np.uint64(first + i)]
        log_likelihood += _expect(v, size, terms, odds, scale)
        for s in range(len(terms)):
            count = a = b = c = d = 0.0
            for i in range(size):
                z = odds[s, i] * scale[0, i]
                count += z
                a += z * v[0, i]
                b += z * v[1, i]
                c += z * v[2, i]
                d += z * v[3, i]
            for j, total in enumerate((count, a, b, c, d)):
                sums[s, j] += total
        for s in range(len(keep)):
            for i in range(size):
                keep[s, np.uint64(first - start + i)] = odds[s, i] * scale[0, i]
    return log_likelihood


@kernel
def balancing_slopes(masses: Floats, offsets: Floats) -> Floats:
    """Per row, the slope in [-20, 20] at which masses * exp(slope * offsets) centre on zero."""
    slopes = np.zeros(len(masses))
    for s in range(len(masses)):
        step = 20.0
        while step > 1e-13:
            moment = 0.0
            for j in range(len(offsets)):
                moment += masses[s, j] * offsets[j] * math.exp(slopes[s] * offsets[j])
            step /= 2
            slopes[s] -= math.copysign(step, moment)
    return slopes

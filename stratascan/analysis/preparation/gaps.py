"""Stand-ins for missing values, from a Gaussian mixture that is fitted to the known ones
(Ghahramani and Jordan 1994).

A constant stand-in, such as a mean, would stack rows into a sheet, which is a cluster. A random
draw, given the row's other values, leaves the density as it is.
"""

from typing import NamedTuple

import numpy as np
import scipy  # Its slow parts load on first use.

from stratascan.core.arrays import TINY, Bools, Floats, Ints
from stratascan.core.threads import serial_libraries

_MOST_COMPONENTS, _ROWS_PER_COMPONENT = 128, 30
_DECIDING_ROWS, _DECIDING_VALUES = 12_000, 1_000_000
_ROUNDS = 20
_MOST_LEVELS = 256
_BLOCK_ROWS = 8192


class Mixture(NamedTuple):
    """Gaussians with independent columns. ``means`` and ``variances`` have a row for each."""

    weights: Floats
    means: Floats
    variances: Floats
    levels: Floats
    """For each coarsely rounded column, a row of its values; padded with NaN."""


def mostly_known(known: Bools) -> Bools:
    """The rows that may shape clusters. The others would be more stand-in than measurement."""
    return np.asarray(2 * known.sum(axis=1) > known.shape[1])


def fit_mixture(prepared: Floats) -> Mixture:
    """By expectation maximisation, in which a missing value plays no part."""
    from stratascan.core.kmeans import k_means

    size = min(len(prepared), _DECIDING_ROWS, _DECIDING_VALUES // prepared.shape[1])
    sample = prepared[np.random.default_rng(0).choice(len(prepared), size, replace=False)]
    masked = np.ma.masked_invalid(sample.astype(np.float64))
    centre, spread = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)
    spread[spread == 0] = 1
    values, known = ((masked - centre) / spread).filled(0), ~np.ma.getmaskarray(masked)
    count = int(np.clip(size // _ROWS_PER_COMPONENT, 1, _MOST_COMPONENTS))
    means = k_means(values, count, known.mean(axis=1) ** 8 + 1e-9, rounds=0)
    mixture = Mixture(np.ones(count), means, np.full_like(means, 0.05), _levels(sample))
    with serial_libraries():
        for _ in range(_ROUNDS):
            mixture = _refitted(mixture, values, known)
    return mixture._replace(
        means=mixture.means * spread + centre, variances=mixture.variances * spread**2
    )


def mixture_of_groups(sizes: Floats, centres: Floats, deviations: Floats) -> Mixture:
    """A mixture that is already at hand where the fitted rows had no gaps."""
    floor = 1e-4 * np.ptp(centres, axis=0) + 1e-9
    return Mixture(sizes, centres, (deviations + floor) ** 2, np.empty((centres.shape[1], 0)))


def gapped_rows(prepared: Floats) -> Ints:
    """Those that have some values, but not all."""
    known = np.isfinite(prepared)
    return np.empty(0, int) if known.all() else np.flatnonzero(known.any(1) & ~known.all(1))


def fill_gaps(prepared: Floats, mixture: Mixture) -> Floats:
    """With stand-ins in the `gapped_rows`; a copy if there are any.

    A row's draw depends on its values alone, and not on the rows around it. A row that is not
    `mostly_known` gets the likeliest values instead.
    """
    gapped = gapped_rows(prepared)
    filled = prepared.copy() if len(gapped) else prepared
    with serial_libraries():
        for start in range(0, len(gapped), _BLOCK_ROWS):
            rows = gapped[start : start + _BLOCK_ROWS]
            known = np.isfinite(prepared[rows])
            values = np.where(known, prepared[rows], 0).astype(np.float64)
            filled[rows] = np.where(known, values, _draw(mixture, values, known))
    return filled


def _refitted(mixture: Mixture, values: Floats, known: Bools) -> Mixture:
    shares = _shares(mixture, values, known).T
    weights, counts = shares.sum(axis=1), shares @ known
    seen = counts > np.maximum(1, 0.1 * weights[:, None])  # A group may lack a whole column.
    counts = np.where(seen, counts, 1)
    means = seen * (shares @ values) / counts
    squares = seen * (shares @ values**2 - counts * means**2).clip(0)
    typical = np.ma.median(np.ma.array(squares / counts, mask=~seen), axis=0).filled(1) + 1e-10
    variances = (squares + 3 * typical) / (seen * counts + 3)
    weights[_redundant(means / np.sqrt(typical), seen)] = 0
    return mixture._replace(weights=weights, means=means, variances=variances)


def _redundant(means: Floats, seen: Bools) -> list[int]:
    """The components that have not seen a column, and overlap one that has seen more.

    Such a one merely gathers the rows of a group that share a gap, and would set them apart.
    """
    widths, found = seen.sum(axis=1), []
    for own in np.flatnonzero(widths < seen.shape[1]):
        distances = ((means - means[own]) ** 2 * (seen & seen[own])).sum(axis=1)
        if np.any((widths > widths[own]) & (distances < 12 + widths[own] / 2)):
            found.append(int(own))
    return found


def _shares(mixture: Mixture, values: Floats, known: Bools) -> Floats:
    """Rows by components: the chance of each, given the known values."""
    origin = mixture.means.mean(axis=0)  # Far from it, the products would cancel.
    values, means = (values - origin) * known, mixture.means - origin
    precisions = 1 / mixture.variances
    terms = [-precisions / 2, means * precisions, (np.log(precisions) - means**2 * precisions) / 2]
    scores = np.hstack([values**2, values, known]) @ np.hstack(terms).T
    scores += np.log(mixture.weights + TINY)
    scores -= scores.max(axis=1, keepdims=True)
    shares = np.exp(scores.clip(-50, out=scores), out=scores)
    return shares / shares.sum(axis=1, keepdims=True)


def _draw(mixture: Mixture, values: Floats, known: Bools) -> Floats:
    shares, at_random = _shares(mixture, values, known), mostly_known(known)
    uniform = row_uniforms(values, values.shape[1] + 1)
    drawn = (shares.cumsum(axis=1)[:, :-1] < uniform[:, :1]).sum(axis=1)
    components = np.where(at_random, drawn, shares.argmax(axis=1))
    noise = at_random[:, None] * scipy.special.ndtri(uniform[:, 1:]).clip(-3, 3)
    filled = mixture.means[components] + noise * np.sqrt(mixture.variances[components])
    for column, padded in zip(filled.T, mixture.levels, strict=True):
        if len(levels := padded[~np.isnan(padded)]):
            column[:] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
    return filled


def row_uniforms(values: Floats, count: int) -> Floats:
    """For each row, ``count`` uniform numbers that are made from its values alone."""
    from pandas.util import hash_array

    odd = 2 * np.arange(values.shape[1], dtype=np.uint64) + 3
    cells = hash_array(values.ravel()).reshape(values.shape)
    keys = (cells * odd).sum(axis=1, keepdims=True) + np.arange(count, dtype=np.uint64)
    return (hash_array(keys.ravel()).reshape(keys.shape) >> 11) / 2.0**53


def _levels(sample: Floats) -> Floats:
    """A stand-in between the values of a rounded column would mark its row out."""
    levels = np.full((sample.shape[1], _MOST_LEVELS), np.nan)
    for padded, column in zip(levels, sample.T, strict=True):
        distinct = np.unique(column[np.isfinite(column)])
        if len(distinct) <= min(_MOST_LEVELS, len(sample) / 4):
            padded[: len(distinct)] = distinct
    return levels

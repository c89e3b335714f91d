"""Chance-corrected agreement of two partitions, from the counts of their contingency table.

scikit-learn's versions start from the labels, and its AMI takes minutes on millions of points.
"""

import numpy as np

from stratascan.core.arrays import Array


def pair_count(sizes: Array) -> int:
    """Pairs of points that lie in the same group."""
    return int(np.sum(sizes * (sizes - 1) // 2))


def adjusted_rand(cells: Array, rows: Array, columns: Array) -> float:
    """The index of Hubert and Arabie (1985), given the table's cells and margins."""
    both, first, second = pair_count(cells), pair_count(rows), pair_count(columns)
    if both == first == second:
        return 1.0
    pairs = pair_count(rows.sum())
    return 2 * (both * pairs - first * second) / ((first + second) * pairs - 2 * first * second)


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def _expected_information(rows: Array, columns: Array) -> float:
    """Mean mutual information over tables with these margins; equal sizes are summed once."""
    from scipy.special import gammaln

    n = rows.sum()
    log_factorial = gammaln(np.arange(1, n + 2))

    def log_choose(whole: Array, part: Array) -> Array:
        return log_factorial[whole] - log_factorial[part] - log_factorial[whole - part]

    sizes, repeats = np.unique(columns[columns > 0], return_counts=True)
    total = 0.0
    for a, copies in zip(*np.unique(rows, return_counts=True), strict=True):
        # A cell is hypergeometric: only counts near its mean carry any probability.
        mean = a * sizes / n
        reach = 7 * np.sqrt(mean) + 8
        low = np.maximum(np.maximum(1, a + sizes - n), mean - reach).astype(np.int64)
        widths = np.minimum(np.minimum(a, sizes), mean + reach).astype(np.int64) - low + 1
        column = np.repeat(np.arange(len(sizes)), widths)
        cell = np.arange(len(column)) + (low + widths - np.cumsum(widths))[column]
        b = sizes[column]
        chance = np.exp(log_choose(a, cell) + log_choose(n - a, b - cell) - log_choose(n, b))
        total += copies * np.sum(repeats[column] * chance * cell / n * np.log(cell / mean[column]))
    return total


def adjusted_information(cells: Array, rows: Array, columns: Array) -> float:
    """Adjusted mutual information (Vinh, Epps and Bailey, 2010), with the arithmetic mean."""
    if np.count_nonzero(cells) == np.count_nonzero(rows) == np.count_nonzero(columns):
        return 1.0
    if 1 in (np.count_nonzero(rows), np.count_nonzero(columns)):
        return 0.0
    entropies = _entropy(rows) + _entropy(columns)
    expected = _expected_information(rows, columns)
    return float((entropies - _entropy(cells) - expected) / (entropies / 2 - expected))

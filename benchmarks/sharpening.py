"""What sharpening's shortcuts for large inputs change."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from benchmarks.bench import SEED, Bench
from stratascan import sharpen
from stratascan.datasets import make_dataset
from stratascan.report.formats import Table
from stratascan.sharpening.threshold import METHODS


def touching_clusters(X: np.ndarray, count: int = 50) -> np.ndarray:
    """The hard case for sharpening: the Voronoi cells of the first ``count`` rows."""
    return pairwise_distances_argmin(X, X[:count])


def accuracy(bench: Bench) -> Iterator[Table]:
    count, rows = bench.size(40_000), []
    for family in ("multidensity_2d", "overlap_8d", "imbalanced_16d"):
        X, _ = make_dataset(family, n=count, seed=SEED)
        labels = touching_clusters(X, 10)
        exact, quick = (sharpen(X, labels, also=METHODS, exact_up_to=n) for n in (count, 0))
        errors = np.abs(exact.scores["silhouette"] - quick.scores["silhouette"])
        rows.append([family, f"{errors.mean():.3f}", f"{errors.max():.3f}"])
        for method in METHODS:
            wanted, got = (result.rethreshold(0.1, method).removed for result in (exact, quick))
            rows[-1].append(f"{len(np.intersect1d(wanted, got)):,} of {len(wanted):,}")
    caption = (
        f"{count:,} points in ten touching clusters, at threshold 0.1. The last three columns "
        "count the points removed by the exact score that the shortcut removes too."
    )
    yield Table(caption, ["Data", "Mean silhouette error", "Greatest", *METHODS], rows)

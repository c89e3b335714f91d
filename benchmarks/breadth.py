"""Inputs and operations other than the headline ones."""

from collections.abc import Iterator

import numpy as np

from benchmarks.bench import SEED, Bench, timed
from benchmarks.search import K, true_recall, warm_up
from stratascan import StrataSCAN, score
from stratascan.datasets import make_dataset
from stratascan.neighbors import NeighborIndex, build_knn_graph
from stratascan.report.formats import Table

LARGE = {3: 300_000, 5: 300_000, 50: 60_000, 200: 30_000, 768: 15_000}


def blobs(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten Gaussians of unequal widths, and a sixth of uniform noise."""
    rng = np.random.default_rng(SEED)
    y = np.maximum(rng.integers(-2, 10, rows), -1)
    centres, widths = rng.uniform(-20, 20, (10, columns)), rng.uniform(0.5, 1.5, (10, 1))
    X = centres[y] + widths[y] * rng.normal(size=(rows, columns))
    X[y < 0] = rng.uniform(-25, 25, (np.sum(y < 0), columns))
    return X.astype(np.float32), y


def _warm_fit() -> None:
    warm_up()
    X = blobs(3000, 8)[0]
    StrataSCAN(n_jobs=1).fit(X).predict(X)


def widths(bench: Bench) -> Iterator[Table]:
    _warm_fit()
    rows = []
    for columns, large in LARGE.items():
        for count in (bench.size(3000), bench.size(large)):
            X, y = blobs(count, columns)
            labels, seconds = timed(StrataSCAN(n_jobs=1).fit_predict, X)
            scores, searches = score(y, labels), []
            for backend in ("exact", "cells", "faiss_hnsw"):
                graph, searching = build_knn_graph(X, k=K, backend=backend, n_jobs=1)
                share = true_recall(X, np.flatnonzero(y >= 0)[:200], graph.indices)
                searches.append(f"{searching:.3f} ({share:.2f})")
            fit = f"{seconds:.2f}", f"{scores.target_f1:.3f}", str(scores.n_clusters)
            rows.append([f"{count:,} x {columns}", *fit, NeighborIndex(X).backend, *searches])
    header = ["Shape", "Fit, s", "Target F1", "Clusters", "auto", "exact", "cells", "faiss_hnsw"]
    caption = "Ten Gaussians in noise. Each search shows its seconds (and recall on the Gaussians)."
    yield Table(caption, header, rows)


def operations(bench: Bench) -> Iterator[Table]:
    _warm_fit()
    rng, count, rows = np.random.default_rng(SEED), bench.size(1_000_000), []

    def note(name: str, function, *arguments):
        result, seconds = timed(function, *arguments)
        rows.append([name, f"{seconds:.2f}"])
        return result

    for family in ("multidensity_2d", "imbalanced_16d"):
        X = make_dataset(family, n=count // 10 + count, seed=SEED)[0]
        known, new = X[: count // 10], X[count // 10 :]
        copies = known[rng.integers(len(known), size=count)]
        name = f"Fit {count:,} rows drawn from {len(known):,} of {family}"
        model = note(name, StrataSCAN(n_jobs=1).fit, copies)
        note(f"Predict {count:,} new rows with that model", model.predict, new)
    note(f"Fit {count:,} equal rows of 16 columns", StrataSCAN(n_jobs=1).fit, np.ones_like(new))

    truth = rng.integers(-1, 3000, 5 * count)
    labels = np.where(rng.random(len(truth)) < 0.9, truth, rng.integers(-1, 5000, len(truth)))
    note(f"Score {len(truth):,} labels: 3,000 targets, 5,000 clusters", score, truth, labels)
    yield Table("On one thread.", ["Operation", "Seconds"], rows)

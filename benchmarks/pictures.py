"""Draw the pictures of docs/spade.md and docs/sharpening.md."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from benchmarks.bench import Bench
from stratascan import SPADE, sharpen
from stratascan.report.formats import Table
from stratascan.sharpening.threshold import METHODS


def spade() -> Figure:
    rng = np.random.default_rng(0)
    along, branch = rng.beta(1, 2, 18_000), rng.integers(3, size=18_000)
    tips = np.array([[-7, 5], [-6, -6], [9, 1]])
    blobs, _ = make_blobs([1960, 40], centers=[[5, 7], [5, -6]], cluster_std=0.5, random_state=0)
    X = np.vstack([along[:, None] * tips[branch] + rng.normal(0, 0.5, (18_000, 2)), blobs])
    result = SPADE(16, transform=None, edge_holdout=0.3).fit(X).result_
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    cells, sample, tree = figure.subplots(1, 3, width_ratios=[1, 1, 1.6])
    cells.scatter(*X.T, c=result.labels_, s=1, cmap="tab20", linewidths=0)
    sample.scatter(*result.X_down.T, c="black", s=1.5, linewidths=0)
    for axes, title in ((cells, "Cells, by cluster"), (sample, "One run's sample")):
        axes.set(title=title, xticks=[], yticks=[])
    result.plot_tree("feature_0", ax=tree)
    tree.set_title("Tree; dashed edges cross a gap")
    return figure


def sharpening() -> Figure:
    X, _ = make_blobs(1500, centers=[[0, 0], [4, 0], [2, 3.5]], random_state=0)
    scored = sharpen(X, KMeans(3, random_state=0).fit_predict(X), also=METHODS)
    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, method in zip(figure.subplots(1, 3), METHODS, strict=True):
        labels = scored.rethreshold(0.2, method).labels
        axes.scatter(*X.T, c=np.take(["C0", "C1", "C2", "0.8"], labels), s=6, linewidths=0)
        axes.set(title=method, xticks=[], yticks=[])
    return figure


def pictures(bench: Bench) -> Iterator[Table]:
    paths = [bench.save(draw(), f"{draw.__name__}.png", dpi=90) for draw in (spade, sharpening)]
    yield Table("Pictures drawn.", ["File"], [[str(path)] for path in paths])

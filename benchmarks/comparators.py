"""Our versions of published methods beside the originals, through the runner."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.bench import Bench, cost_table
from benchmarks.peers import peer, published
from stratascan.datasets import MAIN_PANEL
from stratascan.registry import COMPARATORS
from stratascan.report.formats import Table

PUBLISHED = [name for name in COMPARATORS if name not in ("PLSCAN", "FlowSOM")]


def article(bench: Bench) -> Iterator[Table]:
    names = "StrataSCAN-article", "StrataSCAN-article-single-layer"
    runs = []
    for family in MAIN_PANEL:
        exact = {"backend": "kd_tree" if family.endswith("_2d") else "brute"}
        methods = [*({"method": name, "params": exact} for name in names), published(**exact)]
        runs.append(bench.run(bench.cases([family], 20_000), methods, bench.panel_seeds))
    cells = pd.concat(runs)
    agreement = _paired(cells, names[0], "published").agreement
    means = cells.groupby("method").target_f1.mean()
    rows = [
        ["Inputs with ARI ≥ 0.99 between the two", f"{sum(agreement >= 0.99)} of {len(agreement)}"],
        ["Mean target F1", f"{means[names[0]]:.3f}"],
        ["Mean target F1 with a single layer", f"{means[names[1]]:.3f}"],
    ]
    yield Table("The main panel, with exact neighbours on both sides.", ["", "Result"], rows)


def comparators(bench: Bench) -> Iterator[Table]:
    yield _beside_published(bench, PUBLISHED, bench.cases(MAIN_PANEL, 20_000))
    yield _beside_published(bench, ["HDBSCAN", "OPTICS"], bench.cases(["multidensity_2d"], 100_000))


def dbscan(bench: Bench) -> Iterator[Table]:
    radii = 0.08, 5.0  # scikit-learn's memory grows with the neighbourhoods.
    methods = [
        {"id": f"{home}, eps {eps}", "estimator": f"{home}:DBSCAN", "params": {"eps": eps}}
        for eps in radii
        for home in ("stratascan.baselines", "sklearn.cluster")
    ]
    cells = bench.run(bench.cases(["multidensity_2d"], 1_000_000), methods)
    ours, theirs = (cells.set_index("method").labels[method["id"]] for method in methods[:2])
    verdict = "the same" if ours is not None and np.array_equal(ours, theirs) else "not the same"
    caption = f"{cells.n[0]:,} points in 2-D. At eps {radii[0]} the labels are {verdict}."
    yield cost_table(caption, cells)


def _beside_published(bench: Bench, names: list[str], cases: list[dict]) -> Table:
    rows = []
    for name in names:
        if name == "DPC-kNN":
            original = peer("published", "stratascan.baselines:run_dpc_knn_2016")
        else:
            original = peer("published", "stratascan.baselines:dispatch_baseline", method=name)
        pairs = _paired(bench.run(cases, [name, original], (211,)), name, "published")
        times = (f"{pairs[column].sum():.2f}" for column in ("seconds", "seconds_theirs"))
        scores = pairs.target_f1.mean(), pairs.target_f1_theirs.mean(), pairs.agreement.min()
        rows.append([name, str(len(pairs)), *times, *(f"{score:.3f}" for score in scores)])
    header = ["Method", "Inputs", "Seconds", "Published", "Target F1", "Published", "Least ARI"]
    return Table(f"Inputs of {cases[0]['n']:,} points that both sides finished.", header, rows)


def _paired(cells: pd.DataFrame, ours: str, theirs: str) -> pd.DataFrame:
    """A row for each input that both methods finished, with the ARI between their labels."""
    done = cells[cells.status == "ok"]
    pairs = done[done.method == ours].merge(
        done[done.method == theirs], on=["case", "seed"], suffixes=("", "_theirs")
    )
    return pairs.assign(
        agreement=list(map(adjusted_rand_score, pairs.labels, pairs.labels_theirs, strict=True))
    )

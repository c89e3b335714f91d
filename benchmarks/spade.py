"""SPADE beside densitree, and on made-up data with a known answer."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.bench import Bench
from benchmarks.peers import peer
from stratascan import SPADE, score
from stratascan.datasets import make_dataset
from stratascan.report.formats import Table


def beside_densitree(bench: Bench) -> Iterator[Table]:
    rows = []
    for told in (False, True):
        runs = []
        for file in bench.cytometry_files:
            count = max(2, int(np.load(file)["y"].max()) + 1) if told else 50
            ours = {"method": "SPADE", "params": {"n_clusters": count}}
            settings = {"n_clusters": count, "transform": None, "random_state": 0}
            theirs = peer("densitree", "densitree:SPADE", **settings)
            runs.append(bench.run([bench.cytometry_case(file)], [ours, theirs], seeds=(0,)))
        scores = pd.concat(runs).groupby("method").target_f1
        means = [scores.get_group(name).mean(skipna=False) for name in ("densitree", "SPADE")]
        rows.append(["As many as there are gates" if told else "50", *map("{:.3f}".format, means)])
    caption = f"Mean target F1 on {len(bench.cytometry_files)} gated cytometry sets."
    yield Table(caption, ["Clusters", "densitree 0.1.0", "Ours"], rows)


def properties(bench: Bench) -> Iterator[Table]:
    seeds = range(2 if bench.quick else 100)
    rows = [*_rare(seeds[:20]), _automatic_count(), *_edge_tests(seeds), _agreement(seeds[:8])]
    yield Table("SPADE on made-up data.", ["Question", "Result"], rows, names=2)


def _fit(X: np.ndarray, count: int | str, seed: int = 0, **settings) -> SPADE:
    return SPADE(count, transform=None, n_jobs=1, random_state=seed, **settings).fit(X)


def _rare(seeds: range) -> Iterator[list[str]]:
    """Five unit Gaussians in 8-D, and 0.2% of the cells in a sixth, 6 units from the first."""
    centres = np.vstack([8 * np.eye(5, 8), 8 * np.eye(1, 8) + 6 * np.eye(1, 8, 7)])
    for share in (0.02, 0.1):
        found = {0.5: 0, 0: 0}  # By flattening.
        for flattening, seed in product(found, seeds):
            X, y = make_blobs([3992] * 5 + [40], centers=centres, random_state=seed)
            labels = _fit(X, 10, downsample_target=share, flattening=flattening).labels_
            found[flattening] += score(np.where(y == 5, 0, -1), labels).target_f1 > 0.8
        yield [
            f"Are 40 rare cells in 20,000 found (F1 above 0.8) with a {share:.0%} sample?",
            f"{found[0.5]} of {len(seeds)} seeds; {found[0]} with uniform sampling",
        ]


def _automatic_count() -> list[str]:
    right = []
    for count, columns in product((1, 2, 3, 5, 8, 12, 20), (4, 8, 16)):
        X, _ = make_blobs(3000, columns, centers=count, center_box=(-20, 20), random_state=count)
        right.append(_fit(X, "auto").n_clusters_ == count)
    return [
        'Does "auto" count 1 to 20 clear blobs in 4-D to 16-D?',
        f"{sum(right)} of {len(right)}",
    ]


def _edge_tests(seeds: range) -> Iterator[list[str]]:
    shapes = {0: "one Gaussian", 5: "two Gaussians 5 standard deviations apart"}
    for gap, count in product(shapes, (2, 8)):
        found = []
        for columns, seed in product((2, 16), seeds):
            X = np.random.default_rng(seed).normal(size=(2000, columns))
            X[:1000, 0] += gap
            edges = _fit(X, count, seed, n_consensus=3, edge_holdout=0.3).result_.edge_stats_
            found.append(edges["p_adjusted"].min() <= 0.05)
        yield [
            f"Is a gap reported in {shapes[gap]}, cut in {count}?",
            f"{sum(found)} of {len(found)}",
        ]


def _agreement(seeds: range) -> list[str]:
    X, _ = make_dataset("overlap_8d", n=20_000, seed=211)
    means = {}
    for runs in (1, 10):
        labels = [_fit(X, 20, seed, n_consensus=runs).labels_ for seed in seeds]
        means[runs] = np.mean([adjusted_rand_score(*pair) for pair in combinations(labels, 2)])
    question = "How well do seeds agree (ARI) on 20 clusters of overlap_8d?"
    return [question, f"{means[10]:.2f} with ten runs; {means[1]:.2f} with one"]

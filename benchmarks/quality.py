"""The default estimator's quality, as the tables of docs/quality.md."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, wraps
from itertools import product
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import ortho_group
from sklearn.cluster import KMeans

from benchmarks.bench import Bench
from stratascan import StrataSCAN, score
from stratascan.datasets import MAIN_PANEL, make_dataset
from stratascan.datasets.problems import random_problem
from stratascan.report.formats import Table
from stratascan.runner.protocol.plan import plan_protocol
from stratascan.runner.protocol.schema import find_protocol
from stratascan.valleys.settings import Stage

COUNTED = "images", "text", "cells", "tables", "small_shapes"  # Every row has a class, or nearly.
Rows = Iterator[Iterable[Any]]


def tabled(rows_of: Callable[[Bench], Rows]) -> Callable[[Bench], Iterator[Table]]:
    """A section from a function that gives a header, then rows. Its docstring is the caption."""

    def cell(value: Any) -> str:
        if isinstance(value, float | np.floating):
            return "" if np.isnan(value) else f"{value:.3f}"
        return str(value)

    @wraps(rows_of)
    def section(bench: Bench) -> Iterator[Table]:
        header, *rows = (list(map(cell, row)) for row in rows_of(bench))
        yield Table(rows_of.__doc__ or "", header, rows)

    return section


def fitted(X: Any, y: Any, unlabelled: str = "count", **parameters: Any) -> Any:
    return score(y, StrataSCAN(**parameters).fit_predict(X), unlabelled=unlabelled)


def real_sets(bench: Bench) -> Iterator[tuple[str, Any, Any, str]]:
    """The suite, rows and labels of each set of the protocol `wide`, and how it is scored."""
    cases = plan_protocol(find_protocol("wide"), bench.data_dir).cases
    for case in cases[-2:] if bench.quick else cases:
        if data := case.load():
            yield case.entry.suite, data.X, data.y, case.unlabelled


def rotated(X: Any, seed: int) -> Any:
    return X @ ortho_group.rvs(X.shape[1], random_state=seed)


def realised(y: Any, model: StrataSCAN, unlabelled: str = "count") -> list[tuple[float, float]]:
    """Each cluster's confidence, and its F1 against the true group that suits it best."""
    shared = np.zeros((model.n_clusters_ + 1, y.max() + 2))
    np.add.at(shared, (model.labels_, y), 1)
    sizes = shared[:-1, : -1 if unlabelled == "drop" else None].sum(axis=1, keepdims=True)
    f1 = 2 * shared[:-1, :-1] / np.maximum(sizes + shared[:, :-1].sum(axis=0), 1)
    return list(zip(model.confidence_, f1.max(axis=1, initial=0), strict=True))


@cache
def real_fits(bench: Bench) -> pd.DataFrame:
    rows = []
    for suite, X, y, unlabelled in real_sets(bench):
        model = StrataSCAN().fit(X)
        found = score(y, model.labels_, unlabelled=unlabelled)
        row = {"suite": suite, "clusters": realised(y, model, unlabelled)}
        if suite in COUNTED:
            row["cut"] = score(y, model.cut(found.n_targets)).target_f1
            means = KMeans(found.n_targets, n_init=10, random_state=0)
            row["k-means"] = score(y, means.fit_predict(X)).target_f1
        rows.append(row | found.as_row())
    return pd.DataFrame(rows).astype({"ari": float})


@tabled
def wide(bench: Bench) -> Rows:
    """Means over the sets of each suite."""
    yield "Suite", "Sets", "Target F1", "ARI", "Sets under F1 0.3"
    fits = (
        real_fits(bench).assign(low=lambda fits: fits.target_f1 < 0.3).groupby("suite", sort=False)
    )
    counts, means, low = fits.size(), fits[["target_f1", "ari"]].mean(), fits.low.sum()
    for suite in counts.index:
        yield suite, counts[suite], *means.loc[suite], low[suite]
    yield "Mean of the suites", counts.sum(), *means.mean(), low.sum()


@tabled
def counted(bench: Bench) -> Rows:
    """Mean target F1. k-means takes the best of ten starts."""
    yield "Target F1, told the count", "cut", "k-means"
    means = real_fits(bench).groupby("suite")[["cut", "k-means"]].mean().dropna()
    yield from means.itertuples()
    yield "Mean", *means.mean()


@tabled
def fewer_classes(bench: Bench) -> Rows:
    """Five random draws of a share of each set's classes, and of at least four."""
    yield "Suite", "Share of the classes", "Target F1", "ARI", "Clusters for each class"
    found = defaultdict(list)
    for suite, X, y, _ in real_sets(bench):
        if suite in ("text", "images") and y.max() >= 9:
            for share, seed in product((2, 8), range(5)):
                classes = np.random.default_rng(seed).permutation(y.max() + 1)
                kept = np.isin(y, classes[: max(4, len(classes) // share)])
                s = fitted(X[kept], y[kept])
                found[suite, f"1/{share}"].append((s.target_f1, s.ari, s.n_clusters / s.n_targets))
    yield from ((*key, *np.mean(scores, axis=0)) for key, scores in found.items())


def tenths(pairs: Iterable[tuple[float, float]]) -> Rows:
    yield "Confidence", "Clusters", "Mean confidence", "Mean F1"
    table = pd.DataFrame(pairs)
    for tenth, part in table.groupby(np.minimum(table[0] * 10, 9).astype(int)):
        yield f"{tenth / 10:.1f} to {tenth / 10 + 0.1:.1f}", len(part), *part.mean()


@tabled
def real_confidence(bench: Bench) -> Rows:
    """Every cluster of the real sets."""
    return tenths(real_fits(bench).clusters.sum())


@tabled
def confidence(bench: Bench) -> Rows:
    """Every cluster of 1,200 fresh generated problems."""
    # Training seeds have three parts, so these problems are fresh.
    problems = (
        random_problem([2027, 1009, 1, number + 1])[1]
        for number in range(10 if bench.quick else 1200)
    )
    return tenths(pair for X, y in problems for pair in realised(y, StrataSCAN().fit(X)))


@tabled
def families(bench: Bench) -> Rows:
    """20,000 points; means over the article's three seeds."""
    yield "Family", "Target F1", "Rotated", "Background F1", "Clusters found, less true"
    means = []
    for family in MAIN_PANEL:
        rows = []
        for seed in bench.panel_seeds:
            X, y = make_dataset(family, n=bench.size(20_000), seed=seed)
            s, turned = fitted(X, y), fitted(rotated(X, seed), y)
            rows.append(
                (s.target_f1, turned.target_f1, s.background_f1, s.n_clusters - s.n_targets)
            )
        means.append(np.mean(rows, axis=0))
        yield family, *means[-1]
    yield "Mean", *np.mean(means, axis=0)


@tabled
def growth(bench: Bench) -> Rows:
    """One seed of each family."""
    sizes = [bench.size(n) for n in (2_000, 20_000, 300_000, 1_000_000)]
    yield "Target F1 (clusters)", *(f"{n:,}" for n in sizes)
    for family in MAIN_PANEL:
        scores = (fitted(*make_dataset(family, n=n, seed=1009)) for n in sizes)
        yield family, *(f"{s.target_f1:.3f} ({s.n_clusters})" for s in scores)


def _small_groups(sizes: Any, columns: int, noise: float, giant: int) -> tuple[Any, Any]:
    """Gaussians of width 1 in even noise. In 2-D they lie at jittered sites of a grid."""
    random, side = np.random.default_rng(1009), int(np.ceil(np.sqrt(len(sizes))))
    centres = random.normal(0, 1.2, (len(sizes), columns))
    if columns == 2:
        sites = np.divmod(random.permutation(side**2)[: len(sizes)], side)
        centres = 22 * np.column_stack(sites) + 2 * centres
    y = np.arange(len(sizes)).repeat(sizes)
    X = random.normal(centres[y])
    others = (
        random.uniform(X.min(axis=0), X.max(axis=0), (int(noise * len(y)), columns)),
        random.normal(-60, 5, (giant, columns)),
    )
    return np.vstack([X, *others]), np.r_[y, np.repeat([-1, len(sizes)], list(map(len, others)))]


@tabled
def multitudes(bench: Bench) -> Rows:
    """Small Gaussian groups that hardly overlap; one draw of each."""
    counts = (30,) if bench.quick else (30, 300, 3_000)
    yield "Target F1 (clusters)", *(f"{count:,} groups" for count in counts)
    kinds = {
        "25 points each, 2-D": (0, 2, 0, 0),
        "and as many of noise": (0, 2, 1, 0),
        "beside one group of 100,000": (0, 2, 0, bench.size(100_000)),
        "sizes by a power law, in noise": (0.5, 2, 0.2, 0),
        "25 points each, 128-D": (0, 128, 0, 0),
    }
    for name, (power, *rest) in kinds.items():
        sizes = ((25 * (n / np.arange(1, n + 1)) ** power).astype(int) for n in counts)
        scores = (fitted(*_small_groups(own, *rest)) for own in sizes)
        yield name, *(f"{s.target_f1:.3f} ({s.n_clusters:,})" for s in scores)


@tabled
def mistakes(bench: Bench) -> Rows:
    """One Gaussian should give one cluster, and uniform noise none."""
    sizes = {1_000: 2} if bench.quick else {1_000: 60, 20_000: 20, 100_000: 5}
    yield "Fits with a wrong cluster count", *(f"{n:,} rows" for n in sizes)

    def wrong(draw: Callable[[int, int], Any], right: int) -> Iterator[str]:
        for n, seeds in sizes.items():
            counts = (StrataSCAN().fit(draw(n, 5000 + s)).n_clusters_ for s in range(seeds))
            yield f"{sum(count != right for count in counts)} of {seeds}"

    for kind, columns in [
        *product(["normal"], (1, 2, 3, 6, 8, 16)),
        *product(["uniform"], (1, 2, 3)),
    ]:

        def draw(n: int, seed: int, kind: str = kind, columns: int = columns) -> Any:
            return getattr(np.random.default_rng(seed), kind)(size=(n, columns))

        yield f"{kind}, {columns}-D", *wrong(draw, int(kind == "normal"))


@tabled
def fine(bench: Bench) -> Rows:
    """The stem cells of nilsson_rare, matched to subclusters."""
    yield "90% subsample of nilsson_rare", "Target F1", "Subclusters"
    with np.load(bench.data_dir / "labelled/cytometry/nilsson_rare.npz") as data:
        X, y = data["X"], data["y"]
    rows = []
    for seed in range(100, 105):
        kept = np.random.default_rng(seed).permutation(len(X))[: len(X) * 9 // 10]
        s = score(y[kept], StrataSCAN().fit(X[kept]).subclusters(X[kept]))
        rows.append((s.target_f1, s.n_clusters))
    for name, pick in (("median", np.median), ("least", np.min), ("greatest", np.max)):
        f1, count = pick(rows, axis=0)
        yield f"{name} of five", f1, int(count)


@tabled
def prediction(bench: Bench) -> Rows:
    """The share of a held-back half that predict labels as a fit on the whole does."""
    yield "Data", "Agreement"
    data = {
        name: make_dataset(name, n=bench.size(20_000), seed=211)[0]
        for name in MAIN_PANEL
        if "2d" in name
    }
    data["multicenter_01"] = np.load(bench.data_dir / "labelled/cytometry/multicenter_01.npz")["X"]
    for name, X in data.items():
        known, held = np.array_split(np.random.default_rng(0).permutation(len(X)), 2)
        whole, predicted = StrataSCAN().fit_predict(X), StrataSCAN().fit(X[known]).predict(X[held])
        yield name, agreement(whole[held], predicted)


def agreement(first: Any, second: Any) -> float:
    """The share of equal labels once clusters are matched one to one; background is itself."""
    shared = np.zeros((first.max() + 2, second.max() + 2))
    np.add.at(shared, (first, second), 1)
    matched = shared[linear_sum_assignment(shared[:-1, :-1], maximize=True)].sum()
    return float((matched + shared[-1, -1]) / len(first))


@tabled
def ablation(bench: Bench) -> Rows:
    """The main panel uses seed 211."""

    def mean(cases: Iterable[Any], without: tuple[str, ...]) -> float:
        return np.mean([fitted(*case, without=without).target_f1 for case in cases])

    panel = [make_dataset(family, n=bench.size(20_000), seed=211) for family in MAIN_PANEL]
    suites = defaultdict(list)
    for suite, *case in real_sets(bench):
        suites[suite].append(case)
    yield "Mean target F1 without", "Main panel", "Wide score"
    for without in [(), *((stage,) for stage in get_args(Stage))]:
        wide_score = np.mean([mean(suite, without) for suite in suites.values()])
        yield "".join(without) or "nothing", mean(panel, without), wide_score

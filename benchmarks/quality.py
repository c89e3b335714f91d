"""The default estimator's quality, as the tables of docs/quality.md.

python benchmarks/quality.py [--data-dir DIR] [SECTION...]

DIR holds labelled/cytometry, labelled/gaia and labelled/shapes: .npz files with X and y.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy.optimize import linear_sum_assignment

from stratascan import StrataSCAN, score
from stratascan.datasets import MAIN_PANEL, make_dataset
from stratascan.valleys.settings import Stage

ARTICLE_SEEDS, FRESH_SEEDS = (211, 223, 227), (1009, 1013, 1019)
Rows = Iterator[Iterable[Any]]


def fitted(X: Any, y: Any, unlabelled: str = "count", **parameters: Any) -> Any:
    return score(y, StrataSCAN(**parameters).fit_predict(X), unlabelled=unlabelled)


def real_sets(folder: Path, suite: str) -> Iterator[tuple[str, Any, Any, str]]:
    """Events outside every gate are dropped, unless the set has one rare target."""
    for path in sorted((folder / "labelled" / suite).glob("*.npz")):
        with np.load(path) as data:
            X, y = data["X"], data["y"]
        yield path.stem, X, y, "drop" if suite == "cytometry" and y.max() > 0 else "count"


def panel(_: Path) -> Rows:
    yield "Seeds", "Target F1", "Discovery", "Background F1", "Clusters found, less true"
    for name, seeds in (("the article's", ARTICLE_SEEDS), ("fresh", FRESH_SEEDS)):
        rows = []
        for family, seed in product(MAIN_PANEL, seeds):
            X, y = make_dataset(family, n=20_000, seed=seed)
            s = fitted(X, y)
            rows.append(
                (s.target_f1, s.discovery_rate, s.background_f1, s.n_clusters - y.max() - 1)
            )
        yield name, *np.mean(rows, axis=0)


def growth(_: Path) -> Rows:
    sizes = 2_000, 20_000, 300_000, 1_000_000
    yield "Target F1 (clusters)", *(f"{n:,}" for n in sizes)
    for family in MAIN_PANEL:
        scores = (fitted(*make_dataset(family, n=n, seed=1009)) for n in sizes)
        yield family, *(f"{s.target_f1:.3f} ({s.n_clusters})" for s in scores)


def mistakes(_: Path) -> Rows:
    sizes = {1_000: 100, 20_000: 40, 300_000: 2}
    yield "Fits with a wrong cluster count", *(f"{n:,}" for n in sizes)

    def wrong(draw: Callable[[int, int], Any], right: range) -> Iterator[str]:
        for n, seeds in sizes.items():
            counts = (StrataSCAN().fit(draw(n, 5000 + s)).n_clusters_ for s in range(seeds))
            yield f"{sum(count not in right for count in counts)} of {seeds}"

    for kind, columns in product(("normal", "uniform"), (1, 2, 3, 8, 16)):
        right = range(1, 2) if kind == "normal" else range(1 + (columns > 3))

        def draw(n: int, seed: int, kind: str = kind, columns: int = columns) -> Any:
            return getattr(np.random.default_rng(seed), kind)(size=(n, columns))

        yield f"{kind}, {columns}-D", *wrong(draw, right)
    for family in ("moons_2d", "rings_2d"):
        yield family, *wrong(lambda n, s, f=family: make_dataset(f, n=n, seed=s)[0], range(2, 3))


def real(folder: Path) -> Rows:
    yield "Set", "Target F1", "ARI", "Clusters", "Labelled groups"
    for suite in ("cytometry", "gaia", "shapes"):
        rows = []
        for name, X, y, unlabelled in real_sets(folder, suite):
            s, groups = fitted(X, y, unlabelled), len(np.unique(y[y >= 0]))
            rows.append((s.target_f1, s.ari if groups > 1 else np.nan))
            if suite != "shapes":
                yield name, *rows[-1], s.n_clusters, groups
        f1, ari = np.array(rows).T
        mean_ari = np.nanmean(ari) if np.isfinite(ari).any() else np.nan
        yield f"**Mean of {len(rows)}, {suite}**", f1.mean(), mean_ari, "", ""


def fine(folder: Path) -> Rows:
    yield "90% subsample of nilsson_rare", "Target F1", "Subclusters"
    with np.load(folder / "labelled/cytometry/nilsson_rare.npz") as data:
        X, y = data["X"], data["y"]
    rows = []
    for seed in range(100, 105):
        kept = np.random.default_rng(seed).permutation(len(X))[: len(X) * 9 // 10]
        s = score(y[kept], StrataSCAN().fit(X[kept]).subclusters(X[kept]))
        rows.append((s.target_f1, s.n_clusters))
    for name, pick in (("median", np.median), ("least", np.min), ("greatest", np.max)):
        f1, count = pick(rows, axis=0)
        yield f"{name} of five", f1, int(count)


def prediction(folder: Path) -> Rows:
    yield "Data", "Agreement"
    sets = {name: make_dataset(name, n=20_000, seed=211)[0] for name in MAIN_PANEL if "2d" in name}
    sets["multicenter_01"] = np.load(folder / "labelled/cytometry/multicenter_01.npz")["X"]
    for name, X in sets.items():
        known, held = np.array_split(np.random.default_rng(0).permutation(len(X)), 2)
        whole, predicted = StrataSCAN().fit_predict(X), StrataSCAN().fit(X[known]).predict(X[held])
        yield name, agreement(whole[held], predicted)


def agreement(first: Any, second: Any) -> float:
    """The share of equal labels once clusters are matched one to one; background is itself."""
    shared = np.zeros((first.max() + 2, second.max() + 2))
    np.add.at(shared, (first, second), 1)
    matched = shared[linear_sum_assignment(shared[:-1, :-1], maximize=True)].sum()
    return float((matched + shared[-1, -1]) / len(first))


def ablation(folder: Path) -> Rows:
    def synthetic(n: int) -> list[tuple]:
        return [(*make_dataset(family, n=n, seed=211), "count") for family in MAIN_PANEL]

    suites = {"Main panel": synthetic(20_000), "Panel at 2,000": synthetic(2_000)}
    for suite in ("cytometry", "gaia", "shapes"):
        suites[suite.capitalize()] = [data for _, *data in real_sets(folder, suite)]
    rare = make_dataset("rare_targets", seed=211, background_share=0.9)
    yield "Mean target F1 without", *suites, "Rare targets, background F1"
    for without in [(), *((stage,) for stage in get_args(Stage))]:
        means = [
            np.mean([fitted(*data, without=without).target_f1 for data in sets])
            for sets in suites.values()
        ]
        yield "".join(without) or "nothing", *means, fitted(*rare, without=without).background_f1


SYNTHETIC, REAL = (panel, growth, mistakes), (real, fine, prediction, ablation)


def cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.3f}"
    return str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    for section in SYNTHETIC + REAL:
        if options.sections and section.__name__ not in options.sections:
            continue
        print(f"\n## {section.__name__}\n")
        if section in REAL and options.data_dir is None:
            print("Skipped: pass --data-dir.")
            continue
        for number, row in enumerate(section(options.data_dir)):
            cells = [cell(value) for value in row]
            print(f"| {' | '.join(cells)} |", flush=True)
            if number == 0:
                print("|---" * len(cells) + "|")


if __name__ == "__main__":
    main()

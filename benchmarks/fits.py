"""Whole fits, through the runner."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.bench import SEED, Bench, cost_table
from benchmarks.peers import peer, published
from stratascan.datasets import MAIN_PANEL
from stratascan.report.comparison import MEASURES, QUALITY
from stratascan.report.formats import Table

OURS, ARTICLE = "StrataSCAN", "StrataSCAN-article"
HEADLINE = ("ultrasparse_16d", "multidensity_2d")
MILLION = 1_000_000


def million(bench: Bench) -> Iterator[Table]:
    plscan = peer("fast_plscan", "fast_plscan:PLSCAN", num_threads=1)
    rivals = {"ultrasparse_16d": [published()], "multidensity_2d": [plscan]}
    yield _against(bench, rivals, repeated="multidensity_2d")


def million_all(bench: Bench) -> Iterator[Table]:
    rivals = {family: [ARTICLE, published()] for family in MAIN_PANEL}
    rivals["multidensity_2d"].append(peer("fast_hdbscan", "fast_hdbscan:HDBSCAN"))
    yield _against(bench, rivals)


def _against(bench: Bench, rivals: dict[str, list], repeated: str = "") -> Table:
    """The ratio of a ``repeated`` family would rest on short fits, which vary."""
    rows, caption = [], f"{bench.size(MILLION):,} points, seed {SEED}."
    for family, others in rivals.items():
        seeds = (SEED, 1, 2) if family == repeated else (SEED,)
        rows += beside(family, bench.run(bench.cases([family], MILLION), [OURS, *others], seeds))
    caption += f" The seconds of {repeated} are of three seeds." if repeated else ""
    header = ["Input", "Method", "Seconds", "Over ours", *QUALITY_NAMES]
    return Table(caption, header, rows, 2)


def panel(bench: Bench) -> Iterator[Table]:
    cells = bench.run(bench.cases(MAIN_PANEL, 20_000), [OURS, published()], bench.panel_seeds)
    inputs = len(MAIN_PANEL) * len(bench.panel_seeds)
    yield _total_times(f"The main panel: {inputs} inputs of {bench.size(20_000):,} points.", cells)


def cytometry(bench: Bench) -> Iterator[Table]:
    flowsom = peer("FlowSOM", "flowsom.models:FlowSOMEstimator", n_clusters=40, seed=SEED)
    cases = [bench.cytometry_case(file) for file in bench.cytometry_files]
    caption = f"{len(cases)} labelled cytometry sets; FlowSOM makes 40 clusters."
    yield _total_times(caption, bench.run(cases, [OURS, flowsom]))


def add_ons(bench: Bench) -> Iterator[Table]:
    tiles = {"estimator": "benchmarks.sharpening:touching_clusters"}
    methods = [{"method": "SPADE"}] + [
        {"id": f"sharpening by {method}", **tiles, "sharpen": {"method": method}}
        for method in ("silhouette", "neighbor")
    ]
    cells = bench.run(bench.cases(["imbalanced_16d"], MILLION), methods)
    yield cost_table(f"{bench.size(MILLION):,} points of 16 columns in 50 clusters.", cells)


def threads(bench: Bench) -> Iterator[Table]:
    cases = [*bench.cases(HEADLINE, MILLION), bench.vectors_case(200_000)]
    seeds = 1, 2, 3  # One short fit is too noisy for a ratio.
    # In turns, since a shared machine's speed drifts.
    runs = [bench.run([c], [OURS], (s,), n) for c in cases for s in seeds for n in (1, 2)]
    one, two = pd.concat(runs[::2]), pd.concat(runs[1::2])
    # The cores of a virtual machine may not be independent, and no threads can beat that.
    side_by_side = replace(bench, jobs=2, folder=bench.folder / "side-by-side")
    side_by_side.folder.mkdir(exist_ok=True)
    apart, rows = side_by_side.run(cases, [OURS], (*seeds, 4)), []
    for case, alone in one.groupby("case", sort=False):
        shared = two[two.case == case]
        done = {*alone.status, *shared.status} == {"ok"}
        same = done and all(map(np.array_equal, alone.labels, shared.labels, strict=True))
        times = alone.seconds.median(), shared.seconds.median()
        limit = 2 * times[0] / apart[apart.case == case].seconds.median()
        figures = (f"{value:.2f}" for value in (*times, times[0] / times[1], limit))
        rows.append([case, f"{alone.n.iloc[0]:,}", *figures, "yes" if same else "no"])
    header = ["Input", "Rows", "One thread, s", "Two, s", "Speed-up", "Limit", "Same labels"]
    caption = "Medians of three seeds. The limit is the speed-up from two separate fits at once."
    yield Table(caption, header, rows)


def fivefold(bench: Bench) -> Iterator[Table]:
    """What five times the rows cost."""
    sizes = MILLION, 5 * MILLION
    pairs = {name: [bench.cases([name], size)[0] for size in sizes] for name in HEADLINE}
    pairs["unit vectors"] = [bench.vectors_case(size // 5) for size in sizes]
    rows = []
    for name, cases in pairs.items():
        small, large = (bench.run([case], [OURS]) for case in cases)
        rows.append([name, f"{large.n[0]:,}", *_growth(small, large, 0)])
    header = ["Input", "Rows", "Seconds", "Over a fifth of the rows", "Peak GiB", *QUALITY_NAMES]
    own = bench.run([bench.vectors_case(1000)], [OURS]).peak_rss_mib[0] / 1024
    caption = f"Memory is the whole process's, with the input: {own:.2f} GiB for 1,000 vectors."
    yield Table(caption, header, rows)


def _growth(small: pd.DataFrame, large: pd.DataFrame, row: int) -> list[str]:
    before, cell = small.iloc[row], large.iloc[row]
    return [
        f"{cell.seconds:.1f}" if cell.status == "ok" else cell.status,
        f"{cell.seconds / before.seconds:.1f}",
        f"{cell.peak_rss_mib / 1024:.2f}",
        *_quality(large.iloc[[row]]),
    ]


def scale(bench: Bench) -> Iterator[Table]:
    sizes = 20_000, 200_000, MILLION, 5 * MILLION
    runs = [bench.run(bench.cases(MAIN_PANEL, size), [OURS]) for size in sizes]
    _plot(pd.concat(runs), bench)
    rows = [[case, *_growth(runs[2], runs[3], row)] for row, case in enumerate(runs[3].case)]
    header = ["Input", "Seconds", f"Over {bench.size(MILLION):,}", "Peak GiB", *QUALITY_NAMES]
    yield Table(f"{bench.size(sizes[3]):,} points. Memory includes the input.", header, rows)


QUALITY_NAMES = [MEASURES[measure][0] for measure in QUALITY]


def _quality(cells: pd.DataFrame) -> list[str]:
    means = cells[list(QUALITY)].astype(float).mean()
    return [format(means[name], MEASURES[name][1]).replace("nan", "") for name in QUALITY]


def beside(name: str, cells: pd.DataFrame) -> list[list[str]]:
    """Each method's total time and mean quality; a method that failed anywhere has neither."""
    ours, rows = cells[cells.method == OURS], []
    base = ours.seconds.where(ours.status == "ok").sum(skipna=False)
    for method, own in cells.groupby("method", sort=False):
        if failures := set(own.status) - {"ok"}:
            figures = [", ".join(sorted(failures)), "", "", "", ""]
        else:
            total = own.seconds.sum()
            figures = [f"{total:.2f}", f"{total / base:.1f}", *_quality(own)]
        rows.append(["" if rows else name, method, *figures])
    return rows


def _total_times(caption: str, cells: pd.DataFrame) -> Table:
    rows = [[method, seconds, ratio] for _, method, seconds, ratio, *_ in beside("", cells)]
    return Table(caption, ["Method", "Seconds in all", "Over ours"], rows)


def _plot(cells: pd.DataFrame, bench: Bench) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for case, own in cells[cells.status == "ok"].groupby("case", sort=False):
        time.loglog(own.n, own.seconds, "o-", ms=3, lw=1, label=case)
        memory.semilogx(own.n, own.peak_rss_mib / 1024, "o-", ms=3, lw=1)
    time.set(xlabel="Points", ylabel="Seconds for a fit, one thread")
    memory.set(xlabel="Points", ylabel="Peak memory, GiB", ylim=(0, None))
    for axis in (time.xaxis, time.yaxis, memory.xaxis):
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter("")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(bench.folder / "scaling.png", dpi=120)

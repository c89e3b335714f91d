"""The figures of a run's report. Each returns ``None`` if the run gives it nothing to show."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from stratascan.core.text import clipped
from stratascan.report.comparison import MEASURES, Comparison, Row, number, outcome

MOST_METHODS = 30
MOST_INPUTS = 40
MOST_CASES = 12  # For the figures that give each case several panels.
_MARKERS = "osD^vPX"


def wrapped(name: str, width: int = 32) -> str:
    return fill(clipped(name, 3 * width), width)


def panels(
    count: int, most_across: int, panel_size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` panels in rows of nearly equal length. Sizes are in inches."""
    down = -(-count // most_across)
    across = -(-count // down)
    width, height = panel_size
    figure = Figure(figsize=(width * across, height * down))
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _styles(comparison: Comparison) -> dict[str, dict[str, Any]]:
    return {
        method: {"color": f"C{place % 10}", "marker": _MARKERS[place % len(_MARKERS)]}
        for place, method in enumerate(comparison.methods[:MOST_METHODS])
    }


def _add_legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    handles = [Line2D([], [], linestyle="", **style) for style in styles.values()]
    width, height = figure.get_size_inches()
    figure.set_size_inches(width + 2.4, max(height, 0.25 * len(styles) + 0.5))
    figure.legend(handles, map(wrapped, styles), loc="outside right upper")


def _log_scale(axes: Axes, name: str) -> None:
    """Make an axis logarithmic, with plain numbers, as the page's style turns formulas off."""
    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    widening = max(1, np.sqrt(5 * low / high))  # Leaves room for two ticks.
    axes.set(**{f"{name}lim": (low / widening, high * widening)})
    steps = (1,) if high > 40 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps))
    large = EngFormatter(sep="")
    axis.set_major_formatter(FuncFormatter(lambda x, _: large(x) if x >= 1000 else f"{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def heat_map(comparison: Comparison, measure: str = "target_f1") -> Figure | None:
    if len(comparison.completed) and comparison.completed[measure].isna().all():
        return None
    methods, inputs = comparison.methods[:MOST_METHODS], comparison.inputs[:MOST_INPUTS]
    upright = len(inputs) <= max(len(methods), 8)
    down, across = (methods, inputs) if upright else (inputs, methods)
    figure = Figure(figsize=(3.6 + 0.8 * len(across), 1.7 + 0.36 * max(len(down), 3)))
    axes = figure.subplots()
    values = np.full((len(down), len(across)), np.nan)
    for y, x in np.ndindex(values.shape):
        group = comparison.by_input.get((across[x], down[y]) if upright else (down[y], across[x]))
        if group:
            values[y, x] = group[measure]
            colour = "white" if values[y, x] > 0.6 else "#1d2430"
            text = _cell_text(group, measure)
            axes.text(x, y, text, color=colour, size=8, ha="center", va="center", in_layout=False)
    shades = colormaps["Blues"].with_extremes(bad="#eeeeee")
    edges = np.arange(len(across) + 1) - 0.5, np.arange(len(down) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, vmin=0, vmax=1, cmap=shades, edgecolor="white", lw=0.5)
    axes.set_xticks(range(len(across)), map(wrapped, across), rotation=30, ha="left")
    axes.set_yticks(range(len(down)), [wrapped(name, 48) for name in down])
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    figure.colorbar(mesh, label=MEASURES[measure].heading, aspect=max(8, 1.5 * len(down)))
    return figure


def _cell_text(group: Row, measure: str) -> str:
    if not group["ok"]:
        return outcome(group).replace(" ", "\n")
    part = f" {group['ok']}/{group['total']}" if group["ok"] < group["total"] else ""
    return f"{number(group[measure], '.2f')}{part}\n({group['n_clusters']:,.0f})"


def seed_spread(comparison: Comparison) -> Figure | None:
    scored = comparison.completed.dropna(subset="target_f1")
    cases = list(scored.groupby("input", sort=False))[:MOST_INPUTS]
    if scored.seed.nunique() < 2:
        return None
    styles = _styles(comparison)
    across = min(len(cases), 4)
    figure, grid = panels(len(cases), across, (2.2, 0.9 + 0.17 * len(styles)))
    figure.set_figwidth(figure.get_figwidth() + 2.2)
    for axes, (name, cells) in zip(grid, cases, strict=True):
        for place, (method, style) in enumerate(styles.items()):
            values = np.sort(cells.target_f1[cells.method == method])
            axes.plot(values, np.full(len(values), place), ms=3.5, lw=1, **style)
        first = axes.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        axes.set_yticks(range(len(styles)), [wrapped(m, 40) if first else "" for m in styles])
        axes.set(xlim=(-0.05, 1.05), ylim=(len(styles) - 0.5, -0.5))
        axes.set_title(wrapped(name, 26), size=9)
        axes.grid(axis="y", color="#eeeeee")
    figure.supxlabel("Target F1 of each seed", size=9)
    return figure


def quality_against_time(comparison: Comparison) -> Figure | None:
    """A panel for the ranked methods over all cases, and one for each case."""
    styles = _styles(comparison)
    ranked = [group for group in comparison.by_method if group["rank"]]
    sets = [("All cases, ranked methods", ranked)] if len(comparison.inputs) > 1 else []
    for name in comparison.inputs[:MOST_INPUTS]:
        groups = [comparison.by_input.get((name, method), {}) for method in styles]
        sets.append((name, [g for g in groups if g.get("target_f1") is not None]))
    sets = [(title, groups) for title, groups in sets if groups]
    if not sets:
        return None
    figure, grid = panels(len(sets), 4, (2.3, 2.3) if len(sets) > 2 else (3.6, 3.2))
    for axes, (title, groups) in zip(grid, sets, strict=True):
        for group in (group for group in groups if group["method"] in styles):
            filling = "full" if group.get("rank") or group["ok"] == group["total"] else "none"
            point = max(group["seconds"], 1e-4), group["target_f1"]
            axes.plot(*point, ms=5, fillstyle=filling, **styles[group["method"]])
        axes.set_ylim(-0.05, 1.05)
        axes.set_title(wrapped(title, 26), size=9)
        _log_scale(axes, "x")
    figure.supxlabel("Seconds", size=9)
    figure.supylabel("Target F1", size=9)
    _add_legend(figure, styles)
    return figure


def scaling_curves(comparison: Comparison) -> Figure | None:
    """Time, memory and quality against size. A timeout is drawn as a lower bound."""
    cases = [c for c in comparison.completed.groupby("case", sort=False) if c[1].n.nunique() > 1]
    cases, styles = cases[:MOST_CASES], _styles(comparison)
    if not cases:
        return None
    measures = ["seconds", "peak_rss_mib", "target_f1", "n_clusters"]
    figure = Figure(figsize=(9.6, 2.1 * len(cases) + 0.3))
    grid = figure.subplots(len(cases), len(measures), squeeze=False)
    late = comparison.cells[comparison.cells.status == "timeout"]
    for line, (case, cells) in zip(grid, cases, strict=True):
        for method, style in styles.items():
            means = cells[cells.method == method].groupby("n")[measures].mean()
            for axes, measure in zip(line, measures, strict=True):
                axes.plot(means.index, means[measure], ms=4, lw=1, **style)
            bounds = late[(late.case == case) & (late.method == method)]
            line[0].errorbar(
                bounds.n, bounds.timeout, bounds.timeout / 2, lolims=True, ls="", ms=4, **style
            )
        for axes, measure in zip(line, measures, strict=True):
            axes.set_ylabel(MEASURES[measure].heading)
            if measure == "target_f1":
                axes.set_ylim(-0.05, 1.05)
            elif measure != "n_clusters" or cells.n_clusters.min() > 0:
                _log_scale(axes, "y")
            _log_scale(axes, "x")
        line[0].set_title(wrapped(case), size=9, loc="left", weight="bold")
    figure.supxlabel("Rows", size=9)
    drawn = {method for _, cells in cases for method in cells.method} | set(late.method)
    _add_legend(figure, {method: style for method, style in styles.items() if method in drawn})
    return figure


def paired_differences(differences: list[Row]) -> Figure | None:
    rows = differences[:MOST_METHODS]
    if not rows:
        return None
    figure = Figure(figsize=(7.5, 1.1 + 0.26 * len(rows)))
    axes = figure.subplots()
    axes.axvline(0, color="#999999", lw=0.8)
    for place, row in enumerate(rows):
        if row["resampled"]:
            axes.plot([row["low"], row["high"]], [place, place], color="C0")
        axes.plot(row["target_f1"], place, "o", color="C0", ms=5)
    names = [f"{wrapped(row['method'], 48)} ({row['pairs']} pairs)" for row in rows]
    axes.set_yticks(range(len(rows)), names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(f"Target F1 minus that of {wrapped(rows[0]['reference'])}")
    return figure

"""The figures of an analysis."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from stratascan.analysis.preparation.plan import Column
from stratascan.analysis.result import Analysis
from stratascan.core.arrays import BACKGROUND, Floats, Ints
from stratascan.core.text import clipped

MOST_CLUSTERS = 40
MOST_COLUMNS = 60
_MOST_PANELS = 6
_LONGEST_NAME = 24
_DRAWN_ROWS = 15_000
_FEWEST_DRAWN = 200
_TAB20 = colormaps["tab20"]
_PALETTE = [to_hex(_TAB20(n)) for n in (*range(0, 20, 2), *range(1, 20, 2)) if n not in (14, 15)]


def colour(label: int) -> str:
    return "#c4c8cf" if label == BACKGROUND else _PALETTE[label % len(_PALETTE)]


def heat_map(analysis: Analysis) -> Figure:
    """Each cluster's median in each column, between the column's low and high values."""
    clusters, shown = analysis.clusters, _largest(analysis)
    low, high = _limits(analysis)
    scaled = ((clusters.levels - low) / (high - low))[shown]
    columns = np.sort(np.argsort(-np.ptp(scaled, axis=0))[:MOST_COLUMNS])
    size = (min(11, 3.2 + 0.42 * len(columns)), 1.4 + 0.22 * max(len(shown), 3))
    figure = Figure(figsize=size)
    axes = figure.subplots()
    image = axes.imshow(scaled[:, columns], vmin=0, vmax=1, aspect="auto", cmap="viridis")
    names = [clipped(analysis.preparation.names[column], _LONGEST_NAME) for column in columns]
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
    rows = zip(clusters.labels[shown], clusters.sizes[shown], strict=True)
    axes.set_yticks(
        range(len(shown)), [f"{n if n >= 0 else 'background'}  ({size:,})" for n, size in rows]
    )
    axes.set_ylabel("cluster (rows)")
    figure.colorbar(image, shrink=min(1, 1.6 / size[1]), aspect=10).set_ticks(
        [0, 1], labels=["low", "high"]
    )
    return figure


def scatter_plots(analysis: Analysis) -> Figure | None:
    """The rows by cluster, on the pairs of columns that best separate the clusters."""
    clusters, columns = analysis.clusters, analysis.preparation.columns
    shown = [index for index in _largest(analysis) if clusters.labels[index] != BACKGROUND]
    low, high = _limits(analysis)
    pairs = _telling_pairs((clusters.levels / (high - low))[shown])
    if not pairs:
        return None
    rows = _drawn_rows(analysis)
    palette = np.array([*map(colour, range(clusters.labels.max() + 1)), colour(BACKGROUND)])
    labels = analysis.clustering.cluster[rows]
    across = min(3, len(pairs))
    down, side = -(-len(pairs) // across), 3.4 if across > 1 else 5.5
    figure = _with_margins(side * across, side * down, wspace=0.33, hspace=0.22)
    shades = palette[labels]
    drawn = {shade: analysis.prepared[rows[shades == shade]] for shade in dict.fromkeys(shades)}
    for place, (x, y) in enumerate(pairs, 1):
        axes = figure.add_subplot(down, across, place)
        for shade, points in drawn.items():  # One colour at a time draws far faster.
            size = 1.6 if len(points) > 1000 else 3
            axes.plot(points[:, x], points[:, y], ".", color=shade, ms=size, mew=0)
        for index in _uncrowded(shown, (clusters.levels / (high - low))[:, [x, y]]):
            axes.annotate(
                str(clusters.labels[index]),
                (clusters.levels[index, x], clusters.levels[index, y]),
                xytext=(4, 4),
                textcoords="offset points",
                weight="bold",
                path_effects=[withStroke(linewidth=2, foreground="white")],
            )
        margin = 0.08 * (high - low)
        axes.set(xlim=(low[x] - margin[x], high[x] + margin[x]))
        axes.set(ylim=(low[y] - margin[y], high[y] + margin[y]))
        _label_in_own_units(axes.xaxis, columns[x])
        _label_in_own_units(axes.yaxis, columns[y])
    return figure


def density_profile(analysis: Analysis) -> Figure | None:
    """How the rows of each stratum, and of each cluster, spread over the densities."""
    estimator = analysis.clustering.estimator
    if analysis.settings.model or not hasattr(estimator, "log_density_"):
        return None
    density = estimator.log_density_ / np.log(10)
    (strata, names), finite = estimator.stratification_, np.isfinite(density)
    labels = analysis.clustering.cluster[analysis.clustering.complete]
    if not finite.any():
        return None
    figure = _with_margins(10, 3.6, wspace=0.05)
    profile, spread = figure.subplots(1, 2, sharey=True)
    edges = np.histogram_bin_edges(density[finite], 60)
    shades = colormaps["cividis"](np.linspace(0, 0.9, len(names)))
    for stratum, (name, shade) in enumerate(zip(names, shades, strict=True)):
        counts = np.histogram(density[finite & (strata == stratum)], edges)[0]
        profile.stairs(
            counts, edges, orientation="horizontal", fill=True, alpha=0.6, color=shade, label=name
        )
    profile.set(xlabel="rows", ylabel="log10 density, relative to the typical row")
    profile.legend(title="stratum", loc="lower right")
    shown = analysis.clusters.labels[_largest(analysis, len(_PALETTE))]
    for place, label in enumerate(shown):
        if len(values := density[finite & (labels == label)]):
            low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
            spread.plot([place, place], [low, high], color=colour(label), linewidth=5)
            spread.plot(place, middle, "_", color="black")
    spread.set_xticks(range(len(shown)), [str(n) if n >= 0 else "bg" for n in shown])
    spread.set(xlabel="cluster (median, and 5th to 95th percentile)", xlim=(-1, len(shown)))
    return figure


def spade_tree(analysis: Analysis) -> Figure | None:
    result: Any = getattr(analysis.clustering.estimator, "result_", None)
    if not hasattr(result, "plot_tree"):
        return None
    figure = Figure(figsize=(8, 6.5))
    result.plot_tree(ax=figure.subplots())
    return figure


def _with_margins(width: float, height: float, **gaps: float) -> Figure:
    """Fixed margins, in inches: automatic layout takes longer than the drawing."""
    figure = Figure(figsize=(width, height), layout="none")  # type: ignore[arg-type]
    figure.subplots_adjust(0.95 / width, 0.5 / height, 1 - 0.25 / width, 1 - 0.1 / height, **gaps)
    return figure


def _largest(analysis: Analysis, most: int = MOST_CLUSTERS) -> Ints:
    """The places of the largest populations, the background among them, in their own order."""
    return np.sort(np.argsort(-analysis.clusters.sizes, kind="stable")[:most])


def _limits(analysis: Analysis) -> tuple[Floats, Floats]:
    """For each column, a range that holds nearly all rows and every cluster's median."""
    rows = np.flatnonzero(analysis.clustering.complete)
    sample = analysis.prepared[rows[:: len(rows) // _DRAWN_ROWS + 1]]
    low, high = np.quantile(sample, [0.005, 0.995], axis=0)
    low = np.minimum(low, analysis.clusters.levels.min(axis=0))
    high = np.maximum(high, analysis.clusters.levels.max(axis=0))
    return low, np.where(high > low, high, low + np.maximum(1, np.abs(low)))


def _telling_pairs(levels: Floats) -> list[tuple[int, int]]:
    """Pairs of columns, each chosen to part the clusters that the earlier ones left together."""
    gaps = np.minimum(np.abs(levels[:, None] - levels[None]), 0.4) ** 2
    gaps = gaps.reshape(-1, levels.shape[1])
    columns = np.sort(np.argsort(-gaps.sum(axis=0), kind="stable")[:20]).tolist()
    candidates = list(combinations(columns, 2))
    parted = np.zeros(len(gaps))
    pairs: list[tuple[int, int]] = []
    while candidates and len(pairs) < _MOST_PANELS:
        apart = np.array([gaps[:, x] + gaps[:, y] for x, y in candidates])
        used = [sum(column in pair for pair in pairs for column in new) for new in candidates]
        best = int(np.lexsort((-np.maximum(apart, parted).sum(axis=1), used))[0])
        parted = np.maximum(parted, apart[best])
        pairs.append(candidates.pop(best))
    return pairs


def _uncrowded(shown: list[int], places: Floats) -> list[int]:
    """The clusters whose number would not be written over an earlier one."""
    kept: list[int] = []
    for index in shown:
        if np.all(np.abs(places[kept] - places[index]).max(axis=1) > 0.06):
            kept.append(index)
    return kept


def _drawn_rows(analysis: Analysis) -> Ints:
    """A sample in which small clusters still show, with the background first."""
    labels = analysis.clustering.cluster
    sizes = np.bincount(labels + 1)[labels + 1]
    fewest = min(_FEWEST_DRAWN, _DRAWN_ROWS / len(analysis.clusters.labels))
    chance = np.maximum(_DRAWN_ROWS / len(labels), fewest / sizes)
    drawn = np.random.default_rng(0).random(len(labels)) < chance
    rows = np.flatnonzero(drawn & analysis.clustering.complete)
    return rows[np.argsort(labels[rows], kind="stable")]


def _label_in_own_units(axis: Axis, column: Column) -> None:
    axis.set_label_text(clipped(column.name, _LONGEST_NAME))
    if column == Column(column.name):
        return
    low, high = axis.get_view_interval()
    first, last = column.restore(np.array([low, high]))
    ticks = np.array(MaxNLocator(5).tick_values(first, last))
    if column.log or column.cofactor:
        decades = 10.0 ** np.arange(-30, 31)
        decades = decades[decades > 1.5 * (column.cofactor or 0)]
        marks = decades if column.log else np.concatenate([-decades, [0], decades])
        marks = marks[(first <= marks) & (marks <= last)]
        ticks = marks[:: len(marks) // 7 + 1] if len(marks) > 1 else ticks
    ticks = ticks[(first <= ticks) & (ticks <= last)]
    axis.set_ticks(column.transform(ticks), [f"{tick:,.10g}" for tick in ticks])

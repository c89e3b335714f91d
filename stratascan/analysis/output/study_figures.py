"""The figures of a study: its samples, its conditions, and its batches."""

from collections import defaultdict

import numpy as np

from stratascan.analysis.output.drawing import (
    Drawing,
    Plot,
    around,
    grid,
    legend,
    round_numbers,
    round_ticks,
    text_width,
)
from stratascan.analysis.output.figures import (
    DRAWN_ROWS,
    LONGEST_NAME,
    MOST_CLUSTERS,
    colour,
    column_labels,
    limits,
    row_label,
)
from stratascan.analysis.output.scatter import draw_mixed, own_ticks, principal_axes
from stratascan.analysis.result import Analysis
from stratascan.analysis.study.comparison import DISCOVERY
from stratascan.analysis.study.tally import Tally
from stratascan.core.arrays import Floats, Ints
from stratascan.core.text import clipped_apart
from stratascan.neighbors.ordering import spread_over

MOST_PANELS = 20
_MOST_SAMPLES_NAMED = 60
_MOST_BATCHES_NAMED = 10
_MOVED_COLUMNS = 4
_PAGE_WIDTH = 1050


def composition(analysis: Analysis) -> Drawing | None:
    """A bar for each sample, divided among the populations."""
    tally, samples = analysis.tally, analysis.study.samples
    if len(samples) < 2:
        return None
    conditions = [None, *analysis.study.levels("condition")]
    order = np.argsort([conditions.index(sample.condition) for sample in samples], kind="stable")
    shown = _commonest(tally, MOST_CLUSTERS)
    lines = max(min(len(samples), _MOST_SAMPLES_NAMED), 0.9 * min(len(shown), 20))
    plot = Plot(640, 22 * lines, [0, 1], [len(samples) - 0.5, -0.5])
    edges = (np.arange(len(samples) + 1) - 0.5).repeat(2)[1:-1]
    ends = np.cumsum([np.zeros(len(samples)), *tally.shares[np.ix_(order, shown)].T], axis=0)
    for label, start, end in zip(tally.labels[shown], ends, ends[1:], strict=False):
        plot.area(np.r_[start, end[::-1]].repeat(2), np.r_[edges, edges[::-1]], colour(label))
    names = []
    if len(samples) <= _MOST_SAMPLES_NAMED:
        for edge in edges[1:-1:2]:
            plot.line([0, 1], edge, "white", 3)
        parts = [
            clipped_apart([getattr(samples[row], fact) or "" for row in order], LONGEST_NAME)
            for fact in ("name", "condition")
        ]
        names = [", ".join(filter(None, own)) for own in zip(*parts, strict=True)]
    plot.x_axis("", round_ticks(plot.xs, ".0%"))
    plot.y_axis("sample", dict(enumerate(names)))
    entries = [(row_label(analysis, label), colour(label)) for label in tally.labels[shown]]
    return grid([plot, legend(entries, 20)], 2)


def abundance_plots(analysis: Analysis) -> Drawing | None:
    """For each population, its share of each sample, by condition."""
    tally, conditions = analysis.tally, analysis.study.levels("condition")
    if not tally.contrasts:
        return None
    least_p = np.fmin.reduce([contrast.p_adjusted for contrast in tally.contrasts])
    shown = _commonest(tally, MOST_PANELS, least_p < DISCOVERY)
    names = clipped_apart(conditions, 16)
    width, plots = min(75 + 35 * len(names), _PAGE_WIDTH - 70), []
    slanted = max(map(text_width, names)) > width / (len(names) + 0.2)
    for place in shown:
        shares = tally.shares[:, place]
        plot = Plot(width, 150, [-0.6, len(names) - 0.4], [0, 1.1 * float(shares.max()) or 0.01])
        _draw_shares(plot, tally, shares)
        plot.x_axis("", dict(enumerate(names)), slanted=slanted)
        plot.y_axis("", {tick: f"{100 * tick:.3g}%" for tick in round_numbers(plot.ys, most=4)})
        test = "" if np.isnan(least_p[place]) else f"adjusted p = {least_p[place]:.2g}"
        weight = "bold" if least_p[place] < DISCOVERY else "normal"
        plot.title(row_label(analysis, tally.labels[place]), test, font_weight=weight)
        plots.append(plot)
    across = min(len(shown), _PAGE_WIDTH // (width + 65))
    return _with_batches(grid(plots, across), analysis.study.levels("batch"))


def _draw_shares(plot: Plot, tally: Tally, shares: Floats) -> None:
    """A dot for each sample, a bar at each median, and a line through each subject's samples."""
    samples, conditions = tally.study.samples, tally.study.levels("condition")
    batches = tally.study.levels("batch") or [""]
    places = np.array([conditions.index(sample.condition or "") for sample in samples])
    across = places + 0.4 * (np.arange(len(samples)) * 0.618 % 1 - 0.5)
    subjects = defaultdict(list)
    for row in np.argsort(places):
        subjects[samples[row].subject].append(row)
    for rows in subjects.values() if len(subjects) > 1 else ():
        plot.line(across[rows], shares[rows], "#d5d9e0", 1.2)
    for sample, x, share in zip(samples, across, shares, strict=True):
        plot.dots(x, share, colour(batches.index(sample.batch or "")), 6)
    for place in range(len(conditions)):
        plot.line([place - 0.3, place + 0.3], np.median(shares[places == place]), width=2)


def alignment_plots(analysis: Analysis) -> Drawing | None:
    """Before and after: the batches on two principal axes, and in the columns that moved most."""
    if not analysis.is_aligned:
        return None
    rows = np.flatnonzero(analysis.clustering.labelled)
    rows = rows[spread_over(len(rows), 4 * DRAWN_ROWS)]
    of_file = [analysis.inputs.batches.of_file[file] for file in analysis.tables]
    names = analysis.study.levels("batch") or list(dict.fromkeys(of_file))
    batches = np.array(list(map(names.index, of_file)))[analysis.file_of_row[rows]]
    low, high = limits(analysis)
    before, after = analysis.unaligned(rows), analysis.prepared[rows]
    columns = np.argsort(-np.abs(after - before).mean(axis=0))[:_MOVED_COLUMNS]
    some, margin = spread_over(len(rows), DRAWN_ROWS // 2), high - low
    ends = np.quantile(before, [0.005, 0.995], axis=0).clip(low - margin, high + margin)
    low, high = np.minimum(low, ends[0]), np.maximum(high, ends[1])
    typical = after[some].clip(low, high)
    plane = principal_axes(typical - typical.mean(axis=0), 2)[:, [0, -1]]  # One may serve as both.
    flat = np.stack([before[some], after[some]]).clip(low - margin, high + margin) @ plane
    plots = []
    for moment, values, points in zip(("before", "after"), (before, after), flat, strict=True):
        plots.append(plot := Plot(280, 250, around(flat[..., 0]), around(flat[..., 1])))
        draw_mixed(plot, points, batches[some])
        plot.x_axis("principal axes", {})
        plot.y_axis(moment, {})
        for column in columns:
            plots.append(plot := _densities(values[:, column], batches, low[column], high[column]))
            ticks = own_ticks(analysis.preparation.columns[column], plot.xs)
            plot.x_axis(column_labels(analysis)[column], ticks, slanted=True)
    return _with_batches(grid(plots, 1 + len(columns)), names)


def _densities(values: Floats, batches: Ints, low: float, high: float) -> Plot:
    """The square root of the density, so that a pile at zero does not flatten the rest."""
    from scipy.ndimage import gaussian_filter1d

    edges = np.linspace(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, 100)
    present, sizes = np.unique(batches, return_counts=True)
    counts = np.array([np.histogram(values[batches == batch], edges)[0] for batch in present])
    curves = np.sqrt(gaussian_filter1d(counts / sizes[:, None], 1.2))
    plot = Plot(160, 250, edges[[0, -1]], [0, 1.05 * curves.max() or 1])
    for batch, curve in zip(present, curves, strict=True):
        plot.line((edges[1:] + edges[:-1]) / 2, curve, colour(batch))
    return plot


def _with_batches(drawing: Drawing, names: list[str]) -> Drawing:
    if not 1 < len(names) <= _MOST_BATCHES_NAMED:
        return drawing
    texts = [f"batch {name}" for name in clipped_apart(names, 16)]
    entries = [(text, colour(number)) for number, text in enumerate(texts)]
    return grid([legend(entries, -(-len(names) // 5)), drawing], 1)


def _commonest(tally: Tally, most: int, first: Ints | bool = False) -> Ints:
    """The places of at most so many populations that have rows, in their own order."""
    shares = tally.shares.mean(axis=0)
    ranked = np.argsort(-shares - first, kind="stable")[:most]
    return np.sort(ranked[shares[ranked] > 0])

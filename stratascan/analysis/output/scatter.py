"""The rows by cluster: on pairs of columns, on a map, or on the axes that part an embedding."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from stratascan.analysis.output.drawing import Drawing, Plot, Ticks, around, grid, round_numbers
from stratascan.analysis.output.figures import (
    DRAWN_ROWS,
    colour,
    column_labels,
    largest,
    limits,
)
from stratascan.analysis.preparation.columns import Column, off_the_map
from stratascan.analysis.result import Analysis
from stratascan.core.arrays import BACKGROUND, Floats, Ints

_MOST_PANELS = 6
_FEWEST_DRAWN = 200
_MAP_SIZE = np.array([900, 560])
_LAYERS = 12


def scatter_plots(analysis: Analysis) -> Drawing | None:
    """On the pairs of columns that best separate the clusters."""
    preparation = analysis.preparation
    if preparation.embedding:
        return None
    others = off_the_map(preparation.places, len(preparation.columns))
    low, high = limits(analysis)
    levels = np.nan_to_num(analysis.clusters.levels / (high - low))[_numbered(analysis)]
    pairs = [[others[x], others[y]] for x, y in _telling_pairs(levels[:, others])] if others else []
    if not pairs:
        return None
    (across, side), plots, names = _layout(len(pairs)), [], column_labels(analysis)
    rows, margin = drawn_rows(analysis), 0.08 * (high - low)
    ends = np.column_stack([low - margin, high + margin])
    for x, y in pairs:
        plots.append(plot := Plot(side, side, ends[x], ends[y]))
        edges = (low - 0.8 * margin)[[x, y]], (high + 0.8 * margin)[[x, y]]
        points, centres = _known(analysis, rows, x, y), analysis.clusters.levels[:, [x, y]]
        draw_clusters(plot, analysis, rows, points.clip(*edges), centres.clip(*edges))
        plot.x_axis(names[x], own_ticks(preparation.columns[x], plot.xs))
        plot.y_axis(names[y], own_ticks(preparation.columns[y], plot.ys))
    return grid(plots, across)


def place_map(analysis: Analysis) -> Drawing | None:
    """Longitude across, cut where no row lies, and at true proportions in the middle."""
    if not analysis.preparation.places:
        return None
    place, rows = analysis.preparation.places[0], drawn_rows(analysis)
    x, y = place.longitude, place.latitude
    points, centres = _known(analysis, rows, x, y), analysis.clusters.levels[:, [x, y]]
    if not len(known := points[np.isfinite(points).all(axis=1)]):
        return None
    west = 0 if known[:, 0].max() > 180 else -180  # The file's own convention.
    east = np.sort(known[:, 0] % 360)
    gaps = np.diff(east, append=east[0] + 360)
    # The widest gap, but a map of the whole world keeps near its usual edge.
    cuts = (east + gaps / 2)[gaps > (180 if gaps.max() > 180 else 5)]
    cut = cuts[np.abs(cuts - 180).argmin()] if len(cuts) else -180
    for array in (points, centres):
        array[:, 0] = (array[:, 0] - cut) % 360 + cut
    middle = np.radians(np.minimum(80, abs(known[:, 1].min() + known[:, 1].max()) / 2))
    ends, shape = np.array(list(map(around, points.T))), _MAP_SIZE / (np.cos(middle), 1)
    reach = shape * np.max(np.ptp(ends, axis=1) / shape) / 2
    plot = Plot(*_MAP_SIZE, *(ends.mean(axis=1)[:, None] + np.outer(reach, [-1, 1])))
    draw_clusters(plot, analysis, rows, points, centres)
    meridians = round_numbers(plot.xs, most=8, steps=[1, 2, 3, 6, 10])
    parallels = round_numbers(plot.ys.clip(-90, 90), most=8)
    names = column_labels(analysis)
    plot.x_axis(names[x], {tick: f"{(tick - west) % 360 + west:.7g}°" for tick in meridians})
    plot.y_axis(names[y], {tick: f"{tick:.7g}°" for tick in parallels})
    return plot


def embedding_plots(analysis: Analysis) -> Drawing | None:
    """On the principal axes of the clusters' centres, and after those, of the rows."""
    rows = drawn_rows(analysis) if analysis.preparation.embedding else np.empty(0, int)
    if len(rows) < 2 or len(analysis.preparation.columns) < 2:
        return None
    points, shown = analysis.prepared[rows], _numbered(analysis)
    mean = points.mean(axis=0)
    points, centres = points - mean, np.nan_to_num(analysis.clusters.levels - mean)
    some = points[:: len(points) // 1000 + 1]
    between = centres[shown] - centres[shown].sum(axis=0) / max(1, len(shown))
    stacked = np.vstack([between, 0.03 * some / np.sqrt(len(some))])
    count = 2 * min(len(shown) // 4 + 1, _MOST_PANELS, min(stacked.shape) // 2)
    directions = principal_axes(stacked, count)
    points, centres = points @ directions, centres @ directions
    (across, side), plots = _layout(count // 2), []
    for x in range(0, count, 2):
        plots.append(plot := Plot(side, side, around(points[:, x]), around(points[:, x + 1])))
        draw_clusters(plot, analysis, rows, points[:, x : x + 2], centres[:, x : x + 2])
        plot.x_axis(f"axis {x + 1}", {})
        plot.y_axis(f"axis {x + 2}", {})
    return grid(plots, across)


def principal_axes(centred: Floats, count: int) -> Floats:
    """At most ``count`` directions, as columns."""
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(centred, count, random_state=0)[2].T


def _layout(count: int) -> tuple[int, int]:
    """How many square plots stand side by side, and their size."""
    across = 2 if count == 4 else min(3, count)
    return across, (540, 400, 270)[across - 1]


def draw_clusters(
    plot: Plot,
    analysis: Analysis,
    rows: Ints,
    points: Floats,
    centres: Floats,
    caption: Callable[[int], str] = str,
) -> None:
    """Each cluster's number stands beside its centre, unless it would cover an earlier one."""
    labels = analysis.clusters.labels
    _draw_groups(plot, points, analysis.clustering.cluster[rows])
    spans = np.ptp([plot.xs, plot.ys], axis=1)
    kept: list[int] = []
    for index in _numbered(analysis):
        apart = np.abs((centres[kept] - centres[index]) / spans).max(axis=1)
        if np.isfinite(centres[index]).all() and np.all(apart > 0.06):
            kept.append(index)
            x, y = centres[index] + (0, 10 * spans[1] / plot.height)
            plot.caption(x, y, caption(labels[index]), font_weight="bold")


def draw_mixed(plot: Plot, points: Floats, groups: Ints) -> None:
    """In random layers, so that no group hides another."""
    for layer in np.array_split(np.random.default_rng(0).permutation(len(points)), _LAYERS):
        _draw_groups(plot, points[layer], groups[layer], 2)


def _draw_groups(plot: Plot, points: Floats, groups: Ints, size: float | None = None) -> None:
    """The colour of the first point lies lowest. By default, a rarer colour has larger dots."""
    palette = [*map(colour, range(groups.max(initial=0) + 1)), colour(BACKGROUND)]
    colours, of_group = np.unique(palette, return_inverse=True)
    shades = of_group[groups]
    for shade in dict.fromkeys(shades.tolist()):
        x, y = points[shades == shade].T
        plot.dots(x, y, colours[shade], size or (1.5 if len(x) > 1000 else 2.5))


def _numbered(analysis: Analysis) -> list[int]:
    return [index for index in largest(analysis) if analysis.clusters.labels[index] != BACKGROUND]


def _known(analysis: Analysis, rows: Ints, x: int, y: int) -> Floats:
    """Two columns, without the stand-ins for missing values."""
    cells = rows[:, None], np.array([x, y])
    return np.where(np.isfinite(analysis.measured[cells]), analysis.prepared[cells], np.nan)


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


def drawn_rows(analysis: Analysis) -> Ints:
    """A sample in which small clusters still show, with the background first."""
    labels = analysis.clustering.cluster
    sizes = np.bincount(labels + 1)[labels + 1]
    fewest = min(_FEWEST_DRAWN, DRAWN_ROWS / len(analysis.clusters.labels))
    chance = np.maximum(DRAWN_ROWS / len(labels), fewest / sizes)
    drawn = np.random.default_rng(0).random(len(labels)) < chance
    rows = np.flatnonzero(drawn & analysis.clustering.labelled)
    return rows[np.argsort(labels[rows], kind="stable")]


def own_ticks(column: Column, ends: Floats) -> Ticks:
    """In the column's units, for an axis that runs between ``ends`` on the clustered scale."""
    first, last = column.restore(ends)
    ticks = round_numbers(np.array([first, last]))
    if column.log or column.cofactor:
        decades = 10.0 ** np.arange(-30, 31)
        decades = decades[decades > 1.5 * (column.cofactor or 0)]
        marks = decades if column.log else np.concatenate([-decades, [0], decades])
        marks = marks[(first <= marks) & (marks <= last)]
        even = column.restore(np.linspace(ends[0], ends[1], 6)[1:-1])
        rounded = np.unique([float(f"{value:.{1 + (last < 5 * first)}g}") for value in even])
        ticks = marks[:: len(marks) // 7 + 1] if len(marks) > 1 else rounded
    ticks = ticks[(first <= ticks) & (ticks <= last)]
    labels = [f"{tick:,.14g}" for tick in ticks]
    return dict(zip(column.transform(ticks), labels, strict=True))

"""Sweeps: the points of a method's grid as one method, tuned with the truth and without it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stratascan.core.terminal import printable
from stratascan.report import figures
from stratascan.report.comparison import TUNED, Comparison, Row, number
from stratascan.report.formats import Table
from stratascan.report.tables import best_places

_MOST_TICKS = 8
_LEVELS: dict[str, Any] = {
    "others": {"color": "k", "ls": "--", "lw": 0.8},
    "truth": {"color": "C3", "ls": ":", "lw": 0.8},
}


@dataclass(frozen=True)
class Sweep:
    """The frames have a row for each case and a column for each point of the grid."""

    settings: dict[str, dict[str, Any]]
    scores: pd.DataFrame  # Means over sizes and seeds.
    completed: pd.DataFrame  # Numbers of cells; NaN where the point does not run on the case.
    weights: pd.Series  # Every suite weighs the same, and a case without a score nothing.
    inputs: pd.Series  # Equal for cases that share their fits, and so their data.

    @classmethod
    def of(cls, rows: list[Row], score: str) -> Sweep:
        cells = pd.DataFrame(rows, columns=["case", "method", "status", "suite", "key", score])
        cells = cells.astype({score: float}).assign(ok=cells.status == "ok")
        settings = {row["method"]: row["setting"] for row in rows}
        pairs, cases = cells.groupby(["case", "method"]), cells.groupby("case")
        scores, completed = (
            values.unstack()[list(settings)] for values in (pairs[score].mean(), pairs.ok.sum())
        )
        scored = scores.notna().any(axis=1)
        sizes = scored.groupby(cases.suite.first().fillna("")).transform("sum")
        return cls(settings, scores, completed, scored / sizes.clip(lower=1), cases.key.min())

    def means(self) -> pd.Series:
        """Of each point, over the cases in which it has a score."""
        weighted = self.scores.mul(self.weights, axis=0).sum()
        return weighted / self.scores.notna().mul(self.weights, axis=0).sum()

    def whole(self) -> pd.Series:
        """Whether each point completed as many cells as any did, in every case."""
        return self.completed.eq(self.completed.max(axis=1), axis=0).all()

    def choices(self) -> dict[str, dict[str, str]]:
        """For each way of tuning, each case's point: the best of those that completed most."""
        chosen = {"truth": self._best(self.completed, self.scores)}
        if self.inputs[self.weights > 0].nunique() > 1:
            parts = self.completed, self.scores.mul(self.weights, axis=0)
            others = (part.sum() - part.groupby(self.inputs).transform("sum") for part in parts)
            chosen = {"others": self._best(*others)} | chosen
        return chosen

    def _best(self, completed: pd.DataFrame, scores: pd.DataFrame) -> dict[str, str]:
        completed = completed.where(self.completed.notna())
        # Rounded, or the error of subtracting a case's own score would break ties.
        scores = scores.round(10).fillna(-np.inf).clip(lower=-1e9)
        return scores.where(completed.eq(completed.max(axis=1), axis=0)).idxmax(axis=1).to_dict()


def _grouped(rows: list[Row]) -> list[list[Row]]:
    """The rows of each sweep of which more than one point is there."""
    groups = defaultdict(list)
    for row in rows:
        if row["sweep"]:
            groups[row["sweep"], row["told"]].append(row)
    return [group for group in groups.values() if len({row["method"] for row in group}) > 1]


def with_tuned_rows(rows: list[Row], score: str) -> list[Row]:
    """The rows, with a copy of each chosen cell before those of its sweep, under the sweep's id."""
    tuned: dict[str, list[Row]] = {}
    for group in _grouped(rows):
        copies = [
            row | {"method": row["sweep"], "sweep": None, "tuned": way}
            for way, points in Sweep.of(group, score).choices().items()
            for row in group
            if points[row["case"]] == row["method"]
        ]
        tuned |= {row["method"]: copies for row in group}
    merged = []
    for row in rows:
        if (waiting := tuned.get(row["method"])) is None:
            merged.append(row | {"sweep": None} if row["sweep"] else row)
        else:
            merged += [*waiting, row]
            waiting.clear()
    return merged


def _setting_text(setting: dict[str, Any]) -> str:
    return printable(", ".join(f"{name}={value}" for name, value in setting.items()))


def _mean_note(comparison: Comparison) -> str:
    return "mean of suites" if comparison.cells.suite.notna().any() else "mean over cases"


def sweeps_table(fitted: Comparison) -> Table:
    rows: list[list[str]] = []
    records, best = [], set()
    for group in _grouped(fitted.rows):
        sweep, name = Sweep.of(group, fitted.score), group[0]["sweep"]
        means, whole = sweep.means(), sweep.whole()
        best |= {(len(rows) + place, 3) for place in best_places(means.where(whole), ".3f")}
        for point, setting in sweep.settings.items():
            text, cells = _setting_text(setting), int(sweep.completed[point].sum())
            rows.append([name, text, str(cells), number(means[point], ".3f")])
            records.append({"method": name, "setting": text, "ok": cells, "mean": means[point]})
    caption = (
        f"Each setting of each sweep: {_mean_note(fitted)}. The best of those that completed every "
        "case is bold; it is chosen with the truth."
    )
    header = ["Method", "Setting", "Completed", fitted.heading]
    return Table(caption, header, rows, 2, records, best)


def settings_table(compared: Comparison) -> Table:
    tuned = (row for row in compared.rows if row["tuned"] and row["status"] == "ok")
    chosen = {(row["method"], row["case"]): _setting_text(row["setting"]) for row in tuned}
    rows = [[*pair, setting] for pair, setting in chosen.items()]
    rows.sort(key=lambda row: compared.methods.index(row[0]))
    records = [dict(zip(("method", "case", "setting"), row, strict=True)) for row in rows]
    caption = "The setting that each tuned row uses in each case."
    return Table(caption, ["Method", "Case", "Setting"], rows, 3, records)


def sweep_curves(fitted: Comparison, compared: Comparison, width: float) -> Figure | None:
    """A panel for each parameter of each sweep, with the others held at the best setting."""
    panels = []
    for group in _grouped(fitted.rows):
        sweep = Sweep.of(group, fitted.score)
        means = sweep.means()
        if means.notna().any():
            best = means.where(sweep.whole() | ~sweep.whole().any()).fillna(-np.inf).idxmax()
            panels += [(group[0], sweep, best, parameter) for parameter in sweep.settings[best]]
    if not (panels := panels[: figures.MOST_CASES]):
        return None
    figure, grid = figures.panels(len(panels), width, 2.2, 1.9)
    legend: dict[str, Any] = {
        "One case": {"color": "#c4c9d2", "lw": 0.6},
        _mean_note(fitted).capitalize(): {"color": "C0", "marker": "o", "ms": 3, "lw": 1.2},
        "Best setting, chosen with the truth": {"color": "C3", "marker": "*", "ms": 9, "ls": ""},
    }
    for axes, (first, sweep, best, parameter) in zip(grid, panels, strict=True):
        _draw_slice(axes, sweep, best, parameter, list(legend.values()))
        held = {name: value for name, value in sweep.settings[best].items() if name != parameter}
        axes.set_title(
            figures.wrapped(", ".join(filter(None, [first["sweep"], _setting_text(held)])))
        )
        axes.set(xlabel=figures.wrapped(printable(parameter)), ylabel=fitted.heading)
        for way, style in _LEVELS.items():
            rows = [r for r in compared.rows if (r["tuned"], r["id"]) == (way, first["sweep"])]
            if rows:
                axes.axhline(Sweep.of(rows, fitted.score).means().iloc[0], **style)
    legend |= {
        TUNED[way].capitalize(): style
        for way, style in _LEVELS.items()
        if (compared.cells.tuned == way).any()
    }
    figures.add_legend(figure, {name: Line2D([], [], **style) for name, style in legend.items()})
    return figure


def _draw_slice(axes: Axes, sweep: Sweep, best: str, parameter: str, styles: list[Any]) -> None:
    held = sweep.settings[best] | {parameter: None}
    values = {
        point: setting[parameter]
        for point, setting in sweep.settings.items()
        if parameter in setting and setting | {parameter: None} == held
    }
    is_numeric = all(
        type(value) in (int, float) and np.isfinite(value) for value in values.values()
    )
    places = pd.Series(values if is_numeric else {point: i for i, point in enumerate(values)})
    places = places.sort_values()
    case_style, mean_style, best_style = styles
    means, partial = sweep.means()[places.index], ~sweep.whole()[places.index]
    axes.plot(places, sweep.scores[places.index][: figures.MOST_INPUTS].T, **case_style)
    axes.plot(places, means, **mean_style)
    axes.plot(places[partial], means[partial], **mean_style | {"ls": "", "mfc": "white"})
    axes.plot(places[best], means[best], **best_style)
    if is_numeric and 0 < 10 * places.min() <= places.max():
        figures.log_scale(axes, "x")
    elif not is_numeric or len(places) <= _MOST_TICKS:
        names = [figures.wrapped(printable(str(values[point])), 10) for point in places.index]
        axes.set_xticks(places, names)

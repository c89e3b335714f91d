"""Our results beside the article's.

published.csv holds the figures recorded in the repository VEK239/StrataSCAN, under our names.
"""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from statistics import fmean

import numpy as np
import pyarrow.csv
from matplotlib.figure import Figure

from stratascan.core.text import counted
from stratascan.report.comparison import MEASURES, QUALITY, Comparison, Row, describe
from stratascan.report.formats import Table
from stratascan.report.tables import completion, matrix_table
from stratascan.runner.results import mean_text

DEFAULT, ARTICLE = "StrataSCAN", "StrataSCAN-article"
_OURS = {"reproduced": ARTICLE, "default": DEFAULT, "fine": "StrataSCAN-fine"}


@cache
def published_figures() -> list[Row]:
    with files("stratascan.report").joinpath("published.csv").open("rb") as file:
        return pyarrow.csv.read_csv(file).to_pylist()


def _published(group: Row, method: str | None = None) -> Row:
    """The article's row for a group's input, and for its method unless another is named."""
    for row in published_figures() if group else ():
        same = (row["case"], row["method"]) == (group["case"], method or group["method"])
        if same and group["n"] in (row["n"], None):  # An absent file has no size.
            return row
    return {}


def _text(row: Row, measure: str) -> str:
    if row.get("status", "ok") != "ok":
        return row["status"].replace("_", " ")
    return "" if row.get(measure) is None else format(row[measure], MEASURES[measure].format)


def _groups(comparison: Comparison, method: str) -> list[Row]:
    return [comparison.by_input.get((name, method), {}) for name in comparison.inputs]


def side_by_side(comparison: Comparison, measures: tuple[str, ...], statistic: str) -> Table:
    """For each input: the published figure, our reproduction of it, and our default."""
    theirs = [_published(group, ARTICLE) for group in _groups(comparison, DEFAULT)]
    columns = {"Case": comparison.inputs}
    for measure in measures:
        texts = {"published": [_text(row, measure) for row in theirs]} | {
            who: [describe(group, measure, statistic) for group in _groups(comparison, method)]
            for who, method in _OURS.items()
        }
        columns |= {f"{MEASURES[measure].heading}, {who}": c for who, c in texts.items() if any(c)}
    caption = f"{_name(statistic)} over seeds; (a/b) marks only a of b cells completed."
    return Table(caption, list(columns), list(map(list, zip(*columns.values(), strict=True))))


def every_method(comparison: Comparison, measures: tuple[str, ...], statistic: str) -> Table:
    def text(group: Row, measure: str) -> str:
        theirs = _text(_published(group), measure)
        return describe(group, measure, statistic) + (f" [{theirs}]" if theirs else "")

    caption = f"{_name(statistic)} over seeds, with the published figure in square brackets."
    return replace(matrix_table(comparison, measures, text), caption=caption)


def _name(statistic: str) -> str:
    return "Medians" if statistic else "Means"


def overall(comparison: Comparison) -> Table:
    """Each method's means over all cells, beside its published mean target F1."""
    measures = [*QUALITY, "seconds"]
    rows = []
    for group in comparison.by_method:
        f1, *others = (mean_text(group, measure, MEASURES[measure].format) for measure in measures)
        name = group["method"] + ("" if group["rank"] else " (unranked)")
        theirs = _published_mean(comparison, group["method"])
        rows.append([name, f1, theirs, *others, completion(group)])
    f1, *others = (MEASURES[measure].heading for measure in measures)
    header = ["Method", f1, "Published", *others, "Completed"]
    return Table(
        f"Means over {counted(len(comparison.inputs), 'case')} and all seeds.", header, rows
    )


def _published_mean(comparison: Comparison, method: str) -> str:
    groups = _groups(comparison, method)
    pairs = [(f1, g) for g in groups if (f1 := _published(g).get("target_f1")) is not None]
    if not pairs:
        return ""
    text = f"{fmean(f1 for f1, _ in pairs):.3f}"
    if len(pairs) < len(groups):
        text += f" on {len(pairs)} cases"
        if all(group["ok"] == group["total"] for _, group in pairs):
            text += f" (here {fmean(group['target_f1'] for _, group in pairs):.3f})"
    return text


def dot_plot(comparison: Comparison, statistic: str) -> Figure:
    """The published, reproduced and default target F1 of each input."""
    figure = Figure(figsize=(7, 1.2 + 0.26 * len(comparison.inputs)))
    axes, places = figure.subplots(), range(len(comparison.inputs))
    theirs = [_published(g, ARTICLE).get("target_f1") for g in _groups(comparison, DEFAULT)]
    axes.plot(np.array(theirs, float), places, "ko", ms=9, fillstyle="none", label="published")
    for (who, method), style in zip(_OURS.items(), ("C1s", "C0o", "C2D"), strict=True):
        if method in comparison.methods:
            values = [group.get(f"target_f1{statistic}") for group in _groups(comparison, method)]
            axes.plot(np.array(values, float), places, style, ms=4.5, label=who)
    axes.set_yticks(places, comparison.inputs)
    axes.set(xlabel="Target F1", xlim=(-0.02, 1.02), ylim=(len(places) - 0.5, -0.5))
    axes.grid(axis="y", color="#eeeeee")
    figure.legend(loc="outside upper center", ncols=4)
    return figure

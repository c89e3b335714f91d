"""The recorded results: a table of cells for each experiment, and the page made from the tables."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure

from stratascan.core.files import Content, ResultFolder
from stratascan.io.parquet import write_parquet
from stratascan.report import figures, published, suites, tables
from stratascan.report.comparison import MEASURES, QUALITY, Comparison, Row
from stratascan.report.pictures import draw_labels, pictured_cells
from stratascan.report.selection import Choices
from stratascan.report.shared.pictures import figure_bytes
from stratascan.runner.results import Run

_KEPT = ["case", "n", "seed", "method", "told", "status", *MEASURES, "timeout", "error", "suite"]
_WIDTH = Choices().inches
_HEADLINE_CASES = ("multidensity_2d", "rings_2d", "overlap_8d")
_HEADLINE_METHODS = (published.DEFAULT, published.ARTICLE, "HDBSCAN")
_INTRODUCTION = """\
# Results

`make reproduce` writes this folder; [docs/reproducing.md](../docs/reproducing.md) describes the
experiments. Each Parquet file has a row per cell.

- **Published**: the figure recorded by the article's authors, with times from their machines.
- **Reproduced**: `StrataSCAN-article`, our implementation of their algorithm.
- **Default**: `StrataSCAN`. **Fine** is its finer level, `StrataSCAN-fine`.
"""


@dataclass(frozen=True)
class Experiment:
    """A shipped protocol, and how the article summarises it."""

    name: str
    statistic: str = ""  # The mean over seeds, or "_median".
    measures: tuple[str, ...] = QUALITY
    in_article: bool = True
    averaged: bool = False  # Whether a mean over its cases has a meaning.


# In the order in which they run: the headline first, and those that may time out last.
EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        Experiment("main-panel", averaged=True),
        Experiment("wide", in_article=False),
        Experiment("density-contrast", "_median"),
        Experiment("ablation", averaged=True),
        Experiment("rare-targets", "_median"),
        Experiment("robustness", in_article=False),
        Experiment("million-point", measures=(*QUALITY, "seconds", "peak_rss_mib")),
        Experiment("cytometry", measures=(*QUALITY, "seconds")),
    )
}


def results_folder(path: Path, experiments: Iterable[str]) -> ResultFolder:
    """The folder of recorded results, checked for room to record these experiments."""
    folder = ResultFolder(path, "reproduce", recognise=_recognise)
    folder.check(["README.md", *chain.from_iterable(map(_file_names, experiments))])
    return folder


def record(name: str, run: Run, folder: ResultFolder) -> None:
    """Keep a run's cells, pending ones too, without the paths and host names of this machine."""
    rows = run.rows()
    for row in rows:
        row["error"] = row["error"] and re.sub(r"^.*[/\\](?=.* is absent\.)", "", row["error"])
    schema = pa.schema(
        map(run.cells.schema.field, _KEPT), {"provenance": json.dumps(run.provenance)}
    )
    table, comparison = pa.Table.from_pylist(rows, schema), Comparison(rows)
    files: dict[str, Content] = {f"{name}.parquet": partial(write_parquet, table)}
    with figures.print_style():
        drawn = {f"{name}.png": _figure(EXPERIMENTS[name], comparison)}
        if name == "main-panel":
            drawn["headline.png"] = _headline_picture(run, comparison)
            files["headline.md"] = published.overall(comparison).markdown()
        files |= {file: figure_bytes(one, "png", 140) for file, one in drawn.items() if one}
    folder.write(files, remove=_file_names(name))


def write_page(folder: ResultFolder) -> Path:
    """Describe whichever tables the folder holds."""
    sections = [_section(experiment, folder.path) for experiment in EXPERIMENTS.values()]
    folder.write({"README.md": "\n".join([_INTRODUCTION, *sections])})
    return folder.path / "README.md"


def _file_names(experiment: str) -> list[str]:
    headline = ["headline.png", "headline.md"] if experiment == "main-panel" else []
    return [f"{experiment}.parquet", f"{experiment}.png", *headline]


def _recorded(experiment: str, folder: Path) -> pa.Table | None:
    """The experiment's table, unless the file is absent or somebody else's."""
    try:
        with (folder / f"{experiment}.parquet").open("rb") as file:
            saved = pq.ParquetFile(file)
            return saved.read() if b"provenance" in (saved.schema_arrow.metadata or ()) else None
    except OSError, ValueError:
        return None


def _recognise(folder: Path) -> Iterator[str]:
    """The files of a folder of results that has no checksums."""
    page = folder / "README.md"
    if page.is_file() and b"`make reproduce` writes this folder" in page.read_bytes()[:100]:
        yield page.name
    for experiment in EXPERIMENTS:
        if _recorded(experiment, folder) is not None:
            yield from _file_names(experiment)


def _section(experiment: Experiment, folder: Path) -> str:
    name, style = experiment.name, (experiment.measures, experiment.statistic)
    heading = f"## {name.replace('-', ' ').capitalize()}\n"
    if (table := _recorded(name, folder)) is None:
        return f"{heading}\nNot run.\n"
    comparison = Comparison(table.to_pylist())
    parts = [heading, _account(comparison, json.loads(table.schema.metadata[b"provenance"]))]
    if experiment.averaged:
        parts.append(published.overall(comparison).markdown())
    if name == "wide":
        everyone = tables.matrix_table(comparison, [comparison.score])
        if (by_suite := suites.suites_table(comparison)).rows:
            parts.append(by_suite.markdown())
    else:
        everyone = published.every_method(comparison, *style)
    if name not in ("ablation", "wide"):
        parts.append(published.side_by_side(comparison, *style).markdown())
    if (folder / f"{name}.png").exists():
        parts.append(f"![{name}]({name}.png)\n")
    summary = "<summary>Every method and case</summary>"
    parts.append(f"<details>{summary}\n\n{everyone.markdown()}\n</details>\n")
    return "\n".join(parts)


def _account(comparison: Comparison, about: Row) -> str:
    """What ran, where and when, and what did not."""
    statuses = Counter(comparison.cells.status)
    text = f"{about['protocol'].get('description', '')} {statuses.pop('ok', 0)} of "
    text += f"{len(comparison.cells)} cells completed"
    text += "".join(f", {count} {status.replace('_', ' ')}" for status, count in statuses.items())
    commit = re.sub(r"(?<=^\w{10})\w+", "", about["commit"] or "unknown")
    machine = f"{about['hardware']['processor']}, {about['hardware']['cores']} cores"
    text += f". One thread a cell on {machine}; {about['started'][:10]}, commit {commit}.\n"
    return f"{text}\n**This experiment is unfinished.**\n" if "pending" in statuses else text


def _figure(experiment: Experiment, comparison: Comparison) -> Figure | None:
    if comparison.completed.empty:
        return None
    if experiment.name == "million-point":
        return figures.scaling_curves(comparison, _WIDTH)
    if experiment.name == "wide":
        return suites.suite_intervals(comparison, _WIDTH)
    if experiment.name == "ablation" or not experiment.in_article:
        return figures.heat_map(comparison, _WIDTH, comparison.score)
    return published.dot_plot(comparison, experiment.statistic)


def _headline_picture(run: Run, comparison: Comparison) -> Figure | None:
    pictured = pictured_cells(comparison)
    lines = {
        case: cells
        for case in _HEADLINE_CASES
        if (cells := [c for c in pictured.get(case, ()) if c["method"] in _HEADLINE_METHODS])
    }
    if not lines:
        return None
    figure = Figure(figsize=(_WIDTH, 2 * len(lines)))
    grid = figure.subplots(len(lines), 1 + max(map(len, lines.values())), squeeze=False)
    for line, (case, cells) in zip(grid, lines.items(), strict=True):
        draw_labels(line, run, cells)
        line[0].set_ylabel(f"{case}, seed {cells[0]['seed']}")
    return figure

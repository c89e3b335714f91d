"""The recorded results: a table of cells for each experiment, and the page made from the tables."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure

from stratascan.core.errors import InputError
from stratascan.core.files import atomic_path
from stratascan.report import figures, published
from stratascan.report.comparison import MEASURES, QUALITY, Comparison, Row
from stratascan.report.pictures import draw_labels, pictured_cells
from stratascan.report.run_report import write_text
from stratascan.report.shared.pictures import figure_style
from stratascan.runner.results import Run

_KEPT = ["case", "n", "seed", "method", "told", "status", *MEASURES, "timeout", "error"]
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
        Experiment("density-contrast", "_median"),
        Experiment("ablation", averaged=True),
        Experiment("rare-targets", "_median"),
        Experiment("robustness", in_article=False),
        Experiment("million-point", measures=(*QUALITY, "seconds", "peak_rss_mib")),
        Experiment("cytometry", measures=(*QUALITY, "seconds")),
    )
}


def check_folder(folder: Path) -> None:
    page = folder / "README.md"
    if page.exists() and not page.read_bytes().startswith(b"# Results"):
        raise InputError(f"{page} is not a page of results. Choose another --out.")


def record(name: str, run: Run, folder: Path) -> None:
    """Keep a run's cells, pending ones too, without the paths and host names of this machine."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = run.rows()
    for row in rows:
        row["error"] = row["error"] and re.sub(r"^.*[/\\](?=.* is absent\.)", "", row["error"])
    schema = pa.schema(
        map(run.cells.schema.field, _KEPT), {"provenance": json.dumps(run.provenance)}
    )
    with atomic_path(folder / f"{name}.parquet") as temporary:
        pq.write_table(pa.Table.from_pylist(rows, schema), temporary, compression="zstd")
    comparison = Comparison(rows)
    with figure_style():
        _save(_figure(EXPERIMENTS[name], comparison), folder / f"{name}.png")
        if name == "main-panel":
            _save(_headline_picture(run, comparison), folder / "headline.png")
            write_text(folder / "headline.md", published.overall(comparison).markdown())


def write_page(folder: Path) -> Path:
    """Describe whichever tables the folder holds."""
    sections = [_section(experiment, folder) for experiment in EXPERIMENTS.values()]
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "README.md", "\n".join([_INTRODUCTION, *sections]))
    return folder / "README.md"


def _section(experiment: Experiment, folder: Path) -> str:
    name, style = experiment.name, (experiment.measures, experiment.statistic)
    heading = f"## {name.replace('-', ' ').capitalize()}\n"
    if not (folder / f"{name}.parquet").exists():
        return f"{heading}\nNot run.\n"
    table = pq.read_table(folder / f"{name}.parquet")
    comparison = Comparison(table.to_pylist())
    parts = [heading, _account(comparison, json.loads(table.schema.metadata[b"provenance"]))]
    if experiment.averaged:
        parts.append(published.overall(comparison).markdown())
    if name != "ablation":
        parts.append(published.side_by_side(comparison, *style).markdown())
    if (folder / f"{name}.png").exists():
        parts.append(f"![{name}]({name}.png)\n")
    everyone = published.every_method(comparison, *style).markdown()
    parts.append(f"<details><summary>Every method and case</summary>\n\n{everyone}\n</details>\n")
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
    return text + "\n**This experiment is unfinished.**\n" * ("pending" in statuses)


def _figure(experiment: Experiment, comparison: Comparison) -> Figure | None:
    if comparison.completed.empty:
        return None
    if experiment.name == "million-point":
        return figures.scaling_curves(comparison)
    if experiment.name == "ablation" or not experiment.in_article:
        return figures.heat_map(comparison)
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
    figure = Figure(figsize=(8.4, 2.2 * len(lines)))
    grid = figure.subplots(len(lines), 1 + max(map(len, lines.values())), squeeze=False)
    for line, (case, cells) in zip(grid, lines.items(), strict=True):
        draw_labels(line, run, cells)
        line[0].set_ylabel(f"{case}, seed {cells[0]['seed']}")
    return figure


def _save(figure: Figure | None, path: Path) -> None:
    if figure is None:
        path.unlink(missing_ok=True)
        return
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=110)

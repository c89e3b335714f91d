"""The report of a run: one HTML page, and its tables and figures as files for a paper."""

from pathlib import Path

import matplotlib
import pyarrow as pa
from matplotlib.figure import Figure

from stratascan.core.errors import InputError, suggestion
from stratascan.core.files import atomic_path
from stratascan.io.spreadsheet import write_csv
from stratascan.report import figures, tables
from stratascan.report.comparison import Comparison
from stratascan.report.formats import Table
from stratascan.report.pictures import draw_labels, pictured_cells
from stratascan.report.shared.page import render_page
from stratascan.report.shared.pictures import embed_figure, figure_style
from stratascan.runner.results import Run

MOST_PICTURES = 12


def write_report(run: Run, folder: Path, reference: str | None = None) -> Path:
    """Write report.html, tables/ and figures/. The reference defaults to the first method."""
    if folder != run.store.folder and not (folder / "report.html").exists():
        for path in (*folder.glob("tables/*"), *folder.glob("figures/*")):
            raise InputError(
                f"{path.parent} holds files that are not a report's. Use another --out."
            )
    comparison = Comparison(run.rows())
    reference = _reference(comparison, reference)
    differences = comparison.differences(reference)
    all_tables = {
        "methods": tables.methods_table(comparison),
        "matrix": tables.matrix_table(comparison),
        "cases": tables.cases_table(comparison),
        "differences": tables.differences_table(differences, reference),
        "completion": tables.completion_table(comparison),
        "problems": tables.problems_table(comparison),
    }
    for part in ("tables", "figures"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name, table in all_tables.items():
        _write_table(table, folder / "tables" / name)

    pictured = list(pictured_cells(comparison).values())[:MOST_PICTURES]
    with figure_style():
        drawn = {
            "target-f1": figures.heat_map(comparison),
            "background-f1": figures.heat_map(comparison, "background_f1"),
            "differences": figures.paired_differences(differences),
            "seeds": figures.seed_spread(comparison),
            "quality-time": figures.quality_against_time(comparison),
            "scaling": figures.scaling_curves(comparison),
        } | dict.fromkeys(f"labels-{place + 1}" for place in range(MOST_PICTURES))
        for place, cells in enumerate(pictured, 1):
            count = min(len(cells), figures.MOST_METHODS) + 1
            drawn[f"labels-{place}"], grid = figures.panels(count, 6, (1.8, 2.1))
            draw_labels(grid, run, cells)
        images = {
            name: _publish(figure, folder / "figures" / f"{name}.pdf")
            for name, figure in drawn.items()
        }

    page = render_page(
        "run.html",
        title=run.provenance["name"],
        about=run.provenance,
        statuses=comparison.cells.status.value_counts().to_dict(),
        told=comparison.cells.told.any(),
        cropped=len(comparison.methods) > figures.MOST_METHODS
        or len(comparison.inputs) > figures.MOST_INPUTS,
        tables=all_tables,
        images=images,
        pictured=[cells[0] for cells in pictured],
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _reference(comparison: Comparison, wanted: str | None) -> str:
    if wanted is None:
        return next(iter(comparison.completed.method), comparison.methods[0])
    for method in comparison.methods:
        if wanted.casefold() in (method.casefold(), method.removesuffix(" (told)").casefold()):
            return method
    raise InputError(f"The run has no method {wanted!r}.{suggestion(wanted, comparison.methods)}")


def _write_table(table: Table, stem: Path) -> None:
    """An empty table removes its files, so that none is left from an earlier report."""
    if not table.rows:
        for suffix in (".md", ".tex", ".csv"):
            stem.with_suffix(suffix).unlink(missing_ok=True)
        return
    write_text(stem.with_suffix(".md"), table.markdown())
    write_text(stem.with_suffix(".tex"), table.latex())
    columns = {name: [record[name] for record in table.records] for name in table.records[0]}
    with atomic_path(stem.with_suffix(".csv")) as temporary:
        write_csv(
            pa.table({n: pa.array(c, from_pandas=True) for n, c in columns.items()}), temporary
        )


def _publish(figure: Figure | None, path: Path) -> str | None:
    """Save a figure as PDF and return its image for the page."""
    if figure is None:
        path.unlink(missing_ok=True)
        return None
    image = embed_figure(figure)
    figure.set_layout_engine("none")  # The layout is the slow part, and is now done.
    with atomic_path(path) as temporary, matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(temporary, dpi=250)
    return image

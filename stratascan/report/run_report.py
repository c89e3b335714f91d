"""The report of a run: one HTML page, and its tables and figures as files for a paper."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from matplotlib.figure import Figure

from stratascan.core.errors import InputError, suggestion
from stratascan.core.files import Content, ResultFolder
from stratascan.core.terminal import printable
from stratascan.io.csv_writer import write_csv
from stratascan.report import figures, tables
from stratascan.report.comparison import Comparison
from stratascan.report.formats import Table
from stratascan.report.pictures import label_picture, pictured_cells
from stratascan.report.recognition import recognise_report
from stratascan.report.shared.page import render_page
from stratascan.report.shared.pictures import embed_figure, figure_bytes, figure_style
from stratascan.runner.results import Run


class _Drawing(NamedTuple):
    image: str  # For the page.
    pdf: bytes


def write_report(run: Run, out: Path, reference: str | None = None) -> Path:
    """Write report.html, tables/ and figures/, and return the path of the page.

    The other methods are compared with ``reference``, by default the first that has a result.
    """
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
    files: dict[str, Content] = {}
    for name, table in all_tables.items():
        if table.rows:
            files |= {f"tables/{name}.{form}": partial(write, table) for form, write in _WRITERS}
    folder = ResultFolder(
        out, "report", subfolders=["tables", "figures"], recognise=recognise_report
    )
    folder.check(["report.html", *files])  # Before the slow part.

    pictured = list(pictured_cells(comparison).values())[: figures.MOST_CASES]
    makers = {
        "target-f1": partial(figures.heat_map, comparison),
        "background-f1": partial(figures.heat_map, comparison, "background_f1"),
        "differences": partial(figures.paired_differences, differences),
        "seeds": partial(figures.seed_spread, comparison),
        "quality-time": partial(figures.quality_against_time, comparison),
        "scaling": partial(figures.scaling_curves, comparison),
    } | {f"labels-{i}": partial(label_picture, run, cells) for i, cells in enumerate(pictured, 1)}
    drawings = {name: _draw(make) for name, make in makers.items()}
    files |= {f"figures/{name}.pdf": drawing.pdf for name, drawing in drawings.items() if drawing}
    files["report.html"] = render_page(
        "run.html",
        title=run.provenance["name"],
        about=run.provenance,
        statuses=comparison.cells.status.value_counts().to_dict(),
        told=comparison.cells.told.any(),
        cropped=len(comparison.methods) > figures.MOST_METHODS
        or len(comparison.inputs) > figures.MOST_INPUTS,
        tables=all_tables,
        images={name: drawing and drawing.image for name, drawing in drawings.items()},
        pictured=[cells[0] for cells in pictured],
    )
    # What an earlier report had, and this one has not, would pass for part of it.
    possible = [f"tables/{name}.{form}" for name in all_tables for form, _ in _WRITERS]
    possible += [f"figures/{name}.pdf" for name in makers]
    possible += [f"figures/labels-{i + 1}.pdf" for i in range(figures.MOST_CASES)]
    folder.write(files, remove=possible)
    return out / "report.html"


def _reference(comparison: Comparison, wanted: str | None) -> str:
    if wanted is None:
        return next(iter(comparison.completed.method), comparison.methods[0])
    folded = printable(wanted).casefold()
    for method in comparison.methods:
        if folded in (method.casefold(), method.removesuffix(" (told)").casefold()):
            return method
    raise InputError(f"The run has no method {wanted!r}.{suggestion(wanted, comparison.methods)}")


def _write_records(table: Table, path: Path) -> None:
    columns = {name: [record[name] for record in table.records] for name in table.records[0]}
    write_csv(pa.table({n: pa.array(c, from_pandas=True) for n, c in columns.items()}), path)


_WRITERS: list[tuple[str, Callable[[Table, Path], object]]] = [
    ("md", lambda table, path: path.write_text(table.markdown(), "utf-8")),
    ("tex", lambda table, path: path.write_text(table.latex(), "utf-8")),
    ("csv", _write_records),
]


def _draw(make: Callable[[], Figure | None]) -> _Drawing | None:
    gc.collect()  # The last figure is full of cycles, and holds its bitmaps until they are found.
    with figure_style():
        if (figure := make()) is None:
            return None
        image = embed_figure(figure)
        figure.set_layout_engine("none")  # The layout is the slow part, and is now done.
        # Only colour bars are drawn at this resolution, each on a bitmap of the whole figure.
        return _Drawing(image, figure_bytes(figure, "pdf", dpi=100))

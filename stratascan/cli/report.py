"""``stratascan report``."""

from pathlib import Path
from typing import Annotated

import typer

from stratascan.core.terminal import say


def command(
    run_dir: Annotated[Path, typer.Argument(help="The folder of a run, finished or not.")],
    out: Annotated[Path | None, typer.Option(help="Where to write; by default RUN_DIR.")] = None,
    reference: Annotated[
        str | None, typer.Option(help="The method to pair the others with; by default the first.")
    ] = None,
) -> None:
    """Write a run's report: an HTML page, tables (Markdown, CSV, LaTeX) and PDF figures."""
    from stratascan.report.comparison import MEASURES
    from stratascan.report.run_report import write_report
    from stratascan.runner.results import load_run

    page = write_report(load_run(run_dir, scores=MEASURES), out or run_dir, reference)
    say(f"Wrote {page}, with tables/ and figures/ beside it.")

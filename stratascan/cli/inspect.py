"""``stratascan inspect``"""

from pathlib import Path
from typing import Annotated

import typer

from stratascan.cli import preparation_options as shared

_COLUMNS = {
    "place": ("#", "d"),
    "name": ("Column", ""),
    "min": ("Min", "s"),
    "median": ("Median", "s"),
    "max": ("Max", "s"),
    "missing": ("Missing", ","),
    "use": ("By `cluster`", ""),
}


def command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="FCS, CSV, TSV, xlsx, Parquet, npy, npz or h5ad.")],
    part: shared.Part = None,
    columns: shared.Columns = None,
    exclude: shared.Exclude = None,
    cofactor: shared.Cofactor = None,
    log: shared.Log = None,
    scale: shared.Scale = None,
    compensate: shared.Compensate = None,
) -> None:
    """Show a file's columns, and what `cluster` would do with them."""
    from stratascan.analysis.inspection import inspect_file
    from stratascan.analysis.settings import make_settings
    from stratascan.core.terminal import print_table

    found = inspect_file(
        make_settings({"files": [file], **shared.preparation_options(context.params)})
    )
    print_table(found.columns, _COLUMNS)
    typer.echo("\n".join(found.notes))

"""``stratascan sharpen``"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stratascan.cli.preparation_options import FILE_HELP, Threads, with_preparation
from stratascan.core.errors import InputError


@with_preparation
def command(
    preparation: dict[str, Any],
    data: Annotated[Path, typer.Argument(help=FILE_HELP)],
    labels: Annotated[str, typer.Option(help="A label for each row.", metavar="FILE[:COLUMN]")],
    out: Annotated[
        Path | None, typer.Option(help="A .csv or .parquet file. Default: CSV on standard output.")
    ] = None,
    method: Annotated[str, typer.Option(help="silhouette, medoid or neighbor.")] = "silhouette",
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Share of rows to remove. Default: 0.1.")
    ] = None,
    threshold_abs: Annotated[
        float | None, typer.Option(help="Instead, remove the rows that score below this.")
    ] = None,
    ignore_noise: Annotated[
        bool, typer.Option("--ignore-noise", help="Do not score unlabelled rows as a cluster.")
    ] = False,
    settings: Annotated[
        Path | None, typer.Option(help="Prepare the data as in this settings.json of `cluster`.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Move the least clear-cut rows of a clustering to -1."""
    from stratascan.analysis.settings import make_settings
    from stratascan.analysis.sharpen_file import sharpen_file
    from stratascan.sharpening.threshold import method_name

    if threshold is not None and threshold_abs is not None:
        raise InputError("Give --threshold or --threshold-abs, not both.")
    options = {
        "method": method_name(method),
        "threshold_abs": threshold_abs,
        "noise": "ignore" if ignore_noise else "cluster",
        "n_jobs": threads,
    } | ({} if threshold is None else {"threshold": threshold})
    sharpen_file(data, labels, out, make_settings(preparation, settings), options)

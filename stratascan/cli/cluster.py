"""``stratascan cluster``"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from stratascan.cli import preparation_options as shared
from stratascan.core.errors import InputError

_SHOWN_CLUSTERS = 25
_COLUMNS = {
    "cluster": ("Cluster", "d"),
    "size": ("Rows", ","),
    "share": ("Share", ".2%"),
    "phenotype": ("Phenotype", ""),
}


def command(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="Folder for the results.", metavar="DIR")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="FCS, CSV, TSV, xlsx, Parquet, npy, npz or h5ad. Several are pooled."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="One from `stratascan list`.", metavar="NAME")
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option(help="A setting of the method.", metavar="NAME=VALUE")
    ] = None,
    subclusters: Annotated[
        bool | None, typer.Option(help="Also find the finer level. Default: yes.")
    ] = None,
    export: Annotated[
        list[str] | None,
        typer.Option(help="Write copies of the files with labels added.", metavar="fcs,h5ad,csv"),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Label the files with this model.npz, and fit nothing.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(help="Replay this settings.json; other options override it.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="For methods that draw at random.")
    ] = None,
    threads: shared.Threads = None,
    part: shared.Part = None,
    columns: shared.Columns = None,
    exclude: shared.Exclude = None,
    cofactor: shared.Cofactor = None,
    log: shared.Log = None,
    scale: shared.Scale = None,
    compensate: shared.Compensate = None,
) -> None:
    """Find and describe the populations in your own files."""
    from stratascan.analysis.pipeline import cluster_files
    from stratascan.analysis.settings import make_settings
    from stratascan.core.terminal import print_table

    options = shared.preparation_options(context.params) | {
        "files": files,
        "method": method,
        "params": dict(map(_parameter, param or [])),
        "subclusters": subclusters,
        "export": [kind.lower().lstrip(".") for kind in shared.split(export)],
        "model": model,
        "seed": seed,
    }
    analysis = cluster_files(make_settings(options, settings), out, threads)
    print_table(analysis.cluster_table()[:_SHOWN_CLUSTERS].to_pylist(), _COLUMNS)
    more = len(analysis.clusters.labels) > _SHOWN_CLUSTERS
    typer.echo(analysis.headline + " clusters.csv lists them all." * more)


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--param: expected NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except ValueError:
        return name, float(value) if value.removeprefix(".").isdecimal() else value

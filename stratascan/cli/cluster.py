"""``stratascan cluster``"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stratascan.cli.preparation_options import FILE_HELP, Threads, split, with_preparation
from stratascan.core.errors import InputError
from stratascan.core.terminal import print_table, show
from stratascan.core.text import quoted

if TYPE_CHECKING:
    from stratascan.analysis.result import Analysis

Memory = Annotated[
    str | None,
    typer.Option(
        help="Such as 4G. An input that needs more is read in chunks. Default: what is free.",
        metavar="SIZE",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(help="Work through a large input on this Dask cluster.", metavar="ADDRESS"),
]

_SHOWN_CLUSTERS = 25
_COLUMNS = {
    "cluster": ("Cluster", "d"),
    "name": ("Name", ""),
    "size": ("Rows", ","),
    "share": ("Share", ".2%"),
    "phenotype": ("Phenotype", ""),
}

_TEST_COLUMNS = {
    "cluster": ("Cluster", "d"),
    "name": ("Name", ""),
    "condition": ("Condition", ""),
    "reference": ("Against", ""),
    "effect": ("Log2 odds ratio", "+.2f"),
    "low": ("From", "+.2f"),
    "high": ("To", "+.2f"),
    "p_adjusted": ("Adjusted p", ".2g"),
}


@with_preparation
def command(
    preparation: dict[str, Any],
    out: Annotated[Path, typer.Option(help="Folder for the results.", metavar="DIR")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(help=f"{FILE_HELP} Several are pooled."),
    ] = None,
    clusters: Annotated[
        int | None,
        typer.Option(min=1, help="Take this many clusters. Default: as many as show.", metavar="N"),
    ] = None,
    samples: Annotated[
        Path | None,
        typer.Option(
            help="A table of each file's sample, condition, batch and subject.", metavar="SHEET"
        ),
    ] = None,
    align: Annotated[
        bool | None, typer.Option(help="Align the batches that the sheet names. Default: yes.")
    ] = None,
    umap: Annotated[
        bool | None, typer.Option("--map/--no-map", help="Add a UMAP to the report.")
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
    threads: Threads = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
) -> None:
    """Find and describe the populations in your own files."""
    from stratascan.analysis.cluster_files import cluster_files
    from stratascan.analysis.settings import make_settings

    if clusters and model:
        raise InputError("A saved model brings its own clusters: leave --clusters out.")
    options = preparation | {
        "files": files,
        "method": method,
        "params": dict(map(_parameter, param or []))
        | ({"n_clusters": clusters} if clusters else {}),
        "subclusters": subclusters,
        "export": [kind.lower().lstrip(".") for kind in split(export)],
        "model": model,
        "seed": seed,
        "samples": samples,
        "align": align,
        "map": umap,
        "memory": memory,
    }
    chosen = make_settings(options, settings)
    print_summary(cluster_files(chosen, out, threads, scheduler, replay=settings))


def print_summary(analysis: Analysis) -> None:
    """The clusters, and the differences between conditions."""
    from stratascan.analysis.output.tables import cluster_table
    from stratascan.analysis.study.comparison import DISCOVERY

    def print_rows(rows: list[dict[str, Any]], columns: dict[str, tuple[str, str]]) -> None:
        named = bool(analysis.clustering.naming.names)
        print_table(rows, {key: own for key, own in columns.items() if named or key != "name"})

    print_rows(cluster_table(analysis)[:_SHOWN_CLUSTERS].to_pylist(), _COLUMNS)
    more = len(analysis.clusters.labels) > _SHOWN_CLUSTERS
    show(f"{analysis.headline} clusters.csv lists them all." if more else analysis.headline)
    if tests := [row for row in analysis.tally.ranked_tests() if row["p"] is not None]:
        found = [row for row in tests if row["p_adjusted"] < DISCOVERY]
        show(f"{len(found)} of {len(tests)} tests of abundance have an adjusted p < {DISCOVERY}.")
        if found:
            print_rows(found[:_SHOWN_CLUSTERS], _TEST_COLUMNS)


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--param: expected NAME=VALUE, not {quoted(text)}.")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except ValueError:
        return name, float(value) if value.removeprefix(".").isdecimal() else value

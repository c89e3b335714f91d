"""Copies of the input files with the labels added, for other software."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stratascan.analysis.result import Analysis
from stratascan.core.arrays import Ints
from stratascan.core.errors import import_extra
from stratascan.io.fcs import channel_names
from stratascan.io.fcs_writer import write_fcs
from stratascan.io.matrices import load_anndata
from stratascan.io.readers import file_format, read_table
from stratascan.io.spreadsheet import write_csv
from stratascan.io.table import as_floats, find_columns, fold, origin


def export_csv(analysis: Analysis, file: str, path: Path) -> None:
    table = analysis.tables[file]
    for name, labels in _label_columns(analysis, file).items():
        table = table.append_column(name, pa.array(labels))
    write_csv(table, path)


def export_fcs(analysis: Analysis, file: str, path: Path) -> None:
    table = analysis.tables[file]
    if origin(table).keywords:
        table = read_table(origin(table).path, raw=True, part=analysis.settings.part)
    write_fcs(table, _label_columns(analysis, file), path)


def export_h5ad(analysis: Analysis, file: str, path: Path) -> None:
    table = analysis.tables[file]
    source = Path(origin(table).path)
    with warnings.catch_warnings(action="ignore"):  # anndata's remarks on index types
        if file_format(source) == "h5ad":
            data = load_anndata(source)
        else:
            data = _as_anndata(table, find_columns(table, analysis.preparation.names))
        for name, labels in _label_columns(analysis, file).items():
            data.obs[name] = pd.Categorical(labels).rename_categories(str)
        data.obsm["X_stratascan"] = analysis.prepared[analysis.rows_of(file)].astype(np.float32)
        with import_extra("anndata", "anndata").settings.override(
            allow_write_nullable_strings=True
        ):
            data.write_h5ad(path)


EXPORTERS = {"csv": export_csv, "fcs": export_fcs, "h5ad": export_h5ad}


def _label_columns(analysis: Analysis, file: str) -> dict[str, Ints]:
    """The file's labels, under names that none of its own columns has."""
    table, found = analysis.tables[file], analysis.clustering
    taken = set(map(fold, [*table.column_names, *channel_names(table)]))
    suffixes = ["", *(f"_{number}" for number in range(2, len(taken) + 2))]
    suffix = next(s for s in suffixes if not {fold(f"cluster{s}"), fold(f"subcluster{s}")} & taken)
    levels = {"cluster": found.cluster, "subcluster": found.subcluster}
    rows = analysis.rows_of(file)
    return {name + suffix: labels[rows] for name, labels in levels.items() if labels is not None}


def _as_anndata(table: pa.Table, clustered: list[int]) -> Any:
    """``X`` holds all channels of an FCS file, or the clustered columns of another table."""
    keywords = origin(table).keywords
    variables = list(range(table.num_columns)) if keywords else clustered
    names = [table.column_names[index] for index in variables]
    obs = table.drop_columns(names).to_pandas(ignore_metadata=True).reindex(range(len(table)))
    for name in obs.select_dtypes(exclude=["number", "bool"]):
        obs[name] = obs[name].map(str, na_action="ignore").astype("category")
    obs.columns = [name.replace("/", "_") for name in obs.columns]  # HDF5 reads a slash as a path
    var = pd.DataFrame({"clustered": np.isin(variables, clustered)}, index=names)
    uns = {}
    if keywords:
        var["channel"] = channel_names(table)
        uns["keywords"] = pd.DataFrame({"value": keywords}).replace("\0", "", regex=True)
    X = np.column_stack([as_floats(table.column(index)) for index in variables])
    return import_extra("anndata", "anndata").AnnData(X, obs, var, uns)

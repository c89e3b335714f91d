"""Deciding a `Preparation` from some rows: choose columns, transform, scale, and model the gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stratascan.analysis.preparation import cytometry
from stratascan.analysis.preparation.choices import Choices
from stratascan.analysis.preparation.choosing.kinds import gap_code
from stratascan.analysis.preparation.choosing.places import MOST_DEGREES
from stratascan.analysis.preparation.choosing.roles import find_roles
from stratascan.analysis.preparation.choosing.selection import choose_columns
from stratascan.analysis.preparation.choosing.series import find_embedding
from stratascan.analysis.preparation.columns import Column, Place
from stratascan.analysis.preparation.gaps import fit_mixture, gapped_rows
from stratascan.analysis.preparation.measuring import blank_codes, measure, numeric_columns
from stratascan.analysis.preparation.preparation import Preparation, pooled_sparse
from stratascan.analysis.preparation.scaling import plan_scaling
from stratascan.core.arrays import Bools, Floats
from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.geometry.components import find_components
from stratascan.io.table import find_columns, listing, origin

_DECIDING_ROWS, _DECIDING_VALUES = 100_000, 10_000_000


def plan_preparation(tables: Sequence[pa.Table], choices: Choices, threads: int = 1) -> Preparation:
    """Decide whatever ``choices`` leaves open, from the tables that will be pooled."""
    first = tables[0]
    if origin(first).sparse_width:
        return _plan_sparse(tables, choices, threads)
    names, left_out, pairs = choose_columns(tables, choices)
    markers = cytometry.is_cytometry(first, choices.plain)
    transformed = markers and cytometry.is_transformed(first)
    embedding = not (markers or choices.plain) and len(find_embedding(names)) == len(names)
    wanted = not transformed if choices.compensate is None else choices.compensate
    compensate = wanted and any(origin(table).keywords for table in tables)
    for table in tables:
        numeric_columns(table, names)  # before thinning, so that an error names the true row
    exact = choices.scale in ("robust", "standard")
    most = min(_DECIDING_ROWS, _DECIDING_VALUES // len(names)) if embedding else _DECIDING_ROWS
    measured = measure(tables if exact else _thinned(tables, most), names, compensate)
    if markers or choices.plain:
        measured = np.asfortranarray(measured[complete_rows(measured, names, tables)])
    codes: dict[int, int] = {}
    if not (markers or choices.plain or embedding):
        limits = {n: most for pair in pairs for n, most in zip(pair, MOST_DEGREES, strict=True)}
        found = map(gap_code, measured.T, [limits.get(name, np.inf) for name in names], strict=True)
        codes = {index: code for index, code in enumerate(found) if code}
        blank_codes(measured, codes)
    places = [Place(names.index(north), names.index(east)) for north, east in pairs]
    columns = _plan_transforms(first, names, measured, choices, transformed)
    columns = [Column(c.name) if any(c.name in pair for pair in pairs) else c for c in columns]
    notes, warnings = [], []
    if codes:
        coded = listing([f"{code} in {names[index]}" for index, code in codes.items()], 8)
        notes.append(f"Taken as missing: {coded}; --plain keeps such numbers.")
    if transformed and choices.cofactor == "auto":
        notes.append("The markers are already transformed, and are not transformed again.")
    elif transformed and choices.cofactor != "none":
        warnings.append("the markers look transformed already, yet a cofactor was given.")
    decisive = markers and choices.cofactor == "auto"
    unscaled = Preparation(tuple(columns), compensate, transformed if decisive else None, left_out)
    columns, places, note = plan_scaling(
        columns, places, unscaled.transform(measured), choices, markers=markers, embedding=embedding
    )
    return replace(
        unscaled,
        columns=tuple(columns),
        notes=(*notes, *note),
        warnings=tuple(warnings),
        places=tuple(places),
        embedding=embedding,
        roles=find_roles(first, left_out, choices),
        fills=choices.fill and not choices.plain,
        gap_codes=codes,
    )


def plan_gaps(preparation: Preparation, prepared: Floats) -> Preparation:
    """The preparation with a mixture, if these transformed rows have gaps to fill."""
    if preparation.fills and not preparation.mixture and len(gapped_rows(prepared)):
        return replace(preparation, mixture=fit_mixture(prepared))
    return preparation


def complete_rows(values: Floats, names: Sequence[str], tables: Sequence[pa.Table]) -> Bools:
    """Which rows have a finite value in every column. It is an error if none has."""
    finite = np.isfinite(values)
    complete = np.asarray(finite.all(axis=1))
    if not complete.any():
        raise InputError(
            f"{origin(tables[0]).path}: every row has a missing value, most often in "
            f"{quoted(names[int(finite.sum(axis=0).argmin())])}. Exclude that column."
        )
    return complete


def _thinned(tables: Sequence[pa.Table], most: int) -> Sequence[pa.Table]:
    """Enough rows to choose cofactors and scales from."""
    share = most / sum(map(len, tables))
    rng = np.random.default_rng(0)
    return [
        table.filter(rng.random(len(table)) < share) if share < 1 else table for table in tables
    ]


def _plan_sparse(tables: Sequence[pa.Table], choices: Choices, threads: int) -> Preparation:
    width = origin(tables[0]).sparse_width
    for name, value in vars(choices).items():
        if value not in (None, [], "auto", "none") and name not in ("compensate", "fill", "plain"):
            raise InputError(
                f"{origin(tables[0]).path}: a wide sparse matrix is clustered by its components, "
                f"so --{name} does not apply. --plain makes it dense instead."
            )
    components = find_components(pooled_sparse(tables, width), cosine=True, threads=threads)
    count = components.axes.shape[1]
    note = (
        f"Rows are compared by direction, in the {count} leading components of the sparse matrix; "
        "--plain makes it dense instead."
    )
    columns = tuple(Column(f"component {number + 1}") for number in range(count))
    return Preparation(
        columns, False, None, {}, (note,), embedding=True, sparse_width=width, components=components
    )


def _plan_transforms(
    table: pa.Table, names: list[str], measured: Floats, choices: Choices, transformed: bool
) -> list[Column]:
    logged = find_columns(table, choices.log or [])
    automatic = choices.cofactor == "auto" and cytometry.is_cytometry(table, choices.plain)
    kinds = cytometry.non_markers(table) if automatic else {}
    mass_cofactor = cytometry.MASS_COFACTOR if automatic and cytometry.is_mass(table) else None
    columns = []
    for name, index, values in zip(names, find_columns(table, names), measured.T, strict=True):
        cofactor = None if isinstance(choices.cofactor, str) else choices.cofactor
        if automatic and not transformed and kinds.get(index) not in (cytometry.SCATTER, "time"):
            cofactor = mass_cofactor or cytometry.flow_cofactor(table, index, values)
        columns.append(Column(name, log=True) if index in logged else Column(name, cofactor))
    return columns

"""From tables to the array that is clustered: compensate, choose columns, transform, scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from stratascan import transforms
from stratascan.analysis.preparation import cytometry
from stratascan.analysis.preparation.compensation import Unmixing, unmixing
from stratascan.analysis.preparation.selection import choose_columns, require_numbers
from stratascan.core.arrays import Bools, Floats
from stratascan.core.errors import InputError
from stratascan.core.text import quoted
from stratascan.core.threads import map_blocks, serial_libraries
from stratascan.io.fcs.spillover import NoSpillover
from stratascan.io.table import ColumnKey, as_floats, find_columns, origin

Cofactor = float | Literal["auto", "none"]
Scale = Literal["auto", "none", "robust", "standard"]
SWAMPING_RATIO = 10.0
_DECIDING_ROWS = 100_000
_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Choices:
    """What the user asked for. ``auto`` leaves the decision to `plan_preparation`."""

    columns: Sequence[ColumnKey] | None = None
    exclude: Sequence[ColumnKey] | None = None
    cofactor: Cofactor = "auto"
    log: Sequence[ColumnKey] | None = None
    scale: Scale = "auto"
    compensate: bool | None = None


@dataclass(frozen=True)
class Column:
    """One clustered column: a log or an arcsinh, if any, and then a shift and a division."""

    name: str
    cofactor: float | None = None
    log: bool = False
    centre: float = 0.0
    spread: float = 1.0

    def transform(self, values: Floats) -> Floats:
        if self.log:
            try:
                values = transforms.log(values)
            except InputError as error:
                raise InputError(f"Column {quoted(self.name)}: {error}") from None
        elif self.cofactor is not None:
            values = transforms.arcsinh(values, self.cofactor)
        return (values - self.centre) / self.spread

    def restore(self, transformed: Floats) -> Floats:
        """The inverse of `transform`."""
        values = transformed * self.spread + self.centre
        if self.log:
            return 10**values
        return values if self.cofactor is None else np.sinh(values) * self.cofactor

    def formula(self, x: str) -> str:
        """The transform of ``x`` for people to read. The shift changes no distance."""
        if self.log:
            x = f"log10({x})"
        elif self.cofactor is not None:
            x = f"arcsinh({x} / {self.cofactor:g})"
        return x if self.spread == 1 else f"{x} / {self.spread:.3g}"


@dataclass(frozen=True)
class Preparation:
    """Every decision between a table and its array, so that further tables get the same."""

    columns: tuple[Column, ...]
    compensate: bool
    already_transformed: bool | None
    """Whether the markers came transformed; ``None`` where that decided nothing."""
    left_out: dict[str, str]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def measure(self, tables: Sequence[pa.Table], threads: int = 1) -> Floats:
        """The chosen columns of the pooled tables in their own units, NaN where missing."""
        for table in tables:
            if self.already_transformed not in (None, _is_transformed(table)):
                state = "raw" if self.already_transformed else "transformed"
                other = "transformed" if self.already_transformed else "raw"
                raise InputError(
                    f"{origin(table).path}: its markers are {state}, but those it is to be "
                    f"clustered with were {other}. Use files of one kind."
                )
        _require_same_units(tables, self.names)
        return _measure(tables, self.names, self.compensate, threads)

    def transform(self, measured: Floats, threads: int = 1) -> Floats:
        """The array to cluster. Rows with a missing value stay, and are not finite."""
        prepared = np.empty(measured.shape)

        def fill(start: int, stop: int) -> None:
            for index, column in enumerate(self.columns):
                prepared[start:stop, index] = column.transform(measured[start:stop, index])

        map_blocks(fill, len(measured), _BLOCK_ROWS, threads)
        return prepared


def plan_preparation(tables: Sequence[pa.Table], choices: Choices) -> Preparation:
    """Decide whatever ``choices`` leaves open, from the tables that will be pooled."""
    first = tables[0]
    names, left_out = choose_columns(tables, choices.columns, choices.exclude)
    transformed = _is_transformed(first)
    wanted = not transformed if choices.compensate is None else choices.compensate
    compensate = wanted and any(origin(table).keywords for table in tables)
    for table in tables:
        _numeric_columns(table, names)  # before thinning, so that an error names the true row
    exact = choices.scale in ("robust", "standard")
    measured = _measure(tables if exact else _thinned(tables), names, compensate)
    measured = np.asfortranarray(measured[complete_rows(measured, names, tables)])
    columns = _plan_transforms(first, names, measured, choices, transformed)
    notes, warnings = [], []
    if transformed and choices.cofactor == "auto":
        notes.append("The markers are already transformed, and are not transformed again.")
    elif transformed and choices.cofactor != "none":
        warnings.append("the markers look transformed already, yet a cofactor was given.")
    decisive = cytometry.is_cytometry(first) and choices.cofactor == "auto"
    unscaled = Preparation(columns, compensate, transformed if decisive else None, left_out)
    if choices.scale != "none":
        columns, note = _plan_scaling(first, columns, unscaled.transform(measured), choices.scale)
        notes += note
    return replace(unscaled, columns=columns, notes=tuple(notes), warnings=tuple(warnings))


def complete_rows(values: Floats, names: Sequence[str], tables: Sequence[pa.Table]) -> Bools:
    """Which rows have a finite value in every column. It is an error if none has."""
    finite = np.isfinite(values)
    complete = np.asarray(finite.all(axis=1))
    if not complete.any():
        raise InputError(
            f"{origin(tables[0]).path}: every row has a missing value, most often in "
            f"{quoted(names[finite.sum(axis=0).argmin()])}. Exclude that column."
        )
    return complete


def _thinned(tables: Sequence[pa.Table]) -> Sequence[pa.Table]:
    """Enough rows to choose cofactors and scales from."""
    share = _DECIDING_ROWS / sum(map(len, tables))
    rng = np.random.default_rng(0)
    return [
        table.filter(rng.random(len(table)) < share) if share < 1 else table for table in tables
    ]


def _is_transformed(table: pa.Table) -> bool:
    return cytometry.is_cytometry(table) and cytometry.is_transformed(table)


def _numeric_columns(table: pa.Table, names: Sequence[str]) -> list[int]:
    indices = find_columns(table, names)
    for index in indices:
        require_numbers(table, index)
    return indices


def _measure(
    tables: Sequence[pa.Table], names: Sequence[str], compensate: bool, threads: int = 1
) -> Floats:
    measured = np.empty((sum(map(len, tables)), len(names)), order="F")
    parts = np.split(measured, np.cumsum(list(map(len, tables)))[:-1])
    with serial_libraries():  # BLAS's own threads would only wait on one another.
        for table, part in zip(tables, parts, strict=True):
            unmix = unmixing(table) if compensate else None
            fill = partial(_measure_block, table, _numeric_columns(table, names), unmix, part)
            map_blocks(fill, len(table), _BLOCK_ROWS, threads)
    return measured


def _measure_block(
    table: pa.Table,
    indices: list[int],
    unmix: Unmixing | NoSpillover | None,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    block = table[start:stop]
    dyes = unmix.apply(block) if isinstance(unmix, Unmixing) else {}
    for place, index in enumerate(indices):
        out[start:stop, place] = dyes[index] if index in dyes else as_floats(block.column(index))


def _require_same_units(tables: Sequence[pa.Table], names: Sequence[str]) -> None:
    """Refuse to pool a column of 5% with one of 0.05."""
    signs = [origin(table).units for table in tables]
    if not any(signs):
        return
    units = [
        [own.get(table.column_names[index], "") for index in find_columns(table, names)]
        for table, own in zip(tables, signs, strict=True)
    ]
    for table, later in zip(tables, units, strict=True):
        for name, first_unit, unit in zip(names, units[0], later, strict=True):
            if unit != first_unit:
                raise InputError(
                    f"{origin(table).path}: column {quoted(name)} is in {unit or 'plain numbers'}, "
                    f"but in {origin(tables[0]).path} it is in {first_unit or 'plain numbers'}."
                )


def _plan_transforms(
    table: pa.Table, names: list[str], measured: Floats, choices: Choices, transformed: bool
) -> tuple[Column, ...]:
    logged = find_columns(table, choices.log or [])
    automatic = choices.cofactor == "auto" and cytometry.is_cytometry(table)
    kinds = cytometry.non_markers(table) if automatic else {}
    columns = []
    for name, index, values in zip(names, find_columns(table, names), measured.T, strict=True):
        cofactor = None if isinstance(choices.cofactor, str) else choices.cofactor
        if automatic and not transformed and kinds.get(index) not in (cytometry.SCATTER, "time"):
            cofactor = cytometry.cofactor(table, index, values)
        columns.append(Column(name, log=True) if index in logged else Column(name, cofactor))
    return tuple(columns)


def _plan_scaling(
    table: pa.Table, columns: tuple[Column, ...], values: Floats, scale: Scale
) -> tuple[tuple[Column, ...], list[str]]:
    why = "as asked"
    if scale == "auto":
        low, high = np.quantile(values, [0.01, 0.99], axis=0)
        widths = high - low
        if cytometry.is_cytometry(table) and (_swamps(widths) or any(c.cofactor for c in columns)):
            return _match_marker_widths(columns, widths), []
        if not _swamps(widths):
            return columns, []
        why = f"since {quoted(columns[widths.argmax()].name)} would swamp the narrower ones"
        # A column that mostly holds one value has no robust spread to speak of.
        robust_widths = widths / transforms.robust_centre_and_spread(values)[1]
        scale = "standard" if _swamps(robust_widths, 0) else "robust"
    if scale == "robust":
        centres, spreads = transforms.robust_centre_and_spread(values)
    else:
        centres, spreads = values.mean(axis=0), values.std(axis=0)
    scaled = tuple(
        replace(column, centre=float(centre), spread=float(spread) or 1.0)
        for column, centre, spread in zip(columns, centres, spreads, strict=True)
    )
    return scaled, [f"Columns get {scale} scaling, {why}; --scale changes that."]


def _swamps(widths: Floats, narrow_quantile: float = 0.25) -> bool:
    widths = widths[widths > 0]
    return len(widths) > 1 and bool(
        widths.max() > SWAMPING_RATIO * np.quantile(widths, narrow_quantile, method="lower")
    )


def _match_marker_widths(columns: tuple[Column, ...], widths: Floats) -> tuple[Column, ...]:
    """Shrink scatter and other linear channels to the width of the widest transformed marker."""
    narrow = np.array([column.cofactor is not None for column in columns])
    narrow |= widths <= cytometry.LARGEST_TRANSFORMED
    target = widths[narrow].max(initial=0) or widths[~narrow].min(initial=np.inf)
    return tuple(
        column if fits else replace(column, spread=float(width / target))
        for column, width, fits in zip(columns, widths, narrow, strict=True)
    )

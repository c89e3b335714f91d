"""From the named files to the rows that a method is given: read, prepare and align."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np
import pyarrow as pa

from stratascan.analysis import fitting
from stratascan.analysis.notes import (
    Note,
    column_notes,
    count_gaps,
    gap_notes,
    reading_notes,
    shown_name,
    transform_notes,
)
from stratascan.analysis.preparation.plan import complete_rows, plan_gaps, plan_preparation
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.progress import step
from stratascan.analysis.reading import read_input
from stratascan.analysis.saved_model import SavedModel
from stratascan.analysis.settings import Settings
from stratascan.analysis.study.batches import Batches, fit_batches, further_batches
from stratascan.analysis.study.sheet import Study
from stratascan.core.arrays import Bools, Floats
from stratascan.core.errors import InputError
from stratascan.core.terminal import say


@dataclass(frozen=True)
class Inputs:
    """The arrays run over the rows of all files, in the order of ``tables``."""

    tables: dict[str, pa.Table]
    preparation: Preparation
    measured: Floats
    prepared: Floats
    """Once `aligned`: moved as ``batches`` says, and with stand-ins where ``measured`` has gaps."""
    notes: list[Note]
    batches: Batches

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The rows of each file."""
        ends = np.cumsum([0, *map(len, self.tables.values())]).tolist()
        return dict(zip(self.tables, starmap(slice, pairwise(ends)), strict=True))

    @cached_property
    def labelled(self) -> Bools:
        return complete_rows(self.prepared, self.preparation.names, list(self.tables.values()))

    def prepared_of(self, files: Sequence[str]) -> Floats:
        return np.concatenate([self.prepared[self.spans[file]] for file in files])

    def rows(self) -> fitting.Rows:
        return fitting.make_rows(self.preparation, self.measured, self.prepared, self.labelled)

    def aligned(self, batches: Batches, threads: int) -> Inputs:
        """Gaps are filled last, so that no batch effect can reach or move a stand-in."""
        prepared = self.prepared
        if any(map(batches.moves, self.tables)):
            prepared = np.empty_like(prepared)
            for file, span in self.spans.items():
                prepared[span] = batches.apply(self.prepared[span], file, threads)
        preparation, notes = plan_gaps(self.preparation, prepared), self.notes + batches.notes
        filled = preparation.fill(prepared)
        return Inputs(self.tables, preparation, self.measured, filled, notes, batches)


def read_inputs(
    files: dict[str, Path], settings: Settings, planned: Preparation | None, threads: int
) -> Inputs:
    """Prepared as ``planned``, or else as the files and settings suggest."""
    with step("Reading"):
        tables = {
            name: read_input(path, settings, planned, threads) for name, path in files.items()
        }
        inputs = prepare_inputs(tables, settings, planned, threads)
    notes = gap_notes(inputs.preparation, count_gaps(inputs.measured))
    return replace(inputs, notes=inputs.notes + notes)


def prepare_inputs(
    tables: dict[str, pa.Table], settings: Settings, planned: Preparation | None, threads: int
) -> Inputs:
    """Of whole files, or of some rows of each. The notes say nothing of gaps."""
    pooled = list(tables.values())
    preparation = planned or plan_preparation(pooled, settings.choices, threads)
    if preparation.components and settings.export:
        raise InputError("A wide sparse matrix has no export. Use labels.parquet.")
    measured = preparation.measure(pooled, threads)
    prepared = preparation.transform(measured, threads)
    notes = reading_notes(tables) + column_notes(preparation)
    notes += transform_notes(preparation, pooled)
    return Inputs(tables, preparation, measured, prepared, notes, Batches())


def align_inputs(
    inputs: Inputs, settings: Settings, study: Study, model: SavedModel | None, threads: int
) -> Inputs:
    """With the batches aligned to each other, or to the saved ``model``, if there are any."""
    batches = _batches(inputs, study, model, threads) if settings.align else Batches()
    for note in batches.notes:
        say(str(note))
    return inputs.aligned(batches, threads)


def _batches(inputs: Inputs, study: Study, model: SavedModel | None, threads: int) -> Batches:
    named = len(study.levels("batch"))
    if not ((named or model.alignment) if model else named > 1):
        return Batches()
    if inputs.preparation.places or (model and model.yardstick is None):
        why = "they hold places" if inputs.preparation.places else "the model is of version 1.0"
        return Batches(notes=[Note(f"the batches are not aligned, since {why}.", is_warning=True)])
    given = study, inputs.prepared_of, threads, inputs.preparation.names
    with step("Aligning"):
        if model and model.yardstick:
            return further_batches(*given, model.alignment, model.yardstick.rows)
        return fit_batches(*given)


def name_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file under its name, with folders in front where names repeat."""
    if not paths:
        raise InputError("Name at least one file to cluster, or --samples or --settings.")
    real = [path.resolve() for path in paths]
    for path, place in zip(paths, real, strict=True):
        if real.count(place) > 1:
            raise InputError(f"{path} is given twice.")
    names = [path.name for path in paths]
    if len(set(names)) < len(paths):
        root = os.path.commonpath(real)
        names = [place.relative_to(root).as_posix() for place in real]
    names = list(map(shown_name, names))
    if len(set(names)) < len(paths):  # They differ only in their encoding.
        names = [f"{number} {name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, paths, strict=True))

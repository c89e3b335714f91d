"""``stratascan cluster`` from end to end."""

import os
from collections.abc import Sequence
from pathlib import Path

from stratascan.analysis import clustering
from stratascan.analysis.inspection import preparation_notes, reading_notes
from stratascan.analysis.model import load_model
from stratascan.analysis.outputs import check_folder, write_outputs
from stratascan.analysis.preparation.plan import complete_rows, plan_preparation
from stratascan.analysis.result import Analysis
from stratascan.analysis.settings import Settings
from stratascan.analysis.steps import say, step
from stratascan.core.errors import InputError
from stratascan.core.threads import thread_count
from stratascan.io.readers import read_table
from stratascan.registry import build_method


def cluster_files(settings: Settings, out: Path, threads: int | None) -> Analysis:
    """Read, prepare, cluster and write. Whatever can be refused is refused before the fit."""
    files = _name_files(settings.files)
    check_folder(out, settings, list(files))
    with step("Reading"):
        tables = {name: read_table(path, part=settings.part) for name, path in files.items()}
        pooled = list(tables.values())
        if settings.model:
            estimator, preparation = load_model(settings.model)
            estimator.set_params(n_jobs=threads)
        else:
            preparation = plan_preparation(pooled, settings.choices)
            estimator = build_method(
                settings.method, settings.params, seed=settings.seed, threads=threads
            )
        measured = preparation.measure(pooled, thread_count(threads))
        prepared = preparation.transform(measured, thread_count(threads))
        complete = complete_rows(prepared, preparation.names, pooled)
    notes = reading_notes(tables) + preparation_notes(preparation, prepared)
    say(*notes)
    rows = clustering.complete_frame(prepared, complete, preparation.names)
    if settings.model:
        with step(f"Labelling with {settings.model}"):
            found = clustering.apply(estimator, rows, complete)
    else:
        with step(f"Clustering with {settings.method}"):
            found = clustering.fit(estimator, rows, complete)
    if settings.subclusters and hasattr(estimator, "subclusters"):
        with step("Finding subclusters"):
            found = clustering.subdivide(found, rows)
    analysis = Analysis(settings, tables, preparation, measured, prepared, found, notes)
    with step("Writing"):
        written = write_outputs(analysis, out, thread_count(threads))
    say(*analysis.warnings, f"In {out}: {', '.join(written)}")
    return analysis


def _name_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file under its name, with folders in front where names repeat."""
    if not paths:
        raise InputError("Name at least one file to cluster, or --settings to replay.")
    real = [path.resolve() for path in paths]
    for path, place in zip(paths, real, strict=True):
        if real.count(place) > 1:
            raise InputError(f"{path} is given twice.")
    if len({path.name for path in paths}) == len(paths):
        return {path.name: path for path in paths}
    root = os.path.commonpath(real)
    return {p.relative_to(root).as_posix(): path for p, path in zip(real, paths, strict=True)}

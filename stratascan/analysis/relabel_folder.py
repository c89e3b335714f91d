"""``stratascan relabel``: a result of ``cluster`` with other names, or cut at another level."""

from pathlib import Path
from typing import Any

from stratascan.analysis import fitting
from stratascan.analysis.cluster_files import write_results
from stratascan.analysis.inputs import Inputs, align_inputs, name_files, read_inputs
from stratascan.analysis.output.folder import check_folder
from stratascan.analysis.output.stored_labels import StoredLabels
from stratascan.analysis.progress import step
from stratascan.analysis.result import Analysis
from stratascan.analysis.saved_model import SavedModel, load_model
from stratascan.analysis.settings import (
    Settings,
    clusters_digest,
    make_settings,
    read_naming,
    read_record,
    read_study,
    require_same_files,
)
from stratascan.analysis.stream.opening import stream_if_needed
from stratascan.analysis.study.batches import fitted_batches
from stratascan.analysis.study.names import Naming, read_names
from stratascan.analysis.study.sheet import Study, read_sheet
from stratascan.core.errors import InputError
from stratascan.core.threads import thread_count
from stratascan.registry import build_method


def relabel_folder(
    out: Path,
    names: Path | None,
    clusters: int | None,
    sheet: Path | None,
    moved_to: Path | None,
    threads: int | None,
    memory: str | None = None,
    scheduler: str | None = None,
) -> Analysis:
    """Rewrite the results in ``out``. ``names`` refers to the clusters after any new cut."""
    if not (record := out / "settings.json").is_file():
        raise InputError(
            f"{out} holds no results of `stratascan cluster`: it has no settings.json."
        )
    settings = make_settings({"memory": memory}, record)
    files = _find_files(settings, out, moved_to)
    require_same_files(record, list(files.values()))
    study, naming = read_study(record, list(files)), read_naming(record)
    changes: dict[str, Any] = {"files": list(files.values())}
    if sheet:
        study, changes["samples"] = _revised(study, sheet, files, settings), sheet
    estimator = build_method(settings.method, settings.params, seed=settings.seed, threads=threads)
    model = None
    if settings.model or hasattr(estimator, "save"):
        model = load_model(settings.model or out / "model.npz")
        estimator = model.estimator.set_params(n_jobs=threads)
    stored = StoredLabels(out / "labels.parquet")
    if clusters:
        estimator, naming = _cut(settings, model, clusters), Naming()
        changes["params"] = settings.params | {"n_clusters": clusters}
    if names:
        count = estimator.n_clusters_ if model else stored.highest + 1
        naming = naming.updated(read_names(names, range(count)))
    settings = settings.model_copy(update=changes)
    check_folder(out, settings, study, list(files), estimator)
    if model and not clusters and _has_changed(estimator, record, stored):
        raise InputError(f"{out}: its model has changed since. Run `stratascan cluster` again.")
    planned, threads = model.preparation if model else None, thread_count(threads)
    applied = model if settings.model else None

    def settled(inputs: Inputs) -> Inputs:
        """The rows as the fit had them."""
        stored.require_rows_of(inputs.tables)
        if model and not applied and settings.align and not inputs.preparation.places:
            batches = fitted_batches(study, model.alignment, inputs.preparation.names)
            return inputs.aligned(batches, threads)
        return align_inputs(inputs, settings, study, model, threads)

    with stream_if_needed(files, settings, planned, out, threads, scheduler) as stream:
        if stream:
            stream.survey(settled)
            labels = stream.labeller(estimator) if clusters else stored
            return write_results(stream.analysis(study, estimator, labels, naming, applied), out, 1)
    rows = (inputs := settled(read_inputs(files, settings, planned, threads))).rows()
    if clusters:
        with step("Labelling"):
            found = fitting.apply(estimator, rows, threads, subclusters=settings.subclusters)
    else:
        found = fitting.Clustering(estimator, *rows[1:], *stored.read(range(len(rows.missing))))
    analysis = Analysis(settings, study, inputs, found.named(naming), applied)
    return write_results(analysis, out, threads)


def _has_changed(estimator: Any, record: Path, stored: StoredLabels) -> bool:
    """Version 1.0 kept no digest, so there only the number of clusters can tell."""
    digest = clusters_digest(estimator)
    fewer = bool(stored.highest >= estimator.n_clusters_)
    return fewer or read_record(record).get("clusters_digest", digest) != digest


def _find_files(settings: Settings, out: Path, moved_to: Path | None) -> dict[str, Path]:
    """Where they were, or else beside the results, which may have been moved with them."""
    files = {}
    for name, path in name_files(settings.files).items():
        places = [moved_to / name] if moved_to else [path, out.resolve().parent / name]
        files[name] = next(filter(Path.exists, places), places[0])
        if not files[name].exists():
            raise InputError(f"The input {files[name]} is missing. Name its folder with --files.")
    return files


def _revised(study: Study, sheet: Path, files: dict[str, Path], settings: Settings) -> Study:
    revised = read_sheet(sheet, files)
    for file, sample in revised.sample_of.items():
        if sample.batch != study.sample_of[file].batch:
            raise InputError(
                f"{sheet}: {file} is not in the batch that it had in the fit. To change batches, "
                "run `stratascan cluster` again."
            )
    linked = [sorted(own.linked_batches()) for own in (study, revised)]
    if settings.align and not settings.model and linked[0] != linked[1]:
        raise InputError(
            f"{sheet}: other batches share conditions than in the fit, so others would be aligned. "
            "Run `stratascan cluster` again."
        )
    return revised


def _cut(settings: Settings, model: SavedModel | None, clusters: int) -> Any:
    if settings.model:
        raise InputError(f"These clusters are those of {settings.model}: relabel its own folder.")
    if model is None:
        raise InputError(f"{settings.method} keeps no tree to cut. Run `stratascan cluster` again.")
    with step("Cutting the tree"):
        return model.estimator.with_clusters(clusters)

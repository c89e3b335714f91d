"""``stratascan cluster`` from end to end."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from stratascan.analysis import fitting
from stratascan.analysis.inputs import Inputs, align_inputs, name_files, read_inputs
from stratascan.analysis.notes import Note, shown_name
from stratascan.analysis.output.folder import check_folder, write_folder
from stratascan.analysis.progress import step
from stratascan.analysis.result import Analysis
from stratascan.analysis.saved_model import load_model
from stratascan.analysis.settings import Settings, clusters_digest, read_naming, read_record
from stratascan.analysis.stream.opening import stream_if_needed
from stratascan.analysis.study.names import Naming
from stratascan.analysis.study.sheet import Study, listed_files, read_sheet
from stratascan.core.terminal import say
from stratascan.core.threads import thread_count
from stratascan.io.table import listing
from stratascan.registry import build_method, configure, method_name, parameters
from stratascan.valleys.model import ValleyModel

_NO_PHENOTYPES = Note(
    "this model holds no phenotypes, so they describe these files and may differ from the "
    "original ones. Keep a model of version 1.0 in its folder, or fit it again.",
    is_warning=True,
)
_OTHER_CLUSTERS = Note(
    "the names in those settings are not used, since these may be other clusters.", is_warning=True
)
_OLD_NAMES = Note(
    "your names.csv is left as it is, so its numbers may be those of earlier clusters.",
    is_warning=True,
)


def cluster_files(
    settings: Settings,
    out: Path,
    threads: int | None,
    scheduler: str | None = None,
    replay: Path | None = None,
) -> Analysis:
    """Read, prepare, align, cluster and write. What can be refused is refused before the fit.

    ``replay`` is the settings.json that is being repeated, for its clusters' names.
    """
    if settings.samples and not settings.files:
        settings = settings.model_copy(update={"files": listed_files(settings.samples)})
    files = name_files(settings.files)
    study = read_sheet(settings.samples, files) if settings.samples else Study.of_files(list(files))
    saved = load_model(settings.model) if settings.model else None
    if saved:
        estimator = saved.estimator.set_params(n_jobs=threads)
    else:
        estimator = _new_estimator(settings, threads)
    check_folder(out, settings, study, list(files), estimator)
    planned, threads = saved.preparation if saved else None, thread_count(threads)
    earlier = (read_naming(replay), read_record(replay).get("clusters_digest")) if replay else None

    def naming() -> Naming:
        """Call it once the clusters are known."""
        if earlier and earlier[0].names:
            if hasattr(estimator, "evidence_") and earlier[1] == clusters_digest(estimator):
                return earlier[0]
            say(str(_OTHER_CLUSTERS))
        return saved.naming if saved else Naming()

    def settled(inputs: Inputs) -> Inputs:
        notes = [Note(study.summary)] if settings.samples else []
        notes += [_NO_PHENOTYPES] if saved and not saved.phenotypes else []
        inputs = replace(inputs, notes=inputs.notes + notes)
        say(*map(str, inputs.notes))
        if inputs.preparation.places and getattr(estimator, "metric", None) == "haversine":
            estimator.metric = "euclidean"  # The points are on the globe already.
        return align_inputs(inputs, settings, study, saved, threads)

    with stream_if_needed(files, settings, planned, out, threads, scheduler) as stream:
        if stream:
            stream.survey(settled)
            labeller = stream.labeller(estimator) if saved else stream.fit(estimator)
            streamed = stream.analysis(study, estimator, labeller, naming(), saved)
            return write_results(streamed, out, 1)
    rows = (inputs := settled(read_inputs(files, settings, planned, threads))).rows()
    if saved:
        with step(f"Labelling with {shown_name(settings.model)}"):
            found = fitting.apply(estimator, rows, threads, subclusters=settings.subclusters)
    else:
        with step(f"Clustering with {settings.method}"):
            found = fitting.fit(estimator, rows)
        if settings.subclusters and hasattr(estimator, "subclusters"):
            with step("Finding subclusters"):
                found = fitting.subdivide(found, rows)
    analysis = Analysis(settings, study, inputs, found.named(naming()), saved, threads=threads)
    return write_results(analysis, out, threads)


def _new_estimator(settings: Settings, threads: int | None) -> Any:
    is_default = method_name(settings.method) == "StrataSCAN"
    if is_default and settings.params.keys() <= parameters(ValleyModel).keys():
        return configure(ValleyModel, settings.params, settings.seed, threads)
    return build_method(settings.method, settings.params, seed=settings.seed, threads=threads)


def write_results(analysis: Analysis, out: Path, threads: int) -> Analysis:
    with step("Writing"):
        written = write_folder(analysis, out, threads)
    if "names.csv" not in written and not analysis.clustering.naming.names:
        say(str(_OLD_NAMES))
    say(*map(str, analysis.study_warnings), f"In {shown_name(out)}: {listing(written, 16)}")
    return analysis

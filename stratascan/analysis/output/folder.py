"""The output folder: checked before the work starts, and filled only once all of it is done."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from stratascan.analysis.notes import shown_name
from stratascan.analysis.output import tables
from stratascan.analysis.output.exports import EXPORTERS
from stratascan.analysis.output.page import write_page
from stratascan.analysis.result import Analysis
from stratascan.analysis.saved_model import save_model
from stratascan.analysis.settings import Settings, make_settings, write_record
from stratascan.analysis.study.sheet import Study
from stratascan.analysis.study.tally import DRAFT
from stratascan.core.errors import InputError, import_extra
from stratascan.core.files import ResultFolder
from stratascan.io.csv_writer import write_csv
from stratascan.io.parquet import write_parquet_chunks

_LONGEST_STEM_BYTES = 200


class _Output(NamedTuple):
    write: Callable[[Analysis, Path], object]
    telltale: bytes
    """What every such file holds, by which it is known in a folder that has no checksums."""


def _write_record(analysis: Analysis, path: Path) -> None:
    found = analysis.clustering
    decided = analysis.preparation, analysis.study, found.naming, found.estimator
    write_record(analysis.settings, *decided, path)


def _csv(table: Callable[[Analysis], pa.Table], telltale: bytes = b"") -> _Output:
    return _Output(lambda analysis, path: write_csv(table(analysis), path), telltale)


# The slow page comes first, so that the other files are written meanwhile.
_OUTPUTS = {
    "report.html": _Output(write_page, b"<code>stratascan cluster --settings"),
    "clusters.csv": _csv(tables.cluster_table, b'"size","share","evidence",'),
    "subclusters.csv": _csv(tables.subcluster_table, b'"subcluster","cluster","size",'),
    "model.npz": _Output(
        lambda analysis, path: save_model(analysis.to_model(), path), b"preparation_v1.npy"
    ),
    "labels.parquet": _Output(
        lambda analysis, path: write_parquet_chunks(analysis.label_tables(), path), b"subcluster"
    ),
    "files.csv": _csv(tables.file_table, b'"file","'),
    "abundance.csv": _csv(lambda one: one.tally.abundance_table(), b'"name","count","share"'),
    "medians.csv": _csv(lambda one: one.tally.median_table(), b'"name","count","median '),
    "comparison.csv": _csv(lambda one: one.tally.comparison_table(), b'"reference_share",'),
    "fit.csv": _csv(lambda one: one.tally.fit_table(), b'"rows","fit","unfamiliar"'),
    "settings.json": _Output(_write_record, b'"preparation"'),
}
# These are for the user to fill in. One that has been edited is left as it is.
_FORMS = {"names.csv": _csv(tables.name_table), DRAFT: _csv(lambda one: one.tally.draft_table())}
_EXPORT_TELLTALES = {"csv": b'"cluster', "fcs": b"STRATASCAN_BACKGROUND", "h5ad": b"X_stratascan"}


def check_folder(
    out: Path, settings: Settings, study: Study, files: Sequence[str], estimator: Any
) -> None:
    """Refuse a folder that cannot be written, or in which anything but results would be lost."""
    if "h5ad" in settings.export:
        import_extra("anndata", "anndata")
    if settings.map:
        import_extra("umap", "umap")
    _folder(out, settings).check(_outputs(settings, study, files, estimator))


def write_folder(analysis: Analysis, out: Path, threads: int) -> list[str]:
    """Replace the results in ``out``, or on any failure leave them. Returns the files' names."""
    settings, tally, folder = analysis.settings, analysis.tally, _folder(out, analysis.settings)
    outputs = _outputs(
        settings, analysis.study, list(analysis.tables), analysis.clustering.estimator
    )
    for name, form in _FORMS.items():
        with suppress(InputError):
            folder.check([name])
            outputs[name] = form
    wanted = {
        "medians.csv": not analysis.preparation.embedding,
        "comparison.csv": tally.contrasts,
        "fit.csv": tally.resemblances,
        DRAFT: tally.groups and not settings.samples,
    }
    outputs = {name: output for name, output in outputs.items() if wanted.get(name, True)}
    folder.write(
        {name: partial(output.write, analysis) for name, output in outputs.items()},
        remove=(_OUTPUTS | _FORMS).keys() - ({"model.npz"} if settings.model else set()),
        # anndata's settings are global to the process, and each export copies its whole file.
        threads=1 if settings.export else threads,
    )
    return sorted(outputs, key=lambda name: (name not in _OUTPUTS | _FORMS, name))  # Exports last.


def _folder(out: Path, settings: Settings) -> ResultFolder:
    inputs = [*settings.files, *filter(None, (settings.model, settings.samples))]
    return ResultFolder(out, "cluster", inputs=inputs, recognise=_earlier_results)


def _outputs(
    settings: Settings, study: Study, files: Sequence[str], estimator: Any
) -> dict[str, _Output]:
    """By name, the files that a run may write."""
    wanted = {
        "subclusters.csv": settings.subclusters and hasattr(estimator, "subclusters"),
        "model.npz": settings.model is None and hasattr(estimator, "save"),
        "files.csv": len(files) > 1,
        "comparison.csv": len(study.levels("condition")) > 1,
        "fit.csv": settings.model is not None,
    }
    results = {name: output for name, output in _OUTPUTS.items() if wanted.get(name, True)}
    return results | _exports(settings, files)


def _exports(settings: Settings, files: Sequence[str]) -> dict[str, _Output]:
    stems = [re.sub(r"[\\\t\n]", "_", Path(file).stem) for file in files]
    stems = [stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") for stem in stems]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}_{number}" for number, stem in enumerate(stems, 1)]
    return {
        f"{stem}_clustered.{kind}": _Output(
            partial(EXPORTERS[kind], file=file), _EXPORT_TELLTALES[kind]
        )
        for file, stem in zip(files, stems, strict=True)
        for kind in settings.export
    }


def _earlier_results(folder: Path) -> Iterator[str]:
    """The files that the run in the folder's settings.json wrote, as far as their content shows."""
    try:
        settings = make_settings({}, folder / "settings.json")
    except InputError, OSError:
        return
    files = [shown_name(file.name) for file in settings.files]
    unwritten = {"files.csv": len(files) < 2, "model.npz": settings.model is not None}
    for name, output in (_OUTPUTS | _exports(settings, files)).items():
        if not unwritten.get(name) and _holds(folder / name, output.telltale):
            yield name


def _holds(path: Path, telltale: bytes) -> bool:
    with suppress(OSError, ValueError):  # It is absent, or empty.
        if path.is_file():
            with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
                return content.find(telltale) >= 0
    return False

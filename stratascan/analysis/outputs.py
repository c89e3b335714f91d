"""The output folder: checked before the work starts, and filled only once all of it is done."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pyarrow.parquet import write_table

from stratascan.analysis.exports import EXPORTERS
from stratascan.analysis.model import save_model
from stratascan.analysis.result import Analysis
from stratascan.analysis.settings import Settings, read_record, write_record
from stratascan.core.errors import InputError, import_extra
from stratascan.core.files import atomic_path
from stratascan.core.threads import map_blocks
from stratascan.io.spreadsheet import write_csv

RESULTS = (
    "labels.parquet", "clusters.csv", "subclusters.csv", "files.csv", "model.npz", "report.html",
    "settings.json",
)  # fmt: skip


def check_folder(out: Path, settings: Settings, files: Sequence[str]) -> None:
    """Refuse a folder that cannot be written, or in which anything but results would be lost."""
    if "h5ad" in settings.export:
        import_extra("anndata", "anndata")
    names = [*RESULTS, *_export_names(files, settings)]
    present = [out / name for name in names if (out / name).exists()]
    inputs = [path for path in [*settings.files, settings.model] if path and path.exists()]
    for path in present:
        if any(map(path.samefile, inputs)):
            raise InputError(f"{path} is an input, and would be replaced. Choose another --out.")
        if not (path.is_file() and _holds_results(out)):
            raise InputError(
                f"{path} is not from `stratascan cluster`, and would be replaced. "
                "Choose another --out."
            )
    try:
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"{out}: cannot write to this folder: {error.strerror}.") from None


def write_outputs(analysis: Analysis, out: Path, threads: int) -> list[str]:
    """Replace the results in ``out``, or on any failure leave them. Returns the files' names."""
    writers = _writers(analysis)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as pending:
        jobs = [
            partial(write, pending.enter_context(atomic_path(out / name)))
            for name, write in writers.items()
        ]
        # anndata's settings are global to the process, and each export copies its whole file.
        threads = 1 if analysis.settings.export else threads
        map_blocks(lambda job, _: jobs[job](), len(jobs), 1, threads)
    for name in set(RESULTS) - writers.keys():
        (out / name).unlink(missing_ok=True)
    return sorted(writers)


def _writers(analysis: Analysis) -> dict[str, Callable[[Path], object]]:
    """What writes each file: the slow page first, and then the tables that it will need."""
    settings, found = analysis.settings, analysis.clustering
    writers: dict[str, Callable[[Path], object]] = {"report.html": partial(_write_page, analysis)}
    writers["clusters.csv"] = lambda path: write_csv(analysis.cluster_table(), path)
    if found.subcluster is not None:
        writers["subclusters.csv"] = lambda path: write_csv(analysis.subcluster_table(), path)
    if settings.model is None and hasattr(found.estimator, "save"):
        writers["model.npz"] = partial(save_model, found.estimator, analysis.preparation)
    for name, (file, kind) in _export_names(list(analysis.tables), settings).items():
        writers[name] = partial(EXPORTERS[kind], analysis, file)
    writers["labels.parquet"] = lambda path: write_table(analysis.label_table(), path)
    if len(analysis.tables) > 1:
        writers["files.csv"] = lambda path: write_csv(analysis.file_table(), path)
    writers["settings.json"] = partial(write_record, settings, analysis.preparation)
    return writers


def _write_page(analysis: Analysis, path: Path) -> None:
    from stratascan.analysis.page import write_page  # Matplotlib loads while the tables are made.

    write_page(analysis, path)


def _export_names(files: Sequence[str], settings: Settings) -> dict[str, tuple[str, str]]:
    """The input and the format of each exported file."""
    stems = [Path(file).stem for file in files]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}_{number}" for number, stem in enumerate(stems, 1)]
    return {
        f"{stem}_clustered.{kind}": (file, kind)
        for file, stem in zip(files, stems, strict=True)
        for kind in settings.export
    }


def _holds_results(folder: Path) -> bool:
    try:
        return bool(read_record(folder / "settings.json"))
    except (InputError, OSError):
        return False

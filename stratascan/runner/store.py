"""The files of a run folder. docs/runs.md describes them."""

import json
import logging
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from stratascan.core.arrays import Ints
from stratascan.core.errors import InputError
from stratascan.core.files import Content, ResultFolder
from stratascan.core.terminal import printable
from stratascan.runner.cells import Cell, Outcome, Record
from stratascan.scoring.scores import undefined_scores

FORMAT_VERSION = 1
TABLES = ("cells", "targets", "summary")

_PROVENANCE_KEYS = {"name", "started", "protocol", "versions", "commit", "hardware"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)
_CELLS, _RECORD = TypeAdapter(list[Cell]), TypeAdapter(Record)
_log = logging.getLogger("stratascan")


class Store:
    """Reads and writes a run folder. Writing goes through the shared ``ResultFolder``."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = ResultFolder(
            folder, "run", subfolders=["cells", "cases"], recognise=_recognise
        )

    def result_path(self, cell: Cell) -> Path:
        return self.folder / "cells" / f"{cell.key}.npz"

    def log_path(self, cell: Cell) -> Path:
        return self.result_path(cell).with_suffix(".log")

    def data_path(self, digest: str) -> Path:
        return self.folder / "cases" / f"{digest}.npz"

    def provenance(self) -> dict[str, Any]:
        path = self.folder / "run.json"
        if not path.is_file():
            raise InputError(f"{self.folder} is not a run folder: it has no run.json.")
        try:
            provenance = json.loads(path.read_bytes())
            newer = provenance["format_version"] > FORMAT_VERSION
            is_ours = newer or provenance.keys() >= _PROVENANCE_KEYS
        except ValueError, KeyError, TypeError:
            is_ours = False
        if not is_ours:
            raise InputError(
                f"{path} is damaged or not ours. If this is a run folder, delete that file "
                "and run the protocol again: finished cells are kept."
            )
        if newer:
            raise InputError(
                f"{self.folder} has format version {provenance['format_version']}, and this "
                f"release reads up to {FORMAT_VERSION}. Upgrade StrataSCAN."
            )
        return provenance

    def check_usable(self) -> None:
        """Refuse a folder of a newer format, or one where we would overwrite another's files."""
        if (self.folder / "run.json").exists():
            self.provenance()
        self._files.check(["run.json", "plan.json", *(f"{name}.parquet" for name in TABLES)])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other runners."""
        self.check_usable()
        with self._files.locked():
            yield

    def write_plan(self, provenance: dict[str, Any], cells: list[Cell]) -> None:
        about = json.dumps({"format_version": FORMAT_VERSION, **provenance}, indent=2)
        with _advice_on_failure():
            self._files.write({"run.json": about, "plan.json": _CELLS.dump_json(cells)})

    def write_tables(self, writers: Mapping[str, Content]) -> None:
        with _advice_on_failure():
            self._files.write({f"{name}.parquet": writers[name] for name in TABLES})

    def cells(self) -> list[Cell]:
        path = self.folder / "plan.json"
        try:
            return _CELLS.validate_json(path.read_bytes())
        except FileNotFoundError, ValueError:
            raise InputError(
                f"{path} is absent or damaged. Delete it and run the protocol again."
            ) from None

    def write_data(self, digest: str, case: Any) -> None:
        arrays = {"X": case.X, "y": case.y, "columns": np.array(case.columns, dtype=str)}
        self._write_keyed(self.data_path(digest), lambda path: np.savez(path, **arrays))

    def has_data(self, digest: str) -> bool:
        try:
            with _verified(self.data_path(digest)):
                return True
        except _DAMAGE:
            return False

    def write_outcome(self, cell: Cell, outcome: Outcome) -> None:
        """The result comes first, so that on a full disk the log never takes its place."""
        self.write_result(cell, outcome.record, outcome.labels)
        first, last = printable(f"# {cell}"), printable(f"# {outcome.record.error or 'ok'}")
        lines = filter(None, [first, outcome.log.rstrip(), last])
        try:
            self._write_keyed(self.log_path(cell), "\n".join(lines) + "\n")
        except InputError:
            _log.warning("Warning: there was no room for the log of %s.", cell)

    def write_result(self, cell: Cell, record: Record, labels: Any) -> None:
        """One archive, so that a record never parts from its labels, and checksums cover both."""

        def write(path: Path) -> None:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr("record.json", _RECORD.dump_json(record))
                if labels is not None:
                    with archive.open("labels.npy", "w", force_zip64=True) as member:
                        np.save(member, labels)

        self._write_keyed(self.result_path(cell), write)

    def _write_keyed(self, path: Path, content: Content) -> None:
        with _advice_on_failure():
            self._files.write_keyed(path.relative_to(self.folder).as_posix(), content)

    def discard(self, cell: Cell) -> None:
        self.result_path(cell).unlink(missing_ok=True)
        self.log_path(cell).unlink(missing_ok=True)

    def records(self, cells: Iterable[Cell], only: Collection[str] = ()) -> dict[str, Record]:
        """By key, the records that are stored and sound. A damaged one counts as missing.

        Naming the ``only`` scores that are needed saves most of the memory.
        """
        records = {}
        for key, cell in {cell.key: cell for cell in cells}.items():
            try:
                with _verified(self.result_path(cell)) as archive:
                    record = _RECORD.validate_json(archive.read("record.json"))
                    if record.status == "ok":
                        archive.getinfo("labels.npy")
                    scores = {k: _defined(v, cell, only) for k, v in record.scores.items()}
                    records[key] = replace(record, scores=scores)
            except FileNotFoundError, NotADirectoryError:
                continue
            except _DAMAGE:
                _log.warning("%s is damaged: %s has to run again.", self.result_path(cell), cell)
        return records

    def labels(self, cell: Cell) -> Ints:
        with np.load(self.result_path(cell)) as arrays:
            return arrays["labels"]


def _defined(scores: dict[str, Any], cell: Cell, only: Collection[str]) -> dict[str, Any]:
    """Version 1.0 stored 0 or 1 for some scores that are undefined."""
    sizes = [target["size"] for target in scores["targets"]]
    scores = scores | dict.fromkeys(undefined_scores(sizes, cell.n or 0))
    return {name: scores[name] for name in only if name in scores} if only else scores


def _recognise(folder: Path) -> Iterator[str]:
    """The files of a run folder that has no checksums, each known by its content."""
    import pyarrow.parquet as pq

    for name, read in [("run.json", Store.provenance), ("plan.json", Store.cells)]:
        with suppress(InputError, OSError):
            if read(Store(folder)):
                yield name
    for name in TABLES:
        with suppress(OSError, ValueError), (folder / f"{name}.parquet").open("rb") as file:
            schema = pq.read_schema(file)
            # pandas and R leave metadata in a table that a user has saved again.
            if {"case", "method", "told", "unlabelled"} <= set(
                schema.names
            ) and not schema.metadata:
                yield f"{name}.parquet"


@contextmanager
def _advice_on_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. Finished cells are kept; mend this and run again."
        ) from None


@contextmanager
def _verified(path: Path) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile
        yield archive

"""The files of a run folder. docs/runs.md describes them."""

import json
import logging
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from stratascan.core.arrays import Ints
from stratascan.core.errors import InputError
from stratascan.core.files import atomic_path
from stratascan.runner.cells import Cell, Outcome, Record

FORMAT_VERSION = 1
TABLES = ("cells", "targets", "summary")

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)
_CELLS, _RECORD = TypeAdapter(list[Cell]), TypeAdapter(Record)
_log = logging.getLogger("stratascan")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def table_path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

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
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is damaged or not ours. If this is a run folder, delete that file "
                "and run the protocol again: finished cells are kept."
            ) from None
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
        elif not any(self.folder.glob("cells/*.log")):
            for path in [self.folder / "plan.json", *map(self.table_path, TABLES)]:
                if path.exists():
                    raise InputError(f"{path} is not from a run. Choose another --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other writers; the system frees it if this process dies."""
        self.check_usable()
        (self.folder / "cells").mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another runner is using {self.folder}.") from None
        with lock:
            for pattern in (".partial-*", "cells/.partial-*", "cases/.partial-*"):
                for leftover in self.folder.glob(pattern):
                    leftover.unlink()
            yield

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        try:
            path.parent.mkdir(exist_ok=True)
            with atomic_path(path) as temporary:
                yield temporary
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror or error}. "
                "Finished cells are kept; mend this and run again."
            ) from None

    def write_plan(self, provenance: dict[str, Any], cells: list[Cell]) -> None:
        with self.writing(self.folder / "run.json") as path:
            path.write_text(json.dumps({"format_version": FORMAT_VERSION, **provenance}, indent=2))
        with self.writing(self.folder / "plan.json") as path:
            path.write_bytes(_CELLS.dump_json(cells))

    def cells(self) -> list[Cell]:
        path = self.folder / "plan.json"
        try:
            return _CELLS.validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):
            raise InputError(f"{path} is absent or damaged. Run the protocol again.") from None

    def write_data(self, digest: str, case: Any) -> None:
        with self.writing(self.data_path(digest)) as path:
            np.savez(path, X=case.X, y=case.y, columns=np.array(case.columns, dtype=str))

    def has_data(self, digest: str) -> bool:
        try:
            with _verified(self.data_path(digest)):
                return True
        except _DAMAGE:
            return False

    def write_outcome(self, cell: Cell, outcome: Outcome) -> None:
        with self.writing(self.log_path(cell)) as path:
            lines = [f"# {cell}", outcome.log.rstrip(), f"# {outcome.record.error or 'ok'}"]
            path.write_text("\n".join(filter(None, lines)) + "\n", "utf-8", "replace")
        self.write_result(cell, outcome.record, outcome.labels)

    def write_result(self, cell: Cell, record: Record, labels: Any) -> None:
        """One archive, so that a record never parts from its labels, and checksums cover both."""
        with (
            self.writing(self.result_path(cell)) as path,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr("record.json", _RECORD.dump_json(record))
            if labels is not None:
                with archive.open("labels.npy", "w", force_zip64=True) as member:
                    np.save(member, labels)

    def discard(self, cell: Cell) -> None:
        self.result_path(cell).unlink(missing_ok=True)

    def records(self, cells: Iterable[Cell]) -> dict[str, Record]:
        """By key, the records that are stored and sound. A damaged one counts as missing."""
        records = {}
        for key, cell in {cell.key: cell for cell in cells}.items():
            try:
                with _verified(self.result_path(cell)) as archive:
                    record = _RECORD.validate_json(archive.read("record.json"))
                    if record.status == "ok":
                        archive.getinfo("labels.npy")
                    records[key] = record
            except (FileNotFoundError, NotADirectoryError):
                continue
            except _DAMAGE:
                _log.warning("%s is damaged: %s has to run again.", self.result_path(cell), cell)
        return records

    def labels(self, cell: Cell) -> Ints:
        with np.load(self.result_path(cell)) as arrays:
            return arrays["labels"]


@contextmanager
def _verified(path: Path) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile
        yield archive

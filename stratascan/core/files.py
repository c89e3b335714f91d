"""Writing files whole or not at all, and result folders in which a user's files are safe."""

import hashlib
import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4

from stratascan.core.errors import InputError
from stratascan.core.terminal import printable

Content = str | bytes | Callable[[Path], object]  # Or a function that writes to the given path.

BOOKKEEPING = ".stratascan"
# The owner is a process id or a command's name. Version 1.0 named none.
_TEMPORARY = re.compile(r"\.partial-(?:(?P<owner>\w+)-)?[0-9a-f]{12}(?:\.[^.]*)?")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, which replaces it if the block succeeds.

    A failed write raises an ``OSError`` whose ``filename`` is ``path``.
    """
    _clear_leftovers(path.parent)
    with _temporary(path, str(os.getpid())) as temporary, _blamed_on(path):
        yield temporary
        temporary.replace(path)


@dataclass
class _Manifest:
    """By file name, the SHA-256 of what a command has put in a folder."""

    written: dict[str, list[str]] = field(default_factory=dict)  # Two while it is being replaced.
    inherited: dict[str, str] = field(default_factory=dict)  # Recognised by content alone.


class ResultFolder:
    """A folder in which one command replaces or removes only the files that it wrote.

    The proof is a checksum in ``.stratascan/COMMAND.json``. Several commands may share a folder.

    Parameters
    ----------
    path
        The folder. It is made when something is first written.
    command
        The command's name, such as ``"report"``.
    subfolders
        Those that the command writes into. File names use a slash, as in ``"tables/cases.csv"``.
    inputs
        Files that are neither replaced nor removed, whoever wrote them.
    recognise
        Given a folder without checksums, as version 1.0 left them, names the files whose content
        shows that the command wrote them. That is weaker proof than a checksum, so such a file is
        moved to ``.stratascan/replaced-*/`` and not deleted.
    """

    def __init__(
        self,
        path: Path,
        command: str,
        *,
        subfolders: Iterable[str] = (),
        inputs: Iterable[Path] = (),
        recognise: Callable[[Path], Iterable[str]] = lambda _: (),
    ) -> None:
        self.path, self.command = path, command
        self._subfolders, self._inputs = list(subfolders), list(inputs)
        self._recognise = recognise
        self._manifest_path = path / BOOKKEEPING / f"{command}.json"
        self._held = False

    def check(self, names: Iterable[str]) -> None:
        """Raise ``InputError`` if ``write`` would refuse these names. Changes nothing."""
        self._own_files(self._read_manifest(), names)
        try:
            folders = self.path, *self.path.absolute().parents
            tempfile.TemporaryFile(dir=next(filter(Path.exists, folders))).close()
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot write to this folder: {error.strerror}."
            ) from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against another process of this command, and clear what one left.

        The system frees the lock if this process dies.
        """
        from filelock import FileLock, Timeout

        with ExitStack() as holding:
            if not self._held:
                self._manifest_path.parent.mkdir(parents=True, exist_ok=True)
                lock = FileLock(self._manifest_path.with_suffix(".lock"), timeout=0)
                try:
                    holding.enter_context(lock)
                except Timeout:
                    raise InputError(
                        f"Another `stratascan {self.command}` is using {self.path}."
                    ) from None
                self._held = True
                holding.callback(setattr, self, "_held", False)
                for name in ("", BOOKKEEPING, *self._subfolders):
                    _clear_leftovers(self.path / name, self.command)
            yield

    def write(
        self, files: Mapping[str, Content], *, remove: Iterable[str] = (), threads: int = 1
    ) -> None:
        """Put all of ``files`` in place or, if one cannot be written, none of them.

        Raises ``InputError`` if another's file has one of the names. A file named in ``remove``
        and not in ``files`` is deleted if this command wrote it, and otherwise left alone.
        """
        self.check(files)
        with self.locked(), ExitStack() as cleanup:
            temporaries = {
                name: cleanup.enter_context(_temporary(self.path / name, self.command))
                for name in files
            }

            def stage(name: str) -> str:
                with _blamed_on(self.path / name):
                    _fill(temporaries[name], files[name])
                    return _flushed_digest(temporaries[name])

            # One thread means the caller's own, so that Ctrl-C need not wait for a file.
            mapper = cleanup.enter_context(ThreadPoolExecutor(threads)).map if threads > 1 else map
            digests = dict(zip(files, mapper(stage, files), strict=True))
            self._commit(temporaries, digests, set(remove) - files.keys())

    def write_keyed(self, name: str, content: Content) -> None:
        """Write one file whose name is a digest made by the command, and so is its own proof."""
        path = self.path / name
        with self.locked(), _temporary(path, self.command) as temporary, _blamed_on(path):
            _fill(temporary, content)
            temporary.replace(path)

    def _commit(
        self, temporaries: dict[str, Path], digests: dict[str, str], obsolete: set[str]
    ) -> None:
        manifest = self._read_manifest()
        old = self._own_files(manifest, digests, obsolete)  # Again, as staging may have been slow.
        inherited = [name for name in old if manifest.inherited.get(name) == old[name]]
        # Both versions are on record first, so that a kill between two renames blocks no retry.
        for name, digest in digests.items():
            manifest.written[name] = [digest, *manifest.written.get(name, ())]
        self._write_manifest(manifest)
        self._set_aside(inherited)
        for name, temporary in temporaries.items():
            with _blamed_on(self.path / name):
                temporary.replace(self.path / name)
        for name in obsolete & old.keys():
            (self.path / name).unlink(missing_ok=True)
        for name in old:
            manifest.written.pop(name, None)
            manifest.inherited.pop(name, None)
        manifest.written |= {name: [digest] for name, digest in digests.items()}
        self._write_manifest(manifest)

    def _own_files(
        self, manifest: _Manifest, needed: Iterable[str], others: Iterable[str] = ()
    ) -> dict[str, str]:
        """The digest of each named file that may go. A needed name that is taken is refused."""
        own = {}
        for name, is_needed in (dict.fromkeys(others, False) | dict.fromkeys(needed, True)).items():
            path = self.path / name
            if not os.path.lexists(path):
                continue
            known = {*manifest.written.get(name, ()), manifest.inherited.get(name)} - {None}
            if path.exists() and any(map(path.samefile, filter(Path.exists, self._inputs))):
                fault = "is an input, and would be replaced. Choose"
            elif not known or not _is_plain_file(path):
                fault = f"is not from `stratascan {self.command}`. Move it, or choose"
            elif (digest := file_digest(path)) not in known:
                fault = (
                    f"was changed after `stratascan {self.command}` wrote it. Move it, or choose"
                )
            else:
                own[name] = digest
                continue
            if is_needed:
                raise InputError(f"{path} {fault} another --out.")
        return own

    def _set_aside(self, names: list[str]) -> None:
        if not names:
            return
        folder = self.path / BOOKKEEPING / f"replaced-{uuid4().hex[:8]}"
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.path / name, folder / name)
        logging.getLogger("stratascan").warning(
            "The earlier results had no checksums, so they were moved to %s and not deleted.",
            printable(str(folder)),  # A log's other handlers may not cope with its bytes.
        )

    def _read_manifest(self) -> _Manifest:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            saved = _Manifest(**json.loads(self._manifest_path.read_bytes()))
            return _Manifest(dict(saved.written), dict(saved.inherited))
        names = self._recognise(self.path) if self.path.is_dir() else ()
        present = (name for name in names if _is_plain_file(self.path / name))
        return _Manifest(inherited={name: file_digest(self.path / name) for name in present})

    def _write_manifest(self, manifest: _Manifest) -> None:
        text = json.dumps(asdict(manifest), indent=1, sort_keys=True) + "\n"
        self.write_keyed(f"{BOOKKEEPING}/{self._manifest_path.name}", text)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _fill(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _flushed_digest(path: Path) -> str:
    """A checksum holds after a power cut only if the file had reached the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return file_digest(path)


@contextmanager
def _temporary(path: Path, owner: str) -> Iterator[Path]:
    temporary = path.with_name(f".partial-{owner}-{uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
    finally:
        with suppress(OSError):  # It has been renamed, or was never made.
            temporary.unlink()


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    """Make an error that names no file, or a temporary one, name ``path``."""
    try:
        yield
    except OSError as error:
        if error.filename and not _TEMPORARY.fullmatch(Path(str(error.filename)).name):
            raise
        cause = os.strerror(error.errno) if error.errno else error.strerror or str(error)
        cause = cause.removeprefix("cannot write it: ")  # One atomic write may hold another.
        raise OSError(error.errno, f"cannot write it: {cause}", str(path)) from error


def _clear_leftovers(folder: Path, locked_command: str | None = None) -> None:
    """Delete the temporary files of writers that were killed."""
    import psutil

    for path in folder.glob(".partial-*"):
        if match := _TEMPORARY.fullmatch(path.name):
            owner = match["owner"]
            if owner in (None, locked_command) or (
                owner.isdecimal() and len(owner) < 10 and not psutil.pid_exists(int(owner))
            ):
                with suppress(OSError):
                    path.unlink()

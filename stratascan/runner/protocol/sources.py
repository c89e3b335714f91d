"""Digests of the code that a method uses, so that an edit reruns the cells that it can affect.

One rule serves our code and the user's: follow the import statements. A module counts by its
file, a package by all of its files, and an installed library by its version. Our modules also
count the data files beside them, such as fitted rules.
"""

import ast
import hashlib
import json
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from shutil import which
from typing import Any

import stratascan
from stratascan.core.files import file_digest
from stratascan.registry import METHODS
from stratascan.runner.cells import Recipe

_PACKAGE = Path(__file__).parents[2]
_CODE = (".py", ".so", ".pyd")
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "faiss": "faiss-cpu"}  # Spares the slow search below.
_distributions = cache(metadata.packages_distributions)


def digest(*parts: Any) -> str:
    """A short name for JSON-like content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


class Sources:
    """Digests of code as it is now, for a protocol in ``folder``. Each file is read once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.of_module = cache(self._of_module)
        self._digest, self._imports = cache(file_digest), cache(_imports)
        self._locate, self._files, self._versions = cache(_locate), cache(_files), cache(_versions)

    def of_recipe(self, recipe: Recipe) -> str:
        parts: list[Any] = [self._digest(self.folder / name) for name in recipe.uses]
        if recipe.method:
            method = METHODS[recipe.method]
            parts += [method.target, method.params, self.of_module(method.target.partition(":")[0])]
            parts += [self.of_module(method.extra[0])] if method.extra else []
        elif recipe.estimator:
            parts.append(self.of_module(recipe.estimator.rpartition(":")[0]))
        elif recipe.command:
            for word in filter(None, [*recipe.command, which(recipe.command[0])]):
                with suppress(OSError):  # Most arguments name no file.
                    parts.append(self._digest(self.folder / word))
        if recipe.sharpen is not None:
            parts.append(self.of_module("stratascan.sharpening"))
        return digest(parts)

    def of_families(self) -> str:
        return self.of_module("stratascan.datasets.synthetic")

    def source(self, module: str) -> Path | None:
        """The file or folder of a script or module; None for an installed library."""
        return self.folder / module if module.endswith(".py") else _locate(module, self.folder)

    def _of_module(self, module: str) -> str:
        root = self.source(module)
        home = root.parent if root and module.endswith(".py") else self.folder
        libraries = {"numpy"} if root else {"numpy", "scipy", module.partition(".")[0]}
        files = set(self._files(root) if root else ())
        unread = list(files)
        while unread:
            for name, start in self._imports(unread.pop()):
                if found := _descend(start, name) if start else self._locate(name, home):
                    unread += self._files(found) - files
                    files |= self._files(found)
                else:
                    libraries.add(name.partition(".")[0])
        by_name: dict[str, str] = defaultdict(str)  # Not by path: a project may be moved.
        for path in sorted(files):
            by_name[module if path == root else path.stem] += self._digest(path)
        versions = {name: self._versions(name) for name in libraries - sys.stdlib_module_names}
        return digest(by_name, versions, sys.version_info[:2])


def _imports(path: Path) -> list[tuple[str, Path | None]]:
    """Each dotted name that the file imports, with the folder where a relative import starts."""
    names: list[tuple[str, Path | None]] = []
    with suppress(SyntaxError, ValueError):  # Such a file imports nothing, and its cells say why.
        for node in ast.walk(ast.parse(path.read_bytes() if path.suffix == ".py" else "")):
            if isinstance(node, ast.Import):
                names += [(alias.name.partition(".")[0], None) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = path.joinpath(*[".."] * node.level).resolve() if node.level else None
                names += [(f"{node.module or ''}.{alias.name}", start) for alias in node.names]
    return names


def _locate(name: str, home: Path) -> Path | None:
    """The module or package that holds a dotted name; None if it is an installed library's."""
    top, _, inner = name.partition(".")
    if top == "stratascan":
        return _descend(_PACKAGE, stratascan._HOMES.get(inner, inner))
    if top in sys.stdlib_module_names or top == "__main__" or not top.isidentifier():
        return None
    beside = PathFinder.find_spec(top, [str(home)])
    if not (spec := beside if beside and beside.origin else find_spec(top) or beside):
        return None
    start = Path(next(iter(spec.submodule_search_locations or ()), str(spec.origin)))
    is_installed = {"site-packages", "dist-packages"} & set(start.parts) or not start.exists()
    return None if is_installed else _descend(start, inner)


def _descend(path: Path, name: str) -> Path:
    """Follow a dotted name down from a package, for as long as it names files."""
    for part in filter(None, name.split(".")):
        choices = [path / part / "__init__.py", path / f"{part}.py", path / part]
        if not (found := next(filter(Path.exists, choices), None)):
            break
        path = found.parent if found == choices[0] else found
    return path


def _files(path: Path) -> set[Path]:
    """The code of a module or package, that of the packages around it, and our data there."""
    folder = path if path.is_dir() else path.parent
    files = {file for file in path.rglob("*") if file.suffix in _CODE} if path.is_dir() else {path}
    files.update(takewhile(Path.exists, (up / "__init__.py" for up in [folder, *folder.parents])))
    if folder.is_relative_to(_PACKAGE):
        beside = folder.glob("*" if path.parent == folder == _PACKAGE else "**/*")
        files.update(file for file in beside if file.suffix != ".py")
    kept = (file for file in files if file.parent.name != "__pycache__" and file.name[0] != ".")
    return set(filter(Path.is_file, kept))


def _versions(library: str) -> list[str]:
    try:
        return [metadata.version(_DISTRIBUTIONS.get(library, library))]
    except metadata.PackageNotFoundError, ValueError:
        return sorted(map(metadata.version, _distributions().get(library, ())))

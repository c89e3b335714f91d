"""Which code a method uses, found by reading its imports and never by running it."""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from inspect import Parameter
from pathlib import Path
from shutil import which
from typing import Any

from stratascan.core.errors import InputError
from stratascan.registry import METHODS
from stratascan.runner.cells import Recipe

_PACKAGE = Path(__file__).parents[2]
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "faiss": "faiss-cpu"}  # Spares a slow search.


def digest(*parts: Any) -> str:
    """A short name for JSON-like content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Sources:
    """Digests of code as it is now, for a protocol in ``folder``. Each file is read once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.of_module = cache(self._of_module)
        self.parameters = cache(self._read_parameters)
        self._imports = cache(self._read_imports)
        self._locate = cache(_locate)
        self._versions = cache(self._read_versions)
        self._lazy_names = cache(_lazy_names)
        self._file_digest = cache(file_digest)

    def of_recipe(self, recipe: Recipe) -> str:
        """Covers the method's source, what that imports, and the versions of its libraries."""
        parts: list[Any] = [self._file_digest(self.folder / name) for name in recipe.uses]
        if recipe.method:
            method = METHODS[recipe.method]
            module, unused = method.target.partition(":")[0], method.unused(recipe.params)
            parts += [method.target, method.params, self.of_module(module, unused=unused)]
            parts += [self.of_module(method.extra[0])] if method.extra else []
        elif recipe.estimator:
            module = recipe.estimator.rpartition(":")[0]
            parts.append(self.of_module(module))
        elif recipe.command:
            parts += self._of_command(recipe.command)
        if recipe.sharpen is not None:
            parts.append(self.of_module("stratascan.sharpening"))
        return digest(parts)

    def of_families(self) -> str:
        return self.of_module("stratascan.datasets.synthetic")

    def script(self, module: str) -> Path | None:
        """The source of a file name, or of a module that is no installed library."""
        if module.endswith(".py"):
            return self.folder / module
        return self._locate(module, self.folder)

    def _read_parameters(self, target: str) -> Mapping[str, Parameter]:
        """What a shipped method takes. Importing it to ask would take over a second."""
        module, _, name = target.partition(":")
        path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
        node = _definition(_parse(path), name)
        given = (_definition(node, "__init__") if isinstance(node, ast.ClassDef) else node).args
        names = [argument.arg for argument in given.args + given.kwonlyargs]
        defaults: list[Any] = [None] * (len(given.args) - len(given.defaults)) + given.defaults
        taken = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(default, "value", None))
            for name, default in zip(names, defaults + given.kw_defaults, strict=True)
            if name != "self"
        ]
        taken += [Parameter(given.kwarg.arg, Parameter.VAR_KEYWORD)] if given.kwarg else []
        return {parameter.name: parameter for parameter in taken}

    def _of_command(self, command: list[str]) -> Iterator[str]:
        for argument in command:
            with suppress(OSError):  # Most arguments name no file.
                yield self._file_digest(self.folder / argument)
        if program := which(command[0]):
            yield self._file_digest(Path(program))

    def _of_module(self, module: str, unused: tuple[str, ...] = ()) -> str:
        root = self.script(module)
        home = root.parent if root and module.endswith(".py") else self.folder
        libraries = {"numpy"} if root else {"numpy", "scipy", module.partition(".")[0]}
        files = {module: root} if root else {}
        unread = list(files)
        while unread:
            importer = unread.pop()
            for name in self._imports(importer, files[importer], home):
                if name in files or (importer == module and name.startswith(unused)):
                    continue
                if source := self._locate(name, home):
                    files[name] = source
                    unread.append(name)
                else:
                    libraries.add(name.partition(".")[0])
        libraries -= {"stratascan", *sys.stdlib_module_names}
        return digest(
            {name: self._file_digest(path) for name, path in files.items()},
            {name: self._versions(name) for name in libraries},
            sys.version_info[:2],
        )

    def _read_versions(self, library: str) -> list[str]:
        try:
            return [metadata.version(_DISTRIBUTIONS.get(library, library))]
        except (metadata.PackageNotFoundError, ValueError):
            return sorted(map(metadata.version, self._distributions.get(library, ())))

    @cached_property
    def _distributions(self) -> Any:
        return metadata.packages_distributions()

    def _read_imports(self, module: str, path: Path, home: Path) -> set[str]:
        """Every module that the file imports, at its top or inside a function."""
        if path.suffix != ".py":
            return set()
        is_package = path.name == "__init__.py"
        package = module if is_package else module.rpartition(".")[0]
        names = set()
        for node in _statements(_parse(path)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # A relative import that leaves the package.
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names |= {base} | {f"{base}.{alias.name}" for alias in node.names}
        # A lazy package's table of names is not code that a method uses; their homes are.
        for name in [name for name in names if name.partition(".")[0] == "stratascan"]:
            if homes := self._lazy_names(self._locate(name, home)):
                words = set(re.findall(r"\w+", path.read_text("utf-8", "replace")))
                names = names - {name} | {
                    f"stratascan.{homes[word]}" for word in words & set(homes)
                }
        return names


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None


def _definition(parent: Any, name: str) -> Any:
    return next(node for node in parent.body if getattr(node, "name", None) == name)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like ``ast.walk``, but without the expressions, which are most of a tree."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield child
            yield from _statements(child)


def _lazy_names(path: Path | None) -> dict[str, str]:
    if path is None or path.name != "__init__.py":
        return {}
    for node in _parse(path).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_HOMES":
            return ast.literal_eval(node.value)
    return {}


def _locate(module: str, home: Path) -> Path | None:
    """The file of a module of ours or the user's; None for installed libraries."""
    top, *inner = module.split(".")
    if top == "stratascan":
        stem = _PACKAGE
    elif top in sys.stdlib_module_names or not top.isidentifier():
        return None
    else:
        beside = PathFinder.find_spec(top, [str(home)])
        spec = beside if beside and beside.origin else find_spec(top) or beside
        if spec is None:
            return None
        stem = Path(next(iter(spec.submodule_search_locations or ()), str(spec.origin)))
        if {"site-packages", "dist-packages"} & set(stem.parts):
            return None
    stem = stem.joinpath(*inner)
    candidates = [stem, stem / "__init__.py", stem.with_name(f"{stem.name}.py")]
    return next((path for path in candidates if path.is_file()), None)

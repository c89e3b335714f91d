"""A fitted model on disk: plain arrays and JSON in one versioned .npz file, never a pickle.

The estimator writes a description and its arrays. A command may add sections of JSON.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from stratascan.core.arrays import Array
from stratascan.core.errors import InputError
from stratascan.core.files import atomic_path

FORMAT_VERSION = 2
_BAD_ARCHIVE = (BadZipFile, EOFError, NotImplementedError, SyntaxError, TokenError, zlib.error)
_BAD_CONTENT = (LookupError, TypeError, ValueError)


def write_model(path: Path, description: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write the file whole or not at all. ``description`` is stored as JSON."""
    text = json.dumps({"format": FORMAT_VERSION, **description}, default=lambda v: v.tolist())
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, description=text, **arrays)


@contextmanager
def open_model(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """The description and the arrays. Whatever is missing or malformed is an ``InputError``."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            description = json.loads(str(arrays["description"]))
            if description["format"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {description['format']}, and this release reads up "
                    f"to {FORMAT_VERSION}. Upgrade StrataSCAN."
                )
            yield description, arrays
    except InputError:
        raise
    except (*_BAD_ARCHIVE, *_BAD_CONTENT) as error:
        raise InputError(f"{path} is damaged, or is not a saved StrataSCAN model.") from error


def add_sections(path: Path, sections: Mapping[str, bytes | Array]) -> None:
    """Add JSON texts or arrays, by name, to a model just written to a temporary path."""
    with ZipFile(path, "a") as archive:
        for name, content in sections.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asarray(content))


def read_section[Section](
    path: Path, name: str, parse: Callable[[bytes], Section]
) -> Section | None:
    """A section, parsed, or None if the model has none of this name."""
    with open_model(path) as (_, arrays):
        return parse(arrays[name].item()) if name in arrays else None

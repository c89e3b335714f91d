"""A fitted model on disk: plain arrays and JSON in one versioned .npz file, never a pickle."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from stratascan.core.arrays import Array
from stratascan.core.errors import InputError
from stratascan.core.files import atomic_path

FORMAT_VERSION = 1


def write_model(path: Path, description: dict[str, Any], arrays: dict[str, Array]) -> None:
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
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a saved StrataSCAN model.") from error

"""A saved model: the estimator's own archive, with the preparation as one more array."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from stratascan.analysis.preparation.plan import Preparation
from stratascan.core.errors import InputError

_MEMBER = "preparation_v1"
_PREPARATION = TypeAdapter(Preparation)


def save_model(estimator: Any, preparation: Preparation, path: Path) -> None:
    estimator.save(path)
    with zipfile.ZipFile(path, "a") as archive, archive.open(f"{_MEMBER}.npy", "w") as member:
        np.save(member, np.array(_PREPARATION.dump_json(preparation)))


def load_model(path: Path) -> tuple[Any, Preparation]:
    from stratascan.estimator import StrataSCAN

    with path.open("rb") as file:
        try:
            archive = np.load(file, allow_pickle=False)
            preparation = _PREPARATION.validate_json(archive[_MEMBER].item())
            return StrataSCAN.load(path), preparation
        except InputError:
            raise
        except Exception as error:  # A damaged archive fails in many ways.
            raise InputError(
                f"{path}: it is damaged, or not a model from this version of `stratascan cluster`."
            ) from error

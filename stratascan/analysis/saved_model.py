"""What ``cluster`` adds to the estimator's model file, so that it can label further files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from stratascan.analysis.describing.phenotypes import Phenotypes
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.progress import waiting
from stratascan.analysis.settings import read_record
from stratascan.analysis.study.alignment import Alignment
from stratascan.analysis.study.names import Naming
from stratascan.analysis.study.resemblance import Yardstick
from stratascan.core.errors import InputError
from stratascan.core.model_file import add_sections, open_model, read_section
from stratascan.io.readers import read_table

_PREPARATION, _PHENOTYPES = TypeAdapter(Preparation), TypeAdapter(Phenotypes)
_NAMING, _ALIGNMENT = TypeAdapter(Naming), TypeAdapter(Alignment)
_YARDSTICK = "yardstick_rows", "yardstick_labels"


@dataclass(frozen=True)
class SavedModel:
    estimator: Any
    preparation: Preparation
    phenotypes: Phenotypes | None
    """None for a model of version 1.0 that has been moved out of its folder."""
    naming: Naming = field(default_factory=Naming)
    alignment: Alignment = field(default_factory=dict)
    yardstick: Yardstick | None = None
    """None for a model of version 1.0."""


def save_model(model: SavedModel, path: Path) -> None:
    model.estimator.save(path)
    sections: dict[str, Any] = {
        "preparation_v1": _PREPARATION.dump_json(model.preparation),
        "naming_v1": _NAMING.dump_json(model.naming),
        "alignment_v1": _ALIGNMENT.dump_json(model.alignment),
    }
    if model.yardstick:
        sections |= dict(
            zip(_YARDSTICK, (model.yardstick.rows, model.yardstick.labels), strict=True)
        )
    if model.phenotypes:
        sections["phenotypes_v1"] = _PHENOTYPES.dump_json(model.phenotypes)
    add_sections(path, sections)


@waiting("Loading the model")
def load_model(path: Path) -> SavedModel:
    from stratascan.estimator import StrataSCAN

    preparation = read_section(path, "preparation_v1", _PREPARATION.validate_json)
    if preparation is None:
        raise InputError(
            f"{path} is not a model from `stratascan cluster`: it does not say how to prepare the "
            "columns. Use it in Python, with StrataSCAN.load."
        )
    phenotypes = read_section(path, "phenotypes_v1", _PHENOTYPES.validate_json)
    with open_model(path) as (_, arrays):
        yardstick = Yardstick(*(arrays[n] for n in _YARDSTICK)) if _YARDSTICK[0] in arrays else None
    return SavedModel(
        StrataSCAN.load(path),
        replace(preparation, notes=(), warnings=()),  # Those were about the fitted files.
        phenotypes or _phenotypes_beside(path, preparation),
        read_section(path, "naming_v1", _NAMING.validate_json) or Naming(),
        read_section(path, "alignment_v1", _ALIGNMENT.validate_json) or {},
        yardstick,
    )


def _phenotypes_beside(path: Path, preparation: Preparation) -> Phenotypes | None:
    """Version 1.0 kept the phenotypes only in the tables that it wrote with the model."""
    finer = path.with_name("subclusters.csv")
    try:
        record = read_record(path.with_name("settings.json"))
        same_run = _PREPARATION.validate_python(record["preparation"]) == preparation
        if path.name != "model.npz" or record["settings"]["model"] or not same_run:
            return None
        return Phenotypes(
            _by_label(read_table(path.with_name("clusters.csv")), "cluster"),
            _by_label(read_table(finer), "subcluster") if finer.exists() else {},
        )
    except InputError, OSError, LookupError, TypeError, ValidationError:
        return None


def _by_label(table: pa.Table, level: str) -> dict[int, str]:
    return {row[level]: (row["phenotype"] or "").removeprefix("'") for row in table.to_pylist()}

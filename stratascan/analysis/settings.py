"""The settings of one analysis, and the file from which it is replayed."""

import json
from dataclasses import asdict, fields, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
)

from stratascan.analysis.preparation.choices import Choices, Scale
from stratascan.analysis.preparation.preparation import Preparation
from stratascan.analysis.study.names import Naming
from stratascan.analysis.study.sheet import Study
from stratascan.core.errors import InputError, first_fault
from stratascan.core.memory import as_bytes
from stratascan.core.text import clipped
from stratascan.io.parquet import parquet_parts

FORMAT = 2
_END_BYTES = 1 << 20
_BESIDE_A_MODEL = {
    "files", "part", "model", "export", "subclusters", "samples", "align", "map", "memory",
}  # fmt: skip
Export = Literal["fcs", "h5ad", "csv"]


class Settings(BaseModel):
    """Each field is the option of ``stratascan cluster`` with the same name."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    files: list[Path] = []
    part: str | None = None
    columns: list[str | int] = []
    exclude: list[str | int] = []
    cofactor: PositiveFloat | Literal["auto", "none"] = "auto"
    log: list[str | int] = []
    scale: Scale = "auto"
    compensate: bool | None = None
    include: list[str | int] = []
    places: list[str | int] = []
    id: str | None = None
    text: str | None = None
    fill: bool = True
    plain: bool = False
    method: str = "StrataSCAN"
    params: dict[str, Any] = {}
    seed: int = 0
    subclusters: bool = True
    model: Path | None = None
    export: list[Export] = []
    samples: Path | None = None
    align: bool = True
    map: bool = False
    memory: Annotated[PositiveInt, BeforeValidator(as_bytes)] | None = None

    @property
    def choices(self) -> Choices:
        return Choices(**{field.name: getattr(self, field.name) for field in fields(Choices)})


def make_settings(options: dict[str, Any], replay: Path | None = None) -> Settings:
    """Settings from the options that were given, on top of those in the file ``replay``."""
    saved = Settings()
    if replay:
        record = read_record(replay)
        saved = _validated(record["settings"], f"{replay}: ")
        if record["format"] == 1 and not (saved.model or options.get("model")):
            saved = saved.model_copy(update={"plain": True})  # All that version 1.0 did.
    given = {name: value for name, value in options.items() if value not in (None, [], {})}
    same_method = given.get("method", saved.method).casefold() == saved.method.casefold()
    given["params"] = (saved.params if same_method else {}) | given.get("params", {})
    settings = _validated(saved.model_dump() | given, "--")
    if settings.model:
        for name in sorted(Settings.model_fields.keys() - _BESIDE_A_MODEL):
            if getattr(settings, name) != getattr(Settings(), name):
                raise InputError(f"A saved model brings its own {name}: leave that option out.")
    return settings


def write_record(
    settings: Settings,
    preparation: Preparation,
    study: Study,
    naming: Naming,
    estimator: Any,
    path: Path,
) -> None:
    """The settings, with absolute paths, and what was decided from them."""
    paths = {
        "files": [file.absolute() for file in settings.files],
        "model": settings.model and settings.model.absolute(),
        "samples": settings.samples and settings.samples.absolute(),
    }
    record = {
        "format": FORMAT,
        "stratascan": version("stratascan"),
        "settings": settings.model_copy(update=paths).model_dump(),
        "preparation": asdict(replace(preparation, mixture=None, components=None)),
        "study": asdict(study),
        "naming": asdict(naming),
        "clusters_digest": clusters_digest(estimator),
        "fingerprints": list(map(_fingerprint, settings.files)),
    }
    path.write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")


def clusters_digest(estimator: Any) -> str:
    """It changes when a model is fitted or cut again, and not when its clusters are named."""
    evidence = [float(value) for value in getattr(estimator, "evidence_", ())]
    return sha256(json.dumps(evidence).encode()).hexdigest()[:16]


def require_same_files(path: Path, files: list[Path]) -> None:
    """Labels go by position, so they would silently be wrong for a file that was sorted since."""
    for file, known in zip(files, _read_entry(path, "fingerprints", list[str]()), strict=False):
        if _fingerprint(file) != known:
            raise InputError(
                f"{file} has changed since it was clustered. Run `stratascan cluster` again."
            )


def _fingerprint(path: Path) -> str:
    """Of the size and both ends of a file, or of each part in a folder. It may be huge."""
    found = sha256()
    parts = [path / name for name in parquet_parts(path)] if path.is_dir() else [path]
    for part in filter(Path.is_file, parts):
        with part.open("rb") as file:
            found.update(file.read(_END_BYTES))
            file.seek(max(file.tell(), part.stat().st_size - _END_BYTES))
            found.update(b"%d %b" % (file.tell(), file.read()))
    return found.hexdigest()[:16]


def read_record(path: Path) -> dict[str, Any]:
    """What `write_record` wrote."""
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        cause = clipped(str(error))
        raise InputError(f"{path}: not the settings of `stratascan cluster` ({cause}).") from None
    if not (
        isinstance(record, dict) and type(record.get("format")) is int and "settings" in record
    ):
        raise InputError(
            f"{path}: not the settings of `stratascan cluster`, which have a whole number as "
            '"format", and "settings".'
        )
    if record["format"] > FORMAT:
        raise InputError(f"{path}: a newer StrataSCAN wrote these settings. Upgrade to use them.")
    return record


def read_naming(path: Path) -> Naming:
    return _read_entry(path, "naming", Naming())


def read_study(path: Path, files: list[str]) -> Study:
    """The samples in a record. One of version 1.0 has a sample for each of ``files``."""
    study = _read_entry(path, "study", Study.of_files(files))
    if study.sample_of.keys() != set(files):
        raise InputError(f"{path}: its study and its settings list different files.")
    return study


def _read_entry[Entry](path: Path, key: str, default: Entry) -> Entry:
    try:
        return TypeAdapter(type(default)).validate_python(read_record(path).get(key, default))
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error).cause}") from None


def _validated(values: Any, prefix: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        place, cause = first_fault(error, list(Settings.model_fields))
        raise InputError(f"{prefix}{place[0] if place else 'settings'}: {cause}") from None

"""What a protocol may say, and where the shipped ones are. docs/protocols.md is the reference."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StrictInt,
    ValidationError,
    model_validator,
)

from stratascan.core.errors import InputError, first_fault, suggestion
from stratascan.runner.protocol.document import Document


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    return value if isinstance(value, list) else [value]


def is_pattern(file: str | None) -> bool:
    return bool({"*", "?"} & set(file or ""))


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice.")
    return values


def _fold(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}.")
    return value


def _placeholder(value: Any) -> Any:
    """Without its quotes, YAML reads ``{input}`` as a mapping."""
    is_bare = isinstance(value, dict) and list(value.values()) == [None]
    return f"{{{next(iter(value))}}}" if is_bare else value


Item = TypeVar("Item")
Several = Annotated[list[Item], Field(min_length=1), BeforeValidator(as_list)]
Grid = Annotated[Several[Item], AfterValidator(_distinct)]
Word = Annotated[Item, BeforeValidator(_fold)]
Number = Annotated[Item, BeforeValidator(_not_boolean)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Column = Name | StrictInt
Text = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]
Seed = Number[Annotated[int, Field(ge=0, lt=2**32)]]
Size = Number[Annotated[int, Field(ge=10, le=10**10)]]
Positive = Number[Annotated[float, Field(gt=0, allow_inf_nan=False)]]


class _Section(BaseModel):
    """Keys are read in any letter case; an empty one counts as absent; an unknown one is wrong."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @classmethod
    def _expand(cls, shorthand: Any) -> Any:
        return shorthand

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        given = given if isinstance(given, dict) else cls._expand(given)
        if not isinstance(given, dict):
            raise ValueError(f"should be `key: value` pairs, of {', '.join(cls.model_fields)}.")
        values = {}
        for key, value in given.items():
            name = _fold(str(key))
            if name in values:
                raise ValueError(f"{name!r} is given twice.", key)
            if name not in cls.model_fields:
                known = cls.model_fields
                hint = suggestion(name, known) or f" Known keys: {', '.join(known)}."
                raise ValueError(f"unknown key.{hint}", str(key))
            values[name] = value
        return {name: value for name, value in values.items() if value is not None}

    def _kind(self, allowed: dict[str, set[str]]) -> None:
        """Exactly one key of ``allowed`` is given, and no option that belongs to another."""
        kinds = [kind for kind in allowed if kind in self.model_fields_set]
        if len(kinds) != 1:
            raise ValueError(f"give exactly one of: {', '.join(allowed)}.")
        for kind, options in allowed.items():
            if misplaced := (options & self.model_fields_set) - allowed[kinds[0]]:
                raise ValueError(f"goes with `{kind}`, not with `{kinds[0]}`.", min(misplaced))


class Limits(_Section):
    """What one cell may use."""

    threads: Number[Annotated[int, Field(ge=1, le=4096)]] = 1
    timeout: Positive = 1200.0
    memory_mb: Positive = 8192.0

    def overridden(self, *others: Limits) -> Limits:
        changes = {
            name: getattr(other, name) for other in others for name in other.model_fields_set
        }
        return self.model_copy(update=changes) if changes else self


class Sharpening(_Section):
    """Arguments of ``stratascan.sharpen``; a bare number is the threshold."""

    method: Word[Name] | None = None
    threshold: Number[Annotated[float, Field(ge=0, le=1)]] | None = None
    threshold_abs: Number[Annotated[float, Field(allow_inf_nan=False)]] | None = None
    noise: Word[Literal["cluster", "ignore"]] | None = None

    @classmethod
    def _expand(cls, shorthand: Any) -> Any:
        return {} if shorthand is True else {"threshold": shorthand}


PREPARATION = {
    *("columns", "exclude", "truth", "background"),
    *("prepare", "cofactor", "scale", "compensate"),
}


class CaseEntry(_Section):
    id: Name | None = None
    suite: Name | None = None
    family: Word[Name] | None = None
    n: Grid[Size] | None = None
    params: dict[str, JsonValue] = {}
    file: Text | None = None
    columns: Several[Column] | None = None
    exclude: Several[Column] | None = None
    prepare: Word[Literal["cluster", "none"]] | None = None
    cofactor: Word[Positive | Literal["auto", "none"]] | None = None
    scale: Word[Literal["none", "robust", "standard", "auto"]] | None = None
    compensate: bool | None = None
    truth: Column | None = None
    background: Several[str] | None = None
    obtain: str = ""
    unlabelled: Grid[Word[Literal["count", "drop", "auto"]]] = ["count"]
    seeds: Grid[Seed] | None = None
    methods: Several[Name] | None = None
    limits: Limits = Limits()

    @classmethod
    def _expand(cls, shorthand: Any) -> Any:
        return {"family": shorthand} if isinstance(shorthand, str) else shorthand

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self._kind({"family": {"n", "params"}, "file": PREPARATION | {"obtain"}})
        if self.family and "auto" in self.unlabelled:
            raise ValueError("`auto` goes with `file`, not with `family`.", "unlabelled")
        return self

    @property
    def name(self) -> str:
        if is_pattern(self.file):
            return self.id or self.suite or str(self.file)
        return self.id or self.family or Path(self.file or "").stem


class MethodEntry(_Section):
    id: Name | None = None
    method: Name | None = None
    estimator: Text | None = None
    command: Several[Annotated[Text, BeforeValidator(_placeholder)]] | None = None
    format: Word[Literal["csv", "npy"]] = "csv"
    uses: Several[Text] = []
    params: dict[str, JsonValue] = {}
    true_count_as: Name | None = None
    sharpen: Sharpening | None = None
    max_n: Size | None = None
    limits: Limits = Limits()

    @classmethod
    def _expand(cls, shorthand: Any) -> Any:
        return {"method": shorthand} if isinstance(shorthand, str) else shorthand

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self._kind({"method": set(), "estimator": {"uses"}, "command": {"format", "uses"}})
        if self.command and not self.id:
            raise ValueError("a command needs an `id`.")
        if self.true_count_as in self.params:
            raise ValueError(f"{self.true_count_as!r} is also under `params`.", "true_count_as")
        return self


class Protocol(_Section):
    name: Name | None = None
    description: str = ""
    limits: Limits = Limits()
    seeds: Grid[Seed] = [0]
    cases: Several[CaseEntry]
    methods: Several[MethodEntry]


def read_protocol(document: Document) -> Protocol:
    """Check a document against the schema; the first mistake is reported with its place."""
    try:
        return Protocol.model_validate(document.content)
    except ValidationError as error:
        raise document.error(*first_fault(error)) from None


def shipped_protocols() -> dict[str, Path]:
    """The protocols inside an installed wheel, or at the top of a checkout."""
    package = Path(__file__).parents[2]
    folder = package / "protocols"
    folder = folder if folder.is_dir() else package.parent / "protocols"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_protocol(name: str | Path) -> Path:
    """The file of that path, or else the shipped protocol of that name."""
    path, shipped = Path(name), shipped_protocols()
    if path.is_file():
        return path
    if str(name).lower() in shipped:
        return shipped[str(name).lower()]
    hint = suggestion(path.stem, shipped) or f" Shipped: {', '.join(shipped)}."
    raise InputError(f"{name} is neither a file nor a shipped protocol.{hint}")

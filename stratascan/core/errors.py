"""Mistakes that the user can mend, and help in wording them."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


class MissingExtraError(InputError):
    """An optional dependency is not installed."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, naming the choice closest to ``word``, if any is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


class Fault(NamedTuple):
    """A mistake in settings: the keys and positions that lead to it, and a sentence about it."""

    place: list[str | int]
    cause: str


def first_fault(error: ValidationError, names: Collection[str] = ()) -> Fault:
    """The first mistake that pydantic found, in plain words.

    Give the ``names`` of flat settings to have the closest suggested, and all the forms that a
    setting may take listed. A validator's ``ValueError(sentence, *keys)`` is passed on as it is.
    """
    faults = error.errors()
    first, place = faults[0], list(faults[0]["loc"])
    if first["type"] == "value_error":
        sentence, *keys = first["ctx"]["error"].args
        return Fault(place + keys, sentence)
    if first["type"].startswith("missing"):
        return Fault(place, f"`{place[-1]}` is required.")
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        name = str(place[-1])
        return Fault(place, f"there is no setting {name!r:.60}.{suggestion(name, names)}")
    forms = [fault for fault in faults if fault["loc"][:1] == first["loc"][:1]]
    rules = [fault["msg"].removeprefix("Input ") for fault in (forms if names else [first])]
    rule, *others = dict.fromkeys(rules)
    rule += "".join(f", or {other.removeprefix('should be ')}" for other in others)
    return Fault(place, f"{rule}, not {first['input']!r:.60}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{module} is not installed. In a clone of StrataSCAN, run: pip install '.[{extra}]'"
        ) from error

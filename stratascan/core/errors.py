"""Mistakes that the user can mend, and help in wording them."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


class MissingExtraError(InputError):
    """An optional dependency is not installed."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, naming the choice closest to ``word``, if any is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{module} is not installed. In a clone of StrataSCAN, run: pip install '.[{extra}]'"
        ) from error

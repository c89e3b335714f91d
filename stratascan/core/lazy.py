"""Names that a package imports on first use."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any


def lazy_names(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's ``__getattr__`` and ``__dir__``, given the module that holds each name.

    A module is named from the top of the package, as in ``io.readers``.
    """

    def fetch(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(f"stratascan.{homes[name]}:{name}")

    return fetch, lambda: list(homes)

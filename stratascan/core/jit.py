"""The one way kernels are compiled: lazily, cached on disk, and free of the interpreter lock."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """``numba.njit`` with the project's settings; use as ``@kernel`` or ``@kernel(inline=...)``."""

    def compile_lazily(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # No folder is writable: compile in every process instead.
            return cast(Function, numba.njit(**settings)(function))

    return compile_lazily if function is None else compile_lazily(function)


class _CompilationNotice(event.Listener):
    """Explains the pause the first time that a kernel is not found in the cache."""

    shown = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("stratascan."):
            self.shown = True
            logging.getLogger("stratascan").warning(
                "StrataSCAN is compiling its kernels for this machine; later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())

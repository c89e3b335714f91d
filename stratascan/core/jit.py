"""The one way kernels are compiled: lazily, cached on disk, and free of the interpreter lock."""

import gc
import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast, overload

import llvmlite.binding as llvm
import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

FAST = {"reassoc", "contract", "arcp"}  # For ``fastmath``: sums vectorise, and NaN is still NaN.
_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_FOR_ARRAY_EXPRESSIONS = InlineClosureLikes, NopythonRewrites


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, unroll: bool = False, **options: Any) -> Any:
    """``numba.njit`` with the project's settings; use as ``@kernel`` or ``@kernel(inline=...)``.

    With ``_nrt=False``, loops are unrolled only if ``unroll`` says that it is worth compiling. To
    numba ``x**2`` is a loop too, so write ``np.square(x)``.
    """
    if not options.get("_nrt", True):
        options["pipeline_class"] = _UnrollingCompiler if unroll else _QuickCompiler

    def compile_lazily[Function: Callable[..., Any]](function: Function) -> Function:
        compiled = numba.njit(**_SETTINGS | options)(function)
        if not options.get("no_cpython_wrapper"):  # Or else it is cached within its callers.
            with suppress(RuntimeError):  # No folder is writable: compile in every process.
                compiled._cache = _Cache(function)
        return cast(Function, compiled)

    return compile_lazily if function is None else compile_lazily(function)


class _QuickCompiler(Compiler):
    """numba's compiler, less the steps that do little for a kernel that allocates nothing."""

    unrolls = False

    def define_pipelines(self) -> Any:
        state = self.state
        kind = _Part if state.flags.no_cpython_wrapper else _Whole
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.unrolls = self.unrolls
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            step for step in pipeline.passes if step[0] not in _FOR_ARRAY_EXPRESSIONS
        ]
        pipeline.finalize()
        return [pipeline]


class _UnrollingCompiler(_QuickCompiler):
    unrolls = True


class _Whole(JITCodeLibrary):
    """Code that is optimised once, where numba would do so three times."""

    unrolls: bool

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # It only unpacks the arguments.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """The final run does all of this again."""

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.loop_unrolling = True, self.unrolls
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(_Whole):
    """Code that only kernels call. Each compiles a copy, so it needs no machine code itself."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _Cache(FunctionCache):
    """numba's cache, but a failure to read or write it only costs a compilation, and an edit to
    a kernel also renews the kernels of other files that call it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        files: Any = self._cache_file
        files._source_stamp = files._source_stamp, _imported_kernels_digest(function.__module__)
        self._index = Path(files._index_path)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first import all that it needs to compile, which takes a quarter second.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            self._discard()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # The index is written first, and may now point to older code.
            self._discard()

    def _discard(self) -> None:
        with suppress(OSError):
            self._index.unlink()


@cache
def _imported_kernels_digest(module: str) -> str:
    """Covers the files whose kernels or intrinsics a module imports, directly or not."""
    homes = {
        value.__wrapped__.__module__
        for value in vars(sys.modules[module]).values()
        if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__")
    }
    digest = hashlib.sha256()
    for home in sorted(homes - {module}):
        digest.update(Path(str(sys.modules[home].__file__)).read_bytes())
        digest.update(_imported_kernels_digest(home).encode())
    return digest.hexdigest()


class _Compilation(event.Listener):
    """Explains the pause the first time that a kernel is not found in the cache, and shortens it
    by holding off the garbage collector, which would walk the compiler's objects over and over."""

    shown, holder = False, None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not (dispatcher.py_func.__module__ or "").startswith("stratascan."):
            return
        if not self.shown:
            self.shown = True
            logging.getLogger("stratascan").warning(
                "StrataSCAN is compiling its kernels for this machine; later runs reuse them."
            )
        if gc.isenabled():
            self.holder = dispatcher
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self.holder:
            self.holder = None
            gc.enable()


event.register("numba:compile", _Compilation())

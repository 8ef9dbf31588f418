"""How kernels are compiled: once, cached on disk, and never for a particular network.

Only what Python or C calls becomes machine code of its own. A kernel that another one calls is compiled into that,
which halves the time that the first use takes.
"""

from __future__ import annotations

import gc
import sys
import threading
import zlib
from collections.abc import Callable
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.ccallback import CFunc

from crnlang.codegen import PartCompiler, WholeCompiler, keep_on_disk

F = TypeVar("F", bound=Callable[..., Any])

POINTER, REAL = numba.int64, numba.float64  # the usual arguments of a callback

_USUAL: dict[str, Any] = {"error_model": "numpy"}
_UNCOUNTED: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}, **_USUAL}
_SIGNS_OF_KERNELS = {
    "kernel",
    "hot_kernel",
    "brief_kernel",
    "inline",
    "subroutine",
    "c_callback",
    "intrinsic",
    "NamedTuple",
}
_COMPILING = threading.Lock()


def kernel(function: F) -> F:
    """A function that runs as machine code, without the GIL."""
    return _Kernel.of(function, _USUAL)


def hot_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return _Kernel.of(function, _UNCOUNTED)


def brief_kernel(function: F) -> F:
    """A hot kernel that keeps the GIL, since handing that to another thread would take longer than the call."""
    return _Kernel.of(function, _UNCOUNTED, nogil=False)


def inline(function: F) -> F:
    """A helper that allocates nothing and is copied into each call, with any constant arguments folded in."""
    return _as_part(_stamped(function), {"forceinline": True, **_UNCOUNTED})


def subroutine(function: F) -> F:
    """A large helper that allocates nothing. Without this, whatever a callback calls is copied into every call."""
    return _as_part(_stamped(function), {"forceinline": False, **_UNCOUNTED})


def c_callback(*arguments: Any, result: Any = numba.int32) -> Callable[[Callable[..., Any]], Callable[[], int]]:
    """A function for C code to call. Calling it from Python gives its address, and compiles it the first time."""

    def decorate(function: Callable[..., Any]) -> Callable[[], int]:
        @cache
        def compiled() -> Any:
            options = {"forceinline": True, **_UNCOUNTED}
            callback = CFunc(_stamped(function), (arguments, result), {}, options, WholeCompiler)
            keep_on_disk(callback, function)
            callback.compile()
            return callback

        @cache
        def address() -> int:
            with _COMPILING:
                return compiled().address

        return address

    return decorate


class _Kernel(partial[Any]):
    """Python calls the kernel's own machine code. numba, asking for its type, gets the part for other kernels."""

    @classmethod
    def of(cls, function: Callable[..., Any], options: dict[str, Any], nogil: bool = True) -> Any:
        compile_whole = numba.njit(nogil=nogil, no_cfunc_wrapper=True, pipeline_class=WholeCompiler, **options)
        keep_on_disk(whole := compile_whole(_stamped(function)), function)
        made = update_wrapper(cls(whole), function)
        vars(made)["part"] = cache(partial(_as_part, function, options))
        return made

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(vars(self)["part"]())


def _as_part(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    part = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, pipeline_class=PartCompiler, **options)(function)
    # numba would compile it again for each constant that it is called with. LLVM folds those in by itself.
    resolve, plain = part.get_call_template, numba.types.unliteral
    part.get_call_template = lambda args, named: resolve(tuple(map(plain, args)), {n: plain(named[n]) for n in named})
    return part


def _stamped(function: F) -> F:
    """numba checks a cached kernel against its own file only, so all else that it draws on goes into its name."""
    function.__qualname__ += f"_{_stamp(function.__module__):08x}"
    return function


@cache
def _stamp(module: str) -> int:
    """A checksum of the module's text and constants, and likewise of the modules whose kernels and tables it uses."""
    names = dict(vars(sys.modules[module]))
    constants = [(name, value) for name, value in names.items() if isinstance(value, int | float)]
    stamp = zlib.crc32(Path(names["__file__"]).read_bytes() + repr(constants).encode())
    homes = {getattr(value, "__module__", None) or "" for value in names.values()}
    for home in sorted(homes - {module, __name__}):
        if home.startswith("crnlang.") and _holds_kernels(home):
            stamp = zlib.crc32(_stamp(home).to_bytes(4), stamp)
    return stamp


def _holds_kernels(module: str) -> bool:
    return bool(vars(sys.modules[module]).keys() & _SIGNS_OF_KERNELS)


class _Compiling(event.Listener):
    """Explains the wait, and holds off the garbage collector, which would take a tenth of it."""

    is_explained, depth, was_collecting = False, 0, False

    def on_start(self, compiling: Any) -> None:
        if not self.depth:
            self.was_collecting = gc.isenabled()
            gc.disable()
        self.depth += 1
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("crnlang.")
        if is_ours and not self.is_explained and sys.stderr and sys.stderr.isatty():
            self.is_explained = True
            print("crnlang is compiling its solver for this machine. That takes some seconds, once.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        self.depth -= 1
        if not self.depth and self.was_collecting:
            gc.enable()


event.register("numba:compile", _Compiling())

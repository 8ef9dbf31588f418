"""How kernels are compiled: once, cached on disk, and never for a particular network."""

from __future__ import annotations

import sys
import threading
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_FROM_PYTHON: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
_UNCOUNTED: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}}
_COMPILING = threading.Lock()


def kernel(function: F) -> F:
    return _compiled(partial(numba.njit, **_FROM_PYTHON), function)


def hot_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return _compiled(partial(numba.njit, **_FROM_PYTHON, **_UNCOUNTED), function)


def inner(function: F) -> F:
    """A hot kernel that only other kernels call, which spares the time to compile a way in from Python."""
    return _compiled(partial(numba.njit, no_cpython_wrapper=True, **_FROM_PYTHON, **_UNCOUNTED), function)


def inline(function: F) -> F:
    """A helper that allocates nothing and is compiled into each caller, with any constant arguments folded in."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_FROM_PYTHON, **_UNCOUNTED}
    return _compiled(partial(numba.njit, **options), function)


def c_callback(signature: Any) -> Callable[[Callable[..., Any]], Callable[[], int]]:
    """A function for C code to call. Calling it from Python gives its address, and compiles it the first time."""

    def decorate(function: Callable[..., Any]) -> Callable[[], int]:
        compiled = cache(partial(_compiled, partial(numba.cfunc, signature, **_UNCOUNTED), function))

        def address() -> int:
            with _COMPILING:
                return compiled().address

        return address

    return decorate


def _compiled(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    # numba checks a cached kernel against its own file only, so all else that it draws on goes into its name.
    function.__qualname__ += f"_{_stamp(function.__module__):08x}"
    try:
        return decorator(cache=True, error_model="numpy")(function)
    except RuntimeError:  # there is no folder that the cache could be written to
        return decorator(error_model="numpy")(function)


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
    signs = {"kernel", "hot_kernel", "inner", "inline", "intrinsic", "register_model", "NamedTuple"}
    return bool(vars(sys.modules[module]).keys() & signs)


class _Notice(event.Listener):
    """Explains the wait at a terminal, the first time that kernels are needed."""

    is_given = False

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("crnlang.")
        if is_ours and not self.is_given and sys.stderr and sys.stderr.isatty():
            self.is_given = True
            print("crnlang is compiling its kernels. That takes some seconds, once.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())

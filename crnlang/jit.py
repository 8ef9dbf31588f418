"""How kernels are compiled: once, cached on disk, and never for a particular network."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy"}
_FROM_PYTHON: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
_UNCOUNTED: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}}


def kernel(function: F) -> F:
    return numba.njit(**_FROM_PYTHON)(_stamped(function))


def hot_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return numba.njit(**_FROM_PYTHON, **_UNCOUNTED)(_stamped(function))


def inline(function: F) -> F:
    """A helper that allocates nothing and is compiled into each caller, with any constant arguments folded in."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_FROM_PYTHON, **_UNCOUNTED)(_stamped(function))


def c_callback(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """A function that allocates nothing, for C code to call at its `address`."""
    return lambda function: numba.cfunc(signature, _nrt=False, **_OPTIONS)(_stamped(function))


def _stamped(function: F) -> F:
    """numba checks a cached kernel against its own file only, so the files that it draws on go into its name."""
    function.__qualname__ += f"_{_stamp(function.__module__):08x}"
    return function


@cache
def _stamp(module: str) -> int:
    names = vars(sys.modules[module])
    stamp = zlib.crc32(Path(names["__file__"]).read_bytes())
    homes = {getattr(value, "__module__", None) or "" for value in list(names.values())}
    for home in sorted(homes - {module}):
        if home.startswith("crnlang.") and _holds_kernels(home):
            stamp = zlib.crc32(_stamp(home).to_bytes(4), stamp)
    return stamp


def _holds_kernels(module: str) -> bool:
    return bool(vars(sys.modules[module]).keys() & {"kernel", "hot_kernel", "inline", "intrinsic", "register_model"})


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

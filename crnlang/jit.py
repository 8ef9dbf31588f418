"""How kernels are compiled: once, cached on disk, and never for a particular network."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy"}


def kernel(function: F) -> F:
    return numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def hot_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return numba.njit(nogil=True, no_cfunc_wrapper=True, _nrt=False, fastmath={"contract"}, **OPTIONS)(function)


def inline(function: F) -> F:
    """A helper that allocates nothing and is compiled into each caller, with any constant arguments folded in."""
    return numba.njit(
        forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, fastmath={"contract"}, **OPTIONS
    )(function)

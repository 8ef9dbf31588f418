"""Names that a package imports on first use, so that nobody waits for a library that they do not need."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. `homes` gives the submodule that holds each name."""

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{homes[name]}"), name)
        setattr(import_module(package), name, value)
        return value

    return get


def lazy_method(module: str, function: str) -> Callable[[Any], Any]:
    """A method that a higher layer supplies, such as a notebook's hook, which must be on the object itself."""
    return lambda self: getattr(import_module(module), function)(self)

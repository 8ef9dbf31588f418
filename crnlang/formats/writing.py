"""Saving networks. Each format's module is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath, replacing, write_text
from crnlang.ir import Network

# For each extension, a module and its function, which gives the file's text in pieces or else writes to a `path`.
WRITERS = {
    ".xml": ("sbml_export", "sbml"),
    ".sbml": ("sbml_export", "sbml"),
    ".omex": ("sbml_export", "omex"),
    ".crn": ("crn_writer", "crn"),
    ".pil": ("pil_writer", "pil"),
    ".py": ("python_writer", "python"),
    ".tex": ("ode_writer", "latex"),
    ".txt": ("ode_writer", "text"),
}


def save(network: Network, path: FilePath, **options: object) -> None:
    """Writes the format that the extension names. A failure leaves an existing file as it was.

    Options: `plain=True` for `.crn`; `indexed=True` for `.tex` and `.txt`; `compact=True` for `.xml` and `.omex`;
    `lab_fuel` and `lab_rate` for `.pil`; and for `.omex` the time course's `until`, `points`, `rtol` and `atol`,
    and the names to `select` for its plot.
    """
    if unknown := options.keys() - options_for(path):
        raise CrnError(f"`{min(unknown)}` does not apply to {Path(path).suffix} files", str(path))
    writer = _writer(path)
    if "path" in signature(writer).parameters:
        with replacing(path) as draft:
            writer(network, draft, **options)
    else:
        write_text(path, writer(network, **options))


def options_for(path: FilePath) -> set[str]:
    """The options of `save` that apply to this file's format."""
    return signature(_writer(path)).parameters.keys() - {"network", "path"}


def _writer(path: FilePath) -> Callable[..., Any]:
    extension = Path(path).suffix.lower()
    if extension not in WRITERS:
        hint = f"end it in one of {', '.join(WRITERS)}"
        raise CrnError("cannot tell the format from the file's name", str(path), hint)
    module, function = WRITERS[extension]
    return getattr(import_module(f"crnlang.formats.{module}"), function)

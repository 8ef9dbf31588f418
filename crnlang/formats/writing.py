"""Saving networks. Each format's module is imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module
from inspect import signature
from pathlib import Path

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath, write_text
from crnlang.ir import Network

# For each extension, the module and the function that gives the file's text in pieces.
WRITERS = {
    ".xml": ("sbml_writer", "sbml"),
    ".sbml": ("sbml_writer", "sbml"),
    ".crn": ("crn_writer", "crn"),
    ".py": ("python_writer", "python"),
    ".tex": ("ode_writer", "latex"),
    ".txt": ("ode_writer", "text"),
}


def save(network: Network, path: FilePath, **options: object) -> None:
    """Writes the format that the extension names. A failure leaves an existing file as it was.

    Options: `plain=True` for `.crn`, and `indexed=True` for `.tex` and `.txt`.
    """
    extension = Path(path).suffix.lower()
    if extension not in WRITERS:
        raise CrnError(
            "cannot tell the format from the file's name", str(path), f"end it in one of {', '.join(WRITERS)}"
        )
    module, function = WRITERS[extension]
    writer = getattr(import_module(f"crnlang.formats.{module}"), function)
    for option in options.keys() - signature(writer).parameters:
        raise CrnError(f"`{option}` does not apply to {extension} files", str(path))
    write_text(path, writer(network, **options))

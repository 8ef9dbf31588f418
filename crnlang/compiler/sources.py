"""Finding and parsing `.crn` files, the bundled ones among them, and the files that they use."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from crnlang.diagnostics import CrnError, Diagnostic, Source, Span, suggest
from crnlang.files import FilePath, bundled, read_source
from crnlang.ir.origin import Origin
from crnlang.syntax import flat, tree
from crnlang.syntax.parser import parse


class Translated(Protocol):
    """A model of another format, as `.crn` text. The other fields are those of its `Network`."""

    @property
    def text(self) -> str: ...
    @property
    def aliases(self) -> Mapping[str, str]: ...
    @property
    def start_params(self) -> Mapping[str, str]: ...
    @property
    def warnings(self) -> Sequence[Diagnostic]: ...
    @property
    def origin(self) -> Origin: ...


# How a used file is read. The compiler knows no format but its own, so its caller supplies the others.
Reader = Callable[[Path], Source | Translated]


class Used(NamedTuple):
    source: Source
    statements: list[tree.Statement]
    translated: Translated | None = None


def bundled_networks() -> dict[str, Path]:
    """The networks that come with crnlang, by name."""
    return {path.stem: path for path in sorted(bundled("networks").glob("*.crn"))}


def find(name: FilePath) -> Path:
    """The file of this name, or else the bundled network."""
    if (path := Path(name)).exists():
        return path
    stem, networks = str(name).removesuffix(".crn"), bundled_networks()
    if stem not in networks:
        raise CrnError("there is no such file or bundled network", str(name), suggest(stem, networks))
    return networks[stem]


def libraries() -> dict[str, Path]:
    """The bundled files that hold only modules."""
    return {path.stem: path for path in sorted(bundled("networks", "library").glob("*.crn"))}


def library_with(module: str) -> str | None:
    """The bundled library that defines this module, if any."""
    for name, path in libraries().items():
        if any(isinstance(node, tree.Module) and node.name.text == module for node in read(path)[1]):
            return name
    return None


def used_path(name: str, use: Span) -> Path:
    """The file that a `use` statement names: beside the file that uses it, or else bundled.

    A bundled network's bare name always means that network. Otherwise `.crn` may be left out.
    """
    path, networks, stem = Path(use.source.path).parent / name, bundled_networks(), name.removesuffix(".crn")
    if "\0" not in name and name not in networks:
        if os.path.isfile(path):
            return path
        beside = Path(f"{path}.crn")
        if os.path.isfile(beside) and not (name in libraries() and beside.resolve() == Path(use.source.path).resolve()):
            return beside
    known = networks | libraries()
    if stem not in known:
        raise CrnError(f"there is no `.crn` file, other model or bundled network `{name}`", use, suggest(stem, known))
    return known[stem]


def read_used(path: Path, use: Span, reader: Reader) -> Used:
    """The statements of the file that a `use` names."""
    if path.is_relative_to(bundled("networks")):
        return Used(*read(path))
    found = reader(path)
    if not isinstance(found, Source):
        source = Source(f"{path} (as .crn)", found.text)
        return Used(source, flat.parse(source), found)
    # Errors quote their lines, and a model must not be able to show what some other file holds.
    if ".crn" not in Path(found.path).suffixes and not found.path.endswith(".crn"):
        raise CrnError(f"`{path.name}` is not a `.crn` file, nor a model in another format that can be read", use)
    return Used(found, flat.parse(found))


def read(path: Path) -> tuple[Source, list[tree.Statement]]:
    """A `.crn` file and its statements."""
    return _read_bundled(path) if path.is_relative_to(bundled("networks")) else _read(path)


def _read(path: Path) -> tuple[Source, list[tree.Statement]]:
    source = read_source(path)
    return source, parse(source)


_read_bundled = cache(_read)

"""Finding and parsing `.crn` files, the bundled ones among them."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from crnlang.diagnostics import CrnError, Source, Span, suggest
from crnlang.files import FilePath, bundled, read_source
from crnlang.syntax import tree
from crnlang.syntax.parser import parse


def bundled_networks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("networks").glob("*.crn"))}


def find(name: FilePath) -> Path:
    """The file of this name, or else the bundled network."""
    path, networks = Path(name), bundled_networks()
    if path.exists():
        return path
    stem = str(name).removesuffix(".crn")
    if stem not in networks:
        raise CrnError("there is no such file or bundled network", str(name), suggest(stem, networks))
    return networks[stem]


def used_path(name: str, use: Span) -> Path:
    """The file that a `use` statement names: beside the file that uses it, or else bundled."""
    path, networks = Path(use.source.path).parent / name, bundled_networks()
    if name.endswith(".crn") and "\0" not in name and path.is_file():
        return path
    stem = name.removesuffix(".crn")
    if stem not in networks:
        raise CrnError(f"there is no `.crn` file or bundled network `{name}`", use, suggest(stem, networks))
    return networks[stem]


def read(path: Path) -> tuple[Source, list[tree.Statement]]:
    return _read_bundled(path) if path.parent == bundled("networks") else _read(path)


def _read(path: Path) -> tuple[Source, list[tree.Statement]]:
    source = read_source(path)
    return source, parse(source)


_read_bundled = cache(_read)

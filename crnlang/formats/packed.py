"""Model files as they are stored: alone, compressed, or in a zip file such as a COMBINE archive."""

from __future__ import annotations

import io
import posixpath
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING

from crnlang.diagnostics import MAX_FILE_BYTES, CrnError, Source, check_limit
from crnlang.files import read_source

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element
    from zipfile import ZipFile

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ARCHIVES = (".omex", ".sedx", ".zip")
_MODELS = (".xml", ".sbml", ".net", ".crn")
_MANIFEST = "manifest.xml"
_CHUNK = 1 << 22
_MOST_DEFLATION = 1032  # the best ratio that gzip's method can reach

Folder = Callable[[str], Source]  # reads another file, by its path from the model's own folder


@dataclass(frozen=True)
class ModelFile:
    name: str  # for the network
    source: Source
    folder: Folder | None = None


def read_model_file(path: Path) -> ModelFile:
    """The text of a model, unpacked if its extension says so."""
    name = (
        Path(path.stem).stem if path.stem.lower().endswith(_MODELS) and not path.name.endswith(_MODELS) else path.stem
    )
    if path.suffix.lower() in _ARCHIVES:
        with _archive(path) as archive:
            member = _model_in(archive, path)

        def read(name: str) -> Source:
            with _archive(path) as archive:
                return _member(archive, path, posixpath.join(posixpath.dirname(member), name))

        return ModelFile(name, read(posixpath.basename(member)), read)
    return ModelFile(name, _read(path), lambda other: _read(path.parent / other))


def _read(path: Path) -> Source:
    if path.suffix.lower() not in _COMPRESSORS:
        return read_source(path)
    with _unpacking(path), import_module(_COMPRESSORS[path.suffix.lower()]).open(path) as stream:
        if path.suffix.lower() == ".gz" and (size := _stated_size(path)) > MAX_FILE_BYTES:
            message = f"the file says that it unpacks to {size:,} bytes, where the limit is {MAX_FILE_BYTES:,}"
            raise CrnError(message, str(path), "if it should be smaller, it has been cut short")
        # A file may hold more than it says, so it is counted before anything is kept.
        while stream.read(_CHUNK):
            if stream.tell() > MAX_FILE_BYTES:
                raise CrnError(f"the file unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes", str(path))
        stream.seek(0)
        return _decoded(stream, str(path))


def _stated_size(path: Path) -> int:
    """What a gzip file's last four bytes say that it holds at least, or 0 if it is too short for that to be true."""
    with path.open("rb") as file:
        file.seek(max((length := path.stat().st_size) - 4, 0))
        size = int.from_bytes(file.read(), "little")
    return size if size <= _MOST_DEFLATION * length else 0


def _decoded(stream: IO[bytes], path: str) -> Source:
    try:
        return Source(path, io.TextIOWrapper(stream, "utf-8-sig").read())
    except UnicodeDecodeError:
        raise CrnError("this is not UTF-8 text", path, "save the file as UTF-8") from None


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    from lzma import LZMAError
    from zipfile import BadZipFile

    try:
        yield
    except (OSError, EOFError, RuntimeError, BadZipFile, LZMAError, zlib.error) as error:
        raise CrnError(f"cannot unpack the file: {getattr(error, 'strerror', None) or error}", str(path)) from None


@contextmanager
def _archive(path: Path) -> Iterator[ZipFile]:
    from zipfile import ZipFile

    with _unpacking(path), ZipFile(path) as archive:
        yield archive


def _member(archive: ZipFile, path: Path, name: str) -> Source:
    name = posixpath.normpath(name)
    entry = next((one for one in archive.infolist() if posixpath.normpath(one.filename) == name), None)
    if entry is None:
        raise CrnError(f"the archive holds no `{name}`", str(path))
    # zipfile never gives more than the size that is stated.
    check_limit(entry.file_size, MAX_FILE_BYTES, "bytes in the unpacked file", f"{path}/{name}")
    with archive.open(entry) as stream:
        return _decoded(stream, f"{path}/{name}")


def _model_in(archive: ZipFile, path: Path) -> str:
    """The only model, or else the one that the manifest marks as the master, or that the experiments run."""
    names = [posixpath.normpath(name) for name in archive.namelist()]
    manifest = next((name for name in names if posixpath.basename(name) == _MANIFEST), None)
    if manifest is None:
        shown = (name for name in names if not posixpath.basename(name).startswith("."))
        models = [name for name in shown if name.lower().endswith(_MODELS)]
    else:
        contents = {_beside(manifest, one.get("location", "")): one for one in _elements(archive, path, manifest)}
        models = [name for name, one in contents.items() if "sbml" in one.get("format", "").lower()]
        models = [name for name in models if contents[name].get("master") in ("true", "1")] or models
        if len(models) > 1:
            experiments = (name for name, one in contents.items() if "sed-ml" in one.get("format", ""))
            run = {
                _beside(name, one.get("source", "")) for name in experiments for one in _elements(archive, path, name)
            }
            models = [name for name in models if name in run] or models
    if not models:
        raise CrnError("the archive holds no SBML model", str(path), "in COPASI, choose File > Export SBML")
    if len(models) > 1:
        listed = ", ".join(f"`{name}`" for name in models)
        raise CrnError(f"the archive holds several models: {listed}", str(path), "unzip it, and name one of them")
    return models[0]


def _beside(member: str, location: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(member), location.lstrip("/")))


def _elements(archive: ZipFile, path: Path, name: str) -> Iterator[Element]:
    from xml.etree import ElementTree

    source = _member(archive, path, name)
    try:
        return ElementTree.fromstring(source.text.lstrip()).iter()
    except ElementTree.ParseError as error:
        raise CrnError(f"this is not well-formed XML: {error}", source.path) from None

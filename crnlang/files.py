"""Reading users' files, and writing ours so that a failure leaves the old file as it was."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crnlang.diagnostics import MAX_FILE_BYTES, CrnError, Source, Span, check_limit

FilePath = str | os.PathLike[str]

PICTURE_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![0-9.]*$)")


def read_source(path: FilePath) -> Source:
    """The text of a user's UTF-8 file, without a byte-order mark and with Unix line ends."""
    try:
        check_limit(os.path.getsize(path), MAX_FILE_BYTES, "bytes in the file", str(path))
        return Source(str(path), Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise CrnError(f"cannot read the file: {error.strerror}", str(path)) from None
    except UnicodeDecodeError as error:
        if Path(path).suffix.lower() in _WORKBOOKS:
            raise CrnError("a workbook cannot be read as it is", str(path), "save the sheet as CSV, in UTF-8") from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CrnError(f"line {line} is not UTF-8 text", str(path), "save the file as UTF-8") from None


def read_json(path: FilePath) -> tuple[Source, Any]:
    """A JSON file's text, for messages to point into, and its value."""
    import json

    source = read_source(path)
    try:
        return source, json.loads(source.text)
    except json.JSONDecodeError as error:
        raise CrnError(f"this is not JSON: {error.msg.lower()}", Span(source, error.pos, error.pos + 1)) from None
    except (RecursionError, ValueError):
        raise CrnError("this JSON is nested too deeply, or holds too long a number", source.path) from None


def is_device(path: FilePath) -> bool:
    """A pipe or a device such as /dev/stdout has nothing to keep, and must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A path to write to, whose content takes the place of `path` only if the block succeeds."""
    special = is_device(path)
    target = Path(path if special else os.path.realpath(path))
    # The end of the name keeps its suffix, and leaves room within the longest name that a folder takes.
    draft = target if special else target.with_name(f".{os.getpid()}.{threading.get_ident()}.{target.name[-40:]}")
    try:
        yield draft
        if not special:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except (BrokenPipeError, CrnError):
        raise
    except Exception as error:
        # A library's own tidying up can fail in turn, as that of matplotlib's PDF writer does on a full disk.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise CrnError(f"cannot write the file: {cause.strerror or cause}", str(path)) from None
    finally:
        if not special and os.path.exists(draft):
            draft.unlink()


def write_text(path: FilePath, pieces: Iterable[str]) -> None:
    """Writes the pieces one after another as UTF-8. If that fails, the old file stays as it was."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)


def picture_format(path: FilePath) -> str:
    """The format that a picture's extension asks for, as matplotlib names it."""
    kind = Path(path).suffix.lower()[1:]
    if kind not in PICTURE_FORMATS:
        raise CrnError("cannot tell the picture's format from its name", str(path), "end it in .png, .svg or .pdf")
    return kind


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """A line of CSV for each row. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import csv
    from types import SimpleNamespace

    # `writerow` returns whatever its file's `write` does.
    writer = csv.writer(SimpleNamespace(write=str), lineterminator="\n")
    for row in rows:
        yield writer.writerow([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row])


def bundled(folder: str, *parts: str) -> Path:
    """A file shipped in the `grammar` or `networks` package."""
    from importlib import import_module

    return Path(import_module(f"crnlang.{folder}").__path__[0]).joinpath(*parts)

"""How the text of an argument becomes a value. Each function here is a `type` for argparse."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crnlang.diagnostics import CrnError
from crnlang.files import PICTURE_FORMATS, is_device, picture_format


def number_type(kind: type, least: float, what: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if least <= (value := kind(text)) < math.inf:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {what}, found {text!r}")

    return convert


positive = number_type(float, math.ulp(0), "a positive number")
not_negative = number_type(float, 0, "a number from 0 up")
count = number_type(int, 1, "a whole number from 1 up")
two_or_more = number_type(int, 2, "a whole number from 2 up")
whole = number_type(int, 0, "a whole number from 0 up")


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals and value.strip()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return name.strip(), value


def name_to_set(text: str) -> str:
    """A param or a species. Tables head a start value `start(A)`, so options take that too."""
    return text[6:-1] if text.startswith("start(") and text.endswith(")") else text


def setting(text: str) -> tuple[str, str]:
    name, value = assignment(text)
    return name_to_set(name), value


def output_path(text: str) -> str:
    """Refuses before the work starts what could not be written after it."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise CrnError("cannot write the file: " + ("it is a folder" if path.is_dir() else "no such folder"), text)
    if not (is_device(path) or os.access(os.path.dirname(os.path.realpath(path)), os.W_OK)):
        raise CrnError("cannot write the file: its folder is read-only", text)
    return text


def picture_path(text: str) -> str:
    picture_format(text)
    return output_path(text)


def table_path(text: str) -> str:
    """Refuses a name under which other programs would not open CSV."""
    kind = Path(text).suffix.lower()[1:]
    if kind in (*PICTURE_FORMATS, "xlsx", "xls", "ods"):
        hint = "-o writes no picture" if kind in PICTURE_FORMATS else "spreadsheets open that too"
        raise CrnError(f"the result is CSV, not a .{kind} file", text, f"end the name in .csv; {hint}")
    return output_path(text)

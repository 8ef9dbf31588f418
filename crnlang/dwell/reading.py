"""Signals from files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from crnlang.arguments import require_choice
from crnlang.arrays import Floats
from crnlang.diagnostics import MAX_FILE_BYTES, CrnError, check_limit, counted, suggest
from crnlang.dwell.signals import samples
from crnlang.dwell.tables import Table
from crnlang.files import FilePath, read_source

Column = int | str | None


def read_signal(path: FilePath, column: Column = None, decimal: str | None = None) -> list[Floats]:
    """The sweeps of an `.abf` file, or the one run of samples in an `.npy` or text file.

    `column` is a name, or a number from 1. `decimal` is `point` or `comma`, for text that could be read either way.
    """
    place, reader = str(path), {".npy": _read_npy, ".abf": _read_abf}.get(Path(path).suffix.lower())
    if decimal is not None:
        require_choice("decimal mark", decimal, ("point", "comma"))
    if reader is None:
        table = Table(read_source(path), decimal, several=column not in (None, 1, "1"))
        return [table.column(_choose(table.names, column, place))]
    try:
        check_limit(os.path.getsize(path), MAX_FILE_BYTES, "bytes in the file", place)
        return [samples(run, place=place) for run in reader(place, column)]
    except OSError as error:
        raise CrnError(f"cannot read the file: {error.strerror or error}", place) from None


def _read_npy(path: str, column: Column) -> list[Floats]:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise CrnError(f"this is not a NumPy array of numbers: {error}", path) from None
    if fields := array.dtype.names:
        return [np.array(array[fields[_choose([[name] for name in fields], column, path)]])]
    if array.ndim not in (1, 2) or not array.size:
        raise CrnError(f"the array has the shape {array.shape}, which is neither a signal nor a table", path)
    table = array.reshape(-1, 1) if array.ndim == 1 or len(array) == 1 else array
    return [np.array(table[:, _choose([[]] * table.shape[1], column, path)])]


def _read_abf(path: str, column: Column) -> list[Floats]:
    try:
        import pyabf
    except ImportError:
        raise CrnError("reading Axon files needs pyabf", path, "pip install 'crnlang[abf]'") from None
    try:
        recording, sweeps = pyabf.ABF(path), []
        channel = _choose([[name.strip("\0 ")] for name in recording.adcNames], column, path)
        for sweep in recording.sweepList:
            recording.setSweep(sweep, channel)
            sweeps.append(recording.sweepY)
    except CrnError:
        raise
    except Exception as error:  # pyabf lets through whatever a damaged file makes it raise
        raise CrnError(f"this is not a readable Axon file: {error}", path) from None
    return sweeps


def _choose(names: Sequence[Sequence[str]], column: Column, place: str) -> int:
    """The index of the column, given the names that each goes by."""
    listing = ", ".join(f"{number} ({each[0]})" if each else str(number) for number, each in enumerate(names[:12], 1))
    hint = f"choose with --column: {listing}{', ...' if len(names) > 12 else ''}"
    if column is None:
        if len(names) > 1:
            raise CrnError(f"the file has {len(names):,} columns; which is the signal?", place, hint)
        return 0
    wanted = str(column).strip()
    if wanted.removeprefix("-").isdecimal():
        if not 1 <= float(wanted) <= len(names):
            raise CrnError(f"there is no column {wanted}: the file has {counted(len(names), 'column')}", place, hint)
        return int(wanted) - 1
    exact = [index for index, each in enumerate(names) if wanted in each]
    matches = exact or [index for index, each in enumerate(names) if wanted.casefold() in map(str.casefold, each)]
    if len(matches) != 1:
        close = None if matches else suggest(wanted, (name for each in names for name in each))
        raise CrnError(f"{'more than one' if matches else 'no'} column is named `{wanted}`", place, close or hint)
    return matches[0]

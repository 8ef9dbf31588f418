"""Signals from files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from crnlang.arguments import require_choice, require_positive
from crnlang.arrays import Floats
from crnlang.diagnostics import MAX_FILE_BYTES, CrnError, check_limit, counted, suggest
from crnlang.dwell.signals import Sweep, samples
from crnlang.dwell.tables import SignalTable
from crnlang.dwell.times import sample_rate
from crnlang.dwell.units import unit_in
from crnlang.files import FilePath, read_source

Column = int | str | None


def read_signal(
    path: FilePath, column: Column = None, decimal: str | None = None, rate: float | None = None
) -> list[Sweep]:
    """The sweeps of an `.abf` file, or the one run of samples in an `.npy` or text file.

    `column` is a name, or a number from 1. `decimal` is `point` or `comma`, for text that could be read either way.
    `rate`, in samples a second, replaces the file's own.
    """
    place, reader = str(path), {".npy": _read_npy, ".abf": _read_abf}.get(Path(path).suffix.lower())
    if decimal is not None:
        require_choice("decimal mark", decimal, ("point", "comma"))
    if rate is not None:
        require_positive("rate", rate)
    if reader is None:
        table = SignalTable(read_source(path), decimal, several=column not in (None, 1, "1"))
        index = _choose(table.names, column, place)
        values = table.column(index)
        rate = rate or sample_rate(table.names, index, table.glimpse, len(values), place)
        return [Sweep.of(values, rate, unit_in(table.names[index]))]
    try:
        check_limit(os.path.getsize(path), MAX_FILE_BYTES, "bytes in the file", place)
        return reader(place, column, rate)
    except OSError as error:
        raise CrnError(f"cannot read the file: {error.strerror or error}", place) from None


def _read_npy(path: str, column: Column, rate: float | None) -> list[Sweep]:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise CrnError(f"this is not a NumPy array of numbers: {error}", path) from None
    columns: Any
    if fields := array.dtype.names:
        names, columns = [[name] for name in fields], [array[name] for name in fields]
    elif array.ndim not in (1, 2) or not array.size:
        raise CrnError(f"the array has the shape {array.shape}, which is neither a signal nor a table", path)
    else:
        columns = array.reshape(1, -1) if array.ndim == 1 or len(array) == 1 else array.T
        names = [[]] * len(columns)

    def glimpse(index: int, rows: Sequence[int]) -> Floats:
        is_numbers = columns[index].dtype.kind in "fiu" and columns[index].ndim == 1
        return np.array(columns[index][rows], float) if is_numbers else np.full(len(rows), np.nan)

    index = _choose(names, column, path)
    values = samples(np.array(columns[index]), place=path)
    return [Sweep.of(values, rate or sample_rate(names, index, glimpse, len(values), path), unit_in(names[index]))]


def _read_abf(path: str, column: Column, rate: float | None) -> list[Sweep]:
    try:
        import pyabf
    except ImportError:
        raise CrnError("reading Axon files needs pyabf", path, "pip install 'crnlang[abf]'") from None
    _check_sweep_count(path)
    try:
        with np.errstate(all="ignore"):  # a damaged scale overflows, which `samples` reports
            recording = pyabf.ABF(path)
        channel = _choose([[name.strip("\0 ")] for name in recording.adcNames], column, path)
        unit = recording.adcUnits[channel].strip("\0 ?") or None
        # `setSweep` rebuilds the stimulus of every sweep at each call, so the data are cut here as it would cut them.
        lengths = np.array(getattr(getattr(recording, "_synchArraySection", None), "lLength", []), np.int64)
        if recording.sweepCount > 1 and len(set(lengths)) > 1:
            lengths = lengths[: recording.sweepCount] // recording.channelCount
        else:
            lengths = np.full(recording.sweepCount, recording.sweepPointCount)
        sweeps = np.split(recording.data[channel], np.cumsum(lengths))[:-1]
    except CrnError:
        raise
    except Exception as error:  # pyabf lets through whatever a damaged file makes it raise
        raise CrnError(f"this is not a readable Axon file: {error}", path) from None
    rate = rate or max(float(recording.dataRate), 0) or None
    return [Sweep.of(samples(sweep, place=path), rate, unit) for sweep in sweeps]


def _check_sweep_count(path: str) -> None:
    """pyabf lists every sweep that the header claims, which takes minutes if that number is damaged."""
    with open(path, "rb") as file:
        header = file.read(20)
    count = {b"ABF ": header[16:20], b"ABF2": header[12:16]}.get(header[:4], b"")
    if (sweeps := int.from_bytes(count, "little")) > os.path.getsize(path):
        raise CrnError(f"this is not a readable Axon file: it is too small for the {sweeps:,} sweeps it claims", path)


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

"""From a time course, ours or COPASI's, back to a model."""

from __future__ import annotations

import csv
import math
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from crnlang.diagnostics import CrnError, counted
from crnlang.files import FilePath, read_source
from crnlang.formats.identifiers import plain_identifier
from crnlang.hmm.model import HMM
from crnlang.simulation import Run

_SLACK = 1e-3  # how far below 0 a solver may leave a species, as a share of its row
_DECORATED = re.compile(r"\[(.*)\]|(?:concentration|amount|count)\((.*)\)|(.*)\.ParticleNumber")
# COPASI quotes nothing, so a comma that has a `]` ahead of it before any `[` belongs to a name.
_COMMA_BETWEEN_NAMES = re.compile(r",(?![^\[]*\])")


def model_from(run: Any, start: HMM) -> HMM:
    """The model that the last row of a time course holds, with `start`'s labels and with each row scaled to 1.

    `run` is a `Run`, a data frame, a dict of columns, or the path of a table that crnlang or COPASI wrote. Of several
    stochastic runs the mean is taken. A pi that the table lacks is `start`'s.
    """
    place = str(run) if isinstance(run, str | os.PathLike) else None
    names = start.parameter_names()
    lookup = _in_run(run) if isinstance(run, Run) else _in_row(_last_row(run) if place is None else _read(run), names)
    values, size = start.parameters(), len(start.hidden)
    # COPASI leaves out what no reaction changes: pi unless it is learned, a zero, and a row with one possibility.
    is_optional = (values == 0) | (values == 1) | (np.arange(len(values)) < size)
    for number, name in enumerate(names):
        if (found := lookup(name)) is not None:
            values[number] = _number(found, name, place)
        elif not is_optional[number]:
            hint = "it needs theta and psi, and a start model with the same states and symbols as the network's"
            raise CrnError(f"the time course has no `{name}`", place, hint)
    first = 0
    for width in (size, *[size] * size, *[len(start.symbols)] * size):
        row = values[first : first + width]
        if not row.max() > 0 or row.min() < -_SLACK * row.max():
            name = names[first + int(row.argmin())]
            raise CrnError(f"`{name}` ends at {row.min():g}, and its row is no distribution", place)
        first += width
    return start.with_parameters(values)


def _in_run(run: Run) -> Callable[[str], Any]:
    return lambda name: run[name][..., -1].mean() if name in run else None


def _in_row(row: dict[str, Any], names: list[str]) -> Callable[[str], Any]:
    """A column may also go by its SBML id, if no other parameter could have that."""
    for head in list(row):
        if match := _DECORATED.fullmatch(head):
            row.setdefault(match[match.lastindex or 0], row[head])
    ids = {name: plain_identifier(name) for name in names}
    are_distinct = len(set(ids.values())) == len(ids)
    return lambda name: row.get(name, row.get(ids[name]) if are_distinct else None)


def _last_row(table: Any) -> dict[str, Any]:
    heads = getattr(table, "colnames", None) or (table.keys() if hasattr(table, "keys") else None)
    if heads is None:
        raise CrnError(f"expected a run, a table with named columns or a file's path, not {type(table).__name__}")
    return {str(head): last for head in heads for last in np.ravel(table[head])[-1:]}


def _read(path: FilePath) -> dict[str, Any]:
    lines = [line for line in read_source(path).text.split("\n") if line.strip(" \t,;")]
    if len(lines) < 2:
        raise CrnError("a time course needs a line of names and a line of values", str(path))
    separator = next((one for one in "\t;," if one in lines[-1]), ",")
    heads, cells = csv.reader([lines[0], lines[-1]], delimiter=separator, skipinitialspace=True)
    if separator == "," and '"' not in lines[0]:
        heads = _COMMA_BETWEEN_NAMES.split(lines[0])
    elif separator != ",":
        cells = [cell.replace(",", ".") for cell in cells]
    for row in (heads, cells):
        while row and not row[-1].strip():
            row.pop()
    if len(heads) != len(cells):
        message = f"the first line has {counted(len(heads), 'name')}, but the last has {counted(len(cells), 'value')}"
        raise CrnError(message, str(path))
    return {head.strip(): cell for head, cell in zip(heads, cells)}


def _number(cell: Any, name: str, place: str | None) -> float:
    try:
        if math.isfinite(value := float(cell)):
            return value
    except (TypeError, ValueError):
        pass
    raise CrnError(f"`{name}` ends at `{cell}`, which is not a finite number", place)

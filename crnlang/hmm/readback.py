"""From a time course, ours or COPASI's, back to a model."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from crnlang.diagnostics import CrnError, Source
from crnlang.files import FilePath, read_source
from crnlang.formats.identifiers import plain_identifier
from crnlang.hmm.model import HMM
from crnlang.simulation import Run
from crnlang.tables import Sheet

_SLACK = 1e-3  # how far below 0 a solver may leave a species, as a share of its row
_DECORATED = re.compile(r"\[(.*)\]|(?:concentration|amount|count)\((.*)\)|(.*)\.ParticleNumber")
# COPASI puts a `#` before its line of names, and quotes none of them.
_COPASI_NAMES = re.compile(r"^(?:# *)?(Time\b.*)", re.MULTILINE)
_COMMA_BETWEEN_NAMES = re.compile(r",(?![^\[]*\])")

Columns = Mapping[str, Callable[[], Any]]  # only those that are asked for need be numbers


def model_from(run: Any, start: HMM) -> HMM:
    """The model that the last row of a time course holds, with `start`'s labels and with each row scaled to 1.

    `run` is a `Run`, a data frame, a dict of columns, or the path of a table that crnlang or COPASI wrote. Of several
    stochastic runs the mean is taken. A pi that the table lacks is `start`'s.
    """
    place = str(run) if isinstance(run, str | os.PathLike) else None
    names = start.parameter_names()
    lookup = _in_run(run) if isinstance(run, Run) else _in_table(_columns(run) if place is None else _read(run), names)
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


def _in_table(columns: Columns, names: list[str]) -> Callable[[str], Any]:
    """A column may also go by its SBML id, if no other parameter could have that."""
    matches = filter(None, map(_DECORATED.fullmatch, columns))
    heads = {match[match.lastindex or 0]: match[0] for match in matches} | {head: head for head in columns}
    ids = {name: plain_identifier(name) for name in names}
    are_distinct = len(set(ids.values())) == len(ids)

    def last(name: str) -> Any:
        head = heads.get(name) or (heads.get(ids[name]) if are_distinct else None)
        return next(iter(np.ravel(columns[head]())[-1:]), None) if head else None

    return last


def _columns(table: Any) -> Columns:
    heads = getattr(table, "colnames", None) or (table.keys() if hasattr(table, "keys") else None)
    if heads is None:
        raise CrnError(f"expected a run, a table with named columns or a file's path, not {type(table).__name__}")
    return {str(head): partial(table.__getitem__, head) for head in heads}


def _read(path: FilePath) -> Columns:
    source = read_source(path)
    sheet = Sheet(Source(source.path, _COPASI_NAMES.sub(_quoted, source.text, count=1)))
    return {head: partial(sheet.numbers, column) for column, head in enumerate(sheet.rows[0])}


def _quoted(names: re.Match[str]) -> str:
    is_bare = names[1].startswith("Time,") and '"' not in names[1]
    return ",".join(f'"{name}"' for name in _COMMA_BETWEEN_NAMES.split(names[1])) if is_bare else names[1]


def _number(cell: Any, name: str, place: str | None) -> float:
    try:
        if math.isfinite(value := float(cell)):
            return value
    except (TypeError, ValueError):
        pass
    raise CrnError(f"`{name}` ends at `{cell}`, which is not a finite number", place)

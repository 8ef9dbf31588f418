"""Where a fault in a PEtab table is. The `petab` package names neither the table nor the line."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crnlang.diagnostics import CrnError, Source, Span, suggest
from crnlang.files import read_source

# For each version and kind of table, the columns that need a value in every row.
_REQUIRED = {
    1: {
        "parameter": ("parameterId", "parameterScale", "estimate"),
        "condition": ("conditionId",),
        "observable": ("observableId", "observableFormula", "noiseFormula"),
        "measurement": ("observableId", "simulationConditionId", "time", "measurement"),
    },
    2: {
        "parameter": ("parameterId", "estimate"),
        "condition": ("conditionId", "targetId", "targetValue"),
        "experiment": ("experimentId", "time"),
        "observable": ("observableId", "observableFormula", "noiseFormula"),
        "measurement": ("observableId", "time", "measurement"),
    },
}
_NUMBERS = ("time", "measurement", "lowerBound", "upperBound", "nominalValue")
# Columns that name a row of another table, with the kind of that table.
_REFERENCES = {
    "observableId": "observable",
    "experimentId": "experiment",
    "conditionId": "condition",
    "simulationConditionId": "condition",
    "preequilibrationConditionId": "condition",
}
_EMPTY = ("", "nan", "na", "n/a")


class _Cell(NamedTuple):
    kind: str  # of its table
    column: str
    text: str
    place: Span


def raise_first_fault(folder: Path, config: dict[str, Any], version: int) -> None:
    """Raises an error at the first missing column or unusable cell in the problem's tables, if there is one."""
    required = _REQUIRED[version]
    cells = [
        cell
        for kind, columns in required.items()
        for name in _files(config, kind)
        for cell in _cells(read_source(folder / name), kind, columns)
    ]
    defined = defaultdict(set)
    for cell in cells:
        if cell.column == f"{cell.kind}Id":
            defined[cell.kind].add(cell.text)
    for kind, column, text, place in cells:
        if text.strip().lower() in _EMPTY:
            if column in required[kind]:
                raise CrnError(f"`{column}` needs a value in every row", place)
        elif column in _NUMBERS:
            try:
                float(text)
            except ValueError:
                raise CrnError(f"`{text[:40]}` is not a number", place) from None
        elif (other := _REFERENCES.get(column, "")) in defined and text not in defined[other]:
            raise CrnError(f"there is no {other} `{text[:40]}`", place, suggest(text, defined[other]))


def _files(config: dict[str, Any], kind: str) -> Iterator[str]:
    """The tables of one kind, as far as the configuration is well-formed. Version 1 lists most under `problems`."""
    problems = config.get("problems")
    for part in [config, *(problems if isinstance(problems, list) else ())]:
        names = part.get(f"{kind}_files", part.get(f"{kind}_file")) if isinstance(part, dict) else None
        yield from (name for name in (names if isinstance(names, list) else [names]) if isinstance(name, str))


def _cells(source: Source, kind: str, required: tuple[str, ...]) -> Iterator[_Cell]:
    headings: list[str] = []
    end = -1
    for line in source.text.split("\n"):
        start, end = end + 1, end + 1 + len(line)
        if not line.strip(" "):
            continue
        try:
            row = next(csv.reader([line], delimiter="\t"))
        except csv.Error as error:
            raise CrnError(str(error), Span(source, start, end)) from None
        if not headings:
            headings = row
            for column in (column for column in required if column not in headings):
                hint = "the first line must name the columns exactly, with tabs between them"
                raise CrnError(f"the {kind} table has no column `{column}`", Span(source, start, end), hint)
            continue
        if any(row[len(headings) :]):
            raise CrnError("this line has more cells than there are columns", Span(source, start, end))
        for column, text in zip(headings, row + [""] * len(headings)):
            start = max(source.text.find(text, start, end), start)
            yield _Cell(kind, column, text, Span(source, start, start + len(text)))
            start = min(start + len(text) + 1, end)
    if not headings:
        raise CrnError("the file holds no table", source.path)

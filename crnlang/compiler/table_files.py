"""`table("weights.csv")`: arrays and sets from files, by label where the file has labels."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from crnlang.compiler import data, expressions
from crnlang.compiler.scope import Scope
from crnlang.compiler.table_layout import Layout
from crnlang.diagnostics import CrnError, Span, suggest
from crnlang.files import read_source
from crnlang.ir import IndexSet, Label, Number
from crnlang.ir.family import show_index
from crnlang.syntax import tree
from crnlang.tables import NUMBER, Sheet

ANY_FILE = "@"  # the function that `--set W=@file` stands for, which no file can call

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")


def call(scope: Scope, node: tree.Expression) -> tree.Apply | None:
    """The node, if it reads a table."""
    if not isinstance(node, tree.Apply) or node.function.text not in ("table", ANY_FILE):
        return None
    return None if scope.symbols.keyword(node.function.text) == "function" else node


def columns(scope: Scope, node: tree.Apply) -> list[Number]:
    """For a set: the named columns, as numbers or labels."""
    sheet, chosen = _open(scope, node, several=False)
    if not chosen:
        raise scope.error(node, "a set needs the name of a column", 'write `table("file.csv", "name")`')
    table = []
    for column in chosen:
        cells = [row[column] for row in sheet.rows[1:]]
        if "" in cells:
            raise CrnError(f"`{sheet.rows[0][column]}` is empty here", sheet.span(cells.index("") + 1))
        values = sheet.numbers(column) if all(map(NUMBER.fullmatch, cells)) else np.array(cells, object)
        table.append(data.column(scope.symbols, "table", values, scope.span(node)))
    return table


def array(scope: Scope, node: tree.Apply, name: str, members: IndexSet | None) -> tuple[IndexSet, Number]:
    """A value for each member. With no `members`, the file gives those too."""
    if members and not members.shape:
        raise scope.error(node, f"`{name}` is a single value, and a table holds an array", "declare its indices")
    sheet, chosen = _open(scope, node, several=bool(members and len(members.shape) > 1))
    if len(chosen) > 1:
        raise scope.error(node.arguments[-1], "an array takes one column, or the whole table")
    return Layout(sheet, name, members).read(scope.symbols, chosen[0] if chosen else None)


def _open(scope: Scope, node: tree.Apply, several: bool) -> tuple[Sheet, list[int]]:
    """The file, and the columns that are asked for."""
    texts = [_text(scope, argument) for argument in node.arguments]
    if not texts:
        raise scope.error(node, "`table` takes the name of a file", 'write `table("weights.csv")`')
    path = Path(texts[0]) if node.function.text == ANY_FILE else _beside(texts[0], scope.span(node.arguments[0]))
    if (path, several) not in scope.symbols.sheets:
        scope.symbols.sheets[path, several] = Sheet(read_source(path), several)
    sheet = scope.symbols.sheets[path, several]
    header = sheet.rows[0]
    for text, argument in zip(texts[1:], node.arguments[1:]):
        if header.count(text) != 1:
            hint = suggest(text, header) or f"its first row is {', '.join(f'`{cell}`' for cell in header[:8])}"
            found = "several columns" if text in header else "no column"
            raise scope.error(argument, f"`{path.name}` has {found} `{text}`", None if text in header else hint)
    return sheet, [header.index(text) for text in texts[1:]]


def _text(scope: Scope, node: tree.Expression) -> str:
    if isinstance(node, tree.String):  # which should not become a label
        return node.text
    if isinstance(node, tree.Name) and node.path and node.text.endswith(_SUFFIXES):
        raise scope.error(node, "the name of a file stands in double quotes", f'write `"{node.text}"`')
    value = expressions.known(scope, node, "the name of a file or column", label=True)
    if not isinstance(value, Label) or len(values := np.unique(value.value)) != 1:
        raise scope.error(node, "expected one name in double quotes")
    return show_index(value, values[0])


def _beside(name: str, place: Span) -> Path:
    """Errors quote their lines, and a model must not be able to show what some other file holds."""
    folder = Path(place.source.path).parent
    if "\0" in name or not Path(name).suffix.lower().endswith(_SUFFIXES):
        raise CrnError(f"a table is a {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]} file", place, "save it as CSV")
    if not Path(os.path.abspath(folder / name)).is_relative_to(os.path.abspath(folder)):
        raise CrnError("a table lies beside the `.crn` file, or in a folder below", place, "or use `--set NAME=@FILE`")
    if not os.path.isfile(folder / name):
        hint = suggest(name, (path.name for path in folder.glob("*") if path.suffix in _SUFFIXES))
        raise CrnError(f"there is no `{name}` beside this file", place, hint)
    return folder / name

"""Where an expression stands: its file, the rows of the loops around it, and the names that they bind."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crnlang.diagnostics import MAX_INDICES, CrnError, Source, Span, check_limit
from crnlang.ir import Column, Expr, Number
from crnlang.ir.columns import ColumnMap, Selection, Shape, varies
from crnlang.ir.expr import map_columns
from crnlang.ir.network import describe_row
from crnlang.syntax import tree

if TYPE_CHECKING:
    from crnlang.compiler.symbols import Symbols


@dataclass(frozen=True)
class Argument:
    """What a function's parameter stands for. It is compiled where it is used, with the caller's names."""

    node: tree.Expression
    source: Source
    names: Mapping[str, int | Argument]


@dataclass(frozen=True)
class Scope:
    symbols: Symbols
    source: Source
    shape: Shape = ()
    columns: tuple[Number, ...] = ()  # loop variables, and anything else that must follow the rows
    names: Mapping[str, int | Argument] = field(default_factory=dict)  # a loop variable's place in `columns`
    clauses: tuple[Expr, ...] = ()
    active: Column = True  # the rows in which the value will be used; elsewhere an index may be out of range
    path: tuple[int, ...] = ()  # the columns that sort the rows as if the loops were written out, where that matters

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def variables(self) -> dict[str, Number]:
        return {name: self.columns[place] for name, place in self.names.items() if isinstance(place, int)}

    def span(self, node: tree.Node) -> Span:
        return Span(self.source, node.start, node.end)

    def text(self, node: tree.Node) -> str:
        return self.source.text[node.start : node.end]

    def error(self, node: tree.Node, message: str, hint: str | None = None) -> CrnError:
        return CrnError(message, self.span(node), hint)

    def refuse_repeats(self, names: Sequence[tree.Name]) -> None:
        seen = set()
        for name in names:
            if name.text in seen:
                raise self.error(name, f"`{name.text}` is in this list twice")
            seen.add(name.text)

    def failing(self, mask: Column) -> Column | None:
        """The rows of the mask that matter, or None if there are none."""
        if self.active is not True:
            mask = mask & self.active
        return mask if (mask.any() if varies(mask) else mask) and self.size else None

    def error_at(self, failing: Column, node: tree.Node, message: str, hint: str | None = None) -> CrnError:
        return self.error(node, message + describe_row(self.variables, failing), hint)

    def with_columns(self, change: ColumnMap, shape: Shape) -> Scope:
        columns: Any = tuple(map_columns(column, change) for column in self.columns)
        return replace(self, shape=shape, columns=columns)

    def with_axis(self, length: int, node: tree.Node) -> Scope:
        """The scope with one more independent factor."""
        check_limit(len(self.shape) + 1, MAX_INDICES, "nested indices", self.span(node))
        return self.with_columns(lambda column: column[..., None], (*self.shape, length))

    def holding(self, column: Number, name: str | None = None) -> Scope:
        """The scope with one more column, which is then the last."""
        names = {**self.names, name: len(self.columns)} if name else self.names
        return replace(self, columns=(*self.columns, column), names=names)

    def at_step(self, step: Column) -> Scope:
        """The scope with one more column in its path."""
        return replace(self, columns=(*self.columns, Number(step)), path=(*self.path, len(self.columns)))

    def where(self, mask: Column, node: tree.Node) -> Scope:
        mask = np.asarray(mask)
        if mask.all():
            return self
        if mask.size == 1:
            return self.with_axis(0, node)
        selection = Selection(mask, self.shape)
        return self.with_columns(selection, selection.shape)

"""Arrays that no declaration names, or that a module declares. Their entries may differ from instance to instance."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from crnlang.compiler import data, expressions, table_files
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import LabelParam
from crnlang.ir import Column, Expr, Family, IndexSet, Label, Number
from crnlang.ir.columns import Shape, varies
from crnlang.ir.expr import ZERO, gathered, map_columns, shape_of
from crnlang.ir.family import show_index
from crnlang.syntax import tree


class Array(NamedTuple):
    members: IndexSet
    values: Number  # one for each member: its value or, if there are formulas, its place among them
    formulas: list[Expr]

    def at(self, scope: Scope, node: tree.Node, positions: Column) -> Expr:
        chosen: Any = map_columns(self.values, itemgetter(positions))
        if not self.formulas:
            return chosen
        if not varies(chosen.value):
            return self.formulas[int(chosen.value)]
        if not shape_of(*self.formulas):
            return gathered(self.formulas, chosen.value.astype(int))
        parts = [
            expressions.combine(scope, node, "if", Number(1.0 * (chosen.value == place)), self.formulas[place], ZERO)
            for place in np.unique(chosen.value).astype(int).tolist()
        ]
        return expressions.combine(scope, node, "+", *parts) if len(parts) > 1 else parts[0] if parts else ZERO


def is_array(scope: Scope, node: tree.Expression) -> bool:
    """Whether the node is an array literal or reads a table."""
    return (isinstance(node, tree.Operation) and node.operator == "array") or bool(table_files.call(scope, node))


def written(scope: Scope, node: tree.Expression, name: str = "", members: IndexSet | None = None) -> Array | None:
    """The array that the node is or stands for, if any. Without `members`, its indices count from 1."""
    scope, node = scope.unwrapped(node)
    if table := table_files.call(scope, node):
        return Array(*table_files.array(scope, table, name or "table", members), [])
    if not (isinstance(node, tree.Operation) and node.operator == "array"):
        return None
    name, place, formulas = name or "[...]", scope.span(node), list[Any]()
    size = scope.symbols.expression_size

    def places(item: tree.Expression) -> Any:
        if isinstance(item, tree.Operation) and item.operator == "array":
            return list(map(places, item.operands))
        scope.symbols.expression_size = size  # data does not count towards the limit of an expression
        formulas.append(expressions.constant(scope, item, "an array"))
        return len(formulas) - 1

    nested = places(node)
    members = members or data.implied_members(name, nested, place)
    order = data.values_of(scope.symbols, name, members, nested, place)
    if all(isinstance(one, Number) and not varies(one.value) for one in formulas):
        values = [show_index(one, one.value) if isinstance(one, Label) else one.value for one in formulas]
        return Array(members, data.column(scope.symbols, name, [values[int(j)] for j in order.value], place), [])
    if any(isinstance(one, Label) for one in formulas):
        raise scope.error(node, "an array of labels must be the same for every instance")
    return Array(members, order, formulas)


def shape(scope: Scope, node: tree.Expression) -> Shape:
    """The lengths along the indices that a family or an array has not been given."""
    if array := written(scope, node):
        return array.members.shape
    name, meaning = scope.resolve(node) if isinstance(node, tree.Name) else (None, None)
    symbol = scope.symbols.get(name.text, scope.span(node)) if name and meaning is None else None
    if not (name and isinstance(symbol, Family | LabelParam)):
        return ()
    members = symbol.index_set
    if name.indices and members.cells is not None and len(members.shape) > len(name.indices):
        raise scope.error(node, f"the rows of `{name.text}` may differ in length", "take the length of a set")
    return members.shape[len(name.indices) :]

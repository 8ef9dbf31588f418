"""Arrays that no declaration names, or that a module declares. Their entries may differ from instance to instance."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from crnlang.compiler import data, expressions
from crnlang.compiler.scope import Scope
from crnlang.ir import Column, Expr, IndexSet, Label, Number
from crnlang.ir.columns import varies
from crnlang.ir.expr import ZERO, map_columns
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
        parts = [
            expressions.combine(scope, node, "if", Number(1.0 * (chosen.value == place)), self.formulas[place], ZERO)
            for place in np.unique(chosen.value).astype(int).tolist()
        ]
        return expressions.combine(scope, node, "+", *parts) if len(parts) > 1 else parts[0] if parts else ZERO


def written(scope: Scope, node: tree.Expression, name: str = "", members: IndexSet | None = None) -> Array | None:
    """The array that the node is or stands for, if any. Without `members`, its indices count from 1."""
    scope, node = scope.unwrapped(node)
    if not (isinstance(node, tree.Operation) and node.operator == "array"):
        return None
    name, place, formulas = name or "[...]", scope.span(node), list[Any]()

    def places(item: tree.Expression) -> Any:
        if isinstance(item, tree.Operation) and item.operator == "array":
            return list(map(places, item.operands))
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

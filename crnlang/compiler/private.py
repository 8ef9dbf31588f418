"""A module's declarations. Each becomes one family, whose first indices are those of the instances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crnlang.compiler import arrays, data, declarations, expressions, loops, sites
from crnlang.compiler.declarations import Written
from crnlang.compiler.scope import Scope
from crnlang.compiler.sites import Site
from crnlang.compiler.symbols import Symbol
from crnlang.ir import Expr, Label, Number
from crnlang.syntax import tree

Declared = tuple[Scope, tree.Declaration]


def resolve(declared: Sequence[Declared], override: Any) -> Symbol:
    """Several statements may make instances of one name, and `if` and `else` may both declare a name."""
    scope, node = declared[0]
    declarations.check(scope, node, scope.private(node.name).text, has_value=bool(node.value))
    for other_scope, other in declared:
        if (other.keyword, other.as_amount, _home(other_scope, other)) != (
            node.keyword,
            node.as_amount,
            _home(scope, node),
        ):
            message = f"`{scope.private(node.name).text}` is declared differently for other instances of this name"
            raise other_scope.error(other.name, message, "give those instances another name")
    # An array is set once the network is made, since it reaches across the statements.
    early = override if declarations.is_single(scope, override) else None
    places, exprs = zip(*(_rows(*one, early) for one in declared))
    if len({isinstance(expr, Label) for expr in exprs}) > 1:
        raise scope.error(node.name, f"`{node.name.text}` is a label for some instances and a number for others")
    members = sites.gather(places, "declared")
    if node.keyword == "compartment" and members.index_set.axes:
        hint = "a compartment takes no index; declare it outside, and pass it as an argument"
        raise scope.error(node.name, "instances that have indices cannot each have a compartment", hint)
    has_value = override is not None or any(one.value for _, one in declared)
    named = replace(node, name=replace(places[0].name, path=members.path))
    place = scope.span(node.value or node.name) if has_value else None
    return declarations.family(scope, named, members.index_set, sites.joined(places, exprs, members), place)


def _home(scope: Scope, node: tree.Declaration) -> str | None:
    return scope.resolve(node.compartment)[0].text if node.compartment else None


def _rows(scope: Scope, node: tree.Declaration, override: Any) -> tuple[Site, Expr]:
    """A row for each member of each instance, and their values."""
    assert scope.instance
    scope.symbols.expression_size, name = 0, scope.private(node.name)
    inner, bound = loops.bind(scope, node.clauses)
    places = [place for place, _ in bound]
    value: Expr = Number(float(node.keyword == "compartment"))
    if node.value and not node.clauses and node.keyword == "param" and (array := arrays.written(scope, node.value)):
        inner, table = loops.over(scope, array.members, node)
        for column, axis in zip(table, array.members.axes):
            places.append(len(inner.columns))
            inner = inner.holding(column, axis)
    if isinstance(override, Written):
        value = declarations.formula(inner.but(source=override.source, names={}), node, name.text, override.node)
    elif override is not None:
        value = data.single(scope.symbols, name.text, override, scope.span(node.name))
    elif node.value and arrays.is_array(*scope.unwrapped(node.value)):
        value = _from_array(scope, node, inner, places)
    elif node.value and inner.size:
        value = declarations.formula(inner, node, name.text, node.value)
    return Site(inner, name, (*scope.instance.places, *places)), value


def _from_array(scope: Scope, node: tree.Declaration, inner: Scope, places: list[int]) -> Expr:
    assert node.value
    is_implied = not node.clauses and node.keyword == "param"
    members = None if is_implied else loops.members(scope.first_row(), node.clauses, node.name)[1]
    array = arrays.written(inner, node.value, node.name.text, members)
    assert array
    expressions.check_table(inner, node, *(inner.columns[place] for place in places))
    positions = array.members.find([inner.columns[place].value for place in places])
    if inner.size != scope.size * array.members.size or np.any(positions < 0):
        raise scope.error(node.value, f"`{node.name.text}` differs in size between instances, so no one array fits it")
    return array.at(inner, node, positions)

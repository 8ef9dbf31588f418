"""Lists whose length may differ from row to row: sums, products, and the species that a reaction lists.

A list is held as a `Sum`, whose `term` has a flat row for each item.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from crnlang.compiler import arrays, expressions, loops
from crnlang.compiler.scope import Scope
from crnlang.diagnostics import MAX_TABLE, check_limit
from crnlang.ir import Call, Column, Expr, Family, IndexSet, Name, Number, Ref, Sum
from crnlang.ir.columns import flat
from crnlang.ir.expr import ONE, UNWRITTEN, ZERO, map_columns, product, shape_of
from crnlang.ir.rewriting import substituted
from crnlang.syntax import tree


def looped(scope: Scope, node: tree.Node, clauses: Sequence[tree.Clause]) -> tuple[Scope, Sum]:
    """The scope of the items, and their lists: one for each combination of the outer variables that the node reads."""
    places = scope.places_read(node)
    kept = [column if place in places else ZERO for place, column in enumerate(scope.columns)]
    outer = shape_of(Number(scope.active), *kept)
    count = math.prod(outer)
    check_limit(count, MAX_TABLE, "sums", scope.span(node))

    inner = scope.but(columns=tuple(kept), clauses=(), active=True, path=())
    inner = inner.with_columns(lambda column: flat(column, outer), (count,)).holding(Number(np.arange(count)))
    owner = len(inner.columns) - 1
    inner, _ = loops.bind(inner.where(flat(scope.active, outer), node), loops.named(inner, clauses))
    check_limit(inner.size, MAX_TABLE, "terms in a sum", scope.span(node))
    owners = flat(inner.columns[owner].value, inner.shape)
    return inner, Sum(np.arange(count).reshape(outer)[()], count, owners, ZERO, inner.clauses)


def holding(lists: Sum, inner: Scope, term: Expr) -> Sum:
    """The lists with this term, given for the rows of `inner`, as their items."""
    return replace(lists, term=map_columns(term, lambda column: flat(column, inner.shape)))


def reduction(scope: Scope, node: tree.Comprehension) -> Expr:
    """`sum(term for clauses)`, or the same with `prod`."""
    assert node.function
    inner, lists = looped(scope, node, node.clauses)
    return reduced(scope, node, node.function.text, holding(lists, inner, expressions.number(inner, node.element)))


def reduced(scope: Scope, node: tree.Node, function: str, lists: Sum) -> Expr:
    """The `sum` or the `prod` of each list."""
    if function == "prod":
        return _product(scope, node, lists)
    if not len(lists.owners) and lists.clauses:
        return ZERO
    return Number(scope.symbols.peek(lists), lists) if isinstance(lists.term, Number) else lists


def _product(scope: Scope, node: tree.Node, lists: Sum) -> Expr:
    if isinstance(lists.term, Number):
        products = np.ones(lists.count)
        with np.errstate(all="ignore"):
            np.multiply.at(products, lists.owners, lists.term.value)
        return Number(products[lists.slots])
    sizes, firsts = lengths(lists)[lists.slots], starts(lists)[lists.slots]
    longest = int(np.max(sizes, initial=0))
    expressions.grow(scope, node, longest)
    check_limit(longest * np.size(sizes), MAX_TABLE, "factors in products", scope.span(node))
    term, factors = unwritten(lists.term), []
    for place in range(longest):
        factor = map_columns(term, itemgetter(np.minimum(firsts + place, len(lists.owners) - 1)))
        factors.append(factor if np.all(place < sizes) else Call("if", (Number(1.0 * (place < sizes)), factor, ONE)))
    return product(*factors)


def lengths(lists: Sum) -> Column:
    """How many items each list has."""
    return np.bincount(lists.owners, minlength=lists.count)


def starts(lists: Sum) -> Column:
    """The row of the first item of each list."""
    return np.searchsorted(lists.owners, np.arange(lists.count))


def unwritten(expr: Expr) -> Expr:
    """An item for use outside its list, where the variables that it was written with mean nothing."""

    def change(node: Expr) -> Expr:
        match node:
            case Ref():
                return replace(node, indices=(UNWRITTEN,))
            case Number():
                return replace(node, form=None)
            case Sum():
                return replace(node, clauses=(UNWRITTEN,))
        return node

    return substituted(expr, change)


def of_array(scope: Scope, node: tree.Expression) -> Sum | None:
    """The entries of the array that the node is or stands for, if it is one."""
    if not (array := arrays.written(scope, node)):
        return None
    size = array.members.size
    inner, found = looped(scope if np.any(scope.active) else scope.but(active=True), node, [])
    count, inner = inner.size, loops.over(inner, array.members, node)[0]
    if array.formulas:
        array = arrays.written(inner, node) or array
    term = expressions.not_label(scope, node, array.at(inner, node, np.arange(size)[None]))
    slots = np.minimum(np.searchsorted(found.owners, found.slots), count - 1)[()]  # rows that need none have no list
    return holding(Sum(slots, count, np.arange(count).repeat(size), term, (UNWRITTEN,)), inner, term)


def whole(scope: Scope, node: tree.Expression, function: str) -> Sum:
    """The members of a family. Any indices that the name has are its first ones, and the list runs over the others."""
    name, meaning = scope.resolve(node) if isinstance(node, tree.Name) else (None, None)
    family = scope.symbols.get(name.text, scope.span(node)) if name and meaning is None else None
    has_indices = isinstance(node, tree.Name) and bool(node.indices)
    if not (name and isinstance(family, Family)) or (has_indices and len(family.index_set.axes) <= len(name.indices)):
        uses = f"as in `{function}(P)`, or a loop, as in `{function}(P[n] for n in 1..N)`"
        hint = scope.symbols.suggest(name.text) if name and family is None and meaning is None else None
        raise scope.error(node, f"`{function}` takes a family, {uses}", hint)
    slots, given = family.slot_array().astype(np.int32), len(name.indices)
    if not given:
        return Sum(0, 1, np.zeros(family.size, np.int64), Ref(family.kind, slots, family.name))
    axes = family.index_set.axes
    first = IndexSet(axes[:given])
    positions, forms = expressions.locate(scope, name, first)
    owners = np.ravel_multi_index(family.index_set.positions()[:given], first.box)
    order = np.argsort(owners, kind="stable")
    others = [Name("n" + "'" * (len(scope.loops) + place)) for place in range(len(axes) - given)]
    clauses = [Call("for", (other, Name(str(axis)))) for other, axis in zip(others, axes[given:])]
    term = Ref(family.kind, slots[order], family.name, (*forms, *others))
    is_described = family.index_set.cells is None and len(family.index_set.shape) == len(axes) > given
    return Sum(positions[()], first.size, owners[order], term, tuple(clauses) if is_described else (UNWRITTEN,))

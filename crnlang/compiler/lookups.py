"""`interpolate(x, knots, levels)` and `stepwise`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crnlang.compiler import arrays, expressions, lists
from crnlang.compiler.scope import Scope
from crnlang.ir import Call, Expr, Kind, Number, Ref, Sum
from crnlang.ir.columns import flat
from crnlang.ir.family import show_number
from crnlang.ir.lookups import length
from crnlang.syntax import tree


def lookup(scope: Scope, node: tree.Apply, name: str) -> Expr:
    """A call of `name`, which is one of the two, after checking its knots."""
    place, first, second = node.arguments
    if arrays.shape(scope, place):
        raise scope.error(place, "expected a single value, found an array", f"write `{name}(time, times, levels)`")
    x, knots, levels = expressions.number(scope, place), _list(scope, first, name), _list(scope, second, name)
    if length(knots) != length(levels):
        raise scope.error(node, f"there are {length(knots):,} times, but {length(levels):,} values")
    values = flat(scope.symbols.freeze(knots.term), knots.owners.shape).reshape(knots.count, -1)
    if not np.isfinite(values).all():
        raise scope.error(first, "the times must be finite")
    for row, step in np.argwhere(np.diff(values) < 0)[:1]:
        earlier, later = map(show_number, values[row, step : step + 2])
        hint = f"sort the table; the times come before the values, as in `{name}(time, times, levels)`"
        raise scope.error(first, f"the times must not fall, but {later} follows {earlier}", hint)
    return Call(name, (x, replace(knots, term=Number(values.ravel())), levels))


def _list(scope: Scope, node: tree.Expression, function: str) -> Sum:
    """The only clause of the result is how the list was written."""
    shape = arrays.shape(scope, node)
    if len(shape) != 1 or not shape[0]:
        hint = 'give an array such as `[0, 5, 10]`, a param, a row such as `W[i]`, or `table("u.csv", "time")`'
        raise scope.error(node, f"`{function}` takes a list of one or more numbers here", hint)
    if found := lists.of_array(scope, node):
        return found
    found = lists.whole(scope, node, function)
    term = found.term
    assert isinstance(term, Ref)
    if term.kind is not Kind.PARAM or len(found.owners) != found.count * shape[0]:
        raise scope.error(node, f"`{function}` takes a param that has a value for every index")
    return replace(found, clauses=(Ref(term.kind, 0, term.family, term.indices[:-1]),))

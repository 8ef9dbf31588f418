"""Set expressions: ranges, literals, named sets and comprehensions, and membership in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from crnlang.compiler import expressions, hints, loops, table_files
from crnlang.compiler.scope import Scope
from crnlang.diagnostics import MAX_MEMBERS, CrnError, Span, check_limit, counted
from crnlang.ir import Call, Column, Expr, IndexSet, Label, Name, Number
from crnlang.ir.columns import all_hold, first_row, flat, varies
from crnlang.ir.expr import UNWRITTEN, form
from crnlang.ir.family import Axis, show_index, show_number
from crnlang.syntax import tree

_FEW = 100
_LARGEST_INDEX = 1e15  # much further out, floats no longer tell whole numbers apart


def index_set(scope: Scope, node: tree.Expression) -> tuple[IndexSet, Expr]:
    """A set that is the same for every row, and its form."""
    written, (home, given) = node, scope.unwrapped(node)
    if isinstance(written, tree.Name) and isinstance(given, tree.Number | tree.String) and given is not written:
        raise scope.error(written, "expected a set", hints.given_as(scope, written, "a set such as `1..N`"))
    scope, node = home, given
    match node:
        case tree.Name(text=text, indices=()) if text not in scope.names:
            symbol = scope.symbols.get(text, scope.span(node))
            if isinstance(symbol, IndexSet):
                return symbol, Name(text)
            if symbol is None:
                raise scope.error(node, f"unknown set `{text}`", scope.symbols.suggest(text))
        case tree.Operation(operator=".."):
            low, high = bounds(scope, node)
            first, last = (_uniform(scope, node, bound) for bound in (low, high))
            check_limit(last - first + 1, MAX_MEMBERS, "members in a range", scope.span(node))
            axis = Axis(Number(np.arange(first, max(first, last + 1))))
            return IndexSet((axis,)), Call("..", (form(low), form(high)))
        case tree.Operation(operator="set"):
            return _literal(scope, node)
        case tree.Operation(operator="if", operands=[condition, then, otherwise]):
            truth = _uniform(scope, condition, expressions.known_number(scope, condition, "a condition"))
            return index_set(scope, then if truth else otherwise)
        case tree.Comprehension(function=None):
            return _comprehension(scope, node)
        case tree.Apply() if table_files.call(scope, node):
            return from_columns(table_files.columns(scope, node), scope.span(node), repeats=True), Name(
                scope.text(node)
            )
    raise scope.error(node, "expected a set", _how_to_write(scope, node))


def _how_to_write(scope: Scope, node: tree.Expression) -> str:
    text = scope.text(node)
    family = None if text in scope.names else scope.symbols.families.get(text)
    if family and family.index_set.axes:
        return f"`{text}` is a family; loop over its indices, as in `i in {family.index_set.axes[0]}`"
    if isinstance(node, tree.Number) or family:
        return f"a range reads `1..{text}`"
    return "a set reads `{a, b}`, `1..N` or `{2 * n for n in 1..N}`"


def bounds(scope: Scope, node: tree.Operation) -> list[Number]:
    """The two ends of a range, which must be whole numbers."""
    ends = [expressions.known_number(scope, end, "a range") for end in node.operands]
    for end, written in zip(ends, node.operands):
        if all_hold((end.value == np.floor(end.value)) & (abs(end.value) <= _LARGEST_INDEX)):
            continue
        if (failing := scope.failing(~np.isfinite(end.value) | (end.value != np.floor(end.value)))) is not None:
            value = show_number(first_row(failing)(end.value))
            raise scope.error_at(failing, written, f"the end of a range must be a whole number, not {value}")
        if (failing := scope.failing(np.abs(end.value) > _LARGEST_INDEX)) is not None:
            raise scope.error_at(failing, written, "the end of a range must lie between -1e15 and 1e15")
    return ends


def _uniform(scope: Scope, node: tree.Node, number: Number) -> float:
    if not varies(number.value):
        return float(number.value)
    if number.value.size > 1:
        raise _depends_on_loop(scope, node)
    return float(number.value.item()) if number.value.size else 0.0


def _depends_on_loop(scope: Scope, node: tree.Node) -> CrnError:
    hint = "use a range or a guard in the loop itself, as in `j in 1..N if j in {i - 1, i + 1}`"
    return scope.error(node, "this set cannot depend on a loop variable", hint)


def _literal(scope: Scope, node: tree.Operation) -> tuple[IndexSet, Expr]:
    rows = [tree.components(member) for member in node.operands]
    for row, member in zip(rows, node.operands):
        if len(row) != len(rows[0]):
            raise scope.error(member, f"this member has {counted(len(row), 'part')}, but the first has {len(rows[0])}")
    table = [_literal_column(scope, column) for column in zip(*rows)] or [Number(np.zeros(0))]
    texts = [", ".join(show_index(column, column.value[row]) for column in table) for row in range(len(rows))]
    written = Call("set", tuple(Name(f"({text})" if len(table) > 1 else text) for text in texts))
    return from_columns(table, scope.span(node), repeats=False), written


def _literal_column(scope: Scope, nodes: Sequence[tree.Expression]) -> Number:
    """In `{A, C, G, T}` every name is a label, even if there is a param `T`. In `{1, N}` the param is meant."""
    symbols = scope.symbols
    bare = {n.text for n in nodes if isinstance(n, tree.Name) and not n.indices and n.text not in scope.names}
    if any(symbols.keyword(name) != "param" for name in bare):
        nodes = [
            tree.String(n.start, n.end, n.text) if isinstance(n, tree.Name) and n.text in bare else n for n in nodes
        ]
    members = [expressions.known(scope, node, "a set") for node in nodes]
    values = [_uniform(scope, node, member) for node, member in zip(nodes, members)]
    if not any(isinstance(member, Label) for member in members):
        return Number(np.array(values))
    codes = [symbols.code(show_index(member, value)) for member, value in zip(members, values)]
    return Label(np.array(codes), None, symbols.labels)


def _comprehension(scope: Scope, node: tree.Comprehension) -> tuple[IndexSet, Expr]:
    inside = list(tree.walk(node)) if scope.names else []
    own = {name.text for one in inside if isinstance(one, tree.Binder) for name in one.names}
    for one in inside:
        places = scope.places_read(one) if isinstance(one, tree.Name) and one.text not in own else ()
        if any(varies(scope.columns[place].value) for place in places):
            raise _depends_on_loop(scope, one)
    outer = scope.first_row().but(names={name: one for name, one in scope.names.items() if name not in own})
    inner, _ = loops.bind(outer, loops.named(scope, node.clauses), in_order=True)
    check_limit(inner.size, MAX_MEMBERS, "members in a set", scope.span(node))
    parts = [expressions.known(inner, part, "a set") for part in tree.components(node.element)]
    table = [part.holding(flat(part.value, inner.shape)) for part in parts]
    written = UNWRITTEN if _mentions_variable(outer, node) else Name(scope.text(node))
    return from_columns(table, scope.span(node), repeats=True), written


def from_columns(table: Sequence[Number], place: Span | None, repeats: bool) -> IndexSet:
    """The set of a table's rows, in order. Unless `repeats` are allowed, a row that is there twice is an error."""
    distinct = [_distinct(column.value) for column in table]
    if any(len(values) and math.isnan(values[-1]) for values, _ in distinct):
        raise CrnError("a set cannot hold NaN", place)
    box = [max(1, len(values)) for values, _ in distinct]
    check_limit(math.prod(box), 2**62, "combinations of indices", place)
    cells = np.ravel_multi_index([positions for _, positions in distinct], box)
    is_distinct = len(_distinct(cells)[0]) == len(cells)
    firsts = np.arange(len(cells)) if is_distinct else np.sort(np.unique(cells, return_index=True)[1])
    if len(firsts) < len(cells) and not repeats:
        row = np.setdiff1d(np.arange(len(cells)), firsts)[0]
        raise CrnError(f"`{', '.join(show_index(one, one.value[row]) for one in table)}` is in the set twice", place)
    if len(table) == 1:
        return IndexSet((Axis(replace(table[0], value=table[0].value[firsts])),))
    return IndexSet(tuple(Axis(replace(one, value=values)) for one, (values, _) in zip(table, distinct)), cells[firsts])


def _distinct(values: Column) -> tuple[Column, Column]:
    """As `np.unique` with `return_inverse`, which takes five times as long for a few values. NaN comes last."""
    if len(values) > _FEW:
        return np.unique(values, return_inverse=True)
    distinct = np.array(list(set(values.tolist())), values.dtype)
    distinct.sort()
    return distinct, distinct.searchsorted(values)


def columns(members: IndexSet) -> list[Number]:
    """The members of a set, as one flat column for each index."""
    places = zip(members.axes, members.positions())
    return [axis.members.holding(axis.members.value[positions], axis.members.form) for axis, positions in places]


def index_for(scope: Scope, node: tree.Expression, axis: Axis) -> Number:
    """A value to look for on an axis."""
    wants_label = isinstance(axis.members, Label)
    index = expressions.known(scope, node, "an index", label=wants_label)
    if isinstance(index, Label) != wants_label and len(axis):
        raise scope.error(node, f"expected a member of {axis}, found a {'number' if wants_label else 'label'}")
    return index


def membership(scope: Scope, node: tree.Operation) -> Expr:
    """The truth of `element in set`, row by row."""
    element, within = node.operands
    home, given = scope.unwrapped(within)
    if isinstance(given, tree.Operation) and given.operator == "..":
        value, (low, high) = expressions.known_number(scope, element, "a member"), bounds(home, given)
        expressions.check_table(scope, node, value, low, high)
        found = (low.value <= value.value) & (value.value <= high.value) & (value.value == np.floor(value.value))
        written = Call("in", (form(value), Call("..", (form(low), form(high)))))
        return Number(np.asarray(found, float)[()], written)
    parts = tree.components(element)
    if isinstance(within, tree.Operation) and within.operator == "set" and _is_compared(scope, parts, within):
        tests: list[tree.Expression] = [
            reduce(lambda a, b: tree.Operation(node.start, node.end, "and", [a, b]), _equalities(scope, parts, member))
            for member in within.operands
        ]
        return expressions.number(scope, tree.Operation(node.start, node.end, "or", tests))
    members, name = index_set(scope, within)
    if len(parts) != len(members.axes) and members.size:
        raise scope.error(
            element, f"this has {counted(len(parts), 'part')}, but the set's members have {len(members.axes)}"
        )
    values = [index_for(scope, part, axis) for part, axis in zip(parts, members.axes)]
    expressions.check_table(scope, node, *values)
    found = members.find([value.value for value in values]) >= 0
    return Number(np.asarray(found, float)[()], Call("in", (pattern([form(value) for value in values]), name)))


def _is_compared(scope: Scope, parts: list[tree.Expression], literal: tree.Operation) -> bool:
    """Whether to test membership with `==`, which follows loop variables and does not make labels of typing errors."""
    variables = [scope.names.get(part.text) for part in parts if isinstance(part, tree.Name)]
    has_labels = any(isinstance(one, int) and isinstance(scope.columns[one], Label) for one in variables)
    names = (one for member in literal.operands for one in tree.components(member))
    return _mentions_variable(scope, literal) or (has_labels and any(isinstance(one, tree.Name) for one in names))


def _equalities(scope: Scope, parts: list[tree.Expression], member: tree.Expression) -> list[tree.Expression]:
    others = tree.components(member)
    if len(others) != len(parts):
        raise scope.error(member, f"this member has {counted(len(others), 'part')}, not {len(parts)}")
    return [tree.Operation(member.start, member.end, "==", [a, b]) for a, b in zip(parts, others)]


def _mentions_variable(scope: Scope, node: tree.Expression) -> bool:
    return bool(scope.names) and any(isinstance(one, tree.Name) and one.text in scope.names for one in tree.walk(node))


def pattern(parts: Sequence[Expr]) -> Expr:
    """The form of one index, or of a tuple of them."""
    return parts[0] if len(parts) == 1 else Call("tuple", tuple(parts))


def depends_on_rows(number: Number) -> bool:
    """Whether the value may differ from row to row."""
    return varies(number.value) and number.value.size != 1

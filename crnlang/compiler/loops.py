"""The clauses of loops, declarations and sums, which add rows to a scope or take them away."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from crnlang.compiler import expressions, sets
from crnlang.compiler.scope import Argument, Scope
from crnlang.diagnostics import MAX_MEMBERS, MAX_TABLE, check_limit, counted
from crnlang.ir import Call, Column, Expr, Family, IndexSet, Name, Number, Ref, Sum
from crnlang.ir.columns import Selection, flat
from crnlang.ir.expr import ZERO, form, map_columns, shape_of
from crnlang.ir.family import SCALAR, Axis
from crnlang.syntax import tree

# For each bound variable, its place among the scope's columns, and its axis where that is a plain set.
Bound = list[tuple[int, Axis | None]]


def bind(scope: Scope, clauses: Sequence[tree.Clause], in_order: bool = False) -> tuple[Scope, Bound]:
    """The scope inside the clauses. With `in_order`, its rows keep the order of nested loops."""
    bound: Bound = []
    for clause in clauses:
        if isinstance(clause, tree.Guard):
            scope = guard(scope, clause.condition, in_order)
        else:
            first = len(scope.columns)
            scope, axes = _binder(scope, clause, in_order)
            bound += enumerate(axes, first)
    return scope, bound


def decided(scope: Scope, node: tree.Expression) -> Number:
    hint = "this one is decided when the file is compiled; during a run, use `when`, or `a if condition else b`"
    return expressions.known_number(scope, node, "a condition", hint)


def guard(scope: Scope, node: tree.Expression, in_order: bool = False) -> Scope:
    # Each side of an `and` filters on its own, so it merges only the factors that it mentions.
    for part in node.operands if isinstance(node, tree.Operation) and node.operator == "and" else [node]:
        condition = decided(scope, part)
        mask = condition.value != 0
        if not np.all(mask):
            mask = _on_every_axis(scope, part, mask) if in_order else mask
            scope = replace(scope.where(mask, part), clauses=(*scope.clauses, form(condition)))
    return scope


def branches(scope: Scope, node: tree.Conditional) -> Iterator[tuple[Scope, list[tree.Statement]]]:
    """The statements after `if` and after `else`, each with the rows that take them."""
    condition = node.condition
    yield guard(scope, condition), node.body
    if node.otherwise:
        yield guard(scope, tree.Operation(condition.start, condition.end, "not", [condition])), node.otherwise


def _on_every_axis(scope: Scope, node: tree.Node, column: Column) -> Column:
    check_limit(scope.size, MAX_TABLE, "combinations of indices", scope.span(node))
    return np.broadcast_to(column, scope.shape)


def _binder(scope: Scope, node: tree.Binder, in_order: bool) -> tuple[Scope, list[Axis | None]]:
    names = [name.text for name in node.names]
    for place, name in enumerate(node.names):
        if isinstance(scope.names.get(name.text), int) or name.text in names[:place]:
            raise scope.error(name, f"`{name.text}` is already a loop variable here", "give this one another name")
    within = node.members
    ends = sets.bounds(scope, within) if isinstance(within, tree.Operation) and within.operator == ".." else []
    axes: list[Axis | None]
    if any(map(sets.depends_on_rows, ends)):
        written: Expr = Call("..", tuple(map(form, ends)))
        scope, table = _ragged(scope, node, ends[0], ends[1], in_order)
        axes, step = [None], table[0].value
    else:
        members, written = sets.index_set(scope, within)
        scope = scope.with_axis(members.size, node)
        shape = (1,) * (len(scope.shape) - 1) + (members.size,)
        table = [replace(column, value=column.value.reshape(shape)) for column in sets.columns(members)]
        if not members.size and len(table) == 1:  # an empty set may stand for tuples of any length
            table *= max(1, len(names))
        axes = list(members.axes) if len(table) == 1 else [None] * len(table)
        step = np.arange(members.size).reshape(shape) if scope.path else None
    if names and len(names) != len(table):
        message = f"the set's members have {counted(len(table), 'part')}, but this names {len(names)}"
        raise scope.error(node, message, "name each part, as in `(a, b) in Pairs`" if len(names) == 1 else None)
    for place, column in enumerate(table):
        scope = (
            scope.holding(replace(column, form=Name(names[place])), names[place]) if names else scope.holding(column)
        )
    is_blank = axes[0] is not None and axes[0].is_blank
    if not is_blank:
        parts = [Name(name) for name in names or [""] * len(table)]
        scope = replace(scope, clauses=(*scope.clauses, Call("for", (sets.pattern(parts), written))))
    return scope.at_step(step) if scope.path else scope, axes


def _ragged(scope: Scope, node: tree.Node, low: Number, high: Number, in_order: bool) -> tuple[Scope, list[Number]]:
    """A range whose ends differ from row to row joins the factors that they depend on."""
    expressions.check_table(scope, node, low, high)
    lengths = np.maximum(high.value - low.value + 1, 0)
    lengths = _on_every_axis(scope, node, lengths) if in_order else lengths
    check_limit(lengths.sum(), MAX_TABLE, "combinations of indices", scope.span(node))
    counts = lengths.astype(np.int64)
    selection = Selection(counts, scope.shape)
    firsts = selection(np.broadcast_to(low.value, counts.shape))
    steps = np.arange(firsts.size) - np.repeat(np.cumsum(counts) - counts.ravel(), counts.ravel())
    return scope.with_columns(selection, selection.shape), [Number(firsts + steps.reshape(firsts.shape))]


def members(scope: Scope, clauses: Sequence[tree.Clause], node: tree.Node) -> tuple[Scope, IndexSet]:
    """The index set of a declaration, and the scope whose rows are its members."""
    if not clauses:
        return scope, SCALAR
    scope, bound = bind(scope, clauses, in_order=True)
    check_limit(scope.size, MAX_MEMBERS, "members in a family", scope.span(node))
    table = [scope.columns[place] for place, _ in bound]
    axes = [axis or Axis(replace(one, value=np.unique(one.value), form=None)) for one, (_, axis) in zip(table, bound)]
    whole = IndexSet(tuple(axes))
    if scope.size == whole.size and all(axis is not None for _, axis in bound):
        return scope, whole
    check_limit(whole.size, 2**62, "combinations of indices", scope.span(node))
    cells = flat(whole.find([column.value for column in table]), scope.shape)
    # A set of tuples takes a flat list of values, also when it happens to hold every combination.
    has_tuples = len(bound) > sum(isinstance(clause, tree.Binder) for clause in clauses)
    is_whole = not has_tuples and len(cells) == whole.size and np.array_equal(cells, np.arange(len(cells)))
    return scope, whole if is_whole else IndexSet(whole.axes, cells)


def total(scope: Scope, node: tree.Comprehension) -> Expr:
    """`sum(term for clauses)`: one total for each combination of the outer variables that it mentions."""
    mentioned = {one.text for one in tree.walk(node) if isinstance(one, tree.Name)}
    through_argument = any(isinstance(scope.names.get(name), Argument) for name in mentioned)
    places = range(len(scope.columns)) if through_argument else [scope.names.get(name) for name in mentioned]
    kept = [column if place in places else ZERO for place, column in enumerate(scope.columns)]
    outer = shape_of(Number(scope.active), *kept)
    count = math.prod(outer)
    check_limit(count, MAX_TABLE, "sums", scope.span(node))

    inner = replace(scope, columns=tuple(kept), clauses=(), active=True, path=())
    inner = inner.with_columns(lambda column: flat(column, outer), (count,)).holding(Number(np.arange(count)))
    owner = len(inner.columns) - 1
    inner, _ = bind(inner.where(flat(scope.active, outer), node), named(inner, node.clauses))
    check_limit(inner.size, MAX_TABLE, "terms in a sum", scope.span(node))
    term = expressions.number(inner, node.element)
    if not inner.size:
        return ZERO
    owners = flat(inner.columns[owner].value, inner.shape)
    term = map_columns(term, lambda column: flat(column, inner.shape))
    result = Sum(np.arange(count).reshape(outer)[()], count, owners, term, inner.clauses)
    return Number(scope.symbols.peek(result), result) if isinstance(term, Number) else result


def family_total(scope: Scope, node: tree.Expression) -> Expr:
    """`sum(P)`, over a whole family."""
    family = None
    if isinstance(node, tree.Name) and not node.indices and node.text not in scope.names:
        family = scope.symbols.get(node.text, scope.span(node))
    if not isinstance(family, Family):
        raise scope.error(node, "`sum` takes a family, as in `sum(P)`, or a loop, as in `sum(P[n] for n in 1..N)`")
    slots = np.arange(family.size, dtype=np.int32) + family.offset
    return Sum(0, 1, np.zeros(family.size, np.int64), Ref(family.kind, slots, family.name))


def named(scope: Scope, clauses: Sequence[tree.Clause]) -> Sequence[tree.Clause]:
    """The clauses, after checking that each names its variable, which only a declaration may leave out."""
    for clause in clauses:
        if isinstance(clause, tree.Binder) and not clause.names:
            raise scope.error(clause, "expected `name in set`", "a condition follows `if`, with no comma before it")
    return clauses

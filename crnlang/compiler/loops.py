"""The clauses of loops, declarations and sums, which add rows to a scope or take them away."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from crnlang.compiler import expressions, sets
from crnlang.compiler.scope import Scope
from crnlang.diagnostics import MAX_MEMBERS, MAX_TABLE, check_limit, counted
from crnlang.ir import Call, Column, Expr, IndexSet, Name, Number
from crnlang.ir.columns import Selection, all_hold, flat, varies
from crnlang.ir.expr import UNWRITTEN, form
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
            scope, own = _binder(scope, clause, in_order)
            bound += own
    return scope, bound


def decided(scope: Scope, node: tree.Expression) -> Number:
    """The value of a condition that must be known at compile time."""
    hint = "this one is decided when the file is compiled; during a run, use `when`, or `a if condition else b`"
    return expressions.known_number(scope, node, "a condition", hint)


def guard(scope: Scope, node: tree.Expression, in_order: bool = False) -> Scope:
    """The rows of the scope in which the condition holds."""
    # Each side of an `and` filters on its own, so it merges only the factors that it mentions.
    for part in node.operands if isinstance(node, tree.Operation) and node.operator == "and" else [node]:
        condition = decided(scope, part)
        mask = condition.value != 0
        if not all_hold(mask):
            mask = _on_every_axis(scope, part, mask) if in_order else mask
            scope = scope.where(mask, part).but(clauses=(*scope.clauses, form(condition)))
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


def _binder(scope: Scope, node: tree.Binder, in_order: bool) -> tuple[Scope, Bound]:
    names = [name.text for name in node.names]
    for place, name in enumerate(node.names):
        if isinstance(scope.names.get(name.text), int) or name.text in names[:place]:
            raise scope.error(name, f"`{name.text}` is already a loop variable here", "give this one another name")
    home, within = scope.unwrapped(node.members)
    ends = sets.bounds(home, within) if isinstance(within, tree.Operation) and within.operator == ".." else []
    axes: list[Axis | None]
    if any(map(sets.depends_on_rows, ends)):
        written: Expr = Call("..", tuple(map(form, ends)))
        scope, table = _ragged(scope, node, ends[0], ends[1], in_order)
        axes, step = [None], table[0].value
    elif home is not scope and _selects_by_row(within, home):
        written, step = UNWRITTEN, None
        scope, table = _selected(scope, home, within, in_order)
        axes = [next(scope.axes[place] for place, held in enumerate(scope.columns) if held is one) for one in table]
    else:
        members, written = sets.index_set(scope, node.members)
        scope, table = over(scope, members, node)
        if not members.size and len(table) == 1:  # an empty set may stand for tuples of any length
            table *= max(1, len(names))
        axes = list(members.axes) if len(table) == 1 else [None] * len(table)
        step = np.arange(members.size).reshape(table[0].value.shape) if scope.path else None
    if names and len(names) != len(table):
        message = f"the set's members have {counted(len(table), 'part')}, but this names {len(names)}"
        raise scope.error(node, message, "name each part, as in `(a, b) in Pairs`" if len(names) == 1 else None)
    bound = list(enumerate(axes, len(scope.columns)))
    for place, (column, axis) in enumerate(zip(table, axes)):
        scope = scope.binding(names[place], column, axis) if names else scope.holding(column, axis)
    is_blank = axes[0] is not None and axes[0].is_blank
    if not is_blank:
        parts = [form(column) if names else Name("") for column in scope.columns[-len(table) :]]
        scope = scope.but(clauses=(*scope.clauses, Call("for", (sets.pattern(parts), written))))
    return scope.at_step(step) if scope.path and step is not None else scope, bound


def _selects_by_row(node: tree.Expression, scope: Scope) -> TypeGuard[tree.Comprehension]:
    """Whether it is a set such as `{g for g in Node if (g, i) in Edge}`, which cannot repeat a member."""
    if not isinstance(node, tree.Comprehension) or node.function:
        return False
    own = [name.text for one in node.clauses if isinstance(one, tree.Binder) for name in one.names]
    is_plain = sorted(own) == sorted(map(scope.text, tree.components(node.element)))
    return is_plain and any(varies(scope.columns[place].value) for place in scope.places_read(node))


def _selected(scope: Scope, home: Scope, node: tree.Comprehension, in_order: bool) -> tuple[Scope, list[Number]]:
    """The set's own loop joins the rows. `home` is where it was written."""
    own = list(map(home.text, tree.components(node.element)))
    outer = home.but(names={name: meaning for name, meaning in home.names.items() if name not in own})
    inner, _ = bind(outer, node.clauses, in_order)
    table = [expressions.known(inner, part, "a set") for part in tree.components(node.element)]
    return inner.but(source=scope.source, names=scope.names, instance=scope.instance, loops=scope.loops), table


def over(scope: Scope, members: IndexSet, node: tree.Node) -> tuple[Scope, list[Number]]:
    """The scope with a factor for the set, and the set's members as columns of it."""
    shape = (1,) * len(scope.shape) + (members.size,)
    table = [column.holding(column.value.reshape(shape), column.form) for column in sets.columns(members)]
    return scope.with_axis(members.size, node), table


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


def named(scope: Scope, clauses: Sequence[tree.Clause]) -> Sequence[tree.Clause]:
    """The clauses, after checking that each names its variable, which only a declaration may leave out."""
    for clause in clauses:
        if isinstance(clause, tree.Binder) and not clause.names:
            raise scope.error(clause, "expected `name in set`", "a condition follows `if`, with no comma before it")
    return clauses

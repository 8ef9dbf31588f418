"""One event statement, for all the rows of its scope: its trigger, its options and what it sets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crnlang.compiler import expressions, hints, loops
from crnlang.compiler.functions import BUILT_IN
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import LabelParam
from crnlang.diagnostics import MAX_MEMBERS, CrnError, Span, check_limit, suggest
from crnlang.ir import Assignment, Events, Expr, Family, Kind, Number, Schedule
from crnlang.ir.algebra import LOGICAL
from crnlang.ir.columns import flat, varies
from crnlang.ir.events import FORMULA_OPTIONS, SWITCH_OPTIONS
from crnlang.ir.expr import map_columns
from crnlang.syntax import tree
from crnlang.syntax.event_mistakes import SEVERAL_TIMES
from crnlang.syntax.words import spell_name

_NOT_IN_EVENTS = {
    tree.Reaction: ("a reaction", "write it outside, as `A -> B [k = on]` with `param on = 0`, and set `on = 1` here"),
    tree.StartValue: ("a start value", "to set a species, write `A = 10`"),
    tree.RateRule: ("a rate rule", "write it outside, and set a param here that it reads"),
    tree.Event: ("another event", "write it outside; join conditions with `and`, or wait with `[delay = ...]`"),
    tree.Instance: ("an instance", "make it outside, and give it a param as a rate constant that is set here"),
    tree.Subnetwork: ("a subnetwork", "an event holds assignments such as `A = A + 1`"),
}
_DECLARATION = "a declaration", "declare it outside, and write only `name = value` here"


class _Setting(NamedTuple):
    assignment: Assignment
    span: Span  # of the target


def targets(body: Sequence[tree.Statement]) -> Iterator[tree.Name]:
    """The names that an event's body sets."""
    for node in body:
        match node:
            case tree.Assignment(target=target):
                yield target
            case tree.Loop():
                yield from targets(node.body)
            case tree.Conditional():
                yield from targets([*node.body, *node.otherwise])


def stray_assignment(scope: Scope, node: tree.Assignment) -> CrnError:
    """The error for `name = value` outside an event."""
    name = scope.text(node.target)
    hint = f"write `param {name} = ...` for a number, or `{name} @initial ...` for a start value"
    if isinstance(node.value, tree.Apply) and (module := node.value.function.text) not in BUILT_IN:
        hint = f"an instance of a module reads `{name}: {module}(...)`, and a formula `let {name} = {module}(...)`"
    elif node.target.path:
        hint = f"write `{name} @initial ...` for a start value; a module's other values are given as its arguments"
    elif name.endswith("'"):
        hint = "a rate rule reads `d/dt A = ...`"
    return scope.error(node.target, "a value is set with `=` only in a declaration, or inside `at` or `when`", hint)


def template(scope: Scope, node: tree.Event) -> tuple[Events, list[Span]]:
    """The events, whose ranks count from 0, and the place of each assignment's target."""
    check_limit(scope.size, MAX_MEMBERS, "events", scope.span(node))
    rows = np.arange(scope.size)
    trigger = _schedule(scope, node.trigger) if isinstance(node.trigger, tree.Schedule) else _when(scope, node.trigger)
    options = _options(scope, node)
    settings = list(_settings(scope.holding(Number(rows.reshape(scope.shape)[()])), node.body, len(scope.columns)))
    name = scope.private(node.name) if node.name else tree.Name(node.start, node.end, "")
    indices = [expressions.known(scope, index, "an index") for index in name.indices]
    events = Events(
        rows,
        trigger,
        tuple(setting.assignment for setting in settings),
        scope.span(node),
        name.text,
        {name: _flat(scope, variable) for name, variable in scope.variables.items()},
        indices=tuple(_flat(scope, index) for index in indices),
        path=name.path,
        **options,
    )
    _refuse_repeats(scope, events, settings)
    return events, [setting.span for setting in settings]


def _flat(scope: Scope, expr: Expr) -> Any:
    return map_columns(expr, lambda column: flat(column, scope.shape)) if scope.shape else expr


def _schedule(scope: Scope, node: tree.Schedule) -> Schedule:
    if isinstance(node.first, tree.Operation) and node.first.operator in LOGICAL:
        raise scope.error(
            node.first,
            "`at` takes a time, and this is a condition",
            "a time reads `at 50 { ... }`, and a condition `when A > 1 { ... }`",
        )
    if node.last and not node.period:
        first, last = scope.text(node.first), scope.text(node.last)
        hint = f"write `at {first} every ... until {last}`; to undo a change, add a second event"
        raise scope.error(node.last, "`until` ends a repetition, so it needs `every`", hint)
    if isinstance(node.first, tree.Operation) and node.first.operator in ("..", "set", "array", "tuple"):
        raise scope.error(node.first, "`at` takes one time", SEVERAL_TIMES)
    repeating = "keep the next time in a param, and write `when time >= next { next = next + ... }`"
    try:
        time = _fixed(scope, node.first, "an event's time", "")
    except CrnError:  # only now is the text read, which an imported model would have to print
        time = _fixed(scope, node.first, "an event's time", f"write `when time >= {scope.text(node.first)} {{ ... }}`")
    return Schedule(
        time,
        _fixed(scope, node.period, "a period", repeating) if node.period else None,
        _fixed(scope, node.last, "the time after `until`", repeating) if node.last else None,
    )


def _fixed(scope: Scope, node: tree.Expression, what: str, hint: str) -> Expr:
    expr = expressions.constant_number(scope, node, what, hint)
    if name := scope.symbols.assigned_in(expr):
        raise scope.error(node, f"{what} cannot depend on `{name}`, which an event sets", hint)
    return _flat(scope, expr)


def _when(scope: Scope, node: tree.Condition) -> Expr:
    if isinstance(node.value, tree.Number) and node.value.value not in (0, 1):
        hint = f"write `at {scope.text(node.value)} {{ ... }}`"
        raise scope.error(node.value, "`when` takes a condition, and this is a number", hint)
    return _flat(scope, expressions.number(scope, node.value))


def _options(scope: Scope, node: tree.Event) -> dict[str, Any]:
    """The fields of `Events` that the options in brackets give."""
    scope.refuse_repeats([name for name, _ in node.options])
    fields: dict[str, Any] = {}
    for name, value in node.options:
        if name.text in FORMULA_OPTIONS:
            fields[name.text] = _flat(scope, expressions.number(scope, value))
        elif name.text not in SWITCH_OPTIONS:
            known = [*FORMULA_OPTIONS, *SWITCH_OPTIONS]
            hint = suggest(name.text, known) or f"choose from {', '.join(known)}"
            raise scope.error(name, f"`{name.text}` is not an option of an event", hint)
        elif isinstance(node.trigger, tree.Schedule) and name.text != "values_at_trigger":
            raise scope.error(name, f"`{name.text}` is about a condition, so only `when` takes it", "leave it out")
        else:
            truth = expressions.known_number(scope, value, f"`{name.text}`").value
            if varies(truth) or truth not in (0, 1):
                raise scope.error(value, f"`{name.text}` is `true` or `false`, and the same throughout a loop")
            fields[SWITCH_OPTIONS[name.text]] = bool(truth)
    return fields


def _settings(scope: Scope, body: Sequence[tree.Statement], owner: int) -> Iterator[_Setting]:
    """`owner` is the place of the column that says which event each row belongs to."""
    for node in body if scope.size else ():
        scope.symbols.expression_size = 0
        match node:
            case tree.Assignment():
                yield _Setting(_assignment(scope, node, owner), scope.span(node.target))
            case tree.Loop():
                yield from _settings(loops.bind(scope, loops.named(scope, node.clauses))[0], node.body, owner)
            case tree.Conditional():
                hint = "an `if` block is decided at compile time; write `x = a if condition else x`, or use `when`"
                _fixed(scope, node.condition, "the condition of an `if` block", hint)
                for inner, statements in loops.branches(scope, node):
                    yield from _settings(inner, statements, owner)
            case _:
                what, hint = _NOT_IN_EVENTS.get(type(node), _DECLARATION)
                raise scope.error(node, f"{what} cannot stand inside an event", hint)


def _assignment(scope: Scope, node: tree.Assignment, owner: int) -> Assignment:
    check_limit(scope.size, MAX_MEMBERS, "assignments", scope.span(node))
    name, meaning = scope.resolve(node.target)
    if meaning is not None:
        hint = hints.given_as(scope, node.target, "a species or a param") or f"index a family: `X[{name.text}]`"
        what = "a loop variable" if isinstance(meaning, int) else "a value"
        raise scope.error(name, f"`{name.text}` is {what}, so no event can set it", hint)
    target = expressions.reference(scope, name, _settable(scope, name))
    value = _flat(scope, expressions.number(scope, node.value))
    owners, slots = flat(scope.columns[owner].value, scope.shape), flat(target.slots, scope.shape)
    if scope.shape:
        order = np.argsort(owners, kind="stable")  # a guard may have regrouped the rows
        owners, slots, value = owners[order], slots[order], map_columns(value, lambda column: column[order])
    return Assignment(owners, replace(target, slots=slots), value)


def _settable(scope: Scope, node: tree.Name) -> Family:
    symbols, name, spelt = scope.symbols, node.text, spell_name(node.text)
    symbol = symbols.get(name, scope.span(node))
    if symbol is None and name == "time":
        raise scope.error(node, "no event can set the time", "for a clock to reset, write `-> clock` and set `clock`")
    if symbol is None:
        hint = (
            hints.unknown(scope, node)
            or symbols.suggest(name)
            or f"declare it: `param {spelt} = ...` or `species {spelt}`"
        )
        raise scope.error(node, f"unknown name `{name}`", hint)
    if isinstance(symbol, LabelParam):
        raise scope.error(node, f"`{name}` holds a label, so no event can set it", "use a param that holds a number")
    if not isinstance(symbol, Family):
        hint = "an event sets species, constants, variables, compartments and params"
        raise scope.error(node, f"`{name}` is a {symbols.keyword(name)}, so no event can set it", hint)
    if symbol.kind is not Kind.SPECIES and not (symbol.kind is Kind.PARAM and isinstance(symbol.definition, Number)):
        hint = f"set what the formula reads, or declare `variable {spelt} = ...`, which only starts from its formula"
        if symbol.is_compartment:
            hint = f"set what the formula reads, or give it a first size and a rate rule, `d/dt {spelt} = ...`"
        raise scope.error(node, f"`{name}` follows its formula, so no event can set it", hint)
    return symbol


def _refuse_repeats(scope: Scope, events: Events, settings: list[_Setting]) -> None:
    if sum(len(setting.assignment.owners) for setting in settings) < 2:
        return
    for family in dict.fromkeys(assignment.target.family for assignment in events.assignments):
        own = [setting for setting in settings if setting.assignment.target.family == family]
        keys = np.concatenate([one.owners * MAX_MEMBERS + one.target.slots for one, _ in own])
        order = np.argsort(keys, kind="stable")
        if len(again := order[1:][keys[order[1:]] == keys[order[:-1]]]):
            place = again.min()
            span = own[np.searchsorted(np.cumsum([len(one.owners) for one, _ in own]), place, "right")].span
            row, slot = divmod(int(keys[place]), MAX_MEMBERS)
            message = f"this event sets `{scope.symbols.families[family].name_of(slot)}` twice"
            hint = "all its right sides read the values from before it; join them in one formula, or write two events"
            raise replace(events, span=span).error(message, row, hint)

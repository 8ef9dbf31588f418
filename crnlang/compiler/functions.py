"""Calls of built-in functions, and of the file's own, which are written out where they are called."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crnlang.compiler import arrays, expressions, lists, lookups, sets
from crnlang.compiler.scope import Scope
from crnlang.compiler.symbols import Function
from crnlang.diagnostics import counted, suggest
from crnlang.ir import Call, Expr, Name, Number, Ref, Time
from crnlang.ir.algebra import FUNCTIONS
from crnlang.ir.derivatives import DERIVATIVE
from crnlang.ir.expr import ZERO, form, is_constant, leaves
from crnlang.ir.fluxes import FLUX
from crnlang.ir.lookups import LOOKUPS
from crnlang.syntax import tree

# The least and the most arguments of each built-in function.
BUILT_IN = {
    **dict.fromkeys([*FUNCTIONS, "ln", "sum", "prod", "len", "first", "last", "derivative", "flux"], (1, 1)),
    "log": (1, 2),
    "pow": (2, 2),
    **dict.fromkeys(LOOKUPS, (3, 3)),
    "table": (1, 1_000_000),
    "min": (1, 1_000_000),
    "max": (1, 1_000_000),
}
_OPERATOR = {"ln": "log", "pow": "^"}


def call(scope: Scope, node: tree.Apply, label: bool) -> Expr:
    """The value of `name(arguments)`. `label` says that a label is expected."""
    given = scope.unwrapped(node.function)[1]  # a module may be given a function
    name, arguments = given.text if isinstance(given, tree.Name) else node.function.text, node.arguments
    own = scope.symbols.get(name) if scope.symbols.keyword(name) == "function" else None
    if isinstance(own, Function):
        return _inline(scope, node, own, label)
    if name not in BUILT_IN and name in scope.symbols.modules:
        how = f"make an instance in a statement of its own, with the result as an argument: `name: {name}(...)`"
        raise scope.error(node.function, f"`{name}` is a module, and has no value", how)
    if name not in BUILT_IN:
        declared = [name for name, entry in scope.symbols.entries.items() if entry.keyword == "function"]
        hint = f"index with brackets, `{name}[...]`, and multiply with `*`" if name in scope.symbols.entries else None
        hint = hint or ("to round, write `floor(x + 0.5)`" if name == "round" else None)
        raise scope.error(node.function, f"unknown function `{name}`", hint or suggest(name, [*BUILT_IN, *declared]))
    _check_arguments(scope, node, *BUILT_IN[name])
    if name in ("sum", "prod"):
        return lists.reduced(
            scope, node, name, lists.of_array(scope, arguments[0]) or lists.whole(scope, arguments[0], name)
        )
    if name in LOOKUPS:
        return lookups.lookup(scope, node, name)
    if name == "table":
        raise scope.error(node, "expected a single value, found a table", 'give it a name: `param W = table("w.csv")`')
    if name == "flux":
        return _flux(scope, arguments[0])
    if name == "derivative":
        return _derivative(scope, node)
    if name in ("len", "first", "last"):
        return _of_set(scope, node)
    if name in ("min", "max") and len(arguments) == 1 and arrays.shape(scope, arguments[0]):
        raise scope.error(node, f"`{name}` takes single values, not a family", f"list them: `{name}(x[1], x[2])`")
    operands = [expressions.number(scope, argument) for argument in arguments]
    if name == "log" and len(operands) == 2:
        return expressions.combine(scope, node, "/", *(expressions.combine(scope, node, "log", x) for x in operands))
    if name in ("min", "max") and len(operands) == 1:
        return operands[0]
    return expressions.combine(scope, node, _OPERATOR.get(name, name), *operands)


def _check_arguments(scope: Scope, node: tree.Apply, least: int, most: int) -> None:
    if not least <= len(node.arguments) <= most:
        wanted = counted(least if len(node.arguments) < least else most, "argument")
        raise scope.error(node, f"`{node.function.text}` takes {wanted}, not {len(node.arguments)}")


def _inline(scope: Scope, node: tree.Apply, function: Function, label: bool) -> Expr:
    parameters = function.node.parameters
    _check_arguments(scope, node, len(parameters), len(parameters))
    names = {
        parameter.text: scope.argument(argument, is_value=True)
        for parameter, argument in zip(parameters, node.arguments)
    }
    return expressions.expression(scope.but(source=function.source, names=names), function.node.body, label)


def _derivative(scope: Scope, node: tree.Apply) -> Expr:
    quantity = expressions.number(scope, node.arguments[0])
    for leaf in leaves(quantity):
        scope.symbols.derivatives.setdefault(leaf.family if isinstance(leaf, Ref) else "", scope.span(node))
    return ZERO if is_constant(quantity) else Call(DERIVATIVE, (quantity,))


def _flux(scope: Scope, node: tree.Expression) -> Expr:
    """What stands for a flux until all reactions are known."""
    reactions = scope.symbols.reactions
    name, meaning = scope.resolve(node, is_reaction=True) if isinstance(node, tree.Name) else (None, None)
    if not name or meaning is not None or name.text not in reactions:
        hint = (name and suggest(name.text, reactions)) or "a reaction's name stands before it: `R: A -> B`"
        raise scope.error(node, f"there is no reaction named `{name.text if name else scope.text(node)}`", hint)
    scope.symbols.reads_flux = True
    return Call(FLUX, (Number(expressions.reference(scope, name, reactions[name.text]).slots), Time()))


def _of_set(scope: Scope, node: tree.Apply) -> Expr:
    name, argument = node.function.text, node.arguments[0]
    home, given = scope.unwrapped(argument)
    if name == "len" and (shape := arrays.shape(scope, argument)):
        is_whole = isinstance(given, tree.Name) and not given.indices and not home.instance
        return Number(float(shape[0]), Call(name, (Name(home.text(given)),)) if is_whole else None)
    if isinstance(given, tree.Operation) and given.operator == "..":
        low, high = sets.bounds(home, given)
        if any(map(sets.depends_on_rows, (low, high))):
            values = {"len": np.maximum(high.value - low.value + 1, 0), "first": low.value, "last": high.value}
            return Number(values[name], Call(name, (Call("..", (form(low), form(high))),)))
    members, written = sets.index_set(scope, argument)
    if name == "len":
        return Number(float(members.size), Call(name, (written,)))
    if len(members.axes) != 1 or not members.size:
        raise scope.error(argument, f"`{name}` needs a set of single values that is not empty")
    column = sets.columns(members)[0]
    return replace(column, value=column.value[0 if name == "first" else -1], form=Call(name, (written,)))

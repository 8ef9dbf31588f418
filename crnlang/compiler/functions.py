"""Calls of built-in functions, and of the file's own, which are written out where they are called."""

from __future__ import annotations

from dataclasses import replace

from crnlang.compiler import expressions, loops, sets
from crnlang.compiler.scope import Argument, Scope
from crnlang.compiler.symbols import Function, LabelParam
from crnlang.diagnostics import counted, suggest
from crnlang.ir import Call, Expr, Family, Name, Number, Ref
from crnlang.ir.algebra import FUNCTIONS
from crnlang.ir.derivatives import DERIVATIVE
from crnlang.ir.expr import ZERO, is_constant, leaves
from crnlang.syntax import tree

# The least and the most arguments of each built-in function.
BUILT_IN = {
    **dict.fromkeys([*FUNCTIONS, "ln", "sum", "len", "first", "last", "derivative"], (1, 1)),
    "log": (1, 2),
    "pow": (2, 2),
    "min": (1, 1_000_000),
    "max": (1, 1_000_000),
}
_OPERATOR = {"ln": "log", "pow": "^"}


def call(scope: Scope, node: tree.Apply, label: bool) -> Expr:
    name, arguments = node.function.text, node.arguments
    own = scope.symbols.get(name) if scope.symbols.keyword(name) == "function" else None
    if isinstance(own, Function):
        return _inline(scope, node, own, label)
    if name not in BUILT_IN:
        declared = [name for name, entry in scope.symbols.entries.items() if entry.keyword == "function"]
        hint = f"index with brackets, `{name}[...]`, and multiply with `*`" if name in scope.symbols.entries else None
        hint = hint or ("to round, write `floor(x + 0.5)`" if name == "round" else None)
        raise scope.error(node.function, f"unknown function `{name}`", hint or suggest(name, [*BUILT_IN, *declared]))
    _check_arguments(scope, node, *BUILT_IN[name])
    if name == "sum":
        return loops.family_total(scope, arguments[0])
    if name == "derivative":
        return _derivative(scope, node)
    if name in ("len", "first", "last"):
        return _of_set(scope, node)
    if name in ("min", "max") and len(arguments) == 1 and _array(scope, arguments[0]):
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
        parameter.text: Argument(argument, scope.source, scope.names)
        for parameter, argument in zip(parameters, node.arguments)
    }
    return expressions.expression(replace(scope, source=function.source, names=names), function.node.body, label)


def _derivative(scope: Scope, node: tree.Apply) -> Expr:
    quantity = expressions.number(scope, node.arguments[0])
    for leaf in leaves(quantity):
        scope.symbols.derivatives.setdefault(leaf.family if isinstance(leaf, Ref) else "", scope.span(node))
    return ZERO if is_constant(quantity) else Call(DERIVATIVE, (quantity,))


def _array(scope: Scope, node: tree.Expression) -> Family | LabelParam | None:
    """The family that a bare name stands for."""
    if not isinstance(node, tree.Name) or node.indices or node.text in scope.names:
        return None
    symbol = scope.symbols.get(node.text, scope.span(node))
    return symbol if isinstance(symbol, Family | LabelParam) and symbol.index_set.shape else None


def _of_set(scope: Scope, node: tree.Apply) -> Expr:
    name, argument = node.function.text, node.arguments[0]
    if name == "len" and isinstance(argument, tree.Name) and (array := _array(scope, argument)):
        return Number(float(array.index_set.shape[0]), Call(name, (Name(argument.text),)))
    members, written = sets.index_set(scope, argument)
    if name == "len":
        return Number(float(members.size), Call(name, (written,)))
    if len(members.axes) != 1 or not members.size:
        raise scope.error(argument, f"`{name}` needs a set of single values that is not empty")
    column = sets.columns(members)[0]
    return replace(column, value=column.value[0 if name == "first" else -1], form=Call(name, (written,)))

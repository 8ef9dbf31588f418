"""libsbml's MathML trees as expressions in the language's own operators, with a `Name` for each id."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import reduce
from itertools import pairwise
from typing import Any

import libsbml

from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.algebra import TRIGONOMETRIC
from crnlang.ir.expr import ONE, ZERO, is_number

CALL = "call"  # the operator of a function definition's use. Its first operand names the function.
DERIVATIVE = "derivative"  # `rateOf`, under its name in the language
PI = Number(math.pi, Name("pi"))
NAN = Number(math.nan)


class Unsupported(Exception):
    """A formula that cannot be read. The caller knows where it stands."""


def call(operator: str, *operands: Expr) -> Call:
    return Call(operator, operands)


def arguments_of(expr: Call) -> tuple[Expr, ...]:
    """The operands, without the name of a function that is called."""
    return expr.operands[1:] if expr.operator == CALL else expr.operands


def ids_in(expr: Expr) -> Iterator[str]:
    """The ids of the quantities that the expression reads."""
    if isinstance(expr, Name):
        yield expr.text
    elif isinstance(expr, Call):
        for operand in arguments_of(expr):
            yield from ids_in(operand)


def substituted(expr: Expr, change: Callable[[Name | Time], Expr]) -> Expr:
    if isinstance(expr, Call):
        function = expr.operands[:1] if expr.operator == CALL else ()
        return Call(expr.operator, (*function, *(substituted(one, change) for one in arguments_of(expr))))
    return change(expr) if isinstance(expr, Name | Time) else expr


def _inverse(x: Expr) -> Expr:
    return call("/", ONE, x)


def _minus(a: Expr, b: Expr | None = None) -> Expr:
    return call("neg", a) if b is None else call("+", a, call("neg", b))


def _times(*factors: Expr) -> Expr:
    """Some tools write a difference as `a + -1 * b`."""
    if len(factors) > 1 and is_number(factors[0], -1):
        return call("neg", _times(*factors[1:]))
    return _variadic("*", ONE)(*factors)


def _root(degree: Expr, x: Expr) -> Expr:
    return call("sqrt", x) if is_number(degree, 2) else call("^", x, _inverse(degree))


def _log(base: Expr, x: Expr) -> Expr:
    return call("log10", x) if is_number(base, 10) else call("/", call("log", x), call("log", base))


def _quotient(a: Expr, b: Expr) -> Expr:
    ratio = call("/", a, b)
    return call("if", call("<", ratio, ZERO), call("ceil", ratio), call("floor", ratio))


def _piecewise(*parts: Expr) -> Expr:
    result = parts[-1] if len(parts) % 2 else NAN
    for value, condition in reversed(list(zip(parts[::2], parts[1::2]))):
        result = call("if", condition, value, result)
    return result


def _xor(*truths: Expr) -> Expr:
    return reduce(lambda a, b: call("!=", call("not", a), call("not", b)), truths) if truths else ZERO


def _fixed(operator: str, count: int) -> Callable[..., Expr]:
    return (lambda x: call(operator, x)) if count == 1 else (lambda a, b: call(operator, a, b))


def _variadic(operator: str, empty: Expr) -> Callable[..., Expr]:
    return lambda *operands: Call(operator, operands) if len(operands) > 1 else operands[0] if operands else empty


def _relation(operator: str) -> Callable[..., Expr]:
    return lambda *operands: _variadic("and", ONE)(*(Call(operator, pair) for pair in pairwise(operands)))


def _reciprocals(name: str, of: str) -> dict[str, Callable[..., Expr]]:
    return {
        f"FUNCTION_{name}": lambda x: _inverse(call(of, x)),
        f"FUNCTION_ARC{name}": lambda x: call(f"a{of}", _inverse(x)),
    }


_BY_NAME: dict[str, Callable[..., Expr]] = {
    "PLUS": _variadic("+", ZERO),
    "TIMES": _times,
    "MINUS": _minus,
    "DIVIDE": _fixed("/", 2),
    "POWER": _fixed("^", 2),
    "FUNCTION_POWER": _fixed("^", 2),
    "FUNCTION_ROOT": _root,
    "FUNCTION_LOG": _log,
    "FUNCTION_LN": _fixed("log", 1),
    "FUNCTION_CEILING": _fixed("ceil", 1),
    "FUNCTION_MIN": _variadic("min", NAN),
    "FUNCTION_MAX": _variadic("max", NAN),
    "FUNCTION_QUOTIENT": _quotient,
    "FUNCTION_REM": lambda a, b: _minus(a, call("*", b, _quotient(a, b))),
    "FUNCTION_PIECEWISE": _piecewise,
    "LOGICAL_AND": _variadic("and", ONE),
    "LOGICAL_OR": _variadic("or", ZERO),
    "LOGICAL_NOT": _fixed("not", 1),
    "LOGICAL_XOR": _xor,
    "LOGICAL_IMPLIES": lambda a, b: call("or", call("not", a), b),
    "CONSTANT_E": lambda: call("exp", ONE),
    "CONSTANT_PI": lambda: PI,
    "CONSTANT_TRUE": lambda: ONE,
    "CONSTANT_FALSE": lambda: ZERO,
    "NAME_AVOGADRO": lambda: Number(6.02214179e23),  # the value that SBML fixes
    "NAME_TIME": Time,
    "FUNCTION_RATE_OF": _fixed(DERIVATIVE, 1),
    **{f"FUNCTION_{name.upper()}": _fixed(name, 1) for name in ("abs", "exp", "floor", "factorial", *TRIGONOMETRIC)},
    **{f"FUNCTION_ARC{name.upper()}": _fixed(f"a{name}", 1) for name in TRIGONOMETRIC},
    **{
        f"RELATIONAL_{name}": _relation(operator)
        for name, operator in {"EQ": "==", "NEQ": "!=", "LT": "<", "LEQ": "<=", "GT": ">", "GEQ": ">="}.items()
    },
    **{
        key: build
        for name, of in zip(("CSC", "SEC", "COT", "CSCH", "SECH", "COTH"), TRIGONOMETRIC)
        for key, build in _reciprocals(name, of).items()
    },
}
_BUILDERS = {getattr(libsbml, f"AST_{name}"): build for name, build in _BY_NAME.items()}


class Formulas:
    """Reads formulas, and notes what they read."""

    def __init__(self, arities: Mapping[str, int]) -> None:
        self.arities = arities
        self.reads_time = self.reads_derivative = False
        self.derivatives: set[str] = set()  # functions that stand for `rateOf`
        self.called: set[str] = set()

    def read(self, node: Any, scope: Callable[[str], Expr]) -> Expr:
        """`scope` says what an id stands for."""
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            return scope(node.getName())
        if kind == libsbml.AST_REAL_E:
            # libsbml would multiply, and be off in the last digit.
            return Number(float(f"{Decimal(repr(node.getMantissa())):f}e{node.getExponent()}"))
        if kind in (libsbml.AST_REAL, libsbml.AST_INTEGER, libsbml.AST_RATIONAL):
            return Number(node.getValue())
        if kind == libsbml.AST_FUNCTION_DELAY:
            raise Unsupported("delays are not supported")
        operands = [self.read(child, scope) for child in _children(node, kind)]
        if kind == libsbml.AST_FUNCTION:
            return self._call(node.getName(), operands)
        self.reads_time |= kind == libsbml.AST_NAME_TIME
        self.reads_derivative |= kind == libsbml.AST_FUNCTION_RATE_OF
        if kind not in _BUILDERS:
            raise Unsupported(f"the MathML operator `{node.getName() or 'lambda'}` is not supported")
        try:
            return _BUILDERS[kind](*operands)
        except TypeError:
            name = node.getName() or node.getOperatorName()
            raise Unsupported(f"`{name}` has the wrong number of arguments") from None

    def _call(self, name: str, arguments: list[Expr]) -> Expr:
        if name not in self.arities:
            raise Unsupported(f"the function `{name}` has no definition")
        if self.arities[name] != len(arguments):
            raise Unsupported(f"`{name}` has the wrong number of arguments")
        if name in self.derivatives:
            self.reads_derivative = True
            return Call(DERIVATIVE, tuple(arguments))
        self.called.add(name)
        return Call(CALL, (Name(name), *arguments))


def _children(node: Any, kind: int) -> list[Any]:
    """libsbml nests a long sum or product in pairs, to the left. Here it is flat again."""
    later: list[Any] = []
    while True:
        children = [node.getChild(i) for i in range(node.getNumChildren())]
        if not (kind in (libsbml.AST_PLUS, libsbml.AST_TIMES) and children and children[0].getType() == kind):
            return children + later[::-1]
        node = children[0]
        later += children[:0:-1]

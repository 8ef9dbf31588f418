"""The SymPy expressions that the `petab` package makes of formulas, in the operators of the language."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from crnlang.formats.sbml_import.formulas import NAN, call
from crnlang.ir import Expr, Name, Number, Time
from crnlang.ir.algebra import FUNCTIONS, TRIGONOMETRIC
from crnlang.ir.expr import ONE, ZERO

_OPERATORS = {
    **{name: name for name in FUNCTIONS},
    **{"Add": "+", "Mul": "*", "Pow": "^", "Abs": "abs", "Min": "min", "Max": "max", "ceiling": "ceil"},
    **{"And": "and", "Or": "or", "Not": "not", "ITE": "if", "Equality": "==", "Unequality": "!="},
    **{"StrictLessThan": "<", "LessThan": "<=", "StrictGreaterThan": ">", "GreaterThan": ">="},
}


def _reciprocals(name: str, of: str) -> dict[str, Callable[..., Expr]]:
    return {name: lambda x: call("/", ONE, call(of, x)), f"a{name}": lambda x: call(f"a{of}", call("/", ONE, x))}


_SPELT_OUT: dict[str, Callable[..., Expr]] = {
    "sign": lambda x: call("+", call(">", x, ZERO), call("neg", call("<", x, ZERO))),
    "log": lambda x, base=None: call("/", call("log", x), call("log", base)) if base else call("log", x),
    **{
        key: build
        for name, of in zip(("csc", "sec", "cot", "csch", "sech", "coth"), TRIGONOMETRIC)
        for key, build in _reciprocals(name, of).items()
    },
}


def expression(formula: Any) -> Expr:
    """Raises ValueError for a function that the language does not have."""
    kind = type(formula).__name__
    if formula.is_Symbol:
        return Time() if formula.name == "time" else Name(formula.name)
    if kind in ("BooleanTrue", "BooleanFalse"):
        return ONE if formula else ZERO
    if formula.is_Atom:
        return Number(float(formula) if formula.is_extended_real else math.nan)
    if kind == "Piecewise":
        result: Expr = NAN
        for value, condition in reversed([map(expression, pair.args) for pair in formula.args]):
            result = value if condition is ONE else call("if", condition, value, result)
        return result
    if kind == "Mul" and (fraction := _fraction(formula)):
        return fraction
    operands = list(map(expression, formula.args))
    if kind in _SPELT_OUT:
        return _SPELT_OUT[kind](*operands)
    if kind not in _OPERATORS:
        raise ValueError(f"the function `{kind}` is not supported")
    return call(_OPERATORS[kind], *operands)


def _fraction(product: Any) -> Expr | None:
    """SymPy holds a / b as a * b^-1."""
    below = [factor for factor in product.args if factor.is_Pow and factor.exp == -1]
    if not below:
        return None
    above = product.func(*(factor for factor in product.args if factor not in below), evaluate=False)
    return call("/", expression(above), expression(product.func(*(factor.base for factor in below), evaluate=False)))

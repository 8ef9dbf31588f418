"""Expressions as SymPy objects, built node by node so that no name can be mistaken for one of SymPy's own."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import sympy

from crnlang.ir import Column, Kind, Network
from crnlang.ir.algebra import LOGICAL, Objects

_BUILDERS: dict[str, Callable[..., Any]] = {
    **{"+": sympy.Add, "*": sympy.Mul, "^": sympy.Pow, "min": sympy.Min, "max": sympy.Max},
    **{"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "==": sympy.Eq, "!=": sympy.Ne},
    **{"and": sympy.And, "or": sympy.Or, "not": sympy.Not, "abs": sympy.Abs, "ceil": sympy.ceiling},
    "/": lambda a, b: a / b,
    "neg": lambda a: -a,
    "log10": lambda a: sympy.log(a, 10),
    "if": lambda condition, then, otherwise: sympy.Piecewise((then, condition), (otherwise, True)),
}


def literal(value: float) -> Any:
    is_whole = math.isfinite(value) and value == int(value) and abs(value) < 1e15
    return sympy.Integer(int(value)) if is_whole else sympy.Float(value)


def combine(operator: str, operands: list[Any]) -> Any:
    try:
        return (_BUILDERS.get(operator) or getattr(sympy, operator))(*operands)
    except (TypeError, ValueError):
        # SymPy refuses to compare what is undefined or complex, where floating point gives NaN and goes on.
        return sympy.false if operator in LOGICAL else sympy.nan


def time_symbol(network: Network) -> Any:
    """`t`, or `time` if the network has a `t` of its own."""
    return next((sympy.Symbol(name) for name in ("t", "time") if name not in network.families), sympy.Dummy("t"))


class Symbolic(Objects):
    literal = staticmethod(literal)
    combine = staticmethod(combine)

    def __init__(self, tables: Mapping[Kind, Column], time: Any) -> None:
        super().__init__(tables)
        self._time = time

    def time(self) -> Any:
        return self._time

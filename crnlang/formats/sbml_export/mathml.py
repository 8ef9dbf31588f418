"""Expressions as MathML. Names arrive as identifiers, so none can be mistaken for a built-in."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from crnlang.ir import Column, Expr, Kind
from crnlang.ir.algebra import TRIGONOMETRIC, Objects, with_explicit_truth
from crnlang.ir.family import show_number

OPEN = '<math xmlns="http://www.w3.org/1998/Math/MathML">'

_TAGS = {
    **{"+": "plus", "*": "times", "/": "divide", "^": "power", "neg": "minus"},
    **{"<": "lt", "<=": "leq", ">": "gt", ">=": "geq", "==": "eq", "!=": "neq"},
    **{"log": "ln", "log10": "log", "sqrt": "root", "ceil": "ceiling"},
    **{f"a{name}": f"arc{name}" for name in TRIGONOMETRIC},
}


class MathML(Objects):
    """`tables` holds the identifier of each slot, and `unit` the attribute that numbers get."""

    def __init__(self, tables: Mapping[Kind, Column], unit: str) -> None:
        super().__init__(tables)
        self.unit = unit

    def elements(self, expr: Expr, count: int, is_condition: bool = False) -> list[str]:
        """A `<math>` element for each of the expression's flat rows."""
        return [f"{OPEN}{row}</math>" for row in self.bare(expr, count, is_condition)]

    def bare(self, expr: Expr, count: int, is_condition: bool = False) -> list[str]:
        return self.rows(with_explicit_truth(expr, is_condition), (count,))

    def ref(self, kind: Kind, slots: Column) -> Column:
        return np.frompyfunc("<ci>{}</ci>".format, 1, 1)(self.tables[kind][slots])

    def time(self) -> str:
        return '<csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time">time</csymbol>'

    def literal(self, value: float) -> str:
        if math.isfinite(value):
            return f"<cn{self.unit}>{show_number(value)}</cn>"
        if math.isnan(value):
            return "<notanumber/>"
        return "<infinity/>" if value > 0 else self.combine("neg", ["<infinity/>"])

    def combine(self, operator: str, operands: list[str]) -> str:
        if operator == "if":
            condition, then, otherwise = operands
            return f"<piecewise><piece>{then}{condition}</piece><otherwise>{otherwise}</otherwise></piecewise>"
        return f"<apply><{_TAGS.get(operator, operator)}/>{''.join(operands)}</apply>"

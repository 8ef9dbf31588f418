"""Expressions as the language writes them, with no more brackets than they need."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crnlang.ir import Column, Expr, Kind, Sum
from crnlang.ir.algebra import COMPARISONS, Objects, objects
from crnlang.ir.family import show_number

CHOICE, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)

_LEVELS = {"or": OR, "and": AND, "+": SUM, "*": PRODUCT, "/": PRODUCT, **dict.fromkeys(COMPARISONS, COMPARISON)}


@dataclass(frozen=True, slots=True)
class Phrase:
    text: str
    level: int = ATOM  # how tightly it binds
    negated: Phrase | None = None  # what follows its leading minus

    def at(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def literal(value: float) -> Phrase:
    """A number, in text that reads back exactly."""
    # `inf` and `nan` are not spelt by name, since a file may declare those names.
    if math.isnan(value):
        return Phrase("0 / 0", PRODUCT)
    if value < 0:
        return combine("neg", [literal(-value)])
    return Phrase(show_number(abs(value)) if value < math.inf else "1e999")


def combine(operator: str, operands: list[Phrase]) -> Phrase:
    """An operator's use, with brackets around the operands that need them."""
    first, *rest = operands
    if operator == "if":
        return Phrase(f"{rest[0].at(OR)} if {first.at(OR)} else {rest[1].text}", CHOICE)
    if operator == "neg":
        return Phrase(f"-{first.at(POWER)}", SIGN, first)
    if operator == "not":
        return Phrase(f"not {first.at(NOT)}", NOT)
    if operator == "^":
        return Phrase(f"{first.at(ATOM)}^{rest[0].at(SIGN)}", POWER)
    if operator not in _LEVELS:
        return Phrase(f"{operator}({', '.join(operand.text for operand in operands)})")
    level = _LEVELS[operator]
    parts = [first.at(level + (level == COMPARISON))]
    for operand in rest:
        subtracted = operand.negated if operator == "+" else None
        parts += ["-", subtracted.at(PRODUCT)] if subtracted else [operator, operand.at(level + 1)]
    return Phrase(" ".join(parts), level)


class Infix(Objects):
    """`tables` holds the spelling of each slot."""

    literal = staticmethod(literal)
    combine = staticmethod(combine)

    def texts(self, expr: Expr, count: int) -> list[str]:
        return [phrase.text for phrase in self.rows(expr, (count,))]

    def ref(self, kind: Kind, slots: Column) -> Column:
        return np.frompyfunc(Phrase, 1, 1)(self.tables[kind][slots])

    def look_up(self, operator: str, x: Expr, knots: Sum, levels: Sum) -> Column:
        def arrays(lists: Sum) -> Column:
            rows = objects(self.texts(lists.term, len(lists.owners))).reshape(lists.count, -1)
            return objects([Phrase(f"[{', '.join(row)}]") for row in rows])[lists.slots]

        return self.call(operator, [self(x), arrays(knots), arrays(levels)])

    def time(self) -> Phrase:
        return Phrase("time")

"""Formulas for generated programs. Each holds its text, and a plain Python function that gives its value.

Values may be complex, so that a complex step gives exact derivatives. Comparisons read only the real part.
"""

import cmath
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

CHOICE, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)


class Formula(NamedTuple):
    text: str
    value: Callable  # of a dict that holds the loop variables, and the state and time under STATE and TIME
    level: int = ATOM

    def at(self, level):
        return self.text if self.level >= level else f"({self.text})"


STATE, TIME = object(), object()


def _real(function):
    return lambda *values: function(*(value.real for value in values))


ARITHMETIC = {
    "+": (SUM, operator.add),
    "-": (SUM, operator.sub),
    "*": (PRODUCT, operator.mul),
    "/": (PRODUCT, operator.truediv),
    "//": (PRODUCT, _real(operator.floordiv)),
    "%": (PRODUCT, _real(operator.mod)),
}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FUNCTIONS = {
    **{name: getattr(cmath, name) for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tanh", "cosh", "atan")},
    "ln": cmath.log,
    "asinh": cmath.asinh,
    "floor": _real(math.floor),
    "ceil": _real(math.ceil),
    "factorial": lambda x: math.factorial(round(x.real)),
    "abs": lambda x: x if x.real >= 0 else -x,
    "min": lambda *values: min(values, key=lambda x: x.real),
    "max": lambda *values: max(values, key=lambda x: x.real),
    "pow": operator.pow,
}


def literal(value, text=None):
    return Formula(text or str(value), lambda _: value, SIGN if str(value).startswith("-") else ATOM)


def variable(name):
    return Formula(name, lambda env: env[name])


def binary(left, symbol, right):
    level, function = ARITHMETIC[symbol]
    text = f"{left.at(level)} {symbol} {right.at(level + 1)}"
    return Formula(text, lambda env: function(left.value(env), right.value(env)), level)


def power(base, exponent, symbol="^"):
    return Formula(f"{base.at(ATOM)}{symbol}{exponent.at(SIGN)}", lambda e: base.value(e) ** exponent.value(e), POWER)


def negated(operand):
    return Formula(f"-{operand.at(SIGN)}", lambda env: -operand.value(env), SIGN)


def call(name, *arguments):
    text = f"{name}({', '.join(argument.text for argument in arguments)})"
    return Formula(text, lambda env: FUNCTIONS[name](*(argument.value(env) for argument in arguments)))


def compare(left, symbol, right):
    function = {"==": operator.eq, "!=": operator.ne}.get(symbol) or _real(ORDERINGS[symbol])
    text = f"{left.at(SUM)} {symbol} {right.at(SUM)}"
    return Formula(text, lambda env: function(left.value(env), right.value(env)), COMPARISON)


def logical(left, word, right):
    level, function = {"and": (AND, all), "or": (OR, any)}[word]
    text = f"{left.at(level)} {word} {right.at(level + 1)}"
    return Formula(text, lambda env: function(part.value(env) for part in (left, right)), level)


def opposite(condition):
    return Formula(f"not {condition.at(NOT)}", lambda env: not condition.value(env), NOT)


def choice(then, condition, otherwise):
    text = f"{then.at(OR)} if {condition.at(OR)} else {otherwise.text}"
    return Formula(text, lambda env: (then if condition.value(env) else otherwise).value(env), CHOICE)


def span(low, high):
    """A set's value is a list of tuples."""
    text = f"{low.at(SUM)}..{high.at(SUM)}"
    return Formula(text, lambda env: [(n,) for n in range(round(low.value(env)), round(high.value(env)) + 1)])


def group(texts):
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def member(parts, members):
    text = f"{group([part.at(SUM) for part in parts])} in {members.text}"
    return Formula(text, lambda env: tuple(part.value(env) for part in parts) in members.value(env), COMPARISON)

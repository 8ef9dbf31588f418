"""Expressions as a list of instructions, and the kernels that run and differentiate it."""

from __future__ import annotations

import math

import numpy as np

from crnlang.ir.algebra import OPERATORS
from crnlang.jit import hot_kernel, inline
from crnlang.numeric.types import F64, U32

# An instruction is an operator's number, the cell to write, and the cells of three operands.
WIDTH = 5
CODE = {operator: code for code, operator in enumerate(OPERATORS)}
ADD, MUL, DIV, POW, NEG, IF, MIN, MAX = (CODE[name] for name in ("+", "*", "/", "^", "neg", "if", "min", "max"))
LT, LE, GT, GE, EQ, NE, AND, OR, NOT = (CODE[name] for name in ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not"))
ABS, EXP, LOG, LOG10, SQRT, FLOOR, CEIL = (
    CODE[name] for name in ("abs", "exp", "log", "log10", "sqrt", "floor", "ceil")
)
SIN, COS, TAN, ASIN, ACOS, ATAN = (CODE[name] for name in ("sin", "cos", "tan", "asin", "acos", "atan"))
SINH, COSH, TANH, ASINH, ACOSH, ATANH = (CODE[name] for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
FACTORIAL = CODE["factorial"]
EPSILON = 2.0**-52


@inline
def _power(a: float, b: float) -> float:
    """Hill coefficients are mostly small whole numbers, for which `pow` takes five times as long."""
    return a * a if b == 2 else a if b == 1 else a * a * a if b == 3 else (a * a) * (a * a) if b == 4 else a**b


@inline
def execute(code: int, a: float, b: float, c: float) -> tuple[float, float, float]:
    """An operator's value, and its slopes in the first two operands."""
    if code == MUL:
        return a * b, b, a
    if code == ADD:
        return a + b, 1.0, 1.0
    if code == DIV:
        return a / b, 1 / b, -a / b / b
    if code == NEG:
        return -a, -1.0, 0.0
    if code == POW:
        return _power(a, b), b * _power(a, b - 1), _power(a, b) * math.log(a)
    if code == EXP:
        return math.exp(a), math.exp(a), 0.0
    return _execute_rare(code, a, b, c)


@hot_kernel
def _execute_rare(code: int, a: float, b: float, c: float) -> tuple[float, float, float]:
    if code in (IF, MIN, MAX):
        first = c != 0 if code == IF else (a <= b) == (code == MIN) or a != a
        return (a, 1.0, 0.0) if first else (b, 0.0, 1.0)
    if code in (LT, LE, GT, GE, EQ, NE):
        less, equal, greater = (
            code in (LT, LE),
            code in (LE, GE, EQ),
            code in (GT, GE),
        )
        return (
            1.0 * ((less and a < b) or (equal and a == b) or (greater and a > b) or (code == NE and a != b)),
            0.0,
            0.0,
        )
    if code in (AND, OR, NOT):
        return 1.0 * (a == 0 if code == NOT else (a != 0 and b != 0) if code == AND else (a != 0 or b != 0)), 0.0, 0.0
    if code in (FLOOR, CEIL):
        return np.floor(a) if code == FLOOR else np.ceil(a), 0.0, 0.0
    if code == ABS:
        return abs(a), np.sign(a), 0.0
    if code == LOG:
        return math.log(a), 1 / a, 0.0
    if code == LOG10:
        return math.log10(a), 1 / (a * math.log(10.0)), 0.0
    if code == SQRT:
        return math.sqrt(a), 0.5 / math.sqrt(a), 0.0
    if code == SIN:
        return math.sin(a), math.cos(a), 0.0
    if code == COS:
        return math.cos(a), -math.sin(a), 0.0
    if code == TAN:
        return math.tan(a), 1 / math.cos(a) ** 2, 0.0
    if code == ASIN:
        return math.asin(a), 1 / math.sqrt(1 - a * a), 0.0
    if code == ACOS:
        return math.acos(a), -1 / math.sqrt(1 - a * a), 0.0
    if code == ATAN:
        return math.atan(a), 1 / (1 + a * a), 0.0
    if code == SINH:
        return math.sinh(a), math.cosh(a), 0.0
    if code == COSH:
        return math.cosh(a), math.sinh(a), 0.0
    if code == TANH:
        return math.tanh(a), 1 - math.tanh(a) ** 2, 0.0
    if code == ASINH:
        return math.asinh(a), 1 / math.sqrt(a * a + 1), 0.0
    if code == ACOSH:
        return math.acosh(a), 1 / math.sqrt(a * a - 1), 0.0
    if code == ATANH:
        return math.atanh(a), 1 / (1 - a * a), 0.0
    # The factorial. Its slope is the digamma function, which numba lacks, so it is a central difference.
    return math.gamma(a + 1) if a > -1 else math.nan, (math.gamma(a + 1.00001) - math.gamma(a + 0.99999)) / 2e-5, 0.0


@hot_kernel
def run_tape(tape: U32, w: F64) -> None:
    for i in range(0, len(tape), WIDTH):
        w[tape[i + 1]] = execute(tape[i], w[tape[i + 2]], w[tape[i + 3]], w[tape[i + 4]])[0]


@hot_kernel
def differentiate_tape(tape: U32, w: F64, slots: U32, entries: F64) -> None:
    """Adds two slopes for each instruction to their entries. An infinite slope, as of √x at 0, is left out."""
    for row in range(len(tape) // WIDTH):
        i = row * WIDTH
        _, first, second = execute(tape[i], w[tape[i + 2]], w[tape[i + 3]], w[tape[i + 4]])
        entries[slots[2 * row]] += first if math.isfinite(first) else 0.0
        entries[slots[2 * row + 1]] += second if math.isfinite(second) else 0.0


@hot_kernel
def bound_rounding(tape: U32, w: F64, errors: F64) -> None:
    """Carries the rounding errors of the inputs through the tape, and adds each instruction's own."""
    for i in range(0, len(tape), WIDTH):
        a, b = tape[i + 2], tape[i + 3]
        value, first, second = execute(tape[i], w[a], w[b], w[tape[i + 4]])
        if tape[i] == MIN or tape[i] == MAX:  # the next step may take the other branch
            first = second = 1.0
        error = EPSILON * abs(value)
        for part in (abs(first) * errors[a], abs(second) * errors[b]):
            error += part if math.isfinite(part) else 0.0
        errors[tape[i + 1]] = error

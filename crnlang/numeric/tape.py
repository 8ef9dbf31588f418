"""Expressions as a list of instructions, and the kernels that run and differentiate it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crnlang.ir.algebra import OPERATORS
from crnlang.jit import hot_kernel, inline, subroutine
from crnlang.numeric.types import F64, I32, U32
from crnlang.vectors import in_tuples, lane, where, width, with_lane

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

instructions = in_tuples(WIDTH)
_in_pairs = in_tuples(2)


@inline
def _power(a: float, b: float) -> float:
    """Hill coefficients are mostly small whole numbers, for which `pow` takes five times as long."""
    return a * a if b == 2 else a if b == 1 else a * a * a if b == 3 else (a * a) * (a * a) if b == 4 else a**b


@inline
def execute(code: int, a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    """An operator's value, and its slopes in the first two operands. They are numbers, or vectors of them."""
    if code == MUL:
        return a * b, b, a
    if code == ADD:
        return a + b, 1.0, 1.0
    if code == DIV:
        return a / b, 1 / b, -(a / b) * (1 / b)
    if code == NEG:
        return -a, -1.0, 0.0
    if code == IF:
        return where(c == 0, b, a), where(c == 0, 0.0, 1.0), where(c == 0, 1.0, 0.0)
    value = first = second = a
    for i in range(width(a)):
        own = _execute_function(np.int64(code), lane(a, i), lane(b, i))
        value, first, second = with_lane(value, i, own[0]), with_lane(first, i, own[1]), with_lane(second, i, own[2])
    return value, first, second


@inline
def _execute_function(code: Any, a: float, b: float) -> tuple[float, float, float]:
    if code == POW:
        return _power(a, b), b * _power(a, b - 1), _power(a, b) * math.log(a)
    if code == EXP:
        return math.exp(a), math.exp(a), 0.0
    return _execute_rare(code, a, b)


@subroutine
def _execute_rare(code: int, a: float, b: float) -> tuple[float, float, float]:
    if code in (MIN, MAX):
        first = (a <= b) == (code == MIN) or a != a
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


@inline
def finite(slope: Any) -> Any:
    """An infinite slope, as of √x at 0, is left out."""
    return where(abs(slope) < math.inf, slope, 0.0)


@hot_kernel
def run_tape(tape: U32, w: F64) -> None:
    """Choosing an operator takes longer than arithmetic does, so each common one has a loop of its own."""
    i, end = np.uint64(0), np.uint64(len(instructions(tape)))
    while i < end:
        i = _run_alike(ADD, tape, w, i)
        i = _run_alike(MUL, tape, w, i)
        i = _run_alike(DIV, tape, w, i)
        i = _run_alike(IF, tape, w, i)
        if i < end:
            i = _run_alike(np.int64(instructions(tape)[i][0]), tape, w, i)


@inline
def _run_alike(code: Any, tape: U32, w: F64, i: Any) -> Any:
    """From instruction i on, for as long as they have this operator. Returns where it stopped."""
    rows = instructions(tape)
    while i < np.uint64(len(rows)) and rows[i][0] == code:
        _, result, a, b, c = rows[i]
        w[result], i = execute(code, w[a], w[b], w[c])[0], i + np.uint64(1)
    return i


@hot_kernel
def differentiate_tape(tape: U32, w: F64, slots: U32, entries: F64) -> None:
    """Adds two slopes for each instruction to their entries."""
    i, end = np.uint64(0), np.uint64(len(instructions(tape)))
    while i < end:
        i = _differentiate_alike(ADD, tape, w, slots, entries, i)
        i = _differentiate_alike(MUL, tape, w, slots, entries, i)
        i = _differentiate_alike(DIV, tape, w, slots, entries, i)
        if i < end:
            i = _differentiate_alike(np.int64(instructions(tape)[i][0]), tape, w, slots, entries, i)


@inline
def _differentiate_alike(code: Any, tape: U32, w: F64, slots: U32, entries: F64, i: Any) -> Any:
    rows = instructions(tape)
    while i < np.uint64(len(rows)) and rows[i][0] == code:
        (_, _, a, b, c), (of_a, of_b) = rows[i], _in_pairs(slots)[i]
        _, first, second = execute(code, w[a], w[b], w[c])
        entries[of_a] += finite(first)
        entries[of_b] += finite(second)
        i += np.uint64(1)
    return i


@hot_kernel
def bound_rounding(tape: U32, w: F64, errors: F64) -> None:
    """Carries the rounding errors of the inputs through the tape, and adds each instruction's own."""
    for code, result, a, b, c in instructions(tape):
        value, first, second = execute(code, w[a], w[b], w[c])
        least = 1.0 * ((code == MIN) | (code == MAX))  # the next step may take the other branch
        carried = finite(max(abs(first), least) * errors[a]) + finite(max(abs(second), least) * errors[b])
        errors[result] = EPSILON * abs(value) + carried


@hot_kernel
def count_depths(tape: U32, depths: I32) -> None:
    """Gives each result one more than the greatest depth of its operands."""
    for _, result, a, b, c in instructions(tape):
        depths[result] = 1 + max(depths[a], depths[b], depths[c])

"""Interval arithmetic: bounds on what an instruction or a polynomial can give, found without sampling."""

from __future__ import annotations

import math

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.tape import ABS, ADD, COS, COSH, DIV, EQ, FACTORIAL, IF, MUL, NE, NEG, POW, SIN, TAN, execute
from crnlang.numeric.types import F64

Interval = tuple[float, float]

_LOWEST_FACTORIAL = 0.4616321449683623


@inline
def operator_range(code: int, a: Interval, b: Interval, c: float) -> Interval:
    if code == ADD:
        return a[0] + b[0], a[1] + b[1]
    if code == NEG:
        return -a[1], -a[0]
    if code == MUL and a[0] >= 0 and b[0] >= 0 and a[1] + b[1] < math.inf:
        return a[0] * b[0], a[1] * b[1]
    if code == DIV and a[0] >= 0 and b[0] > 0 and a[1] < math.inf:
        return a[0] / b[1], a[1] / b[0]
    return _range_from_corners(code, a, b, c)


@hot_kernel
def _range_from_corners(code: int, a: Interval, b: Interval, c: float) -> Interval:
    """Between its turning points and poles an operator is monotone in each operand, so the corners bound it."""
    if code == IF:
        return a if c else b
    turn = math.nan
    if a[0] < a[1] or b[0] < b[1]:
        if code in (EQ, NE) and a[0] <= b[1] and b[0] <= a[1]:
            return 0.0, 1.0
        if (code == DIV and b[0] < 0 < b[1]) or (code == POW and b[0] < 0 and a[0] < 0 < a[1]):
            return -math.inf, math.inf
        if code in (SIN, COS, TAN):
            first = 0.0 if code == COS else math.pi / 2
            turn = first + math.pi * (((a[0] - first) / math.pi) // 1 + 1)
            if code == TAN and not turn > a[1]:
                return -math.inf, math.inf
            if not turn + math.pi > a[1]:
                return -1.0, 1.0
        elif code in (ABS, COSH, POW, FACTORIAL):
            turn = _LOWEST_FACTORIAL if code == FACTORIAL else 0.0
    low, high, is_partial = math.inf, -math.inf, False
    for i in range(3 if a[0] < turn < a[1] else 2 if a[0] < a[1] else 1):
        for j in range(2 if b[0] < b[1] else 1):
            value = execute(code, turn if i == 2 else a[1] if i else a[0], b[1] if j else b[0], c)[0]
            low, high = value if value < low else low, value if value > high else high
            is_partial |= math.isnan(value)
    if is_partial:
        return (-math.inf, math.inf) if low <= high else (math.nan, math.nan)
    return low, high


@inline
def polynomial_value(coefficients: F64, x: float) -> float:
    value = 0.0
    for k in range(len(coefficients) - 1, -1, -1):
        value = value * x + coefficients[k]
    return value


@inline
def polynomial_range(coefficients: F64, x: Interval) -> Interval:
    """For x ≥ 0. The polynomial leaves the chord between its ends by at most its curvature times width² / 8."""
    first, last = polynomial_value(coefficients, x[0]), polynomial_value(coefficients, x[1])
    curvature = 0.0
    for k in range(len(coefficients) - 1, 1, -1):
        curvature = curvature * x[1] + k * (k - 1) * abs(coefficients[k])
    bend = curvature * (x[1] - x[0]) ** 2
    sag = 0.0 if abs(last - first) >= bend / 2 else bend / 8  # with a chord that steep it is monotone
    return min(first, last) - sag, max(first, last) + sag

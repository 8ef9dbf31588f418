"""Interval arithmetic: bounds on what an instruction or a polynomial can give, found without sampling.

Plain bounds are far too wide for a formula that reads a value twice, such as `b - sqrt(b^2 - 4 * c)`. So each cell also
has bounds on its slope as its *source* (see `stages`) goes from its lowest value to its highest. Where the slope keeps
its sign, the values at the two ends bound the cell exactly.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crnlang.jit import hot_kernel, inline
from crnlang.numeric.stages import JOINS, SATURATES
from crnlang.numeric.tape import ADD, COS, DIV, EQ, FACTORIAL, IF, MUL, NE, NEG, POW, SIN, TAN, execute
from crnlang.numeric.types import F64

Interval = tuple[float, float]

BOUNDS = np.dtype(
    [
        *((name, float) for name in ("low", "high")),
        *((name, float) for name in ("first", "last")),  # the values at the two ends of its source's range
        *((name, float) for name in ("least_slope", "most_slope")),  # per width of that range
        ("may_turn", bool),  # whether it may both rise and fall as one input rises
        ("source_may_turn", bool),
        ("moves", bool),
        ("is_marked", bool),  # for walks along the tape
    ],
    align=True,
)

_ANY, _ZERO, _ONE = (-math.inf, math.inf), (0.0, 0.0), (1.0, 1.0)
_LOWEST_FACTORIAL = 0.4616321449683623


@inline
def set_source(cell: Any, low: float, high: float, may_turn: bool) -> None:
    """Gives bounds to a cell that is its own source, or that stands still."""
    cell.low = cell.first = low
    cell.high = cell.last = high
    cell.least_slope = cell.most_slope = high - low if high > low else 0.0
    cell.may_turn = cell.source_may_turn = may_turn


@inline
def bound_instruction(code: int, flags: int, a: Any, b: Any, c: float, result: Any) -> None:
    """Fills in the `BOUNDS` of the result from those of the first two operands, and the third's value."""
    (low, high), in_a, in_b = operator_bounds(code, (a.low, a.high), (b.low, b.high), c)
    by_a, by_b = _product(in_a, (a.least_slope, a.most_slope)), _product(in_b, (b.least_slope, b.most_slope))
    feels_a, feels_b = by_a[0] < 0 or by_a[1] > 0, by_b[0] < 0 or by_b[1] > 0
    source_may_turn = (feels_a & a.source_may_turn) | (feels_b & b.source_may_turn)
    if flags & JOINS or not low < high:
        may_turn = source_may_turn or by_a[0] < 0 < by_a[1] or by_b[0] < 0 < by_b[1]
        set_source(result, low, high, may_turn and low < high)
        return
    first, last = value_of(code, a.first, b.first, c), value_of(code, a.last, b.last, c)
    least, most = by_a[0] + by_b[0], by_a[1] + by_b[1]
    if not least <= most or math.isnan(first + last):
        least, most = _ANY
    elif flags & SATURATES and high - low < math.inf:
        is_monotone = (a.least_slope >= 0 or a.most_slope <= 0) and (b.least_slope >= 0 or b.most_slope <= 0)
        least = 0.0 if is_monotone and last >= first and least < 0 else least
        most = 0.0 if is_monotone and last <= first and most > 0 else most
    lowest, highest = min(first, last), max(first, last)
    if least < 0 < most:  # it can get no further than where the steepest lines from its two ends meet
        lowest = min(first + least * ((first - last + most) / (most - least)), lowest)
        highest = max(first + most * ((last - first - least) / (most - least)), highest)
    if least >= 0 or most <= 0 or most - least < math.inf:
        low, high = max(low, lowest), min(high, highest)
    result.low, result.high, result.first, result.last = low, high, first, last
    result.least_slope, result.most_slope = least, most
    result.may_turn, result.source_may_turn = source_may_turn or least < 0 < most, source_may_turn


@hot_kernel
def value_of(code: int, a: float, b: float, c: float) -> float:
    """What `execute` gives, without a copy of its code in the caller."""
    return execute(code, a, b, c)[0]


@inline
def _product(a: Interval, b: Interval) -> Interval:
    """Here 0 times infinity is 0."""
    low, high = math.inf, -math.inf
    for corner in (a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]):
        known = corner if corner == corner else 0.0
        low, high = known if known < low else low, known if known > high else high
    return low, high


@inline
def operator_bounds(code: int, a: Interval, b: Interval, c: float) -> tuple[Interval, Interval, Interval]:
    """Bounds on an operator's value, and on its slopes in the first two operands."""
    if code == IF:
        return (a, _ONE, _ZERO) if c else (b, _ZERO, _ONE)
    if code == NEG:
        return (-a[1], -a[0]), (-1.0, -1.0), _ZERO
    if a[1] - a[0] + (b[1] - b[0]) < math.inf:
        if code == ADD:
            return (a[0] + b[0], a[1] + b[1]), _ONE, _ONE
        if code == MUL:
            return _product(a, b), b, a
        if code == DIV and b[0] > 0:
            value, inverse = (min(a[0] / b[0], a[0] / b[1]), max(a[1] / b[0], a[1] / b[1])), (1 / b[1], 1 / b[0])
            return value, inverse, _product((-value[1], -value[0]), inverse)
    return _bounds_from_corners(code, a[0], a[1], b[0], b[1], c)


@hot_kernel
def _bounds_from_corners(
    code: int, a_low: float, a_high: float, b_low: float, b_high: float, c: float
) -> tuple[Interval, Interval, Interval]:
    """Between its poles, turning points and inflections, an operator and its slopes are monotone in each operand."""
    a_moves, b_moves = a_low < a_high, b_low < b_high
    if (a_moves or b_moves) and code in (EQ, NE) and a_low <= b_high and b_low <= a_high:
        return (0.0, 1.0), _ANY, _ANY
    has_pole = (code == DIV and b_low < 0 <= b_high) or (code == POW and b_low < 0 and a_low < 0 <= a_high)
    # The points within `a` that matter are `count` multiples of π/2, from `inside` on.
    inside = _LOWEST_FACTORIAL if code == FACTORIAL else 0.0
    count = 1.0 * (a_low < inside < a_high)
    if a_moves and code in (SIN, COS, TAN):
        quarters = np.floor(a_low / (math.pi / 2)) + 1
        inside, count = quarters * (math.pi / 2), np.ceil(a_high / (math.pi / 2)) - quarters
        has_pole = code == TAN and not count + quarters % 2 < 2
        if not (count < 4 or has_pole):
            return (-1.0, 1.0), (-1.0, 1.0), _ZERO
    if has_pole:
        return _ANY, _ANY, _ANY
    value = in_a = in_b = (math.inf, -math.inf)
    is_partial, is_total = False, True
    for i in range(1 + a_moves + int(max(count, 0.0))):
        x = a_low if i == 0 else a_high if i == 1 else inside + (i - 2) * (math.pi / 2)
        for j in range(1 + b_moves):
            own, by_a, by_b = execute(code, x, b_high if j else b_low, c)
            is_partial, is_total = is_partial or own == own, is_total and own == own
            value, in_a, in_b = _hull(value, own), _hull(in_a, by_a), _hull(in_b, by_b)
    if not is_total:
        return _ANY if is_partial else (math.nan, math.nan), _ANY, _ANY
    if code == POW and a_moves and b_moves:  # the corners give only the signs of these slopes
        return value, _product(in_a, (0.0, math.inf)), _product(in_b, (0.0, math.inf))
    return value, in_a, in_b


@inline
def _hull(bounds: Interval, x: float) -> Interval:
    return (x if x < bounds[0] else bounds[0], x if x > bounds[1] else bounds[1]) if x == x else _ANY


@inline
def polynomial_value(coefficients: F64, x: float) -> float:
    """The constant term comes first."""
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
    bend = curvature * (x[1] - x[0]) * (x[1] - x[0])
    sag = 0.0 if abs(last - first) >= bend / 2 else bend / 8  # with a chord that steep it is monotone
    return min(first, last) - sag, max(first, last) + sag

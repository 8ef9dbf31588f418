"""Interval arithmetic: bounds on what an instruction or a polynomial can give, found without sampling.

Plain bounds are far too wide for a formula that reads a value twice, such as `b - sqrt(b^2 - 4 * c)`. So each cell also
has bounds on its slope as its *source* (see `stages`) goes from its lowest value to its highest. Where the slope keeps
its sign, the values at the two ends bound the cell exactly.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crnlang.jit import inline, subroutine
from crnlang.numeric.stages import JOINS, MONOTONE, SWITCH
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
def set_source(cell: Any, low: float, high: float) -> None:
    """Gives bounds to a cell that is its own source, or that stands still."""
    cell.low = cell.first = low
    cell.high = cell.last = high
    cell.least_slope = cell.most_slope = high - low if high > low else 0.0
    cell.may_turn = cell.source_may_turn = False


@inline
def bound_instruction(code: int, flags: int, a: Any, b: Any, c: float, result: Any) -> Interval:
    """Bounds an instruction's value. Unless it is a switch, it fills in the result's `BOUNDS` from the operands'."""
    low, high, in_a, in_b = operator_bounds(code, a.low, a.high, b.low, b.high, c)
    if flags & SWITCH:
        return low, high
    of_a, of_b = (a.least_slope, a.most_slope), (b.least_slope, b.most_slope)
    by_a, by_b = _product(in_a, of_a), _product(in_b, of_b)
    feels_a, feels_b = (by_a[0] < 0) | (by_a[1] > 0), (by_b[0] < 0) | (by_b[1] > 0)
    source_may_turn = (feels_a & a.source_may_turn) | (feels_b & b.source_may_turn)
    if flags & JOINS or not low < high:
        set_source(result, low, high)
        may_turn = source_may_turn | _spans_zero(by_a) | _spans_zero(by_b)
        result.may_turn = result.source_may_turn = may_turn & (low < high)
        return low, high
    first, last = value_of(code, a.first, b.first, c), value_of(code, a.last, b.last, c)
    lowest, highest, least, most = min(first, last), max(first, last), by_a[0] + by_b[0], by_a[1] + by_b[1]
    if (flags & MONOTONE != 0) & (high - low < math.inf) & ~(_spans_zero(of_a) | _spans_zero(of_b)):
        least, most = max(least, 0.0) if last >= first else least, min(most, 0.0) if last <= first else most
    if math.isnan(first + last + (most - least if least != most else 0.0)):
        least, most, lowest, highest = -math.inf, math.inf, low, high
    elif _spans_zero((least, most)):
        # It can get no further than where the steepest lines from its two ends meet.
        under = first + least * ((first - last + most) / (most - least)) if most - least < math.inf else low
        over = first + most * ((last - first - least) / (most - least)) if most - least < math.inf else high
        if code == DIV and not _spans_zero((b.low, b.high)) and of_b[0] * of_b[1] > 0:
            # A quotient drifts towards that of the slopes, which bounds x / (1 - exp(x)) however near x is to 0.
            towards = _product(of_a, (1 / of_b[1], 1 / of_b[0]))
            under, over = max(under, towards[0]), min(over, towards[1])
        lowest, highest = min(lowest, under), max(highest, over)
    result.low, result.high, result.first, result.last = max(low, lowest), min(high, highest), first, last
    result.least_slope, result.most_slope = least, most
    result.may_turn, result.source_may_turn = source_may_turn | _spans_zero((least, most)), source_may_turn
    return result.low, result.high


@inline
def _spans_zero(bounds: Interval) -> bool:
    return (bounds[0] < 0) & (bounds[1] > 0)


@subroutine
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


@subroutine
def operator_bounds(
    code: int, a_low: float, a_high: float, b_low: float, b_high: float, c: float
) -> tuple[float, float, Interval, Interval]:
    """The bounds on an operator's value, and those on its slopes in the first two operands."""
    if code == IF:
        return (a_low, a_high, _ONE, _ZERO) if c else (b_low, b_high, _ZERO, _ONE)
    if code == NEG:
        return -a_high, -a_low, (-1.0, -1.0), _ZERO
    if a_high - a_low + (b_high - b_low) < math.inf:
        if code == ADD:
            return a_low + b_low, a_high + b_high, _ONE, _ONE
        if code == MUL:
            low, high = _product((a_low, a_high), (b_low, b_high))
            return low, high, (b_low, b_high), (a_low, a_high)
        if code == DIV and b_low > 0:
            low, high = min(a_low / b_low, a_low / b_high), max(a_high / b_low, a_high / b_high)
            return low, high, (1 / b_high, 1 / b_low), _product((-high, -low), (1 / b_high, 1 / b_low))
    # Between its poles, turning points and inflections, an operator and its slopes are monotone in each operand.
    a_moves, b_moves = a_low < a_high, b_low < b_high
    if (a_moves or b_moves) and (code == EQ) | (code == NE) and a_low <= b_high and b_low <= a_high:
        return 0.0, 1.0, _ANY, _ANY
    has_pole = (code == DIV and b_low < 0 <= b_high) or (code == POW and b_low < 0 and a_low < 0 <= a_high)
    # The points within `a` that matter are `count` multiples of π/2, from `inside` on.
    inside = _LOWEST_FACTORIAL if code == FACTORIAL else 0.0
    count = 1.0 * (a_low < inside < a_high)
    if a_moves and (code == SIN) | (code == COS) | (code == TAN):
        quarters = np.floor(a_low / (math.pi / 2)) + 1
        inside, count = quarters * (math.pi / 2), np.ceil(a_high / (math.pi / 2)) - quarters
        has_pole = code == TAN and not count + quarters % 2 < 2
        if not (count < 4 or has_pole):
            return -1.0, 1.0, (-1.0, 1.0), _ZERO
    if has_pole:
        return -math.inf, math.inf, _ANY, _ANY
    value = in_a = in_b = (math.inf, -math.inf)
    is_partial, is_total = False, True
    for i in range(1 + a_moves + int(max(count, 0.0))):
        x = a_low if i == 0 else a_high if i == 1 else inside + (i - 2) * (math.pi / 2)
        for j in range(1 + b_moves):
            own, by_a, by_b = execute(code, x, b_high if j else b_low, c)
            is_partial, is_total = is_partial or own == own, is_total and own == own
            value, in_a, in_b = _hull(value, own), _hull(in_a, by_a), _hull(in_b, by_b)
    if not is_total:
        value, in_a, in_b = _ANY if is_partial else (math.nan, math.nan), _ANY, _ANY
    if code == POW and a_moves and b_moves:  # the corners give only the signs of these slopes
        in_a, in_b = _product(in_a, (0.0, math.inf)), _product(in_b, (0.0, math.inf))
    return value[0], value[1], in_a, in_b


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

"""Interval arithmetic: bounds on what an instruction or a polynomial can give, found without sampling.

Plain bounds are far too wide for a formula that reads a value twice, such as `b - sqrt(b^2 - 4 * c)`. So each cell also
has bounds on its slope as its *source* (see `stages`) goes from its lowest value to its highest. Where the slope keeps
its sign, the values at the two ends bound the cell exactly.

A cell's *swing* bounds the share of its value by which it may go up and down again while each input goes one way.
That is 0 for a monotone function, however steep.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crnlang.jit import inline, subroutine
from crnlang.numeric.stages import BENDS, JOINS, MONOTONE, SWITCH
from crnlang.numeric.tape import ADD, COS, DIV, EQ, FACTORIAL, IF, MUL, NE, NEG, POW, SIN, TAN, execute
from crnlang.numeric.types import F64

Interval = tuple[float, float]

BOUNDS = np.dtype(
    [
        *((name, float) for name in ("low", "high")),
        *((name, float) for name in ("first", "last")),  # the values at the two ends of its source's range
        *((name, float) for name in ("least_slope", "most_slope")),  # per width of that range
        *((name, float) for name in ("swing", "swing_of_source")),  # the latter is the part that its source causes
        # Sets of inputs, one to a bit: those that its source rises and falls with, and those that it is curved in.
        *((name, np.int64) for name in ("rises_with", "falls_with", "bends_with")),
        ("moves", bool),
        ("is_marked", bool),  # for walks along the tape
    ],
    align=True,
)

_ANY, _ZERO, _ONE = (-math.inf, math.inf), (0.0, 0.0), (1.0, 1.0)
_LOWEST_FACTORIAL = 0.4616321449683623
# A function of two sources can peak within a step while each goes one way. Error control sees so broad a peak, unless
# what follows sharpens it. With this swing, whatever magnifies a change a hundredfold is searched.
_JOINT_SWING = 1e-3


@inline
def set_source(cell: Any, low: float, high: float) -> None:
    """Gives bounds to a cell that is its own source, or that stands still."""
    cell.low = cell.first = low
    cell.high = cell.last = high
    cell.least_slope = cell.most_slope = high - low if high > low else 0.0
    cell.swing = cell.swing_of_source = 0.0
    cell.rises_with = cell.falls_with = cell.bends_with = 0


@inline
def set_input(cell: Any, low: float, high: float, number: int, turns: bool) -> None:
    """Gives bounds to time or a species. Inputs that share a bit are taken for one, which is safe."""
    set_source(cell, low, high)
    cell.swing = cell.swing_of_source = _spread(low, high) if turns else 0.0
    cell.rises_with = 1 << number % 63


@inline
def bound_instruction(code: int, flags: int, a: Any, b: Any, c: float, result: Any) -> Interval:
    """Bounds an instruction's value. Unless it is a switch, it fills in the result's `BOUNDS` from the operands'."""
    low, high, in_a, in_b = operator_bounds(code, a.low, a.high, b.low, b.high, c)
    if flags & SWITCH:
        return low, high
    set_source(result, low, high)
    if not low < high:
        return low, high
    by_a, by_b = _product(in_a, (a.least_slope, a.most_slope)), _product(in_b, (b.least_slope, b.most_slope))
    if flags & JOINS:
        turns = (_spans_zero(in_a) & (a.low < a.high)) | (_spans_zero(in_b) & (b.low < b.high))
        (up_a, down_a), (up_b, down_b), swing_a, swing_b = _ways(a, by_a), _ways(b, by_b), a.swing, b.swing
        if (up_a & down_b | down_a & up_b) & a.bends_with & b.bends_with:
            # A rising and a falling curve in one input may make a window, so all that one of them does counts as swing.
            spread_a, spread_b = _spread(a.low, a.high), _spread(b.low, b.high)
            if spread_a < spread_b:
                up_a, down_a, swing_a = 0, 0, spread_a
            else:
                up_b, down_b, swing_b = 0, 0, spread_b
        result.rises_with, result.falls_with = up_a | up_b, down_a | down_b
    else:
        _tighten(code, flags, a, b, c, (by_a[0] + by_b[0], by_a[1] + by_b[1]), result)
        result.rises_with, result.falls_with = a.rises_with | b.rises_with, a.falls_with | b.falls_with
        swing_a, swing_b = a.swing_of_source, b.swing_of_source
        low, high, turns = result.low, result.high, _spans_zero((result.least_slope, result.most_slope))
    bent = result.rises_with | result.falls_with if flags & BENDS else 0
    result.bends_with = a.bends_with | b.bends_with | bent
    if turns or swing_a or swing_b or flags & JOINS:
        spread, carried = _spread(low, high), _carried(code, a, b, in_a, in_b, (swing_a, swing_b), max(low, -high))
        carried = max(carried, _JOINT_SWING) if flags & JOINS and (by_a != _ZERO) & (by_b != _ZERO) else carried
        carried = carried if carried < spread else spread
        result.swing = spread if turns else carried
        result.swing_of_source = result.swing if flags & JOINS else carried
    return low, high


@inline
def _carried(code: int, a: Any, b: Any, in_a: Interval, in_b: Interval, swings: Interval, size: float) -> float:
    """The swing that these of its operands give to a result of at least this size."""
    if (code == MUL) | (code == DIV) | (code == NEG):
        return (1 + swings[0]) * (1 + swings[1]) - 1
    if code == ADD and a.low >= 0 and b.low >= 0:
        return max(swings)
    if code == POW and b.low == b.high and abs(b.low) * swings[0] < 1:
        return 1 / (1 - abs(b.low) * swings[0]) - 1
    moved = _moved(in_a, a, swings[0]) + _moved(in_b, b, swings[1])
    return moved / size if size > 0 else math.inf if moved else 0.0


@inline
def _ways(operand: Any, slope: Interval) -> tuple[int, int]:
    """The inputs that a result rises with, and those that it falls with, if it has this slope by way of the operand."""
    if (slope[0] < 0) == (slope[1] > 0):
        return 0, 0
    return (operand.rises_with, operand.falls_with) if slope[1] > 0 else (operand.falls_with, operand.rises_with)


@inline
def _tighten(code: int, flags: int, a: Any, b: Any, c: float, slope: Interval, result: Any) -> None:
    """Finds the ends and the slope of a result that has its operands' source, and narrows its bounds by them."""
    of_a, of_b = (a.least_slope, a.most_slope), (b.least_slope, b.most_slope)
    first, last = value_of(code, a.first, b.first, c), value_of(code, a.last, b.last, c)
    low, high, lowest, highest, (least, most) = result.low, result.high, min(first, last), max(first, last), slope
    if (flags & MONOTONE != 0) & (high - low < math.inf) & ~(_spans_zero(of_a) | _spans_zero(of_b)):
        least, most = max(least, 0.0) if last >= first else least, min(most, 0.0) if last <= first else most
    if math.isnan(first + last + (most - least if least != most else 0.0)):
        least, most, lowest, highest = -math.inf, math.inf, low, high
    elif _spans_zero((least, most)):
        # It can get no further than where the steepest lines from its two ends meet.
        falling, rising = -least / (most - least), most / (most - least)
        under = rising * (first + least) + falling * last if most - least < math.inf else low
        over = falling * (first + most) + rising * last if most - least < math.inf else high
        if code == DIV and not _spans_zero((b.low, b.high)) and of_b[0] * of_b[1] > 0:
            # A quotient drifts towards that of the slopes, which bounds x / (1 - exp(x)) however near x is to 0.
            towards = _product(of_a, (1 / of_b[1], 1 / of_b[0]))
            under, over = max(under, towards[0]), min(over, towards[1])
        lowest, highest = min(lowest, under), max(highest, over)
    result.low, result.high, result.first, result.last = max(low, lowest), min(high, highest), first, last
    result.least_slope, result.most_slope = least, most


@inline
def _spread(low: float, high: float) -> float:
    """The width of a range, as a share of the value in it that is nearest to 0."""
    return (high - low) / abs(max(low, -high, 0.0)) if low < high else 0.0


@inline
def _moved(slope: Interval, operand: Any, swing: float) -> float:
    """How far a swing of the operand moves a result that has this slope in it."""
    steepest = max(-slope[0], slope[1])
    by = min(swing * max(-operand.low, operand.high), operand.high - operand.low)
    return steepest * by if swing and steepest else 0.0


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
        if code == POW and a_low > 0 and b_low == b_high:
            first, last = value_of(code, a_low, b_low, c), value_of(code, a_high, b_low, c)
            if 0 < first * last < math.inf:
                slopes = b_low * first / a_low, b_low * last / a_high
                return min(first, last), max(first, last), (min(slopes), max(slopes)), _ZERO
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

"""`interpolate` and `stepwise`, and what they are in terms of simpler operators.

Each is a `Call` of a place, its knots and its levels. Those two are held as a `Sum` is, with a list for each total, and
all the lists have one length. The knots are numbers that do not fall.
"""

from __future__ import annotations

from operator import itemgetter

import numpy as np

from crnlang.arrays import Floats
from crnlang.ir.columns import Column
from crnlang.ir.expr import ZERO, Call, Expr, Number, Sum, map_columns

LOOKUPS = ("interpolate", "stepwise")


def length(lists: Sum) -> int:
    """How many items each of the lists has."""
    return len(lists.owners) // lists.count


def entry(lists: Sum, place: Column) -> Expr:
    """For each row, the item at this place in its list."""
    return map_columns(lists.term, itemgetter(lists.slots * length(lists) + place))


def knot_values(knots: Sum) -> Floats:
    """All the knots, list after list."""
    assert isinstance(knots.term, Number)
    return np.broadcast_to(knots.term.value, knots.owners.shape)


def written_out(operator: str, x: Expr, knots: Sum, levels: Sum) -> Expr:
    """As nested choices, each of which halves the table."""
    count = length(knots)

    def from_knots(first: int, last: int) -> Expr:
        """Where the last knot that x has reached is among these. -1 stands for none."""
        if first < last:
            middle = (first + last + 1) // 2
            return Call(
                "if", (Call(">=", (x, entry(knots, middle))), from_knots(middle, last), from_knots(first, middle - 1))
            )
        if operator == "stepwise" or first in (-1, count - 1):
            return entry(levels, max(first, 0))
        start, end = (knot_values(knots)[knots.slots * count + place] for place in (first, first + 1))
        slope = _slope(entry(levels, first), entry(levels, first + 1), end - start)
        return Call("+", (entry(levels, first), Call("*", (slope, _minus(x, Number(start))))))

    return from_knots(0 if operator == "stepwise" else -1, count - 1)


def from_steps(x: Expr, knots: Sum, levels: Sum) -> Expr:
    """`interpolate`, in terms of `stepwise`."""
    count, values = length(knots), knot_values(knots)
    places = np.arange(len(values))
    widths = values[places + (places % count < count - 1)] - values
    # A row for each pair of a list of knots and a list of levels that are used together.
    pairs, slots = np.unique(knots.slots * levels.count + levels.slots, return_inverse=True)
    steps = np.arange(count)
    own_knots, own_levels = ((lists[:, None] * count + steps).ravel() for lists in np.divmod(pairs, levels.count))
    here, there = (map_columns(levels.term, itemgetter(own_levels + ahead)) for ahead in (0, widths[own_knots] > 0))
    owners = np.repeat(np.arange(len(pairs)), count)
    shape = np.broadcast_shapes(np.shape(knots.slots), np.shape(levels.slots))
    slopes = Sum(slots.reshape(shape)[()], len(pairs), owners, _slope(here, there, widths[own_knots]))
    level, slope, start = (Call("stepwise", (x, knots, lists)) for lists in (levels, slopes, knots))
    slope = Call("if", (Call(">=", (x, entry(knots, 0))), slope, ZERO))
    return Call("+", (level, Call("*", (slope, _minus(x, start)))))


def _slope(here: Expr, there: Expr, width: Column) -> Expr:
    return Call("/", (_minus(there, here), Number(np.where(width > 0, width, 1.0)[()])))


def _minus(a: Expr, b: Expr) -> Expr:
    return Call("+", (a, Call("neg", (b,))))

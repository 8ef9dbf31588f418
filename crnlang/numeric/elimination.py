"""Solves Newton's systems (I - γJ)x = b of a small network by Gaussian elimination that is planned step by step.

On a small matrix the time goes into loops and not into arithmetic. So every multiplication is listed beforehand, and a
factoring or a solve is one pass down such a list. As in `newton`, which serves larger networks, nothing is pivoted.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import count
from typing import NamedTuple

import numpy as np

from crnlang.jit import inline
from crnlang.numeric.lowering import Lowered, jacobian_pattern
from crnlang.numeric.program import Program, clear, differentiate
from crnlang.numeric.types import F64, U32
from crnlang.vectors import in_tuples, sum_of_lanes

# Planning is done in Python, and beyond these it would take longer than it saves.
_MOST_SPECIES, _MOST_PRODUCTS = 400, 20_000
_SPARES = 4  # entries that take the slopes in constants by turns, so that those need not wait for each other

_in_pairs, _in_triples = in_tuples(2), in_tuples(3)

Place = tuple[int, int]  # a row and a column


class Elimination(NamedTuple):
    """A plan. The entries are the diagonal, then the rest of the factors, and then the intermediate cells' slopes."""

    slots: U32  # each slope's entry
    chain: U32  # the chain rule, in triples: an entry gains the product of two others
    pivots: U32  # in pairs: a species, and how many updates are done once it is eliminated
    updates: U32  # in triples: an entry loses the product of two others, over the pivot
    places: U32  # the row and column of each entry of the factors, in the order in which a solve uses them
    size: int  # how many entries there are


def plan_elimination(lowered: Lowered) -> Elimination | None:
    """None if the network is too large."""
    program, n = lowered.program, lowered.program.n
    if n > _MOST_SPECIES or lowered.n_unknowns + len(program.sums.cells) + len(program.fluxes.cells) > _MOST_PRODUCTS:
        return None
    entry: dict[Place, int] = defaultdict(count(n + _SPARES).__next__, {(i, i): i for i in range(n)})
    reads: list[set[int]] = [set() for _ in range(lowered.n_unknowns)]  # the species that each unknown depends on
    slots: list[int] = []
    chain: list[int] = []
    for row, column in zip(*(part.tolist() for part in jacobian_pattern(lowered))):
        if 0 <= column < n:
            reads[row].add(column)
        elif column >= n and (row, column) not in entry:
            reads[row] |= reads[column]
            for species in reads[column]:
                chain += entry[row, species], entry[row, column], entry[column, species]
            if len(chain) > 3 * _MOST_PRODUCTS:
                return None
        slots.append(n + len(slots) % _SPARES if column < 0 else entry[row, column])

    order = _order_pivots([reads[i] - {i} for i in range(n)], _MOST_PRODUCTS - len(chain) // 3)
    if order is None:
        return None
    pivots: list[int] = []
    updates: list[int] = []
    above: list[list[Place]] = [[] for _ in range(n)]
    for k, rows, columns in order:
        for j in columns:
            above[j].append((k, j))
            for i in rows:
                updates += entry[i, j], entry[i, k], entry[k, j]
        pivots += k, len(updates) // 3
    places = [(i, k) for k, rows, _ in order for i in rows] + [one for k, _, _ in order[::-1] for one in above[k]]

    first = [*range(n), *map(entry.__getitem__, places)]
    ranks = np.full(len(entry) + _SPARES, len(first))
    ranks[first] = range(len(first))
    numbers = np.argsort(np.argsort(ranks, kind="stable")).astype(np.uint32)
    as_indices = [np.array(part, np.uint32).ravel() for part in (pivots, places)]
    return Elimination(numbers[slots], numbers[chain], as_indices[0], numbers[updates], as_indices[1], len(numbers))


def _order_pivots(columns: list[set[int]], budget: int) -> list[tuple[int, list[int], list[int]]] | None:
    """Each pivot with the other rows of its column and columns of its row, or None if that takes too many products.

    By Markowitz's rule, the next pivot is always the one that takes the fewest.
    """
    rows: list[set[int]] = [set() for _ in columns]
    for i, own in enumerate(columns):
        for j in own:
            rows[j].add(i)
    costs, order = {k: len(rows[k]) * len(columns[k]) for k in range(len(columns))}, []
    while costs:
        k = min(costs, key=costs.__getitem__)
        if (budget := budget - costs.pop(k)) < 0:
            return None
        order.append((k, sorted(rows[k]), sorted(columns[k])))
        for lines, crossed in ((columns, rows), (rows, columns)):
            for i in crossed[k]:
                lines[i] = (lines[i] | lines[k]) - {i, k}
        for i in rows[k] | columns[k]:
            costs[i] = len(rows[i]) * len(columns[i])
    return order


@inline
def factor(plan: Elimination, program: Program, w: F64, gammas: F64, entries: F64) -> bool:
    """Computes the LU factors at the state that the cells hold, with a γ for each species. Returns whether it could.

    The diagonal is left inverted, and every column divided by it.
    """
    clear(entries)
    differentiate(program, w, plan.slots, entries)
    for target, a, b in _in_triples(plan.chain):
        entries[target] += entries[a] * entries[b]
    rest, places = entries[program.n :], _in_pairs(plan.places)
    for i in range(program.n):
        entries[i] = 1 - gammas[i] * entries[i]
    for e in range(len(places)):
        rest[e] *= -gammas[places[e][0]]
    updates, done, total = _in_triples(plan.updates), np.uint32(0), 0.0
    for pivot, end in _in_pairs(plan.pivots):
        entries[pivot] = inverse = 1 / entries[pivot]
        for u in range(done, end):
            target, a, b = updates[u]
            entries[target] -= entries[a] * entries[b] * inverse
        done, total = end, total + inverse
    for e in range(len(places)):
        rest[e] *= entries[places[e][1]]
    return abs(sum_of_lanes(total)) < np.inf


@inline
def solve(plan: Elimination, entries: F64, b: F64, x: F64) -> None:
    for i in range(len(x)):
        x[i] = b[i]
    rest, places = entries[len(x) :], _in_pairs(plan.places)
    for e in range(len(places)):
        row, column = places[e]
        x[row] -= rest[e] * x[column]
    for i in range(len(x)):
        x[i] *= entries[i]

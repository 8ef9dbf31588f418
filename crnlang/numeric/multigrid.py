"""Algebraic multigrid by aggregation, the preconditioner for species that diffuse.

Incomplete LU factors carry a correction only a few cells across a grid, so alone they leave GMRES more iterations the
larger the grid is. Here the *local* unknowns, which do not diffuse, are eliminated exactly. Of the rest, those that
exchange equally in both directions are merged into aggregates, level after level, and each level's incomplete factors
smooth the correction from the next. The levels are chosen from the numbers, anew at each factoring.

`newton` reaches this code through two addresses, so only networks that need it wait for it to compile.
"""

from __future__ import annotations

import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from crnlang.jit import POINTER, c_callback, inline
from crnlang.numeric.sparse import SPARES, eliminate, less_row, new_marks, sort, unmark
from crnlang.numeric.types import F64, I64, U32
from crnlang.pointers import numbers_at, reader, stored

_SHRINKAGE = 0.6  # a level has at most this share of the rows of the one before
_ROOM = 3  # for all the levels, in units of the first
_MOST_LEVELS = 64
_EVEN = 0.5  # the least ratio between the two directions of an exchange
_STRONG = 0.25  # of a row's fastest exchange
_FAST = 2.0  # times that an exchange must turn its unknowns over within γ, for another level to pay
# Steps between aggregates overstate the gradient of a smooth profile, and with it the exchange between them.
_OVERSTATED = 0.5


class Rows(NamedTuple):
    columns: U32
    entries: F64


class Levels(NamedTuple):
    """Newton's matrix, and after it the coarser levels, as further rows and columns."""

    starts: U32
    inner: U32  # each row's first entry past the local unknowns
    diagonal: U32
    columns: U32
    entries: F64
    inverse: F64
    marks: U32
    exact: bool
    place: U32
    unfactored: Rows
    exchanges: F64  # for each entry, the part of it that its transpose shares
    bounds: I64  # each level's first row, then the last one's end, then 0
    parents: I64  # each row's aggregate
    members: I64  # an aggregate's first row
    siblings: I64  # the next row of the same aggregate, or -1
    volumes: F64  # how many unknowns a row stands for
    b: F64
    z: F64
    x: F64


_levels_at = reader(Levels)


def new_levels(pattern: Any) -> tuple[F64, I64]:
    """Room for the levels of a `Newton`. Returns its entries, and the memory that `set_up` and `cycle` take."""
    size, count = len(pattern.diagonal), len(pattern.columns)
    rows, room = _ROOM * size + 1, _ROOM * count

    def extended(array: Any, length: int) -> Any:
        longer = np.zeros(length, array.dtype)
        longer[: len(array)] = array
        return longer

    columns = extended(pattern.columns, room)
    levels = Levels(
        starts=extended(pattern.starts, rows),
        inner=extended(pattern.inner, rows),
        diagonal=extended(pattern.diagonal, rows),
        columns=columns,
        entries=np.zeros(room + SPARES),
        inverse=np.zeros(rows),
        marks=new_marks(rows, room),
        exact=False,
        place=pattern.place,
        unfactored=Rows(columns, np.zeros(room)),
        exchanges=np.zeros(room),
        bounds=extended(np.array([pattern.local, size], np.int64), _MOST_LEVELS),
        parents=np.zeros(rows, np.int64),
        members=np.zeros(rows, np.int64),
        siblings=np.zeros(rows, np.int64),
        volumes=extended(np.ones(size), rows),
        b=np.zeros(rows),
        z=np.zeros(rows),
        x=np.zeros(rows),
    )
    memory = stored(levels)
    weakref.finalize(memory, len, levels).atexit = False  # keeps the arrays for as long as their addresses
    return levels.entries[: count + SPARES], memory


@c_callback(POINTER, POINTER)
def set_up(memory: int, gammas: int) -> int:
    """Builds and factors the levels, from the entries of the first. Returns whether it could."""
    levels = _levels_at(memory)
    bounds, starts = levels.bounds, levels.starts
    # Rows with different γ are no exchange, even where they look like one.
    may_coarsen, steps = True, numbers_at(gammas, len(levels.place))
    for gamma in steps:
        may_coarsen &= gamma == steps[0]
    eliminate(levels, starts, 0, bounds[1], bounds[0])
    level = 0
    while bounds[level + 1]:
        first, end, after = bounds[level], bounds[level + 1], 0
        has_room = 2 * starts[end] - starts[first] <= len(levels.columns)
        if may_coarsen and has_room and _find_exchanges(levels, first, end):
            after = _aggregate(levels, first, end)
        if after and after - end <= _SHRINKAGE * (end - first):
            _add_up(levels, end, after)
        else:
            after = 0
        eliminate(levels, levels.inner, first, end, end)
        bounds[level + 2] = after
        level += 1
    total = 0.0
    for i in range(bounds[level]):
        total += levels.inverse[i]
    return math.isfinite(total)


@inline
def _find_exchanges(levels: Levels, first: int, end: int) -> bool:
    """Returns whether any is fast."""
    columns, entries, exchanges, cursors = levels.columns, levels.entries, levels.exchanges, levels.siblings
    is_fast = False
    for i in range(first, end):
        cursors[i] = levels.diagonal[i]
        for e in range(levels.inner[i], levels.starts[i + 1]):
            exchanges[e] = 0
        for e in range(levels.inner[i], levels.diagonal[i]):
            # The rows come in order, so the search of each earlier one goes on from where it stopped.
            j = columns[e]
            while columns[cursors[j]] < i and cursors[j] + 1 < levels.starts[j + 1]:
                cursors[j] += 1
            back = cursors[j]
            slower, faster = -max(entries[e], entries[back]), -min(entries[e], entries[back])
            if columns[back] == i and slower > _EVEN * faster:
                exchanges[e] = exchanges[back] = slower
                is_fast |= slower > _FAST * min(levels.volumes[i], levels.volumes[j])
    return is_fast


@inline
def _aggregate(levels: Levels, first: int, end: int) -> int:
    """Chooses the rows of the next level, and returns their end.

    An unknown whose strong neighbours are all free founds an aggregate with them. The rest join a neighbour's.
    """
    columns, exchanges, parents, after = levels.columns, levels.exchanges, levels.parents, end
    for i in range(first, end):
        parents[i] = 0
    for i in range(first, end):
        if parents[i]:
            continue
        row, strongest, is_free = range(levels.inner[i], levels.starts[i + 1]), 0.0, True
        for e in row:
            strongest = max(strongest, exchanges[e])
        for e in row:
            is_free &= exchanges[e] <= _STRONG * strongest or not parents[columns[e]]
        if is_free:
            for e in row:
                if exchanges[e] > _STRONG * strongest:
                    parents[columns[e]] = after
            parents[i], levels.members[after] = after, -1
            after += 1
    for i in range(first, end):
        parent, strongest = parents[i], 0.0
        for e in range(levels.inner[i], levels.inner[i] if parent else levels.starts[i + 1]):
            if exchanges[e] > strongest and parents[columns[e]]:
                parent, strongest = parents[columns[e]], exchanges[e]
        levels.siblings[i], levels.members[parent] = levels.members[parent], i
    # Only now, or the aggregates would grow along chains of those that join them.
    for parent in range(end, after):
        i, levels.volumes[parent] = levels.members[parent], 0
        while i >= 0:
            parents[i] = parent
            levels.volumes[parent] += levels.volumes[i]
            i = levels.siblings[i]
    return after


@inline
def _add_up(levels: Levels, first: int, end: int) -> None:
    """Fills a level, with the sums over its aggregates' rows and columns."""
    starts, columns, entries, marks, sums = levels.starts, levels.columns, levels.entries, levels.marks, levels.z
    for row in range(first, end):
        columns[starts[row]], marks[row], sums[row] = row, 0, 0
        i, after = levels.members[row], starts[row] + 1
        while i >= 0:
            for e in range(levels.inner[i], starts[i + 1]):
                column, excess = levels.parents[columns[e]], _OVERSTATED * levels.exchanges[e]
                if marks[column]:
                    columns[after], marks[column], sums[column] = column, 0, 0
                    after += 1
                levels.unfactored.entries[e] = entries[e]
                sums[column] += entries[e] + excess
                sums[row] -= excess
            i = levels.siblings[i]
        levels.inner[row], starts[row + 1] = starts[row], after
        sort(columns, starts[row], after)
        for e in range(starts[row], after):
            entries[e] = sums[columns[e]]
            unmark(levels, columns[e])
            if columns[e] == row:
                levels.diagonal[row] = e


@c_callback(POINTER, POINTER, POINTER, POINTER)
def cycle(memory: int, given: int, solved: int, count: int) -> int:
    """One V-cycle for each column of a matrix of right-hand sides."""
    levels = _levels_at(memory)
    n = len(levels.place)
    rhs, solution = numbers_at(given, n * count), numbers_at(solved, n * count)
    depth = 0
    while levels.bounds[depth + 2]:
        depth += 1
    for column in range(count):
        for i in range(levels.bounds[depth + 1]):
            levels.b[i] = 0
        for i in range(n):
            levels.b[levels.place[i]] = rhs[i * count + column]
        _cycle(levels, depth)
        for i in range(n):
            solution[i * count + column] = levels.x[levels.place[i]]
    return 0


@inline
def _cycle(levels: Levels, depth: int) -> None:
    starts, inner, diagonal, parents, bounds = (
        levels.starts,
        levels.inner,
        levels.diagonal,
        levels.parents,
        levels.bounds,
    )
    b, z, x, local = levels.b, levels.z, levels.x, bounds[0]
    for i in range(local):
        x[i] = levels.inverse[i] * less_row(levels, b[i], starts[i], diagonal[i], x)
    for i in range(local, bounds[1] if local else 0):
        b[i] = less_row(levels, b[i], starts[i], inner[i], x)
    for i in range(local, bounds[depth]):
        b[parents[i]] += b[i]
    for level in range(depth, -1, -1):
        first, end = bounds[level], bounds[level + 1]
        for i in range(first, end):
            x[i] = x[parents[i]] if level < depth else 0.0
        for i in range(first, end):
            residual = less_row(levels.unfactored, b[i], inner[i], starts[i + 1], x) if level < depth else b[i]
            z[i] = levels.inverse[i] * less_row(levels, residual, inner[i], diagonal[i], z)
        for i in range(end - 1, first - 1, -1):
            z[i] = less_row(levels, z[i], diagonal[i] + 1, starts[i + 1], z)
            x[i] += z[i]
    for i in range(local - 1, -1, -1):
        x[i] = less_row(levels, x[i], diagonal[i] + 1, starts[i + 1], x)

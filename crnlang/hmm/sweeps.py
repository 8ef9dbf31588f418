"""The inner loops of `chain`, which take states four at a time.

Each sweeps a stretch of positions and leaves in one vector what the next stretch needs, so a long sequence need not be
held at once. A table of results with fewer rows than the stretch has positions is used as a ring.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.jit import hot_kernel, inline
from crnlang.vectors import Vector, grouping, lane, largest_lane, sum_of_lanes, vector_of, where

Indices = NDArray[np.uint32]

# Far more than underflow can take from a sum. Added to each, it makes a sweep's results bounds from above.
FLOOR = 1e-285
NOISE = 1e-250  # a smaller count may be the floor's alone, and is taken for 0


class Tiles(NamedTuple):
    """A sparse matrix. Tile t leads from state `sources[t]` to four states, and quad q has tiles `first[q]` onward."""

    first: Indices
    sources: Indices
    weights: Floats


class Positions(NamedTuple):
    table: NDArray[Any]
    columns: Indices  # for each state, padded to whole quads
    rows: Indices  # for each position
    opens: NDArray[np.bool_]  # whether a sequence starts at each position, and at the one after the last


_in_quads = grouping(4, lambda _: Vector(4))


@inline
def _all(value: float) -> Any:
    return vector_of((value, value, value, value))


@inline
def _likelihoods(stretch: Positions, l: int, q: int) -> Any:
    row, columns = stretch.table[stretch.rows[l]], stretch.columns
    h = np.uintp(4 * q)
    return vector_of((row[columns[h]], row[columns[h | 1]], row[columns[h | 2]], row[columns[h | 3]]))


@inline
def _product(tiles: Tiles, vector: Floats, q: int, floor: float) -> Any:
    total = _all(floor)
    for t in range(tiles.first[q], tiles.first[q + 1]):
        total += vector[tiles.sources[t]] * _in_quads(tiles.weights)[t]
    return total


@hot_kernel
def forward(
    tiles: Tiles, pi: Floats, stretch: Positions, latest: Floats, alpha: Floats, floor: float
) -> tuple[float, int, float]:
    """The log-likelihood, the first impossible position or -1, and the least alpha above 0.

    `latest` is the normalised alpha so far.
    """
    twos, pending, quads, slot, least = 0, 1.0, len(pi) // 4, 0, _all(1.0)
    for l in range(len(stretch.rows)):
        row, sums = alpha[slot], _all(0.0)
        for q in range(quads):
            predicted = _in_quads(pi)[q] if stretch.opens[l] else _product(tiles, latest, q, 0.0)
            joint = predicted * _likelihoods(stretch, l, q) + floor
            _in_quads(row)[q] = joint
            sums += joint
        total = sum_of_lanes(sums)
        if not total > 0:
            return -math.inf, l, 0.0
        for q in range(quads):
            share = _in_quads(row)[q] / total
            _in_quads(row)[q] = share
            _in_quads(latest)[q] = share
            least = min(least, where(share > 0, share, 1.0))
        # Logarithms are slow and their sum loses digits, so totals are multiplied, and powers of two are set aside.
        if 1e-100 < total < 1e100 and 1e-100 < pending < 1e100:
            pending *= total
        else:
            (a, i), (b, j) = math.frexp(pending), math.frexp(total)
            twos, pending = twos + i + j, a * b
        slot = slot + 1 if slot + 1 < len(alpha) else 0
    return twos * math.log(2) + math.log(pending), -1, -largest_lane(-least)


@hot_kernel
def backward(
    tiles: Tiles,
    reverse: Tiles,
    pi: Floats,
    stretch: Positions,
    alpha: Floats,
    ahead: Floats,
    beta: Floats,
    counts: tuple[Floats, Floats, Floats],
) -> tuple[float, float]:
    """Adds to the counts of starts, of moves (by tile, and not yet times its weights) and of emissions.

    `ahead` is beta times the likelihoods, at the position after. Beta is scaled so that alpha times beta sums to 1.
    Returns the least probability of a position given those before it, and a bound on the largest beta.
    """
    starts, moves, emissions = counts
    quads, slot = len(ahead) // 4, (len(stretch.rows) - 1) % len(beta)
    least, largest = 1.0, _all(1.0)
    for l in range(len(stretch.rows) - 1, -1, -1):
        row, filtered, sums, closes = beta[slot], alpha[l], _all(0.0), stretch.opens[l + 1]
        for q in range(quads):
            rest = _all(1.0) if closes else _product(reverse, ahead, q, FLOOR)
            _in_quads(row)[q] = rest
            sums += rest * _in_quads(filtered)[q]
        total, used, least = sum_of_lanes(sums), emissions[stretch.rows[l]], min(least, sum_of_lanes(sums))
        for q in range(quads):
            if not closes:
                scaled = _in_quads(ahead)[q] / total
                for t in range(tiles.first[q], tiles.first[q + 1]):
                    _in_quads(moves)[t] += filtered[tiles.sources[t]] * scaled
            rest = _in_quads(row)[q] / total
            largest = max(largest, rest)
            _in_quads(row)[q] = rest
            _in_quads(ahead)[q] = rest * _likelihoods(stretch, l, q)
            gamma = rest * _in_quads(filtered)[q]
            gamma = where(gamma > NOISE, gamma, 0.0)
            if stretch.opens[l]:
                _in_quads(starts)[q] += gamma
            h, columns = np.uintp(4 * q), stretch.columns
            if columns[h] == columns[h | 1] == columns[h | 2] == columns[h | 3]:
                used[columns[h]] += sum_of_lanes(gamma)
            else:
                for place in range(4):
                    used[columns[h | place]] += lane(gamma, place)
        if stretch.opens[l]:
            sums = _all(0.0)
            for q in range(quads):
                sums += _in_quads(pi)[q] * _in_quads(ahead)[q]
            least = min(least, sum_of_lanes(sums))
        slot = slot - 1 if slot else len(beta) - 1
    return least, largest_lane(largest)


@hot_kernel
def maximise(
    tiles: Tiles, pi: Floats, stretch: Positions, best: Floats, spare: Floats, pointers: NDArray[np.unsignedinteger]
) -> None:
    """`forward` in logarithms, with maxima for sums. Where a sequence starts, all point to the last one's best end."""
    quads = len(pi) // 4
    for l in range(len(stretch.rows)):
        end = _largest(best) if stretch.opens[l] else 0
        for q in range(quads):
            if stretch.opens[l]:
                top, origin = best[end] + _in_quads(pi)[q], _all(float(end))
            else:
                top, origin = _all(-math.inf), _all(0.0)
                for t in range(tiles.first[q], tiles.first[q + 1]):
                    candidate = best[tiles.sources[t]] + _in_quads(tiles.weights)[t]
                    origin = where(candidate > top, tiles.sources[t], origin)
                    top = max(top, candidate)
            _in_quads(spare)[q] = top + _likelihoods(stretch, l, q)
            for place in range(4):
                pointers[l, 4 * q + place] = np.int32(lane(origin, place))
        for q in range(quads):
            _in_quads(best)[q] = _in_quads(spare)[q]


@inline
def _largest(values: Floats) -> int:
    place = 0
    for h in range(len(values)):
        if values[h] > values[place]:
            place = h
    return place


@hot_kernel
def trace(pointers: NDArray[np.unsignedinteger], state: int, path: Indices) -> int:
    """Fills the path that ends in `state`, and returns the state before it."""
    for l in range(len(path) - 1, -1, -1):
        path[l] = state
        state = int(np.intp(pointers[l, state]))
    return state

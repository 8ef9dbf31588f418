"""Finds the structure that makes Newton's linear systems cheap, from the graph of the Jacobian alone.

The few species that nearly everything reads go into a *border*. What is left falls into strongly connected *blocks*,
which are put in order of dependence, so that only the blocks themselves need factoring.
"""

from __future__ import annotations

import numpy as np

from crnlang.ir import Bools
from crnlang.jit import kernel
from crnlang.numeric.graph import Graph, graph_of, strong_components
from crnlang.numeric.lowering import Lowered, jacobian_pattern
from crnlang.numeric.newton import Newton
from crnlang.numeric.products import unpack
from crnlang.numeric.sparse import SPARES, WORK_PER_ENTRY, sort
from crnlang.numeric.types import I32, I64, U32, joined

_LARGEST_BORDER = 1024
_SMALL_BLOCK = 64
_FREE_WORK = 50_000
_SMALLEST_GRID = 200  # cells; on fewer, incomplete factors alone are as quick
_MOST_STATES = 16  # that a molecule which stays in its cell may switch between
_MOST_LOCAL_FILL = 1000  # entries that the elimination of a local unknown may add


def analyse(lowered: Lowered, free_work: int = _FREE_WORK) -> Newton:
    """The pattern of Newton's matrix.

    It is exact if factoring then takes no more than `free_work` multiplications beyond an allowance for each entry.
    """
    size, n = lowered.n_unknowns, len(lowered.groups)
    rows, columns = jacobian_pattern(lowered)
    graph = graph_of(rows, columns, size)
    block = _blocks(graph, lowered.groups)
    fill, budget = _degrees(graph, block), free_work + WORK_PER_ENTRY * len(graph.targets)
    order = np.argsort((block.astype(np.int64) << 32) + fill, kind="stable")
    block = block[order]
    border, local, diffuses = int(np.searchsorted(block, 0)), 0, False
    bounds = np.flatnonzero(np.diff(block, prepend=-2, append=-2))
    first_of_block = np.repeat(bounds[:-1], np.diff(bounds))
    first_of_block[:border] = size
    place, starts, pattern, exact = _filled(graph, order, first_of_block, size, budget)
    if not exact and (is_mobile := _diffusing(lowered)).any():
        is_local = ~is_mobile & (_degrees(graph, np.zeros_like(block)) <= _MOST_LOCAL_FILL)
        local_first = np.concatenate([order[is_local[order]], np.flatnonzero(~is_local)])
        local = int(is_local.sum())
        place, starts, pattern, diffuses = _filled(graph, local_first, np.zeros_like(first_of_block), local, budget)
    if not exact and not diffuses:
        place, starts, pattern, _ = _filled(graph, order, first_of_block, 0, budget)
    del graph
    inner, diagonal, slots = _locate(starts, pattern, place, rows, columns, local if diffuses else border)
    del rows, columns
    shape = starts.astype(np.uint32), inner, diagonal, pattern
    if diffuses:
        return Newton(*shape, np.zeros(0, np.uint32), place[:n].astype(np.uint32), slots, 0, False, True, local)
    wide = (np.diff(bounds) > 1) & (bounds[:-1] >= border)
    spans = np.append(np.stack([bounds[:-1][wide], bounds[1:][wide]], axis=1), [size, size])
    return Newton(*shape, spans.astype(np.uint32), place[:n].astype(np.uint32), slots, border, exact)


def _diffusing(lowered: Lowered) -> Bools:
    """Marks the species that may diffuse, if there is a grid: very many that first-order conversions join both ways.

    Failing that it may be written as rate laws, which only the numbers will show.
    """
    unknowns, size = lowered.unknowns, lowered.n_unknowns
    tables = [(factors, targets) for factors, targets in unpack(lowered.program.fluxes) if targets.shape[1] == 2]
    sources, ends = [], []
    for factors, targets in tables:
        read = unknowns[factors]
        is_first_order = np.count_nonzero(read >= 0, axis=1) == 1
        sources.append(np.repeat(read[is_first_order].max(axis=1, initial=-1), 2))
        ends.append(unknowns[targets[is_first_order]])
    conversions = graph_of(joined(sources, np.int32), joined(ends, np.int32), size)
    component = strong_components(conversions, np.zeros(size, bool))
    if (reach := np.bincount(component)[component]).max() >= _SMALLEST_GRID:
        return reach > _MOST_STATES
    has_law = np.bincount(lowered.law_terms[::3], minlength=size) > 0
    return has_law & (bool(lowered.formulas.laws) and has_law.sum() >= _SMALLEST_GRID)


def _filled(graph: Graph, order: I64, first_pivots: I64, end_of_pivots: int, budget: int) -> tuple[I32, I64, U32, bool]:
    """Each unknown's place in this order, and then what `_fill` gives."""
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order))
    return place, *_fill(graph, order, place, first_pivots, end_of_pivots, budget)


def _blocks(graph: Graph, groups: I32) -> I32:
    """Each unknown's block, or -1 in the border. A border is kept only if it breaks up the largest block."""
    size = len(graph.starts) - 1
    if 0 < len(groups) ** 2 <= len(graph.targets) and len(groups) <= _SMALL_BLOCK:
        # With every species in the border, a solve is dense and small, and passes over the intermediate values.
        return strong_components(graph, np.arange(size) < len(groups))
    whole = strong_components(graph, np.zeros(size, bool))
    largest = np.bincount(whole).max(initial=0)
    if largest > _SMALL_BLOCK:
        for border in _candidate_borders(graph, groups):
            blocks = strong_components(graph, np.pad(border, (0, size - len(border))))
            if np.bincount(blocks + 1)[1:].max() * 4 <= largest:
                return blocks
    return whole


def _candidate_borders(graph: Graph, groups: I32) -> list[Bools]:
    """The most-read groups of species, cut off where the number of readers drops most steeply."""
    n = len(groups)
    reads = np.bincount(groups, np.bincount(graph.targets, minlength=n)[:n], n)
    members = np.bincount(groups, minlength=n)
    ranked = np.flatnonzero(members)
    ranked = ranked[np.argsort(-reads[ranked], kind="stable")[: _LARGEST_BORDER + 1]]
    drops = (reads[ranked[:-1]] + 1) / (reads[ranked[1:]] + 1)
    drops[np.cumsum(members[ranked[:-1]]) > min(_LARGEST_BORDER, n // 3)] = 0
    return [np.isin(groups, ranked[: cut + 1]) for cut in np.argsort(-drops)[:3] if drops[cut] > 1]


@kernel
def _degrees(graph: Graph, block: I32) -> I64:
    """The most fill that eliminating each unknown first would cause in its block."""
    reads, read_by = np.zeros(len(block), np.int64), np.zeros(len(block), np.int64)
    for node in range(len(block)):
        for other in graph.targets[graph.starts[node] : graph.starts[node + 1]]:
            if block[other] == block[node] and other != node:
                reads[node] += 1
                read_by[other] += 1
    for node in range(len(block)):
        reads[node] = min(reads[node] * read_by[node], 1 << 31)
    return reads


@kernel
def _fill(
    graph: Graph, order: I64, place: I32, first_pivots: I64, end_of_pivots: int, budget: int
) -> tuple[I64, U32, bool]:
    """The reordered pattern, sorted within rows, with a diagonal and the entries that elimination adds.

    Each row has a first pivot of its own. Gives up, and says so, past a `budget` of multiplications.
    """
    size = len(order)
    starts, upper = np.zeros(size + 1, np.int64), np.zeros(size, np.int64)
    pattern = np.empty(len(graph.targets) + 2 * size, np.uint32)
    seen_in, row = np.full(size, -1, np.int32), np.empty(size, np.int32)
    for i in range(size):
        row[0], seen_in[i], count = i, i, 1
        for other in graph.targets[graph.starts[order[i]] : graph.starts[order[i] + 1]]:
            if place[other] != i:
                row[count], seen_in[place[other]] = place[other], i
                count += 1
        done = 0
        while done < count:
            k = row[done]
            done += 1
            if first_pivots[i] <= k < min(i, end_of_pivots):
                budget -= starts[k + 1] - upper[k]
                for j in pattern[upper[k] : starts[k + 1]]:
                    if seen_in[j] != i:
                        row[count], seen_in[j] = j, i
                        count += 1
        if budget < 0:
            return starts, pattern, False
        sort(row, 0, count)
        starts[i + 1] = starts[i] + count
        if starts[i + 1] > len(pattern):
            larger = np.empty(2 * starts[i + 1], np.uint32)
            for e in range(starts[i]):
                larger[e] = pattern[e]
            pattern = larger
        for e in range(count):
            pattern[starts[i] + e] = row[e]
            if row[e] == i:
                upper[i] = starts[i] + e + 1
    return starts, pattern[: starts[size]], True


@kernel
def _locate(starts: I64, pattern: U32, place: I32, rows: I32, columns: I32, border: int) -> tuple[U32, U32, U32]:
    """Where each row's entries past the border start, where its diagonal is, and where each slope goes."""

    def find(row: int, column: int) -> int:
        low, high = starts[row], starts[row + 1]
        while low < high:
            middle = (low + high) >> 1
            if pattern[middle] < column:
                low = middle + 1
            else:
                high = middle
        return low

    inner, diagonal = np.empty(len(place), np.uint32), np.empty(len(place), np.uint32)
    for i in range(len(place)):
        inner[i], diagonal[i] = find(i, border), find(i, i)
    slots = np.empty(len(rows), np.uint32)
    for e in range(len(rows)):
        slots[e] = len(pattern) + e % SPARES if columns[e] < 0 else find(place[rows[e]], place[columns[e]])
    return inner, diagonal, slots

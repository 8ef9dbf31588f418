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
from crnlang.numeric.types import I32, I64, U32

_LARGEST_BORDER = 1024
_SMALL_BLOCK = 64
# Blocks are factored exactly if that takes at most this many multiplications an entry, and otherwise without fill.
_WORK_PER_ENTRY = 20
_FREE_WORK = 50_000


def analyse(lowered: Lowered, free_work: int = _FREE_WORK) -> Newton:
    """The pattern of Newton's matrix.

    `free_work` is how many multiplications an exact factoring may take beyond its allowance for each entry.
    """
    size, n = lowered.n_unknowns, len(lowered.groups)
    rows, columns = jacobian_pattern(lowered)
    graph = graph_of(rows, columns, size)
    block = _blocks(graph, lowered.groups)
    order = np.argsort((block.astype(np.int64) << 32) + _degrees(graph, block), kind="stable").astype(np.int32)
    place = np.empty(size, np.int32)
    place[order] = np.arange(size)

    block = block[order]
    border = int(np.searchsorted(block, 0))
    bounds = np.flatnonzero(np.diff(block, prepend=-2, append=-2))
    first_of_block = np.repeat(bounds[:-1], np.diff(bounds)).astype(np.int32)
    first_of_block[:border] = size
    budget = free_work + _WORK_PER_ENTRY * len(graph.targets)
    starts, pattern, exact = _fill(graph, order, place, first_of_block, budget)
    if not exact:
        starts, pattern, _ = _fill(graph, order, place, np.full(size, size, np.int32), budget)
    del graph
    inner, diagonal, slots = _locate(starts, pattern, place, rows, columns, border)
    del rows, columns
    wide = (np.diff(bounds) > 1) & (bounds[:-1] >= border)
    spans = np.stack([bounds[:-1][wide], bounds[1:][wide]], axis=1)
    return Newton(
        starts.astype(np.uint32),
        inner,
        diagonal,
        pattern,
        np.append(spans, [size, size]).astype(np.uint32),
        place[:n].astype(np.uint32),
        slots,
        border,
        exact,
    )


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
def _fill(graph: Graph, order: I32, place: I32, first_of_block: I32, budget: int) -> tuple[I64, U32, bool]:
    """The reordered pattern, sorted within rows, with a diagonal and the entries that factoring the blocks adds.

    Gives up, and says so, once the factoring would take more than `budget` multiplications.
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
            if first_of_block[i] <= k < i:
                budget -= starts[k + 1] - upper[k]
                for j in pattern[upper[k] : starts[k + 1]]:
                    if seen_in[j] != i:
                        row[count], seen_in[j] = j, i
                        count += 1
        if budget < 0:
            return starts, pattern, False
        _sort(row, count)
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
def _sort(items: I32, count: int) -> None:
    """Shell's sort, which is quick on the short rows that are usual, and quick to compile."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            item, j = items[i], i
            while j >= gap and items[j - gap] > item:
                items[j] = items[j - gap]
                j -= gap
            items[j] = item
        gap //= 3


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
        slots[e] = len(pattern) if columns[e] < 0 else find(place[rows[e]], place[columns[e]])
    return inner, diagonal, slots

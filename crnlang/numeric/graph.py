"""Graph kernels. They are written here because importing SciPy's would cost more than a small simulation does."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.jit import kernel
from crnlang.numeric.types import I32, I64


class Graph(NamedTuple):
    """The neighbours of node i are `targets[starts[i]:starts[i + 1]]`."""

    starts: I64
    targets: I32


@kernel
def graph_of(sources: I32, targets: I32, size: int) -> Graph:
    """The graph of these edges, each once. An edge to a negative node is left out."""
    ends = np.zeros(size + 1, np.int64)
    for e in range(len(sources)):
        ends[sources[e] + 1] += targets[e] >= 0
    for node in range(size):
        ends[node + 1] += ends[node]
    listed = np.empty(ends[size], np.int32)
    for e in range(len(sources)):
        if targets[e] >= 0:
            listed[ends[sources[e]]] = targets[e]
            ends[sources[e]] += 1
    starts, seen_by, kept = np.zeros(size + 1, np.int64), np.full(size, -1, np.int32), 0
    for node in range(size):
        for e in range(ends[node - 1] if node else 0, ends[node]):
            if seen_by[listed[e]] != node:
                seen_by[listed[e]] = node
                listed[kept] = listed[e]
                kept += 1
        starts[node + 1] = kept
    return Graph(starts, listed[:kept])


@kernel
def strong_components(graph: Graph, skipped: NDArray[np.bool_]) -> I32:
    """Tarjan's algorithm. Edges lead only to components with the same or a lower number; skipped nodes get -1."""
    size = len(skipped)
    component, visited, low = np.full(size, -1, np.int32), np.zeros(size, np.int32), np.zeros(size, np.int32)
    path, waiting, cursor = np.empty(size, np.int32), np.empty(size, np.int32), graph.starts.copy()
    clock = found = n_waiting = 0
    for root in range(size):
        depth = -1 if skipped[root] or visited[root] else 0
        path[0] = root
        while depth >= 0:
            node = path[depth]
            if not visited[node]:
                clock += 1
                visited[node] = low[node] = clock
                waiting[n_waiting] = node
                n_waiting += 1
            if cursor[node] < graph.starts[node + 1]:
                other = graph.targets[cursor[node]]
                if not skipped[other] and not visited[other]:
                    depth += 1
                    path[depth] = other
                    continue
                if not skipped[other] and component[other] < 0:
                    low[node] = min(low[node], low[other])
                cursor[node] += 1
                continue
            if low[node] == visited[node]:
                while component[node] < 0:
                    n_waiting -= 1
                    component[waiting[n_waiting]] = found
                found += 1
            depth -= 1
    return component


@kernel
def join(parents: I32, first: I32, second: I32) -> None:
    """Union-find: links each pair. Afterwards `parents` holds the lowest node of every node's connected group."""
    for e in range(len(first)):
        a, b = first[e], second[e]
        while parents[a] != a:
            parents[a] = parents[parents[a]]
            a = parents[a]
        while parents[b] != b:
            parents[b] = parents[parents[b]]
            b = parents[b]
        parents[max(a, b)] = min(a, b)
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def number_lists(items: I32, starts: I64) -> tuple[I32, I64]:
    """Numbers the distinct lists `items[starts[i]:starts[i + 1]]` as they first appear.

    Returns every list's number, and for each number the first list that has it.
    """
    count = len(starts) - 1
    bits = 1
    while 1 << bits < 2 * count:
        bits += 1
    buckets, numbers, firsts, found = (
        np.full(1 << bits, -1, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.int64),
        0,
    )
    for i in range(count):
        length, digest = starts[i + 1] - starts[i], np.uint64(1)
        for j in range(starts[i], starts[i + 1]):
            digest = (digest ^ (digest >> np.uint64(29)) ^ np.uint64(items[j])) * np.uint64(0x9E3779B97F4A7C15)
        bucket = np.int64(digest >> np.uint64(64 - bits))
        while buckets[bucket] >= 0:
            other = firsts[buckets[bucket]]
            same, j = starts[other + 1] - starts[other] == length, 0
            while same and j < length:
                same = items[starts[other] + j] == items[starts[i] + j]
                j += 1
            if same:
                break
            bucket = (bucket + 1) & ((1 << bits) - 1)
        if buckets[bucket] < 0:
            buckets[bucket], firsts[found] = found, i
            found += 1
        numbers[i] = buckets[bucket]
    return numbers, firsts[:found].copy()


def number_rows(table: NDArray[np.integer]) -> tuple[I32, I64]:
    """`number_lists` for the rows of a matrix."""
    count, width = table.shape
    return number_lists(np.ascontiguousarray(table, np.int32).ravel(), np.arange(count + 1) * width)

"""The graph of complexes, on which deficiency theory rests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crnlang.analysis.conservation import exact
from crnlang.ir import Network
from crnlang.ir.batches import batches
from crnlang.numeric import graph


class ComplexGraph(NamedTuple):
    complexes: int
    linkage_classes: int
    strong_classes: int
    terminal_classes: int


def complex_graph(network: Network) -> ComplexGraph:
    """Constant species count as part of the rate constant. A reaction that then changes nothing is left out."""
    sources, targets, size = _edges(network)
    linked = np.arange(size, dtype=np.int32)
    graph.join(linked, sources, targets)
    strong = graph.strong_components(graph.graph_of(sources, targets, size), np.zeros(size, bool))
    n_strong = int(strong.max(initial=-1)) + 1
    with_exit = np.unique(strong[sources][strong[sources] != strong[targets]])
    return ComplexGraph(size, len(np.unique(linked)), n_strong, n_strong - len(with_exit))


def _edges(network: Network) -> tuple[np.ndarray, np.ndarray, int]:
    """Each reaction's two complexes by number, and how many there are."""
    codes: dict[object, int] = {}
    items: list[list[np.ndarray]] = [[np.zeros(0, np.int32)], []]
    lengths: list[list[np.ndarray]] = [[np.zeros(1, np.int64)], []]
    for batch in batches(block for block in network.blocks if not block.is_rule):
        species = np.where(network.constant[batch.species], -1, batch.species)
        species = species[(species[:, [j for j, _ in batch.changes]] >= 0).any(axis=1)]
        # A complex is the list of its species in order, each followed by a code for its count.
        order = np.argsort(species, axis=1)
        species = np.take_along_axis(species, order, axis=1)
        for side, counts in enumerate((batch.left, batch.right)):
            coded = np.array([codes.setdefault(exact(one), len(codes)) if one else -1 for one in counts], np.int32)
            present = (species >= 0) & (coded[order] >= 0)
            items[side].append(np.stack([species[present], coded[order][present]], axis=1).ravel())
            lengths[side].append(2 * present.sum(axis=1))
    starts = np.cumsum(np.concatenate(lengths[0] + lengths[1]))
    numbers, firsts = graph.number_lists(np.concatenate(items[0] + items[1]), starts)
    sources, targets = np.split(numbers, 2)
    return sources, targets, len(firsts)

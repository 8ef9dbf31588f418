"""A network as the arrays that the kernel reads, and the refusal of what cannot be simulated exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Block, Bools, Call, Column, Expr, Floats, Ints, Kind, Network, Sum, Time
from crnlang.ir.batches import Batch, batches
from crnlang.ir.columns import flat
from crnlang.ir.expr import is_constant, product
from crnlang.ir.usage import Usage, switch_times
from crnlang.numeric import graph
from crnlang.numeric.cells import Cells
from crnlang.numeric.tape import WIDTH, Recorder
from crnlang.numeric.types import U32, joined
from crnlang.stochastic.kernel import Lists, Tables
from crnlang.transform import fold_constants

# Shorter rows are padded, up to these widths, so that the kernel's loops have a length that the processor can predict.
_PADDED_FACTORS, _PADDED_CHANGES = 5, 4
_MOST_MOLECULES = 1_000_000  # of one species, in one reaction
_REFUSED = "cannot be simulated stochastically"


@dataclass(frozen=True)
class Lowered:
    tables: Tables
    batches: list[Batch]  # the reactions, in the tables' order
    cell_of_species: Ints
    switches: list[float]  # the times at which rates jump

    def error(self, message: str, reaction: int, hint: str) -> CrnError:
        ends = np.cumsum([len(batch) for batch in self.batches])
        which = int(np.searchsorted(ends, reaction, side="right"))
        batch = self.batches[which]
        return _error(batch.block, batch.rows[reaction - ends[which]], message, hint)


def counted_species(network: Network) -> Bools:
    """The species that are molecules. The others, constants and variables, keep their values as they are."""
    counted = ~network.constant
    for family in network.of_kind(Kind.SPECIES):
        counted[family.slots] &= not family.signed
    return counted


def lower(network: Network, volume: float, time_unit: float) -> Lowered:
    """Propensities are per `time_unit`. The counts are left at 0."""
    counted = counted_species(network)
    _refuse_continuous(network, counted)
    folded = fold_constants(network, ~counted)
    sizes = volume * network.volumes
    cells = Cells(network.x0, counted)
    one, nowhere = cells.constants([1.0, 0.0])
    laws = [block.rate for block in folded.blocks if not block.mass_action]
    recorder = _CountRecorder(network, cells, laws, sizes, counted)
    kept = [batch for batch in batches(folded.blocks) if batch.changes]
    factors: list[tuple[Ints, list[int]]] = []
    k, changes, law_cells = [], [], []
    for batch in kept:
        _refuse_fractions(batch)
        own = cells.of_species[batch.species]
        if batch.block.mass_action:
            # With n molecules in volume Ω, `2A -> B [k = 1]` has the propensity n(n-1)/Ω.
            scale = volume * network.value_of(product(batch.volume, batch.rate) if batch.volume else batch.rate)
            for j, order in batch.orders:
                scale = scale / sizes[batch.species[:, j]] ** order
            copies = [(j, copy) for j, order in batch.orders for copy in range(int(order))]
            factors.append((own[:, [j for j, _ in copies]], [copy for _, copy in copies]))
        else:
            scale = volume
            law_cells.append(recorder.law(batch, own))
            factors.append((law_cells[-1][:, None], [0]))
        k.append(flat(scale * time_unit, (len(batch),)))
        changes.append((own[:, [j for j, _ in batch.changes]], [change for _, change in batch.changes]))

    w0 = cells.values()
    factor_lists, offsets = _padded(factors, one, _PADDED_FACTORS)
    reactions = np.repeat(np.arange(len(factor_lists.starts) - 1), np.diff(factor_lists.starts))
    readers = _grouped(factor_lists.items, np.where(factor_lists.items == one, -1, reactions), len(w0))
    tables = Tables(
        w0,
        cells.n,
        joined(k, np.float64),
        factor_lists,
        offsets,
        *_padded(changes, nowhere, _PADDED_CHANGES),
        readers,
        *_pieces(recorder.tape().reshape(-1, WIDTH), joined(law_cells, np.int32), cells.n, len(w0)),
        cells.time,
    )
    return Lowered(tables, kept, cells.of_species, switch_times(network, Usage(network, laws)))


class _CountRecorder(Recorder):
    """Rate laws read values, and the cells hold counts."""

    def __init__(self, network: Network, cells: Cells, laws: list[Expr], sizes: Floats, counted: Bools) -> None:
        self._sizes = np.where(counted, sizes, 1.0)
        super().__init__(network, cells, laws)

    def ref(self, kind: Kind, slots: Column) -> Column:
        cells = super().ref(kind, slots)
        if kind is Kind.SPECIES and np.any(self._sizes[slots] != 1):
            return self.call("/", [cells, self.number(self._sizes[slots])])
        return cells

    def law(self, batch: Batch, own: Ints) -> Ints:
        """A cell for each reaction that holds its flux, or 0 while it lacks the molecules that it needs."""
        enough = [self.call(">=", [own[:, j], self.number(left)]) for j, left in enumerate(batch.left) if left]
        possible = self.call("and", enough) if enough else self.number(np.ones(len(batch)))
        return self.call("if", [possible, self(batch.flux), self.number(0.0)])


def _padded(parts: Sequence[tuple[Ints, Sequence[float]]], filler: int, most: int) -> tuple[Lists, Floats]:
    """Rows of cells, and beside each cell the number of its column."""
    width = min(most, max((len(numbers) for _, numbers in parts), default=0))
    rows, values, lengths = [], [], [np.zeros(1)]
    for cells, numbers in parts:
        extra = max(0, width - len(numbers))
        rows.append(np.hstack([cells, np.full((len(cells), extra), filler)]))
        values.append(np.tile([*numbers, *[0] * extra], len(cells)))
        lengths.append(np.full(len(cells), len(numbers) + extra))
    starts = np.cumsum(joined(lengths, np.uint32), dtype=np.uint32)
    return Lists(starts, joined(rows, np.uint32)), joined(values, np.float64)


def _grouped(owners: Ints, items: Ints, count: int) -> Lists:
    """For each owner its items, in order and each once. Negative items are left out."""
    nodes = max(count, int(items.max(initial=0)) + 1)
    lists = graph.graph_of(owners.astype(np.int32), items.astype(np.int32), nodes)
    return Lists(lists.starts[: count + 1].astype(np.uint32), lists.targets.astype(np.uint32))


def _pieces(tape: U32, laws: Ints, n_counts: int, n_cells: int) -> tuple[Lists, Lists, Lists]:
    """Cuts the tape where no result is shared. Gives each piece's instructions and laws, and each count's pieces."""
    results, operands = tape[:, 1].astype(np.int32), tape[:, 2:].astype(np.int32)
    roots = np.arange(n_cells, dtype=np.int32)
    rows, columns = np.nonzero(np.isin(operands, results))
    graph.join(roots, results[rows], operands[rows, columns])
    needed = np.unique(roots[laws])
    piece = np.where(np.isin(roots, needed), np.searchsorted(needed, roots), -1)
    used = np.flatnonzero(piece[results] >= 0)
    steps = _grouped(piece[results[used]], used, len(needed))
    rows, columns = np.nonzero(operands < n_counts)
    return (
        Lists(steps.starts * np.uint32(WIDTH), tape[steps.items].ravel()),
        _grouped(piece[laws], laws, len(needed)),
        _grouped(operands[rows, columns], piece[results[rows]], n_cells),
    )


def _refuse_continuous(network: Network, counted: Bools) -> None:
    variables = ~counted & ~network.constant
    for block in network.blocks:
        if block.is_rule:
            raise _error(block, 0, f"a rate rule {_REFUSED}", "write the change as reactions")
        for term in block.terms:
            if np.any(changed := variables[term.species.slots] & (term.left.value != term.right.value)):
                row = int(np.argmax(flat(changed, block.shape)))
                raise _error(block, row, f"a reaction that changes a `variable` {_REFUSED}", "make it a species")
    laws = [block for block in network.blocks if not block.mass_action]
    if Usage(network, [block.rate for block in laws]).time:
        for block in laws:
            if any(map(_drifts, Usage(network, [block.rate]).exprs)):
                hint = "a rate may jump at fixed times, as in `2 if time < 10 else 0`"
                raise _error(block, 0, f"a rate that changes continuously with time {_REFUSED}", hint)


def _drifts(expr: Expr) -> bool:
    """Whether it reads time other than to ask if a fixed time has passed."""
    match expr:
        case Call("<" | "<=" | ">" | ">=", operands) if Time() in operands and any(map(is_constant, operands)):
            return False
        case Call(_, operands):
            return any(map(_drifts, operands))
        case Sum(term=term):
            return _drifts(term)
    return isinstance(expr, Time)


def _refuse_fractions(batch: Batch) -> None:
    for count in (*batch.left, *batch.right):
        if not count.is_integer() or not 0 <= count <= _MOST_MOLECULES:
            hint = f"counts must be whole numbers, up to {_MOST_MOLECULES:,}"
            raise _error(batch.block, batch.rows[0], f"a reaction with the count {count:g} {_REFUSED}", hint)


def _error(block: Block, row: int, message: str, hint: str) -> CrnError:
    (found,) = block.error(message, np.arange(block.size).reshape(block.shape) == row).diagnostics
    return CrnError(found.message, found.place, hint)

"""A network as the arrays that the kernel reads, and the refusal of what cannot be simulated exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Block, Bools, Column, Floats, Ints, Kind, Network
from crnlang.ir.batches import Batch, batches
from crnlang.ir.columns import flat
from crnlang.numeric import graph, stages
from crnlang.numeric.formulas import Formulas, Law, collect
from crnlang.numeric.recorder import Recorder
from crnlang.numeric.tape import WIDTH
from crnlang.numeric.types import I32, U32, joined
from crnlang.stochastic.state import Lists, Tables
from crnlang.transform.fold import folded_blocks

# Shorter rows are padded, up to these widths, so that the kernel's loops have a length that the processor can predict.
_PADDED_FACTORS, _PADDED_CHANGES = 5, 4
_MOST_MOLECULES = 1_000_000  # of one species, in one reaction
_REFUSED = "cannot be simulated stochastically"


@dataclass(frozen=True)
class Reactions:
    """A network's reactions without their values, so that networks which differ only in those share them."""

    formulas: Formulas
    tables: Tables  # without `w0` and `k`
    constants: I32  # for each reaction, the cell that its k follows from
    batches: list[Batch]  # the reactions, in the tables' order
    counted: Bools

    def error(self, message: str, reaction: int, hint: str | None) -> CrnError:
        """An error at the source of the reaction with this number."""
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


def lower(network: Network, absent: Bools) -> Reactions:
    """The tables of the network, without the reactions that need an `absent` species."""
    counted = counted_species(network)
    _refuse_continuous(network, counted)
    blocks = list(folded_blocks(network, ~counted | absent, absent))
    recorder = Recorder(network, counted, counted=True)
    kept = [batch for batch in batches(blocks) if batch.changes]
    # With n molecules in volume Ω, `2A -> B [k = 1]` has the propensity n(n-1)/Ω.
    constants = [
        recorder.times(
            recorder(batch.volume) if batch.volume else recorder.one,
            recorder.rate_constant(batch) if batch.block.mass_action else recorder.one,
        )
        for batch in kept
    ]
    # Laws that share a result would have to be computed together, whenever either changes.
    recorder.shares_results = False
    recorder.prepare(block.rate for block in blocks if not block.mass_action)
    laws: list[Law] = []
    factors: list[tuple[Ints, list[int]]] = []
    changes, law_cells = [], []
    for batch in kept:
        _refuse_fractions(batch)
        own = recorder.of_species[batch.species]
        if batch.block.mass_action:
            copies = [(j, copy) for j, order in batch.orders for copy in range(int(order))]
            factors.append((own[:, [j for j, _ in copies]], [copy for _, copy in copies]))
        else:
            laws.append((batch.block, recorder.record(batch.block.rate)))
            law_cells.append(_where_possible(recorder, batch, own, batch.column(laws[-1][1])))
            factors.append((law_cells[-1][:, None], [0]))
        changes.append((own[:, [j for j, _ in batch.changes]], [change for _, change in batch.changes]))
    nowhere = recorder.cells.take_one()
    formulas = collect(recorder, laws, constants + law_cells, stages.TIME)
    _refuse_drift(formulas)

    n, size = formulas.cells.n, formulas.cells.size
    factor_lists, offsets = _padded(factors, recorder.one, _PADDED_FACTORS)
    reactions = np.repeat(np.arange(len(factor_lists.starts) - 1), np.diff(factor_lists.starts))
    readers = _grouped(factor_lists.items, np.where(factor_lists.items == recorder.one, -1, reactions), size)
    tape = formulas.whole.reshape(-1, WIDTH)
    watched = joined([*law_cells, formulas.events.alarms if formulas.events else []], np.int32)
    tables = Tables(
        np.zeros(0),
        n,
        np.zeros(0),
        factor_lists,
        offsets,
        *_padded(changes, nowhere, _PADDED_CHANGES),
        readers,
        *_pieces(tape[formulas.flags[tape[:, 1]] & stages.STATE != 0], watched, n, size),
        formulas.whole,
        formulas.cells.time,
    )
    constant_cells = joined([flat(cells, (len(batch),)) for cells, batch in zip(constants, kept)], np.int32)
    return Reactions(formulas, tables, constant_cells, kept, counted)


def _where_possible(recorder: Recorder, batch: Batch, own: Ints, rate: Column) -> Ints:
    """A cell for each reaction that holds its rate, or 0 while it lacks the molecules that it needs."""
    enough = [recorder.call(">=", [own[:, j], recorder.number(left)]) for j, left in enumerate(batch.left) if left]
    possible = recorder.call("and", enough) if enough else np.full(len(batch), recorder.one)
    return recorder.call("if", [possible, rate, recorder.number(0.0)])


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
    for family in network.families.values():
        if family.is_compartment and family.kind is Kind.DERIVED:
            raise CrnError(f"a compartment that follows a formula {_REFUSED}", family.span, "let events set its size")


def _refuse_drift(formulas: Formulas) -> None:
    """Between two switches or reactions every rate must stay as it is."""
    watch, hint = formulas.watch, "a rate may jump at times that no count has a part in: `2 if time < 10 else 0`"
    is_mixed = watch.flags & (stages.SWITCH | stages.STATE) == stages.SWITCH | stages.STATE
    drifting: list[int] = []
    for _, cells in formulas.laws:
        drifting += np.ravel(cells)[np.ravel(formulas.flags[cells]) & stages.TIME != 0].tolist()
    for cell in drifting[:1]:
        raise formulas.error_at(cell, f"a rate that changes continuously with time {_REFUSED}", hint)
    for cell in watch.tape[1::WIDTH][is_mixed][:1].tolist():
        raise formulas.error_at(cell, f"a condition that compares time with a count {_REFUSED}", hint)


def _refuse_fractions(batch: Batch) -> None:
    for count in (*batch.left, *batch.right):
        if not count.is_integer() or not 0 <= count <= _MOST_MOLECULES:
            hint = f"counts must be whole numbers, up to {_MOST_MOLECULES:,}"
            raise _error(batch.block, batch.rows[0], f"a reaction with the count {count:g} {_REFUSED}", hint)


def _error(block: Block, row: int, message: str, hint: str | None) -> CrnError:
    return block.error(message, np.arange(block.size).reshape(block.shape) == row, hint)

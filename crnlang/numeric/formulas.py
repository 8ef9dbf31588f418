"""Everything on a network's tape, sorted by when it runs. ODE runs and stochastic runs each add their reactions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.ir import Block, Column, Ints, Kind, Network
from crnlang.ir.algebra import OPERATORS
from crnlang.ir.columns import flat
from crnlang.ir.family import show_number
from crnlang.jit import brief_kernel
from crnlang.numeric import stages
from crnlang.numeric.cells import Cells
from crnlang.numeric.events import EventTable, record_events
from crnlang.numeric.recorder import Recorder
from crnlang.numeric.tape import WIDTH, count_depths, run_tape
from crnlang.numeric.types import F64, I32, U32
from crnlang.numeric.watch import Watch

Law = tuple[Block, Column]  # a template, and the cell of each row's rate


@dataclass(frozen=True)
class Formulas:
    cells: Cells
    molecules_per_amount: int  # a cell, which holds 1 unless the run is stochastic
    inputs: Ints  # the cells that the params' values are written to
    of_params: Ints  # the cells to read them from, which differ for those that follow what an event sets
    of_species: Ints
    as_read: I32  # the same, but for the state as rates read it
    sized: Ints  # the species whose size is not simply 1
    sizes: Ints  # and the cells of those sizes
    lowest: F64  # for each place in the state
    flags: I32  # for each cell
    whole: U32  # the tape that runs at the start, and after each switch or event
    flowing: U32  # the part that moves in between: first with time alone, and then with the state
    watch: Watch
    events: EventTable | None
    laws: Sequence[Law]

    @cached_property
    def distinct_sizes(self) -> tuple[Ints, Ints]:
        """The cells of the sizes, each once, and for every species the place of its own among them, or -1."""
        size_of = np.full(len(self.of_species), -1)
        distinct, size_of[self.sized] = np.unique(self.sizes, return_inverse=True)
        return distinct, size_of

    def bind(self, network: Network, w: F64) -> None:
        """Writes the network's values into the cells, at time 0."""
        n = self.cells.n
        w.put(self.inputs, network.param_values)
        w.put(self.of_species, network.x0)
        w[2 * n : 3 * n], w[3 * n] = self.lowest, 0
        if len(self.sized):
            w[self.of_species[self.sized]] *= network.volumes[self.sized]

    def refresh(self, w: F64) -> None:
        """Brings every cell up to date with the state, the time and the params."""
        refresh(self.whole, w, self.cells.n)

    def error_at(self, cell: int, message: str, hint: str) -> CrnError:
        """An error at the first reaction or event that depends on this cell."""
        depends = np.arange(self.cells.size) == cell
        for _, result, *operands in self.whole.reshape(-1, WIDTH).tolist():
            depends[result] |= depends[operands].any()
        for block, cells in self.laws:
            if depends[cells].any():
                return block.error(message, depends[cells], hint)
        if self.events and (found := depends[self.events.conditions]).any():
            return self.events.error(message, int(self.events.conditional[np.argmax(found)]), hint)
        return CrnError(message, hint=hint)

    def describe(self, cell: int, network: Network, w: F64, depth: int = 2) -> str:
        """The outer operators of a cell's formula, as text."""
        for kind, cells in ((Kind.SPECIES, self.of_species), (Kind.PARAM, self.of_params)):
            place = cell - self.cells.n if self.cells.n <= cell < 2 * self.cells.n else cell
            if place in cells:
                return network.names(kind)[np.argmax(cells == place)]
        tape = self.whole.reshape(-1, WIDTH)
        if cell not in tape[:, 1]:
            return "time" if cell == self.cells.time else show_number(w[cell])
        if not depth:
            return "…"
        code, _, *operands = tape[np.argmax(tape[:, 1] == cell)].tolist()
        operator = list(OPERATORS)[code]
        a, b = (self.describe(operand, network, w, depth - 1) for operand in operands[:2])
        if operator.isalnum():
            return f"-{a}" if operator == "neg" else f"{operator}({'…' if operator in ('if', 'min', 'max') else a})"
        return f"{a} {operator} {b}"


class Readout:
    """The `cells` that a run must record to report these species and params."""

    def __init__(self, formulas: Formulas, species: Ints, params: Ints) -> None:
        self.cells: I32 = formulas.as_read.take(species)
        self._ends = len(species), len(species) + len(params)
        self._sized = None
        if len(params):
            self.cells = np.concatenate([self.cells, formulas.of_params[params]], dtype=np.int32)
        if len(formulas.sized):
            distinct, size_of = formulas.distinct_sizes
            (self._sized,) = (size_of[species] >= 0).nonzero()
            self._size_of = size_of[species[self._sized]]
            self.cells = np.concatenate([self.cells, distinct], dtype=np.int32)

    def slopes(self, recorded: F64, tangents: F64) -> tuple[F64, F64]:
        """As `values`, which has been called, from the cells' tangents. Directions are a further last axis."""
        species, params = tangents[:, : self._ends[0]], tangents[:, self._ends[0] : self._ends[1]]
        if self._sized is not None:
            sizes = self._ends[1] + self._size_of
            species[:, self._sized] -= recorded[:, self._sized, None] * tangents[:, sizes]
            species[:, self._sized] /= recorded[:, sizes, None]
        return species, params

    def values(self, recorded: F64) -> tuple[F64, F64]:
        """The species' values and the params', from those of the cells along the last axis."""
        species, params = recorded[..., : self._ends[0]], recorded[..., self._ends[0] : self._ends[1]]
        if self._sized is not None:
            sizes = recorded[..., self._ends[1] :]
            if sizes.shape[-1] == 1 and len(self._sized) == self._ends[0]:
                species /= sizes
            else:
                species[..., self._sized] /= sizes[..., self._size_of]
        return species, params


@brief_kernel
def refresh(whole: U32, w: F64, n: int) -> None:
    for i in range(n):
        w[n + i] = w[i]
        if w[i] < 0:  # it was put there, so nothing may hide it
            w[2 * n + i] = -np.inf
    run_tape(whole, w)


def collect(recorder: Recorder, laws: Sequence[Law], constants: Sequence[Column], frozen: int) -> Formulas:
    """Adds the events, and sorts the tape. `laws` and `constants` are the cells that the reactions read.

    Jumps in what moves with `frozen` become switches.
    """
    network, cells, n = recorder.network, recorder.cells, recorder.cells.n
    events = record_events(recorder) if network.events else None
    of_params = recorder.ref(Kind.PARAM, np.arange(len(recorder.inputs)))
    sizes = flat(recorder.sizes(recorder.sized), recorder.sized.shape)
    tape = recorder.tape()

    is_signed = np.zeros(network.n_species, bool)
    for family in network.of_kind(Kind.SPECIES):
        is_signed[family.slots] = family.signed
    signed_cells, is_signed = recorder.of_species[is_signed], is_signed[recorder.of_species < n]
    flags = np.where(cells.blank() < 0, np.int32(stages.SIGNED), np.int32(0))
    flags[signed_cells] = flags[recorder.inputs[(network.param_values < 0) | network.changing_params]] = stages.SIGNED
    flags[:n] = flags[n : 2 * n] = stages.STATE + stages.SIGNED * is_signed
    flags[cells.time] = stages.TIME | stages.SIGNED
    for column in (*(cells for _, cells in laws), *constants, sizes):
        flags[column] |= stages.NEEDED | stages.FLOWING
    for column in (of_params, *(events.needed if events else ())):
        flags[column] |= stages.NEEDED
    if len(tape):
        sources = np.where(flags & stages.MOVES, np.arange(cells.size, dtype=np.int32), np.int32(-1))
        stages.classify(tape, flags, sources, sources.copy(), np.zeros(cells.size, np.int64), frozen)

    own = flags[tape[:, 1]]
    is_flowing = (own & stages.FLOWING != 0) & (own & stages.MOVES != 0)
    flowing = tape[is_flowing]
    # Instructions of one depth do not wait for each other, so the processor can overlap them.
    count_depths(flowing.ravel(), depths := np.zeros(cells.size, np.int32))
    flowing = flowing[np.lexsort((flowing[:, 0], depths[flowing[:, 1]], own[is_flowing] & stages.STATE))]
    is_watched = (own & stages.WATCHED != 0) & (own & (stages.MOVES | stages.SWITCH) != 0)
    watched = tape[is_watched]
    watch = Watch(
        watched.ravel(),
        own[is_watched] | (flags[watched[:, 2]] | flags[watched[:, 3]]) & stages.MOVES,
        np.flatnonzero(flags[n : 2 * n] & stages.WATCHED).astype(np.uint32),
        n,
    )
    is_needed = own & stages.NEEDED != 0
    events = events and events.with_tape(tape[~is_needed], cells.size)
    lowest = np.where(is_signed, -np.inf, 0.0)
    return Formulas(
        cells,
        recorder.molecules_per_amount,
        recorder.inputs,
        of_params,
        recorder.of_species,
        recorder.as_read,
        recorder.sized,
        sizes,
        lowest,
        flags,
        tape[is_needed].ravel(),
        flowing.ravel(),
        watch,
        events,
        laws,
    )

"""From a network to the program for its right-hand side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crnlang.ir import Block, Bools, Column, Ints, Kind, Network
from crnlang.ir.batches import Batch, batches, may_change
from crnlang.ir.columns import all_hold
from crnlang.numeric import graph, stages
from crnlang.numeric.exchanges import find_exchanges, net_rate
from crnlang.numeric.formulas import Formulas, Law, collect
from crnlang.numeric.products import Products, Table, add_products, pack, unpack
from crnlang.numeric.program import Program
from crnlang.numeric.recorder import Recorder
from crnlang.numeric.tape import WIDTH
from crnlang.numeric.transfers import Transfers, flows, merge_into_channels
from crnlang.numeric.types import F64, I32, U32, joined

_HIGHEST_TABLE_ORDER = 12


@dataclass(frozen=True)
class Lowered:
    formulas: Formulas
    program: Program
    invariants: Products  # to be added into the last cells whenever the solver starts
    law_terms: U32  # for each whole rate law and species that it changes: the species, a factor, and the law's cell
    unknowns: I32  # for each cell its row and column in Newton's matrix, or -1
    n_unknowns: int
    groups: I32  # for each moving species, the lowest one that reactions connect it with

    def add_invariants(self, w: F64) -> None:
        if len(self.invariants.headers):
            w[self.program.end_of_sums :] = 0
            add_products(self.invariants, w, w)


def lower(network: Network, blocks: Sequence[Block], moving: Bools, integrating: bool) -> Lowered:
    """The program for the derivative of the `moving` species under these blocks. It reads none of the values.

    A program for `integrating` holds its switches, and may assume that states come from the network's own dynamics.
    """
    tables = _Tables(network, blocks, moving, integrating)
    exchanges, others = find_exchanges(blocks)
    for forward, back in exchanges:
        tables.add(forward, net_rate(tables.recorder, forward, back))
    for batch in batches(others, most=20_000_000):
        if batch.changes:
            tables.add(batch)
    formulas = collect(tables.recorder, tables.laws, tables.constants, stages.MOVES if integrating else 0)
    cells, n = formulas.cells, formulas.cells.n
    first_sum = end_of_sums = cells.size
    fluxes = tables.fluxes
    sums: list[Table] = []
    invariants: list[Table] = []
    if tables.transfers:
        channels, sums = merge_into_channels(tables.transfers, cells)
        tables.transfers.clear()
        invariants, end_of_sums, totals, moves = flows(channels, tables.groups, tables.touched, cells, integrating)
        sums, fluxes = sums + totals, fluxes + moves

    results = formulas.flowing[1::WIDTH]
    results = results[formulas.flags[results] & stages.STATE != 0]
    first_with_state = len(formulas.flowing) - WIDTH * len(results)
    program = Program(
        formulas.flowing, pack(sums), pack(fluxes, in_any_order=True), n, first_with_state, first_sum, end_of_sums
    )
    with_state = np.concatenate([np.arange(n), results, np.arange(first_sum, end_of_sums)])
    unknowns = np.full(cells.size, -1, np.int32)
    unknowns[with_state] = np.arange(len(with_state))
    unknowns[n : 2 * n] = unknowns[:n]
    law_terms = joined(tables.law_terms, np.uint32)
    return Lowered(formulas, program, pack(invariants), law_terms, unknowns, len(with_state), tables.groups)


class _Tables:
    """Collects the reactions, batch by batch."""

    def __init__(self, network: Network, blocks: Sequence[Block], moving: Bools, integrating: bool) -> None:
        self.recorder = recorder = Recorder(network, moving, clips=integrating)
        recorder.prepare(block.rate for block in blocks if not block.mass_action)
        self.fluxes: list[Table] = []
        self.transfers: list[Transfers] = []
        self.laws: list[Law] = []
        self.constants: list[Column] = []
        self.law_terms: list[Ints] = []
        self.groups = np.arange(recorder.cells.n, dtype=np.int32)
        self.touched = network.constant[moving]  # by anything but a transfer
        self._volumes = recorder.volumes()
        if (is_held := network.constant & may_change(blocks, network.n_species)).any():
            self._volumes[is_held] = recorder.number(np.inf)  # a reservoir
        self._has_volumes = not recorder.is_one(self._volumes)
        species = network.of_kind(Kind.SPECIES)
        self._is_k_fixed = all(not one.compartment or one.compartment.kind is Kind.PARAM for one in species)
        may_be_negative = any(family.signed for family in species) or network.events
        self._restores = integrating and not may_be_negative and all(block.mass_action for block in blocks)

    def add(self, batch: Batch, net: Column = None) -> None:
        """`net` is the cells of a rate that takes the place of the batch's own."""
        recorder = self.recorder
        targets = recorder.of_species[batch.species[:, [j for j, _ in batch.changes]]]
        for j in range(1, targets.shape[1]):
            graph.join(self.groups, targets[:, 0].copy(), targets[:, j].copy())
        k, law = self._rate(batch) if net is None else (recorder.one, net)
        self.constants += [] if net is None else [net]
        for places, scaled in self._scaled(batch, k):
            weights = [batch.changes[place][1] for place in places]
            own = targets if len(places) == targets.shape[1] else targets[:, places]
            constant = [] if recorder.is_one(scaled) else [scaled]
            self.constants += [scaled]
            has_constant = bool(constant) and self._is_k_fixed
            if law is not None:
                self.fluxes.append(Table(_columns(batch, *constant, law), own, weights, has_constant))
                self.law_terms += [_columns(batch, target, scaled, law) for target in own.T]
            elif batch.transfer and batch.catalysts and len(places) == 2:
                factors = _columns(batch, *constant, *self._factors(batch, batch.catalysts))
                source, target = (recorder.of_species[batch.species[:, j]] for j in batch.transfer)
                self.transfers.append(Transfers(factors, has_constant, source, target))
                continue
            else:
                factors = _columns(batch, *constant, *self._factors(batch, range(len(batch.left))))
                used_up = sum(left for left, right in zip(batch.left, batch.right) if right < left)
                self.fluxes.append(Table(factors, own, weights, has_constant, self._restores and used_up > 1))
            self.touched[own] = True

    def _rate(self, batch: Batch) -> tuple[Column, Column | None]:
        """The cells of the rate constant, and those of any law that it multiplies in place of the reactants."""
        recorder = self.recorder
        if not batch.block.mass_action:
            self.laws.append((batch.block, recorder.record(batch.block.rate)))
            return recorder.one, batch.column(self.laws[-1][1])
        if all(order.is_integer() for _, order in batch.orders) and sum(batch.left) <= _HIGHEST_TABLE_ORDER:
            return recorder.rate_constant(batch), None
        bases = [(recorder.as_read[batch.species[:, j]], order) for j, order in batch.orders]
        law = recorder.call("*", [recorder.call("^", [base, recorder.number(order)]) for base, order in bases])
        self.constants.append(law)
        return recorder.rate_constant(batch), law

    def _scaled(self, batch: Batch, k: Column) -> Iterator[tuple[list[int], Column]]:
        """The changes that happen in one volume, with the constant that gives them in their species' own measure."""
        recorder, places = self.recorder, list(range(len(batch.changes)))
        if not self._has_volumes and not batch.volume:
            yield places, k
            return
        inside = recorder(batch.volume) if batch.volume else recorder.one
        volumes = [self._volumes[batch.species[:, j]] for j, _ in batch.changes]
        while places:
            volume = volumes[places[0]]
            alike = [place for place in places if all_hold(volumes[place] == volume)]
            yield alike, k if all_hold(volume == inside) else recorder.divided(recorder.times(k, inside), volume)
            places = [place for place in places if place not in alike]

    def _factors(self, batch: Batch, columns: Sequence[int]) -> Iterator[Ints]:
        """The cells that multiply the rate constant.

        A solver may step a little below zero. A species that is used up keeps its sign, so that the reaction runs
        backwards and restores it. Any other counts as 0, so that the error cannot feed on itself.
        """
        for j in columns:
            keeps_sign = batch.right[j] < batch.left[j]
            cells = self.recorder.of_species if keeps_sign else self.recorder.as_read
            yield from [cells[batch.species[:, j]]] * int(batch.left[j]) if batch.left[j] else ()


def _columns(batch: Batch, *columns: Column) -> Ints:
    table = np.empty((len(batch), len(columns)), np.int32)
    for place, column in enumerate(columns):
        table[:, place] = column
    return table


def jacobian_pattern(lowered: Lowered) -> tuple[I32, I32]:
    """The row and column of each slope that `differentiate` gives, over the unknowns. A constant's column is -1."""
    program, unknowns = lowered.program, lowered.unknowns
    tape = program.tape[program.first_with_state :].reshape(-1, WIDTH)
    tables = [(tape[:, 2:4], tape[:, 1:2]), *unpack(program.sums), *unpack(program.fluxes)]
    rows, columns = np.empty((2, sum(factors.size * targets.shape[1] for factors, targets in tables)), np.int32)
    done = 0
    for factors, targets in tables:
        part = slice(done, done := done + factors.size * targets.shape[1])
        shape = (*factors.shape, targets.shape[1])
        rows[part].reshape(shape)[...] = unknowns[targets][:, None, :]
        columns[part].reshape(shape)[...] = unknowns[factors][:, :, None]
    return rows, columns

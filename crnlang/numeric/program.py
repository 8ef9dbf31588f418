"""A network lowered to a program: a tape, then tables of sums, then tables of fluxes, all over one array of cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crnlang.ir import Bools, Column, Ints, Network
from crnlang.ir.batches import Batch, batches
from crnlang.ir.columns import flat
from crnlang.ir.expr import product
from crnlang.jit import hot_kernel
from crnlang.numeric import graph
from crnlang.numeric.cells import Cells
from crnlang.numeric.products import Products, Table, add_products, differentiate_products, pack, unpack
from crnlang.numeric.tape import WIDTH, Recorder, differentiate_tape, run_tape
from crnlang.numeric.transfers import Transfers, flows, merge_into_channels
from crnlang.numeric.types import F64, I32, U32

_HIGHEST_TABLE_ORDER = 12


class Program(NamedTuple):
    w: F64  # the cells
    tape: U32
    sums: Products
    fluxes: Products
    scale: F64  # from amounts to each species' own unit; empty if all are 1
    first_sum: int
    end_of_sums: int
    clips: bool  # whether anything reads the state's positive part


@dataclass(frozen=True)
class Lowered:
    program: Program
    invariants: Products  # to be added into the cells once, from the start state
    unknowns: I32
    n_unknowns: int
    groups: I32  # for each moving species, the lowest one that reactions connect it with


def lower(network: Network, moving: Bools, integrating: bool) -> Lowered:
    """The program for the derivative of the `moving` species, with the others at their start values.

    A program for `integrating` may assume that states come from the network's own dynamics.
    """
    cells = Cells(network.x0, moving)
    clips = integrating and stays_positive(network)
    scale = np.where(network.constant, 0, 1 / network.volumes)[moving]
    is_scaled = bool((scale[~network.constant[moving]] != 1).any())
    recorder = Recorder(network, cells, [block.rate for block in network.blocks if not block.mass_action])
    groups = np.arange(cells.n, dtype=np.int32)
    touched = network.constant[moving].copy()
    fluxes: list[Table] = []
    transfers: list[Transfers] = []
    for batch in batches(network.blocks, most=20_000_000):
        if not batch.changes:
            continue
        changed, weights = zip(*batch.changes)
        targets = cells.of_species[batch.species[:, changed]]
        for j in range(1, len(changed)):
            graph.join(groups, targets[:, 0].copy(), targets[:, j].copy())
        if not _fits_table(batch):
            fluxes.append(Table(1.0, flat(recorder(batch.flux), (len(batch),))[:, None], targets, weights))
        elif batch.transfer and batch.catalysts and not is_scaled:
            source, target = (cells.of_species[batch.species[:, j]] for j in batch.transfer)
            transfers.append(
                Transfers(_k(network, batch), _factors(batch, cells, clips, batch.catalysts), source, target)
            )
            continue
        else:
            factors = _factors(batch, cells, clips, range(len(batch.left)))
            restoring = clips and sum(left for left, right in zip(batch.left, batch.right) if right < left) > 1
            fluxes.append(Table(_k(network, batch), factors, targets, weights, restoring))
        touched[targets] = True

    first_sum = end_of_sums = cells.size
    sums: list[Table] = []
    invariants: list[Table] = []
    if transfers:
        channels, sums = merge_into_channels(transfers, cells)
        del transfers
        invariants, totals, moves = flows(channels, groups, touched, cells, conserved=integrating)
        sums, fluxes = sums + totals, fluxes + moves
        end_of_sums = first_sum + int((cells.unknowns()[first_sum:] >= 0).sum())
    scale = scale if (scale != 1).any() else np.zeros(0)
    program = Program(cells.values(), recorder.tape(), pack(sums), pack(fluxes), scale, first_sum, end_of_sums, clips)
    return Lowered(program, pack(invariants), cells.unknowns(), cells.n_unknowns, groups)


def stays_positive(network: Network) -> bool:
    """Whether the exact solution can never be negative."""
    return all(block.mass_action for block in network.blocks) and bool((network.x0 >= 0).all())


def _fits_table(batch: Batch) -> bool:
    whole = all(order.is_integer() for _, order in batch.orders)
    return batch.block.mass_action and whole and sum(batch.left) <= _HIGHEST_TABLE_ORDER


def _k(network: Network, batch: Batch) -> Column:
    return network.value_of(product(batch.volume, batch.rate) if batch.volume else batch.rate)


def _factors(batch: Batch, cells: Cells, clips: bool, columns: range | list[int]) -> Ints:
    """The cells that multiply the rate constant.

    A solver may step a little below zero. A species that is used up keeps its sign, so that the reaction runs
    backwards and restores it. Any other counts only with its positive part, so that the error cannot feed on itself.
    """
    repeated = [j for j in columns for _ in range(int(batch.left[j]))]
    factors = np.empty((len(batch), len(repeated)), np.int32)
    for place, j in enumerate(repeated):
        keeps_sign = not clips or batch.right[j] < batch.left[j]
        factors[:, place] = (cells.of_species if keeps_sign else cells.of_positive_part)[batch.species[:, j]]
    return factors


def jacobian_pattern(lowered: Lowered) -> tuple[I32, I32]:
    """The row and column of each slope that `differentiate` gives, over the unknowns. A constant's column is -1."""
    program, unknowns = lowered.program, lowered.unknowns
    tape = program.tape.reshape(-1, WIDTH)
    tables = [(tape[:, 2:4], tape[:, 1:2]), *unpack(program.sums), *unpack(program.fluxes)]
    rows, columns = np.empty((2, sum(factors.size * targets.shape[1] for factors, targets in tables)), np.int32)
    done = 0
    for factors, targets in tables:
        part = slice(done, done := done + factors.size * targets.shape[1])
        shape = (*factors.shape, targets.shape[1])
        rows[part].reshape(shape)[...] = unknowns[targets][:, None, :]
        columns[part].reshape(shape)[...] = unknowns[factors][:, :, None]
    return rows, columns


@hot_kernel
def load(program: Program, t: float, y: F64) -> None:
    """Fills the cells for this time and state."""
    w, n = program.w, len(y)
    for i in range(n):
        w[i] = y[i]
    if program.clips:
        positive = w[n:]
        for i in range(n):
            positive[i] = y[i] if y[i] > 0 else 0.0
    w[2 * n] = t
    run_tape(program.tape, w)
    w[program.first_sum : program.end_of_sums] = 0
    add_products(program.sums, w, w)


@hot_kernel
def derivative(program: Program, t: float, y: F64, out: F64) -> None:
    load(program, t, y)
    out[:] = 0
    add_products(program.fluxes, program.w, out)
    for i in range(len(program.scale)):
        out[i] *= program.scale[i]


@hot_kernel
def differentiate(program: Program, t: float, y: F64, slots: U32, entries: F64) -> None:
    """Adds every slope to the entry that `slots` gives it. Species' rows are not yet scaled."""
    load(program, t, y)
    differentiate_tape(program.tape, program.w, slots, entries)
    done, clipped = 2 * (len(program.tape) // WIDTH), (len(y), 2 * len(y))
    done += differentiate_products(program.sums, program.w, clipped, slots[done:], entries)
    differentiate_products(program.fluxes, program.w, clipped, slots[done:], entries)

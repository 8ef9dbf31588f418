"""Writes expressions as instructions. No value but a literal goes into one, so the tape serves any params."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import numpy as np

from crnlang.ir import Bools, Column, Expr, Family, Ints, Kind, Network, Sum, lookups
from crnlang.ir.algebra import VARIADIC, Algebra, with_explicit_truth
from crnlang.ir.batches import Batch
from crnlang.ir.columns import all_hold, flat, varies
from crnlang.ir.usage import Usage
from crnlang.numeric.cells import Cells
from crnlang.numeric.graph import number_rows
from crnlang.numeric.tape import ADD, CODE, WIDTH
from crnlang.numeric.types import U32, joined

_FEW_ROWS = 16  # among more, equal ones are searched for, and share a cell
_MOST_REMEMBERED = 10_000  # rows of a column that is recognised when it comes again
_ALL = slice(None), slice(None)


class Recorder(Algebra):
    """Gives the cells that will hold an expression's values.

    A species' cell holds its value times its *size*. That is 1, or the volume where that varies and only the amount
    is conserved, or for `counted` species the number of molecules that make a value of 1.
    """

    def __init__(self, network: Network, moving: Bools, counted: bool = False, clips: bool = False) -> None:
        """The `moving` species are the state. If it `clips`, they are read as no less than their lowest values."""
        self.network = network
        self.cells = cells = Cells(int(moving.sum()))
        self._pieces: list[Column] = []
        self._single: list[int] = []  # instructions that are not yet in a piece
        self._known: dict[object, int] = {}
        self._known_columns: dict[object, Ints] = {}
        self._searches: dict[tuple[Expr, Sum], list[Column]] = {}
        self.shares_results = True  # whether equal instructions are written only once
        self.one = self.number(1.0)
        self.inputs = cells.take(network.count(Kind.PARAM))
        self.molecules_per_amount = cells.take_one() if counted else self.one
        self.of_species = np.empty(network.n_species, np.int32)
        self.of_species[moving] = np.arange(cells.n)
        self.of_species[~moving] = cells.take(network.n_species - cells.n)
        self.as_read = self.of_species + np.int32(cells.n) * moving if clips else self.of_species
        self.is_counting, self._is_counted = counted, moving & counted
        self._holds_amount = _held_as_amounts(network)
        is_sized = self._is_counted | self._holds_amount
        self.sized = np.flatnonzero(is_sized)
        # For each slot the cell of its value or, for a species, of its size. It is -1 until it is first needed.
        self._tables = {
            Kind.PARAM: np.where(network.changing_params & ~network.event_targets[Kind.PARAM], -1, self.inputs),
            Kind.DERIVED: np.full(network.count(Kind.DERIVED), -1, np.int32),
            Kind.SPECIES: np.where(is_sized, np.int32(-1), np.int32(self.one)),
        }

    def prepare(self, exprs: Iterable[Expr]) -> None:
        """Records the derived quantities that these read, in order, so that a long chain needs no deep recursion."""
        if len(self._tables[Kind.DERIVED]):
            self._look_up(Kind.DERIVED, np.flatnonzero(Usage(self.network, exprs).slots[Kind.DERIVED]))

    def record(self, expr: Expr, wants_truth: bool = False) -> Column:
        # With every condition a comparison, nothing else but `floor` and `ceil` can jump.
        return self(with_explicit_truth(expr, wants_truth))

    def sizes(self, slots: Column) -> Column:
        cells = self._look_up(Kind.SPECIES, slots)
        return cells.flat[0] if varies(cells) and cells.size and cells.min() == cells.max() else cells

    def volumes(self) -> Ints:
        """For each species, the cell of what a flux is divided by to give the change in its own cell."""
        volumes = np.full(self.network.n_species, self.one, np.int32)
        for family in self.network.of_kind(Kind.SPECIES):
            if family.compartment and not family.as_amount:
                volumes[family.slots] = self(family.compartment)
        volumes[self.sized] = self.one
        return volumes

    def rate_constant(self, batch: Batch) -> Column:
        """What multiplies the cells of a mass-action reaction's reactants to give its rate."""
        k = batch.column(self.record(batch.block.rate))
        for j, order in batch.orders if len(self.sized) else ():
            size = self.sizes(batch.species[:, j])
            k = self.divided(k, size if order == 1 else self.call("^", [size, self.number(order)]))
        return k

    def times(self, a: Column, b: Column) -> Column:
        return a if self.is_one(b) else b if self.is_one(a) else self.call("*", [a, b])

    def divided(self, a: Column, b: Column) -> Column:
        return a if self.is_one(b) else self.call("/", [a, b])

    def is_one(self, cells: Column) -> bool:
        return all_hold(cells == self.one)

    def tape(self) -> U32:
        return joined([*self._pieces, self._single], np.uint32).reshape(-1, WIDTH)

    def number(self, value: Column) -> Column:
        if not varies(value):
            key = float(value).hex()
            if key not in self._known:
                self._known[key] = int(self.cells.literals([value])[0])
            return self._known[key]
        values = np.ascontiguousarray(value, float).ravel()
        numbers, firsts = _distinct(values.view(np.int32).reshape(-1, 2))
        return self.cells.literals(values[firsts])[numbers].reshape(value.shape)

    def ref(self, kind: Kind, slots: Column) -> Column:
        if kind is not Kind.SPECIES:
            return self._look_up(kind, slots)
        return self.divided(self.as_read[slots], self.sizes(slots)) if len(self.sized) else self.as_read[slots]

    def time(self) -> Column:
        return self.cells.time

    def call(self, operator: str, operands: list[Column]) -> Column:
        if operator in VARIADIC:
            return reduce(lambda a, b: self._emit(CODE[operator], a, b, self.one), operands)
        # The condition goes last, since only the first two operands are differentiated.
        operands = operands[1:] + operands[:1] if operator == "if" else operands
        return self._emit(CODE[operator], *operands, *[self.one] * (3 - len(operands)))

    def totals(self, terms: Column, owners: Ints, count: int) -> Column:
        zero = self.number(0.0)
        running = self.cells.take(len(owners))
        continues = np.diff(owners, prepend=-1) == 0
        columns = ADD, running, np.where(continues, running - 1, zero), terms, self.one
        self._append(np.stack([flat(column, owners.shape) for column in columns], axis=1))
        totals = np.full(count, zero)
        last = np.diff(owners, append=count) != 0
        totals[owners[last]] = running[last]
        return totals

    def look_up(self, operator: str, x: Expr, knots: Sum, levels: Sum) -> Column:
        """A binary search, whose comparisons are switches.

        So a step watches only a few of them, and the choices that follow are made again only at a knot.
        """
        if operator == "interpolate":
            return self(lookups.from_steps(x, knots, levels))
        count = lookups.length(knots)
        places = np.arange(2 ** (count - 1).bit_length()).clip(max=count - 1)

        def table(lists: Sum, places: Ints) -> Column:
            return flat(self(lists.term), lists.owners.shape)[np.add.outer(lists.slots * count, places)]

        def chosen(cells: Column, answers: list[Column]) -> Column:
            for answer in answers:
                lower, upper = np.split(cells, 2, axis=-1)
                cells = self.call("if", [np.expand_dims(answer, -1), upper, lower])
            return cells[..., 0][()]

        answers = self._searches.setdefault((x, knots), []) if self.shares_results else []
        while (stride := len(places) >> len(answers)) > 1:
            answers.append(self.call(">=", [self(x), chosen(table(knots, places[stride // 2 :: stride]), answers)]))
        return chosen(table(levels, places), answers)

    def _look_up(self, kind: Kind, slots: Column) -> Column:
        table = self._tables[kind]
        cells = table[slots]
        if all_hold(cells >= 0):
            return cells
        for slot in np.unique(slots[cells < 0]).tolist() if varies(cells) else [slots]:
            if table[slot] < 0:
                family = self.network.family_at(kind, slot)
                table[family.slots] = self.record(family.definition) if family.definition else self._size(family)
        return table[slots]

    def _size(self, species: Family) -> Column:
        volume = self(species.compartment) if species.compartment and not species.as_amount else self.one
        sizes = np.where(self._holds_amount[species.slots], volume, self.one)
        return np.where(self._is_counted[species.slots], self.times(self.molecules_per_amount, volume), sizes)

    def _emit(self, code: int, a: Column, b: Column, c: Column) -> Column:
        if not (varies(a) or varies(b) or varies(c)):
            row = code, int(a), int(b), int(c)
            if row not in self._known or not self.shares_results:
                self._known[row] = self.cells.take_one()
                self._single += code, self._known[row], *row[1:]
            return self._known[row]
        shape = np.broadcast(a, b, c).shape
        rows = np.empty((*shape, WIDTH), np.int32)
        rows[..., :2], rows[..., 2], rows[..., 3], rows[..., 4] = code, a, b, c
        rows = rows.reshape(-1, WIDTH)
        key = (shape, rows.tobytes()) if self.shares_results and len(rows) <= _MOST_REMEMBERED else None
        if key in self._known_columns:
            return self._known_columns[key]
        numbers, firsts = _distinct(rows) if self.shares_results else _ALL
        rows = rows[firsts]
        rows[:, 1] = results = self.cells.take(len(rows))
        self._append(rows)
        results = results[numbers].reshape(shape)
        if key:
            self._known_columns[key] = results
        return results

    def _append(self, rows: Ints) -> None:
        self._pieces += (self._single, rows) if self._single else (rows,)
        self._single = []


def _distinct(rows: Ints) -> tuple[Column, Column]:
    return number_rows(rows) if len(rows) > _FEW_ROWS else _ALL


def _held_as_amounts(network: Network) -> Bools:
    """Concentrations in compartments that vary, apart from those that follow a rate rule."""
    held = np.zeros(network.n_species, bool)
    for family in network.of_kind(Kind.SPECIES):
        if not family.as_amount and network.varies_in_size(family.compartment):
            held[family.slots] = True
    for block in network.blocks:
        if block.is_rule:
            held[block.terms[0].species.slots] = False
    return held

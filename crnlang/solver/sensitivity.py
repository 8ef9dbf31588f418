"""Forward sensitivities where the solver restarts: at the start, and across switches and events.

In between they are further unknowns for CVODE, which reuse the state's LU factors. A switch or event whose time
depends on the values moves by its *shift*, the slope of that time, and the sensitivities jump by the shift times the
jump in the derivative.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from crnlang.ir import Floats, Network
from crnlang.ir.slopes import Directions
from crnlang.numeric.agenda import Agenda, Firing
from crnlang.numeric.formulas import Formulas
from crnlang.numeric.lowering import Lowered
from crnlang.numeric.program import derivative
from crnlang.numeric.stages import SWITCH
from crnlang.numeric.tangents import by_cell, carry_through_products, carry_through_tape
from crnlang.numeric.tape import WIDTH, run_tape
from crnlang.numeric.types import I32, U32
from crnlang.solver.cvode import Cvode


class Sensitivities:
    """`dw` has the tangents of every cell of a workspace."""

    def __init__(self, lowered: Lowered, solver: Cvode) -> None:
        self._lowered, self._formulas, self._n = lowered, lowered.formulas, lowered.program.n
        self._w, self._solver, self._tangents = solver.w, solver, solver.workspace.sensitivity.tangents
        self.dw = by_cell(self._tangents, self._tangents.cells)
        self.shift = np.zeros(self._tangents.directions)  # of what happened last

    def start(self, network: Network, directions: Directions) -> None:
        """The cells hold the start values."""
        formulas, w, dw = self._formulas, self._w, self.dw
        dw[formulas.inputs], dw[formulas.of_species] = directions.params, directions.starts
        self.refresh()
        if len(formulas.sized):
            cells, sizes = formulas.of_species[formulas.sized], formulas.sizes
            dw[cells] = dw[cells] * w[sizes, None] + network.x0[formulas.sized, None] * dw[sizes]
        sensitivity = self._solver.workspace.sensitivity
        sensitivity.peaks[:], sensitivity.scales[:] = 0, _relative_sizes(network, directions)

    def take(self, y: Floats) -> None:
        """From one of the solver's vectors."""
        self.dw[: self._n] = y[self._n :].reshape(self._n, self._tangents.directions)

    def give(self) -> None:
        """To the solver, which is about to restart."""
        self.refresh()
        self._solver.states.y[self._n :] = self.dw[: self._n].ravel()
        self.dw[self._lowered.program.end_of_sums :] = 0
        carry_through_products(self._lowered.invariants, self._w, self._tangents, self._tangents.cells)

    def refresh(self, tape: U32 | None = None) -> None:
        self.dw[self._n : 2 * self._n] = self.dw[: self._n]
        carry_through_tape(self._formulas.whole if tape is None else tape, self._w, self._tangents)

    def cross_switches(self) -> None:
        """The cells hold the new state and time, and the switches as they were. Each has a shift of its own."""
        w, rows = self._w, self._formulas.whole.reshape(-1, WIDTH)
        is_switch = self._formulas.flags[rows[:, 1]] & SWITCH != 0
        switches, others = rows[is_switch], rows[~is_switch].ravel()
        w[self._n : 2 * self._n], self.shift = w[: self._n], 0 * self.shift
        run_tape(others, w)
        after = w.copy()
        run_tape(switches.ravel(), after)
        changed = switches[np.abs(after[switches[:, 1]] - w[switches[:, 1]]) > 0]
        shifts = [self._shift_of(a, b, others) for _, _, a, b, _ in changed.tolist()]
        for cell, self.shift in zip(changed[:, 1].tolist(), shifts):
            with self.shifted():
                w[cell] = after[cell]
                run_tape(others, w)
        with self.shifted():  # those that follow from these
            self._formulas.refresh(w)

    @contextmanager
    def shifted(self) -> Iterator[None]:
        """Within it, the tangents are those at the time of what happens, as that time moves with the values."""
        if not self.shift.any():
            yield
            return
        self._move(self.shift)
        yield
        self._move(-self.shift)

    def _move(self, shift: Floats) -> None:
        self.dw[: self._n] += np.outer(self._rates(), shift)
        self.dw[self._formulas.cells.time] += shift

    def _rates(self) -> Floats:
        program, w, rates = self._lowered.program, self._w, np.empty(self._n)
        self._lowered.add_invariants(w)
        derivative(program, program.tape, w, w[self._formulas.cells.time], w[: self._n].copy(), rates)
        return rates

    def _shift_of(self, a: int, b: int, tape: U32) -> Floats:
        """How the time moves at which these two cells are equal."""
        dw, kept = self.dw, self.dw.copy()
        self.refresh(tape)
        slopes = dw[a] - dw[b]
        dw[:] = 0
        self._move(np.ones(len(slopes)))
        self.refresh(tape)
        speed, dw[:] = dw[a, 0] - dw[b, 0], kept
        return -slopes / speed if speed else 0 * slopes


def _relative_sizes(network: Network, directions: Directions) -> Floats:
    """For each direction, the share by which a unit step changes the value that it is about."""
    sizes = np.ones(len(directions.names))
    for slopes, values in ((directions.starts, network.x0), (directions.params, network.param_values)):
        shares = np.abs(slopes[values != 0] / values[values != 0, None]).max(axis=0, initial=0)
        sizes = np.where(shares > 0, shares, sizes)
    return sizes


class AgendaWithTangents(Agenda):
    """Does to the tangents what each event does to the cells."""

    def __init__(self, sensitivities: Sensitivities, formulas: Formulas, w: Floats, horizon: float) -> None:
        super().__init__(formulas, w, horizon, formulas.refresh)
        self.sensitivities = sensitivities

    def _details(self, event: int, repeats: float | None) -> tuple[Floats, Floats | None]:
        """The shift of the firing, and the tangents of any values that are read now."""
        table, own = self._table, self.sensitivities
        if repeats is not None:
            first, period = self._slopes(table.schedules[np.searchsorted(table.scheduled, event), :2])
            own.shift = first + repeats * period
        with own.shifted():
            delay = self._slopes(table.delays[event : event + 1])[0]
            values = self._slopes(table.values[table.rows_of(event)]) if table.reads_when_triggered[event] else None
        return own.shift + delay, values

    def _run(self, firing: Firing, t: float) -> None:
        table, own, w = self._table, self.sensitivities, self._w
        rows, dw = table.rows_of(firing.event), own.dw
        targets, sizes = table.targets[rows], table.sizes[rows]
        own.shift, slopes = firing.details
        with own.shifted():
            slopes = self._slopes(table.values[rows]) if slopes is None else slopes
            amounts = dw[table.diluted] * w[table.volumes, None] + w[table.diluted, None] * dw[table.volumes]
            super()._run(firing, t)
            dw[targets] = slopes
            if self._has_sizes:
                own.refresh()
                dw[table.diluted] = (amounts - w[table.diluted, None] * dw[table.volumes]) / w[table.volumes, None]
                dw[targets] = slopes * w[sizes, None] + (w[targets] / w[sizes])[:, None] * dw[sizes]

    def _slopes(self, cells: I32) -> Floats:
        self._evaluate(cells)
        assert self._table.on_demand
        self.sensitivities.refresh()
        self.sensitivities.refresh(self._table.on_demand.tape[self._marks[:-1] == self._mark].ravel())
        return self.sensitivities.dw[cells]

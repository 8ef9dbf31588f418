"""One run's workspace, and the ways to start the solver in it: from time 0, after a switch, or a step back."""

from __future__ import annotations

import math

import numpy as np

from crnlang.ir import Floats, Network
from crnlang.ir.slopes import Directions
from crnlang.numeric.agenda import SAME_TIME, Agenda
from crnlang.numeric.pace import Pace
from crnlang.numeric.program import derivative
from crnlang.numeric.sharing import shared
from crnlang.solver import stepping, sundials, tolerances
from crnlang.solver.cvode import Cvode
from crnlang.solver.sensitivity import AgendaWithTangents, Sensitivities
from crnlang.solver.system import System
from crnlang.solver.workspace import COUNTERS


class Course:
    def __init__(
        self, network: Network, horizon: float, rtol: float, atol: float, directions: Directions | None
    ) -> None:
        """An `atol` of 0 leaves the absolute tolerances to the solver."""
        self.network, self._horizon, self._tolerances, self._directions = network, horizon, (rtol, atol), directions
        self.system = shared(network, System, np.count_nonzero(directions.starts, axis=1) > 0 if directions else None)
        self.n = len(self.system.moving)
        self.times = np.zeros(0)  # that are being recorded
        self.may_pass_on = True  # whether later runs may have the workspace
        self.use(self.system.take(len(directions.names) if directions else 0), dict.fromkeys(COUNTERS, 0))
        self.start(tolerances.DEPTHS[0])

    def use(self, solver: Cvode, counters: dict[str, int]) -> None:
        self.solver, self.status = solver, solver.status
        solver.set_tolerances(*self._tolerances)
        for name, count in counters.items():
            setattr(self.status, name, count)

    def counters(self) -> dict[str, int]:
        return {name: getattr(self.status, name) for name in COUNTERS}

    def start(self, depth: float) -> None:
        """From time 0."""
        status, w, formulas = self.status, self.solver.w, self.system.formulas
        status.row = status.has_unresolved = status.relaxed_until_step = status.long_steps = 0
        status.depth, status.probed_at_time, status.weighed_at, status.largest = depth, 0, 0, 0
        if not status.atol:
            scales = self.solver.scales
            scales.peaks[:] = scales.noise[:] = scales.ages[:] = 0
            status.floor = tolerances.FLOOR * min(float(self.network.x0.max(initial=0)) or 1, 1)
        formulas.bind(self.network, w)
        w[formulas.cells.time] = 0
        formulas.refresh(w)
        self.pace = Pace(self.network, formulas, w)
        self._sensitivities: Sensitivities | None = None
        self._agenda: Agenda | None = None
        if self._directions:
            self._sensitivities = Sensitivities(self.system.lowered, self.solver)
            self._sensitivities.start(self.network, self._directions)
        if formulas.events and self._sensitivities:
            self._agenda = AgendaWithTangents(self._sensitivities, formulas, w, self._horizon)
        elif formulas.events:
            self._agenda = Agenda(formulas, w, self._horizon, formulas.refresh)
        self._go_on(0.0)

    def resume(self, t: float, y: Floats) -> None:
        """From one of the solver's own vectors, which may be a little below a species' lowest value."""
        w, n = self.solver.w, self.n
        np.maximum(y[:n], self.lowest, out=w[:n])
        w[3 * n] = t
        if self._sensitivities:
            self._sensitivities.take(y)
            self._sensitivities.cross_switches()
        self.system.formulas.refresh(w)
        self._go_on(t)

    def step_back(self) -> None:
        """From where the last step began."""
        t = self.status.origin + self.status.offset_before
        self.status.row = min(self.status.row, int(np.searchsorted(self.times, t, "right")))
        self.resume(t, self.solver.states.before)

    @property
    def lowest(self) -> Floats:
        return self.solver.w[2 * self.n : 3 * self.n]

    def rates(self, t: float, x: Floats) -> Floats:
        program, rates = self.system.lowered.program, np.empty(self.n)
        derivative(program, program.tape, self.solver.w, t, x, rates)
        return rates

    def _go_on(self, t: float) -> None:
        """From the cells, once any events have run."""
        next_event = math.inf
        if self._agenda:
            self._agenda.fire(t)
            next_event = self._agenda.next_time
        if self._sensitivities:
            self._sensitivities.give()
        self.system.lowered.add_invariants(self.solver.w)
        is_final = next_event > self._horizon * (1 + SAME_TIME)
        if stepping.restart(self.solver.run, t, min(next_event, self._horizon), is_final) == stepping.FAILED:
            raise sundials.library().refusal("CVodeReInit", self.status.detail)

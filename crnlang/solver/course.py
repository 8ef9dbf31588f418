"""One run's workspace, and the ways to start the solver in it: from time 0, after a switch, or a step back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from crnlang.ir import Floats, Network
from crnlang.ir.slopes import Directions
from crnlang.numeric.agenda import SAME_TIME, Agenda
from crnlang.numeric.pace import Pace
from crnlang.numeric.sharing import shared
from crnlang.solver import stepping, sundials, tolerances
from crnlang.solver.cvode import Cvode
from crnlang.solver.sensitivity import AgendaWithTangents, Sensitivities
from crnlang.solver.system import System
from crnlang.solver.workspace import COUNTERS

_NO_TIMES = np.zeros(0)
_read_counters = attrgetter(*COUNTERS)


class OutOfStep(Exception):
    """The networks in the lanes differ in their programs, or in when they switch or have events.

    Every lane would restart for each of the others, so they are quicker alone.
    """


class Course:
    """Several networks of one structure can go in step, one in each of the solver's lanes."""

    def __init__(
        self, networks: Sequence[Network], horizon: float, rtol: float, atol: float, directions: Directions | None
    ) -> None:
        """An `atol` of 0 leaves the absolute tolerances to the solver."""
        self.network, self._networks = networks[0], networks
        self._horizon, self._tolerances, self._directions = horizon, (rtol, atol), directions
        self.system = shared(
            self.network, System, np.count_nonzero(directions.starts, axis=1) > 0 if directions else None
        )
        if len(networks) > 1 and any(shared(one, System) is not self.system for one in networks):
            raise OutOfStep
        self.times = _NO_TIMES  # that are being recorded
        self.may_pass_on = True  # whether later runs may have the workspace
        self.use(self.system.take(len(directions.names) if directions else 0, len(networks)))
        self.status.steps = self.status.evaluations = self.status.factorings = self.status.unfinished_solves = 0
        self.start(tolerances.DEPTHS[0])

    def use(self, solver: Cvode) -> None:
        self.solver, self.status, self.n = solver, solver.status, solver.status.n
        solver.set_tolerances(*self._tolerances)

    def counters(self) -> dict[str, int]:
        return dict(zip(COUNTERS, _read_counters(self.status)))

    def start(self, depth: float) -> None:
        """From time 0."""
        status, rows, formulas = self.status, self.solver.rows, self.system.formulas
        status.row = status.has_unresolved = status.relaxed_until_step = status.long_steps = 0
        status.depth, status.probed_at_time, status.weighed_at, status.largest = depth, 0, 0, 0
        if not status.atol:
            self.solver.forget_scales()
            status.floor = tolerances.FLOOR * min(1, *(one.x0.max(initial=0) or 1 for one in self._networks))
        for network, w in zip(self._networks, rows):
            formulas.bind(network, w)
            formulas.refresh(w)
        self.pace = Pace(self.network, formulas, rows[0])
        self._sensitivities: Sensitivities | None = None
        self.agendas: Sequence[Agenda] = ()
        if self._directions:
            self._sensitivities = Sensitivities(self.system.lowered, self.solver)
            self._sensitivities.start(self.network, self._directions)
        if formulas.events and self._sensitivities:
            self.agendas = [AgendaWithTangents(self._sensitivities, formulas, rows[0], self._horizon)]
        elif formulas.events:
            self.agendas = [Agenda(formulas, w, self._horizon, formulas.refresh) for w in rows]
        self._go_on(0.0)

    def resume(self, t: float, y: Floats) -> None:
        """From one of the solver's own vectors, which may be a little below a species' lowest value."""
        solver, n = self.solver, self.n
        np.maximum(y[:n], self.lowest, out=solver.w[:n])
        solver.w[3 * n : 3 * n + solver.lanes] = t
        solver.lanes_to_rows()
        if self._sensitivities:
            self._sensitivities.take(y)
            self._sensitivities.cross_switches()
        for w in solver.rows:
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

    def _go_on(self, t: float) -> None:
        """From the cells, once any events have run."""
        solver, next_event = self.solver, math.inf
        for agenda in self.agendas:
            agenda.fire(t)
            if agenda is not self.agendas[0] and agenda.next_time != next_event:
                raise OutOfStep
            next_event = agenda.next_time
        if self._sensitivities:
            self._sensitivities.give()
        for w in solver.rows:
            self.system.lowered.add_invariants(w)
        solver.rows_to_lanes()
        stop, is_final = min(next_event, self._horizon), next_event > self._horizon * (1 + SAME_TIME)
        if stepping.restart(solver.run, solver.table, t, stop, is_final) == stepping.FAILED:
            raise sundials.library().refusal("CVodeReInit", self.status.detail)

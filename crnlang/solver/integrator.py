"""One ODE run: it drives the compiled loop, and deals with each reason for which that returns."""

from __future__ import annotations

import math
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_int, c_int64
from functools import partial

import numpy as np

from crnlang.arguments import require_tolerances
from crnlang.diagnostics import warn
from crnlang.interrupts import interruptibly
from crnlang.ir import Floats, Ints, Network
from crnlang.ir.slopes import Directions
from crnlang.numeric.agenda import SAME_TIME, Agenda
from crnlang.numeric.formulas import Readout
from crnlang.numeric.ordering import analyse
from crnlang.numeric.pace import Pace
from crnlang.numeric.program import derivative
from crnlang.numeric.sharing import shared
from crnlang.numeric.tangents import room_for
from crnlang.solver import callbacks, failures, stepping, sundials, tolerances
from crnlang.solver.cvode import Cvode
from crnlang.solver.sensitivity import AgendaWithTangents, Sensitivities
from crnlang.solver.system import System
from crnlang.solver.workspace import COUNTERS

MAX_STEPS = 20_000_000  # between two switches or events

_STALLED_STEPS = 50_000  # in which time has not moved at all
_MOST_EXACT_WORK = 200_000_000  # multiplications for one factoring, where GMRES has proved not to be enough
_RELAXATIONS = (0.0, 1e-18, 1e-9, 1.0)  # after each failure in a row: the least atol, as a share of the largest
_RELAXED_STEPS = 50
_MOST_OVERSHOOTS = 100
_HEAVY = 200_000  # entries of a matrix whose factoring may take long enough to keep Ctrl-C waiting
_NO_PARAMS = np.zeros(0, np.intp)


class Integrator:
    """Use it in a `with` block. `record` and `state` move on in time, as far as `horizon`."""

    def __init__(
        self,
        network: Network,
        horizon: float,
        rtol: float = 1e-6,
        atol: float | None = None,
        progress: Callable[[float], None] | None = None,
        directions: Directions | None = None,
    ) -> None:
        """With `directions`, the sensitivities along them are followed too."""
        require_tolerances(rtol, atol)
        self.network, self._horizon, self._progress = network, horizon, progress
        self._directions = directions
        self._system = shared(network, System, np.count_nonzero(directions.starts, axis=1) > 0 if directions else None)
        self._rtol, self._atol, self._depths = rtol, atol or 0.0, iter(tolerances.DEPTHS)
        self._longest_step, self._n = math.inf, len(self._system.moving)
        self._use(self._system.take(len(directions.names) if directions else 0), [0] * len(COUNTERS))
        self._is_own_solver = False  # one that later runs must not inherit
        self._start(next(self._depths))

    def __enter__(self) -> Integrator:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # After Ctrl-C a kernel may still be at work in it.
        if not self._is_own_solver and (kind is None or issubclass(kind, Exception)):
            self._system.idle[self._solver.directions].append(self._solver)

    def record(self, times: Floats, species: Ints, params: Ints = _NO_PARAMS) -> tuple[Floats, ...]:
        """The values of these species and of these params, with a row for each time, and then any slopes of both."""
        readout = Readout(self._system.formulas, species, params)
        cells, count = readout.cells, self._solver.directions
        if count:
            tangents = len(self._solver.w) + cells[:, None] * room_for(count, 0) + np.arange(count)
            cells = np.concatenate([cells, tangents.ravel()], dtype=np.int32)
        out, size = np.empty((len(times), len(cells))), len(self._system.pattern.columns) * (1 + count // 4)
        # Control returns to Python about ten times a second, for progress and for Ctrl-C.
        most_steps = max(1, min(5000, 20_000_000 // max(size, 1)))
        self._times, self._status.row = times, 0
        while True:
            arguments = self._solver.run, times, cells, out, most_steps
            if size > _HEAVY:
                outcome = interruptibly(partial(stepping.advance, *arguments), keeping=self._solver)
            else:
                outcome = stepping.advance(*arguments)
            if outcome == stepping.DONE:
                break
            _HANDLERS[outcome](self)
        if self._progress:
            self._progress(times[-1])
        if not count:
            return readout.values(out)
        values, slopes = np.split(out, [len(readout.cells)], axis=1)
        return *readout.values(values), *readout.slopes(values, slopes.reshape(len(times), -1, count))

    def state(self, t: float, species: Ints | None = None) -> Floats:
        """The values of these species, or of all, at this time."""
        return self.record(np.array([t]), np.arange(self.network.n_species) if species is None else species)[0][0]

    def counters(self) -> dict[str, int]:
        return {name: getattr(self._status, name) for name in COUNTERS}

    def resolution(self) -> Floats:
        """For each species, the absolute tolerance that its own scale calls for."""
        scales = np.ones(self.network.n_species)
        scales[self._system.moving] = np.clip(self._solver.scales.peaks, self._status.floor, 1)
        return np.full(len(scales), self._atol) if self._atol else tolerances.SHARE * self._rtol * scales

    def could_grow_back(self, duration: float) -> bool:
        """Whether species that have all but vanished would grow again, within this time, from the present state."""
        if not self._status.prober:
            return False
        scales, y = self._solver.scales, self._solver.states.y[: self._n]
        kept = scales.atols.copy(), scales.ages.copy()
        scales.atols[:] = self.resolution()[self._system.moving]
        scales.ages[(np.abs(y) < tolerances.RESOLVED * scales.atols) & ((y != 0) | (scales.ages > 0))] = duration
        verdict = CFUNCTYPE(c_int, c_int64)(self._status.prober)(self._solver.run)
        scales.atols[:], scales.ages[:] = kept
        return verdict == tolerances.GROWS_BACK

    def _use(self, solver: Cvode, counts: list[int]) -> None:
        self._solver, self._status = solver, solver.status
        solver.status.rtol, solver.status.atol = self._rtol, self._atol
        solver.status.prober = 0 if self._atol else callbacks.prober()
        for name, count in zip(COUNTERS, counts):
            setattr(solver.status, name, count)

    def _start(self, depth: float) -> None:
        """From time 0."""
        status, w, formulas = self._status, self._solver.w, self._system.formulas
        status.row = status.n_unresolved = status.relaxed_until_step = status.long_steps = 0
        status.depth, status.probed_at_time, status.weighed_at, status.largest = depth, 0, 0, 0
        if not self._atol:
            scales = self._solver.scales
            scales.peaks[:] = scales.noise[:] = scales.ages[:] = 0
            status.floor = tolerances.FLOOR * min(float(self.network.x0.max(initial=0)) or 1, 1)
        self._overshoots = self._failures = 0
        self._failed_at, self._pace = -math.inf, Pace(self.network, formulas, w)
        formulas.bind(self.network, w)
        w[formulas.cells.time] = 0
        formulas.refresh(w)
        self._sensitivities = self._directions and Sensitivities(self._system.lowered, self._solver)
        kind = AgendaWithTangents if self._sensitivities else Agenda
        self._agenda = kind(formulas, w, self._horizon, formulas.refresh) if formulas.events else None
        if self._sensitivities and self._directions:
            self._sensitivities.start(self.network, self._directions)
            if isinstance(self._agenda, AgendaWithTangents):
                self._agenda.sensitivities = self._sensitivities
        self._go_on(0.0)

    def _resume(self, t: float, y: Floats) -> None:
        """From a state of the solver's own, which may be a little below a species' lowest value."""
        w, n = self._solver.w, self._n
        np.maximum(y[:n], w[2 * n : 3 * n], out=w[:n])
        w[3 * n] = t
        if self._sensitivities:
            self._sensitivities.take(y)
            self._sensitivities.cross_switches()
        self._system.formulas.refresh(w)
        self._go_on(t)

    def _go_on(self, t: float) -> None:
        """From the cells, once any events have run."""
        next_event = math.inf
        if self._agenda:
            self._agenda.fire(t)
            next_event = self._agenda.next_time
        if self._sensitivities:
            self._sensitivities.give()
        self._moved_at = t, self._status.steps
        is_final = next_event > self._horizon * (1 + SAME_TIME)
        if stepping.restart(self._solver.run, t, min(next_event, self._horizon), is_final) == stepping.FAILED:
            self._give_up(self._status.detail)

    def _step_back(self) -> None:
        """Starts again where the last step began."""
        t = self._status.origin + self._status.offset_before
        self._status.row = min(self._status.row, int(np.searchsorted(self._times, t, "right")))
        self._resume(t, self._solver.states.before)

    def _on_pause(self) -> None:
        status = self._status
        t, moved_at_step = self._moved_at
        if status.time > t:
            self._moved_at = status.time, status.steps
        elif status.steps - moved_at_step > _STALLED_STEPS:
            self._give_up(sundials.TOO_MUCH_WORK)
        if status.steps - status.restarted_at_step > MAX_STEPS:
            self._give_up(sundials.TOO_MUCH_WORK)
        if self._progress:
            self._progress(status.time)

    def _on_switch(self) -> None:
        """Also at the time of an event."""
        status, t = self._status, self._status.time
        self._pace.count(t, self._times[-1], status.detail if status.pending == stepping.SWITCH else None)
        if self._progress and self._pace.switches % 100 == 0:
            self._progress(t)
        self._resume(t, self._solver.states.y)

    def _on_negative(self) -> None:
        """A species whose rate is negative even at 0 truly goes below it. Any other was taken there by an error."""
        status, w, y = self._status, self._solver.w, self._solver.states.sample
        x, lowest = y[: self._n], w[2 * self._n : 3 * self._n]
        is_crossing = (x < lowest) & (self._rates(status.time, np.maximum(x, lowest)) < 0)
        lowest[is_crossing] = -math.inf
        self._overshoots += not is_crossing.any()
        if self._overshoots == _MOST_OVERSHOOTS and status.prober and (depth := next(self._depths, None)):
            self._start(depth)  # the species rests below its tolerance, under a law that is steep there
        elif is_crossing.any() or status.offset_before:
            self._step_back()
        else:
            self._resume(status.time, y)

    def _on_coarse(self) -> None:
        if depth := next(self._depths, None):
            self._start(depth)

    def _on_unstable(self) -> None:
        if depth := next(self._depths, None):
            return self._start(depth)
        status, y = self._status, self._solver.states.y
        name, status.prober = failures.name_at(self.network, self._system, status.detail), 0
        message = f"`{name}` has fallen below {tolerances.SMALLEST:g}, where floats end, and is taken to be extinct"
        warn(message, self.network.name, "in exact arithmetic it might grow back", stacklevel=4)
        self._resume(status.time, np.where(np.abs(y) < tolerances.RESOLVED**2 * tolerances.SMALLEST, 0, y))

    def _on_unfinished_solve(self) -> None:
        """CVODE accepts solves that GMRES left unfinished, and totals then drift. So the run is made again with exact
        factors if they are affordable, and otherwise that step is, with shorter steps from then on."""
        if not self._is_own_solver:
            self._is_own_solver = True
            if (pattern := analyse(self._system.lowered, _MOST_EXACT_WORK)).exact:
                depth = self._status.depth
                self._use(Cvode(self._system.lowered, pattern, self._solver.directions), list(self.counters().values()))
                return self._start(depth)
        self._longest_step = min(self._status.offset - self._status.offset_before, self._longest_step) / 2
        self._solver.limit_steps(self._longest_step)
        self._step_back()

    def _on_failure(self) -> None:
        """A fresh start counts time from 0 again, which allows shorter steps. Next, a tolerance far below any scale
        that the network has shown gives way for a few steps."""
        status = self._status
        self._failures = self._failures + 1 if status.time <= self._failed_at * (1 + 1e-6) else 0
        if self._failures == len(_RELAXATIONS):
            self._give_up(status.detail)
        largest = tolerances.SHARE * self._rtol * status.floor / tolerances.FLOOR
        status.least, status.relaxed_until_step = _RELAXATIONS[self._failures] * largest, status.steps + _RELAXED_STEPS
        self._failed_at = status.time
        self._resume(status.time, self._solver.states.before)

    def _give_up(self, code: int) -> None:
        t, y = self._status.time, self._solver.states.before[: self._n]
        failures.require_finite(self.network, self._system, y, "the value", t)
        if not self._status.offset and not (t and self._failures):
            failures.require_finite(self.network, self._system, self._rates(t, y), "the rate of change", t)
        raise failures.solver_failure(self.network, self._system, code, t, y)

    def _rates(self, t: float, y: Floats) -> Floats:
        program, rates = self._system.lowered.program, np.empty(len(y))
        derivative(program, program.tape, self._solver.w, t, y, rates)
        return rates


_HANDLERS: dict[int, Callable[[Integrator], None]] = {
    stepping.UNDER_WAY: Integrator._on_pause,
    stepping.SWITCH: Integrator._on_switch,
    stepping.STOP: Integrator._on_switch,
    stepping.NEGATIVE: Integrator._on_negative,
    stepping.COARSE: Integrator._on_coarse,
    stepping.UNSTABLE: Integrator._on_unstable,
    stepping.UNFINISHED: Integrator._on_unfinished_solve,
    stepping.FAILED: Integrator._on_failure,
}

"""One ODE run: it drives the compiled loop, and hands on each reason for which that returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, c_int, c_int64
from functools import partial

import numpy as np

from crnlang.arguments import require_tolerances
from crnlang.interrupts import interruptibly
from crnlang.ir import Bools, Floats, Ints, Network
from crnlang.ir.slopes import Directions
from crnlang.numeric.elimination import Elimination
from crnlang.numeric.formulas import Readout
from crnlang.numeric.sharing import shared
from crnlang.numeric.tangents import room_for
from crnlang.numeric.types import I32
from crnlang.solver import stepping, tolerances
from crnlang.solver.course import Course, OutOfStep
from crnlang.solver.recovery import Recovery
from crnlang.solver.system import System
from crnlang.vectors import LANES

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
        self.network, self._progress = network, progress
        self._course = Course([network], horizon, rtol, atol or 0.0, directions)
        self._recovery = Recovery(self._course)

    def __enter__(self) -> Integrator:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        course = self._course
        # After Ctrl-C a kernel may still be at work in it.
        if course.may_pass_on and (kind is None or issubclass(kind, Exception)):
            course.system.give_back(course.solver)

    def record(self, times: Floats, species: Ints, params: Ints = _NO_PARAMS) -> tuple[Floats, ...]:
        """The values of these species and of these params, with a row for each time, and then any slopes of both."""
        solver, readout = self._course.solver, Readout(self._course.system.formulas, species, params)
        if not (count := solver.directions):
            return readout.values(self._rows(times, readout.cells))
        tangents = len(solver.w) + readout.cells[:, None] * room_for(count, 1) + np.arange(count)
        rows = self._rows(times, np.concatenate([readout.cells, tangents.ravel()], dtype=np.int32))
        values, slopes = np.split(rows, [len(readout.cells)], axis=1)
        return *readout.values(values), *readout.slopes(values, slopes.reshape(len(times), -1, count))

    def state(self, t: float, species: Ints | None = None) -> Floats:
        """The values of these species, or of all, at this time."""
        return self.record(np.array([t]), np.arange(self.network.n_species) if species is None else species)[0][0]

    def counters(self) -> dict[str, int]:
        return self._course.counters()

    def event_times(self) -> list[float]:
        return [t for agenda in self._course.agendas for t in agenda.fired_at]

    def resolution(self) -> Floats:
        """For each species, the absolute tolerance that its own scale calls for."""
        course, status, scales = self._course, self._course.status, np.ones(self.network.n_species)
        scales[course.system.moving] = np.clip(course.solver.scales.peaks, status.floor, 1)
        return np.full(len(scales), status.atol) if status.atol else tolerances.SHARE * status.rtol * scales

    def could_grow_back(self, duration: float, has_risen: Bools) -> bool:
        """Whether species that have all but vanished are on their way back, or would be within this time.

        `has_risen` marks the species that did so lately. Of an unresolved one, that says nothing.
        """
        course = self._course
        if not course.status.prober:
            return False
        scales, x = course.solver.scales, course.solver.states.y[: course.n]
        is_resolved = np.abs(x) >= tolerances.RESOLVED * scales.atols
        if (has_risen[course.system.moving] & is_resolved).any():
            return True
        ages = scales.ages.copy()
        scales.ages[:] = duration * (~is_resolved & ((x != 0) | (ages > 0)))
        verdict = CFUNCTYPE(c_int, c_int64)(course.status.prober)(course.solver.run)
        scales.ages[:] = ages
        return verdict == tolerances.GROWS_BACK

    def _rows(self, times: Floats, cells: I32) -> Floats:
        course, out = self._course, np.empty((len(times), len(cells)))
        size = course.solver.work
        # Control returns to Python about ten times a second, for progress and for Ctrl-C.
        most_steps = max(1, min(5000, 20_000_000 // max(size, 1)))
        course.times, course.status.row, outcome = times, 0, stepping.UNDER_WAY
        while outcome != stepping.DONE:
            arguments = course.solver.run, times, cells, out, most_steps
            if size > _HEAVY:
                outcome = interruptibly(partial(stepping.advance, *arguments), keeping=course.solver)
            else:
                outcome = stepping.advance(*arguments)
            if outcome == stepping.OUT_OF_STEP:
                raise OutOfStep
            if outcome in _REMEDIES:
                _REMEDIES[outcome](self._recovery)
            elif outcome != stepping.DONE:
                status = course.status
                course.pace.count(status.time, times[-1], status.detail if outcome == stepping.SWITCH else None)
                course.resume(status.time, course.solver.states.y)
            if self._progress and (outcome in (stepping.UNDER_WAY, stepping.DONE) or course.pace.switches % 100 == 99):
                self._progress(min(course.status.time, times[-1]))
        return out


class Lockstep(Integrator):
    """Runs up to `LANES` networks that differ only in their values with the same steps, for little more than one costs.

    Each is held to the tolerances as it would be alone. An error, or `OutOfStep`, says nothing of any one of them.
    """

    def __init__(self, networks: Sequence[Network], horizon: float, rtol: float, atol: float | None) -> None:
        require_tolerances(rtol, atol)
        self.network, self._progress, self._count = networks[0], None, len(networks)
        filled = [*networks, *[networks[-1]] * (LANES - len(networks))]
        self._course = Course(filled, horizon, rtol, atol or 0.0, None)
        self._recovery = Recovery(self._course)

    @staticmethod
    def suits(network: Network) -> bool:
        """Whether it is small enough."""
        return isinstance(shared(network, System).plan, Elimination)

    def record(self, times: Floats, species: Ints, params: Ints = _NO_PARAMS) -> tuple[Floats, ...]:
        """The networks are the first axis."""
        readout = Readout(self._course.system.formulas, species, params)
        cells = np.add.outer(np.arange(self._count, dtype=np.int32), LANES * readout.cells)
        return readout.values(self._rows(times, cells.ravel()).reshape(len(times), *cells.shape).swapaxes(0, 1))


_REMEDIES: dict[int, Callable[[Recovery], object]] = {
    stepping.UNDER_WAY: Recovery.check_progress,
    stepping.NEGATIVE: Recovery.from_negative_value,
    stepping.COARSE: Recovery.deepen,
    stepping.UNSTABLE: Recovery.from_regrowth,
    stepping.UNFINISHED: Recovery.from_unfinished_solve,
    stepping.FAILED: Recovery.from_failure,
}

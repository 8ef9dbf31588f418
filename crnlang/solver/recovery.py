"""What to do when a step cannot be trusted, and what to say when nothing helps."""

from __future__ import annotations

import math

import numpy as np

from crnlang.diagnostics import CrnError, warn
from crnlang.numeric.ordering import analyse
from crnlang.solver import sundials, tolerances
from crnlang.solver.course import Course
from crnlang.solver.cvode import Cvode
from crnlang.solver.workspace import COUNTERS

MAX_STEPS = 20_000_000  # between two switches or events

_STALLED_STEPS = 50_000  # in which time has not moved at all
_MOST_OVERSHOOTS = 100
_MOST_EXACT_WORK = 200_000_000  # multiplications for one factoring, where GMRES has proved not to be enough
_RELAXATIONS = (0.0, 1e-18, 1e-9, 1.0)  # after each failure in a row: the least atol, as a share of the largest
_RELAXED_STEPS = 50
_REASONS = {
    sundials.TOO_MUCH_WORK: "its steps became too short to get anywhere",
    sundials.TOO_MUCH_ACCURACY: "the tolerances ask for more digits than there are",
}


class Recovery:
    def __init__(self, course: Course) -> None:
        self._course = course
        self._overshoots = self._failures = self._moved_at_step = 0
        self._failed_at, self._moved_to, self._longest_step = -math.inf, 0.0, math.inf

    def check_progress(self) -> None:
        status = self._course.status
        if status.time != self._moved_to:
            self._moved_to, self._moved_at_step = status.time, status.steps
        if status.steps - self._moved_at_step > _STALLED_STEPS or status.steps - status.restarted_at_step > MAX_STEPS:
            raise self._failure(sundials.TOO_MUCH_WORK)

    def deepen(self) -> bool:
        """Starts again with smaller absolute tolerances, if they are ours to choose and there are any."""
        status = self._course.status
        depths = [depth for depth in tolerances.DEPTHS if depth < status.depth and status.prober]
        if depths:
            self._overshoots = self._failures = 0
            self._failed_at = -math.inf
            self._course.start(depths[0])
        return bool(depths)

    def from_regrowth(self) -> None:
        if self.deepen():
            return
        course, status, y = self._course, self._course.status, self._course.solver.states.y
        name, status.prober = self._name(status.detail), 0
        message = f"`{name}` has fallen below {tolerances.SMALLEST:g}, where floats end, and is taken to be extinct"
        warn(message, course.network.name, "in exact arithmetic it might grow back", stacklevel=4)
        course.resume(status.time, np.where(np.abs(y) < tolerances.RESOLVED * tolerances.SMALLEST, 0, y))

    def from_negative_value(self) -> None:
        """A species whose rate is negative even at 0 truly goes below it. Any other was taken there by an error."""
        course, status, y = self._course, self._course.status, self._course.solver.states.sample
        x, lowest = y[: course.n], course.lowest
        is_crossing = (x < lowest) & (course.solver.rates(status.time, np.maximum(x, lowest)) < 0)
        lowest[is_crossing] = -math.inf
        self._overshoots += not is_crossing.any()
        # So many show a species that rests below its tolerance, under a law that is steep there.
        if self._overshoots == _MOST_OVERSHOOTS and self.deepen():
            return
        if is_crossing.any() or status.offset_before:
            course.step_back()
        else:
            course.resume(status.time, y)

    def from_unfinished_solve(self) -> None:
        """CVODE accepts solves that GMRES left unfinished, and totals then drift. So the run is made again with exact
        factors if they are affordable, and otherwise that step is, with shorter steps from then on."""
        course, status, lowered = self._course, self._course.status, self._course.system.lowered
        if course.may_pass_on:
            course.may_pass_on = False
            if (pattern := analyse(lowered, _MOST_EXACT_WORK)).exact:
                course.use(Cvode(lowered, pattern, course.solver.directions))
                for name in COUNTERS:
                    setattr(course.status, name, getattr(status, name))
                return course.start(status.depth)
        self._longest_step = min(status.offset - status.offset_before, self._longest_step) / 2
        course.solver.limit_steps(self._longest_step)
        course.step_back()

    def from_failure(self) -> None:
        """A fresh start counts time from 0 again, which allows shorter steps. Next, a tolerance far below any scale
        that the network has shown gives way for a few steps."""
        status = self._course.status
        self._failures = self._failures + 1 if status.time <= self._failed_at * (1 + 1e-6) else 0
        if self._failures == len(_RELAXATIONS):
            raise self._failure(status.detail)
        largest = tolerances.SHARE * status.rtol * status.floor / tolerances.FLOOR
        status.least, status.relaxed_until_step = _RELAXATIONS[self._failures] * largest, status.steps + _RELAXED_STEPS
        self._failed_at = status.time
        self._course.step_back()

    def _failure(self, code: int) -> CrnError:
        course, t = self._course, self._course.status.time
        x = course.solver.states.before[: course.n]
        for what, values in (("the value", x), ("the rate of change", course.solver.rates(t, x))):
            if not np.isfinite(values).all():
                place = int(np.argmin(np.isfinite(values)))
                message = f"{what} of `{self._name(place)}` is {values[place]} at t = {t:g}"
                hint = "look for a division by zero, a root or logarithm of a negative number, or growth without bound"
                return CrnError(message, course.network.name, hint)
        largest = int(np.argmax(np.abs(x)))
        reason = _REASONS.get(code, "it could not keep the error within the tolerances")
        hint = f"the largest value was {self._name(largest)} = {x[largest]:.3g}"
        hint += "; the solution may grow without bound, or a rate may be undefined"
        return CrnError(f"the solver failed at t = {t:g}: {reason}", course.network.name, hint)

    def _name(self, place: int) -> str:
        return self._course.network.species_name(int(self._course.system.moving[place // self._course.solver.lanes]))

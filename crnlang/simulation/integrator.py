"""Follows a network's trajectory through time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from crnlang.arguments import require_tolerances
from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Ints, Kind, Network
from crnlang.ir.batches import changed_species
from crnlang.ir.usage import Usage
from crnlang.numeric.newton import Newton
from crnlang.numeric.ordering import analyse
from crnlang.numeric.products import add_products
from crnlang.numeric.program import Lowered, Program, derivative, lower
from crnlang.simulation import sundials
from crnlang.simulation.cvode import Cvode
from crnlang.simulation.switches import jumps
from crnlang.transform import fold_constants

DEFAULT_RTOL = 1e-6
MAX_STEPS = 20_000_000

_MOST_EXACT_WORK = 200_000_000  # multiplications for one factoring, where GMRES has proved not to be enough


@dataclass(frozen=True)
class _System:
    """What every run of one network needs."""

    moving: Ints
    lowered: Lowered
    matrix: Newton
    usage: Usage  # of the whole rate laws

    @property
    def program(self) -> Program:
        return self.lowered.program


# A run takes its network's system out of here and puts it back, since the system holds the run's working memory.
_idle_systems: WeakKeyDictionary[Network, _System] = WeakKeyDictionary()


def _prepare(network: Network) -> _System | None:
    """None if nothing can change."""
    folded = fold_constants(network, network.constant | (~changed_species(network) & (network.x0 == 0)))
    moving = changed_species(folded)
    if not moving.any():
        return None
    lowered = lower(folded, moving, integrating=True)
    program = lowered.program
    program.w[: moving.sum()] = network.x0[moving]
    add_products(lowered.invariants, program.w, program.w)
    usage = Usage(network, [block.rate for block in folded.blocks if not block.mass_action])
    return _System(np.flatnonzero(moving), lowered, analyse(lowered), usage)


class Integrator:
    """Use it in a `with` block. `advance` moves on in time, as far as `horizon`, and `state` reads the species."""

    def __init__(
        self,
        network: Network,
        horizon: float,
        rtol: float = DEFAULT_RTOL,
        atol: float | None = None,
        progress: Callable[[float], None] | None = None,
        resolution: int = 100,
    ) -> None:
        """Where rates read `time`, no step is longer than `horizon / resolution`, so that none skips a pulse."""
        require_tolerances(rtol, atol)
        self.network, self.t = network, 0.0
        self._progress = progress
        self._system = system = _idle_systems.pop(network, None) or _prepare(network)
        if system is None:
            return
        y0 = network.x0[system.moving]
        slope = self._derivative(y0)
        self._check_finite(slope, "the rate of change")
        self.atol = atol or 1e-3 * rtol * _smallest_scale(y0, slope * horizon)
        self._rtol, self._longest_step = rtol, horizon / resolution if system.usage.time else 0.0
        self._stops = [horizon, *reversed(jumps(network, system.usage, horizon) if system.usage.time else [])]
        self._floor = -10 * self.atol * math.sqrt(len(y0)) if system.program.clips else -math.inf
        self._may_factor_exactly = True
        self._is_constrained = False
        self._last_good, self._steps = y0, 0
        self._earlier: Counter[str] = Counter()
        self._start(0.0, system.matrix)

    def _start(self, t: float, matrix: Newton) -> None:
        """A new solver, from the last good state."""
        assert self._system
        self._matrix = matrix
        self._solver = solver = Cvode(self._system.program, matrix, t, self._last_good, self._rtol, self.atol)
        # Control returns to Python about ten times a second, for progress and for Ctrl-C.
        self._steps_per_call = max(1, min(5000, 20_000_000 // len(matrix.entries)))
        solver.limit(self._steps_per_call, self._longest_step)
        solver.stop_at(self._stops[-1])
        if self._is_constrained:
            solver.forbid_negative()

    def _start_again(self, t: float, matrix: Newton) -> None:
        self._earlier.update(self._solver.counters())
        self._start(t, matrix)

    def __enter__(self) -> Integrator:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._system:
            _idle_systems[self.network] = self._system

    def advance(self, t: float) -> None:
        if self._system:
            while len(self._stops) > 1 and self._stops[-1] <= t:
                switch = self._stops.pop()
                self._reach(switch)
                self._last_good[:] = self._solver.y
                self._start_again(switch, self._matrix)
            self._reach(t)
        self.t = t
        if self._progress:
            self._progress(t)

    def record(self, times: Floats, slots: Ints, out: Floats) -> None:
        """Advances to each time in turn, and writes these species' values there to a row of `out`."""
        out[:] = self.network.x0[slots]
        if self._system is None:
            return self.advance(times[-1])
        moving = self._system.moving
        found = np.minimum(np.searchsorted(moving, slots), len(moving) - 1)
        places = np.flatnonzero(moving[found] == slots)
        sources = found[places]
        for row, t in zip(out, times.tolist()):
            self.advance(t)
            row[places] = self._solver.y[sources]
        if self._system.program.clips:
            np.maximum(out, 0, out=out)

    def state(self, slots: Ints | None = None) -> Floats:
        """The present values of these species, or of all."""
        slots = np.arange(self.network.n_species) if slots is None else slots
        out = np.empty((1, len(slots)))
        self.record(np.array([self.t]), slots, out)
        return out[0]

    def derivative(self) -> Floats:
        """dx/dt at the present state."""
        slope = np.zeros(self.network.n_species)
        if self._system:
            slope[self._system.moving] = self._derivative(self._solver.y)
        return slope

    def counters(self) -> dict[str, int]:
        return {name: n + self._earlier[name] for name, n in self._solver.counters().items()} if self._system else {}

    def _derivative(self, y: Floats) -> Floats:
        assert self._system
        slope = np.empty(len(y))
        derivative(self._system.program, self.t, y, slope)
        return slope

    def _reach(self, t: float) -> None:
        while t - self._solver.t > 1e-14 * t:
            solver = self._solver
            before, self._last_good[:] = solver.t, solver.y
            counts = None if self._matrix.exact else solver.counters()
            flag = solver.step_towards(t)
            is_under_way = flag == sundials.TOO_MUCH_WORK and solver.t > before and self._steps < MAX_STEPS
            has_failed, lowest = flag < 0 and not is_under_way, solver.y.min()
            if counts and solver.counters()["unfinished_solves"] > counts["unfinished_solves"] and solver.t > before:
                self._relieve_gmres(before, (solver.t - before) / max(1, solver.counters()["steps"] - counts["steps"]))
            elif self._floor > -math.inf and not self._is_constrained and (has_failed or not lowest >= self._floor):
                # The program alone keeps most networks positive, at no cost. CVODE's constraints slow every step.
                self._is_constrained = True
                np.maximum(self._last_good, 0, out=self._last_good)
                self._start_again(before, self._matrix)
            elif has_failed:
                raise self._failure(flag, before)
            elif not math.isfinite(lowest):
                self._check_finite(solver.y, "the value")
            elif is_under_way:
                self._steps += self._steps_per_call
                if self._progress:
                    self._progress(solver.t)

    def _relieve_gmres(self, t: float, step: float) -> None:
        """CVODE accepts solves that GMRES left unfinished, and totals then drift. So such a stretch is run again:
        with exact factors if they are affordable, and otherwise with shorter steps."""
        assert self._system
        matrix = analyse(self._system.lowered, _MOST_EXACT_WORK) if self._may_factor_exactly else self._matrix
        self._may_factor_exactly = False
        if not matrix.exact:
            self._longest_step = min(step, self._longest_step or math.inf) / 2
        self._start_again(t, matrix)

    def _check_finite(self, values: Floats, what: str) -> None:
        if not np.isfinite(values).all():
            place = int(np.argmin(np.isfinite(values)))
            message = f"{what} of `{self._name(place)}` is {values[place]} at t = {self.t:g}"
            raise CrnError(
                message, self.network.name, "look for a division by zero, or a root or logarithm of a negative number"
            )

    def _failure(self, flag: int, before: float) -> CrnError:
        y = self._last_good
        largest = int(np.argmax(np.abs(y)))
        reason = {
            -1: "its steps became too short to get anywhere",
            -2: "the tolerances ask for more digits than there are",
        }.get(flag, "it could not keep the error within the tolerances")
        hint = f"at t = {before:g} the largest value was {self._name(largest)} = {y[largest]:.3g}"
        hint += "; the solution may grow without bound, or a rate may be undefined or jump back and forth"
        return CrnError(f"the solver failed at t = {self._solver.t:g}: {reason}", self.network.name, hint)

    def _name(self, place: int) -> str:
        assert self._system
        slot = int(self._system.moving[place])
        return self.network.family_at(Kind.SPECIES, slot).name_of(slot)


def _smallest_scale(y0: Floats, drift: Floats) -> float:
    """The size of the smallest values that matter, at most 1, so that nanomolar networks are solved as well as any."""
    sizes = np.abs(y0 if y0.any() else drift)
    sizes = sizes[sizes > 0]
    return min(1.0, max(sizes.min(), 1e-12 * sizes.max())) if len(sizes) else 1.0

"""Follows a learner until it has converged, has stalled, or has reached a limit, and says honestly which.

A network can come to rest short of a Baum-Welch fixed point, so rest proves nothing. What counts is the *residual*:
the largest change that one classical step would make to the parameters.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import count, takewhile

import numpy as np

from crnlang.arrays import Floats
from crnlang.ir import Ints, Network

TOLERANCE = 1e-6
LONGEST_TIME = 1e12
MOST_ITERATIONS = 100_000

_AIM = TOLERANCE / 10  # a run with no limit goes some way below the tolerance
_EARLIEST_STALL = 100
# A working network takes about H³V units of time for a classical step. One that is this slow is driven by catalysts
# hardly above the solver's absolute tolerance, so its course is noise.
_FOR_EVER = 1e8
_CHECKS_PER_DECADE = 12
_FIRST_CHECK = 1e-3

States = Iterator[tuple[float, Floats]]  # a time or a number of iterations, and the parameters then
# Gives the parameters' log-likelihood, and the parameters after a classical step.
Step = Callable[[Floats], tuple[float, Floats]]


class Monitor:
    """Records and judges one run. `unit` is the least time in which rest can be told from a slow start."""

    def __init__(self, step: Step, unit: float = 1.0) -> None:
        self._step, self._unit = step, unit
        self.clock: list[float] = []
        self.parameters: list[Floats] = []
        self.log_likelihoods: list[float] = []
        self.residuals: list[float] = []
        self.stepped = np.zeros(0)  # the latest parameters after one classical step
        # Set by `step` at a model that concentrations cannot represent, which ends the run.
        self.is_out_of_range = False

    def follow(self, states: States, to_the_end: bool, report: Callable[[Monitor], None] | None = None) -> None:
        """Records each state until the run has converged or stalled or, with `to_the_end`, until there are no more."""
        for clock, parameters in states:
            log_likelihood, self.stepped = self._step(parameters)
            residual = float(np.abs(self.stepped - parameters).max()) if log_likelihood > -np.inf else np.inf
            # The clock comes last, so that whatever it counts is complete if the run is interrupted here.
            self.parameters.append(parameters)
            self.log_likelihoods.append(log_likelihood)
            self.residuals.append(residual)
            self.clock.append(clock)
            if report:
                report(self)
            if self.is_out_of_range or (not to_the_end and (residual < _AIM or self._has_stalled())):
                return

    @property
    def status(self) -> str:
        """`converged`, `stalled` or `stopped`, as of the latest state."""
        if self.is_out_of_range:
            return "stopped"
        if self.residuals[-1] < TOLERANCE:
            return "converged"
        is_still = self.clock[-1] >= 2 * self._unit and self._moved_less(min(TOLERANCE, 1e-3 * self.residuals[-1]), 2)
        return "stalled" if is_still or self._has_stalled() else "stopped"

    def _has_stalled(self) -> bool:
        """Whether, at its pace over the last nine tenths of the run, one classical step would take all but for ever."""
        units = self.clock[-1] / self._unit
        return units >= _EARLIEST_STALL and self._moved_less(self.residuals[-1] * units / _FOR_EVER, 10)

    def _moved_less(self, distance: float, factor: float) -> bool:
        """Whether the parameters have moved less than this while the clock grew by this factor."""
        first, latest = bisect_right(self.clock, self.clock[-1] / factor) - 1, self.parameters[-1]
        return all(np.abs(self.parameters[i] - latest).max() < distance for i in range(first, len(self.clock)))


def checks(end: float) -> list[float]:
    """Times that grow geometrically, since learning spans many scales of time."""
    times = (min(_FIRST_CHECK, end / 100) * 10 ** (k / _CHECKS_PER_DECADE) for k in count())
    return [*takewhile(lambda t: t < 0.99 * end, times), end]


def trajectory(
    network: Network,
    slots: Ints,
    until: float | None,
    rtol: float = 1e-6,
    atol: float | None = None,
    progress: Callable[[float], None] | None = None,
) -> States:
    """These species' values at each check."""
    from crnlang.solver import Integrator

    end = until or LONGEST_TIME
    yield 0.0, network.x0[slots]
    with Integrator(network, end, rtol, atol, progress) as integrator:
        for t in checks(end):
            yield t, integrator.state(t, slots)

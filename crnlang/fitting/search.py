"""A fit: local searches from many starts, and then the intervals around the best."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from crnlang.arguments import require_count, require_tolerances
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, CrnWarning, Diagnostic, warn
from crnlang.fitting.descent import Point, descend, point_at
from crnlang.fitting.intervals import Intervals, intervals
from crnlang.fitting.likelihood import Likelihood
from crnlang.fitting.predictions import Solving
from crnlang.fitting.problem import Problem
from crnlang.fitting.profiles import Profile, walk
from crnlang.fitting.result import SAME, Fit
from crnlang.simulation.parallel import parallel_map

_DRAWS, _TRIES = 30, 3  # for one start: values that are drawn, and the best of them that are tried with sensitivities
_ROUGH, _FINE = 3e-4, 1e-8  # gains in log-likelihood at which a search from a start ends, and the last search
_ROUGH_RTOL = 1e-6
_PATIENCE = 20  # a simulation is given up once it has taken this many times as long as that of the nominal values


def fit(
    problem: Problem,
    starts: int = 20,
    seed: int | None = 0,
    workers: int | None = None,
    *,
    profiles: bool = False,
    rtol: float = 1e-8,
    atol: float | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, float], None] | None = None,
) -> Fit:
    """Finds the most likely values, or with priors the most probable. The result depends only on `seed`.

    The first start is the network's own values, and the others are drawn between the bounds. They are spread over
    `workers` cores (by default all) or over the Dask cluster at `scheduler`. With `profiles`, intervals come from
    likelihood profiles. `progress` is told how many starts and profiles are done, and the best log-likelihood so far.
    Ctrl-C ends the fit with the best that it has found.
    """
    require_count("starts", starts)
    require_count("seed", 0 if seed is None else seed, 0)
    require_tolerances(rtol, atol)
    if not problem.likelihood.is_in_network.any():
        hint = "mark a parameter in its table" if problem.path else "name a param or a species, with its bounds"
        raise CrnError("there is nothing to estimate", problem.path, hint)
    search = _Search(problem.likelihood, rtol, atol, np.random.SeedSequence(seed).entropy)
    spread, done = partial(parallel_map, workers=workers, scheduler=scheduler), count(1)

    def report() -> None:
        if progress:
            progress(next(done), search.best().evaluation.log_likelihood if search.reached else -math.inf)

    found, is_interrupted = None, False
    try:
        # Simulations far from the optimum have much to warn of.
        with warnings.catch_warnings(action="ignore", category=CrnWarning):
            search.set_patience()
            failures = []
            for number, outcome in enumerate(spread(search.from_start, range(starts))):
                if isinstance(outcome, Point):
                    search.reached[number] = outcome
                else:
                    failures.append(outcome)
                report()
            if not search.reached:
                raise CrnError.of(
                    [Diagnostic("no start could be simulated; the first failed as follows", problem.path), *failures[0]]
                )
            search.polish(search.best())
            found = search.profiles(spread, report) if profiles else (search.intervals(), {})
    except KeyboardInterrupt:
        if not search.reached:
            raise
        is_interrupted = True
        warn("the fit was interrupted, and these are the best values so far", stacklevel=2)
    finally:
        search.is_over = True
    best, reached = search.best(), search.reached.copy()
    ends, curves = found or (intervals(problem.likelihood, best), {})
    merits = [reached[number].merit if number in reached else -math.inf for number in range(starts)]
    return Fit.at(problem, best, ends, merits, curves, is_interrupted)


class _Over(Exception):
    """Ends the searches that other threads are still making."""


@dataclass
class _Search:
    likelihood: Likelihood
    rtol: float
    atol: float | None
    entropy: Any
    reached: dict[int, Point] = field(default_factory=dict)  # by start, also while it is under way
    polished: Point | None = None
    most_reports: int = _PATIENCE
    is_over: bool = False

    def set_patience(self) -> None:
        def note(reports: int, time: float) -> None:
            self.most_reports = max(self.most_reports, _PATIENCE * reports)

        self._height(self._nominal(np.random.default_rng(0)), Solving(self.rtol, self.atol, note))

    def best(self) -> Point:
        return self.polished or max(sorted(self.reached.copy().items()), key=lambda item: item[1].merit)[1]

    def from_start(self, number: int) -> Point | list[Diagnostic]:
        """The point that the search ends at, or why there is none."""
        solving, errors = Solving(max(self.rtol, _ROUGH_RTOL), self.atol, self._watch), []
        for values in self._candidates(number, solving):
            try:
                start = point_at(self.likelihood, values, solving)
            except CrnError as error:
                errors.append(error)
                continue
            self.reached[number] = start
            return descend(self.likelihood, start, solving, _ROUGH, improved=partial(self.reached.__setitem__, number))
        return errors[0].diagnostics

    def polish(self, point: Point) -> None:
        """If the tighter tolerance cannot be met there, the point stays as it is."""
        solving = Solving(self.rtol, self.atol)
        try:
            self.polished = descend(self.likelihood, point_at(self.likelihood, point.values, solving), solving, _FINE)
        except CrnError:
            self.polished = point

    def intervals(self) -> Intervals:
        return intervals(self.likelihood, self.best(), Solving(self.rtol, self.atol, self._watch))

    def profiles(self, spread: Callable, report: Callable[[], None]) -> tuple[Intervals, dict[str, Profile]]:
        """A profile may come upon a better optimum, and then all are made again from there."""
        likelihood, solving = self.likelihood, Solving(self.rtol, self.atol, self._watch)
        places = np.flatnonzero(~likelihood.is_level).tolist()
        best, profiles = self.best(), {}
        ends, top = self.intervals(), best
        ways = [(place, sign) for place in places for sign in (-1, 1)]
        walks = spread(partial(walk, likelihood, best, ends, solving), ways)
        low, high = ends.low.copy(), ends.high.copy()
        for place in places:
            (below, low[place]), (above, high[place]) = next(walks), next(walks)
            points = [*below[::-1], best, *above]
            values, merits = np.array([(point.values[place], point.merit) for point in points]).T
            profiles[likelihood.names[place]] = Profile(values, merits, best.merit - ends.drops[place])
            top = max(top, *points, key=lambda point: point.merit)
            report()
        if top.merit > best.merit + SAME:
            self.polish(top)
            return self.profiles(spread, report)
        return Intervals(low, high, ends.drops), profiles

    def _candidates(self, number: int, solving: Solving) -> Iterator[Floats]:
        """Between wide bounds most values lie on plateaus, so a start is the most likely of many draws."""
        random = np.random.default_rng([self.entropy, number])
        if number == 0:
            yield self._nominal(random)
        draws = [self.likelihood.space.draw(random) for _ in range(_DRAWS)]
        yield from sorted(draws, key=partial(self._height, solving=solving), reverse=True)[:_TRIES]

    def _nominal(self, random: np.random.Generator) -> Floats:
        space = self.likelihood.space
        nominal = np.array([one.nominal for one in space.estimates])
        return np.where(np.isnan(nominal), space.draw(random), np.clip(nominal, space.lowest, space.highest))

    def _height(self, values: Floats, solving: Solving) -> float:
        values = np.where(self.likelihood.is_level, math.nan, values)
        try:
            return self.likelihood(self.likelihood.network_at(values), values, solving, slopes=False).log_likelihood
        except CrnError:
            return -math.inf

    def _watch(self, reports: int, time: float) -> None:
        if self.is_over:
            raise _Over
        if reports > self.most_reports:
            raise CrnError(f"the simulation took too many steps, and had only reached t = {time:g}")

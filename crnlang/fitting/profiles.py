"""Likelihood profiles: the best that the other estimates can do while one is held at each of a range of values."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.fitting.descent import Point, descend, point_at
from crnlang.fitting.intervals import Intervals
from crnlang.fitting.likelihood import Likelihood
from crnlang.fitting.predictions import Solving

_STEPS_TO_THE_END = 5  # of an interval, if the profile is a parabola
_MOST_STEPS = 100
_SHORTEST = 1e-3  # as a share of the first step
_PRECISION = 1e-4


@dataclass(frozen=True, eq=False)
class Profile:
    values: Floats
    log_likelihoods: Floats  # with the priors, if there are any
    threshold: float  # the interval is where the profile lies above it


def walk(
    likelihood: Likelihood, best: Point, rough: Intervals, solving: Solving, way: tuple[int, int]
) -> tuple[list[Point], float]:
    """Moves one estimate up (1) or down (-1) until its profile falls below the threshold.

    Returns the points, and the coordinate at which the interval ends. That is the bound if no end was found.
    """
    (place, sign), space = way, likelihood.space
    bound, limit = (space.high[place], space.far[place]) if sign > 0 else (space.low[place], space.near[place])
    longest = (space.far[place] - space.near[place]) / 10
    step = min((rough.high[place] - rough.low[place]) / 2 / _STEPS_TO_THE_END, longest / 10)
    shortest, points = _SHORTEST * step, [best]
    # The depth is the root of the drop, in which a parabola is a straight line that reaches the threshold at 1.
    here, heading, depth = space.coordinates(best.values), np.zeros(len(best.values)), 0.0
    for _ in range(_MOST_STEPS):
        if (room := sign * (limit - here[place])) <= 0:
            break
        step = min(step, room)
        there = here + step * heading
        there[place] = limit if step == room else here[place] + sign * step
        try:
            start = point_at(likelihood, space.values(there), solving)
            point = descend(likelihood, start, solving, _PRECISION, held=place)
            reached = math.sqrt(max(best.merit - point.merit, 0) / rough.drops[place])
        except CrnError:
            reached = math.inf
        if reached - depth > 2 / _STEPS_TO_THE_END and step > shortest:
            step /= 3
            continue
        if reached == math.inf:
            break
        points.append(point)
        if reached >= 1:
            return points[1:], here[place] + sign * step * (1 - depth) / (reached - depth)
        there = np.where(np.arange(len(there)) == place, there, space.coordinates(point.values))
        heading, here = (there - here) / step, there
        step, depth = min(step / max((reached - depth) * _STEPS_TO_THE_END, 0.5), longest), reached
    return points[1:], bound

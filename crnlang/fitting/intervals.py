"""Confidence intervals from the Fisher information, widened for noise that was estimated from few measurements."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crnlang.arrays import Floats
from crnlang.fitting.descent import Point
from crnlang.fitting.likelihood import Likelihood

LEVEL = 0.95

# Of a direction about which the data say nothing, in widths between the bounds. It keeps the information invertible.
_UNKNOWN_SPREAD = 100
_LEAST_FREEDOM = 0.1


@dataclass(frozen=True, eq=False)
class Intervals:
    """In the coordinates of the search, and not yet cut off at the bounds."""

    low: Floats
    high: Floats
    drops: Floats  # how far each estimate's profile falls to the ends of its interval


def intervals(likelihood: Likelihood, point: Point) -> Intervals:
    """For a linear model with one unknown noise level, these are the exact intervals of Student's t."""
    from scipy.special import chdtri, stdtrit

    space, (means, noises) = likelihood.space, point.evaluation.information()
    count, tail = len(means), (1 - LEVEL) / 2
    weak = np.sqrt(point.prior_curvatures + (_UNKNOWN_SPREAD * (space.far - space.near)) ** -2)
    left, sizes, right = np.linalg.svd(np.vstack([means, noises, np.diag(weak)]), full_matrices=False)
    shares = ((left / sizes) @ right) ** 2  # of each row in each estimate's variance
    variances, leverages = shares.sum(axis=0), (left[:count] ** 2).sum(axis=1)

    # Measurements are grouped by the estimates that their noise depends on. The fit uses up some of a group's freedom,
    # so its noise comes out too small. Satterthwaite's formula joins the groups' degrees of freedom.
    kinds, groups = np.unique(noises != 0, axis=0, return_inverse=True)
    unbiased, doubt, freedoms = variances.copy(), np.zeros(len(variances)), np.full(count, math.inf)
    for group in np.flatnonzero(kinds.any(axis=1)):
        rows = np.flatnonzero(groups.ravel() == group)
        freedoms[rows] = freedom = max(len(rows) - leverages[rows].sum(), _LEAST_FREEDOM)
        part = shares[rows].sum(axis=0)
        unbiased += part * (len(rows) / freedom - 1)
        doubt += (part * len(rows) / freedom) ** 2 / freedom
    degrees = unbiased**2 / np.maximum(doubt, 1e-12 * unbiased**2)
    t = stdtrit(degrees, 1 - tail)
    centre, reach = space.coordinates(point.values), t * np.sqrt(unbiased)
    low, high = centre - reach, centre + reach

    for level in np.flatnonzero(likelihood.is_level):
        rows = np.flatnonzero(likelihood.level_of == level)
        for ends, share in ((low, tail), (high, 1 - tail)):
            end = point.values[level] * math.sqrt(len(rows) / chdtri(freedoms[rows[0]], share))
            ends[level] = space.coordinates(np.where(np.arange(len(ends)) == level, end, point.values))[level]
    return Intervals(low, high, degrees * unbiased / variances / 2 * np.log1p(t**2 / degrees))

"""Confidence intervals from the Fisher information, widened for noise that was estimated from few measurements.

They are where a quadratic model of the log-likelihood stays above a threshold, with each estimate kept within any bound
that it sits at.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.fitting.descent import Point
from crnlang.fitting.estimates import Space
from crnlang.fitting.likelihood import Likelihood
from crnlang.fitting.predictions import Solving
from crnlang.ir import Bools

LEVEL = 0.95

# Of a direction about which the data say nothing, in widths between the bounds. It keeps the information invertible.
_UNKNOWN_SPREAD = 100
_LEAST_FREEDOM = 0.1
_LOOSE = 0.25  # a standard error, in coordinates, from which second derivatives may matter
_STEP = 1e-3  # of their central differences
_AT_BOUND = 0.01  # as a share of the range between the bounds


@dataclass(frozen=True, eq=False)
class Intervals:
    """In the coordinates of the search, and not yet cut off at the bounds."""

    low: Floats
    high: Floats
    drops: Floats  # how far each estimate's profile falls to the ends of its interval


def intervals(likelihood: Likelihood, point: Point, solving: Solving | None = None) -> Intervals:
    """For a linear model with one unknown noise level, these are the exact intervals of Student's t.

    With `solving`, it may run the network for curvature that the Fisher information lacks.
    """
    from scipy.special import chdtri, stdtrit

    space, (means, noises) = likelihood.space, point.evaluation.information()
    count, tail = len(means), (1 - LEVEL) / 2
    centre, widths = space.coordinates(point.values), space.far - space.near
    room = np.minimum(centre - space.low, space.high - centre)
    known = np.vstack([means, noises, np.diag(np.sqrt(point.prior_curvatures))])
    if solving:
        is_inside = (room > _AT_BOUND * widths) & ~likelihood.is_level
        known = np.vstack([known, _missed_curvature(likelihood, point, known, is_inside, solving)])
    left, sizes, right = np.linalg.svd(_invertible(known, widths), full_matrices=False)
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
    reach = t * np.sqrt(unbiased)
    low, high = centre - reach, centre + reach
    if (at_bound := (room < np.minimum(reach, _AT_BOUND * widths)) & ~likelihood.is_level).any():
        low, high = _within_bounds(likelihood.space, point, known, at_bound, reach**2 / variances / 2)

    for level in np.flatnonzero(likelihood.is_level):
        rows = np.flatnonzero(likelihood.level_of == level)
        for ends, share in ((low, tail), (high, 1 - tail)):
            end = point.values[level] * math.sqrt(len(rows) / chdtri(freedoms[rows[0]], share))
            ends[level] = space.coordinates(np.where(np.arange(len(ends)) == level, end, point.values))[level]
    return Intervals(low, high, degrees * unbiased / variances / 2 * np.log1p(t**2 / degrees))


def _invertible(root: Floats, widths: Floats) -> Floats:
    return np.vstack([root, np.diag(1 / (_UNKNOWN_SPREAD * widths))])


def _missed_curvature(likelihood: Likelihood, point: Point, root: Floats, is_free: Bools, solving: Solving) -> Floats:
    """More rows for the root of the information, along directions in which the likelihood curves far more than it says.

    The Fisher information leaves out the residuals times the predictions' second derivatives. That term is all there is
    where two estimates can swap roles and the best fit has them equal, as rates of absorption and elimination may be.
    """
    space, found, none = likelihood.space, point.evaluation, root[:0]
    _, sizes, right = np.linalg.svd(_invertible(root, space.far - space.near)[:, is_free], full_matrices=False)
    is_loose = sizes * _LOOSE < 1
    directions = np.zeros((is_loose.sum(), len(is_free)))
    directions[:, is_free] = right[is_loose]

    def pull_at(step: Floats) -> Floats:
        values = np.where(is_free, space.values(space.coordinates(point.values) + step), point.values)
        there = likelihood(likelihood.network_at(values), values, solving)
        return (found.pulls * there.noise / found.noise) @ there.mean_slopes

    try:
        changes = [(pull_at(_STEP * one) - pull_at(-_STEP * one)) / (2 * _STEP) for one in directions]
    except CrnError:
        return none
    if not changes:
        return none
    # In units of the Fisher information, so that 1 is as much again.
    missed = np.array(changes) @ directions.T / np.outer(sizes[is_loose], sizes[is_loose])
    ratios, axes = np.linalg.eigh((missed + missed.T) / 2)
    return (np.sqrt(ratios[ratios > 1]) * axes[:, ratios > 1]).T * sizes[is_loose] @ directions


def _within_bounds(space: Space, point: Point, known: Floats, at_bound: Bools, drops: Floats) -> tuple[Floats, Floats]:
    """How far each estimate can move before the model falls by its drop, if those `at_bound` only move inwards.

    At a bound the logarithm of a value is a poor coordinate, in which the likelihood levels off. It is close to a
    parabola in the value itself at a lower bound, and in its inverse at an upper one, so those are used.
    """
    from scipy.linalg import solve_triangular
    from scipy.optimize import minimize_scalar, nnls

    centre, is_curved = space.coordinates(point.values), at_bound & space.is_log
    inwards = np.where(at_bound & (space.high - centre < centre - space.low), -1, 1)
    outmost = np.where(inwards > 0, space.low - centre, centre - space.high)
    widths = space.far - space.near
    widths[is_curved], outmost[is_curved] = np.expm1(widths[is_curved].clip(max=100)), np.expm1(outmost[is_curved])
    rises = np.maximum(-inwards * (point.evaluation.gradient() + point.prior_slopes), 0)[at_bound]

    # With the free estimates first, the last block of R is the root of the information that is left for the others.
    order, free = np.argsort(at_bound, kind="stable"), int((~at_bound).sum())
    root = np.asarray(np.linalg.qr((_invertible(known, widths) * inwards)[:, order], mode="r"))
    inverse, block, outmost = solve_triangular(root, np.eye(len(root))), root[free:, free:], outmost[at_bound]
    slopes, origin, unit_columns = rises @ inverse[free:, free:], block @ outmost, block / np.linalg.norm(block, axis=0)

    def reach(row: Floats, drop: float) -> float:
        """The most that row·y can be while the model, |y|²/2 + slopes·y, stays below the drop: by Lagrange's dual."""

        def dual(logarithm: float) -> float:
            weight = math.exp(logarithm)
            pull = weight * row[free:] - slopes
            y = origin + unit_columns @ nnls(unit_columns, pull - origin, maxiter=100 * len(pull))[0]
            return (drop + y @ (pull - y / 2)) / weight + weight * (row[:free] @ row[:free]) / 2

        unbounded = math.log(math.sqrt(2 * drop) / np.linalg.norm(row))
        return max(minimize_scalar(dual, bounds=(unbounded - 5, unbounded + 40), method="bounded").fun, 0)

    ends = np.empty((2, len(centre)))
    for row, place in zip(inverse, order):
        back, on = math.inf if at_bound[place] else reach(-row, drops[place]), reach(row, drops[place])
        on = math.log1p(on) if is_curved[place] else on
        ends[:, place] = sorted(centre[place] + inwards[place] * np.array([-back, on]))
    return ends[0], ends[1]

"""One local search, by SciPy's trust-region method for least squares within bounds.

That method needs only a vector f and a matrix J for which |f|²/2 is the objective, Jᵀf its gradient and JᵀJ a model of
its curvature. So what is no square goes into one last entry of f, and its curvature into rows where f is 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.fitting.likelihood import Evaluation, Likelihood
from crnlang.fitting.predictions import Solving
from crnlang.ir.columns import Bools

_OFFSET = 1e3  # for each measurement and prior: more than the logarithm of any float, so the last square is positive
_KINK = 1e-6  # residuals below this are taken to lie on the kink of Laplace's distribution
_PRIOR_STEP = 1e-4
_RIDGE = 1e-8  # keeps J at full rank, without which SciPy stretches every step to the edge of the trust region
_NEAR = 1.0  # a step that gains less log-likelihood than this is near an optimum


@dataclass(frozen=True, eq=False)
class Point:
    evaluation: Evaluation
    log_prior: float
    prior_slopes: Floats
    prior_curvatures: Floats  # never negative

    @property
    def values(self) -> Floats:
        return self.evaluation.values

    @property
    def merit(self) -> float:
        return self.evaluation.log_likelihood + self.log_prior


@np.errstate(all="ignore")  # what is not finite is refused at the end
def point_at(likelihood: Likelihood, values: Floats, solving: Solving) -> Point:
    """With the noise levels at their best. Raises CrnError if a simulation fails."""
    values = np.where(likelihood.is_level, math.nan, values)
    evaluation = likelihood(likelihood.network_at(values), values, solving)
    space, total, slopes, curvatures = likelihood.space, 0.0, np.zeros(len(values)), np.zeros(len(values))
    for place, one in enumerate(space.estimates):
        if one.prior:
            # The differences are taken within the bounds, where the density is defined.
            value, stretch = values[place], space.stretch(values)[place]
            step = _PRIOR_STEP * min(stretch, one.high - one.low)
            centre = min(max(value, one.low + step), one.high - step)
            at, below, middle, above = one.prior.log_density(
                np.array([value, centre - step, centre, centre + step]), one.low, one.high
            )
            total, slopes[place] = total + at, (above - below) / (2 * step) * stretch
            curvature = (2 * middle - above - below) * (stretch / step) ** 2 - slopes[place] * space.is_log[place]
            curvatures[place] = max(curvature, 0)
    if not math.isfinite(evaluation.log_likelihood + total + slopes.sum()):
        raise CrnError("the data or the priors rule these values out")
    return Point(evaluation, total, slopes, curvatures)


def descend(
    likelihood: Likelihood,
    start: Point,
    solving: Solving,
    precision: float,
    held: int | None = None,
    improved: Callable[[Point], None] | None = None,
) -> Point:
    """Stops when the next step promises less than `precision`. The estimate at place `held` stays as it is."""
    from scipy.optimize import least_squares

    space, free = likelihood.space, ~likelihood.is_level
    if held is not None:
        free[held] = False
    if not free.any():
        return start
    origin, model = space.coordinates(start.values), _Model(likelihood, start, free)

    def residuals(step: Floats) -> Floats:
        if step.any():
            coordinates = origin.copy()
            coordinates[free] += step
            if 0 <= model.promise(coordinates) < precision:
                raise _Converged
            try:
                point = point_at(likelihood, np.where(free, space.values(coordinates), start.values), solving)
            except CrnError:
                return np.full(len(model.f), math.inf)  # the method then tries a shorter step
            if point.merit <= model.point.merit:
                return model.squares(point)
            model.move_to(point)
            if improved:
                improved(point)
        return model.f

    # Slopes may be so large that their squares overflow, which ends the search where it is.
    with np.errstate(all="ignore"), suppress(_Converged, np.linalg.LinAlgError, ValueError):
        least_squares(
            residuals,
            np.zeros(free.sum()),  # the first trust region is as large as the start, or else 1
            lambda step: model.jacobian,
            (np.minimum(space.low - origin, -1e-9)[free], np.maximum(space.high - origin, 1e-9)[free]),
            ftol=None,
            xtol=None,
            gtol=1e-14,
            max_nfev=200 + 20 * int(free.sum()),
        )
    return model.point


class _Converged(Exception):
    pass


class _Model:
    """f and J at the best point so far.

    Squared slopes leave out the predictions' own curvature, which matters where they cannot fit the data closely.
    Near an optimum it is learnt from the steps, by the secant update of Dennis, Gay and Welsch.
    """

    def __init__(self, likelihood: Likelihood, point: Point, free: Bools) -> None:
        self._space, self._free, self.point = likelihood.space, free, point
        self._varies = (likelihood.level_of < 0) & likelihood.has_named_noise  # the noise that is searched for
        self._missing = np.zeros((free.sum(), free.sum()))
        self._offset = _OFFSET * (len(likelihood.measurements) + len(free))
        self.f = self.squares(point)
        self.jacobian = self._jacobian()

    def promise(self, coordinates: Floats) -> float:
        """What a step to there gains, if the model is right."""
        change = self.jacobian @ (coordinates - self._space.coordinates(self.point.values))[self._free]
        return -float(change @ (self.f + change / 2))

    def squares(self, point: Point) -> Floats:
        found = point.evaluation
        residuals = found.residuals
        roots = np.where(found.is_laplace, np.sign(residuals) * np.sqrt(2 * np.abs(residuals)), residuals)
        rest = math.sqrt(2 * max(self._offset + np.log(found.noise).sum() - point.log_prior, 1))
        return np.concatenate([roots, np.zeros(self._varies.sum() + self._free.sum()), [rest]])

    def _jacobian(self) -> Floats:
        point, found, free = self.point, self.point.evaluation, self._free
        residuals, means, noises = found.residuals, found.mean_slopes[:, free], found.noise_slopes[:, free]
        roots = np.where(found.is_laplace, np.sqrt(2 * np.maximum(np.abs(residuals), _KINK)), 1)
        sizes, axes = np.linalg.eigh(self._missing + np.diag(point.prior_curvatures[free]))
        return np.vstack(
            [
                (means - residuals[:, None] * noises) / roots[:, None],
                noises[self._varies],
                (axes * np.sqrt(np.maximum(sizes, 0) + (_RIDGE * np.abs(means).max(initial=1)) ** 2)).T,
                (noises.sum(axis=0) - point.prior_slopes[free]) / self.f[-1],
            ]
        )

    def move_to(self, point: Point) -> None:
        old, new, free = self.point.evaluation, point.evaluation, self._free
        step = (self._space.coordinates(new.values) - self._space.coordinates(old.values))[free]
        turn = (old.gradient() - new.gradient())[free]
        wanted = (new.pulls @ (new.mean_slopes - old.mean_slopes * (old.noise / new.noise)[:, None]))[free]
        if point.merit - self.point.merit > _NEAR:
            self._missing[:] = 0
        elif (along := turn @ step) > 0:
            self._missing *= np.fmin(1, abs((step @ wanted) / (step @ self._missing @ step)))
            error, turn = wanted - self._missing @ step, turn / along
            self._missing += np.outer(error, turn) + np.outer(turn, error) - (error @ step) * np.outer(turn, turn)
        self.point, self.f = point, self.squares(point)
        self.jacobian = self._jacobian()

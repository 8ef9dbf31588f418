"""The likelihood of the measurements as a function of the estimates, in the form of a sum of squares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.fitting.estimates import Estimate, Space
from crnlang.fitting.experiments import Experiment
from crnlang.fitting.predictions import Predictor, Reading, Solving
from crnlang.ir import Bools, Kind, Network

_LOG_OF_BASE = {"lin": 0.0, "log": 1.0, "log10": math.log(10)}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Rows are measurements. Columns are estimates, and slopes are per unit of their coordinates."""

    values: Floats  # of the estimates
    log_likelihood: float
    noise: Floats
    residuals: Floats  # prediction less measurement, in units of the noise
    mean_slopes: Floats  # of the prediction, in units of the noise
    noise_slopes: Floats  # of the logarithm of the noise
    is_laplace: Bools

    @property
    def pulls(self) -> Floats:
        """The slope of each measurement's negative log-likelihood to its residual."""
        return np.where(self.is_laplace, np.sign(self.residuals), self.residuals)

    def gradient(self) -> Floats:
        return (self.pulls * self.residuals - 1) @ self.noise_slopes - self.pulls @ self.mean_slopes

    def information(self) -> tuple[Floats, Floats]:
        """Two matrices whose squares add up to the Fisher information: from the means, and from the noise."""
        return self.mean_slopes, self.noise_slopes * np.where(self.is_laplace, 1, math.sqrt(2))[:, None]


class Likelihood:
    """An estimate that is nothing but the standard deviation of some measurements is a noise level.

    The best value of a level has a closed form, so no search for it is needed. A level need not be in the network.
    """

    def __init__(self, network: Network, experiments: Sequence[Experiment], estimates: Sequence[Estimate]) -> None:
        self.network, self.space = network, Space(estimates)
        self.names = [one.name for one in estimates]
        self.measurements = [one for experiment in experiments for one in experiment.measurements]
        self._owners = [experiment.name for experiment in experiments for _ in experiment.measurements]
        self.is_in_network = np.array([_has(network, name) for name in self.names], bool)
        levels = self._levels(experiments)
        self.is_level = np.isin(self.names, list(levels))
        places: dict[float | str, int] = {name: place for place, name in enumerate(self.names) if name in levels}
        self.level_of = np.array([places.get(one.noise, -1) for one in self.measurements])
        self._predictor = self._predictor_for(experiments, levels)

        self.has_named_noise = np.array([isinstance(one.noise, str) for one in self.measurements])
        self._given_noise = np.array([0 if isinstance(one.noise, str) else one.noise for one in self.measurements])
        self._is_laplace = np.array([one.distribution == "laplace" for one in self.measurements])
        bases = np.array([_LOG_OF_BASE[one.scale] for one in self.measurements])
        measured = np.array([one.value for one in self.measurements])
        self._logs = np.flatnonzero(bases)
        self._bases = bases[self._logs]
        self._require(measured > np.where(bases, 0, -math.inf), "the measurement", measured)
        self._constant = np.where(self._is_laplace, math.log(2), math.log(2 * math.pi) / 2).sum()
        self._constant += np.log(measured[self._logs] * self._bases).sum()
        measured[self._logs] = np.log(measured[self._logs]) / self._bases
        self._measured = measured

    def network_at(self, values: Floats) -> Network:
        """Levels that are NaN are left as they are."""
        kept = self.is_in_network & ~np.isnan(values)
        return self.network.with_values({name: value for name, value, keep in zip(self.names, values, kept) if keep})

    def __call__(self, network: Network, values: Floats, solving: Solving, slopes: bool = True) -> Evaluation:
        """The network has the values already. A level that is NaN takes its best value."""
        count, values, others = len(self.measurements), values.copy(), ~self.is_level
        with np.errstate(all="ignore"):
            read, found = self._predictor(network, solving, self.space.stretch(values)[others] if slopes else None)
            all_slopes = np.zeros((2 * count, len(values) if slopes else 0))
            if slopes:
                all_slopes[:, others] = found
            means, mean_slopes, noise_slopes = read[:count], all_slopes[:count], all_slopes[count:]
            is_usable = np.isfinite(means)
            is_usable[self._logs] &= means[self._logs] > 0
            self._require(is_usable, "the simulated value", means)
            mean_slopes[self._logs] /= (means[self._logs] * self._bases)[:, None]
            means[self._logs] = np.log(means[self._logs]) / self._bases
            errors, noise = means - self._measured, read[count:] + self._given_noise

            rows = np.flatnonzero(self.level_of >= 0)
            levels = self.level_of[rows]
            squares = np.bincount(levels, errors[rows] ** 2, len(values)) / np.bincount(levels, minlength=len(values))
            best = np.clip(np.sqrt(squares), self.space.lowest, self.space.highest)
            values = np.where(np.isnan(values), best, values)
            noise[rows] = values[levels]
            if slopes:
                noise_slopes[rows, levels] = self.space.stretch(values)[levels]
            self._require((noise > 0) & (noise < math.inf), "the noise", noise)

            residuals = errors / noise
            misfit = np.where(self._is_laplace, np.abs(residuals), residuals**2 / 2).sum()
            total = -float(misfit + np.log(noise).sum() + self._constant)
            all_slopes /= np.tile(noise, 2)[:, None]
            sums = all_slopes.sum(axis=1).reshape(2, count).sum(axis=0)
            self._require(np.isfinite(sums), "a sensitivity", sums)
        return Evaluation(values, total, noise, residuals, mean_slopes, noise_slopes, self._is_laplace)

    def _levels(self, experiments: Sequence[Experiment]) -> set[str]:
        noises = {one.noise for one in self.measurements}
        excluded = {one.noise for one in self.measurements if one.distribution != "normal"}
        excluded |= {name for one in experiments for period in one.periods for name in period.changes}
        names = {one.name for one in self.space.estimates if one.name in noises - excluded and not one.prior}
        if not any(_has(self.network, name) for name in names):
            return names
        is_read = self._predictor_for(experiments, names).params_read()

        def is_only_noise(name: str) -> bool:
            family, slot = self.network.locate(name)
            return family.kind is Kind.PARAM and not is_read[family.slot_array(slot)].any()

        return {name for name in names if not _has(self.network, name) or is_only_noise(name)}

    def _predictor_for(self, experiments: Sequence[Experiment], levels: set[str]) -> Predictor:
        """The first half of its rows are the predictions, and the second their noise where the network gives it."""
        count, first, plans = len(self.measurements), 0, []
        for experiment in experiments:
            rows = list(enumerate(experiment.measurements, first))
            readings = [Reading(row, one.time, one.quantity) for row, one in rows]
            readings += [
                Reading(count + row, one.time, one.noise)
                for row, one in rows
                if isinstance(one.noise, str) and one.noise not in levels
            ]
            plans.append((experiment, readings))
            first += len(rows)
        return Predictor(self.network, [name for name in self.names if name not in levels], plans, 2 * count)

    def _require(self, is_usable: Bools, what: str, values: Floats) -> None:
        if not is_usable.all():
            row = int(np.argmin(is_usable))
            one, value = self.measurements[row], values[row]
            need = "be positive" if math.isfinite(value) else "be a finite number"
            reason = " on a logarithmic scale" if math.isfinite(value) and what != "the noise" else ""
            place = f"`{one.label}` at t = {one.time:g} in {self._owners[row]}"
            raise CrnError(f"{what} of {place} is {value:g}, but must {need}{reason}")


def _has(network: Network, name: str) -> bool:
    return network.declaration_set_by(name) in network.families

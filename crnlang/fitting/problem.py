"""A network, experiments on it, and the values to estimate from them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, counted
from crnlang.fitting.data import Noise, noise_levels, read_experiments
from crnlang.fitting.estimates import Estimate, estimates_of, value_in, without_start
from crnlang.fitting.experiments import Experiment
from crnlang.fitting.likelihood import Evaluation, Likelihood
from crnlang.fitting.predictions import Solving
from crnlang.ir import Network
from crnlang.ir.slopes import Directions

Values = Mapping[str, Any]


class Problem:
    """A network, measurements of it, and the values to estimate from them. `fitting.fit` solves it."""

    path: str | None = None  # of the PEtab file, for messages

    def __init__(self, network: Network, data: Any, estimate: Values | None = None, noise: Noise = None) -> None:
        """`data` is a CSV file or a data frame, or a list of them. `estimate` has the bounds of params and start
        values, by family or by member, as in `{"k": (1e-3, 1e3)}`. A table has a column `time`, and one for each
        measured quantity.

        `noise` is the standard deviation of the measurements, for all or by column: a number, or the name of a param or
        derived quantity. Where neither it nor a column `sd(A)` gives one, it is estimated for each measured quantity.
        """
        if not isinstance(network, Network):
            raise CrnError(
                "a problem needs a network", hint="read a file with crnlang.load, or PEtab with fitting.load"
            )
        estimates = estimates_of(network, estimate or {})
        experiments = read_experiments(network, data, noise)
        self._set_up(network, experiments, [*estimates, *noise_levels(experiments)])

    @classmethod
    def of(
        cls, network: Network, experiments: Sequence[Experiment], estimates: Sequence[Estimate], path: str | None = None
    ) -> Problem:
        """A problem from its parts, as a reader of some other format has them. `path` is that file."""
        problem = cls.__new__(cls)
        problem.path = path
        problem._set_up(network, experiments, estimates)
        return problem

    def _set_up(self, network: Network, experiments: Sequence[Experiment], estimates: Sequence[Estimate]) -> None:
        # An estimate no longer follows its formula.
        nominal = {one.name: one.nominal for one in estimates if not math.isnan(one.nominal)}
        if nominal:
            Directions.of(network, list(nominal))  # refuses what cannot be differentiated
        self.network, self.experiments, self.estimates = network.with_values(nominal), experiments, estimates
        self.likelihood = Likelihood(self.network, experiments, estimates)

    def log_likelihood(self, values: Values | None = None, rtol: float = 1e-8, atol: float | None = None) -> float:
        """The log-likelihood of the measurements at these values, which are given by name. Priors are left out.

        What `values` leaves out has its nominal value, and unknown noise its most likely one.
        """
        return self._evaluate(values, Solving(rtol, atol), slopes=False).log_likelihood

    def gradient(self, values: Values | None = None, rtol: float = 1e-8, atol: float | None = None) -> dict[str, float]:
        """d log-likelihood / d value for each estimated param and start value, at the values as in `log_likelihood`."""
        found = self._evaluate(values, Solving(rtol, atol), slopes=True)
        return self.by_name(found.gradient() / self.likelihood.space.stretch(found.values))

    def log_prior(self, values: Values | None = None) -> float:
        """The log-density of the priors at these values, each cut off at its bounds. It is 0 without priors."""
        pairs = zip(self.estimates, self._values(values)[1])
        return float(sum(one.prior.log_density(value, one.low, one.high) for one, value in pairs if one.prior))

    def by_name(self, column: Any) -> dict[str, Any]:
        """An array with an entry for each estimate, as a dict. Noise that is no value of the network is left out."""
        entries = zip(self.likelihood.names, np.asarray(column).tolist(), self.likelihood.is_in_network)
        return {name: entry for name, entry, is_kept in entries if is_kept}

    def _evaluate(self, values: Values | None, solving: Solving, slopes: bool) -> Evaluation:
        return self.likelihood(*self._values(values), solving, slopes)

    def _values(self, values: Values | None) -> tuple[Network, Floats]:
        given, network = {without_start(name): value for name, value in (values or {}).items()}, self.network
        column = np.array([one.nominal for one in self.estimates])
        for place in np.flatnonzero(np.isnan(column)).tolist():
            name = self.estimates[place].name
            if not self.likelihood.is_in_network[place]:
                column[place] = given.pop(name, math.nan)
            elif name not in given:
                raise CrnError(f"`{name}` has no nominal value", hint="give it one in `values`")
        if given:
            network, places = network.with_values(given), np.flatnonzero(self.likelihood.is_in_network)
            column[places] = [value_in(network, self.estimates[place].name) for place in places.tolist()]
        return network, column

    def __repr__(self) -> str:
        sizes = (
            counted(len(self.likelihood.measurements), "measurement"),
            counted(len(self.experiments), "experiment"),
            counted(len(self.estimates), "estimate"),
        )
        return f"<Problem of {self.network.name}: {', '.join(sizes)}>"

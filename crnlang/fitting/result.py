"""What a fit found."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import counted
from crnlang.fitting.descent import Point
from crnlang.fitting.experiments import Experiment
from crnlang.fitting.intervals import LEVEL, Intervals
from crnlang.fitting.predictions import Predictor, Reading, Solving
from crnlang.fitting.problem import Problem
from crnlang.fitting.profiles import Profile
from crnlang.ir import Network

SAME = 0.1  # searches that end within this much log-likelihood have found the same optimum

Range = tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit` found. Printing it gives a table.

    `values` has the best values by name, and `intervals` their 95% confidence intervals. `undetermined` lists those
    whose interval reaches a bound. `network` has the values set, and `crnlang.plot.plot_fit` draws it over the data.
    """

    problem: Problem
    values: dict[str, float]
    log_likelihood: float
    log_prior: float
    intervals: dict[str, Range]  # at 95%, cut off at the bounds
    undetermined: list[str]  # the values whose interval reaches a bound
    noise: dict[str, float]  # the standard deviations that were not given, as `sd(A)`
    starts: list[float]  # where each ended, in log-likelihood plus log-prior; -inf if it failed or never began
    profiles: Mapping[str, Profile]
    interrupted: bool

    @classmethod
    def at(
        cls,
        problem: Problem,
        best: Point,
        ends: Intervals,
        starts: list[float],
        profiles: Mapping[str, Profile],
        interrupted: bool,
    ) -> Fit:
        """The result for the best point of a search."""
        space, values = problem.likelihood.space, problem.by_name(best.values)
        ranges = problem.by_name(np.column_stack([space.values(ends.low), space.values(ends.high)]))
        is_open = problem.by_name((ends.low <= space.near) | (ends.high >= space.far))
        return cls(
            problem,
            values,
            best.evaluation.log_likelihood,
            float(best.log_prior),
            {name: (low, high) for name, (low, high) in ranges.items()},
            [name for name in values if is_open[name]],
            {name: value for name, value in zip(problem.likelihood.names, best.values.tolist()) if name not in values},
            starts,
            profiles,
            interrupted,
        )

    @property
    def network(self) -> Network:
        """The network with the fitted values."""
        return self.problem.network.with_values(self.values)

    @property
    def found_by(self) -> int:
        """How many starts ended as high as the best one."""
        return sum(merit >= max(self.starts) - SAME for merit in self.starts)

    def predict(self, experiment: Experiment, quantities: Sequence[str], times: Floats) -> Floats:
        """What the fitted network gives in one of `problem.experiments`, with a row for each quantity."""
        wanted = [(time, quantity) for quantity in quantities for time in times.tolist()]
        readings = [Reading(row, *pair) for row, pair in enumerate(wanted)]
        network = self.network
        values, _ = Predictor(network, [], [(experiment, readings)], len(readings))(network, Solving(1e-6))
        return values.reshape(len(quantities), len(times))

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what is infinite."""
        profiles = {
            name: {"values": one.values.tolist(), "log_likelihoods": one.log_likelihoods.tolist()}
            | {"threshold": float(one.threshold)}
            for name, one in self.profiles.items()
        }
        return {
            "values": self.values,
            "log_likelihood": self.log_likelihood,
            "log_prior": self.log_prior,
            "intervals": {name: list(map(_finite, ends)) for name, ends in self.intervals.items()},
            "undetermined": self.undetermined,
            "noise": self.noise,
            "starts": list(map(_finite, self.starts)),
            "found_by": self.found_by,
            "profiles": profiles,
            "interrupted": self.interrupted,
        }

    def _lines(self) -> Iterator[str]:
        prior = f", log-prior {self.log_prior:.3f}" if any(one.prior for one in self.problem.estimates) else ""
        starts = counted(len(self.starts), "start")
        yield f"log-likelihood {self.log_likelihood:.3f}{prior}; {self.found_by} of {starts} found the best"
        width = max(map(len, ["name", *self.values, *self.noise]))
        yield f"{'name':<{width}}  {'value':<11}  {LEVEL:.0%} interval" + (", by profile" if self.profiles else "")
        for name, value in self.values.items():
            remark = "  (undetermined)" if name in self.undetermined else ""
            low, high = self.intervals[name]
            yield f"{name:<{width}}  {value:<11.5g}  {low:.5g} to {high:.5g}{remark}"
        for name, value in self.noise.items():
            yield f"{name:<{width}}  {value:.5g}"

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def __repr__(self) -> str:
        return f"<Fit of {self.problem.network.name}: log-likelihood {self.log_likelihood:.6g}>"


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None

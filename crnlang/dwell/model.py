"""A hidden Markov model whose states share one Gaussian for each level."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crnlang.arguments import require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import MAX_TABLE, CrnError, check_limit, warn
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.topology import Topology
from crnlang.hmm import chain as core
from crnlang.hmm.chain import Evidence, Expectations
from crnlang.jit import kernel

Path = NDArray[np.int64]

# No level is less likely than e^-200 times the likeliest, so that no sample is impossible where a level is forced.
_LEAST_LOG_RATIO = -200.0


@dataclass(frozen=True, eq=False, init=False)
class Model:
    means: Floats
    variances: Floats
    topology: Topology

    def __init__(self, means: ArrayLike, variances: ArrayLike, topology: Topology) -> None:
        centres, spreads = checked_emissions(means, variances, topology.n_levels)
        vars(self).update(means=centres, variances=spreads, topology=topology)

    def evidence(self, signals: Signals) -> tuple[Evidence, float]:
        """Each sample's likelihoods relative to its largest, and the sum of the logarithms of those largest."""
        table = np.empty((len(signals.values), len(self.means)))
        scale = _likelihoods(signals.values, self.means, self.variances, table)
        if not math.isfinite(scale):
            raise CrnError("the signal is too far from every level", hint="are the two in the same units?")
        return Evidence(table, np.arange(len(table), dtype=np.uint32), self.topology.levels, signals.bounds), scale

    def warn_if_far(self, signals: Signals) -> None:
        some = signals.values[:: len(signals.values) // 1000 + 1, None]
        if (distance := np.median(np.min(np.abs(some - self.means) / np.sqrt(self.variances), axis=1))) > 4:
            found = f"a typical sample is {distance:.2g} standard deviations from the nearest level"
            warn(f"{found}; are the column and the units right?", stacklevel=3)

    def log_likelihood(self, signals: SignalsLike) -> float:
        evidence, scale = self.evidence(Signals.of(signals))
        return core.log_likelihood(self.topology.chain, evidence)[0] + scale

    def expectations(self, signals: SignalsLike) -> Expectations:
        """The E-step. Its `emissions` are the probability of each level at each sample."""
        evidence, scale = self.evidence(Signals.of(signals))
        found = core.expectations(self.topology.chain, evidence)
        return found._replace(log_likelihood=found.log_likelihood + scale)

    def viterbi(self, signals: SignalsLike) -> Path:
        """The levels along the likeliest path of states, all signals end to end."""
        states, _ = core.viterbi(self.topology.chain, self.evidence(Signals.of(signals))[0])
        return self.topology.levels.astype(np.int64)[states]

    def step(self, signals: SignalsLike, variance_floor: float | None = None) -> tuple[Model, float]:
        """The model after one EM step, and the log-likelihood before it. Without a floor, emissions are frozen."""
        signals = Signals.of(signals)
        found = self.expectations(signals)
        moved = self.with_emissions_of(signals, found.emissions, variance_floor)
        return Model(moved.means, moved.variances, self.topology.reweighted(found.moves)), found.log_likelihood

    def with_emissions_of(self, signals: Signals, shares: Floats, variance_floor: float | None) -> Model:
        """Each level's Gaussian fitted to its shares of the samples. Without a floor, nothing changes."""
        if variance_floor is None:
            return self
        weight, first, second = _moments(signals.values, self.means, shares)
        seen = weight > 1e-9
        shift, square = np.array([first, second]) / np.where(seen, weight, np.inf)
        variances = np.where(seen, np.maximum(square - shift**2, variance_floor), self.variances)
        return Model(self.means + shift, variances, self.topology)

    def sample(self, length: int, seed: int | np.random.Generator | None = None) -> tuple[Floats, Path]:
        """A signal, and its true levels."""
        require_count("length", length)
        check_limit(length, MAX_TABLE, "samples")
        random = np.random.default_rng(seed)
        levels = self.topology.levels.astype(np.int64)[core.sample_path(self.topology.chain, random.random(length))]
        return random.normal(self.means[levels], np.sqrt(self.variances)[levels]), levels


def checked_emissions(means: ArrayLike, variances: ArrayLike, levels: int) -> tuple[Floats, Floats]:
    centres, spreads = np.array(means, float), np.array(variances, float)
    if not centres.shape == spreads.shape == (levels,):
        raise CrnError(f"{levels} levels need {levels} means and variances, not {centres.size} and {spreads.size}")
    if not np.all(np.isfinite(centres) & np.isfinite(spreads) & (spreads > 0)):
        raise CrnError("every mean must be finite, and every variance finite and above 0")
    return centres, spreads


@kernel
def _likelihoods(values: Floats, means: Floats, variances: Floats, table: Floats) -> float:
    heights, curvatures, scale = -0.5 * np.log(2 * np.pi * variances), -0.5 / variances, 0.0
    for l in range(len(values)):
        largest = -math.inf
        for k in range(len(means)):
            table[l, k] = heights[k] + curvatures[k] * (values[l] - means[k]) ** 2
            largest = max(largest, table[l, k])
        for k in range(len(means)):
            table[l, k] = math.exp(max(table[l, k] - largest, _LEAST_LOG_RATIO))
        scale += largest
    return scale


@kernel
def _moments(values: Floats, means: Floats, weights: Floats) -> Floats:
    """Taken about the old means, so that a large offset costs no digits."""
    moments = np.empty((3, len(means)))
    for k in range(len(means)):
        total = first = second = 0.0
        for l in range(len(values)):
            weight, deviation = weights[l, k], values[l] - means[k]
            total, first, second = total + weight, first + weight * deviation, second + weight * deviation**2
        moments[0, k], moments[1, k], moments[2, k] = total, first, second
    return moments

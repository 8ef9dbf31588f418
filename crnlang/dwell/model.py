"""A hidden Markov model whose states share one Gaussian for each level."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crnlang.arguments import require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import MAX_TABLE, CrnError, check_limit, warn
from crnlang.dwell import logspace
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.topology import Topology
from crnlang.hmm import chain as core
from crnlang.hmm.chain import Evidence, Expectations
from crnlang.jit import kernel

Path = NDArray[np.int64]

# No level is less likely than e^-200 times the likeliest, so that no sample is impossible where a level is forced.
# With outliers, that is part of the model. Without them, a result that rests on it is worked out again in logarithms.
_LEAST_LOG_RATIO = -200.0
_LEAST_RATIO = math.exp(_LEAST_LOG_RATIO + 1e-9)
_REACH = 3  # standard deviations beyond the outermost means, where the range of the levels ends
_FAR = 3  # half ranges from the middle of that range, beyond which a sample counts for no level


@dataclass(frozen=True, eq=False, init=False)
class Model:
    """A Gaussian for each level, and a `topology` of hidden states that says how long the signal dwells at each.

    A share of the samples, `outliers`, comes from a broad Cauchy distribution instead, and shapes no Gaussian.
    An outlier near the levels, as on a filtered edge, still counts for the likeliest. A far one counts for none.
    """

    means: Floats
    variances: Floats
    topology: Topology
    outliers: float

    def __init__(self, means: ArrayLike, variances: ArrayLike, topology: Topology, outliers: float = 0.0) -> None:
        centres, spreads = checked_emissions(means, variances, topology.n_levels)
        if not 0 <= outliers < 1:
            raise CrnError(f"the share of outliers must be at least 0 and below 1, not {outliers}")
        vars(self).update(means=centres, variances=spreads, topology=topology, outliers=float(outliers))

    def evidence(self, signals: Signals) -> tuple[Evidence, float]:
        """Each sample's likelihoods relative to its largest, and the sum of the logarithms of those largest."""
        return self._weighed(signals)[:2]

    def regularity(self, signals: Signals) -> Floats:
        """The probability that each sample is no outlier."""
        return self._weighed(signals)[2]

    def _weighed(self, signals: Signals) -> tuple[Evidence, float, Floats]:
        table, regular = np.empty((len(signals.values), len(self.means))), np.ones(len(signals.values))
        scale = _likelihoods(signals.values, self.means, self.variances, self.outliers, table, regular)
        if not math.isfinite(scale):
            raise CrnError("the signal is too far from every level", hint="are the two in the same units?")
        rows = np.arange(len(table), dtype=np.uint32)
        return Evidence(table, rows, self.topology.levels, signals.bounds), scale, regular

    def warn_if_far(self, signals: Signals) -> None:
        """Warns if most samples are far from every level, as they are in the wrong column or unit."""
        some = signals.values[:: len(signals.values) // 1000 + 1, None]
        if (distance := np.median(np.min(np.abs(some - self.means) / np.sqrt(self.variances), axis=1))) > 4:
            found = f"a typical sample is {distance:.2g} standard deviations from the nearest level"
            warn(f"{found}; are the column and the units right?", stacklevel=3)

    def log_likelihood(self, signals: SignalsLike) -> float:
        """The natural logarithm of the density of all the signals together."""
        evidence, scale = self.evidence(signals := Signals.of(signals))
        if self._has_bounds(evidence):
            return self.attribution(signals)[0].log_likelihood
        return core.log_likelihood(self.topology.chain, evidence)[0] + scale

    def expectations(self, signals: SignalsLike) -> Expectations:
        """The E-step. Its `emissions` are the probability of each level at each sample."""
        return self.attribution(Signals.of(signals))[0]

    def attribution(self, signals: Signals) -> tuple[Expectations, Floats]:
        """The E-step, and the probability that each sample is no outlier."""
        evidence, scale, regular = self._weighed(signals)
        found = core.expectations(self.topology.chain, evidence)
        if self._has_bounds(evidence) and found.emissions.sum(where=evidence.table <= _LEAST_RATIO) > 1e-13:
            exact = logspace.expectations(self.topology, self._logs(signals), signals.bounds)
            return exact._replace(overlap=found.overlap), regular
        return found._replace(log_likelihood=found.log_likelihood + scale), regular

    def viterbi(self, signals: SignalsLike) -> Path:
        """The levels along the likeliest path of states, all signals end to end."""
        evidence, levels = self.evidence(signals := Signals.of(signals))[0], self.topology.levels.astype(np.int64)
        path = levels[core.viterbi(self.topology.chain, evidence)[0]]
        if self._has_bounds(evidence) and evidence.table[evidence.rows, path].min() <= _LEAST_RATIO:
            return levels[logspace.viterbi(self.topology, self._logs(signals), signals.bounds)]
        return path

    def _has_bounds(self, evidence: Evidence) -> bool:
        """Whether some of the evidence only bounds a likelihood that should be exact."""
        return not self.outliers and evidence.table.min() <= _LEAST_RATIO

    def _logs(self, signals: Signals) -> Floats:
        return -0.5 * (
            np.log(2 * np.pi * self.variances) + (signals.values[:, None] - self.means) ** 2 / self.variances
        )

    def step(
        self, signals: SignalsLike, variance_floor: float | None = None, shared: bool = False
    ) -> tuple[Model, float]:
        """The model after one EM step, and the log-likelihood before it. Without a floor, emissions are frozen."""
        signals = Signals.of(signals)
        found, regular = self.attribution(signals)
        moved = self.with_emissions_of(signals, found.emissions, regular, variance_floor, shared)
        return replace(moved, topology=self.topology.reweighted(found.moves)), found.log_likelihood

    def with_emissions_of(
        self, signals: Signals, shares: Floats, regular: Floats, variance_floor: float | None, shared: bool = False
    ) -> Model:
        """Each level's Gaussian fitted to its shares of the regular samples. Without a floor, nothing changes."""
        if variance_floor is None:
            return self
        weight, first, second = _moments(signals.values, self.means, shares, regular)
        seen = weight > 1e-9
        shift, square = np.array([first, second]) / np.where(seen, weight, np.inf)
        variances = np.where(seen, square - shift**2, self.variances)
        if shared and seen.any():
            variances[:] = np.average(variances, weights=weight)
        outliers = self.outliers and outlier_share(1 - regular.mean(), len(regular))
        return Model(self.means + shift, np.maximum(variances, variance_floor), self.topology, outliers)

    def in_order(self) -> Model:
        """With its levels numbered from the lowest mean up."""
        order = np.argsort(self.means, kind="stable")
        levels = np.argsort(order).astype(np.uint32)[self.topology.levels]
        return Model(self.means[order], self.variances[order], Topology(levels, self.topology.chain), self.outliers)

    def sample(self, length: int, seed: int | np.random.Generator | None = None) -> tuple[Floats, Path]:
        """A signal without outliers, and its true levels."""
        require_count("length", length)
        check_limit(length, MAX_TABLE, "samples")
        random = np.random.default_rng(seed)
        levels = self.topology.levels.astype(np.int64)[core.sample_path(self.topology.chain, random.random(length))]
        return random.normal(self.means[levels], np.sqrt(self.variances)[levels]), levels


def outlier_share(seen: float, samples: int) -> float:
    """The share of outliers, kept below a half and above 0, from where EM could never raise it."""
    return float(np.clip(seen, 0.1 / samples, 0.5))


def checked_emissions(means: ArrayLike, variances: ArrayLike, levels: int) -> tuple[Floats, Floats]:
    """The means and variances as arrays, if there is a valid pair for each level."""
    centres, spreads = np.array(means, float), np.array(variances, float)
    if not centres.shape == spreads.shape == (levels,):
        raise CrnError(f"{levels} levels need {levels} means and variances, not {centres.size} and {spreads.size}")
    if not np.all(np.isfinite(centres) & np.isfinite(spreads) & (spreads > 0)):
        raise CrnError("every mean must be finite, and every variance finite and above 0")
    return centres, spreads


@kernel
def _likelihoods(
    values: Floats, means: Floats, variances: Floats, outliers: float, table: Floats, regular: Floats
) -> float:
    """Fills the `table` of `Model.evidence` and the `regular` of `Model.regularity`, and returns the table's scale."""
    heights, curvatures = -0.5 * np.log(2 * np.pi * variances) + math.log1p(-outliers), -0.5 / variances
    low, high = np.min(means - _REACH * np.sqrt(variances)), np.max(means + _REACH * np.sqrt(variances))
    centre, width = (low + high) / 2, (high - low) / 2
    peak, scale, product = math.log(max(outliers, 1e-300) / (np.pi * width)), 0.0, 1.0
    for l in range(len(values)):
        largest = -math.inf
        for k in range(len(means)):
            table[l, k] = heights[k] + curvatures[k] * (values[l] - means[k]) ** 2
            largest = max(largest, table[l, k])
        for k in range(len(means)):
            table[l, k] = math.exp(max(table[l, k] - largest, _LEAST_LOG_RATIO))
        if outliers:
            distance = abs(values[l] - centre) / width
            if distance > _FAR:
                table[l], regular[l], largest = 1, 0, peak - 2 * math.log(math.hypot(1, distance))
            elif peak - largest > 100:
                regular[l], largest = 0, peak - math.log1p(distance**2)
            else:
                regular[l] = 1 / (1 + math.exp(peak - largest) / (1 + distance**2))
                # One logarithm serves many samples.
                product *= regular[l]
                if product < 1e-200:
                    scale, product = scale - math.log(product), 1.0
        scale += largest
    return scale - math.log(product)


@kernel
def _moments(values: Floats, means: Floats, shares: Floats, regular: Floats) -> Floats:
    """Each level's weighted moments of order 0 to 2, about its old mean so that a large offset costs no digits."""
    moments = np.empty((3, len(means)))
    for k in range(len(means)):
        total = first = second = 0.0
        for l in range(len(values)):
            weight, deviation = shares[l, k] * regular[l], values[l] - means[k]
            total, first, second = total + weight, first + weight * deviation, second + weight * deviation**2
        moments[0, k], moments[1, k], moments[2, k] = total, first, second
    return moments

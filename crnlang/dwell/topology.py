"""How long a signal stays at each level, as a sparse graph of hidden states."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, check_limit
from crnlang.hmm.chain import Chain, Indices

MAX_STATES = 4096

# No allowed transition is learned down to 0, or a later signal that takes it could not be decoded.
RAREST = 1e-12

Edges = dict[tuple[int, int], float]


class Branch(NamedTuple):
    """A convolution chain: the share of a level's dwells that take it, and the mean time in each of its stages."""

    weight: float
    stages: Sequence[float]


@dataclass(frozen=True, eq=False)
class Topology:
    """A Markov chain of hidden states, each of which belongs to a level. See `geometric`, `chains` and `explicit`."""

    levels: Indices  # of each state
    chain: Chain

    @classmethod
    def of(cls, levels: Sequence[int], edges: Edges, pi: ArrayLike | None = None) -> Topology:
        """From each state's level, and the probability of each allowed (source, target).

        Without `pi`, a signal starts at a random moment of a long run, or once in a hundred times in any state.
        """
        check_limit(len(levels), MAX_STATES, "hidden states")
        pairs = sorted(edges)
        sources, targets = np.array(pairs, np.uint32).reshape(-1, 2).T.copy()
        chain = Chain(np.ones(len(levels)), sources, targets, np.array([edges[pair] for pair in pairs], float))
        start = 0.99 * _occupancy(chain) + 0.01 / len(levels) if pi is None else np.array(pi, float)
        return cls(np.array(levels, np.uint32), chain._replace(pi=start))

    @property
    def n_levels(self) -> int:
        """The number of levels."""
        return int(self.levels.max()) + 1

    @property
    def names(self) -> list[str]:
        """`L1_2` is state 2 of level 1."""
        return [f"L{level}_{np.sum(self.levels[:state] == level)}" for state, level in enumerate(self.levels)]

    def matrix(self) -> Floats:
        """The transition probabilities as a dense matrix, with a row for each source."""
        return _matrix(self.chain)

    def reweighted(self, counts: Floats) -> Topology:
        """The transitions out of each state in proportion to these counts. A state without any keeps its own."""
        sources = self.chain.sources
        counts = np.where(np.bincount(sources, counts)[sources] > 0, counts, self.chain.probabilities)
        shares = np.maximum(counts / np.bincount(sources, counts)[sources], RAREST)
        return Topology(self.levels, self.chain._replace(probabilities=shares / np.bincount(sources, shares)[sources]))

    def jumps(self) -> Floats:
        """The probability that a dwell at one level is followed by one at another."""
        member = np.eye(self.n_levels)[self.levels]
        between = member.T @ self._crossings() @ member
        return between / between.sum(1, keepdims=True)

    def survival(self, level: int, durations: Iterable[int]) -> Floats:
        """The probability that a dwell lasts at least so many samples, for each of these rising durations."""
        present, stay = self._within(level)
        shares, reached = [], 1
        for duration in durations:
            present, reached = present @ np.linalg.matrix_power(stay, duration - reached), duration
            shares.append(present.sum())
        return np.array(shares)

    def mean_excess(self, level: int, duration: int) -> float:
        """By how many samples the dwells that reach this duration outlast it, on average."""
        present, stay = self._within(level)
        present = present @ np.linalg.matrix_power(stay, duration - 1)
        remaining = present @ np.linalg.solve(np.eye(len(stay)) * (1 + 1e-15) - stay, np.ones(len(stay)))
        return max(float(remaining / present.sum()) - 1, 0) if present.any() else 0

    def mean_dwells(self) -> Floats:
        """The mean dwell at each level, in samples."""
        return np.array([1 + self.mean_excess(level, 1) for level in range(self.n_levels)])

    def dwell_errors(self, samples: int) -> Floats:
        """The standard error of each mean dwell, if the dwells in so many samples were seen without noise."""
        errors = []
        for level in range(self.n_levels):
            present, stay = self._within(level)
            leave = np.eye(len(stay)) * (1 + 1e-15) - stay
            remaining = np.linalg.solve(leave, np.ones(len(stay)))
            mean = present @ remaining
            variance = 2 * present @ np.linalg.solve(leave, remaining) - mean - mean**2
            dwells = samples * self.shares()[level] / mean
            errors.append(np.sqrt(max(variance, 0) / max(dwells, 1)))
        return np.array(errors)

    def shares(self) -> Floats:
        """The share of the time at each level, in the long run."""
        return _occupancy(self.chain) @ np.eye(self.n_levels)[self.levels]

    def _within(self, level: int) -> tuple[Floats, Floats]:
        """Where a level's dwells start, and the transitions that stay in it."""
        inside = self.levels == level
        entries = self._crossings().sum(0)[inside]
        if not entries.any():
            entries[0] = 1
        return entries / entries.sum(), self.matrix()[np.ix_(inside, inside)]

    def _crossings(self) -> Floats:
        """How often, in the long run, each transition between levels is taken."""
        return _occupancy(self.chain)[:, None] * self.matrix() * (self.levels[:, None] != self.levels)


def geometric(mean_dwells: Sequence[float], jumps: ArrayLike | None = None) -> Topology:
    """One state for each level, with these mean dwells in samples. `jumps` are as in `chains`."""
    return chains([[Branch(1, [mean])] for mean in mean_dwells], jumps)


def chains(branches: Sequence[Sequence[Branch]], jumps: ArrayLike | None = None) -> Topology:
    """For each level, a mixture of chains of geometric stages.

    `jumps[a][b]` weighs the chance that level b follows level a; by default all are equal. A jump or a weight of 0
    makes no transition.
    """
    following = checked_jumps(jumps, len(branches))
    levels: list[int] = []
    entries, exits, edges = [], [], Edges()
    for level, mixture in enumerate(branches):
        weights = distribution([weight for weight, _ in mixture], f"the weights of level {level}'s chains")
        for weight, (_, stages) in zip(weights, mixture):
            if not (len(stages) and all(1 <= mean < np.inf for mean in stages)):
                raise CrnError(f"a chain of level {level} needs stages that each last 1 sample or more on average")
            entries.append((len(levels), weight))
            for state, mean in enumerate(stages, len(levels)):
                edges[state, state] = 1 - 1 / mean
                levels.append(level)
                edges[state, state + 1] = 1 / mean
            exits.append((state, edges.pop((state, state + 1))))
    for last, leave in exits:
        for first, weight in entries:
            if probability := leave * following[levels[last], levels[first]] * weight:
                edges[last, first] = probability
    return Topology.of(levels, edges)


@dataclass(frozen=True, eq=False)
class Durations:
    """Explicit dwell times. `histograms[level][d - 1]` is the probability of a dwell of d samples.

    A dwell in the last bin goes on for each further sample with the probability `tails[level]`.
    """

    histograms: list[Floats]
    tails: Floats
    jumps: Floats

    @classmethod
    def of(
        cls, histograms: Sequence[ArrayLike], jumps: ArrayLike | None = None, tails: ArrayLike | None = None
    ) -> Durations:
        """Checks and normalises its arguments. By default there are no tails, and all jumps are equally likely."""
        bins = [distribution(each, f"the dwell histogram of level {level}") for level, each in enumerate(histograms)]
        check_limit(sum(map(len, bins)), MAX_STATES, "bins in the dwell histograms")
        stays = np.zeros(len(bins)) if tails is None else np.array(tails, float)
        if stays.shape != (len(bins),) or not np.all((stays >= 0) & (stays < 1)):
            raise CrnError(f"the tails must be {len(bins)} probabilities below 1")
        for level, (histogram, stay) in enumerate(zip(bins, stays)):
            if len(histogram) == 1:
                bins[level] = np.array([1 - stay, stay])
        return cls(bins, stays, checked_jumps(jumps, len(bins)))

    @property
    def firsts(self) -> Indices:
        """The state in which a dwell at each level starts. State `first + r` has r samples left, itself included."""
        return np.cumsum([0, *map(len, self.histograms[:-1])], dtype=np.uint32)

    def topology(self) -> Topology:
        """A dwell has one path through these states, so that Viterbi weighs it by its whole probability."""
        levels: list[int] = []
        edges, firsts = Edges(), self.firsts.tolist()
        for level, (first, histogram, tail) in enumerate(zip(firsts, self.histograms, self.tails)):
            levels += [level] * len(histogram)
            last = len(levels) - 1
            edges[last, last] = tail
            for state in range(first + 1, last + 1):
                edges[first, state] = histogram[state - first]
                if state > first + 1:
                    edges[state, state - 1] = 1 - tail * (state == last)
            for other in np.flatnonzero(self.jumps[level]):
                edges[first, firsts[other]] = self.jumps[level, other] * histogram[0]
                edges[first + 1, firsts[other]] = self.jumps[level, other] * (1 - tail * (first + 1 == last))
        return Topology.of(levels, {pair: probability for pair, probability in edges.items() if probability})


def explicit(
    histograms: Sequence[ArrayLike], jumps: ArrayLike | None = None, tails: ArrayLike | None = None
) -> Topology:
    """A histogram of dwells of 1, 2, ... samples for each level. See `Durations` for the tails."""
    return Durations.of(histograms, jumps, tails).topology()


def distribution(weights: ArrayLike, what: str) -> Floats:
    """The weights scaled to sum to 1. `what` names them in an error."""
    values = np.array(weights, float)
    if values.ndim != 1 or not (np.all(values >= 0) and 0 < values.sum() < np.inf):
        raise CrnError(f"{what} must be a list of numbers, none negative and not all 0")
    return values / values.sum()


def checked_jumps(jumps: ArrayLike | None, levels: int) -> Floats:
    """The jumps with each row scaled to sum to 1, or equal ones if none are given."""
    if levels < 2:
        raise CrnError(f"dwell times need at least 2 levels, not {levels}")
    matrix = 1 - np.eye(levels) if jumps is None else np.array(jumps, float)
    if matrix.shape != (levels, levels) or matrix.diagonal().any():
        raise CrnError(f"the jumps must be a {levels} by {levels} table with 0 on its diagonal")
    return np.array([distribution(row, f"the jumps from level {level}") for level, row in enumerate(matrix)])


def _matrix(chain: Chain) -> Floats:
    matrix = np.zeros((len(chain.pi), len(chain.pi)))
    matrix[chain.sources, chain.targets] = chain.probabilities
    return matrix


def _occupancy(chain: Chain) -> Floats:
    """The long-run share of each state. Rare restarts make it unique and positive, whatever the graph."""
    size = len(chain.pi)
    shares = np.abs(np.linalg.solve(np.eye(size) - (1 - 1e-11) * _matrix(chain).T, np.ones(size)))
    return shares / shares.sum()

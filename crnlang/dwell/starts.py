"""Chains to start EM from, shaped after the dwells that a first model decodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.dwell.topology import Branch, chains, geometric

_ITERATIONS = 40
_SAMPLES = 200_000
_OVERLOOKED = 0.01  # the share of a level's dwells that one chain may miss
_WORTH = 0.02  # the log-likelihood that a further chain must add to each dwell
_BRIEF = 1.1  # samples in a stage that only delays; at exactly 1, EM could never lengthen it
_TOO_SHORT = -8.0  # the log-probability granted to a dwell that is shorter than its chain


def chain_model(signals: Signals, first: Model, chain: int, mixture: int | None) -> Model:
    """The `first` model's levels in rising order, each with chains that are fitted to its decoded dwells.

    A chain cannot make a dwell shorter than itself, so some levels get fewer stages than `chain`. Nor can one chain
    make both brief and lasting dwells, so it overlooks the brief ones that noise half hides. Unless `mixture` is given,
    the levels that have both kinds then get two chains.
    """
    first = first.in_order()
    jumps, excerpt = first.topology.jumps() + 1e-4 * (1 - np.eye(len(first.means))), signals.excerpt(_SAMPLES)
    plain = replace(
        first, topology=geometric(list(first.topology.mean_dwells().clip(_BRIEF, len(signals.values))), jumps)
    )
    dwells, calmer = _dwells(signals, first, chain), _dwells(excerpt, plain, chain)

    def fitted(seen: NDArray[np.int64], mixtures: Sequence[int]) -> list[Branch]:
        return max((_branches(seen, chain, count) for count in mixtures), key=lambda fit: fit[1])[0]

    def model(*mixtures: int) -> Model:
        """The first model's brief states may flicker with the noise, so calmer dwells may give longer chains."""
        branches = [fitted(each, mixtures) for each in dwells]
        best, score = replace(first, topology=chains(branches, jumps)), None
        for level, each in enumerate(calmer):
            if _shortest(longer := fitted(each, mixtures)) > _shortest(branches[level]):
                others = [*branches[:level], longer, *branches[level + 1 :]]
                other, score = replace(first, topology=chains(others, jumps)), score or best.log_likelihood(excerpt)
                if (its_score := other.log_likelihood(excerpt)) > score:
                    branches, best, score = others, other, its_score
        return best

    if mixture or chain == 1:
        return model(mixture or 1)
    single, mixed = model(1), model(1, 2)
    if np.array_equal(single.topology.levels, mixed.topology.levels):
        return single
    return mixed if np.any(_entries(mixed, excerpt) > (1 + _OVERLOOKED) * _entries(single, excerpt) + 0.5) else single


def _dwells(signals: Signals, model: Model, chain: int) -> list[NDArray[np.int64]]:
    levels, lengths, cut = signals.dwells(model.viterbi(signals))
    dwells = []
    for level in range(len(model.means)):
        # A dwell that was cut short says little, unless there are hardly any others.
        whole, every = lengths[(levels == level) & ~cut], lengths[levels == level]
        dwells.append(whole if len(whole) >= 5 else np.append(every, 2 * chain))
    return dwells


def _shortest(branches: list[Branch]) -> int:
    return min(len(branch.stages) for branch in branches)


def _entries(model: Model, signals: Signals) -> Floats:
    """How many dwells at each level the model expects the signals to hold."""
    levels, chain = model.topology.levels, model.topology.chain
    jumps = model.expectations(signals).moves * (levels[chain.sources] != levels[chain.targets])
    return jumps @ np.eye(len(model.means))[levels[chain.targets]]


def _branches(dwells: NDArray[np.int64], chain: int, mixture: int) -> tuple[list[Branch], float]:
    """EM for a mixture of delayed negative binomials, each of which also picks its number of stages.

    The score is the log-likelihood, less a penalty for each chain.
    """
    lengths, counts = np.unique(dwells, return_counts=True)
    shapes = [(stages, stages) for stages in range(1, chain + 1)] + [(chain, slow) for slow in range(1, chain)]
    stages, slow = np.array(shapes).T[..., None]
    waits = np.maximum(lengths - stages, 0)
    log_factorials = np.cumsum(np.log(np.maximum(np.arange(lengths[-1] + chain), 1)))
    ways = log_factorials[waits + slow - 1] - log_factorials[waits] - log_factorials[slow - 1]

    centres = np.linspace(np.log(lengths[0]), np.log(lengths[-1]), 2 * mixture + 1)[1::2, None]
    logs: Floats = -((np.log(lengths) - centres) ** 2)
    for _ in range(_ITERATIONS if mixture > 1 else 1):
        shares = np.exp(logs - logs.max(0)) + 1e-12
        shares *= counts / shares.sum(0)
        branches = []
        for branch, share in enumerate(shares):
            means = np.maximum(1 + (waits @ share / share.sum())[:, None] / slow, _BRIEF)
            scores = ways - slow * np.log(means) + waits * np.log1p(-1 / means)
            scores = np.where(lengths >= stages, scores, _TOO_SHORT - np.log(lengths @ share / share.sum()))
            best = np.argmax(scores @ share)
            logs[branch] = scores[best] + np.log(share.sum())
            brief = [_BRIEF] * (stages[best, 0] - slow[best, 0])
            branches.append(Branch(share.sum() + 0.5, brief + [means[best, 0]] * slow[best, 0]))
    score = (np.logaddexp.reduce(logs) - np.log(len(dwells))) @ counts
    return branches, score - mixture * (np.log(len(dwells)) + _WORTH * len(dwells))

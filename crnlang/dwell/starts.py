"""Chains to start EM from, shaped after the dwells that a first model decodes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.dwell.topology import Branch, chains

_ITERATIONS = 40
_BRIEF = 1.1  # samples in a stage that only delays; at exactly 1, EM could never lengthen it
_TOO_SHORT = -8.0  # the log-probability granted to a dwell that is shorter than its chain


def chain_model(signals: Signals, first: Model, chain: int, mixture: int) -> Model:
    """Levels go in order of their means. A chain cannot make a dwell shorter than itself, so some get fewer stages."""
    order = np.argsort(first.means, kind="stable")
    levels, lengths, cut = signals.dwells(first.viterbi(signals))
    branches = []
    for level in order:
        # A dwell that was cut short says little, unless there are hardly any others.
        whole, every = lengths[(levels == level) & ~cut], lengths[levels == level]
        branches.append(_branches(whole if len(whole) >= 5 else np.append(every, 2 * chain), chain, mixture))
    jumps = first.topology.jumps()[np.ix_(order, order)] + 1e-4 * (1 - np.eye(len(order)))
    return Model(first.means[order], first.variances[order], chains(branches, jumps))


def _branches(dwells: NDArray[np.int64], chain: int, mixture: int) -> list[Branch]:
    """EM for a mixture of delayed negative binomials, each of which also picks its number of stages."""
    lengths, counts = np.unique(dwells, return_counts=True)
    shapes = [(stages, stages) for stages in range(1, chain + 1)] + [(chain, slow) for slow in range(1, chain)]
    stages, slow = np.array(shapes).T[..., None]
    waits = np.maximum(lengths - stages, 0)
    log_factorials = np.cumsum(np.log(np.maximum(np.arange(lengths[-1] + chain), 1)))
    ways = log_factorials[waits + slow - 1] - log_factorials[waits] - log_factorials[slow - 1]

    centres = np.linspace(np.log(lengths[0]), np.log(lengths[-1]), 2 * mixture + 1)[1::2, None]
    logs: Floats = -((np.log(lengths) - centres) ** 2)
    for _ in range(_ITERATIONS):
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
    return branches

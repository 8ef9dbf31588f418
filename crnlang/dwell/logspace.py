"""The passes in logarithms, for a sample that is forced to a level whose likelihood no float can hold.

They are slow, and ordinary signals never need them. `logs` has a row for each sample and a column for each level.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.dwell.topology import Topology
from crnlang.hmm.chain import Chain, Expectations, Indices
from crnlang.jit import kernel


def expectations(topology: Topology, logs: Floats, bounds: NDArray[np.int64]) -> Expectations:
    """The E-step, as `Model.expectations` gives it."""
    chain, score = _in_logs(topology.chain), 0.0
    starts, moves, shares = np.zeros(len(chain.pi)), np.zeros(len(chain.sources)), np.zeros(logs.shape)
    for run, its_shares in zip(np.split(logs, bounds[1:-1]), np.split(shares, bounds[1:-1])):
        alpha, total = _forward(chain, topology.levels, run, False)
        starts += _backward(chain, topology.levels, run, alpha, moves, its_shares)
        score += total
    return Expectations(score, -1, starts, moves, shares)


def viterbi(topology: Topology, logs: Floats, bounds: NDArray[np.int64]) -> Indices:
    """The likeliest state at each sample, all runs end to end."""
    chain = _in_logs(topology.chain)
    runs = np.split(logs, bounds[1:-1])
    return np.concatenate([_trace(chain, _forward(chain, topology.levels, run, True)[0]) for run in runs])


def _in_logs(chain: Chain) -> Chain:
    with np.errstate(divide="ignore"):
        return chain._replace(pi=np.log(chain.pi), probabilities=np.log(chain.probabilities))


@kernel
def _forward(chain: Chain, levels: Indices, logs: Floats, likeliest: bool) -> tuple[Floats, float]:
    """Log alpha and the log-likelihood, over all paths or the likeliest alone. Each row's largest entry is 0."""
    alpha, score = np.full((len(logs), len(levels)), -np.inf), 0.0
    alpha[0] = chain.pi
    for l in range(len(logs)):
        for move in range(len(chain.sources) if l else 0):
            old, new = alpha[l, chain.targets[move]], alpha[l - 1, chain.sources[move]] + chain.probabilities[move]
            alpha[l, chain.targets[move]] = max(old, new) if likeliest else np.logaddexp(old, new)
        alpha[l] += logs[l][levels]
        score += alpha[l].max()
        alpha[l] -= alpha[l].max()
    return alpha, score + np.log(np.exp(alpha[-1]).sum())


@kernel
def _backward(chain: Chain, levels: Indices, logs: Floats, alpha: Floats, moves: Floats, shares: Floats) -> Floats:
    """Adds to the moves and the levels' shares, and gives the posterior of the first state."""
    beta, states = np.zeros(len(levels)), np.zeros(len(levels))
    for l in range(len(logs) - 1, -1, -1):
        states = _normalised(alpha[l] + beta)
        for state in range(len(levels)):
            shares[l, levels[state]] += states[state]
        if l:
            onward = chain.probabilities + (beta + logs[l][levels])[chain.targets]
            moves += _normalised(alpha[l - 1][chain.sources] + onward)
            beta[:] = -np.inf
            for move in range(len(onward)):
                beta[chain.sources[move]] = np.logaddexp(beta[chain.sources[move]], onward[move])
            beta -= beta.max()
    return states


@kernel
def _normalised(logs: Floats) -> Floats:
    weights: Floats = np.exp(logs - logs.max())
    return weights / weights.sum()


@kernel
def _trace(chain: Chain, best: Floats) -> Indices:
    path = np.full(len(best), best[-1].argmax(), np.uint32)
    for l in range(len(best) - 1, 0, -1):
        scores = np.where(chain.targets == path[l], best[l - 1][chain.sources] + chain.probabilities, -np.inf)
        path[l - 1] = chain.sources[scores.argmax()]
    return path

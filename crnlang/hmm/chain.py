"""The forward-backward and Viterbi algorithms, for any Markov chain and any kind of evidence."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.jit import inline, kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]


class Chain(NamedTuple):
    """Start probabilities, and the allowed transitions in order of source and then of target."""

    pi: Floats
    sources: Indices
    targets: Indices
    probabilities: Floats

    @classmethod
    def dense(cls, pi: Floats, theta: Floats) -> Chain:
        sources, targets = np.indices(theta.shape, np.uint32).reshape(2, -1)
        return cls(np.array(pi, float), sources, targets, np.array(theta, float).ravel())


class Evidence(NamedTuple):
    """State h gives position l the likelihood `table[rows[l], columns[h]]`. Sequence r is `bounds[r]:bounds[r + 1]`."""

    table: Floats
    rows: Indices
    columns: Indices
    bounds: NDArray[np.int64]


class Expectations(NamedTuple):
    log_likelihood: float
    impossible: int  # the first position that the model cannot produce, or -1
    starts: Floats  # expected number of sequences that start in each state
    moves: Floats  # expected uses of each transition
    emissions: Floats  # expected uses of each entry of the evidence table


@inline
def _advance(chain: Chain, before: Floats, after: Floats) -> None:
    after[:] = 0
    for e in range(len(chain.sources)):
        after[chain.targets[e]] += before[chain.sources[e]] * chain.probabilities[e]


@kernel
def forward(chain: Chain, evidence: Evidence, alpha: Floats) -> tuple[float, int]:
    """The log-likelihood and the first impossible position, or -1.

    Fills `alpha`, each row normalised. With fewer rows than positions, at least two, it keeps only the latest.
    """
    log_likelihood, pending, size = 0.0, 1.0, len(chain.pi)
    for r in range(len(evidence.bounds) - 1):
        for l in range(evidence.bounds[r], evidence.bounds[r + 1]):
            row, likelihoods, total = alpha[l % len(alpha)], evidence.table[evidence.rows[l]], 0.0
            if l == evidence.bounds[r]:
                for h in range(size):
                    row[h] = chain.pi[h]
            else:
                _advance(chain, alpha[(l - 1) % len(alpha)], row)
            for h in range(size):
                row[h] *= likelihoods[evidence.columns[h]]
                total += row[h]
            if not total > 0:
                return -math.inf, l
            for h in range(size):
                row[h] /= total
            # Logarithms are slow, so totals are multiplied together for as long as that is safe.
            if 1e-100 < total < 1e100 and 1e-100 < pending < 1e100:
                pending *= total
            else:
                log_likelihood, pending = log_likelihood + math.log(pending) + math.log(total), 1.0
    return log_likelihood + math.log(pending), -1


@kernel
def backward(chain: Chain, evidence: Evidence, alpha: Floats, beta: Floats) -> tuple[Floats, Floats, Floats]:
    """The expected starts, moves and emissions. Fills `beta` as `forward` fills `alpha`, though not normalised."""
    size, edges = len(chain.pi), len(chain.sources)
    starts, moves, emissions = np.zeros(size), np.zeros(edges), np.zeros(evidence.table.shape)
    ahead = np.empty(size)
    for r in range(len(evidence.bounds) - 1):
        first, last = evidence.bounds[r], evidence.bounds[r + 1] - 1
        for l in range(last, first - 1, -1):
            row, filtered, total = beta[l % len(beta)], alpha[l], 0.0
            row[:] = 1.0 if l == last else 0.0
            if l < last:
                for e in range(edges):
                    row[chain.sources[e]] += chain.probabilities[e] * ahead[chain.targets[e]]
            for h in range(size):
                total += filtered[h] * row[h]
            if l < last:
                for e in range(edges):
                    moves[e] += filtered[chain.sources[e]] / total * ahead[chain.targets[e]]
            likelihoods, counts = evidence.table[evidence.rows[l]], emissions[evidence.rows[l]]
            for h in range(size):
                # A state that cannot be reached here may explain the rest so well that it would overflow.
                row[h] = min(row[h] / total, 1e250)
                counts[evidence.columns[h]] += filtered[h] * row[h]
                ahead[h] = row[h] * likelihoods[evidence.columns[h]]
                if l == first:
                    starts[h] += filtered[h] * row[h]
    for e in range(edges):
        moves[e] = moves[e] * chain.probabilities[e] if chain.probabilities[e] else 0.0
    return starts, moves, emissions


def log_likelihood(chain: Chain, evidence: Evidence) -> tuple[float, int]:
    return forward(chain, evidence, np.empty((2, len(chain.pi))))


def expectations(chain: Chain, evidence: Evidence) -> Expectations:
    """The E-step. If a position is impossible, the counts are 0."""
    alpha = np.empty((len(evidence.rows), len(chain.pi)))
    score, impossible = forward(chain, evidence, alpha)
    if impossible >= 0:
        return Expectations(score, impossible, 0 * chain.pi, 0 * chain.probabilities, 0 * evidence.table)
    return Expectations(score, impossible, *backward(chain, evidence, alpha, np.empty((2, len(chain.pi)))))


def viterbi(chain: Chain, evidence: Evidence) -> tuple[Indices, float]:
    """The likeliest state at each position, over all sequences, and the log-probability of those paths."""
    with np.errstate(divide="ignore"):
        logs = chain._replace(pi=np.log(chain.pi), probabilities=np.log(chain.probabilities))
        table = np.log(evidence.table)
    pointers = np.empty((len(evidence.rows), len(chain.pi)), np.min_scalar_type(len(chain.pi) - 1))
    return _viterbi(logs, evidence._replace(table=table), pointers)


@kernel
def _viterbi(chain: Chain, evidence: Evidence, pointers: NDArray[np.unsignedinteger]) -> tuple[Indices, float]:
    size = len(chain.pi)
    path, score, best, following = np.empty(len(evidence.rows), np.uint32), 0.0, np.empty(size), np.empty(size)
    for r in range(len(evidence.bounds) - 1):
        first, end = evidence.bounds[r], evidence.bounds[r + 1]
        for l in range(first, end):
            for h in range(size):
                following[h], pointers[l, h] = chain.pi[h] if l == first else -math.inf, 0
            for e in range(len(chain.sources) if l > first else 0):
                candidate = best[chain.sources[e]] + chain.probabilities[e]
                if candidate > following[chain.targets[e]]:
                    following[chain.targets[e]], pointers[l, chain.targets[e]] = candidate, chain.sources[e]
            for h in range(size):
                best[h] = following[h] + evidence.table[evidence.rows[l], evidence.columns[h]]
        state = np.argmax(best)
        score += best[state]
        for l in range(end - 1, first - 1, -1):
            path[l] = state
            state = pointers[l, state]
    return path, score


@kernel
def sample_path(chain: Chain, uniforms: Floats) -> Indices:
    """A path of states, one for each of these numbers in [0, 1)."""
    path = np.empty(len(uniforms), np.uint32)
    starts = np.searchsorted(chain.sources, np.arange(len(chain.pi) + 1))
    for l in range(len(uniforms)):
        first = starts[path[l - 1]] if l else 0
        options = chain.probabilities[first : starts[path[l - 1] + 1]] if l else chain.pi
        left, chosen = uniforms[l], 0
        for option in range(len(options)):
            if options[option] > 0 and left >= 0:
                left, chosen = left - options[option], option
        path[l] = chain.targets[first + chosen] if l else chosen
    return path

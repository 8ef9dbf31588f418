"""The classical algorithms. They know nothing of networks, which makes them the networks' oracle."""

from __future__ import annotations

from typing import Any

import numpy as np

from crnlang.arguments import require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, check_limit
from crnlang.hmm import chain
from crnlang.hmm.model import DEFAULT_SEED, HMM, Symbol
from crnlang.hmm.observations import Observations, Sequences, encode

MAX_SAMPLED = 100_000_000


def as_chain(data: Observations, model: HMM) -> tuple[chain.Chain, chain.Evidence]:
    states = np.arange(len(model.pi), dtype=np.uint32)
    return chain.Chain.dense(model.pi, model.theta), chain.Evidence(model.psi.T.copy(), data.codes, states, data.bounds)


def step(data: Observations, model: HMM, learn_pi: bool) -> tuple[float, HMM]:
    """The log-likelihood, and the model after one Baum-Welch step. A state that is never visited keeps its rows."""
    counts = chain.expectations(*as_chain(data, model))
    pi = counts.starts if learn_pi else 0 * model.pi
    return counts.log_likelihood, model.with_counts(pi, counts.moves.reshape(model.theta.shape), counts.emissions.T)


def score(sequences: Sequences, model: HMM) -> float:
    """The log-likelihood of all the sequences together."""
    data = encode(sequences, model.symbols)
    log_likelihood, impossible = chain.log_likelihood(*as_chain(data, model))
    if impossible >= 0:
        symbol = model.symbols[data.codes[impossible]]
        reason = (
            "no state emits it"
            if not model.psi[:, data.codes[impossible]].any()
            else "no state that can be reached there emits it"
        )
        raise CrnError(
            f"the data is impossible under the model: {data.describe(impossible)} is `{symbol}`, and {reason}"
        )
    return log_likelihood


def posteriors(sequences: Sequences, model: HMM) -> list[Floats]:
    """For each sequence, the probability of each state (columns) at each position (rows)."""
    data = encode(sequences, model.symbols)
    score(data, model)
    alpha, beta = messages(*as_chain(data, model))
    return data.split(normalised(alpha * beta))


def decode(sequences: Sequences, model: HMM) -> list[list[Symbol]]:
    """For each sequence, the likeliest path of hidden states, by Viterbi's algorithm."""
    data = encode(sequences, model.symbols)
    score(data, model)
    path, _ = chain.viterbi(*as_chain(data, model))
    return [part.tolist() for part in data.split(np.array(model.hidden, object)[path])]


def sample(
    model: HMM, length: int, count: int = 1, seed: int = DEFAULT_SEED
) -> tuple[list[list[Symbol]], list[list[Symbol]]]:
    """`count` random sequences of symbols, and the hidden states that emitted them."""
    require_count("length", length)
    require_count("count", count)
    check_limit(length * count, MAX_SAMPLED, "symbols to sample")
    generator, markov = np.random.default_rng(seed), chain.Chain.dense(model.pi, model.theta)
    paths = np.array([chain.sample_path(markov, generator.random(length)) for _ in range(count)])
    codes = np.zeros_like(paths)
    for state, emissions in enumerate(model.psi):
        codes[paths == state] = generator.choice(len(emissions), np.count_nonzero(paths == state), p=emissions)
    return np.array(model.symbols, object)[codes].tolist(), np.array(model.hidden, object)[paths].tolist()


def messages(markov: chain.Chain, evidence: chain.Evidence) -> tuple[Floats, Floats]:
    """The forward and backward variables at every position, each row normalised. The data must be possible."""
    alpha, beta = np.empty((2, len(evidence.rows), len(markov.pi)))
    chain.forward(markov, evidence, alpha)
    chain.backward(markov, evidence, alpha, beta)
    return alpha, normalised(beta)


def normalised(rows: Any) -> Floats:
    return rows / rows.sum(axis=1, keepdims=True)

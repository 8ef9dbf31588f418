"""The classical algorithms. They know nothing of networks, which makes them the networks' oracle."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from crnlang.arguments import require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, check_limit
from crnlang.hmm import chain, wide
from crnlang.hmm.model import DEFAULT_SEED, HMM, Symbol
from crnlang.hmm.observations import Observations, Sequences, encode
from crnlang.hmm.pseudocounts import Pseudocounts

MAX_SAMPLED = 100_000_000

_LEAST_VISITS = 1e-25  # of a state, for floats to give the ratios among its counts


class Step(NamedTuple):
    """The result of one Baum-Welch step. The log-likelihood is that of the model before it."""

    log_likelihood: float
    model: HMM  # after the step
    overlap: float  # as in `chain.Expectations`


def as_chain(data: Observations, model: HMM) -> tuple[chain.Chain, chain.Evidence]:
    """The model and the data in the form that the passes of `chain` take."""
    states = np.arange(len(model.pi), dtype=np.uint32)
    return chain.Chain.dense(model.pi, model.theta), chain.Evidence(model.psi.T.copy(), data.codes, states, data.bounds)


def step(data: Observations, model: HMM, learn_pi: bool, prior: Pseudocounts | None = None) -> Step:
    """One Baum-Welch step. A state that has no counts keeps its rows."""
    problem, size = as_chain(data, model), len(model.pi)
    found = chain.expectations(*problem) if prior else chain.float_expectations(*problem)
    if found and (prior or found.moves.reshape(size, size).sum(axis=1).min() > _LEAST_VISITS):
        rows = [found.starts, found.moves.reshape(size, size), found.emissions.T]
    else:
        found = chain.wide_expectations(*problem)
        rows = [*map(wide.proportions, (found.starts, found.moves.reshape(size, size), found.emissions.T))]
    pi, theta, psi = map(np.add, rows, prior) if prior else rows
    return Step(found.log_likelihood, model.with_counts(pi * learn_pi, theta, psi), found.overlap)


def score(sequences: Sequences, model: HMM) -> float:
    """The natural logarithm of the probability of all the sequences together. Impossible data are an error."""
    data = encode(sequences, model.symbols)
    log_likelihood, impossible = chain.log_likelihood(*as_chain(data, model))
    _require_possible(data, model, impossible)
    return log_likelihood


def _require_possible(data: Observations, model: HMM, impossible: int) -> None:
    if impossible >= 0:
        code = data.codes[impossible]
        reason, hint = "no state that can be reached there emits it", None
        if not model.psi[:, code].any():
            reason, hint = "no state emits it", "a model learned with a pseudocount can emit each of its symbols"
        place = f"{data.describe(impossible)} is `{model.symbols[code]}`"
        raise CrnError(f"the data is impossible under the model: {place}, and {reason}", hint=hint)


def posteriors(sequences: Sequences, model: HMM) -> list[Floats]:
    """For each sequence, the probability of each state (columns) at each position (rows)."""
    data = encode(sequences, model.symbols)
    markov, evidence = as_chain(data, model)
    # With a row of evidence for each position, the expected uses of that row are the position's posteriors.
    own_rows = evidence._replace(
        table=evidence.table.take(data.codes, 0), rows=np.arange(len(data.codes), dtype=np.uint32)
    )
    found = chain.expectations(markov, own_rows)
    _require_possible(data, model, found.impossible)
    return data.split(np.minimum(found.emissions, 1, out=found.emissions))


def decode(sequences: Sequences, model: HMM) -> list[list[Symbol]]:
    """For each sequence, the likeliest path of hidden states, by Viterbi's algorithm."""
    data = encode(sequences, model.symbols)
    path, log_probability = chain.viterbi(*as_chain(data, model))
    if log_probability == -math.inf:
        score(data, model)  # names the place
    return [part.tolist() for part in data.split(np.array(model.hidden, object)[path])]


def sample(
    model: HMM, length: int, count: int = 1, seed: int = DEFAULT_SEED
) -> tuple[list[list[Symbol]], list[list[Symbol]]]:
    """`count` random sequences of `length` symbols, and the states that emitted them. They depend only on `seed`."""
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
    """The forward and backward variables at every position, each row normalised. Floats must be able to hold them."""
    alpha, beta = np.empty((2, len(evidence.rows), len(markov.pi)))
    chain.backward(markov, evidence, alpha, beta)
    return alpha, normalised(beta)


def normalised(rows: Any) -> Floats:
    """Each row scaled to sum to 1."""
    return rows / rows.sum(axis=1, keepdims=True)

"""Seeded hidden Markov sources with enough structure to be worth learning."""

from itertools import count
from typing import NamedTuple

import numpy as np

from crnlang import hmm

LEAST_GAIN = 0.1  # of classical Baum-Welch over plain symbol frequencies, in held-out log-likelihood a symbol


class Problem(NamedTuple):
    seed: int
    start: hmm.HMM
    train: np.ndarray
    test: np.ndarray
    classical: float  # the held-out log-likelihood a symbol that Baum-Welch reaches from the start


def source(hidden, symbols, generator):
    theta = 0.8 * np.eye(hidden) + 0.2 * generator.dirichlet(np.ones(hidden), hidden)
    psi = 0.5 * np.eye(hidden, symbols) + 0.5 * generator.dirichlet(np.ones(symbols), hidden)
    return hmm.HMM(np.full(hidden, 1 / hidden), theta, psi)


def held_out(test, model):
    return hmm.score(test, model) / len(test)


def problems(first_seed=0, length=20_000):
    """H is 2 or 3 and V is 3 to 5. Sources on which Baum-Welch gains too little are passed over."""
    for seed in count(first_seed):
        generator = np.random.default_rng(seed)
        hidden, symbols = int(generator.integers(2, 4)), int(generator.integers(3, 6))
        train, test = np.array(hmm.sample(source(hidden, symbols, generator), length, 2, seed)[0])
        start = hmm.HMM.random(hidden, range(symbols), seed)
        classical = held_out(test, hmm.learn(train, start, "classical", iterations=500).model)
        frequencies = np.bincount(train, minlength=symbols) / length
        if classical - np.log(frequencies[test]).mean() >= LEAST_GAIN:
            yield Problem(seed, start, train, test, classical)

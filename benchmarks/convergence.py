"""How often learning with default options reaches a Baum-Welch fixed point, on seeded random problems.

python benchmarks/convergence.py [--problems 50] [--wiring leaderless paper]
"""

import argparse
import time
from collections import Counter

import numpy as np

from crnlang import CrnError, hmm


def problem(seed):
    """Sequences from a random model, and another random model to start from: H 2 to 5, V 2 to 6, L 20 to 500."""
    generator = np.random.default_rng(seed)
    hidden, width, count = generator.integers(2, 6), generator.integers(2, 7), generator.integers(1, 4)
    rows = [generator.dirichlet(np.ones(size), hidden) for size in (hidden, width)]
    truth = hmm.HMM(np.full(hidden, 1 / hidden), *rows)
    sequences = [hmm.sample(truth, generator.integers(20, 501), seed=3 * seed + r)[0][0] for r in range(count)]
    return sequences, hmm.HMM.random(hidden, range(width), seed)


def hmmlearn_residual(sequences, model):
    """The largest change that one step of hmmlearn makes."""
    from hmmlearn.hmm import CategoricalHMM

    peer = CategoricalHMM(len(model.pi), n_features=len(model.symbols), n_iter=1, init_params="", params="te")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = model.pi, model.theta, model.psi
    peer.fit(np.concatenate(sequences)[:, None], list(map(len, sequences)))
    # hmmlearn gives a row of zeros to a state that is never visited, where a step has nothing to say.
    pairs = (peer.transmat_, model.theta), (peer.emissionprob_, model.psi)
    return max(np.abs(new - old)[new.any(axis=1)].max() for new, old in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--wiring", nargs="+", default=["leaderless", "paper"])
    options = parser.parse_args()
    for wiring in options.wiring:
        tally, shortfalls, started = Counter(), [], time.process_time()
        for seed in range(options.first, options.first + options.problems):
            sequences, start = problem(seed)
            try:
                fit = hmm.learn(sequences, start, wiring=wiring)
            except CrnError as error:
                tally["failed"] += 1
                print(seed, error)
                continue
            wrongly = fit.status == "converged" and hmmlearn_residual(sequences, fit.model) >= 1e-6
            tally["wrongly converged" if wrongly else fit.status] += 1
            shortfalls.append(hmm.learn(sequences, start, "classical").log_likelihood - fit.log_likelihood)
            print(f"{seed:3} {start!r} L = {sum(map(len, sequences)):4}  {fit.summary()}", flush=True)
        spread = ", ".join(f"{value:.2f}" for value in np.quantile(shortfalls, [0, 0.5, 1]))
        print(f"{wiring}: {dict(tally)}; classical minus network log-likelihood (least, median, most): {spread}")
        print(f"{time.process_time() - started:.0f} s of CPU time, with the classical runs")


if __name__ == "__main__":
    main()

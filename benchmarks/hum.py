"""How often the default treatment of hum goes wrong: python benchmarks/hum.py [--signals N] [--seed S] [--processes P]

Levels are 1 apart. A signal counts as wrong if it decodes over 5 points worse than it does without any hum.
"""

import argparse
import warnings
from multiprocessing import Pool

import numpy as np
from scipy.signal import bessel, lfilter

from crnlang import dwell

KINDS = ("clock", "hum", "clock and hum")


def log_uniform(random, low, high):
    return np.exp(random.uniform(np.log(low), np.log(high)))


def clock(random, size, levels):
    """Levels in a fixed order. Their edges are exact, jitter about a clock, or carry their jitter forward."""
    typical = log_uniform(random, 4, min(600, size / 20 / levels))
    means = np.maximum(typical * np.exp(random.integers(2) * random.uniform(-1, 1, levels)), 3)
    turns = np.arange(int(2 * size / means.mean()) + 20) % levels
    jitter, kind = log_uniform(random, 0.01, 0.25) * random.normal(size=len(turns)), random.integers(3)
    edges = np.cumsum(means[turns] * (1 + jitter * (kind == 2))) + jitter * means.min() * (kind == 1)
    return random.permutation(levels)[turns][np.searchsorted(np.sort(edges), np.arange(size))]


def gating(random, size, levels):
    """Levels in a random order, with geometric or bell-shaped dwells."""
    typical, shape = log_uniform(random, 8, min(300, size / 20 / levels)), random.choice([1, 4])
    means = np.maximum(typical * np.exp(random.uniform(-1.2, 1.2, levels)), 4)
    turns = np.cumsum(random.integers(1, levels, int(3 * size / means.mean()) + 50)) % levels
    return turns[np.searchsorted(np.cumsum(np.ceil(random.gamma(shape, means[turns] / shape))), np.arange(size))]


def hum(random, size):
    """Half have harmonics. Their phase wanders by up to a radian."""
    period, along = log_uniform(random, 5, min(500, size / 20)), np.linspace(0, 2 * np.pi, size)
    phase = 2 * np.pi * np.arange(size) / period + random.random() * np.sin(along * random.uniform(0.3, 2))
    harmonics = [k for k in (2, 3, 5, 7) if period / k > 2.2] * random.integers(2)
    waves = [random.uniform(0, 1 / k) * np.sin(k * phase + random.uniform(0, 7)) for k in harmonics]
    return log_uniform(random, 0.2, 5) * (np.sin(phase) + sum(waves))


def recorded(random, truth):
    """With noise of up to 1.5. Half are filtered, and a quarter drift."""
    noise = random.uniform(0.6, 1.5) if random.integers(2) else log_uniform(random, 0.02, 0.6)
    signal = truth + random.normal(0, noise, len(truth))
    if random.integers(2):
        cutoff = random.uniform(0.15, 0.7)
        filtered = lfilter(*bessel(4, cutoff, norm="mag"), signal - signal.mean())
        signal = np.roll(filtered, -round(0.6 / cutoff)) + signal.mean()
    drift = random.uniform(0.05, 0.3) * np.sin(np.linspace(0, random.uniform(2, 9), len(truth)) + random.uniform(0, 7))
    return signal + drift * (random.random() < 0.25)


def outcome(kind, seed):
    random = np.random.default_rng([KINDS.index(kind), seed])
    size, levels = int(log_uniform(random, 2000, 30_000)), int(random.choice([2, 2, 2, 3, 4]))
    truth = (clock if "clock" in kind else gating)(random, size, levels)
    clean = recorded(random, truth)
    signal = clean + hum(random, size) if "hum" in kind else clean

    def accuracy(values, choice):
        return np.mean(dwell.decode(values, dwell.fit(values, levels, hum=choice), hum=choice) == truth)

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        enough = accuracy(clean, "keep") - 0.05
        right, right_if_kept = accuracy(signal, "auto") > enough, signal is clean or accuracy(signal, "keep") > enough
    warned = any("periodic wave" in str(each.message) for each in said)
    return [right, warned, not (right or warned), right_if_kept]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signals", type=int, default=300, help="of each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the first")
    parser.add_argument("--processes", type=int, help="default: one for each core")
    options = parser.parse_args()
    with Pool(options.processes) as pool:
        for kind in KINDS:
            seeds = range(options.seed, options.seed + options.signals)
            counts = np.sum(pool.starmap(outcome, [(kind, seed) for seed in seeds]), axis=0)
            print("{:15}{} right, {} warned, {} silently wrong; {} right with --hum keep".format(kind, *counts))


if __name__ == "__main__":
    main()

"""Scans, ensembles and fits on two cores against one, by the clock. It needs two cores that are otherwise idle.

python benchmarks/cores.py
"""

import sys
import time

import numpy as np

import crnlang
from crnlang import fitting

TARGET = 1.7
# Goldbeter's (1995) circadian clock: five species under saturating laws.
CLOCK = """
param vs = 0.76, vm = 0.65, ks = 0.38, vd = 0.95, k1 = 1.9, k2 = 1.3
-> M [rate = vs / (1 + PN^4)]; M -> [rate = vm * M / (0.5 + M)]; -> P0 by M [ks]
P0 -> P1 [rate = 3.2 * P0 / (2 + P0)]; P1 -> P0 [rate = 1.58 * P1 / (2 + P1)]
P1 -> P2 [rate = 5 * P1 / (2 + P1)]; P2 -> P1 [rate = 2.5 * P2 / (2 + P2)]
P2 -> [rate = vd * P2 / (0.2 + P2)]; P2 <=> PN [k1, k2]
M @i 0.5; P0 @i 0.5; P1 @i 0.5; P2 @i 0.5; PN @i 0.5
"""


def problem(clock, until):
    data = crnlang.simulate(clock, until, 37, select=["M", "PN"]).to_pandas()
    data += np.random.default_rng(0).normal(0, 0.05, data.shape)
    return fitting.Problem(clock, data.reset_index(), estimate=dict.fromkeys(["vs", "vm", "ks", "vd"], (0.2, 2)))


def jobs():
    """Each takes the number of workers, and gives its answer."""
    clock, values = crnlang.loads(CLOCK), np.linspace(0.5, 1.5, 200)
    days, month = problem(clock, 72), problem(clock, 720)
    return {
        "A scan of 200 values to t = 100": lambda n: crnlang.scan(clock, {"vd": values}, 100, workers=n).values,
        "The same to t = 1,000": lambda n: crnlang.scan(clock, {"vd": values}, 1000, workers=n).values,
        "200 stochastic runs": lambda n: (
            crnlang.simulate(clock, 100, stochastic=True, volume=20, runs=200, seed=1, workers=n).states
        ),
        "A fit to 3 days, from 8 starts": lambda n: fitting.fit(days, starts=8, seed=0, workers=n).log_likelihood,
        "The same to 30 days": lambda n: fitting.fit(month, starts=8, seed=0, workers=n).log_likelihood,
    }


def timed(job, workers):
    started = time.perf_counter()
    answer = job(workers)
    return time.perf_counter() - started, answer


def report():
    """Prints the ratios. Returns whether the answers are the same on one core and on two."""
    print(f"\nTwo cores against one, the best of five each; target {TARGET}")
    same = []
    for name, job in jobs().items():
        ones, twos = zip(*[(timed(job, 1), timed(job, 2)) for _ in range(5)])
        one, two = (min(seconds for seconds, _ in own) for own in (ones, twos))
        same.append(np.array_equal(ones[0][1], twos[0][1]))
        print(f"  {name:<34}{one:8.3f} s {two:8.3f} s  {one / two:.2f}{'' if same[-1] else '  DISAGREE'}", flush=True)
    return all(same)


if __name__ == "__main__":
    sys.exit(not report())

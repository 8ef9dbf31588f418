"""Speed and error beside bngsim over many Baum-Welch problems, since any one is partly luck.

python benchmarks/spread.py
"""

import sys
import tempfile
import time
from pathlib import Path

import inputs
import numpy as np
from harness import difference
from jobs import SIZES, bngsim_run, our_run

from crnlang import hmm

PROBLEMS = {(2, 2, 100): 24, (3, 4, 100): 12, (4, 4, 1000): 3}
FIRST_SEED = 100


def timed(run):
    started = time.perf_counter()
    states = run()
    return time.perf_counter() - started, np.array(states)


def ratios(size, seed, path):
    """bngsim's time over ours, and our error over bngsim's."""
    hidden, width, length = size
    sequences, _ = hmm.sample(hmm.HMM.random(hidden, range(width), seed + 50), length, seed=seed)

    def build():
        return hmm.network(sequences, hmm.HMM.random(hidden, range(width), seed), aux=("uniform", "e-step")[seed % 2])

    path.write_text(inputs.net_text(build()))
    reference = our_run(build, 1e5, 1e-10, 1e-13)()
    ours, theirs = timed(lambda: our_run(build, 1e5)()), timed(bngsim_run(path, 1e5, False, with_load=True))
    return theirs[0] / ours[0], difference(ours[1], reference) / difference(theirs[1], reference)


def report():
    """Prints the ratios. Returns whether our errors are on the whole within twice bngsim's."""
    print("\nSequence to trajectory: geometric means over many problems")
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        ratios((2, 2, 100), FIRST_SEED - 1, Path(folder) / "network.net")  # loads all the code
        for size, count in PROBLEMS.items():
            seeds = range(FIRST_SEED, FIRST_SEED + count)
            speeds, own = np.array([ratios(size, seed, Path(folder) / "network.net") for seed in seeds]).T
            print(
                f"  {size}, {count} problems: {shown(speeds)} times as fast as bngsim, target {SIZES[size]};", end=" "
            )
            print(f"our error over its {shown(own)}", flush=True)
            errors += own.tolist()
    return np.mean(np.log(errors)) < np.log(2)


def shown(values):
    return f"{np.exp(np.log(values).mean()):.2g} ({values.min():.2g} to {values.max():.2g})"


if __name__ == "__main__":
    sys.exit(not report())

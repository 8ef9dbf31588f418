"""Speed and error beside bngsim over many Baum-Welch problems, since any one is partly luck.

python benchmarks/spread.py
"""

import tempfile
import time
from pathlib import Path

import inputs
import numpy as np
from harness import difference
from jobs import bngsim_run, our_run

from crnlang import hmm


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for size, count in {(2, 2, 100): 12, (3, 4, 100): 12, (4, 4, 1000): 4}.items():
            table = np.array([ratios(size, seed, Path(folder) / "network.net") for seed in range(count)])
            for name, column in zip(("speed-up", "error ratio"), table.T):
                spread = f"{np.exp(np.log(column).mean()):.2g}, from {column.min():.2g} to {column.max():.2g}"
                print(f"{size}, {count} problems: {name} {spread}", flush=True)

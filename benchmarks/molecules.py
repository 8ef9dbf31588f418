"""The error of the learned parameters against molecule count.

python benchmarks/molecules.py -o docs/images/molecules.png
"""

import argparse
import warnings

import numpy as np

import crnlang
from crnlang import hmm
from crnlang.diagnostics import CrnWarning
from crnlang.plot.figure import finish, panels

SEQUENCES = ["000010101001000101110111101000010111101111111110011000101111"]
START = hmm.HMM([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], [[0.7, 0.3], [0.3, 0.7]])
UNTIL = 1000
VOLUMES = (30, 100, 300, 1000, 3000)


def errors(run, target):
    """At the end of each run, the largest difference from the target in theta or psi."""
    differences = (np.abs(run[name][..., -1, :, :] - getattr(target, name)) for name in ("theta", "psi"))
    return np.maximum(*(one.max(axis=(-1, -2)) for one in differences))


def quartiles(network, target, volume, runs):
    with warnings.catch_warnings(action="ignore", category=CrnWarning):
        run = crnlang.simulate(network, UNTIL, 2, stochastic=True, volume=volume, runs=runs, seed=1)
    return np.percentile(errors(run, target), [25, 50, 75])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("-o", "--output", required=True)
    options = parser.parse_args()
    target = hmm.learn(SEQUENCES, START, "classical").model
    figure, (panel,) = panels(height=4)
    for wiring in ("paper", "leaderless"):
        network = hmm.network(SEQUENCES, START, wiring)
        low, median, high = np.transpose([quartiles(network, target, volume, options.runs) for volume in VOLUMES])
        limit = errors(crnlang.simulate(network, UNTIL, 2), target)
        print(f"{wiring}: medians {median.round(3)}, deterministic {limit:.1e}")
        (line,) = panel.loglog(VOLUMES, median, "o-", label=f"{wiring} wiring")
        panel.fill_between(VOLUMES, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    panel.loglog(VOLUMES, median[-1] * np.sqrt(VOLUMES[-1] / np.array(VOLUMES)), ":", color="grey", label="slope −1/2")
    panel.set(xlabel="molecules in each group", ylabel="largest error in theta or psi")
    panel.set_xticks(VOLUMES, labels=map(str, VOLUMES))
    panel.set_yticks(ticks := [0.02, 0.05, 0.1, 0.2, 0.5], labels=map(str, ticks))
    panel.minorticks_off()
    panel.legend(frameon=False)
    finish(figure, options.output)


if __name__ == "__main__":
    main()

"""Draws the streaming network at work, and what imperfect chemistry costs each learning network.

python benchmarks/streaming_figure.py [OUT.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from crnlang import hmm

SOURCE = hmm.HMM([0.5, 0.5], [[0.95, 0.05], [0.15, 0.85]], [[0.7, 0.2, 0.1], [0.05, 0.15, 0.8]])
CHANGED = hmm.HMM([0.5, 0.5], [[0.8, 0.2], [0.05, 0.95]], [[0.3, 0.65, 0.05], [0.05, 0.05, 0.9]])
START = hmm.HMM([0.5, 0.5], [[0.6, 0.4], [0.45, 0.55]], [[0.45, 0.3, 0.25], [0.25, 0.35, 0.4]])
SHOWN = ("theta[H1,H1]", "theta[H2,H2]", "psi[H1,0]", "psi[H1,1]", "psi[H2,2]")
HOLD = 100

NETWORKS = {
    "paper's wiring": {"wiring": "paper", "until": 100},
    "leaderless": {"until": 100},
    "streaming": {"method": "stream", "memory": 30, "repeats": 3, "hold": 20, "rtol": 1e-5, "atol": 1e-7},
}
FLAWS = {
    "spread": [1e-3, 1e-2, 1e-1, 0.3],
    "leak": [1e-6, 1e-5, 1e-4, 1e-3, 1e-2],
    "volume": [30, 100, 300, 1000],
    "hold": [1, 3, 10, 30, 100],
}
LABELS = {"volume": "molecules in a group", "hold": "hold: of a symbol, or a round of BW2"}


def draw_stream(panel, sources, title, **options):
    length = 8000 // len(sources)
    sequence = np.concatenate([hmm.sample(one, length, seed=n)[0][0] for n, one in enumerate(sources)])
    history = hmm.learn(sequence, START, "stream", hold=HOLD, repeats=1, **options).history
    for name in SHOWN:
        place = START.parameter_names().index(name)
        (line,) = panel.plot(history.clock / HOLD, history.parameters[:, place], label=name)
        truth = [one.parameters()[place] for one in sources]
        panel.stairs(truth, length * np.arange(len(sources) + 1), baseline=None, color=line.get_color(), linestyle=":")
    panel.set(title=title, xlabel="symbols shown", ylim=(0, 1), xlim=(0, len(sequence)))


def errors(flaw, options):
    """The largest difference in a parameter from the same run without the flaw; where chance enters, a median of 3."""
    data = hmm.sample(SOURCE, 60)[0]

    def learned(**changes):
        return hmm.learn(data, START, **options | changes).model.parameters()

    if flaw == "hold" and "until" in options:
        options = options | {"method": "bw2", "until": None, "iterations": 10}
    exact = learned(hold=1e4) if flaw == "hold" else learned()
    seeds, is_counted = range(3 if flaw in ("spread", "volume") else 1), flaw == "volume"
    return [
        np.median([np.abs(learned(**{flaw: size}, seed=seed, stochastic=is_counted) - exact).max() for seed in seeds])
        for size in FLAWS[flaw]
    ]


def main(path="docs/images/streaming.png"):
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=(1.15, 1))
    steady, changing = upper.subplots(1, 2, sharey=True)
    draw_stream(steady, [SOURCE], "A steady source, with a memory that grows")
    draw_stream(changing, [SOURCE, CHANGED], "A source that changes, with a memory of 200", memory=200)
    steady.set_ylabel("concentration (dotted: the source)")
    changing.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

    panels = lower.subplots(1, len(FLAWS), sharey=True)
    for panel, (flaw, sizes) in zip(panels, FLAWS.items()):
        for (name, options), style in zip(NETWORKS.items(), ("s--", "o-", "^-")):
            found = errors(flaw, options)
            print(flaw, name, *(f"{size:g}: {error:.2g}" for size, error in zip(sizes, found)), sep="  ", flush=True)
            panel.loglog(sizes, found, style, label=name)
        panel.set(xlabel=LABELS.get(flaw, flaw), ylim=(1e-6, 1))
        panel.xaxis.set_inverted(flaw in LABELS)  # so that the chemistry is always worse to the right
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("largest error in a parameter")
    panels[0].legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Figures 4 and 5 of the Baum-Welch network's paper, with the leaderless wiring added."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.hmm.classical import decode
from crnlang.hmm.fit import Fit
from crnlang.hmm.paper import CASINO
from crnlang.hmm.sequence_files import read_sequences
from crnlang.plot.figure import finish, legend, panels
from crnlang.plot.learning import draw_likelihood, draw_path

Fits = Mapping[str, Fit]


def figure_4(even_start: Fits, random_start: Fits, path: FilePath | None = None) -> Figure:
    """The log-likelihood as each method learns the first example."""
    figure, axes = panels(2, 3, height=2.7, width=3.9)
    for row, fits, label in ((axes[:3], even_start, "(a) even start"), (axes[3:], random_start, "(b) random start")):
        for panel, fit in zip(row, fits.values()):
            panel.sharey(row[0])
            draw_likelihood(panel, fit)
        row[0].set_ylabel(f"{label}\nlog-likelihood")
    # The start is far below everything that follows it.
    axes[3].set_ylim(-70.2, -68.4)
    return finish(figure, path)


def figure_5(fits: Fits, path: FilePath | None = None) -> Figure:
    """The casino's test rolls: what each die shows, and which die each model believes was rolled."""
    (rolls,), (truth,) = read_sequences("casino-test"), read_sequences("casino-test-states")
    paths: dict[str, Sequence[object]] = {
        "the dice that were rolled": truth,
        "the casino's own model": decode([rolls], CASINO)[0],
    }
    for name, fit in fits.items():
        loaded = fit.model.hidden[int(np.argmax(fit.model.psi[:, -1]))]
        decoded = decode([rolls], fit.model)[0]
        paths[name + " wiring" * (name != "classical")] = [CASINO.hidden[state == loaded] for state in decoded]

    figure, (shares, *axes) = panels(1 + len(paths), height=1.3, width=9)
    for place, die in enumerate(CASINO.hidden):
        shown = [roll for roll, state in zip(rolls, truth) if state == die]
        heights = [shown.count(side) / len(shown) for side in map(str, CASINO.symbols)]
        shares.bar(np.arange(3) + 0.3 * place - 0.15, heights, 0.3, label=die)
    shares.set_xticks(range(3), list(map(str, CASINO.symbols)))
    shares.set_title("(a) the share of each side", loc="left", fontsize="medium")
    legend(shares)
    for panel, (name, states) in zip(axes, paths.items()):
        draw_path(panel, states, CASINO.hidden)
        right = "" if states is truth else f": {np.mean(np.array(states) == truth):.0%} right"
        panel.set_ylabel("")
        panel.set_title("(b) " * (states is truth) + name + right, loc="left", fontsize="medium")
    axes[-1].set_xlabel("roll")
    return finish(figure, path)

"""Figures of hidden Markov models: how they were learned, and what they say about a sequence."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from crnlang.files import FilePath
from crnlang.hmm.classical import decode, posteriors
from crnlang.hmm.fit import TIMED_METHODS, Fit
from crnlang.hmm.model import HMM
from crnlang.hmm.observations import Sequences
from crnlang.plot.figure import NAMED_LINES, finish, legend, literal, panels

_STYLES = cycler(linestyle=["-", "--"]) * cycler(color=list(TABLEAU_COLORS))
_MOST_SEQUENCES = 4
_MOST_POINTS = 1500


def plot_learning(fits: Sequence[Fit], path: FilePath | None = None) -> Figure:
    """A column for each fit: its log-likelihood, transitions and emissions as it learns."""
    figure, axes = panels(3, len(fits), height=2.5, width=5.2)
    for column, fit in enumerate(fits):
        likelihood, *rest = axes[column :: len(fits)]
        history, names = fit.history, fit.model.parameter_names()
        likelihood.sharey(axes[0])
        draw_likelihood(likelihood, fit)
        likelihood.set_xlabel("")
        for panel, family in zip(rest, ("theta", "psi")):
            own = [place for place, name in enumerate(names) if name.startswith(family)]
            panel.set_prop_cycle(_STYLES)
            panel.plot(history.clock, history.parameters[:, own], label=[literal(names[place]) for place in own])
            panel.set_ylim(-0.03, 1.03)
            if column == len(fits) - 1 and len(own) <= len(_STYLES):
                legend(panel)
            _clock_axis(panel, fit)
        rest[0].set_xlabel("")
    for panel, label in zip(axes[:: len(fits)], ("log-likelihood", "transitions", "emissions")):
        panel.set_ylabel(label)
    axes[0].autoscale(axis="y")
    return finish(figure, path)


def draw_likelihood(panel: Axes, fit: Fit) -> None:
    panel.plot(fit.history.clock, fit.history.log_likelihood, color="black")
    panel.ticklabel_format(axis="y", useOffset=False)
    wiring = f", {fit.wiring} wiring" if fit.wiring else ""
    panel.set_title(f"{fit.method}{wiring}\n{fit.status} at {fit.log_likelihood:.4f}", fontsize="medium")
    _clock_axis(panel, fit)


def _clock_axis(panel: Axes, fit: Fit) -> None:
    """Logarithmic, but for a short stretch that holds the start. A stream comes at an even pace."""
    is_time = fit.method in TIMED_METHODS
    if fit.method != "stream":
        panel.set_xscale("symlog", linthresh=0.01 if is_time else 1, linscale=0.5)
    panel.set(xlim=(0, fit.history.clock[-1] or 1), xlabel="time" if is_time else "iteration")


def plot_decoding(sequences: Sequences, model: HMM, path: FilePath | None = None) -> Figure:
    """For the first few sequences, the likeliest path of states, and below it each state's probability."""
    shown = list(zip(decode(sequences, model), posteriors(sequences, model)))[:_MOST_SEQUENCES]
    figure, axes = panels(2 * len(shown), height=1.7, width=9)
    for number, ((states, shares), top, bottom) in enumerate(zip(shown, axes[::2], axes[1::2]), 1):
        draw_path(top, states, model.hidden)
        top.set_title(f"sequence {number}" if len(shown) > 1 else "", fontsize="medium")
        # A long sequence is averaged in bins, since a figure has only so many pixels.
        edges = np.unique(np.linspace(0, len(shares), _MOST_POINTS + 1).astype(int))
        means = np.add.reduceat(shares, edges[:-1]) / np.diff(edges)[:, None]
        labels = [literal(str(state)) for state in model.hidden]
        bottom.stackplot(edges + 0.5, np.vstack([means, means[-1:]]).T, labels=labels, step="post", linewidth=0)
        bottom.set(ylim=(0, 1), ylabel="probability")
        bottom.sharex(top)
        if len(labels) <= NAMED_LINES:
            legend(bottom)
    axes[-1].set_xlabel("position")
    return finish(figure, path)


def draw_path(panel: Axes, states: Sequence[object], hidden: Sequence[object]) -> None:
    """A bar for each stretch of positions in one state."""
    places = {state: place for place, state in enumerate(hidden)}
    path = np.array([places[state] for state in states])
    edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
    for place in range(len(hidden)):
        own = path[edges[:-1]] == place
        panel.broken_barh(
            list(zip(edges[:-1][own] + 0.5, np.diff(edges)[own])), (place - 0.35, 0.7), facecolor=f"C{place}"
        )
    panel.set_yticks(range(len(hidden)), [literal(str(state)) for state in hidden])
    panel.set(xlim=(0.5, len(path) + 0.5), ylim=(-0.6, len(hidden) - 0.4), ylabel="state")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))

"""Figures of hidden Markov models: how they were learned, and what they say about a sequence."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, PowerNorm
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from crnlang.diagnostics import CrnError, counted
from crnlang.files import FilePath
from crnlang.hmm.classical import decode, posteriors
from crnlang.hmm.fit import TIMED_METHODS, Fit
from crnlang.hmm.model import HMM
from crnlang.hmm.observations import Sequences
from crnlang.plot.figure import LEGEND_ROWS, NAMED_LINES, colour_bar, finish, legend, panels, short

_STYLES = cycler(linestyle=["-", "--"]) * cycler(color=list(TABLEAU_COLORS))
_MOST_SEQUENCES = 4
_MOST_POINTS = 1500
_MOST_SYMBOLS = 40  # that are named along an axis
_ROOM_FOR_SYMBOLS = 60  # characters that fit along it


def plot_learning(fits: Fit | Sequence[Fit], path: FilePath | None = None) -> Figure:
    """Draws how a model was learned, and saves the figure if `path` names a .png, .svg or .pdf file.

    Each result of `hmm.learn` has a column: the log-likelihood, the transitions and the emissions as it learns.
    A table of over 12 probabilities is drawn as a heat map of the values that were learned.
    """
    fits = [fits] if isinstance(fits, Fit) else fits
    if not fits:
        raise CrnError("there is no fit to draw")
    figure, axes = panels(3, len(fits), height=2.6, width=5.6 if len(fits) > 1 else 7.2)
    for column, fit in enumerate(fits):
        axes[column].sharey(axes[0])
        draw_likelihood(axes[column], fit)
    for row, family, label in ((1, "theta", "transitions"), (2, "psi", "emissions")):
        own = axes[row * len(fits) : (row + 1) * len(fits)]
        top = max(getattr(fit.model, family).max() for fit in fits)
        for panel, fit in zip(own, fits):
            if getattr(fit.model, family).size <= LEGEND_ROWS:
                _draw_courses(panel, fit, family)
                panel.set_ylabel(label)
            else:
                _draw_matrix(panel, fit.model, family, top)
                panel.set_title(f"{label}, as learned", fontsize="medium")
        legend(own[-1])
        if own[-1].images:
            colour_bar(own[-1], own[-1].images[0], "probability")
    axes[0].set_ylabel("log-likelihood")
    axes[0].autoscale(axis="y")
    return finish(figure, path)


def _draw_courses(panel: Axes, fit: Fit, family: str) -> None:
    panel.set_prop_cycle(_STYLES)
    for name, course in zip(fit.model.parameter_names(), fit.history.parameters.T):
        if name.startswith(family):
            panel.plot(fit.history.clock, course, label=short(name))
    panel.set_ylim(-0.03, 1.03)
    _clock_axis(panel, fit)


def _draw_matrix(panel: Axes, model: HMM, family: str, top: float) -> None:
    """The colours follow the square root, so that rare symbols still differ from those that never come."""
    panel.imshow(getattr(model, family), "Blues", PowerNorm(0.5, 0, top), aspect="auto", interpolation="nearest")
    columns = [_symbol(one) for one in (model.hidden if family == "theta" else model.symbols)]
    is_crowded = sum(len(name) + 1 for name in columns) > _ROOM_FOR_SYMBOLS
    named = range(0, len(columns), -(-len(columns) // _MOST_SYMBOLS))
    is_upright = not is_crowded or max(map(len, columns)) == 1
    panel.set_xticks(named, [columns[one] for one in named], fontsize="small", rotation=0 if is_upright else 90)
    _name_states(panel, model.hidden)
    panel.set(xlabel="next state" if family == "theta" else "symbol", ylabel="state")
    panel.grid(False)


def _symbol(symbol: object) -> str:
    return short(symbol).replace(" ", "␣") if str(symbol).isspace() else short(symbol).strip()


def _name_states(panel: Axes, hidden: Sequence[object]) -> None:
    rows = range(0, len(hidden), -(-len(hidden) // NAMED_LINES))
    panel.set_yticks(rows, [short(hidden[row]) for row in rows], fontsize="small" if len(hidden) > 6 else None)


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
    """Draws the hidden states along sequences, and saves the figure if `path` names a .png, .svg or .pdf file.

    Each of the first four sequences has its likeliest path of states, and below that each state's probability.
    """
    decoded = list(zip(decode(sequences, model), posteriors(sequences, model)))
    shown, more = decoded[:_MOST_SEQUENCES], len(decoded[_MOST_SEQUENCES:])
    figure, axes = panels(2 * len(shown), height=1.7, width=9)
    for number, ((states, shares), top, bottom) in enumerate(zip(shown, axes[::2], axes[1::2]), 1):
        draw_path(top, states, model.hidden)
        top.set_title(f"sequence {number}" if len(shown) > 1 else "", fontsize="medium")
        # A long sequence is averaged in bins, since a figure has only so many pixels.
        edges = np.unique(np.linspace(0, len(shares), _MOST_POINTS + 1).astype(int))
        means = np.add.reduceat(shares, edges[:-1]) / np.diff(edges)[:, None]
        labels = list(map(short, model.hidden))
        bottom.stackplot(edges + 0.5, np.vstack([means, means[-1:]]).T, labels=labels, step="post", linewidth=0)
        bottom.set(ylim=(0, 1), ylabel="probability")
        bottom.sharex(top)
        if len(labels) <= NAMED_LINES:
            legend(bottom)
    axes[-1].set_xlabel("position")
    return finish(figure, path, notes=[f"Not shown: {counted(more, 'more sequence')}." * bool(more)])


def draw_path(panel: Axes, states: Sequence[object], hidden: Sequence[object]) -> None:
    """A bar for each stretch of positions in one state."""
    places = {state: place for place, state in enumerate(hidden)}
    path = np.array([places[state] for state in states])
    edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
    for place in range(len(hidden)):
        own = path[edges[:-1]] == place
        bars = list(zip(edges[:-1][own] + 0.5, np.diff(edges)[own]))
        # Snapped to pixels, a bar that is thinner than one would vanish or swell.
        panel.broken_barh(bars, (place - 0.35, 0.7), facecolor=f"C{place}", snap=False)
    _name_states(panel, hidden)
    panel.set(xlim=(0.5, len(path) + 0.5), ylim=(-0.6, len(hidden) - 0.4), ylabel="state")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))

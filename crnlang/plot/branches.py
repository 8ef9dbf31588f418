"""Bifurcation diagrams."""

from __future__ import annotations

from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.ir import Floats
from crnlang.plot.figure import finish, literal, panels
from crnlang.simulation.steady.branch import Branch

_MOST_PANELS = 4
_LINES = {"stable": ("C0", "-"), "unstable": ("C3", "--"), "marginal": ("C7", ":")}
_MARKS = {"fold": ("fold", "o"), "hopf": ("Hopf point", "s"), "crossing": ("crossing", "^")}


def plot_branch(branch: Branch, path: FilePath | None = None) -> Figure:
    """A panel for each of the first few quantities that change. Stable states are solid, and unstable ones dashed."""
    names, table = branch.table()
    moving = np.fmax.reduce(table) - np.fmin.reduce(table) > 1e-9 * np.fmax.reduce(np.abs(table))
    # A lone quantity, such as a mean, says more than the first few members of a family.
    shown = np.lexsort((["[" in name for name in names], ~moving))[: min(_MOST_PANELS, moving.sum() or _MOST_PANELS)]
    figure, axes = panels(max(1, len(shown)), height=4 if len(shown) < 2 else 2.6)
    low, high = branch.span
    for panel, column in zip(axes, shown):
        values = table[:, column]
        _draw(panel, branch, values)
        panel.set(xscale="log" if high >= 50 * low > 0 else "linear", xlim=branch.span, ylabel=literal(names[column]))
        if np.fmax.reduce(values) > 1e3 * np.fmin.reduce(values) > 0 and _is_spread(values):
            panel.set(yscale="log")
    handles, labels = axes[0].get_legend_handles_labels()
    entries = dict(zip(labels, handles))
    axes[0].legend(entries.values(), entries, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    axes[0].set_title(f"{literal(branch.network.name)}: steady states")
    axes[-1].set_xlabel(literal(branch.heading))
    return finish(figure, path)


def _is_spread(values: Floats) -> bool:
    """Whether a linear axis would press much of the curve flat."""
    return bool(np.nanquantile(values, 0.25) < np.nanmax(values) / 100)


def _draw(panel: Axes, branch: Branch, values: Floats) -> None:
    def stretch(i: int) -> tuple[int, str | None]:
        """The curve and the stability between point i and the next. A bifurcation takes its neighbour's."""
        own = branch.stability[i + 1 if branch.kinds[i] or branch.stability[i] == "marginal" else i]
        return branch.curves[i], own if branch.curves[i] == branch.curves[i + 1] else None

    for (_, stability), group in groupby(range(len(values) - 1), stretch):
        if stability:
            firsts, (color, style) = list(group), _LINES[stability]
            part = slice(firsts[0], firsts[-1] + 2)
            panel.plot(branch.values[part], values[part], color=color, linestyle=style, label=stability)
    for kind, (label, marker) in _MARKS.items():
        if (marked := np.array(branch.kinds) == kind).any():
            panel.plot(branch.values[marked], values[marked], marker, color="black", markersize=5, label=label)

"""Bifurcation diagrams."""

from __future__ import annotations

from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.ir import Floats
from crnlang.plot.figure import finish, finite, shared_legend, stack
from crnlang.plot.labels import name_label
from crnlang.plot.layout import most_telling
from crnlang.plot.scales import Log, Scales, scale_values
from crnlang.simulation.steady.branch import Branch

_MOST_PANELS = 8
_LINES = {"stable": ("C0", "-"), "unstable": ("C3", "--"), "marginal": ("C7", ":")}
_MARKS = {"fold": ("fold", "o"), "hopf": ("Hopf point", "s"), "crossing": ("crossing", "^")}


def plot_branch(branch: Branch, path: FilePath | None = None, *, log: Log | None = None) -> Figure:
    """Draws a bifurcation diagram, and saves the figure if `path` names a .png, .svg or .pdf file.

    Each of the first eight quantities that change has a panel. Stable states are solid lines and unstable ones dashed,
    with marks at folds, Hopf points and crossings.

    `log` names the logarithmic axes: "x", "y", "xy" or "none". By default the data decide.
    """
    scales, network, (names, table), (low, high) = Scales.of(log), branch.network, branch.table(), branch.span
    table = finite(table)
    shown, left_out = most_telling(names, table, _MOST_PANELS)
    figure, axes = stack(len(shown))
    for panel, column in zip(axes, shown):
        _draw(panel, branch, table[:, column])
        if high >= 50 * low > 0 if scales.x is None else scales.x and high > 0:
            panel.set_xscale("log", nonpositive="mask")
        panel.set_xlim(low if low > 0 or panel.get_xscale() == "linear" else None, high)
        scale_values(panel, table[:, [column]], scales.y)
        panel.set(xlabel=name_label(network, branch.heading), ylabel=name_label(network, names[column]))
    shared_legend(axes)
    return finish(figure, path, f"{network.name}: steady states", [left_out])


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

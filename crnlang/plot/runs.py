"""Time courses."""

from __future__ import annotations

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.ir import Floats
from crnlang.plot.figure import NAMED_LINES, by_family, finish, legend, literal, panels
from crnlang.simulation import Run

_MOST_LINES = 100
_MOST_PANELS = 8


def plot_run(run: Run, path: FilePath | None = None) -> Figure:
    """One panel for a few quantities. For many, one panel for the lone ones and one for each family.

    Several stochastic runs are drawn as their mean, in a band of one standard deviation.
    """
    names, values, spread = run.summary()
    groups = by_family(names)
    moving = {family: columns for family, columns in groups.items() if np.ptp(values[..., columns], axis=-2).any()}
    shown = list((moving or groups or {"": []}).items())[:_MOST_PANELS]
    figure, axes = panels(len(shown), height=4 if len(shown) == 1 else 2.4)
    for panel, (family, columns) in zip(axes, shown):
        band = None if spread is None else spread[:, columns]
        _draw(panel, run.t, [names[column] for column in columns], values[:, columns], band, run.volume is not None)
        panel.set_ylabel(literal(family) or "value")
    detail = "" if run.volume is None else f", volume {run.volume:g}"
    detail += "" if spread is None else f": mean ± standard deviation of {len(run.states):,} runs"
    axes[0].set_title(literal(run.network.name) + detail, wrap=True)
    axes[-1].set_xlabel("time")
    return finish(figure, path)


def _draw(panel: Axes, t: Floats, names: list[str], values: Floats, spread: Floats | None, jumps: bool) -> None:
    """Many lines are thinned and shaded in order, and only some are named."""
    drawn = np.unique(np.linspace(0, len(names) - 1, min(len(names), _MOST_LINES)).round().astype(int))
    named = set(drawn[np.linspace(0, len(drawn) - 1, min(len(drawn), NAMED_LINES)).round().astype(int)])
    for column in drawn:
        color = colormaps["viridis"](0.95 * column / len(names)) if len(names) > NAMED_LINES else None
        label = literal(names[column]) if column in named else None
        mean, width = values[:, column], 1.6 if column in named else 0.6
        style = "steps-post" if jumps and spread is None else "default"
        (line,) = panel.plot(t, mean, color=color, label=label, linewidth=width, drawstyle=style)
        if spread is not None and column in named:
            low, high = mean - spread[:, column], mean + spread[:, column]
            panel.fill_between(t, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    if names:
        legend(panel)

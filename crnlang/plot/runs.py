"""Time courses."""

from __future__ import annotations

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.ir import Floats
from crnlang.plot.figure import finish, legend, literal, panels
from crnlang.simulation import Run

_NAMED_LINES = 10
_MOST_LINES = 100
_MOST_PANELS = 8


def plot_run(run: Run, path: FilePath | None = None) -> Figure:
    """One panel for a few quantities. For many, one panel for the lone ones and one for each family."""
    names, values = run.table()
    groups: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        family = name.partition("[")[0] if "[" in name and len(names) > _NAMED_LINES else ""
        groups.setdefault(family, []).append(column)
    moving = {family: columns for family, columns in groups.items() if np.ptp(values[..., columns], axis=-2).any()}
    shown = list((moving or groups or {"": []}).items())[:_MOST_PANELS]
    figure, axes = panels(len(shown), height=4 if len(shown) == 1 else 2.4)
    for panel, (family, columns) in zip(axes, shown):
        _draw(panel, run.t, [names[column] for column in columns], values[..., columns])
        panel.set_ylabel(literal(family) or "value")
    axes[0].set_title(literal(run.network.name))
    axes[-1].set_xlabel("time")
    return finish(figure, path)


def _draw(panel: Axes, t: Floats, names: list[str], values: Floats) -> None:
    """Many lines are thinned and shaded in order, and only some are named."""
    drawn = np.unique(np.linspace(0, len(names) - 1, min(len(names), _MOST_LINES)).round().astype(int))
    named = set(drawn[np.linspace(0, len(drawn) - 1, min(len(drawn), _NAMED_LINES)).round().astype(int)])
    for column in drawn:
        color = colormaps["viridis"](0.95 * column / len(names)) if len(names) > _NAMED_LINES else None
        label = literal(names[column]) if column in named else None
        panel.plot(t, values[:, column], color=color, label=label, linewidth=1.6 if column in named else 0.6)
    if names:
        legend(panel)

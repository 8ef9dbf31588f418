"""Scans."""

from __future__ import annotations

import math
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.ir import Floats
from crnlang.plot.figure import NAMED_LINES, by_family, finish, legend, literal, panels
from crnlang.simulation.scan import Scan, describe, show_value

_MOST_PANELS = 6
_MOST_LINES = 100


def plot_scan(scan: Scan, path: FilePath | None = None) -> Figure:
    """Time courses get a line for each combination. Other results are drawn against the first varied name.

    A second name gives a line for each of its values, or a heat map if it has many.
    """
    headings, axes_values = scan.headings(), list(scan.varied.values())
    if len(headings) == 1 and not scan.is_time_course:
        groups = list((by_family(scan.names) or {"": []}).items())[:_MOST_PANELS]
        figure, axes = panels(len(groups), height=4 if len(groups) == 1 else 2.6)
        for panel, (family, columns) in zip(axes, groups):
            _lines(panel, axes_values[0], scan.values[:, 0, columns].T, [scan.names[column] for column in columns])
            panel.set(xlabel=literal(headings[0]), ylabel=literal(family) or "value")
            if columns:
                legend(panel)
    else:
        moving = np.fmax.reduce(scan.values, axis=(0, 1)) > np.fmin.reduce(scan.values, axis=(0, 1))
        # A lone quantity, such as a mean, says more than the first few members of a family.
        shown = np.lexsort((["[" in name for name in scan.names], ~moving))[
            : min(_MOST_PANELS, moving.sum() or _MOST_PANELS)
        ]
        figure, axes = panels(max(1, len(shown)), height=4 if len(shown) < 2 else 2.6)
        for panel, column in zip(axes, shown):
            _panel(panel, scan, column)
        if axes[0].get_legend_handles_labels()[0]:
            legend(axes[0])
    moment = "steady state" if scan.t is None else "time courses" if scan.is_time_course else f"t = {scan.t[0]:g}"
    axes[0].set_title(f"{literal(scan.networks[0].name)}: {moment}")
    return finish(figure, path)


def _panel(panel: Axes, scan: Scan, column: int) -> None:
    headings, axes = scan.headings(), list(scan.varied.values())
    name, values = literal(scan.names[column]), scan.values[:, :, column]

    def labels(first: int) -> list[str]:
        return [describe(dict(zip(headings[first:], one))) for one in product(*axes[first:])]

    if scan.t is not None and scan.is_time_course:
        _lines(panel, scan.t.tolist(), values, labels(0), shaded=True)
        panel.set(xlabel="time", ylabel=name)
    elif len(axes) == 2 and len(axes[1]) > NAMED_LINES:
        (x, x_order), (y, y_order) = _axis(panel, "x", axes[0]), _axis(panel, "y", axes[1])
        mesh = panel.pcolormesh(x, y, values.reshape(scan.shape)[np.ix_(x_order, y_order)].T, shading="nearest")
        panel.figure.colorbar(mesh, ax=panel, label=name)
        panel.set(xlabel=literal(headings[0]), ylabel=literal(headings[1]))
        panel.grid(False)
    else:
        _lines(panel, axes[0], values.reshape(len(axes[0]), -1).T, labels(1), shaded=True)
        panel.set(xlabel=literal(headings[0]), ylabel=name)


def _lines(panel: Axes, across: list[Any], rows: Floats, labels: list[str], shaded: bool = False) -> None:
    x, order = _axis(panel, "x", across)
    drawn = range(0, len(rows), max(1, math.ceil(len(rows) / _MOST_LINES)))
    named = drawn[:: max(1, math.ceil(len(drawn) / NAMED_LINES))]
    for row in drawn:
        color = colormaps["viridis"](0.95 * row / len(rows)) if shaded or len(rows) > NAMED_LINES else None
        label = literal(labels[row]) if row in named else None
        panel.plot(x, rows[row, order], marker="." if len(x) <= 30 else "", color=color, label=label)


def _axis(panel: Axes, which: str, values: list[Any]) -> tuple[Floats, Any]:
    """The values' places on the axis in rising order, and that order. Wide, uneven values get a logarithmic axis."""
    if not all(isinstance(value, Real) for value in values):
        places = np.arange(len(values))
        panel.set(**{f"{which}ticks": places, f"{which}ticklabels": [literal(show_value(one)) for one in values]})
        return places.astype(float), places
    order = np.argsort(values)
    x = np.array(values, float)[order]
    if len(x) > 2 and x[0] > 0 and x[-1] >= 50 * x[0] and np.median(x) < x[-1] / 4:
        panel.set(**{f"{which}scale": "log"})
    return x, order

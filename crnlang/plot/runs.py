"""Time courses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.plot import phases
from crnlang.plot.events import mark_events
from crnlang.plot.figure import finish, finite
from crnlang.plot.labels import time_label
from crnlang.plot.scales import Log, Scales
from crnlang.plot.tables import BANDS, Axis, Table, draw_table
from crnlang.simulation import Run

_MOST_TRAJECTORIES = 8


def plot_run(
    run: Run, path: FilePath | None = None, *, log: Log | None = None, phase: Sequence[str] | None = None
) -> Figure:
    """Draws what a run selected against time, and saves the figure if `path` names a .png, .svg or .pdf file.

    Quantities share a panel if they have the same unit and a similar size, and a family of over ten is a heat map.
    Several stochastic runs are drawn as their mean, in bands that hold 50% and 90% of them. Events are marked.

    `log` names the logarithmic axes: "x", "y", "xy" or "none". By default the data decide.
    `phase`, such as `("A", "B")`, draws the second quantity against the first instead.
    """
    scales, count = Scales.of(log), len(run.states) if run.states.ndim > 2 else 1
    title = run.network.name + ("" if run.volume is None else f", volume {run.volume:g}")
    title += f", {count:,} runs" if count > 1 else ""
    if phase is not None:
        return finish(_phase_plane(run, phase, scales), path, title, [phases.NOTE])
    names, values = run.table()
    runs = finite(values).reshape(count, len(run.t), len(names))
    style: dict[str, Any] | None = (
        {"drawstyle": "steps-post", "linewidth": 1.1} if run.volume is not None and count == 1 else None
    )
    style = {"marker": "o"} if len(run.t) == 1 else style
    time = Axis.of(time_label(run.network), run.t, scales.x)
    table = Table(run.network, names, time, runs.mean(axis=0), runs if count > 1 else None, style)
    figure, axes, left_out = draw_table(table, scales)
    bands = " and ".join(f"{low} to {high}%" for low, high in BANDS)
    spread = f"The mean of the runs, with bands for their {bands} quantiles." if count > 1 else ""
    return finish(figure, path, title, [spread, mark_events(axes, run.network, run.t, run.event_times), left_out])


def _phase_plane(run: Run, phase: Sequence[str], scales: Scales) -> Figure:
    """Of many runs, the first few are drawn in full, and the others by where they end."""
    phases.check_phase(run.network, phase)
    x, y = (finite(np.reshape(run[name], (-1, len(run.t)))) for name in phase)
    look = {"color": "C0", "linewidth": 1.5 if run.volume is None else 0.7, "alpha": 1 if len(x) == 1 else 0.5}
    figure, panel = phases.draw_phase(
        run.network, phase, x, y, dict.fromkeys(range(len(x))[:_MOST_TRAJECTORIES], look), scales
    )
    phases.draw_flow(panel, run.network, phase)
    return figure

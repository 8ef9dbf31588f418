"""Which values matter most."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath
from crnlang.plot.figure import finish, grid, short
from crnlang.plot.layout import left_out
from crnlang.simulation import Run
from crnlang.simulation.steady import SteadyState

_MOST_BARS = 15
_MOST_PANELS = 6


def plot_sensitivities(result: Run | SteadyState, path: FilePath | None = None) -> Figure:
    """Ranks the values that a run or steady state is sensitive to, and saves the figure if it is given a `path`.

    The result must have been made with `sensitivities`. Each of the six most sensitive quantities has a panel of up to
    15 bars. A bar is the largest change over the run, as a share of the quantity's peak, for a relative change in the
    value. At a steady state that is the control coefficient.
    """
    run = result if isinstance(result, Run) else result.run
    if run.sensitivities is None:
        raise CrnError("the run has no sensitivities", hint="give `sensitivities` to `simulate` or `steady_state`")
    directions, (names, values) = run.sensitivities.directions, run.table()
    slopes = run.sensitivity_table()[1].reshape(len(run.t), len(names), -1) * directions.values(run.network)
    peaks = np.abs(values).max(axis=0)
    shares = np.nan_to_num(slopes / np.where(peaks > 0, peaks, np.inf)[:, None])
    largest = np.take_along_axis(shares, np.abs(shares).argmax(axis=0)[None], axis=0)[0]
    shown = np.sort(np.argsort(-np.abs(largest).max(axis=1), kind="stable")[:_MOST_PANELS])
    bars, columns = min(len(directions.names), _MOST_BARS), max(1, min(len(shown), 2))
    figure, axes = grid(max(1, len(shown)), columns, height=1.4 + 0.22 * bars, width=7.2 / columns + 0.6)
    reach = 1.08 * np.abs(largest).max(initial=0) or 1
    for panel, quantity in zip(axes, shown):
        order = np.argsort(-np.abs(largest[quantity]), kind="stable")[:bars][::-1]
        lengths = largest[quantity, order]
        panel.barh(range(bars), lengths, color=np.where(lengths < 0, "tab:red", "tab:blue"))
        panel.set_yticks(range(bars), [short(directions.names[one]) for one in order])
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set(xlim=(-reach, reach), axisbelow=True)
        panel.set_title(short(names[quantity]), fontsize="medium")
    for panel in axes[-columns:]:
        panel.set_xlabel("control coefficient" if len(run.t) == 1 else "scaled sensitivity")
    meaning = "A bar is the largest change during the run, over the quantity's peak, per relative change in the value."
    notes = [meaning * (len(run.t) > 1), left_out(0, len(names) - len(shown))]
    return finish(figure, path, f"{run.network.name}: sensitivities", notes)

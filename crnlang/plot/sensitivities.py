"""Which values matter most."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath
from crnlang.plot.figure import finish, literal, panels
from crnlang.simulation import Run
from crnlang.simulation.steady import SteadyState

_MOST_BARS = 15
_MOST_PANELS = 6


def plot_sensitivities(result: Run | SteadyState, path: FilePath | None = None) -> Figure:
    """A panel for each of the most sensitive quantities, which ranks the values that it depends on.

    A bar is the largest change over the run, as a share of the quantity's peak, for a relative change in the value.
    At a steady state that is the control coefficient.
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
    bars, columns = min(len(directions.names), _MOST_BARS), min(len(shown), 2)
    figure, axes = panels(-(-len(shown) // columns), columns, height=1.2 + 0.25 * bars, width=7.2 / columns + 0.6)
    for panel, quantity in zip(axes, shown):
        order = np.argsort(-np.abs(largest[quantity]), kind="stable")[:bars][::-1]
        lengths = largest[quantity, order]
        panel.barh(range(bars), lengths, color=np.where(lengths < 0, "tab:red", "tab:blue"))
        panel.set_yticks(range(bars), [literal(directions.names[one]) for one in order])
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set_title(literal(names[quantity]))
    for panel in axes[len(shown) :]:
        panel.set_visible(False)
    figure.supxlabel("control coefficient" if len(run.t) == 1 else "largest change over the peak, per relative change")
    return finish(figure, path)

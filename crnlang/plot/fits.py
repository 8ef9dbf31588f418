"""A fitted network over its data, and likelihood profiles."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crnlang.arrays import Floats
from crnlang.diagnostics import counted
from crnlang.files import FilePath
from crnlang.ir import Network
from crnlang.plot.events import scheduled_times
from crnlang.plot.figure import NAMED_LINES, finish, finite, grid, literal, shade, short
from crnlang.plot.labels import measure_of, name_label, time_label
from crnlang.plot.responses import draw_response
from crnlang.plot.scales import Log, Scales, is_geometric

if TYPE_CHECKING:
    from crnlang.fitting import Fit
    from crnlang.fitting.experiments import Experiment, Measurement

_MOST_PANELS = 36  # of each kind
_POINTS = 300


def plot_fit(fit: Fit, path: FilePath | None = None, *, log: Log | None = None) -> Figure:
    """Draws the fitted network over the data, and saves the figure if `path` names a .png, .svg or .pdf file.

    Each measured quantity has a panel, with a colour for each experiment and error bars where the noise was given.
    One that was measured at a single time, in experiments that differ in one value, is drawn against that value.
    A panel follows for each likelihood profile. There are at most 36 of each kind.

    `log` names the logarithmic axes of the measurements: "x", "y", "xy" or "none". By default the data decide.
    """
    scales, experiments = Scales.of(log), fit.problem.experiments
    measured: dict[str, list[Measurement]] = defaultdict(list)
    for one in fit.problem.likelihood.measurements:
        measured[one.label].append(one)
    shown, profiles = list(measured)[:_MOST_PANELS], list(fit.profiles)[:_MOST_PANELS]
    count = len(shown) + len(profiles)
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    figure, axes = grid(count, columns, *((3, 3.8) if count > 1 else (4.2, 6.4)))
    by_label, keys = {}, []  # the panels that have time across
    for label, panel in zip(shown, axes):
        _set_values(panel, fit, measured[label], scales.y)
        if not draw_response(panel, fit, label, scales.x):
            _set_time(panel, fit, measured[label], scales.x)
            by_label[label] = panel
    for number, experiment in enumerate(experiments):
        colour = f"C{number}" if len(experiments) <= NAMED_LINES else shade(number, len(experiments))
        _draw_experiment(fit, experiment, by_label, colour)
        keys.append(Line2D([], [], marker="o", markersize=3.5, color=colour, label=literal(experiment.name)))
    for label, panel in by_label.items():
        _stay_near(panel, measured[label])
    for name, panel in zip(profiles, axes[len(shown) :]):
        _draw_profile(fit, name, panel)
    if by_label and 1 < len(experiments) <= NAMED_LINES:
        figure.legend(handles=keys, loc="outside right center", frameon=False, fontsize="small")
        figure.set_figwidth(figure.get_figwidth() + 0.7 + 0.06 * max(len(one.name) for one in experiments))
    left_out = len(measured) + len(fit.profiles) - count
    notes = [
        f"Each of the {len(experiments):,} experiments has its own colour."
        * bool(by_label and len(experiments) > NAMED_LINES),
        "A value's 95% interval is where its profile lies above the dashed line." * bool(profiles),
        f"Not shown: {counted(left_out, 'more panel')}." * bool(left_out),
    ]
    return finish(figure, path, f"{fit.problem.network.name}: log-likelihood {fit.log_likelihood:.6g}", notes)


def _set_values(panel: Axes, fit: Fit, measurements: list[Measurement], is_log: bool | None) -> None:
    first = measurements[0]
    if (first.scale != "lin" if is_log is None else is_log) and any(one.value > 0 for one in measurements):
        panel.set_yscale("log", nonpositive="mask")
    panel.set_title(measure_of(fit.problem.network, first.quantity).label(first.label), fontsize="medium")


def _set_time(panel: Axes, fit: Fit, measurements: list[Measurement], is_log: bool | None) -> None:
    network, times = fit.problem.network, np.unique([one.time for one in measurements])
    timed = times[times < math.inf]
    # A logarithmic axis would hide a measurement at time 0.
    if len(timed) and (timed[0] > 0 and is_geometric(timed) if is_log is None else is_log and timed[-1] > 0):
        panel.set_xscale("log", nonpositive="mask")
    if len(timed):
        panel.set_xlabel(time_label(network) + ", and the steady state at the right" * (math.inf in times))
    else:
        panel.set(xlabel="steady state", xticks=[])


def _stay_near(panel: Axes, measurements: list[Measurement]) -> None:
    """A curve may start any number of decades below the measurements, and a logarithmic axis does not follow it."""
    times, values = np.array([(one.time, one.value) for one in measurements]).T
    if panel.get_xscale() == "log":
        panel.set_xlim(times[times > 0].min() / 2, times[times < math.inf].max() * 1.3)
    if panel.get_yscale() == "log" and panel.get_ylim()[0] < (lowest := values[values > 0].min() / 10):
        panel.set_ylim(lowest, 2 * panel.dataLim.y1)


def _draw_experiment(fit: Fit, experiment: Experiment, axes: dict[str, Axes], colour: Any) -> None:
    """Steady states stand at the right edge of a panel, with a dash for the fitted value."""
    series: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for one in (one for one in experiment.measurements if one.label in axes):
        series[one.label, one.quantity].append(one)
    if not series:
        return
    times = _times_for_curves(fit.network, experiment)
    curves = finite(fit.predict(experiment, [quantity for _, quantity in series], times))
    for ((label, _), measurements), curve in zip(series.items(), curves):
        panel, (t, values) = axes[label], np.array([(one.time, one.value) for one in measurements]).T
        if (is_timed := t < math.inf).any():
            own = times <= t[is_timed].max()
            panel.plot(times[own], curve[own], "-" if own.sum() > 1 else "_", color=colour, linewidth=1.4)
            panel.plot(t[is_timed], values[is_timed], "o", color=colour, markersize=3.5)
            noise = np.array(
                [one.noise if one.scale == "lin" and not isinstance(one.noise, str) else 0 for one in measurements]
            )
            if (has_bar := is_timed & (noise > 0)).any():
                panel.vlines(t[has_bar], (values - noise)[has_bar], (values + noise)[has_bar], colour, linewidth=0.8)
        if not is_timed.all():
            place = 1 if len(panel.get_xticks()) else 0.5
            edge: dict[str, Any] = {"transform": panel.get_yaxis_transform(), "color": colour, "clip_on": False}
            panel.plot(np.full((~is_timed).sum(), place), values[~is_timed], "o", markersize=3.5, **edge)
            panel.plot([place], curve[-1:], "_", markersize=14, **edge)


def _times_for_curves(network: Network, experiment: Experiment) -> Floats:
    """The times of the measurements and of timed events, with enough between them for a smooth line on any scale."""
    times = np.unique([one.time for one in experiment.measurements])
    if times[0] == math.inf:
        return times
    start, end = min(one.start for one in experiment.periods if one.start > -math.inf), times[times < math.inf][-1]
    jumps = start + scheduled_times(network, 0, end - start)
    knots = np.unique([start, *times[times < math.inf], *jumps])
    between = np.interp(np.linspace(0, len(knots) - 1, _POINTS), range(len(knots)), knots)
    just_before = np.maximum(jumps - 1e-9 * (end - start), start)
    return np.unique([*times, *knots, *just_before, *between, *np.linspace(start, end, _POINTS)])


def _draw_profile(fit: Fit, name: str, panel: Axes) -> None:
    profile = fit.profiles[name]
    panel.plot(profile.values, profile.log_likelihoods, ".-", color="black", linewidth=1.2)
    panel.axhline(profile.threshold, color="C3", linestyle="--", linewidth=1)
    panel.set(xlabel=name_label(fit.problem.network, name), ylabel="log-likelihood")
    panel.set_title(f"profile of {short(name)}", fontsize="medium")
    if 0 < 10 * profile.values[0] < profile.values[-1]:
        panel.set_xscale("log")
    else:
        panel.locator_params(axis="x", nbins=4)

"""A fitted network over its data, and likelihood profiles."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath
from crnlang.plot.figure import NAMED_LINES, finish, literal, panels

if TYPE_CHECKING:
    from crnlang.fitting import Fit
    from crnlang.fitting.experiments import Experiment, Measurement

_MOST_PANELS = 36  # of each kind
_POINTS = 200


def plot_fit(fit: Fit, path: FilePath | None = None) -> Figure:
    """A panel for each measured quantity, with a colour for each experiment, and then one for each profile."""
    experiments = fit.problem.experiments
    labels = list(dict.fromkeys(one.label for experiment in experiments for one in experiment.measurements))
    shown, profiles = labels[:_MOST_PANELS], list(fit.profiles)[:_MOST_PANELS]
    count = len(shown) + len(profiles)
    columns = math.ceil(math.sqrt(count))
    figure, axes = panels(math.ceil(count / columns), columns, 2.8, 3.8 if count > 1 else 6)
    by_label = dict(zip(shown, axes))
    for number, experiment in enumerate(experiments):
        is_few = len(experiments) <= NAMED_LINES
        colour = f"C{number}" if is_few else colormaps["viridis"](0.95 * number / len(experiments))
        _draw_experiment(fit, experiment, by_label, colour)
        if is_few and len(experiments) > 1:
            axes[0].plot([], [], "o-", color=colour, label=literal(experiment.name))
    for name, panel in zip(profiles, axes[len(shown) :]):
        _draw_profile(fit, name, panel)
    for panel in axes[count:]:
        panel.remove()
    if axes[0].get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize="small")
    left_out = len(labels) + len(fit.profiles) - count
    title = f"{literal(fit.problem.network.name)}: log-likelihood {fit.log_likelihood:.6g}"
    figure.suptitle(title + (f" ({left_out} more panels are left out)" if left_out else ""))
    return finish(figure, path)


def _draw_experiment(fit: Fit, experiment: Experiment, axes: dict[str, Axes], colour: object) -> None:
    """Steady states stand at the right edge of a panel, with a dash for the fitted value."""
    series: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for one in (one for one in experiment.measurements if one.label in axes):
        series[one.label, one.quantity].append(one)
    if not series:
        return
    times = np.array([one.time for one in experiment.measurements])
    start, finite = min(one.start for one in experiment.periods if one.start > -math.inf), times[times < math.inf]
    grid = np.union1d(np.linspace(start, finite.max(), _POINTS) if len(finite) else [], times)
    curves = fit.predict(experiment, [quantity for _, quantity in series], grid)
    for ((label, _), measurements), curve in zip(series.items(), curves):
        panel, (t, values) = axes[label], np.array([(one.time, one.value) for one in measurements]).T
        if (is_timed := t < math.inf).any():
            panel.plot(grid[grid < math.inf], curve[grid < math.inf], color=colour, linewidth=1.4)
            panel.plot(t[is_timed], values[is_timed], "o", color=colour, markersize=3.5)
        if not is_timed.all():
            edge: dict[str, Any] = {"transform": panel.get_yaxis_transform(), "color": colour, "clip_on": False}
            panel.plot(np.ones((~is_timed).sum()), values[~is_timed], "o", markersize=3.5, **edge)
            panel.plot([1], curve[-1:], "_", markersize=14, **edge)
        if not is_timed.all() or not panel.get_xlabel():
            panel.set_xlabel("time" if is_timed.all() else "time, and the steady state at the right")
        panel.set_title(literal(label), fontsize="medium", wrap=True)
        panel.set_yscale("linear" if measurements[0].scale == "lin" else "log")


def _draw_profile(fit: Fit, name: str, panel: Axes) -> None:
    profile = fit.profiles[name]
    panel.plot(profile.values, profile.log_likelihoods, ".-", color="black", linewidth=1.2)
    panel.axhline(profile.threshold, color="C3", linestyle="--", linewidth=1)
    panel.set(xlabel=literal(name), ylabel="log-likelihood")
    if 0 < 10 * profile.values[0] < profile.values[-1]:
        panel.set_xscale("log")
    else:
        panel.ticklabel_format(axis="x", scilimits=(-2, 4))

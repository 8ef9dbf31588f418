"""Decoded signals, and their dwell times against a profile's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from crnlang.diagnostics import CrnError
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.files import FilePath
from crnlang.plot.figure import finish, panels

if TYPE_CHECKING:
    from crnlang.arrays import Floats
    from crnlang.dwell.model import Path
    from crnlang.dwell.profile import Profile

_COLUMNS = 2000  # more samples than this are drawn as a band from each column's least to its greatest
_DETAIL = 1000
_BINS = 30


def plot_trace(signals: SignalsLike, levels: ArrayLike, profile: Profile, path: FilePath | None = None) -> Figure:
    """The signal under its decoded levels and, if it is long, a close-up of where it switches most."""
    signals, decoded = _checked(signals, levels, profile)
    views = [(0, len(decoded))]
    if len(decoded) > 2 * _DETAIL:
        switches = np.bincount(np.flatnonzero(np.diff(decoded)) // _DETAIL, minlength=1)
        start = min(int(switches.argmax()) * _DETAIL, len(decoded) - _DETAIL)
        views.append((start, start + _DETAIL))
    figure, axes = panels(len(views), height=2.8, width=10)
    for panel, (start, end) in zip(axes, views):
        _draw(panel, start, signals.values[start:end], color="0.65", label="signal", linewidth=0.6)
        _draw(panel, start, profile.means[decoded[start:end]], color="C3", label="decoded", linewidth=1.0)
        panel.set(ylabel="value", xlim=(start, end + 1))
    axes[-1].set_xlabel("sample")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return finish(figure, path)


def plot_dwells(signals: SignalsLike, levels: ArrayLike, profile: Profile, path: FilePath | None = None) -> Figure:
    """For each level, the decoded dwells beside the numbers that the chains and the histograms expect."""
    signals, decoded = _checked(signals, levels, profile)
    at, lengths, cut = signals.dwells(decoded)
    models = {"chains": profile.chains.topology, "histograms": profile.durations.topology()}
    figure, axes = panels((len(profile.means) + 1) // 2, 2, height=3, width=5)
    for level, (panel, mean) in enumerate(zip(axes, profile.means)):
        dwells = lengths[(at == level) & ~cut]
        # Bins grow with the duration, which shows brief and lasting dwells together.
        edges = np.unique(np.geomspace(1, 1.5 * dwells.max(initial=10), _BINS).astype(int))
        panel.stairs(np.histogram(dwells, edges)[0], edges, fill=True, color="0.75", label="decoded")
        for name, topology in models.items():
            panel.stairs(-len(dwells) * np.diff(topology.survival(level, edges)), edges, linewidth=1.5, label=name)
        panel.set(xscale="log", xlabel="dwell (samples)", ylabel="dwells", title=f"level {level}, mean {mean:.4g}")
    for spare in axes[len(profile.means) :]:
        spare.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    return finish(figure, path)


def _checked(signals: SignalsLike, levels: ArrayLike, profile: Profile) -> tuple[Signals, Path]:
    signals, decoded = Signals.of(signals), np.asarray(levels)
    if decoded.shape != signals.values.shape or not np.isin(decoded, np.arange(len(profile.means))).all():
        raise CrnError(f"expected one of the profile's levels for each of the {len(signals.values):,} samples")
    return signals, decoded.astype(np.int64)


def _draw(panel: Axes, start: int, values: Floats, color: str, label: str, linewidth: float) -> None:
    places = np.arange(0, len(values), max(1, len(values) // _COLUMNS))
    extremes = np.column_stack([np.minimum.reduceat(values, places), np.maximum.reduceat(values, places)])
    panel.plot(np.repeat(start + 1 + places, 2), extremes.ravel(), color=color, label=label, linewidth=linewidth)

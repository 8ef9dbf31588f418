"""Decoded signals against a profile: the trace, its amplitudes, its dwell times and its jumps."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Patch
from numpy.typing import ArrayLike

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath
from crnlang.plot.figure import finish, legend, literal, panels

if TYPE_CHECKING:
    from crnlang.arrays import Floats
    from crnlang.dwell.cleaning import Cleaned
    from crnlang.dwell.model import Path
    from crnlang.dwell.profile import Profile
    from crnlang.dwell.signals import SignalsLike

_DETAIL = 1000  # samples in a close-up, at most
_SWITCHES = 60  # and about the most switches
_COLUMNS, _ROWS = 500, 120  # of the picture of a long trace
_DWELL_BINS = 30
_RARE_JUMP = 0.01


def plot_trace(
    signals: SignalsLike | Cleaned, levels: ArrayLike, profile: Profile, path: FilePath | None = None
) -> Figure:
    """Draws a signal under its decoded levels, and saves the figure if `path` names a .png, .svg or .pdf file.

    `levels` is what `dwell.decode` gave for these signals and this profile. A long signal is drawn as a density, above
    a close-up of where it switches most. What `dwell.clean` returns may stand for the signals.
    """
    cleaned = _cleaned(signals, profile)
    decoded, rate = _checked(cleaned, levels, profile), cleaned.signals.rate
    values, ideal = cleaned.signals.values + cleaned.baseline, profile.means[decoded] + cleaned.baseline
    times = np.arange(len(values)) / (rate or 1) + (not rate)
    shown = _close_up(decoded)
    figure, axes = panels(1 + (len(values[shown]) < len(values)), height=2.8, width=10)
    axes[-1].plot(times[shown], values[shown], color="0.6", linewidth=0.7)
    axes[-1].plot(times[shown], ideal[shown], color="C3", linewidth=1.0, drawstyle="steps-mid")
    axes[-1].margins(x=0)
    if len(axes) > 1:
        _draw_density(axes[0], times, values, ideal, profile)
        axes[0].axvspan(*times[shown][[0, -1]], facecolor=("C0", 0.15), edgecolor=("C0", 0.5))
    for panel in axes:
        panel.set_ylabel(_amplitude(profile))
    axes[-1].set_xlabel("time (s)" if rate else "sample")
    keys = {"signal": "0.6", "decoded": "C3", "close-up": "#a5c9e1"}
    handles = [Patch(color=color, label=label) for label, color in keys.items()][: len(axes) + 1]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False)
    return finish(figure, path)


def plot_amplitudes(signals: SignalsLike | Cleaned, profile: Profile, path: FilePath | None = None) -> Figure:
    """Draws the histogram of a signal's samples, and saves the figure if `path` names a .png, .svg or .pdf file.

    The Gaussians of the profile's levels lie over it. A second panel has a logarithmic scale, where rare levels show.
    """
    cleaned = _cleaned(signals, profile).signals
    found, regular = profile.chains.attribution(cleaned)
    edges = _amplitude_edges(cleaned.values, profile, _ROWS * 2)
    counts, deviations = np.histogram(cleaned.values, edges)[0], np.sqrt(profile.variances)
    around = profile.means + np.linspace(-5, 5, 101)[:, None] * deviations
    places = np.union1d(np.linspace(edges[0], edges[-1], 500), around.clip(edges[0], edges[-1]))
    # A level that is narrower than a bin is widened to fill one, as the histogram widens it.
    deviations = np.maximum(deviations, (edges[1] - edges[0]) / np.sqrt(2 * np.pi))
    heights = regular @ found.emissions * (edges[1] - edges[0]) / (np.sqrt(2 * np.pi) * deviations)
    curves = heights * np.exp(-0.5 * ((places[:, None] - profile.means) / deviations) ** 2)
    figure, axes = panels(2, height=2.8, width=8)
    for panel in axes:
        panel.stairs(counts, edges, fill=True, color="0.8", label="signal")
        for level, curve in enumerate(curves.T):
            panel.plot(places, curve, linewidth=1.4, label=f"level {level}")
        panel.plot(places, curves.sum(1), color="black", linewidth=0.9, linestyle="--", label="mixture")
        panel.set(ylabel="samples")
    beyond = len(cleaned.values) - counts.sum()
    label = _amplitude(profile) + (f"; {beyond:,} more beyond these ends" if beyond else "")
    axes[1].set(yscale="log", ylim=(0.5, 2 * max(counts.max(), 1)), xlabel=label)
    legend(axes[0])
    return finish(figure, path)


def plot_dwells(
    signals: SignalsLike | Cleaned, levels: ArrayLike, profile: Profile, path: FilePath | None = None
) -> Figure:
    """Draws each level's dwell times, and saves the figure if `path` names a .png, .svg or .pdf file.

    `levels` is what `dwell.decode` gave for these signals and this profile. The decoded dwells are counted for each
    decade of duration, beside the numbers that the profile's chains and its histograms expect.
    """
    cleaned = _cleaned(signals, profile, "steady")
    at, lengths, cut = cleaned.signals.dwells(_checked(cleaned, levels, profile))
    rate, unit = cleaned.signals.rate or 1, "s" if cleaned.signals.rate else "samples"
    models = {"chains": profile.chains.topology, "histograms": profile.durations.topology()}
    figure, axes = panels((len(profile.means) + 1) // 2, 2, height=3, width=5)
    for level, (panel, mean) in enumerate(zip(axes, profile.means)):
        dwells = lengths[(at == level) & ~cut]
        # Bins grow with the duration, which shows brief and lasting dwells together. Whole samples make them
        # uneven, so each count is divided by its bin's width.
        firsts = np.unique(np.geomspace(1, 1.5 * dwells.max(initial=10), _DWELL_BINS).astype(int))
        edges = (firsts - 0.5) / rate
        decades = np.diff(np.log10(edges))
        panel.stairs(np.histogram(dwells, firsts)[0] / decades, edges, fill=True, color="0.75", label="decoded")
        for name, topology in models.items():
            expected = -len(dwells) * np.diff(topology.survival(level, firsts))
            panel.stairs(expected / decades, edges, linewidth=1.5, label=name)
        panel.set(xscale="log", xlabel=f"dwell ({unit})", ylabel="dwells a decade", ylim=(0, None))
        panel.set_title(f"level {level}, mean {mean:.4g}")
    for spare in axes[len(profile.means) :]:
        spare.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    return finish(figure, path)


def plot_transitions(profile: Profile, path: FilePath | None = None) -> Figure:
    """Draws the jumps between a profile's levels, and saves the figure if `path` names a .png, .svg or .pdf file.

    Each level shows its mean and its mean dwell time, and has an arrow for each share of its jumps from 1% up.
    """
    count = len(profile.means)
    radius, angles = max(1.7, 0.52 * count), np.pi - 2 * np.pi * np.arange(count) / count
    centres = radius * np.c_[np.cos(angles), np.sin(angles)]
    low, high = centres.min(0) - 0.9, centres.max(0) + 0.9
    width, height = (high - low) * min(1, 20 / (high - low).max())
    figure, (panel,) = panels(height=height, width=width)
    panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    panel.set_axis_off()
    size, nodes = 9 * width / (high - low)[0], []
    for level, (centre, mean, dwell) in enumerate(zip(centres, profile.means, profile.mean_dwells)):
        nodes.append(panel.add_patch(Circle(centre, 0.6, facecolor="white", edgecolor=f"C{level}", linewidth=2)))
        stay = f"{dwell / profile.rate:.3g} s" if profile.rate else f"{dwell:.3g} samples"
        text = "\n".join([f"level {level}", literal(f"{mean:.4g} {profile.unit or ''}".rstrip()), stay])
        panel.text(centre[0], centre[1], text, ha="center", va="center", fontsize=size)
    for source, target in np.argwhere(profile.jumps >= _RARE_JUMP):
        share, start, way = profile.jumps[source, target], centres[source], centres[target] - centres[source]
        bend = 0.45 / np.hypot(*way)
        look = {"arrowstyle": "-|>", "mutation_scale": 14, "linewidth": 0.5 + 3 * share, "color": f"C{source}"}
        ends = {"patchA": nodes[source], "patchB": nodes[target], "connectionstyle": f"arc3,rad={bend}"}
        panel.add_patch(FancyArrowPatch(start, start + way, **look, **ends))
        # Labels stand near their sources, since the middles of the arrows cross.
        along = min(0.45, 1.25 / np.hypot(*way))
        place = start + along * way + 2 * along * (1 - along) * bend * np.array([way[1], -way[0]])
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        panel.text(place[0], place[1], f"{share:.0%}", ha="center", va="center", fontsize=size, bbox=backing)
    return finish(figure, path)


def _cleaned(signals: SignalsLike | Cleaned, profile: Profile, baseline: str = "auto") -> Cleaned:
    from crnlang.dwell.cleaning import Cleaned, clean

    return signals if isinstance(signals, Cleaned) else clean(signals, profile, "keep", baseline)


def _checked(cleaned: Cleaned, levels: ArrayLike, profile: Profile) -> Path:
    decoded, values = np.asarray(levels), cleaned.signals.values
    if decoded.shape != values.shape or not np.isin(decoded, np.arange(len(profile.means))).all():
        raise CrnError(f"expected one of the profile's levels for each of the {len(values):,} samples")
    return decoded.astype(np.int64)


def _amplitude(profile: Profile) -> str:
    return literal(f"value ({profile.unit})") if profile.unit else "value"


def _close_up(decoded: Path) -> slice:
    """Where the levels switch most, short enough to follow by eye. A short and quiet signal is shown whole."""
    switches = np.flatnonzero(np.diff(decoded))
    if len(decoded) <= 2 * _DETAIL and len(switches) <= 2 * _SWITCHES:
        return slice(None)
    counts = np.searchsorted(switches, switches + _DETAIL) - np.arange(len(switches))
    length = int(np.clip(_DETAIL * _SWITCHES // counts.max(initial=1), _DETAIL // 5, _DETAIL))
    start = switches[counts.argmax()] - length // 10 if len(switches) else 0
    start = max(0, min(start, len(decoded) - length))
    return slice(start, start + length)


def _amplitude_edges(values: Floats, profile: Profile, bins: int) -> Floats:
    """Even bins that leave out far artefacts. Each holds as many of a converter's steps, or some would stand out."""
    deviations = np.sqrt(profile.variances)
    low, high = np.min(profile.means - 4 * deviations), np.max(profile.means + 4 * deviations)
    low, high = min(low, np.quantile(values, 0.2)), max(high, np.quantile(values, 0.8))
    distinct = np.unique(values[np.abs(values - (low + high) / 2) < 1.5 * (high - low)])
    low, high = distinct.min(initial=low), distinct.max(initial=high)
    width = (high - low) / np.clip(np.sqrt(len(values)), 20, bins)
    if len(gaps := np.diff(distinct)):
        step = gaps[gaps < 1.5 * np.quantile(gaps, 0.25)].mean()
        if step < 4 * deviations.max():
            width = step * np.ceil(width / step)
            low = distinct[0] - step / 2 - width * np.ceil((distinct[0] - low) / width)
    return low + width * np.arange(np.ceil((high - low) / width) + 2)


def _draw_density(panel: Axes, times: Floats, values: Floats, ideal: Floats, profile: Profile) -> None:
    """Lines through so many samples would fill the panel. The decoded levels are marked wherever they are visited."""
    edges, columns = _amplitude_edges(values, profile, _ROWS), min(_COLUMNS, len(values) // 10)
    column = np.arange(len(values)) * columns // len(values)
    counts = np.histogram2d(values, column, [edges, np.arange(columns + 1)])[0]
    extent = (times[0], times[-1], edges[0], edges[-1])
    norm = PowerNorm(0.4, 0, 1.5 * counts.max(initial=1))
    panel.imshow(counts, "Greys", norm, aspect="auto", origin="lower", extent=extent, interpolation="nearest")
    rows = np.digitize(ideal, np.linspace(edges[0], edges[-1], 4 * _ROWS))
    visits = np.unique(column * (4 * _ROWS + 1) + rows, return_index=True)[1]
    panel.plot(times[visits], ideal[visits], "s", color="C3", markersize=1.2, markeredgewidth=0)
    panel.grid(False)
    panel.set_ylim(edges[0] - 0.03 * np.ptp(edges), edges[-1] + 0.03 * np.ptp(edges))

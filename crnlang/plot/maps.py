"""Heat maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize

from crnlang.arrays import Floats
from crnlang.ir.family import IndexSet
from crnlang.plot.figure import changes, colour_bar, evenly, peaks, short

MOST_NAMED_ROWS = 100

_MOST_CELLS = 600  # along a side
_DECADES = 6  # of logarithmic colours
_SNAPSHOTS = 4


def draw_map(panel: Axes, x: Floats, y: Floats, values: Floats, label: str, is_log: bool | None) -> None:
    """`values` has a row for each x and a column for each y. Both rise, and their axes have their scales already."""
    colours = _colours(values, is_log)
    across, values = _cells(panel.xaxis, x, values)
    up, values = _cells(panel.yaxis, y, values.T)
    colour_bar(panel, panel.pcolormesh(across, up, _shown(values, colours), rasterized=True, **colours), label)


def name_rows(panel: Axes, names: Sequence[str], most: int) -> None:
    """For a map whose rows are at 0, 1, 2 and so on. They read from the top, as a list does."""
    rows = range(0, len(names), -(-len(names) // most))
    panel.set_yticks(rows, [short(names[row]) for row in rows], fontsize="x-small")
    panel.invert_yaxis()


def draw_snapshots(
    panel: Axes, members: IndexSet, moments: Sequence[str], values: Floats, label: str, is_log: bool | None
) -> None:
    """A family with two indices, side by side at a few of the moments. `values` has a row for each moment."""
    chosen, (rows, columns) = evenly(len(values), _SNAPSHOTS), members.shape
    pitch = columns + max(1, columns // 15)
    strip = np.full((rows, len(chosen), pitch), np.nan)
    strip[..., :columns] = members.arrange(values[chosen]).swapaxes(0, 1)
    colours, first = _colours(values[chosen], is_log), members.shown_axes[0].members.value[0]
    extent = (0, (len(chosen) - 1) * pitch + columns, first + rows - 0.5, first - 0.5)
    image = _shown(strip.reshape(rows, -1)[:, : extent[1]], colours)
    aspect: Any = "equal" if 0.5 <= rows / columns <= 2 else "auto"
    colour_bar(panel, panel.imshow(image, aspect=aspect, extent=extent, **colours), label)
    panel.set_xticks(np.arange(len(chosen)) * pitch + columns / 2, [moments[one] for one in chosen])
    panel.tick_params(bottom=False)
    panel.spines[:].set_visible(False)


def _colours(values: Floats, is_log: bool | None) -> dict[str, Any]:
    """By default they are logarithmic where most columns would otherwise never leave the darkest colour."""
    tops = peaks(values)
    top, low = tops.max(), np.fmin.reduce(values, axis=None)
    if low < -1e-3 * top and not is_log:
        return {"cmap": "RdBu_r", "norm": CenteredNorm(0, top)}
    if is_log is None:
        is_log = top > 0 and np.median(tops[tops > 0]) < top / 30
    if is_log and (values > 0).any():
        bottom = np.clip(values[values > 0].min(), top / 10**_DECADES, top / 10)
        return {"cmap": "viridis", "norm": LogNorm(bottom, top)}
    return {"cmap": "viridis", "norm": Normalize(low, top) if changes(values.ravel()) else Normalize(0, top or 1)}


def _shown(values: Floats, colours: dict[str, Any]) -> Floats:
    """A zero has the lowest logarithmic colour, and only what is missing is blank."""
    norm = colours["norm"]
    return np.maximum(values, norm.vmin or 0) if isinstance(norm, LogNorm) else values


def _cells(axis: Any, places: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The edges of the cells around the places, and their rows of values: means, if there are more than pixels."""
    if is_log := axis.get_scale() == "log":
        places, values = np.log(places[places > 0]), values[places > 0]
    steps = np.diff(places) if len(places) > 1 else np.ones(1)
    edges = np.concatenate([places[:1] - steps[0] / 2, (places[1:] + places[:-1]) / 2, places[-1:] + steps[-1] / 2])
    cuts = evenly(len(edges), _MOST_CELLS + 1)
    means = np.add.reduceat(values, cuts[:-1]) / np.diff(cuts)[:, None]
    return np.exp(edges[cuts]) if is_log else edges[cuts], means

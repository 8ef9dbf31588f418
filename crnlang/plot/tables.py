"""Many quantities against one axis, which is time in a run and the varied value in a scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crnlang.arrays import Floats
from crnlang.ir import Ints, Network
from crnlang.ir.family import split_name
from crnlang.plot.figure import legend, peaks, short, stack
from crnlang.plot.labels import quantity_of
from crnlang.plot.layout import Group, arrange, unwrapped
from crnlang.plot.maps import MOST_NAMED_ROWS, draw_map, draw_snapshots, name_rows
from crnlang.plot.scales import Scales, is_geometric, scale_values
from crnlang.simulation.scan_result import show_value

BANDS = ((5, 95), (25, 75))  # percentiles of the runs
MOST_DOTS = 30  # up to so many places, a scan marks each

_ROW_HEIGHT = 0.125  # in inches, of a named row of an overview
_SMALLEST_GRID = 4  # members along each side


class Axis(NamedTuple):
    """Given values as places along an axis. Values that are not numbers stand at 0, 1, 2 and so on."""

    label: str
    places: Floats  # rising
    order: Ints  # of the given values
    is_log: bool
    ticks: list[str] | None = None

    @classmethod
    def of(cls, label: str, values: Any, is_log: bool | None) -> Axis:
        if isinstance(values, list) and not all(isinstance(one, Real) and not isinstance(one, bool) for one in values):
            order = np.arange(len(values))
            return cls(label, order.astype(float), order, False, [short(show_value(one)) for one in values])
        order = np.argsort(values, kind="stable")
        places = np.array(values, float)[order]
        return cls(label, places, order, is_geometric(places) if is_log is None else is_log and places[-1] > 0)

    def put_on(self, panel: Axes, which: str = "x") -> None:
        panel.set(**{f"{which}label": self.label})
        if self.ticks:
            panel.set(**{f"{which}ticks": self.places, f"{which}ticklabels": self.ticks})
        elif self.is_log:
            getattr(panel, f"set_{which}scale")("log", nonpositive="mask")


@dataclass(frozen=True)
class Table:
    network: Network
    names: Sequence[str]
    across: Axis
    values: Floats  # (place across, name), in the order of the places
    runs: Floats | None = None  # (run, place, name), of which `values` is the mean
    style: dict[str, Any] | None = None  # of the lines


def draw_table(table: Table, scales: Scales) -> tuple[Figure, list[Axes], str]:
    """The figure, those of its panels that have the table's axis across, and a note on what is left out."""
    groups, note = arrange(table.network, table.names, table.values, bool(scales.y))
    figure, axes = stack(len(groups))
    along = []
    for panel, group in zip(axes, groups):
        if group.form == "map" and _draw_grid(panel, table, group, scales.y):
            continue
        table.across.put_on(panel)
        {"lines": _draw_lines, "map": _draw_family, "overview": _draw_overview}[group.form](panel, table, group, scales)
        along.append(panel)
    places = table.across.places[table.across.places > 0] if table.across.is_log else table.across.places
    if len(places) > MOST_DOTS and places[0] < places[-1]:
        for panel in along:
            panel.set_xlim(places[0], places[-1])
    return figure, along, note


def _draw_lines(panel: Axes, table: Table, group: Group, scales: Scales) -> None:
    x, values = table.across.places, table.values[:, group.columns]
    shown, style = [values], table.style or {}
    if group.measure.kind == "param" and "marker" not in style:  # only an event changes it
        style = {"drawstyle": "steps-post"}
    height = np.fmax.reduce(values, None) - np.fmin.reduce(values, None)
    for place, column in enumerate(group.columns):
        # A line that would hide an earlier one is dashed.
        hides = (peaks(values[:, :place] - values[:, [place]]) <= 0.003 * height).any()
        (line,) = panel.plot(x, values[:, place], "--" if hides else "-", label=short(table.names[column]), **style)
        if table.runs is not None:
            for low, high in np.percentile(table.runs[..., column], BANDS, axis=0, method="inverted_cdf"):
                panel.fill_between(x, low, high, color=line.get_color(), alpha=0.16, linewidth=0)
                shown.append(np.column_stack([low, high]))
    scale_values(panel, np.hstack(shown), scales.y)
    if len(group.columns) == 1:
        panel.set_ylabel(group.measure.label(table.names[group.columns[0]]))
    else:
        panel.set_ylabel(group.measure.label(group.family))
        legend(panel)


def _draw_family(panel: Axes, table: Table, group: Group, scales: Scales) -> None:
    """Whole numbers in order make an axis of their own. Any other members are listed."""
    indices = [split_name(unwrapped(table.names[column]))[1] or "" for column in group.columns]
    numbers = np.array([int(one) for one in indices if one.removeprefix("-").isdecimal()], float)
    is_numbered = len(numbers) == len(indices) and (np.diff(numbers) == 1).all()
    rows = numbers if is_numbered else np.arange(len(indices), dtype=float)
    label = group.measure.label(group.family)
    draw_map(panel, table.across.places, rows, table.values[:, group.columns], label, scales.y)
    if is_numbered:
        panel.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    else:
        name_rows(panel, indices, 14)
    panel.set_ylabel(f"index of {short(group.family)}")


def _draw_grid(panel: Axes, table: Table, group: Group, is_log: bool | None) -> bool:
    """Returns whether these are a whole family on a grid of two ranges, and so have been drawn."""
    quantity = quantity_of(table.network, table.names[group.columns[0]])
    if quantity is None or (members := quantity.family.index_set).size != len(group.columns):
        return False
    if [axis.is_range and len(axis) >= _SMALLEST_GRID for axis in members.shown_axes] != [True, True]:
        return False
    moments = table.across.ticks or [f"{place:.4g}" for place in table.across.places.tolist()]
    label = group.measure.label(group.family)
    draw_snapshots(panel, members, moments, table.values[:, group.columns], label, is_log)
    panel.set(xlabel=table.across.label, ylabel=short(members.describe(str(group.family))))
    return True


def _draw_overview(panel: Axes, table: Table, group: Group, scales: Scales) -> None:
    """In the order in which the quantities peak, which puts like courses side by side."""
    values = table.values[:, group.columns]
    shares = values / np.where(peaks(values) > 0, peaks(values), 1)
    order = np.lexsort((np.nansum(shares, axis=0), np.nan_to_num(np.abs(shares)).round(2).argmax(axis=0)))
    rows = np.arange(len(order), dtype=float)
    draw_map(panel, table.across.places, rows, shares[:, order], "share of its own peak", bool(scales.y))
    named = len(order) if len(order) <= MOST_NAMED_ROWS else MOST_NAMED_ROWS // 2
    name_rows(panel, [table.names[group.columns[row]] for row in order], named)
    _grow(panel, named * _ROW_HEIGHT + 0.6)


def _grow(panel: Axes, inches: float) -> None:
    """Makes the panel's row at least so high."""
    figure, cell = panel.get_figure(), panel.get_subplotspec()
    assert isinstance(figure, Figure) and cell
    cells, row = cell.get_gridspec(), cell.rowspan.start
    heights = [figure.get_figheight() / cells.nrows] * cells.nrows
    heights[row] = max(heights[row], inches)
    cells.set_height_ratios(heights)
    figure.set_figheight(sum(heights))

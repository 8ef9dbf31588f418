"""What all figures share. None goes through pyplot, so none needs a screen or changes a user's settings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from crnlang.arrays import Floats
from crnlang.files import FilePath, picture_format, replacing

NAMED_LINES = 10  # as many as have colours of their own
LEGEND_ROWS = 12

_LONGEST_NAME = 36
_ONE_COLUMN = 4  # panels
_LETTER = 0.065  # its width in a legend, in inches


def panels(rows: int = 1, columns: int = 1, height: float = 3.6, width: float = 7.2) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. `height` and `width` are a panel's, in inches."""
    figure = Figure(figsize=(width * columns, height * rows), dpi=130, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25, linewidth=0.6)
        panel.ticklabel_format(scilimits=(-3, 5), useOffset=False, useMathText=True)
    return figure, axes


def grid(count: int, columns: int, height: float, width: float) -> tuple[Figure, list[Axes]]:
    """As `panels`, for a number of them that need not fill the last row."""
    figure, axes = panels(math.ceil(count / columns), columns, height, width)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def stack(count: int) -> tuple[Figure, list[Axes]]:
    """Wide panels above one another, in two columns if there are many. There is at least one."""
    if count <= 1:
        return panels(height=4.2)
    return grid(count, 1, 2.5, 7.2) if count <= _ONE_COLUMN else grid(count, 2, 2.4, 6.2)


def literal(text: str) -> str:
    """Users' text as a label: not read as mathematics, nor hidden from the legend by a leading underscore."""
    text = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def short(name: object) -> str:
    """As `literal`, without the middle of a name that would crowd out its panel."""
    text, half = str(name), _LONGEST_NAME // 2
    return literal(text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}")


def evenly(count: int, most: int) -> list[int]:
    """At most this many of the places 0 to count - 1, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def shade(place: int, count: int) -> Any:
    """Colours that show an order, from dark to light."""
    return colormaps["viridis"](0.9 * place / max(count - 1, 1))


def peaks(values: Floats) -> Floats:
    """The largest size in each column. It is 0 where there is no number."""
    return np.fmax.reduce(np.abs(values), initial=0)


def changes(values: Floats) -> Any:
    """For each column, whether it moves by more than a solver's error."""
    return np.fmax.reduce(values) - np.fmin.reduce(values) > 1e-5 * peaks(values)


def finite(values: Floats) -> Floats:
    """With NaN, which is drawn as a gap, for what is infinite."""
    return np.where(np.isinf(values), np.nan, values)


def legend(panel: Axes) -> None:
    """To the right of the panel, if anything in it has a name. A name is listed once."""
    handles, labels = panel.get_legend_handles_labels()
    if entries := dict(zip(labels, handles)):
        look: dict[str, Any] = {"frameon": False, "fontsize": "small", "labelspacing": 0.25, "borderaxespad": 0}
        columns = math.ceil(len(entries) / LEGEND_ROWS)
        panel.legend(entries.values(), entries, ncols=columns, loc="upper left", bbox_to_anchor=(1.02, 1), **look)


def shared_legend(axes: Sequence[Axes]) -> None:
    """For panels that all have the same entries. It stands beside the top right one."""
    cells = axes[0].get_gridspec()
    legend(axes[cells.ncols - 1 if cells else 0])


def colour_bar(panel: Axes, colours: ScalarMappable, label: str) -> None:
    """Where another panel has its legend."""
    panel.figure.colorbar(colours, cax=panel.inset_axes((1.025, 0, 0.03, 1)), label=label)
    panel.grid(False)


def finish(figure: Figure, path: FilePath | None, title: str = "", notes: Iterable[str] = ()) -> Figure:
    """Adds the title and, in small print below, the notes that are not empty. Saves the figure if there is a path."""
    _make_room_for_legends(figure)
    for panel in figure.axes:
        _number_short_log_axes(panel)
    if title:
        figure.suptitle(literal(title), wrap=True)
    if caption := " ".join(filter(None, notes)):
        figure.supxlabel(literal(caption), fontsize="small", color="0.35", wrap=True)
    if path is not None:
        # In memory first, because matplotlib leaves a PDF open if the disk fills up.
        figure.savefig(picture := BytesIO(), format=picture_format(path))
        with replacing(path) as draft:
            draft.write_bytes(picture.getvalue())
    return figure


def _make_room_for_legends(figure: Figure) -> None:
    """Long names widen the figure, where they would otherwise narrow the panels."""
    longest: dict[int, int] = {}  # by column
    for panel in figure.axes:
        if (own := panel.get_legend()) and (cell := panel.get_subplotspec()):
            lengths = [len(text.get_text()) for text in own.get_texts()]
            longest[cell.colspan.start] = max(longest.get(cell.colspan.start, 0), *lengths)
    figure.set_figwidth(figure.get_figwidth() + sum(_LETTER * max(length - 6, 0) for length in longest.values()))


def _number_short_log_axes(panel: Axes) -> None:
    """Over a decade or two, 1, 2 and 5 are easier to read than powers of ten, which would also overlap."""
    for axis in panel.xaxis, panel.yaxis:
        if axis.get_scale() == "log" and (decades := np.ptp(np.log10(axis.get_view_interval()))) < 2:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if decades > 0.8 else MaxNLocator(5))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())

"""What all figures share. None goes through pyplot, so none needs a screen or changes a user's settings."""

from __future__ import annotations

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crnlang.files import FilePath, picture_format, replacing

NAMED_LINES = 10


def panels(rows: int = 1, columns: int = 1, height: float = 3.6, width: float = 7.2) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. `height` and `width` are a panel's, in inches."""
    figure = Figure(figsize=(width * columns, height * rows), dpi=130, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25, linewidth=0.6)
    return figure, axes


def literal(text: str) -> str:
    """Users' text as a label: not read as mathematics, nor hidden from the legend by a leading underscore."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def by_family(names: Sequence[str]) -> dict[str, list[int]]:
    """The names' places, a panel's worth together: all under "" if they are few, and else only the lone ones."""
    groups: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        family = name.partition("[")[0] if "[" in name and len(names) > NAMED_LINES else ""
        groups.setdefault(family, []).append(place)
    return groups


def legend(panel: Axes) -> None:
    columns = math.ceil(len(panel.get_legend_handles_labels()[0]) / NAMED_LINES)
    panel.legend(ncols=max(1, columns), loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")


def finish(figure: Figure, path: FilePath | None) -> Figure:
    if path is not None:
        with replacing(path) as draft:
            figure.savefig(draft, format=picture_format(path))
    return figure

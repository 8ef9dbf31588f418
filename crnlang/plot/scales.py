"""Linear or logarithmic axes, as the user asks or else as the data need."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

import numpy as np
from matplotlib.axes import Axes

from crnlang.arguments import require_choice
from crnlang.arrays import Floats
from crnlang.plot.figure import changes, peaks

Log = Literal["x", "y", "xy", "none"]

_FLAT = 0.01  # below this share of a linear axis, nothing can be read off
_MOSTLY = 2 / 3
_DEPTH = 1e-8  # how far a logarithmic axis follows a curve down from its peak


class Scales(NamedTuple):
    """For each axis whether it is logarithmic, or None to let the data decide."""

    x: bool | None = None
    y: bool | None = None

    @classmethod
    def of(cls, log: Log | None) -> Scales:
        if log is None:
            return cls()
        require_choice("option `log`", log, get_args(Log))
        return cls("x" in log, "y" in log)


def is_geometric(places: Floats) -> bool:
    """Whether rising values span decades and crowd at the low end, as 0, 0.1, 1, 10 do."""
    above = places[places > 0]
    is_wide = len(above) > 2 and len(places) - len(above) <= (places[0] == 0) and above[-1] >= 50 * above[0]
    return bool(is_wide and np.median(above) < above[-1] / 4)


def is_pressed_flat(values: Floats) -> bool:
    """Whether each column is positive, and spends most of its length where a linear axis could not tell it from 0."""
    if not values.size or (values <= 0).any():
        return False
    return bool(((values < _FLAT * peaks(values)).sum(axis=0) > _MOSTLY * np.isfinite(values).sum(axis=0)).all())


def scale_values(panel: Axes, values: Floats, is_log: bool | None, axis: str = "y") -> None:
    """Sets the axis for curves that have been drawn, which are the columns of `values`."""
    if is_pressed_flat(values) if is_log is None else is_log and (values > 0).any():
        getattr(panel, f"set_{axis}scale")("log", nonpositive="mask" if axis == "x" else "clip")
        # What has all but vanished would otherwise take most of the axis.
        tops, positive = peaks(values), np.where(values > 0, values, np.inf)
        low, high = max(positive.min(), min(_DEPTH * tops[tops > 0].min(), positive[0].min())), tops.max()
        margin = max((high / low) ** 0.05, 1.1)
        panel.set(**{f"{axis}lim": (low / margin, high * margin)})
    elif (top := peaks(values.reshape(-1, 1))[0]) and not changes(values.reshape(-1, 1))[0]:
        # A constant is not magnified until the solver's error shows.
        panel.set(**{f"{axis}lim": (0, 1.1 * top) if np.nanmax(values) > 0 else (-1.1 * top, 0)})

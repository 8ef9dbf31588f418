"""Marks at the times of events."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from crnlang.arrays import Floats
from crnlang.ir import Network, Number, Schedule
from crnlang.ir.columns import flat
from crnlang.ir.expr import ZERO, is_constant

_MOST_MARKS = 150  # more would run together
_MOST_LINES = 25


def mark_events(axes: Sequence[Axes], network: Network, t: Floats, fired: Sequence[float] = ()) -> str:
    """Marks the network's timed events and those that `fired`, within the times `t`. Returns a note on the marks."""
    times = np.concatenate([scheduled_times(network, t[0], t[-1]), fired])
    times = np.unique(times[(times >= t[0]) & (times <= t[-1] * (1 + 1e-12))])
    times = times[np.diff(times, prepend=-np.inf) > 1e-12 * t[-1]]
    if len(times) > _MOST_MARKS:
        return "The events are too many to mark."
    for panel in axes if len(times) else ():
        limits, edge = panel.get_xlim(), panel.get_xaxis_transform()
        own = times[times >= limits[0]]
        panel.scatter(own, np.ones(len(own)), 22, "0.3", marker="v", linewidths=0, transform=edge, clip_on=False)
        if len(times) <= _MOST_LINES:
            panel.vlines(own, 0, 1, "0.55", ":", linewidth=0.8, transform=edge, zorder=1.5)
        panel.set_xlim(limits)
    return "▼ marks an event." if len(times) and axes else ""


def scheduled_times(network: Network, start: float, end: float) -> Floats:
    """The times that every run of the network has in common. Of each schedule, no more than it takes to be too many."""
    found = [np.zeros(0)]
    for events in network.events:
        when, delay = events.trigger, events.delay or ZERO
        if not (isinstance(when, Schedule) and is_constant(delay)):
            continue
        exprs = when.first, when.period or ZERO, when.last or Number(np.inf), delay
        first, period, last, wait = (flat(network.value_of(expr), (events.size,))[:, None] for expr in exprs)
        times = first
        if when.period:
            with np.errstate(invalid="ignore"):
                skipped = np.maximum(np.ceil((np.maximum(start - wait, 0) - first) / period - 1e-9), 0)
                times = first + (skipped + np.arange(_MOST_MARKS + 1)) * period
        found.append((times + wait)[(times >= 0) & (times <= np.minimum(last, end) + 1e-9 * period)])
    return np.concatenate(found)

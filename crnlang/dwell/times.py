"""The sample rate that a table's time column gives."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from crnlang.arrays import Floats
from crnlang.diagnostics import warn
from crnlang.dwell.units import measure, unit_in

Glimpse = Callable[[int, Sequence[int]], Floats]  # a column's values at some rows

_TIME = re.compile(r"(t|time|times|timestamp|zeit|temps|tiempo)(?![^\W_])", re.IGNORECASE)
_ROWS = 500


def sample_rate(columns: Sequence[Sequence[str]], signal: int, glimpse: Glimpse, size: int, place: str) -> float | None:
    """Samples a second, from the first column that is headed as a time, or from a first column with no heading.

    A time without a unit is in seconds, unless it is all whole numbers, which may as well count the samples.
    """
    for index, names in enumerate(columns):
        known = measure(unit_in(names) or "")
        seconds = known[0] if known and known[1] == "s" else None
        is_named = bool(seconds) or (not known and any(map(_TIME.match, names)))
        if size < 3 or index == signal or not (is_named or (index == 0 and not names)):
            continue
        rows = np.union1d(np.arange(min(size, _ROWS)), np.linspace(0, size - 1, _ROWS).astype(int))
        times = glimpse(index, rows.tolist())
        if not np.all(np.abs(times) < 1e100) or not (seconds or np.any(times % 1)):
            continue
        step, ticks = (times[-1] - times[0]) / (size - 1), np.diff(times)
        # Rounding may move a time by its smallest tick, or by its sixth digit.
        slack = max(step, ticks[ticks > 0].min(initial=np.inf), 1e-5 * np.abs(times).max())
        if step > 1e-100 and ticks.min() >= 0 and np.abs(times - times[0] - step * rows).max() < slack:
            return float(f"{1 / (step * (seconds or 1)):.6g}")
        if is_named:
            hint = "if samples are missing, pass the parts as separate files; --rate gives the samples a second"
            warn(f"the times in column {index + 1} are not evenly spaced, so they give no sample rate", place, hint)
    return None

"""The sample rate that a table's time column gives."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.diagnostics import warn
from crnlang.dwell.units import label_in, measure

Glimpse = Callable[[int, Sequence[int]], Floats]  # a column's values at some rows

_TIME = re.compile(r"(t|time|times|timestamp|zeit|temps|tiempo)(?![^\W_])", re.IGNORECASE)
_ROWS = 500


def sample_rate(columns: Sequence[Sequence[str]], signal: int, glimpse: Glimpse, size: int, place: str) -> float | None:
    """Samples a second, from the first column that is headed as a time, or from a first column with no heading.

    A time without a unit is in seconds, unless it is all whole numbers, which may as well count the samples.
    """
    for index, names in enumerate(columns):
        is_named = any(map(_TIME.match, names))
        label = label_in([name.lower() for name in names] if is_named else names)
        known = measure(label or "")
        seconds = known[0] if known and known[1] == "s" else None
        if size < 3 or index == signal or not (is_named or seconds or (index == 0 and not names)):
            continue
        rows = np.union1d(np.arange(min(size, _ROWS)), np.linspace(0, size - 1, _ROWS).astype(int))
        times = glimpse(index, rows.tolist())
        if label and not seconds:
            flaw = f"are in `{label}`, which is no known unit of time"
        elif not np.all(np.abs(times) < 1e100):
            flaw = "are not all numbers"
        elif not (seconds or np.any(times % 1)):
            continue
        elif step := _even_step(times, rows):
            return float(f"{1 / (step * (seconds or 1)):.6g}")
        else:
            flaw = "are not evenly spaced"
        if names:
            warn(f"the times in column {index + 1} {flaw}, so they give no sample rate", place, "--rate gives one")
    return None


def _even_step(times: Floats, rows: NDArray[np.intp]) -> float | None:
    step, ticks = (times[-1] - times[0]) / rows[-1], np.diff(times)
    # Rounding may move a time by its smallest tick, or by its sixth digit.
    slack = max(step, ticks[ticks > 0].min(initial=np.inf), 1e-5 * np.abs(times).max())
    return step if step > 1e-100 and ticks.min() >= 0 and np.abs(times - times[0] - step * rows).max() < slack else None

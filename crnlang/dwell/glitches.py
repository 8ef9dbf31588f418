"""Lone wild samples, which a model would wrongly take for a level."""

from __future__ import annotations

import numpy as np

from crnlang.dwell.signals import Signals


def without_glitches(signals: Signals) -> Signals:
    """The signals, with a few lone samples that lie far outside all the rest replaced by a neighbour."""
    values = signals.values
    if len(values) < 100:
        return signals
    padded = np.pad(values, 1, "reflect")
    medians = np.clip(values, np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:]))
    low, high = medians[1:-1].min(), medians[1:-1].max()
    wild = np.abs(values - (low + high) / 2) > 2 * (high - low)
    # More of them may be a level of brief events.
    if low == high or not 0 < wild.sum() <= max(3, len(values) // 10_000):
        return signals
    return signals._replace(values=np.where(wild, np.clip(medians, low, high), values))

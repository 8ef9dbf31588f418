"""What is taken off a signal before it is decoded: hum, and a moving baseline."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_choice
from crnlang.arrays import Floats
from crnlang.dwell.baseline import CHOICES, STEADY
from crnlang.dwell.hum import hum_in
from crnlang.dwell.profile import Profile
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.tracking import under


class Cleaned(NamedTuple):
    """The result of `clean`. `hum` and `baseline` have a value for each sample, all signals end to end."""

    signals: Signals  # in the profile's unit, less the hum and the baseline
    hum: Floats
    hum_frequency: float  # of its strongest line, in cycles a sample; 0 without hum
    baseline: Floats


def clean(signals: SignalsLike, profile: Profile, hum: str = "auto", baseline: str = "auto") -> Cleaned:
    """The signals as `decode` reads them, and the hum and baseline that it takes off them.

    `hum` is `auto`, `remove` or `keep`, and `baseline` is `auto` or `steady`.
    """
    require_choice("treatment of the baseline", baseline, CHOICES)
    given = profile.matched(Signals.of(signals))
    found = hum_in(given, hum, [profile])
    quiet = given.minus(found.values)
    # If the profile's Gaussians are only slices of one peak, a moving baseline would follow real events and hide them.
    drifts = baseline == "auto" and (profile.training.levels_shown != 1 or profile.training.drift > 0)
    drift = under(quiet, profile.chains, profile.training.drift) if drifts else STEADY
    drift.warn_if_fast(profile.chains, profile.training.levels_shown)
    waves, slow = (np.broadcast_to(part.values, given.values.shape) for part in (found, drift))
    return Cleaned(quiet.minus(drift.values), waves, found.frequency, slow)

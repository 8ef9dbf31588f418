"""Using profiles: the level at each sample, and the profile that suits each window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arguments import require_choice, require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.dwell.baseline import CHOICES
from crnlang.dwell.cleaning import clean
from crnlang.dwell.hum import hum_in
from crnlang.dwell.model import Path
from crnlang.dwell.profile import Profile
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.topology import RAREST
from crnlang.dwell.tracking import under

DECODERS = ("hybrid", "posterior", "chains")


class Windows(NamedTuple):
    """The result of `classify`.

    Window w is the samples `bounds[w]:bounds[w + 1]`. `log_likelihoods[w]` has its score under each profile, and
    `best[w]` is the index of the likeliest.
    """

    bounds: NDArray[np.int64]  # with all signals end to end
    log_likelihoods: Floats
    best: NDArray[np.intp]
    hum: float  # the root mean square of what was removed
    hum_frequency: float  # of its strongest line, in cycles a sample


def decode(
    signals: SignalsLike, profile: Profile, decoder: str = "hybrid", hum: str = "auto", baseline: str = "auto"
) -> Path:
    """The level at each sample, all signals end to end. Level 0 has the lowest mean.

    The decoder `hybrid` is Viterbi on the histograms, and `posterior` takes each sample's likeliest level under them.
    `chains` is Viterbi on the chains, which is poor unless they are geometric. `hum` and `baseline` are as in `clean`.
    """
    require_choice("decoder", decoder, DECODERS)
    model = profile.chains if decoder == "chains" else profile.explicit
    signals = clean(signals, profile, hum, baseline).signals
    model.warn_if_far(signals)
    return model.expectations(signals).emissions.argmax(1) if decoder == "posterior" else model.viterbi(signals)


def classify(
    signals: SignalsLike, profiles: Sequence[Profile], window: int, hum: str = "auto", baseline: str = "auto"
) -> Windows:
    """Scores consecutive windows of `window` samples under each profile, and finds the likeliest for each.

    The last window of a signal may be shorter. `hum` and `baseline` are as in `clean`.
    """
    require_count("window", window)
    require_choice("treatment of the baseline", baseline, CHOICES)
    if not profiles:
        raise CrnError("there are no profiles to choose from")
    signals = Signals.of(signals)
    unit = next((profile.unit for profile in profiles if profile.unit), None)
    profiles = [profile.in_unit(unit) for profile in profiles]
    for profile in profiles:
        signals = profile.matched(signals)
    found = hum_in(signals, hum, profiles)
    signals, step = signals.minus(found.values), min(window, len(signals.values))
    starts = [np.arange(first, end, step) for first, end in zip(signals.bounds, signals.bounds[1:])]
    bounds = np.concatenate([*starts, signals.bounds[-1:]])
    scores = np.transpose([_scores(signals, bounds, profile, baseline == "auto") for profile in profiles])
    return Windows(bounds, scores, scores.argmax(1), float(np.std(found.values)), found.frequency)


def _scores(signals: Signals, bounds: NDArray[np.int64], profile: Profile, drifts: bool) -> list[float]:
    # Profiles may differ only in the heights of their levels, so a baseline gets no more room than it had in training.
    if drifts and (drift := profile.training.drift):
        signals = signals.minus(np.clip(under(signals, profile.chains, drift).values, -3 * drift, 3 * drift))
    # One wild sample must not decide a window, even under a profile that has no outliers.
    model = replace(profile.model, outliers=profile.model.outliers or RAREST)
    return [model.log_likelihood(run) for run in signals._replace(bounds=bounds).split()]

"""Using profiles: the level at each sample, and the profile that suits each window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arguments import require_choice, require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.dwell.glitches import without_glitches
from crnlang.dwell.hum import without_hum
from crnlang.dwell.model import Path
from crnlang.dwell.profile import Profile
from crnlang.dwell.signals import Signals, SignalsLike

DECODERS = ("hybrid", "posterior", "chains")


class Windows(NamedTuple):
    bounds: NDArray[np.int64]  # window w is samples bounds[w]:bounds[w + 1], all signals end to end
    log_likelihoods: Floats  # windows by profiles
    best: NDArray[np.intp]


def decode(signals: SignalsLike, profile: Profile, decoder: str = "hybrid", hum: str = "auto") -> Path:
    """The level at each sample, all signals end to end. Level 0 has the lowest mean.

    `hybrid` is Viterbi on the histograms, and `posterior` takes each sample's likeliest level under them.
    `chains` is Viterbi on the chains, which is poor unless they are geometric.
    """
    require_choice("decoder", decoder, DECODERS)
    model = profile.chains if decoder == "chains" else profile.explicit
    signals = without_hum(Signals.of(signals), hum, [profile])
    model.warn_if_far(signals)
    return model.expectations(signals).emissions.argmax(1) if decoder == "posterior" else model.viterbi(signals)


def classify(signals: SignalsLike, profiles: Sequence[Profile], window: int, hum: str = "auto") -> Windows:
    """Scores consecutive windows under each profile. The last window of a signal may be shorter."""
    require_count("window", window)
    if not profiles:
        raise CrnError("there are no profiles to choose from")
    signals = without_hum(without_glitches(Signals.of(signals)), hum, profiles)
    step = min(window, len(signals.values))
    starts = [np.arange(first, end, step) for first, end in zip(signals.bounds, signals.bounds[1:])]
    windows = signals._replace(bounds=np.concatenate([*starts, signals.bounds[-1:]]))
    scores = np.array([[profile.model.log_likelihood(run) for profile in profiles] for run in windows.split()])
    return Windows(windows.bounds, scores, scores.argmax(1))

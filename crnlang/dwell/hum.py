"""Periodic interference, such as mains hum, which a model would otherwise take for switching between levels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crnlang.diagnostics import CrnError
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.hmm.chain import Floats

CHOICES = ("auto", "remove", "keep")

_BAND = 32  # frequencies that share one estimate of the background
_PEAK = 20  # times the background: noise gets there at fewer than one frequency in a million
_SKIRT = 3
_HARMFUL_SHARE = 0.1


def find_hum(signals: SignalsLike) -> Floats:
    """The part of the signals, end to end, that lies in narrow spectral lines."""
    return np.concatenate([_lines(run) for run in Signals.of(signals).split()])


def without_hum(signals: Signals, models: Sequence[Model], choice: str) -> Signals:
    """The signals, less their hum if `choice` says so or, for `auto`, if it is much of what each model leaves over.

    Levels that switch in step with a clock make lines too, but a model accounts for those.
    """
    if choice not in CHOICES:
        raise CrnError(f"hum must be one of {', '.join(CHOICES)}, not {choice!r}")
    if choice == "keep" or not (hum := find_hum(signals)).any():
        return signals
    for model in models if choice == "auto" else ():
        left = signals._replace(values=signals.values - model.means[model.viterbi(signals)])
        if min(hum.var(), find_hum(left).var()) < _HARMFUL_SHARE * max(left.values.var(), model.variances.min()):
            return signals
    return signals._replace(values=signals.values - hum)


def _lines(values: Floats) -> Floats:
    bands = len(values) // 2 // _BAND
    if bands < 4:
        return np.zeros(len(values))
    spectrum = np.fft.rfft(values - values.mean())
    power = np.abs(spectrum) ** 2 + 1e-300
    medians = np.median(power[: bands * _BAND].reshape(bands, _BAND), axis=1) / np.log(2)
    background = np.exp(np.interp(np.arange(len(power)), (np.arange(bands) + 0.5) * _BAND, np.log(medians)))
    # Below the first band's middle, a line cannot be told from a few long dwells.
    power[: _BAND // 2] = 1e-300
    near_peak = np.convolve(power > _PEAK * background, np.ones(_BAND // 2 + 1), "same") > 0
    line = near_peak & (power > _SKIRT * background)
    if not line.any():
        return np.zeros(len(values))
    spectrum[line] *= 1 - background[line] / power[line]
    return np.fft.irfft(spectrum * line, len(values))

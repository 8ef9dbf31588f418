"""What a model would wrongly take for levels: periodic interference, such as mains hum, and lone wild samples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crnlang.arguments import require_choice
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.hmm.chain import Floats

CHOICES = ("auto", "remove", "keep")

_BAND = 32  # frequencies that share one estimate of the background
_PEAK = 20  # times the background: noise gets there at fewer than one frequency in a million
_SKIRT = 3
_WAVES = 4
_HARMFUL_SHARE = 0.1  # of the variance of a level
_LEFT_SHARE = 0.04  # of the variance that decoding leaves


def find_hum(signals: SignalsLike) -> Floats:
    """The part of the signals, end to end, that lies in narrow spectral lines."""
    return np.concatenate([_lines(run) for run in Signals.of(signals).split()])


def without_hum(signals: Signals, models: Sequence[Model], choice: str) -> Signals:
    """The signals, less their hum if `choice` says so or, for `auto`, if it is strong and no model explains it.

    Levels that switch in step with a clock make lines too, but a model accounts for those.
    """
    require_choice("treatment of hum", choice, CHOICES)
    if choice == "keep" or not (hum := find_hum(signals)).any():
        return signals
    if choice == "auto" and not all(_is_harmed(model, signals, hum) for model in models):
        return signals
    return signals._replace(values=signals.values - hum)


def _is_harmed(model: Model, signals: Signals, hum: Floats) -> bool:
    if hum.var() < _HARMFUL_SHARE * model.variances.min():
        return False
    cleaned = signals._replace(values=signals.values - hum)
    as_mere_noise = -0.5 * len(hum) * (np.log(2 * np.pi * cleaned.values.var() + 1e-300) + 1)
    if model.log_likelihood(cleaned) > max(model.log_likelihood(signals), as_mere_noise):
        return True
    # A model that was learned with strong hum has taken it for the levels, but cannot follow its shape.
    decoded = model.means[model.viterbi(signals)]
    left = signals._replace(values=signals.values - decoded)
    is_left_over = find_hum(left).var() > _LEFT_SHARE * left.values.var()
    # K levels leave at least 0.75 / K² of a sine wave. A wave that they fit far better really does dwell at them.
    return bool(is_left_over and np.var(hum - decoded) > 0.5 / len(model.means) ** 2 * hum.var())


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


def _lines(values: Floats) -> Floats:
    hum = np.zeros(len(values))
    if len(values) < 8 * _BAND:
        return hum
    # The strongest lines are fitted as sine waves, since a filter would leave them ringing at both ends.
    for fitted in range(_WAVES + 1):
        rest = values - values.mean() - hum
        spectrum = np.fft.rfft(rest)
        heights = _heights(np.abs(spectrum) ** 2 + 1e-300)
        if heights.max() < _PEAK:
            return hum
        if fitted < _WAVES:
            hum += _wave(rest, spectrum, int(np.argmax(np.abs(spectrum) * (heights >= _PEAK))))
    # What remains is weak harmonics, and the skirts of lines whose frequency wanders.
    line = (np.convolve(heights >= _PEAK, np.ones(_BAND // 2 + 1), "same") > 0) & (heights > _SKIRT)
    return hum + np.fft.irfft(spectrum * line * (1 - 1 / np.maximum(heights, 1)), len(values))


def _heights(power: Floats) -> Floats:
    """The power at each frequency, in units of the background around it."""
    bands = len(power) // _BAND
    medians = np.median(power[: bands * _BAND].reshape(bands, _BAND), axis=1) / np.log(2)
    heights = power / np.exp(np.interp(np.arange(len(power)), (np.arange(bands) + 0.5) * _BAND, np.log(medians)))
    # Below the first band's middle, a line cannot be told from a few long dwells.
    heights[: _BAND // 2] = heights[-1] = 0
    return heights


def _wave(values: Floats, spectrum: NDArray[np.complexfloating], peak: int) -> Floats:
    """The best sine wave near a peak, whose neighbours tell where between them its frequency lies."""
    below, at, above = spectrum[peak - 1 : peak + 2]
    cycles = peak + np.clip(((below - above) / (2 * at - below - above)).real, -1, 1)
    phases = 2 * np.pi * cycles / len(values) * np.arange(len(values))
    waves = np.array([np.cos(phases), np.sin(phases)])
    return np.linalg.lstsq(waves @ waves.T, waves @ values)[0] @ waves

"""Signs, other than likelihood, that a wave is a clock or that levels lie beneath it."""

from __future__ import annotations

from functools import reduce

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.clocks import Explanation
from crnlang.dwell.lines import Harmonics, Lines, find_lines
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals

_SWELL = 0.005  # of the variance of the distance from the mean
_HARMONICS = 8
_LEVEL_GAIN = 8  # the log-likelihood that a level may gain from noise alone
_WHITE = 0.9  # the variance of a change over one sample, against one over two
_DRIFT = 8  # cycles in the recording
_SCRAMBLES = 12


def dwells_at(levels: Floats, wave: Lines) -> bool:
    """Whether the wave moves in steps between these K levels, which would leave 0.75 / K² of a sine's variance."""
    misses = reduce(np.minimum, ((wave.values - level) ** 2 for level in levels))
    return bool(misses.mean() < 0.3 / len(levels) ** 2 * wave.values.var())


def edge_frequencies(without_lines: Signals) -> list[float]:
    """The frequencies at which a signal's spread swells. Without its lines, a clock does so at its edges."""
    spread = np.abs(without_lines.values - without_lines.values.mean())
    swell = find_lines(without_lines._replace(values=spread))
    return swell.frequencies if swell.values.var() > _SWELL * spread.var() else []


def keeps_step(edges: list[float], wave: Lines, size: int) -> bool:
    """Whether any of the edges' frequencies is a harmonic of one of the wave's, or the other way round."""
    pairs = [sorted((edge, line)) for edge in edges for line in wave.frequencies]
    return any(round(high / low) <= _HARMONICS and Harmonics(low).holds(high, size) for low, high in pairs)


def has_levels(rest: Signals, model: Model, explanation: Explanation) -> bool:
    """Whether `rest` really switches between levels.

    Drift and filtered noise also suit a model of levels, but they still do once their Fourier phases are scrambled.
    """
    values, size, overfit = rest.values, len(rest.values), _LEVEL_GAIN * len(model.means)
    spectrum = np.fft.rfft(values)
    # Faint levels are little changed by scrambling. Where the noise is white, nothing else can be behind them.
    if np.var(values[1:] - values[:-1]) > _WHITE * np.var(values[2:] - values[:-2]):
        noise = 2 * np.sum(np.abs(spectrum[_DRIFT:] / size) ** 2)
        if explanation.log_likelihood > overfit - size / 2 * (np.log(2 * np.pi * noise) + 1):
            return True
    random, scores = np.random.default_rng(0), []
    for _ in range(_SCRAMBLES):
        spectrum[1:-1] *= np.exp(2j * np.pi * random.random(len(spectrum) - 2))
        scores.append(model.log_likelihood(rest._replace(values=np.fft.irfft(spectrum, size))))
    return bool(model.log_likelihood(rest) > np.mean(scores) + 4.5 * np.std(scores, ddof=1) + overfit)

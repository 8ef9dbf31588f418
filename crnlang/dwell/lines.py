"""The part of a signal that lies in narrow spectral lines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.dwell.signals import Signals, SignalsLike

_BAND = 32  # frequencies that share one estimate of the background
_PEAK = 20  # times the background: noise gets there at fewer than one frequency in a million
_SKIRT = 3  # the same beside a peak, where few frequencies compete
_WAVES = 6  # the most lines that are fitted as sine waves; weaker ones are filtered out
_TERMS = 32  # of the polynomials in which a wave's amplitude and phase wander
_BLOCKS = 1024  # within each of which a wave's amplitude and phase are steady
_WIDTH = 3  # cycles in a run, by which a harmonic may be off


class Lines(NamedTuple):
    """The part of a signal that lies in spectral lines."""

    values: Floats
    cost: float  # a penalty on the log-likelihood, for the numbers that were fitted
    frequencies: list[float]  # of the strongest, in cycles a sample


class Harmonics(NamedTuple):
    """A frequency and its harmonics or, if `inverted`, all other frequencies."""

    fundamental: float
    inverted: bool = False

    def holds(self, frequencies: NDArray[np.floating] | float, size: int) -> NDArray[np.bool_]:
        """Whether each frequency belongs, as far as a run of `size` samples can resolve it."""
        nearest = np.maximum(np.round(frequencies / self.fundamental), 1) * self.fundamental
        return (np.abs(frequencies - nearest) * size < _WIDTH) != self.inverted


def find_hum(signals: SignalsLike) -> Floats:
    """The part of the signals, end to end, that lies in narrow spectral lines. It may be hum, or a clock."""
    return find_lines(Signals.of(signals)).values


def find_lines(signals: Signals, family: Harmonics | None = None) -> Lines:
    """The spectral lines of each run, or only those in a `family` of harmonics."""
    values, costs, frequencies = zip(*(_lines(run, family) for run in signals.split()))
    return Lines(np.concatenate(values), sum(costs), max(frequencies, key=len))


def _lines(values: Floats, family: Harmonics | None) -> Lines:
    size, cost, frequencies = len(values), 0.0, list[float]()
    found, rest = np.zeros(size), values - values.mean()
    allowed = True if family is None else family.holds(np.fft.rfftfreq(size), size)
    while size >= 8 * _BAND:
        spectrum = np.fft.rfft(rest - found)
        power = np.abs(spectrum) ** 2 + 1e-300
        heights = _heights(power)
        # The flank of a line outside the family is no peak.
        peaks = allowed & (heights >= _PEAK) & (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
        if not peaks.any():
            break
        if len(frequencies) == _WAVES:
            line = (np.convolve(peaks, np.ones(_BAND // 2 + 1), "same") > 0) & (heights > _SKIRT)
            found += np.fft.irfft(spectrum * line * (1 - 1 / np.maximum(heights, 1)), size)
            cost += _SKIRT * line.sum()
            break
        # The strongest lines are fitted as waves, since a filter would leave them ringing at both ends.
        peak = int(np.argmax(power * peaks))
        frequencies.append(_frequency(spectrum, peak) / size)
        wave, terms = _wave(rest - found, frequencies[-1], power[peak] / heights[peak] / size)
        found += wave
        cost += np.log(size) + _SKIRT * terms
    return Lines(found, cost, frequencies)


def _heights(power: Floats) -> Floats:
    """The power at each frequency, in units of the background around it."""
    bands = len(power) // _BAND
    medians = np.median(power[: bands * _BAND].reshape(bands, _BAND), axis=1) / np.log(2)
    heights = power / np.exp(np.interp(np.arange(len(power)), (np.arange(bands) + 0.5) * _BAND, np.log(medians)))
    # Below the first band's middle, a line cannot be told from a few long dwells.
    heights[: _BAND // 2] = heights[-1] = 0
    return heights


def _frequency(spectrum: NDArray[np.complexfloating], peak: int) -> float:
    """The frequency of a peak's line in cycles a run, interpolated from its two neighbours."""
    below, at, above = spectrum[peak - 1 : peak + 2]
    return peak + np.clip(((below - above) / (2 * at - below - above)).real, -1, 1)


def _wave(values: Floats, frequency: float, noise: float) -> tuple[Floats, int]:
    """The best sine wave, wandering by as many terms as stand out from noise of this variance, and their number."""
    size = len(values)
    phases = 2 * np.pi * frequency * np.arange(size)
    waves = np.array([np.cos(phases), np.sin(phases)])

    starts = np.arange(0, size, -(-size // _BLOCKS))
    lengths, terms = np.diff(starts, append=size), int(np.clip(min(frequency, 0.5 - frequency) * size / 2, 1, _TERMS))
    shapes = legvander((2 * starts + lengths) / size - 1, terms - 1)
    overlaps = np.array([np.add.reduceat(wave * waves, starts, axis=1) for wave in waves])
    gram = (overlaps[:, :, None] * shapes.T @ shapes).transpose(2, 0, 3, 1).reshape(2 * terms, -1)
    # Cholesky's factor splits the least-squares fit into what each further term adds.
    root = np.linalg.cholesky(gram + 1e-9 * np.eye(2 * terms))
    added = np.linalg.solve(root, (np.add.reduceat(waves * values, starts, axis=1) @ shapes).T.ravel()).reshape(-1, 2)
    # A strong line raises the background with its own skirts, but not its last terms.
    gains = (added**2).mean(1)
    noise = min(noise, 2 * gains[terms * 2 // 3 :].mean())
    kept = int(np.argmax(np.cumsum(gains - _SKIRT * noise))) + 1
    added[kept:] = 0
    amplitudes = shapes @ np.linalg.solve(root.T, added.ravel()).reshape(-1, 2)
    return (waves * np.repeat(amplitudes.T, lengths, axis=1)).sum(0), kept

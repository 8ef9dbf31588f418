"""Telling periodic interference, such as mains hum, from levels that follow a clock.

Both make spectral lines. Each guess at which lines are hum is subtracted in turn, and the likeliest rest is kept.
Likelihood alone would favour subtracting a clock, which frees the model to fit the noise. So hum must not move in
steps, and it must leave levels that take no notice of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from crnlang.arguments import require_choice
from crnlang.diagnostics import warn
from crnlang.dwell.clocks import FAINT, Reading, likeliest_reading
from crnlang.dwell.lines import Family, Lines, find_hum, find_lines
from crnlang.dwell.model import Model
from crnlang.dwell.profile import Profile
from crnlang.dwell.signals import Floats, Signals

CHOICES = ("auto", "remove", "keep")

Guess = tuple[Lines, Family | None]

_REFINEMENTS = 3
_MARGIN = 0.1  # of all that the hum explains, since a wave and a clock can fit almost equally well
_RESTING = 0.95  # of the samples
_SWELL = 0.005  # of the variance of the distance from the mean
_HARMONICS = 8
_LEVEL_GAIN = 8  # the log-likelihood that a level may gain from noise alone
_WHITE = 0.9  # the variance of a change over one sample, against one over two
_DRIFT = 8  # cycles in the recording
_SCRAMBLES = 12


def without_hum(signals: Signals, choice: str, levels: Sequence[Profile] | Callable[[Signals], Model]) -> Signals:
    """The signals less their hum. Their `levels` are those of a profile, or are learned anew for each guess."""
    require_choice("treatment of hum", choice, CHOICES)
    if choice != "auto":
        return signals.minus(find_hum(signals)) if choice == "remove" else signals
    profiles, explain = ([], levels) if callable(levels) else (levels, partial(_best_of, levels))
    first, lines = explain(signals), find_lines(signals)
    faint = FAINT * first.variances.min()
    if lines.values.var() < faint and find_hum(signals.minus(Reading.of(first, signals).levels)).var() < faint:
        return signals

    as_given, edges = likeliest_reading(first, signals, lines), _edges(signals.minus(lines.values))
    best, to_beat, doubtful, tried = signals, as_given.log_likelihood, -np.inf, [np.zeros(len(signals.values))]
    for hum, family in _guesses(signals, lines, as_given):
        holds_a_clock = _keeps_step(edges, hum, signals.longest) if family else bool(edges)
        if holds_a_clock or _dwells_at(first.means - signals.values.mean(), hum):
            continue
        for _ in range(_REFINEMENTS):
            if any(np.var(hum.values - earlier) < faint for earlier in tried):
                break
            tried.append(hum.values)
            model = explain(rest := signals.minus(hum.values))
            reading = likeliest_reading(model, rest, find_lines(rest))
            explained = len(hum.values) / 2 * np.log1p(hum.values.var() / (rest.values.var() + faint))
            if (score := reading.log_likelihood - hum.cost - _MARGIN * explained) > to_beat:
                # Nothing need switch if the rest stays at a known level, or if the same rig has hummed before.
                expected = any(profile.training.hum or reading.shares.max() > _RESTING for profile in profiles)
                if expected or _has_levels(rest, model, reading):
                    best, to_beat = rest, score
                else:
                    doubtful = max(doubtful, score)
            if score < (as_given.log_likelihood + to_beat) / 2:
                break
            # Without the levels, far weaker parts of the hum show.
            hum = find_lines(signals.minus(reading.levels), family)
    if doubtful > to_beat:
        hint = "if it is hum, pass --hum remove, and otherwise --hum keep"
        warn("a periodic wave was taken for the levels, since no others show beneath it", hint=hint, stacklevel=3)
        return signals
    return best


def _best_of(profiles: Sequence[Profile], signals: Signals) -> Model:
    """The likeliest, with room for any more noise that these signals have."""
    models = [profile.chains for profile in profiles]
    model = max(models, key=lambda each: each.log_likelihood(signals)) if len(models) > 1 else models[0]
    seen = model.step(signals, model.variances.min())[0]
    return Model(model.means, seen.variances + (seen.means - model.means) ** 2, model.topology)


def _guesses(signals: Signals, lines: Lines, as_given: Reading) -> Iterator[Guess]:
    """Every line; the two strongest families, and all but each; and what a reading of the whole leaves over."""
    yield lines, None
    families: list[Family] = []
    for frequency in lines.frequencies:
        if len(families) < 2 and not any(family.holds(frequency, signals.longest) for family in families):
            families.append(Family(frequency))
            for family in (Family(frequency), Family(frequency, inverted=True)):
                yield find_lines(signals, family), family
    unexplained = signals.minus(as_given.levels)
    for frequency in find_lines(unexplained).frequencies[:1]:
        if not any(family.holds(frequency, signals.longest) for family in families[:1]):
            yield find_lines(unexplained, Family(frequency)), Family(frequency)


def _dwells_at(levels: Floats, wave: Lines) -> bool:
    """K levels leave at least 0.75 / K² of a sine wave. One that they fit far better moves in steps."""
    misses = reduce(np.minimum, ((wave.values - level) ** 2 for level in levels))
    return bool(misses.mean() < 0.3 / len(levels) ** 2 * wave.values.var())


def _edges(without_lines: Signals) -> list[float]:
    """The frequencies at which a signal swells. What remains of a clock does so at its edges."""
    spread = np.abs(without_lines.values - without_lines.values.mean())
    swell = find_lines(without_lines._replace(values=spread))
    return swell.frequencies if swell.values.var() > _SWELL * spread.var() else []


def _keeps_step(edges: list[float], wave: Lines, size: int) -> bool:
    pairs = [sorted((edge, line)) for edge in edges for line in wave.frequencies]
    return any(round(high / low) <= _HARMONICS and Family(low).holds(high, size) for low, high in pairs)


def _has_levels(rest: Signals, model: Model, reading: Reading) -> bool:
    """Drift and filtered noise also suit a model of levels, but they still do once their phases are scrambled."""
    values, size, overfit = rest.values, len(rest.values), _LEVEL_GAIN * len(model.means)
    spectrum = np.fft.rfft(values)
    # Faint levels are little changed by scrambling. Where the noise is white, nothing else can be behind them.
    if np.var(values[1:] - values[:-1]) > _WHITE * np.var(values[2:] - values[:-2]):
        noise = 2 * np.sum(np.abs(spectrum[_DRIFT:] / size) ** 2)
        if reading.log_likelihood > overfit - size / 2 * (np.log(2 * np.pi * noise) + 1):
            return True
    random, scores = np.random.default_rng(0), []
    for _ in range(_SCRAMBLES):
        spectrum[1:-1] *= np.exp(2j * np.pi * random.random(len(spectrum) - 2))
        scores.append(model.log_likelihood(rest._replace(values=np.fft.irfft(spectrum, size))))
    return bool(model.log_likelihood(rest) > np.mean(scores) + 4.5 * np.std(scores, ddof=1) + overfit)

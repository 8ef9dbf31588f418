"""Telling periodic interference, such as mains hum, from levels that follow a clock.

Both make spectral lines. Each guess at which lines are hum is subtracted in turn, and the likeliest result kept.
Likelihood alone would favour subtracting a clock, which frees the model to fit the noise. So hum must not move in
steps, and it must leave levels that take no notice of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_choice
from crnlang.arrays import Floats
from crnlang.diagnostics import warn
from crnlang.dwell.clocks import FAINT, Explanation, likeliest_explanation
from crnlang.dwell.lines import Harmonics, Lines, find_hum, find_lines
from crnlang.dwell.model import Model
from crnlang.dwell.profile import Profile
from crnlang.dwell.signals import Signals
from crnlang.dwell.signs import dwells_at, edge_frequencies, has_levels, keeps_step
from crnlang.dwell.topology import RAREST
from crnlang.hmm import chain as core

CHOICES = ("auto", "remove", "keep")

Guess = tuple[Lines, Harmonics | None]

_REFINEMENTS = 3
_MARGIN = 0.1  # of all that the hum explains, since a wave and a clock can fit almost equally well
_SPIKES = 1e-3  # the share of the samples that may be spikes, on each side
_RESTING = 0.95  # the share of the samples at one level, from which on the signal rests there


class Hum(NamedTuple):
    """The interference at each sample, or 0 if there is none."""

    values: Floats | float = 0.0
    frequency: float = 0.0  # of its strongest line, in cycles a sample
    clock_frequency: float = 0.0  # of a wave that was left in, since no levels show beneath it


def hum_in(signals: Signals, choice: str, levels: Sequence[Profile] | Callable[[Signals], Model]) -> Hum:
    """The hum to subtract. `levels` are profiles that know the levels, or a function that learns them anew."""
    require_choice("treatment of hum", choice, CHOICES)
    if choice == "keep":
        return Hum()
    profiles, explain = ([], levels) if callable(levels) else (levels, partial(_best_of, levels))
    signals = _without_spikes(signals)
    best, is_doubtful = _likeliest(signals, profiles, explain)
    if choice == "auto" and best and is_doubtful:
        hint = "if it is hum, pass --hum remove, and otherwise --hum keep"
        warn("a periodic wave was taken for the levels, since no others show beneath it", hint=hint, stacklevel=3)
        return Hum(clock_frequency=float(best.frequencies[0]))
    found = None if is_doubtful else best
    if choice == "remove":
        # Switching hides lines. So they are sought without the levels, which show once every plain line is gone.
        rest = signals.minus(found.values if found else 0)
        rest = rest.minus(find_hum(rest))
        beneath = find_lines(signals.minus(Explanation.of(explain(rest), rest).levels))
        found = beneath if beneath.frequencies else found or find_lines(signals)
    return Hum(found.values, float(found.frequencies[0])) if found and found.frequencies else Hum()


def is_quiet(signals: Signals, model: Model, lines: Lines | None = None) -> bool:
    """Whether no lines stand out, either from the signals or from what their levels leave over."""
    faint = FAINT * model.variances.min()
    if (lines or find_lines(signals)).values.var() >= faint:
        return False
    return bool(find_hum(_without_spikes(signals.minus(Explanation.of(model, signals).levels))).var() < faint)


def _without_spikes(signals: Signals) -> Signals:
    """The signals with any huge samples clipped, since a few of those would drown the spectrum."""
    low, high = np.quantile(signals.values, [_SPIKES, 1 - _SPIKES])
    low, high = low - 2 * (high - low), high + 2 * (high - low)
    if low == high or (low <= signals.values.min() and signals.values.max() <= high):
        return signals
    return signals._replace(values=signals.values.clip(low, high))


def _likeliest(
    signals: Signals, profiles: Sequence[Profile], explain: Callable[[Signals], Model]
) -> tuple[Lines | None, bool]:
    """The likeliest guess at the hum, and whether it leaves no levels."""
    first, lines = explain(signals), find_lines(signals)
    faint = FAINT * first.variances.min()
    if is_quiet(signals, first, lines):
        return None, False

    as_given, edges = likeliest_explanation(first, signals, lines), edge_frequencies(signals.minus(lines.values))
    edges += [profile.training.clock_frequency for profile in profiles if profile.training.clock_frequency]
    best, to_beat, tried = None, as_given.log_likelihood, [np.zeros(len(signals.values))]
    doubtful, its_score = None, -np.inf
    for hum, family in _guesses(signals, lines, as_given):
        holds_a_clock = keeps_step(edges, hum, signals.longest) if family else bool(edges)
        if holds_a_clock or dwells_at(first.means - signals.values.mean(), hum):
            continue
        for _ in range(_REFINEMENTS):
            if any(np.var(hum.values - earlier) < faint for earlier in tried):
                break
            tried.append(hum.values)
            model = explain(rest := signals.minus(hum.values))
            explanation = likeliest_explanation(model, rest, find_lines(rest))
            explained = len(hum.values) / 2 * np.log1p(hum.values.var() / (rest.values.var() + faint))
            if (score := explanation.log_likelihood - hum.cost - _MARGIN * explained) > to_beat:
                # What is left need show no switching if it rests at a profile's level, or that profile had hum too.
                expected = any(profile.training.hum or explanation.shares.max() > _RESTING for profile in profiles)
                if expected or has_levels(rest, model, explanation):
                    best, to_beat = hum, score
                elif score > its_score:
                    doubtful, its_score = hum, score
            if score < (as_given.log_likelihood + to_beat) / 2:
                break
            # Without the levels, far weaker parts of the hum show.
            hum = find_lines(signals.minus(explanation.levels), family)
    return (doubtful, True) if its_score > to_beat else (best, False)


def _best_of(profiles: Sequence[Profile], signals: Signals) -> Model:
    """The likeliest profile's model, with its variances widened to cover any more noise that these signals have."""
    models = [replace(profile.chains, outliers=RAREST) for profile in profiles]
    model = max(models, key=lambda each: each.log_likelihood(signals)) if len(models) > 1 else models[0]
    shares = core.expectations(model.topology.chain, replace(model, outliers=0).evidence(signals)[0]).emissions
    seen = model.with_emissions_of(signals, shares, np.ones(len(shares)), model.variances.min())
    return Model(model.means, seen.variances + (seen.means - model.means) ** 2, model.topology, RAREST)


def _guesses(signals: Signals, lines: Lines, as_given: Explanation) -> Iterator[Guess]:
    """Every line; each of the two strongest series of harmonics, and all but it; and lines that the levels leave."""
    yield lines, None
    families: list[Harmonics] = []
    for frequency in lines.frequencies:
        if len(families) < 2 and not any(family.holds(frequency, signals.longest) for family in families):
            families.append(Harmonics(frequency))
            for family in (Harmonics(frequency), Harmonics(frequency, inverted=True)):
                yield find_lines(signals, family), family
    unexplained = signals.minus(as_given.levels)
    for frequency in find_lines(unexplained).frequencies[:1]:
        if not any(family.holds(frequency, signals.longest) for family in families[:1]):
            yield find_lines(unexplained, Harmonics(frequency)), Harmonics(frequency)

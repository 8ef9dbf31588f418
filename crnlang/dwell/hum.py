"""Telling periodic interference, such as mains hum, from levels that follow a clock.

Both make spectral lines. Each guess at which lines are hum is subtracted in turn, and the likeliest rest is kept.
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
from crnlang.dwell.clocks import FAINT, Reading, likeliest_reading
from crnlang.dwell.lines import Family, Lines, find_hum, find_lines
from crnlang.dwell.model import Model
from crnlang.dwell.profile import Profile
from crnlang.dwell.signals import Signals
from crnlang.dwell.signs import dwells_at, edge_frequencies, has_levels, keeps_step
from crnlang.dwell.topology import RAREST
from crnlang.hmm import chain as core

CHOICES = ("auto", "remove", "keep")

Guess = tuple[Lines, Family | None]

_REFINEMENTS = 3
_MARGIN = 0.1  # of all that the hum explains, since a wave and a clock can fit almost equally well
_SPIKES = 1e-3  # of the samples
_RESTING = 0.95  # of the samples


class Hum(NamedTuple):
    values: Floats | float = 0.0
    frequency: float = 0.0  # of its strongest line, in cycles a sample


def hum_in(signals: Signals, choice: str, levels: Sequence[Profile] | Callable[[Signals], Model]) -> Hum:
    """What to subtract. The signals' `levels` are those of a profile, or are learned anew for each guess."""
    require_choice("treatment of hum", choice, CHOICES)
    if choice == "keep":
        return Hum()
    profiles, explain = ([], levels) if callable(levels) else (levels, partial(_best_of, levels))
    signals = _without_spikes(signals)
    best, is_doubtful = _likeliest(signals, profiles, explain)
    if choice == "auto" and is_doubtful:
        hint = "if it is hum, pass --hum remove, and otherwise --hum keep"
        warn("a periodic wave was taken for the levels, since no others show beneath it", hint=hint, stacklevel=3)
    found = None if is_doubtful else best
    if choice == "remove":
        # Switching hides lines. So they are sought without the levels, which show once every plain line is gone.
        rest = signals.minus(found.values if found else 0)
        rest = rest.minus(find_hum(rest))
        beneath = find_lines(signals.minus(Reading.of(explain(rest), rest).levels))
        found = beneath if beneath.frequencies else found or find_lines(signals)
    return Hum(found.values, float(found.frequencies[0])) if found and found.frequencies else Hum()


def is_quiet(signals: Signals, model: Model, lines: Lines | None = None) -> bool:
    """Whether no lines stand out, either from the signals or from what their levels leave over."""
    faint = FAINT * model.variances.min()
    if (lines or find_lines(signals)).values.var() >= faint:
        return False
    return bool(find_hum(_without_spikes(signals.minus(Reading.of(model, signals).levels))).var() < faint)


def _without_spikes(signals: Signals) -> Signals:
    """A few huge samples would drown the spectrum."""
    low, high = np.quantile(signals.values, [_SPIKES, 1 - _SPIKES])
    low, high = low - 2 * (high - low), high + 2 * (high - low)
    if low == high or (low <= signals.values.min() and signals.values.max() <= high):
        return signals
    return signals._replace(values=signals.values.clip(low, high))


def _likeliest(
    signals: Signals, profiles: Sequence[Profile], explain: Callable[[Signals], Model]
) -> tuple[Lines | None, bool]:
    """The best guess at the hum, and whether a likelier one leaves no levels."""
    first, lines = explain(signals), find_lines(signals)
    faint = FAINT * first.variances.min()
    if is_quiet(signals, first, lines):
        return None, False

    as_given, edges = likeliest_reading(first, signals, lines), edge_frequencies(signals.minus(lines.values))
    best, to_beat, doubtful, tried = None, as_given.log_likelihood, -np.inf, [np.zeros(len(signals.values))]
    for hum, family in _guesses(signals, lines, as_given):
        holds_a_clock = keeps_step(edges, hum, signals.longest) if family else bool(edges)
        if holds_a_clock or dwells_at(first.means - signals.values.mean(), hum):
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
                if expected or has_levels(rest, model, reading):
                    best, to_beat = hum, score
                else:
                    doubtful = max(doubtful, score)
            if score < (as_given.log_likelihood + to_beat) / 2:
                break
            # Without the levels, far weaker parts of the hum show.
            hum = find_lines(signals.minus(reading.levels), family)
    return best, doubtful > to_beat


def _best_of(profiles: Sequence[Profile], signals: Signals) -> Model:
    """The likeliest, with room for any more noise that these signals have."""
    models = [replace(profile.chains, outliers=RAREST) for profile in profiles]
    model = max(models, key=lambda each: each.log_likelihood(signals)) if len(models) > 1 else models[0]
    shares = core.expectations(model.topology.chain, replace(model, outliers=0).evidence(signals)[0]).emissions
    seen = model.with_emissions_of(signals, shares, np.ones(len(shares)), model.variances.min())
    return Model(model.means, seen.variances + (seen.means - model.means) ** 2, model.topology, RAREST)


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

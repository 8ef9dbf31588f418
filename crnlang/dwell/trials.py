"""Candidates for the levels of a signal whose baseline is already taken off, and the choice among them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.baseline import STEADY, Baseline
from crnlang.dwell.distinct import distinct_levels, noise_correlation
from crnlang.dwell.em import learn
from crnlang.dwell.mixtures import mixture, variance_floor
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.dwell.spares import pooled_gaussian, without_idle_levels
from crnlang.dwell.topology import Branch, Topology, chains

TRIAL_SAMPLES = 100_000
TRIAL_ITERATIONS = 12
_AVERAGED = 8
_OUTLIERS = 1e-3  # the share that EM starts from
_ALIKE = 0.2  # standard deviations, within which two trials have found the same levels

Gaussians = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate for the levels, which the search compares with others."""

    signals: Signals
    model: Model
    shared: bool
    floor: float
    baseline: Baseline = STEADY  # which the signals are without

    @cached_property
    def score(self) -> float:
        return self.model.log_likelihood(self.signals) - self.baseline.cost

    @cached_property
    def groups(self) -> list[list[int]]:
        return distinct_levels(self.signals, self.model, self.floor)

    def merged(self) -> Trial:
        """The trial with one level for each group, which gains nothing from having had the states of several."""
        model, sizes = self.model, self.model.expectations(self.signals).emissions.sum(0) + 1e-9
        groups = self.groups if len(self.groups) > 1 else self.groups * 2  # a model needs two levels
        means, variances = np.transpose([pooled_gaussian(model, group, sizes) for group in groups])
        start = Model(means, variances, trial_topology(len(means)), model.outliers)
        return replace(self, model=learn(self.signals, start, None, TRIAL_ITERATIONS).model)

    @cached_property
    def real(self) -> int:
        """How many levels are distinct, less any that is an amplifier's rail."""
        rails, values = _rails(self.signals.values), self.signals.values
        deviations = np.sqrt(self.model.variances)

        def is_rail(level: int) -> bool:
            near = values[np.abs(values - self.model.means[level]) < deviations[level]]
            return bool(np.isin(near, rails).sum() > len(near) / 2)

        return sum(not (rails and is_rail(group[0])) for group in self.groups)


def trial_topology(levels: int) -> Topology:
    """A brief and a lasting state at each level. With one state, a burst passes for a level."""
    return chains([[Branch(3, [5]), Branch(1, [100])]] * levels)


def best_of(trials: list[Trial]) -> Trial:
    """The likeliest of those with the most real levels."""
    best, *others = sorted(trials, key=lambda trial: -trial.score)
    for trial in others:
        # The first test spares counting the real levels of a trial that cannot win.
        if best.real < len(trial.model.means) and trial.real > best.real:
            best = trial
    return best


def best_trial(signals: Signals, levels: int, floor: float, means: Floats | None) -> Trial:
    """The best of short runs of EM from several starts, each with one variance and with one for each level."""
    values, excerpt = signals.values, signals.excerpt(TRIAL_SAMPLES // 2)
    trials: list[Trial] = []
    tried: list[tuple[Model, bool]] = []

    def keep(model: Model, shared: bool) -> bool:
        """Adds a trial, unless it has the levels of an earlier one."""
        model = model.in_order()
        if any(its_kind == shared and _alike(earlier, model) for earlier, its_kind in tried):
            return False
        tried.append((model, shared))
        trials.append(Trial(signals, without_idle_levels(excerpt, model, floor, shared), shared, floor))
        return True

    def attempt_own(start: Model) -> None:
        """Keeps a variance for each level if that gains twice the penalty of BIC, allowing for correlated noise."""
        own = learn(excerpt, start, floor, TRIAL_ITERATIONS)
        pooled = learn(excerpt, own.model, floor, TRIAL_ITERATIONS // 4, shared=True)
        correlation = noise_correlation(excerpt.values, own.model, own.model.viterbi(excerpt))
        gain = (own.log_likelihood - pooled.log_likelihood) * (1 - correlation) / (1 + correlation)
        if gain > (len(start.means) - 1) * np.log(len(excerpt.values)):
            keep(own.model, shared=False)
        else:
            keep(pooled.model, shared=True)

    def attempt_both(start: Gaussians) -> None:
        topology = trial_topology(len(start[0]))
        model = learn(excerpt, Model(*start, topology, _OUTLIERS), floor, TRIAL_ITERATIONS, shared=True).model
        if keep(model, shared=True):
            # Under one variance, flickers to its neighbours imitate a noisy level. So the transitions start afresh.
            attempt_own(replace(model, topology=topology))

    if means is not None:
        attempt_both((means, np.full(levels, max(np.diff(np.sort(means)).min() ** 2 / 16, floor))))
        return best_of(trials)
    for start in [mixture(values, levels, floor, robust=True)[1:], *starts_in_noise(values, levels, floor)]:
        attempt_both(start)
    attempt_own(Model(*mixture(values, levels, floor)[1:], trial_topology(levels), _OUTLIERS))
    if len(off_rails := values[~np.isin(values, _rails(values))]) not in (0, len(values)):
        attempt_both(mixture(off_rails, levels, floor, robust=True)[1:])
        attempt_both(starts_in_noise(off_rails, levels, floor)[-1])
    # Moves start from one variance, since a level that has widened hides the one that is missing.
    moved: list[Trial] = []
    while (best := best_of(trials)).real < levels:
        narrow = best_of([trial for trial in trials if trial.shared])
        if len(narrow.groups) == levels or (moved and len(narrow.groups) <= len(moved[-1].groups)):
            break
        moved.append(narrow)
        for start in _moves(narrow, levels):
            attempt_both(start)
    return best


def _alike(one: Model, other: Model) -> bool:
    if len(one.means) != len(other.means):
        return False
    deviations = np.sqrt([one.variances, other.variances])
    return bool(np.all(np.abs([one.means - other.means, deviations[0] - deviations[1]]) < _ALIKE * deviations.min(0)))


def _rails(values: Floats) -> list[float]:
    """The extreme values, where they are held for longer than noise would."""
    held = (values[2:] == values[1:-1]) & (values[2:] == values[:-2])
    return [rail for rail in (values.min(), values.max()) if np.any(held & (values[2:] == rail))]


def starts_in_noise(values: Floats, levels: int, floor: float) -> list[Gaussians]:
    """Noise can merge levels in a mixture. These starts come from averaged samples, and from even spacing."""
    averages = values[: len(values) // _AVERAGED * _AVERAGED].reshape(-1, _AVERAGED).mean(1)
    low, high = np.quantile(values, [0.02, 0.98])
    steps = np.diff(values.clip(3 * low - 2 * high, 3 * high - 2 * low))
    noise = np.full(levels, max(steps @ steps / max(2 * len(steps), 1), floor))
    starts = [np.linspace(low, high, 2 * levels + 1)[1::2]]
    if len(np.unique(averages)) > 10 * levels:
        starts.insert(0, mixture(averages, levels, variance_floor(averages, levels)).means)
    return [(means, noise) for means in starts]


def _moves(trial: Trial, levels: int) -> Iterator[Gaussians]:
    """The levels, with a spare one moved to where samples most exceed the model: below, among and above the others."""
    model, kept = trial.model, [group[0] for group in trial.groups]
    found, regular = model.attribution(trial.signals)
    sizes, values = regular @ found.emissions + 1e-9, np.sort(trial.signals.values)
    others = np.ones(len(sizes), bool)
    if len(sizes) == levels:
        others[min(set(range(levels)) - set(kept), key=lambda level: sizes[level])] = False
    variance = np.average(model.variances, weights=sizes)
    ranks = np.geomspace(1, len(values) / 2, 100).astype(int)
    places = np.concatenate([values[ranks - 1], values[-ranks], np.linspace(model.means[0], model.means[-1], 100)])
    seen = np.searchsorted(values, places + variance**0.5) - np.searchsorted(values, places - variance**0.5) + 1e-9
    blurred = model.variances + variance / 3
    densities = np.exp(-((places[:, None] - model.means) ** 2) / (2 * blurred)) / np.sqrt(2 * np.pi * blurred)
    expected = 2 * variance**0.5 * densities @ (sizes * others) + 0.25
    excess = np.where(seen > expected, seen * np.log(seen / expected) - seen + expected, 0)
    regions = np.searchsorted(model.means[kept][[0, -1]], places)
    for region in np.unique(regions[excess > np.log(len(values)) / 2]):
        place = places[np.argmax(excess * (regions == region))]
        yield np.append(model.means[others], place), np.full(others.sum() + 1, variance)

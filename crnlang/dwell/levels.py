"""Finding a signal's levels, together with the baseline beneath them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.baseline import STEADY, Baseline, refined
from crnlang.dwell.em import learn
from crnlang.dwell.mixtures import mixture
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.dwell.spares import with_spares
from crnlang.dwell.tracking import aligned, tracked, under
from crnlang.dwell.trials import (
    TRIAL_ITERATIONS,
    TRIAL_SAMPLES,
    Gaussians,
    Trial,
    best_of,
    best_trial,
    starts_in_noise,
    trial_topology,
)

_ITERATIONS = 60
_REALIGNMENTS = 2


class Levels(NamedTuple):
    """A first model, and the signals that it describes: those given, less the baseline."""

    signals: Signals
    baseline: Baseline
    model: Model
    log_likelihood: float
    shared: bool  # whether the levels have one variance
    shown: int  # how many of them the signals show
    frozen: bool  # whether the Gaussians must stay as they are


def search(signals: Signals, levels: int, floor: float, means: Floats | None, drifts: bool) -> Levels:
    """Finds the levels, starting from `means` if any are given, and a moving baseline if the signals may drift.

    No variance falls below `floor`.
    """

    def best_on(baseline: Baseline) -> Trial:
        return replace(best_trial(signals.minus(baseline.values), levels, floor, means), baseline=baseline)

    def settled(trial: Trial) -> Trial:
        baseline, model = refined(signals, trial.model, trial.baseline, floor, trial.shared)
        if not (baseline.moves or trial.baseline.moves):
            return trial
        return Trial(signals.minus(baseline.values), model.in_order(), trial.shared, floor, baseline)

    trial = steady = best_trial(signals, levels, floor, means)
    if drifts:
        trials = [settled(steady)]
        if (track := tracked(signals)).moves:
            trials.append(settled(best_on(track)))
            # Tracking can slip by a level and still show their spacing, which is enough to align the signal anew.
            for _ in range(_REALIGNMENTS):
                last = trials[-1]
                track = aligned(signals, last.model, np.ptp(track.values) + np.ptp(last.model.means) / 2)
                if np.var(track.values - last.baseline.values) < last.model.variances.min() / 4:
                    break
                trials.append(settled(best_on(Baseline(track.values - np.mean(track.values)))))
        elif trials[0].baseline.moves:
            trials.append(settled(best_on(trials[0].baseline)))  # drift blurred the first search
        trial, likeliest = best_of(trials), max(trials, key=lambda trial: trial.score)
        # Levels can imitate drift, and drift can swallow levels that hardly show.
        if likeliest is not trial and likeliest.merged().score > trial.score:
            trial = likeliest
        if trial.real == 1 == steady.real:
            trial = steady
    learned = learn(trial.signals, trial.model, floor, _ITERATIONS, trial.shared)
    if spares := levels - len(trial.model.means):
        # The Gaussians are frozen from here on, since EM would slide a spare level into its neighbour and split that.
        start = Model(*with_spares(learned.model, spares), trial_topology(levels), learned.model.outliers)
        learned = learn(trial.signals, start, None, _ITERATIONS)
    return Levels(trial.signals, trial.baseline, *learned[:2], trial.shared, len(trial.groups), bool(spares))


def frozen_levels(signals: Signals, gaussians: Gaussians, drifts: bool) -> Levels:
    """The first model for Gaussians that are given. Only its transitions and the baseline are learned."""
    start = Model(*gaussians, trial_topology(len(gaussians[0])), 1 / len(signals.values))
    baseline = under(signals, start) if drifts else STEADY
    learned = learn(signals := signals.minus(baseline.values), start, None, _ITERATIONS)
    return Levels(signals, baseline, learned.model, learned.log_likelihood, False, len(start.means), True)


def likeliest_model(signals: Signals, levels: int, floor: float, frozen: Gaussians | None) -> Model:
    """Plain Gaussians that explain all that they can, real levels or not. Guesses at hum are compared by these."""
    if frozen is not None:
        return learn(signals, Model(*frozen, trial_topology(levels)), None, _ITERATIONS).model
    starts = [mixture(signals.values, levels, floor)[1:], *starts_in_noise(signals.values, levels, floor)]
    excerpt = signals.excerpt(TRIAL_SAMPLES)
    trials = [learn(excerpt, Model(*start, trial_topology(levels)), floor, TRIAL_ITERATIONS).model for start in starts]
    return learn(signals, max(trials, key=lambda model: model.log_likelihood(signals)), floor, _ITERATIONS).model

"""How well levels explain a signal if they may switch regularly.

A first model expects dwells of any length, and so pays for each switch of a clock that a wave predicts for nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.em import learn
from crnlang.dwell.lines import Lines
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.dwell.topology import RAREST, Branch, chains
from crnlang.hmm import chain as core

FAINT = 0.01  # of the variance of a level: weaker lines are ignored

_STAGES = 16
_CHAIN_SAMPLES = 50_000
_CHAIN_ITERATIONS = 9
_BLURS = (4, 2, 1, 0.5, 0.25, 0.125)  # in standard deviations of the lines


class Reading(NamedTuple):
    log_likelihood: float
    levels: Floats  # the expected level at each sample
    shares: Floats  # of the samples at each level

    @classmethod
    def of(cls, model: Model, signals: Signals, found: core.Expectations | None = None) -> Reading:
        found = found or model.expectations(signals)
        return cls(found.log_likelihood, found.emissions @ model.means, found.emissions.mean(0) + 1e-9)


def likeliest_reading(model: Model, signals: Signals, lines: Lines) -> Reading:
    """The best of the model as it is, with its levels timed by the signals' lines, and with long chains."""
    readings, dwells = [Reading.of(model, signals)], model.topology.mean_dwells()
    if lines.values.var() > FAINT * model.variances.min():
        shares = readings[0].shares
        dwells = shares / lines.frequencies[0]
        readings.append(max(_timed(model, signals, lines, shares), key=lambda reading: reading.log_likelihood))
    readings.append(Reading.of(_with_long_chains(model, signals, dwells), signals))
    return max(readings, key=lambda reading: reading.log_likelihood)


def _with_long_chains(model: Model, signals: Signals, dwells: Floats) -> Model:
    dwells = np.clip(dwells, 2, len(signals.values))
    stages = np.minimum(dwells // 1.5, _STAGES).astype(int)
    branches = [[Branch(1, [dwell / count] * count)] for dwell, count in zip(dwells, stages)]
    # Long chains force samples to the wrong level. A trace of outliers bounds what each of those costs.
    start = Model(model.means, model.variances, chains(branches, model.topology.jumps()), RAREST)
    return learn(signals.excerpt(_CHAIN_SAMPLES), start, None, _CHAIN_ITERATIONS).model


def _timed(model: Model, signals: Signals, lines: Lines, shares: Floats) -> Iterator[Reading]:
    """The signals given their lines, which are taken for a second, ever less blurred view of the same levels."""
    view, floor = signals._replace(values=lines.values + signals.values.mean()), FAINT * model.variances.min()
    for blur in _BLURS:
        blurred = Model(model.means, np.full(len(model.means), blur**2 * lines.values.var()), model.topology)
        (guide, _), (evidence, scale) = blurred.evidence(view), model.evidence(signals)
        # The view tells when each level comes. How much of it there is, the model knows already.
        for _ in range(3):
            guide.table[:] /= (1 / (guide.table @ shares)) @ guide.table / len(view.values)
        both = core.expectations(model.topology.chain, evidence._replace(table=evidence.table * guide.table))
        score = both.log_likelihood + scale - core.log_likelihood(model.topology.chain, guide)[0] - lines.cost
        model = model.with_emissions_of(signals, both.emissions, np.ones(len(signals.values)), floor)
        yield Reading.of(model, signals, both._replace(log_likelihood=score))

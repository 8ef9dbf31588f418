"""How well levels explain a signal if they may switch regularly.

A model with geometric dwells loses likelihood at each switch of a clock, whereas a fitted wave predicts those switches
for free. To compare the two fairly, the levels must be allowed to be regular too.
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


class Explanation(NamedTuple):
    """How well a model of the levels explains a signal, and where it puts the levels."""

    log_likelihood: float
    levels: Floats  # the expected level at each sample
    shares: Floats  # of the samples at each level

    @classmethod
    def of(cls, model: Model, signals: Signals, found: core.Expectations | None = None) -> Explanation:
        """From the model's E-step on the signals, which is taken here unless `found` gives it."""
        found = found or model.expectations(signals)
        return cls(found.log_likelihood, found.emissions @ model.means, found.emissions.mean(0) + 1e-9)


def likeliest_explanation(model: Model, signals: Signals, lines: Lines) -> Explanation:
    """The best of three: the model as it is, with its levels timed by the spectral lines, and with long chains."""
    explanations, dwells = [Explanation.of(model, signals)], model.topology.mean_dwells()
    if lines.values.var() > FAINT * model.variances.min():
        shares = explanations[0].shares
        dwells = shares / lines.frequencies[0]
        explanations.append(
            max(_timed(model, signals, lines, shares), key=lambda explanation: explanation.log_likelihood)
        )
    explanations.append(Explanation.of(_with_long_chains(model, signals, dwells), signals))
    return max(explanations, key=lambda explanation: explanation.log_likelihood)


def _with_long_chains(model: Model, signals: Signals, dwells: Floats) -> Model:
    """The model with many stages at each level, so that its dwells can be nearly as regular as a clock's."""
    dwells = np.clip(dwells, 2, len(signals.values))
    stages = np.minimum(dwells // 1.5, _STAGES).astype(int)
    branches = [[Branch(1, [dwell / count] * count)] for dwell, count in zip(dwells, stages)]
    # Long chains force samples to the wrong level. A trace of outliers bounds what each of those costs.
    start = Model(model.means, model.variances, chains(branches, model.topology.jumps()), RAREST)
    return learn(signals.excerpt(_CHAIN_SAMPLES), start, None, _CHAIN_ITERATIONS).model


def _timed(model: Model, signals: Signals, lines: Lines, shares: Floats) -> Iterator[Explanation]:
    """The signals' likelihood given their spectral lines, which are taken for a second recording of the same levels.

    There is one explanation for each amount of noise in `_BLURS` that this second recording may have.
    """
    view, floor = signals._replace(values=lines.values + signals.values.mean()), FAINT * model.variances.min()
    for blur in _BLURS:
        blurred = Model(model.means, np.full(len(model.means), blur**2 * lines.values.var()), model.topology)
        (guide, _), (evidence, scale) = blurred.evidence(view), model.evidence(signals)
        # The lines should only time the levels, so their likelihoods are scaled to keep each level's share of the time.
        for _ in range(3):
            guide.table[:] /= (1 / (guide.table @ shares)) @ guide.table / len(view.values)
        both = core.expectations(model.topology.chain, evidence._replace(table=evidence.table * guide.table))
        score = both.log_likelihood + scale - core.log_likelihood(model.topology.chain, guide)[0] - lines.cost
        model = model.with_emissions_of(signals, both.emissions, np.ones(len(signals.values)), floor)
        yield Explanation.of(model, signals, both._replace(log_likelihood=score))

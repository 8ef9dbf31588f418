"""Levels that a signal has no use for.

Left to EM, such a level splits a real one. That breaks up its dwells, and shifts the numbers of the levels above it.
"""

from __future__ import annotations

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.distinct import APART
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.dwell.topology import Topology

_SETTLING = 3  # steps of EM, in which the transitions adapt to a joined level


def without_idle_levels(signals: Signals, model: Model, floor: float, shared: bool) -> Model:
    """The model with neighbouring levels joined wherever one Gaussian serves both. Two levels always remain.

    The model's means must be in rising order.
    """
    while len(model.means) > 2 and (level := _idle_level(signals, model, floor, shared)) is not None:
        model = _joined(model, level).step(signals, floor, shared)[0].in_order()
    return model


def with_spares(model: Model, spares: int) -> tuple[Floats, Floats]:
    """The model's means and variances, and spare ones beyond its rarer end, where a recording misses levels."""
    model = model.in_order()
    shares = model.topology.shares()
    end, inner, way = (0, 1, -1) if shares[0] < shares[-1] else (-1, -2, 1)
    step = way * max(abs(model.means[end] - model.means[inner]), APART * model.variances[end] ** 0.5)
    means = np.append(model.means, model.means[end] + step * np.arange(1, spares + 1))
    return np.sort(means), np.append(model.variances, [model.variances[end]] * spares)[np.argsort(means)]


def pooled_gaussian(model: Model, levels: list[int], sizes: Floats) -> tuple[float, float]:
    """The mean and variance of these levels' samples together. `sizes` weighs each of the model's levels."""
    mean = np.average(model.means[levels], weights=sizes[levels])
    return mean, np.average((model.variances + (model.means - mean) ** 2)[levels], weights=sizes[levels])


def _idle_level(signals: Signals, model: Model, floor: float, shared: bool) -> int | None:
    """The lower of two neighbours that a whole dwell cannot tell apart, or that BIC would join."""
    deviations, dwells = np.sqrt(model.variances), model.topology.mean_dwells()
    gaps = np.diff(model.means) / np.maximum(deviations[1:], deviations[:-1])
    # How many standard errors of a dwell's mean and spread lie between the two, squared.
    contrasts = (gaps**2 + 2 * np.diff(np.log(deviations)) ** 2) * np.minimum(dwells[1:], dwells[:-1])
    if contrasts.min() < 1:
        return int(contrasts.argmin())

    def settled_score(candidate: Model) -> float:
        for _ in range(_SETTLING - 1):
            candidate = candidate.step(signals, floor, shared)[0]
        return candidate.log_likelihood(signals)

    # A distant level stays even if it has no samples here, since these may be an excerpt.
    doubtful = np.flatnonzero(gaps < APART).tolist()
    scores = [settled_score(_joined(model, level)) for level in doubtful]
    if scores and max(scores) > settled_score(model) - np.log(len(signals.values)) / 2:
        return int(doubtful[np.argmax(scores)])
    return None


def _joined(model: Model, level: int) -> Model:
    """One Gaussian for this level and the next. It keeps all their states, so two gain nothing from kinetics."""
    means, variances, others = model.means.copy(), model.variances.copy(), np.arange(len(model.means)) != level + 1
    means[level], variances[level] = pooled_gaussian(model, [level, level + 1], model.topology.shares())
    topology = Topology(model.topology.levels - (model.topology.levels > level), model.topology.chain)
    return Model(means[others], variances[others], topology, model.outliers)

"""Finding a signal's levels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, counted
from crnlang.dwell.em import Learned, learn
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.topology import Branch, chains

_BINS = 100
_STARTS = 12
_MIXTURE_ITERATIONS = 150
_TRIAL_SAMPLES = 100_000
_TRIAL_ITERATIONS = 12
_ITERATIONS = 60
_AVERAGED = 8


class Mixture(NamedTuple):
    weights: Floats
    means: Floats
    variances: Floats


def variance_floor(values: Floats, levels: int) -> float:
    """Without a floor, a level can shrink onto one value and be infinitely likely."""
    distinct = np.unique(values)
    if len(distinct) == 1:
        raise CrnError(f"the signal is constant: every sample is {distinct[0]:g}", hint="is this the right column?")
    if len(distinct) < levels:
        raise CrnError(f"the signal takes only {counted(len(distinct), 'value')}, too few for {levels} levels")
    # A converter's step hides any smaller noise, unless the signal is an idealised one that has none.
    rounding = np.diff(distinct).min() ** 2 / (12 if len(distinct) > levels else 1e4)
    low, high = distinct[[len(distinct) // 4, len(distinct) * 3 // 4]]
    return max(rounding, 1e-10 * (high - low) ** 2, 1e-200)


def find_levels(signals: SignalsLike, levels: int) -> Mixture:
    """The likeliest mixture of Gaussians from several starts, lowest mean first. It ignores the order of samples."""
    require_count("levels", levels)
    values = np.sort(Signals.of(signals).values)
    floor, centre, scale = variance_floor(values, levels), values.mean(), values.std()
    values = (values - centre) / scale
    # EM runs on bins: some of equal count for the crowded levels, and some of equal width for the rare ones.
    by_width = np.searchsorted(values, np.linspace(values[0], values[-1], _BINS, endpoint=False))
    edges = np.union1d(by_width, np.arange(_BINS) * len(values) // _BINS)
    counts = np.diff(edges, append=len(values))
    middles = np.add.reduceat(values, edges) / counts
    within = np.maximum(np.add.reduceat(values**2, edges) / counts - middles**2, 0)

    means = _spread_starts(middles, counts, levels)[..., None]
    weights, variances = np.full_like(means, 1 / levels), np.full_like(means, 1 / levels**2)
    for _ in range(_MIXTURE_ITERATIONS):
        logs = np.log(weights) - 0.5 * (np.log(variances) + ((middles - means) ** 2 + within) / variances)
        largest = logs.max(1, keepdims=True)
        shares = np.exp(np.maximum(logs - largest, -100))
        totals = shares.sum(1, keepdims=True)
        shares *= counts / totals
        weights = shares.sum(2, keepdims=True)
        means = (shares * middles).sum(2, keepdims=True) / weights
        variances = (shares * ((middles - means) ** 2 + within)).sum(2, keepdims=True) / weights
        weights, variances = weights / len(values), np.maximum(variances, floor / scale**2)
    best = np.argmax((largest + np.log(totals))[:, 0] @ counts)
    order = best, np.argsort(means[best, :, 0]), 0
    return Mixture(weights[order], centre + scale * means[order], scale**2 * variances[order])


def level_model(signals: Signals, levels: int, floor: float, frozen: tuple[Floats, Floats] | None) -> Learned:
    """A first model, with a brief and a lasting state at each level. With one state, a burst passes for a level."""
    topology = chains([[Branch(3, [5]), Branch(1, [100])]] * levels)
    if frozen is not None:
        return learn(signals, Model(*frozen, topology), None, _ITERATIONS)
    # Noise can merge levels in a mixture, so other starts compete with it, by their likelihood in time.
    values = signals.values
    starts = [find_levels(signals, levels)[1:]]
    averages = values[: len(values) // _AVERAGED * _AVERAGED].reshape(-1, _AVERAGED).mean(1)
    noise = np.full(levels, max(np.mean(np.diff(values) ** 2) / 2, floor))
    if len(np.unique(averages)) > 10 * levels:
        starts.append((find_levels(averages, levels).means, noise))
    low, high = np.quantile(values, [0.02, 0.98])
    starts.append((np.linspace(low, high, 2 * levels + 1)[1::2], noise))
    excerpt = signals.excerpt(_TRIAL_SAMPLES)
    trials = [learn(excerpt, Model(*start, topology), floor, _TRIAL_ITERATIONS).model for start in starts]
    return learn(signals, max(trials, key=lambda model: model.log_likelihood(signals)), floor, _ITERATIONS)


def _spread_starts(middles: Floats, counts: Floats, levels: int) -> Floats:
    """Rows of means, each drawn far from those before it, as in k-means++."""
    random, starts = np.random.default_rng(0), np.empty((_STARTS, levels))
    for means in starts:
        distances = np.full(len(middles), np.inf)
        for level in range(levels):
            odds = counts * distances + 1e-300 if level else counts
            means[level] = random.choice(middles, p=odds / odds.sum())
            distances = np.minimum(distances, (middles - means[level]) ** 2)
    return starts

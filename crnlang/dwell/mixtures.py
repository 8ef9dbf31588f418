"""Mixtures of Gaussians: what the amplitudes alone say about the levels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crnlang.arguments import require_count
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, counted
from crnlang.dwell.signals import Signals, SignalsLike

_BINS = 100
_STARTS = 12
_ITERATIONS = 150


class Mixture(NamedTuple):
    """A mixture of Gaussians, lowest mean first."""

    weights: Floats
    means: Floats
    variances: Floats


def variance_floor(values: Floats, levels: int) -> float:
    """The least variance that a level may have. Without one, it could shrink onto a value and be infinitely likely."""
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
    values = Signals.of(signals).values
    return mixture(values, levels, variance_floor(values, levels))


def mixture(values: Floats, levels: int, floor: float, robust: bool = False) -> Mixture:
    """The likeliest mixture of Gaussians from several starts, with no variance below `floor`.

    A `robust` mixture has one variance, and leaves what fits no level to a Cauchy distribution.
    """
    values = np.sort(values)
    bulk = values[len(values) // 50 : len(values) - len(values) // 50] if robust else values
    centre, scale = bulk.mean(), max(bulk.std(), floor**0.5)
    values = (values - centre) / scale
    # EM runs on bins: some of equal count for the crowded levels, and some of equal width for the rare ones.
    cuts = np.linspace(values[0], values[-1], _BINS, endpoint=False)
    if robust:  # and some that a far artefact cannot stretch
        cuts = np.append(
            cuts, np.sinh(np.linspace(np.arcsinh(values[0]), np.arcsinh(values[-1]), _BINS, endpoint=False))
        )
    edges = np.union1d(np.searchsorted(values, cuts.clip(max=values[-1])), np.arange(_BINS) * len(values) // _BINS)
    counts = np.diff(edges, append=len(values))
    middles = np.add.reduceat(values, edges) / counts
    within = np.maximum(np.add.reduceat(values**2, edges) / counts - middles**2, 0)

    means = _spread_starts(middles, counts, levels)
    if robust:
        means = np.vstack([means, np.sinh(_spread_starts(np.arcsinh(middles), np.sqrt(counts), levels))])
    means = means[..., None]
    weights, variances = np.full_like(means, 1 / levels), np.full_like(means, 1 / levels**2)
    broad, outliers = -np.log(np.pi * 2 / np.sqrt(2 * np.pi) * (1 + middles**2 / 4)), 0.01
    distances = (middles - means) ** 2 + within  # the mean square of each bin's samples about each mean
    for _ in range(_ITERATIONS):
        logs = np.log(weights) - 0.5 * np.log(variances) - distances * (0.5 / variances)
        stray = np.log(outliers) + broad if robust else -np.inf
        largest = np.maximum(logs.max(1, keepdims=True), stray)
        shares = np.exp(np.maximum(logs - largest, -100))
        totals = shares.sum(1, keepdims=True) + np.exp(stray - largest)
        shares *= counts / totals
        weights = shares.sum(2, keepdims=True)
        means = shares @ middles[:, None] / weights
        distances = (middles - means) ** 2 + within
        squares = np.vecdot(shares, distances)[..., None]
        variances = squares.sum(1, keepdims=True) / weights.sum(1, keepdims=True) if robust else squares / weights
        weights, variances = weights / len(values), np.maximum(variances, floor / scale**2) + 0 * means
        outliers = np.maximum(1 - weights.sum(1, keepdims=True), 1e-9)
    best = np.argmax((largest + np.log(totals))[:, 0] @ counts)
    order = best, np.argsort(means[best, :, 0]), 0
    return Mixture(weights[order], centre + scale * means[order], scale**2 * variances[order])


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

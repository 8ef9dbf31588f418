"""Rough baselines, from which EM can find one that moves by more than the spacing of the levels."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.dwell.baseline import BLOCK, STEADY, Baseline, blocks, is_too_short, joined, refined
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.hmm import chain as core
from crnlang.jit import kernel

# For `aligned`. Scores and costs are log-likelihoods.
_HEIGHTS_IN_NOISE = 3  # heights that are tried, to one standard deviation of the noise
_MOST_HEIGHTS = 120  # on each side of 0
_STRAY = -3.0  # the score of a sample that is at no level
_PULL = 0.0125  # towards 0, on each sample at full reach, which decides between heights that suit the levels equally
_TEMPERING = 5  # dwells that count as one visit to a level, since channels also gate slowly
_RIGID = 10  # the cost of moving by one standard deviation from block to block

# For `tracked`.
_BINS_IN_NOISE = 6  # bins of the histograms, to one standard deviation of the noise
_MOST_BINS = 2**16
_SHARPER = 0.012  # the entropy that tracking must take off each sample, beyond the price of its shifts


def under(signals: Signals, model: Model, drift: float = 0.0) -> Baseline:
    """The baseline beneath known levels. `drift` is the RMS of the baseline on which those levels were learned."""
    starts = [STEADY]
    if (track := tracked(signals)).moves or drift:
        starts.append(aligned(signals, model, np.ptp(track.values) + 3 * drift))
    found = starts if is_too_short(signals) else [refined(signals, model, start)[0] for start in starts]
    if len(found) == 1:
        return found[0]
    return max(found, key=lambda baseline: model.log_likelihood(signals.minus(baseline.values)) - baseline.cost)


def aligned(signals: Signals, model: Model, reach: float) -> Baseline:
    """A rough baseline within `reach` of 0 that lays the samples on known levels: the Viterbi path through its heights.

    Unlike `tracked` it weighs the whole signal at once, and so seldom slips by a level.
    """
    width = max(model.variances.min() ** 0.5 / _HEIGHTS_IN_NOISE, reach / _MOST_HEIGHTS)
    steps = np.arange(-int(reach / width) - 1, int(reach / width) + 2)
    edges, variances = blocks(signals, BLOCK // 5), np.maximum(model.variances, (_HEIGHTS_IN_NOISE * width) ** 2)
    # A rare level costs its rarity once in a visit, or the baseline would follow every long stay there.
    rarity = np.log(model.topology.shares()) / (_TEMPERING * model.topology.mean_dwells())
    places, kinds = np.unique(np.round(signals.values / width), return_inverse=True)
    scores = np.full((len(places), len(steps)), _STRAY)
    for mean, variance, cost in zip(model.means, variances, rarity):
        scores = np.maximum(scores, cost - ((places[:, None] - steps) * width - mean) ** 2 / (2 * variance))
    sums = _block_sums(scores - _PULL * np.abs(steps) / steps[-1], kinds, edges)
    moves = (steps[:, None] - steps) / _HEIGHTS_IN_NOISE
    sources, targets = np.array(np.nonzero(np.abs(moves) <= 2), np.uint32)
    walk = core.Chain(np.ones(len(steps)), sources, targets, np.exp(-_RIGID * moves[sources, targets] ** 2))
    table = np.exp(np.maximum(sums - sums.max(1, keepdims=True), -600))
    rows, columns = (np.arange(size, dtype=np.uint32) for size in table.shape)
    path = core.viterbi(walk, core.Evidence(table, rows, columns, np.array([0, len(rows)])))[0]
    return Baseline(joined(width * steps[path].astype(float), signals, edges))


def tracked(signals: Signals) -> Baseline:
    """A rough baseline that needs no levels: the shifts that lay each block's histogram on those before it."""
    if is_too_short(signals):
        return STEADY
    edges, values = blocks(signals), signals.values
    low, high = np.quantile(values, [0.001, 0.999])
    # In Gaussian noise, 30% of the steps between samples are below 0.545 standard deviations.
    noise = max(float(np.quantile(np.abs(np.diff(values)), 0.3)) / 0.545, (high - low) * _BINS_IN_NOISE / _MOST_BINS)
    spreads = [values[start:end].std() for start, end in pairwise(edges[: 200 + 1])]
    if not (width := max(noise, float(np.median(spreads)) / 4) / _BINS_IN_NOISE) or low == high:
        return STEADY
    bins = ((np.clip(values, 2 * low - high, 2 * high - low) - (2 * low - high)) / width).astype(np.int64)
    best, to_beat = STEADY, _entropy(bins) - _SHARPER
    for cuts in (edges, blocks(signals, BLOCK // 2), blocks(signals, BLOCK // 4)):
        shifts = _shifts(bins, cuts, _BINS_IN_NOISE)
        entropy = _entropy(bins - np.repeat(shifts.astype(np.int64), np.diff(cuts))) + 2 * len(cuts) / len(bins)
        if entropy < to_beat:
            track = joined(width * shifts, signals, cuts)
            best, to_beat = Baseline(track - track.mean()), entropy
    return best


@kernel
def _block_sums(scores: Floats, rows: NDArray[np.int64], edges: NDArray[np.int64]) -> Floats:
    """For each block, the sum of its samples' rows of `scores`."""
    sums = np.zeros((len(edges) - 1, scores.shape[1]))
    for block in range(len(sums)):
        for row in rows[edges[block] : edges[block + 1]]:
            for column in range(scores.shape[1]):
                sums[block, column] += scores[row, column]
    return sums


@kernel
def _shifts(bins: NDArray[np.int64], edges: NDArray[np.int64], reach: int) -> Floats:
    """The shift of each block, in bins, that best lays its histogram on that of the blocks before it.

    A block that would fit better further off than `reach` is at another level, and keeps the last shift.
    """
    size = bins.max() + 1
    seen, logs = np.zeros(size), np.zeros(size)
    shifts, scores, speed, tallest = np.zeros(len(edges) - 1), np.empty(2 * reach + 1), 0.0, 0.0
    for block in range(len(shifts)):
        here = bins[edges[block] : edges[block + 1]]
        if block:
            expected = round(shifts[block - 1] + speed)
            for step in range(len(scores)):
                scores[step] = -0.1 * (step - reach) ** 2
                for place in here:
                    scores[step] += logs[min(max(place - (expected + step - reach), 0), size - 1)]
            best = np.argmax(scores)
            if 0 < best < 2 * reach:
                shifts[block] = expected + best - reach
                speed += (shifts[block] - shifts[block - 1] - speed) / 4
            else:
                shifts[block], speed = shifts[block - 1], 0.0
        for place in here - int(shifts[block]):
            for near in range(max(place - 3, 1), min(place + 4, size - 1)):
                seen[near] += 4 - abs(near - place)
                tallest = max(tallest, seen[near])
        # The table of logarithms is renewed ever less often, as each block changes it less.
        if block < 32 or block % 16 == 0:
            logs[:] = np.log1p(seen / (0.02 * tallest + 1e-9))
    return shifts


def _entropy(bins: NDArray[np.int64]) -> float:
    """The entropy of the histogram, smoothed as `_shifts` smooths it."""
    shares = np.convolve(np.bincount(bins - bins.min()), [1, 2, 3, 4, 3, 2, 1]) / (16 * len(bins))
    return float(-shares @ np.log(shares + 1e-300))

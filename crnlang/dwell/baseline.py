"""A baseline that moves slowly under all the levels."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.jit import kernel

CHOICES = ("auto", "steady")

_BLOCK = 250  # samples, over which the baseline is straight
_FEWEST_BLOCKS = 6
_FAINT = 0.01  # of the variance of the noise: less drift is ignored
_EVIDENCE = 5  # the log-likelihood by which drift must beat a steady baseline
_STIFFNESSES = 4.0 ** np.arange(-3, 9)
_BETWEEN_RUNS = 1e-3  # of the stiffness: the baseline may jump from one run to the next
_ROUNDS = 20
_BINS_IN_NOISE = 6  # bins of the tracked histograms, to one standard deviation of the noise
_MOST_BINS = 2**16
_SHARPER = 0.012  # the entropy that tracking must take off each sample, beyond the price of its shifts


class Baseline(NamedTuple):
    """The height of the baseline at each sample, or 0 if it is steady."""

    values: Floats | float = 0.0
    cost: float = 0.0  # a penalty on the log-likelihood, for the numbers that were fitted

    @property
    def moves(self) -> bool:
        return bool(np.any(self.values))


STEADY = Baseline()


def refined(
    signals: Signals, model: Model, start: Baseline, floor: float | None = None, shared: bool = False
) -> tuple[Baseline, Model]:
    """EM on the baseline. With a variance floor the model learns too, and its means take up the average baseline."""
    edges, baseline = _blocks(signals), start
    if len(edges) <= _FEWEST_BLOCKS:
        return STEADY, model
    for _ in range(_ROUNDS):
        found, regular = model.attribution(level := signals.minus(baseline.values))
        precisions = regular * (found.emissions @ (1 / model.variances))
        offsets = precisions * (signals.values - model.means[0])
        offsets -= regular * (found.emissions @ ((model.means - model.means[0]) / model.variances))
        noise, before = 1 / max(precisions.mean(), 1 / model.variances.max()), baseline
        weights = np.add.reduceat(precisions, edges[:-1]) + 1e-6 / noise
        knots, cost = _smoothed(np.add.reduceat(offsets, edges[:-1]) / weights, weights, signals, edges)
        centred = knots if floor is None else knots - np.average(knots, weights=np.diff(edges))
        baseline = Baseline(_joined(centred, signals, edges), cost) if np.var(knots) > _FAINT * noise else STEADY
        if not (baseline.moves or before.moves):
            break
        if floor is not None:
            level = signals.minus(baseline.values)
            model = model.with_emissions_of(level, found.emissions, regular, floor, shared)
            model = Model(model.means, model.variances, model.topology.reweighted(found.moves), model.outliers)
        if np.mean((baseline.values - before.values) ** 2) < _FAINT**2 * noise:
            break
    return baseline, model


def under(signals: Signals, model: Model, drift: float = 0.0) -> Baseline:
    """The baseline beneath known levels. `drift` is the RMS of the baseline on which those levels were learned."""
    starts = [STEADY]
    if (track := tracked(signals)).moves or drift:
        # Tracking cannot tell the height. Of those that suit the levels equally, the nearest to 0 is taken.
        some = signals.minus(track.values).values[:: len(signals.values) // 2000 + 1, None]
        reach = np.abs(track.values).max() + 3 * drift
        heights = np.linspace(-reach, reach, 201)
        misses = [np.min((some - height - model.means) ** 2 / model.variances, 1).clip(max=16) for height in heights]
        starts.append(Baseline(track.values + heights[np.argmin(np.sum(misses, 1) + 50 * np.abs(heights) / reach)]))
    found = [refined(signals, model, start)[0] if len(_blocks(signals)) > _FEWEST_BLOCKS else start for start in starts]
    if len(found) == 1:
        return found[0]
    return max(found, key=lambda baseline: model.log_likelihood(signals.minus(baseline.values)) - baseline.cost)


def tracked(signals: Signals) -> Baseline:
    """A rough baseline that needs no levels: the shifts that lay each block's histogram on those before it."""
    edges, values = _blocks(signals), signals.values
    if len(edges) <= _FEWEST_BLOCKS:
        return STEADY
    low, high = np.quantile(values, [0.001, 0.999])
    # In Gaussian noise, 30% of the steps between samples are below 0.545 standard deviations.
    noise = max(float(np.quantile(np.abs(np.diff(values)), 0.3)) / 0.545, (high - low) * _BINS_IN_NOISE / _MOST_BINS)
    spreads = [values[start:end].std() for start, end in pairwise(edges[: 200 + 1])]
    if not (width := max(noise, float(np.median(spreads)) / 4) / _BINS_IN_NOISE) or low == high:
        return STEADY
    bins = ((np.clip(values, 2 * low - high, 2 * high - low) - (2 * low - high)) / width).astype(np.int64)
    best, to_beat = STEADY, _entropy(bins) - _SHARPER
    # Tracking can slip by a level, but seldom at both paces and in both directions.
    for cuts in (edges, _blocks(signals, _BLOCK // 2)):
        backwards = _shifts(bins[::-1].copy(), len(bins) - cuts[::-1], _BINS_IN_NOISE)[::-1]
        for shifts in (_shifts(bins, cuts, _BINS_IN_NOISE), backwards):
            entropy = _entropy(bins - np.repeat(shifts.astype(np.int64), np.diff(cuts))) + 2 * len(cuts) / len(bins)
            if entropy < to_beat:
                track = _joined(width * shifts, signals, cuts)
                best, to_beat = Baseline(track - track.mean()), entropy
    return best


def _blocks(signals: Signals, length: int = _BLOCK) -> NDArray[np.int64]:
    """The edges of blocks of about equal length, none of which spans two runs."""
    runs = [
        np.linspace(start, end, max(1, (end - start) // length), endpoint=False).astype(np.int64)
        for start, end in pairwise(signals.bounds)
    ]
    return np.concatenate([*runs, signals.bounds[-1:]])


def _joined(knots: Floats, signals: Signals, edges: NDArray[np.int64]) -> Floats:
    """Straight lines between the middles of the blocks, which go on to the ends of each run."""
    middles, runs = (edges[1:] + edges[:-1] - 1) / 2, []
    for first, end in pairwise(np.searchsorted(edges, signals.bounds)):
        places, heights = middles[first:end], knots[first:end]
        if end - first > 1:
            places, heights = (np.pad(each, 1, "reflect", reflect_type="odd") for each in (places, heights))
        runs.append(np.interp(np.arange(edges[first], edges[end]), places, heights))
    return np.concatenate(runs)


def _smoothed(offsets: Floats, weights: Floats, signals: Signals, edges: NDArray[np.int64]) -> tuple[Floats, float]:
    """The likeliest random walk behind the blocks' offsets, and its cost. It is flat unless a walk is clearly better.

    The noise of the offsets is fitted too, since filtering makes it larger than their weights say.
    """
    links = np.where(np.isin(edges[1:-1], signals.bounds), _BETWEEN_RUNS, 1) * weights.mean()
    best = np.zeros(len(offsets)), 0.0
    to_beat = _walk(offsets, weights, 1e15 * links)[1] + _EVIDENCE
    for stiffness in _STIFFNESSES:
        knots, score, cost = _walk(offsets, weights, stiffness * links)
        if score > to_beat:
            best, to_beat = (knots, cost), score
    return best


@kernel
def _walk(offsets: Floats, weights: Floats, links: Floats) -> tuple[Floats, float, float]:
    """A Kalman smoother. It gives the walk, its marginal log-likelihood, and the penalty for its freedom."""
    size, knots, variances = len(offsets), offsets.copy(), 1 / weights
    squares = logs = 0.0
    for i in range(1, size):
        ahead = variances[i - 1] + 1 / links[i - 1]
        surprise, spread = offsets[i] - knots[i - 1], ahead + 1 / weights[i]
        squares, logs = squares + surprise**2 / spread, logs + np.log(spread * weights[i])
        knots[i], variances[i] = knots[i - 1] + surprise * ahead / spread, ahead / (spread * weights[i])
    for i in range(size - 2, -1, -1):
        knots[i] += (knots[i + 1] - knots[i]) * variances[i] / (variances[i] + 1 / links[i])
    noise = max(squares / (size - 1), 1.0)
    score = -(logs + (size - 1) * np.log(noise) + squares / noise) / 2
    return knots, score, (noise * logs + squares - np.sum(weights * (offsets - knots) ** 2)) / 2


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

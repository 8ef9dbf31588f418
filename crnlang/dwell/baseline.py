"""A baseline that moves slowly under all the levels."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crnlang.arrays import Floats
from crnlang.diagnostics import warn
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals
from crnlang.jit import kernel

CHOICES = ("auto", "steady")

BLOCK = 250  # samples, over which the baseline is straight
_FEWEST_BLOCKS = 6
_FAINT = 0.01  # of the variance of the noise: less drift is ignored
_EVIDENCE = 5  # the log-likelihood by which drift must beat a steady baseline
_STIFFNESSES = 4.0 ** np.arange(-3, 9)
_BETWEEN_RUNS = 1e-3  # of the stiffness: the baseline may jump from one run to the next
_ROUNDS = 20
_FAST = 0.5  # of the spacing of the levels, in one block


class Baseline(NamedTuple):
    """The height of the baseline at each sample, or 0 if it is steady."""

    values: Floats | float = 0.0
    cost: float = 0.0  # a penalty on the log-likelihood, for the numbers that were fitted

    @property
    def moves(self) -> bool:
        return bool(np.any(self.values))

    def warn_if_fast(self, model: Model, levels_shown: int | None) -> None:
        """Warns if it moves so fast that a step of the model's levels could be part of it, or the other way round."""
        values = np.atleast_1d(self.values)
        moves, spacing = np.abs(values[BLOCK:] - values[:-BLOCK]), np.diff(np.sort(model.means)).min()
        if levels_shown != 1 and moves.max(initial=0) > _FAST * spacing:
            found = f"the baseline moves by {moves.max():.2g} within {BLOCK} samples"
            risk = f"from sample {moves.argmax() + 1:,}, so levels that are {spacing:.2g} apart may be misnumbered"
            warn(f"{found} {risk}", hint="look at the decoded trace, and cut the recording at any jump", stacklevel=4)


STEADY = Baseline()


def refined(
    signals: Signals, model: Model, start: Baseline, floor: float | None = None, shared: bool = False
) -> tuple[Baseline, Model]:
    """EM on the baseline. With a variance floor the model learns too, and its means take up the average baseline."""
    if is_too_short(signals):
        return STEADY, model
    edges, baseline = blocks(signals), start
    for _ in range(_ROUNDS):
        found, regular = model.attribution(level := signals.minus(baseline.values))
        precisions = regular * (found.emissions @ (1 / model.variances))
        offsets = precisions * (signals.values - model.means[0])
        offsets -= regular * (found.emissions @ ((model.means - model.means[0]) / model.variances))
        noise, before = 1 / max(precisions.mean(), 1 / model.variances.max()), baseline
        weights = np.add.reduceat(precisions, edges[:-1]) + 1e-6 / noise
        knots, cost = _smoothed(np.add.reduceat(offsets, edges[:-1]) / weights, weights, signals, edges)
        centred = knots if floor is None else knots - np.average(knots, weights=np.diff(edges))
        baseline = Baseline(joined(centred, signals, edges), cost) if np.var(knots) > _FAINT * noise else STEADY
        if not (baseline.moves or before.moves):
            break
        if floor is not None:
            level = signals.minus(baseline.values)
            model = model.with_emissions_of(level, found.emissions, regular, floor, shared)
            model = Model(model.means, model.variances, model.topology.reweighted(found.moves), model.outliers)
        if np.mean((baseline.values - before.values) ** 2) < _FAINT**2 * noise:
            break
    return baseline, model


def is_too_short(signals: Signals) -> bool:
    """Whether the signals have too few blocks to tell a baseline from their levels."""
    return len(blocks(signals)) <= _FEWEST_BLOCKS


def blocks(signals: Signals, length: int = BLOCK) -> NDArray[np.int64]:
    """The edges of blocks of about equal length, none of which spans two runs."""
    runs = [
        np.linspace(start, end, max(1, (end - start) // length), endpoint=False).astype(np.int64)
        for start, end in pairwise(signals.bounds)
    ]
    return np.concatenate([*runs, signals.bounds[-1:]])


def joined(knots: Floats, signals: Signals, edges: NDArray[np.int64]) -> Floats:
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

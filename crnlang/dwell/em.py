"""Expectation maximisation of a model, and of explicit dwell histograms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.model import Model, outlier_share
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.topology import RAREST, Durations, Topology

Step = Callable[[Floats], tuple[Floats, float]]

ITERATIONS = 300

_NEGLIGIBLE_GAIN = 0.01
_NEGLIGIBLE_GAIN_A_SAMPLE = 2e-7
_BANDWIDTH = 0.22  # of the smoothing of one dwell, as a share of its duration; it narrows as dwells add up
_PRIOR_DWELLS = 0.5  # within a bandwidth
_LEAST_HAZARD = 0.25  # in a valley, a dwell that has lasted d samples ends with at least this probability over d


class Learned(NamedTuple):
    """A learned model, and how learning ended."""

    model: Model
    log_likelihood: float
    status: str  # converged, stopped, or for a network also stalled
    residual: float  # the largest change that one more classical step makes to a transition


def learn(
    signals: SignalsLike,
    start: Model,
    variance_floor: float | None = None,
    iterations: int = ITERATIONS,
    shared: bool = False,
) -> Learned:
    """EM on the transitions that `start` allows, for at most `iterations` steps.

    Given a `variance_floor`, the Gaussians are learned too, and no variance falls below it. With `shared`, all levels
    have one variance.
    """
    signals, levels, deviations = Signals.of(signals), len(start.means), np.sqrt(start.variances)

    def pack(model: Model) -> Floats:
        roots = np.sqrt(np.append(model.topology.chain.probabilities, model.outliers))
        return np.concatenate([(model.means - start.means) / deviations, np.sqrt(model.variances) / deviations, roots])

    def unpack(x: Floats) -> Model:
        topology = start.topology.reweighted(x[2 * levels : -1] ** 2)
        if variance_floor is None:
            return replace(start, topology=topology)
        variances = np.maximum((x[levels : 2 * levels] * deviations) ** 2, variance_floor)
        outliers = start.outliers and outlier_share(x[-1] ** 2, len(signals.values))
        return Model(start.means + x[:levels] * deviations, variances, topology, outliers)

    def step(x: Floats) -> tuple[Floats, float]:
        model, score = unpack(x).step(signals, variance_floor, shared)
        return pack(model), score

    end, converged = _accelerated(step, pack(start), iterations, len(signals.values))
    model = unpack(end)
    after, score = model.step(signals)
    change = after.topology.chain.probabilities - model.topology.chain.probabilities
    return Learned(model, score, "converged" if converged else "stopped", float(np.abs(change).max()))


def learn_histograms(
    signals: SignalsLike, emissions: Model, start: Durations, iterations: int = ITERATIONS, smooth: bool = True
) -> Durations:
    """EM on the histograms, tails and jumps of `start`, with the Gaussians of `emissions` frozen.

    Plain EM makes the histograms jagged. With `smooth`, each stays a smooth multiple of its start.
    """
    signals, levels = Signals.of(signals), len(start.tails)
    firsts, cuts = start.firsts, np.cumsum([*map(len, start.histograms), levels])
    lasts, bases = cuts[:-1] - 1, [_without_gaps(histogram) for histogram in start.histograms]

    def pack(durations: Durations) -> Floats:
        return np.sqrt(np.concatenate([*durations.histograms, 1 - durations.tails, durations.jumps.ravel()]))

    def unpack(x: Floats) -> Durations:
        *bins, endings, jumps = np.split(np.maximum(x**2, RAREST), cuts)
        tails = (1 - np.minimum(endings, 1 - RAREST)) * (start.tails > 0)
        return Durations.of(bins, jumps.reshape(levels, levels) * (start.jumps > 0), tails)

    def step(x: Floats) -> tuple[Floats, float]:
        topology = unpack(x).topology()
        found = replace(emissions, topology=topology).expectations(signals)
        moves = Topology(topology.levels, topology.chain._replace(probabilities=found.moves)).matrix()
        member = np.eye(levels)[topology.levels]
        # A dwell's first state leads to the state of its duration or, if that is 1, to another level.
        bins = [
            np.append(moves[first, firsts].sum(), moves[first, first + 1 : last + 1])
            for first, last in zip(firsts, lasts)
        ]
        bins = [_smoothed(seen, base) if smooth else seen + RAREST for seen, base in zip(bins, bases)]
        # A little of the start keeps what the signal hardly shows from going to extremes.
        stays = moves[lasts, lasts] + _PRIOR_DWELLS * start.tails / (1 - start.tails)
        tails = stays / (stays + moves[lasts].sum(1) - moves[lasts, lasts] + _PRIOR_DWELLS)
        jumps = (member.T @ moves @ member) * (1 - np.eye(levels)) + _PRIOR_DWELLS * start.jumps
        return pack(Durations.of(bins, jumps, tails)), found.log_likelihood

    return unpack(_accelerated(step, pack(start), iterations, len(signals.values))[0])


def _without_gaps(histogram: Floats) -> Floats:
    """The histogram with any valley between brief and lasting dwells filled in. One with a single peak stays as it is.

    A few chains leave valleys where the signal has rare dwells. A multiple of next to nothing could never fit those, so
    they would be decoded in pieces.
    """
    durations, longer = np.arange(1, len(histogram) + 1), np.cumsum(histogram[::-1])[::-1]
    valley = np.minimum(np.maximum.accumulate(durations * histogram), _LEAST_HAZARD * longer) / durations
    filled = np.maximum(histogram, valley)
    return filled / filled.sum()


def _smoothed(counts: Floats, base: Floats) -> Floats:
    """`base` times the local ratio of seen to expected dwells. The last bin holds the tail, and so stands alone."""
    logs = np.log(np.arange(1, len(base) + 1))
    logs[-1] += 10
    bandwidth = _BANDWIDTH * (1 + counts.sum()) ** -0.2
    near = np.exp(-0.5 * ((logs[:, None] - logs) / bandwidth) ** 2)
    return base * (near @ counts + _PRIOR_DWELLS) / (near @ base * counts.sum() + _PRIOR_DWELLS)


def _accelerated(step: Step, x: Floats, iterations: int, samples: int) -> tuple[Floats, bool]:
    """Where EM ends, and whether it converged. Each two steps are extrapolated, as in the SQUAREM method.

    `step` gives the next point and the log-likelihood of this one. It takes square roots, so any point is valid.
    """
    tolerance = max(_NEGLIGIBLE_GAIN, _NEGLIGIBLE_GAIN_A_SAMPLE * samples)
    previous, reach = -np.inf, 4.0
    for _ in range(iterations // 3):
        once, score = step(x)
        if score - previous < tolerance:
            return once, True
        (twice, to_beat), previous = step(once), score
        slope, bend = once - x, twice - 2 * once + x
        stride = np.clip(np.linalg.norm(slope) / (np.linalg.norm(bend) + 1e-100), 1, reach)
        leap, reached = step(x + 2 * stride * slope + stride**2 * bend)
        if reached >= to_beat:
            x, reach = leap, max(reach, 4 * stride)
        else:
            x, reach, previous = twice, max(stride / 4, 1), previous if stride == 1 else -np.inf
    for _ in range(iterations % 3):
        x = step(x)[0]
    return x, False

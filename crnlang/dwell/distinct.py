"""Which of a model's levels a signal really shows.

Likelihood cannot tell. Two copies of a level imitate its hidden kinetics or its filtered noise, and a level in between
two others collects the edges. All of these gain more than a rare level does.
"""

from __future__ import annotations

import numpy as np

from crnlang.arrays import Floats
from crnlang.dwell.em import learn
from crnlang.dwell.model import Model, Path
from crnlang.dwell.signals import Signals
from crnlang.dwell.topology import geometric

# In standard deviations. Gaussians that merely slice one peak are at most √12 apart, which a flat peak reaches.
APART = 4.0
_TOGETHER = 0.5  # standard deviations, within which two levels are one
_TOLD = 2.0  # standard errors of the mean of a dwell, within which two levels are one
_STEPS = 1.5  # of the converter, within which two levels are one
_FEWEST = 3  # samples at a level
_BRIEFEST = 1.2  # the mean dwell of an edge that no filter has slowed
_THROUGH = 0.8  # of an edge's dwells lead on to the other side; with random gating, at most half do
_THINNINGS = (1, 4, 16)
_SAMPLES = 20_000
_ITERATIONS = 9
_LAGS = 3


def distinct_levels(signals: Signals, model: Model, floor: float) -> list[list[int]]:
    """Groups of the levels that amplitude cannot tell apart, each with its commonest level first.

    Filtered edges and levels with hardly any samples are in no group. The model's means must be in rising order.
    """
    found, regular = model.attribution(signals)
    # Each sample's level is drawn from its posterior, since the likeliest would cut the tails off each Gaussian.
    random = np.random.default_rng(0)
    drawn = (found.emissions.cumsum(1)[:, :-1] < random.random((len(regular), 1))).sum(1)
    path = np.where(random.random(len(regular)) < regular, drawn, -1)
    sizes, step = np.bincount(path + 1, minlength=len(model.means) + 1)[1:], np.sqrt(12 * floor)
    # Spreading each value over the converter's step keeps those steps from passing for levels.
    values = signals.values + step * (random.random(len(path)) - 0.5)
    dwells, correlation = model.topology.mean_dwells(), noise_correlation(signals.values, model, path)
    # The rise time of a Gaussian filter that correlates noise so, fading to 0 for white noise.
    rise = correlation * 1.25 / np.sqrt(-np.log(correlation))
    held = [level for level, size in enumerate(sizes) if size >= _FEWEST] or [int(sizes.argmax())]

    def is_edge(level: int) -> bool:
        """An edge is left before the filter settles, and is either passed through or no peak of the histogram."""
        return dwells[level] < _BRIEFEST + 3 * rise and (
            _passes(path, level) > _THROUGH or not all(_dips(values, model, level, level + way) for way in (-1, 1))
        )

    def groups(levels: list[int]) -> list[list[int]]:
        deviations, steps = np.sqrt(model.variances[levels]), np.diff(model.means[levels])
        gaps = steps / np.maximum(deviations[1:], deviations[:-1])
        briefer = np.minimum(dwells[levels[1:]], dwells[levels[:-1]])
        gaps *= (steps > _STEPS * step) & (gaps > _TOGETHER) & (gaps * np.sqrt(briefer) > _TOLD)
        if gaps.any():
            below, above = levels[: gaps.argmax() + 1], levels[gaps.argmax() + 1 :]
            low, high = (max(side, key=lambda level: sizes[level]) for side in (below, above))
            if (
                gaps.max() >= APART
                or (_dips(values, model, low, high) and _dips(values, model, high, low))
                or _beat_one_level(values[np.isin(path, levels)], model, levels, floor, dwells[levels].min())
            ):
                return groups(below) + groups(above)
        return [sorted(levels, key=lambda level: -sizes[level])]

    return groups([level for level in held if level not in held[1:-1] or not is_edge(level)])


def noise_correlation(values: Floats, model: Model, path: Path) -> float:
    """The correlation of the noise between neighbouring samples at one level, kept between 0 and 1."""
    noise = ((values - model.means[path]) / np.sqrt(model.variances)[path]).clip(-APART, APART)
    steady = (path[1:] == path[:-1]) & (path[1:] >= 0)
    before, after = noise[:-1][steady], noise[1:][steady]
    return float(np.clip(before @ after / max(before @ before, after @ after, 1e-300), 1e-9, 0.99))


def _passes(path: Path, level: int) -> float:
    """The share of a level's dwells that lead from one side of it to the other."""
    sides = np.sign(path[path >= 0] - level)
    sides = sides[np.diff(sides, prepend=2) != 0]
    return float(np.sum((sides[1:-1] == 0) & (sides[:-2] != sides[2:])) / max(np.sum(sides == 0), 1))


def _dips(values: Floats, model: Model, level: int, other: int) -> bool:
    """Whether the histogram falls by three standard errors on the way from one level to the other."""
    way = model.means[other] - model.means[level]
    width = min(np.sqrt(model.variances[level]), abs(way) / 3) + 1e-300
    counts = np.histogram((values - model.means[level]) * np.sign(way), width * np.arange(-0.5, 4))[0]
    return bool(counts[0] - counts.min() > 3 * np.sqrt(counts[0] + counts.min()))


def _beat_one_level(values: Floats, model: Model, levels: list[int], floor: float, dwell: float) -> bool:
    """Whether the levels with white noise explain these samples better than one level with correlated noise does.

    Thinning whitens filtered noise, and so lets levels show whose shortest mean `dwell` outlasts the filter.
    """
    start = Model(model.means[levels], model.variances[levels], geometric([5] * len(levels)))
    for thinning in _THINNINGS:
        thinned = Signals.of(values[::thinning]).excerpt(_SAMPLES)
        if (size := len(thinned.values)) > 2 * _LAGS and thinning <= max(dwell, 1):
            gain = learn(thinned, start, floor, _ITERATIONS).log_likelihood - _autoregression(thinned.values, floor)
            if gain > len(levels) * np.log(size):
                return True
    return False


def _autoregression(values: Floats, floor: float) -> float:
    """The log-likelihood of Gaussian noise in which each sample depends on the last few."""
    windows = np.lib.stride_tricks.sliding_window_view(values - values.mean(), _LAGS + 1)
    errors = windows[:, -1] - windows[:, :-1] @ np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]
    return float(-len(values) / 2 * (np.log(2 * np.pi * max(np.mean(errors**2), floor)) + 1))

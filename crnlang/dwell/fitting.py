"""From signals to a profile: levels, then chains, then histograms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from crnlang.arguments import require_choice, require_count, require_positive
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError, check_limit, counted, warn
from crnlang.dwell.baseline import CHOICES
from crnlang.dwell.clocks import FAINT
from crnlang.dwell.em import ITERATIONS, learn, learn_histograms
from crnlang.dwell.hum import Hum, hum_in, is_quiet
from crnlang.dwell.levels import Levels, frozen_levels, likeliest_model, search
from crnlang.dwell.lines import find_hum
from crnlang.dwell.mixtures import variance_floor
from crnlang.dwell.model import Model, checked_emissions
from crnlang.dwell.profile import Profile, Training
from crnlang.dwell.signals import Signals, SignalsLike, samples
from crnlang.dwell.starts import chain_model
from crnlang.dwell.topology import MAX_STATES, Durations, Topology
from crnlang.dwell.trials import Gaussians

METHODS = ("classical", "bw3")
MAX_LEVELS = 64

Emissions = Sequence[tuple[float, float]]

_HISTOGRAM_SAMPLES = 200_000
_HISTOGRAM_ITERATIONS = 24
_MANY_OUTLIERS = 0.05
_FREE_BINS = 25  # about how many free parameters a smoothed histogram has


def fit(
    signals: SignalsLike,
    levels: int,
    chain: int = 3,
    mixture: int | None = None,
    emissions: Emissions | None = None,
    *,
    means: Sequence[float] | None = None,
    method: str = "classical",
    hum: str = "auto",
    baseline: str = "auto",
    rate: float | None = None,
    max_duration: int | None = None,
    tail: bool = True,
    iterations: int | None = None,
    until: float | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Profile:
    """Learns a profile: the signals' levels, how long they dwell at each, and which level comes next.

    `signals` is an array, or a list of them for separate recordings. Each level's dwell times are learned as `mixture`
    chains of up to `chain` geometric stages, and then as a histogram of up to `max_duration` bins. Without a `tail`, no
    dwell is longer than that. By default a level gets one chain, or two if it has both brief and lasting dwells.

    `means` are where the levels start, while `emissions` freezes each level's mean and variance. `hum` is `auto`,
    `remove` or `keep`, and `baseline` is `auto` or `steady`. `rate` is in samples a second. The `method` is
    `classical`, which `iterations` limits, or the network `bw3`, which `until` limits. `progress` is told each stage.
    """
    require_choice("method", method, METHODS)
    if (iterations if method == "bw3" else until) is not None:
        raise CrnError("`iterations` is for the classical method, and `until` for bw3")
    iterations = ITERATIONS if iterations is None else iterations
    require_count("iterations", iterations, 0)
    if max_duration is not None:
        require_count("max_duration", max_duration, 2)
        check_limit(max_duration * levels, MAX_STATES, "bins in the dwell histograms")
    elif not tail:
        raise CrnError("without a tail, the longest dwell must be given", hint="add --max-duration")
    if rate is not None:
        require_positive("rate", rate)
    progress("finding levels")
    first, removed, floor = _prepare(Signals.of(signals), levels, chain, mixture, emissions, means, hum, baseline)
    signals = first.signals
    progress("learning chains")
    start = chain_model(signals, first.model, chain, mixture)
    if method == "bw3":
        from crnlang.dwell.chemistry import learn_by_network

        learned = learn_by_network(signals, start, until)
    else:
        learned = learn(signals, start, None, iterations)
        # Chains that explain the signal worse than the first model did would bend the levels to make up for it.
        if not first.frozen and learned.log_likelihood > first.log_likelihood:
            learned = learn(signals, learned.model, floor, iterations, first.shared)
    model = learned.model.in_order()
    progress("learning histograms")
    durations = histograms(model.topology, max_duration, tail)
    durations = learn_histograms(signals.excerpt(_HISTOGRAM_SAMPLES), model, durations, _HISTOGRAM_ITERATIONS)
    explicit = replace(model, topology=durations.topology())
    # Akaike's criterion chooses between histograms and chains, unless a geometric model was asked for.
    gain = explicit.log_likelihood(signals) - learned.log_likelihood
    prefers_histograms = chain * (mixture or 1) > 1 and gain > _FREE_BINS * levels
    training = Training(
        method,
        len(signals.values),
        float(np.std(removed.values)),
        int(np.sum(model.regularity(signals) < 0.5)),
        *learned[1:],
        removed.frequency,
        float(np.sqrt(np.mean(np.square(first.baseline.values)))),
        first.shown,
        removed.clock_frequency,
    )
    return Profile(model, durations, bool(prefers_histograms), training, rate or signals.rate, signals.unit)


def starting_point(
    signals: SignalsLike,
    levels: int,
    chain: int = 3,
    mixture: int | None = None,
    emissions: Emissions | None = None,
    *,
    means: Sequence[float] | None = None,
    hum: str = "auto",
    baseline: str = "auto",
) -> tuple[Signals, Model]:
    """What `fit` gives to its method: the cleaned signals, and the chains before they are learned."""
    first = _prepare(Signals.of(signals), levels, chain, mixture, emissions, means, hum, baseline)[0]
    return first.signals, chain_model(first.signals, first.model, chain, mixture)


def histograms(topology: Topology, max_duration: int | None = None, tail: bool = True) -> Durations:
    """The dwell times of any topology as histograms. By default each ends where under 0.1% of dwells are longer."""
    # Up to 256 states, Viterbi needs one byte for each at each sample.
    limit = max_duration or int(np.clip(256 // topology.n_levels, 16, 100))
    bins, tails = [], []
    for level, mean in enumerate(topology.mean_dwells()):
        reaching = topology.survival(level, range(1, limit + 2))
        longest = max_duration or int(np.clip(np.sum(reaching > 1e-3) + 1, 8, limit))
        histogram = np.abs(np.diff(reaching[: longest + 1]))
        histogram[-1] += tail * reaching[longest]
        # Chains rule out the shortest dwells. A trace of each lets EM find them if they are there.
        bins.append(histogram + 0.01 / mean / np.arange(1, longest + 1))
        tails.append(tail * (1 - 1 / np.clip(1 + topology.mean_excess(level, longest), 2, 1e12)))
    return Durations.of(bins, topology.jumps(), tails)


def _prepare(
    given: Signals,
    levels: int,
    chain: int,
    mixture: int | None,
    emissions: Emissions | None,
    means: Sequence[float] | None,
    hum: str,
    baseline: str,
) -> tuple[Levels, Hum, float]:
    """The levels of the signals once their hum is removed, that hum, and the variance floor."""
    require_count("levels", levels, 2)
    require_count("chain", chain)
    require_count("mixture", 1 if mixture is None else mixture)
    require_choice("treatment of the baseline", baseline, CHOICES)
    check_limit(levels, MAX_LEVELS, "levels")
    check_limit(levels * chain * (mixture or 1), MAX_STATES, "hidden states (levels times chain times mixture)")
    if len(given.values) < 5 * levels:
        raise CrnError(f"{counted(len(given.values), 'sample')} cannot show {levels} levels: give {5 * levels} or more")
    floor = variance_floor(given.values, levels if emissions is None else 1)
    frozen, start = _checked_gaussians(levels, emissions, means)

    def levels_of(signals: Signals, start: Floats | None) -> Levels:
        drifts = baseline == "auto"
        return frozen_levels(signals, frozen, drifts) if frozen else search(signals, levels, floor, start, drifts)

    # Without strong lines, the levels come first: they will probably stand, and they show whether to look further.
    first = levels_of(given, start) if hum == "auto" and find_hum(given).var() < FAINT * given.values.var() else None
    removed = Hum()
    if not (first and is_quiet(first.signals, first.model)):
        removed = hum_in(given, hum, lambda signals: likeliest_model(signals, levels, floor, frozen))
    if removed.frequency or not first:
        # Levels that showed through the hum need no second search.
        start = first.model.means if first and first.shared and first.shown == levels else start
        first = levels_of(given.minus(removed.values), start)
    first.model.warn_if_far(first.signals)
    first.baseline.warn_if_fast(first.model, first.shown)
    if first.shown < levels:
        found = f"the signal shows only {counted(first.shown, 'level')}, fewer than the {levels} that were asked for"
        hint = f"try --levels {first.shown}" if first.shown > 1 else "check the column, and look at the decoded trace"
        warn(f"{found}: any others cannot be told from its noise", hint=hint, stacklevel=3)
    if (outliers := np.mean(first.model.regularity(first.signals) < 0.5)) > _MANY_OUTLIERS:
        found = f"{outliers:.0%} of the samples fit none of the {levels} levels"
        warn(found, hint="unless they are artefacts or filtered edges, ask for more levels", stacklevel=3)
    return first, removed, floor


def _checked_gaussians(
    levels: int, emissions: Emissions | None, means: Sequence[float] | None
) -> tuple[Gaussians | None, Floats | None]:
    """The frozen Gaussians and the means to start from, of which at most one is given."""
    if emissions is not None and means is not None:
        raise CrnError("give `means` to start from or `emissions` to freeze, not both")
    if emissions is not None:
        if np.shape(emissions)[1:] != (2,):
            raise CrnError("emissions must be a list of (mean, variance) pairs")
        centres, variances = np.transpose(emissions)
        return checked_emissions(centres, variances, levels), None
    if means is None:
        return None, None
    start = np.unique(samples(means, "`means`"))
    if not len(start) == len(means) == levels:
        raise CrnError(f"{levels} levels need {levels} different means to start from")
    return None, start

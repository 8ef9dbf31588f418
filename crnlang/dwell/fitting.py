"""From signals to a profile: levels, then chains, then histograms."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from crnlang.arguments import require_choice, require_count
from crnlang.diagnostics import CrnError, check_limit, counted
from crnlang.dwell.em import ITERATIONS, Learned, learn, learn_histograms
from crnlang.dwell.glitches import without_glitches
from crnlang.dwell.hum import without_hum
from crnlang.dwell.levels import level_model, variance_floor
from crnlang.dwell.model import Model, checked_emissions
from crnlang.dwell.profile import Profile, Training
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.dwell.starts import chain_model
from crnlang.dwell.topology import MAX_STATES, Durations, Topology

METHODS = ("classical", "bw3")
MAX_LEVELS = 64

Emissions = Sequence[tuple[float, float]]

_HISTOGRAM_SAMPLES = 200_000
_HISTOGRAM_ITERATIONS = 24
_FREE_BINS = 25  # about what smoothing leaves of each histogram


def fit(
    signals: SignalsLike,
    levels: int,
    chain: int = 3,
    mixture: int = 1,
    emissions: Emissions | None = None,
    *,
    method: str = "classical",
    hum: str = "auto",
    max_duration: int | None = None,
    tail: bool = True,
    iterations: int | None = None,
    until: float | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Profile:
    """Learns `mixture` chains of up to `chain` stages for each level, and the histograms that decode with them.

    `emissions` freezes each level's mean and variance. `iterations` limits EM on the chains, and `until` the network.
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
    progress("finding levels")
    raw = Signals.of(signals)
    given = without_glitches(raw)
    signals, first, floor = _prepare(given, levels, chain, mixture, emissions, hum)
    progress("learning chains")
    start = chain_model(signals, first.model, chain, mixture)
    if method == "bw3":
        from crnlang.dwell.chemistry import learn_by_network

        learned = learn_by_network(signals, start, until)
    else:
        learned = learn(signals, start, None, iterations)
        # Chains that explain the signal worse than the first model did would bend the levels to make up for it.
        if emissions is None and learned.log_likelihood > first.log_likelihood:
            learned = learn(signals, learned.model, floor, iterations)
    model = _in_order(learned.model)
    progress("learning histograms")
    durations = histograms(model.topology, max_duration, tail)
    durations = learn_histograms(signals.excerpt(_HISTOGRAM_SAMPLES), model, durations, _HISTOGRAM_ITERATIONS)
    explicit = Model(model.means, model.variances, durations.topology())
    # Histograms must pay for their bins, as in Akaike's criterion. Whoever asks for a geometric model gets one.
    gain = explicit.log_likelihood(signals) - learned.log_likelihood
    prefers_histograms = chain * mixture > 1 and gain > _FREE_BINS * levels
    removed, glitches = float(np.std(given.values - signals.values)), int(np.sum(raw.values != given.values))
    return Profile(
        model,
        durations,
        bool(prefers_histograms),
        Training(method, len(signals.values), removed, glitches, *learned[1:]),
    )


def starting_point(
    signals: SignalsLike,
    levels: int,
    chain: int = 3,
    mixture: int = 1,
    emissions: Emissions | None = None,
    *,
    hum: str = "auto",
) -> tuple[Signals, Model]:
    """What `fit` gives to its method: the cleaned signals, and the chains before they are learned."""
    signals, first, _ = _prepare(without_glitches(Signals.of(signals)), levels, chain, mixture, emissions, hum)
    return signals, chain_model(signals, first.model, chain, mixture)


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
    given: Signals, levels: int, chain: int, mixture: int, emissions: Emissions | None, hum: str
) -> tuple[Signals, Learned, float]:
    """The signals without hum, a first model of their levels, and the variance floor."""
    require_count("levels", levels, 2)
    require_count("chain", chain)
    require_count("mixture", mixture)
    check_limit(levels, MAX_LEVELS, "levels")
    check_limit(levels * chain * mixture, MAX_STATES, "hidden states (levels times chain times mixture)")
    if len(given.values) < 5 * levels:
        raise CrnError(f"{counted(len(given.values), 'sample')} cannot show {levels} levels: give {5 * levels} or more")
    floor = variance_floor(given.values, levels if emissions is None else 1)
    if emissions is not None and np.shape(emissions)[1:] != (2,):
        raise CrnError("emissions must be a list of (mean, variance) pairs")
    frozen = None
    if emissions is not None:
        means, variances = np.transpose(emissions)
        frozen = checked_emissions(means, variances, levels)
    first = level_model(given, levels, floor, frozen)

    def explain(cleaned: Signals) -> Model:
        return (first if cleaned is given else level_model(cleaned, levels, floor, frozen)).model

    signals = without_hum(given, hum, explain)
    first = first if signals is given else level_model(signals, levels, floor, frozen)
    first.model.warn_if_far(signals)
    return signals, first, floor


def _in_order(model: Model) -> Model:
    order = np.argsort(model.means, kind="stable")
    levels = np.argsort(order).astype(np.uint32)[model.topology.levels]
    return Model(model.means[order], model.variances[order], Topology(levels, model.topology.chain))

"""Learning dwell times with the Baum-Welch network. This supplies data; the reactions are all in the `.crn` files."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crnlang.arguments import require_positive
from crnlang.arrays import Floats
from crnlang.compiler import compile_file, sources
from crnlang.dwell.em import Learned
from crnlang.dwell.model import Model
from crnlang.dwell.signals import Signals, SignalsLike
from crnlang.hmm.chain import LEAST_OVERLAP
from crnlang.hmm.convergence import Monitor, trajectory
from crnlang.hmm.networks import by_sequence, sequence_values, started_at_e_step
from crnlang.ir import Network


def network(signals: SignalsLike, start: Model) -> Network:
    """The leaderless network that learns the transitions of `start`, with its emissions frozen."""
    signals, topology = Signals.of(signals), start.topology
    evidence, lengths = start.evidence(signals)[0], np.diff(signals.bounds)
    chain = topology.chain
    states, levels = topology.names, [f"L{level}" for level in range(topology.n_levels)]
    values = {
        "Hidden": states,
        "Symbol": levels,
        "Move": [(states[source], states[target]) for source, target in zip(chain.sources, chain.targets)],
        "Emit": [(state, levels[level]) for state, level in zip(states, topology.levels)],
        **sequence_values(lengths),
        "E": by_sequence(evidence.table, lengths),
        "pi": chain.pi,
        "theta": topology.matrix(),
    }
    return started_at_e_step(compile_file(sources.bundled_networks()["dwell"], values), chain, evidence)


def learn_by_network(signals: SignalsLike, start: Model, until: float | None = None) -> Learned:
    """Runs the network to the time `until` or, without one, until it has converged or stalled."""
    if until is not None:
        require_positive("until", until)
    signals = Signals.of(signals)
    compiled = network(signals, start)

    def model(theta: Floats) -> Model:
        return replace(start, topology=start.topology.reweighted(theta))

    def step(theta: Floats) -> tuple[float, Floats]:
        found = model(theta).expectations(signals)
        monitor.is_out_of_range = found.overlap < LEAST_OVERLAP
        return found.log_likelihood, model(theta).topology.reweighted(found.moves).chain.probabilities

    monitor = Monitor(step)
    states = trajectory(compiled, np.r_[compiled.families["theta"].slots], until)
    monitor.follow(((t, model(theta).topology.chain.probabilities) for t, theta in states), until is not None)
    return Learned(model(monitor.parameters[-1]), monitor.log_likelihoods[-1], monitor.status, monitor.residuals[-1])

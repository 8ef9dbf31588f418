"""The paper's three ways to run the network. Each gives the parameters as the network's own species hold them."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from crnlang.hmm.chemistry import Vessel
from crnlang.hmm.convergence import States, checks
from crnlang.hmm.design import SUBNETWORKS
from crnlang.ir import Ints, Network
from crnlang.simulation.equilibrium import Equilibrium

# What goes to equilibrium together. Within BW1's stages the positions follow one another, in the paper's order.
STAGES = {
    "bw1": [[name] for name in SUBNETWORKS],
    "bw2": [["forward", "backward", "gamma", "xi"], ["theta", "psi", "pi"]],
}


def parameter_slots(network: Network, prime: str = "") -> Ints:
    """The species that hold pi, theta and psi, in the order of `HMM.parameters`."""
    return np.r_[tuple(network.families[name + prime].slots for name in ("pi", "theta", "psi"))]


def stage_of(network: Network, subnetworks: list[str]) -> Equilibrium:
    """What settles these subnetworks. A network that does not learn pi has none of that name."""
    return Equilibrium(network.only(set(subnetworks) & set(network.subnetworks)))


def rounds(network: Network, method: str, limit: int) -> States:
    """BW1 or BW2 on a primed network: each stage settles with the rest held, then the primed species are copied."""
    stages = [stage_of(network, subnetworks) for subnetworks in STAGES[method]]
    held, learned = parameter_slots(network), parameter_slots(network, "'")
    x = network.x0.copy()
    yield 0, x[held]
    for iteration in range(1, limit + 1):
        for stage in stages:
            stage.settle(x)
        x[held] = x[learned]
        yield iteration, x[held]


def timed_rounds(vessel: Vessel, hold: float, limit: int) -> States:
    """BW1 or BW2 on a network whose own events run the rounds."""
    slots = parameter_slots(vessel.network)
    for iteration in range(limit + 1):
        yield iteration, (vessel.run(hold) if iteration else vessel.state)[slots]


def sampled_trajectory(vessel: Vessel, until: float) -> States:
    """BW3 in single molecules."""
    slots = parameter_slots(vessel.network)
    yield 0.0, vessel.state[slots]
    for before, t in pairwise((0.0, *checks(until))):
        yield t, vessel.run(t - before)[slots]

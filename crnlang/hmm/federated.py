"""BW2 on a Dask cluster.

Each *site* keeps the network of its own sequences. In a round it is told the parameters, settles its inference
subnetworks, and returns only sums. The sums then catalyse the learning subnetworks of one small network here.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from crnlang.arrays import Floats
from crnlang.hmm.convergence import States
from crnlang.hmm.design import Design
from crnlang.hmm.leaders import leaders_of
from crnlang.hmm.model import HMM
from crnlang.hmm.networks import build
from crnlang.hmm.observations import Observations
from crnlang.hmm.schedules import STAGES, parameter_slots, stage_of
from crnlang.ir import Network
from crnlang.simulation.equilibrium import Equilibrium
from crnlang.simulation.parallel import cluster

# The split depends on the data alone, so the sums are added in the same order on every cluster.
_MOST_SITES = 32
_SYMBOLS_PER_SITE = 2000


class _Sums(NamedTuple):
    starts: Floats  # of gamma at the first positions
    moves: Floats  # of xi
    emissions: Floats  # of gamma, for each symbol


@dataclass(frozen=True)
class _Site:
    data: Observations
    network: Network
    inference: Equilibrium
    x: Floats
    sums: _Sums | None = None

    @classmethod
    def of(cls, design: Design, data: Observations, model: HMM) -> _Site:
        network = build(design, data, model)
        return cls(data, network, stage_of(network, STAGES["bw2"][0]), network.x0)

    def after_round(self, parameters: Floats) -> _Site:
        """A new site, so that Dask can repeat the rounds of a lost worker."""
        families, x = self.network.families, self.x.copy()
        x[parameter_slots(self.network)] = parameters
        self.inference.settle(x)
        gamma = x[families["gamma"].slots].reshape(len(self.data.codes), -1)
        symbols = families["psi"].size // gamma.shape[1]
        emissions = np.transpose([np.bincount(self.data.codes, column, symbols) for column in gamma.T]).astype(float)
        moves = x[families["xi"].slots].reshape(-1, families["theta"].size).sum(axis=0)
        return replace(self, x=x, sums=_Sums(gamma[self.data.bounds[:-1]].sum(axis=0), moves, emissions))

    def __sizeof__(self) -> int:
        """Tells Dask that a site is costly to move."""
        return 40 * self.network.n_reactions


def federated_rounds(design: Design, data: Observations, model: HMM, limit: int, scheduler: str) -> States:
    """As `schedules.rounds` for BW2."""
    # A stand-in sequence with a position for each symbol of the data, whose gamma and xi will hold the sums.
    present = np.unique(data.codes)
    codes = np.resize(present, max(len(present), min(2, data.lengths.max())))
    centre = build(replace(design, aux="uniform"), Observations(codes, np.array([0, len(codes)])), model)
    rates, start = stage_of(centre, ["theta", "psi"]), stage_of(centre, ["pi"])
    held, learned = parameter_slots(centre), parameter_slots(centre, "'")
    x = centre.x0.copy()
    gamma = x[centre.families["gamma"].slots].reshape(len(codes), -1)
    xi = x[centre.families["xi"].slots].reshape(-1, centre.families["theta"].size)
    gamma[:], xi[:] = 0, 0

    if leaders := leaders_of(design, data, model):
        # Every site has the same leading state. The leading symbol matters only here, and a site may not have seen it.
        design = replace(design, leaders=(leaders[0], None))

    with cluster(scheduler) as client:
        sites = [client.submit(_Site.of, design, part, model, pure=False) for part in _split(data)]
        yield 0, x[held]
        for iteration in range(1, limit + 1):
            sites = client.map(_Site.after_round, sites, parameters=x[held], pure=False)
            parts = client.gather(client.map(attrgetter("sums"), sites, pure=False))
            sums = _Sums(*(np.sum(column, axis=0) for column in zip(*parts)))
            xi[:1], gamma[: len(present)] = sums.moves, sums.emissions[present]
            rates.settle(x)
            gamma[0] = sums.starts
            start.settle(x)
            x[held] = x[learned]
            yield iteration, x[held]


def _split(data: Observations) -> list[Observations]:
    """Whole sequences, in parts of about the same length."""
    parts = min(_MOST_SITES, max(4, len(data.codes) // _SYMBOLS_PER_SITE))
    cuts = np.unique(np.searchsorted(data.bounds, np.linspace(0, len(data.codes), parts + 1)))
    bounds = [data.bounds[first : last + 1] for first, last in pairwise(cuts)]
    return [Observations(data.codes[own[0] : own[-1]], own - own[0]) for own in bounds]

"""The conditions under which a learning network runs: its flaws, and whether its molecules are counted."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crnlang.ir import Floats, Kind, Network
from crnlang.simulation import simulate
from crnlang.transform import perturb


@dataclass(frozen=True)
class Chemistry:
    """`spread` and `leak` are those of `perturb`, and `rtol` and `atol` are the solver's tolerances."""

    spread: float
    leak: float
    volume: float | None  # of a stochastic run
    seed: int
    rtol: float
    atol: float | None

    @property
    def has_flaws(self) -> bool:
        return bool(self.spread or self.leak)

    def flawed(self, network: Network) -> Network:
        """The network with its rate constants spread and its leaks added."""
        # The copy forgets how it was made, or each change of values would perturb and lower it again.
        return replace(perturb(network, self.spread, self.leak, self.seed))


class Vessel:
    """Runs a network in stretches. Each starts at time 0, so events come again, but from where the last one ended."""

    def __init__(self, network: Network, chemistry: Chemistry, report: Callable[[float], None]) -> None:
        """`report` is told the time that all the stretches have taken."""
        self.network, self._chemistry, self._report = chemistry.flawed(network), chemistry, report
        self.state, self._time = network.x0, 0.0
        self._seeds = np.random.default_rng(chemistry.seed)

    def run(self, duration: float, params: Mapping[str, Any] | None = None) -> Floats:
        """The state after one more stretch, with these params."""
        chemistry, families = self._chemistry, self.network.of_kind(Kind.SPECIES)
        starts = {one.name: one.index_set.arrange(self.state[None, one.slots])[0] for one in families if one.size}
        resumed = self.network.with_values({**starts, **(params or {})})
        options: dict[str, Any] = {"rtol": chemistry.rtol, "atol": chemistry.atol}
        if chemistry.volume:
            options = {"stochastic": True, "volume": chemistry.volume, "seed": int(self._seeds.integers(2**32))}
        run = simulate(resumed, times=[duration], progress=lambda t: self._report(self._time + t), **options)
        self.state, self._time = np.maximum(run.states[-1], 0), self._time + duration
        return self.state

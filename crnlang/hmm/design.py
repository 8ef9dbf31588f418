"""The choices that decide which network is built."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from crnlang.arguments import require_choice, require_count, require_positive
from crnlang.diagnostics import CrnError
from crnlang.hmm.model import Symbol

NETWORK_METHODS = ("bw3", "bw2", "bw1", "stream")
WIRINGS = ("paper", "leaderless")
AUXILIARY_STARTS = ("e-step", "uniform")
SUBNETWORKS = ("forward", "backward", "gamma", "xi", "theta", "psi", "pi")

Leaders = tuple[Symbol | None, Symbol | None]


@dataclass(frozen=True)
class Design:
    """The fields are the options of `hmm.network`."""

    method: str
    wiring: str
    aux: str = "e-step"
    learn_pi: bool = False
    primed: bool = False
    leaders: Leaders = (None, None)
    speeds: Mapping[str, float] = field(default_factory=dict)
    pseudocount: float = 0
    hold: float | None = None
    memory: float | None = None
    repeats: int | None = None
    pruned: bool = False  # without the reactions that the data switch off

    def __post_init__(self) -> None:
        require_choice("wiring", self.wiring, WIRINGS)
        require_choice("aux", self.aux, AUXILIARY_STARTS)
        for name, speed in self.speeds.items():
            require_choice("subnetwork", name, SUBNETWORKS)
            if not 0 < speed < math.inf:
                raise CrnError(f"the speed of `{name}` must be positive, not {speed}")
        if self.hold is not None:
            require_positive("hold", self.hold)
            if self.method not in ("stream", "bw1", "bw2"):
                hint = "it is how long a symbol is shown to `stream`, or a round of `bw1` or `bw2` lasts"
                raise CrnError(f"{self.method} has no `hold`", hint=hint)
        if self.method == "stream":
            self._check_stream()
        elif (self.memory, self.repeats) != (None, None):
            raise CrnError(f"`memory` and `repeats` belong to the method `stream`, not to {self.method}")

    def _check_stream(self) -> None:
        if self.memory is not None:
            require_positive("memory", self.memory)
            if self.memory <= 1:
                raise CrnError(f"the memory must be more than 1 symbol, not {self.memory:g}")
        if self.repeats is not None:
            require_count("repeats", self.repeats)
        for is_given, what in (
            (self.wiring == "paper" or self.leaders != (None, None), "leaders: every pair in a group reacts"),
            (self.aux != "e-step", "alpha, beta, gamma or xi to start"),
            (self.primed, "primed species"),
            (self.speeds, "speeds to choose"),
        ):
            if is_given:
                raise CrnError(f"the streaming network has no {what}")

    @property
    def is_primed(self) -> bool:
        """Whether learning writes to primed copies of the parameters, which a round then copies back."""
        return self.primed or self.method in ("bw1", "bw2")

    @property
    def file(self) -> str:
        """The bundled network that holds the reactions."""
        return "stream" if self.method == "stream" else "baum-welch"


def default_wiring(method: str) -> str:
    """The wiring of an exported network, unless another is asked for."""
    return "leaderless" if method == "stream" else "paper"

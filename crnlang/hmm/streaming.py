"""Gives the streaming network its sizes and start values, and shows it the data. Its reactions are in `stream.crn`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from crnlang.hmm import sizes
from crnlang.hmm.chemistry import Chemistry, Vessel
from crnlang.hmm.convergence import States
from crnlang.hmm.design import Design
from crnlang.hmm.model import HMM
from crnlang.hmm.observations import Observations
from crnlang.hmm.schedules import parameter_slots
from crnlang.ir import Network

_HOLD, _STOCHASTIC_HOLD = 100, 20
_FIRST_MEMORY = 40  # short, to leave a poor start quickly
_CUSHION = 0.02  # keeps so short a memory from taking rare parameters to 0, from where they hardly return
_LAST_MEMORY = 0.1  # of all the symbols shown: long, to average the noise away
_ENOUGH_SYMBOLS, _MOST_REPEATS = 40_000, 400
_ENOUGH_MEMORIES = 20  # to be shown, where the memory is fixed
_LONGEST_STRETCH, _LEAST_STRETCHES = 500, 100


class Showing(NamedTuple):
    """How the data are shown. The fields are params of the network."""

    hold: float
    repeats: int
    memory: float
    fading: float = 0
    cushion: float = 0

    @classmethod
    def of(cls, design: Design, length: int, volume: float | None = None) -> Showing:
        """The design's choices, with defaults that suit data of this length and a stochastic run's `volume`."""
        hold, memory = design.hold or (_STOCHASTIC_HOLD if volume else _HOLD), design.memory
        if volume and not memory:
            # Each symbol redraws the statistics from N molecules. Past this memory, that noise outweighs the data's.
            memory = max(2, math.sqrt(volume))
        if memory:
            return cls(hold, design.repeats or math.ceil(_ENOUGH_MEMORIES * memory / length), memory)
        repeats = design.repeats or min(math.ceil(_ENOUGH_SYMBOLS / length), _MOST_REPEATS)
        growth = max(1, (_LAST_MEMORY * repeats * length - 1) / (_FIRST_MEMORY - 1))
        return cls(hold, repeats, _FIRST_MEMORY, math.log(growth) / (repeats * length), _CUSHION)

    def describe(self, length: int) -> str:
        """The showing in words, for data of this length."""
        last = 1 + (self.memory - 1) * math.exp(self.fading * self.repeats * length)
        memory = f"that grows from {self.memory:,.0f} to {last:,.0f}" if self.fading else f"of {self.memory:,.0f}"
        times = "once" if self.repeats == 1 else f"{self.repeats:,} times"
        return f"the data are shown {times}, each symbol for {self.hold:g}, to a memory {memory} symbols"

    def duration(self, length: int) -> float:
        """The time that the whole stream takes. Theta and psi need one more hold to read what the last symbol left."""
        return (self.repeats * length + 1) * self.hold


def tolerances(design: Design) -> tuple[float, float]:
    """The solver's rtol and atol. A hold ends near an equilibrium, so the longer it is, the more errors die away."""
    rtol = float(np.clip(1e-6 * (design.hold or _HOLD) ** 2, 1e-6, 1e-2))
    return rtol, rtol / 10


def network(design: Design, data: Observations, model: HMM) -> Network:
    """The streaming network, with an event that shows it each position of the data."""
    symbols = [str(symbol) for symbol in model.symbols]
    inputs = {"L": len(data.codes), "data": np.array(symbols)[data.codes]}
    inputs["opens"] = _opens(data, np.arange(len(data.codes)))
    return _compiled(design, data, model, symbols, inputs | Showing.of(design, len(data.codes))._asdict())


def _opens(data: Observations, positions: Any) -> Any:
    return (data.bounds[np.searchsorted(data.bounds, positions)] == positions).astype(float)


def _compiled(
    design: Design, data: Observations, model: HMM, symbols: Sequence[Any], values: dict[str, Any]
) -> Network:
    hidden, length, count = [str(state) for state in model.hidden], len(data.codes), len(data.lengths)
    values |= {"Hidden": hidden, "Symbol": symbols, "pi0": model.pi, "theta0": model.theta, "psi0": model.psi}
    for name, mask, columns in zip(("Move", "Emit"), sizes.allowed(design, model), (hidden, symbols)):
        if not mask.all():
            values[name] = [(hidden[i], columns[j]) for i, j in np.argwhere(mask).tolist()]
    if design.learn_pi:
        values |= {"learn_pi": True, "mean_length": length / count}
    if prior := float(design.pseudocount):
        values |= {"pseudocount": prior, "prior_theta": prior / max(1, length - count), "prior_psi": prior / length}
        values |= {"prior_pi": prior / count} if design.learn_pi else {}
    return sizes.compiled(design, data, model, values)


def states(
    design: Design,
    data: Observations,
    model: HMM,
    chemistry: Chemistry,
    until: float | None,
    report: Callable[[float], None],
) -> States:
    """The parameters along the stream. The network holds one stretch of it at a time, so its size is bounded."""
    length = len(data.codes)
    showing = Showing.of(design, length, chemistry.volume)
    shown, hold = showing.repeats * length, showing.hold
    stretch = min(_LONGEST_STRETCH, math.ceil(shown / _LEAST_STRETCHES))
    # Symbols that are numbers do not shape the network, so a stretch can be replaced without compiling. -1 shows none.
    inputs = {**showing._asdict(), "repeats": 1, "L": stretch, "data": -1, "opens": 0}
    vessel = Vessel(_compiled(design, data, model, range(len(model.symbols)), inputs), chemistry, report)
    slots, end = parameter_slots(vessel.network), min(until or math.inf, showing.duration(length))
    yield 0.0, vessel.state[slots]
    for first in range(0, shown + 1, stretch):
        if first * hold >= end:
            return
        numbers = np.arange(first, first + stretch)
        codes = np.where(numbers < shown, data.codes[numbers % length].astype(int), -1)
        params = {"data": codes, "opens": _opens(data, numbers % length) * (numbers < shown)}
        time = min((first + stretch) * hold, end)
        yield time, vessel.run(stretch * hold if time < end else end - first * hold, params)[slots]

"""Notices a run that switches so often that it cannot end."""

from __future__ import annotations

from crnlang.diagnostics import CrnError
from crnlang.ir import Floats, Network
from crnlang.numeric.agenda import MAX_FIRINGS
from crnlang.numeric.formulas import Formulas
from crnlang.numeric.tape import WIDTH

_SWITCHES_PER_LOOK = 5000


class Pace:
    def __init__(self, network: Network, formulas: Formulas, w: Floats) -> None:
        self._network, self._formulas, self._w = network, formulas, w
        self.switches, self._looked_at = 0, 0.0

    def count(self, t: float, until: float, instruction: int | None) -> None:
        """Counts a change of this instruction of the watch, or else a stop for an event."""
        self.switches += 1
        if self.switches % _SWITCHES_PER_LOOK:
            return
        passed, self._looked_at = t - self._looked_at, t
        if passed * MAX_FIRINGS >= _SWITCHES_PER_LOOK * (until - t):
            return
        formulas, network = self._formulas, self._network
        if instruction is None:
            raise CrnError(f"events follow each other without end at t = {t:g}", network.name)
        cell = int(formulas.watch.tape[instruction * WIDTH + 1])
        message = f"`{formulas.describe(cell, network, self._w)}` switches back and forth without end at t = {t:g}"
        hint = "if each side drives the state back to the other, write a steep smooth law, such as `x / (1e-9 + x)`"
        raise formulas.error_at(cell, message, hint)

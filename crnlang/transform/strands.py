"""The domains of every strand and complex in a circuit, and the laboratory's units.

A signal is a history domain, which tells where it came from, and then the toehold `a`, the identity `b` and the
toehold `c` of its species. Every complex is some top strands side by side on one bottom strand.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crnlang.arguments import require_positive
from crnlang.transform.circuit import Circuit

TOEHOLD_LENGTH, LONG_LENGTH = 6, 15
LAB_FUEL, LAB_RATE = 1e-5, 1e6  # M, and /M/s

_BUFFER_TOEHOLD = "s"

Domains = tuple[str, ...]


class Strand(NamedTuple):
    """From 5' to 3': the domains before those that are paired, those, and the domains after them."""

    before: Domains = ()
    paired: Domains = ()
    after: Domains = ()

    @property
    def domains(self) -> Domains:
        return self.before + self.paired + self.after


class Complex(NamedTuple):
    """Top strands, and among them the name of the one toehold that is open on the bottom strand. Or a lone strand."""

    parts: tuple[Strand | str, ...]

    @property
    def tops(self) -> list[Strand]:
        return [part for part in self.parts if isinstance(part, Strand)]

    @property
    def toehold(self) -> str | None:
        return next((part for part in self.parts if isinstance(part, str)), None)

    @property
    def bottom(self) -> Domains:
        """The domains that the bottom strand is the complement of."""
        return tuple(one for part in self.parts for one in (part.paired if isinstance(part, Strand) else (part,)))

    @property
    def kernel(self) -> str:
        strands = [[*top.before, *(f"{one}(" for one in top.paired), *top.after] for top in self.tops]
        bottom = [")" * len(part.paired) if isinstance(part, Strand) else [f"{part}*"] for part in self.parts[::-1]]
        return " + ".join(filter(None, map(" ".join, [*strands, [one for part in bottom for one in part]])))


def length(domain: str) -> int:
    return TOEHOLD_LENGTH if domain[0] in ("a", "c", _BUFFER_TOEHOLD) else LONG_LENGTH


def complexes(circuit: Circuit, names: Sequence[object]) -> dict[int, Complex]:
    """The structure of each species that is DNA, by its slot. A signal has the history of one added by hand."""

    def lone(*domains: str) -> Complex:
        return Complex((Strand(domains),))

    def identity(slot: int) -> Domains:
        return f"a_{names[slot]}", f"b_{names[slot]}", f"c_{names[slot]}"

    def signal(slot: int) -> Complex:
        return lone(f"h_{names[slot]}", *identity(slot))

    def exchange(slot: int, toehold: str, *rest: Strand) -> tuple[Complex, Complex, Complex]:
        """A gate that binds this signal reversibly, the gate with it bound, and the strand that is let go."""
        a, b, c = identity(slot)
        bound = Strand((f"h_{names[slot]}",), (a, b, c))
        return Complex((a, Strand((), (b, c, toehold)), *rest)), Complex((bound, toehold, *rest)), lone(b, c, toehold)

    found = {slot: signal(slot) for slot in [*circuit.is_signal.nonzero()[0].tolist(), *circuit.source.values()]}
    for r, (reactants, products, _) in enumerate(circuit.reactions):
        a, b, c = identity(reactants[-1] if reactants else circuit.source[r])
        heads = [(f"d{r + 1}_{place}", identity(slot)[0]) for place, slot in enumerate(products, 1)]
        # With no products, a tail of its own still tells the gate from others of the same reactants.
        output = Strand((), (b, c), sum(heads, ()) or (f"d{r + 1}_1",))
        found[circuit.output[r]] = lone(*output.domains)
        if len(reactants) == 2:
            slots = circuit.gate[r], circuit.bound[r], circuit.back[reactants]
            found.update(zip(slots, exchange(reactants[0], a, output)))
        else:
            found[circuit.gate[r]] = Complex((a, output))
        if products:
            waiting = (Strand((), head, identity(slot)[1:]) for head, slot in zip(heads, products))
            found[circuit.translator[r]] = Complex((c, *waiting))
    for slot, buffer in circuit.buffer.items():
        found.update(zip((buffer, circuit.buffered[slot], circuit.buffer_back[slot]), exchange(slot, _BUFFER_TOEHOLD)))
    return found


@dataclass(frozen=True)
class LabUnits:
    """What one of the network's units is in the laboratory."""

    molar: float
    seconds: float

    @classmethod
    def of(cls, circuit: Circuit, lab_fuel: float, lab_rate: float) -> LabUnits:
        """With fuels at `lab_fuel` in M, and the fastest displacement at `lab_rate` in /M/s."""
        require_positive("lab_fuel", lab_fuel)
        require_positive("lab_rate", lab_rate)
        molar = lab_fuel / circuit.level
        return cls(molar, circuit.fastest / (lab_rate * molar))

    def constant(self, k: float) -> float:
        """A displacement's rate constant, in /M/s."""
        return k / (self.molar * self.seconds)

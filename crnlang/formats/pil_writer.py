"""PIL in kernel notation, as peppercorn reads it: the domains, complexes and rate constants of a DNA network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from crnlang.diagnostics import CrnError
from crnlang.formats.identifiers import Identifiers
from crnlang.formats.infix import Infix
from crnlang.ir import Kind, Network
from crnlang.ir.events import listed
from crnlang.transform.circuit import Circuit, Reaction
from crnlang.transform.dna import implementation
from crnlang.transform.strands import LAB_FUEL, LAB_RATE, LabUnits, complexes, length

_HEADER = """\
# {name} as DNA strand displacement, by the scheme of Soloveichik, Seelig and Winfree (2010).
# One unit of the formal network is {molar:.6g} M, and one unit of its time is {seconds:.6g} s.
# Signals are added at {gain:.6g} times their values, and gates take up the excess at once.
#
# Every fuel has the same concentration, so each rate constant is realised by the strength of one toehold.
# A full toehold gives {lab_rate:.6g} /M/s. Where less is asked for, shorten or mismatch it on that complex alone.
# A signal's name stands for its strands of any history, and inert waste is left out of the reactions.
# Enumerate with remote toeholds rejected: peppercorn --reject-remote -c
"""


def pil(network: Network, lab_fuel: float = LAB_FUEL, lab_rate: float = LAB_RATE) -> Iterator[str]:
    """`lab_fuel` is every fuel's concentration in M, and `lab_rate` the fastest displacement in /M/s."""
    found = implementation(network)
    if found is None:
        raise CrnError("a .pil file holds a network of DNA", network.name, "use --dna, or `make_dna` in Python")
    if found.network is not network:
        message = "a .pil file holds the design, and cannot say what was done to the network after `make_dna`"
        raise CrnError(message, network.name, "write another format")
    units = LabUnits.of(found.circuit, lab_fuel, lab_rate)
    header = _HEADER.format(name=_one_line(network.name), gain=found.circuit.gain, lab_rate=lab_rate, **vars(units))
    return _Writer(network, found.circuit, units).document(header)


def _one_line(text: str) -> str:
    return " ".join(text.split())


class _Writer:
    def __init__(self, network: Network, circuit: Circuit, units: LabUnits) -> None:
        self.network, self.circuit, self.units = network, circuit, units
        identifiers = Identifiers(network)
        self.tables = identifiers.tables
        names = self.tables[Kind.SPECIES]
        # PIL's parser would read `strand1 = ...` as the keyword `strand` and the name `1`.
        names[:] = [identifiers.new(f"x{name}") if name.startswith("strand") else name for name in names]
        self.names = names.tolist()
        self.complexes = complexes(circuit, self.names)
        self.declared: set[int] = set()

    def document(self, header: str) -> Iterator[str]:
        circuit = self.circuit
        yield header
        yield from self._additions()
        yield "\n# Domains\n"
        domains = dict.fromkeys(one for each in self.complexes.values() for top in each.tops for one in top.domains)
        yield "".join(f"length {domain} = {length(domain)}\n" for domain in domains)
        yield "\n# Signals\n"
        yield "".join(map(self._complex, circuit.is_signal.nonzero()[0].tolist()))
        for r, reaction in enumerate(circuit.reactions):
            yield self._section(f"r{r + 1}: {circuit.describe(r)} [k = {reaction.k:.6g}]", circuit.steps(r))
        for slot in circuit.buffer:
            yield self._section(f"The buffer of {circuit.names[slot]}", circuit.buffer_steps(slot))

    def _additions(self) -> Iterator[str]:
        if self.network.events:
            yield "\n# Timed inputs, in the formal network's units. A strand is added, or held if it is @constant.\n"
        for event in listed(self.network.events, Infix(self.tables).texts):
            timing = " ".join(f"{word} {text}" for word, text in (event.trigger | event.options).items())
            yield f"# {timing}: {'; '.join(f'{target} = {value}' for target, value in event.assignments)}\n"

    def _section(self, title: str, steps: Iterable[Reaction]) -> str:
        steps = list(steps)
        slots = dict.fromkeys(slot for step in steps for slot in step.reactants + step.products)
        declarations = [self._complex(slot) for slot in slots if slot not in self.declared]
        return "".join([f"\n# {_one_line(title)}\n", *declarations, *map(self._step, steps)])

    def _complex(self, slot: int) -> str:
        self.declared.add(slot)
        name, value = self.names[slot], self.network.x0[slot]
        start = f" @{'constant' if self.network.constant[slot] else 'initial'} {value * self.units.molar:.12g} M"
        # Peppercorn leaves out a complex that starts at 0, but a signal may be an input.
        if slot < len(self.circuit.names) and not (value or self.network.constant[slot]):
            start = ""
        return f"{name} = {self.complexes[slot].kernel}{start}\nmacrostate {name} = [{name}]\n"

    def _step(self, step: Reaction) -> str:
        left, right = (" + ".join(self.names[slot] for slot in side) for side in step[:2])
        toehold, share = self.complexes[step.reactants[1]].toehold, step.k / self.circuit.fastest
        strength = "full strength" if share == 1 else f"{share:.3g} of full strength"
        constant = self.units.constant(step.k)
        return f"reaction [condensed = {constant:.12g} /M/s] {left} -> {right}  # toehold {toehold}* at {strength}\n"

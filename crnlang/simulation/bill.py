"""What a network of DNA would cost in a laboratory, and how well it would follow the formal network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crnlang.arguments import require_positive
from crnlang.diagnostics import CrnError, counted
from crnlang.ir import Kind, Network
from crnlang.simulation.solve import simulate
from crnlang.transform.dna import Implementation, implementation
from crnlang.transform.strands import LAB_FUEL, LAB_RATE, LabUnits, complexes, length

_LOW = 0.1  # a fuel runs low when this share of it is gone
_POINTS = 200
_RTOL = 1e-8
_ATOL = 1e-13  # of the largest start value; following signals further down is slow once their fuel is gone
_WITHOUT_TOEHOLD = 1.0  # about how fast a strand displaces with no toehold at all, in /M/s
_HOURS_A_YEAR = 24 * 365.25


@dataclass(frozen=True)
class Trial:
    """A run of the DNA beside one of the formal network."""

    until: float
    fuel_used: float  # the share that is gone, of the fuel that is used most
    first_low: str  # the first fuel to lose a tenth, or else the one that is used most
    low_at: float | None  # when it has lost a tenth
    error: float  # the largest difference in a species of the formal network
    worst: str  # that species


@dataclass(frozen=True)
class Bill:
    """What a DNA circuit would take in the laboratory, as `dna_bill` finds it. Printing it gives a summary."""

    strands: int  # distinct ones, to be synthesised
    gates: int  # complexes, to be annealed
    nucleotides: int  # in those strands
    held: int  # inputs whose concentrations the surroundings must hold and switch
    fuel: float  # over the largest start value
    lab_fuel: float  # M
    lab_rate: float  # /M/s
    signal: float  # the largest start value, in M
    hours: float  # in one unit of time
    slowest: float  # the smallest rate constant, in /M/s
    trial: Trial | None

    def __str__(self) -> str:
        sizes = [counted(self.strands, "strand"), counted(self.gates, "gate"), counted(self.nucleotides, "nucleotide")]
        lines = [
            f"DNA: {', '.join(sizes)}, with fuel {self.fuel:g}",
            f"  with fuels at {_molar(self.lab_fuel)} and displacements up to {self.lab_rate:g} /M/s:",
            f"    the largest start value is {_molar(self.signal)}",
            f"    one unit of time is {_hours(self.hours)}",
            f"    the slowest displacement is {self.slowest:.3g} /M/s"
            + ", which is less than strands manage with no toehold" * (self.slowest < _WITHOUT_TOEHOLD),
        ]
        if self.held:
            lines.append(f"  the surroundings must hold and switch {counted(self.held, 'input strand')}")
        if trial := self.trial:
            low = "no gate runs low; the most used is" if trial.low_at is None else "the first to run low is"
            lines += [
                f"  to time {trial.until:g}, which is {_hours(trial.until * self.hours)}:",
                f"    up to {100 * trial.fuel_used:.3g}% of a fuel is used",
                f"    {low} {trial.first_low}" + (f", by time {trial.low_at:.3g}" if trial.low_at else ""),
                f"    the largest error is {trial.error:.2g}, in {trial.worst}",
            ]
        return "\n".join(lines)


def dna_bill(
    network: Network, until: float | None = None, lab_fuel: float = LAB_FUEL, lab_rate: float = LAB_RATE
) -> Bill:
    """The cost of what `make_dna` made, with fuels at `lab_fuel` in M and displacements up to `lab_rate` in /M/s.

    With `until`, the network is also run beside the formal one.
    """
    found = implementation(network)
    if found is None:
        raise CrnError("only a network of DNA has a bill", network.name, "make one with `make_dna`")
    circuit = found.circuit
    if not circuit.reactions:
        raise CrnError("there is nothing to make of DNA, since no reaction runs", network.name)
    units, structures = LabUnits.of(circuit, lab_fuel, lab_rate), complexes(circuit, range(network.n_species))
    is_added = (network.x0 > 0) | network.event_targets[Kind.SPECIES]
    added = [one for slot, one in structures.items() if is_added[slot]]
    # Each bottom strand counts, since its toehold is tuned for its own gate.
    bottoms = [one.bottom for one in added if one.toehold]
    strands = [*{top.domains for one in added for top in one.tops}, *bottoms]
    return Bill(
        strands=len(strands),
        gates=len(bottoms),
        nucleotides=sum(length(domain) for strand in strands for domain in strand),
        held=int(circuit.is_held.sum()),
        fuel=circuit.level / circuit.scale,
        lab_fuel=lab_fuel,
        lab_rate=lab_rate,
        signal=circuit.scale * units.molar,
        hours=units.seconds / 3600,
        slowest=units.constant(min(step.k for step in circuit.all_steps())),
        trial=None if until is None else _trial(network, found, until),
    )


def _trial(network: Network, found: Implementation, until: float) -> Trial:
    require_positive("until", until)
    # Strands are in excess at the moment when they are added, so the comparison avoids 0 and other round times.
    times = until * (np.arange(_POINTS) + 0.5**0.5) / _POINTS
    expected = simulate(found.formal, times=times, rtol=_RTOL).states
    states = simulate(network, times=[*times, until], rtol=_RTOL, atol=_ATOL * found.circuit.scale).states
    errors = np.abs(states[:-1, : expected.shape[1]] - expected).max(axis=0)
    fuels = found.circuit.fuels
    used = 1 - states[:, fuels] / np.where(network.x0[fuels] > 0, network.x0[fuels], np.inf)
    low_rows = np.flatnonzero(used.max(axis=1) >= _LOW)
    row = low_rows[0] if len(low_rows) else -1
    return Trial(
        until=until,
        fuel_used=float(used[-1].max()),
        first_low=network.species_name(fuels[used[row].argmax()]),
        low_at=float([*times, until][row]) if len(low_rows) else None,
        error=float(errors.max()),
        worst=network.species_name(int(errors.argmax())),
    )


def _molar(value: float) -> str:
    prefixes = ("", "m", "u", "n", "p", "f", "a")
    step = int(np.clip(np.ceil(-np.log10(value) / 3 - 1e-9), 0, len(prefixes) - 1))
    return f"{value * 1000**step:.3g} {prefixes[step]}M"


def _hours(hours: float) -> str:
    return f"{hours:.3g} hours" + f" ({hours / _HOURS_A_YEAR:.3g} years)" * (hours >= _HOURS_A_YEAR)

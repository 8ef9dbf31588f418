"""What an imported file said beyond its mathematics, which is kept so that an export can say it again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Sides = Sequence[Sequence[tuple[str, float]]]


class Unit(NamedTuple):
    """One factor of a unit: (multiplier × 10^scale × kind)^exponent."""

    kind: str
    exponent: float = 1
    scale: int = 0
    multiplier: float = 1


@dataclass(slots=True)
class Identity:
    """One element of the file."""

    id: str
    name: str = ""  # for display
    attributes: Mapping[str, str] = field(default_factory=dict)  # units and dimensions, as SBML Level 3 spells them


@dataclass(frozen=True, eq=False)
class Origin:
    model: Identity | None  # None for a format that has no units
    quantities: Mapping[str, Identity]  # by their names in the network
    reactions: Mapping[str, Identity] = field(default_factory=dict)  # likewise
    events: Mapping[int, Identity] = field(default_factory=dict)  # by rank
    # By a reaction's id, the params that only its law reads: their names in the network, and their ids within it.
    local_ids: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # By its id, the two sides of a reaction that changes nothing, since rules set its species: their ids and counts.
    idle: Mapping[str, Sides] = field(default_factory=dict)
    units: Mapping[str, tuple[Unit, ...]] = field(default_factory=dict)  # definitions, by id

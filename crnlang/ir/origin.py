"""What an imported file said beyond its mathematics, which is kept so that an export can say it again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Unit(NamedTuple):
    """One factor of a unit: (multiplier × 10^scale × kind)^exponent."""

    kind: str
    exponent: float = 1
    scale: int = 0
    multiplier: float = 1


@dataclass(frozen=True, slots=True)
class Identity:
    """One element of the file."""

    id: str
    name: str = ""  # for display
    attributes: Mapping[str, str] = field(default_factory=dict)  # units and dimensions, as SBML Level 3 spells them


@dataclass(frozen=True, eq=False)
class Origin:
    model: Identity | None  # None for a format that has no units
    quantities: Mapping[str, Identity]  # by their names in the network
    reactions: Mapping[int, Identity] = field(default_factory=dict)  # by their offsets in the `.crn` text
    events: Mapping[int, Identity] = field(default_factory=dict)  # by rank
    units: Mapping[str, tuple[Unit, ...]] = field(default_factory=dict)  # definitions, by id

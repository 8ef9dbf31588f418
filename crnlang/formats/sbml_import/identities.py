"""The ids, display names and units of a model and its parts, in the terms of Level 3."""

from __future__ import annotations

import math
from functools import cached_property

from crnlang.formats.sbml_import.document import Document, Element, listed
from crnlang.ir.family import show_number
from crnlang.ir.origin import Identity, Unit
from crnlang.ir.units import UNITS

# The units that a model sets for its parts. Level 2 has them as ids, which mean these unless they are redefined.
_DEFAULTS = {
    "substance": Unit("mole"),
    "time": Unit("second"),
    "volume": Unit("litre"),
    "area": Unit("metre", 2),
    "length": Unit("metre"),
}
_SIZES: dict[float, str] = {3: "volume", 2: "area", 1: "length"}
_BASE_NAMES = (
    "ampere avogadro becquerel candela coulomb dimensionless farad gram gray henry hertz item joule katal kelvin"
    " kilogram litre lumen lux metre mole newton ohm pascal radian second siemens sievert steradian tesla volt watt"
    " weber"
)
_BASE_UNITS = frozenset(_BASE_NAMES.split())


class IdentityReader:
    def __init__(self, document: Document) -> None:
        self.document, self.sbml, self.is_level_2 = document, document.model, document.level == 2
        own = {document.id(one): self._factors(one) for one in listed(self.sbml, "listOfUnitDefinitions")}
        self.definitions = {id: units for id, units in own.items() if units is not None}
        self._own = own.keys()
        self._substances = {self._substance(one) for one in listed(self.sbml, "listOfSpecies")}
        self._sizes = {self._size(one) for one in listed(self.sbml, "listOfCompartments")}

    def of(self, element: Element, role: str, id: str) -> Identity:
        attributes = {}
        if role == "species" and (unit := self._substance(element)):
            attributes["substanceUnits"] = unit
        elif role == "parameter" and (unit := self._unit(element.get("units", ""))):
            attributes["units"] = unit
        elif role == "compartment":
            if (dimensions := self.dimensions(element)) is not None:
                attributes["spatialDimensions"] = show_number(dimensions)
            if unit := self._size(element):
                attributes["units"] = unit
        return Identity(id, element.get("name", ""), attributes)

    def dimensions(self, compartment: Element) -> float | None:
        dimensions = self.document.number(compartment, "spatialDimensions")
        return 3 if dimensions is None and self.is_level_2 else dimensions

    @cached_property
    def model(self) -> Identity:
        """Level 2's defaults are left out where no part of the model goes by them."""
        sbml = self.sbml
        units = {kind: self._default(kind) for kind in _DEFAULTS if not self.is_level_2 or self._goes_by(kind)}
        units["extent"] = units.get("substance", "") if self.is_level_2 else self._default("extent")
        id = sbml.get("id", "") and self.document.id(sbml)
        return Identity(id, sbml.get("name", ""), {f"{kind}Units": unit for kind, unit in units.items() if unit})

    def words(self) -> dict[str, str]:
        """The language's words for the units of time, amount and volume, where the whole model has just one."""
        used = {
            "time": {self._default("time")},
            "amount": self._substances or {self._default("substance")},
            "volume": self._sizes or {self._default("volume")},
        }
        found = {key: {self._word(key, id) for id in ids} for key, ids in used.items()}
        return {key: word for key, words in found.items() if len(words) == 1 and (word := min(words))}

    def _word(self, key: str, id: str) -> str:
        match self.definitions.get(id, (Unit(id),)):
            case (Unit(kind, 1, scale, multiplier),):
                size = multiplier * float(f"1e{scale}")
                for word, (base, own_scale, factor) in UNITS[key].items():
                    if kind == base and math.isclose(size, factor * 10.0**own_scale):
                        return word
        return ""

    def _goes_by(self, kind: str) -> bool:
        if kind == "substance":
            return kind in self._own or "mole" in self._substances
        return kind == "time" or kind in self._own or self._name_of_default(kind) in self._sizes

    def _substance(self, species: Element) -> str:
        id = species.get("substanceUnits")
        return self._unit(id) if id else self._default("substance")

    def _size(self, compartment: Element) -> str:
        kind = _SIZES.get(self.dimensions(compartment) or 0)
        id = compartment.get("units")
        return self._unit(id) if id else self._default(kind) if kind else ""

    def _default(self, kind: str) -> str:
        return self._unit(kind if self.is_level_2 else self.sbml.get(f"{kind}Units", ""))

    def _name_of_default(self, kind: str) -> str:
        return _DEFAULTS[kind].kind if _DEFAULTS[kind].exponent == 1 else kind

    def _unit(self, id: str) -> str:
        """What to call this unit in Level 3: nothing, if it has no definition there."""
        if self.is_level_2 and id in _DEFAULTS and id not in self._own:
            if (name := self._name_of_default(id)) == id:
                self.definitions[id] = (_DEFAULTS[id],)
            return name
        return id if id in self.definitions or id in _BASE_UNITS else ""

    def _factors(self, definition: Element) -> tuple[Unit, ...] | None:
        """None if Level 3 cannot say it."""
        factors = []
        for unit in listed(definition, "listOfUnits"):
            exponent, scale, multiplier, offset = (
                default if (value := self.document.number(unit, name)) is None else value
                for name, default in (("exponent", 1.0), ("scale", 0.0), ("multiplier", 1.0), ("offset", 0.0))
            )
            if not scale.is_integer():
                raise self.document.error("the `scale` of a unit must be a whole number", unit)
            if offset or (kind := unit.get("kind", "").lower()) not in _BASE_UNITS:
                self.document.validate()
                return None
            factors.append(Unit(kind, exponent, int(scale), multiplier))
        return tuple(factors)

"""The ids, display names and units of a model and its parts, in the terms of Level 3."""

from __future__ import annotations

import math
from functools import cached_property

import libsbml

from crnlang.formats.sbml_import.document import Element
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
_SIZES = {3: "volume", 2: "area", 1: "length"}


class Identities:
    def __init__(self, model: Element) -> None:
        self.sbml, self.is_level_2 = model, model.getLevel() == 2
        self.definitions = {
            one.getId(): units for one in model.getListOfUnitDefinitions() if (units := _factors(one)) is not None
        }
        self._own = {one.getId() for one in model.getListOfUnitDefinitions()}

    def of(self, element: Element, role: str, id: str) -> Identity:
        attributes = {}
        if role == "species":
            attributes["substanceUnits"] = self._substance(element)
        elif role == "parameter":
            attributes["units"] = self._unit(element.getUnits())
        elif role == "compartment":
            dimensions = element.getSpatialDimensionsAsDouble()
            attributes["spatialDimensions"] = "" if math.isnan(dimensions) else show_number(dimensions)
            attributes["units"] = self._size(element)
        return Identity(id, element.getName(), {key: value for key, value in attributes.items() if value})

    @cached_property
    def model(self) -> Identity:
        """Level 2's defaults are left out where no part of the model goes by them."""
        sbml = self.sbml
        units = {kind: self._default(kind) for kind in _DEFAULTS if not self.is_level_2 or self._goes_by(kind)}
        units["extent"] = units.get("substance", "") if self.is_level_2 else self._unit(sbml.getExtentUnits())
        return Identity(sbml.getId(), sbml.getName(), {f"{kind}Units": id for kind, id in units.items() if id})

    def words(self) -> dict[str, str]:
        """The language's words for the units of time, amount and volume, where the whole model has just one."""
        sizes = {self._size(one) for one in self.sbml.getListOfCompartments()}
        substances = {self._substance(one) for one in self.sbml.getListOfSpecies()}
        used = {
            "time": {self._default("time")},
            "amount": substances or {self._default("substance")},
            "volume": sizes or {self._default("volume")},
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
            return kind in self._own or any(self._substance(one) == "mole" for one in self.sbml.getListOfSpecies())
        sizes = (self._size(one) for one in self.sbml.getListOfCompartments())
        return kind == "time" or kind in self._own or self._name_of_default(kind) in sizes

    def _substance(self, species: Element) -> str:
        id = species.getSubstanceUnits()
        return self._unit(id) if id else self._default("substance")

    def _size(self, compartment: Element) -> str:
        kind = _SIZES.get(compartment.getSpatialDimensionsAsDouble())
        id = compartment.getUnits()
        return self._unit(id) if id else self._default(kind) if kind else ""

    def _default(self, kind: str) -> str:
        return self._unit(kind if self.is_level_2 else getattr(self.sbml, f"get{kind.title()}Units")())

    def _name_of_default(self, kind: str) -> str:
        return _DEFAULTS[kind].kind if _DEFAULTS[kind].exponent == 1 else kind

    def _unit(self, id: str) -> str:
        """What to call this unit in Level 3: nothing, if it has no definition there."""
        if self.is_level_2 and id in _DEFAULTS and id not in self._own:
            if (name := self._name_of_default(id)) == id:
                self.definitions[id] = (_DEFAULTS[id],)
            return name
        return id if id in self.definitions or _is_base(id) else ""


def _factors(definition: Element) -> tuple[Unit, ...] | None:
    units = definition.getListOfUnits()
    factors = tuple(
        Unit(libsbml.UnitKind_toString(one.getKind()), one.getExponentAsDouble(), one.getScale(), one.getMultiplier())
        for one in units
    )
    return factors if all(_is_base(one.kind) for one in factors) and not any(one.getOffset() for one in units) else None


def _is_base(name: str) -> bool:
    return bool(libsbml.UnitKind_isValidUnitKindString(name, 3, 2))

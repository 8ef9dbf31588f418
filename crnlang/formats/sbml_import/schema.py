"""What ordinary SBML holds. A file that keeps to this is not shown to libsbml, which would double the time."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

PACKAGE = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)/version\d+")
DRAWING = re.compile(r"http://projects\.eml\.org/bcb/sbml/|.*/version\d+/(layout|render|groups)/version")
MATHML = "http://www.w3.org/1998/Math/MathML"

# The level and the version of each namespace
CORES = {
    "http://www.sbml.org/sbml/level2": ("2", "1"),
    **{f"http://www.sbml.org/sbml/level2/version{version}": ("2", version) for version in "2345"},
    **{f"http://www.sbml.org/sbml/level3/version{version}/core": ("3", version) for version in "12"},
}
_LISTED = (
    "functionDefinition unitDefinition unit compartmentType speciesType compartment parameter localParameter"
    " initialAssignment constraint reaction event eventAssignment"
)
# Each element's attributes and its children. A number after a colon is the only level, or level and version, that has
# it. `!` marks an attribute that is required, and `!3` one that is required in Level 3.
_ELEMENTS = {
    "sbml": ("level! version!", "model"),
    "model": (
        "substanceUnits:3 timeUnits:3 volumeUnits:3 areaUnits:3 lengthUnits:3 extentUnits:3 conversionFactor:3",
        "listOfFunctionDefinitions listOfUnitDefinitions listOfCompartmentTypes:2 listOfSpeciesTypes:2"
        " listOfCompartments listOfSpecies listOfParameters listOfInitialAssignments listOfRules listOfConstraints"
        " listOfReactions listOfEvents",
    ),
    "functionDefinition": ("id!", "math annotation"),
    "unitDefinition": ("id!", "listOfUnits"),
    "unit": ("kind! exponent!3 scale!3 multiplier!3 offset:21", ""),
    "compartmentType": ("id!", ""),
    "speciesType": ("id!", ""),
    "compartment": ("id! spatialDimensions size units constant!3 outside:2 compartmentType:2", ""),
    "species": (
        "id! compartment! initialAmount initialConcentration substanceUnits hasOnlySubstanceUnits!3"
        " boundaryCondition!3 constant!3 conversionFactor:3 charge:2 speciesType:2 spatialSizeUnits:21",
        "",
    ),
    "parameter": ("id! value units constant!3", ""),
    "localParameter": ("id! value units", ""),
    "initialAssignment": ("symbol!", "math"),
    "assignmentRule": ("variable!", "math"),
    "rateRule": ("variable!", "math"),
    "algebraicRule": ("", "math"),
    "constraint": ("", "math message"),
    "reaction": (
        "id! reversible!3 fast:2 fast:31! compartment:3",
        "listOfReactants listOfProducts listOfModifiers kineticLaw",
    ),
    "speciesReference": ("species! stoichiometry constant:3!", "stoichiometryMath:2"),
    "modifierSpeciesReference": ("species!", ""),
    "kineticLaw": ("timeUnits:21 substanceUnits:21", "math listOfParameters:2 listOfLocalParameters:3"),
    "event": ("useValuesFromTriggerTime!3 timeUnits:21", "trigger delay priority:3 listOfEventAssignments"),
    "trigger": ("initialValue:3! persistent:3!", "math"),
    "eventAssignment": ("variable!", "math"),
    **dict.fromkeys(("delay", "priority", "stoichiometryMath"), ("", "math")),
    "listOfRules": ("", "assignmentRule rateRule algebraicRule"),
    "listOfSpecies": ("", "species"),
    "listOfReactants": ("", "speciesReference"),
    "listOfProducts": ("", "speciesReference"),
    "listOfModifiers": ("", "modifierSpeciesReference"),
    **{f"listOf{tag[0].upper()}{tag[1:]}s": ("", tag) for tag in _LISTED.split()},
}
_ENTRY = re.compile(r"(\w+)(?::(\d+))?(?:!(\d*))?")


class _Rule(NamedTuple):
    attributes: frozenset[str]
    required: frozenset[str]
    children: frozenset[str]
    is_list: bool


@cache
def _rules_of(edition: str) -> dict[str, _Rule]:
    """`edition` is a level and a version, such as "24"."""

    def entries(text: str) -> list[re.Match[str]]:
        return [entry for entry in _ENTRY.finditer(text) if edition.startswith(entry[2] or "")]

    return {
        tag: _Rule(
            frozenset(("id", "name", "metaid", "sboTerm", *(one[1] for one in entries(attributes)))),
            frozenset(one[1] for one in entries(attributes) if one[3] is not None and edition.startswith(one[3])),
            frozenset(one[1] for one in entries(children)),
            tag.startswith("listOf"),
        )
        for tag, (attributes, children) in _ELEMENTS.items()
    }


class Tidying:
    """Takes the namespaces off the tags outside formulas, and drops the elements that have no meaning for a run.

    `is_ordinary` says whether all that it met was as the table has it.
    """

    def __init__(self, root: Element) -> None:
        self._core = root.tag[1:].rpartition("}")[0]
        level, version = root.get("level", "").strip(), root.get("version", "").strip()
        self.is_ordinary = root.tag.endswith("}sbml") and CORES.get(self._core) == (level, version)
        self._rules = _rules_of(level + version if self.is_ordinary else level[:1] + "1")
        self._tags: dict[str, str] = {}
        self._checked: set[tuple[str, ...]] = set()  # tags with the names of their attributes
        self._check_attributes("sbml", [key for key in root.keys() if not _declares_package(key)])  # noqa: SIM118
        self._tidy(root, self._rules["sbml"])

    def _tidy(self, element: Element, rule: _Rule) -> None:
        tags, rules, checked, kept = self._tags, self._rules, self._checked, []
        for child in element:
            tag = child.tag = tags.get(child.tag) or self._tag(child.tag)
            if tag not in rule.children:
                self.is_ordinary &= tag in ("notes", "annotation", "(drawing)")
                continue
            kept.append(child)
            if not len(child) and tag.startswith(("listOf", "math")):
                self.is_ordinary = False
            if tag in rules:
                if (tag, *(keys := child.keys())) not in checked:
                    self._check_attributes(tag, keys)
                if len(child):
                    self._tidy(child, rules[tag])
        if len(kept) < len(element):
            element[:] = kept
        if len(kept) > 1 and not rule.is_list and len({child.tag for child in kept}) < len(kept):
            self.is_ordinary = False

    def _tag(self, full: str) -> str:
        uri, _, tag = full.lstrip("{").rpartition("}")
        if DRAWING.match(uri):
            tag = "(drawing)"
        elif uri != (MATHML if tag == "math" else self._core):
            self.is_ordinary = False
            tag = full if PACKAGE.fullmatch(uri) else tag
        self._tags[full] = tag
        return tag

    def _check_attributes(self, tag: str, keys: Collection[str]) -> None:
        self._checked.add((tag, *keys))
        rule = self._rules[tag]
        self.is_ordinary &= rule.attributes.issuperset(keys) and rule.required.issubset(keys)


def _declares_package(key: str) -> bool:
    """A package that is declared but not used does not matter."""
    uri, _, name = key.lstrip("{").rpartition("}")
    return name == "required" and bool(PACKAGE.fullmatch(uri))

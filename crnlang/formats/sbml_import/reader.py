"""Gathers a `Model` from libsbml's objects. The differences between SBML's levels end here."""

from __future__ import annotations

import math
from collections.abc import Callable

import libsbml

from crnlang.diagnostics import MAX_ERRORS, Diagnostic
from crnlang.formats.sbml_import.document import Document, Element
from crnlang.formats.sbml_import.formulas import Formulas, Unsupported, call
from crnlang.formats.sbml_import.model import Function, Model, Quantity, Reaction, Side
from crnlang.ir import Expr, Name, Number
from crnlang.ir.expr import ONE, ZERO, is_number
from crnlang.ir.units import UNITS

_MASS_ACTION = {12, *range(41, 140)}  # in the Systems Biology Ontology: the rate law, and its continuous forms
_LEVEL_2_UNITS = {"time": "second", "substance": "mole", "volume": "litre"}


def read_model(document: Document) -> Model:
    return _Reader(document).read()


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document, self.sbml = document, document.model
        self.model = Model(document)
        self.quantities = self.model.quantities
        self.definitions = [one for one in self.sbml.getListOfFunctionDefinitions() if one.getBody() is not None]
        self.formulas = Formulas({one.getId(): one.getNumArguments() for one in self.definitions})
        self.used: set[str] = set()  # the ids that are read or assigned
        self.counts: list[tuple[str, Expr, Element]] = []  # stoichiometries that are formulas
        self.points: set[str] = set()  # compartments with no dimensions

    def read(self) -> Model:
        sbml, model = self.sbml, self.model
        for definition in self.definitions:
            self._function(definition)
        for compartment in sbml.getListOfCompartments():
            self._compartment(compartment)
        for species in sbml.getListOfSpecies():
            self._species(species)
        for parameter in sbml.getListOfParameters():
            self._declare(parameter, "parameter").start = _value(parameter)
        reactions = [self._declare_reaction(reaction) for reaction in sbml.getListOfReactions()]
        self._assignments()
        laws = [self._law(reaction) for reaction, _ in reactions]
        model.reactions = [self._reaction(*reaction, law) for reaction, law in zip(reactions, laws)]
        for constraint in sbml.getListOfConstraints():
            self._warn("this constraint is not checked during a run", constraint)
        for quantity in list(self.quantities.values()):
            self._complete(quantity)
        model.units = {key: unit for key in UNITS if (unit := self._unit(key))}
        model.reads_time, model.called = self.formulas.reads_time, self.formulas.called
        model.settle()
        self._refuse_changes()
        return model

    def _warn(self, message: str, element: Element) -> None:
        if len(self.model.warnings) < MAX_ERRORS:
            self.model.warnings.append(Diagnostic(message, self.document.span(element), severity="warning"))

    def _checked(self, id: str, element: Element) -> str:
        """Ids go into the text as they are, so none may hold anything but a name."""
        if not (id.isascii() and id.isidentifier()):
            raise self.document.error(f"{id!r} is not a valid id", element)
        return id

    def _declare(self, element: Element, role: str, prefix: str = "") -> Quantity:
        id = prefix + self._checked(element.getId(), element)
        if id in self.quantities or id in self.model.functions:
            raise self.document.error(f"the id `{id}` is used twice", element)
        self.quantities[id] = quantity = Quantity(id, element.getName(), role, element)
        return quantity

    def _formula(self, node: Element, owner: Element, what: str, scope: Callable[[str], Expr] | None = None) -> Expr:
        try:
            return self.formulas.read(node, scope or self._global)
        except Unsupported as error:
            raise self.document.error(f"{error}, in {what}", owner) from None

    def _global(self, id: str) -> Expr:
        if id not in self.quantities:
            raise Unsupported(f"nothing has the id `{id}`")
        self.used.add(id)
        return Name(id)

    def _function(self, definition: Element) -> None:
        id = self._checked(definition.getId(), definition)
        arguments = map(definition.getArgument, range(definition.getNumArguments()))
        parameters = [self._checked(one.getName() or "", definition) for one in arguments]
        if id in self.model.functions:
            raise self.document.error(f"the id `{id}` is used twice", definition)
        # COPASI and others write what SBML cannot say as a function with a stand-in body and an annotation.
        for marker, what in (("symbols", "`rateOf` and other annotated symbols"), ("distribution", "random numbers")):
            if f"http://sbml.org/annotations/{marker}" in definition.getAnnotationString():
                raise self.document.error(f"{what} are not supported, and `{id}` stands for one", definition)

        def argument(name: str) -> Expr:
            if name not in parameters:
                raise Unsupported(f"`{name}` is not an argument")
            return Name(name)

        body = self._formula(definition.getBody(), definition, f"the function `{id}`", argument)
        self.model.functions[id] = Function(definition, parameters, body)

    def _compartment(self, compartment: Element) -> None:
        is_point = compartment.getSpatialDimensionsAsDouble() == 0
        quantity = self._declare(compartment, "parameter" if is_point else "compartment")
        quantity.start = Number(compartment.getSize()) if compartment.isSetSize() else ONE
        if is_point:
            self.points.add(quantity.id)

    def _species(self, species: Element) -> None:
        quantity, home = self._declare(species, "species"), species.getCompartment()
        quantity.is_boundary = species.getBoundaryCondition() or species.getConstant()
        if home not in self.points:
            if home not in self.quantities or self.quantities[home].role != "compartment":
                raise self.document.error(f"`{quantity.id}` is in `{home}`, which is not a compartment", species)
            quantity.compartment, quantity.as_amount = home, species.getHasOnlySubstanceUnits()
        if (is_amount := species.isSetInitialAmount()) or species.isSetInitialConcentration():
            quantity.start = Number(species.getInitialAmount() if is_amount else species.getInitialConcentration())
            if quantity.compartment and is_amount != quantity.as_amount and quantity.start.value:
                quantity.start = call("/" if is_amount else "*", quantity.start, Name(home))

    def _declare_reaction(self, element: Element) -> tuple[Quantity, list[list[Element]]]:
        """The reaction, whose id stands for its rate, and the species references of its two sides."""
        sides = [
            [element.getReactant(i) for i in range(element.getNumReactants())],
            [element.getProduct(i) for i in range(element.getNumProducts())],
        ]
        for reference in (*sides[0], *sides[1]):
            if reference.isSetId():
                self._declare(reference, "stoichiometry").start = _stoichiometry(reference)
        return self._declare(element, "reaction"), sides

    def _assignments(self) -> None:
        assigned: set[tuple[str, str]] = set()
        starts = [(one, one.getSymbol(), "start") for one in self.sbml.getListOfInitialAssignments()]
        rules = [(one, one.getVariable(), "rate" if one.isRate() else "rule") for one in self.sbml.getListOfRules()]
        for element, id, part in (*starts, *rules):
            kind = "initial assignment" if part == "start" else "rule"
            if not element.isSetMath():
                continue
            if id not in self.quantities or self.quantities[id].role == "reaction":
                raise self.document.error(f"this {kind} sets `{id}`, which is not a quantity of the model", element)
            if (id, kind) in assigned:
                raise self.document.error(f"`{id}` has a second {kind}", element)
            assigned.add((id, kind))
            self.used.add(id)
            quantity = self.quantities[id]
            setattr(quantity, part, self._formula(element.getMath(), element, f"the {kind} for `{id}`"))
            quantity.element = element

    def _law(self, reaction: Quantity) -> Element | None:
        """Reads the kinetic law as the reaction's value."""
        law = reaction.element.getKineticLaw()
        if law is None or not law.isSetMath():
            self._warn(f"`{reaction.id}` has no kinetic law, so its rate is 0", reaction.element)
            reaction.rule = ZERO
            return None
        local: dict[str, Expr] = {}
        for parameter in map(law.getParameter, range(law.getNumParameters())):
            value = _value(parameter)
            # We write a rate constant that has no name as a local parameter, because COPASI needs one.
            if value is None or self.document.author != "crnlang":
                quantity = self._declare(parameter, "parameter", f"{reaction.id}.")
                quantity.start, value = value, self._global(quantity.id)
            local[parameter.getId()] = value
        what = f"the kinetic law of `{reaction.id}`"
        reaction.rule = self._formula(law.getMath(), law, what, lambda id: local.get(id) or self._global(id))
        return law

    def _reaction(self, reaction: Quantity, sides: list[list[Element]], law: Element | None) -> Reaction:
        element = reaction.element
        # COPASI itself turns n² into n(n-1) in a stochastic run.
        claims = self.document.author == "COPASI" or (law is not None and law.getSBOTerm() in _MASS_ACTION)
        left, right = (self._side(reaction.id, side) for side in sides)
        return Reaction(
            reaction.id, reaction.name, element, left, right, reaction.definition, element.getReversible(), claims
        )

    def _side(self, reaction: str, references: list[Element]) -> Side:
        side: Side = []
        for reference in references:
            id = reference.getSpecies()
            species = self.quantities.get(id)
            if species is None or species.role != "species":
                raise self.document.error(f"`{id}` takes part in `{reaction}`, but is not a species", reference)
            if (species.rule or species.rate) and not species.is_boundary:
                message = f"`{id}` is set by a rule and also changed by `{reaction}`"
                raise self.document.error(message, reference, 'give it boundaryCondition="true"')
            count = _stoichiometry(reference)
            if reference.isSetStoichiometryMath() and reference.getStoichiometryMath().isSetMath():
                what = f"the stoichiometry of `{id}` in `{reaction}`"
                count = self._formula(reference.getStoichiometryMath().getMath(), reference, what)
            elif reference.getId() in self.used:
                count = Name(reference.getId())
            if not isinstance(count, Number):
                self.counts.append((f"`{id}` in `{reaction}`", count, reference))
            side.append((id, count))
        return side

    def _complete(self, quantity: Quantity) -> None:
        if quantity.role in ("reaction", "stoichiometry") and quantity.id not in self.used:
            del self.quantities[quantity.id]
        elif quantity.role != "species" and quantity.rate and is_number(quantity.rate, 0):
            quantity.rate = None
        if quantity.start is None and quantity.rule is None:
            if quantity.role == "species":
                self._warn(f"`{quantity.id}` has no start value, so it starts at 0", quantity.element)
                quantity.start = ZERO
            elif quantity.id in self.used:
                raise self.document.error(f"the parameter `{quantity.id}` has no value", quantity.element)

    def _refuse_changes(self) -> None:
        for one in self.quantities.values():
            if one.role == "compartment" and one.id not in self.model.constants:
                message = f"varying compartments are not supported, and this rule changes the size of `{one.id}`"
                raise self.document.error(message, one.element)
        for what, count, reference in self.counts:
            if not self.model.is_constant(count):
                raise self.document.error(
                    f"varying stoichiometry is not supported, and that of {what} varies", reference
                )

    def _unit(self, key: str) -> str | None:
        """The model's unit of time, amount or volume, if the language has a word for it."""
        kind = "substance" if key == "amount" else key
        id = getattr(self.sbml, f"get{kind.title()}Units")() if self.sbml.getLevel() > 2 else kind
        definition = self.sbml.getUnitDefinition(id) if id else None
        if definition is None:
            id = _LEVEL_2_UNITS.get(id, id)
            return id if id in UNITS[key] else None
        if definition.getNumUnits() != 1 or (unit := definition.getUnit(0)).getExponentAsDouble() != 1:
            return None
        base, size = libsbml.UnitKind_toString(unit.getKind()), unit.getMultiplier() * float(f"1e{unit.getScale()}")
        for word, (own_base, scale, factor) in UNITS[key].items():
            if base == own_base and math.isclose(size, factor * 10.0**scale):
                return word
        return None


def _value(parameter: Element) -> Expr | None:
    return Number(parameter.getValue()) if parameter.isSetValue() else None


def _stoichiometry(reference: Element) -> Expr:
    # libsbml turns a Level 2 formula that is one fraction into these two attributes.
    value = reference.getStoichiometry() / (reference.getDenominator() or math.nan)
    return ONE if value == 1 or math.isnan(value) else Number(value)

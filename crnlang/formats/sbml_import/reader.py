"""Gathers a `Model` from libsbml's objects. The differences between SBML's levels end here."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from crnlang.diagnostics import MAX_ERRORS, Diagnostic
from crnlang.formats.sbml_import.document import Document, Element
from crnlang.formats.sbml_import.formulas import Formulas, Unsupported, call
from crnlang.formats.sbml_import.identities import Identities
from crnlang.formats.sbml_import.model import Event, Function, Model, Quantity, Reaction, Side
from crnlang.ir import Expr, Name, Number
from crnlang.ir.expr import ONE, ZERO, is_number, product
from crnlang.ir.origin import Identity, Origin

_MASS_ACTION = {12, *range(41, 140)}  # in the Systems Biology Ontology: the rate law, and its continuous forms
# COPASI and others write what their level of SBML cannot say as a function with a stand-in body and an annotation.
_STAND_INS = {"symbols": "annotated symbols", "distribution": "random numbers"}
_RATE_OF = "wikipedia.org/wiki/Derivative"


def read_model(document: Document) -> Model:
    return _Reader(document).read()


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document, self.sbml = document, document.model
        self.identities = Identities(self.sbml)
        self.model = Model(document, Origin(self.identities.model, {}, units=self.identities.definitions))
        self.quantities = self.model.quantities
        self.definitions = [one for one in self.sbml.getListOfFunctionDefinitions() if one.getBody() is not None]
        self.formulas = Formulas({one.getId(): one.getNumArguments() for one in self.definitions})
        self.used: set[str] = set()  # the ids that are read or assigned
        self.points: set[str] = set()  # compartments with no dimensions and no size to divide by
        self.factors: dict[str, Expr] = {}  # the conversion factor of each species that has one

    def read(self) -> Model:
        sbml, model = self.sbml, self.model
        self.document.stop_on(self._unsupported())
        for definition in [one for one in self.definitions if not self._is_stand_in(one)]:
            self._function(definition)
        for compartment in sbml.getListOfCompartments():
            self._compartment(compartment)
        for species in sbml.getListOfSpecies():
            self._species(species)
        for parameter in sbml.getListOfParameters():
            self._declare(parameter, "parameter").start = _value(parameter)
        reactions = [self._declare_reaction(reaction) for reaction in sbml.getListOfReactions()]
        self._assignments()
        self._conversion_factors()
        model.events = [self._event(event) for event in sbml.getListOfEvents()]
        laws = [self._law(reaction) for reaction, _ in reactions]
        model.reactions = [self._reaction(*reaction, law) for reaction, law in zip(reactions, laws)]
        for constraint in sbml.getListOfConstraints():
            self._warn("this constraint is not checked during a run", constraint)
        for quantity in list(self.quantities.values()):
            self._complete(quantity)
        model.units, model.called = self.identities.words(), self.formulas.called
        model.reads_time, model.reads_derivative = self.formulas.reads_time, self.formulas.reads_derivative
        model.settle()
        self._split_off_varying_counts()
        self._name_idle_reactions()
        return model

    def _unsupported(self) -> Iterator[tuple[str, Element]]:
        for rule in self.sbml.getListOfRules():
            if rule.isAlgebraic():
                yield "algebraic rules are not supported, and this is one", rule
        for reaction in self.sbml.getListOfReactions():
            if reaction.isSetFast() and reaction.getFast():
                yield f"fast reactions are not supported, and `{reaction.getId()}` is one", reaction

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
        self.quantities[id] = quantity = Quantity(id, self.identities.of(element, role, id), role, element)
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

    def _is_stand_in(self, definition: Element) -> bool:
        id, annotation = definition.getId(), definition.getAnnotationString()
        for marker, what in _STAND_INS.items():
            if f"http://sbml.org/annotations/{marker}" in annotation:
                if _RATE_OF not in annotation or definition.getNumArguments() != 1:
                    raise self.document.error(f"{what} are not supported, and `{id}` stands for one", definition)
                self.formulas.derivatives.add(id)
        return id in self.formulas.derivatives

    def _function(self, definition: Element) -> None:
        id = self._checked(definition.getId(), definition)
        arguments = map(definition.getArgument, range(definition.getNumArguments()))
        parameters = [self._checked(one.getName() or "", definition) for one in arguments]
        if id in self.model.functions:
            raise self.document.error(f"the id `{id}` is used twice", definition)

        def argument(name: str) -> Expr:
            if name not in parameters:
                raise Unsupported(f"`{name}` is not an argument")
            return Name(name)

        body = self._formula(definition.getBody(), definition, f"the function `{id}`", argument)
        self.model.functions[id] = Function(definition, parameters, body)

    def _compartment(self, compartment: Element) -> None:
        is_point = compartment.getSpatialDimensionsAsDouble() == 0 and compartment.getSize() <= 0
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
            # Level 2 has no concentrations in a compartment without dimensions.
            quantity.as_amount |= self.sbml.getLevel() == 2 and not self.quantities[home].element.getSpatialDimensions()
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

    def _conversion_factors(self) -> None:
        for species in self.sbml.getListOfSpecies():
            owner = species if species.isSetConversionFactor() else self.sbml
            if id := owner.getConversionFactor():
                if id not in self.quantities:
                    raise self.document.error(f"nothing has the id `{id}`, which is a conversion factor", owner)
                self.factors[species.getId()] = self._global(id)

    def _event(self, event: Element) -> Event:
        id, trigger = event.getId() and self._checked(event.getId(), event), event.getTrigger()
        name = f"the event `{id}`" if id else "an event"

        def formula(part: Element | None, what: str) -> Expr | None:
            is_given = part is not None and part.isSetMath()
            return self._formula(part.getMath(), part, f"{what} of {name}") if part is not None and is_given else None

        assignments: dict[str, Expr] = {}
        for assignment in event.getListOfEventAssignments():
            if (value := formula(assignment, "an assignment")) is not None:
                target = self.quantities.get(assignment.getVariable())
                if target is None or target.role == "reaction":
                    message = f"{name} sets `{assignment.getVariable()}`, which is not a quantity of the model"
                    raise self.document.error(message, assignment)
                if target.rule or target.id in assignments:
                    fault = ", which has an assignment rule" if target.rule else " twice"
                    raise self.document.error(f"{name} sets `{target.id}`{fault}", assignment)
                assignments[target.id], target.is_target = value, True
                self.used.add(target.id)
        return Event(
            self.identities.of(event, "event", id),
            event,
            formula(trigger, "the trigger") or ZERO,
            assignments,
            formula(event.getDelay(), "the delay"),
            formula(event.getPriority(), "the priority"),
            at_start=trigger is None or not trigger.getInitialValue(),
            persistent=trigger is None or trigger.getPersistent(),
            values_at_trigger=event.getUseValuesFromTriggerTime(),
        )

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
            # We write a rate constant that has no name as a local parameter with an SBO term, since COPASI needs one.
            if value is None or self.document.author != "crnlang" or not parameter.isSetSBOTerm():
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
        return Reaction(reaction, left, right, element.getReversible(), claims)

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
            is_converted = id in self.factors and not species.is_boundary
            side.append((id, product(count, self.factors[id]) if is_converted else count))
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

    def _split_off_varying_counts(self) -> None:
        """The language's counts are fixed, so one that varies goes into the rate of a reaction of its own."""
        model, reactions = self.model, list[Reaction]()
        for reaction in model.reactions:
            reactions.append(reaction)
            for side in (reaction.reactants, reaction.products):
                varying = [(id, count) for id, count in side if not model.is_fixed(count)]
                side[:] = [term for term in side if term not in varying] if varying else side
                for id, count in (term for term in varying if not self.quantities[term[0]].is_boundary):
                    flux, alone = reaction.flux, list[tuple[str, Expr]]([(id, ONE)])
                    left, right = (alone, []) if side is reaction.reactants else ([], alone)
                    part = Identity("", f"the change of {id} in {flux.id}")
                    rate = Quantity(flux.id, part, "reaction", flux.element, rule=product(count, reaction.law))
                    reactions.append(Reaction(rate, left, right, reversible=True, claims_mass_action=False))
                    self.quantities[id].has_varying_count = True
        model.reactions = reactions

    def _name_idle_reactions(self) -> None:
        """A reaction that is left with no species keeps its id, as the name of its rate."""
        model = self.model
        if idle := [one for one in model.reactions if one.flux.identity.id and not any(model.sides(one))]:
            self.quantities.update((one.flux.id, one.flux) for one in idle)
            model.settle()
        sides = {
            one.flux.id: [[(id, model.value(count)) for id, count in side] for side in (one.reactants, one.products)]
            for one in idle
        }
        model.origin = replace(model.origin, idle=sides)


def _value(parameter: Element) -> Expr | None:
    return Number(parameter.getValue()) if parameter.isSetValue() else None


def _stoichiometry(reference: Element) -> Expr:
    # libsbml turns a Level 2 formula that is one fraction into these two attributes.
    value = reference.getStoichiometry() / (reference.getDenominator() or math.nan)
    return ONE if value == 1 or math.isnan(value) else Number(value)

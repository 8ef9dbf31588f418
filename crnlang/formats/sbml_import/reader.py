"""Gathers a `SbmlModel` from the file's elements. The differences between SBML's levels end here."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import tostring

from crnlang.diagnostics import MAX_ERRORS, Diagnostic
from crnlang.formats.sbml_import.document import Document, Element, listed
from crnlang.formats.sbml_import.formulas import Formulas, Unsupported, call, content, formula_in, name_in, tag_of
from crnlang.formats.sbml_import.identities import IdentityReader
from crnlang.formats.sbml_import.model import Event, Function, Quantity, Reaction, SbmlModel, Side
from crnlang.ir import Expr, Name, Number
from crnlang.ir.expr import ONE, ZERO, is_number, product
from crnlang.ir.origin import Identity, Origin

# In the Systems Biology Ontology: the rate law, and its continuous forms.
_MASS_ACTION = {f"SBO:{term:07}" for term in (12, *range(41, 140))}
# COPASI and others write what their level of SBML cannot say as a function with a stand-in body and an annotation.
_STAND_INS = {"symbols": "annotated symbols", "distribution": "random numbers"}
_RATE_OF = "wikipedia.org/wiki/Derivative"


def read_model(document: Document) -> SbmlModel:
    """What a flat document says. Raises a `CrnError` for what is at fault or not supported."""
    return _Reader(document).read()


class _Definition(NamedTuple):
    id: str
    element: Element
    parameters: list[str]
    body: Element


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document, self.sbml = document, document.model
        self.identities = IdentityReader(document)
        self.model = SbmlModel(document, Origin(self.identities.model, {}, units=self.identities.definitions))
        self.quantities = self.model.quantities
        self.definitions = list(filter(None, map(self._definition, listed(self.sbml, "listOfFunctionDefinitions"))))
        self.formulas = Formulas({one.id: len(one.parameters) for one in self.definitions})
        self.used: set[str] = set()  # the ids that are read or assigned
        self.points: set[str] = set()  # compartments with no dimensions and no size to divide by
        self.factors: dict[str, Expr] = {}  # the conversion factor of each species that has one

    def read(self) -> SbmlModel:
        sbml, model = self.sbml, self.model
        self.document.stop_on(self._unsupported())
        for definition in [one for one in self.definitions if not self._is_stand_in(one)]:
            self._function(definition)
        for compartment in listed(sbml, "listOfCompartments"):
            self._compartment(compartment)
        for species in listed(sbml, "listOfSpecies"):
            self._species(species)
        for parameter in listed(sbml, "listOfParameters"):
            self._declare(parameter, "parameter").start = self._value(parameter)
        reactions = [self._declare_reaction(reaction) for reaction in listed(sbml, "listOfReactions")]
        self._assignments()
        self._conversion_factors()
        model.events = [self._event(event) for event in listed(sbml, "listOfEvents")]
        laws = [self._law(reaction) for reaction, _ in reactions]
        model.reactions = [self._reaction(*reaction, law) for reaction, law in zip(reactions, laws)]
        for constraint in listed(sbml, "listOfConstraints"):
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
        for rule in listed(self.sbml, "listOfRules"):
            if rule.tag == "algebraicRule":
                yield "algebraic rules are not supported, and this is one", rule
        for reaction in listed(self.sbml, "listOfReactions"):
            if self.document.truth(reaction, "fast"):
                yield f"fast reactions are not supported, and `{reaction.get('id')}` is one", reaction

    def _warn(self, message: str, element: Element) -> None:
        if len(self.model.warnings) < MAX_ERRORS:
            self.model.warnings.append(Diagnostic(message, self.document.span(element), severity="warning"))

    def _declare(self, element: Element, role: str, prefix: str = "") -> Quantity:
        id = prefix + self.document.id(element)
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

    def _definition(self, element: Element) -> _Definition | None:
        """None for a function that has no body."""
        if (formula := formula_in(element)) is None:
            return None
        try:
            function = content(formula)
            if tag_of(function) != "lambda" or all(tag_of(one) == "bvar" for one in function):
                self.document.validate()
                return None
            *arguments, body = function
            names = [name_in(content(one)) if tag_of(one) == "bvar" else "" for one in arguments]
        except Unsupported as error:
            raise self.document.error(str(error), element) from None
        return _Definition(self.document.id(element), element, [self.document.id(element, one) for one in names], body)

    def _is_stand_in(self, definition: _Definition) -> bool:
        id, element, parameters, _ = definition
        annotation = "".join(tostring(one, "unicode") for one in element.findall("annotation"))
        for marker, what in _STAND_INS.items():
            if f"http://sbml.org/annotations/{marker}" in annotation:
                if _RATE_OF not in annotation or len(parameters) != 1:
                    raise self.document.error(f"{what} are not supported, and `{id}` stands for one", element)
                self.formulas.derivatives.add(id)
        return id in self.formulas.derivatives

    def _function(self, definition: _Definition) -> None:
        id, element, parameters, formula = definition
        if id in self.model.functions:
            raise self.document.error(f"the id `{id}` is used twice", element)

        def argument(name: str) -> Expr:
            if name not in parameters:
                raise Unsupported(f"`{name}` is not an argument")
            return Name(name)

        body = self._formula(formula, element, f"the function `{id}`", argument)
        self.model.functions[id] = Function(element, parameters, body)

    def _compartment(self, compartment: Element) -> None:
        size = self.document.number(compartment, "size")
        is_point = self.identities.dimensions(compartment) == 0 and size is not None and size <= 0
        quantity = self._declare(compartment, "parameter" if is_point else "compartment")
        quantity.start = ONE if size is None else Number(size)
        if is_point:
            self.points.add(quantity.id)

    def _species(self, species: Element) -> None:
        document, quantity, home = self.document, self._declare(species, "species"), species.get("compartment", "")
        quantity.is_boundary = document.truth(species, "boundaryCondition") | document.truth(species, "constant")
        if home not in self.points:
            if home not in self.quantities or self.quantities[home].role != "compartment":
                raise self.document.error(f"`{quantity.id}` is in `{home}`, which is not a compartment", species)
            quantity.compartment, quantity.as_amount = home, document.truth(species, "hasOnlySubstanceUnits")
            # Level 2 has no concentrations in a compartment without dimensions.
            quantity.as_amount |= document.level == 2 and not self.identities.dimensions(self.quantities[home].element)
        is_amount = bool(species.get("initialAmount"))
        if (start := document.number(species, "initialAmount" if is_amount else "initialConcentration")) is not None:
            quantity.start = Number(start)
            if quantity.compartment and is_amount != quantity.as_amount and quantity.start.value:
                quantity.start = call("/" if is_amount else "*", quantity.start, Name(home))

    def _declare_reaction(self, element: Element) -> tuple[Quantity, list[list[Element]]]:
        """The reaction, whose id stands for its rate, and the species references of its two sides."""
        sides = [listed(element, "listOfReactants"), listed(element, "listOfProducts")]
        for reference in (*sides[0], *sides[1]):
            if reference.get("id") is not None:
                self._declare(reference, "stoichiometry").start = self._stoichiometry(reference)
        return self._declare(element, "reaction"), sides

    def _assignments(self) -> None:
        assigned: set[tuple[str, str]] = set()
        starts = [(one, one.get("symbol", ""), "start") for one in listed(self.sbml, "listOfInitialAssignments")]
        rules = [
            (one, one.get("variable", ""), "rate" if one.tag == "rateRule" else "rule")
            for one in listed(self.sbml, "listOfRules")
        ]
        for element, id, part in (*starts, *rules):
            kind = "initial assignment" if part == "start" else "rule"
            if (formula := formula_in(element)) is None:
                continue
            if id not in self.quantities or self.quantities[id].role == "reaction":
                raise self.document.error(f"this {kind} sets `{id}`, which is not a quantity of the model", element)
            if (id, kind) in assigned:
                raise self.document.error(f"`{id}` has a second {kind}", element)
            assigned.add((id, kind))
            self.used.add(id)
            quantity = self.quantities[id]
            setattr(quantity, part, self._formula(formula, element, f"the {kind} for `{id}`"))
            quantity.element = element

    def _conversion_factors(self) -> None:
        for species in listed(self.sbml, "listOfSpecies"):
            owner = species if species.get("conversionFactor") else self.sbml
            if id := owner.get("conversionFactor"):
                if id not in self.quantities:
                    raise self.document.error(f"nothing has the id `{id}`, which is a conversion factor", owner)
                self.factors[species.attrib["id"]] = self._global(id)

    def _event(self, event: Element) -> Event:
        id, trigger = event.get("id", "") and self.document.id(event), event.find("trigger")
        name = f"the event `{id}`" if id else "an event"

        def formula(part: Element | None, what: str) -> Expr | None:
            node = formula_in(part)
            return None if part is None or node is None else self._formula(node, part, f"{what} of {name}")

        assignments: dict[str, Expr] = {}
        for assignment in listed(event, "listOfEventAssignments"):
            if (value := formula(assignment, "an assignment")) is not None:
                target = self.quantities.get(variable := assignment.get("variable", ""))
                if target is None or target.role == "reaction":
                    message = f"{name} sets `{variable}`, which is not a quantity of the model"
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
            formula(event.find("delay"), "the delay"),
            formula(event.find("priority"), "the priority"),
            at_start=trigger is None or not self.document.truth(trigger, "initialValue", True),
            persistent=trigger is None or self.document.truth(trigger, "persistent", True),
            values_at_trigger=self.document.truth(event, "useValuesFromTriggerTime", True),
        )

    def _law(self, reaction: Quantity) -> Element | None:
        """Reads the kinetic law as the reaction's value."""
        law = reaction.element.find("kineticLaw")
        if law is None or (formula := formula_in(law)) is None:
            self._warn(f"`{reaction.id}` has no kinetic law, so its rate is 0", reaction.element)
            reaction.rule = ZERO
            return None
        local: dict[str, Expr] = {}
        for parameter in listed(law, "listOfParameters" if self.document.level == 2 else "listOfLocalParameters"):
            value = self._value(parameter)
            # We write a rate constant that has no name as a local parameter with an SBO term, since COPASI needs one.
            if value is None or self.document.author != "crnlang" or not parameter.get("sboTerm"):
                quantity = self._declare(parameter, "parameter", f"{reaction.id}.")
                quantity.start, value = value, self._global(quantity.id)
            local[parameter.attrib["id"]] = value
        what = f"the kinetic law of `{reaction.id}`"
        reaction.rule = self._formula(formula, law, what, lambda id: local.get(id) or self._global(id))
        return law

    def _reaction(self, reaction: Quantity, sides: list[list[Element]], law: Element | None) -> Reaction:
        element = reaction.element
        # COPASI itself turns n² into n(n-1) in a stochastic run.
        claims = self.document.author == "COPASI" or (law is not None and law.get("sboTerm") in _MASS_ACTION)
        left, right = (self._side(reaction.id, side) for side in sides)
        return Reaction(reaction, left, right, self.document.truth(element, "reversible", True), claims)

    def _side(self, reaction: str, references: list[Element]) -> Side:
        side: Side = []
        for reference in references:
            id = reference.get("species", "")
            species = self.quantities.get(id)
            if species is None or species.role != "species":
                raise self.document.error(f"`{id}` takes part in `{reaction}`, but is not a species", reference)
            if (species.rule or species.rate) and not species.is_boundary:
                message = f"`{id}` is set by a rule and also changed by `{reaction}`"
                raise self.document.error(message, reference, 'give it boundaryCondition="true"')
            count = self._stoichiometry(reference)
            if (formula := formula_in(reference.find("stoichiometryMath"))) is not None:
                what = f"the stoichiometry of `{id}` in `{reaction}`"
                count = self._formula(formula, reference, what)
            elif (own := reference.get("id", "")) in self.used:
                count = Name(own)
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

    def _value(self, parameter: Element) -> Expr | None:
        value = self.document.number(parameter, "value")
        return None if value is None else Number(value)

    def _stoichiometry(self, reference: Element) -> Expr:
        value = self.document.number(reference, "stoichiometry")
        return ONE if value is None or value == 1 or math.isnan(value) else Number(value)

"""What an SBML model says, as plain data, and what follows from it before a run starts."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from crnlang.diagnostics import MAX_EXPRESSION, Diagnostic
from crnlang.formats.sbml_import.document import Document, Element
from crnlang.formats.sbml_import.formulas import CALL, DERIVATIVE, NAN, arguments_of, call, ids_in, substituted
from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.algebra import apply
from crnlang.ir.expr import ZERO, product
from crnlang.ir.origin import Identity, Origin

Side = list[tuple[str, Expr]]  # species' ids with their counts


@dataclass(slots=True)
class Quantity:
    """Anything with an id that a formula can read. A local parameter's id is `reaction.parameter`."""

    id: str
    identity: Identity
    role: str  # compartment, species, parameter, stoichiometry or reaction
    element: Element
    start: Expr | None = None
    rule: Expr | None = None  # its value at all times
    rate: Expr | None = None
    compartment: str | None = None
    as_amount: bool = False
    is_boundary: bool = False  # reactions leave it as it is
    is_target: bool = False  # an event sets it
    has_varying_count: bool = False  # so it is no count of molecules, and a stochastic run must refuse it

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def is_changed(self) -> bool:
        """Whether a rule or an event changes it."""
        return bool(self.rule or self.rate or self.is_target)

    @property
    def definition(self) -> Expr:
        """Its value at the start."""
        return self.rule or self.start or NAN


@dataclass(slots=True)
class Reaction:
    flux: Quantity
    reactants: Side
    products: Side
    reversible: bool
    claims_mass_action: bool  # the file says so, in more than the shape of the law

    @property
    def law(self) -> Expr:
        """In amount per unit of time."""
        return self.flux.definition


@dataclass(frozen=True, slots=True)
class Event:
    identity: Identity | None
    element: Element
    trigger: Expr
    assignments: dict[str, Expr]
    delay: Expr | None
    priority: Expr | None
    at_start: bool
    persistent: bool
    values_at_trigger: bool
    is_timed: bool = False  # the trigger is a time, and not a condition


@dataclass(slots=True)
class Function:
    element: Element
    parameters: list[str]
    body: Expr


@dataclass
class SbmlModel:
    document: Document
    origin: Origin  # of the model as a whole
    quantities: dict[str, Quantity] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    reactions: list[Reaction] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    called: set[str] = field(default_factory=set)  # the functions that some formula uses
    reads_time: bool = False
    reads_derivative: bool = False
    warnings: list[Diagnostic] = field(default_factory=list)
    # `settle` fills these. Each start value follows those that it reads.
    start_formulas: dict[str, Expr] = field(default_factory=dict)
    start_values: dict[str, float] = field(default_factory=dict)
    params: set[str] = field(default_factory=set)  # what reads nothing that is simulated; events may still change it
    fixed: set[str] = field(default_factory=set)  # the params that no event changes
    calls: int = 0

    def settle(self) -> None:
        """Finds every quantity's value at the start, and which of them the language can hold as params."""
        formulas = {id: self._without_derivatives(one.definition, one) for id, one in self.quantities.items()}
        reads = {id: ids_in(formula) for id, formula in formulas.items()}
        try:
            order = list(TopologicalSorter(reads).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            message = f"`{cycle[0]}` is defined in terms of itself: {' reads '.join(cycle)}"
            raise self.document.error(message, self.quantities[cycle[0]].element) from None
        self.start_formulas, self.start_values = formulas, {}
        for id in order:
            self.start_values[id] = self.value(formulas[id])
        self._find_params(order, reads)

    def _find_params(self, order: list[str], reads: Mapping[str, list[str]]) -> None:
        # A param follows those that its formula reads, and an initial assignment must not. So an event's target is a
        # param only if it has no formula, and no other param starts from it.
        started_from: set[str] = set()
        for one in (self.quantities[id] for id in reversed(order)):
            if one.id in started_from or (one.role != "species" and not one.is_changed):
                started_from.update(reads[one.id])
        held: set[str] = set()  # species that nothing changes, and rules that read no others
        for one in (self.quantities[id] for id in order):
            if one.role == "compartment" and one.rule and held and not self.events and self.is_param(one.rule, held):
                one.start, one.rule = one.rule, None
            if one.rule:
                is_param, is_fixed = self.is_param(one.rule), self.is_fixed(one.rule)
            else:
                is_settable = not reads[one.id] and one.id not in started_from
                is_param = one.role != "species" and not one.rate and (is_settable or not one.is_target)
                is_fixed = is_param and not one.is_target
            if is_fixed:
                self.fixed.add(one.id)
            if is_param:
                self.params.add(one.id)
            elif self.is_param(one.rule, held) if one.rule else self._is_held(one):
                held.add(one.id)

    def _is_held(self, species: Quantity) -> bool:
        is_diluted = species.compartment and self.quantities[species.compartment].is_changed and not species.as_amount
        return species.is_boundary and not species.is_changed and not is_diluted

    def sides(self, reaction: Reaction) -> tuple[Side, Side]:
        """Without the species that rules set, and with a negative count moved to the other side."""
        sides: tuple[Side, Side] = [], []
        for place, side in enumerate((reaction.reactants, reaction.products)):
            for id, count in side:
                species, value = self.quantities[id], self.value(count)
                if species.rule or species.rate or (isinstance(count, Number) and not value):
                    continue
                if value < 0:
                    sides[1 - place].append((id, Number(-value) if isinstance(count, Number) else call("neg", count)))
                else:
                    sides[place].append((id, count))
        return sides

    def _slope(self, one: Quantity) -> Expr:
        """The quantity's derivative, from its rate rule or from the reactions that change it."""
        if one.rate or one.role != "species":
            return one.rate or ZERO
        terms: list[Expr] = []
        for reaction in () if one.is_boundary else self.reactions:
            for side in (reaction.reactants, reaction.products):
                for count in (count for id, count in side if id == one.id):
                    term = product(count, reaction.law)
                    terms.append(call("neg", term) if side is reaction.reactants else term)
        home = None if one.as_amount or not one.compartment else self.quantities[one.compartment]
        if home and (home.rate or home.rule):
            terms.append(call("neg", call("*", Name(one.id), call(DERIVATIVE, Name(home.id)))))
        if not terms:
            return ZERO
        total = call("+", *terms) if len(terms) > 1 else terms[0]
        return call("/", total, Name(home.id)) if home else total

    def _without_derivatives(self, expr: Expr, owner: Quantity) -> Expr:
        """Start values may read no derivative, so there it is written out."""
        if not (self.reads_derivative and isinstance(expr, Call)):
            return expr
        if expr.operator == CALL:
            return self._without_derivatives(self.inlined(expr), owner)
        if expr.operator != DERIVATIVE:
            return Call(expr.operator, tuple(self._without_derivatives(one, owner) for one in expr.operands))
        match expr.operands[0]:
            case Name(id) if self.quantities[id].rule is None:
                return self._without_derivatives(self._slope(self.quantities[id]), owner)
            case Number():
                return ZERO
        message = f"the derivative of a formula is not supported, and `{owner.id}` needs one"
        raise self.document.error(message, owner.element, "`rateOf` takes a quantity that has no assignment rule")

    def value(self, expr: Expr, arguments: Mapping[str, float] | None = None) -> float:
        """The value at the start."""
        if isinstance(expr, Number):
            return expr.value
        if isinstance(expr, Name):
            return (self.start_values if arguments is None else arguments)[expr.text]
        if not isinstance(expr, Call):
            return 0.0
        values = [self.value(one, arguments) for one in arguments_of(expr)]
        if expr.operator == CALL and isinstance(name := expr.operands[0], Name):
            function = self._called(name.text)
            return self.value(function.body, dict(zip(function.parameters, values)))
        return float(apply(expr.operator, values))

    def is_param(self, expr: Expr, also: Container[str] = ()) -> bool:
        """Whether a param could have this formula."""
        return self._reads_only(expr, self.params, also)

    def is_fixed(self, expr: Expr) -> bool:
        """Whether its value is the same throughout a run."""
        return self._reads_only(expr, self.fixed, ())

    def _reads_only(self, expr: Expr, allowed: Container[str], also: Container[str]) -> bool:
        if isinstance(expr, Name):
            return expr.text in allowed or expr.text in also
        if not isinstance(expr, Call):
            return not isinstance(expr, Time)
        if expr.operator == CALL and (self.reads_time or self.reads_derivative):
            return self._reads_only(self.inlined(expr), allowed, also)
        for operand in arguments_of(expr):
            if not self._reads_only(operand, allowed, also):
                return False
        return expr.operator != DERIVATIVE

    def _called(self, id: str) -> Function:
        """Functions that each call the next twice would take forever to follow."""
        self.calls += 1
        if self.calls > MAX_EXPRESSION + len(self.document.source.text):
            raise self.document.error(f"`{id}` is called too often by other functions", self.functions[id].element)
        return self.functions[id]

    def inlined(self, use: Call) -> Expr:
        """The body of the function that is called, with these arguments."""
        name, *operands = use.operands
        assert isinstance(name, Name)
        function = self._called(name.text)
        arguments = dict(zip(function.parameters, operands))
        return substituted(function.body, lambda leaf: arguments[leaf.text] if isinstance(leaf, Name) else leaf)

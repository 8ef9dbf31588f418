"""What an SBML model says, as plain data, and what follows from it before a run starts."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from crnlang.diagnostics import MAX_EXPRESSION, Diagnostic
from crnlang.formats.sbml_import.document import Document, Element
from crnlang.formats.sbml_import.formulas import CALL, NAN, arguments_of, ids_in, substituted
from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.algebra import apply

Side = list[tuple[str, Expr]]  # species' ids with their counts


@dataclass(slots=True)
class Quantity:
    """Anything with an id that a formula can read. A local parameter's id is `reaction.parameter`."""

    id: str
    name: str
    role: str  # compartment, species, parameter, stoichiometry or reaction
    element: Element
    start: Expr | None = None
    rule: Expr | None = None  # its value at all times
    rate: Expr | None = None
    compartment: str | None = None
    as_amount: bool = False
    is_boundary: bool = False  # reactions leave it as it is

    @property
    def definition(self) -> Expr:
        """Its value at the start."""
        return self.rule or self.start or NAN


@dataclass(slots=True)
class Reaction:
    id: str
    name: str
    element: Element
    reactants: Side
    products: Side
    law: Expr  # in amount per unit of time
    reversible: bool
    claims_mass_action: bool  # the file says so, in more than the shape of the law


@dataclass(slots=True)
class Function:
    element: Element
    parameters: list[str]
    body: Expr


@dataclass
class Model:
    document: Document
    quantities: dict[str, Quantity] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    reactions: list[Reaction] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    called: set[str] = field(default_factory=set)  # the functions that some formula uses
    reads_time: bool = False
    warnings: list[Diagnostic] = field(default_factory=list)
    # `settle` fills these. Each start value follows those that it reads.
    start_values: dict[str, float] = field(default_factory=dict)
    constants: set[str] = field(default_factory=set)
    calls: int = 0

    def settle(self) -> None:
        """Finds every quantity's value at the start, and those whose formulas read nothing that is simulated."""
        reads = {id: list(ids_in(one.definition)) for id, one in self.quantities.items()}
        try:
            order = list(TopologicalSorter(reads).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            message = f"`{cycle[0]}` is defined in terms of itself: {' reads '.join(cycle)}"
            raise self.document.error(message, self.quantities[cycle[0]].element) from None
        held: set[str] = set()  # species that nothing changes, and rules that read no others
        for one in (self.quantities[id] for id in order):
            self.start_values[one.id] = self.value(one.definition)
            if self.is_constant(one.rule) if one.rule else (one.role != "species" and one.rate is None):
                self.constants.add(one.id)
            elif self.is_constant(one.rule, held) if one.rule else (one.is_boundary and one.rate is None):
                held.add(one.id)
                if one.role == "compartment":
                    one.start, one.rule = one.rule, None
                    self.constants.add(one.id)

    def value(self, expr: Expr, arguments: Mapping[str, float] | None = None) -> float:
        """The value at the start."""
        match expr:
            case Number(value):
                return value
            case Name(id):
                return (self.start_values if arguments is None else arguments)[id]
            case Call(operator, (Name(id), *operands)) if operator == CALL:
                function, values = self._called(id), [self.value(one, arguments) for one in operands]
                return self.value(function.body, dict(zip(function.parameters, values)))
            case Call(operator, operands):
                return float(apply(operator, [self.value(one, arguments) for one in operands]))
        return 0.0

    def is_constant(self, expr: Expr, also: Container[str] = ()) -> bool:
        if isinstance(expr, Call):
            if expr.operator == CALL and self.reads_time:
                return self.is_constant(self.inlined(expr), also)
            return all(self.is_constant(one, also) for one in arguments_of(expr))
        if isinstance(expr, Name):
            return expr.text in self.constants or expr.text in also
        return not isinstance(expr, Time)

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

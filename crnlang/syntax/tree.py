"""The syntax tree. Every node knows the offsets at which its text starts and ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(slots=True)
class Node:
    start: int
    end: int


@dataclass(slots=True)
class Number(Node):
    value: float


@dataclass(slots=True)
class String(Node):
    text: str


@dataclass(slots=True)
class Name(Node):
    """`stage[i].X[j]` has the text `stage.X`, the indices i and j, and the path `(("stage", 1),)`."""

    text: str
    indices: tuple[Expression, ...] = ()
    path: tuple[tuple[str, int], ...] = ()


@dataclass(slots=True)
class Operation(Node):
    """An operator, `if` (condition first), `in`, `..`, or a bracketed `tuple`, `array` or `set`."""

    operator: str
    operands: list[Expression]


@dataclass(slots=True)
class Apply(Node):
    function: Name
    arguments: list[Expression]


@dataclass(slots=True)
class Comprehension(Node):
    """`function(element for clauses)`, or a set in braces where there is no function."""

    function: Name | None
    element: Expression
    clauses: list[Clause]


Expression = Number | String | Name | Operation | Apply | Comprehension


@dataclass(slots=True)
class Binder(Node):
    names: list[Name]  # none in `light[Colour]`
    members: Expression


@dataclass(slots=True)
class Guard(Node):
    condition: Expression


Clause = Binder | Guard


@dataclass(slots=True)
class Term:
    count: Expression | None
    species: Name


@dataclass(slots=True)
class Listed(Node):
    """`sum(term for clauses)` in a reaction. With no clauses, the term names a whole family."""

    term: Term
    clauses: list[Clause]


Side = list[Term | Listed]


@dataclass(slots=True)
class Rate:
    key: Name | None
    value: Expression


@dataclass(slots=True)
class Rates(Node):
    items: list[Rate]


@dataclass(slots=True)
class Reaction(Node):
    reactants: Side
    products: Side
    catalysts: Side
    reversible: bool
    rates: Rates | None
    name: Name | None = None
    is_reverse: bool = False  # it counts against the flux of that name

    @property
    def species(self) -> list[Name]:
        terms = (*self.reactants, *self.products, *self.catalysts)
        return [(term if isinstance(term, Term) else term.term).species for term in terms]


@dataclass(slots=True)
class StartValue(Node):
    species: Name
    constant: bool
    value: Expression


@dataclass(slots=True)
class RateRule(Node):
    species: Name
    value: Expression


@dataclass(slots=True)
class Declaration(Node):
    keyword: str
    name: Name
    clauses: list[Clause]
    compartment: Name | None
    as_amount: bool
    value: Expression | None


@dataclass(slots=True)
class Function(Node):
    name: Name
    parameters: list[Name]
    body: Expression


@dataclass(slots=True)
class Alias(Node):
    name: Name
    target: Name


@dataclass(slots=True)
class Use(Node):
    path: String
    settings: list[tuple[Name, Expression]]


@dataclass(slots=True)
class Units(Node):
    settings: list[tuple[Name, Expression]]


@dataclass(slots=True)
class Loop(Node):
    clauses: list[Clause]
    body: list[Statement]


@dataclass(slots=True)
class Conditional(Node):
    condition: Expression
    body: list[Statement]
    otherwise: list[Statement]


@dataclass(slots=True)
class Subnetwork(Node):
    name: Name
    body: list[Statement]


@dataclass(slots=True)
class Schedule(Node):
    first: Expression
    period: Expression | None
    last: Expression | None


@dataclass(slots=True)
class Condition(Node):
    value: Expression


@dataclass(slots=True)
class Event(Node):
    name: Name | None
    trigger: Schedule | Condition
    options: list[tuple[Name, Expression]]
    body: list[Statement]


@dataclass(slots=True)
class Assignment(Node):
    target: Name
    value: Expression


@dataclass(slots=True)
class Module(Node):
    name: Name
    parameters: list[tuple[Name, Expression | None]]  # each with its default
    body: list[Statement]


@dataclass(slots=True)
class Instance(Node):
    name: Name | None
    module: Name
    arguments: list[Rate]


Declaring = Declaration | Function | Alias | Use | Units | Module
Statement = (
    Reaction | StartValue | RateRule | Declaring | Loop | Conditional | Subnetwork | Event | Assignment | Instance
)


def body_of(node: Statement) -> list[Statement]:
    if isinstance(node, Conditional):
        return node.body + node.otherwise
    return node.body if isinstance(node, Loop | Subnetwork | Event | Module) else []


def statements_in(statements: Sequence[Statement], into_modules: bool = True) -> Iterator[Statement]:
    """These statements and all that they hold, in the order of the file."""
    pending = list(reversed(statements))
    while pending:
        yield (node := pending.pop())
        if into_modules or not isinstance(node, Module):
            pending += reversed(body_of(node))


def components(node: Expression) -> list[Expression]:
    """The parts of a tuple, or else the node alone."""
    return node.operands if isinstance(node, Operation) and node.operator == "tuple" else [node]


def walk(node: object) -> Iterator[Node]:
    """Every node at or below a node or a list of nodes, in the order of their fields."""
    if isinstance(node, list | tuple):
        for item in node:
            yield from walk(item)
    elif isinstance(node, Node | Term | Rate):
        if isinstance(node, Node):
            yield node
        for field in node.__dataclass_fields__:
            yield from walk(getattr(node, field))

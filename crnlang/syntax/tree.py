"""The syntax tree. Every node knows the offsets at which its text starts and ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy import ndarray

CHAINED = frozenset({"+", "*", "and", "or"})  # `a + b + c` is one operation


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


class Law(NamedTuple):
    """The arrow of a reaction, and what stands in its brackets."""

    reversible: bool
    rates: Rates | None


@dataclass(slots=True)
class Reactions(Node):
    """A run of flat reactions, with a row for each. A term or a law is held once, from where it first stands."""

    offsets: ndarray
    terms: list[Term]
    members: ndarray  # places in `terms`: the reactants, products and catalysts of one row after another
    lengths: ndarray  # of those three, for each row
    laws: list[Law]
    law_of: ndarray
    names: dict[int, tuple[Name, bool]]  # of the rows that have one, and whether `reverse` stands before it

    def row(self, row: int, members: Sequence[int]) -> Reaction:
        """One of the reactions, given its part of `members`."""
        left, right, _ = self.lengths[row].tolist()
        terms: Side = [self.terms[member] for member in members]
        start, sides = int(self.offsets[row]), (terms[:left], terms[left : left + right], terms[left + right :])
        reversible, rates = self.laws[self.law_of[row]]
        return Reaction(start, start + 1, *sides, reversible, rates, *self.names.get(row, (None, False)))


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
Enclosing = Loop | Conditional | Subnetwork | Event
Statement = Reaction | Reactions | StartValue | RateRule | Declaring | Enclosing | Assignment | Instance


def body_of(node: Statement) -> list[Statement]:
    """The statements directly inside this one."""
    if isinstance(node, Conditional):
        return node.body + node.otherwise
    return node.body if isinstance(node, (Loop, Subnetwork, Event, Module)) else []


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
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Node):
            yield node
        if isinstance(node, Name):  # the commonest by far
            pending += node.indices[::-1]
        elif isinstance(node, (list, tuple)):
            pending += node[::-1]
        elif isinstance(node, (Node, Term, Rate)):
            pending += [getattr(node, field) for field in _inner_fields(type(node))]  # type: ignore[arg-type]


@cache
def _inner_fields(kind: Any) -> list[str]:
    """Those that may hold nodes, the last first."""
    return [field.name for field in fields(kind)[::-1] if field.type not in ("int", "float", "str", "bool")]

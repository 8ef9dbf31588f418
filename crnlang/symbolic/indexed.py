"""One equation for each family, with sums where the file has loops. Its size follows the templates alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import sympy

from crnlang.ir import Block, Call, Expr, Family, Ints, Kind, Label, Name, Network, Number, Ref, Sum, Term, Time
from crnlang.ir.algebra import LOGICAL, with_explicit_truth
from crnlang.ir.columns import varies
from crnlang.ir.derivatives import Derivatives
from crnlang.ir.expr import UNWRITTEN, form, leaves, outline
from crnlang.ir.lookups import LOOKUPS
from crnlang.symbolic.algebra import combine, literal, time_symbol
from crnlang.symbolic.expanded import algebra_of, contributions, require_no_events

Names = Mapping[str, Any]


class SumOver(sympy.Expr):
    """`SumOver(term, variables, conditions)` adds the term for all values of the variables that meet the conditions.

    With no variables it is the term where the conditions hold, and 0 elsewhere.
    """

    is_commutative = True


class Modulo(sympy.Function):
    """`Modulo(a, n)` is a mod n. Unlike SymPy's `Mod`, it keeps the form that it was written in."""

    @classmethod
    def eval(cls, a: Any, n: Any) -> Any:
        if a.is_number and n.is_number and n != 0:
            return a % n
        parts = sympy.Add.make_args(a)
        plain = [part.args[0] if isinstance(part, Modulo) and part.args[1] == n else part for part in parts]
        return cls(sympy.Add(*plain), n) if plain != list(parts) else None


class Member(sympy.logic.boolalg.Boolean):
    """`Member(element, set)`"""


class Span(sympy.Basic):
    """`Span(first, last)` is a range with both ends."""


class Listed(sympy.Basic):
    """A set written out."""


def indexed_odes(network: Network, between_events: bool = False) -> dict[Any, Any]:
    """Each family's derivative, by its general member such as `P[n]`. Params, sets and labels are symbols."""
    require_no_events(network, between_events)
    forms = _Forms(network)
    templates = [block for block in network.blocks if _is_described(network, block)]
    changes = [(block, term) for block in templates for term in block.terms if _changes(network, term)]
    heads = {
        family.name: _index_symbols(
            network, family, [term for _, term in changes if term.species.family == family.name]
        )
        for family in network.of_kind(Kind.SPECIES)
    }
    terms: dict[str, list[Any]] = {name: [] for name in heads}
    for block, term in changes:
        terms[term.species.family].append(forms.contribution(block, term, heads[term.species.family]))
    others, dilutions = [one for one in network.blocks if one not in templates], [*Derivatives(network).dilutions()]
    if others or dilutions:
        for family, term in _row_by_row(network, others, dilutions, heads):
            terms[family].append(term)
    return {_member(name, heads[name]): sympy.Add(*terms[name]) for name in heads}


def formula(network: Network, expr: Expr) -> Any:
    """An expression outside any loop, with its sums kept as sums."""
    return _Forms(network).value(expr, {})


def _member(family: str, indices: Sequence[Any]) -> Any:
    return sympy.IndexedBase(sympy.Symbol(family))[tuple(indices)] if indices else sympy.Symbol(family)


def _changes(network: Network, term: Term) -> bool:
    return bool(np.any(term.left.value != term.right.value) and not network.constant[term.species.slots].all())


def _is_described(network: Network, block: Block) -> bool:
    """Whether the block's loop, as it was written, still says exactly what its rows are."""
    counts = [count for term in block.terms for count in (term.left, term.right)]
    changed = [term.species.slots for term in block.terms if _changes(network, term)]
    return (
        (bool(block.clauses) or (block.size == 1 and not block.variables))
        and all(map(has_form, (block.rate, *counts, *block.clauses, *(term.species for term in block.terms))))
        and not any(np.any(network.constant[slots]) for slots in changed)
    )


def has_form(expr: Expr) -> bool:
    """Whether the expression still says how it was written."""
    match expr:
        case Call(operator, (x, Sum(clauses=knots), Sum(clauses=levels))) if operator in LOOKUPS:
            return bool(knots and levels) and all(map(has_form, (x, *knots, *levels)))
        case Call(_, operands):
            return all(map(has_form, operands))
        case Sum(term=term, clauses=clauses):
            return all(map(has_form, (term, *clauses))) and (bool(clauses) or isinstance(term, Ref))
        case Number(value, written):
            return not varies(value) if written is None else has_form(written)
        case Ref(family=family, indices=indices):
            return bool(family) and all(map(has_form, indices))
    return expr != UNWRITTEN


def _index_symbols(network: Network, family: Family, terms: list[Term]) -> list[Any]:
    """Names for a family's indices, taken from the reactions that produce it."""
    terms = sorted(terms, key=lambda term: bool(np.all(term.left.value >= term.right.value)))
    axes = family.index_set.shown_axes
    labels = {text for axis in axes if isinstance(axis.members, Label) for text in axis.texts}
    chosen: list[str] = []
    for place in range(len(axes)):
        written = [leaf for term in terms for leaf in leaves(term.species.indices[place])]
        options = [leaf.text for leaf in written if isinstance(leaf, Name) and leaf.text.isidentifier()]
        chosen.append(_fresh([*options, *"nmpq"], {*chosen, *labels, *network.families, *network.structural}))
    return list(map(sympy.Symbol, chosen))


def _fresh(options: Sequence[str], taken: set[str]) -> str:
    return next(name for primes in count() for one in options if (name := one + "'" * primes) not in taken)


def _row_by_row(
    network: Network, blocks: list[Block], dilutions: list[tuple[Family, Ints, Expr]], heads: Names
) -> Iterator[tuple[str, Any]]:
    algebra = algebra_of(network, symbolic=True, blocks=blocks)
    indices: dict[str, list[list[Any]]] = {}
    for family in network.families.values():
        if family.index_set.shape and family.size and algebra.tables[family.kind][family.offset] is not None:
            indices[family.name] = [list(map(_index, texts)) for texts in family.index_set.texts()]
            for slot, own in enumerate(indices[family.name], family.offset):
                algebra.tables[family.kind][slot] = _member(family.name, own)
    terms = list(contributions(network, blocks, algebra))
    for family, slots, growth in dilutions:
        rate = algebra(with_explicit_truth(growth))
        if len(slots) == family.size:
            yield family.name, -rate * _member(family.name, heads[family.name])
        else:
            terms += [(slot, -rate * algebra.tables[Kind.SPECIES][slot]) for slot in slots.tolist()]
    for slot, term in terms:
        family = network.family_at(Kind.SPECIES, slot)
        own = indices[family.name][slot - family.offset] if family.name in indices else []
        yield family.name, _sum(term, [], [sympy.Eq(*pair, evaluate=False) for pair in zip(heads[family.name], own)])


def _index(text: str) -> Any:
    return sympy.Integer(int(text)) if text.removeprefix("-").isdecimal() else sympy.Symbol(text)


def _sum(term: Any, variables: Sequence[Any], conditions: Sequence[Any]) -> Any:
    sign = -1 if term.could_extract_minus_sign() else 1
    return sign * SumOver(sign * term, sympy.Tuple(*variables), sympy.Tuple(*conditions)) if conditions else term


class _Forms:
    """Turns expressions, as they were written, into SymPy."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def contribution(self, block: Block, term: Term, head: Sequence[Any]) -> Any:
        """What a template adds to the general member. Where an index fixes a loop variable, that is not summed."""
        names = {name: sympy.Dummy(name) for name in _bound(block.clauses)}
        solved: dict[Any, Any] = {}
        equalities, inverted, clauses = [], [], list(block.clauses)
        for symbol, written, is_covered in zip(head, term.species.indices, self._covered(term.species)):
            as_written = self.value(written, names)
            index = as_written.xreplace(solved)
            unknown = list(index.free_symbols & set(names.values()))
            # Where the index takes every value of its axis, the variable is sure to lie in its set.
            binder = self._binder(clauses, unknown, names) if is_covered and index == as_written else None
            if len(unknown) == 1 and not (index - unknown[0]).has(unknown[0]):
                solved[unknown[0]] = symbol - (index - unknown[0])
            elif binder and (value := _around_ring(index, unknown[0], self.value(binder.operands[1], names), symbol)):
                solved[unknown[0]] = value
                inverted.append((symbol, written))
            else:
                equalities.append((symbol, written))
                continue
            clauses = [clause for clause in clauses if clause is not binder]
        taken = {*map(str, head), *self.network.families}
        free = {name: sympy.Symbol(_fresh([name], taken)) for name, dummy in names.items() if dummy not in solved}
        names = {name: free[name] if name in free else solved[dummy] for name, dummy in names.items()}

        flux = self.value(block.rate, names)
        for other in block.terms if block.mass_action else ():
            flux *= self.value(other.species, names) ** self.value(other.left, names)
        family = self.network.families[term.species.family]
        flux *= self._volume(block.compartment)
        flux /= self._volume(None if family.as_amount else family.compartment)
        conditions = [self.truth(clause, names) for clause in clauses]
        conditions += [sympy.Eq(symbol, self.value(index, names), evaluate=False) for symbol, index in equalities]
        change = self.value(term.right, names) - self.value(term.left, names)
        total = (change * flux).xreplace({self.value(index, names): symbol for symbol, index in inverted})
        return _sum(total, list(free.values()), conditions)

    def _covered(self, species: Ref) -> list[bool]:
        """For each index, whether the rows give it every value."""
        family = self.network.families[species.family]
        members, rows = family.index_set, np.asarray(species.slots) - family.offset
        axes = zip(members.axes, members.positions())
        return [len(np.unique(places[rows])) == len(axis) for axis, places in axes if not axis.is_blank]

    def _binder(self, clauses: list[Expr], variables: list[Any], names: Names) -> Call | None:
        """If there is just one variable, its clause, unless its set depends on another variable."""
        for clause in clauses:
            match clause:
                case Call("for", (Name(name), members)) if [names[name]] == variables:
                    return None if self.value(members, names).has(*names.values()) else clause
        return None

    def _volume(self, home: Ref | None) -> Any:
        return 1 if home is None else sympy.Symbol(self.network.family_at(home.kind, home.slots).name)

    def truth(self, expr: Expr, names: Names) -> Any:
        match expr:
            case Number(form=written) if written is not None:
                return self.truth(written, names)
            case Call("for" | "in", (element, members)):
                return Member(self.value(element, names), self.value(members, names))
            case Call("and" | "or" | "not" as operator, operands):
                return combine(operator, [self.truth(operand, names) for operand in operands])
            case Call(operator, operands) if operator in LOGICAL:
                return combine(operator, [self.value(operand, names) for operand in operands])
        return sympy.Ne(self.value(expr, names), 0)

    def value(self, expr: Expr, names: Names) -> Any:
        match expr:
            case Name(text):
                return names.get(text, sympy.Symbol(text))
            case Number(value, written):
                if written is not None and (isinstance(expr, Label) or varies(value) or _is_named(written)):
                    return self.value(written, names)
                return literal(float(value))
            case Time():
                return time_symbol(self.network)
            case Ref(_, _, family, indices):
                return _member(family, [self.value(index, names) for index in indices])
            case Sum(term=Ref(family=family), clauses=()) if self.network.families[family].index_set.shape:
                return sympy.Function("sum")(sympy.Symbol(family))
            case Sum(term=term, clauses=clauses):
                taken = {str(symbol) for value in names.values() for symbol in value.free_symbols}
                own = {name: sympy.Symbol(_fresh([name], taken)) for name in _bound(clauses)}
                inner = {**names, **own}
                return _sum(self.value(term, inner), list(own.values()), [self.truth(one, inner) for one in clauses])
            case Call(operator, (x, Sum(clauses=(knots,)), Sum(clauses=(levels,)))) if operator in LOOKUPS:
                return sympy.Function(operator)(*(self.value(part, names) for part in (x, knots, levels)))
            case Call("+") if parts := _as_remainder(expr):
                return Modulo(*(self.value(part, names) for part in parts))
            case Call("if", (condition, then, otherwise)):
                return combine(
                    "if", [self.truth(condition, names), self.value(then, names), self.value(otherwise, names)]
                )
            case Call(operator, _) if operator in LOGICAL or operator == "in":
                return combine("if", [self.truth(expr, names), 1, 0])
        assert isinstance(expr, Call)
        operands = [self.value(operand, names) for operand in expr.operands]
        if expr.operator in ("len", "first", "last"):
            return sympy.Function(expr.operator)(*operands)
        container = {"tuple": sympy.Tuple, "..": Span, "set": Listed}.get(expr.operator)
        return container(*operands) if container else combine(expr.operator, operands)


def _as_remainder(expr: Expr) -> tuple[Expr, Expr] | None:
    """The two sides of `a % n`, which the compiler has written as `a - n * floor(a / n)`."""
    match form(expr):
        case Call("+", (a, Call("neg", (Call("*", (n, Call("floor", (Call("/", (top, bottom)),)))),)))):
            return (a, n) if _is_same(a, top) and _is_same(n, bottom) else None
    return None


def _is_same(a: Expr, b: Expr) -> bool:
    match a, b:
        case Call(), Call():
            pairs = zip(a.operands, b.operands)
            return outline(a) == outline(b) and all(_is_same(*pair) for pair in pairs)
        case Ref(family=first, indices=own), Ref(family=second, indices=other):
            return first == second and all(map(_is_same, own, other))
    return a == b


def _around_ring(index: Any, variable: Any, members: Any, symbol: Any) -> Any:
    """The variable for which `(variable + c) mod n + d` is the symbol, if it runs once around the ring."""
    for remainder in index.atoms(Modulo) if isinstance(members, Span) else ():
        (inner, n), (low, high) = remainder.args, members.args
        before, after = inner - variable, index - remainder
        if not any(part.has(variable) for part in (before, after, n)) and sympy.expand(high - low + 1 - n) == 0:
            return Modulo(symbol - after - before - low, n) + low
    return None


def _is_named(written: Expr) -> bool:
    """Whether a lone number was written in terms of params or loop variables."""
    constants = ("pi", "inf", "nan", "true", "false")
    return any(
        isinstance(leaf, Ref) or (isinstance(leaf, Name) and leaf.text not in constants) for leaf in leaves(written)
    )


def _bound(clauses: Sequence[Expr]) -> list[str]:
    patterns = (clause.operands[0] for clause in clauses if isinstance(clause, Call) and clause.operator == "for")
    return [leaf.text for pattern in patterns for leaf in leaves(pattern) if isinstance(leaf, Name)]

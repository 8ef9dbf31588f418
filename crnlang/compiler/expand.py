"""The second pass: turns templates into blocks, and gathers flat reactions of one pattern into blocks too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crnlang.compiler import expressions, loops, modules, reactions
from crnlang.compiler.event_table import EventTable
from crnlang.compiler.flat import stacks
from crnlang.compiler.outline import Outline
from crnlang.compiler.scope import Scope
from crnlang.diagnostics import MAX_MEMBERS, MAX_REACTIONS, check_limit
from crnlang.ir import Block, Column, Expr, Kind, Number, Ref, Start, Term
from crnlang.ir.batches import may_change
from crnlang.ir.columns import flat
from crnlang.ir.expr import ONE, ZERO, map_columns, outline, stack
from crnlang.syntax import tree

# The enclosing subnetworks, each with the places of its indices among the scope's columns.
Nesting = tuple[tuple[str, Sequence[int]], ...]


class _Flat(NamedTuple):
    terms: tuple[Term, ...]
    rate: Expr
    order: int
    name: int | None


class Expander:
    def __init__(self, plan: Outline) -> None:
        self.plan, self.symbols = plan, plan.symbols
        self.blocks: list[Block] = []
        self.events = EventTable(plan.symbols, plan.report)
        count = self.symbols.counts[Kind.SPECIES]
        self.constant = np.zeros(count, bool)
        self._started = np.zeros(count, bool)
        self._ruled = np.zeros(count, bool)
        self._reactions = 0
        self._flat: dict[object, tuple[Block, list[_Flat]]] = {}
        self._stacks: list[Block] = []  # of the same passage, from reactions that came in columns
        for name, family in self.symbols.families.items():
            if self.symbols.entries[name].keyword == "constant":
                self.constant[family.slots] = True
        for start in self.symbols.starts:
            # A family's value is a default that `@` may change for single members.
            if isinstance(start.slots, int):
                self._started[start.slots] = True
        for family in filter(None, map(self.symbols.families.get, plan.overrides)):
            if family.kind is Kind.SPECIES:
                self._started[family.slots] = False

    def expand(self, scope: Scope, statements: Sequence[tree.Statement], nesting: Nesting = ()) -> None:
        if not scope.size:
            return
        for node in statements:
            if isinstance(node, tree.Declaration):
                continue
            self.symbols.expression_size = 0
            with self.plan.report.attempt(scope.span(node)):
                self._statement(scope, node, nesting)

    def check_rules(self) -> None:
        """A species with a rate rule is changed by nothing else."""
        rules = [block for block in self.blocks if block.is_rule]
        if not rules:
            return
        taken = self.constant | may_change((block for block in self.blocks if not block.is_rule), len(self.constant))
        for rule in rules:
            with self.plan.report.attempt(rule.span):
                if np.any(failing := taken[rule.terms[0].species.slots]):
                    raise rule.error(
                        "this species is constant or changed by reactions, so it cannot have a rate rule", failing
                    )

    def finish(self) -> None:
        """Ends a passage of flat reactions."""
        passage = len(self.blocks)
        for first, rows in self._flat.values():
            terms = tuple(
                Term(stack([row.terms[j].species for row in rows]), term.left, term.right)  # type: ignore[arg-type]
                for j, term in enumerate(first.terms)
            )
            rate, offsets = stack([row.rate for row in rows]), np.array([row.order for row in rows])
            names = None if first.names is None else np.array([row.name for row in rows])
            self.blocks.append(
                replace(
                    first, shape=(len(rows),), terms=terms, rate=rate, passage=passage, offsets=offsets, names=names
                )
            )
        self.blocks += (replace(block, passage=passage) for block in self._stacks)
        self._flat.clear()
        self._stacks.clear()

    def _statement(self, scope: Scope, node: tree.Statement, nesting: Nesting) -> None:
        match node:
            case tree.Reaction():
                node = self._as_meant(scope, node)
                for direction in reactions.directions(scope, node):
                    self._add(direction, node, nesting)
            case tree.Reactions():
                self._add_columns(scope, node, nesting)
            case tree.Instance():
                inner, body = modules.enter(scope, node)
                assert inner.instance
                self._apart(inner, body, (*nesting, (inner.instance.name, inner.instance.places)))
            case tree.RateRule():
                self._rate_rule(scope, node, nesting)
            case tree.StartValue():
                self._start(scope, node)
            case tree.Loop(clauses=clauses, body=body):
                if self.plan.has_events:
                    scope = scope.at_step(self.events.next_step())
                self.expand(loops.bind(scope, loops.named(scope, clauses))[0], body, nesting)
            case tree.Conditional():
                for inner, body in loops.branches(scope, node):
                    self.expand(inner, body, nesting)
            case tree.Event():
                self.events.add(scope, node)
            case tree.Subnetwork(name=name, body=body):
                for index in name.indices:
                    if isinstance(index, tree.Operation) and index.operator == "in":
                        hint = f"put it in a loop: `for i in 1..N {{ subnetwork {name.text}[i] {{ ... }} }}`"
                        raise scope.error(index, "a subnetwork does not loop over its index", hint)
                scope, places = modules.indexed(scope, name)
                self.expand(scope, body, (*nesting, (scope.private(name).text, places)))
            case tree.Use() if id(node) in self.plan.used:
                source, statements, _ = self.plan.used[id(node)]
                self._apart(scope.but(source=source), statements, nesting)

    def _apart(self, scope: Scope, statements: Sequence[tree.Statement], nesting: Nesting) -> None:
        """Statements from elsewhere are a passage of their own, since offsets order the reactions of one."""
        self.finish()
        self.expand(scope, statements, nesting)
        self.finish()

    def _as_meant(self, scope: Scope, node: tree.Reaction) -> tree.Reaction:
        """A species that no declaration names is no family, so numbers in brackets after it are a rate."""
        spaced = reactions.with_index_as_rate(node)
        if scope.instance or not (spaced and spaced.rates and (name := spaced.species[-1].text) in self.plan.implicit):
            return node
        hint = f"write a space before a rate; for an index declare a family, `species {name}[1..N]`"
        self.plan.report.warn(
            f"this is read as a rate, and not as an index of `{name}`", scope.span(spaced.rates), hint
        )
        return spaced

    def _add(self, direction: reactions.Direction, node: tree.Reaction | tree.RateRule, nesting: Nesting) -> None:
        scope, terms, rate, mass_action, is_backward = direction
        names = None
        if isinstance(node, tree.Reaction) and node.name:
            name = scope.private(node.name)
            names = expressions.reference(scope, name, self.symbols.reactions[name.text]).slots
        self._count(scope, node, scope.size)
        if scope.shape:
            self.finish()
            self.blocks.append(_block(direction, node, nesting, names))
            return
        counts = [(term.left.value, term.right.value) for term in terms]
        kind = mass_action, type(node), names is None, _is_reverse(direction, node)
        place = reactions.volume_key(scope, terms[0].species), _subnetworks(scope, nesting)
        key = (*counts, outline(rate), kind, place)
        if (known := self._flat.get(key)) is None:
            known = self._flat[key] = _block(direction, node, nesting, names), []
        known[1].append(_Flat(terms, rate, node.start + is_backward, names))

    def _add_columns(self, scope: Scope, node: tree.Reactions, nesting: Nesting) -> None:
        for first, direction, terms, rate, offsets, names in stacks(scope, node, self.plan.report):
            self._count(scope, first, len(offsets))
            block = _block(direction, first, nesting, names)
            self._stacks.append(replace(block, shape=offsets.shape, terms=terms, rate=rate, offsets=offsets))

    def _count(self, scope: Scope, node: tree.Node, more: int) -> None:
        self._reactions += more
        if self._reactions > MAX_REACTIONS:
            total, self._reactions = self._reactions, 0
            check_limit(total, MAX_REACTIONS, "reactions", scope.span(node))

    def _rate_rule(self, scope: Scope, node: tree.RateRule, nesting: Nesting) -> None:
        species = reactions.species(scope, node.species, or_compartment=True)
        self._claim(scope, node.species, species, self._ruled, "a rate rule")
        rule = reactions.Direction(scope, (Term(species, ZERO, ONE),), expressions.number(scope, node.value), False)
        self._add(rule, node, nesting)

    def _start(self, scope: Scope, node: tree.StartValue) -> None:
        species = reactions.species(scope, node.species)
        value = expressions.constant_number(scope, node.value, "a start value")
        if not scope.instance and species.family in self.plan.implicit and self._started[species.slots]:
            # As in nuskell and crnsimulator, whose files declare nothing.
            self._started[species.slots] = self.constant[species.slots] = False
            message = f"`{species.family}` is given a start value twice, and the last one counts"
            self.plan.report.warn(message, scope.span(node.species), None)
        slots = self._claim(scope, node.species, species, self._started, "a start value")
        self.constant[slots] |= node.constant
        is_member = self.symbols.families[species.family].index_set.axes
        if species.family in (self.plan.given if is_member else self.plan.overrides):
            return
        self.symbols.starts.append(
            Start(slots, map_columns(value, lambda c: flat(c, scope.shape)), scope.span(node.value))
        )

    def _claim(self, scope: Scope, node: tree.Name, species: Ref, taken: np.ndarray, what: str) -> np.ndarray:
        """The species' slots, row by row, which must be distinct and not yet taken."""
        check_limit(scope.size, MAX_MEMBERS, "species", scope.span(node))
        slots = flat(species.slots, scope.shape)
        twice = slots[taken[slots]]
        if len(slots) > 1:
            ordered = np.sort(slots)
            twice = np.concatenate([twice, ordered[1:][ordered[1:] == ordered[:-1]]])
        if len(twice):
            name = self.symbols.families[species.family].name_of(int(twice[0]))
            hint = "each instance runs this line; move it out of the module" if scope.instance else None
            raise scope.error(node, f"`{name}` is given {what} twice", hint)
        taken[slots] = True
        return slots


def _block(
    direction: reactions.Direction, node: tree.Reaction | tree.RateRule, nesting: Nesting, names: Column
) -> Block:
    scope, terms, rate, mass_action, _ = direction
    return Block(
        scope.shape,
        terms,
        rate,
        mass_action,
        scope.span(node),
        _subnetworks(scope, nesting),
        scope.variables,
        scope.clauses,
        reactions.volume(scope, terms[0].species),
        is_rule=isinstance(node, tree.RateRule),
        names=names,
        is_reverse=_is_reverse(direction, node),
    )


def _is_reverse(direction: reactions.Direction, node: tree.Reaction | tree.RateRule) -> bool:
    """Whether it counts against the flux of its name."""
    return isinstance(node, tree.Reaction) and node.name is not None and direction.is_backward != node.is_reverse


def _subnetworks(scope: Scope, nesting: Nesting) -> tuple[tuple[str, tuple[Number, ...]], ...]:
    return tuple([(name, tuple([scope.columns[place] for place in places])) for name, places in nesting])

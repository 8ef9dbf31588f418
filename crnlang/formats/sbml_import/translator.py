"""Writes a `SbmlModel` as the statements of a `.crn` file that a person would want to edit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from crnlang.formats.listing import Line, literal
from crnlang.formats.sbml_import import events, kinetics
from crnlang.formats.sbml_import.document import Element
from crnlang.formats.sbml_import.formulas import CALL, arguments_of, ids_in, substituted
from crnlang.formats.sbml_import.model import Event, Quantity, Reaction, SbmlModel, Side
from crnlang.formats.sbml_import.names import Group, Names, Reference
from crnlang.formats.translation import Translation
from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.algebra import LOGICAL
from crnlang.ir.expr import ZERO, is_number
from crnlang.ir.origin import Identity
from crnlang.syntax import tree

_OPERATORS = LOGICAL | {"+", "*", "/", "^", "neg", "if"}  # the others are written as functions


class Translator:
    """A statement's offset is twice its number, which leaves room for the reverse half of a reaction."""

    def __init__(self, model: SbmlModel) -> None:
        self.model, self.names = model, Names(model)
        self.references = self.names.references
        self.start_params = {id: self.names.new(f"{id}_start") for id in self._read_at_start()}
        self.references.update((name, Reference(name)) for name in self.start_params.values())
        self.functions_wanted = model.functions.keys() - model.called
        self.own_pi = "pi" in self.names.taken or any("pi" in one.parameters for one in model.functions.values())
        self.reaction_names = self.names.of_reactions()
        self.events = list(events.statements(model))
        self._elements: list[Element | None] = [None]  # that each statement comes from

    def translation(self) -> Translation:
        model, aliases = self.model, self.names.aliases
        lines, elements = self._lines(), self._elements
        # A local parameter becomes a global one, under its name in the language.
        quantities = {
            aliases.get(id, id): Identity(aliases[id], one.name, one.identity.attributes) if "." in id else one.identity
            for id, one in model.quantities.items()
        }
        local_ids: dict[str, dict[str, str]] = {}
        for id in () if model.reads_derivative else aliases:  # a derivative takes laws out of their reactions
            if "." in id:
                reaction, _, local_id = id.partition(".")
                local_ids.setdefault(reaction, {})[aliases[id]] = local_id
        fluxes = (reaction.flux.identity for reaction in model.reactions)
        origin = replace(
            model.origin,
            quantities=quantities,
            local_ids=local_ids,
            reactions={self.reaction_names[one.id][0]: one for one in fluxes if one.id},
            events={rank: event.identity for rank, event in enumerate(self.events) if event.identity},
        )
        setters = {id: param for id, param in self.start_params.items() if not model.quantities[id].rule}
        return Translation(
            model.document.source.path,
            lines,
            lambda offset: model.document.span(elements[offset // 2]),
            origin,
            aliases,
            setters | {aliases.get(id, id): param for id, param in setters.items()},
            model.warnings,
        )

    def _lines(self) -> list[Line]:
        model = self.model
        compartments = [one for one in model.quantities.values() if one.role == "compartment"]
        others = [one for one in model.quantities.values() if one.role != "compartment" and not one.rule]
        ruled = (model.quantities[id] for id in model.start_values)
        derived = [one for one in ruled if one.rule and one.role != "compartment"]
        states = [one for one in others if one.id not in model.params]
        sections = [
            (self._lone("compartment", one) for one in compartments),
            map(self._params, self.names.groups([one for one in others if one.id in model.params])),
            self._start_params(),
            (line for group in self.names.groups(states) for line in self._species(group)),
            (self._lone("let", one) for one in derived),
            (line for reaction in model.reactions for line in self._reaction(reaction)),
            (self._rate_rule(one, one.rate) for one in (*compartments, *states) if one.rate),
            map(self._event, self.events),
        ]
        body = list(map(list, sections))  # before the functions, since it tells which are wanted
        parts = [list(self._heading()), self._functions(), *body]
        return [line for part in parts if part for line in (*part, Line())][:-1]

    def _read_at_start(self) -> list[str]:
        """The changing quantities that start values read. The language lets those read only params."""
        model, wanted = self.model, set[str]()
        for one in (model.quantities[id] for id in reversed(model.start_values)):
            if (not one.rule or one.id in wanted) and not isinstance(one.definition, Number):
                wanted.update(id for id in ids_in(model.start_formulas[one.id]) if id not in model.params)
        return [id for id in model.start_values if id in wanted]

    def _next(self, element: Element | None) -> int:
        """The offset for a new statement."""
        self._elements.append(element)
        return 2 * len(self._elements) - 2

    def _heading(self) -> Iterator[Line]:
        if title := self.model.document.model.get("name") or self.model.document.model.get("id"):
            yield Line(None, title)
        if units := self.model.units:
            at = self._next(None)
            yield Line(tree.Units(at, at, [(tree.Name(at, at, key), tree.Name(at, at, units[key])) for key in units]))

    def _functions(self) -> list[Line]:
        """All but those that only spelt out mass action, where an edit would have no effect."""
        lines: dict[str, Line] = {}
        while pending := self.functions_wanted - lines.keys():
            lines |= {id: self._function(id) for id in pending}
        return [lines[id] for id in self.model.functions if id in lines]

    def _function(self, id: str) -> Line:
        function = self.model.functions[id]
        at = self._next(function.element)
        own: dict[str, Reference] = {name: Reference(name) for name in function.parameters}
        if "time" in own and self.model.reads_time:
            own["time"] = Reference("time'")
        parameters = [tree.Name(at, at, *name) for name in own.values()]
        return Line(tree.Function(at, at, self._name(at, id), parameters, self._node(at, function.body, own)))

    def _lone(self, keyword: str, one: Quantity) -> Line:
        at = self._next(one.element)
        value = self._node(at, one.rule) if one.rule else self._start(at, one)
        return self._declaration(at, keyword, Group(self.references[one.id], [one]), value)

    def _declaration(self, at: int, keyword: str, group: Group, value: tree.Expression | None) -> Line:
        one = group.members[0]
        clauses: list[tree.Clause] = [tree.Binder(at, at, [], members) for members in group.sets]
        home = self._name(at, one.compartment) if one.compartment else None
        node = tree.Declaration(at, at, keyword, tree.Name(at, at, *group.name), clauses, home, one.as_amount, value)
        is_known = clauses or one.name in (one.id.rpartition(".")[2], self.names.aliases.get(one.id))
        return Line(node, "" if is_known else one.name)

    def _start(self, at: int, one: Quantity) -> tree.Expression:
        if one.id in self.start_params:
            return tree.Name(at, at, self.start_params[one.id])
        return self._at_start(at, one)

    def _at_start(self, at: int, one: Quantity) -> tree.Expression:
        def then(leaf: Name | Time) -> Expr:
            return Name(self.start_params.get(leaf.text, leaf.text)) if isinstance(leaf, Name) else ZERO

        formula = self.model.start_formulas[one.id]
        return self._node(at, formula if isinstance(formula, Number) else substituted(formula, then))

    def _start_params(self) -> Iterator[Line]:
        for id, name in self.start_params.items():
            one = self.model.quantities[id]
            at = self._next(one.element)
            value = self._at_start(at, one)
            yield Line(tree.Declaration(at, at, "param", tree.Name(at, at, name), [], None, False, value))

    def _params(self, group: Group) -> Line:
        at = self._next(group.members[0].element)
        values = [self._start(at, one) for one in group.members]
        return self._declaration(at, "param", group, _array(at, values, group.shape))

    def _species(self, group: Group) -> Iterator[Line]:
        members = group.members
        held = [one.is_boundary and not one.rate for one in members]
        signed = any(
            one.role != "species" or one.has_varying_count or not 0 <= self.model.start_values[one.id] < math.inf
            for one in members
        )
        keyword = "variable" if signed else "constant" if all(held) else "species"
        # An array would fix the params that it reads, and cannot say that only some members are constant.
        apart = [
            (is_held and keyword != "constant")
            or (bool(group.shape) and (one.id in self.start_params or not isinstance(one.start, Number)))
            for one, is_held in zip(members, held)
        ]
        at = self._next(members[0].element)
        zero = tree.Number(at, at, 0.0)
        values = [zero if is_apart else self._start(at, one) for one, is_apart in zip(members, apart)]
        shared = _array(at, values, group.shape)
        yield self._declaration(at, keyword, group, None if shared == zero else shared)
        for one, is_held, is_apart in zip(members, held, apart):
            if is_apart:
                at = self._next(one.element)
                yield Line(tree.StartValue(at, at, self._name(at, one.id), is_held, self._start(at, one)))

    def _reaction(self, reaction: Reaction) -> Iterator[Line]:
        flux = reaction.flux
        name, reference = self.reaction_names[flux.id] if flux.identity.id else ("", None)
        for place, one in enumerate(kinetics.statements(self.model, reaction)):
            at = self._next(flux.element)
            rates = [tree.Rate(tree.Name(at, at, key), self._node(at, rate)) for key, rate in one.rates.items()]
            left, right, by = self._side(at, one.reactants), self._side(at, one.products), self._side(at, one.catalysts)
            label = tree.Name(at, at, *reference) if reference else None
            is_reverse = bool(place and label)
            node = tree.Reaction(at, at, left, right, by, len(rates) == 2, tree.Rates(at, at, rates), label, is_reverse)
            yield Line(node, "" if flux.name == name else flux.name)

    def _rate_rule(self, one: Quantity, rate: Expr) -> Line:
        at = self._next(one.element)
        return Line(tree.RateRule(at, at, self._name(at, one.id), self._node(at, rate)))

    def _event(self, event: Event) -> Line:
        at = self._next(event.element)
        id, name = (event.identity.id, event.identity.name) if event.identity else ("", "")

        def truth(holds: bool) -> tree.Expression:
            is_free = self.names.taken.isdisjoint(("false", "true"))
            return tree.Name(at, at, str(holds).lower()) if is_free else literal(at, holds)

        formulas = {"delay": event.delay, "priority": event.priority}
        options = {key: self._node(at, formula) for key, formula in formulas.items() if formula}
        for key, default in {"at_start": True, "persistent": True, "values_at_trigger": False}.items():
            if getattr(event, key) != default:
                options[key] = truth(not default)
        moment = self._node(at, event.trigger)
        if isinstance(event.trigger, Number) and not event.is_timed:
            moment = literal(at, event.trigger.value != 0)
        trigger = tree.Schedule(at, at, moment, None, None) if event.is_timed else tree.Condition(at, at, moment)
        body: list[tree.Statement] = [
            tree.Assignment(at, at, self._name(at, target), self._node(at, value))
            for target, value in event.assignments.items()
        ]
        settings = [(tree.Name(at, at, key), value) for key, value in options.items()]
        node = tree.Event(at, at, tree.Name(at, at, id) if id else None, trigger, settings, body)
        return Line(node, "" if name == id else name)

    def _side(self, at: int, side: Side) -> tree.Side:
        return [
            tree.Term(None if is_number(count, 1) else self._node(at, count), self._name(at, id)) for id, count in side
        ]

    def _name(self, at: int, id: str) -> tree.Name:
        return tree.Name(at, at, *self.references[id])

    def _node(self, at: int, expr: Expr, arguments: Mapping[str, Reference] | None = None) -> tree.Expression:
        """`arguments` are the only names inside a function."""
        if isinstance(expr, Name):
            return tree.Name(at, at, *(arguments or self.references)[expr.text])
        if isinstance(expr, Number):
            return tree.Name(at, at, "pi") if expr.form and not self.own_pi else literal(at, expr.value)
        if not isinstance(expr, Call):
            return tree.Name(at, at, "time")
        operator, function = expr.operator, expr.operands[0]
        operands = [self._node(at, one, arguments) for one in arguments_of(expr)]
        if operator in _OPERATORS:
            first = operands[0]
            if isinstance(first, tree.Operation) and first.operator == operator and operator in tree.CHAINED:
                operands[:1] = first.operands
            return tree.Operation(at, at, operator, operands)
        if operator == CALL and isinstance(function, Name):
            self.functions_wanted.add(function.text)
            return tree.Apply(at, at, self._name(at, function.text), operands)
        return tree.Apply(at, at, tree.Name(at, at, operator), operands)


def _array(at: int, values: list[tree.Expression], shape: Sequence[int]) -> tree.Expression:
    """Nested lists, or the one value that they would all hold."""
    if values.count(values[0]) < len(values):
        for length in reversed(shape):
            values = [tree.Operation(at, at, "array", values[i : i + length]) for i in range(0, len(values), length)]
    return values[0]

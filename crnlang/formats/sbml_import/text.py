"""Writes a `Model` as `.crn` text that a person would want to edit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from crnlang.formats import infix
from crnlang.formats.sbml_import import events, kinetics
from crnlang.formats.sbml_import.document import Element
from crnlang.formats.sbml_import.formulas import CALL, ids_in, substituted
from crnlang.formats.sbml_import.model import Event, Model, Quantity, Reaction, Side
from crnlang.formats.sbml_import.names import Group, Names
from crnlang.formats.translation import Translation, commented, one_line
from crnlang.ir import Call, Expr, Name, Number, Time
from crnlang.ir.expr import ZERO, is_number
from crnlang.syntax.words import spell_name


class Line(NamedTuple):
    text: str
    element: Element | None = None  # that it comes from


class Text:
    def __init__(self, model: Model) -> None:
        self.model, self.names = model, Names(model)
        self.spelt = self.names.spelt
        self.start_params = {id: self.names.new(f"{id}_start") for id in self._read_at_start()}
        self.spelt.update((name, name) for name in self.start_params.values())
        self.functions_wanted = model.functions.keys() - model.called
        self.own_pi = "pi" in self.names.taken or any("pi" in one.parameters for one in model.functions.values())

        self.reaction_names = self.names.of_reactions()
        self.events = list(events.statements(model))

    def translation(self) -> Translation:
        model, aliases = self.model, self.names.aliases
        lines = self._lines()
        # A local parameter becomes a global one, under its name in the language.
        quantities = {
            aliases.get(id, id): replace(one.identity, id=aliases[id]) if "." in id else one.identity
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
            "\n".join(line.text for line in lines),
            lambda number: model.document.span(lines[number].element),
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
            (self._lone("compartment", one, self._value(one)) for one in compartments),
            map(self._params, self.names.groups([one for one in others if one.id in model.params])),
            self._start_params(),
            (line for group in self.names.groups(states) for line in self._species(group)),
            (self._lone("let", one, self._value(one)) for one in derived),
            (line for reaction in model.reactions for line in self._reaction(reaction)),
            (self._rate_rule(one, one.rate) for one in (*compartments, *states) if one.rate),
            (line for event in self.events for line in self._event(event)),
        ]
        body = list(map(list, sections))  # before the functions, since it tells which are wanted
        parts = [list(self._heading()), self._functions(), *body]
        return [line for part in parts if part for line in (*part, Line(""))]

    def _read_at_start(self) -> list[str]:
        """The changing quantities that start values read. The language lets those read only params."""
        model, wanted = self.model, set[str]()
        for one in (model.quantities[id] for id in reversed(model.start_values)):
            if not one.rule or one.id in wanted:
                wanted.update(id for id in ids_in(model.start_formulas[one.id]) if id not in model.params)
        return [id for id in model.start_values if id in wanted]

    def _heading(self) -> Iterator[Line]:
        if title := self.model.document.model.getName() or self.model.document.model.getId():
            yield Line(f"# {one_line(title)}")
        if self.model.units:
            yield Line(f"units {', '.join(f'{key} = {unit}' for key, unit in self.model.units.items())}")

    def _functions(self) -> list[Line]:
        """All but those that only spelt out mass action, where an edit would have no effect."""
        lines: dict[str, Line] = {}
        while pending := self.functions_wanted - lines.keys():
            lines |= {id: self._function(id) for id in pending}
        return [lines[id] for id in self.model.functions if id in lines]

    def _function(self, id: str) -> Line:
        function = self.model.functions[id]
        own = {name: spell_name(name) for name in function.parameters}
        if "time" in own and self.model.reads_time:
            own["time"] = "time'"
        body = self._phrase(function.body, own).text
        return Line(f"function {self.spelt[id]}({', '.join(own.values())}) = {body}", function.element)

    def _lone(self, keyword: str, one: Quantity, value: str | None) -> Line:
        text = f"{keyword} {self.spelt[one.id]}{self._home(one)}" + (f" = {value}" if value else "")
        is_known = one.name in (one.id.rpartition(".")[2], self.names.aliases.get(one.id))
        return Line(commented(text, "" if is_known else one.name), one.element)

    def _home(self, one: Quantity) -> str:
        return f" in {self.spelt[one.compartment]}{' as amount' * one.as_amount}" if one.compartment else ""

    def _value(self, one: Quantity) -> str:
        return self._text(one.rule) if one.rule else self._start(one)

    def _start(self, one: Quantity) -> str:
        return self.start_params.get(one.id) or self._at_start(one)

    def _at_start(self, one: Quantity) -> str:
        def then(leaf: Name | Time) -> Expr:
            return Name(self.start_params.get(leaf.text, leaf.text)) if isinstance(leaf, Name) else ZERO

        return self._text(substituted(self.model.start_formulas[one.id], then))

    def _start_params(self) -> Iterator[Line]:
        for id, name in self.start_params.items():
            one = self.model.quantities[id]
            yield Line(f"param {name} = {self._at_start(one)}", one.element)

    def _params(self, group: Group) -> Line:
        values = list(map(self._start, group.members))
        if not group.shape:
            return self._lone("param", group.members[0], values[0])
        return Line(f"param {group.declared} = {_array(values, group.shape)}", group.members[0].element)

    def _species(self, group: Group) -> Iterator[Line]:
        members = group.members
        held = [one.is_boundary and not one.rate for one in members]
        signed = any(
            one.role != "species" or one.has_varying_count or not 0 <= self.model.start_values[one.id] < math.inf
            for one in members
        )
        keyword = "variable" if signed else "constant" if all(held) else "species"
        values = list(map(self._start, members))
        # An array would fix the params that it reads, and cannot say that only some members are constant.
        apart = [
            (is_held and keyword != "constant")
            or (bool(group.shape) and (one.id in self.start_params or not isinstance(one.start, Number)))
            for one, is_held in zip(members, held)
        ]
        shared = _array(["0" if is_apart else value for value, is_apart in zip(values, apart)], group.shape)
        if group.shape:
            start = "" if shared == "0" else f" = {shared}"
            yield Line(f"{keyword} {group.declared}{self._home(members[0])}{start}", members[0].element)
        else:
            yield self._lone(keyword, members[0], None if shared == "0" else shared)
        for one, value, is_held, is_apart in zip(members, values, held, apart):
            if is_apart:
                yield Line(f"{self.spelt[one.id]} @{'constant' if is_held else 'initial'} {value}", one.element)

    def _reaction(self, reaction: Reaction) -> Iterator[Line]:
        flux = reaction.flux
        name, spelt = self.reaction_names[flux.id] if flux.identity.id else ("", "")
        for place, one in enumerate(kinetics.statements(self.model, reaction)):
            label = spelt and f"{'reverse ' * place}{spelt}:"
            rates = ", ".join(f"{key} = {self._text(rate)}" for key, rate in one.rates.items())
            catalysts = f"by {self._side(one.catalysts)}" if one.catalysts else ""
            arrow = "<=>" if len(one.rates) == 2 else "->"
            parts = (label, self._side(one.reactants), arrow, self._side(one.products), catalysts, f"[{rates}]")
            comment = "" if flux.name == name else flux.name
            yield Line(commented(" ".join(filter(None, parts)), comment), flux.element)

    def _rate_rule(self, one: Quantity, rate: Expr) -> Line:
        return Line(f"d/dt {self.spelt[one.id]} = {self._text(rate)}", one.element)

    def _event(self, event: Event) -> Iterator[Line]:
        id, name = (event.identity.id, event.identity.name) if event.identity else ("", "")
        formulas = {"delay": event.delay, "priority": event.priority}
        options = [f"{key} = {self._text(formula)}" for key, formula in formulas.items() if formula]
        no, yes = ("false", "true") if self.names.taken.isdisjoint(("false", "true")) else (0, 1)
        options += [f"at_start = {no}"] * (not event.at_start) + [f"persistent = {no}"] * (not event.persistent)
        options += [f"values_at_trigger = {yes}"] * event.values_at_trigger
        trigger = self._phrase(event.trigger, self.spelt)
        if isinstance(event.trigger, Number) and not event.is_timed:
            trigger = infix.literal(event.trigger.value != 0)
        parts = [
            id and f"{spell_name(id)}:",
            f"{'at' if event.is_timed else 'when'} {trigger.text}",
            options and f"[{', '.join(options)}]",
        ]
        head, comment = " ".join(map(str, filter(None, parts))), "" if name == id else name
        body = [f"{self.spelt[target]} = {self._text(value)}" for target, value in event.assignments.items()]
        if len(body) > 1:
            texts = [commented(f"{head} {{", comment), *(f"  {one}" for one in body), "}"]
        else:
            texts = [commented(" ".join([head, "{", *body, "}"]), comment)]
        return (Line(text, event.element) for text in texts)

    def _side(self, side: Side) -> str:
        def term(id: str, count: Expr) -> str:
            if is_number(count, 1):
                return self.spelt[id]
            text = self._text(count)
            return f"{text if text.replace('.', '').isdecimal() else f'({text})'} {self.spelt[id]}"

        return " + ".join(term(id, count) for id, count in side)

    def _text(self, expr: Expr) -> str:
        return self._phrase(expr, self.spelt).text

    def _phrase(self, expr: Expr, spelt: Mapping[str, str]) -> infix.Phrase:
        match expr:
            case Name(id):
                return infix.Phrase(spelt[id])
            case Number(value, form):
                return infix.Phrase("pi") if form and not self.own_pi else infix.literal(value)
            case Call(operator, (Name(id), *operands)) if operator == CALL:
                self.functions_wanted.add(id)
                return infix.Phrase(f"{self.spelt[id]}({', '.join(self._phrase(one, spelt).text for one in operands)})")
            case Call(operator, operands):
                return infix.combine(operator, [self._phrase(one, spelt) for one in operands])
        return infix.Phrase("time")


def _array(values: list[str], shape: Iterable[int]) -> str:
    """Nested lists, or the one value that they would all hold."""
    if len(set(values)) > 1:
        for length in reversed(tuple(shape)):
            values = [f"[{', '.join(values[i : i + length])}]" for i in range(0, len(values), length)]
    return values[0]

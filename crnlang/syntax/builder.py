"""Builds the syntax tree as the parser reduces: one method for each rule of the grammar."""

from __future__ import annotations

import re
from typing import Any

from lark import Token, Transformer

from crnlang.syntax import tree

Parts = list[Any]


def _name(token: Any, indices: tuple[tree.Expression, ...] = (), end: int = 0) -> tree.Name:
    return tree.Name(token.start_pos, end or token.end_pos, token.value.strip("`"), indices)


def _string(token: Any) -> tree.String:
    text = re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], token[1:-1])
    return tree.String(token.start_pos, token.end_pos, text)


def _operation(operator: str, *operands: tree.Expression) -> tree.Operation:
    start, end = min(operand.start for operand in operands), max(operand.end for operand in operands)
    return tree.Operation(start, end, operator, list(operands))


def _ends(term: tree.Term | tree.Listed) -> tuple[tree.Node, tree.Node]:
    return (term.count or term.species, term.species) if isinstance(term, tree.Term) else (term, term)


def _flatten(items: Parts) -> Parts:
    return [one for item in items for one in (item if isinstance(item, list) else (item,))]


def _binder(node: tree.Expression) -> tree.Binder:
    if isinstance(node, tree.Operation) and node.operator == "in":
        pattern, members = node.operands
        items = tree.components(pattern)
        names = [item for item in items if isinstance(item, tree.Name) and not item.indices]
        if len(names) == len(items):
            return tree.Binder(node.start, node.end, names, members)
    return tree.Binder(node.start, node.end, [], node)


class Builder(Transformer[Token, Any]):
    def program(self, parts: Parts) -> list[tree.Statement]:
        return _flatten(parts)

    def block(self, parts: Parts) -> list[tree.Statement]:
        return _flatten(parts[1:-1])

    def value(self, parts: Parts) -> tree.Expression:
        return parts[0]

    def items(self, parts: Parts) -> Parts:
        return parts

    names = settings = indices = parameters = arguments = items

    def setting(self, parts: Parts) -> tuple[tree.Name, tree.Expression]:
        return parts[0], parts[1]

    parameter = setting

    def reaction(self, parts: Parts) -> tree.Reaction:
        reverse, name, reactants, arrow, products, catalysts, rates = parts
        first, last = name or (reactants and _ends(reactants[0])[0]), catalysts or products
        start = first.start if first and not reverse else (reverse or arrow).start_pos
        end = rates.end if rates else _ends(last[-1])[1].end if last else arrow.end_pos
        is_reversible = arrow == "<=>"
        return tree.Reaction(
            start, end, reactants, products, catalysts or [], is_reversible, rates, name, bool(reverse)
        )

    def side(self, parts: Parts) -> tree.Side:
        return [] if parts and isinstance(parts[0], Token) else _flatten(parts)

    def listed(self, parts: Parts) -> list[tree.Listed]:
        """One list for each term inside, so that none holds another."""
        keyword, terms, _, clauses, close = parts
        inner: Parts = [(one, []) if isinstance(one, tree.Term) else (one.term, one.clauses) for one in terms]
        return [tree.Listed(keyword.start_pos, close.end_pos, term, (clauses or []) + own) for term, own in inner]

    def term(self, parts: Parts) -> tree.Term:
        count, species = parts
        return tree.Term(self.number([count]) if isinstance(count, Token) else count, species)

    def rates(self, parts: Parts) -> tree.Rates:
        return tree.Rates(parts[0].start_pos, parts[-1].end_pos, parts[1:-1])

    def rate(self, parts: Parts) -> tree.Rate:
        return tree.Rate(parts[0] and _name(parts[0]), parts[1])

    def start_value(self, parts: Parts) -> tree.StartValue:
        species, mode, value = parts
        return tree.StartValue(species.start, value.end, species, mode.lstrip("@ \t")[0] == "c", value)

    def rate_rule(self, parts: Parts) -> tree.RateRule:
        return tree.RateRule(parts[0].start_pos, parts[2].end, parts[1], parts[2])

    def declarations(self, parts: Parts) -> list[tree.Declaration]:
        for declaration in parts[1:]:
            declaration.keyword = parts[0].value
        return parts[1:]

    def declaration(self, parts: Parts) -> tree.Declaration:
        (name, clauses), compartment, as_amount, value = parts
        end = (value or name).end
        return tree.Declaration(name.start, end, "", name, clauses, compartment, bool(as_amount), value)

    def declared(self, parts: Parts) -> tuple[tree.Name, list[tree.Clause]]:
        names, groups = parts[::4], [clauses or [] for clauses in parts[2::4]]
        counts = [sum(len(one.names) or 1 for one in clauses if isinstance(one, tree.Binder)) for clauses in groups]
        path = tuple((name.text, count) for name, count in zip(names[:-1], counts))
        text = ".".join(name.text for name in names)
        return tree.Name(names[0].start, names[-1].end, text, (), path), _flatten(groups)

    def module(self, parts: Parts) -> tree.Module:
        name, parameters, close, body = parts
        return tree.Module(name.start, close.end_pos, name, parameters or [], body)

    def instance(self, parts: Parts) -> tree.Instance:
        name, module, arguments, close = parts
        return tree.Instance((name or module).start, close.end_pos, name, module, arguments or [])

    def function(self, parts: Parts) -> tree.Function:
        name, parameters, body = parts
        return tree.Function(name.start, body.end, name, parameters or [], body)

    def alias(self, parts: Parts) -> tree.Alias:
        return tree.Alias(parts[0].start, parts[1].end, parts[0], parts[1])

    def use(self, parts: Parts) -> tree.Use:
        path = _string(parts[0])
        return tree.Use(path.start, path.end, path, parts[1] or [])

    def units(self, parts: Parts) -> tree.Units:
        return tree.Units(parts[0].start_pos, parts[0].end_pos, parts[1])

    def event(self, parts: Parts) -> tree.Event:
        name, trigger, _, options, _, body = parts
        return tree.Event((name or trigger).start, trigger.end, name, trigger, options or [], body)

    def schedule(self, parts: Parts) -> tree.Schedule:
        keyword, first, period, last = parts
        return tree.Schedule(keyword.start_pos, (last or period or first).end, first, period, last)

    def condition(self, parts: Parts) -> tree.Condition:
        return tree.Condition(parts[0].start_pos, parts[1].end, parts[1])

    def assignment(self, parts: Parts) -> tree.Assignment:
        return tree.Assignment(parts[0].start, parts[1].end, parts[0], parts[1])

    def loop(self, parts: Parts) -> tree.Loop:
        keyword, clauses, body = parts
        return tree.Loop(keyword.start_pos, clauses[-1].end, clauses, body)

    def conditional(self, parts: Parts) -> tree.Conditional:
        keyword, condition, body, otherwise = parts
        return tree.Conditional(keyword.start_pos, condition.end, condition, body, _flatten([otherwise or []]))

    def subnetwork(self, parts: Parts) -> tree.Subnetwork:
        return tree.Subnetwork(parts[0].start, parts[0].end, parts[0], parts[1])

    def clauses(self, parts: Parts) -> list[tree.Clause]:
        return [
            part if isinstance(part, tree.Guard) else _binder(part) for part in parts if not isinstance(part, Token)
        ]

    def guard(self, parts: Parts) -> tree.Guard:
        return tree.Guard(parts[1].start, parts[1].end, parts[1])

    def choice(self, parts: Parts) -> tree.Operation:
        then, _, condition, otherwise = parts
        return _operation("if", condition, then, otherwise)

    def binary(self, parts: Parts) -> tree.Operation:
        left, token, right = parts
        operator = "^" if token == "**" else token.value
        if operator == "-":
            operator, right = "+", tree.Operation(token.start_pos, right.end, "neg", [right])
        # Long sums stay flat, so that their length is not limited by recursion.
        if operator in tree.CHAINED and isinstance(left, tree.Operation) and left.operator == operator:
            left.operands.append(right)
            left.end = right.end
            return left
        return tree.Operation(left.start, right.end, operator, [left, right])

    def unary(self, parts: Parts) -> tree.Expression:
        token, operand = parts
        if token == "+":
            return operand
        return tree.Operation(token.start_pos, operand.end, "neg" if token == "-" else "not", [operand])

    def chain(self, parts: Parts) -> tree.Operation:
        links = [_operation(parts[i].value, parts[i - 1], parts[i + 1]) for i in range(1, len(parts), 2)]
        return links[0] if len(links) == 1 else _operation("and", *links)

    def member(self, parts: Parts) -> tree.Operation:
        return _operation("in", parts[0], parts[-1])

    def non_member(self, parts: Parts) -> tree.Operation:
        return _operation("not", self.member(parts))

    def number(self, parts: Parts) -> tree.Number:
        return tree.Number(parts[0].start_pos, parts[0].end_pos, float(parts[0]))

    def string(self, parts: Parts) -> tree.String:
        return _string(parts[0])

    def reference(self, parts: Parts) -> tree.Name:
        if len(parts) > 4:
            names = [self.reference(parts[first : first + 4]) for first in range(0, len(parts), 4)]
            text, indices = ".".join(name.text for name in names), [one for name in names for one in name.indices]
            path = tuple((name.text, len(name.indices)) for name in names[:-1])
            return tree.Name(names[0].start, names[-1].end, text, tuple(indices), path)
        token, _, indices, close = parts
        return _name(token, tuple(indices), close.end_pos) if indices else _name(token)

    def lone(self, parts: Parts) -> tree.Expression:
        return self.name(parts) if parts[0].type == "NAME" else self.number(parts)

    def name(self, parts: Parts) -> tree.Name:
        return _name(parts[0])

    def dotted(self, parts: Parts) -> tree.Name:
        return self.reference([part for token in parts for part in (token, None, None, None)])

    def apply(self, parts: Parts) -> tree.Apply:
        function, arguments, close = parts
        return tree.Apply(function.start, close.end_pos, function, arguments or [])

    def reduction(self, parts: Parts) -> tree.Comprehension:
        function, element, _, clauses, close = parts
        return tree.Comprehension(function.start, close.end_pos, function, element, clauses)

    def group(self, parts: Parts) -> tree.Operation:
        return _operation("tuple", parts[0], *parts[1])

    def array(self, parts: Parts) -> tree.Operation:
        return tree.Operation(parts[0].start_pos, parts[2].end_pos, "array", parts[1] or [])

    def set_literal(self, parts: Parts) -> tree.Operation:
        return tree.Operation(parts[0].start_pos, parts[2].end_pos, "set", parts[1] or [])

    def set_builder(self, parts: Parts) -> tree.Comprehension:
        opening, element, _, clauses, closing = parts
        return tree.Comprehension(opening.start_pos, closing.end_pos, None, element, clauses)

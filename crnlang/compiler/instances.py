"""The end of the first pass: goes through loops and into instances, to find their private names and named reactions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from crnlang.compiler import events, loops, modules, private, sites
from crnlang.compiler.scope import Scope
from crnlang.compiler.sites import Site
from crnlang.compiler.symbols import Entry
from crnlang.diagnostics import check_limit
from crnlang.ir import Family, Kind
from crnlang.syntax import tree

if TYPE_CHECKING:
    from crnlang.compiler.outline import Outline

MAX_NESTED = 50_000  # statements inside modules that make instances, written out

Passage = tuple[Scope, Sequence[tree.Statement]]


def gives_names(node: tree.Statement) -> bool:
    """Whether an instance or a named reaction is in the statement."""
    if isinstance(node, tree.Reaction):
        return node.name is not None
    if isinstance(node, tree.Reactions):
        return bool(node.names)
    return isinstance(node, tree.Instance) or any(map(gives_names, tree.body_of(node)))


class Instances:
    def __init__(self, plan: Outline) -> None:
        self.plan, self.symbols = plan, plan.symbols
        self.declared: dict[str, list[private.Declared]] = {}
        self._reactions: dict[str, list[Site]] = defaultdict(list)
        self._nested = 0

    def find(self, passages: Sequence[Passage]) -> None:
        """An error inside ends the search in that instance, since one that recurs would repeat it many times."""
        for group in self._level(passages):
            scope = group[0][0]
            assert scope.instance
            with self.plan.report.attempt(scope.instance.span):
                self._descend(group)
        offset = 0
        for name, own in self._reactions.items():
            span = own[0].scope.span(own[0].name)
            with self.plan.report.attempt(span):
                hint = f"in a loop, a name takes indices: `{name.rpartition('.')[2]}[i]: ...`"
                members, path, _ = sites.gather(own, "the name of a reaction", hint)
                self.symbols.reactions[name] = Family(name, Kind.DERIVED, offset, members, span=span, path=path)
                offset += members.size

    def _descend(self, passages: Sequence[Passage]) -> None:
        """Into the instances of one name."""
        for group in self._level(passages):
            self._descend(group)
        # Only now, since this writes the rows out, and endless recursion in a loop would make very many.
        own = [_as_site(scope) for scope, _ in passages]
        name = own[0].name.text.rpartition(".")[2]
        hint = f"each needs a name of its own; in a loop, give it indices: `{name}[i]: ...`"
        sites.gather(own, "the name of an instance", hint)

    def _level(self, passages: Sequence[Passage]) -> list[list[Passage]]:
        """The insides of the instances that these statements make, by name.

        Loops and conditions wait until the declarations around them are entered, since they may read those.
        """
        found: dict[str, list[Passage]] = defaultdict(list)
        waiting = self._waiting(passages)
        while waiting:
            scope, node = waiting.pop()
            self.symbols.expression_size = 0
            inside: list[Passage] = []
            match node:
                case tree.Loop(clauses=clauses, body=body):
                    inside = [(loops.bind(scope, loops.named(scope, clauses))[0], body)]
                case tree.Conditional():
                    inside = list(loops.branches(scope, node))
                case tree.Reaction(name=tree.Name() as name):
                    self._name_reaction(scope, name, node.is_reverse)
                case tree.Reactions():
                    for name, is_reverse in node.names.values():
                        self._name_reaction(scope, name, is_reverse)
                case tree.Instance():
                    self._nested += bool(scope.instance)
                    check_limit(self._nested, MAX_NESTED, "statements that make nested instances", scope.span(node))
                    self.symbols.note_labels(node.arguments)
                    inner, body = modules.enter(scope, node)
                    assert inner.instance
                    found[inner.instance.name].append((inner, body))
            waiting += self._waiting(inside) if inside else ()
        self.plan.subnetworks.update(dict.fromkeys(found))
        return list(found.values())

    def _name_reaction(self, scope: Scope, name: tree.Name, is_reverse: bool) -> None:
        inner, places = modules.indexed(scope, name)
        known = scope.private(name)
        self._reactions[known.text].append(Site(inner, known, places, is_reverse))

    def _waiting(self, passages: Sequence[Passage]) -> list[tuple[Scope, tree.Statement]]:
        """The last comes first, as on a stack."""
        return [(scope, node) for scope, body in passages if scope.size for node in self._entered(scope, body)][::-1]

    def _entered(self, scope: Scope, statements: Sequence[tree.Statement]) -> list[tree.Statement]:
        """Enters what needs no value to be known, and returns the other statements that matter here."""
        rest: list[tree.Statement] = []
        for node in statements:
            if scope.instance:
                self._enter(scope, node)
            if isinstance(node, tree.Subnetwork):
                rest += self._entered(scope, node.body)
            elif gives_names(node) or (scope.instance and isinstance(node, tree.Loop | tree.Conditional)):
                rest.append(node)
        return rest

    def _enter(self, scope: Scope, node: tree.Statement) -> None:
        match node:
            case tree.Declaration() if node.keyword != "set":
                name = scope.private(node.name).text
                if name not in self.declared or self.symbols.entries[name].symbol:
                    own = self.declared[name] = []
                    resolve = partial(private.resolve, own, self.plan.overrides.get(name))
                    self.symbols.declare(name, Entry(node.keyword, scope.span(node.name), resolve))
                self.declared[name].append((scope, node))
            case tree.Subnetwork(name=subnetwork):
                self.plan.subnetworks[scope.private(subnetwork).text] = None
            case tree.Assignment():
                raise events.stray_assignment(scope, node)
            case _:
                self.plan.note_uses(scope, node)


def _as_site(inner: Scope) -> Site:
    """The statement that makes these instances."""
    instance = inner.instance
    assert instance
    span, within = instance.span, instance.within
    name = tree.Name(span.start, span.end, within.name, (), within.path)
    return Site(inner.but(source=span.source, instance=instance.parent), name, instance.places)

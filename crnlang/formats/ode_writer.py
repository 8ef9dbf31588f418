"""The differential equations, and any events, for people to read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import sympy

from crnlang.diagnostics import check_limit
from crnlang.ir import Kind, Network
from crnlang.ir.algebra import with_explicit_truth
from crnlang.ir.events import Listed, listed
from crnlang.ir.usage import exported_params, follows_formula
from crnlang.symbolic import indexed_odes, odes
from crnlang.symbolic.algebra import literal
from crnlang.symbolic.expanded import MAX_SYMBOLIC_REACTIONS, algebra_of
from crnlang.symbolic.indexed import formula, has_form
from crnlang.symbolic.printing import TexPrinter, TextPrinter, terms_of

_TEX_LINE = 160  # characters of LaTeX that fill about one printed line


def text(network: Network, indexed: bool = False) -> Iterator[str]:
    """The ODEs as plain text."""
    show = TextPrinter().doprint
    for species, derivative in _derivatives(network, indexed).items():
        joint = "\n    " if indexed else " "
        yield f"d{show(species)}/dt = {joint.join(_signed(derivative, show))}\n"
    for place, (name, value) in enumerate(_definitions(network, indexed)):
        yield "\n" * (place == 0) + f"{show(name)} = {show(value)}\n"
    for place, event in enumerate(_events(network)):
        name = " ".join(event.name.split())
        yield "\n" * (place == 0) + f"{name}: " * bool(name) + _heading(event, show, " {} ".format).strip() + ":\n"
        yield from (f"    {show(target)} := {show(value)}\n" for target, value in event.assignments)


def latex(network: Network, indexed: bool = False) -> Iterator[str]:
    """The ODEs as LaTeX."""
    show = TexPrinter().doprint
    yield "\\documentclass{article}\n\\usepackage{amsmath}\n\\usepackage[margin=2cm]{geometry}\n"
    yield "\\allowdisplaybreaks\n\\begin{document}\n"
    equations = [(rf"\frac{{d{show(one)}}}{{dt}}", value) for one, value in _derivatives(network, indexed).items()]
    # TeX holds a whole environment in memory, so each equation has its own.
    for left, right in (*equations, *((show(name), value) for name, value in _definitions(network, indexed))):
        lines = [""]
        for term in _signed(right, show):
            lines += [""] * (bool(lines[-1]) and len(lines[-1] + term) > _TEX_LINE)
            lines[-1] += f" {term}"
        yield f"\\begin{{flalign*}}\n{left} ={{}}&" + " &\\\\\n&{}".join(lines) + " &\n\\end{flalign*}\n"
    for event in _events(network):
        name = f"{show(sympy.Symbol(event.name))}\\colon " if event.name else ""
        lines = [name + _heading(event, show, lambda word: rf"\text{{ {word.replace('_', ' ')} }}") + r"\colon"]
        lines += [rf"\quad {show(target)} \leftarrow {show(value)}" for target, value in event.assignments]
        yield "\\begin{flalign*}\n&" + " &\\\\\n&".join(lines) + " &\n\\end{flalign*}\n"
    yield "\\end{document}\n"


def _events(network: Network) -> list[Listed]:
    if not network.events:
        return []
    size = sum(events.size + sum(len(one.owners) for one in events.assignments) for events in network.events)
    check_limit(size, MAX_SYMBOLIC_REACTIONS, "events and assignments to write as equations", network.name)
    algebra = algebra_of(network, symbolic=True, blocks=())
    return listed(network.events, lambda expr, count: algebra.rows(expr, (count,)))


def _heading(event: Listed, show: Any, word: Callable[[str], str]) -> str:
    """The trigger and the options. `word` sets a word among formulas, with a space on each side."""
    heading = "".join(word(key) + show(value) for key, value in event.trigger.items())
    for key, value in event.options.items():
        heading += f",{word(key)}=" + (word(value).rstrip() if isinstance(value, str) else f" {show(value)}")
    return heading


def _derivatives(network: Network, indexed: bool) -> dict[Any, Any]:
    return indexed_odes(network, between_events=True) if indexed else odes(network, symbolic=True, between_events=True)


def _signed(total: Any, show: Any) -> Iterator[str]:
    for place, term in enumerate(terms_of(total)):
        if term.could_extract_minus_sign():
            yield f"- {show(-term)}" if place else f"-{show(-term)}"
        else:
            yield f"+ {show(term)}" if place else show(term)


def _definitions(network: Network, indexed: bool) -> Iterator[tuple[Any, Any]]:
    """The derived quantities' formulas, and the params' values, or their formulas where they follow an event."""
    algebra = algebra_of(network, symbolic=True, blocks=())
    for family in (*network.of_kind(Kind.DERIVED), *exported_params(network)):
        assert family.definition is not None
        if not follows_formula(network, family):
            formulas = list(map(literal, network.param_values[family.slots].tolist()))
        elif indexed and not family.index_set.axes and has_form(family.definition):
            formulas = [formula(network, family.definition)]
        else:
            formulas = algebra.rows(with_explicit_truth(family.definition), (family.size,))
        yield from zip(algebra.tables[family.kind][family.slots], formulas)

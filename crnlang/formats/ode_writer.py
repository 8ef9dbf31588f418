"""The differential equations, for people to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy

from crnlang.ir import Kind, Network
from crnlang.ir.algebra import with_explicit_truth
from crnlang.ir.usage import exported_params
from crnlang.symbolic import indexed_odes, odes
from crnlang.symbolic.algebra import literal
from crnlang.symbolic.expanded import algebra_of
from crnlang.symbolic.indexed import formula
from crnlang.symbolic.printing import TexPrinter, TextPrinter, terms_of

_TEX_LINE = 160  # characters of LaTeX that fill about one printed line


def text(network: Network, indexed: bool = False) -> Iterator[str]:
    show = TextPrinter().doprint
    for species, derivative in _derivatives(network, indexed).items():
        joint = "\n    " if indexed else " "
        yield f"d{show(species)}/dt = {joint.join(_signed(derivative, show))}\n"
    for place, (name, value) in enumerate(_definitions(network, indexed)):
        yield "\n" * (place == 0) + f"{show(name)} = {show(value)}\n"


def latex(network: Network, indexed: bool = False) -> Iterator[str]:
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
    yield "\\end{document}\n"


def _derivatives(network: Network, indexed: bool) -> dict[Any, Any]:
    return indexed_odes(network) if indexed else odes(network, symbolic=True)


def _signed(total: Any, show: Any) -> Iterator[str]:
    for place, term in enumerate(terms_of(total)):
        if term.could_extract_minus_sign():
            yield f"- {show(-term)}" if place else f"-{show(-term)}"
        else:
            yield f"+ {show(term)}" if place else show(term)


def _definitions(network: Network, indexed: bool) -> Iterator[tuple[Any, Any]]:
    """The derived quantities' formulas and the params' values."""
    algebra = algebra_of(network, symbolic=True, blocks=())
    for family in network.of_kind(Kind.DERIVED):
        assert family.definition is not None
        if indexed and not family.index_set.axes:
            formulas = [formula(network, family.definition)]
        else:
            formulas = algebra.rows(with_explicit_truth(family.definition), (family.size,))
        yield from zip(algebra.tables[Kind.DERIVED][family.slots], formulas)
    for family in exported_params(network):
        yield from zip(map(sympy.Symbol, family.names()), map(literal, network.param_values[family.slots].tolist()))

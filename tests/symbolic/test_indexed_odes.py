"""The indexed equations, added up term by term for every member, equal the expanded ones."""

from itertools import product

import pytest
import sympy

import crnlang
from crnlang.symbolic.indexed import Listed, Member, Span, SumOver

H1, H2, v1, v2, red, blue = sympy.symbols("H1 H2 v1 v2 red blue")
CANDIDATES = {"numbers": [sympy.Integer(n) for n in range(1, 7)], "labels": [H1, H2, v1, v2, red, blue]}


def members_of(written, sets):
    if isinstance(written, Span):
        return [sympy.Integer(n) for n in range(written.args[0], written.args[1] + 1)]
    return list(written.args) if isinstance(written, Listed) else sets[str(written)]


def holds(condition, sets):
    if isinstance(condition, Member):
        return condition.args[0] in members_of(condition.args[1], sets)
    if isinstance(condition, sympy.Eq | sympy.Ne):
        return (condition.lhs == condition.rhs) == isinstance(condition, sympy.Eq)
    return bool(condition)


def written_out(expr, sets):
    if isinstance(expr, SumOver):
        term, variables, conditions = expr.args
        ranges = [CANDIDATES["numbers" if str(variable)[0] in "lnm" else "labels"] for variable in variables]
        choices = (dict(zip(variables, values)) for values in product(*ranges))
        return sum(
            written_out(term.xreplace(one), sets)
            for one in choices
            if all(holds(c.xreplace(one), sets) for c in conditions)
        )
    if isinstance(expr, sympy.Indexed):
        return sympy.Symbol(str(expr).replace(" ", ""))
    return expr.func(*(written_out(argument, sets) for argument in expr.args)) if expr.args else expr


def assert_agree(network, sets, sizes):
    expanded = crnlang.odes(network, symbolic=True)
    for head, derivative in crnlang.indexed_odes(network).items():
        family = network.families[str(getattr(head, "base", head))]
        for name, texts in zip(family.names(), family.index_set.texts()):
            indices = [sympy.Integer(text) if text.isdigit() else sympy.Symbol(text) for text in texts]
            member = derivative.xreplace(dict(zip(getattr(head, "indices", ()), indices)) | sizes)
            assert sympy.expand(written_out(member, sets) - expanded[sympy.Symbol(name)]) == 0, name


def test_the_baum_welch_network():
    moves = [sympy.Tuple(*a, *b) for a in product([H1, H2], repeat=2) for b in product([H1, H2], repeat=2)]
    sets = {
        "Hidden": [H1, H2],
        "Symbol": [v1, v2],
        "StatePair": [sympy.Tuple(H1, H2), sympy.Tuple(H2, H1)],
        "SymbolPair": [sympy.Tuple(v1, v2), sympy.Tuple(v2, v1)],
        "MovePair": [pair for pair in moves if (pair[:2] == (H2, H2)) != (pair[2:] == (H2, H2))],
    }
    assert_agree(
        crnlang.load("baum-welch", {"L": 2, "data": ["v1", "v2"]}), sets, {sympy.Symbol("L"): sympy.Integer(2)}
    )


MIXED = """
param k = 2
set Colour = {red, blue}
species P[1..5] = 1, M = 1
constant light[Colour] = [0, 0.5]
for n in 1..4, c in Colour if c != red { P[n] + M -> P[n + 1] by light[c] [k = k / n] }
for n in 1..5, m in n..5 if n + m <= 5 { P[n] + P[m] -> P[n + m] }
for n in 1..2 { P[2 * n] -> (n) M [rate = k * sum(P[m] for m in 1..n)] }
P[5] -> M; P[4] -> M [3]; 2M -> P[1]
"""


@pytest.mark.parametrize("change", [lambda network: network, crnlang.fold_constants])
def test_loops_sums_and_flat_reactions_together(change):
    assert_agree(change(crnlang.loads(MIXED)), {"Colour": [red, blue]}, {})


def test_the_text_does_not_grow_with_the_network(tmp_path):
    for size in (10, 100_000):
        crnlang.save(crnlang.load("polymer", {"N": size}), tmp_path / f"{size}.txt", indexed=True)
    assert (tmp_path / "10.txt").read_text() == (tmp_path / "100000.txt").read_text()
    assert "(M*k_grow*P[n - 1] if n - 1 in 1..N - 1 else 0)" in (tmp_path / "10.txt").read_text()


def test_names_stay_text_in_latex(tmp_path):
    crnlang.save(crnlang.loads(r"`\input{x}` + a_b -> `50%$` + α"), tmp_path / "names.tex")
    text = (tmp_path / "names.tex").read_text()
    assert r"\input" not in text and "%" not in text and "$" not in text
    assert r"a\_b" in text and r"\alpha" in text


RINGS = {
    "0..N - 1 { X[n] + X[(n + 1) % N] -> 2 X[(n + 1) % N] }": "X[n]*X[(n - 1) mod N] - X[n]*X[(n + 1) mod N]",
    "1..N { X[n] -> X[n % N + 1] }": "X[((n - 2) mod N) + 1] - X[n]",
}


@pytest.mark.parametrize("loop", RINGS)
def test_a_ring_has_remainders_and_no_guards(loop, tmp_path):
    network = crnlang.loads(f"param N = 5; species X[{loop.partition(' {')[0]}]; for n in {loop}")
    assert_agree(network, {}, {sympy.Symbol("N"): sympy.Integer(5)})
    for suffix in ("txt", "tex"):
        crnlang.save(network, tmp_path / f"ring.{suffix}", indexed=True)
    assert " ".join((tmp_path / "ring.txt").read_text().split()) == f"dX[n]/dt = {RINGS[loop]}"
    assert r"\bmod N" in (tmp_path / "ring.tex").read_text()


def test_instances_whose_loops_share_a_variable():
    text = """module m(x, k) { for n in 1..2 { x[n] -> y [k * n] } }
    species P[1..3, 1..2], y; for n in 1..3 { c[n]: m(P[n], n) }"""
    assert_agree(crnlang.loads(text), {}, {})

"""Modules, against the same networks written out by hand."""

import numpy as np
import pytest

import crnlang
from crnlang.diagnostics import Source
from crnlang.syntax.formatter import format_source

ADD = """
module add(x, y, out, k = 1) {
  species carry = k
  -> out by x [k]; -> out by y [k]; out -> carry [k]
}
"""
CHAIN = ADD + "param N = 3; species s[1..N + 1] = 1, b = 2\nfor i in 1..N { stage[i]: add(s[i], b, s[i + 1], k = i) }"


def reactions(text, tmp_path):
    """Every reaction as a line, with the names that results use."""
    network = crnlang.loads(text)
    x = np.random.default_rng(0).uniform(0.5, 2, network.n_species)
    crnlang.save(network, tmp_path / "flat.crn")
    flat = crnlang.load(tmp_path / "flat.crn")
    assert flat.species == network.species
    assert flat.x0 == pytest.approx(network.x0)
    assert crnlang.rhs(flat)(0, x) == pytest.approx(crnlang.rhs(network)(0, x))
    formatted = format_source(Source("text", text))
    assert crnlang.loads(formatted).species == network.species
    return dict(zip(network.species, zip(network.x0, crnlang.rhs(network)(0, network.x0))))


# For each program, some species with their start values and their derivatives there.
CASES = {
    "no declarations": (ADD + "total: add(a, b, c, k = 2); a @i 3", {"c": (0, 6), "total.carry": (2, 0)}),
    "a loop": (CHAIN, {"s[3]": (1, 4), "stage[2].carry": (2, 2)}),
    "no name": (ADD + "species a = 1, c[1..2]; for i in 1..2 { add(a, a, c[i]) }", {"add_1[2].carry": (1, 0)}),
    "nested": (
        ADD + "module two(x) { species y[1..2] = [1, 5]; for i in 1..2 { in'[i]: add(x, y[i], x, i) }\n"
        "in'[2].carry -> }\nspecies a[1..2] = 1; for i in 1..2 { o[i]: two(a[i]) }",
        {"a[2]": (1, 11), "o[2].y[2]": (5, 0), "o[1].in'[2].carry": (2, 0)},
    ),
    "names do not leak": (
        "module m(x, y) { for i in 1..2 { x -> [y * i] } }\nparam x = 7; species y[1..2] = 1\n"
        "for i in 1..2 { n[i]: m(y[i], x + i) }",
        {"y[1]": (1, -24), "y[2]": (1, -27)},
    ),
    "a row of a family, and a set": (
        "module m(x, S) { species t = len(x); for j in S { x[j] -> t [rate = sum(x)] } }\n"
        "species X[i in 1..2, j in {a, b, c}] = i; for i in 1..2 { n[i]: m(X[i], {a, c}) }",
        {"X[2,b]": (2, 0), "X[2,c]": (2, -6), "n[1].t": (3, 6)},
    ),
    "sizes that differ": (
        "module m(n) { set S = 1..n; species x[j in S] = j * len(S); for j in S { x[j] -> [rate = sum(x)] } }\n"
        "for i in 1..3 { c[i]: m(i) }",
        {"c[3].x[2]": (6, -18), "c[1].x[1]": (1, -1)},
    ),
    "several statements": (
        ADD + "param k = 4; species a = 1; for i in 2..3 { s[i]: add(a, a, a, k) }; s[1]: add(a, a, a)",
        {"s[1].carry": (1, 1), "s[3].carry": (4, 4)},
    ),
    "declarations under a condition": (
        "module m(n) { if n > 1 { species big = n; param k = 2 } else { param k = 3 }; species x = 1; x -> [k] }\n"
        "for i in 1..2 { c[i]: m(i) }",
        {"c[1].x": (1, -3), "c[2].x": (1, -2), "c[2].big": (2, 0)},
    ),
    "recursion that ends": (
        "module t(n, up) { species x = n; -> up by x; if n > 1 { l: t(n - 1, x); r: t(n - 1, x) } }\nroot: t(3, out)",
        {"out": (0, 3), "root.x": (3, 4), "root.l.r.x": (1, 0)},
    ),
    "arrays": (
        "module m(w, k) { param v = [k, 2 * k]; species x[j in 1..len(w)] = w[j] * v[j] }\n"
        "param p = 5; for i in 1..2 { c[i]: m([i, p], i) }",
        {"c[2].x[1]": (4, 0), "c[2].x[2]": (20, 0), "c[1].x[2]": (10, 0)},
    ),
    "sums of arrays": (
        "module m(w) { species x = sum(w) + 100 * prod(w) }; param p = 5; for i in 1..2 { c[i]: m([i, p]) }; d: m([])",
        {"c[1].x": (506, 0), "c[2].x": (1007, 0), "d.x": (100, 0)},
    ),
    "a set for each instance": (
        "module m(x, Near) { species y[Near] = 1; -> x by sum(y[g] for g in Near); for i in Near { y[i] -> [i] } }\n"
        "set E = {(1, 2), (3, 2), (2, 1)}; species X[1..3]\n"
        "for i in 1..3 { n[i]: m(X[i], {g for g in 1..3 if (g, i) in E}) }; n[2].y[1] @i 5",
        {"X[1]": (0, 1), "X[2]": (0, 5), "X[3]": (0, 1), "n[2].y[3]": (1, -3), "n[1].y[2]": (1, -2)},
    ),
    "defaults": (
        "param k = 3; module m(x, k = k, h = 2 * k) { x -> [h] }; a: m(A); b: m(B, 1); A @i 1; B @i 1",
        {"A": (1, -6), "B": (1, -2)},
    ),
    "instances over edges": (
        "set E = {(b, a), (a, c)}; module m() { species x = 1; let y = 2 * x; d/dt x = y }\n"
        "for (u, v) in E { e[u, v]: m() }; e[a, c].x @initial 4",
        {"e[a,c].x": (4, 8), "e[b,a].x": (1, 2)},
    ),
    "an instance, a module and a function as arguments": (
        "module cell() { species x = 3 }; function f(v) = 2 * v; module use_it(c, kind, g) { own: kind()\n"
        "c.x -> own.x [rate = g(c.x)] }; for i in 1..2 { a[i]: cell(); u[i]: use_it(a[i], cell, f) }",
        {"a[2].x": (3, -6), "u[1].own.x": (3, 6)},
    ),
    "compartments": (
        "compartment big = 4; module m(home) { compartment v = 2; species x in v = 1, y in home; x -> y }; c: m(big)",
        {"c.x": (1, -1), "c.y": (0, 0.5)},
    ),
    "lists that differ in length": (
        "species X[i in 1..3] = i + 1, Y[1..3], Z = 1\n"
        "for j in 1..3 { Z -> sum((i) Y[i] for i in 1..j) by sum(X[i] for i in 1..3 if i < j) }",
        {"Z": (1, -9), "Y[1]": (0, 9), "Y[2]": (0, 16), "Y[3]": (0, 18)},
    ),
    "lists that repeat a species": (
        "species X[1..2] = 3, Y; sum(X) + sum(X[1] + sum(X[j] for j in 2..i) for i in 1..2) -> Y",
        {"X[1]": (3, -3 * 3**5), "X[2]": (3, -2 * 3**5), "Y": (0, 3**5)},
    ),
    "products": (
        "species X[i in 1..3] = i + 1, Y[j in 0..3] = prod(i for i in 1..j), Z; -> Z [rate = prod(X)]\n"
        "for j in 0..3 { -> Y[j] [rate = prod(X[i] for i in 1..j)] }",
        {"Y[0]": (1, 1), "Y[2]": (2, 6), "Y[3]": (6, 24), "Z": (0, 24)},
    ),
    "fluxes in rates": (
        "module m(x) { species y = 1; x: x <=> y [2, 1] }; species A[i in 1..2] = i, B\n"
        "for i in 1..2 { c[i]: m(A[i]) }; let f = flux(c[2].x); -> B [rate = f + 10 * flux(c[1].x)]",
        {"B": (0, 13)},
    ),
    "words stay free": ("module + reverse -> sum + flux + prod; module @i 2; reverse @i 1", {"prod": (0, 2)}),
}


@pytest.mark.parametrize("case", CASES)
def test_programs(case, tmp_path):
    text, expected = CASES[case]
    found = reactions(text, tmp_path)
    assert {name: found[name] for name in expected} == {name: pytest.approx(pair) for name, pair in expected.items()}
    assert crnlang.indexed_odes(crnlang.loads(text))


def test_instances_are_rows_and_subnetworks():
    network = crnlang.loads(CHAIN, {"N": 1000})
    assert (len(network.blocks), network.subnetwork_sizes()) == (3, {"stage": 3000})
    run = crnlang.simulate(crnlang.loads(CHAIN), 1, only=["stage[2]"])
    assert run["stage.carry"].shape == (101, 3)
    assert np.array_equal(run["stage[2].carry"], run["stage.carry"][:, 1])
    assert (run["stage.carry"][-1] != [1, 2, 3]).tolist() == [False, True, False]


@pytest.mark.parametrize("value", [{"stage.carry": [1, 9, 3]}, {"stage[2].carry": 9}, {"stage.carry": {2: 9}}])
def test_private_names_can_be_set(value):
    for network in (crnlang.loads(CHAIN, value), crnlang.loads(CHAIN).with_values(value)):
        assert network.x0[-3:].tolist() == [1, 9, 3]


def test_one_instance_of_a_private_family():
    network = crnlang.loads("module m(n) { species x[j in 1..n] = 10 * n + j }; for i in 1..3 { c[i]: m(i) }")
    run = crnlang.simulate(network, 1, select=["c[3].x", "c[2].x"])
    assert run["c[3].x"][0].tolist() == [31, 32, 33]
    names, values = run.table()
    assert (names[3:], values[0, 3:].tolist()) == (["c[2].x[1]", "c[2].x[2]"], [21, 22])


def test_a_private_param_that_shapes_the_network_can_be_set():
    assert crnlang.loads("module m() { param n = 2; species x[1..n] }; a: m()", {"a.n": 3}).n_species == 3


def test_events_in_instances_run_in_the_order_of_the_file():
    text = """module digit(x, d) { param done = 0; push: at 1 { x = 10 * x + d; done = d } }
    species x; a: digit(x, 1); for i in 2..3 { b[i]: digit(x, i); at 1 { x = 10 * x } }; c: digit(x, 4)"""
    run = crnlang.simulate(crnlang.loads(text), 2)
    assert (run["x"][-1], run["b.done"][-1].tolist()) == (120304, [2, 3])


def test_modules_come_from_other_files(tmp_path):
    (tmp_path / "add.crn").write_text(ADD + "inner: add(p, p, q)")
    (tmp_path / "main.crn").write_text('use "add" with inner.carry = 5\ntotal: add(a, b, c)')
    network = crnlang.load(tmp_path / "main.crn")
    assert dict(zip(network.species, network.x0)) == {"inner.carry": 5, "total.carry": 1} | dict.fromkeys("pqabc", 0)


def failure(text):
    with pytest.raises(crnlang.CrnError) as caught:
        crnlang.loads(text)
    return str(caught.value)


def test_a_wrong_argument_gives_one_error():
    assert failure(ADD + "species a, b; t: add(a, b, typo)").count("error") == 1


def test_undeclared_species_keep_the_order_of_the_file():
    assert crnlang.loads(ADD + "z -> ; t: add(a, b, c); y ->").species == ["t.carry", *"zabcy"]


def test_an_error_shows_the_module_and_the_instance():
    text = (
        "module m(x, n) {\n  x[n] ->\n}\nmodule o(n) { species X[1..2]\n in': m(X, n) }\nfor i in 1..3 { s[i]: o(i) }"
    )
    lines = failure(text).splitlines()
    assert lines[0] == "network:2:3: error: `s[3].X[3]` is out of range (where i = 3)"
    assert lines[3] == "network:5:2: note: in the instance `s[3].in'`"
    assert lines[6] == "network:6:17: note: made inside `s`"
    assert "in the instance `stage[3]`" in failure(CHAIN.replace("k = i)", "k = 2 - i)").replace("carry = k", "carry"))


MISTAKES = {
    "t: ad(a, b, c)": "did you mean `add`?",
    "t: add(a, b)": "the module is `add(x, y, out, k = ...)`",
    "t: add(a, b, c, 1, 2)": "takes 4 arguments, not 5",
    "t: add(a, b, c, rate = 2)": "has no argument `rate`",
    "t: add(a, b, k = 2, c)": "all need one",
    "t: add(a, b, c, x = a)": "`x` is given twice",
    "t: add(a, 3, c)": "`add` needs a species for `y`, but is given `3`; for a fixed value, declare `constant",
    "t: add(a, b, c, k = a)": "cannot depend on the species `a`",
    "t = add(a, b, c)": "`t: add(...)`",
    "t: add(a, b, c) [k = 2]": "goes in its round brackets",
    "t: add(a b c)": "separate arguments with commas",
    "t: add([a, b], b, c)": "a list is used whole, as `sum(x)`",
    "t: add": "`t: add()`",
    "add(a, b, c) as t": "name stands first",
    "let t = add(a, b, c)": "is a module, and has no value",
    "t: add(a, b, c); t: add(a, b, d)": "`t` is the name of an instance twice",
    "for i in 1..2 { t: add(a, b, c) }": "give it indices: `t[i]: ...`",
    "t[i in 1..2]: add(a, b, c)": "put it in a loop",
    "t[i]: add(a, b, c) for i in 1..2": "a loop stands around it",
    "t: add(a, b, c); let z = carry": "write `t.carry`",
    "t: add(a, b, c); t.cary ->": "did you mean `carry`?",
    "t: add(a, b, c); let z = t.out": "arguments keep their names",
    "t: add(a, b, c); let z = t": "such as `t.carry`",
    "t: add(a, b, c); t.carry = 2": "`t.carry @initial ...`",
    "species a[1..2], b; t: add(a, b, b)": "`a` takes 1 index, not 0",
    "module add(x) {}": "defined twice",
    "module m { A -> B }": "a module reads `module add(x, y, out) { ... }`",
    "def m(x) { x -> }": "a module reads",
    "m(x) { x -> }": "`module m(...) { ... }`",
    "module m(x[1..2]) {}": "bare names",
    "module m(x) { return x }": "returns nothing",
    "module m(x) { x -> y }; t: m(a)": "declare `species y` in the module",
    "module m(x) { species x }": "is an argument of `m`",
    "module m(x) { x[1] -> }; t: m(a)": "not a declared family",
    "module m(S) { for i in S { -> a } }; t: m(3); a ->": "needs a set such as `1..N` for `S`",
    "module m(k) { at 1 { k = 2 } }; t: m(3)": "needs a species or a param for `k`",
    "module m(x) { function f(y) = y }": "move it out",
    "module m(x) { a: m(x); b: m(x) }; t: m(a)": "nest without end",
    "module m(x) { for i in 1..9 { a[i]: m(x) } }; t: m(a)": "end that with a condition",
    "R: A -> B; R: B -> C": "`R` is the name of a reaction twice",
    "for i in 1..2 { R: A -> B }": "`R[i]: ...`",
    "R: A -> B; let f = R": "`flux(R)`",
    "A -> B; let f = flux(A)": "`R: A -> B`",
    "R: A -> B; B -> [flux(R)]": "cannot depend on a flux",
    "R: A -> B [rate = flux(R)]": "in terms of itself",
    "R: A -> B [rate = f]; let f = flux(R)": "in terms of itself, through a flux",
    "species X[1..2]; X[i] -> for i in 1..2": "`sum(X[i] for i in 1..N)`",
    "species X[1..2]; X[1] -> by prod(X)": "listed with `sum(...)`",
    "species X[1..2]; for j in 0..2 { sum(X[i] for i in 1..j) -> }": "neither reactants nor products (where j = 0)",
    "NF.kB -> A": "backticks",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_mistakes_say_what_to_write(text):
    assert MISTAKES[text] in failure(ADD + text)

"""Faults that users have met in other tools."""

import runpy
from collections import Counter

import libsbml
import numpy as np
import pytest
import roadrunner
import sympy

import crnlang
from crnlang.diagnostics import CrnWarning
from networks import reactions

NAMES = [
    "pi",
    "gamma",
    "beta",
    "E",
    "I",
    "N",
    "lambda",
    "deg",
    "time",
    "Time",
    "α",
    "t",
    "x0",
    "inf",
    "nan",
    "exp",
    "compartment",
    "k",
    "R1",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("role", ["species", "param"])
def test_any_name_works_in_every_output(name, role, tmp_path):
    network = crnlang.loads(f"{role} {name} = 2\nspecies A = 1, B = 1\nA -> [rate = {name} * A]\nB -> B + B [0.5]")
    a = network.species.index("A")
    assert crnlang.simulate(network, 1, rtol=1e-9)["A"][-1] == pytest.approx(np.exp(-2))
    assert crnlang.odes(network, symbolic=True)[sympy.Symbol("A")] == -sympy.Symbol(name) * sympy.Symbol("A")
    for extension in ("xml", "py", "crn", "txt", "tex"):
        crnlang.save(network, tmp_path / f"out.{extension}")
    assert runpy.run_path(str(tmp_path / "out.py"))["rhs"](0, network.x0)[a] == -2
    assert crnlang.odes(crnlang.load(tmp_path / "out.crn")) == crnlang.odes(network)
    assert name in (tmp_path / "out.txt").read_text()
    document = libsbml.readSBML(str(tmp_path / "out.xml"))
    assert document.checkConsistency() == 0
    if name.lower() in ("pi", "time", "inf", "α"):
        result = roadrunner.RoadRunner(str(tmp_path / "out.xml")).simulate(0, 1, 2)
        assert (result["time"][-1], result["[A]"][-1]) == pytest.approx((1, np.exp(-2)), rel=1e-4)


def test_a_second_order_reaction_has_no_factorial():
    assert crnlang.simulate(crnlang.loads("2A -> B [k = 1]; A @i 1"), 1, rtol=1e-9)["A"][-1] == pytest.approx(1 / 3)


def test_indices_that_coincide_merge(tmp_path):
    head = "species x[1..2] = 3, y\n"
    looped = crnlang.loads(head + "for i in 1..2, j in i..2 { x[i] + x[j] -> y }")
    spelt = crnlang.loads(head + "2x[1] -> y; x[1] + x[2] -> y; 2x[2] -> y")
    assert reactions(looped) == reactions(spelt)
    assert crnlang.odes(looped) == crnlang.odes(spelt)
    for number, network in enumerate((looped, spelt)):
        crnlang.save(network, tmp_path / f"{number}.xml")
    assert (tmp_path / "0.xml").read_text() == (tmp_path / "1.xml").read_text()


def test_a_catalyst_is_unchanged_and_stays_in_the_rate():
    run = crnlang.simulate(crnlang.loads("A + E -> B + E; A @i 1; E @i 3"), 1, rtol=1e-9)
    assert (run["E"] == 3).all()
    assert run["A"][-1] == pytest.approx(np.exp(-3))


def test_a_count_has_no_exponent():
    assert reactions(crnlang.loads("A -> 2e1B + 2E1"))[0][1] == Counter(e1B=2, E1=2)


def test_two_reactions_need_a_separator():
    with pytest.raises(crnlang.CrnError, match="1:8: error"):
        crnlang.loads("A -> B C -> D")


def test_start_values_that_are_negative_repeated_or_unused():
    with pytest.raises(crnlang.CrnError, match=r"2:6: error: .* cannot be negative"):
        crnlang.loads("A -> B\nA @i -1")
    with pytest.raises(crnlang.CrnError, match=r"3:1: error: `A` is given a start value twice"):
        crnlang.loads("species A\nA @i 1\nA @c 2")
    with pytest.warns(CrnWarning, match=r"2:1: warning: `Bee` is in no reaction"):
        crnlang.loads("A -> Be\nBee @i 1")


def test_an_array_of_the_wrong_length():
    with pytest.raises(crnlang.CrnError, match="has 3 entries, but its value has 2 entries"):
        crnlang.loads("param k[1..3] = [1, 2]")


def test_an_index_past_its_range():
    with pytest.raises(crnlang.CrnError, match=r"2:25: error: `P\[6\]` is out of range \(where n = 5\)"):
        crnlang.loads("species P[1..5]\nfor n in 1..5 { P[n] -> P[n+1] }")


def test_fast_decay_with_coarse_output():
    run = crnlang.simulate(crnlang.loads("A -> [k = 100]; A @i 1"), 10, points=4)
    np.testing.assert_allclose(run["A"], np.exp(-100 * run.t), atol=1e-9)


def test_results_are_addressed_by_name():
    run = crnlang.simulate(crnlang.load("polymer", {"N": 4}), 1, points=7)
    assert (run["P"].shape, run["P[3]"].shape, run["mass"].shape) == ((7, 4), (7,), (7,))
    assert (run["P"][:, 2] == run["P[3]"]).all()
    with pytest.raises(KeyError, match="did you mean `mass`"):
        run["mas"]


def test_thousands_of_reactions_are_one_block():
    network = crnlang.loads("species x[1..50] = 1\nfor i in 1..50, j in 1..50 { x[i] + x[j] -> x[j] }")
    assert (network.n_reactions, len(network.blocks)) == (2500, 1)
    assert crnlang.simulate(network, 1, rtol=1e-9)["x[7]"][-1] == pytest.approx(1 / 51)

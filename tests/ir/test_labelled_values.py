"""Values that come with labels go to the members that those name, whatever their order."""

import math

import pandas as pd
import pytest

import crnlang
from crnlang.cli import main

TEXT = """
set Colour = {red, green}
param base = 5
param w[Colour] = [1, 2], W[Colour, 1..2] = base, plain = [1, 2]
species X[Colour] = 3
"""


def loaded(values):
    return crnlang.loads(TEXT, params=values)


def changed(values):
    return crnlang.loads(TEXT).with_values(values)


def value(network, name):
    return crnlang.simulate(network, 1, points=2)[name][0].tolist()


@pytest.mark.parametrize("given", [loaded, changed])
def test_labels_decide(given):
    frame = pd.DataFrame({2: [40, 20], 1: [30, 10]}, index=["green", "red"])
    network = given({"w": pd.Series({"green": 7, "red": 8}), "W": frame, "X": {"green": 9}, "plain": pd.Series([4, 6])})
    assert value(network, "w") == [8, 7]
    assert value(network, "W") == [[10, 20], [30, 40]]
    assert value(network, "X") == [3, 9]
    assert value(network, "plain") == [4, 6]
    assert value(given({"w": frame[[1]]}), "w") == [10, 30]
    assert value(given({"plain": pd.Series({2: 4, 1: 6})}), "plain") == [6, 4]


@pytest.mark.parametrize("given", [loaded, changed])
def test_members_left_out_still_follow_their_formula(given):
    assert value(given({"W": {("red", 2): 0}}).with_values({"base": 6}), "W") == [[6, 0], [6, 6]]


@pytest.mark.parametrize("given", [loaded, changed])
def test_a_row_for_the_whole_network(given):
    row = pd.Series({"X[green]": 1, "base": 2})
    for values in (row, row.to_frame(), row.to_frame().T):
        assert (value(given(values), "X"), value(given(values), "base")) == ([3, 1], 2)


@pytest.mark.parametrize("given", [loaded, changed])
def test_an_unknown_label_is_refused(given):
    with pytest.raises(crnlang.CrnError, match=r"there is no `w\[gren\]`(.|\n)*did you mean `w\[green\]`"):
        given({"w": pd.Series({"gren": 7, "red": 8})})


def test_the_plain_dialect_leaves_out_unused_constants(tmp_path):
    assert not main(["compile", "baum-welch", "--bimolecular", "--fold-constants", "-o", str(tmp_path / "x.crn")])
    names = crnlang.load(tmp_path / "x.crn").species
    assert "theta_H1_H2" in names
    assert not [name for name in names if name.startswith("E_")]


def test_going_on_from_a_run():
    text = "param k = 1; param h = 2 * k; species X[i in 1..2, j in i..2] = i; X[1, 2] -> [h]; at 1 { k = k / 2 }"
    network = crnlang.loads(text)
    first = crnlang.simulate(network, 2, rtol=1e-9)
    for later in (network, crnlang.loads(text)):
        second = crnlang.simulate(later.with_values(first), 2, rtol=1e-9)
        assert second["X[1,2]"][-1] == pytest.approx(math.exp(-2 - 1 - 1 - 0.5), rel=1e-6)
        assert (second["k"][-1], second["X[2,2]"][0]) == (0.25, 2)


def test_going_on_from_a_steady_state_or_from_nearly_nothing():
    network = crnlang.loads("-> A [6]; A -> [2]; B @i 1; B -> [1000]")
    assert network.with_values(crnlang.steady_state(network)).x0 == pytest.approx([3, 0], abs=1e-5)
    for until in (0.1, 1, 10, 100):
        assert network.with_values(crnlang.simulate(network, until)).x0[1] == pytest.approx(0, abs=1e-9)
    with pytest.raises(crnlang.CrnError, match="`B` was not recorded"):
        network.with_values(crnlang.simulate(network, 1, select=["A"]))


@pytest.mark.parametrize("transform", [crnlang.make_dna, crnlang.make_bimolecular, crnlang.fold_constants])
def test_going_on_in_a_transformed_network(transform):
    network = transform(crnlang.loads("species A = 4, B = 2, C = 1, D; constant E = 1; A + B + C -> D by E [0.1]"))
    half = crnlang.simulate(network, 1, rtol=1e-9)
    twice, whole = crnlang.simulate(network.with_values(half), 1, rtol=1e-9), crnlang.simulate(network, 2, rtol=1e-9)
    assert twice.states[-1] == pytest.approx(whole.states[-1], rel=1e-5, abs=1e-9)

"""Values change on a shared program, and nothing that users call shares working memory."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import crnlang
from crnlang.numeric.sharing import shared
from crnlang.solver.system import System

MODEL = """
param k = 0.5, twice = 2 * k, start = 3, w[i in 1..3] = i * twice
compartment cell = 2
species A in cell = start, B, C[1..3] = 1, idle = 1
constant E = 1
A -> B by E [twice]
B -> A by idle [0.1]
for i in 1..3 { C[i] -> B [w[i]] }
B -> [rate = k * E * B / (start + B)]
"""
CHANGES = {"k": 0.1, "twice": 4, "start": 1, "w[2]": 7, "cell": 5, "A": 2, "C": [1, 0, 2], "E": 0, "idle": 0}


@pytest.mark.parametrize("seed", range(20))
def test_setting_values_one_after_another_is_loading_with_them(seed):
    names = np.random.default_rng(seed).permutation(list(CHANGES))[:4]
    network = crnlang.loads(MODEL)
    for name in names.tolist():
        crnlang.simulate(network, 1)
        network = network.with_values({name: CHANGES[name]})
    loaded = crnlang.loads(MODEL, {name: CHANGES[name] for name in names.tolist()})
    for options in ({}, {"stochastic": True, "seed": 1, "volume": 50}):
        ours, expected = (crnlang.simulate(one, 5, **options).states for one in (network, loaded))
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(crnlang.rhs(network)(0, loaded.x0 + 1), crnlang.rhs(loaded)(0, loaded.x0 + 1))


def test_one_program_serves_all_values_that_switch_nothing_off():
    network = crnlang.loads(MODEL)
    system = shared(network, System)
    assert shared(network.with_values({"k": 9, "E": 3, "cell": 1}).with_values({"A": 0}), System) is system
    assert len(shared(network.with_values({"E": 0}), System).lowered.program.fluxes.cells) < len(
        system.lowered.program.fluxes.cells
    )


def test_a_run_does_not_depend_on_the_runs_before_it():
    network = crnlang.loads(MODEL)
    first = crnlang.simulate(network, 5)
    crnlang.simulate(network.with_values({"k": 1e4}), 1e3, rtol=1e-3, atol=1e-3)
    again = crnlang.simulate(network, 5)
    assert np.array_equal(first.states, again.states) and first.stats == again.stats
    assert np.array_equal(first.states, crnlang.simulate(pickle.loads(pickle.dumps(network)), 5).states)


@pytest.mark.parametrize(
    ("values", "words"),
    [({"k": -1}, "rate constant is -2"), ({"start": -1}, "start value of `A`"), ({"cell": 0}, "size of `cell`")],
)
def test_what_follows_from_a_value_is_checked(values, words):
    with pytest.raises(crnlang.CrnError, match=words):
        crnlang.loads(MODEL).with_values(values)


def test_threads():
    network = crnlang.load("polymer", {"N": 300})
    f, states = crnlang.rhs(network), np.random.default_rng(0).random((400, network.n_species))
    laws = crnlang.loads(MODEL)
    g = crnlang.rhs(laws)
    for job in (
        lambda x: f(0, x),
        lambda x: g(0, x[:7]),
        lambda x: g.jacobian(0, x[:7]).toarray(),
        lambda x: crnlang.simulate(laws.with_values({"k": x[0]}), 5).states,
    ):
        with ThreadPoolExecutor(4) as pool:
            assert np.array_equal(list(pool.map(job, states)), list(map(job, states)))


def test_a_folded_network_follows_its_constants():
    folded = crnlang.fold_constants(crnlang.loads("species A = 1, B; constant E = 1; subnetwork s { A -> B by E }"))
    for network in (folded, folded.only(["s"]), folded.with_values({"E": 0})):
        result = crnlang.scan(network, {"E": [0.1, 1, 10]}, 1)
        assert result["A"] == pytest.approx(np.exp([-0.1, -1, -10]), rel=1e-3)


def test_helpers_follow_the_values_that_they_stand_for():
    network = crnlang.loads("param k = 1; species A = 1, B, C = 1, D = 1; A -> B by C + D [k]")
    made = crnlang.make_bimolecular(network)
    run = crnlang.simulate(made.with_values({"C": 3}).with_values({"D": 0.5}), 1)
    assert (run["helper"][0, 0], run["A"][-1]) == pytest.approx((1.5, np.exp(-1.5)), rel=1e-4)
    assert crnlang.simulate(made.with_values({"k": 1e3}), 1)["fast"][0] == 1e6
    assert crnlang.simulate(made.with_values({"fast": 7}).with_values({"k": 1e3}), 1)["fast"][0] == 7


GENES = "species P[{lacI, tetR}] = 1, x[1..3] = 1; param W[{a, b}, 1..2] = 1"


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("P", pd.Series({"tetR": 5, "lacI": 7}), [7, 5]),
        ("P", {"tetR": 5}, [1, 5]),
        ("P", pd.Series([5, 7]), [5, 7]),
        ("x", pd.Series([4, 5, 6], [3, 1, 2]), [5, 6, 4]),
        ("W", pd.DataFrame({2: {"b": 4, "a": 2}, 1: {"b": 3, "a": 1}}), [[1, 2], [3, 4]]),
        ("W", pd.DataFrame([[3, 4], [1, 2]], ["b", "a"]), [[1, 2], [3, 4]]),
        ("W", pd.Series({("b", 1): 3, ("a", 2): 2}), [[1, 2], [3, 1]]),
    ],
)
def test_labelled_values_go_by_label(name, value, expected):
    assert crnlang.simulate(crnlang.loads(GENES).with_values({name: value}), 1)[name][0].tolist() == expected


def test_an_unknown_label_is_refused():
    with pytest.raises(crnlang.CrnError, match=r"no `P\[tetr\]`\s+hint: did you mean `P\[tetR\]`"):
        crnlang.loads(GENES).with_values({"P": pd.Series({"tetr": 5, "lacI": 7})})


def test_a_species_called_time_has_a_column_of_its_own():
    network = crnlang.loads("species time = 2; time ->")
    run = crnlang.simulate(network, 1)
    assert next(run.csv()) == "time,value(time)\n" and run["value(time)"][0] == 2
    result = crnlang.scan(network, {"time": [1, 2]}, 1, 3)
    assert result.table()[0] == ["start(time)", "time", "value(time)"] and result["time"][1, 0] == 2

"""Events in ODE runs, stochastic runs and scans."""

import math

import numpy as np
import pytest
from scipy.linalg import expm

import crnlang


def run(text, until, points=101, **options):
    return crnlang.simulate(crnlang.loads(text), until, points, **options)


def test_repeated_doses_and_the_rows_at_their_times():
    result = run("species gut; gut -> [0.1]; at 0 every 12 until 96 { gut = gut + 5 }", 120, 11)
    doses = np.arange(0, 97, 12)
    exact = [5 * np.exp(-0.1 * (t - doses[doses <= t])).sum() for t in result.t]
    np.testing.assert_allclose(result["gut"], exact, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"stochastic": True}])
def test_rounding_loses_no_event_and_no_row(options):
    text = "param n = 0, m = 0; at 0 every 0.1 until 0.3 { n = n + 1 }; at 0.3 { m = n }"
    for until, points in ((0.3, 4), (1, 11)):
        result = run(text, until, points, **options)
        assert result["n"][:4].tolist() == [1, 2, 3, 4] and result["m"][2:4].tolist() == [0, 4]
        assert result["n"][-1] == 4


def test_division_at_a_threshold():
    result = run("species X = 1; param n = 0; X -> 2X; when X >= 2 { X = X / 2; n = n + 1 }", 10)
    assert result["n"].tolist() == (result.t // math.log(2)).tolist()
    np.testing.assert_allclose(result["X"], np.exp(result.t % math.log(2)), rtol=1e-3)


def test_a_condition_that_holds_only_briefly_is_seen():
    text = "variable x = -1e3; param n = 0; d/dt x = 1; when x^2 < 1e-8 { n = n + 1 }"
    assert run(text, 1e6)["n"][-1] == 1


@pytest.mark.parametrize("rtol", [1e-6, 1e-10, 1e-13])
def test_a_run_gets_past_the_moment_at_which_firings_crowd_together(rtol):
    """Each firing halves the gap between A and 1. From t = 1 on, the condition holds for good."""
    result = run("variable A = 2, B = 1; d/dt A = -1; d/dt B = 1; when B > A { B = 1 }", 2, rtol=rtol)
    assert result.states[-1] == pytest.approx([0, 2], abs=1e-6)


def test_what_rests_on_a_changed_value_follows_it():
    text = """
        param k = 1, twice = 2 * k
        species A = twice, B = 1, X = 1, Y
        constant on = 0, C = 1
        let seen = twice * A
        A -> [twice]; B -> by on; X -> Y by C; Y -> X by C
        at 1 { k = 0.25; on = 3; X = X + 4 }
    """
    for network in (crnlang.loads(text), crnlang.fold_constants(crnlang.loads(text))):
        result = crnlang.simulate(network, 2, 3)
        assert result["A"][-1] == pytest.approx(2 * math.exp(-2.5), rel=1e-4)
        assert result["B"][-1] == pytest.approx(math.exp(-3), rel=1e-4)
        assert result["X"] + result["Y"] == pytest.approx([1, 5, 5])
        assert result["seen"] == pytest.approx(np.array([2, 0.5, 0.5]) * result["A"])
    fixed = crnlang.simulate(crnlang.loads(text).with_values({"twice": 1}), 2)
    assert fixed["A"][-1] == pytest.approx(math.exp(-2), rel=1e-4)
    assert next(result.csv()).endswith(",seen,k\n")


def test_amounts_are_kept_when_a_volume_changes():
    text = "compartment cell = 1; species A in cell = 800; constant C in cell = 4; A -> by C [0]; at 1 { cell = 4 }"
    for options in ({}, {"stochastic": True}):
        result = run(text, 2, 3, **options)
        assert (result["A"].tolist(), result["C"].tolist()) == ([800, 200, 200], [4, 1, 1])
        assert result.amount("A").tolist() == [800] * 3
    growing = run("compartment cell = 1 + time; species A in cell = 1; 2A -> [0.5]", 3)
    np.testing.assert_allclose(growing.amount("A"), 1 / (1 + np.log1p(growing.t)), rtol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_random_doses_and_changes_against_the_matrix_exponential(seed):
    draw = np.random.default_rng(seed)
    times, doses, rates = draw.uniform(0, 10, 30).round(1), draw.random(30), draw.uniform(0, 2, 30)
    text = """
        param times[1..30], doses[1..30], rates[1..30], k = 1
        species A, B
        A -> B [k]; B -> [0.3]
        for i in 1..30 { at times[i] { A = A + doses[i]; k = rates[i] } }
    """
    x, k, t = np.zeros(2), 1, 0
    for i in [*np.argsort(times, kind="stable"), None]:
        later = 10 if i is None else times[i]
        x, t = expm(np.array([[-k, 0], [k, -0.3]]) * (later - t)) @ x, later
        x, k = (x, k) if i is None else (x + np.array([doses[i], 0]), rates[i])
    network = crnlang.loads(text, {"times": times, "doses": doses, "rates": rates})
    np.testing.assert_allclose(crnlang.simulate(network, 10).states[-1], x, rtol=1e-4)
    counts = crnlang.simulate(network, 10, stochastic=True, volume=1e4, runs=20, seed=seed).states[:, -1]
    assert (np.abs(counts.mean(axis=0) - x) < 5 * np.sqrt(x / 1e4 / 20) + 1e-3).all()


def test_a_stochastic_condition_is_tested_after_every_reaction():
    text = "species X; param n = 0; -> X [10]; when X >= 7 { X = 0.4; n = n + 1 }"
    result = run(text, 700, 1001, stochastic=True, seed=1)
    assert result["X"].max() == 6 and 7 * result["n"][-1] + result["X"][-1] == result.stats["events"]


def test_scans_vary_times_and_doses():
    network = crnlang.loads("param when = 1, dose = 1; species A; A ->; at when { A = A + dose }")
    result = crnlang.scan(network, {"when": [0, 1, 3], "dose": [1, 2]}, 2)
    np.testing.assert_allclose(result["A"], np.outer([math.exp(-2), math.exp(-1), 0], [1, 2]), rtol=1e-4)
    with pytest.raises(crnlang.CrnError, match="the period is 0"):
        crnlang.loads("param p = 1; species A; at 0 every p { A = 1 }").with_values({"p": 0})


@pytest.mark.parametrize("options", [{}, {"stochastic": True}])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "param x = 0\nup: when x < 1 { x = 1 }\nwhen x > 0 { x = 0 }",
            "without end at t = 0: `up`, the one on line 3",
        ),
        ("param x = 0\nat 0 every 1e-12 { x = 1 }", "2:1: error: too many timed events"),
        ("param x = 0\nwhen time > x { x = time }", "without end"),
    ],
)
def test_events_without_end_are_an_error(text, words, options):
    with pytest.raises(crnlang.CrnError, match=words):
        run(text, 10, **options)


@pytest.mark.parametrize("call", [crnlang.rhs, crnlang.steady_state])
def test_what_cannot_follow_events_says_so(call):
    with pytest.raises(crnlang.CrnError, match="cannot hold events"):
        call(crnlang.load("dosing"))
    with pytest.raises(crnlang.CrnError, match="compartment that varies, as `cell` does"):
        call(crnlang.loads("compartment cell = 1; d/dt cell = 1"))

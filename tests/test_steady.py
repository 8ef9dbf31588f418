import json
import math

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import brentq

import crnlang


def steady(text, **params):
    return crnlang.steady_state(crnlang.loads(text, params))


@pytest.mark.parametrize(("x", "i", "kf", "kr"), [(1, 3, 1e3, 1), (1e-9, 2e-9, 1e9, 0.1), (5e6, 1e6, 1, 1e-3)])
def test_binding_is_not_negative_and_keeps_its_totals(x, i, kf, kr):
    state = steady(f"X + I <=> XI [{kf}, {kr}]; X @i {x}; I @i {i}")
    b = x + i + kr / kf
    assert state["XI"] == pytest.approx(2 * x * i / (b + math.sqrt(b * b - 4 * x * i)), rel=1e-9, abs=0)
    assert state.x.min() > 0
    assert [state["X"] + state["XI"], state["I"] + state["XI"]] == pytest.approx([x, i], rel=1e-13, abs=0)


@pytest.mark.parametrize(("start", "end"), [(0, 1), (1.999, 1), (2, 2), (2.001, 3), (50, 3)])
def test_the_start_chooses_among_steady_states(start, end):
    """dX/dt = -(X - 1)(X - 2)(X - 3)."""
    assert steady("0 <=> X [6, 11]; 2X <=> 3X [6, 1]", X=start)["X"] == pytest.approx(end, rel=1e-10)


def test_an_epidemic_ends_where_its_own_course_leads():
    state = steady("S + I -> 2I [3]; I -> R; S @i 0.99; I @i 0.01")
    assert state["S"] == pytest.approx(brentq(lambda s: math.log(s / 0.99) + 3 * (1 - s), 1e-3, 0.5), rel=1e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A <=> B; B -> C [1e-12]; A @i 1", [0, 0, 1]),
        ("X + F -> 2X [1e-9]; F <=> G; X @i 1e-12; F @i 1", [1, 0, 0]),
        ("A + B -> C; C <=> D [1e3, 1e3]; A @i 1; B @i 1", [0, 0, 0.5, 0.5]),
        ("A -> B [0.04]; 2B -> B + C [3e7]; B + C -> A + C [1e4]; A @i 1", [0, 0, 1]),
        ("0 <=> X; X -> Y [1.98]; 2X + Y -> 3X", [1, 1.98]),
        ("A -> [rate = A / (1e-3 + A)]; A @i 5", [0]),
        ("0 <=> X; X + Y -> 2Y [5]; Y ->", [1, 0]),
        ("compartment a = 2, b = 3\nspecies A in a = 5, B in b\nA -> B", [0, 10 / 3]),
        ("species A = 2", [2]),
    ],
)
def test_slow_and_awkward_endings(text, expected):
    state = steady(text)
    assert state.x == pytest.approx(expected, abs=1e-8)
    assert state.x.min() >= 0


def test_tiny_values_from_an_empty_start():
    assert steady("-> A [1e-15]; A ->; 2A -> [1e15]")["A"] == pytest.approx(5e-16, rel=1e-8, abs=0)


def test_a_variable_may_rest_below_zero():
    assert steady("variable V = 10\nd/dt V = -(V + 70)")["V"] == pytest.approx(-70)


@pytest.mark.parametrize("seed", range(10))
def test_linear_networks_with_rates_far_apart(seed):
    rates = 10 ** np.random.default_rng(seed).uniform(-4, 3, (5, 5))
    text = "param k[1..5, 1..5] = 1\nspecies x[1..5] = 1\nfor i in 1..5, j in 1..5 if i != j { x[i] -> x[j] [k[i, j]] }"
    shares = null_space(rates.T - np.diag(rates.sum(axis=1)), 1e-13)[:, 0]
    assert steady(text, k=rates)["x"] == pytest.approx(5 * shares / shares.sum(), rel=1e-6)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("0 <=> X; X -> Y [3]; 2X + Y -> 3X", "may oscillate"),
        ("-> A", "grow without bound"),
        ("A -> 2A; A @i 1", "grow without bound"),
        ("-> A [rate = 1 if time > 1e9 else 0]", "reads `time`"),
    ],
)
def test_no_steady_state(text, reason):
    with pytest.raises(crnlang.CrnError, match=reason):
        steady(text)


def test_command(cli):
    status, out, err = cli("steady", "polymer", "--select", "mass", "--select", "P[2]")
    rows = [line.split(",") for line in out.splitlines()]
    assert (status, [row[0] for row in rows]) == (0, ["name", "mass", "P[2]"])
    assert float(rows[1][1]) == pytest.approx(11, rel=1e-13)
    assert "residual" in err
    report = json.loads(cli("steady", "approximate-majority", "--set", "Y=0.6", "--json").out)
    assert report["values"] == pytest.approx({"X": 0, "Y": 1.15, "B": 0})
    assert report["residual"] < 1e-12
    assert cli("steady", "oscillator", "--max-steps", 5000)[:2] == (1, "")


def test_egfr_agrees_with_a_long_run(corpus):
    network = crnlang.load(corpus / "net" / "egfr_net.net")
    state = crnlang.steady_state(network)
    assert state.x == pytest.approx(crnlang.simulate(network, 2000, 2, rtol=1e-9).states[-1], rel=1e-5)
    assert state.residual == np.abs(crnlang.rhs(network)(0, state.x)).max() < 1e-8

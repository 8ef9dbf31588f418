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


def differences(network, values):
    """Central differences of the steady state, with a column for each value."""

    def at(name, value):
        return crnlang.steady_state(network.with_values({name: value}), rtol=1e-9).x

    return np.array([(at(name, v * 1.0001) - at(name, v * 0.9999)) / (2e-4 * v) for name, v in values.items()]).T


@pytest.mark.parametrize(("amount", "speed"), [(1, 1), (1e-12, 1e12), (1e12, 1e-12), (1e-9, 1e-6)])
def test_sensitivities_of_binding_on_any_scale(amount, speed):
    x, i, kd = 3 * amount, amount, 1e-4 * amount
    network = crnlang.loads(f"param kd = {kd}\nX + I <=> XI [{speed} / kd, {speed}]; X @i {x}; I @i {i}")
    state = crnlang.steady_state(network, sensitivities=["kd", "X", "I"])
    free_x, free_i, bound = state["X"], state["I"], state["XI"]
    expected = np.array([-bound, free_i, free_x]) / (kd + free_x + free_i)
    assert state.slopes("XI") == pytest.approx(expected, rel=1e-9, abs=0)
    assert state.sensitivity("I", "kd", scaled=True) == pytest.approx(-expected[0] * kd / free_i, rel=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_sensitivities_with_compartments_constants_and_whole_laws(seed):
    network = crnlang.loads("""param k = 1, K = 1, total = 1, twice = 2 * k
    compartment cell = 1, nucleus = 1
    constant fuel = 1
    species A in cell = total, B in cell = 1, C in nucleus = 1, D in nucleus as amount, E in cell = 1, idle = 1
    A + B <=> C [k, 1]; C -> D by fuel [twice]; D -> A + B [rate = E * idle * D / (K + D)]
    -> E [rate = 1 + A]; E ->
    let share = C / total""")
    names = ["k", "K", "total", "cell", "nucleus", "fuel", "B", "C", "E", "idle"]
    values = dict(zip(names, np.random.default_rng(seed).uniform(0.3, 3, len(names))))
    network = network.with_values(values)
    state = crnlang.steady_state(network, sensitivities=names)
    slopes = np.array([state.slopes(name) for name in network.species])
    assert slopes == pytest.approx(differences(network, values), rel=1e-6, abs=1e-8)
    total = values["total"]
    assert state.sensitivity("share", "total") == pytest.approx(
        (state.sensitivity("C", "total") - state["share"]) / total
    )


def test_sensitivities_at_the_end_of_an_epidemic():
    """From the final size: log(S / S0) = k (S - S0 - I0)."""
    network = crnlang.loads("param k = 3\nS + I -> 2I [k]; I -> R; S @i 0.99; I @i 0.01")
    state = crnlang.steady_state(network, sensitivities=["k", "S", "I"])
    s = state["S"]
    assert state.slopes("S") == pytest.approx(np.array([s - 1, 1 / 0.99 - 3, -3]) / (1 / s - 3), rel=1e-5)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("A -> B [k]; A -> C; A @i 1", "B", [1 / 9, 2 / 3]),
        ("2A -> B [k]; A @i 1", "B", [0, 0.5]),
        ("variable A = 1, B = 0\nd/dt A = 0.3 * B - k * A; d/dt B = k * A - 0.3 * B", "B", [0.3 / 2.3**2, 2 / 2.3]),
        ("A -> B [k]; A -> C", "B", [0, 2 / 3]),
        ("A <=> B [k, 1]; B -> C [0]; A @i 1", "B", [1 / 9, 2 / 3]),
        ("A <=> B [k, 1]; A @i 1; B @i 2", "B", [1 / 3, 2 / 3]),
        ("species A = 1\nlet B = k * A", "B", [1, 2]),
    ],
)
def test_sensitivities_of_singular_and_idle_networks(text, name, expected):
    state = crnlang.steady_state(crnlang.loads("param k = 2\n" + text), sensitivities=["k", "A"])
    assert state.slopes(name) == pytest.approx(expected, abs=1e-6)


def test_sensitivities_of_a_large_network_to_a_family():
    """A ring, in which each species is in proportion to 1 / k."""
    k = np.random.default_rng(0).uniform(1, 2, 200)
    text = "param k[0..199] = 1\nspecies x[0..199] = 1\nfor i in 0..199 { x[i] -> x[(i + 1) % 200] [k[i]] }"
    state = crnlang.steady_state(crnlang.loads(text, {"k": k}), sensitivities="k")
    assert state.sensitivity("x", "k", scaled=True) == pytest.approx(1 / k / (1 / k).sum() - np.eye(200), rel=1e-8)


def test_a_sensitivity_that_does_not_exist():
    with pytest.raises(crnlang.CrnError, match="to `leak` does not settle"):
        crnlang.steady_state(crnlang.loads("param leak = 0; A <=> B; B -> C [leak]; A @i 1"), sensitivities=["leak"])


def test_sensitivities_from_the_command(cli, tmp_path):
    (path := tmp_path / "pair.crn").write_text("param k = 3; A <=> B [k, 1]; A @i 8")
    call = "steady", path, "--select", "B", "--sensitivity", "k"
    name, value = cli(*call, "--plot", tmp_path / "ranks.png").out.splitlines()[-1].split(",")
    assert (name, float(value), (tmp_path / "ranks.png").exists()) == ("d(B)/d(k)", pytest.approx(0.5), True)
    assert json.loads(cli(*call, "--scaled", "--json").out)["sensitivities"] == pytest.approx({"dln(B)/dln(k)": 0.25})
    assert cli(*call, "--all").status == cli("steady", path, "--scaled").status == 2

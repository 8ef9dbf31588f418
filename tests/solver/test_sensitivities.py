"""Forward sensitivities against closed forms and central differences."""

import math

import numpy as np
import pytest

import crnlang
from crnlang import hmm, plot
from crnlang.ir.slopes import Directions
from crnlang.numeric.sharing import shared
from crnlang.solver.system import System
from networks import random_problem


def differences(network, name, value, until, select, points=8):
    step = 1e-4 * value
    runs = [
        crnlang.simulate(network.with_values({name: value + sign * step}), until, points, 1e-12, 1e-14, select=select)
        for sign in (1, -1)
    ]
    return (runs[0].table()[1] - runs[1].table()[1]) / (2 * step)


def assert_agrees(network, names, until, select=None, tolerance=1e-4):
    run = crnlang.simulate(network, until, 8, 1e-8, sensitivities=names, select=select)
    directions = run.sensitivities.directions
    ours = run.sensitivity_table()[1].reshape(8, -1, len(directions.names))
    scale = np.abs(run.table()[1]).max(axis=0) + 1e-9
    for column, (name, value) in enumerate(zip(directions.names, directions.values(network))):
        error = (ours[..., column] - differences(network, name, value, until, select)) * value / scale
        assert np.abs(error).max() < tolerance, name


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_decay_in_closed_form(scale):
    network = crnlang.loads(f"param k = 0.5; species A = {scale}, B; A -> B [k]; let square = B^2")
    run = crnlang.simulate(network, 10, sensitivities=["k", "A", "B"])
    left = np.exp(-0.5 * run.t)
    np.testing.assert_allclose(run.sensitivity("B", "k") / scale, run.t * left, atol=2e-5)
    np.testing.assert_allclose(run.sensitivity("B", "A"), 1 - left, atol=2e-5)
    np.testing.assert_allclose(run.sensitivity("B", "B"), 1)
    np.testing.assert_allclose(run.sensitivity("square", "k") / scale**2, 2 * (1 - left) * run.t * left, atol=4e-5)
    np.testing.assert_allclose(run.sensitivity("A", "k", scaled=True), -0.5 * run.t, atol=1e-3)
    assert run.sensitivity("k", "k").tolist() == [1] * 101


def test_what_is_absent_has_a_sensitivity():
    network = crnlang.loads("param k = 0; species A = 1, B, X; constant E = 0; A -> B by E; B -> [k]; X -> 2X")
    run = crnlang.simulate(network, 3, sensitivities=["E", "k", "X"])
    assert run.slopes("A")[-1] == pytest.approx([-3, 0, 0])
    assert run.sensitivity("X", "X")[-1] == pytest.approx(math.exp(3), rel=1e-4)


def test_the_time_of_a_threshold_in_closed_form():
    text = "param k = 2, level = 0.1, fired = 0; species A = 1; A -> [k]; when A < level { fired = time }"
    run = crnlang.simulate(crnlang.loads(text), 3, sensitivities=["k", "level", "A"])
    assert run.slopes("fired")[-1] == pytest.approx([-math.log(10) / 4, -5, 0.5], rel=1e-4)


def test_families_keep_their_shapes():
    network = crnlang.loads(
        "param k[1..2, 1..3] = 1; species x[1..2] = 1\nfor i in 1..2, j in 1..3 { x[i] -> [k[i, j]] }"
    )
    run = crnlang.simulate(network, 1, 5, sensitivities=["k", "x[2]"])
    assert run.sensitivity("x", "k").shape == (5, 2, 2, 3) and run.slopes("x").shape == (5, 2, 7)
    assert run.sensitivity("x[1]", "k")[-1] == pytest.approx(-math.exp(-3) * np.array([[1] * 3, [0] * 3]), rel=1e-4)
    assert run.sensitivity("x", "x[2]")[-1] == pytest.approx([0, math.exp(-3)], rel=1e-4)
    with pytest.raises(crnlang.CrnError, match=r"to `x\[1\]` was not asked for"):
        run.sensitivity("x", "x")


PARTS = [
    "{a} -> {b} [{p}]",
    "{a} + {b} -> {c} [{p} * {q}]",
    "{a} -> {b} by {c} [follower]",
    "2{a} <=> {b} [{p}, {q}]",
    "{a} -> {b} [rate = {p} * {a} / ({q} + {a})]",
    "-> {a} [rate = {p} * {b}^{q} / (1 + {b}^{q}) + total / 9]; {a} ->",
    "-> {a} [rate = max(0, sin({p} * time))]",
    "-> {a} [rate = {q} if {p} < time < {p} + {q} else 0]",
    "-> {a} [rate = {q} if time % (1 + {p}) < {q} / 2 else 0]",
    "-> {a} [rate = {p} if clock > {q} else 0]",
    "at {p} {{ {a} = {a} * {q} + time }}",
    "at {p} every 1 + {q} {{ {a} = {a} + {b} / 2; changed = changed + {p} / 4 }}",
    "when clock > {p} {{ {a} = {a} + {q} * {b} }}",
    "when clock > {p} [delay = {q} * {b}, values_at_trigger = true] {{ {a} = {b} + time }}",
    "when clock > {p} [delay = {q}] {{ changed = {a} }}",
    "at 2 * {p} {{ cell = cell * (1 + {q}) }}",
]


@pytest.mark.parametrize("seed", range(48))
def test_random_networks_with_switches_and_events(seed):
    draw = np.random.default_rng(seed)
    lines = [f"param p{n} = {draw.uniform(0.3, 1.5)}" for n in range(4)]
    lines += ["param changed = 0.5, follower = changed * p0", "let total = A + p1 * B"]
    lines += ["compartment cell = 1.5", "compartment other = 2" + "; d/dt other = p2 / 5" * (seed % 3 == 0)]
    lines += ["species A in cell = 1, B in cell = 2 * p3, C in other = 0.5, D = 1, clock = 0.1"]
    lines += ["-> clock [rate = p0 + D / 10]", "A -> D [follower]"]
    for part in [PARTS[seed % len(PARTS)], *draw.choice(PARTS, 4)]:
        names = [*draw.permutation(list("ABCD")), *draw.permutation(["p0", "p1", "p2", "p3"])]
        lines.append(part.format(**dict(zip("abcdpq", names))))
    names = ["p0", "p1", "p2", "p3", "changed", "A", "C", "cell", "clock"]
    assert_agrees(crnlang.loads("\n".join(lines)), names, 4, ["A", "amount(B)", "C", "D", "total", "follower"])


def test_the_baum_welch_network():
    network = hmm.network(*random_problem(1, 2, 2, [30]), "leaderless")
    assert_agrees(network, ["theta", "psi"], 20, ["theta", "psi"])


def test_the_slopes_of_the_right_hand_side():
    network = crnlang.loads("param k = 2, j = k^2; species A, B; A -> B [j]; B -> [rate = exp(k * B)]")
    slopes = crnlang.rhs(network).slopes(0, [3, 0.5], Directions.of(network, ["k", "j"]))
    assert slopes == pytest.approx(np.array([[-12, -3], [12 - 0.5 * math.e, 3]]))


@pytest.mark.parametrize(
    ("network", "options", "words"),
    [
        (crnlang.load("polymer"), {"sensitivities": ["N"]}, "shapes the network"),
        (crnlang.load("polymer"), {"sensitivities": ["mass"]}, "derived quantity"),
        (crnlang.load("polymer"), {"sensitivities": ["M"], "stochastic": True}, "stochastic run has no"),
        (crnlang.fold_constants(crnlang.loads("A -> by E; E @c 2")), {"sensitivities": ["E"]}, "a transform"),
    ],
)
def test_refusals(network, options, words):
    with pytest.raises(crnlang.CrnError, match=words):
        crnlang.simulate(network, 1, **options)


def test_the_command_and_the_plot(cli, tmp_path):
    (tmp_path / "a.crn").write_text("param k = 2, j = 0.01; species A = 3; A -> [k]; A -> [j]")
    call = "simulate", tmp_path / "a.crn", "--until", 1, "--points", 2, "--sensitivity", "j", "--sensitivity", "k"
    header, _, last = cli(*call, "--scaled", "--plot", tmp_path / "a.png").out.splitlines()
    assert header == "time,A,dln(A)/dln(j),dln(A)/dln(k)" and (tmp_path / "a.png").stat().st_size
    assert list(map(float, last.split(",")[2:])) == pytest.approx([-0.01, -2], rel=1e-4)
    figure = plot.plot_sensitivities(
        crnlang.simulate(crnlang.load(tmp_path / "a.crn"), 1, sensitivities=["k", "j", "A"])
    )
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["j", "k", "A"]


def test_a_network_that_needs_gmres():
    pairs = np.random.default_rng(1).integers(300, size=(1500, 2))
    lines = [f"S{a} <=> S{b} [k, {1 + b % 3}]" for a, b in pairs if a != b]
    network = crnlang.loads("\n".join(["param k = 1", *lines, "S0 @i 1"]))
    assert not shared(network, System).plan.exact
    assert_agrees(network, ["k"], 1, ["S0", "S1"])

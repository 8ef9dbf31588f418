"""Eigenvalues, the search for all steady states, and branches."""

import csv
import json
import math

import numpy as np
import pytest
from scipy.linalg import orth
from scipy.optimize import brentq, linear_sum_assignment

import crnlang
from crnlang.diagnostics import CrnWarning
from crnlang.plot import plot_branch

SCHLOEGL = "param k = 6, d = 11\n0 <=> X [k, d]; 2X <=> 3X [6, 1]"
EPIDEMIC = "param k = 3\nS + I -> 2I [k]; I -> R; S @i 0.99; I @i 0.01"


def close(expected, rel=1e-7):
    return pytest.approx(expected, rel=rel, abs=0)


def roots(function, grid):
    values = function(grid)
    places = np.flatnonzero(values[:-1] * values[1:] < 0)
    return np.array([brentq(function, grid[i], grid[i + 1], xtol=1e-300) for i in places])


def slope(function):
    return lambda x: function(x * (1 + 1e-30j)).imag


@pytest.mark.parametrize(
    ("text", "stability", "eigenvalues"),
    [
        ("A <=> B [2, 3]; A @i 1", "stable", [-5]),
        ("compartment a = 2, b = 4\nspecies A in a = 5, B in b\nA -> B [rate = 3 * A - 2 * B]", "stable", [-4]),
        ("A -> B; B -> C; C -> D; A @i 1", "stable", [-1, -1, -1]),
        ("A -> [rate = A]; A @i 1", "stable", [-1]),
        ("0 <=> X; X + Y -> 2Y [5]; Y ->", "unstable", [4, -1]),
        ("X -> 2X; X + Y -> 2Y; Y ->; X @i 1; Y @i 1", "marginal", [1j, -1j]),
        ("-> A [1e12]; A -> [1e12]; -> B by A [1e-12]; B -> [1e-12]; B @i 1; A @i 1", "stable", [-1e-12, -1e12]),
        (EPIDEMIC, "marginal", None),
        ("2A -> B; A @i 1", "marginal", None),
        ("species A = 2", "stable", []),
    ],
)
def test_stability_of_the_state_reached(text, stability, eigenvalues):
    state = crnlang.steady_state(crnlang.loads(text))
    assert (state.stability, state.stable) == (stability, stability == "stable")
    assert eigenvalues is None or state.eigenvalues.tolist() == close(eigenvalues)


def test_an_eigenvalue_far_below_the_rounding_of_the_others():
    """A loop whose eigenvalues are close to its three rates, with the slowest halved by the feedback."""
    text = """variable a = 0, b = 0, c = 0
    d/dt a = 1e12 * (c / 2 - a); d/dt b = a - b; d/dt c = 1e-12 * (b - c)"""
    state = crnlang.steady_state(crnlang.loads(text))
    assert state.stable
    assert state.eigenvalues.tolist() == close([-5e-13, -1, -1e12], 1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_eigenvalues_of_random_networks_in_compartments(seed):
    """Against a complex-step Jacobian of equations written out here, on the span of the reactions."""
    random = np.random.default_rng(seed)
    volumes = random.uniform(0.3, 3, 6)
    sides = [(random.choice(6, 2, False), random.choice(6, random.integers(1, 3), False)) for _ in range(4)]
    constants = random.uniform(0.3, 3, (4, 2))
    lines = [f"compartment v{i} = {v}\nspecies x{i} in v{i} = 1" for i, v in enumerate(volumes)]
    changes = np.zeros((6, 4))
    for j, ((left, right), (kf, kr)) in enumerate(zip(sides, constants)):
        names = [[f"x{i}" for i in side] for side in (left, right)]
        law = f"({kf} * {' * '.join(names[0])} - {kr} * {' * '.join(names[1])}) / (1 + x{j})"
        lines.append(f"{' + '.join(names[0])} -> {' + '.join(names[1])} [rate = {law}]")
        changes[left, j] -= 1
        changes[right, j] += 1
    network = crnlang.loads("\n".join(lines))
    state = crnlang.steady_state(network)

    def fluxes(x):
        pairs = enumerate(zip(sides, constants))
        return np.array([(k[0] * x[a].prod() - k[1] * x[b].prod()) / (1 + x[j]) for j, ((a, b), k) in pairs])

    # A law is per unit volume of the first species that its reaction changes.
    homes = [next((i for i in (*left, *right) if changes[i, j]), 0) for j, (left, right) in enumerate(sides)]
    moves = changes * volumes[homes] / volumes[:, None]
    jacobian = np.array([moves @ fluxes(state.x + 1e-30j * e).imag / 1e-30 for e in np.eye(6)]).T
    basis = orth(moves)
    expected = np.linalg.eigvals(basis.T @ jacobian @ basis)
    distances = np.abs(expected[:, None] - state.eigenvalues)
    assert len(expected) == len(state.eigenvalues)
    assert distances[linear_sum_assignment(distances)].max() < 1e-7


def test_a_slow_cycle_among_fast_bindings_is_stable():
    text = "A + B <=> C [1e11, 3e11]; C + D <=> E [2e11, 1e11]; E -> F + B + D; F -> A [0.7]; A @i 3; B @i 2; D @i 1"
    network = crnlang.loads(text)
    assert [state.stability for state in (crnlang.steady_state(network), *crnlang.steady_states(network))] == [
        "stable"
    ] * 2


def test_schloegl_has_three_states_and_two_folds():
    network = crnlang.loads(SCHLOEGL)
    states = crnlang.steady_states(network)
    assert [state["X"] for state in states] == close([1, 2, 3], 1e-12)
    assert [state.eigenvalues[0] for state in states] == close([-2, 1, -2], 1e-12)
    assert [state.stable for state in states] == [True, False, True]
    branch = crnlang.branch(network, "k", (0.1, 10))
    assert (branch.folds, branch.hopfs) == (close([6 - 2 / 27**0.5, 6 + 2 / 27**0.5], 1e-10), [])
    x = branch["X"]
    assert branch.values == close(x**3 - 6 * x**2 + 11 * x, 1e-11)
    assert branch.stable.tolist() == (np.abs(x - 2) > 3**-0.5 + 1e-7).tolist()
    assert (branch.values[0], branch.values[-1]) == (0.1, 10)


@pytest.mark.parametrize("span", [(0, 1e6), (1e-12, 1e12), (10, 0.1)])
def test_folds_close_together_in_a_wide_range(span):
    d = 11.9999
    folds = [2 * d - 16 + sign * 2 * ((12 - d) / 3) ** 1.5 for sign in (-1, 1)]
    assert crnlang.branch(crnlang.loads(SCHLOEGL, {"d": d}), "k", span).folds == close(folds, 1e-11)


@pytest.mark.parametrize(("amount", "speed"), [(1, 1), (1e-12, 1e12), (1e12, 1e-12), (1e-9, 1e-9)])
def test_the_brusselator_on_any_scale(amount, speed):
    network = crnlang.loads(
        f"constant B = 6; species X, Y\n0 <=> X [{1.5 * amount * speed}, {speed}]\nX -> Y by B [{speed}]\n"
        f"2X + Y -> 3X [{speed / amount**2}]"
    )
    (state,) = crnlang.steady_states(network)
    assert ([state["X"], state["Y"]], state.stable) == (close([1.5 * amount, 4 * amount]), False)
    branch = crnlang.branch(network, "B", (0, 10))
    assert (branch.hopfs, branch.folds, branch.crossings) == (close([1 + 1.5**2], 1e-9), [], [])


@pytest.mark.parametrize("seed", range(8))
def test_roots_that_lie_decades_apart(seed):
    random = np.random.default_rng(seed)
    wanted = np.sort(10 ** random.uniform(-12, 12, 3)) if seed % 2 else 10 ** random.uniform(-12, 12) * np.arange(1, 6)
    terms = enumerate(-np.poly(wanted)[::-1])
    text = "\n".join(f"{n or ''}{'X' * bool(n)} -> {n + (1 if c > 0 else -1)}X [{abs(c)}]" for n, c in terms)
    states = crnlang.steady_states(crnlang.loads(text.replace(" 0X", "")))
    assert [state["X"] for state in states] == close(wanted.tolist())
    assert [state.stable for state in states] == [i % 2 == 0 for i in range(len(wanted))]


def double_phosphorylation(seed):
    """A network, and its substrate's total at a steady state as a function of free kinase over free phosphatase."""
    random = np.random.default_rng(seed)
    amount, speed = 10 ** random.uniform(-12, 12, 2)
    binding, turnover = random.uniform(0.5, 2, 4), np.array([0.01, 15, 0.08, 0.5]) * random.uniform(0.5, 2, 4)
    kinase, phosphatase = random.uniform(30, 100), 100
    michaelis = np.array([50, 500, 22, 18]) * binding
    steps = [("S0", "E", "S1"), ("S1", "E", "S2"), ("S2", "F", "S1"), ("S1", "F", "S0")]
    lines = [f"compartment cell = {10 ** random.uniform(-12, 3)}"]
    lines.append(f"species S0 in cell, E in cell = {kinase * amount}, F in cell = {phosphatase * amount}")
    lines.append("species " + ", ".join(f"{name} in cell" for name in ["S1", "S2", "C0", "C1", "C2", "C3"]))
    for i, (substrate, enzyme, product) in enumerate(steps):
        lines.append(f"{substrate} + {enzyme} <=> C{i} [{(1 + turnover[i]) / michaelis[i] * speed / amount}, {speed}]")
        lines.append(f"C{i} -> {product} + {enzyme} [{turnover[i] * speed}]")

    def total(u):
        rates = turnover / michaelis
        s1 = u * rates[0] / rates[3]
        s2 = s1 * u * rates[1] / rates[2]
        on_e, on_f = 1 / michaelis[0] + s1 / michaelis[1], s2 / michaelis[2] + s1 / michaelis[3]
        s0 = (u * phosphatase - kinase) / (kinase * on_f - u * phosphatase * on_e)
        bound = kinase * s0 * on_e / (1 + s0 * on_e) + phosphatase * s0 * on_f / (1 + s0 * on_f)
        return np.where(np.real(s0) > 0, amount * (s0 * (1 + s1 + s2) + bound), np.nan)

    return crnlang.loads("\n".join(lines)), total, amount


@pytest.mark.parametrize("seed", range(4))
def test_double_phosphorylation_against_its_closed_form(seed):
    network, total, amount = double_phosphorylation(seed)
    grid = np.geomspace(1e-4, 1e4, 400_001)
    low, high = 10 * amount, 3000 * amount
    folds = sorted(value for value in total(roots(slope(total), grid)).tolist() if low < value < high)
    assert crnlang.branch(network, "S0", (low, high)).folds == close(folds)
    start = min(1.1 * folds[0], np.mean([*folds, high][:2])) if folds else 500 * amount
    states = crnlang.steady_states(network.with_values({"S0": start}))
    states.sort(key=lambda state: state["E"] / state["F"])
    assert [state["E"] / state["F"] for state in states] == close(roots(lambda u: total(u) - start, grid).tolist())
    assert [state.stable for state in states] == ([True, False, True] if folds else [True])


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 13])
def test_a_switch_with_a_whole_rate_law_and_a_conserved_total(seed):
    random = np.random.default_rng(seed)
    scale, n, basal = 10 ** random.uniform(-12, 12), random.uniform(3, 20), random.uniform(0.005, 0.02)
    network = crnlang.loads(
        f"param k = 1\nA -> X [rate = k * A * ({basal} + X^{n} / ({scale}^{n} + X^{n}))]\nX -> A\nA @i {5 * scale}"
    )

    def k(x):
        return x / ((5 - x) * (basal + x**n / (1 + x**n)))

    folds = sorted(k(roots(slope(k), np.linspace(0.01, 4.9, 5000))).tolist())
    assert len(folds) == 2
    assert crnlang.branch(network, "k", (1e-3, 1e3)).folds == close(folds)
    middle = math.sqrt(folds[0] * folds[1])
    found = sorted(state["X"] / scale for state in crnlang.steady_states(network.with_values({"k": middle})))
    assert found == close(roots(lambda x: k(x) - middle, np.linspace(1e-3, 4.999, 5000)).tolist())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("X -> 2X; X + Y -> 2Y; Y ->; X @i 60; Y @i 1", [[0, 0], [1, 1]]),
        ("X + Y -> 2B; B + X -> 2X; B + Y -> 2Y; X @i 3", [[0, 0, 3], [0, 3, 0], [1, 1, 1], [3, 0, 0]]),
        ("variable x = 1\nd/dt x = x - x^3", [[-1], [0], [1]]),
        ("A + B -> C; A @i 1; B @i 1", [[0, 0, 1]]),
        ("-> S; S -> [rate = S / (1 + S)]", []),
        ("-> A", []),
        ("species A = 2", [[2]]),
    ],
)
def test_states_on_the_boundary_and_none(text, expected):
    assert [state.x.tolist() for state in crnlang.steady_states(crnlang.loads(text))] == list(map(close, expected))


def test_a_continuum_is_named_as_one():
    network = crnlang.loads(EPIDEMIC)
    with pytest.warns(CrnWarning, match="continuum"):
        states = crnlang.steady_states(network)
    assert [state["S"] for state in states if 0 < state["S"] < 1] == close([crnlang.steady_state(network)["S"]], 1e-5)
    with pytest.raises(crnlang.CrnError, match="zero eigenvalue"):
        crnlang.branch(network, "k", (1, 2), starts=10)


@pytest.mark.parametrize(
    ("text", "span", "curves", "folds", "hopfs", "crossings"),
    [
        ("X -> 2X; 2X -> X [1 / k]; X -> Y [rate = X * Y / (1 + X)]; Y -> [0.5]", (0.1, 10), 3, [], [3], [1]),
        ("-> U [rate = k / (1 + V^2)]; -> V [rate = k / (1 + U^2)]; U ->; V ->", (0.1, 10), 2, [], [], [2]),
        ("variable x = 1\nd/dt x = 1 - (k - 3)^2 - x^2", (-5, 5), 1, [2, 4], [], []),
        ("X -> 2X [k]; X + Y -> 2Y; Y ->", (0.1, 3), 2, [], [], []),
        ("-> S [k]; S -> [rate = S / (1 + S)]", (0.1, 10), 1, [], [], []),
        ("-> S [k]; S -> [rate = min(S, 1) + 0.1 * S]", (0, 10), 1, [], [], []),
    ],
    ids=["predators", "pitchfork", "closed curve", "centres", "unbounded", "corner"],
)
def test_shapes_of_branches(text, span, curves, folds, hopfs, crossings):
    branch = crnlang.branch(crnlang.loads("param k = 1\n" + text), "k", span)
    assert (branch.folds, branch.hopfs, branch.crossings) == (close(folds), close(hopfs), close(crossings))
    assert branch.curves.max() == curves


def test_a_rate_that_jumps_ends_a_curve_with_a_warning():
    network = crnlang.loads("param k = 1\n-> S [rate = k + (2 if S > 2 else 0)]; S ->")
    with pytest.warns(CrnWarning, match="beyond k = 2"):
        assert crnlang.branch(network, "k", (0.1, 10)).curves.max() == 2


def test_what_is_refused():
    network = crnlang.loads(SCHLOEGL)
    for name, span, reason in [("k", (1, 1), "two different"), ("q", (1, 2), "`q` is not"), ("k", (-1, 1), "negative")]:
        with pytest.raises(crnlang.CrnError, match=reason):
            crnlang.branch(network, name, span)
    large = crnlang.loads("species x[1..2001]\nfor i in 1..2001 { x[i] -> }")
    with pytest.raises(crnlang.CrnError, match="limit is 500"):
        crnlang.steady_states(large)
    state = crnlang.steady_state(large)
    with pytest.raises(crnlang.CrnError, match="limit is 2,000"):
        assert state.stable


def test_the_diagram_dashes_what_is_unstable():
    lines = plot_branch(crnlang.branch(crnlang.loads(SCHLOEGL), "k", (0.1, 10))).axes[0].lines
    assert [line.get_label() for line in lines] == ["stable", "unstable", "stable", "fold"]
    assert lines[1].get_linestyle() == "--"
    assert lines[1].get_ydata()[[0, -1]] == close(2 + np.array([-1, 1]) / 3**0.5)


def test_commands(cli, tmp_path):
    (path := tmp_path / "switch.crn").write_text(SCHLOEGL + "\nlet curve = 2 * X")
    assert "stable: the largest real part of an eigenvalue is -2" in cli("steady", path).err
    report = json.loads(cli("steady", path, "--set", "X=2", "--json").out)
    assert (report["stable"], report["eigenvalues"]) == (False, [[1, 0]])
    rows = list(csv.DictReader(cli("steady", path, "--all").out.splitlines()))
    assert [(row["stability"], round(float(row["X"]))) for row in rows] == [
        ("stable", 1),
        ("unstable", 2),
        ("stable", 3),
    ]
    assert len(json.loads(cli("steady", path, "--all", "--json").out)["states"]) == 3

    status, out, err = cli("branch", path, "--vary", "k=0.1:10", "--plot", tmp_path / "branch.png")
    assert (status, err) == (0, "fold at k = 5.6150998\nfold at k = 6.3849002\n")
    assert out.startswith("k,curve,stability,bifurcation,X,value(curve)\n0.1,1,stable,,")
    assert (tmp_path / "branch.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads(cli("branch", path, "--vary", "k=0.1:10", "--json").out)["folds"]) == 2
    for wrong in (["branch", "--vary", "k=1"], ["branch", "--vary", "k=1:2:3"], ["steady", "--starts", 5]):
        assert cli(wrong[0], path, *wrong[1:]).status == 2

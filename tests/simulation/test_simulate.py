from types import GenericAlias

import numba
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import crnlang
from crnlang import hmm
from crnlang.ir.batches import changed_species
from crnlang.numeric.lowering import lower
from crnlang.numeric.newton import factor, solve, with_own_memory
from crnlang.numeric.ordering import analyse
from crnlang.numeric.program import derivative
from crnlang.numeric.sharing import shared
from crnlang.pointers import numba_type
from crnlang.simulation.equilibrium import Equilibrium
from crnlang.solver.system import System
from networks import random_problem

ROBERTSON = "A -> B [0.04]; 2B -> B + C [3e7]; B + C -> A + C [1e4]; A @i 1"


def tangle(seed, species, count):
    """Random bindings, which no ordering can factor without much fill."""
    triples = np.random.default_rng(seed).integers(species, size=(count, 3))
    lines = [f"S{a} + S{b} <=> S{c} [{1 + a % 7}, {10.0 ** (b % 4)}]" for a, b, c in triples]
    return crnlang.loads("\n".join([*lines, *(f"S{a} @i 1" for a in np.unique(triples))]))


def test_a_stiff_network_against_published_values():
    run = crnlang.simulate(crnlang.loads(ROBERTSON), times=[40, 4e10], rtol=1e-9, atol=1e-16)
    np.testing.assert_allclose(run.states[0], [0.7158271, 9.185535e-6, 0.2841637], rtol=1e-6)
    assert run["A"][1] == pytest.approx(5.208e-8, rel=1e-3)


@pytest.mark.parametrize("atol", [1e-3, 1e-6, None])
def test_loose_tolerances_do_not_make_mass_action_negative_or_explode(atol):
    run = crnlang.simulate(crnlang.loads(ROBERTSON), times=np.logspace(-3, 14, 60), rtol=1e-3, atol=atol)
    assert run.states.min() >= 0
    np.testing.assert_allclose(run.states[-1], [0, 0, 1], atol=1e-2)


def test_two_species_that_use_each_other_up_stay_at_zero():
    run = crnlang.simulate(crnlang.loads("A + B -> C [1e6]; A @i 1; B @i 1"), 1e12, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(run.states[-1], [0, 0, 1], atol=1e-2)


def test_the_default_tolerance_follows_the_scale_of_the_values():
    run = crnlang.simulate(crnlang.loads("A + B -> C [k = 1e12]; A @i 1e-12; B @i 1e-12"), 10)
    np.testing.assert_allclose(run["A"], 1e-12 / (1 + run.t), rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("-> X [rate = 5 if 500.2 < time < 500.3 else 0]", 0.5),
        ("-> X [rate = 5 * (abs(time - 500.25) < 0.05)]", 0.5),
        ("-> X [rate = 1e4 * (abs(time - 500.2534) < 1e-4)]", 2),
        ("-> X [rate = 1e4 if time % 23.9871 < 1e-4 else 0]", 42),
        ("let hour = time % 23.9871\n-> X [rate = 1e4 * (abs(hour - 8) < 1e-4)]", 84),
        ("let hour = time % 24\n-> X [rate = 1 if 8 < hour < 8.1 else 0]", 4.2),
        ("let late[n in 1..3] = time - 100 * n\nfor n in 1..3 { -> X [rate = n if 0 < late[n] < 0.1 else 0] }", 0.6),
    ],
)
def test_short_pulses_are_not_stepped_over(text, total):
    assert crnlang.simulate(crnlang.loads(text), 1000, points=3)["X"][-1] == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2A -> 3A; A @i 1", "the solver failed at t = (1|0.99)"),
        ("A -> B [rate = 1 / B]; A @i 1", "the rate of change of `A` is -inf"),
        ("variable x = 1\nd/dt x = -1 + 0 * sqrt(x)", "failed at t = (1|0.99)"),
    ],
)
def test_a_failed_solve_is_an_error(text, words):
    with pytest.raises(crnlang.CrnError, match=words):
        crnlang.simulate(crnlang.loads(text), 2)


def test_a_network_in_which_nothing_changes():
    assert crnlang.simulate(crnlang.loads("species A = 2\nlet b = 3 * A"), 1, points=2)["b"].tolist() == [6, 6]


def test_only_what_is_selected_is_recorded():
    network = crnlang.load("michaelis-menten")
    run = crnlang.simulate(network, 5, select=["P"])
    assert run.states.shape == (101, 1)
    assert (run["P"] == crnlang.simulate(network, 5)["P"]).all()
    with pytest.raises(KeyError, match="not recorded"):
        run["S"]


def test_chosen_subnetworks_run_with_the_rest_held():
    network = crnlang.loads("""
        species x[1..3] = 1, y = 1
        for n in 1..3 { subnetwork decay[n] { x[n] -> by y } }
        subnetwork loss { y -> }
    """)
    run = crnlang.simulate(network, 1, only=["decay[2]"], rtol=1e-9)
    np.testing.assert_allclose(run.states[-1], [1, np.exp(-1), 1, 1], rtol=1e-7)
    with pytest.raises(crnlang.CrnError, match=r"no subnetwork `decay\[4\]`"):
        crnlang.simulate(network, 1, only=["decay[4]"])


@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
@pytest.mark.parametrize("sizes", [(2, 2, [4]), (3, 4, [30]), (3, 2, [12, 1, 20])])
def test_the_structured_solver_solves_newtons_system(wiring, sizes):
    network = hmm.network(*random_problem(1, *sizes), wiring, learn_pi=True)
    moving = changed_species(network)
    lowered = lower(network, network.blocks, moving, integrating=False)
    matrix, w = with_own_memory(analyse(lowered)), lowered.formulas.cells.blank()
    lowered.formulas.bind(network, w)
    lowered.formulas.refresh(w)
    derivative(lowered.program, lowered.program.tape, w, 0.0, network.x0[moving], np.empty(moving.sum()))
    assert matrix.exact and (matrix.border > 0 or sizes[2] == [4])
    b, x = np.random.default_rng(0).normal(size=moving.sum()), np.empty(moving.sum())
    assert factor(matrix, lowered.program, w, np.full(len(b), 30.0))
    solve(matrix, b, x)
    jacobian = crnlang.rhs(network).jacobian(0, network.x0).toarray()[np.ix_(moving, moving)]
    np.testing.assert_allclose(x - 30 * jacobian @ x, b, atol=1e-9)


def test_a_network_too_tangled_to_factor_agrees_with_scipy():
    network = tangle(0, 400, 1200)
    assert not shared(network, System).plan.exact
    f = crnlang.rhs(network)
    expected = solve_ivp(
        f, (0, 1), network.x0, "LSODA", jac=lambda t, x: f.jacobian(t, x).toarray(), rtol=1e-9, atol=1e-11
    )
    np.testing.assert_allclose(
        crnlang.simulate(network, 1, rtol=1e-8).states[-1], expected.y[:, -1], rtol=1e-5, atol=1e-8
    )


@pytest.mark.parametrize(("vectors", "exact_work", "until"), [(150, 2e8, 1e7), (3, 2e8, 1e7), (3, 0, 1e3)])
def test_totals_are_kept_on_long_runs_of_a_tangled_network(vectors, exact_work, until, monkeypatch):
    """The smaller allowances stand in for networks that are too large for a test."""
    monkeypatch.setattr("crnlang.solver.cvode._KRYLOV_VECTORS", vectors)
    monkeypatch.setattr("crnlang.solver.recovery._MOST_EXACT_WORK", int(exact_work))
    pairs = np.random.default_rng(1).integers(300, size=(1500, 2))
    lines = [f"S{a} <=> S{b} [{10.0 ** (a % 6 - 2)}, {10.0 ** (b % 6 - 2)}]" for a, b in pairs if a != b]
    run = crnlang.simulate(crnlang.loads("\n".join([*lines, "S0 @i 1"])), until)
    assert (run.stats["unfinished_solves"] > 0) == (vectors == 3)
    np.testing.assert_allclose(run.states.sum(axis=1), 1, rtol=1e-5)


def test_totals_are_kept_on_a_long_run_of_the_largest_corpus_network(corpus):
    network = crnlang.load(corpus / "net" / "fceri_gamma2.net")
    run = crnlang.simulate(network, 1e5)
    for law in crnlang.conservation_laws(network):
        np.testing.assert_allclose(run.states[:, law.slots] @ list(law.coefficients.values()), law.total, rtol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_exact_equilibria_agree_with_long_runs_also_with_dead_ends(seed):
    generator = np.random.default_rng(seed)
    rates = [generator.uniform(0.5, 2, (6, 6)) * (generator.random((6, 6)) < 0.25) for _ in range(2)]
    text = """
        param a[1..6, 1..6], b[1..6, 1..6]
        species y[n in 1..6] = 7 - n, x[n in 1..6] = n, one = 1
        for i in 1..6, j in 1..6 if i != j {
            y[i] -> y[j] by x[j] [k = b[i, j]]; y[i] -> y[j] by one [k = b[i, j]]
            x[i] -> x[j] [k = a[i, j]]
        }
    """
    network = crnlang.loads(text, dict(zip("ab", rates)))
    x = network.x0.copy()
    Equilibrium(network).settle(x)
    # y's dead ends fill at rates that depend on x, so x must be at rest from the start.
    rested = network.with_values({"x": x[6:12]})
    np.testing.assert_allclose(x[6:12], crnlang.simulate(network, 1e4, rtol=1e-10)["x"][-1], atol=1e-7)
    np.testing.assert_allclose(x[:6], crnlang.simulate(rested, 1e4, rtol=1e-10)["y"][-1], atol=1e-7)


def test_exact_equilibria_refuse_feedback():
    with pytest.raises(crnlang.CrnError, match="feedback"):
        Equilibrium(crnlang.load("baum-welch"))


@pytest.mark.parametrize("arguments", [(np.uint32,), (tuple[int, ...], np.dtype[np.uint32])])
def test_arrays_are_typed_as_either_numpy_spells_them(arguments):
    assert numba_type(GenericAlias(np.ndarray, arguments)) == numba.uint32[::1]


def test_the_jacobian_at_zero_is_the_slope_from_above():
    f = crnlang.rhs(crnlang.loads("A -> [rate = A]; -> B by A [3]"))
    assert f.jacobian(0, [0, 0]).toarray().tolist() == [[-1, 0], [3, 0]]

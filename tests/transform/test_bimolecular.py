import random

import numpy as np
import pytest
from crnsimulator import ReactionGraph, parse_crn_file
from scipy.integrate import solve_ivp
from sympy import Symbol, lambdify

import crnlang
from crnlang.ir.batches import batches
from crnlang.transform.bimolecular import default_fast


def error(network, fast, until):
    """The largest difference over a run, in the network's own species."""
    runs = (crnlang.simulate(one, until, rtol=1e-10) for one in (network, crnlang.make_bimolecular(network, fast)))
    exact, approximate = (run.states[:, : network.n_species] for run in runs)
    return np.abs(exact - approximate).max()


def test_the_error_falls_tenfold_with_each_tenfold_rise_of_fast():
    errors = np.array([error(crnlang.load("baum-welch"), fast, 200) for fast in (1e2, 1e3, 1e4, 1e5)])
    np.testing.assert_allclose(errors[:-1] / errors[1:], 10, rtol=0.1)


@pytest.mark.filterwarnings("ignore::pyparsing.PyparsingDeprecationWarning")
def test_crnsimulator_reads_the_papers_second_example_and_agrees(cli, tmp_path):
    outcome = cli("compile", "baum-welch", "--bimolecular", "--fast", 100, "-o", path := tmp_path / "dna.crn")
    reactions, species = parse_crn_file(str(path))
    assert f"{len(species) - 66} more species and {len(reactions) - 162} more reactions" in outcome.err
    assert max(len(reactants) for reactants, _, _ in reactions) == 2
    graph = ReactionGraph([[reactants, products, float(k)] for reactants, products, (k,) in reactions])
    names, odes = graph.ode_system(sorted_vars=list(species))[:2]
    f = lambdify([[Symbol(str(name)) for name in names]], list(odes))
    x0 = [species[str(name)][1] for name in names]
    theirs = solve_ivp(lambda t, x: f(x), (0, 2), x0, rtol=1e-9, atol=1e-12).y[:, -1]
    ours = crnlang.simulate(crnlang.make_bimolecular(crnlang.load("baum-welch"), 100), 2, rtol=1e-10)
    np.testing.assert_allclose(theirs, ours.states[-1], atol=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_helpers_start_at_rest_and_give_the_original_rates(seed):
    """This holds from any start, so the equilibria are the same for any `fast`."""
    draw = random.Random(seed)
    size = draw.choice([1e-9, 1, 1, 300])
    lines = ["compartment c = 3", f"species X[1..5] {draw.choice(['', 'in c'])}"]
    lines += [f"X[{i}] @initial {size * draw.uniform(0.5, 2)}" for i in range(1, 6)]
    for _ in range(6):
        catalysts = [f"X[{draw.choice([1, 2, 3, 'i'])}]" for _ in range(draw.randint(1, 5))]
        source = draw.choice(["", "X[i]", "X[2]"])
        k = draw.random() / size ** (len(catalysts) - (not source))
        lines.append(f"for i in 1..4 {{ {source} -> X[i + 1] by {' + '.join(catalysts)} [k = {k}] }}")
    network = crnlang.loads("\n".join(lines))
    result = crnlang.make_bimolecular(network, 5)
    assert all(sum(batch.left) <= 2 for batch in batches(result.blocks))
    expected = np.zeros(result.n_species)
    expected[:5] = crnlang.rhs(network)(0, network.x0)
    np.testing.assert_allclose(crnlang.rhs(result)(0, result.x0) / size, expected / size, atol=1e-10)


def test_an_equilibrium_is_exact_even_with_slow_helpers():
    network = crnlang.loads("A -> B by C + D; B -> A [2]; -> C; C -> [0.5]; A @i 1; D @i 3")
    assert crnlang.simulate(crnlang.make_bimolecular(network, 0.1), 1000, rtol=1e-10)["B"][-1] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("text", "helpers"),
    [
        ("A + B -> C; C -> A by B", 0),
        ("X -> Y by A + B; Y -> X by B + A", 1),
        ("X -> Y by A + C + D; Y -> X by B + C + D; U -> V by C + D", 3),
        ("X -> Y by 4A", 2),
        ("2A + B -> 3A", 1),
    ],
)
def test_helpers_are_shared(text, helpers):
    network = crnlang.loads(text)
    result = crnlang.make_bimolecular(network)
    assert (result.n_species - network.n_species, result.n_reactions - network.n_reactions) == (helpers, 2 * helpers)


@pytest.mark.parametrize(("size", "k"), [(1, 1), (1, 1e6), (1e-9, 1e18), (1e3, 1e-9)])
def test_the_default_is_fast_enough_at_any_scale(size, k):
    network = crnlang.loads(f"X -> Y by X + C [{k}]; X @i {size}; C @i {size}")
    assert 0 < error(network, None, 5 / (k * size**2)) < 2e-3 * size


@pytest.mark.parametrize(
    "text",
    [
        "3A -> B; A @i 2",
        "2A + 2B -> C + A [1e27]; C -> 2B; A @i 2e-9; B @i 1e-9",
        "A + B -> 1.5 C by E + F; A @i 1; B @i 2; E @i 0.5; F @constant 2",
        "species X[1..3] = 1; for i in 1..3, j in 1..3 { X[1] + X[i] + X[j] -> 2X[3] [k = i / j] }",
        "compartment c = 1e-15, d = 3e-15; species A in c = 1, B in d = 2, C in c; 2A + B <=> C",
        "compartment c = 1 + time; species A in c = 2, B in c; 3A -> B",
        "param k = 0, j = 2 * k; 2A + B -> C [j]; A @i 1; at 0.52 { k = 100; B = 1 }",
    ],
)
def test_a_reaction_may_use_up_several_molecules(text):
    network = crnlang.loads(text)
    assert all(sum(batch.left) <= 2 for batch in batches(crnlang.make_bimolecular(network).blocks))
    coarse, fine = (error(network, default_fast(network) * factor, 2) for factor in (1, 10))
    assert coarse < 1e-2 * network.x0.max() and coarse / fine == pytest.approx(10, rel=0.15)


def test_complexes_keep_the_stochastic_law_of_a_few_molecules():
    """Of five molecules three react, at 5 · 4 · 3 / 5², and the last two never do."""
    network = crnlang.make_bimolecular(crnlang.loads("3A -> B; A @i 1"), 300)
    counts = crnlang.simulate(network, 1, 3, stochastic=True, volume=5, runs=2000, seed=0, workers=1).count("B")
    assert counts.max() == 1
    np.testing.assert_allclose(counts.mean(axis=0), 1 - np.exp(-2.4 * np.array([0, 0.5, 1])), atol=0.04)


@pytest.mark.filterwarnings("error")
def test_it_runs_stochastically_at_the_volume_of_the_original_also_from_a_file(tmp_path):
    network = crnlang.loads("X -> Y by A + B + C [100]; 2Y + A -> Z; X @i 1; A @i 0.2; B @i 0.1; C @i 0.1")
    crnlang.save(crnlang.make_bimolecular(network, 1000), path := tmp_path / "out.crn", plain=True)
    theirs, ours = (
        crnlang.simulate(one, 2, 2, stochastic=True, volume=10, runs=400, seed=0, workers=1)["X"][:, -1]
        for one in (network, crnlang.load(path))
    )
    assert ours.mean() == pytest.approx(theirs.mean(), abs=4 * theirs.std() / 200**0.5)


@pytest.mark.parametrize("text", ["-> H by A; H -> [2]", "-> H by H; H ->; -> B by A", "-> H by A; H + A -> A + B"])
def test_a_start_value_that_is_no_helpers_still_needs_a_molecule(text):
    with pytest.raises(crnlang.CrnError, match="`H` would start with 0"):
        crnlang.simulate(crnlang.loads(f"A @constant 0.01; H @i 0.01; {text}"), 1, stochastic=True, volume=10)


def test_taken_names_are_left_alone(tmp_path):
    network = crnlang.make_bimolecular(crnlang.loads("helper -> fast by helper_1 + B; helper @i 1; B @i 1"))
    for name in ("model.xml", "model.crn"):
        crnlang.save(network, tmp_path / name)
        assert crnlang.load(tmp_path / name).species == ["helper", "fast", "helper_1", "B", "helper_[1]"]


@pytest.mark.parametrize(
    ("reaction", "reason"),
    [
        ("200 A -> B", "the limit is"),
        ("A -> B by C + D [rate = A]", "not mass action"),
        ("A -> B by 1.5 C", "not whole"),
    ],
)
def test_what_helpers_cannot_do_is_refused(reaction, reason, cli, tmp_path):
    (source := tmp_path / "in.crn").write_text(f"X -> Y\n{reaction}\n")
    outcome = cli("compile", source, "--bimolecular", "-o", tmp_path / "out.xml")
    assert outcome.status == 1 and "in.crn:2:1: error" in outcome.err and reason in outcome.err


def test_fast_needs_bimolecular(cli, tmp_path):
    assert cli("compile", "baum-welch", "--fast", 10, "-o", tmp_path / "out.crn").status == 2


def test_the_plain_dialect_says_what_it_leaves_out(cli, tmp_path):
    assert "leaves out `mass`" in cli("compile", "polymer", "--bimolecular", "-o", tmp_path / "out.crn").err

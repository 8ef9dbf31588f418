"""Stochastic runs against closed forms and against the master equation, solved here by a matrix exponential."""

import math
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from scipy import linalg, stats

import crnlang
from crnlang.diagnostics import CrnWarning
from crnlang.stochastic import levels, sampler


def sample(text, until=1, runs=4000, points=2, seed=1, **options):
    network = crnlang.loads(text) if isinstance(text, str) else text
    return crnlang.simulate(network, until, points, stochastic=True, runs=runs, seed=seed, **options)


def assert_distribution(counts, probabilities):
    """A chi-squared test, with the rare outcomes pooled."""
    seen, expected = np.bincount(counts.astype(int), minlength=len(probabilities)), len(counts) * probabilities
    assert len(seen) == len(expected) and not seen[expected < 1e-9].any()
    common = expected > 10
    pooled = [np.append(one[common], one[~common].sum() + 1) for one in (seen, expected)]
    assert stats.chi2.sf(((pooled[0] - pooled[1]) ** 2 / pooled[1]).sum(), max(1, common.sum())) > 1e-4


def assert_poisson(counts, mean):
    assert_distribution(counts, stats.poisson.pmf(np.arange(int(3 * mean) + 30), mean))


def start_counts(text, volume):
    run = sample(text, 1e-9, runs=None, volume=volume)
    return {name: run.count(name)[0].tolist() for name in run}


def test_the_generator_is_numpys():
    generator = np.random.Generator(np.random.SFC64(7))
    state = generator.bit_generator.state["state"]["state"].copy()
    with np.errstate(over="ignore"):
        assert [levels.uniform.__wrapped__(state) for _ in range(20)] == generator.random(20).tolist()


@pytest.mark.parametrize("seed", range(16))
def test_random_networks_follow_the_master_equation(seed):
    random = np.random.default_rng(seed)
    volume, start, lines, reactions = random.choice([1, 2, 4]), random.multinomial(7, [1 / 3] * 3), [], []
    for _ in range(6):
        left = random.integers(3, size=random.integers(1, 4))
        right = random.integers(3, size=len(left) - (random.random() < 0.1))
        k, is_law = round(10 ** random.uniform(-1.5, 1), 3), seed % 2 and random.random() < 0.5
        sides = " -> ".join(" + ".join("ABC"[i] for i in side) for side in (left, right))
        lines.append(f"{sides} [rate = {k} * (1 + A) / (2 + B^2)]" if is_law else f"{sides} [k = {k}]")
        reactions.append((np.bincount(left, minlength=3), np.bincount(right, minlength=3), k, is_law))
    states = {n: i for i, n in enumerate(n for n in product(range(8), repeat=3) if sum(n) <= 7)}
    generator = np.zeros((len(states), len(states)))
    for (n, i), (left, right, k, is_law) in product(states.items(), reactions):
        if (n >= left).all():
            law = (1 + n[0] / volume) / (2 + (n[1] / volume) ** 2)
            rate = k * volume * (law if is_law else math.prod(map(math.perm, n, left)) / volume ** left.sum())
            generator[i, states[tuple(n + right - left)]] += rate
            generator[i, i] -= rate
    lines += [f"{name} @i {count / volume}" for name, count in zip("ABC", start)]
    run = sample("\n".join(lines), 1, 10_000, points=5, volume=volume, seed=seed)
    for point in (1, 4):
        found = [states[tuple(n)] for n in np.transpose([run.count(name)[:, point] for name in "ABC"])]
        assert_distribution(np.array(found), linalg.expm(generator * run.t[point])[states[tuple(start)]])


def test_rates_that_are_far_apart():
    run = sample("-> S [20]; S -> P [1e9]; P -> [0.5]; -> Q [1e-30]", 2)
    assert_poisson(run["P"][:, -1], 40 * (1 - math.exp(-1)))
    assert not run["Q"].any()


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_unit_of_time_does_not_matter(unit):
    assert_poisson(sample(f"-> X [{5 / unit}]", unit)["X"][:, -1], 5)


def test_growth_from_one_molecule_is_geometric():
    counts = sample("X @i 1; X -> 2X", 3)["X"][:, -1]
    assert_distribution(counts, stats.geom.pmf(np.arange(1000), math.exp(-3)))


def test_a_catalyst_that_thousands_of_reactions_read():
    text = """species On = 10; species Off = 10; species P[1..3000]; let made = sum(P[i] for i in 1..3000)
        On <=> Off [50, 50]
        for i in 1..3000 { -> P[i] by On [k = 0.01] }"""
    run = sample(text, 10, runs=60, select=["made"])
    made = run["made"][:, -1]
    # The variance is the mean's, and that of the time that 20 molecules spend on.
    assert abs(made.mean() - 3000) < 4 * math.sqrt((3000 + 30**2 * 20 * 10 / 200) / 60)
    assert run.stats["trials"] < 3 * run.stats["events"]


def test_a_network_too_large_for_the_caches():
    run = sample("species P[1..120000]\nfor i in 1..120000 { -> P[i] [k = 3] }", runs=None)
    assert_poisson(run["P"][-1], 3)


def test_many_reactants_and_products():
    run = sample("A @i 7; 7A -> B + C + D + E + F + G [k = 1 / 5040]; H @i 1; H ->")
    assert_distribution(run["G"][:, -1], np.array([math.exp(-1), 1 - math.exp(-1)]))
    assert np.array_equal(run["A"], 7 - 7 * run["B"])


# Faults of other tools


def test_autocatalysis_settles_at_half():
    assert sample("A @i 500; B @i 500; A + B <=> 2A [0.01, 0.01]", 5, 200)["A"][:, -1].mean() == pytest.approx(
        500, abs=5
    )


def test_indices_that_coincide_count_pairs():
    template = sample("species x[1..1] = 3; species y\nfor i in 1..1, j in 1..1 { x[i] + x[j] -> y }", 0.1)
    assert_distribution(template["y"][:, -1], np.array([math.exp(-0.6), 1 - math.exp(-0.6)]))


def test_a_catalyst_stays_and_counts():
    run = sample("A @i 1; E @i 3; A + E -> B + E", 0.2)
    assert (run["E"] == 3).all()
    assert_distribution(run["A"][:, -1], np.array([1 - math.exp(-0.6), math.exp(-0.6)]))


@pytest.mark.parametrize(("reaction", "last"), [("2X ->", 1), ("X -> [rate = 1]", 0), ("2X -> [rate = X^2]", 1)])
def test_counts_never_go_negative(reaction, last):
    counts = sample(f"X @i 3; {reaction}", 100, 200, points=50)["X"]
    assert counts.min() == last and (counts[:, -1] == last).all()


def test_compartments_and_volume():
    run = sample(
        "compartment cell = 10; species A in cell = 0.5; species B in cell as amount\n2A -> B", 0.1, volume=0.4
    )
    assert (run["A"][0, 0], run.amount("A")[0, 0], run.count("A")[0, 0]) == (0.5, 5, 2)
    assert_distribution(run.count("B")[:, -1], np.array([math.exp(-0.05), 1 - math.exp(-0.05)]))
    assert next(run.csv()) == "time,concentration(A),amount(B),sd(concentration(A)),sd(amount(B))\n"


def test_constants_and_variables_are_not_molecules():
    run = sample("constant C = 0.5; variable V = -1.5; species X\n2C -> X [k = 4]\n-> X [rate = -V * C]", volume=3)
    assert (run["C"] == 0.5).all() and (run["V"] == -1.5).all()
    assert_poisson(run.count("X")[:, -1], 3 * 1.75)


# Whole rate laws


def test_laws_share_derived_quantities():
    text = "species X[1..3]; let all = sum(X[i] for i in 1..3)\nfor i in 1..3 { -> X[i] [rate = i * (1 - all) / 6] }"
    run = sample(text, volume=10)
    assert_distribution(run.count("all")[:, -1], stats.binom.pmf(np.arange(11), 10, 1 - math.exp(-1)))
    assert_distribution(run.count("X[3]")[:, -1], stats.binom.pmf(np.arange(11), 10, (1 - math.exp(-1)) / 2))


def test_a_difference_reaches_zero_despite_rounding():
    run = sample("-> A [rate = 1 - A - B]; -> B [rate = 1 - A - B]", 50, 200, volume=10)
    assert (run.count("A") + run.count("B"))[:, -1].tolist() == [10] * 200


def test_a_rate_may_jump_at_fixed_times():
    run = sample("param on = 1\n-> X [rate = 8 if time > on and time <= 1.5 else 0]", 2, points=5)
    assert not run["X"][:, :3].any() and np.array_equal(run["X"][:, 3], run["X"][:, 4])
    assert_poisson(run["X"][:, -1], 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-> Y\n-> X [rate = time]", "2:1: error: a rate that changes continuously with time"),
        ("let f = sin(time)^2\n-> X [rate = f]", "2:1: error: a rate that changes continuously with time"),
        ("-> X\n-> Y [rate = 1 if time > X else 0]", "2:1: error: a condition that compares time with a count"),
        ("variable V\nd/dt V = 1", "2:1: error: a rate rule"),
        ("variable V\n-> V", "2:1: error: a reaction that changes a `variable`"),
        ("-> A\nA -> 1.5 B", "2:1: error: a reaction with the count 1.5"),
        ("A @i 9; A -> B [rate = 0]\nA -> B [rate = A - 2.5 * B]", "2:1: error: the rate is negative .* at t = "),
        ("species X[1..3]\nfor i in 1..3 { -> X[i] [rate = 1 / (i - 2)^2] }", r"2:17: .* at t = 0 \(where i = 2\)"),
        ("-> A; B @i 5\nB -> 2B [1e40]", "2:1: error: at t = 0 the reaction is so fast"),
        ("A @i 1e20; A ->", "`A` starts with 1e.20 molecules"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(crnlang.CrnError, match=message):
        sample(text, 100, 3)


@pytest.mark.parametrize(
    ("text", "until"), [("X @i 5; 2X -> 3X", 100), ("A -> 2A; A @i 10", 100), ("A -> 2A; A @i 9", 1e6)]
)
def test_a_run_that_cannot_end_is_given_up(text, until):
    with pytest.raises(crnlang.CrnError, match="grow without bound"):
        sample(text, until, None)


def test_growth_that_will_end_is_not_given_up():
    run = sample("A + F -> 2A [1e-8]; A @i 10; F @i 1e8", 1e9, None)
    assert run["A"][-1] == 1e8 + 10


@pytest.mark.parametrize(
    "option", [{"runs": 0}, {"runs": 2.5}, {"seed": -1}, {"volume": 0}, {"volume": math.nan}, {"workers": 0}]
)
def test_bad_options(option):
    with pytest.raises(crnlang.CrnError, match=f"`{next(iter(option))}` must be"):
        sample("-> X", **option)


def test_stochastic_options_are_not_ignored(cli):
    with pytest.raises(crnlang.CrnError, match="stochastic=True"):
        crnlang.simulate(crnlang.loads("-> X"), 1, runs=10)
    assert cli("simulate", "polymer", "--until", 1, "--seed", 1).status == 2


# Rounding


def test_a_group_keeps_its_total():
    text = "species X[1..3] = 1 / 3; species Y[1..3] = 2 / 3\nfor i in 1..2 { X[i] -> X[i+1]; Y[i] -> Y[i+1] }"
    counts = start_counts(text, 100)
    assert (sorted(counts["X"]), sorted(counts["Y"])) == ([33, 33, 34], [66, 67, 67])


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_totals_are_kept(seed):
    random = np.random.default_rng(seed)
    es, dimer = random.uniform(5, 10, 2)
    e, s = 20 - es, 60 - es - 2 * dimer
    counts = start_counts(f"E + S <=> ES; 2S <=> D; ES -> E + P; E @i {e}; S @i {s}; ES @i {es}; D @i {dimer}", 1)
    assert counts["E"] + counts["ES"] == 20 and counts["S"] + counts["ES"] + 2 * counts["D"] == 60
    assert counts["P"] == 0 and abs(counts["S"] - s) < 2 and abs(counts["D"] - dimer) < 1


def test_every_group_of_the_baum_welch_network_holds_the_volume():
    network = crnlang.load("baum-welch")
    run = sample(network, 50, 3, points=4, volume=35)
    for name in ("theta", "psi", "alpha", "gamma"):
        assert (run.count(name).sum(axis=-1) == 35).all()
    assert (run.count("xi").sum(axis=(-1, -2)) == 35).all()


@pytest.mark.parametrize(
    "text", ["A @i 0.3; A -> B", "A @i 0.7; B @i 0.3; A <=> B", "A @i 1e-9; A ->", "A @i 1.4; A ->"]
)
def test_too_small_a_volume(text):
    with pytest.raises(crnlang.CrnError, match="volume 1 is too small"):
        start_counts(text, 1)


def test_a_total_that_cannot_be_kept_is_reported():
    with pytest.warns(CrnWarning, match="by 4%"):
        assert start_counts("A @i 10.4; A -> B", 1)["A"] == 10


def test_large_volumes_approach_the_odes():
    network = crnlang.load("baum-welch")
    np.testing.assert_allclose(
        sample(network, 5, None, volume=200_000)["theta"], crnlang.simulate(network, 5, 2)["theta"], atol=0.01
    )


# Seeds and results


def test_a_seed_decides_everything(monkeypatch):
    text = "A @i 300; 2A <=> B [0.01, 1]; B -> 2A [rate = B / (1 + A)]"
    first = sample(text, 400, 12, points=5, workers=1)["A"]
    assert len(np.unique(first, axis=0)) == 12 and not np.array_equal(first, sample(text, 400, 12, 5, seed=2)["A"])
    monkeypatch.setattr(sampler, "_TRIALS_PER_CALL", 1000)
    monkeypatch.setattr(sampler, "_FIRST_TRIALS", 100)
    assert np.array_equal(first, sample(text, 400, 12, points=5, workers=3)["A"])
    assert np.array_equal(first[:2], sample(text, 400, 2, points=9, select=["A"])["A"][:, ::2])
    assert np.array_equal(first[0, :2], sample(text, 100, None)["A"])


def test_a_run_without_a_seed_can_be_repeated():
    first, second = (sample("-> X [1000]", runs=5, seed=None) for _ in range(2))
    assert first.seed != second.seed
    assert np.array_equal(first["X"], sample("-> X [1000]", runs=5, seed=first.seed)["X"])


def test_shapes():
    network = crnlang.load("polymer", {"N": 4})
    assert sample(network, runs=3, points=5, volume=100)["P"].shape == (3, 5, 4)
    assert sample(network, runs=1, points=5, volume=100)["mass"].shape == (1, 5)
    assert sample(network, runs=None, points=5, volume=100)["M"].shape == (5,)


@pytest.mark.parametrize("text", ["species A = 2", "A @c 2; A ->", "A @i 2; A -> A", "A @i 2; A + B ->"])
def test_nothing_happens(text):
    assert (sample(text, runs=2)["A"] == 2).all()


def test_only_some_subnetworks():
    run = sample("subnetwork a { -> A [9] }\nsubnetwork b { -> B }", only=["a"])
    assert run["A"].any() and not run["B"].any()


def test_the_command_writes_mean_and_spread(cli, tmp_path):
    (tmp_path / "a.crn").write_text("C -> X [30]; C @c 0.1")
    call = "simulate", tmp_path / "a.crn", "--until", 1, "--points", 3, "--stochastic", "--seed", 4, "--volume", 10
    status, out, err = cli(*call, "--runs", 50, "--plot", tmp_path / "a.png")
    table = np.genfromtxt(out.splitlines(), delimiter=",", names=True, deletechars="")
    values = sample("C -> X [30]; C @c 0.1", 1, 50, 3, seed=4, volume=10)["X"]
    assert status == 0 and err.startswith("50 runs in volume 10 with seed 4") and (tmp_path / "a.png").exists()
    np.testing.assert_allclose([table["X"], table["sd(X)"]], [values.mean(axis=0), values.std(axis=0, ddof=1)])
    assert (table["C"] == 0.1).all() and not table["sd(C)"].any()
    single = np.genfromtxt(cli(*call).out.splitlines(), delimiter=",", names=True)
    assert set(single.dtype.names) == {"time", "X", "C"} and np.array_equal(single["X"], values[0])


def test_a_deterministic_run_loads_no_stochastic_code():
    code = "import sys, crnlang; crnlang.simulate(crnlang.loads('A ->'), 1)"
    code += "; assert 'crnlang.stochastic' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_events_on_a_timetable_give_the_runs_that_they_give_beside_a_condition():
    text = """
        param k = 1
        compartment cell = 2
        species A in cell = 5, B in cell
        constant C in cell = 3
        A -> B by C [k]; B -> [0.3]
        at 0 every 0.1 until 0.7 { A = A + 1.26; B = A }
        at 0.3 { k = 2 * k; cell = 3 }
        at 1 { B = 0 }
    """
    planned, found = (sample(text + more, 1, 20, points=11) for more in ("", "when A > 1e9 { k = 0 }"))
    for name in ("A", "B", "C", "k"):
        assert np.array_equal(planned[name], found[name])
    assert planned["A"].std(axis=0)[1:].all() and not planned["B"][:, -1].any()
    assert planned["C"][0].tolist() == [3] * 3 + [2] * 8 and planned["k"][5].tolist() == [1] * 3 + [2] * 8


@pytest.mark.parametrize(("change", "fault"), [("A = A - 9", "leaves -4 molecules at t = 2"), ("k = -1", "negative")])
def test_an_event_on_a_timetable_that_goes_wrong_is_named(change, fault):
    with pytest.raises(crnlang.CrnError, match=fault):
        sample(f"param k = 1; species A = 5, B; -> B [k]; at 2 {{ {change} }}", 3, 4)

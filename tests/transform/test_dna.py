import pickle
import random
import re

import numpy as np
import pytest
from copasi_check import compare

import crnlang
from crnlang.ir.batches import batches

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*is in no reaction")

TIMES = np.linspace(0.07, 3, 20)


def error(formal, other, times=TIMES):
    exact, found = (crnlang.simulate(one, times=times, rtol=1e-9).states for one in (formal, other))
    return np.abs(found[:, : formal.n_species] - exact).max()


def random_network(seed, orders):
    draw = random.Random(seed)
    lines = [f"{name} @i {draw.uniform(0.3, 1.5)}" for name in "ABCD"]
    for order in (*orders, draw.choice(orders)):
        left, right = draw.choices("ABCD", k=order), draw.choices("ABCD", k=draw.randint(not order, max(order, 1)))
        lines.append(f"{' + '.join(left)} -> {' + '.join(right)} [{draw.uniform(0.2, 1)}]")
    return crnlang.loads("\n".join(lines))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("orders", [(0, 1, 2, 2), (0, 1, 2, 3, 4)], ids=str)
def test_the_error_falls_tenfold_for_each_tenfold_of_fuel_down_to_the_bimolecular_steps_own(seed, orders):
    formal = random_network(seed, orders)
    bimolecular = crnlang.make_bimolecular(formal)
    least = 1e3 if bimolecular is formal else 1e6
    errors = np.array([error(bimolecular, crnlang.make_dna(formal, least * 10**n)) for n in range(3)])
    np.testing.assert_allclose(errors[:-1] / errors[1:], 10, rtol=0.2)
    assert error(formal, crnlang.make_dna(formal, 1e11)) == pytest.approx(error(formal, bimolecular), 0.01, 1e-7)


@pytest.mark.parametrize(
    ("name", "fuel", "reactions", "expected"),
    [("approximate-majority", 1e3 / 0.55, 16, 1.4e-3), ("oscillator", 5e3, 12, 2.3e-2)],
)
def test_an_independent_trial_of_the_scheme_is_reproduced(name, fuel, reactions, expected):
    dna = crnlang.make_dna(formal := crnlang.load(name), fuel)
    assert dna.n_reactions == reactions and all(sum(batch.left) == 2 for batch in batches(dna.blocks))
    assert not dna.constant.any() and (dna.x0.max(), error(formal, dna, np.linspace(0.2, 20, 100))) == pytest.approx(
        (fuel * formal.x0.max(), expected), rel=0.1
    )


@pytest.mark.parametrize(("fuel", "fast"), [(None, None), (1e7, 100), (1e10, None)])
def test_the_papers_second_example_learns_in_dna(fuel, fast):
    formal = crnlang.load("baum-welch")
    ours, exact = (crnlang.simulate(one, 200)["theta"][-1] for one in (crnlang.make_dna(formal, fuel, fast), formal))
    np.testing.assert_allclose(ours, exact, atol=1e-2)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("X + Y -> P; X + Y -> Q [2]; Y + X -> P; X @i 1; Y @i 2", 1),
        ("-> A [1e-9]; 2A -> B [1e9]; B -> ; A @i 2e-9", 1e-9),
        ("-> A; A -> 2B", 1),
        ("A -> B; A + B -> C [1e-12]; A @i 1", 1),
        ("constant F = 2, W; species A = 1, B; F + A -> B + W; F -> A [0.1]; 2B -> A by W", 1),
        ("compartment c = 1e-3; species A in c = 1, B in c; 2A <=> B; -> A", 1),
        ("compartment c = 5; species A in c as amount = 1, B in c as amount; 2A <=> B", 1),
        ("gate + back -> output; gates -> gate; gates @i 1; back @i 1", 1),
        ("param d = 0.5; 2A -> B; A @i 1; at 0.5 every 1 { A = 2 * d + A; B = B + d + time }", 1),
        ("constant U; species A = 1, B; U + A -> B; 2B -> A; when time > 1 { U = 2 }; at 2 { U = U / 4 }", 1),
    ],
)
def test_every_original_species_follows_the_original(text, size):
    formal = crnlang.loads(text)
    assert 0 < error(formal, crnlang.make_dna(formal, 1e6)) < 1e-4 * size


def test_fuel_is_finite():
    """A catalyst makes one molecule from each gate, and then no more."""
    run = crnlang.simulate(crnlang.make_dna(crnlang.loads("-> B by A; A @i 2"), fuel=10), 1e4)
    assert run["B"][-1] == pytest.approx(20, rel=0.01)


def test_a_change_of_values_is_followed_also_in_another_process():
    formal = crnlang.loads("param k = 0; constant E; species A = 1, B; 2A -> B by E [k]; let total = A + 2 * B")
    values = {"k": 3, "E": 0.5, "A": 4}
    dna = pickle.loads(pickle.dumps(crnlang.make_dna(formal, 1e6))).with_values(values)
    assert error(formal.with_values(values), dna) < 1e-4
    assert crnlang.simulate(dna, 1)["total"][-1] == pytest.approx(4, abs=1e-4)
    assert crnlang.dna_bill(pickle.loads(pickle.dumps(dna))).gates == 3


def test_it_goes_to_copasi(tmp_path):
    found = compare(crnlang.make_dna(crnlang.load("approximate-majority"), 1e3), tmp_path, until=5)
    assert found["libsbml messages"] == 0 and found["COPASI functions"] == {"Mass action (irreversible)"}
    assert max(found["COPASI difference"], found["libRoadRunner difference"]) < 1e-5


def test_a_written_network_simulates_at_any_fuel(cli, tmp_path):
    (source := tmp_path / "in.crn").write_text("X + Y -> 2B; B -> X by X + Y; X @i 1; Y @i 2; at 1 { X = X + 1 }")
    for name in ("dna.crn", "dna.xml"):
        assert cli("compile", source, "--dna", "--fuel", 1e10, "--fast", 1e5, "-o", tmp_path / name).status == 0
        assert error(crnlang.load(source), crnlang.load(tmp_path / name)) < 1e-4


@pytest.mark.parametrize("seed", range(10))
def test_exchanges_keep_their_rates_when_the_two_directions_are_joined(seed):
    draw = np.random.default_rng(seed)
    lines = ["compartment c = 3; param k = 2; species X[0..5] in c = 1"]
    x, expected = draw.random(6), np.zeros(6)
    for a, b, c, d in (draw.choice(6, 4, replace=draw.random() < 0.2) for _ in range(8)):
        for left, right in [([a, b], [c, d]), ([d, c], [a, b]), ([b, a], [c, d])][: draw.integers(1, 4)]:
            k, factor = draw.random(), draw.choice(["2", "k"])
            lines.append(f"X[{left[0]}] + X[{left[1]}] -> X[{right[0]}] + X[{right[1]}] [k = {factor} * {k}]")
            expected += 2 * k * x[left].prod() * (np.bincount(right, minlength=6) - np.bincount(left, minlength=6))
    np.testing.assert_allclose(crnlang.rhs(crnlang.loads("\n".join(lines)))(0, x), expected, atol=1e-12)


def test_leak_is_gates_firing_without_their_input():
    dna = crnlang.make_dna(crnlang.loads("A + B -> C [3]; B @i 2"), fuel=100)
    assert crnlang.simulate(dna, 1)["C"][-1] == 0
    # The gate and the translator both have the constant 6, and 200 of each meet an input of 2e-6.
    run = crnlang.simulate(crnlang.perturb(dna, leak=1e-6), 1)
    assert run["C"][-1] + run["buffered[C]"][-1] == pytest.approx(2 * 6 * 200 * 2e-6, rel=0.02)
    assert crnlang.dna_bill(crnlang.perturb(dna, leak=1e-3), 1).trial.error > 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("A -> B [rate = A]", "a whole rate law"),
        ("variable V; d/dt V = 1", "a rate rule"),
        ("A -> 0.5 B", "not whole"),
        ("A -> 1000 B", "more than 200 products"),
        ("variable V; A -> V", "`V` cannot be a strand"),
        ("compartment c = 2; species C in c; A -> C", "one test tube"),
        ("B -> A [k]; at 1 { k = 2 }", "an event changes"),
        ("wash: at 1 { A = 0 }", "`wash` cannot be done in DNA: it sets `A`"),
        ("at 1 { A = A - 1 }", "takes some `A` away"),
        ("at 1 { A = A + B }", "depends on `B`"),
        ("when B > 0.5 { A = A + 1 }", "depends on `B`"),
    ],
)
def test_what_dna_cannot_do_is_refused_with_its_place(line, reason, cli, tmp_path):
    (source := tmp_path / "in.crn").write_text(f"species A = 1, B; param k = 1; A -> B\n{line}\n")
    outcome = cli("compile", source, "--dna", "-o", tmp_path / "out.xml")
    assert outcome.status == 1 and "in.crn:2:" in outcome.err and reason in outcome.err
    assert not (tmp_path / "out.xml").exists()


def test_the_bill_of_one_reaction_by_hand():
    """The strands are A (42), the output (42) and its bottom (27), and B (42) and its bottom (27)."""
    dna = crnlang.make_dna(crnlang.loads("A -> B [5]; A @i 2"), 1000)
    bill = crnlang.dna_bill(dna, lab_fuel=1e-6, lab_rate=1e5)
    assert (bill.strands, bill.gates, bill.nucleotides, bill.trial) == (5, 2, 180, None)
    assert bill.signal == pytest.approx(1e-9)
    # A decays at the gate's constant times its concentration.
    assert bill.slowest * 1e-6 * bill.hours * 3600 == pytest.approx(5)


def test_the_bill_finds_the_first_gate_to_run_low():
    """The second gate is used up as 1 - exp(-3t / 100), which is a tenth at 3.5."""
    dna = crnlang.make_dna(crnlang.loads("-> B by A; -> C by A [3]; A @i 1"), 100)
    trial = crnlang.dna_bill(dna, until=10).trial
    assert (trial.first_low, trial.worst) == ("gate[r2_A_to_C_A]", "C")
    used = 1 - np.exp(-0.3)
    assert (trial.fuel_used, trial.low_at) == pytest.approx((used, 3.51), rel=0.03)
    assert trial.error == pytest.approx(30 - 100 * used, rel=0.06)
    assert crnlang.dna_bill(dna, until=1).trial.low_at is None


def test_compile_prints_the_bill(cli, tmp_path):
    outcome = cli(
        "compile", "approximate-majority", "--dna", "--until", 20, "--lab-fuel", 1e-6, "-o", tmp_path / "a.pil"
    )
    assert outcome.status == 0 and "@initial 1e-06 M" in (tmp_path / "a.pil").read_text()
    for part in ("8 gates", "start value is 100 pM", "6.11 hours", "no gate runs low", "the largest error is"):
        assert part in outcome.err


def test_bw_compile_takes_dna_and_flaws(cli, tmp_path):
    call = "bw", "compile", "example-2", "--hidden", 2, "--dna", "-o", tmp_path / "dna.crn"
    notes = [cli(*call, *flaws).err for flaws in ([], ["--leak", 1e-9, "--spread", 0.1, "--seed", 1])]
    plain, leaky = (int(re.search(r"([\d,]+) reactions\nDNA: ", one)[1].replace(",", "")) for one in notes)
    assert leaky - plain == 230 + 162  # a gate for each reaction, and a translator unless it is a helper's decay


def test_without_dna_leak_comes_before_folding(cli, tmp_path):
    (source := tmp_path / "in.crn").write_text("A -> B by E; E @constant 0; A @i 1")
    assert cli("compile", source, "--leak", 0.5, "--fold-constants", "-o", tmp_path / "out.crn").status == 0
    assert crnlang.simulate(crnlang.load(tmp_path / "out.crn"), 2)["A"][-1] == pytest.approx(np.exp(-1), rel=1e-4)


@pytest.mark.parametrize(
    "call", ["a.xml --seed 1", "a.pil --leak 1", "a.xml --fuel 10", "a.xml --until 1", "a.pil --dna --plain"]
)
def test_options_that_would_do_nothing_are_refused(call, cli, tmp_path):
    name, *options = call.split()
    assert cli("compile", "oscillator", "-o", tmp_path / name, *options).status == 2


def test_a_joined_exchange_keeps_its_sensitivities_events_and_varying_volume():
    text = """param k = 2; compartment c = 1 + time; species A in c = 1, B in c = 2, C in c, D in c = 0.5
        at 0.5 { A = A + 1 }; A + B -> C + D [k]; D + C -> A + B """
    # A whole rate law is never joined.
    joined, apart = (
        crnlang.simulate(crnlang.loads(text + rate), 1, 4, 1e-9, sensitivities=["k"])
        for rate in ("[k = k * k]", "[rate = k * k * C * D]")
    )
    np.testing.assert_allclose(joined.states, apart.states, atol=1e-7)
    np.testing.assert_allclose(joined.sensitivity("C", "k"), apart.sensitivity("C", "k"), atol=1e-6)

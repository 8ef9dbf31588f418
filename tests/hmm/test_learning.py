import csv
import io
import json

import convergence
import numpy as np
import pytest

import crnlang
from crnlang import hmm
from crnlang.hmm.paper import CASINO
from networks import CASES, case_sequences, random_problem


@pytest.mark.parametrize("name", CASES)
def test_reference_runs(name):
    case = CASES[name]
    fit = hmm.learn(case_sequences(case), hmm.HMM(**case["start"]), **case["options"])
    for key in ("pi", "theta", "psi"):
        np.testing.assert_allclose(getattr(fit.model, key), case["model"][key], atol=1e-4, rtol=0)
    assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-4)


@pytest.mark.parametrize("method", ["bw1", "bw2"])
@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
@pytest.mark.parametrize("seed", range(4))
def test_each_round_is_a_classical_step(method, wiring, seed):
    sequences, model = random_problem(seed, 2 + seed, 5 - seed, [30, 1, 9][: 1 + seed % 3])
    options = {"iterations": 6, "learn_pi": seed % 2 == 0, "aux": "uniform"}
    ours, classical = (hmm.learn(sequences, model, one, wiring, **options).history for one in (method, "classical"))
    assert ours.parameters.shape[0] == 7
    np.testing.assert_allclose(ours.parameters, classical.parameters, atol=1e-6, rtol=0)


@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
def test_a_round_of_bw2_by_integration_is_a_classical_step(wiring):
    sequences, model = random_problem(5, 3, 3, [12, 5])
    network = hmm.network(sequences, model, wiring, "uniform", learn_pi=True, primed=True)
    inferred = crnlang.simulate(network, 1e7, rtol=1e-9, only=["forward", "backward", "gamma", "xi"])
    settled = network.with_values({name: inferred[name][-1] for name in ("gamma", "xi")})
    learned = crnlang.simulate(settled, 1e7, rtol=1e-9, only=["theta", "psi", "pi"])
    expected = hmm.learn(sequences, model, "classical", iterations=1, learn_pi=True).model
    for name in ("pi", "theta", "psi"):
        np.testing.assert_allclose(learned[f"{name}'"][-1], getattr(expected, name), atol=1e-6, rtol=0)


@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
@pytest.mark.parametrize("seed", range(3))
def test_a_positive_fixed_point_is_an_equilibrium(wiring, seed):
    truth = hmm.HMM([0.5, 0.5], [[0.93, 0.07], [0.1, 0.9]], [[0.8, 0.12, 0.08], [0.08, 0.12, 0.8]])
    sequences, _ = hmm.sample(truth, 300, 2, seed)
    fixed = hmm.learn(sequences, truth, "classical", iterations=500)
    assert fixed.residual < 1e-13 and fixed.model.parameters().min() > 0.01
    moved, resting = (hmm.network(sequences, model, wiring) for model in (truth, fixed.model))
    assert (
        np.abs(crnlang.rhs(resting)(0, resting.x0)).max() < 1e-9 < 0.1 < np.abs(crnlang.rhs(moved)(0, moved.x0)).max()
    )


@pytest.mark.parametrize("seed", [2, 11, 14])
def test_default_options_converge(seed):
    sequences, start = convergence.problem(seed)
    fit = hmm.learn(sequences, start)
    assert fit.status == "converged" and convergence.hmmlearn_residual(sequences, fit.model) < 1e-6
    assert fit.history.parameters.min() >= 0


def test_the_ending_is_honest():
    case = CASES["2-bw3"]
    sequences, start = case_sequences(case), hmm.HMM(**case["start"])
    stalled = hmm.learn(sequences, start, wiring="paper", aux="uniform")
    assert (stalled.status, stalled.residual) == ("stalled", pytest.approx(0.365773, abs=1e-4))
    assert "theta[H2,H2]" in stalled.reason and "leaderless" in stalled.reason
    assert hmm.learn(sequences, start, aux="uniform").status == "converged"
    for until in (1e-9, 0.5, 10):
        assert hmm.learn(sequences, start, until=until).status == "stopped"


@pytest.mark.parametrize("method", ["bw3", "bw1", "classical"])
def test_zeros_stay_zero_and_a_symbol_may_never_occur(method):
    start = hmm.HMM(
        [0.5, 0.5, 0],
        [[0.6, 0.4, 0], [0, 0.5, 0.5], [0.3, 0.3, 0.4]],
        [[0.5, 0, 0.3, 0.2], [0.1, 0.5, 0.2, 0.2], [0.2, 0.2, 0.4, 0.2]],
    )
    sequences = [np.random.default_rng(1).integers(3, size=30)]
    fit = hmm.learn(sequences, start, method, learn_pi=True)
    assert fit.status == "converged" and fit.model.psi[:, 3].max() < 1e-6
    assert (fit.history.parameters[:, start.parameters() == 0] == 0).all()


@pytest.mark.parametrize("sizes", [(1, 3, [9]), (2, 1, [9]), (2, 2, [1]), (1, 1, [1])])
@pytest.mark.parametrize("method", ["bw3", "bw2"])
def test_the_smallest_problems(sizes, method):
    problem = random_problem(0, *sizes)
    fit = hmm.learn(*problem, method)
    assert fit.status == "converged"
    assert fit.log_likelihood == pytest.approx(hmm.learn(*problem, "classical").log_likelihood, abs=1e-5)


def test_restarts_keep_the_best_whatever_the_workers():
    problem = random_problem(3, 3, 3, [40])
    one, two = (hmm.learn(*problem, restarts=4, seed=1, workers=workers) for workers in (1, 2))
    assert one.restarts == two.restarts and np.ptp(one.restarts) > 0.1
    assert one.log_likelihood == max(one.restarts) and one.restarts[0] == hmm.learn(*problem).log_likelihood


def test_ctrl_c_keeps_the_best_model_so_far():
    sequences, start = random_problem(0, 2, 3, [50])
    seen = []

    def progress(number, clock, log_likelihood):
        seen.append(log_likelihood)
        if clock > 20:
            raise KeyboardInterrupt

    fit = hmm.learn(sequences, start, progress=progress)
    assert (fit.status, fit.interrupted, fit.log_likelihood) == ("stopped", True, max(seen))
    assert hmm.score(sequences, fit.model) == pytest.approx(max(seen)) and max(seen) > seen[0]


def test_learn_score_decode_and_sample(cli, tmp_path):
    model = tmp_path / "model.json"
    status, out, err = cli(
        "bw", "learn", "casino-train", "--hidden", 2, "-o", model, "--json", "--plot", tmp_path / "learn.png"
    )
    result = json.loads(out)
    assert status == 0 and "leaderless" in err and result["status"] == "converged" and result["residual"] < 1e-6
    assert json.loads(model.read_text()) == result["model"]
    assert float(cli("bw", "score", "casino-train", "--model", model).out) == pytest.approx(result["log_likelihood"])

    cli("bw", "sample", "--model", model, "--length", 40, "--count", 2, "-o", tmp_path / "rolls.txt")
    _, out, _ = cli("bw", "decode", tmp_path / "rolls.txt", "--model", model, "--plot", tmp_path / "states.png")
    rows = list(csv.DictReader(io.StringIO(out)))
    paths = hmm.decode(hmm.read_sequences(tmp_path / "rolls.txt"), hmm.HMM.load(model))
    assert [row["state"] for row in rows] == paths[0] + paths[1] and len(rows) == 80
    assert all((tmp_path / name).stat().st_size > 5000 for name in ("learn.png", "states.png"))


def test_the_network_finds_segments_of_phage_lambda(cli, corpus, tmp_path):
    (genome,) = hmm.read_sequences(corpus / "dna" / "phage-lambda.fasta")
    (tmp_path / "start.fasta").write_text(">lambda\n" + "".join(genome[:1500]))
    arguments = tmp_path / "start.fasta", "--hidden", 2, "-o", tmp_path / "model.json", "--json"
    assert json.loads(cli("bw", "learn", *arguments).out)["status"] == "converged"
    _, out, _ = cli("bw", "decode", tmp_path / "start.fasta", "--model", tmp_path / "model.json", "--segments")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [int(row["first"]) for row in rows] == [1, *(int(row["last"]) + 1 for row in rows[:-1])]
    assert rows[-1]["last"] == "1500" and len(rows) > 1


def test_decode_writes_posteriors(cli, tmp_path):
    CASINO.save(tmp_path / "model.json")
    (expected,) = hmm.posteriors(hmm.read_sequences("casino-test"), CASINO)

    def table(*options):
        out = cli("bw", "decode", "casino-test", "--model", tmp_path / "model.json", *options).out
        return list(csv.DictReader(io.StringIO(out)))

    assert [float(row["P(dishonest)"]) for row in table("--posteriors")] == list(expected[:, 1])
    assert list(table("--segments")[0]) == ["sequence", "first", "last", "state"]
    stretches = table("--segments", "--posteriors")
    means = [expected[int(row["first"]) - 1 : int(row["last"]), 0].mean() for row in stretches]
    assert len(means) > 1 and [float(row["P(honest)"]) for row in stretches] == pytest.approx(means)

"""The streaming network against online EM, the classical algorithm and COPASI."""

import json
import tracemalloc
from dataclasses import replace

import basico
import numpy as np
import pytest

import crnlang
from crnlang import CrnError, hmm
from crnlang.hmm import HMM
from crnlang.ir.batches import is_catalytic_monomolecular

SOURCE = HMM([0.5, 0.5], [[0.9, 0.1], [0.15, 0.85]], [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])
START = HMM([0.3, 0.7], [[0.6, 0.4], [0.3, 0.7]], [[0.5, 0.3, 0.2], [0.2, 0.4, 0.4]])


def rows(array):
    return array / array.sum(axis=-1, keepdims=True)


def online_em(sequences, model, memory):
    """Written from the formulas, with none of the network's species."""
    theta, psi, q, eta = model.theta, model.psi, model.pi, 1 / memory
    size, width = psi.shape
    moves, emits = np.array([theta / size] * size), np.array([psi / size] * size)
    for sequence in sequences:
        for position, v in enumerate(sequence):
            k = q[:, None] * (theta if position else model.pi)
            k, q = k / k.sum(axis=0), rows(k.sum(axis=0) * psi[:, v])
            moves, emits = (np.einsum("gh,gij->hij", k, one) for one in (moves, emits))
            if position:
                moves = (1 - eta) * moves + eta * np.einsum("ih,hj->hij", k, np.eye(size))
            emits = (1 - eta) * emits + eta * np.einsum("hi,w->hiw", np.eye(size), np.eye(width)[v])
            theta, psi = (rows(np.einsum("h,hij->ij", q, one)) for one in (moves, emits))
    return HMM(model.pi, theta, psi)


def distance(a, b):
    return np.abs(a.parameters() - b.parameters()).max()


@pytest.mark.parametrize(("hidden", "length", "count", "repeats"), [(2, 403, 1, 1), (3, 7, 9, 3)])
def test_a_long_hold_gives_online_em(hidden, length, count, repeats):
    sequences, start = hmm.sample(SOURCE, length, count)[0], HMM.random(hidden, range(3), seed=2)
    options = {"method": "stream", "memory": 25, "hold": 2000, "repeats": repeats}
    expected = online_em(sequences * repeats, start, 25)
    assert distance(expected, start) > 0.1
    assert distance(hmm.learn(sequences, start, **options).model, expected) < 1e-4
    run = crnlang.simulate(hmm.network(sequences, start, **options), 2000 * (length * count * repeats + 5), 2)
    assert distance(hmm.model_from(run, start), expected) < 1e-6


def test_with_the_model_held_it_sums_the_classical_xi():
    (sequence,), eta = hmm.sample(SOURCE, 12)[0], 0.2
    network = hmm.network([sequence], START, method="stream", memory=1 / eta, hold=500, repeats=1)
    run = crnlang.simulate(network, 12 * 500, 13, 1e-9, only=["filter", "transitions", "emissions"])
    evidence = START.psi.T[sequence]
    alpha, beta = [rows(START.pi * evidence[0])], [np.ones(2)]
    for ahead, behind in zip(evidence[1:], evidence[:0:-1]):
        alpha.append(rows(alpha[-1] @ START.theta * ahead))
        beta.insert(0, rows(START.theta @ (behind * beta[0])))
    xi = [np.outer(alpha[n], evidence[n + 1] * beta[n + 1]) * START.theta for n in range(11)]
    expected = sum(eta * (1 - eta) ** (10 - n) * one / one.sum() for n, one in enumerate(xi))
    expected += (1 - eta) ** 11 * START.theta / 2
    assert np.array([run["q"][n, n % 2] for n in range(1, 13)]) == pytest.approx(np.array(alpha), abs=1e-7)
    assert np.einsum("h,hij->ij", run["q"][-1, 0], run["R"][-1, 0]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("flaws", [{}, {"spread": 0.02, "leak": 1e-4, "seed": 3}])
def test_learning_is_the_exported_networks_own_dynamics(flaws):
    sequences, options = hmm.sample(SOURCE, 101, 2)[0], {"method": "stream", "hold": 2, "repeats": 2}
    run = crnlang.simulate(crnlang.perturb(hmm.network(sequences, START, **options), **flaws), 2 * 405, 2)
    fit = hmm.learn(sequences, START, **options, **flaws)
    assert distance(fit.model, hmm.model_from(run, START)) < 1e-3
    assert distance(fit.model, hmm.learn(sequences, START, **options | {"hold": 100}).model) > 0.01


def test_defaults_learn_as_well_as_baum_welch_and_say_how_the_run_ended():
    train, test = hmm.sample(SOURCE, 3000, 2)[0]
    fit, classical = hmm.learn([train], START, "stream", repeats=2), hmm.learn([train], START, "classical")
    assert hmm.score([test], fit.model) > hmm.score([test], classical.model) - 0.01 * 3000
    assert (fit.status, fit.clock) == ("stopped", 100 * 6001)
    assert "the stream has ended" in fit.reason
    assert fit.log_likelihood == pytest.approx(hmm.score([train], fit.model))
    assert fit.residual == pytest.approx(
        distance(fit.model, hmm.learn([train], fit.model, "classical", iterations=1).model)
    )


def test_short_left_to_right_sequences():
    psi = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    source = HMM([1, 0, 0], [[0.9, 0.1, 0], [0, 0.8, 0.2], [0, 0, 1]], psi)
    start = HMM([1, 0, 0], [[0.7, 0.3, 0], [0, 0.5, 0.5], [0, 0, 1]], 0.2 + 0.4 * np.eye(3))
    theta = hmm.learn(hmm.sample(source, 12, 600)[0], start, "stream", repeats=1).model.theta
    assert theta == pytest.approx(source.theta, abs=0.03)
    assert (theta[source.theta == 0] == 0).all()


def test_pi_and_pseudocounts_aim_at_the_classical_fixed_point():
    sequences, options = hmm.sample(SOURCE, 5, 6, seed=1)[0], {"learn_pi": True, "pseudocount": 1}
    best = hmm.learn(sequences, SOURCE, "classical", **options).model
    assert min(distance(best, other) for other in (SOURCE, hmm.learn(sequences, SOURCE, "classical").model)) > 0.1
    assert distance(hmm.learn(sequences, SOURCE, "stream", memory=300, repeats=150, **options).model, best) < 0.04


def test_the_reactions_do_not_depend_on_the_data(corpus):
    (genome,) = hmm.read_sequences(corpus / "dna" / "phage-lambda.fasta")
    start = HMM.random(2, list("ACGT"))
    short, whole = (hmm.network([part], start, method="stream") for part in (genome[:50], genome))
    assert (len(genome), short.species, short.n_reactions) == (48_502, whole.species, whole.n_reactions)
    assert is_catalytic_monomolecular(whole)
    x, values = np.random.default_rng(0).random(short.n_species), {"fading": 1e-4}
    reactions = (replace(network.with_values(values), events=()) for network in (short, whole))
    assert np.array_equal(*(crnlang.rhs(network)(0, x) for network in reactions))


def test_memory_grows_only_by_the_data():
    def peak(length):
        data = np.random.default_rng(0).integers(3, size=length)
        tracemalloc.start()
        hmm.learn(data, START, "stream", until=1000)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)
    assert peak(400_000) - peak(100_000) < 100 * 300_000


def test_copasi_gives_the_same_run(tmp_path):
    network = hmm.network(hmm.sample(SOURCE, 8, 2)[0], START, method="stream", repeats=2)
    crnlang.save(network, path := str(tmp_path / "stream.xml"))
    model = basico.load_model(path)
    course = basico.run_time_course(duration=3300, intervals=33, r_tol=1e-8, a_tol=1e-12, model=model)
    basico.remove_datamodel(model)
    run = crnlang.simulate(network, 3300, 34, 1e-8)
    for name in START.parameter_names()[2:]:
        assert course[name].to_numpy() == pytest.approx(run[name], abs=1e-5)
    assert distance(hmm.model_from(course, START), START) > 0.01


def test_labels_may_be_names_of_the_file():
    start = HMM(START.pi, START.theta, START.psi, ["L", "opening", "w"], ["inside", "q"])
    options = {"method": "stream", "memory": 5, "hold": 2000, "repeats": 1}
    sequence, expected = [["w", "L", "opening", "L"]], online_em([[2, 0, 1, 0]], START, 5)
    run = crnlang.simulate(hmm.network(sequence, start, **options), 10_000)
    assert distance(hmm.model_from(run, start), expected) < 1e-5
    assert distance(hmm.learn(sequence, start, **options).model, expected) < 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": 1}, "more than 1"),
        ({"hold": 0}, "positive"),
        ({"repeats": 0}, "whole number"),
        ({"wiring": "paper"}, "no leaders"),
        ({"iterations": 3}, "repeats"),
        ({"method": "bw3", "memory": 10}, "belong to the method `stream`"),
        ({"method": "bw3", "hold": 10}, "no `hold`"),
        ({"method": "bw2", "stochastic": True}, "needs a `hold`"),
        ({"method": "classical", "leak": 0.1}, "no chemistry"),
        ({"volume": 10}, "stochastic"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(CrnError, match=message):
        hmm.learn([[0, 1, 2]], START, **{"method": "stream"} | options)


def test_command_line(cli, tmp_path):
    common = "casino-train", "--hidden", 2, "--method", "stream", "--memory", 20, "--hold", 50
    learned = cli("bw", "learn", *common, "--json", "--plot", tmp_path / "run.png")
    assert (learned.status, json.loads(learned.out)["time"]) == (0, 50 * 451)
    assert "run it to t = 22550" in cli("bw", "compile", *common, "-o", tmp_path / "stream.crn").err
    assert cli("simulate", tmp_path / "stream.crn", "--until", 22550, "-o", tmp_path / "run.csv").status == 0
    model = HMM(**json.loads(learned.out)["model"])
    assert distance(hmm.model_from(tmp_path / "run.csv", model), model) < 1e-3
    assert cli("bw", "learn", "casino-train", "--hidden", 2, "--memory", 20).status == 2

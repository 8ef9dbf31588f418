import json

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

import crnlang
from crnlang import hmm
from networks import random_problem


def peer_step(sequences, model, count, learn_pi, steps=1):
    priors = dict.fromkeys(("startprob_prior", "transmat_prior", "emissionprob_prior"), 1 + count)
    options = {"init_params": "", "params": "ste" if learn_pi else "te", "n_iter": steps, "tol": -np.inf}
    peer = CategoricalHMM(len(model.pi), n_features=len(model.symbols), **priors, **options)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = model.pi, model.theta, model.psi
    peer.fit(np.concatenate(sequences)[:, None], list(map(len, sequences)))
    return np.concatenate([peer.startprob_, peer.transmat_, peer.emissionprob_], axis=None)


@pytest.mark.parametrize(("method", "wiring"), [("classical", "paper"), ("bw1", "paper"), ("bw2", "leaderless")])
@pytest.mark.parametrize("learn_pi", [False, True])
def test_steps_are_those_of_hmmlearn_with_a_prior(method, wiring, learn_pi):
    sequences, model = random_problem(1, 3, 4, [30, 1, 9])
    sequences = [sequence % 3 for sequence in sequences]
    fit = hmm.learn(sequences, model, method, wiring, iterations=4, learn_pi=learn_pi, pseudocount=0.7)
    np.testing.assert_allclose(fit.model.parameters(), peer_step(sequences, model, 0.7, learn_pi, 4), atol=1e-10)
    assert fit.log_likelihood == pytest.approx(hmm.score(sequences, fit.model))


@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
def test_the_network_ends_at_a_fixed_point_of_hmmlearn_with_a_prior(wiring):
    sequences, model = random_problem(2, 2, 3, [40, 12])
    fit = hmm.learn(sequences, model, wiring=wiring, learn_pi=True, pseudocount=0.5)
    assert fit.status == "converged"
    np.testing.assert_allclose(fit.model.parameters(), peer_step(sequences, fit.model, 0.5, True), atol=1e-6)


@pytest.mark.parametrize("method", ["bw3", "bw2", "classical"])
def test_zeros_stay_zero_unless_no_state_emits_the_symbol(method):
    start = hmm.HMM([1, 0], [[0.8, 0.2], [0, 1]], [[0.5, 0.5, 0], [0, 1, 0]])
    fit = hmm.learn([[0, 1, 0, 0, 1, 1, 1, 1]], start, method, learn_pi=True, pseudocount=1)
    assert fit.status == "converged" and fit.model.psi[:, 2].min() > 0.05
    assert fit.model.pi[1] == fit.model.theta[1, 0] == fit.model.psi[1, 0] == 0


def test_restarts_keep_the_largest_posterior():
    sequences, model = random_problem(0, 3, 3, [40])
    starts = [model, *(model.shuffled(np.random.default_rng([0, number])) for number in range(1, 8))]
    fits = [hmm.learn(sequences, start, "classical", iterations=1, pseudocount=3) for start in starts]
    best = max(fits, key=lambda fit: fit.log_likelihood + 3 * np.log(fit.model.parameters()).sum())
    kept = hmm.learn(sequences, model, "classical", iterations=1, pseudocount=3, restarts=8)
    assert kept.log_likelihood == best.log_likelihood < max(kept.restarts)


@pytest.mark.parametrize("symbols", ["ACGT", "A,C,G,T"])
@pytest.mark.parametrize("method", ["bw3", "classical"])
def test_a_symbol_missing_from_the_training_data(cli, tmp_path, method, symbols):
    train, new, model = tmp_path / "train.txt", tmp_path / "new.txt", tmp_path / "model.json"
    train.write_text("ACCAGACCGGAGAC")
    new.write_text("GATTACA")
    learn = "bw", "learn", train, "--hidden", 2, "--symbols", symbols, "-o", model, "--json"
    cli(*learn, "--method", "classical")
    assert "pseudocount" in cli("bw", "score", new, "--model", model).err
    assert json.loads(cli(*learn, "--method", method, "--pseudocount", 1).out)["status"] == "converged"
    assert -15 < float(cli("bw", "score", new, "--model", model).out) < 0


@pytest.mark.parametrize("count", [-1, np.nan, np.inf, "1", np.ones(2)])
def test_a_pseudocount_is_a_number_from_0_up(count):
    with pytest.raises(crnlang.CrnError, match="`pseudocount` must be"):
        hmm.learn(*random_problem(0, 2, 2, [5]), pseudocount=count)

"""States that become too unlikely for floats, against a plain implementation in logarithms."""

import json

import numpy as np
import pytest

import crnlang
from crnlang import hmm
from crnlang.hmm import chain, classical
from crnlang.hmm.observations import encode

ONWARD = [[0.9, 0.1], [0, 1]]
NEEDED_LATER = [[0] * 400 + [1] * 800], hmm.HMM([1, 0], ONWARD, [[0.1, 0.9], [0.9, 0.1]])
ONLY_WAY = [[0] * 400 + [1]], hmm.HMM([1, 0], ONWARD, [[0.1, 0.9], [1, 0]])


def in_logarithms(sequences, model):
    """The score, the posteriors and the parameters after one step. Long doubles keep its own rounding small."""
    total = np.logaddexp.reduce
    with np.errstate(divide="ignore"):
        pi, theta, psi = (np.log(one.astype(np.longdouble)) for one in (model.pi, model.theta, model.psi))
    score, posteriors, counts = 0, [], [np.full_like(one, -np.inf) for one in (pi, theta, psi)]
    for sequence in map(np.array, sequences):
        emitted = psi.T[sequence]
        alpha, beta = pi + emitted, np.zeros_like(emitted)
        for l in range(1, len(sequence)):
            alpha[l] = total(alpha[l - 1][:, None] + theta) + emitted[l]
            beta[-l - 1] = total(theta + emitted[-l] + beta[-l], axis=1)
        own = total(alpha[-1])
        gamma, xi = alpha + beta - own, alpha[:-1, :, None] + theta + (emitted + beta)[1:, None] - own
        by_symbol = np.transpose([total(gamma[sequence == w]) for w in range(psi.shape[1])])
        counts = [*map(np.logaddexp, counts, (gamma[0], total(xi), by_symbol))]
        score, posteriors = score + own, [*posteriors, np.exp(gamma)]
    with np.errstate(invalid="ignore"):
        rows = np.concatenate([np.exp(one - total(one, axis=-1, keepdims=True)) for one in counts], axis=None)
    return float(score), np.vstack(posteriors).astype(float), np.where(np.isnan(rows), model.parameters(), rows)


def assert_matches(sequences, model):
    score, posteriors, stepped = in_logarithms(sequences, model)
    assert hmm.score(sequences, model) == pytest.approx(score, rel=1e-13, abs=1e-9)
    np.testing.assert_allclose(np.vstack(hmm.posteriors(sequences, model)), posteriors, atol=1e-9, rtol=0)
    fit = hmm.learn(sequences, model, "classical", iterations=1, learn_pi=True)
    np.testing.assert_allclose(fit.model.parameters(), stepped.astype(float), atol=1e-9, rtol=0)


def hard_problem(seed, length):
    """A left-to-right or sparse model, and long runs from its states' emissions in an order that it does not expect."""
    rng = np.random.default_rng(seed)
    size, width = rng.integers(2, 8), rng.integers(2, 5)
    allowed = np.eye(size, k=1) if seed % 2 else rng.random((size, size)) < 0.25
    theta = (np.eye(size) + allowed) * rng.random((size, size)) ** rng.choice([1, 1, 100])
    psi = rng.dirichlet(np.ones(width), size) ** rng.choice([1, 1, 60])
    psi[1:] *= (rng.random((size - 1, width)) < 0.8) | (psi[1:] == psi[1:].max(axis=1, keepdims=True))
    model = hmm.HMM(np.eye(size)[0], *(rows / rows.sum(axis=1, keepdims=True) for rows in (theta, psi)))
    runs = np.concatenate([rng.choice(width, length // 5, p=model.psi[h]) for h in rng.integers(size, size=5)])
    return np.split(runs, [1, length // 3][: seed % 3]), model


def test_a_state_that_underflows_is_needed_later():
    assert hmm.score(*NEEDED_LATER) == pytest.approx(-1131.64, abs=0.005)
    assert hmm.decode(*NEEDED_LATER)[0][600] == "H1" and hmm.posteriors(*NEEDED_LATER)[0][600, 0] > 0.999
    assert_matches(*NEEDED_LATER)


def test_a_state_that_underflows_is_the_only_way():
    assert hmm.score(*ONLY_WAY) == pytest.approx(-963.28, abs=0.005)
    assert hmm.decode(*ONLY_WAY) == [["H1"] * 401]
    assert_matches(*ONLY_WAY)


def test_a_state_that_underflows_from_both_ends():
    model = hmm.HMM([0.5, 0.5], np.eye(2), [[0.1, 0.9], [0.9, 0.1]])
    assert_matches([[0] * 400 + [1] * 1000 + [0] * 400], model)


def test_a_state_that_is_all_but_never_visited_is_still_learned():
    assert_matches([[0] * 500 + [1, 0, 1]], hmm.HMM([0.5, 0.5], np.eye(2), [[0.1, 0.9], [0.9, 0.1]]))


def test_a_single_step_can_underflow():
    model = hmm.HMM([1, 1e-200], [[1, 0], [1e-200, 1]], [[1, 0, 1e-200], [0, 1e-200, 1]])
    assert_matches([[1, 2, 0, 2], [2, 2]], model)


def test_what_cannot_happen_has_a_posterior_of_exactly_0():
    assert not hmm.posteriors([[0, 0, 0, 1]], ONLY_WAY[1])[0][:, 1].any()


@pytest.mark.parametrize("seed", range(24))
def test_sparse_and_left_to_right_models(seed, monkeypatch):
    monkeypatch.setattr(chain, "_TABLE_BYTES", 2**26 if seed % 4 < 2 else 10_000)
    assert_matches(*hard_problem(seed, 2500))


def test_a_long_sequence():
    assert_matches(*hard_problem(3, 100_000))


def test_harmless_underflow_keeps_to_floats():
    """The first state is left for good, and its probability falls to about 1e-2000."""
    model = NEEDED_LATER[1]
    found = chain.float_expectations(*classical.as_chain(encode([[1] * 2000 + [0] * 2000], model.symbols), model))
    assert found.moves[1] == pytest.approx(1)


@pytest.mark.parametrize("problem", [NEEDED_LATER, ONLY_WAY])
@pytest.mark.parametrize("method", ["bw3", "bw2", "bw1"])
def test_a_network_says_what_it_cannot_represent(problem, method):
    fit = hmm.learn(*problem, method)
    assert (fit.status, fit.clock) == ("stopped", 0) and "concentrations cannot represent" in fit.reason
    assert fit.log_likelihood == pytest.approx(hmm.score(*problem))


def test_a_network_does_not_claim_a_fixed_point_that_it_cannot_represent(cli, tmp_path):
    hmm.HMM([1, 0], np.eye(2), [[0.99, 0.01, 0], [1, 0, 0]]).save(tmp_path / "start.json")
    (tmp_path / "data.txt").write_text("1" * 1000 + "0" * 99_000)
    call = "bw", "learn", tmp_path / "data.txt", "--start", tmp_path / "start.json", "--json"
    assert json.loads(cli(*call, "--method", "classical").out)["status"] == "converged"
    _, out, err = cli(*call)
    assert json.loads(out)["status"] == "stopped" and json.loads(out)["residual"] < 1e-9 and "cannot represent" in err


def test_rounds_stop_where_the_model_leaves_the_range():
    start = hmm.HMM([1, 0], np.eye(2), [[0.9, 0.1], [0.9, 0.1]])
    sequences = [[1] * 2000 + [0] * 6000]
    ours, expected = (hmm.learn(sequences, start, method, iterations=3) for method in ("bw2", "classical"))
    np.testing.assert_allclose(ours.history.parameters, expected.history.parameters[:2], atol=1e-9)
    assert (ours.status, ours.clock) == ("stopped", 1) and "cannot represent" in ours.reason


def test_a_stall_below_the_solvers_tolerance_is_explained():
    fit = hmm.learn([[0] * 30 + [1] * 31], hmm.HMM([0.5, 0.5], np.eye(2), [[0.1, 0.9], [0.9, 0.1]]))
    assert fit.status != "converged" and "concentrations cannot represent" in fit.reason


def test_no_network_is_started_at_values_that_have_underflowed():
    with pytest.raises(crnlang.CrnError, match="concentrations cannot represent"):
        hmm.network(*NEEDED_LATER)

"""Forward-backward and Viterbi against sums over every path, and against hmmlearn."""

import itertools

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from crnlang.hmm import chain as core
from crnlang.hmm.chain import Chain, Evidence


def problem(rng, states, lengths, density=0.5):
    """A sparse chain whose states share columns of the evidence."""
    allowed = (rng.random((states, states)) < density) | np.roll(np.eye(states, dtype=bool), 1, axis=1)
    theta = rng.random((states, states)) * allowed
    theta /= theta.sum(1, keepdims=True)
    sources, targets = np.array(np.nonzero(allowed), np.uint32)
    chain = Chain(rng.dirichlet(np.ones(states)), sources, targets, theta[allowed])
    rows, columns = rng.integers(4, size=sum(lengths), dtype=np.uint32), rng.integers(3, size=states, dtype=np.uint32)
    return chain, Evidence(rng.random((4, 3)), rows, columns, np.cumsum([0, *lengths])), theta


@pytest.fixture(params=[2**26, 130, 1], ids=["whole", "stretches", "single positions"])
def any_memory(request, monkeypatch):
    monkeypatch.setattr(core, "_TABLE_BYTES", request.param)


@pytest.mark.parametrize("states", [1, 2, 3, 4, 5, 9])
def test_agrees_with_every_path(states, any_memory):
    chain, evidence, theta = problem(np.random.default_rng(states), states, [3, 1, 4, 0, 2])
    starts, moves, emissions = np.zeros(states), np.zeros_like(theta), np.zeros_like(evidence.table)
    score, best, best_path = 0, 0, []
    for rows in filter(len, np.split(evidence.rows, evidence.bounds)):
        paths = np.array(list(itertools.product(range(states), repeat=len(rows))))
        weights = chain.pi[paths[:, 0]] * theta[paths[:, :-1], paths[:, 1:]].prod(1)
        weights *= evidence.table[rows, evidence.columns[paths]].prod(1)
        score, best = score + np.log(weights.sum()), best + np.log(weights.max())
        best_path += list(paths[weights.argmax()])
        weights /= weights.sum()
        np.add.at(starts, paths[:, 0], weights)
        np.add.at(moves, (paths[:, :-1], paths[:, 1:]), weights[:, None])
        np.add.at(emissions, (rows, evidence.columns[paths]), weights[:, None])
    found = core.expectations(chain, evidence)
    assert found[:2] == pytest.approx((score, -1))
    assert core.log_likelihood(chain, evidence) == pytest.approx((score, -1))
    for ours, expected in zip(found[2:], (starts, moves[chain.sources, chain.targets], emissions)):
        np.testing.assert_allclose(ours, expected, rtol=1e-11)
    path, path_score = core.viterbi(chain, evidence)
    assert list(path) == best_path and path_score == pytest.approx(best)


@pytest.mark.parametrize(("states", "density"), [(7, 1), (16, 1), (61, 0.05), (259, 0.01)])
def test_agrees_with_hmmlearn(states, density):
    rng, lengths = np.random.default_rng(states), [300, 200]
    chain, evidence, theta = problem(rng, states, lengths, density)
    psi = rng.dirichlet(np.ones(4), states)
    evidence = evidence._replace(table=psi.T, columns=np.arange(states, dtype=np.uint32))
    peer = CategoricalHMM(states, implementation="scaling")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = chain.pi, theta, psi
    data = evidence.rows.astype(int)[:, None]
    score, gamma = peer.score_samples(data, lengths)
    alpha, beta = np.empty((2, 500, states))
    assert core.forward(chain, evidence, alpha) == pytest.approx((score, -1), rel=1e-12)
    core.backward(chain, evidence, alpha, beta)
    np.testing.assert_allclose(alpha * beta, gamma, atol=1e-12)
    path, best = core.viterbi(chain, evidence)
    assert best == pytest.approx(peer.decode(data, lengths)[0], rel=1e-12)
    steps = np.delete(theta[path[:-1], path[1:]], 299)
    along = np.log(np.concatenate([chain.pi[path[[0, 300]]], steps, psi[path, evidence.rows]])).sum()
    assert along == pytest.approx(best, rel=1e-12)


def test_first_impossible_position(any_memory):
    chain, evidence, _ = problem(np.random.default_rng(0), 3, [10, 10])
    evidence.table[0], evidence.rows[:] = 0, 1
    evidence.rows[[13, 17]] = 0
    found = core.expectations(chain, evidence)
    assert found[:2] == core.log_likelihood(chain, evidence) == (-np.inf, 13)
    assert not found.moves.any() and core.viterbi(chain, evidence)[1] == -np.inf


def test_an_unreachable_state_that_fits_far_better_does_not_overflow():
    chain = Chain.dense(np.array([1.0, 0.0]), np.eye(2))
    evidence = Evidence(np.array([[1e-30, 1]]), np.zeros(99, np.uint32), np.uint32([0, 1]), np.array([0, 99]))
    found = core.expectations(chain, evidence)
    assert found.log_likelihood == pytest.approx(99 * np.log(1e-30))
    assert list(found.moves) == pytest.approx([98, 0, 0, 0])


def test_sampled_paths_follow_the_transitions():
    rng = np.random.default_rng(0)
    chain, _, theta = problem(rng, 5, [1])
    path, counts = core.sample_path(chain, rng.random(200_000)), np.zeros((5, 5))
    np.add.at(counts, (path[:-1], path[1:]), 1)
    assert not counts[theta == 0].any()
    np.testing.assert_allclose(counts / counts.sum(1, keepdims=True), theta, atol=0.015)

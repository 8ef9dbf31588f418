"""Gaussian levels and dwell times, against hmmlearn, closed forms and simulated signals whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
import signals as bench
from hmmlearn.hmm import GaussianHMM
from scipy.stats import nbinom
from sklearn.mixture import GaussianMixture

import crnlang
from crnlang import CrnError, dwell
from crnlang.diagnostics import CrnWarning
from crnlang.dwell import Branch, Model
from crnlang.dwell.signals import Signals
from crnlang.hmm.chain import LEAST_OVERLAP


def telegraph(length=6000, seed=0):
    return Model([0, 1], [0.04, 0.04], dwell.geometric([20, 30])).sample(length, seed)


def accuracy(signal, truth, levels=2, **options):
    return np.mean(dwell.decode(signal, dwell.fit(signal, levels, **options)) == truth)


def peer_of(model):
    levels = model.topology.levels
    peer = GaussianHMM(len(levels), n_iter=1, init_params="", params="tmc", covars_prior=0, implementation="scaling")
    peer.startprob_, peer.transmat_, peer.n_features = model.topology.chain.pi, model.topology.matrix(), 1
    peer.means_, peer.covars_ = model.means[levels, None], model.variances[levels, None]
    return peer


# Models


@pytest.mark.parametrize("levels", [2, 3, 5])
def test_em_steps_match_hmmlearn(levels):
    random = np.random.default_rng(levels)
    model = Model(3 * np.arange(levels), random.uniform(1, 3, levels), dwell.geometric(random.uniform(2, 20, levels)))
    runs = [model.sample(length, random)[0] for length in (700, 1, 400)]
    peer, data, lengths = peer_of(model), np.concatenate(runs)[:, None], list(map(len, runs))
    for _ in range(10):
        expected = peer.score(data, lengths)
        model, score = model.step(runs, variance_floor=1e-9)
        peer.fit(data, lengths)
        assert score == pytest.approx(expected, abs=1e-8)
    np.testing.assert_allclose(model.means, peer.means_.ravel(), atol=1e-8, rtol=0)
    np.testing.assert_allclose(model.variances, peer.covars_.ravel(), atol=1e-8, rtol=0)
    np.testing.assert_allclose(model.topology.matrix(), peer.transmat_, atol=1e-8, rtol=0)
    assert np.array_equal(model.viterbi(runs), peer.predict(data, lengths))


def test_states_of_a_level_share_its_gaussian():
    model = bench.two_levels()
    signal, peer = model.sample(1500, 0)[0], peer_of(model)
    score, gamma = peer.score_samples(signal[:, None])
    weights = gamma @ np.eye(2)[model.topology.levels]
    stepped, ours = model.step(signal, variance_floor=1e-9)
    assert ours == pytest.approx(score, abs=1e-8)
    np.testing.assert_allclose(stepped.means, signal @ weights / weights.sum(0), atol=1e-8, rtol=0)
    assert np.array_equal(model.viterbi(signal), model.topology.levels[peer.predict(signal[:, None])])
    assert np.array_equal(model.step(signal)[0].means, [45, 50])


@pytest.mark.parametrize("seed", range(3))
def test_samples_forced_to_a_far_level_match_hmmlearn_in_logarithms(seed):
    model = Model([0, 1], [1e-4, 4e-4], dwell.chains([[Branch(1, [2] * 3)], [Branch(1, [2] * 4)]]))
    random, peer = np.random.default_rng(seed), peer_of(model)
    signal, peer.implementation = np.append(random.uniform(-0.2, 1.2, 60), 9), "log"
    score, gamma = peer.score_samples(signal[:, None], [25, 36])
    runs, member = [signal[:25], signal[25:]], np.eye(2)[model.topology.levels]
    assert model.log_likelihood(runs) == pytest.approx(score, rel=1e-12)
    np.testing.assert_allclose(model.expectations(runs).emissions, gamma @ member, atol=1e-9)
    assert np.array_equal(model.viterbi(runs), model.topology.levels[peer.predict(signal[:, None], [25, 36])])
    stepped = model.step(runs)[0].topology.matrix()
    np.testing.assert_allclose(stepped, peer.fit(signal[:, None], [25, 36]).transmat_, atol=1e-8)


def test_chains_give_mixtures_of_negative_binomials():
    topology = dwell.chains([[Branch(0.7, [4] * 3), Branch(0.3, [20] * 2)], [Branch(1, [5])]])
    durations = np.arange(1, 100)
    expected = 0.7 * nbinom.sf(durations - 4, 3, 1 / 4) + 0.3 * nbinom.sf(durations - 3, 2, 1 / 20)
    np.testing.assert_allclose(topology.survival(0, durations), expected, rtol=1e-8)
    np.testing.assert_allclose(topology.mean_dwells(), [0.7 * 12 + 0.3 * 40, 5], rtol=1e-8)


@pytest.mark.parametrize("histogram", [[1.0], [0.3, 0.7], [0.1, 0, 0.5, 0.4]])
@pytest.mark.parametrize("tail", [0, 0.6])
def test_explicit_dwells_follow_their_histogram_and_tail(histogram, tail):
    model = Model([0, 1], [1, 1], dwell.explicit([histogram, [0.5, 0.5]], tails=[tail, 0]))
    signal, path = model.sample(100_000, 0)
    levels, lengths, cut = Signals.of(signal).dwells(path)
    seen = np.bincount(lengths[(levels == 0) & ~cut], minlength=9)[1:]
    expected = [*histogram[:-1], *(histogram[-1] * (1 - tail) * tail ** np.arange(9))]
    np.testing.assert_allclose(seen[:8] / seen.sum(), expected[:8], atol=0.012)
    np.testing.assert_allclose(-np.diff(model.topology.survival(0, range(1, 10))), expected[:8], atol=1e-8)


def test_transitions_grow_with_the_bins_not_with_their_square():
    assert len(dwell.explicit([np.ones(200)] * 4).chain.sources) < 2.1 * 800


def test_a_mixture_of_gaussians_matches_scikit_learn():
    signal = bench.four_levels().sample(20_000, 0)[0]
    ours = dwell.find_levels(signal, 4)
    peer = GaussianMixture(4, means_init=np.c_[bench.FOUR_MEANS], tol=1e-7, max_iter=500, random_state=0)
    peer.fit(signal[:, None])
    np.testing.assert_allclose(ours.means, peer.means_.ravel(), atol=0.15)
    np.testing.assert_allclose(ours.weights, peer.weights_, atol=0.01)


# Fitting


def test_the_default_decoder_all_but_matches_the_true_model():
    true, random = bench.two_levels(), np.random.default_rng(11)
    profile = dwell.fit([true.sample(1000, random)[0] for _ in range(120)], 2)
    signal, truth = true.sample(1_000_000, random)
    best = np.mean(true.viterbi(signal) == truth)
    assert np.mean(dwell.decode(signal, profile) == truth) > 0.997 * best
    signal, truth = signal[:100_000], truth[:100_000]
    assert np.mean(dwell.decode(signal, profile, "chains") == truth) < 0.8
    assert np.mean(dwell.decode(signal, profile, "posterior") == truth) > best


def test_plain_em_on_histograms_reaches_99_percent():
    true, random = bench.two_levels(), np.random.default_rng(12)
    training = [true.sample(1000, random)[0] for _ in range(120)]
    start = dwell.histograms(dwell.geometric([12, 18]), 30, tail=False)
    learned = Model(true.means, true.variances, dwell.learn_histograms(training, true, start, 30, False).topology())
    signal, truth = true.sample(300_000, random)
    assert np.mean(learned.viterbi(signal) == truth) > 0.99 * np.mean(true.viterbi(signal) == truth)


@pytest.fixture(scope="module")
def four():
    signal = bench.four_levels().sample(60_000, 5)[0]
    return signal, dwell.fit(signal, 4)


def test_four_levels_and_their_sparse_jumps_are_recovered(four):
    np.testing.assert_allclose(four[1].means, bench.FOUR_MEANS, atol=0.1)
    np.testing.assert_allclose(four[1].variances, bench.FOUR_VARIANCES, rtol=0.06)
    np.testing.assert_allclose(four[1].jumps, bench.FOUR_JUMPS, atol=0.05)
    assert four[1].jumps[bench.FOUR_JUMPS == 0].max() < 0.01


def test_two_chains_fit_a_long_tail_better_than_one(four):
    unseen = bench.four_levels().sample(60_000, 6)[0]
    one, two = (dwell.fit(four[0], 4, mixture=mixture) for mixture in (1, 2))
    assert two.chains.log_likelihood(unseen) > one.chains.log_likelihood(unseen) + 200


def test_signals_that_differ_only_in_the_shape_of_their_dwells_are_told_apart(four):
    sources = bench.four_levels(), bench.geometric_twin(bench.four_levels())
    profiles = [four[1], dwell.fit(sources[1].sample(60_000, 7)[0], 4)]
    windows = dwell.classify([source.sample(250_000, 8)[0] for source in sources], profiles, 5000)
    assert np.sum(windows.best == np.repeat([0, 1], 50)) >= 99


def test_frozen_emissions_stay_and_are_put_in_order():
    profile = dwell.fit(telegraph()[0], 2, emissions=[(1.1, 0.05), (0, 0.03)])
    assert list(profile.means) == [0, 1.1] and list(profile.variances) == [0.03, 0.05]


def test_a_level_with_brief_dwells_gets_a_short_chain():
    true = Model([0, 1], [0.01, 0.01], dwell.explicit([[0.6, 0.3, 0.1], bench.bell(20, 4, 40)]))
    signal, truth = true.sample(5000, 0)
    profile = dwell.fit(signal, 2)
    assert list(profile.chains.topology.levels) == [0, 1, 1, 1]
    assert np.array_equal(dwell.decode(signal, profile), truth)


def test_without_a_tail_no_dwell_is_longer_than_the_maximum():
    signal = telegraph()[0]
    path = dwell.decode(signal, dwell.fit(signal, 2, max_duration=25, tail=False))
    assert Signals.of(signal).dwells(path)[1].max() == 25


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda x: x * 1e-12, id="amperes"),
        pytest.param(lambda x: x + 1e9, id="offset"),
        pytest.param(lambda x: np.round(3 * x).astype(np.int16), id="coarse converter"),
        pytest.param(lambda x: np.where(np.arange(len(x)) == 777, 1e4, x), id="glitch"),
    ],
)
def test_recordings_as_they_come(change):
    signal, truth = telegraph()
    assert accuracy(change(signal), truth) > 0.99


def test_a_single_step_and_a_level_without_noise():
    truth = np.repeat([0, 1], 200)
    assert accuracy(truth * np.random.default_rng(0).normal(5, 0.3, 400), truth) == 1


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        ([3.0] * 50, {}, "constant: every sample is 3"),
        ([0, 1, np.nan] * 20, {}, "sample 3 of the signal is nan"),
        ([[0, 1] * 20, []], {}, "signal 2 has no samples"),
        ([0, 1] * 20, {"levels": 3}, "only 2 values"),
        ([0, 1, 2], {}, "3 samples cannot show 2 levels"),
        ("signal.csv", {}, "not a list of real numbers"),
        (np.zeros((50, 3)), {}, "table of 3 columns"),
        (range(50), {"levels": 1}, "`levels` must be a whole number from 2"),
        (range(50), {"chain": 10**6}, "too many hidden states"),
        (range(50), {"emissions": [(0, 1), (1, 0)]}, "variance finite and above 0"),
        (range(50), {"emissions": [(0, 1)]}, "2 levels need 2 means"),
        (range(50), {"method": "bw9"}, "one of classical, bw3"),
    ],
)
def test_bad_input(signal, options, message):
    with pytest.raises(CrnError, match=message):
        dwell.fit(signal, **{"levels": 2} | options)


def test_a_signal_in_other_units_is_noticed(four):
    with pytest.warns(CrnWarning, match="units"):
        dwell.decode(four[0][:500] * 1000, four[1])


# Profiles


def test_a_saved_profile_scores_and_decodes_the_same(four, tmp_path):
    signal, profile = four[0][:3000], four[1]
    profile.save(tmp_path / "p.json")
    loaded = dwell.Profile.load(tmp_path / "p.json")
    assert loaded.training == profile.training
    assert loaded.chains.log_likelihood(signal) == profile.chains.log_likelihood(signal)
    assert loaded.model.log_likelihood(signal) == pytest.approx(profile.model.log_likelihood(signal), abs=1e-6)
    assert np.array_equal(dwell.decode(signal, loaded), dwell.decode(signal, profile))


FIRST_FORMAT = {
    "format": "crnlang dwell profile",
    "version": 1,
    "means": [0, 1],
    "variances": [0.01, 0.01],
    "jumps": [[0, 1], [1, 0]],
    "states": [0, 1],
    "pi": [0.5, 0.5],
    "transitions": [[0, 0, 0.5], [0, 1, 0.5], [1, 0, 0.5], [1, 1, 0.5]],
    "histograms": [[0.5, 0.5], [0.5, 0.5]],
    "tails": [0.5, 0.5],
    "prefers_histograms": False,
    "method": "classical",
    "samples": 10,
    "hum": 0,
    "glitches": 0,
    "log_likelihood": -1,
    "status": "converged",
    "residual": 0,
}


def test_the_first_format_opens(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(FIRST_FORMAT))
    assert list(dwell.decode([0.1, 0.9, 1, 0], dwell.Profile.load(tmp_path / "p.json"))) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"format": None},
        {"means": [1, 0]},
        {"means": "ab"},
        {"variances": [1, -1]},
        {"states": [0, 5]},
        {"pi": [1]},
        {"transitions": [[0, 9, 1]]},
        {"transitions": [[0, 1, 1]]},
        {"transitions": [[0, 1]]},
        {"transitions": [[0, 1, None], [1, 0, 1]]},
        {"histograms": [[], [1]]},
        {"histograms": 3},
        {"tails": [1, 0]},
        {"outliers": 1},
        {"rate": 0},
        {"rate": "fast"},
        {"unit": 3},
        {"drift": -1},
        {"clock_frequency": "fast"},
        {"samples": None},
        {"jumps": [[1, 0], [0, 1]]},
    ],
    ids=str,
)
def test_a_damaged_profile_is_refused(change, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(FIRST_FORMAT | change))
    with pytest.raises(CrnError, match=r"p\.json: error: "):
        dwell.Profile.load(tmp_path / "p.json")


# The network


def test_the_network_ends_at_a_fixed_point_of_hmmlearn():
    signal = bench.two_levels().sample(2000, 0)[0]
    profile = dwell.fit(signal, 2, emissions=[(45, 20), (50, 20)], method="bw3")
    assert list(profile.chains.topology.levels) == [0, 0, 0, 1, 1, 1]
    assert profile.training.status == "converged" and profile.training.residual < 1e-6
    peer = peer_of(profile.chains).fit(signal[:, None])
    np.testing.assert_allclose(peer.transmat_, profile.chains.topology.matrix(), atol=1e-6, rtol=0)


def test_the_network_learns_from_several_signals_what_em_does():
    signal = telegraph(700)[0]
    runs, start = [signal[:300], signal[300:301], signal[301:]], Model([0, 1], [0.1, 0.1], dwell.geometric([3, 3]))
    ours, classical = dwell.learn_by_network(runs, start), dwell.learn(runs, start)
    np.testing.assert_allclose(ours.model.topology.matrix(), classical.model.topology.matrix(), atol=1e-5)
    assert dwell.learn_by_network(runs, start, until=0.01).status == "stopped"


def test_the_network_stops_where_concentrations_cannot_follow():
    """Level 0 is never entered, yet must explain the first signal. As level 1 learns to last, it falls to e^-640."""
    topology = dwell.geometric([1000, 1.1, 2], [[0, 1, 0], [0, 0, 1], [0, 1, 0]])
    topology = replace(topology, chain=topology.chain._replace(pi=np.array([0.5, 0.5, 0])))
    start, runs = Model([0, 1, 3], [1 / 16] * 3, topology), [[1] * 80 + [0] * 100, [1] * 30]
    ours, classical = dwell.learn_by_network(runs, start), dwell.learn(runs, start)
    assert (ours.status, classical.status) == ("stopped", "converged")
    assert 0.2 < ours.model.topology.matrix()[1, 1] < 0.5 < classical.model.topology.matrix()[1, 1]
    # A far sample sends the E-step through logarithms, which must not hide the underflow.
    assert start.expectations([runs[0], [1] * 60 + [-30]]).overlap < LEAST_OVERLAP


def test_forbidden_transitions_are_not_in_the_network():
    topology = dwell.chains([[Branch(1, [3, 3])]] * 3, [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    network = dwell.network([0.2, 1.1, 1.9, 1.2], Model([0, 1, 2], [1, 1, 1], topology))
    within = {f"L{level}_{g},L{level}_{h}" for level in range(3) for g, h in ((0, 0), (0, 1), (1, 1))}
    allowed = within | {"L0_1,L1_0", "L1_1,L0_0", "L1_1,L2_0", "L2_1,L1_0"}
    assert {name for name in network.species if name.startswith("theta")} == {f"theta[{pair}]" for pair in allowed}
    expected = {f"xi[{l},{pair}]" for l in (1, 2, 3) for pair in allowed}
    assert {name for name in network.species if name.startswith("xi")} == expected
    evidence = network.species.index("E[1,L1]")
    assert network.constant[evidence] and network.x0[evidence] == pytest.approx(np.exp((0.2**2 - 0.8**2) / 2))


def test_the_bundled_example_keeps_theta_a_distribution():
    theta = np.nan_to_num(crnlang.simulate(crnlang.load("dwell"), 1000, 2)["theta"])
    np.testing.assert_allclose(theta[-1].sum(1), 1, atol=1e-5)
    assert np.abs(theta[-1] - theta[0]).max() > 0.1


# Public recordings


@pytest.mark.parametrize("number", [10, 44, 78])
def test_ion_channels_beat_hmmlearn_and_always_guessing_closed(corpus, number):
    (signal,), (truth,) = (dwell.read_signal(corpus / f"signals/channel-{number}.csv", column) for column in (2, 3))
    ours, theirs = dwell.decode(signal, dwell.fit(signal, 2)), bench.hmmlearn_levels(signal)
    assert np.mean(ours == truth) > max(np.mean(theirs == truth), np.mean(truth == 0), 0.995)
    assert bench.balanced_accuracy(ours, truth) > bench.balanced_accuracy(theirs, truth)

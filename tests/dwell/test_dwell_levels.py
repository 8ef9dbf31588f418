"""Finding the real levels under default settings, on simulated and public signals whose truth is known."""

import warnings

import numpy as np
import pytest
import signals as bench
from scipy.signal import bessel, lfilter

from crnlang import CrnError, dwell
from crnlang.diagnostics import CrnWarning
from crnlang.dwell import Branch, Model
from crnlang.dwell.signals import Signals

pytestmark = pytest.mark.filterwarnings("error::crnlang.diagnostics.CrnWarning")


def telegraph(size=20_000, noise=0.2, dwells=(20, 30), seed=0):
    return Model([0, 1], np.broadcast_to(noise, 2) ** 2, dwell.geometric(dwells)).sample(size, seed)


def filtered(signal, cutoff=0.3):
    return lfilter(*bessel(4, cutoff, norm="mag"), signal)


def accuracy(signal, truth, profile, **options):
    return np.mean(dwell.decode(signal, profile, **options) == truth)


def recorded(corpus, name, size=None):
    return [dwell.read_signal(corpus / "signals" / name, column)[0][:size] for column in (2, 3)]


# Rare levels


@pytest.mark.parametrize("seed", [41, 42, 43])
def test_a_rare_level_is_found_and_no_common_one_is_split(seed):
    signal, truth = bench.patch(seed)
    profile = dwell.fit(signal, 6)
    np.testing.assert_allclose(profile.means, -2.8 + 1.24 * np.arange(6), atol=0.15)
    assert len(set(profile.variances)) == 1 and profile.training.drift == 0
    assert accuracy(signal, truth, profile) > 0.97


@pytest.mark.parametrize("size", [None, 20_000])
def test_five_channels(corpus, size):
    signal, truth = recorded(corpus, "five-channels.csv", size)
    profile = dwell.fit(signal, 6)
    np.testing.assert_allclose(profile.means, -2.78 + 1.24 * np.arange(6), atol=0.06)
    assert accuracy(signal, truth, profile) > 0.976


@pytest.mark.parametrize(("name", "start"), [("five-channels.csv", 10_000), ("five-channels-drift.csv", 20_000)])
def test_a_level_of_a_few_samples_beats_one_halfway_between_two_others(corpus, name, start):
    signal, truth = (column[start:] for column in recorded(corpus, name, start + 10_000))
    assert np.sum(truth == 0) < 25 and accuracy(signal, truth, dwell.fit(signal, 6)) > 0.97


@pytest.mark.parametrize(("opens", "drift"), [(0.15, 0), (0.15, 1), (0.85, 0)])
def test_a_level_that_never_occurs_splits_no_other_and_shifts_no_number(opens, drift):
    random, gate = np.random.default_rng(4), Model([0, 1], [1, 1], dwell.geometric([40 * (1 - opens), 40 * opens]))
    truth = sum(gate.sample(8000, random)[1] for _ in range(5)).clip(*((0, 4) if opens < 0.5 else (1, 5)))
    signal = truth + random.normal(0, 0.2, 8000) + drift * np.sin(np.linspace(0, 2 * np.pi, 8000))
    with pytest.warns(CrnWarning, match="only 5 levels"):
        profile = dwell.fit(signal, 6)
    np.testing.assert_allclose(profile.means, np.arange(6), atol=0.2)
    assert accuracy(signal, truth, profile) > 0.99 and str(profile).count("unused") == 1


def test_spare_levels_leave_the_dwell_times_of_the_real_ones_alone():
    signal, truth = telegraph(dwells=(60, 20))
    with pytest.warns(CrnWarning, match="only 2 levels"):
        profile = dwell.fit(signal, 4)
    np.testing.assert_allclose(profile.mean_dwells[:2], true_dwells(signal, truth), rtol=0.02)


def test_close_levels_with_long_dwells_are_not_joined():
    signal, truth = Model([0, 0.4, 0.8], [1] * 3, dwell.geometric([600] * 3)).sample(40_000, 0)
    with warnings.catch_warnings(action="ignore"):  # amplitudes cannot confirm them
        assert accuracy(signal, truth, dwell.fit(signal, 3, baseline="steady"), baseline="steady") > 0.85


@pytest.mark.parametrize("noise", [(0.1, 0.13), (0.02, 0.3), (0.6, 0.2)])
def test_levels_whose_noise_differs_keep_their_own_variances(noise):
    np.testing.assert_allclose(dwell.fit(telegraph(8000, noise)[0], 2).variances, np.square(noise), rtol=0.08)


def test_a_noisy_level_keeps_its_tails_from_its_quiet_neighbours():
    signal, truth = bench.four_levels().sample(60_000, 101)
    profile, own = dwell.fit(signal, 4, chain=1), signal[truth == 2]
    assert profile.means[2] == pytest.approx(own.mean(), abs=0.05)
    assert profile.variances[2] == pytest.approx(own.var(), rel=0.015)


def test_means_are_a_start_and_are_not_frozen():
    signal = Model([0, 1, 2], [0.01] * 3, dwell.chains([[Branch(1, [d])] for d in (50, 3, 3)])).sample(4000, 0)[0]
    np.testing.assert_allclose(dwell.fit(signal, 3, means=[2.3, -0.2, 0.8]).means, [0, 1, 2], atol=0.03)
    signal = np.append(telegraph(4000, 0.05)[0], 5 + telegraph(150, 0.05, (1, 9))[0])
    assert dwell.fit(signal, 2).means[1] < 2 < dwell.fit(signal, 2, means=[0.5, 6]).means[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": [1]}, "2 different means"),
        ({"means": [1, 1]}, "2 different means"),
        ({"means": [0, np.nan]}, "nan"),
        ({"means": [0, 1], "emissions": [(0, 1), (1, 1)]}, "not both"),
        ({"baseline": "flat"}, "one of auto, steady"),
        ({"rate": 0}, "positive"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(CrnError, match=message):
        dwell.fit(telegraph(100)[0], 2, **options)


# Drift


@pytest.mark.parametrize(("seed", "drift"), [(51, 0.2), (52, 0.4), (53, 1.5)])
def test_channels_on_a_drifting_baseline(seed, drift):
    signal, truth = bench.patch(seed, drift=drift)
    assert accuracy(signal, truth, dwell.fit(signal, 6)) > 0.96


def test_a_level_that_drift_has_split_does_not_beat_a_rare_one(corpus):
    signal, truth = (column[60_000:] for column in recorded(corpus, "five-channels.csv", 80_000))
    signal = signal + 0.4 * np.sin(np.linspace(0, 8, 20_000))
    assert accuracy(signal, truth, dwell.fit(signal, 6)) > 0.97


@pytest.mark.parametrize("seed", [338, 346])
def test_a_baseline_that_turns_sharply_does_not_slip_by_a_level(seed):
    signal, truth = bench.patch(seed)
    signal += 0.0018 * np.abs((np.arange(len(signal)) + 700) % 6000 - 3000)
    assert accuracy(signal, truth, dwell.fit(signal, 6)) > 0.96


def test_a_baseline_that_jumps_is_reported():
    signal = telegraph(noise=0.1)[0] + np.linspace(0, 1, 20_000) + 0.7 * (np.arange(20_000) > 12_000)
    with pytest.warns(CrnWarning, match=r"baseline moves by .* from sample 11,\d+, so levels .* may be misnumbered"):
        dwell.fit(signal, 2)


def test_five_channels_with_drift(corpus):
    signal, truth = recorded(corpus, "five-channels-drift.csv")
    assert accuracy(signal, truth, dwell.fit(signal, 6)) > 0.97


@pytest.mark.parametrize(("noise", "dwells"), [(0.02, (20, 30)), (0.2, (500, 10)), (0.2, (1500, 1500))])
def test_the_baseline_is_recovered(noise, dwells):
    (signal, truth), drift = telegraph(noise=noise, dwells=dwells), np.sin(np.linspace(0, 7, 20_000))
    profile = dwell.fit(signal + drift, 2)
    assert np.std(dwell.clean(signal + drift, profile).baseline - drift) < 0.02
    assert profile.training.drift == pytest.approx(drift.std(), rel=0.03)
    assert accuracy(signal + drift, truth, profile) > 0.995


@pytest.mark.parametrize("noise", [0.3, 1])
def test_long_dwells_are_not_taken_for_drift(noise):
    signal, truth = telegraph(noise=noise, dwells=(2000, 2000))
    profile = dwell.fit(signal, 2)
    assert profile.training.drift == 0 and accuracy(signal, truth, profile) > 0.99


def test_a_baseline_does_not_swallow_bursts_when_hum_hides_their_level():
    random, time = np.random.default_rng(1), np.arange(12_000)
    truth = (time % 6000 > 5400) & (random.random(2400) < 0.6).repeat(5)
    signal = 1.2 * truth + 0.6 * np.sin(time / 30) + random.normal(0, 0.3, len(time))
    with pytest.warns(CrnWarning, match="only 1 level"):
        profile = dwell.fit(filtered(signal, 0.6), 2, hum="keep")
    assert not dwell.clean(signal, profile, hum="keep").baseline.any()
    assert dwell.decode(signal, profile, hum="keep")[truth].all()


def test_a_steady_profile_and_frozen_levels_follow_a_drift():
    profile, (signal, truth) = dwell.fit(telegraph(4000)[0], 2), telegraph(seed=1)
    signal += np.linspace(0, 3, len(signal))
    assert accuracy(signal, truth, profile) > 0.995
    assert accuracy(signal, truth, dwell.fit(signal, 2, emissions=[(0, 0.04), (1, 0.04)])) > 0.995
    with pytest.warns(CrnWarning, match="from the nearest level"):
        assert accuracy(signal, truth, profile, baseline="steady") < 0.8


def test_a_baseline_does_not_hide_what_tells_profiles_apart():
    drift = 0.1 * np.sin(np.linspace(0, 7, 8000))
    profiles = [dwell.fit(telegraph(8000, 0.1)[0] + drift + height, 2) for height in (0, 0.4)]
    assert all(profile.training.drift for profile in profiles)
    signal = telegraph(8000, 0.1, seed=1)[0] + drift + np.repeat([0, 0.4], 4000)
    assert list(dwell.classify(signal, profiles, 1000).best) == [0] * 4 + [1] * 4


# Artefacts and edges


@pytest.mark.parametrize("noise", [0.2, 0.8])
@pytest.mark.parametrize(("length", "value", "scatter"), [(5, 100, 0), (400, -10, 0), (800, 5, 0), (30, 1e6, 1e3)])
def test_an_artefact_takes_no_level(length, value, scatter, noise):
    signal = telegraph(noise=noise)[0]
    signal[7000 : 7000 + length] = np.random.default_rng(0).normal(value, scatter, length)
    profile = dwell.fit(signal, 2)
    np.testing.assert_allclose(profile.means, [0, 1], atol=noise / 10)
    assert profile.training.glitches == pytest.approx(length, rel=0.1)


def test_a_long_rail_is_reported_and_lengthens_no_dwell():
    signal, truth = telegraph()
    signal[5000:8000] = 10
    with pytest.warns(CrnWarning, match="1[56]% of the samples fit none"):
        profile = dwell.fit(signal, 2)
    np.testing.assert_allclose(profile.means, [0, 1], atol=0.02)
    np.testing.assert_allclose(profile.mean_dwells, true_dwells(signal, truth), rtol=0.06)


def test_filtered_edges_take_no_level_from_a_rare_one():
    jumps = [[0, 1, 0], [0.95, 0, 0.05], [0, 1, 0]]
    signal = Model([0, 2, 4], [0.1] * 3, dwell.geometric([50, 50, 20], jumps)).sample(10_000, 0)[0]
    np.testing.assert_allclose(dwell.fit(filtered(signal, 0.15), 3).means, [0, 2, 4], atol=0.2)


def test_the_third_level_of_the_biological_recording(corpus):
    profile = dwell.fit(dwell.read_signal(corpus / "signals/channel-biological.csv"), 3)
    np.testing.assert_allclose(profile.means, [-0.8, 1.15, 3.0], atol=0.12)


@pytest.mark.parametrize("levels", [2, 3])
def test_only_levels_that_the_pulses_have(corpus, levels):
    means = dwell.fit(dwell.read_signal(corpus / "signals/pulses.abf", 1), levels).means
    distances = np.abs(means[:, None] - [0.03, 0.08, 2.57])
    assert distances.min(1).max() < 0.005 and len(set(distances.argmin(1))) == levels


# Too many levels


NOISE = np.random.default_rng(0).normal(size=10_000)


@pytest.mark.parametrize(
    ("signal", "asked", "shown"),
    [
        pytest.param(NOISE, 2, 1, id="white noise"),
        pytest.param(filtered(NOISE, 0.1), 3, 1, id="filtered noise"),
        pytest.param(np.round(NOISE), 4, 1, id="coarse noise"),
        pytest.param(NOISE + np.linspace(0, 4, 10_000), 2, 1, id="drift alone"),
        pytest.param(telegraph(8000)[0], 4, 2, id="two levels"),
        pytest.param(filtered(telegraph(8000, 0.1)[0], 0.15), 3, 2, id="filtered edges"),
        pytest.param(bench.patch(0, 10_000, channels=3)[0], 5, 4, id="three channels"),
    ],
)
def test_fewer_levels_than_were_asked_for_are_reported(signal, asked, shown):
    with pytest.warns(CrnWarning, match=f"only {shown} level") as said:
        profile = dwell.fit(signal, asked)
    assert profile.training.levels_shown == shown and f"shows only {shown}" in str(profile)
    assert (f"--levels {shown}" in str(said[0].message)) == (shown > 1)


def test_recorded_noise_has_no_levels(cli, corpus):
    assert "shows only 1 level" in cli("dwell", "fit", corpus / "signals/noise.abf", "--levels", 2).err


# Mean dwells


def true_dwells(signal, truth):
    levels, lengths, _ = Signals.of(signal).dwells(truth)
    return [lengths[levels == level].mean() for level in (0, 1)]


@pytest.mark.parametrize("seed", [7, 8])
def test_brief_dwells_among_lasting_ones_do_not_bias_the_mean(seed):
    topology = dwell.chains([[Branch(0.6, [2]), Branch(0.4, [200])], [Branch(1, [30])]])
    signal, truth = Model([0, 1], [0.25**2] * 2, topology).sample(100_000, seed)
    np.testing.assert_allclose(dwell.fit(signal, 2).mean_dwells, true_dwells(signal, truth), rtol=0.03)


def test_rare_dwells_between_brief_and_lasting_ones_are_expected():
    random = np.random.default_rng(0)
    shut = random.permutation([*random.geometric(1 / 3, 800), 45, 60, 75, 90, *random.geometric(1 / 8000, 12)])
    lengths = np.ravel([shut, random.geometric(1 / 5, len(shut))], "F")
    signal = np.repeat(np.arange(len(lengths)) % 2, lengths) + random.normal(0, 0.22, lengths.sum())
    histogram = dwell.fit(signal, 2).durations.histograms[0]
    assert len(shut) * histogram[40:99].sum() == pytest.approx(np.sum((shut > 40) & (shut < 100)), rel=0.5)


def test_standard_errors_match_the_scatter_of_mean_dwells():
    model = Model([0, 1], [1, 1], dwell.chains([[Branch(0.6, [2]), Branch(0.4, [40])], [Branch(1, [4] * 3)]]))
    means = [true_dwells(*model.sample(10_000, seed)) for seed in range(300)]
    np.testing.assert_allclose(model.topology.dwell_errors(10_000), np.std(means, axis=0), rtol=0.12)


def test_the_likelihood_with_outliers_matches_a_naive_one():
    signal = np.array([0.1, 0.9, 0.5, 1.9, 40, -1e90, 1.1, 0.0])
    model = Model([0, 1], [0.01, 0.04], dwell.geometric([3, 5]), outliers=0.02)
    low, high = 0 - 3 * 0.1, 1 + 3 * 0.2
    distances = (signal - (low + high) / 2) / ((high - low) / 2)
    broad = 0.02 / (np.pi * (high - low) / 2 * (1 + distances**2))
    alpha, expected = model.topology.chain.pi, 0
    for value, distance, stray in zip(signal, distances, broad):
        gaussians = 0.98 * np.exp(-((value - model.means) ** 2) / (2 * model.variances))
        gaussians /= np.sqrt(2 * np.pi * model.variances)
        alpha = alpha * (stray if abs(distance) > 3 else gaussians * (1 + stray / gaussians.max()))
        expected += np.log(alpha.sum())
        alpha = alpha / alpha.sum() @ model.topology.matrix()
    assert model.log_likelihood(signal) == pytest.approx(expected, abs=1e-9)

"""Hum against levels that follow a clock, on simulated signals whose truth is known."""

import warnings
from functools import cache

import numpy as np
import pytest
from scipy.signal import bessel, lfilter

from crnlang import dwell
from crnlang.diagnostics import CrnWarning

pytestmark = pytest.mark.filterwarnings("error::crnlang.diagnostics.CrnWarning")

SIZE = 8000
TIMES = np.arange(SIZE)


def noise(deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, SIZE)


def gating(levels=2, seed=0):
    return dwell.Model(range(levels), [1] * levels, dwell.geometric([40] * levels)).sample(SIZE, seed)[1]


def clock(dwells, jitter=0.0, seed=0):
    turns = np.arange(SIZE) % len(dwells)
    lengths = np.array(dwells)[turns] * (1 + noise(jitter, 100 + seed))
    return turns[np.searchsorted(np.cumsum(lengths), TIMES, "right")]


def mains(amplitude, period=80.9, wander=0.0):
    phase = 2 * np.pi * TIMES / period + wander * np.sin(5 * TIMES / SIZE)
    return amplitude * (np.sin(phase) + 0.2 * np.sin(3 * phase + 1))


def filtered(signal):
    return np.roll(lfilter(*bessel(4, 0.3, norm="mag"), signal), -2)


def accuracy(signal, truth, **options):
    return np.mean(dwell.decode(signal, dwell.fit(signal, truth.max() + 1, **options), **options) == truth)


@cache
def accuracy_without_hum(levels, deviation):
    return accuracy(gating(levels) + noise(deviation), gating(levels), hum="keep")


def is_left_alone(signal, levels, deviation):
    """Neither fitting nor decoding subtracts anything, and levels are doubted only where their histograms merge."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(a periodic wave|of the samples fit none)")
        if deviation >= 0.5:
            warnings.filterwarnings("ignore", ".*cannot be told from its noise")
        profile = dwell.fit(signal, levels)
        return profile.training.hum == 0 and not dwell.clean(signal, profile).hum.any()


@pytest.mark.parametrize("wander", [0, 1.5])
@pytest.mark.parametrize("period", [9.1, 80.9, 311])
def test_a_wave_is_found_to_the_ends_of_a_run(period, wander):
    wave = mains(5, period, wander)
    error = dwell.find_hum(wave + noise(0.1)) - wave
    assert error.std() < 0.03 and np.abs(error).max() < 0.3


def test_noise_has_no_lines():
    assert not any(dwell.find_hum(gating(seed=seed) + noise(0.5, seed)).any() for seed in range(10))


@pytest.mark.parametrize("amplitude", [0.5, 1, 4, 30])
@pytest.mark.parametrize(("levels", "deviation"), [(2, 0.03), (2, 0.3), (2, 1), (4, 0.3)])
def test_hum_is_removed(levels, deviation, amplitude):
    truth = gating(levels)
    signal = truth + noise(deviation) + mains(amplitude, 40.9, 0.5)
    assert accuracy(signal, truth) > accuracy_without_hum(levels, deviation) - 0.01


def test_hum_is_removed_from_a_filtered_recording():
    truth = gating()
    assert accuracy(filtered(truth + noise(0.4)) + mains(2), truth) > 0.97


@pytest.mark.parametrize("deviation", [0, 0.3, 1, 1.4])
@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("dwells", [(5, 5), (3, 7), (50, 50), (25, 111), (10, 11, 3)], ids=str)
def test_a_clock_is_left_alone(dwells, jitter, deviation):
    assert is_left_alone(clock(dwells, jitter) + noise(deviation), len(dwells), deviation)


@pytest.mark.parametrize("deviation", [0.05, 0.5, 1.2])
@pytest.mark.parametrize("dwells", [(9, 6), (35, 35), (108, 190), (23, 23, 23, 23)], ids=str)
@pytest.mark.parametrize("spoil", [filtered, lambda x: x + np.linspace(-0.2, 0.2, SIZE)], ids=["filter", "drift"])
def test_a_clock_is_left_alone_when_the_noise_is_not_white(spoil, dwells, deviation):
    assert is_left_alone(spoil(clock(dwells) + noise(deviation)), len(dwells), deviation)


def test_a_wave_that_was_taken_for_the_levels_is_decoded_as_levels(tmp_path):
    signal = filtered(clock((6, 6, 6)) + noise(0.8))
    with warnings.catch_warnings(record=True, action="always") as said:
        dwell.fit(signal, 3).save(tmp_path / "clock.json")
    assert any("periodic wave" in str(each.message) for each in said)
    profile = dwell.Profile.load(tmp_path / "clock.json")
    np.testing.assert_array_equal(dwell.decode(signal, profile), dwell.decode(signal, profile, hum="keep"))
    assert profile.training.clock_frequency == pytest.approx(1 / 18, rel=0.01)


@pytest.mark.parametrize("amplitude", [0.4, 1, 3])
def test_hum_is_removed_from_a_clock(amplitude):
    truth = clock((70, 93), 0.02)
    assert accuracy(truth + noise(0.3) + mains(amplitude, 29.7), truth) > 0.99


def test_a_wave_with_nothing_beneath_it_is_reported():
    signal = mains(2) + noise(0.3)
    with pytest.warns(CrnWarning, match="--hum remove"):
        assert dwell.fit(signal, 2).training.hum == 0
    with pytest.warns(CrnWarning, match="only 1 level"):
        assert dwell.fit(signal, 2, hum="remove").training.hum == pytest.approx(mains(2).std(), rel=0.01)


def test_a_profile_from_a_quiet_rig_serves_on_one_that_hums():
    profiles = [dwell.fit(truth + noise(0.1), 2) for truth in (gating(), clock((5, 5), 0.3))]
    truth = gating(seed=1)
    clean = truth + noise(0.25, 1)
    signal = clean + mains(2)
    assert np.mean(dwell.decode(signal, profiles[0]) == dwell.decode(clean, profiles[0], hum="keep")) > 0.995
    assert not dwell.classify(signal, profiles, 1000).best.any()
    assert np.mean(dwell.decode(noise(0.1, 2) + mains(2), profiles[0]) == 0) > 0.999


def test_each_run_has_a_phase_of_its_own():
    truths = [gating(seed=seed)[:3000] for seed in range(3)]
    runs = [truth + (noise(0.3, seed) + mains(2))[777 * seed :][:3000] for seed, truth in enumerate(truths)]
    assert accuracy(runs, np.concatenate(truths)) > 0.99


def test_the_frequency_is_named(cli, tmp_path):
    signal = gating() + noise(0.3) + mains(2, 200)
    profile = dwell.fit(signal, 2, rate=10_000)
    assert profile.hum_in_hertz == pytest.approx(50, abs=0.1) and "at 50" in str(profile)
    assert dwell.clean(signal, profile).hum_frequency == pytest.approx(1 / 200, rel=0.002)
    assert dwell.classify(signal, [profile], 4000).hum_frequency == pytest.approx(1 / 200, rel=0.002)
    np.save(tmp_path / "s.npy", signal)
    profile.save(tmp_path / "p.json")
    assert "at 50" in cli("dwell", "decode", tmp_path / "s.npy", "--profile", tmp_path / "p.json").err


def hum_that_is_left(clean, choice):
    wave = 0.6 * np.sin(2 * np.pi * np.arange(len(clean)) / 400)
    profile = dwell.fit(clean + wave, 2, hum=choice)
    return profile.training.hum, np.std(dwell.clean(clean + wave, profile, choice).hum - wave)


def removes_at_least_what_auto_does(clean):
    (by_auto, left_by_auto), (removed, left) = (hum_that_is_left(clean, choice) for choice in ("auto", "remove"))
    return removed >= by_auto > 0.25 and left <= max(left_by_auto, 0.05)


def test_remove_finds_hum_that_the_switching_hides():
    assert removes_at_least_what_auto_does(2 * gating(seed=3) + noise(0.2))


def test_remove_finds_hum_in_the_biological_recording(corpus):
    assert removes_at_least_what_auto_does(dwell.read_signal(corpus / "signals/channel-biological.csv")[0])

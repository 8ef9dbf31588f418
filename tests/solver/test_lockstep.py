"""Runs that share their steps, against closed forms, SciPy, and the same runs made alone."""

import hard_networks
import numpy as np
import pytest

import crnlang
from crnlang.diagnostics import CrnWarning
from crnlang.solver import Lockstep, OutOfStep

TIMES = np.linspace(0, 10, 11)


def in_step(text, name, values, times=TIMES, atol=None):
    """(value, time, species)"""
    network = crnlang.loads(text)
    assert Lockstep.suits(network)
    with Lockstep([network.with_values({name: value}) for value in values], times[-1], 1e-6, atol) as integrator:
        return integrator.record(times, np.arange(network.n_species))[0]


@pytest.mark.parametrize("atol", [None, 1e-12])
@pytest.mark.parametrize("lively", range(8))
def test_one_lively_lane_is_as_exact_as_it_is_alone(lively, atol):
    text = "param w = 1; variable x = 1; variable v = 0; d/dt x = w * v; d/dt v = -w * x"
    speeds = np.where(np.arange(8) == lively, 3.0, 0.0)
    found = in_step(text, "w", speeds, atol=atol)[..., 0]
    alone = crnlang.simulate(crnlang.loads(text, {"w": 3.0}), times=TIMES, atol=atol)["x"]
    errors = np.abs(found - np.cos(np.outer(speeds, TIMES))).max(axis=1)
    assert errors[lively] < 1.5 * np.abs(alone - np.cos(3 * TIMES)).max() and errors.sum() == errors[lively]


def test_each_lane_has_its_own_doses():
    text, doses = "param dose = 1, gap = 1.5; A -> [0.5]; at 0.25 every gap { A = A + dose }", [1, 2, 3, 0]
    since = TIMES[:, None] - np.arange(0.25, 10, 1.5)
    expected = np.outer(doses, np.where(since >= 0, np.exp(-0.5 * since), 0).sum(axis=1))
    np.testing.assert_allclose(in_step(text, "dose", doses)[..., 0], expected, rtol=1e-4)
    with pytest.raises(OutOfStep):
        in_step(text, "gap", [1, 2, 3])


def test_a_switch_in_the_state_of_one_lane_parts_them():
    text = "param k = 1; -> A [k]; -> B [rate = 1 if A > 20 else 0]"
    np.testing.assert_allclose(in_step(text, "k", [0.5, 1, 1.5])[:, -1], [[5, 0], [10, 0], [15, 0]])
    with pytest.raises(OutOfStep):
        in_step(text, "k", [1, 1, 1, 4, 1])
    np.testing.assert_allclose(crnlang.scan(crnlang.loads(text), {"k": [1, 1, 1, 4]}, 10)["B"], [0, 0, 0, 5], rtol=1e-6)


@pytest.mark.parametrize("reached", range(8))
def test_a_narrow_pulse_is_found_in_any_lane(reached):
    text = "param k = 1; -> A [k]; -> B [rate = exp(-((A - 37) / 0.01)^2)]"
    is_reached = np.arange(8) == reached
    found = in_step(text, "k", 1 + 4.0 * is_reached)[:, -1, 1]
    np.testing.assert_allclose(found, is_reached * 0.01 * np.sqrt(np.pi) / 5, rtol=1e-3)


def test_a_window_opens_for_all_lanes_unless_it_is_what_varies():
    text = "param k = 1, start = 4; -> A [rate = k if start < time < start + 1e-3 else 0]"
    np.testing.assert_allclose(in_step(text, "k", [1, 2, 3])[:, -1, 0], [1e-3, 2e-3, 3e-3], rtol=1e-6)
    with pytest.raises(OutOfStep):
        in_step(text, "start", [4, 5, 20])
    scan = crnlang.scan(crnlang.loads(text), {"start": [4, 5, 20]}, 10)
    np.testing.assert_allclose(scan["A"], [1e-3, 1e-3, 0], rtol=1e-6)


def test_concentrations_follow_each_lane_s_own_volume():
    text = "param g = 1; compartment cell = 1; d/dt cell = g; species A in cell = 2; A -> [0.1]"
    growth = np.array([0.0, 0.5, 1, 2])
    expected = 2 * np.exp(-0.1 * TIMES) / (1 + np.outer(growth, TIMES))
    np.testing.assert_allclose(in_step(text, "g", growth)[..., 1], expected, rtol=1e-4)


def test_a_lane_that_fails_leaves_the_others_their_results():
    with pytest.warns(CrnWarning, match="1 of 4 runs failed; the first was at A = 2"):
        scan = crnlang.scan(crnlang.loads("2A -> 3A"), {"A": [0.1, 2, 0.2, 0.5]}, 1)
    np.testing.assert_allclose(scan["A"], [1 / 9, np.nan, 1 / 4, 1], rtol=1e-4)


def test_a_catalyst_that_is_absent_in_one_run_only():
    scan = crnlang.scan(crnlang.loads("A -> by E; A @i 1; E @i 1"), {"E": [0, 1, 2, 3]}, 1)
    np.testing.assert_allclose(scan["A"], np.exp(-np.arange(4)), rtol=1e-4)


@pytest.mark.parametrize("seed", range(52))
def test_hard_networks_are_right_beside_other_runs(seed):
    draw, kind = np.random.default_rng(seed), hard_networks.KINDS[seed % len(hard_networks.KINDS)]
    scale, speed = 10 ** draw.uniform(-12, 12), 10 ** draw.uniform(-3, 3)
    text, times, expected = kind(draw, scale, speed)
    network = crnlang.loads(text)
    place = int(network.x0.argmax())
    starts = np.roll(network.x0[place] * np.array([1, 0.5, 0.9, 2]), seed % 4)
    scan = crnlang.scan(network, {network.species[place]: starts}, times[-1] / speed, len(times))
    for name, course in expected.items():
        assert np.abs(scan[name][seed % 4] / scale - course).max() < 0.01 * course.max()

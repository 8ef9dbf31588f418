"""Switches and pulses that lie within a step or a box, against dense sampling and quadrature."""

import math

import hard_networks
import numpy as np
import pytest
from scipy.optimize import brentq

import crnlang
from crnlang.solver import Integrator

FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "cosh", "abs")}
FUNCTIONS |= {"atan": np.arctan, "min": np.minimum, "max": np.maximum}
SHAPES = (
    *("({a} + {b})", "({a} - {b})", "({a} * {b})", "({a} / (1 + {b}^2))", "min({a}, {b})", "max({a}, {b})"),
    *("sin({a})", "cos({a})", "tanh({a})", "atan({a})", "abs({a})", "exp(-{a}^2)", "log(1 + {a} * {a})"),
    *("({a} * exp(tanh(-{a})))", "({a} - sqrt({a}^2 + 1))", "(abs({a})^1.5 / (1 + abs({a})^1.5))", "({a} - 2 * {a})"),
    *("({a}^3 / cosh(atan({b})))", "((2 + sin({a}))^cos({b}))", "((2 + {a}) / (3 + 2 * sin({a})))"),
)


def final(text, until, name="A"):
    return crnlang.simulate(crnlang.loads(text), until)[name][-1]


def values(formula, **names):
    with np.errstate(over="ignore"):
        return eval(formula.replace("^", "**"), FUNCTIONS, names)


def random_formula(draw, leaves, depth):
    if not depth:
        return f"({draw.uniform(0.2, 1.5):.3f} * ({draw.choice(leaves)} - {draw.uniform(0, 4):.3f}))"
    a, b = (random_formula(draw, leaves, draw.integers(max(depth - 2, 0), depth)) for _ in range(2))
    return draw.choice(SHAPES).format(a=a, b=b)


@pytest.mark.parametrize("seed", range(40))
def test_the_time_that_a_random_formula_spends_near_its_top(seed):
    draw = np.random.default_rng(seed)
    formula = random_formula(draw, [["time"], ["T"], ["B"], ["time", "T", "B"]][seed % 4], 3)
    t = np.linspace(0, 5, 200_001)
    course = values(formula, time=t, T=t, B=t * (5 - t) / 1.5)
    level = course.max() - 0.02 * np.ptp(course)
    text = f"species T, A; -> T; variable B; d/dt B = (5 - 2 * T) / 1.5; -> A [rate = {formula} > {level}]"
    run = crnlang.simulate(crnlang.loads(text), 5, rtol=1e-9)
    assert run["A"][-1] == pytest.approx(5 * np.mean(course > level), abs=3e-4), formula


SMOOTH_WINDOWS = [
    "E / (1 + exp((50 - time) / 0.1)) / (1 + exp((time - 52) / 0.1))",
    "E * (1 + tanh((time - 50) / 0.1)) * (1 - tanh((time - 52) / 0.1))",
    "E * tanh((time - 50) / 0.1) - E * tanh((time - 52) / 0.1)",
]


@pytest.mark.parametrize(
    "law",
    [
        *SMOOTH_WINDOWS,
        *(law.replace("time", "T") for law in SMOOTH_WINDOWS),
        "E * time^80 / (50^80 + time^80) * 52^80 / (52^80 + time^80)",
        "E * (T^80 / (50^80 + T^80)) * (52^80 / (52^80 + T^80))",
        "exp(-(T - 50 * E) * (T - 50 * E))",
        "1 / (1 + (T - 50) * (T - 50))^4",
    ],
)
def test_a_window_that_is_multiplied_out(law):
    t = np.linspace(0, 150, 150_001)
    right = 1e-3 * values(law, time=t, T=t, E=np.exp(-1e-9 * t)).sum()
    assert final(f"-> T; E -> [1e-9]; E @i 1; -> A [rate = {law}]; A @i 1", 5000) == pytest.approx(1 + right, rel=1e-3)


@pytest.mark.parametrize("depth", [1e-2, 1e-4, 1e-6])
def test_a_species_that_peaks_just_past_a_threshold(depth):
    """B is t e^-t, and both ends of the step in which it peaks are below the threshold."""
    level = (1 - depth) / math.e
    up, down = (brentq(lambda t: t * math.exp(-t) - level, *ends) for ends in ((0, 1), (1, 3)))
    network = crnlang.loads(f"S -> B; B ->; S @i 1; -> A [rate = B > {level}]")
    assert crnlang.simulate(network, 10, rtol=1e-10)["A"][-1] == pytest.approx(down - up, rel=2e-3)


@pytest.mark.parametrize(
    "law",
    [
        "exp(-((B - 2500.02) / 0.01)^2)",
        "(1 + tanh((B - 2500.005) / 0.01))",
        "1 / (1 + exp(min(2500.04 - B, 7) / 0.01))",
    ],
)
def test_a_species_that_peaks_on_the_flank_of_a_pulse(law):
    """The law only ever rises with B, which turns back short of the law's middle."""
    t = np.linspace(49, 51, 20_001)
    right = 1e-4 * values(law, B=t * (100 - t)).sum()
    text = f"species T, A = 1; -> T; variable B; d/dt B = 100 - 2 * T; -> A [rate = 1e3 * {law}]"
    run = crnlang.simulate(crnlang.loads(text), 100, rtol=1e-10)
    assert run["A"][-1] == pytest.approx(1 + 1e3 * right, rel=1e-2)


def test_a_pulse_at_the_peak_of_a_function_of_two_species():
    """T e^-T has its peak where neither T nor D has, and falls just short of the pulse's middle."""
    law, t = f"1 / cosh((T * D - {1 / math.e + 1e-6}) / 1e-6)", np.linspace(0.98, 1.02, 4001)
    right = 1e-5 * values(law, T=t, D=np.exp(-t)).sum()
    run = crnlang.simulate(crnlang.loads(f"-> T; D ->; D @i 1; -> A [rate = 1e3 * {law}]; A @i 1"), 5, rtol=1e-10)
    assert run["A"][-1] == pytest.approx(1 + 1e3 * right, rel=1e-2)


@pytest.mark.parametrize("law", ["max(1 - abs(time - 99), 0)", "max(0, 1 - abs(time - 99))", "max(0, 1 - abs(T - 99))"])
def test_a_triangle_that_ends_with_the_run(law):
    assert final(f"-> T; -> A [rate = {law}]; A @i 1", 100) == pytest.approx(2, rel=1e-4)


def test_a_kinked_pulse_in_which_a_step_barely_begins():
    """A hundred and more brief days, of which one or another begins just before a long step ends."""
    assert hard_networks.trial(23694)[2] < 0.005


def test_a_quotient_that_passes_through_zero_over_zero():
    t = (np.arange(100_000) + 0.5) * 1e-4
    right = 1e-4 * ((t - 3.3) / -np.expm1(3.3 - t)).sum()
    assert final("-> T; -> A [rate = (T - 3.3) / (1 - exp(3.3 - T))]", 10) == pytest.approx(right, rel=1e-4)


@pytest.mark.parametrize("law", ["(1 - X^4.5 / (1e-9 + X^4.5))^2.5", "X > 1e9", "exp(-(X - 1e9)^2)"])
def test_one_box_comes_to_hold_a_whole_oscillation(law):
    network = crnlang.loads(f"X -> 2X; X + Y -> 2Y; Y ->; X @i 3; Y @i 1; -> A [rate = {law}]")
    with Integrator(network, 100) as integrator:
        (x,) = integrator.record(np.linspace(0, 100, 1001), np.array([0]))[0].T
        watched = integrator._course.solver.searches[0].inputs[0]
    assert watched["box_low"] < x.min() < 0.2 and 2.9 < x.max() < watched["box_high"]

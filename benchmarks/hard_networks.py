"""Small networks that solvers get wrong, drawn at random, against closed forms or SciPy at tight tolerances.

python benchmarks/hard_networks.py [--count N] [--seed S]

Each is drawn without units, and written at a scale of concentration from 1e-12 to 1e12 and of time from 1e-3 to 1e3.
"""

import argparse
import math
from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import erf, erfcx, wrightomega

import crnlang

POINTS = 101


def integrated(rates, start, times, breaks=()):
    """SciPy's solution, restarted at each break."""
    edges = [0, *sorted(one for one in breaks if 0 < one < times[-1]), times[-1]]
    rows, y = [np.array(start, float)], start
    for early, late in pairwise(edges):
        inside = times[(times > early) & (times <= late)]
        within = np.nextafter(early, late), np.nextafter(late, early)
        solution = solve_ivp(
            lambda t, y, within=within: rates(np.clip(t, *within), y),
            (early, late),
            y,
            "LSODA",
            np.union1d(inside, late),
            rtol=1e-11,
            atol=1e-14,
        )
        assert solution.success
        rows, y = rows + list(solution.y.T[: len(inside)]), solution.y[:, -1]
    return np.array(rows).T


def trough(draw, c, s):
    """A drug kills a population down to as little as 1e-200, and wears off."""
    kill, loss, capacity = draw.uniform(2, 45), draw.uniform(0.1, 0.3), 10 ** draw.uniform(0, 3)
    t = np.linspace(0, kill / loss + draw.uniform(-3, 20), POINTS)
    (log,) = integrated(lambda t, y: 1 - kill * math.exp(-loss * t) - np.exp(y) / capacity, [0], t)
    text = f"B -> 2B [{s}]; B + D -> D [{kill * s / c}]; D -> [{loss * s}]; 2B -> B [{s / capacity / c}]"
    return f"{text}; B @i {c}; D @i {c}", t, {"B": np.exp(log), "D": np.exp(-loss * t)}


def two_stage_trough(draw, c, s):
    """What grows back is a pair, of which neither grows by itself. Treatment is a window in time."""
    kill, length = draw.uniform(3, 10), draw.uniform(5, 30)
    free = np.array([[-1, 4], [1, -1.0]])
    t = np.linspace(0, 1 + kill * length + draw.uniform(-1, 1), POINTS)
    values, vectors = np.linalg.eig(free)
    killed = kill * np.clip(t - 1, 0, length)
    e, i = (vectors * np.linalg.solve(vectors, [1, 0])) @ np.exp(values[:, None] * t - killed)
    text = f"E -> I [{s}]; I -> I + E [{4 * s}]; I -> [{s}]; E @i {c}; let drug = {1 / s} < time < {(1 + length) / s}"
    return f"{text}; E -> [rate = {kill * s} * drug * E]; I -> [rate = {kill * s} * drug * I]", t, {"E": e, "I": i}


def predators(draw, c, s):
    prey = draw.uniform(5, 80)
    t = np.linspace(0, prey * draw.uniform(1.2, 2.5), POINTS)
    x, y = integrated(lambda t, y: [1 - np.exp(y[1]), np.exp(y[0]) - 1], [math.log(prey), 0], t)
    text = f"X -> 2X [{s}]; X + Y -> 2Y [{s / c}]; Y -> [{s}]; X @i {prey * c}; Y @i {c}"
    return text, t, {"X": np.exp(x), "Y": np.exp(y)}


def rare_seed(draw, c, s):
    seed = 10 ** draw.uniform(-40, -4)
    t = np.linspace(0, -math.log(seed) + draw.uniform(0, 20), POINTS)
    grown = seed * np.expm1((1 + seed) * t)
    text = f"A -> X [{seed * s}]; A + X -> 2X [{s / c}]; A @i {c}"
    return text, t, {"X": grown / (1 + seed + grown), "A": (1 + seed) / (1 + seed + grown)}


def cascade(draw, c, s):
    """Each stage is far smaller or larger than the last."""
    gains = 10 ** draw.uniform(-4, 3, draw.integers(2, 5))
    t = np.linspace(0, 10 ** draw.uniform(-1, 1.5), POINTS)
    lines = [f"-> S{n + 1} by S{n} [{gain * s}]; S{n + 1} -> [{s}]" for n, gain in enumerate(gains)]
    exact = {f"S{n}": gains[:n].prod() * t**n * np.exp(-t) / math.factorial(n) for n in range(len(gains) + 1)}
    return "\n".join([*lines, f"S0 -> [{s}]; S0 @i {c}"]), t, exact


def _clock(draw, c, s):
    """Time without units, read directly or from a species that counts it."""
    return [("", f"({s} * time)"), (f"-> T [{c * s}]; ", f"(T / {c})")][draw.integers(2)]


def window(draw, c, s):
    (head, clock), start, width = _clock(draw, c, s), draw.uniform(5, 95), 10 ** draw.uniform(-4, 1)
    middle, height, before = start + width / 2, 10 ** draw.uniform(-6, 6), draw.choice([0, 1])
    condition = draw.choice(
        [
            f"{start} < {clock} < {start + width}",
            f"abs({clock} - {middle}) < {width / 2}",
            f"({clock} - {middle})^2 < {width**2 / 4}",
            f"floor(({clock} - {start}) / {width}) == 0",
        ]
    )
    t = np.linspace(0, 100 * 10 ** draw.uniform(0, 4), POINTS)
    if "floor" in condition:  # it switches all the time
        t = np.linspace(0, 100, POINTS)
        condition = f"floor(min(max(({clock} - {start}) / {width}, -1), 2)) == 0"
    text = f"{head}-> A [rate = {height * c * s} if {condition} else 0]; A @i {before * height * width * c}"
    return text, t, {"A": height * (before * width + np.clip(t - start, 0, width))}


def pulse(draw, c, s):
    (head, clock), middle, width = _clock(draw, c, s), draw.uniform(20, 80), 10 ** draw.uniform(-3, 0)
    t = np.linspace(0, 100 * 10 ** draw.uniform(0, 3), POINTS)
    x, z = f"(({clock} - {middle}) / {width})", (t - middle) / width
    corner = np.clip(z, -1, 1)
    law, area = [
        (f"exp(-{x}^2)", math.sqrt(math.pi) / 2 * (1 + erf(z))),
        (f"exp(-{x} * {x})", math.sqrt(math.pi) / 2 * (1 + erf(z))),
        (f"max(0, 1 - abs({x}))", 0.5 + corner - corner * np.abs(corner) / 2),
        (f"max(0, 1 - {x}^2)", 2 / 3 + corner - corner**3 / 3),
        (f"1 / (1 + {x}^2)", np.arctan(z) - np.arctan(z[0])),
        (f"(1 - tanh({x})^2)", 1 + np.tanh(z)),
        (f"(tanh({x} + 1) - tanh({x} - 1))", 2 + np.logaddexp(z + 1, -z - 1) - np.logaddexp(z - 1, 1 - z)),
    ][draw.integers(7)]
    before = draw.choice([0, 1])
    return f"{head}-> A [rate = {c * s / width} * {law}]; A @i {before * c}", t, {"A": before + area}


def cleared_pulse(draw, c, s):
    middle, width, loss = draw.uniform(20, 80), 10 ** draw.uniform(-3, -1), 10 ** draw.uniform(-2, 0)
    t = np.linspace(0, 100, POINTS)
    z = loss * width / 2 - (t - middle) / width
    late = np.exp(np.minimum((loss * width) ** 2 / 4 - loss * (t - middle), 50)) * (1 - erf(z))
    exact = np.where(z < 0, late, np.exp(-(((t - middle) / width) ** 2)) * erfcx(np.abs(z))) * math.sqrt(math.pi) / 2
    text = f"-> A [rate = {c * s / width} * exp(-((time * {s} - {middle}) / {width})^2)]; A -> [{loss * s}]"
    return text, t, {"A": exact}


def daylight(draw, c, s):
    (head, clock), level, days = _clock(draw, c, s), 1 - 10 ** draw.uniform(-4, 0), draw.integers(1, 4)
    t = np.linspace(0, 2 * math.pi * days * (POINTS - 1), POINTS)
    half = math.acos(level)
    law, daily = [
        (f"max(0, sin({clock}) - {level})", 2 * (math.sin(half) - level * half)),
        (f"(sin({clock}) > {level})", 2 * half),
    ][draw.integers(2)]
    return f"{head}-> A [rate = {c * s} * {law}]", t, {"A": daily * t / (2 * math.pi)}


def saturation(draw, c, s):
    half, start = 10 ** draw.uniform(-14, 0), draw.uniform(1, 20)
    t = np.linspace(0, start * 10 ** draw.uniform(0, 2), POINTS)
    left = half * wrightomega(math.log(start / half) + (start - t) / half).real
    text = f"S -> P [rate = {c * s} * S / ({half * c} + S)]; S @i {start * c}"
    return text, t, {"S": left, "P": start - left}


def sensor(draw, c, s):
    """A law that feels a species long after it has all but gone."""
    half, hill = 10 ** draw.uniform(-30, 0), draw.choice([0.3, 0.5, 1, 2.5])
    t = np.linspace(0, 100, POINTS)
    exact = (np.logaddexp(hill * math.log(half), 0) - np.logaddexp(hill * math.log(half), -hill * t)) / hill
    text = f"A -> [{s}]; -> B [rate = {c * s} * A^{hill} / ({half * c}^{hill} + A^{hill})]; A @i {c}"
    return text, t, {"A": np.exp(-t), "B": exact}


def fractional_power(draw, c, s):
    order = draw.choice([0.1, 0.25, 0.5, 0.75, 1.5, 2.5])
    t = np.linspace(0, 10 ** draw.uniform(0, 2), POINTS)
    left = np.maximum(1 - (1 - order) * t, 0) ** (1 / (1 - order))
    return f"A -> B [rate = {c * s} * (A / {c})^{order}]; A @i {c}", t, {"A": left, "B": 1 - left}


def mixture(draw, c, s):
    """Random conversions with laws of every kind, fed through a window."""
    size, start, width = draw.integers(3, 7), draw.uniform(1, 10), 10 ** draw.uniform(-2, 0.5)
    kinds = [
        ("{a}", lambda a, b, h: a),
        ("{a} * {b}", lambda a, b, h: a * b),
        ("{a} / ({h} + {a})", lambda a, b, h: a / (h + a)),
        ("{a} * {b}^1.5 / ({h} + {b}^1.5)", lambda a, b, h: a * b**1.5 / (h + b**1.5)),
        ("min({a}, {h})", lambda a, b, h: min(a, h)),
        ("{a} * max(0, {b} - {h})", lambda a, b, h: a * max(0, b - h)),
    ]
    reactions = [
        (
            *draw.choice(size, 3, replace=False),
            kinds[draw.integers(6)],
            10 ** draw.uniform(-2, 2),
            10 ** draw.uniform(-3, 0),
        )
        for _ in range(2 * size)
    ]

    def rates(t, y):
        change, y = np.zeros(size), np.maximum(y, 0)
        change[0] = (start < t < start + width) / width
        for a, b, target, (_, law), k, h in reactions:
            flux = k * law(y[a], y[b], h)
            change[a], change[target] = change[a] - flux, change[target] + flux
        return change

    first, t = draw.random(size) * (draw.random(size) < 0.5), np.linspace(0, 20, POINTS)
    lines = [f"-> S0 [rate = {c * s / width} if {start / s} < time < {(start + width) / s} else 0]"]
    lines += [f"species S{n} = {value * c}" for n, value in enumerate(first)]
    for a, b, target, (law, _), k, h in reactions:
        lines.append(
            f"S{a} -> S{target} [rate = {k * c * s} * {law.format(a=f'(S{a} / {c})', b=f'(S{b} / {c})', h=h)}]"
        )
    courses = integrated(rates, first, t, (start, start + width))
    # SciPy's own absolute tolerance leaves the smallest without a reference.
    return "\n".join(lines), t, {f"S{n}": course for n, course in enumerate(courses) if course.max() > 1e-8}


KINDS = (
    *(trough, two_stage_trough, predators, rare_seed, cascade, window, pulse, cleared_pulse, daylight),
    *(saturation, sensor, fractional_power, mixture),
)


def trial(seed):
    """The kind, the network's text, and the largest error as a share of a species' peak. It is infinite if negative."""
    draw, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    concentration, speed = 10 ** draw.uniform(-12, 12), 10 ** draw.uniform(-3, 3)
    text, times, expected = kind(draw, concentration, speed)
    run = crnlang.simulate(crnlang.loads(text), times[-1] / speed, POINTS)
    errors = [np.abs(run[name] / concentration - course).max() / course.max() for name, course in expected.items()]
    return kind.__name__, text, np.max(errors) if run.states.min() >= 0 else math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3900)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    errors = defaultdict(list)
    for seed in range(options.seed, options.seed + options.count):
        try:
            kind, text, error = trial(seed)
        except crnlang.CrnError as failure:
            kind, text, error = KINDS[seed % len(KINDS)].__name__, str(failure), math.inf
        errors[kind].append(error)
        if not error <= 0.01:
            print(f"seed {seed}, {kind}, error {error:.2g}: {text}", flush=True)
    for kind, own in errors.items():
        print(f"{kind:<18}{len(own):6} networks, median error {np.median(own):.0e}, largest {np.max(own):.1e}")


if __name__ == "__main__":
    main()

"""The bundled modules and the programs that are built from them, against the plain computations."""

import itertools
import math

import numpy as np
import pytest

import crnlang

RESULTS = {
    "copy(x, out)": lambda x, y: x,
    "add(x, y, out)": lambda x, y: x + y,
    "subtract(x, y, out)": lambda x, y: max(x - y, 0),
    "multiply(x, y, out)": lambda x, y: x * y,
    "divide(x, y, out)": lambda x, y: x / y,
    "square_root(x, out)": lambda x, y: math.sqrt(x),
    "greater(x, y, out)": lambda x, y: float(x > y),
    "greater(x, y, out, margin = 2)": lambda x, y: float(x > y + 2),
    "maximum(x, y, out)": max,
    "minimum(x, y, out)": min,
}


@pytest.mark.parametrize("call", RESULTS)
def test_arithmetic_and_comparisons(call):
    network = crnlang.loads(f'use "comparison"; species x, y, out, gate; m: {call[:-1]}, on = gate)')
    for x, y in ((3, 2), (0.5, 7), (9, 1)):
        ends = [crnlang.simulate(network.with_values({"x": x, "y": y, "gate": on}), 50)["out"][-1] for on in (1, 0)]
        assert ends == pytest.approx([RESULTS[call](x, y), 0], abs=1e-4)


def test_a_list_of_species_needs_no_declarations():
    network = crnlang.loads('use "arithmetic"; m: copy(x, y, on = [p, q]); x @i 2; p @i 3; q @i 5')
    assert dict(zip(network.species, crnlang.rhs(network)(0, network.x0)))["y"] == 30


def test_the_clock_keeps_its_order_and_its_time():
    run = crnlang.simulate(crnlang.loads('use "clocks"; species p[1..4]; c: clock(p)'), 5000, points=5001)
    leader = run["p"].argmax(axis=1)
    changes = np.flatnonzero(np.diff(leader))
    assert (np.diff(leader[changes]) % 4 == 1).all()
    assert np.diff(changes) == pytest.approx(math.log(1e10), abs=2)
    assert (run["p[1]"] * run["p[3]"]).max() < 1e-8


@pytest.mark.parametrize("steps", [1, 2, 30])
def test_a_delay_has_its_mean(steps):
    text = f'use "clocks"; d: delay(x, y, 3, {steps}); x @i 1; variable waited; d/dt waited = 1 - y; species x, y'
    assert crnlang.simulate(crnlang.loads(text), 80)["waited"][-1] == pytest.approx(3, rel=1e-4)


@pytest.mark.parametrize("a, b", [(32, 12), (7, 5), (9, 9), (6, 45), (89, 55)])
def test_euclid(a, b):
    run = crnlang.simulate(crnlang.load("euclid", {"a": a, "b": b}), 2000)
    assert (run["a"][-1], run["b"][-1]) == pytest.approx([math.gcd(a, b)] * 2, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_belief_propagation_gives_the_exact_marginals_on_a_tree(seed):
    rng, size = np.random.default_rng(seed), 7
    edges = [(int(rng.integers(1, node)), node) for node in range(2, size + 1)]
    evidence, coupling = rng.uniform(0.1, 1, (size, 3)), rng.uniform(0.1, 2, (len(edges), 3, 3))
    values = {"State": [1, 2, 3], "Edge": edges, "evidence": evidence, "coupling": coupling.ravel()}
    network = crnlang.load("belief-propagation", values)
    assert all(block.mass_action for block in network.blocks)
    assert len(set(np.bincount(np.ravel(edges))[1:])) > 1

    exact = np.zeros((size, 3))
    for states in itertools.product(range(3), repeat=size):
        factors = [table[states[i - 1], states[j - 1]] for table, (i, j) in zip(coupling, edges)]
        exact[range(size), states] += evidence[range(size), states].prod() * math.prod(factors)
    assert crnlang.simulate(network, 100)["marginal"][-1] == pytest.approx(exact / exact[0].sum(), abs=1e-4)


def test_the_classifier_names_the_nearest_letter():
    letters = np.array([[int(bit) for bit in bits] for bits in ("100100111", "111010010", "101010101")])
    network = crnlang.load("winner-take-all")
    assert network.families["answer"].names() == ["answer[L]", "answer[T]", "answer[X]"]
    images = [
        image for image in np.random.default_rng(0).integers(0, 2, (60, 9)) if np.diff(np.sort(letters @ image))[1]
    ]
    assert len(images) > 20
    for image in [*letters, *images]:
        answer = crnlang.simulate(network.with_values({"pixel": image}), 200, points=2)["answer"][-1]
        assert answer == pytest.approx(np.eye(3)[np.argmax(letters @ image)], abs=0.02)

"""Random templates against the same loops run by Python."""

import random

import pytest

import crnlang

N = 3
W = {1: 2.0, 2: 0.0, 3: 5.0}
X = {1: 0.5, 2: 3.0, 3: 7.0}
PAIRS = [(2, 1), (1, 3), (3, 3)]
PRELUDE = """
param N = 3, none = 0
param w = [2, 0, 5]
param nothing[1..none] = 1
set Pairs = {(2, 1), (1, 3), (3, 3)}
species x[1..N] = [0.5, 3, 7], y[1..N]
let twice[i in 1..N] = 2 * w[i]
function upto(n, term) = sum(term * i for i in 1..n)
"""
PYTHON = {
    **{"N": N, "none": 0, "w": W, "x": X, "Pairs": PAIRS, "twice": {i: 2 * W[i] for i in W}},
    "span": lambda low, high: range(low, high + 1),
    "upto": lambda n, term: sum(term * i for i in range(1, n + 1)),
}


class Writer:
    """Writes text that is Python, and that is also the language once `span(a, b)` is spelt `a..b`."""

    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0

    def index(self, names):
        return self.rng.choice([*names, *names, "1", "2", "N"])

    def condition(self, names):
        a, b = self.index(names), self.index(names)
        return self.rng.choice(
            [
                *(f"{a} {operator} {b}" for operator in ("<", "<=", "!=", "==")),
                f"({a}, {b}) in Pairs",
                f"{a} not in {{{b}, {b} + 1}}",
                f"{a} in span(«{b} - 1», «2»)",
                f"w[{a}] > 1 and ({a} + {b}) % 2 == 0",
                f"{a} == N or w[{a} + 1] > 1",
                f"not ({a} < N and w[{a} + 1] > 1)",
                f"not ({a} <= none and nothing[{a}] > 0)",
                f"sum(1 for c in span(«1», «{a}»)) >= {b}",
            ]
        )

    def clauses(self, names):
        text = ""
        for _ in range(self.rng.randint(1, 3)):
            self.count += 1
            name = f"i{self.count}"
            if self.rng.random() < 0.2:
                text, names = f"{text} for ({name}, {name}b) in Pairs", [*names, name, f"{name}b"]
            else:
                low = self.rng.choice(["1", "1", self.index(names), f"{self.index(names)} + 1"])
                high = self.rng.choice(["N", "N", self.index(names), f"{self.index(names)} - 1"])
                text, names = f"{text} for {name} in span(«{low}», «{high}»)", [*names, name]
            if self.rng.random() < 0.3:
                text += f" if {self.condition(names)}"
        return text, names

    def value(self, names, depth):
        a = self.index(names)
        kind = self.rng.randrange(7) if depth else -1
        if kind in (0, 1):
            clauses, inner = self.clauses(names)
            return f"sum({self.value(inner, depth - 1)}{clauses})"
        if kind == 2:
            return f"({self.value(names, depth - 1)} if {self.condition(names)} else {self.value(names, depth - 1)})"
        if kind == 3:
            return f"({self.value(names, depth - 1)} {self.rng.choice('+*')} {self.value(names, depth - 1)})"
        if kind == 4:
            return f"upto({a} - 1, {self.value(names, depth - 1)})"
        if kind == 5:
            return f"(x[{a} + 1] * {self.value(names, depth - 1)} if {a} < N else 1)"
        return self.rng.choice([a, f"x[{a}]", f"w[{a}]", f"twice[{a}]"])


def in_language(text):
    return text.replace("span(«", "(").replace("», «", "..").replace("»)", ")")


def in_python(text):
    return eval(text.replace("«", "").replace("»", ""), dict(PYTHON))


@pytest.mark.parametrize("seed", range(150))
def test_rates_and_families(seed):
    writer = Writer(seed)
    clauses, names = writer.clauses([])
    value, target = writer.value(names, 3), writer.index(names)
    rows = in_python(f"[(({', '.join(names)},), {target}, {value}){clauses}]")
    loop = clauses.removeprefix(" for ")
    text = f"let v[{loop}] = {value}\nfor {loop} {{ -> y[{target}] [rate = {value}] }}"
    network = crnlang.loads(PRELUDE + in_language(text))

    assert network.n_reactions == len(rows)
    expected = [sum(rate for _, place, rate in rows if place == i) for i in W]
    assert crnlang.rhs(network)(0, network.x0)[N:] == pytest.approx(expected)
    members, values = crnlang.simulate(network, 1, 2, select="v").table()
    assert dict(zip(members, values[0])) == pytest.approx(
        {f"v[{','.join(map(str, indices))}]": rate for indices, _, rate in rows}
    )

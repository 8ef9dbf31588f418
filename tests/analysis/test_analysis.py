import json
import random

import numpy as np
import pytest
import sympy
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

import crnlang

ENVZ_OMPR = "XD <=> X; X <=> XT; XT -> Xp; Xp + Y <=> XpY; XpY -> X + Yp; XT + Yp <=> XTYp; XTYp -> XT + Y"

# Complexes, linkage classes, deficiency, weak reversibility, and the laws.
TEXTBOOK = {
    "futile cycle": (
        "S + E <=> ES; ES -> P + E; P + F <=> FP; FP -> S + F",
        (6, 2, 1, False),
        ["S + ES + P + FP", "E + ES", "F + FP"],
    ),
    "Edelstein": ("A <=> 2A; A + B <=> C; C <=> B", (5, 2, 1, True), ["B + C"]),
    "Lotka-Volterra": ("X -> 2X; X + Y -> 2Y; Y ->", (6, 3, 1, False), []),
    "EnvZ-OmpR": (ENVZ_OMPR, (10, 3, 1, False), ["XD + X + XT + Xp + XpY + XTYp", "Y + XpY + Yp + XTYp"]),
    "Michaelis-Menten": ("E + S <=> ES; ES -> E + P", (3, 1, 0, False), ["E + ES", "S + ES + P"]),
    "Brusselator": ("0 <=> X; X -> Y; 2X + Y -> 3X", (5, 2, 1, False), []),
    "Schlögl": ("0 <=> X; 2X <=> 3X", (4, 2, 1, True), []),
    "Horn-Jackson": ("3A -> A + 2B; A + 2B -> 3B; 3B -> 2A + B; 2A + B -> 3A", (4, 1, 2, True), ["A + B"]),
    "kinetic proofreading": (
        "T + M <=> C0; C0 -> C1; C1 -> C2; C1 -> T + M; C2 -> T + M",
        (4, 1, 0, True),
        ["T + C0 + C1 + C2", "M + C0 + C1 + C2"],
    ),
    "SIR": ("S + I -> 2I; I -> R", (4, 2, 0, False), ["S + I + R"]),
    "water": ("2H2 + O2 <=> 2H2O", (2, 1, 0, True), ["H2 + H2O", "2 O2 + H2O"]),
}


def analysed(text, **params):
    return crnlang.analyze(crnlang.loads(text, params))


def numbers(found):
    return found.complexes, found.linkage_classes, found.deficiency, found.weakly_reversible


def laws(found):
    return [str(law).partition(" = ")[0] for law in found.conservation_laws]


@pytest.mark.parametrize("name", TEXTBOOK)
def test_textbook_networks(name):
    text, expected, expected_laws = TEXTBOOK[name]
    found = analysed(text)
    assert numbers(found) == expected
    assert laws(found) == expected_laws


@pytest.mark.parametrize("seed", range(60))
def test_random_networks_against_dense_algebra(seed):
    rng = random.Random(seed)
    size = rng.randint(2, 8)
    held = [rng.random() < 0.15 for _ in range(size)]

    def side():
        return [(rng.choice([1, 1, 1, 2, 0.5]), rng.randrange(size)) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]

    def vector(terms):
        return tuple(sum(sympy.Rational(n) for n, s in terms if s == i and not held[i]) for i in range(size))

    reactions = [(side() or [(1, 0)], side()) for _ in range(rng.randint(1, 7))]
    reactions += [(right, left) for left, right in reactions if rng.random() < 0.6]
    lines = [f"{'constant' if held[i] else 'species'} x{i} = {i}" for i in range(size)]
    lines += [" -> ".join(" + ".join(f"{n} x{s}" for n, s in terms) for terms in pair) for pair in reactions]
    found = analysed("\n".join(lines))

    edges = [(vector(left), vector(right)) for left, right in reactions if vector(left) != vector(right)]
    nodes = list({node for edge in edges for node in edge})
    matrix = sympy.Matrix([[0] * size] + [[b - a for a, b in zip(*edge)] for edge in edges])
    ends = [[nodes.index(edge[end]) for edge in edges] for end in (0, 1)]
    adjacency = coo_matrix((np.ones(len(edges)), ends), (len(nodes),) * 2) if edges else None
    weak, strong = (connected_components(adjacency, connection=way)[0] if edges else 0 for way in ("weak", "strong"))
    assert numbers(found) == (len(nodes), weak, len(nodes) - weak - matrix.rank(), weak == strong)
    rows = [[law.coefficients.get(f"x{i}", 0) for i in range(size)] for law in found.conservation_laws]
    basis = sympy.Matrix([[0] * size, *rows])
    assert basis.rank() == len(rows) == size - matrix.rank()
    assert (matrix * basis.T).is_zero_matrix
    assert [law.total for law in found.conservation_laws] == [np.dot(row, range(size)) for row in rows]


def test_laws_are_positive_where_they_can_be():
    assert not any("-" in law for law in laws(analysed("A + B <=> C + D")))
    assert laws(analysed("-> A + B")) == ["A - B"]


def test_decimal_counts_are_exact():
    assert laws(analysed("0.1 A -> 0.3 B; 0.3 A -> 0.9 B; (1/3) A -> B")) == ["3 A + B"]


def test_indices_that_coincide_make_one_complex():
    found = analysed("species x[1..1], y\nfor i in 1..1, j in 1..1 { x[i] + x[j] -> y }\ny -> 2x[1]")
    assert numbers(found) == (2, 1, 0, True)


def test_totals_are_amounts():
    found = analysed("compartment a = 2, b = 5\nspecies A in a = 3, B in b = 1\nA <=> B")
    assert [str(law) for law in found.conservation_laws] == ["A + B = 11"]


def test_a_rate_rule_is_neither_a_reaction_nor_conserved():
    found = analysed("variable V = -1\nspecies A, B\nA <=> B\nd/dt V = A")
    assert (numbers(found), laws(found), found.groups) == ((2, 1, 0, True), ["A + B"], None)


def test_no_reactions():
    assert numbers(analysed("")) == numbers(analysed("species A")) == (0, 0, 0, True)


@pytest.mark.parametrize("index", ["n", "N - n"])
def test_a_long_chain_in_either_order(index):
    text = f"param N = 20000\nspecies M, P[1..N]\nfor n in 1..N-1 {{ P[{index}] + M -> P[{index} + 1] }}"
    monomer, chains = analysed(text).conservation_laws
    assert monomer.coefficients == {"M": 1} | {f"P[{n}]": n - 1 for n in range(2, 20001)}
    assert list(chains.coefficients.values()) == [1] * 20000


def test_coefficients_beyond_any_float_are_refused():
    with pytest.raises(crnlang.CrnError, match="too many digits"):
        analysed("species X[0..2000]\nfor n in 1..2000 { 2X[n-1] -> X[n] }")


def test_baum_welch_has_one_law_a_group_and_one_for_each_unchanged_species():
    network = crnlang.load("baum-welch")
    found = crnlang.analyze(network)
    unchanged = [name for name in network.species if name.startswith(("pi[", "E[", "beta[5,"))]
    groups = {}
    for name in network.species:
        if name not in unchanged:
            groups.setdefault(name.partition(",")[0], []).append(name)
    expected = sorted([*groups.values(), *([name] for name in unchanged)])
    assert sorted(list(law.coefficients) for law in found.conservation_laws) == expected
    assert {weight for law in found.conservation_laws for weight in law.coefficients.values()} == {1}
    assert sorted(group.species for group in found.groups) == sorted(groups.values())
    assert all(group.feedback and not group.dead_ends for group in found.groups)


def test_primed_baum_welch_runs_forward_and_backward_before_it_learns():
    groups = crnlang.analyze(crnlang.load("baum-welch", {"primed": True})).groups
    stage = {group.species[0].partition(",")[0]: group.stage for group in groups}
    assert [stage[f"alpha[{l}"] for l in range(1, 6)] == [1, 2, 3, 4, 5]
    assert [stage[f"beta[{l}"] for l in range(1, 5)] == [4, 3, 2, 1]
    assert (stage["gamma[5"], stage["psi'[H1"]) == (6, 7)
    assert all(other < place for place, group in enumerate(groups) for other in group.depends_on)


STAR = """
species hub = 1, tip[1..3], maker = 1, made
param out[1..3] = 1, back[1..3] = 1, k = 1
for i in 1..3 { hub -> tip[i] [k = out[i]]; tip[i] -> hub by made [k = back[i]] }
maker <=> made [k, 1]
"""


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, []),
        ({"out": [0, 0, 1], "back": [0, 1, 1]}, [["hub", "tip[3]"], ["tip[1]"]]),
        ({"back": [0, 0, 1]}, [["tip[1]"], ["tip[2]"]]),
        ({"k": 0}, [["tip[1]"], ["tip[2]"], ["tip[3]"]]),
    ],
)
def test_dead_ends(params, expected):
    star = next(group for group in analysed(STAR, **params).groups if "hub" in group.species)
    assert star.dead_ends == expected


def test_command(cli):
    report = json.loads(cli("analyze", "futile-cycle", "--json", "--set", "S=7").out)
    assert (report["complexes"], report["linkage_classes"], report["deficiency"]) == (6, 2, 1)
    assert report["weakly_reversible"] is False
    assert report["conservation_laws"][0] == {
        "coefficients": {"S": 1, "Sp": 1, "kinase_S": 1, "phosphatase_Sp": 1},
        "total": 7,
    }
    assert len(json.loads(cli("analyze", "baum-welch", "--json").out)["groups"]) == 22
    assert "kinase + kinase_S = 1\n" in cli("analyze", "futile-cycle").out
    assert "P[25]" not in cli("analyze", "polymer").out
    assert "24 P[25]" in cli("analyze", "polymer", "--all").out


@pytest.mark.parametrize("name", ["multistate", "multisite2", "egfr_net"])
def test_bionetgen_networks_conserve_their_molecules(corpus, name):
    network = crnlang.load(corpus / "net" / f"{name}.net")
    found = crnlang.analyze(network)
    f, rng = crnlang.rhs(network), np.random.default_rng(0)
    slopes = f.jacobian(0, rng.uniform(1e4, 1e5, network.n_species)).toarray()
    assert found.rank == np.linalg.matrix_rank(slopes)
    for law in found.conservation_laws:
        weights = list(law.coefficients.values())
        assert min(weights) > 0
        assert np.abs(weights @ slopes[law.slots]).max() < 1e-9


def test_the_net_converter_keeps_factors_sources_and_fixed_species(tmp_path):
    sections = {
        "parameters": "1 k 3 # Constant\n2 half k/6",
        "species": "1 A(x) 2\n2 $B() half\n3 A(x!1).A(x!1) 1",
        "reactions": "1 1,1 3 0.5*k #_R1\n2 0 1 half\n3 2,3 0 k",
        "groups": "1 total 1,2*3",
    }
    (tmp_path / "a.net").write_text("".join(f"begin {name}\n{body}\nend {name}\n" for name, body in sections.items()))
    network = crnlang.load(tmp_path / "a.net")
    assert crnlang.rhs(network)(0, network.x0).tolist() == [-11.5, 0, 4.5]
    assert crnlang.simulate(network, 1)["total"][0] == 4

from collections import Counter

import numpy as np
import pytest

import crnlang
from crnlang.compiler.sources import bundled_networks
from crnlang.ir.batches import is_catalytic_monomolecular
from networks import reactions


def slopes(text, **params):
    network = crnlang.loads(text, params)
    return dict(zip(network.species, crnlang.rhs(network)(0, network.x0)))


def test_the_flat_dialect():
    network = crnlang.loads("""
        # A comment. A newline or ';' ends a statement.
        A + 2B -> C [k = 0.5]
        C <=> D [kf = 2, kr = 1e-3]; C <=> D [3, 4]
        C <=> D [fw = 5, rv = 6]; C <=> D [bw = 8, kf = 7]
        D -> ; 0 -> D [0.25]; D -> ∅
        A @initial 10; B @constant 1; C @i 2; D @ c 3
    """)
    assert network.species == ["A", "B", "C", "D"]
    assert network.x0.tolist() == [10, 1, 2, 3]
    assert network.constant.tolist() == [False, True, False, True]
    assert [k for *_, k in reactions(network)] == [0.5, 2, 1e-3, 3, 4, 5, 6, 7, 8, 1, 0.25, 1]
    assert reactions(network)[0][:2] == (Counter(A=1, B=2), Counter(C=1))
    assert reactions(network)[-2][:2] == (Counter(), Counter(D=1))


TEMPLATED = """
param N = 50
param k = 0.5
set Colour = {red, green, blue}
species M = 1
species P[n in 1..N] = 1 if n == 1 else 0
constant light[Colour] = 0.2
let mass = sum(n * P[n] for n in 1..N)
subnetwork growth {
  for n in 1..N-1, c in Colour if c != blue {
    P[n] + M -> P[n+1] by light[c] [k = k / n]
  }
}
P[N] -> [rate = k * P[N] / (1 + P[N])]
"""


def test_templates():
    network = crnlang.loads(TEMPLATED)
    assert (network.n_species, network.n_reactions, network.subnetwork_sizes()) == (54, 99, {"growth": 98})
    assert network.species[-3:] == ["light[red]", "light[green]", "light[blue]"]
    assert slopes(TEMPLATED)["P[2]"] == pytest.approx(2 * 0.2 * 0.5)


def test_overrides_of_params_sets_and_start_values():
    network = crnlang.loads(TEMPLATED, {"N": 4, "Colour": ["blue", "uv"], "light": [1, 2], "P[3]": 7, "M": 2})
    assert network.n_reactions == 4
    assert dict(zip(network.species, network.x0)) == {
        **{"M": 2, "P[1]": 1, "P[2]": 0, "P[3]": 7, "P[4]": 0},
        **{"light[blue]": 1, "light[uv]": 2},
    }


def test_values_change_without_compiling_again():
    network = crnlang.loads("param a = 1, b = 2 * a, N = 2\nspecies X[1..N] = b\nX[1] -> [k = b]")
    changed = network.with_values({"a": 3})
    assert changed.x0.tolist() == [6, 6] and reactions(changed)[0][2] == 6
    assert network.x0.tolist() == [2, 2]
    with pytest.raises(crnlang.CrnError, match="shapes the network"):
        network.with_values({"N": 3})


def test_setting_members_leaves_the_others_their_formula():
    text = "param a = 1, k[i in 1..1500] = a * i\nspecies X = 1\nlet last = k[1500]\nX -> [k = k[1]]"
    network = crnlang.loads(text, {f"k[{i}]": 5 for i in range(1, 1500)})
    run = crnlang.simulate(network.with_values({"a": 3}), 1, 2)
    assert (run["k[1]"][0], run["k[1499]"][0], run["last"][0]) == (5, 5, 4500)


def test_both_spellings_of_a_catalyst_compile_alike():
    first, second = (crnlang.loads(text) for text in ("X -> Y by C + 2D", "X + C + 2D -> Y + C + D + D"))
    assert reactions(first) == reactions(second)
    assert is_catalytic_monomolecular(first) and is_catalytic_monomolecular(second)


@pytest.mark.parametrize(
    "text",
    ["A + B -> C", "2A -> B", "A ->", "A -> B [rate = A]", "species x[1..2]\nfor i in 1..2 { x[1] -> x[2] by x[i] }"],
)
def test_networks_that_are_not_catalytic_monomolecular(text):
    assert not is_catalytic_monomolecular(crnlang.loads(text))


def test_ragged_and_sparse_families():
    network = crnlang.loads("""
        param L = [1, 3]
        set Edge = {(b, a), (a, c)}
        species x[r in 1..2, l in 1..L[r]] = 10 * r + l
        species flow[Edge] = [5, 6]
        for (u, v) in Edge, r in 1..2, l in 2..L[r] { x[r, l - 1] -> x[r, l] by flow[u, v] }
    """)
    assert network.species == ["x[1,1]", "x[2,1]", "x[2,2]", "x[2,3]", "flow[b,a]", "flow[a,c]"]
    assert network.x0.tolist() == [11, 21, 22, 23, 5, 6]
    assert network.n_reactions == 4
    np.testing.assert_array_equal(crnlang.simulate(network, 1)["x"][0], [[11, np.nan, np.nan], [21, 22, 23]])


def test_a_branch_that_is_not_taken_may_be_out_of_range():
    text = "species x[n in 1..3] = n\nfor n in 1..3 { -> x[n] [rate = x[n-1] if n > 1 else 7] }"
    assert list(slopes(text).values()) == [7, 1, 2]


def test_functions_rules_and_time():
    network = crnlang.loads("function twice(x) = 2 * x\nvariable V = -1\nd/dt V = twice(time)")
    assert network.n_reactions == 0
    assert crnlang.simulate(network, 3, rtol=1e-9)["V"][-1] == pytest.approx(8)


def test_amounts_are_conserved_between_compartments():
    text = "compartment small = 2, large = 10\nspecies A in small = 5, B in large\nA -> B"
    run = crnlang.simulate(crnlang.loads(text), 1, rtol=1e-9)
    assert run.amount("A")[-1] == pytest.approx(10 / np.e)
    assert run.concentration("B")[-1] == pytest.approx(1 - 1 / np.e)
    assert run.table()[0] == ["concentration(A)", "concentration(B)"]


def test_one_file_uses_another(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "chain.crn").write_text("param N = 2\nspecies X[1..N]\nfor n in 2..N { X[n-1] -> X[n] }")
    (tmp_path / "main.crn").write_text('param size = 5\nuse "parts/chain.crn" with N = size\nX[size] ->')
    assert crnlang.load(tmp_path / "main.crn").n_reactions == 5
    assert crnlang.load(tmp_path / "main.crn", {"size": 9}).n_reactions == 9


def test_keywords_are_reserved_only_as_whole_words():
    network = crnlang.loads("byproduct + setup -> inner + format + units + function + `in`")
    assert network.species == ["byproduct", "setup", "inner", "format", "units", "function", "in"]


@pytest.mark.parametrize(
    "change",
    [
        lambda b: b"\xef\xbb\xbf" + b,
        lambda b: b.replace(b"\n", b"\r\n"),
        lambda b: b.replace(b" ", b"\t"),
        bytes.rstrip,
        lambda b: b.replace(b" ", "\u00a0".encode()),
    ],
)
def test_files_as_people_save_them(tmp_path, change):
    (tmp_path / "saved.crn").write_bytes(change(TEMPLATED.encode()))
    assert crnlang.odes(crnlang.load(tmp_path / "saved.crn")) == crnlang.odes(crnlang.loads(TEMPLATED))


@pytest.mark.parametrize("name", bundled_networks())
def test_bundled_networks_survive_flat_text(name, tmp_path):
    network = crnlang.load(name)
    crnlang.save(network, tmp_path / "flat.crn")
    again = crnlang.load(tmp_path / "flat.crn")
    assert (again.species, again.n_reactions) == (network.species, network.n_reactions)
    np.testing.assert_allclose(crnlang.simulate(again, 2).states, crnlang.simulate(network, 2).states, atol=1e-6)


def test_the_corpus_loads_as_crnsimulator_reads_it(corpus):
    from crnsimulator import parse_crn_file

    files = sorted((corpus / "crn").rglob("*.crn"))
    assert len(files) == 80
    for file in files:
        listed, species = parse_crn_file(str(file))
        expected = [
            (Counter(sides[0]), Counter(sides[1]), float(k))
            for left, right, constants in listed
            for sides, k in zip([(left, right), (right, left)], constants)
        ]
        network = crnlang.load(file)
        assert reactions(network) == expected, file
        assert dict(zip(network.species, network.x0)) == {name: value for name, (_, value) in species.items()}, file

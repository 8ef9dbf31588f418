"""Our .pil files, as peppercorn, crnverifier and SciPy see them."""

import gc
import re
from collections import Counter

import numpy as np
import pyparsing
import pytest
from crnverifier import crn_bisimulation_test
from peppercornenumerator import enumerate_pil
from peppercornenumerator.input import load_pil_crn
from scipy.integrate import solve_ivp

import crnlang
from crnlang.formats.identifiers import Identifiers
from crnlang.ir import Kind
from crnlang.ir.batches import batches

pytestmark = pytest.mark.filterwarnings("ignore::pyparsing.PyparsingDeprecationWarning")

SMALL = [
    "A -> B",
    "A + B -> C + D",
    "A -> B by C",
    "2A -> B",
    "A -> 2A",
    "-> A; A ->",
    "A + B ->; A + B -> [2]",
    "A + B -> C; A + B -> D [3]",
    "A + B -> C; B + A -> D",
    "A + B -> C; A -> B",
    "A + B <=> C",
    "X + Y -> 2B; B -> X by X; B -> Y by Y",
]


@pytest.fixture(autouse=True)
def isolated():
    """Peppercorn changes pyparsing's white space for everyone, and allows one living object for each name."""
    with pyparsing.testing.reset_pyparsing_context():
        yield
    gc.collect()


def written(dna, tmp_path, **options):
    crnlang.save(dna, path := tmp_path / "circuit.pil", **options)
    return path.read_text()


def sides(network):
    """Each reaction as two sorted tuples of names."""
    names = Identifiers(network).tables[Kind.SPECIES]
    return [
        tuple(tuple(sorted(np.repeat(names[row], np.array(counts, int)))) for counts in (batch.left, batch.right))
        for batch in batches(network.blocks)
        for row in batch.species
    ]


def enumerated(text, **options):
    """Peppercorn's reactions, and our name for each of its species. Waste has none."""
    kernels = re.findall(r"^(\w+) = ([^@\n]*)", text, re.MULTILINE)
    ours = {strands(kernel): name for name, kernel in kernels}
    assert len(ours) == len(kernels)
    enumerator = enumerate_pil(text, detailed=False, condensed=True, **options)[0]
    found = [
        ([x.name for x in one.reactants], [x.name for x in one.products]) for one in enumerator.condensed_reactions
    ]
    names = {x.name: ours.get(strands(x.representative.kernel_string)) for x in enumerator.resting_macrostates}
    return found, names


def strands(kernel):
    """The strands of a complex in any order, with each signal's history left out."""
    opened, found = [], []
    for strand in kernel.split("+"):
        domains = []
        for word in strand.split():
            if word.endswith("("):
                opened.append(word := word[:-1])
            elif word == ")":
                word = partner[:-1] if (partner := opened.pop()).endswith("*") else f"{partner}*"
            domains.append(word)
        found.append(tuple(domains[1:] if re.fullmatch(r"[hd]\w+ a_\w+ b_\w+ c_\w+", " ".join(domains)) else domains))
    return tuple(sorted(found))


def renamed(found, names):
    return {tuple(tuple(sorted(names[x] for x in side if names[x])) for side in one) for one in found}


@pytest.mark.parametrize("text", SMALL)
def test_the_domains_allow_exactly_the_simulated_reactions_and_implement_the_network(text, tmp_path):
    formal = crnlang.loads(text)
    dna = crnlang.make_dna(formal)
    found, names = enumerated(written(dna, tmp_path), reject_remote=True)
    assert all(names[x] for reactants, _ in found for x in reactants), "waste reacts"
    assert Counter(renamed(found, names)) == Counter(sides(dna))

    fuels = set(Identifiers(dna).tables[Kind.SPECIES][dna.x0 > 0])
    implementation = [[[x for x in side if names[x] not in fuels] for side in one] for one in found]
    signals = {x: [name] for x, name in names.items() if name in formal.species}
    wanted = [list(map(list, one)) for one in set(sides(formal))]
    assert crn_bisimulation_test(wanted, implementation, set(formal.species), interpretation=signals)[0]


def test_remote_toeholds_let_one_gates_strand_displace_in_another(tmp_path):
    dna = crnlang.make_dna(crnlang.loads("A + B -> C; A -> B"))
    assert renamed(*enumerated(written(dna, tmp_path))) > set(sides(dna))


@pytest.mark.parametrize(
    "text",
    [
        "X + Y -> 2B; B -> X by X [2]; B -> Y by Y; X @i 0.55; Y @i 0.45",
        "-> A [30]; 2A -> B [0.01]; A + B -> [0.02]; A + B -> strand1 [0.01]; B -> A [3]; A @i 20",
    ],
)
def test_the_constants_and_concentrations_alone_reproduce_the_run(text, tmp_path):
    dna = crnlang.make_dna(crnlang.loads(text), fuel=30)  # so little that the formal network would not do
    text = written(dna, tmp_path, lab_fuel=2e-6, lab_rate=3e5)
    molar, seconds = map(float, re.search(r"is (\S+) M, and one unit of its time is (\S+) s", text).groups())
    reactions, species = load_pil_crn(text)
    names = [
        name.replace("strand", "xstrand", name.startswith("strand")) for name in Identifiers(dna).tables[Kind.SPECIES]
    ]
    k, x0 = np.array([k for _, _, (k,) in reactions]), np.array([species[name][1] for name in names])
    assert (k.max(), x0.max()) == pytest.approx((3e5, 2e-6))
    left, right = (np.array([[one[side].count(name) for name in names] for one in reactions]) for side in (0, 1))
    run = crnlang.simulate(dna, 3, points=4, rtol=1e-9)
    theirs = solve_ivp(
        lambda t, x: (k * (x**left).prod(axis=1)) @ (right - left),
        (0, 3 * seconds),
        x0,
        "LSODA",
        run.t * seconds,
        rtol=1e-9,
        atol=1e-20,
    )
    np.testing.assert_allclose(theirs.y.T / molar, run.states, rtol=1e-4, atol=1e-8)


def test_any_names_and_timed_inputs_give_a_file_that_parses(tmp_path):
    text = """species `Ca2+` = 1, `Ca2-`, α[{"a b", a_b}], gate, length; constant U
        `Ca2+` -> `Ca2-` by U; for i in {"a b", a_b} { α[i] + gate -> length }
        at 1 every 2 { gate = gate + 1; U = 1 - U }"""
    dna = crnlang.make_dna(crnlang.loads(text))
    text = written(dna, tmp_path)
    reactions, species = load_pil_crn(text)
    assert (len(reactions), len(species), species["U"][0]) == (dna.n_reactions, dna.n_species, "constant")
    assert re.search(r"^# at 1 every 2: gate = gate \+ 2.*U = 1 - U", text, re.MULTILINE)


def test_only_the_design_can_be_written(tmp_path):
    network = crnlang.load("approximate-majority")
    for one, reason in (
        (network, "holds a network of DNA"),
        (crnlang.perturb(crnlang.make_dna(network), 0.1), "design"),
    ):
        with pytest.raises(crnlang.CrnError, match=reason):
            written(one, tmp_path)
    assert not list(tmp_path.iterdir())

"""Compartments that vary, and `derivative`, against closed forms and the naive expansion."""

import runpy

import numpy as np
import pytest
import sympy
from programs import generate

import crnlang
from crnlang.formats.crn_writer import crn
from crnlang.ir import Kind, Ref
from crnlang.ir.algebra import FUNCTIONS

GROWING = """
param g = 0.5
compartment cell = 2, room = 1 + time + 2 * n, tank = 4
species A in cell = 3, B in room = 5, C in tank = 1, n in room as amount = 0.5, R in cell = 1
constant E in cell = 7
d/dt cell = g * cell
d/dt R = -R
A -> B [k = 2]
B -> C + n [k = 3]
"""
# At time 0, room = 2. The fluxes are 2 * 2 * 3 = 12 and 2 * 3 * 5 = 30, so room grows by 1 + 2 * 30.
RATES = {"cell": 1, "A": -12 / 2 - 1.5, "B": (12 - 30 - 5 * 61) / 2, "C": 7.5, "n": 30, "R": -1, "E": -3.5}


def at_start(network, name):
    family = network.families[name]
    return network.value_at_start(Ref(family.kind, family.slot_array())).tolist()


def again(network):
    return crnlang.loads("".join(crn(network)))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("compartment c = 2; at 1 { c = c / 2 }", Kind.PARAM),
        ("param v = 1; let w = 2 * v; compartment c = w", Kind.PARAM),
        ("compartment c = 2; d/dt c = 1", Kind.SPECIES),
        ("param v = 2; compartment c = v; at 1 { c = c / 2 }", Kind.SPECIES),
        ("compartment c = 2 + time", Kind.DERIVED),
        ("species n in c as amount = 1; let w = 1 + n; compartment c = w", Kind.DERIVED),
    ],
)
def test_kinds_of_compartment(text, kind):
    network = crnlang.loads(f"species A in c = 1; {text}")
    for one in (network, again(network)):
        assert one.families["c"].kind is one.families["A"].compartment.kind is kind
        assert one.volumes[0] == 2


def test_every_back_end_dilutes(tmp_path):
    network = crnlang.loads(GROWING + "".join(f"let d_{name} = derivative({name})\n" for name in RATES))
    expected = pytest.approx([RATES[name] for name in network.species])
    for one in (network, again(network)):
        assert [at_start(one, f"d_{name}")[0] for name in network.species] == expected
        odes = crnlang.odes(one)
        values = dict(zip(odes, one.x0)) | {sympy.Symbol("t"): 0}
        assert [float(expr.xreplace(values)) for expr in odes.values()] == expected
    indexed = crnlang.indexed_odes(network)
    values |= dict(zip(sympy.symbols("g room tank"), (0.5, 2, 4)))
    assert [float(expr.xreplace(values)) for expr in indexed.values()] == expected
    crnlang.save(network, tmp_path / "system.py")
    module, x, step = runpy.run_path(tmp_path / "system.py"), network.x0, 1e-6
    assert module["rhs"](0, x).tolist() == expected
    slopes = [(module["rhs"](0, x + one) - module["rhs"](0, x - one)) / (2 * step) for one in step * np.eye(len(x))]
    np.testing.assert_allclose(module["jacobian"](0, x).toarray(), np.transpose(slopes), atol=1e-5)


def test_flat_text_keeps_the_volume_of_a_rate_whose_first_species_is_gone():
    network = crnlang.loads(GROWING + "for i in 0..1 { (i) A + C -> B [k = 5 - 5 * i] }; let d = derivative(C)")
    flat = crnlang.loads("".join(crn(network)) + "let e = derivative(C)")
    assert at_start(flat, "e") == at_start(network, "d") == [7.5 - 2 * 5 / 4]


@pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")
@pytest.mark.parametrize("seed", range(40))
def test_derivatives_in_random_programs(seed):
    program = generate(seed, jumps=False)
    network = crnlang.loads(program.text)
    text = "".join(crn(network))
    spelt = crnlang.formats.crn_writer._Writer(network).names
    names = [*spelt[Kind.SPECIES], *spelt[Kind.DERIVED]]
    # Declared first, so that they must be moved behind what the rates read.
    network = crnlang.loads("".join(f"let `d{j}` = derivative({name})\n" for j, name in enumerate(names)) + text)
    x = np.random.default_rng(seed).uniform(0.2, 1.5, len(program.species))
    network = network.with_values(dict(zip(program.species, x)))
    rates = program.rhs(0, x)
    moment = program._moment(1e-30j, x + 1e-30j * rates)
    expected = [*rates, *(complex(value(moment)).imag * 1e30 for value in program.derived.values())]
    assert [at_start(network, f"d{j}")[0] for j in range(len(names))] == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_derivatives_in_templates_and_of_derivatives():
    network = crnlang.loads(
        "species P[i in 1..3] = i, Q[1..3]; let d[i in 1..3, j in 1..2] = j * derivative(P[i])\n"
        "let second = derivative(d[3, 1]), all = derivative(sum(i * Q[i] for i in 1..3))\n"
        "for i in 1..2 { P[i] -> P[i + 1]; -> Q[i] [rate = derivative(P[i + 1])] }"
    )
    assert at_start(network, "d") == [-1, -2, -1, -2, 2, 4]
    assert (at_start(network, "second"), at_start(network, "all")) == ([-1], [3])
    terms = crnlang.indexed_odes(network).values()
    assert not any(symbol.name == "" for term in terms for symbol in term.atoms(sympy.Symbol))


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"factorial"}))
def test_the_slope_of_each_function(name):
    x = 1.3 if name == "acosh" else 0.3
    network = crnlang.loads(f"let d = derivative({name}({x} + 2 * time))")
    slope = (FUNCTIONS[name](x + 1e-6) - FUNCTIONS[name](x - 1e-6)) / 2e-6
    assert at_start(network, "d") == pytest.approx([2 * slope], rel=1e-7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-> A [rate = derivative(A)]", "1:14: error: the derivative of `A` depends on itself"),
        ("let r = derivative(A); -> A [rate = r]", "`r` is defined in terms of itself"),
        ("let r = derivative(r)", "`r` is defined in terms of itself"),
        ("let r = derivative(factorial(time))", "1:9: error: the derivative of `factorial` is not known"),
        ("A -> [k = derivative(A)]", "a rate constant cannot depend on the species `A`"),
        ("species A in c; compartment c = 1 + A", "declare the species `in c as amount`"),
        ("compartment c; d/dt c = 1; c -> A", "`c` is a compartment, not a species"),
        ("compartment c; d/dt c = 1; A -> [k = 1 / c]", "cannot depend on `c`, whose size varies"),
        ("compartment c = 1 + time; d/dt c = 1", "cannot depend on time"),
        ("compartment c = 1 + time; at 1 { c = 1 }", "`c` follows its formula"),
    ],
)
def test_errors(text, words):
    with pytest.raises(crnlang.CrnError) as caught:
        crnlang.loads(text)
    assert words in str(caught.value)


def test_the_plain_dialect_refuses_a_size_that_varies():
    with pytest.raises(crnlang.CrnError, match="size varies"):
        crn(crnlang.loads("compartment c = 1 + time; species A in c; A ->"), plain=True)

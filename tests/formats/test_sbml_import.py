"""SBML that other tools wrote. Antimony writes most of it here, and libRoadRunner or a closed form is the oracle."""

import re

import antimony
import libsbml
import numpy as np
import pytest
import roadrunner

import crnlang
from crnlang.diagnostics import CrnWarning
from crnlang.syntax.words import KEYWORDS

MATH = '<math xmlns="http://www.w3.org/1998/Math/MathML">{}</math>'
DECAY = "compartment c = 10; species A in c = 2, B in c = 0; k = 0.5; J: A -> B; c * k * A"


def sbml(text):
    antimony.clearPreviousLoads()
    assert antimony.loadAntimonyString(text) >= 0, antimony.getLastError()
    return antimony.getSBMLString(antimony.getMainModuleName())


def level_2(text):
    document = libsbml.readSBMLFromString(text)
    assert document.setLevelAndVersion(2, 4, False)
    return libsbml.writeSBMLToString(document)


def renamed(text, old, new):
    return text.replace(f'"{old}"', f'"{new}"').replace(f"<ci> {old} </ci>", f"<ci> {new} </ci>")


@pytest.fixture
def translated(tmp_path):
    """The lines of the .crn file for some SBML, without comments."""

    def translate(text):
        crnlang.save(crnlang.loads(text), tmp_path / "model.crn")
        lines = (line.partition("#")[0].strip() for line in (tmp_path / "model.crn").read_text().splitlines())
        return list(filter(None, lines))

    return translate


def assert_matches_roadrunner(text, network=None):
    peer = roadrunner.RoadRunner(text)
    peer.integrator.relative_tolerance, peer.integrator.absolute_tolerance = 1e-10, 1e-13
    ids = [
        *peer.model.getFloatingSpeciesIds(),
        *peer.model.getBoundarySpeciesIds(),
        *peer.model.getGlobalParameterIds(),
    ]
    run = crnlang.simulate(network or crnlang.loads(text), 3, 7, rtol=1e-10)
    for id, expected in zip(ids, np.array(peer.simulate(0, 3, 7, ids)).T):
        np.testing.assert_allclose(run.amount(id), expected, rtol=1e-6, atol=1e-8, err_msg=id)


MODELS = {
    "compartments": """
        compartment a = 2, b = 0.1; species X in a = 1, Y in b = 3; substanceOnly species N in b = 4
        k = 0.7; q = 0.2; X -> 2 Y; k * X - q * Y * b; N + Y => X; k * N * Y; N => ; q * N""",
    "catalyst elsewhere": """
        compartment a = 2, b = 5; species E in a = 1, X in b = 3, Y in a = 0; k = 0.7
        E + X -> E + Y; k * E * X - 0.1 * Y; E => 2 E; 0.1 * E * X; E => E; k * E""",
    "functions": """
        function hill(x, K, n) x^n / (K^n + x^n) end
        function twice(x, K) 2 * hill(x, K, 2) end
        species A = 2, B = 0; K = 0.5; A -> B; twice(A, K)""",
    "rules": """
        compartment c; c := 2 * w; w = 1.5; species A in c = 1, $R in c, $S in c = 2, $F in c = 3
        R := 1 + sin(time); S' = -S * p; p = -0.1; p' = A; total := A + R; R + S + F -> A; 0.1 * R * S * F""",
    "a size from a fixed species": """
        compartment a = 1, b; species $W in a = 3, X in b = 1; half := W / 2; b := 1 + half; X -> ; X""",
    "start values read others": """
        species A = 2, B, C; B = 3 * A + late; late := A + time; k = B / 10; C = k; A -> C; k * A""",
    "piecewise": "species A = 1; -> A; piecewise(1, time < 1, -A, time < 2 && A > 0, 0.5)",
    "rate of a reaction": "species A = 1, B = 0; J: A -> ; A; -> B; 2 * J",
    "tiny counts": "species A = 1, B = 1; 1e-18 A => ; 1e18 * A; => 1e-18 B; 1e17 * B",
    "negative values": "species A = -1, B = 1; k = -0.5; A -> B; k * A",
    "uncommon functions": """
        x := 0.3 + time / 10; a := sec(x) + csc(x) + cot(x) + sech(x) + csch(x) + coth(x)
        b := arcsec(1 / x) + arccsc(1 / x) + arccot(x) + arcsech(x) + arccsch(x) + arccoth(1 / x)
        c := root(3, x) + log(2, x) + log10(x) + exponentiale^x + pi + factorial(4) + max(x, 0.4, 0) + ceil(x)
        d := piecewise(1, xor(time > 0.7, time > 1.7, true), 2) + rem(-7 * x, 2)""",
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_runs_as_in_roadrunner_also_after_a_trip_through_text(name, tmp_path):
    text = sbml(MODELS[name])
    network = crnlang.loads(text)
    assert_matches_roadrunner(text, network)
    crnlang.save(network, tmp_path / "model.crn")
    crnlang.save(crnlang.load(tmp_path / "model.crn"), tmp_path / "again.xml")
    assert_matches_roadrunner(text, crnlang.load(tmp_path / "again.xml"))


def test_amounts_and_concentrations_are_kept_apart(cli, tmp_path):
    (path := tmp_path / "decay.xml").write_text(sbml(DECAY))
    run = crnlang.simulate(crnlang.load(path), 2, 3, rtol=1e-10)
    np.testing.assert_allclose(run.concentration("A"), 2 * np.exp(-0.5 * run.t))
    np.testing.assert_allclose(run.amount("A"), 20 * np.exp(-0.5 * run.t))
    assert run["c"].tolist() == [10] * 3 and run["k"].tolist() == [0.5] * 3
    assert cli("simulate", path, "--until", 1).out.startswith("time,concentration(A),concentration(B)\n0.0,2.0,0.0\n")


def test_a_start_amount_stays_an_amount_when_the_volume_is_set():
    text = sbml(DECAY).replace('initialConcentration="2"', 'initialAmount="2"')
    assert crnlang.loads(text).x0[0] == 0.2
    assert crnlang.loads(text, {"c": 4}).x0[0] == 0.5


def test_start_values_follow_the_species_that_they_read():
    text = sbml("species A = 2, B; B = 3 * A; A -> B; A")
    assert crnlang.loads(text, {"A": 5}).x0.tolist() == [5, 15]
    assert crnlang.loads(text).with_values({"A": 5}).x0.tolist() == [5, 15]


@pytest.mark.parametrize(
    ("reaction", "expected"),
    [
        ("A => B; c * k * A", ["A -> B [k = k]"]),
        ("A => B; k * A", ["A -> B [k = k / c]"]),
        ("A + E => B + E; c * k * A * E", ["A -> B by E [k = k]"]),
        ("A => B; E * A * k * c / 2", ["A -> B by E [k = k / 2]"]),
        ("=> B; c * k", ["-> B [k = k]"]),
        ("A -> B; c * (k * A - q * B)", ["A <=> B [kf = k, kr = q]"]),
        ("A -> B; c * E * (k * A + -1 * q * B)", ["A <=> B by E [kf = k, kr = q]"]),
        ("A -> B; c * (k * A * E - q * B)", ["A -> B by E [k = k]", "reverse J: B -> A [k = q]"]),
        ("A => B; c * both(k, A, E)", ["A -> B by E [k = k]"]),
        ("A + E => B; c * k * A", ["A + E -> B [rate = k * A]"]),
        ("A => B; c * k * A / (q + A)", ["A -> B [rate = k * A / (q + A)]"]),
        ("A => B; c * k * A * time", ["A -> B [rate = k * A * time]"]),
        ("2 A => B; c * k * A * A", ["2 A -> B [rate = k * A * A]"]),
    ],
)
def test_mass_action_and_catalysts_are_recognised(reaction, expected, translated):
    start = "function both(x, y, z) x * y * z end; compartment c = 2; species A in c = 1, B in c = 1, E in c = 1"
    lines = translated(sbml(f"{start}; k = 1; q = 2; J: {reaction}"))
    assert lines[-len(expected) :] == [f"J: {expected[0]}", *expected[1:]]


def test_a_power_is_mass_action_only_where_the_file_says_so(translated):
    """Otherwise a stochastic run would have n(n-1) where the file has n²."""
    text = sbml("compartment c = 1; species A in c = 1; k = 1; J: 2 A => ; c * k * A^2")
    assert translated(text)[-1] == "J: 2 A -> [rate = k * A^2]"
    assert translated(text.replace("<kineticLaw", '<kineticLaw sboTerm="SBO:0000012"'))[-1] == "J: 2 A -> [k = k]"
    assert translated(re.sub("Created by .*? ", "Created by COPASI ", text))[-1] == "J: 2 A -> [k = k]"


def test_the_text_keeps_functions_and_names(cli, tmp_path):
    (path := tmp_path / "model.xml").write_text(sbml(MODELS["functions"] + '; A is "the\tsubstrate"'))
    assert cli("compile", path, "-o", tmp_path / "model.crn").status == 0
    text = (tmp_path / "model.crn").read_text()
    assert "function hill(x, K, n) = x^n / (K^n + x^n)\n" in text and "twice(A, K)" in text
    assert re.search(r"species A in \w+ = 2 +# the substrate\n", text)
    assert cli("compile", path, "--set", "K=4", "-o", tmp_path / "model.crn").status == 0
    assert "param K = 4\n" in (tmp_path / "model.crn").read_text()


@pytest.mark.parametrize("level", [str, level_2])
def test_a_local_parameter_hides_a_global_one(level):
    local = '<listOfLocalParameters><localParameter id="k" value="3"/></listOfLocalParameters></kineticLaw>'
    text = level(sbml(DECAY + "; J_k = 7").replace("</kineticLaw>", local))
    run = crnlang.simulate(crnlang.loads(text), 1, 2, rtol=1e-10)
    assert run["A"][-1] == pytest.approx(2 * np.exp(-3)) and run["k"][0] == 0.5 and run["J_k"][0] == 7
    assert crnlang.simulate(crnlang.loads(text, {"J.k": 0}), 1, 2)["A"][-1] == 2


@pytest.mark.parametrize(
    ("formula", "count"), [('<cn type="rational">3<sep/>2</cn>', 1.5), ("<ci>k</ci>", 0.5), ("<cn>-2</cn>", -2)]
)
def test_level_2_stoichiometry_formulas(formula, count):
    reference = f'<speciesReference species="B"><stoichiometryMath>{MATH.format(formula)}</stoichiometryMath>'
    text = re.sub('<speciesReference species="B"[^>]*>', reference + "</speciesReference>", level_2(sbml(DECAY)))
    network = crnlang.loads(text)
    assert crnlang.rhs(network)(0, network.x0).tolist() == pytest.approx([-1, count])


AWKWARD = "time pi inf nan true e E1 d exp log sum compartment function units variable alias use with as amount _1"


@pytest.mark.parametrize("old", ["A", "k", "c", "fn", "arg"])
def test_any_id_works_anywhere(old):
    model = "function fn(arg) exp(-arg) * pi end; compartment c = 2; species A in c = 2, B in c = 0; k = 0.5"
    text = sbml(f"{model}; 2 A -> B; fn(k) * A * time * pi; A => ; k * A * B")
    expected = crnlang.simulate(crnlang.loads(text), 1, 2)
    for id in [*AWKWARD.split(), *sorted(KEYWORDS)]:
        run = crnlang.simulate(crnlang.loads(renamed(text, old, id)), 1, 2)
        for name in "ABkc":
            assert run[id if name == old else name][-1] == pytest.approx(expected[name][-1]), id


def test_numbers_keep_every_digit():
    text = sbml("x = 1 + 2").replace('<cn type="integer"> 1 </cn>', '<cn type="e-notation">1.1<sep/>-21</cn>')
    assert crnlang.loads(text.replace("> 2 <", "> 0 <")).param_values[0] == 1.1e-21


@pytest.mark.parametrize(("operator", "value"), [("root", 10), ("log", 2)])
def test_a_degree_or_base_may_be_left_out(operator, value):
    formula = f"<apply><{operator}/><cn>100</cn></apply>"
    assert crnlang.loads(re.sub("(?s)<apply>.*</apply>", formula, sbml("x = 1 + 2"))).param_values[0] == value


def test_a_long_sum_is_not_a_deep_one():
    terms = f"<apply><plus/>{'<cn>1</cn>' * 3000}</apply>"
    assert crnlang.loads(re.sub("(?s)<apply>.*</apply>", terms, sbml("x = 1 + 2"))).param_values[0] == 3000


@pytest.mark.parametrize(
    ("addition", "message", "tag"),
    [
        ("x := delay(A, 1)", "delays are not supported, in the rule for `x`", "<assignmentRule"),
        ("var x = 1; 0 = x - A", "algebraic rules are not supported", "<algebraicRule"),
        ("x := normal(0, 1)", "the SBML package `distrib` is not supported", "<sbml"),
        ("maximize J", "the SBML package `fbc` is not supported", "<sbml"),
        ("K: A -> ; unknown * A", "the parameter `unknown` has no value", "<parameter"),
    ],
)
def test_what_cannot_be_said_is_refused_by_name_and_place(addition, message, tag, cli, tmp_path):
    (path := tmp_path / "model.xml").write_text(text := sbml(f"{DECAY}; {addition}"))
    status, out, err = cli("simulate", path, "--until", 1)
    assert (status, out) == (1, "") and message in err
    line, column = map(int, re.match(r".*model\.xml:(\d+):(\d+): error", err).groups())
    assert text.splitlines()[line - 1][column - 1 :].startswith(tag)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('fast="false"', 'fast="true"', "fast reactions are not supported, and `J` is one"),
        ('version="4"', 'version="9"', "level '2' and version '9' do not go with the namespace"),
        ("<ci> k </ci>", "<times/>", "`times` must be the first element of an `apply`"),
        ("<times/>", "<apply><times/></apply>", "must start with an operator, and not with `apply`"),
        ('value="0.5"', 'value="1e400"', "invalid SBML"),
        ("</sbml>", "", "not well-formed XML"),
        ("<sbml ", "<COPASI><sbml ", "Export SBML"),
        ("<sbml ", '<!DOCTYPE sbml [<!ENTITY x "y">]><sbml ', "the XML entity `x` is not supported"),
        ("<ci> k </ci>", "<ci> kk </ci>", "nothing has the id `kk`, in the kinetic law of `J`"),
        ("<ci> k </ci>", "<apply><ci>f</ci><ci>k</ci></apply>", "the function `f` has no definition"),
        ("<ci> k </ci>", "<apply><divide/><ci>k</ci></apply>", "wrong number of arguments"),
        ("<ci> k </ci>", "<apply><abs/>" * 900 + "<ci>k</ci>" + "</apply>" * 900, "nested too deeply"),
        ("<ci> k </ci>", "<apply><abs/>" * 9999 + "<ci>k</ci>" + "</apply>" * 9999, "too many nested"),
        ('<parameter id="k"', '<parameter id="A"', "the id `A` is used twice"),
        ('<parameter id="k"', '<parameter id="k k"', "invalid SBML"),
        ('value="0.5"', 'value="0,5"', "invalid SBML"),
        ('species="B"', 'species="k"', "`k` takes part in `J`, but is not a species"),
        ('size="10"', 'size="0"', r"network:\d+:\d+: error: the size of `c` is 0.*\n.*<compartment"),
        ("<listOfSpecies>", "<listOfSurprises/><listOfSpecies>", "listOfSurprises"),
    ],
    ids=lambda text: text[:20],
)
def test_faulty_files_get_a_message(old, new, message):
    text = level_2(sbml(DECAY))
    assert old in text
    with pytest.raises(crnlang.CrnError, match=message):
        crnlang.loads(text.replace(old, new))


def test_circular_and_endless_definitions_are_refused():
    with pytest.raises(crnlang.CrnError, match="defined in terms of itself"):
        crnlang.loads(sbml("x := y + 1; y := z + 1; z = 1").replace("<ci> z </ci>", "<ci> x </ci>"))
    text = sbml("function f(x) x end; function g(x) f(x) end; y := g(1)")
    with pytest.raises(crnlang.CrnError, match="calls itself"):
        crnlang.loads(text.replace("<ci> f </ci>", "<ci> g </ci>"))
    with pytest.raises(crnlang.CrnError, match="not a valid id"):
        crnlang.loads(text.replace("<ci> x </ci>", "<ci>x`y</ci>"))


def test_what_is_assumed_or_not_checked_gets_a_warning():
    with pytest.warns(CrnWarning) as caught:
        crnlang.loads(sbml("species A, B = 1; J: A -> B; ; constraint: B > 0"))
    for message in ("`A` has no start value", "`J` has no kinetic law", "constraint is not checked"):
        assert any(message in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n  " + text,
        lambda text: text.partition("\n")[2],
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("UTF-8", "ISO-8859-1"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, translated):
    assert translated(saved(sbml(DECAY))) == translated(sbml(DECAY))

"""What an SBML file says beyond its mathematics: it blocks nothing, and ids, display names and units come out again."""

from pathlib import Path

import libsbml
import numpy as np
import pytest
import roadrunner
from test_sbml_import import DECAY, assert_matches_roadrunner, level_2, sbml

import crnlang

DATA = Path(__file__).parents[1] / "data" / "sbml"
PARTS = ("Compartments", "Species", "Parameters", "Reactions", "Events")
NAMED = """
model pathway
  unit nmol = 1e-9 mole; unit per_min = 1 / (60 second); unit fl = 1e-15 litre
  compartment cyt = 2; species _g in cyt = 1, f in cyt = 0, e in cyt = 1, $r in cyt
  k = 0.5; q = 0.1; n = 2; r := 1 + time; k has per_min; cyt has fl
  PGI: _g -> f; cyt * (k * _g - q * f); PFK: _g -> n f; cyt * (k * _g * e - q * f)
  dimer: 2 f => ; cyt * k * f^2; idle: r => ; k * r; total := PGI + idle
  _g is "Glucose <6> & \\"phosphate\\""; PGI is "Isomerase"; cyt is "cytosol"; k is "k forward"; idle is "does nothing"
end
pathway is "My pathway"
"""


def identities(path):
    document = libsbml.readSBML(str(path))
    model = document.getModel()
    found = {(part, one.getId(), one.getName()) for part in PARTS for one in getattr(model, f"getListOf{part}")()}
    return {one for one in found if one[1]} | {("Model", model.getId(), model.getName())}


def units(path):
    """The units that libsbml derives for each quantity, and each compartment's dimensions."""
    document = libsbml.readSBML(str(path))
    model = document.getModel()
    found = {
        one.getId(): one.getDerivedUnitDefinition()
        for part in PARTS[:3]
        for one in getattr(model, f"getListOf{part}")()
    }
    shown = {id: libsbml.UnitDefinition.printUnits(one, True) for id, one in found.items() if one and one.getNumUnits()}
    return shown | {("dimensions", one.getId()): one.getSpatialDimensions() for one in model.getListOfCompartments()}


def errors(path):
    document = libsbml.readSBML(str(path))
    document.checkConsistency()
    found = map(document.getError, range(document.getNumErrors()))
    return [one.getMessage() for one in found if one.getSeverity() >= libsbml.LIBSBML_SEV_ERROR]


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("level", [str, level_2])
def test_ids_names_and_units_come_out_again(level, compact, tmp_path):
    (first := tmp_path / "first.xml").write_text(text := level(sbml(NAMED)))
    crnlang.save(crnlang.load(first), again := tmp_path / "again.xml", compact=compact)
    assert identities(first) <= identities(again) and errors(again) == []
    assert {one for one in identities(again) if one[0] != "Parameters"} <= identities(first)
    assert units(first).items() <= units(again).items()
    assert_matches_roadrunner(text, crnlang.load(again))
    assert_matches_roadrunner(again.read_text(), crnlang.load(again))


@pytest.mark.parametrize(
    ("addition", "local", "ids"),
    [("", "k", ["k"]), ("", "other", ["other"]), ("", "c", []), ("x := J", "k", []), ("x := rateOf(A)", "k", [])],
)
def test_a_local_parameter_stays_local_unless_another_formula_needs_it(addition, local, ids, tmp_path):
    element = f'<listOfLocalParameters><localParameter id="{local}" value="3"/></listOfLocalParameters></kineticLaw>'
    text = sbml(f"compartment c = 2; species A in c = 1; k = 1; other = 5; J: A => ; {local} * A; {addition}")
    (path := tmp_path / "model.xml").write_text(text.replace("</kineticLaw>", element))
    for _ in range(2):
        crnlang.save(crnlang.load(path), path)
        document = libsbml.readSBML(str(path))
        assert [
            one.getId() for one in document.getModel().getReaction("J").getKineticLaw().getListOfLocalParameters()
        ] == ids
        assert document.getModel().getNumParameters() == 3 - len(ids) + bool(addition) and errors(path) == []
    assert crnlang.simulate(crnlang.load(path), 1, 2, rtol=1e-9)["A"][-1] == pytest.approx(np.exp(-3 / 2))


@pytest.mark.parametrize("compact", [False, True])
def test_a_named_reaction_is_one_reaction_whose_rate_is_its_flux(compact, tmp_path):
    network = crnlang.loads("""
        compartment a = 2, b = 5; param k = 3; species X[i in 1..4] in a = i, Y in b = 1, PGI in a = 2
        for i in 1..3 { step[i]: X[i] <=> X[i + 1] [k / i, i] }
        PGI: 2 X[1] <=> Y by PGI [1, 2]; R1: Y -> by PGI; Y -> X[4]; reverse R1: -> Y [rate = X[2]]
        at 0.5 { k = 1 }""")
    crnlang.save(network, path := tmp_path / "model.xml", compact=compact)
    names = {"step_1": "step[1]", "step_2": "step[2]", "step_3": "step[3]", "PGI_2": "PGI", "R1": "R1"}
    assert {one[1]: one[2] for one in identities(path) if one[0] == "Reactions" and one[2]} == names and not errors(
        path
    )
    peer = roadrunner.RoadRunner(str(path))
    peer.integrator.relative_tolerance = 1e-10
    run, again = (crnlang.simulate(one, 1, 4, rtol=1e-10) for one in (network, crnlang.load(path)))
    for name, rates in zip(names.values(), np.array(peer.simulate(0, 1, 4, list(names))).T):
        for got in (rates, again[f"flux({name})"]):
            np.testing.assert_allclose(got, run[f"flux({name})"], 1e-6, 1e-8, err_msg=name)
    assert again["flux(step)"].shape == (4, 3)


def test_they_outlast_other_values_and_transforms(tmp_path):
    text = sbml(
        'species A = 1, B = 2, C = 3, D = 0; const species E = 2; J: A -> D; k * A * B * C * E - D; k = 1; A is "a"'
    )
    network = crnlang.loads(text, {"k": 2}).with_values({"A": 4})
    for changed in (network, crnlang.fold_constants(network), crnlang.make_bimolecular(network)):
        crnlang.save(changed, path := tmp_path / "model.xml")
        assert ("Species", "A", "a") in identities(path) and errors(path) == []
        x = np.random.default_rng(0).random(changed.n_species)
        x[changed.constant] = changed.x0[changed.constant]
        np.testing.assert_allclose(crnlang.rhs(crnlang.load(path))(0, x), crnlang.rhs(changed)(0, x), atol=1e-9)


def test_units_of_single_quantities_are_kept_and_none_are_invented(tmp_path):
    network = crnlang.load(DATA / "own-units.xml")
    crnlang.save(network, path := tmp_path / "model.xml")
    assert units(path) == units(DATA / "own-units.xml") and identities(path) == identities(DATA / "own-units.xml")
    assert '"mole"' not in path.read_text().replace('kind="mole" exponent="1" scale="-9"', "") and errors(path) == []
    assert network.units == {"time": "second"}


def test_the_units_line_has_the_unit_that_all_species_share():
    text = (
        (DATA / "own-units.xml").read_text().replace('"item"', '"nmol"').replace('spatialDimensions="2"', 'units="pl"')
    )
    assert crnlang.loads(text).units == {"time": "second", "amount": "nanomole", "volume": "picolitre"}


def test_a_compartment_with_no_dimensions_has_a_size_in_level_3():
    assert crnlang.simulate(crnlang.load(DATA / "point-compartment.xml"), 1).amount("A")[-1] == 12


@pytest.mark.parametrize("file", ["layout-in-level-2.xml", "bad-drawing.xml"])
def test_a_drawing_does_not_block_a_model(file):
    assert crnlang.simulate(crnlang.load(DATA / file), 1, rtol=1e-9)["A"][-1] == pytest.approx(np.exp(-1))


@pytest.mark.parametrize("package", ["comp", "distrib", "qual", "multi", "arrays", "spatial", "unheard"])
def test_a_package_that_is_declared_and_not_used_does_not_block_a_model(package):
    declared = f'xmlns:p="http://www.sbml.org/sbml/level3/version1/{package}/version1" p:required="true"'
    assert crnlang.loads(sbml(DECAY).replace("<sbml ", f"<sbml {declared} ")).n_reactions == 1


@pytest.mark.parametrize(
    "junk",
    ["<notes>loose é text/></notes>", "<annotation><a/><a/></annotation><annotation/>", "<notes/><!-- a comment -->"],
)
def test_notes_and_annotations_block_nothing_and_move_no_place(junk):
    text = sbml(DECAY).replace("<listOfSpecies>", f"<listOfSpecies>{junk}")
    assert crnlang.loads(text).x0.tolist() == [2, 0]
    with pytest.raises(crnlang.CrnError, match=r'is used twice\n +<parameter id="A"'):
        crnlang.loads(text.replace('<parameter id="k"', '<parameter id="A"'))

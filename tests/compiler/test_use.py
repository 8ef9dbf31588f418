"""`use` of models in other formats."""

import gzip

import libsbml
import pytest

import crnlang

SBML = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
<model id="m" substanceUnits="item">
<listOfCompartments><compartment id="c" size="2" constant="true"/></listOfCompartments>
<listOfSpecies>
<species id="s1" name="Drug" compartment="c" initialConcentration="3" hasOnlySubstanceUnits="false"
         boundaryCondition="false" constant="false"/>
</listOfSpecies>
<listOfParameters>
<parameter id="k" value="0.5" constant="true"/><parameter id="p" value="1" constant="true"/>
<parameter id="q" constant="true"/>
</listOfParameters>
<listOfInitialAssignments><initialAssignment symbol="q">
<math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>4</cn><ci>p</ci></apply></math>
</initialAssignment></listOfInitialAssignments>
<listOfReactions><reaction id="r" reversible="false">
<listOfReactants><speciesReference species="s1" stoichiometry="1" constant="true"/></listOfReactants>
<kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML">
<apply><times/><ci>c</ci><ci>k</ci><ci>q</ci><ci>s1</ci></apply>
</math></kineticLaw></reaction></listOfReactions>
</model></sbml>
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "model.xml").write_text(SBML)

    def load(text, **params):
        (tmp_path / "main.crn").write_text(text)
        return crnlang.load(tmp_path / "main.crn", params)

    return load


def slope(network):
    return crnlang.rhs(network)(0, network.x0).tolist()


def test_sbml_alone_packed_or_changed(load, tmp_path):
    (tmp_path / "model.xml.gz").write_bytes(gzip.compress(SBML.encode()))
    crnlang.save(crnlang.load(tmp_path / "model.xml"), tmp_path / "model.omex")
    for name in ("model.xml", "model.xml.gz", "model.omex"):
        assert slope(load(f'use "{name}"')) == [-6]
    assert slope(load('use "model.xml" with k = 1, s1 = 5')) == [-20]
    assert slope(load('use "model.xml" with s1 = 5', s1=7)) == [-14]
    assert slope(load('use "model.xml"').with_values({"s1": 1})) == [-2]


def test_what_is_added_is_exported_with_the_models_ids_and_units(load, tmp_path):
    name = crnlang.load(tmp_path / "model.xml").species[0]
    network = load(f'use "model.xml"; species waste; {name} -> waste; -> waste; at 1 {{ {name} = 9; k = 2 }}')
    crnlang.save(network, tmp_path / "out.xml")
    document = libsbml.readSBMLFromFile(str(tmp_path / "out.xml"))
    document.checkConsistency()
    assert document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0
    model = document.getModel()
    assert (model.getSubstanceUnits(), model.getSpecies("s1").getName()) == ("item", "Drug")
    assert (model.getNumReactions(), model.getNumEvents()) == (3, 1)


def test_an_initial_assignment_does_not_silently_follow_an_event(load):
    with pytest.raises(crnlang.CrnError, match=r"(?s)`q` only starts from this formula.*with q = NUMBER"):
        load('use "model.xml"; at 1 { p = 2 }')
    for value, follows in (("4", False), ("4 * p", True)):
        network = load(f'use "model.xml" with q = {value}; at 1 {{ p = 2 }}')
        assert network.changing_params[network.families["q"].offset] == follows


def test_errors(load, tmp_path):
    (tmp_path / "notes.txt").write_text("a private line")
    with pytest.raises(crnlang.CrnError, match=r"1:5: error: `notes\.txt` is not a `\.crn` file") as caught:
        load('use "notes.txt"')
    assert "private" not in str(caught.value)
    (tmp_path / "broken.xml").write_text(SBML.replace("<ci>k</ci>", "<ci>z</ci>"))
    with pytest.raises(crnlang.CrnError, match=r"broken\.xml:\d+"):
        load('use "broken.xml"')


def test_a_bundled_name_is_not_hidden_by_a_file_without_an_extension(load, tmp_path):
    (tmp_path / "polymer").write_text("A -> B")
    assert "P" in load('use "polymer"').families

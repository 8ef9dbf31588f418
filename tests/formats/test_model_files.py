"""Models in archives, in compressed files, in BioNetGen's format, and spread over several files."""

import bz2
import gzip
import lzma
import random
import zipfile

import antimony
import basico
import bngsim
import numpy as np
import pytest
from test_sbml_import import DECAY, sbml

import crnlang
from crnlang.formats import packed

NET = """# Created by BioNetGen 2.9.0
substanceUnits("Number");
begin parameters
    1 k       3  # Constant
    2 half    k/6  # ConstantExpression
    3 in      1e-1*2^2
    4 S1      4
end parameters
begin molecule types
    1 A(x)
end molecule types
begin functions
    1 _rateLaw1() if((total>2)&&(half<1),half*ln(total),exp(-in))
end functions
begin species
    1 A(x) 2
    2 @cell::$B() half
    3 A(x!1).A(x!1) 1
    4 E() S1
end species
begin reactions
    1 1,1 3 0.5*k #_R1
    2 0 1 half
    3 2,3 0 k
    4 4 1,4 _rateLaw1
    5 {}
end reactions
begin groups
    1 total 1,2*3
    2 nothing
end groups
"""
PLAIN_NET = NET.format("1 0 in")
FORMATS = "http://identifiers.org/combine.specifications"


def archive(path, files, formats=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        if formats:
            contents = (f'<content location="./{name}" format="{FORMATS}/{rest}/>' for name, rest in formats.items())
            zipped.writestr("manifest.xml", f"<omexManifest>{''.join(contents)}</omexManifest>")
        for name, text in files.items():
            zipped.writestr(name, text)
    return path


@pytest.mark.parametrize("suffix", [".xml.gz", ".xml.bz2", ".xml.xz", ".xml.zip", ".omex", ".OMEX"])
def test_every_command_opens_a_packed_model(suffix, cli, tmp_path):
    (plain := tmp_path / "decay.xml").write_text(text := sbml(DECAY))
    path, saved = tmp_path / f"decay{suffix}", "\ufeff" + text.replace("\n", "\r\n")
    if module := {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(path.suffix):
        path.write_bytes(module.compress(saved.encode()))
    else:
        formats = None if path.suffix == ".zip" else {"a/m.xml": 'sbml"', "notes.xml": 'omex-metadata"'}
        archive(path, {"a/m.xml": saved, "__MACOSX/a/._m.xml": "junk"}, formats)
    for command in (["simulate", "--until", 1, "--set", "k=2"], ["steady"], ["analyze", "--json"], ["info", "--json"]):
        got = cli(command[0], path, *command[1:])
        assert got.status == 0 and got.out == cli(command[0], plain, *command[1:]).out
    assert crnlang.load(path).name == "decay"


def test_our_own_archive_and_that_of_copasi_open(tmp_path):
    crnlang.save(network := crnlang.load("michaelis-menten"), tmp_path / "ours.omex")
    basico.load_model(str(tmp_path / "ours.omex")).exportCombineArchive(
        str(tmp_path / "theirs.omex"), True, True, False, True, True
    )
    for name in ("ours.omex", "theirs.omex"):
        run = crnlang.simulate(crnlang.load(tmp_path / name), 1)
        for species in network.species:
            np.testing.assert_allclose(run[species], crnlang.simulate(network, 1)[species], rtol=1e-5, atol=1e-9)


def test_of_several_models_the_archive_must_single_one_out(tmp_path):
    files = {"a.xml": sbml("x = 1"), "b.xml": sbml("x = 2"), "run.sedml": '<sedML><model source="b.xml"/></sedML>'}
    formats = {"a.xml": 'sbml.level-3"', "b.xml": 'sbml"'}
    with pytest.raises(crnlang.CrnError, match=r"several models: `a\.xml`, `b\.xml`"):
        crnlang.load(archive(tmp_path / "m.omex", files, formats))
    for more, value in (({"a.xml": 'sbml" master="true"'}, 1), ({"run.sedml": 'sed-ml" master="true"'}, 2)):
        assert crnlang.load(archive(tmp_path / "m.omex", files, formats | more)).param_values[0] == value


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.xml.gz", b"<sbml/>", "cannot unpack"),
        ("m.xml.gz", gzip.compress(b"A -> B\n" * 999)[:-9], "cannot unpack"),
        ("m.xml.bz2", b"<sbml/>", "cannot unpack"),
        ("m.xml.xz", b"<sbml/>" * 9, "cannot unpack"),
        ("m.omex", b"<sbml/>", "cannot unpack"),
        ("m.xml.gz", gzip.compress(b"\xff\xfe<"), "not UTF-8"),
        ("m.omex", {"m.cps": "<COPASI/>"}, "holds no SBML model"),
        ("m.omex", {"manifest.xml": "<a"}, "manifest.xml: error: this is not well-formed"),
        ("m.omex", {"manifest.xml": '<a><content location="m.xml" format="sbml"/></a>'}, "holds no `m.xml`"),
        ("m.zip", {"m.xml": "\n<sbml>"}, r"m\.zip/m\.xml:2:7: error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gets_a_message(name, content, message, tmp_path):
    archive(tmp_path / name, content) if isinstance(content, dict) else (tmp_path / name).write_bytes(content)
    with pytest.raises(crnlang.CrnError, match=message):
        crnlang.load(tmp_path / name)


def test_what_unpacks_past_the_limit_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(packed, "MAX_FILE_BYTES", 10_000)
    (tmp_path / "m.xml.gz").write_bytes(gzip.compress(b" " * 10_000) + gzip.compress(b" "))
    for path in (tmp_path / "m.xml.gz", archive(tmp_path / "m.omex", {"m.xml": " " * 10_001})):
        with pytest.raises(crnlang.CrnError, match=r"limit (is|of) 10,000"):
            crnlang.load(path)


@pytest.mark.parametrize(
    "reaction", ["1 0 in", "1 3 Sat k half", "1 3 Hill k half k", "1,4 3,4 MM k half", "1,4 3,4 2*Sat k half"]
)
def test_a_net_file_runs_as_in_bngsim(reaction, tmp_path):
    (path := tmp_path / "model.net").write_text(NET.format(reaction))
    expected = bngsim.Simulator(bngsim.Model.from_net(str(path))).run(t_span=(0, 2), n_points=5, rtol=1e-10, atol=1e-12)
    run = crnlang.simulate(crnlang.load(path), 2, 5, rtol=1e-10)
    np.testing.assert_allclose(run.states, expected.species, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(run["total"], run["A(x)"] + 2 * run["A(x!1).A(x!1)"])


@pytest.mark.parametrize("seed", range(10))
def test_a_net_file_is_the_network_that_its_text_says(seed, tmp_path):
    """Reactions of one kind are compiled once."""
    draw = random.Random(seed)

    def side(least):
        return ",".join(draw.choices("1234", k=draw.randint(least, 3))) or "0"

    rates = ["k", "0.5*k", "2*k", "half", "_rateLaw1", "0.1"]
    reactions = [f"{side(0)} {side(1)} {draw.choice(rates)}" for _ in range(200)]
    network = crnlang.loads(NET.format("\n6 ".join(reactions)))
    for name, one in {"short.crn": network.with_values({"k": 3}), "long.crn": crnlang.loads(network.text)}.items():
        crnlang.save(one, tmp_path / name)
    assert network.n_reactions == 204 and (tmp_path / "short.crn").read_text() == (tmp_path / "long.crn").read_text()


def test_a_net_file_converts_and_keeps_its_species_as_names(cli, tmp_path):
    (path := tmp_path / "model.net.gz").write_bytes(gzip.compress(PLAIN_NET.encode()))
    for name in ("model.crn", "model.xml"):
        assert cli("compile", path, "--set", "k=12", "-o", tmp_path / name).status == 0
        assert crnlang.load(tmp_path / name).x0.tolist() == [2, 2, 1, 4]
    assert 'id="S_3" name="A(x!1).A(x!1)"' in (tmp_path / "model.xml").read_text()
    assert crnlang.loads("begin -> end\nbegin @i 1").species == ["begin", "end"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1,1 3 0.5", "1,9 3 0.5", r"network:22:5: error: there is no species 9"),
        ("0.5*k", "0.5*kk", r"network:22:5: error: unknown name `kk`"),
        ("0.5*k", "k; S_1 -> 0", "`;` is not supported"),
        ("2 0 1 half", "2 0 half", "expected a number, reactants, products and a rate"),
        ("1 0 in", "1 0 MM k k", "`MM` with these arguments and reactants is not supported"),
        ("end groups", "", "no `end groups`"),
        ("begin species", "begin seed species", "generate_network"),
    ],
)
def test_a_faulty_net_file_gets_a_message(old, new, message):
    with pytest.raises(crnlang.CrnError, match=message):
        crnlang.loads(PLAIN_NET.replace(old, new))


def with_submodel(definition):
    """A file whose model holds one instance of `part`, which the definition gives."""
    model = '<comp:listOfSubmodels><comp:submodel comp:id="sub" comp:modelRef="part"/></comp:listOfSubmodels>'
    if not definition.startswith("<"):
        definition = (
            "<comp:listOfExternalModelDefinitions>"
            f'<comp:externalModelDefinition comp:id="part" comp:source="{definition}"/>'
            "</comp:listOfExternalModelDefinitions>"
        )
    return (
        '<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2" comp:required="true"\n'
        ' xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1">\n'
        f'<model id="whole">{model}</model>\n{definition}</sbml>'
    )


def test_submodels_are_made_flat():
    flat = sbml(f"model part(A); {DECAY}; end; model whole; species X = 3; one: part(X); two: part(X); end")
    nested = crnlang.loads(antimony.getCompSBMLString("whole"))
    assert sorted(nested.species) == ["X", "one__B", "two__B"]
    run, expected = crnlang.simulate(nested, 1), crnlang.simulate(crnlang.loads(flat), 1)
    for name in nested.species:
        np.testing.assert_allclose(run[name], expected[name.replace("__", "_")], rtol=1e-5)


def test_a_submodel_may_come_from_the_same_folder_or_archive(tmp_path, monkeypatch):
    files = {
        "whole.xml": with_submodel("parts/middle.xml"),
        "parts/middle.xml": with_submodel("decay.xml"),
        "parts/decay.xml": sbml(DECAY),
    }
    (tmp_path / "my models" / "parts").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "my models" / name).write_text(text)
    (tmp_path / "decay.xml").write_text(sbml("x = 1"))
    monkeypatch.chdir(tmp_path)
    archive("m.omex", files, {"whole.xml": 'sbml" master="true"', "parts/decay.xml": 'sbml"'})
    for path in ("my models/whole.xml", "m.omex"):
        assert crnlang.load(path).species == ["sub__sub__A", "sub__sub__B"]
    with pytest.raises(crnlang.CrnError, match="load the model from its file"):
        crnlang.loads(files["whole.xml"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("https://models.invalid/decay.xml", "only one from the model's own folder"),
        ("../decay.xml", "only one from the model's own folder"),
        ("{}/decay.xml", "only one from the model's own folder"),
        ("file://{}/decay.xml", "only one from the model's own folder"),
        ("missing.xml", r"whole\.xml:4:\d+: error: `missing\.xml`: cannot read"),
        ("whole.xml", "contains itself"),
    ],
)
def test_a_submodel_from_anywhere_else_is_refused(source, message, tmp_path):
    (tmp_path / "decay.xml").write_text(sbml(DECAY))
    (tmp_path / "own").mkdir()
    (path := tmp_path / "own" / "whole.xml").write_text(with_submodel(source.format(tmp_path)))
    with pytest.raises(crnlang.CrnError, match=message):
        crnlang.load(path)


def test_submodels_that_double_at_each_level_are_refused_at_once():
    def definition(level):
        inner = "".join(f'<comp:submodel comp:id="{id}" comp:modelRef="part{level + 1}"/>' for id in "ab")
        held = f"<comp:listOfSubmodels>{inner}</comp:listOfSubmodels>" if level < 40 else ""
        return f'<comp:modelDefinition id="part{level or ""}">{held}</comp:modelDefinition>'

    definitions = f"<comp:listOfModelDefinitions>{''.join(map(definition, range(41)))}</comp:listOfModelDefinitions>"
    with pytest.raises(crnlang.CrnError, match="too many submodels"):
        crnlang.loads(with_submodel(definitions))

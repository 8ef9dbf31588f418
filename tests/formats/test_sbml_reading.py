"""The quick way through an SBML file. libsbml is the oracle for what is valid, and lark for the `.crn` text."""

import gzip
import pickle
import re
import subprocess
import sys

import antimony
import libsbml
import numpy as np
import pytest
from test_sbml_import import DECAY, MODELS, level_2, sbml

import crnlang
from crnlang.diagnostics import Source
from crnlang.formats.sbml_import import translate
from crnlang.formats.sbml_import.document import Document
from crnlang.syntax import tree
from crnlang.syntax.parser import parse

EVENTS = f"{DECAY}; E: at 2 after A < 1, priority = 2, t0 = false: A = 3, k = -B; at time >= 4: B = 0"
PRIVATE = """
module stage(x) { species y = 1, z[{a, b}] = 2; param k = 3; let w = y + x; x -> y [k]; z[a] -> z[b] }
species A = 1
for n in 1..2 { s[n]: stage(A) }
lone: stage(A)
"""


def without_offsets(statements):
    for node in tree.walk(statements):
        node.start = node.end = 0
    return statements


def own_sbml(text, tmp_path):
    crnlang.save(crnlang.loads(text), tmp_path / "own.xml")
    return (tmp_path / "own.xml").read_text()


def test_the_printed_text_parses_to_the_tree_that_was_compiled(tmp_path):
    texts = [
        *map(sbml, [*MODELS.values(), EVENTS]),
        own_sbml(PRIVATE, tmp_path),
        own_sbml('use "baum-welch"', tmp_path),
    ]
    for text in texts:
        translation = translate(Source("model", text))
        parsed, built = parse(Source("text", translation.text)), [line.statement for line in translation.lines]
        assert without_offsets(parsed) == without_offsets(list(filter(None, built)))


def test_private_names_come_back_from_our_own_sbml(tmp_path):
    network, again = crnlang.loads(PRIVATE), crnlang.loads(own_sbml(PRIVATE, tmp_path))
    expected = crnlang.simulate(network, 1, rtol=1e-10)
    for one in (again, crnlang.loads(again.text)):
        run = crnlang.simulate(one, 1, rtol=1e-10)
        assert one.species == network.species
        for name in ("s.y", "s[2].z", "s[1].z[b]", "s[2].w", "lone.y", "lone.z"):
            np.testing.assert_allclose(run[name], expected[name], rtol=1e-7)
    assert again.with_values({"s_1_y": 7}).x0[again.species.index("s[1].y")] == 7


@pytest.mark.parametrize("level", [str, level_2])
def test_a_missing_or_unknown_part_is_refused_where_libsbml_refuses_it(level):
    text = level(sbml(f"function f(x) x end; {DECAY}; y := f(A); at A < 1: A = 3"))
    assert Document(Source("model", text)).validated is None
    changes = [(match.span(), "") for match in re.finditer(r' \w+="[^"]*"', text[text.index("<model") :])]
    changes = [((start + text.index("<model"), end + text.index("<model")), new) for (start, end), new in changes]
    for tag in re.finditer(r"<(?!math|apply|times|ci|cn|lt|lambda|bvar)(\w+)", text):
        changes += [((tag.end(), tag.end()), ' colour="red"'), ((tag.start(), tag.start()), "<surprise/>")]
    refused = 0
    for (start, end), new in changes:
        changed = text[:start] + new + text[end:]
        if libsbml.readSBMLFromString(changed).getNumErrors(libsbml.LIBSBML_SEV_ERROR):
            refused += 1
            with pytest.raises(crnlang.CrnError):
                crnlang.loads(changed)
    assert refused > 30


@pytest.mark.parametrize(
    "extra",
    [
        "<!-- <notes> --> {} <!-- </notes> -->",
        "<annotation/> {} <annotation>é</annotation>",
        "<annotation><annotation>é</annotation></annotation> {}",
        "<annotation><![CDATA[ </annotation> ]]></annotation> {}",
        "<notes><p>é</p></notes><?note <notes> ?> {} <?note </notes> ?>",
    ],
)
def test_skipping_notes_loses_no_element_and_no_place(extra):
    text = re.sub("(?s)<listOfSpecies>.*</listOfSpecies>", lambda match: extra.format(match[0]), sbml(DECAY))
    assert crnlang.loads(text).species == ["A", "B"]
    with pytest.raises(crnlang.CrnError, match="`k` has no value") as caught:
        crnlang.loads(text := text.replace(' value="0.5"', ""))
    assert text[caught.value.diagnostics[0].place.start :].startswith('<parameter id="k"')


def test_an_annotation_that_is_not_closed_is_refused():
    text = sbml(DECAY).replace("<listOfSpecies>", "<annotation><listOfSpecies>")
    with pytest.raises(crnlang.CrnError, match="not well-formed"):
        crnlang.loads(text.replace("<listOfReactions>", "<annotation></annotation><listOfReactions>"))


def test_submodels_keep_every_digit():
    sbml("model part; a = 0.25; b = 1.5 * a; c = 2.5 * a; end; model whole; one: part(); end")
    text = antimony.getCompSBMLString("whole").replace("0.25", "0.12345678901234566")
    network = crnlang.loads(
        text.replace("> 1.5 <", "> -1.2345678901234567e-30 <").replace("> 2.5 <", "> 2.0000000000000004 <")
    )
    a = 0.12345678901234566
    assert network.param_values.tolist() == [a, -1.2345678901234567e-30 * a, 2.0000000000000004 * a]


def test_a_later_error_shows_the_statement_also_in_another_process():
    network = pickle.loads(pickle.dumps(crnlang.loads(sbml(DECAY))))
    with pytest.raises(crnlang.CrnError, match=r"\(as .crn\):\d+:1: error: the rate constant is -1.*\n  J: A -> B"):
        network.with_values({"k": -1})


def test_an_ordinary_file_does_not_load_libsbml(tmp_path):
    (path := tmp_path / "model.xml").write_text(sbml(EVENTS))
    code = "import crnlang, sys; crnlang.load(sys.argv[1]); print('libsbml' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "False\n"


def test_a_gzip_file_that_says_it_is_too_large_is_not_unpacked(tmp_path):
    (path := tmp_path / "m.xml.gz").write_bytes(gzip.compress(bytes(2**21), 0)[:-4] + (2 * 10**9).to_bytes(4, "little"))
    with pytest.raises(crnlang.CrnError, match="unpacks to 2,000,000,000 bytes"):
        crnlang.load(path)

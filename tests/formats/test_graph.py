from xml.etree import ElementTree

import pytest
from pygraphviz import AGraph

import crnlang
from crnlang.formats.dot_writer import dot


def edges(network, level=None):
    """As Graphviz reads them: both ends' labels, the style and the edge's label."""
    graph = AGraph(string="".join(dot(network, level)))
    names = {node: node.attr["label"].partition("\\n")[0] if node.attr["label"] != "\\N" else "" for node in graph}
    return sorted(
        (names[edge[0]] or edge[0], names[edge[1]] or edge[1], edge.attr["style"] or "", edge.attr["label"] or "")
        for edge in graph.edges()
    )


def test_species_and_reactions():
    text = "species x[1..2], E, I\nlet brake = 1 + I\nfor i in 1..2 { x[1] + x[i] -> by E }\n-> E [rate = 1 / brake]"
    assert edges(crnlang.loads(text)) == [
        ("E", "r0", "dashed", ""),
        ("E", "r1", "dashed", ""),
        ("I", "r2", "dotted", ""),
        ("r2", "E", "", ""),
        ("x[1]", "r0", "", "2"),
        ("x[1]", "r1", "", ""),
        ("x[2]", "r1", "", ""),
    ]


def test_a_rate_reads_only_its_own_addends():
    text = "species x[1..3], y[1..2]\nlet s[i in 1..2] = sum(x[j] for j in i..i+1)\n"
    text += "for i in 1..2 { -> y[i] [rate = s[i]] }"
    read = [edge[:2] for edge in edges(crnlang.loads(text)) if edge[2] == "dotted"]
    assert read == [("x[1]", "r0"), ("x[2]", "r0"), ("x[2]", "r1"), ("x[3]", "r1")]


def test_a_large_network_is_drawn_by_family():
    found = edges(crnlang.load("baum-welch", {"L": 1000, "data": "v1"}))
    assert [edge[0] for edge in found if edge[1:3] == ("xi", "dashed")] == ["E", "alpha", "beta", "psi", "theta"]
    assert ("forward", "alpha", "", "") in found


def test_numbered_species_of_a_flat_network_merge():
    network = crnlang.loads("\n".join(f"S{n} -> S{n + 1} by E" for n in range(100)))
    assert edges(network) == [("100 reactions", "S#", "", ""), ("E", "100 reactions", "dashed", "")]


def test_names_stay_text_in_svg(cli, tmp_path):
    names = ['a"b', "<b>&amp;", "c\\", "\\N", "node", "α"]
    (tmp_path / 'x"&.crn').write_text(" + ".join(f"`{name}`" for name in names) + " ->", encoding="utf-8")
    assert cli("graph", tmp_path / 'x"&.crn', "-o", tmp_path / "x.svg").status == 0
    texts = ElementTree.parse(tmp_path / "x.svg").iter("{http://www.w3.org/2000/svg}text")
    assert sorted(text.text for text in texts) == sorted(names)


@pytest.mark.parametrize(("name", "message"), [("x.svg", "too many to lay out"), ("x.png", "end it in .dot or .svg")])
def test_refusals_write_nothing(cli, tmp_path, name, message):
    status, _, err = cli("graph", "polymer", "--set", "N=1000", "--level", "species", "-o", tmp_path / name)
    assert (status, message in err, list(tmp_path.iterdir())) == (1, True, [])

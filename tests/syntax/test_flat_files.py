"""Long files are parsed by shapes and in columns. The oracle is lark, token by token."""

import random
import re

import pytest

import crnlang
from crnlang.compiler.driver import compile_tree
from crnlang.diagnostics import Source
from crnlang.syntax import flat, parser, tree
from crnlang.syntax.shapes import Shapes

WORDS = "A b2 E1 é x' `a b` `in` i c d dt at by sum in as amount when reverse 0 00 2 0.5 1. .5 1e3 2E-1 2A 1..3 s.X"
LINES = [
    "? + ? ? -> ? by ? [?]",
    "?: ? <=> ? [kf = ? * ?, kr = -?] # ?",
    "? -> ?[?]",
    "? ->(?) ?",
    "? @? ?",
    "species ?[?].? in ? ? ? = ?",
    "?/? ? = f(?, ?)^? - ?",
    'param ? = "? # ?" if ? < ? <= ? else ?; ? ? { ? = ? }',
]


@pytest.mark.parametrize("line", LINES)
def test_a_copied_tree_is_the_one_that_lark_makes(line):
    draw, shapes, words = random.Random(line), Shapes(), re.findall(r"`.*?`|\S+", WORDS)
    plain = [["A", "k1", "yy"], ["2", "30", "1.5"]]
    for _ in range(30):
        choices = [draw.choice([plain[0]] * 4 + [plain[1], words]) for _ in range(line.count("?"))]
        for _ in range(8):
            text = line.replace("{", "{{").replace("}", "}}").replace("?", "{}").format(*map(draw.choice, choices))
            assert shapes.parse(text, 7) == parser.parse_alone(" " * 7 + text), text


def flat_file(seed):
    draw = random.Random(seed)
    is_declared = seed % 2
    species = ["A", "B", "C1", "at", *(["x[1]", "x[2]", "y[red, 3]", "Far"] * is_declared)]
    lines = ["param k = 2, q = 3", "let r = 2 * k", "function f(u) = u / (1 + u)"]
    if is_declared:
        lines += ["compartment v = 2", "species A, B,", "  C1, at", "species x[1..2], y[{red}, 3..4], Far in v = 1"]
    lines += [f"param p{n} = {draw.choice(['1.5', '2e-3', 'k', '0'])}  # {n}" for n in range(120)]
    lines.append("let total = " + " + ".join(draw.choice(["A", "2 * B", "0.5*k*C1"]) for _ in range(110)))

    def side(least):
        terms = [draw.choice(["", "", "2 ", "3", "0.5 "]) + draw.choice(species) for _ in range(draw.randint(least, 3))]
        return draw.choice([" + ", "+"]).join(terms) or draw.choice(["", "0", "∅"])

    def reaction(n):
        k, q = (draw.choice(["k", "r", "1", f"{n}.5", "2 * k", f"p{n % 120}", "1 / 3"]) for _ in "kq")
        arrow, rates = draw.choice(
            [("->", f"[{k}]"), ("->", f"[k = {k}]"), ("->", f"[rate = f(A) * {k}]"), ("<=>", f"[kr = {k}, kf = {q}]")]
        )
        label = draw.choice(["", "", f"R{n}: ", f"S[{n}]: ", f"reverse T{n}: "]) if seed % 3 else ""
        by = draw.choice(["", "", f" by {side(1)}"])
        return f"{' ' * (n % 3)}{label}{side(0)} {arrow} {side(1)}{by} {rates}{draw.choice(['', ' # a <=> b: [c]'])}"

    lines += [*map(reaction, range(110)), "subnetwork part {", *map(reaction, range(110, 220)), "}"]
    return "\n".join([*lines, "for n in 1..2 {", "A -> 0 [n]", "}", "A @initial 4", "B -> A"])


def outcome(parse, text, path):
    source = Source("flat", text)
    try:
        network = compile_tree(source, parse(source), {})
    except crnlang.CrnError as error:
        return error.diagnostics[0].message, source.position(error.diagnostics[0].place.start)[0]
    crnlang.save(network, path)
    return path.read_text(), network.species, network.subnetwork_sizes(), list(map(str, network.warnings))


@pytest.mark.parametrize("seed", range(4))
def test_a_long_file_gives_the_same_network(seed, tmp_path):
    text = flat_file(seed)
    assert sum(isinstance(node, tree.Reactions) for node in tree.statements_in(flat.parse(Source("", text)))) == 2
    expected = outcome(parser.parse, text, tmp_path / "flat.crn")
    assert len(expected) == 4 and outcome(flat.parse, text, tmp_path / "flat.crn") == expected


@pytest.mark.parametrize(
    "line",
    [
        *("A -> B[5]", "A + 0 -> B", "A -> B by 0", "A -> B by ", "A + -> B", "0 -> 0", "A ->(3) B", "A -> B -> A"),
        *("A -> nobody", "A -> k", "A -> B [A]", "A -> B [-1]", "A <=> B [1]", "A -> B [1] [2]", "A -> B [1],"),
        *("R: A -> B\nR: B -> A", ": A -> B", "A => B", "A by B -> A", "A -> x[3]", "(k) A -> B", "A -> sum(x)"),
        *("param z = (1 +\nA -> B", "}", "A -> B\t[2]", "A -> B [k = 1 if k<=>2 else 0]", "when A -> B"),
        *("`A` -> `B`", "`a+b` -> B", "A -> `x -> y`", "A -> `a #` [1]", "A -> B by A by B", "A -> \2 B", "A [1] -> B"),
        *(
            "A -> B: A",
            "A -> B [k] by A",
            "A => B -> A",
            "A <=> B -> A",
            "A -> B <=> A",
            "A ->by B",
            "A -> `by`",
            "A -> by",
        ),
    ],
)
def test_an_odd_line_among_many_is_read_or_refused_as_in_a_short_file(line, tmp_path, monkeypatch):
    monkeypatch.setattr(flat, "LONG_FILE", 1)
    monkeypatch.setattr(flat, "LONG_RUN", 3)
    for head in ("", "species A, B, x[1..2]"):
        text = f"{head}\nparam k = 1\nA -> B [k]\n2 B -> [2]\n{line}\nB -> A\nA -> 0\n"
        assert outcome(flat.parse, text, tmp_path / "a.crn") == outcome(parser.parse, text, tmp_path / "a.crn")


def test_names_that_look_like_python_stay_names():
    """Lines of one shape are copied by generated code, which their words must never become part of."""
    names = [f"{n}); raise SystemExit(1 / 0) or (x" for n in range(400)]
    network = crnlang.loads("\n".join(f"species `{name}` = {n + 1}" for n, name in enumerate(names)))
    assert network.species == names and network.x0.tolist() == list(range(1, 401))

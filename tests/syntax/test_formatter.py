import os
import random
import re
import subprocess
import sys

import pytest
from programs import generate

import crnlang
from crnlang.compiler.sources import bundled_networks
from crnlang.diagnostics import Source
from crnlang.syntax.formatter import format_source

pytestmark = pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")


def formatted(text):
    return format_source(Source("test", text))


def comments(text):
    return [found.rstrip() for found in re.findall(r'"(?:[^"\\\n]|\\.)*"|`[^`\n]*`|(#.*)', text) if found]


def code_lines(text):
    return [line for line in re.sub(r"[^\S\n]", "", text).split("\n") if line]


def flat_text(text, folder):
    crnlang.save(crnlang.loads(text), folder / "flat.crn")
    return (folder / "flat.crn").read_text(encoding="utf-8")


def assert_faithful(text, folder):
    result = formatted(text)
    assert comments(result) == comments(text)
    assert code_lines(result) == code_lines(text)
    assert flat_text(result, folder) == flat_text(text, folder)
    assert formatted(result) == result


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A+2 B->C[1]  [k=0.5]", "A + 2B -> C[1] [k = 0.5]"),
        ("A<=>B ;B->;->A   by C", "A <=> B; B ->; -> A by C"),
        ("2E1+1.5A+(n+1)B->0", "2 E1 + 1.5 A + (n + 1) B -> 0"),
        ("A@ initial 10;B@c(1+2)", "A @initial 10; B @c (1 + 2)"),
        ("param a=-b ^ -2*( c- -1 ),w=[ [1,2] ,[+3,4]]", "param a = -b^-2 * (c - -1), w = [[1, 2], [+3, 4]]"),
        ("set S={ n  for n in 1 .. N-1 if not(n==2) }", "set S = {n for n in 1..N - 1 if not (n == 2)}"),
        ("set S = 1. .. 2", "set S = 1. ..2"),
        ("let y=max (a,b)", "let y = max(a, b)"),
        ("species A in cell as   amount=1;d/dt  V=-V", "species A in cell as amount = 1; d/dt V = -V"),
        ("for c in{a,b}{A->B}", "for c in {a, b} { A -> B }"),
        ("if a{\n\n\tif b{}\n\n}else{\nA->B\n#why\n   }", "if a {\n  if b {}\n} else {\n  A -> B\n  #why\n}"),
        ("\n\nA -> B\n\n\n\nB -> C  \n\n", "A -> B\n\nB -> C"),
        ("param a=1,\nb=2\nA -> B", "param a = 1,\n      b = 2\nA -> B"),
        ("param w=[[1,2],\n[3,4]]", "param w = [[1, 2],\n           [3, 4]]"),
        ("param w=[ # rows\n[1,2],\n      ]", "param w = [  # rows\n  [1, 2],\n]"),
        ("A->B #one\nAA->BB # two\n       # more\n# next", "A -> B    #one\nAA -> BB  # two\n          # more\n# next"),
        ('`a  #b`->X["c  #d"]', '`a  #b` -> X["c  #d"]'),
    ],
)
def test_layout(text, expected):
    assert formatted(text) == expected + "\n"
    assert formatted(expected) == expected + "\n"


def test_files_without_statements():
    assert formatted("") == formatted(" \n\n") == ""
    assert formatted("   # only this") == "# only this\n"


@pytest.mark.parametrize("name", bundled_networks())
def test_bundled_networks_keep_their_meaning(name, tmp_path, monkeypatch):
    monkeypatch.chdir(bundled_networks()[name].parent)  # for its tables
    assert_faithful(bundled_networks()[name].read_text(encoding="utf-8"), tmp_path)


def test_the_corpus_keeps_its_meaning(corpus, tmp_path):
    files = sorted((corpus / "crn").rglob("*.crn"))
    assert len(files) == 80
    for file in files:
        assert_faithful(file.read_text(encoding="utf-8"), tmp_path)


@pytest.mark.parametrize("seed", range(60))
def test_generated_programs_keep_their_meaning(seed, tmp_path):
    # Any comma may be followed by a line break, and so by a comment.
    pick = random.Random(seed).choice
    text = re.sub(", ", lambda _: pick([", "] * 4 + [",", " ,\n", ", # why\n\n\t # not\n"]), generate(seed).text)
    assert_faithful(text, tmp_path)


def test_the_command_rewrites_files_and_check_does_not(cli, tmp_path):
    (tmp_path / "deep").mkdir()
    untidy, tidy = tmp_path / "deep" / "untidy.crn", tmp_path / "tidy.crn"
    untidy.write_bytes(b"\xef\xbb\xbfA->B\r\n")
    tidy.write_text("A -> B\n")
    assert cli("fmt", "--check", tmp_path) == (1, "", f"would format {untidy}\n")
    assert untidy.read_bytes() == b"\xef\xbb\xbfA->B\r\n"
    assert cli("fmt", tmp_path) == (0, "", f"formatted {untidy}\n")
    assert untidy.read_bytes() == b"A -> B\n"
    assert cli("fmt", "--check", tidy, untidy) == (0, "", "")


def test_a_broken_file_is_left_alone_and_the_others_are_formatted(cli, tmp_path):
    broken, other = tmp_path / "a.crn", tmp_path / "b.crn"
    broken.write_text("A->B\nA->B C\n")
    other.write_text("A->B")
    status, _, err = cli("fmt", broken, tmp_path / "missing.crn", other)
    assert status == 1
    assert f"{broken}:2:6: error" in err and "missing.crn: error" in err
    assert (broken.read_text(), other.read_text()) == ("A->B\nA->B C\n", "A -> B\n")


def test_standard_input_goes_to_standard_output():
    command, windows = [sys.executable, "-m", "crnlang", "fmt", "-"], os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, input="α->∅\r\n".encode(), capture_output=True, env=windows)
    assert (result.returncode, result.stdout.decode()) == (0, "α -> ∅\n")

"""Damaged files give a result or an error that says where. CRNLANG_SEEDS=3000 runs more of them."""

import json
import os
import random
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from programs import generate

from crnlang import dwell
from crnlang.compiler.sources import bundled_networks
from crnlang.diagnostics import Source
from crnlang.lsp import queries
from crnlang.lsp.analysis import analyze

PATIENCE = 120  # seconds of CPU, with room to compile the kernels

ANYWHERE = [
    "0",
    "-1",
    "0.5",
    "1e30",
    "1e999",
    "nan",
    ",",
    ";",
    '"',
    "#",
    "\n",
    "\t",
    " ",
    "\0",
    "é",
    "\ufeff",
    "\udcff",
]
IN_CRN = [*"()[]{}+-*/^=`@∅", "..", "->", "<=>", "by", "if", "else", "for", "in", "not", "time", "sum", "{}", "[]"]
IN_CRN += ["set", "param", "species", "let", "constant", "(1, 2)", '""', "1..0", "(0 / 0)", "inf", "len", "log(0)"]
IN_CRN += ["at", "every", "when", ":"]
IN_JSON = [*"[]{}:", "null", "true", "NaN", "Infinity", "[]", "{}", '""', '"x"', "[[]]", "2", "9" * 30]
IN_DATA = [">", "|", ".", "NA", "1,5", "inf", "1e300", "1e-320", "text", "\n\n", '""', "²"]
TOKEN = re.compile(r'"[^"\n]*"|[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?|\w+|->|<=>|\.\.|[^ ]')

EVERY_STATEMENT = """\
use "oscillator" with N = 2
units time = second, amount = mole
compartment cell = 2
set Colour = {red, green}, Pair = {(1, red), (2, green)}
param w = [1, 2], c[Colour] = [0.5, 1], best = last(Colour), data[1..2] = [red, green]
function hill(x, n) = x^n / (1 + x^n)
species A in cell = 1, B[(i, j) in Pair] in cell as amount = w[i]
variable V = -1
alias a = A
let total = sum(B[i, j] for (i, j) in Pair if j != best) + sum(X)
d/dt V = hill(a, 2) - V if time < 1 else 0
for (i, j) in Pair { if data[i] == j { subnetwork s[i] { (i) A <=> B[i, j] [c[j], 1] } } else { A -> } }
param dose = 1, twice = [2 * dose]
let change = derivative(A)
for i in 1..2 { up[i]: at i every 3 until 9 [delay = 1] { A = A + twice[1] } }
when change < 0 [persistent = false] { dose = 2; cell = 1; for (i, j) in Pair { B[i, j] = 0 } }
"""
MODEL = {
    "hidden": ["fair", "loaded"],
    "symbols": ["A", "C"],
    "pi": [0.5, 0.5],
    "theta": [[0.9, 0.1], [0.2, 0.8]],
    "psi": [[0.5, 0.5], [0.1, 0.9]],
}
SEQUENCES = ["A C C A C\nC A A\n", "ACCAC\nCAACCA\n", "symbol\nA\nC\nC\nA\n", ">one\nACCA\nCA\n>two\nCAAC\n", "A,C,C\n"]
SIGNAL = (np.repeat([0, 1, 0, 1, 0], [9, 7, 11, 8, 5]) + np.random.default_rng(0).normal(0, 0.1, 40)).round(3)
SIGNALS = [
    ("".join(f"{value}\n" for value in SIGNAL), []),
    ("time,current\n" + "".join(f"{n / 10},{value}\n" for n, value in enumerate(SIGNAL)), ["--column", "current"]),
    ("".join(f"{n};{value}\n".replace(".", ",") for n, value in enumerate(SIGNAL)), ["--column", "2"]),
]


def seeds(quick):
    return pytest.mark.parametrize("seed", range(int(os.environ.get("CRNLANG_SEEDS", quick))))


def mutated(text, seed, vocabulary):
    """One to three slips. Many swap like for like, so that the damage gets past the parser."""
    pick = random.Random(seed).choice
    for _ in range(pick([1, 1, 2, 3])):
        tokens = list(TOKEN.finditer(text))
        if not tokens:
            break
        token = pick(tokens)
        start, end = token.span()
        alike = [one[0] for one in tokens if _kind(one[0]) == _kind(token[0])]
        line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", start) + 1 or len(text)
        word = pick(ANYWHERE + vocabulary)
        start, end, new = pick(
            [
                *[(start, end, pick(alike)), (start, end, word)] * 3,
                *[(start, end, pick(ANYWHERE[:5]))] * 8 * token[0][0].isdigit(),
                (start, end, ""),
                (start, start, f"{word} "),
                (line_start, line_end, ""),
                (line_start, line_start, text[line_start:line_end]),
                (start, len(text), ""),
            ]
        )
        text = text[:start] + new + text[end:]
    return text


def _kind(token):
    return token[0].isdigit(), token[0].isalpha()


def write(path, text):
    Path(path).write_bytes(text.encode("utf-8", "surrogateescape"))


@pytest.fixture
def attempt(cli, tmp_path, monkeypatch):
    """Runs a command and says whether it succeeded. If not, its first error must match `place`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, place=""):
        status, _, err = cli(*arguments)
        assert "encountered in" not in err, "a warning of NumPy's reached the user"
        assert status == 0 or (status == 1 and re.search(rf"^{place}.*error: ", err, re.MULTILINE)), err
        return status == 0

    previous = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("this hangs"))
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    yield run
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, previous)


@seeds(250)
def test_networks(seed, attempt):
    bundled = [path.read_text(encoding="utf-8") for path in bundled_networks().values()]
    original = [generate(seed).text, EVERY_STATEMENT, bundled[seed // 3 % len(bundled)]][seed % 3]
    text = mutated(re.sub(r"(?m)(^| )#.*", "", original), seed, IN_CRN)
    write("net.crn", text)
    place = r"net\.crn(?=: error: line \d)" if "\udcff" in text else r".+\.crn:\d+:\d+: "
    if attempt("check", "net.crn", place=place):
        assert attempt("fmt", "net.crn")
        attempt("compile", "net.crn", "-o", "out" + [".xml", ".crn", ".xml", ".crn", ".txt", ".py", ".tex"][seed % 7])
        attempt("simulate", "net.crn", "--until", "0.01", "--points", "2")

    analysis = analyze(Source("net.crn", text))
    for offset in random.Random(seed).choices(range(len(text) + 1), k=10):
        assert queries.hover(analysis, offset) != ""
        span = queries.definition(analysis, offset)
        assert span is None or 0 <= span.start <= span.end <= len(span.source.text)


@seeds(100)
def test_sequences(seed, attempt):
    write("data.txt", mutated(SEQUENCES[seed % len(SEQUENCES)], seed, IN_DATA))
    write("model.json", json.dumps(MODEL))
    attempt("bw", "decode", "data.txt", "--model", "model.json", place=r"data\.txt")
    attempt("bw", "info", "data.txt", "--hidden", "2", place=r"data\.txt")


@seeds(100)
def test_models(seed, attempt):
    write("model.json", mutated(json.dumps(MODEL, indent=1), seed, IN_JSON))
    if attempt("bw", "sample", "--model", "model.json", "--length", "6", "-o", "data.txt", place=r"model\.json"):
        assert attempt("bw", "learn", "data.txt", "--start", "model.json", "--until", "1", "--format", "rows")


@pytest.fixture(scope="module")
def profile():
    return dwell.fit(SIGNAL, 2, chain=1).to_json()


@seeds(60)
def test_signals(seed, attempt, profile):
    text, options = SIGNALS[seed % len(SIGNALS)]
    write("signal.csv", mutated(text, seed, IN_DATA))
    write("profile.json", profile)
    attempt("dwell", "decode", "signal.csv", "--profile", "profile.json", *options, place=r"signal\.csv")
    attempt("dwell", "fit", "signal.csv", "--levels", "2", "--chain", "1", *options)


@seeds(100)
def test_profiles(seed, attempt, profile):
    write("profile.json", mutated(profile, seed, IN_JSON))
    if attempt("dwell", "sample", "--profile", "profile.json", "--length", "20", "-o", "s.csv", place=r"profile\.json"):
        attempt("dwell", "decode", "s.csv", "--column", "value", "--profile", "profile.json")


def test_the_original_of_every_statement_is_valid(attempt):
    write("net.crn", EVERY_STATEMENT)
    assert attempt("simulate", "net.crn", "--until", "1")

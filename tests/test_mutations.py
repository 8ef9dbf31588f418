"""Damaged files give a result or an error that says where. CRNLANG_SEEDS=3000 runs more of them."""

import bz2
import gzip
import json
import lzma
import os
import random
import re
import signal
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from programs import generate
from pyabf.abfWriter import writeABF1

import crnlang
from crnlang import dwell, hmm
from crnlang.compiler.sources import bundled_networks
from crnlang.diagnostics import Source
from crnlang.lsp import queries
from crnlang.lsp.analysis import analyze
from networks import DATA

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
IN_XML = [*"<>/=&", '""', '"x"', '"0"', '"-1"', '"1e999"', '"NaN"', '"true"', "<ci>", "<ci>x</ci>", "<apply/>", "<cn/>"]
IN_XML += ["<plus/>", "<not/>", "<piecewise/>", "<lambda/>", "<!--", "&amp;", "time"]
IN_NET = [*"()*/^$@", "begin", "end", "if", "Sat", "MM", "Hill", "99", "1,1,1", "time()", "S1"]
IN_PETAB = [*":-[]{}()*/", "inf", "null", "true", "log10", "x", "A", "k", "\t\t", "1;2", "model.xml"]
TOKEN = re.compile(r'"[^"\n]*"|[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?|\w+|->|<=>|\.\.|[^ ]')
XML_PARTS = {
    "value": r'((?<==")[^"]*|(?<=>)[^<\s]+)',
    "attribute": r'( \w+="[^"]*")',
    "empty element": r"(<[^<>]*/>)",
    "element": r"(?s)(?=(<(\w+)[ >](?:(?!<\2[ >]).)*?</\2>))",
}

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

NET = """\
begin parameters
    1 k 3  # Constant
    2 half k/6
end parameters
begin functions
    1 law() if(total>2,half*ln(total),exp(-k))
end functions
begin species
    1 A(x) 2
    2 $B() half
    3 A(x!1).A(x!1) 1
end species
begin reactions
    1 1,1 3 0.5*k #_R1
    2 0 1 half
    3 2,3 0 law
    4 1 3 Sat k half
end reactions
begin groups
    1 total 1,2*3
end groups
"""
TABLES = [
    ('param W[Row, Column] = table("t.csv")', ",x,y\nhigh,0.9,0.1\nlow,0.2,0.8\n"),
    ('param W[Row, Column] = table("t.csv")', "row;column;w\nlow;x;1,5\nlow;y;2\nhigh;x;3\nhigh;y;4\n"),
    ('param W = table("t.csv")', "1 2 3\n4 5 6\n"),
    ('set Edge = table("t.csv", "from", "to"); param W[Edge] = 1', 'from,to\na,b\nb,"c d"\n'),
    (
        'param W = table("t.csv", "u"), T = table("t.csv", "time"); let u = interpolate(time, T, W)',
        "Feeding\ntime\tu\n0\t1\n5\t8\n20\t2\n",
    ),
]
MEASUREMENTS = [
    "time,A,B,sd(A)\n1,0.61,0.4,0.1\n2,0.35,,0.1\n4,NA,0.85,0.2\n",
    "start(A);Time (s);B\n1;1;0,41\n1;2;0,62\n2;1;0,8\n2;inf;2,01\n",
]
DECAY = "param k = 0.5; species A = 1, B; A -> B [k]"
PETAB = {
    "parameters.tsv": "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
    "k|log10|0.01|10|0.5|1\ngain|lin|0|5|2|1\n",
    "conditions.tsv": "conditionId|A\nlow|1\nhigh|2\n",
    "observables.tsv": "observableId|observableFormula|noiseFormula\nseen|observableParameter1_seen * B|0.1\n",
    "measurements.tsv": "observableId|simulationConditionId|time|measurement|observableParameters\n"
    "seen|low|1|0.8|gain\nseen|high|2|2.5|gain\nseen|high|inf|4|2\n",
    "problem.yaml": "format_version: 1\nparameter_file: parameters.tsv\nproblems:\n- sbml_files: [model.xml]\n"
    "  condition_files: [conditions.tsv]\n  observable_files: [observables.tsv]\n"
    "  measurement_files: [measurements.tsv]\n",
}
PETAB_2 = {
    "parameters.tsv": "parameterId|lowerBound|upperBound|nominalValue|estimate|priorDistribution|priorParameters\n"
    "k|0.01|10|0.5|true|log-normal|0;1\n",
    "conditions.tsv": "conditionId|targetId|targetValue\nfed|A|A + 1\n",
    "experiments.tsv": "experimentId|time|conditionId\nonce|0|\nonce|1|fed\n",
    "observables.tsv": "observableId|observableFormula|noiseFormula\nseen|2 * B|0.1\n",
    "measurements.tsv": "observableId|experimentId|time|measurement\nseen|once|1|0.8\nseen|once|2|2\n",
    "problem.yaml": "format_version: 2.0.0\nmodel_files:\n  m: {location: model.xml, language: sbml}\n"
    "parameter_files: [parameters.tsv]\ncondition_files: [conditions.tsv]\nexperiment_files: [experiments.tsv]\n"
    "observable_files: [observables.tsv]\nmeasurement_files: [measurements.tsv]\n",
}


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


def corrupted(content, seed, within=None):
    """One to three bytes changed or lost among the first `within`, or the end cut off."""
    generator, content = random.Random(seed), bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 3])):
        place = generator.randrange(min(within or len(content), len(content)))
        content[place : place + 1] = generator.choice([b"", b"\0", b"\x7f", b"\xff", *[generator.randbytes(1)] * 4])
    return content[: generator.randrange(len(content))] if seed % 7 == 0 else content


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


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A COMBINE archive of every statement."""
    crnlang.save(crnlang.loads(EVERY_STATEMENT), path := tmp_path_factory.mktemp("archive") / "model.omex")
    return path


@pytest.fixture(scope="module")
def members(archive):
    with zipfile.ZipFile(archive) as zipped:
        return {name: zipped.read(name).decode() for name in zipped.namelist()}


@pytest.fixture(scope="module")
def sbml(members):
    ours = next(text for text in members.values() if "<sbml" in text)
    return [ours, *(path.read_text(encoding="utf-8") for path in sorted((DATA / "sbml").glob("*.xml")))]


def use_model(name, attempt):
    if attempt("check", name, place=re.escape(name)):
        assert attempt("compile", name, "-o", "out.crn") and attempt("check", "out.crn")
        attempt("compile", name, "-o", "out.xml")
        attempt("simulate", name, "--until", "0.01", "--points", "2")


@seeds(40)
def test_sbml(seed, attempt, sbml):
    write("model.xml", slipped_xml(sbml[0 if seed % 4 else seed // 4 % len(sbml)], seed))
    use_model("model.xml", attempt)


def slipped_xml(text, seed):
    """Most damage to XML stops at its parser, so two seeds in three leave it well-formed."""
    if seed % 3 == 0:
        return mutated(text, seed, IN_XML)
    pick = random.Random(seed).choice
    kind = pick(list(XML_PARTS))
    spans = [match.span(1) for match in re.finditer(XML_PARTS[kind], text)]
    (start, end), other = pick(spans), text[slice(*pick(spans))]
    odd = {"value": pick(ANYWHERE[:6]), "attribute": ""}.get(kind, text[start:end] * 2)
    return text[:start] + pick(["", other, other, odd]) + text[end:]


@seeds(30)
def test_bionetgen_networks(seed, attempt):
    write("model.net", mutated(NET, seed, IN_NET))
    use_model("model.net", attempt)


@seeds(35)
def test_packed_files(seed, attempt, archive):
    packers = {"m.net.gz": partial(gzip.compress, mtime=0), "m.net.bz2": bz2.compress, "m.net.xz": lzma.compress}
    name = [*packers, "m.omex", "m.omex"][seed % 5]
    content = packers[name](NET.encode()) if name in packers else archive.read_bytes()
    # A zip file is read from the directory at its end.
    Path(name).write_bytes(corrupted(content[::-1], seed, 250)[::-1] if seed % 5 == 4 else corrupted(content, seed))
    attempt("check", name, place=re.escape(name))


@seeds(20)
def test_manifests(seed, attempt, members):
    with zipfile.ZipFile("m.omex", "w") as zipped:
        for name, text in members.items():
            text = slipped_xml(text, seed) if name == "manifest.xml" else text
            zipped.writestr(name, text.encode("utf-8", "surrogateescape"))
    attempt("check", "m.omex", place=r"m\.omex")


@seeds(40)
def test_tables(seed, attempt):
    declaration, table = TABLES[seed % len(TABLES)]
    write("net.crn", f"set Row = {{low, high}}, Column = {{x, y}}\n{declaration}\nspecies A = sum(W)")
    write("t.csv", table)
    assert seed >= len(TABLES) or attempt("check", "net.crn")
    write("t.csv", mutated(table, seed, IN_DATA))
    attempt("simulate", "net.crn", "--until", "1", place=r"(t\.csv|net\.crn:\d+)")


@seeds(20)
def test_measurements(seed, attempt):
    write("net.crn", DECAY)
    write("data.csv", mutated(MEASUREMENTS[seed % len(MEASUREMENTS)], seed, IN_DATA))
    attempt("fit", "net.crn", "data.csv", "--estimate", "k=0.01:10", "--starts", "1", place=r"(data\.csv|net)")


def write_petab(files):
    crnlang.save(crnlang.loads(DECAY), "model.xml")
    for name, text in files.items():
        write(name, text.replace("|", "\t"))


@seeds(11)
def test_petab_problems(seed, attempt):
    files, name = [(files, name) for files in (PETAB, PETAB_2) for name in files][seed % 11]
    write_petab({**files, name: mutated(files[name], seed, IN_PETAB)})
    attempt("fit", "problem.yaml", "--starts", "1", place=r"\w+\.\w*:")


@seeds(40)
def test_time_courses_that_hold_a_model(seed, tmp_path):
    start = hmm.HMM([1], [[1]], [[0.5, 0.5]], ["a", "b"])
    course = 'time,"theta[H1,H1]","psi[H1,a]","psi[H1,b]"\n0,1,0.5,0.5\n10,1,0.25,0.75\n'
    write(path := tmp_path / "run.csv", mutated(course, seed, IN_DATA))
    try:
        assert hmm.model_from(path, start).psi.sum() == pytest.approx(1)
    except crnlang.CrnError as error:
        assert str(error).startswith(str(path))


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


@seeds(24)
def test_binary_signals(seed, attempt, profile):
    name = ["signal.npy", "signal.abf"][seed % 2]
    if seed % 2:
        writeABF1(np.tile(SIGNAL, (2, 50)), name, 10_000)
    else:
        np.save(name, SIGNAL)
    # The first bytes of each say how to read the rest.
    Path(name).write_bytes(corrupted(Path(name).read_bytes(), seed, 128 if seed % 4 < 2 else 1200))
    write("profile.json", profile)
    attempt("dwell", "decode", name, "--profile", "profile.json", place=re.escape(name))


@seeds(100)
def test_profiles(seed, attempt, profile):
    write("profile.json", mutated(profile, seed, IN_JSON))
    if attempt("dwell", "sample", "--profile", "profile.json", "--length", "20", "-o", "s.csv", place=r"profile\.json"):
        attempt("dwell", "decode", "s.csv", "--column", "value", "--profile", "profile.json")


def test_the_undamaged_files_are_valid(attempt, archive):
    for name, text in {"every.crn": EVERY_STATEMENT, "model.net": NET, "decay.crn": DECAY}.items():
        write(name, text)
        assert attempt("simulate", name, "--until", "1")
    assert attempt("simulate", archive, "--until", "1")
    for text in MEASUREMENTS:
        write("data.csv", text)
        assert attempt("fit", "decay.crn", "data.csv", "--estimate", "k=0.01:10", "--starts", "1")
    for files in (PETAB, PETAB_2):
        write_petab(files)
        assert attempt("fit", "problem.yaml", "--starts", "1")

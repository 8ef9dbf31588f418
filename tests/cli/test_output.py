"""Output that cannot be written: a full disk, a closed stream, a reader that has gone."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from crnlang import hmm
from crnlang.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")

LEARN = "bw learn example-2 --hidden 2 --method classical"
PRINTING = [
    "--help",
    "--version",
    "info decay.crn",
    "simulate decay.crn --until 1 --points 2",
    "simulate decay.crn --until 1 --points 5000",
    "steady decay.crn",
    "scan decay.crn --vary k=1,2 --until 1",
    "analyze decay.crn",
    "graph decay.crn",
    "bw info example-2 --hidden 2",
    LEARN,
    "bw score example-2 --model model.json",
    "bw decode example-2 --model model.json",
    "bw sample --model model.json --length 9",
    "dwell decode signal.txt --profile profile.json",
    "dwell sample --profile profile.json --length 9",
]
SAVING = [
    *(f"compile decay.crn -o full.{kind}" for kind in ("xml", "omex", "crn", "py", "tex", "txt")),
    *(f"simulate decay.crn --until 1 --plot full.{kind}" for kind in ("png", "svg", "pdf", "jpg")),
    "simulate decay.crn --until 1 -o full.csv",
    "graph decay.crn -o full.dot",
    f"{LEARN} -o full.json",
    "bw sample --model model.json --length 9 --states full.txt",
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "decay.crn").write_text("param k = 1; A -> B [k]; A @i 1")
    hmm.HMM.random(2, ["v1", "v2"]).save(folder / "model.json")
    signal = np.repeat([0, 1] * 20, 15) + np.random.default_rng(0).normal(0, 0.1, 600)
    np.savetxt(folder / "signal.txt", signal)
    assert main(["dwell", "fit", str(folder / "signal.txt"), "--levels", "2", "-o", str(folder / "profile.json")]) == 0
    return folder


@pytest.fixture(autouse=True)
def among_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)


def shell(line, **environment):
    return subprocess.run(
        f'"{sys.executable}" -m crnlang {line}', shell=True, capture_output=True, env=os.environ | environment
    )


@pytest.mark.parametrize("call", PRINTING)
def test_standard_output_is_full(call):
    with open("/dev/full", "w") as full, redirect_stdout(full), redirect_stderr(io.StringIO()) as err:
        assert main(call.split()) == 1
    assert err.getvalue().endswith("error: cannot write to standard output: No space left on device\n")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("call", SAVING)
def test_a_file_is_full(cli, call):
    name = Path(call.split()[-1])
    name.unlink(missing_ok=True)
    name.symlink_to("/dev/full")
    status, _, err = cli(*call.split())
    assert status == 1 and err.endswith(f"{name}: error: cannot write the file: No space left on device\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("call", ["--version", "fmt - < decay.crn"])
@pytest.mark.parametrize(("where", "why"), [("> /dev/full", "No space left on device"), (">&-", "it is closed")])
def test_the_process_ends_with_one_message(call, where, why, unbuffered):
    result = shell(f"{call} {where}", PYTHONUNBUFFERED=unbuffered)
    assert (result.returncode, result.stderr.decode()) == (1, f"error: cannot write to standard output: {why}\n")


@pytest.mark.parametrize("where", ["2> /dev/full", "2>&-"])
def test_results_do_not_depend_on_messages(where):
    result = shell(f"{LEARN} {where}")
    assert result.returncode == 0 and json.loads(result.stdout)["symbols"] == ["v1", "v2"]


def test_a_model_is_saved_though_its_report_cannot_be_printed():
    with open("/dev/full", "w", buffering=1) as full, redirect_stdout(full):
        assert main(f"{LEARN} --json -o kept.json".split()) == 1
    assert hmm.HMM.load("kept.json").symbols == ["v1", "v2"]


def test_a_reader_that_has_had_enough_is_no_error():
    result = shell("bw sample --model model.json --length 100 --count 2000 | head -c 1")
    assert (result.stdout, result.stderr) == (b"v", b"")


def test_results_are_utf_8_in_any_locale():
    hmm.HMM([1], [[1]], [[1]], ["λ"]).save("greek.json")
    assert shell("bw sample --model greek.json --length 1", PYTHONIOENCODING="ascii").stdout == "λ\n".encode()


def test_long_names(cli):
    assert cli("compile", "decay.crn", "-o", "n" * 250 + ".crn").status == 0
    status, _, err = cli("compile", "decay.crn", "-o", "n" * 300 + ".crn")
    assert status == 1 and "too long" in err

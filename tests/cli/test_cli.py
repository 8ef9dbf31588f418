import csv
import io
import json
import os
import select
import subprocess
import sys

import pytest


def test_check_reports_every_file(cli, tmp_path):
    (tmp_path / "bad.crn").write_text("A -> B\nA => C\n")
    status, out, err = cli("check", tmp_path / "bad.crn", "polymer", "polymr")
    assert (status, out) == (1, "")
    assert f"{tmp_path / 'bad.crn'}:2:3: error:" in err and "51 species" in err and "did you mean `polymer`" in err


def test_info_with_overrides(cli):
    status, out, _ = cli("info", "polymer", "--set", "N=2*5", "--json")
    assert status == 0
    assert json.loads(out) == {
        "species": 11,
        "reactions": 18,
        "subnetworks": {"growth": 18},
        "catalytic_monomolecular": False,
    }


def test_overrides_use_the_languages_syntax(cli):
    settings = ["Hidden={a, b, c}", "pi=[0.2, 0.3, 0.5]", "theta=1/3", "psi=0.5", "hstar=a", "leaderless=false"]
    _, out, _ = cli("info", "baum-welch", *(part for one in settings for part in ("--set", one)), "--json")
    assert json.loads(out)["subnetworks"]["gamma"] == 20
    status, _, err = cli("info", "polymer", "--set", "N=3+")
    assert status == 1 and err.startswith("--set N:1:3: error:")


def test_simulate_writes_named_columns(cli):
    status, out, _ = cli(
        "simulate", "baum-welch", "--until", 200, "--points", 3, "--select", "theta", "--select", "pi[H2]"
    )
    rows = list(csv.DictReader(io.StringIO(out)))
    assert status == 0 and list(rows[0])[:2] == ["time", "theta[H1,H1]"] and list(rows[0])[-1] == "pi[H2]"
    assert [float(row["time"]) for row in rows] == [0, 100, 200]
    assert float(rows[-1]["theta[H1,H1]"]) == pytest.approx(0.3658, abs=1e-4)


def test_simulate_plots(cli, tmp_path):
    status, out, _ = cli(
        "simulate", "polymer", "--until", 5, "-o", tmp_path / "run.csv", "--plot", tmp_path / "run.png"
    )
    assert (status, out) == (0, "")
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "run.csv").read_text().splitlines()) == 102


def test_names_stay_text_in_csv(cli, tmp_path):
    (tmp_path / "odd.crn").write_text('`=1+1` -> `a,"b`')
    _, out, _ = cli("simulate", tmp_path / "odd.crn", "--until", 1)
    assert next(csv.reader(io.StringIO(out))) == ["time", "'=1+1", 'a,"b']


@pytest.mark.parametrize(
    "call",
    [
        [],
        ["simulate", "polymer"],
        ["simulate", "polymer", "--until", "-1"],
        ["simulate", "polymer", "--until", "nan"],
        ["info", "polymer", "--set", "N"],
        ["bw", "learn", "example-1"],
        ["bw", "learn", "example-1", "--hidden", "0"],
        ["bw", "learn", "example-1", "--hidden", "2", "--iterations", "5"],
    ],
)
def test_a_wrong_call_exits_with_2(cli, call):
    status, out, err = cli(*call)
    assert (status, out) == (2, "") and "error" in err


def test_a_failure_leaves_the_output_as_it_was(cli, tmp_path):
    (tmp_path / "blow.crn").write_text("2A -> 3A; A @i 1; A -> [rate = 0]")
    for name, call in (("old.csv", ["simulate", "--until", 2]), ("old.crn", ["compile", "--plain"])):
        (tmp_path / name).write_text("precious")
        assert cli(*call, tmp_path / "blow.crn", "-o", tmp_path / name).status == 1
        assert (tmp_path / name).read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blow.crn", "old.crn", "old.csv"]


def test_compiling_imports_no_heavy_library(tmp_path):
    code = (
        "import sys; from crnlang.cli import main\n"
        f"assert main(['compile', 'polymer', '-o', {str(tmp_path / 'a.xml')!r}]) == 0\n"
        "assert main(['bw', 'info', 'example-1', '--hidden', '2']) == 0\n"
        "assert not {'sympy', 'numba', 'scipy', 'libsbml', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize(
    "line",
    [
        "compile mine.crn -o mine.crn",
        "compile mine.crn -o ./link.crn",
        "simulate mine.crn --until 1 -o mine.crn",
        "bw compile rolls.txt --hidden 2 -o rolls.txt",
        "bw decode rolls.txt --model model.json -o model.json",
        "dwell fit other.csv rolls.txt --levels 2 -o rolls.txt",
        "bw sample --model model.json --length 3 -o new.txt --states ./new.txt",
    ],
)
def test_no_output_replaces_an_input_or_another_output(cli, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    files = {"mine.crn": "A -> B  # a note", "rolls.txt": "0 1 1", "model.json": "{}"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.crn").symlink_to("mine.crn")
    status, _, err = cli(*line.split())
    assert status == 1 and "would be lost" in err
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if not path.is_symlink()} == files


def test_learning_may_save_over_its_start(cli, tmp_path):
    model = tmp_path / "model.json"
    learn = ("bw", "learn", "example-1", "--method", "classical", "--iterations", 1, "-o", model)
    cli(*learn, "--hidden", 2)
    first = model.read_text()
    assert cli(*learn, "--start", model).status == 0 and model.read_text() != first


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [("--plot", "run", "picture's format"), ("-o", "run.png", "is CSV"), ("-o", "run.XLSX", "is CSV")],
)
def test_a_name_of_the_wrong_kind_is_refused_before_anything_is_read(cli, tmp_path, option, name, message):
    status, _, err = cli("simulate", "no-such-network", "--until", 1, option, tmp_path / name)
    assert status == 1 and message in err


def test_a_terminal_shows_one_bar_even_before_any_report():
    code = (
        "from crnlang.cli.common import progress_bar\n"
        "with progress_bar('hasty', 1): pass\n"
        "with progress_bar('waiting', 1) as report: input(); report(1, 'nearly')"
    )
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=terminal, env=environment
    ) as child:
        shown = b""
        while b"waiting" not in shown:
            assert select.select([screen], [], [], 30)[0]
            shown += os.read(screen, 4096)
        child.communicate(b"\n")
    while select.select([screen], [], [], 0.1)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    hide_cursor, show_cursor = b"\x1b[?25l", b"\x1b[?25h"
    assert shown.count(hide_cursor) == shown.count(show_cursor) == 1
    assert b"nearly" in shown and b"hasty" not in shown


@pytest.mark.parametrize(
    ("text", "is_empty"), [("", True), ("# later\n", True), ("param k = 1", False), ("A ->", False)]
)
def test_an_empty_file_gets_a_warning(cli, tmp_path, text, is_empty):
    (tmp_path / "new.crn").write_text(text)
    status, _, err = cli("check", tmp_path / "new.crn")
    assert (status, "new.crn: warning: the file holds no reaction" in err) == (0, is_empty)

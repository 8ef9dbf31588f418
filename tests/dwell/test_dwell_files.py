"""Signals from files, and the `dwell` commands."""

import csv
import io

import numpy as np
import pytest
import roadrunner
from pyabf.abfWriter import writeABF1

import crnlang
from crnlang import CrnError, dwell
from crnlang.diagnostics import CrnWarning

VALUES = [-1.5, 2.25, 3.0, 4.5]


def read(tmp_path, text, *arguments):
    (tmp_path / "s.csv").write_bytes(text.encode())
    return dwell.read_signal(tmp_path / "s.csv", *arguments)[0].tolist()


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("-1.5\n2.25\n3\n4.5", None),
        ("\ufeff-1.5\r\n2.25\r\n3\r\n45e-1\r\n\r\n", 1),
        ("-1.5\n\n2.25\n\n3\n\n4.5\n\n", None),
        ("current (pA)\n−1.5\n2.25\n+3\n4.5\n", None),
        ("-1,5\n2,25\n3\n4,5\n", None),
        ("current\n-1,5\n2,25\n3,0\n4,5\n", None),
        ('"-1,5"\n"2,25"\n"3,0"\n"4,5"\n', None),
        ("-1.5,\n2.25,\n3,\n4.5,\n", None),
        ("-1.5, 2.25, 3, 4.5\n", None),
        ("0,-1.5\n1,2.25\n2,3\n3,4.5\n", "2"),
        (",0\n0,-1.5\n1,2.25\n2,3\n3,4.5\n", 2),
        ("Recording 12\n\nt,I\n-,pA\n0,-1.5\n1,2.25\n2,3\n3,4.5\n,\n", "i"),
        ('"t","I, pA"\n"0","-1.5"\n"1","2.25"\n"2","3"\n"3","4.5"\n', "I, pA"),
        ("sep=;\r\nZeit;Strom\r\n0,0;-1,5\r\n0,1;2,25\r\n0,2;3\r\n0,3;4,5\r\n", "Strom"),
        ("# by hand\nt\tI\tnote\n0\t-1.5\topen\n1\t2.25\t\n2\t3\t\n3\t4.5\n", "I"),
        ("  0,0   -1,5\n  0,1    2,25\n  0,2    3,0\n  0,3    4,5\n", 2),
        ("# t I\n0 -1.5\n1 2.25\n2 3\n3 4.5\n", "I"),
        ("# t,I\n0,-1.5\n1,2.25\n2,3\n3,4.5\n", "I"),
        ("at,I\n2024-01-01 10:00,-1.5\n2024-01-01 10:01,2.25\n2024-01-01 10:02,3\n2024-01-01 10:03,4.5\n", "I"),
    ],
)
def test_text_as_people_save_it(tmp_path, text, column):
    assert read(tmp_path, text, column) == VALUES


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("t,I\n0,1.5\n1,2.5\n", None, r"2 columns; which is the signal\?\n.*1 \(t\), 2 \(I\)"),
        ("0,1.5\n1,2.5\n", 3, "no column 3: the file has 2 columns"),
        ("0,1.5\n1,2.5\n", 0, "no column 0"),
        ("t,current\n0,1.5\n1,2.5\n", "curent", "did you mean `current`"),
        ("I,I\n0,1.5\n1,2.5\n", "I", "more than one column"),
        ("1,5\n2,5\n3,5\n", None, "one number with a decimal comma, or two columns"),
        ("1,5\n2,5\n3,5\n", 1, "one number with a decimal comma, or two columns"),
        ("0\t987\n1\t1,234\n2\t999\n", 2, "s.csv:2:3: .* decimals or thousands"),
        ("0;987\n1;1.234\n2;999\n", 2, "s.csv:2:3: .* decimals or thousands"),
        ('I\n1.5\n""\n2.5\n3.5\n', None, "s.csv:3:1: error: a sample is missing"),
        ("\n1.5\nNaN\n2.5\n3.5\n", None, "s.csv:3:1: error: `NaN` is not a finite number"),
        ("NA\n1.5\n2.5\n3.5\n", None, "s.csv:1:1: error: `NA`"),
        ("(1.5)\n1.5\n2.5\n3.5\n", None, "s.csv:1:1"),
        ("1.5\n2.5\n3.5\n#N/A\n", None, "s.csv:4:1"),
        ("t,I\n0,\n1,2.5\n2,3.5\n", 2, "s.csv:2:1: error: column 2 is empty"),
        ("0,1.5\n1,2.5\n2,3.5\n3,4,5\n", 2, "s.csv:4:1: error: this line has 3 columns"),
        ("t,I\n", 2, "no column of numbers"),
        ("", None, "no column of numbers"),
    ],
)
def test_text_that_is_wrong_or_ambiguous(tmp_path, text, column, message):
    with pytest.raises(CrnError, match=message):
        read(tmp_path, text, column)


def test_a_blank_line_in_a_single_column_is_reported(tmp_path):
    with pytest.warns(CrnWarning, match="s.csv:3:1: warning: skipped 1 blank line"):
        assert read(tmp_path, "-1.5\n2.25\n\n3\n4.5\n") == VALUES


def test_a_title_that_may_be_a_sample_is_reported(tmp_path):
    with pytest.warns(CrnWarning, match="s.csv:2:1: warning: this line was taken for a title"):
        assert read(tmp_path, "I\napprox 0.5\n-1.5\n2.25\n3\n4.5\n") == VALUES


def test_a_choice_settles_what_is_ambiguous(tmp_path):
    assert read(tmp_path, "1,5\n2,6\n", None, "comma") == [1.5, 2.6]
    assert read(tmp_path, "1,5\n2,6\n", 1, "point") == [1, 2]
    assert read(tmp_path, "1,5\n2,6\n", 2) == [5, 6]
    assert read(tmp_path, "0\t987\n1\t1,234\n", 2, "point") == [987, 1234]
    assert read(tmp_path, "0;987\n1;1.234,5\n", 2, "comma") == [987, 1234.5]


def test_numpy_files(tmp_path):
    path, table = tmp_path / "s.npy", np.c_[range(4), VALUES]
    named = np.rec.fromarrays(table.T, names="t,I")
    for array, column in ((np.float32(VALUES), None), (np.array([VALUES]), None), (table, 2), (named, "I")):
        np.save(path, array)
        assert dwell.read_signal(path, column)[0].tolist() == VALUES
    for array, message in (
        (table, "which is the signal"),
        (np.array([1, np.inf]), "sample 2 of the signal is inf"),
        (np.array([1j, 2]), "real numbers"),
        (np.array([{}, {}]), "not a NumPy array of numbers"),
        (np.zeros((2, 2, 2)), "shape"),
    ):
        np.save(path, array)
        with pytest.raises(CrnError, match=message):
            dwell.read_signal(path)


@pytest.mark.parametrize("name", ["s.npy", "s.abf"])
@pytest.mark.parametrize("content", [None, b"", b"ABF 1234", b"\x93NUMPY\x01\x00\x10\x00{'descr': ((((((("])
def test_missing_and_damaged_binary_files(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(CrnError, match=f"{name}: error"):
        dwell.read_signal(tmp_path / name)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def sampled(dwells, length=3000):
    return dwell.Model([-3, -2], [0.02, 0.02], dwell.geometric(dwells)).sample(length, 1)


@pytest.fixture
def recording(cli, tmp_path, monkeypatch):
    """Writes slow.csv and fast.csv with their profiles, and gives the slow one's samples and levels."""
    monkeypatch.chdir(tmp_path)
    for name, dwells in (("fast", [5, 5]), ("slow", [40, 60])):
        signal, truth = sampled(dwells)
        np.savetxt(f"{name}.csv", np.c_[truth, signal], delimiter=",", header="truth,current", comments="")
        assert cli("dwell", "fit", f"{name}.csv", "--levels", 2, "--column", 2, "-o", f"{name}.json")[:2] == (0, "")
    return signal, truth


def test_decode_by_sample_and_by_dwell(cli, recording):
    call = ["dwell", "decode", "slow.csv", "--column", "current", "--profile", "slow.json"]
    table = rows(cli(*call).out)
    assert [float(row["value"]) for row in table] == list(recording[0])
    assert [int(row["level"]) for row in table] == list(recording[1])
    dwells = np.loadtxt(io.StringIO(cli(*call, "--dwells").out), int, delimiter=",", skiprows=1)
    assert np.array_equal(np.repeat(dwells[:, 2], dwells[:, 1]), recording[1])
    assert list(dwells[:2, 0]) == [1, 1 + dwells[0, 1]] and list(dwells[[0, 1, -1], 3]) == [0, 1, 0]


def test_classify_keeps_the_last_short_window(cli, recording):
    np.save("both.npy", np.r_[recording[0][:1000], sampled([5, 5], 800)[0]])
    table = rows(
        cli(
            *["dwell", "classify", "both.npy", "--profile", "fast.json", "--profile", "slow.json", "--window", "500"]
        ).out
    )
    assert [row["profile"] for row in table] == ["slow", "slow", "fast", "fast"]
    assert (table[-1]["start"], table[-1]["length"]) == ("1501", "300")
    expected = dwell.Profile.load("fast.json").model.log_likelihood(recording[0][:500])
    assert float(table[0]["log_likelihood[fast]"]) == pytest.approx(expected)


def test_sample_is_repeatable_and_like_the_recording(cli, recording):
    call = ["dwell", "sample", "--profile", "slow.json", "--length", "20000", "--seed", "3"]
    assert cli(*call).out == cli(*call).out
    values, levels = np.loadtxt(io.StringIO(cli(*call).out), delimiter=",", skiprows=1).T
    assert values[levels == 1].mean() == pytest.approx(-2, abs=0.02)
    assert np.mean(np.diff(levels) != 0) == pytest.approx(np.mean(np.diff(recording[1]) != 0), rel=0.2)


def test_sweeps_of_an_axon_file_are_separate_signals(cli, recording):
    writeABF1(recording[0].reshape(3, 1000), "s.abf", 10_000)
    np.testing.assert_allclose(dwell.read_signal("s.abf"), recording[0].reshape(3, 1000), atol=1e-3)
    table = rows(cli("dwell", "decode", "s.abf", "--profile", "slow.json").out)
    assert (table[1000]["sweep"], table[1000]["sample"]) == ("2", "1")
    assert [int(row["level"]) for row in table] == list(recording[1])


def test_a_damaged_number_of_sweeps_is_refused(recording):
    writeABF1(recording[0].reshape(3, 1000), "s.abf", 10_000)
    with open("s.abf", "r+b") as file:
        file.seek(19)
        file.write(b"\x09")
    with pytest.raises(crnlang.CrnError, match="too small for the 150,994,947 sweeps"):
        dwell.read_signal("s.abf")


def test_the_exported_network_runs_the_same_in_libroadrunner(cli, recording):
    np.save("short.npy", sampled([5, 5], 20)[0])
    options = ["short.npy", "--levels", "2", "--chain", "1", "--emissions", "-3:0.3,-2:0.3"]
    assert cli("dwell", "compile", *options, "-o", "net.xml").status == 0
    start = dwell.starting_point(np.load("short.npy"), 2, 1, emissions=[(-3, 0.3), (-2, 0.3)])
    ours = crnlang.simulate(dwell.network(*start), 50, 2, rtol=1e-9)["theta"].reshape(2, -1)
    peer = roadrunner.RoadRunner("net.xml")
    thetas = [name for name in peer.model.getFloatingSpeciesIds() if name.startswith("theta")]
    np.testing.assert_allclose(peer.simulate(0, 50, 2, thetas), ours, atol=1e-4)
    assert np.abs(ours[1] - ours[0]).max() > 0.01
    assert "converged (bw3, leaderless wiring)" in cli("dwell", "fit", *options, "--method", "bw3").err


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ("fit slow.csv --levels 2", 1, "which is the signal"),
        ("fit none.csv --levels 2", 1, "none.csv: error: cannot read"),
        ("fit slow.csv --levels 1", 2, "from 2 up"),
        ("fit slow.csv --levels 2 --emissions 1:2", 2, "--emissions has 1"),
        ("fit slow.csv --levels 2 --emissions 1,2", 2, "45:20"),
        ("fit slow.csv --levels 2 --means -1,0,1", 2, "--means has 3"),
        ("fit slow.csv --levels 2 --means 1,2 --emissions 1:1,2:1", 2, "not both"),
        ("fit slow.csv --levels 2 --plot a.png --plot-amplitudes a.png", 1, "name of another"),
        ("fit slow.csv --levels 2 --no-tail", 2, "--max-duration"),
        ("fit slow.csv --levels 2 --until 5", 2, "bw3"),
        ("decode slow.csv --profile slow.csv", 1, "slow.csv:1:1: error: this is not JSON"),
        ("classify slow.csv --profile slow.json --window 5", 2, "two or more"),
    ],
)
def test_wrong_calls(cli, tmp_path, monkeypatch, call, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.csv").write_text("t,I\n0,1.5\n1,2.5\n")
    outcome = cli("dwell", *call.split())
    assert outcome.status == status and message in outcome.err


def test_the_biological_recording_fits_and_plots(cli, corpus, tmp_path):
    plots = "--plot", tmp_path / "trace.png", "--plot-dwells", tmp_path / "dwells.png"
    outcome = cli("dwell", "fit", corpus / "signals/channel-biological.csv", "--levels", 2, *plots)
    (tmp_path / "p.json").write_text(outcome.out)
    np.testing.assert_allclose(dwell.Profile.load(tmp_path / "p.json").means, [-0.8, 1.15], atol=0.1)
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in plots[1::2])

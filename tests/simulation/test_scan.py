import csv
import io

import numpy as np
import pytest

import crnlang
from crnlang.diagnostics import CrnWarning
from crnlang.plot import plot_scan

DECAY = "param k = 1, twice = 2 * k\nspecies A = 1, B\nA -> B [twice]\nlet total = A + B\n"
CHAIN = "param half = 1, N = 2 * half, c = 1\nspecies P[n in 1..N] = c * n\nlet total = sum(P)\n"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_grid_of_params_and_start_values():
    k, a = np.array([0.1, 0.5, 1]), [1, 4]
    result = crnlang.scan(crnlang.loads(DECAY), {"k": k, "A": a}, until=2, rtol=1e-9)
    assert result["A"] == pytest.approx(np.outer(np.exp(-4 * k), a), rel=1e-6)
    assert result["total"] == pytest.approx(np.array([a] * 3))
    assert list(result.to_pandas()) == ["k", "start(A)", "time", "A", "B", "total"]


def test_time_courses_do_not_depend_on_the_workers():
    one, many = (crnlang.scan(crnlang.loads(DECAY), {"k": [1, 2, 3]}, 1, 5, workers=n) for n in (1, 3))
    assert one["A"] == pytest.approx(np.exp(-2 * np.outer([1, 2, 3], one.t)), rel=1e-4)
    assert list(one.csv()) == list(many.csv())


def test_a_cluster_gives_the_same_table():
    from distributed import LocalCluster

    network, values = crnlang.load("futile-cycle"), {"kinase": [0.1, 0.5, 2]}
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as local:
        remote = crnlang.scan(network, values, scheduler=local.scheduler_address)
    assert list(remote.csv()) == list(crnlang.scan(network, values).csv())


def test_only_a_change_of_structure_compiles():
    loads = []

    def load(params):
        loads.append(params["half"])
        return crnlang.loads(CHAIN, params)

    result = crnlang.scan(load, {"c": [1, 10, 100], "half": [1, 2]})
    assert loads == [1, 2]
    assert result["total"].tolist() == [[3, 10], [30, 100], [300, 1000]]
    np.testing.assert_equal(result["P"][1], [[10, 20, np.nan, np.nan], [10, 20, 30, 40]])
    np.testing.assert_equal(crnlang.scan(load, {"half": [1, 2]}, select="P[4]")["P[4]"], [np.nan, 4])


def test_every_varied_name_reaches_the_run(tmp_path):
    text = "param k[1..2] = 1\nspecies A[1..2] = 1\nfor i in 1..2 { A[i] -> [k = k[i]] }"
    crnlang.save(crnlang.loads(text), sbml := tmp_path / "decay.xml")
    for name, load in {
        "k_2": lambda params: crnlang.load(sbml, params),
        "speed": lambda params: crnlang.loads(text, {"k[2]": params["speed"]}),
        "k": lambda params: crnlang.loads(text, {"k[1]": 1, **params}),
    }.items():
        result = crnlang.scan(load, {name: [1, 2, 3]}, until=1)
        assert result["A"] == pytest.approx(np.exp([[-1, -1], [-1, -2], [-1, -3]]), rel=1e-4), name


def test_a_compartment_of_size_one_shares_its_column():
    network = crnlang.loads("compartment cell = 1\nspecies A in cell = 3")
    result = crnlang.scan(network, {"cell": [1, 2]}, select=["A", "amount(A)"])
    assert result.names == ["concentration(A)", "amount(A)"]
    assert (result["A"].tolist(), result["amount(A)"].tolist()) == ([3, 3], [3, 6])


def test_a_failed_run_loses_no_other():
    network = crnlang.loads("param b = 1\n0 <=> X; X -> Y [b]; 2X + Y -> 3X")
    with pytest.warns(CrnWarning, match="1 of 3 runs failed; the first was at b = 3: no steady state"):
        result = crnlang.scan(network, {"b": [1, 3, 1.5]})
    np.testing.assert_allclose(result["Y"], [1, np.nan, 1.5])
    assert list(result.csv())[2] == "3,,,\n"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "nothing to vary"),
        ({"c": []}, "no values"),
        ({"c": 3}, "must be a list"),
        ({"cc": [1]}, "did you mean `c`"),
        ({"half": [1]}, "shapes the network"),
        ({"total": [1]}, "cannot be set"),
        ({"c": ["x"]}, "not a number"),
        ({"c": range(2000), "P[1]": range(2000)}, "too many combinations"),
    ],
)
def test_mistakes(values, message):
    with pytest.raises(crnlang.CrnError, match=message):
        crnlang.scan(crnlang.loads(CHAIN), values)


@pytest.mark.parametrize(
    ("written", "values"),
    [("1,2.5", [1, 2.5]), ("2..4", [2, 3, 4]), ("0:0.3:4", [0, 0.1, 0.2, 0.3]), ("1e-2:10:4:log", [0.01, 0.1, 1, 10])],
)
def test_command(cli, written, values):
    status, out, _ = cli("scan", "polymer", "--vary", f"M={written}", "--set", "N=5", "--select", "mass")
    assert status == 0
    assert [float(row["start(M)"]) for row in table(out)] == values
    assert [float(row["mass"]) - 1 for row in table(out)] == pytest.approx(values)


def test_command_varies_labels_and_truths(cli):
    out = cli("scan", "baum-welch", "--vary", "hstar=H1,H2", "--vary", "leaderless=false,true", "--until", 1).out
    first, second, third, fourth = (float(row["theta[H1,H1]"]) for row in table(out))
    assert second == pytest.approx(fourth, rel=1e-9)
    assert len({first, second, third}) == 3


@pytest.mark.parametrize("wrong", ["M=1:2", "M=0:1:3:log", "M=3..1", "M=1,,2", "M=1:2:9999999999", "N=3", "M=1e999"])
def test_wrong_calls(cli, wrong):
    assert cli("scan", "polymer", "--set", "N=4", "--vary", wrong)[:2] == (2, "")


@pytest.mark.parametrize(
    ("values", "points", "lines", "scale"),
    [
        ({"k": [10, 0.1, 1]}, None, 2, "log"),
        ({"k": [1, 2], "A": [1, 2, 3, 4]}, None, 4, "linear"),
        ({"k": [1, 2], "A": range(11)}, None, 0, "linear"),
        ({"k": [1, 2]}, 5, 2, "linear"),
    ],
)
def test_plots(tmp_path, values, points, lines, scale):
    result = crnlang.scan(crnlang.loads(DECAY), values, 1, points)
    panel = plot_scan(result, tmp_path / "scan.png").axes[0]
    assert (len(panel.lines), len(panel.collections), panel.get_xscale()) == (lines, int(not lines), scale)
    assert (tmp_path / "scan.png").read_bytes().startswith(b"\x89PNG")

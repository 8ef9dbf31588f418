"""Tables as inputs and as arrays, against NumPy and closed forms."""

import runpy

import numpy as np
import pytest

import crnlang
from crnlang.cli import main


def steps(x, times, levels):
    return np.asarray(levels)[np.maximum(np.searchsorted(times, x, "right") - 1, 0)]


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9, 300])
def test_values_and_integrals(count):
    rng = np.random.default_rng(count)
    times, levels = np.sort(rng.uniform(1, 9, count)), rng.uniform(0, 2, (2, count))
    text = """param times, levels; species A[1..2], B[1..2]
    let u[i in 1..2] = interpolate(time, times, levels[i]), v[i in 1..2] = stepwise(time, times, levels[i])
    for i in 1..2 { -> A[i] [rate = u[i]]; -> B[i] [rate = v[i]] }"""
    run = crnlang.simulate(crnlang.loads(text, {"times": times, "levels": levels}), 10, rtol=1e-9)
    edges = np.array([0, *times, 10])
    for i, own in enumerate(levels):
        assert run["u"][:, i] == pytest.approx(np.interp(run.t, times, own))
        assert run["v"][:, i] == pytest.approx(steps(run.t, times, own))
        assert run["A"][-1, i] == pytest.approx(np.trapezoid(np.interp(edges, times, own), edges), rel=1e-6)
        assert run["B"][-1, i] == pytest.approx(steps(edges[:-1], times, own) @ np.diff(edges), rel=1e-6)


PULSE = "-> A [rate = {}(time, [0, 500, 500.001, 500.002], [0, 0, 1e6, 0])]"


@pytest.mark.parametrize("function", ["interpolate", "stepwise"])
def test_a_short_pulse_is_not_stepped_over(function):
    network = crnlang.loads(PULSE.format(function))
    assert crnlang.simulate(network, 1e4, points=2)["A"][-1] == pytest.approx(1000, rel=1e-4)


def test_steps_in_a_stochastic_run():
    network = crnlang.loads(PULSE.format("stepwise"))
    molecules = crnlang.simulate(network, 1e4, points=2, stochastic=True, volume=1, seed=0)["A"].ravel()[-1]
    assert abs(molecules - 1000) < 4 * 1000**0.5


def test_levels_are_params_with_sensitivities_and_events():
    text = (
        "param y = [1, 3]; let u = interpolate(time, [0, 2], y), d = derivative(u); -> A [rate = u]; at 3 { y[2] = 0 }"
    )
    network = crnlang.loads(text)
    run = crnlang.simulate(network, times=[1, 4], sensitivities=["y"], rtol=1e-9)
    assert (run["A"][-1], *run["u"], *run["d"]) == pytest.approx((7, 2, 0, 1, 0))
    assert run.sensitivity("A", "y")[-1] == pytest.approx([1, 2], rel=1e-6)
    assert run.sensitivity("u", "y")[0] == pytest.approx([0.5, 0.5])
    assert crnlang.simulate(network.with_values({"y": [0, 1]}), 4)["A"][-1] == pytest.approx(2, rel=1e-5)


@pytest.mark.parametrize("suffix", ["crn", "xml", "py", "txt"])
def test_back_ends(suffix, tmp_path):
    text = """module m(x, t, y) { species z; -> z [rate = interpolate(x, t, y) + 10 * stepwise(x, t, y)] }
    param k = 3, T = [[1, 2, 2, 4], [0, 1, 3, 5]]; species A
    for i in 1..2 { n[i]: m(A, T[i], [i, k, 1, 2]) }"""
    network, path = crnlang.loads(text), tmp_path / f"net.{suffix}"
    crnlang.save(network, path)
    if suffix == "txt":
        f = lambda t, x: [float(one.subs("A", x[0])) for one in crnlang.odes(network).values()]  # noqa: E731
    else:
        f = runpy.run_path(path)["rhs"] if suffix == "py" else crnlang.rhs(crnlang.load(path))
    for a in (0.5, 1.5, 2.5, 6):
        tables = ([1, 2, 2, 4], [1, 3, 1, 2]), ([0, 1, 3, 5], [2, 3, 1, 2])
        expected = [np.interp(a, *table) + 10 * steps(a, *table) for table in tables]
        assert list(f(0, np.array([a, 0, 0])))[1:] == pytest.approx(expected)


def read(tmp_path, declaration, content):
    (tmp_path / "w.csv").write_text(content, encoding="utf-8")
    (tmp_path / "net.crn").write_text(f"set R = {{a, b}}, C = {{x, y, z}}\n{declaration}")
    network = crnlang.load(tmp_path / "net.crn")
    family = network.families["W"]
    return dict(zip(family.names(), network.param_values[family.slots]))


GRID = 'param W[R, C] = table("w.csv")'
GRIDS = {
    "plain": "1.5,2,3\n4,5,6\n",
    "labels in another order": ",z,x,y\nb,6,4,5\na,3,1.5,2\n",
    "a spreadsheet": "\ufeffWeights;;;\r\n\r\nclass;x;y;z\r\na;1,5;2;3\r\nb;4;5;6\r\n;;;\r\n",
    "columns only": "y\tx\tz\n2\t1.5\t3\n5\t4\t6",
    "rows only": '"b",4,5,6\n"a",1.5,2,3',
    "pandas": ",0,1,2\n0,1.5,2,3\n1,4,5,6",
    "pandas without an index": "0,1,2\n1.5,2,3\n4,5,6",
    "numpy": "# weights\n1.5e0 2 3\n4 5 6",
    "turned": ",b,a\nx,4,1.5\ny,5,2\nz,6,3",
    "a list": "r,c,w\nb,z,6\na,x,1.5\na,y,2\na,z,3\nb,x,4\nb,y,5",
}


@pytest.mark.parametrize("layout", GRIDS)
def test_grids(layout, tmp_path):
    assert list(read(tmp_path, GRID, GRIDS[layout]).values()) == [1.5, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "declaration, content, expected",
    [
        ('param W = table("w.csv")', "w\n1,5\n2\n", {"W[1]": 1.5, "W[2]": 2}),
        ('param W = table("w.csv")', ",p,q\nm,1,2\nn,3,4", {"W[m,p]": 1, "W[m,q]": 2, "W[n,p]": 3, "W[n,q]": 4}),
        ('param W[R] = table("w.csv")', "b,a\n1,2", {"W[a]": 2, "W[b]": 1}),
        ('param W[R] = table("w.csv")', "b,1\na,2", {"W[a]": 2, "W[b]": 1}),
        ('param W[1..2] = table("w.csv")', "i,w\n2,7\n1,8", {"W[1]": 8, "W[2]": 7}),
        ('param W[R] = table("w.csv", "v")', "name,u,v\nb,1,2\na,3,4", {"W[a]": 4, "W[b]": 2}),
        ('set E = table("w.csv", "f", "t"); param W[E] = table("w.csv", "w")', "f,t,w\nm,n,3", {"W[m,n]": 3}),
        ("function table(x) = 2 * x; param W = table(2)", "", {"W": 4}),
    ],
)
def test_other_shapes(declaration, content, expected, tmp_path):
    assert read(tmp_path, declaration, content) == expected


@pytest.mark.parametrize(
    "declaration, content, words",
    [
        (GRID, "1,2,3\n4,,6", "w.csv:2:1: error: a value is missing"),
        (GRID, "1,2,3\n4,5x,6", "w.csv:2:3: error: `5x` is not a number"),
        (GRID, "1,2,3", "has 2 × 3 entries, but the table has 1 × 3"),
        (GRID, ",x,y,zz\na,1,2,3\nb,4,5,6", "did you mean `z`"),
        (GRID, ",x,y,z\na,1,2,3\na,4,5,6", "`a` is in the table twice"),
        (GRID, ",x,y,z\na,1,2,3", "no value is given for `W[b,x]`"),
        ('param W = table("w.csv")', "0,1,2\n4,5,6", "could hold values, or the labels"),
        ('param W = table("w.csv")', "1,5\n2,5", "decimal comma, or two columns"),
        ('param W = table("w.csv", "tim")', "time\n1", "did you mean `time`"),
        ('param W = table("../w.csv")', "1", "--set NAME=@FILE"),
        ("param W = table(w.csv)", "1", 'write `"w.csv"`'),
        ("let W = stepwise(time, [2, 1], [1, 2])", "", "1 follows 2"),
        ("let W = stepwise(time, [1, 2], [1])", "", "2 times, but 1 values"),
        ("let W = stepwise([1, 2], [1, 2], time)", "", "write `stepwise(time, times, levels)`"),
    ],
)
def test_mistakes(declaration, content, words, tmp_path):
    with pytest.raises(crnlang.CrnError) as caught:
        read(tmp_path, declaration, content)
    assert words in str(caught.value)


def test_a_column_named_time_does_not_hide_the_time(tmp_path):
    (tmp_path / "u.csv").write_text("time,u\n0,0\n2,4\n")
    (tmp_path / "net.crn").write_text(
        'param all = table("u.csv"); let first_time = all[1, time]\n'
        'let v = interpolate(time, table("u.csv", "time"), table("u.csv", "u"))'
    )
    assert crnlang.simulate(crnlang.load(tmp_path / "net.crn"), 1)["v"][-1] == pytest.approx(2)


def test_set_takes_a_table_from_anywhere(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/net.crn").write_text("species X[{a, b}] = 1")
    (tmp_path / "x.csv").write_text("name,start\nb,2\na,3\n")
    out = tmp_path / "flat.crn"
    assert not main(["compile", str(tmp_path / "models/net.crn"), "--set", f"X=@{tmp_path}/x.csv", "-o", str(out)])
    assert crnlang.load(out).x0.tolist() == [3, 2]

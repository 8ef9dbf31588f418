"""Likelihoods, fits and intervals from plain tables, against closed forms and classical statistics."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import crnlang
from crnlang import CrnError, fitting
from crnlang.diagnostics import CrnWarning
from crnlang.fitting import descent
from crnlang.plot import plot_fit

CHAIN = "param k1 = 1, k2 = 1; species A = 10, B; A -> B [k1]; B -> [k2]"
WIDE = (1e-3, 1e3)
T = np.linspace(0.5, 8, 8)


def chain(k1=0.9, k2=0.3, start=10, t=T):
    return start * np.exp(-k1 * t), start * k1 / (k2 - k1) * (np.exp(-k1 * t) - np.exp(-k2 * t))


def chain_data(seed=0, noise=(0.1, 0.3), **values):
    a, b = chain(**values) + np.random.default_rng(seed).normal(size=(2, len(T))) * np.array(noise)[:, None]
    return pd.DataFrame({"time": T, "A": a, "B": b})


def differences(problem, values):
    def slope(name, h):
        above, below = ({**values, name: values[name] + step} for step in (h, -h))
        return (problem.log_likelihood(above, rtol=1e-11) - problem.log_likelihood(below, rtol=1e-11)) / (2 * h)

    return {name: slope(name, 1e-5 * (abs(value) or 1)) for name, value in values.items()}


@pytest.fixture(scope="module")
def net():
    return crnlang.loads(CHAIN)


def test_the_likelihood_is_that_of_normal_noise(net):
    data, (a, b) = chain_data(), chain(0.8, 0.4)
    data.loc[2, "A"] = math.nan
    problem = fitting.Problem(net, data.assign(**{"sd(B)": T / 10}), {"k1": WIDE, "k2": WIDE})
    best = np.sqrt(np.nanmean((data.A - a) ** 2))
    expected = np.nansum(stats.norm.logpdf(data.A, a, best)) + stats.norm.logpdf(data.B, b, T / 10).sum()
    assert problem.log_likelihood({"k1": 0.8, "k2": 0.4}) == pytest.approx(expected, rel=1e-6)
    expected = np.nansum(stats.norm.logpdf(data.A, a, 0.5)) + stats.norm.logpdf(data.B, b, T / 10).sum()
    assert problem.log_likelihood({"k1": 0.8, "k2": 0.4, "sd(A)": 0.5}) == pytest.approx(expected, rel=1e-6)


def test_the_gradient_reaches_everything_that_an_estimate_moves():
    net = crnlang.loads("""
        param k = 0.7, dose = 2, when_ = 2.2, gain = 3, share = 0.1, offset = 0, boost = 1, seen = boost * gain
        compartment cell = 2
        species A in cell = 10 * k, B in cell = 1
        A -> B [k]; pairing: 2B -> [0.05]
        at when_ { A = A + dose; boost = 2 }
        let signal = seen * B + offset, spread = 0.1 + share * signal
    """)
    data = chain_data().set_axis(["time", "amount(A)", "signal"], axis=1).assign(**{"flux(pairing)": T})
    values = {"k": 0.7, "dose": 2, "when_": 2.2, "gain": 3, "share": 0.1, "offset": 0, "B": 1, "cell": 2}
    estimate = dict.fromkeys(values, WIDE) | {"offset": (-5, 5)}
    problem = fitting.Problem(net, [data, data.assign(dose=5)], estimate, noise={"signal": "spread"})
    run = crnlang.simulate(net, times=T, rtol=1e-10)
    expected = sum(stats.norm.logpdf(data[name], run[name], run["spread"]).sum() for name in data.columns[1:])
    assert fitting.Problem(net, data, noise="spread").log_likelihood() == pytest.approx(expected)
    assert problem.gradient(values, rtol=1e-10) == pytest.approx(differences(problem, values), rel=1e-5)


def test_a_fit_agrees_with_least_squares_on_the_closed_form(net):
    data = chain_data()
    result = fitting.fit(fitting.Problem(net, data, {"k1": WIDE, "k2": WIDE, "A": (1, 100)}, noise=0.2), starts=6)
    expected, _ = optimize.curve_fit(lambda _, *v: np.ravel(chain(*v)), T, np.ravel([data.A, data.B]), (1, 0.5, 9))
    assert list(result.values.values()) == pytest.approx(expected, rel=1e-5)
    assert result.found_by >= 3
    assert result.undetermined == []
    assert result.problem.log_likelihood(result.values) == pytest.approx(result.log_likelihood)
    assert crnlang.simulate(result.network, times=T)["B"] == pytest.approx(chain(*expected)[1], rel=1e-4)


@pytest.mark.parametrize("profiles", [False, True])
def test_a_straight_line_has_students_intervals(profiles):
    y = 1 + 2 * T + np.random.default_rng(1).normal(size=len(T))
    net, bounds = crnlang.loads("param slope = 0; variable y; d/dt y = slope"), (-50, 50)
    problem = fitting.Problem(net, pd.DataFrame({"time": T, "y": y}), {"slope": bounds, "start(y)": bounds})
    result, line = fitting.fit(problem, starts=1, profiles=profiles), stats.linregress(T, y)
    for name, value, error in (("slope", line.slope, line.stderr), ("y", line.intercept, line.intercept_stderr)):
        expected = stats.t.interval(0.95, len(T) - 2, value, error)
        assert result.intervals[name] == pytest.approx(expected, abs=error * (0.02 if profiles else 1e-4))
    assert result.noise == pytest.approx({"sd(y)": np.std(y - line.intercept - line.slope * T)})


def test_intervals_hold_the_truth_as_often_as_they_claim(net):
    truth, held = {"k1": 0.9, "k2": 0.3, "A": 10}, []
    for seed in range(200):
        result = fitting.fit(fitting.Problem(net, chain_data(seed), dict.fromkeys(truth, WIDE)), starts=1)
        held.append([result.intervals[name][0] <= value <= result.intervals[name][1] for name, value in truth.items()])
    assert all(0.9 <= share <= 0.99 for share in np.mean(held, axis=0))


@pytest.mark.parametrize("profiles", [False, True])
def test_factors_of_a_product_are_undetermined(profiles):
    net = crnlang.loads("param a = 2, b = 2, k2 = 1; species A = 10, B; A -> B [a * b]; B -> [k2]")
    problem = fitting.Problem(net, chain_data(), dict.fromkeys(["a", "b", "k2"], WIDE))
    result = fitting.fit(problem, starts=2, profiles=profiles)
    assert result.undetermined == ["a", "b"]
    joined = fitting.Problem(crnlang.loads(CHAIN), chain_data(), {"k1": WIDE, "k2": WIDE})
    expected = fitting.fit(joined, starts=1, profiles=profiles)
    assert result.values["a"] * result.values["b"] == pytest.approx(expected.values["k1"], rel=1e-4)
    assert result.intervals["k2"] == pytest.approx(expected.intervals["k2"], rel=1e-3)


@pytest.mark.parametrize("bounds", [(1e-6, 10), (0, 10)])
def test_a_value_at_its_bound_does_not_widen_the_others(bounds):
    """The data bend upwards, so the best loss would be negative."""
    y = 2 * T + 0.01 * T**2 + 0.1 * np.random.default_rng(0).normal(size=len(T))
    net = crnlang.loads("param rate = 1, loss = 0.1; species y; -> y [rate]; y -> [loss]")
    problem = fitting.Problem(net, pd.DataFrame({"time": T, "y": y}), {"rate": WIDE, "loss": bounds}, noise=0.1)
    quick, exact = (fitting.fit(problem, starts=1, profiles=profiles) for profiles in (False, True))
    assert quick.undetermined == exact.undetermined == ["loss"]
    assert quick.intervals["loss"] == pytest.approx(exact.intervals["loss"], rel=0.1)
    assert quick.intervals["rate"] == pytest.approx(exact.intervals["rate"], abs=0.03 * np.ptp(exact.intervals["rate"]))


def test_two_rates_that_could_swap_have_finite_intervals():
    """The data rise more steeply than any two steps can, so the best rates are equal and their slopes are the same."""
    net = crnlang.loads("param k1 = 1, k2 = 0.4; species A = 10, B, C; A -> B [k1]; B -> C [k2]")
    data = pd.DataFrame({"time": T, "C": 10 * stats.gamma.cdf(T, 2.5, scale=1.3)})
    problem = fitting.Problem(net, data, {"k1": WIDE, "k2": WIDE}, noise=0.2)
    quick, exact = (fitting.fit(problem, starts=1, profiles=profiles) for profiles in (False, True))
    assert quick.values["k1"] == pytest.approx(quick.values["k2"], rel=1e-2) and quick.undetermined == []
    assert quick.intervals["k1"] == pytest.approx(exact.intervals["k1"], rel=0.2)


def test_factors_at_opposite_bounds_stay_undetermined():
    net = crnlang.loads("param a = 1e-3, b = 900, k2 = 0.3; species A = 10, B; A -> B [a * b]; B -> [k2]")
    data = chain_data(noise=(0, 0))
    result = fitting.fit(fitting.Problem(net, data, {"a": (1e-3, 1), "b": (0.9, 900)}, noise=0.1), starts=1)
    assert result.intervals == {"a": (1e-3, 1), "b": (0.9, 900)}


def test_an_estimate_without_any_effect_holds_no_search_back():
    net = crnlang.loads(CHAIN + "; param idle = 1")
    data = pd.DataFrame({"time": [0, 0], "A": [2.9, 3.1]})
    result = fitting.fit(fitting.Problem(net, data, {"idle": WIDE, "k1": (0, math.inf), "A": WIDE}), starts=4)
    assert (result.found_by, result.undetermined) == (4, ["idle", "k1"])
    assert result.values["A"] == pytest.approx(3, rel=1e-5)


def test_a_profile_finds_a_bound_on_one_side_only():
    """A step that is over before the first measurement is only known to be fast."""
    data = chain_data(k1=500, noise=(0, 0.05)).drop(columns="A")
    problem = fitting.Problem(crnlang.loads(CHAIN), data, {"k1": (1, 1e4), "k2": (0.01, 1)}, noise=0.05)
    result = fitting.fit(problem, starts=3, profiles=True)
    low, high = result.intervals["k1"]
    rest = optimize.minimize_scalar(lambda k2: ((chain(low, k2)[1] - data.B) ** 2).sum(), bounds=(0.1, 0.5)).x
    drop = result.log_likelihood - stats.norm.logpdf(data.B, chain(low, rest)[1], 0.05).sum()
    assert (result.undetermined, high) == (["k1"], 1e4)
    assert drop == pytest.approx(stats.chi2.ppf(0.95, 1) / 2, rel=0.03)


def test_a_family_is_estimated_whole():
    net = crnlang.loads("param k[1..3] = 1; species x[1..3] = 1; for i in 1..3 { x[i] -> [k[i]] }")
    data = crnlang.simulate(net.with_values({"k": [0.2, 0.5, 2]}), 4, 9).to_pandas()
    result = fitting.fit(fitting.Problem(net, data, {"k": WIDE}), starts=2)
    assert result.values == pytest.approx({"k[1]": 0.2, "k[2]": 0.5, "k[3]": 2}, rel=1e-4)


@pytest.mark.parametrize("course", [{}, {"until": 3, "points": 4}], ids=["steady states", "time courses"])
def test_the_table_of_a_scan_is_many_experiments(course, tmp_path):
    net = crnlang.loads("param on = 1, off = 3; species A = 1, B = 2, C; A + B <=> C [on, off]")
    crnlang.scan(net, {"A": [1, 2, 4], "on": [1, 5]}, **course).to_csv(tmp_path / "scan.csv")
    problem = fitting.Problem(net.with_values({"off": 0.5}), tmp_path / "scan.csv", {"off": WIDE})
    assert len(problem.experiments) == 6
    assert problem.gradient() == pytest.approx(differences(problem, {"off": 0.5}), rel=1e-5)
    assert fitting.fit(problem, starts=1).values == pytest.approx({"off": 3}, rel=1e-4)


def test_a_failed_simulation_costs_a_step_and_not_the_fit():
    """A = 1 / (1 - k t) has no value at t = 8 from k = 0.125 up."""
    net = crnlang.loads("param k = 0.001; species A = 1; 2A -> 3A [k]")
    data = pd.DataFrame({"time": T, "A": 1 / (1 - 0.12 * T)})
    result = fitting.fit(fitting.Problem(net, data, {"k": (1e-3, 0.2)}, noise=0.1), starts=2)
    assert result.values["k"] == pytest.approx(0.12, rel=1e-5)
    assert result.found_by == 2
    with pytest.raises(CrnError, match=r"(?s)no start could be simulated.*rate constant is -"):
        fitting.fit(fitting.Problem(net, data, {"k": (-2, -1)}), starts=1)


def test_the_result_depends_only_on_the_seed(net):
    from distributed import LocalCluster

    problem = fitting.Problem(net, chain_data(), {"k1": WIDE, "k2": WIDE})
    alone = fitting.fit(problem, 3, seed=4, workers=1).to_dict()
    assert fitting.fit(problem, 3, seed=4, workers=2).to_dict() == alone
    assert fitting.fit(problem, 3, seed=5).starts != alone["starts"]
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert fitting.fit(problem, 3, seed=4, scheduler=cluster.scheduler_address).to_dict() == alone


def test_ctrl_c_keeps_the_best_so_far(net, monkeypatch):
    seen, real = [], descent.point_at

    def point_at(*arguments):
        if len(seen) == 2:
            raise KeyboardInterrupt
        seen.append(real(*arguments))
        return seen[-1]

    monkeypatch.setattr(descent, "point_at", point_at)
    problem = fitting.Problem(net, chain_data(), {"k1": WIDE, "k2": WIDE})
    with pytest.warns(CrnWarning, match="interrupted"):
        result = fitting.fit(problem, workers=1)
    assert result.interrupted
    assert result.log_likelihood == max(point.merit for point in seen) > problem.log_likelihood()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTime (s);A;B\r\n1;3,5;\r\n2,5;1,25;4\r\n;;\r\n",
        "My run\n\n# a comment\nB\ttime\tA\nNA\t1\t3.5\n4\t2.5\t1.25\n",
        "Time [h],A (mg/L),A (mg/L),B [µM]\n1,3.5,,\n2.5,,1.25,4\n",
        ',"t","A","B"\n0,2.5,1.25,4\n1,1,3.5,\n',
    ],
)
def test_tables_are_read_as_people_save_them(text, net, tmp_path):
    (tmp_path / "data.csv").write_bytes(text.encode())
    clean = pd.DataFrame({"time": [1, 2.5], "A": [3.5, 1.25], "B": [None, 4]})
    expected = fitting.Problem(net, clean, noise=1).log_likelihood()
    assert fitting.Problem(net, tmp_path / "data.csv", noise=1).log_likelihood() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,B\n1,2\n", "data.csv:1:1: error: there is no column called `time`"),
        ("time,Bb\n1,2\n", "(?s)data.csv:1:6.*did you mean `B`"),
        ("time,A,k1,k1\n1,2,3,4\n", "two columns for `k1`"),
        ("time,A,notes\n1,2,cloudy\n", "(?s)data.csv:1:8.*or remove it"),
        ("time,A[1]\n1,2\n", "there is no `A.1.`"),
        ("time,count(A)\n1,2\n", "data.csv:1:6.*needs a stochastic run"),
        ("time,B,start(A)\n1,2,3\n1,2,-1\n", "data.csv:3:5.*cannot be negative"),
        ("time,A\n1,2\n-1,2\n", "data.csv:3:1: error: each measurement needs a time"),
        ("time,A\n1,2\n2,lost\n", "data.csv:3:3: error: `lost` is not a number"),
        ("time,A\n1,inf\n", "must be finite"),
        ("time,A,k1\n1,2,3\n2,2,\n", "data.csv:3:.*`k1` needs a value in every row"),
        ("time,A,sd(A)\n1,2,0\n", "positive standard deviation"),
        ("time,A,sd(B)\n1,2,1\n", "no column `B`"),
        ("time,A\n", "no measurement"),
        ("time,k1\n1,2\n", "no measurement"),
    ],
)
def test_bad_data_are_refused_with_their_place(text, message, net, tmp_path):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(CrnError, match=message):
        fitting.Problem(net, tmp_path / "data.csv", {"k2": WIDE})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimate": {"k3": WIDE}}, "`k3` is not a species"),
        ({"estimate": {"k1": (2, 1)}}, "below its upper"),
        ({"estimate": {"k1": 3}}, "two numbers"),
        ({"estimate": {"A": (-1, 1)}}, "negative"),
        ({"noise": -1}, "positive number"),
        ({"noise": {"C": 1}}, "not measured"),
        ({}, "nothing to estimate"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, net):
    with pytest.raises(CrnError, match=message):
        fitting.fit(fitting.Problem(net, chain_data(), **arguments))


def test_replicates_side_by_side_are_all_used(net, tmp_path):
    (path := tmp_path / "data.csv").write_text("time,A,A\n1,3.5,3.9\n")
    expected = stats.norm.logpdf([3.5, 3.9], 10 / math.e).sum()
    for data in path, pd.read_csv(path):
        assert fitting.Problem(net, data, noise=1).log_likelihood() == pytest.approx(expected)


def test_times_in_another_unit_are_refused():
    net = crnlang.loads(f"units time = hour; {CHAIN}")
    assert fitting.Problem(net, pd.DataFrame({"Time (hrs)": [1], "A": [2]})).experiments
    with pytest.raises(CrnError, match="in minutes, but the network's are in hours"):
        fitting.Problem(net, pd.DataFrame({"Time (min)": [1], "A": [2]}))


def test_the_plot_follows_a_dose_to_its_peak():
    net = crnlang.loads("units time = hour; param k = 5; species A; A -> [k]; at 3.21 { A = 7 }")
    result = fitting.fit(fitting.Problem(net, pd.DataFrame({"time": [4, 40], "A": [0.1, 0]}), {"k": WIDE}, 0.01), 1)
    (panel,) = plot_fit(result).axes
    t, a = panel.lines[0].get_data()
    assert (a.max(), t[a.argmax() - 1], panel.get_xlabel()) == (7, pytest.approx(3.21), "time (h)")
    assert plot_fit(result, log="xy").axes[0].get_xscale() == "log"


def test_a_dose_response_is_drawn_against_the_dose():
    net, doses = crnlang.loads("param K = 1, u = 1; species A; -> A [u / (K + u)]; A -> [1]"), np.geomspace(0.1, 100, 5)
    data = pd.DataFrame({"u": doses, "time": math.inf, "A": doses / (3 + doses)})
    (panel,) = plot_fit(fitting.fit(fitting.Problem(net, data, {"K": WIDE}, noise=0.1), starts=1)).axes
    (u, curve), points = (line.get_data() for line in panel.lines)
    assert curve == pytest.approx(u / (3 + u), rel=1e-3) and np.array_equal(points, [doses, data.A])
    assert (panel.get_xscale(), panel.get_xlabel()) == ("log", "u, measured at the steady state")


def test_the_plot_has_the_data_under_the_fitted_course(net):
    data = chain_data()
    result = fitting.fit(fitting.Problem(net, data, {"k1": WIDE, "k2": WIDE}), starts=1)
    curve, points = plot_fit(result).axes[1].lines
    assert points.get_ydata() == pytest.approx(data.B)
    assert curve.get_ydata() == pytest.approx(chain(*result.values.values(), t=curve.get_xdata())[1], abs=1e-4)


def test_the_command_writes_the_network_and_the_plot(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chain.crn").write_text(CHAIN)
    chain_data().to_csv("low.csv", index=False)
    chain_data(1, start=20).assign(**{"start(A)": 20}).to_csv("high.csv", index=False)
    call = "fit", "chain.crn", "low.csv", "high.csv", "--estimate", "k1=1e-3:1e3", "k2=0:5", "--starts", 2
    outcome = cli(*call, "--noise", "A=0.1", "--profiles", "--json", "-o", "fitted.crn", "--plot", "fit.svg")
    found = json.loads(outcome.out)
    assert (outcome.status, list(found["noise"]), list(found["profiles"])) == (0, ["sd(B)"], ["k1", "k2"])
    assert found["values"] == pytest.approx({"k1": 0.9, "k2": 0.3}, rel=0.03)
    assert crnlang.load("fitted.crn").param_values == pytest.approx(list(found["values"].values()))
    assert "high.csv" in (tmp_path / "fit.svg").read_text()
    assert "of 2 starts found the best" in cli(*call).out
    assert "is also an input" in cli(*call, "-o", "low.csv").err
    assert cli("fit", "chain.crn", "low.csv").status == cli(*call, "--estimate", "k1").status == 2

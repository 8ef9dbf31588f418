"""What the pictures of runs, scans, branches and learning show."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection, PolyCollection, QuadMesh
from matplotlib.colors import LogNorm
from matplotlib.contour import ContourSet
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from scipy.stats import poisson

import crnlang
from crnlang import CrnError, hmm, plot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

BRUSSELATOR = "param b = 3; species X = 1, Y = 1; -> X [1]; X -> [1]; X -> Y [b]; 2X + Y -> 3X [1]"
UNEQUAL = "species big = 1000, large = 300, small = 0.1; big -> [1]; large -> [1]; small -> [1]"


def drawn(text, until=1, points=101, log=None, phase=None, **options):
    return plot.plot_run(crnlang.simulate(crnlang.loads(text), until, points, **options), log=log, phase=phase)


def named(panel):
    return [text.get_text() for text in panel.get_legend().get_texts()]


def labels(panel):
    return [line.get_label() for line in panel.lines]


def parts(panel, kind):
    return [one for one in panel.collections if isinstance(one, kind)]


def marks(panel):
    return [x for one in parts(panel, PathCollection) for x, _ in one.get_offsets()]


def test_a_large_species_does_not_flatten_a_small_one():
    upper, lower = drawn(UNEQUAL).axes
    assert (named(upper), lower.get_ylabel()) == (["big", "large"], "small")
    assert lower.lines[0].get_ydata() == pytest.approx(0.1 * np.exp(-lower.lines[0].get_xdata()), rel=1e-4)
    (together,) = drawn(UNEQUAL, log="y").axes
    assert (len(together.lines), together.get_xscale(), together.get_yscale()) == (3, "linear", "log")


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_sizes_each_quantity_is_drawn_once_and_can_be_seen(seed):
    random = np.random.default_rng(seed)
    starts = 10 ** random.uniform(-seed, seed, random.integers(2, 30 + 20 * seed)).round(3)
    figure = drawn("\n".join(f"species S{n} = {start}; S{n} -> [1]" for n, start in enumerate(starts)), points=5)
    rows = [row.get_text() for one in figure.axes if parts(one, QuadMesh) for row in one.get_yticklabels()]
    lines = [label for panel in figure.axes for label in labels(panel)]
    assert sorted(rows + lines) == sorted(f"S{n}" for n in range(len(starts)))
    for panel in figure.axes:
        assert len(panel.lines) <= 10 and all(one.get_ydata()[0] > panel.get_ylim()[1] / 17 for one in panel.lines)


def test_axes_are_logarithmic_where_the_data_need_it():
    growth = "species A = 1; A -> 2A [1]"
    assert [drawn(growth, until).axes[0].get_yscale() for until in (3, 30)] == ["linear", "log"]
    assert drawn(growth, 30, log="none").axes[0].get_yscale() == "linear"
    panel = drawn(growth, None, times=[0, *np.geomspace(1e-4, 1, 40)]).axes[0]
    assert (panel.get_xscale(), panel.get_xlim()) == ("log", pytest.approx((1e-4, 1)))
    assert drawn("species A = 1; A -> [1]", 300, log="y").axes[0].get_ylim()[0] > 1e-9
    with pytest.raises(CrnError, match="one of x, y, xy, none"):
        drawn(growth, log="both")


def test_a_conserved_total_is_drawn_flat():
    panel = drawn("species A = 3, B; A <=> B [1, 2]; let total = A + B").axes[1]
    assert (panel.get_ylabel(), panel.get_ylim()) == ("total", pytest.approx((0, 3.3)))


def test_a_long_family_is_a_heat_map():
    (panel,) = drawn("species U[i in 3..102] = i; for i in 3..102 { U[i] -> [1] }", points=11).axes
    (mesh,) = parts(panel, QuadMesh)
    assert np.allclose(mesh.get_array(), np.outer(np.arange(3, 103), np.exp(-np.linspace(0, 1, 11))), rtol=1e-4)
    assert (panel.get_ylabel(), panel.get_ylim(), list(panel.lines)) == ("index of U", (2.5, 102.5), [])
    (mesh,) = drawn("species U[i in 1..20] = 0.1^i; for i in 1..20 { U[i] -> [1] }").axes[0].collections
    assert isinstance(mesh.norm, LogNorm)


def test_a_large_network_shows_only_what_happens():
    text = "species U[i in 1..5000] = 1, idle = 2, trace = 1e-40; trace -> [1]; for i in 300..320 { U[i] -> [1] }"
    figure = drawn(text, points=3)
    assert [panel.get_ylim() for panel in figure.axes] == [(289.5, 330.5)]
    assert figure.get_supxlabel() == "Not shown: 4,961 quantities, for lack of change."


def test_a_grid_is_shown_at_four_moments():
    (panel,) = drawn("species U[i in 1..5, j in 1..6] = i * j; for i in 1..5, j in 1..6 { U[i, j] -> [1] }", 3, 4).axes
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["0", "1", "2", "3"]
    assert np.allclose(panel.images[0].get_array()[:, -6:], np.outer(range(1, 6), range(1, 7)) * np.exp(-3), rtol=1e-4)


def test_axes_carry_the_declared_units(tmp_path):
    text = """units time = minute, amount = nanomole, volume = litre
    compartment cell = 2; species A in cell = 1, B in cell, R in cell as amount = 1; go: A -> B [1]; R -> [1]"""
    crnlang.save(crnlang.loads(text), tmp_path / "same.xml")
    for network in crnlang.loads(text), crnlang.load(tmp_path / "same.xml"):
        axes = plot.plot_run(crnlang.simulate(network, 1, select=["A", "B", "R", "flux(go)"])).axes
        assert [panel.get_ylabel() for panel in axes] == ["concentration (nM)", "R (nmol)", "go (nmol/min)"]
        assert {panel.get_xlabel() for panel in axes} == {"time (min)"}
    panel = plot.plot_scan(crnlang.scan(network, {"A": [1, 2]}, until=1, select=["B"])).axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("start(A) (nM)", "B (nM)")


def test_bands_are_the_quantiles_of_the_molecules():
    (panel,) = drawn("-> A [1.2]; A -> [1]", 10, 3, stochastic=True, runs=4000, seed=1, select=["count(A)"]).axes
    ends = [band.get_paths()[0].vertices for band in parts(panel, PolyCollection)]
    expected = poisson.ppf([[0.05, 0.95], [0.25, 0.75]], 1.2).tolist()
    assert [sorted(set(one[one[:, 0] == 10, 1])) for one in ends] == expected
    assert min(one[:, 1].min() for one in ends) == 0 and panel.get_ylabel() == "A (molecules)"
    assert panel.lines[0].get_ydata()[-1] == pytest.approx(1.2, abs=0.06)


@pytest.mark.parametrize("options", [{}, {"stochastic": True, "runs": 3}])
def test_timed_events_are_marked(options):
    text = "A -> [1]; at 0.1 every 0.1 until 0.3 { A = 5 }; at 0.75 { A = 9 }; at 2 { A = 1 }"
    (panel,) = drawn(text, **options).axes
    assert marks(panel) == pytest.approx([0.1, 0.2, 0.3, 0.75]) and len(parts(panel, LineCollection)) == 1
    figure = drawn("A -> [1]; at 0 every 0.005 { A = 5 }", **options)
    assert not marks(figure.axes[0]) and "too many" in figure.get_supxlabel()


def test_conditional_events_are_marked_where_they_fired():
    (panel,) = drawn("species A = 1; A -> [1]; when A < 0.5 { A = 1 }", until=2, points=3).axes
    assert marks(panel) == pytest.approx(np.log([2, 4]), rel=1e-4)


def test_a_scan_marks_only_events_that_all_its_runs_share():
    network = crnlang.loads("param T = 0.5, k = 1; A -> [k]; at T { A = 5 }")
    shown = [marks(plot.plot_scan(crnlang.scan(network, {name: [0.2, 0.4]}, 1, 5)).axes[0]) for name in ("k", "T")]
    assert shown == [[0.5], []]


def test_a_phase_plane_has_the_trajectory_and_the_nullclines():
    run = crnlang.simulate(crnlang.loads(BRUSSELATOR), 20, 400)
    (panel,) = plot.plot_run(run, phase=("X", "Y")).axes
    assert np.array_equal(panel.lines[0].get_xydata(), np.c_[run["X"], run["Y"]])
    (x, y), (u, v) = (one.get_paths()[0].vertices.T for one in parts(panel, ContourSet))
    assert np.abs(1 - 4 * x + x * x * y).max() < 0.01 and np.abs(u * (3 - u * v)).max() < 0.01
    (field,) = parts(panel, Quiver)
    assert np.array_equal(np.sign(field.V), np.sign(3 - field.X * field.Y))
    for more, has_flow in ("X + Z -> [1]", False), ("-> X [rate = time]", False), ("X -> by Z [1]", True):
        (panel,) = drawn(f"{BRUSSELATOR}; species Z = 1; {more}", phase=("X", "Y")).axes
        assert bool(parts(panel, Quiver)) == has_flow


def test_a_scan_of_start_values_is_a_phase_portrait():
    for name, has_flow in ("X", True), ("b", False):
        result = crnlang.scan(crnlang.loads(BRUSSELATOR), {name: [1, 2]}, 5, 50)
        (panel,) = plot.plot_scan(result, phase=("X", "Y")).axes
        assert list(panel.lines[1].get_ydata()) == list(result["Y"][1]) and bool(parts(panel, Quiver)) == has_flow


@pytest.mark.parametrize(("phase", "message"), [("MP", "two names"), (("M", "P"), "is a family"), (("M", "Q"), "`Q`")])
def test_a_phase_plane_needs_two_quantities(phase, message):
    with pytest.raises(CrnError, match=message):
        plot.plot_run(crnlang.simulate(crnlang.load("polymer"), 1), phase=phase)


def test_a_scan_keeps_a_family_apart_from_lone_quantities():
    result = crnlang.scan(crnlang.load("polymer"), {"M": [10, 5]}, until=1)
    _, derived, family = plot.plot_scan(result).axes
    assert named(derived) == ["mass", "mean_length"]
    assert list(derived.lines[1].get_ydata()) == list(result["mean_length"][::-1])
    assert family.collections[0].get_array().shape == (50, 2)


def test_time_courses_of_a_scan_show_lone_quantities_first():
    figure = plot.plot_scan(crnlang.scan(crnlang.load("polymer"), {"M": [5, 10]}, until=1, points=3))
    assert [panel.get_ylabel() for panel in figure.axes[:4]] == ["M", "mass", "mean_length", "P[1]"]
    assert "Not shown" in figure.get_supxlabel()


def test_the_emissions_of_two_dice_can_be_told_apart():
    fit = hmm.learn(["1234566"], hmm.HMM.random(2, list("123456")), "classical", iterations=2)
    emissions = plot.plot_learning([fit]).axes[-1]
    assert len(named(emissions)) == len({(line.get_color(), line.get_linestyle()) for line in emissions.lines}) == 12


def test_every_one_of_25_symbols_is_named():
    symbols = list(" abcdefghijklmnopqrstuvwx")
    fit = hmm.learn([symbols], hmm.HMM.random(2, symbols), "classical", iterations=2)
    emissions = plot.plot_learning(fit).axes[-1]
    assert [tick.get_text() for tick in emissions.get_xticklabels()] == ["␣", *symbols[1:]]
    assert np.array_equal(emissions.images[0].get_array(), fit.model.psi)


def test_names_stay_text(tmp_path):
    text = 'set K = {"$x^{", "$a$", "<&-->"}; species _A[k in K] = 1; for k in K { _A[k] -> [1] }'
    (tmp_path / "$n_^$.crn").write_text(text)
    run = crnlang.simulate(crnlang.load(tmp_path / "$n_^$.crn"), 1)
    figure = plot.plot_run(run, tmp_path / "run.svg")
    shown = {one.get_text().replace(r"\$", "$").strip() for one in figure.findobj(Text)}
    assert shown >= {"$n_^$", "_A[$x^{]", "_A[$a$]", "_A[<&-->]"}
    assert "Oblique" not in ET.tostring(ET.parse(tmp_path / "run.svg").getroot(), "unicode")  # as mathematics is set


@pytest.mark.parametrize(
    ("text", "log"),
    [
        ("param k = 1", None),
        ("species A, B[1..12]", "xy"),
        ("species A; let nothing = A / A; let all = 1 / A; let many[i in 1..12] = A / A", None),
        ("variable V[i in 1..12] = -i, W = -1; d/dt W = -1; for i in 1..12 { d/dt V[i] = 3 }", "y"),
    ],
)
def test_odd_runs_are_drawn(text, log, tmp_path):
    plot.plot_run(crnlang.simulate(crnlang.loads(text), 1, 2), tmp_path / "run.png", log=log)
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        ("simulate --until 5 --phase X Y", "dX/dt = 0"),
        ("scan --vary start(X)=1,2 --until 5 --points 9 --phase X Y", "dY/dt = 0"),
        ("branch --vary b=0.01:10 --starts 3 --log none", "mathdefault{8}"),
    ],
)
def test_commands_pass_the_options_on(cli, tmp_path, call, shown):
    (path := tmp_path / "b.crn").write_text(BRUSSELATOR)
    assert cli(*call.split(), path, "--plot", tmp_path / "a.svg").status == 0
    assert shown in (tmp_path / "a.svg").read_text()
    assert "needs --plot" in cli(*call.split(), path).err


def test_a_phase_plane_is_checked_before_the_run(cli, tmp_path):
    outcome = cli(
        "simulate", "polymer", "--until", 1, "--select", "M", "--phase", "M", "mass", "--plot", tmp_path / "a.png"
    )
    assert (outcome.status, outcome.out) == (1, "") and "`mass` is in the phase plane" in outcome.err

"""Our SBML and COMBINE archives, read by libsbml, COPASI, libRoadRunner and ourselves."""

import random
import re
import zipfile

import basico
import libsbml
import numpy as np
import pytest
import roadrunner

import crnlang
from crnlang.ir.batches import is_catalytic_monomolecular

UNITS = """
units time = minute, amount = nanomole, volume = millilitre
param k = 2, A0 = 3
compartment cell = 2
species A in cell = A0, B in cell, C in cell as amount = 1
2A -> B by C [k = k / 4]
B -> [k = 0.1]
-> B [k = 3]
"""
EVERYTHING = """
set Side = {left, "far right", "<&>"}
param k[1..3] = [1, 2, 0.5]
param scaled[n in 1..3] = k[n] / n
compartment cell = 10
species P[n in 1..3, Side] in cell = k[n]
species T[i in 1..3, j in 1..i] = i / j
species α = 1, x' = 2, time = 1, a_1 = 1, a[1..2] = 3, `in` = 1
variable V = -1
let total[s in Side] = sum(P[n, s] for n in 1..3)
P[1, left] @constant 4
for n in 1..2, s in Side { P[n, s] <=> P[n + 1, s] by α [kf = scaled[n], kr = 0.3] }
for i in 1..3, j in 1..i { T[i, j] + T[i, i] -> x' [k = k[j]] }
1.5 a[1] -> a_1 + time by 2 `in`
a[2] -> [rate = a[2]^2 / (1 + total[left])]
d/dt V = α - V
"""
NETWORKS = {"baum-welch": None, "polymer": None, "michaelis-menten": None, "units": UNITS, "everything": EVERYTHING}


def network_named(name):
    return crnlang.loads(NETWORKS[name]) if NETWORKS[name] else crnlang.load(name)


def problems(path):
    document = libsbml.readSBML(str(path))
    document.checkConsistency()
    return [document.getError(i).getMessage() for i in range(document.getNumErrors())]


def assert_same_dynamics(ours, theirs):
    assert sorted(theirs.species) == sorted(ours.species) and theirs.n_reactions == ours.n_reactions
    order = [theirs.species.index(name) for name in ours.species]
    assert theirs.x0[order].tolist() == ours.x0.tolist()
    x = np.random.default_rng(0).random(ours.n_species)
    np.testing.assert_allclose(crnlang.rhs(theirs)(0, x)[order], crnlang.rhs(ours)(0, x[order]), atol=1e-12)


def assert_copasi_agrees(table, run):
    assert len(table.columns)
    np.testing.assert_allclose(table.index, run.t)
    for name in table.columns:
        np.testing.assert_allclose(table[name], run[name], rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_sbml_is_silent_and_comes_back_the_same(name, compact, tmp_path):
    network = network_named(name)
    crnlang.save(network, path := tmp_path / "model.xml", compact=compact)
    assert problems(path) == []
    assert_same_dynamics(network, back := crnlang.load(path))
    assert back.units == network.units
    count = [sum(block.size for block in one.blocks if block.mass_action) for one in (network, back)]
    assert count[0] == count[1]
    crnlang.save(back, tmp_path / "model.crn")
    assert_same_dynamics(network, crnlang.load(tmp_path / "model.crn"))


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("name", ["baum-welch", "units", "everything"])
def test_roadrunner_runs_it_to_our_result(name, compact, tmp_path):
    crnlang.save(network_named(name), path := tmp_path / "model.xml", compact=compact)
    document = libsbml.readSBML(str(path))
    names = {one.getId(): one.getName() for one in document.getModel().getListOfSpecies()}
    peer = roadrunner.RoadRunner(str(path))
    peer.integrator.relative_tolerance = 1e-10
    run = crnlang.simulate(network_named(name), 2, 3, rtol=1e-10)
    for own, amounts in zip(names.values(), np.array(peer.simulate(0, 2, 3, list(names))).T):
        np.testing.assert_allclose(run.amount(own), amounts, rtol=1e-6, atol=1e-9, err_msg=own)


@pytest.mark.parametrize("seed", range(20))
def test_random_networks_survive_the_trip(seed, tmp_path):
    draw = random.Random(seed)

    def side(least):
        return " + ".join(f"{draw.choice(['', '', '2 '])}{draw.choice('ABCDE')}" for _ in range(draw.randint(least, 2)))

    lines = ["compartment u = 2", "compartment v = 0.3", "param k = 0.7"]
    for name in "ABCDE":
        home = draw.choice(["", "in u", "in v", "in u as amount"])
        lines.append(f"{draw.choice(['species'] * 4 + ['constant'])} {name} {home} = {draw.random()}")
    for _ in range(8):
        rate = draw.choice(["k = k", "k = 0.2", "k = 3 * k", "rate = A / (k + B)", "rate = k * C^2"])
        lines.append(f"{side(0)} -> {side(1)} {draw.choice(['', 'by ' + side(1)])} [{rate}]")
    network = crnlang.loads("\n".join(lines))
    crnlang.save(network, path := tmp_path / "model.xml", compact=bool(seed % 2))
    assert_same_dynamics(network, crnlang.load(path))


def test_families_come_back_and_ids_still_work(tmp_path):
    crnlang.save(crnlang.loads(EVERYTHING), path := tmp_path / "model.xml")
    run = crnlang.simulate(crnlang.load(path, {"k_1": 7, "a[2]": 5, "scaled[2]": 9}), 1, 2)
    assert run["P"].shape == (2, 3, 3) and run["T"].shape == (2, 3, 3)
    assert run["P[1,far right]"][0] == run["P_1_far_right"][0] == 7 and run["a"][0].tolist() == [3, 5]
    assert run["scaled[1]"][0] == 7 and run["scaled[2]"][0] == 9 and run["total[left]"][0] == 6.5


def test_the_model_does_not_take_the_id_of_a_reaction(tmp_path):
    (tmp_path / "R1.crn").write_text("A @i 1; A -> B")
    crnlang.save(crnlang.load(tmp_path / "R1.crn"), tmp_path / "R1.xml")
    assert problems(tmp_path / "R1.xml") == []


def test_units_reach_the_file(tmp_path):
    crnlang.save(crnlang.loads(UNITS), path := tmp_path / "model.xml")
    document = libsbml.readSBML(str(path))
    model = document.getModel()

    def parts(id):
        units = model.getUnitDefinition(id).getListOfUnits()
        return {
            libsbml.UnitKind_toString(u.getKind()): (u.getMultiplier(), u.getScale(), u.getExponent()) for u in units
        }

    assert parts(model.getTimeUnits()) == {"second": (60, 0, 1)}
    assert parts(model.getParameter("A0").getUnits()) == {"mole": (1, -9, 1), "litre": (1, -3, -1)}
    expected = {"mole": (1, -9, -2), "litre": (1, -3, 1), "second": (60, 0, -1)}
    assert parts(model.getParameter("k").getUnits()) == expected
    basico.load_model(str(path))
    assert basico.get_model_units()["quantity_unit"] == "nmol"


def test_the_compact_form_has_modifiers_and_a_function_for_each_arity(tmp_path):
    crnlang.save(crnlang.load("baum-welch"), path := tmp_path / "model.xml", compact=True)
    document = libsbml.readSBML(str(path))
    model = document.getModel()
    assert {(one.getNumReactants(), one.getNumProducts()) for one in model.getListOfReactions()} == {(1, 1)}
    assert model.getNumFunctionDefinitions() == len({one.getNumModifiers() for one in model.getListOfReactions()}) == 5


@pytest.mark.parametrize(("compact", "level"), [(False, (2, 4)), (False, (3, 1)), (True, (2, 4))])
def test_a_network_that_copasi_changed_runs_as_in_copasi(compact, level, tmp_path):
    crnlang.save(crnlang.load("baum-welch"), tmp_path / "ours.xml", compact=compact)
    basico.load_model(str(tmp_path / "ours.xml"))
    assert compact or set(basico.get_reactions()["function"]) == {"Mass action (irreversible)"}
    for name, value in {"theta[H1,H1]": 0.55, "theta[H1,H2]": 0.45}.items():
        basico.set_species(name, exact=True, initial_concentration=value)
    basico.set_parameters("speed[psi]", exact=True, initial_value=2.5)
    basico.save_model(str(tmp_path / "theirs.xml"), type="sbml", sbml_level=level[0], sbml_version=level[1])
    network = crnlang.load(tmp_path / "theirs.xml")
    run = crnlang.simulate(network, 100, 11, rtol=1e-10)
    assert is_catalytic_monomolecular(network) and run["theta"][0].tolist() == [[0.55, 0.45], [0.4, 0.6]]
    assert_copasi_agrees(basico.run_time_course(duration=100, intervals=10, r_tol=1e-10), run)


def test_a_dimerisation_made_in_copasi_is_mass_action(tmp_path):
    basico.new_model(name="dimers")
    basico.add_reaction("binding", "2 * A = B")
    basico.save_model(str(path := tmp_path / "dimers.xml"), type="sbml")
    network = crnlang.load(path)
    assert all(block.mass_action for block in network.blocks)
    assert_copasi_agrees(basico.run_time_course(duration=5, intervals=5, r_tol=1e-10), crnlang.simulate(network, 5, 6))


def plotted():
    return [curve["name"] for curve in basico.get_plot_dict(0)["curves"]]


@pytest.mark.parametrize("options", [[], ["--compact"]])
def test_copasi_runs_an_archive_to_our_result(options, cli, tmp_path):
    path = tmp_path / "model.omex"
    assert cli("compile", "baum-welch", "-o", path, *options).status == 0
    basico.load_model(str(path))
    assert plotted() == [name for name in crnlang.load("baum-welch").species if name.startswith(("theta", "psi"))]
    assert_copasi_agrees(basico.run_time_course(), crnlang.simulate(crnlang.load("baum-welch"), 1000, 201, rtol=1e-10))


def test_an_archive_holds_the_chosen_time_course(cli, tmp_path):
    (source := tmp_path / "model.crn").write_text(EVERYTHING)
    options = "--until 2.5 --points 6 --rtol 1e-9 --atol 1e-13 --select V --select total"
    path = tmp_path / "model.omex"
    assert cli("compile", source, "-o", path, *options.split()).status == 0
    assert sorted(zipfile.ZipFile(path).namelist()) == ["experiment.sedml", "manifest.xml", "model.xml"]
    basico.load_model(str(path))
    task = basico.get_task_settings(basico.T.TIME_COURSE)
    assert (task["problem"]["Duration"], task["problem"]["StepNumber"]) == (2.5, 5)
    assert (task["method"]["Relative Tolerance"], task["method"]["Absolute Tolerance"]) == (1e-9, 1e-13)
    assert plotted() == ["V", "total[left]", "total[far right]", "total[<&>]"]


def test_an_archive_plots_an_amount_as_an_amount(tmp_path):
    network = crnlang.loads("compartment cell = 10; species A in cell as amount = 7, B in cell = 3; A -> B [1e-9]")
    crnlang.save(network, path := tmp_path / "model.omex")
    basico.load_model(str(path))
    curves = basico.get_plot_dict(0)["curves"]
    assert [curve["name"] for curve in curves] == ["A", "B"]
    table = basico.run_time_course_with_output([curve["channels"][1] for curve in curves])
    assert table.iloc[-1].tolist() == pytest.approx([7, 3])
    # Readers of SED-ML take a species for its concentration, and a parameter for what it is.
    experiment = zipfile.ZipFile(path).read("experiment.sedml").decode()
    assert re.findall(r"sbml:(\w+)\[@id", experiment) == ["parameter", "species"]


def test_an_archive_names_the_solver_under_which_tellurium_applies_its_tolerances(tmp_path):
    crnlang.save(crnlang.load("oscillator"), path := tmp_path / "model.omex")
    assert '<algorithm kisaoID="KISAO:0000088">' in zipfile.ZipFile(path).read("experiment.sedml").decode()


def test_a_failed_archive_leaves_the_old_file(cli, tmp_path):
    (path := tmp_path / "model.omex").write_text("old")
    assert "did you mean `theta`" in cli("compile", "baum-welch", "-o", path, "--select", "thetta").err
    assert cli("compile", "baum-welch", "-o", tmp_path / "model.xml", "--until", 5).status == 2
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_compile_says_what_helps_a_large_file(cli, tmp_path):
    large = ["baum-welch", "--set", "L=100", "--set", f"data=[{'v1, v2, ' * 50}]", "-o"]
    advice = cli("compile", *large, tmp_path / "model.xml").err
    assert "slow to load" in advice and "--compact" in advice and "--fold-constants leaves 2,184 reactions" in advice
    assert "--" not in cli("compile", *large, tmp_path / "model.xml", "--compact", "--fold-constants").err
    assert "slow" not in cli("compile", *large, tmp_path / "model.crn").err
    assert "slow" not in cli("compile", "baum-welch", "-o", tmp_path / "model.xml").err


@pytest.mark.parametrize("extension", ["xml", "crn"])
def test_start_values_still_follow_their_params(extension, tmp_path):
    crnlang.save(crnlang.loads(UNITS), path := tmp_path / f"model.{extension}")
    assert crnlang.load(path, {"A0": 8}).x0[0] == 8
    crnlang.save(crnlang.loads(UNITS, {"A": 5}), path)
    assert crnlang.load(path, {"A0": 8}).x0[0] == 5


@pytest.mark.parametrize(
    ("text", "reversible"),
    [
        ("A -> B [rate = A / (1 + B)]", False),
        ("A -> B [rate = A - B]", True),
        ("A -> B [rate = A - 3]", True),
        ("A -> B [rate = -3]", True),
        ("A -> B [rate = (A - 3)^3]", True),
        ("A -> B [rate = log(A)]", True),
        ("A -> B [rate = 1 if A > 1 else -1]", True),
        ("A -> B [rate = max(0, A - 3) + (A - 3)^2 + A^-1 + exp(-A) + (1 if A - B > 0 else 0)]", False),
        ("param k = 1\nA -> B [rate = k * A]\nat 1 { k = -1 }", True),
        ("param k = 1, q = 2 * k\nA -> B [rate = q * A]\nat 1 { k = k - 2 }", True),
        ("param k = 1\nA -> B [k = k / 2]\nat 1 { k = 2 * k; A = A - 1 }", False),
        ("A -> B [rate = C]\nd/dt C = -1", True),
        ("species A, B\nvariable V = -1\nA -> B by V", True),
        ("compartment c = 2\nd/dt c = 1 - c\nspecies A in c, B in c\nA -> B", False),
        ("let net = A - B\nlet v = 2 * net\nA -> B [rate = v]", True),
        ("species A, B\nvariable V = 1\nd/dt V = -1\nA -> B [rate = V * A]", True),
        ("param k = -1\nA -> B [rate = k * B / (1 + A)]", True),
    ],
)
def test_a_reaction_whose_rate_may_be_negative_is_reversible(text, reversible, tmp_path):
    crnlang.save(crnlang.loads(text), tmp_path / "net.xml")
    document = libsbml.readSBML(str(tmp_path / "net.xml"))
    assert document.getModel().getReaction(0).getReversible() == reversible

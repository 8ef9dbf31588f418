"""Every back end against the naive expansion of random programs. CRNLANG_SEEDS=3000 runs more of them."""

import os
import runpy
from dataclasses import replace
from functools import cache
from itertools import pairwise

import libsbml
import numpy as np
import pytest
import roadrunner
import sympy
from programs import generate
from scipy import sparse
from scipy.integrate import solve_ivp

import crnlang

pytestmark = pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")

TIME = 0.37
SHARES = np.linspace(0, 1, 5)  # of a run, at which its events may come

# With its cache, libRoadRunner cannot compile an assignment rule that is read in two separate conditional branches.
roadrunner.Config.setValue(roadrunner.Config.LLVM_SYMBOL_CACHE, False)


def seeds(quick, *awkward):
    return pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("CRNLANG_SEEDS", quick))), *awkward}))


def drawn(seed, events=True, jumps=True):
    """Half the programs have modules, lists and tables, and a third have events."""
    return generate(seed, jumps, modules=seed % 4 in (1, 2), doses=events and seed % 3 == 2)


@cache
def case(seed, events=True):
    """A program, its network, and a state in which no term vanishes."""
    program = drawn(seed, events)
    return program, crnlang.loads(program.text), np.random.default_rng(seed).uniform(0.2, 1.5, len(program.species))


def assert_close(actual, expected, tolerance=1e-10):
    actual = actual.toarray() if sparse.issparse(actual) else np.asarray(actual, float)
    scale = 1 + np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False, strict=True)


def between_events(network):
    return crnlang.rhs(replace(network, events=()))


def assert_same_system(network, program, x):
    assert network.species == program.species
    assert_close(network.x0, program.x0)
    assert_close(between_events(network)(TIME, x), program.rhs(TIME, x))


@seeds(150)
def test_species_counts_and_rhs(seed):
    program, network, x = case(seed)
    assert network.n_reactions == len(program.reactions)
    assert network.subnetwork_sizes() == program.subnetworks
    assert_same_system(network, program, x)


@seeds(60)
def test_jacobian(seed):
    program, network, x = case(seed)
    assert_close(between_events(network).jacobian(TIME, x), program.jacobian(TIME, x))


@seeds(30)
def test_sympy(seed):
    program, network, x = case(seed)
    odes = crnlang.odes(network, between_events=True)
    assert [symbol.name for symbol in odes] == program.species
    values = {symbol: sympy.Float(value) for symbol, value in zip(odes, x)}
    for symbol in set().union(*(expr.free_symbols for expr in odes.values())) - set(odes):
        values[symbol] = sympy.Float(TIME)
    assert_close([float(expr.xreplace(values)) for expr in odes.values()], program.rhs(TIME, x))


@seeds(25, 264, 503)
def test_python_file(seed, tmp_path):
    program, network, x = case(seed, events=False)
    crnlang.save(network, tmp_path / "system.py")
    module = runpy.run_path(tmp_path / "system.py")
    assert list(module["SPECIES"]) == program.species
    assert_close(module["X0"], program.x0)
    assert_close(module["rhs"](TIME, x), program.rhs(TIME, x))
    assert_close(module["jacobian"](TIME, x), program.jacobian(TIME, x))


@seeds(60, 175, 270)
def test_flat_text_reads_back(seed, tmp_path):
    program, network, x = case(seed)
    crnlang.save(network, tmp_path / "flat.crn")
    flat = crnlang.load(tmp_path / "flat.crn")
    assert flat.n_reactions == len(program.reactions)
    assert_same_system(flat, program, x)


@pytest.mark.parametrize("suffix", ["crn", "xml"])
@pytest.mark.parametrize("seed", range(2, int(os.environ.get("CRNLANG_SEEDS", 30)), 3))
def test_events_read_back(seed, suffix, tmp_path):
    """So early that the reactions have done nothing yet, the events alone make the state."""
    program = drawn(seed)
    crnlang.save(crnlang.loads(program.text, {"moment": 1e-18}), tmp_path / f"net.{suffix}")
    run, x = crnlang.simulate(crnlang.load(tmp_path / f"net.{suffix}"), 1e-18, points=2), program.x0
    for share in SHARES:
        x = program.after_events(share, 0, x)
    assert_close(np.sort(run.states[-1]), np.sort(x), 1e-7)


@seeds(60)
def test_folded_constants(seed, tmp_path):
    program, network, x = case(seed)
    x = np.where([name in program.constant for name in program.species], program.x0, x)
    folded = crnlang.fold_constants(network)
    assert_same_system(folded, program, x)
    crnlang.save(folded, tmp_path / "flat.crn")
    assert_same_system(crnlang.load(tmp_path / "flat.crn"), program, x)


def naive_course(program, until):
    states = [program.x0]
    for start, end in pairwise(SHARES):
        # SciPy's default method may step over a switch in time without seeing its error.
        x = solve_ivp(program.rhs, (start * until, end * until), states[-1], "LSODA", rtol=1e-10, atol=1e-12).y[:, -1]
        states.append(program.after_events(end, end * until, x))
    return np.array(states)


@seeds(30)
def test_simulation(seed):
    program = drawn(seed, jumps=False)
    # Random networks may explode, so each runs for about one of its own time scales.
    x = program.x0 + 0.5
    until = 1 / (1 + max(np.abs(program.jacobian(0, x)).sum(axis=1).max(), np.abs(program.rhs(0, x)).max()))
    network = crnlang.loads(program.text, {"moment": until} if program.events else {})
    run = crnlang.simulate(network, times=until * SHARES, rtol=1e-10, atol=1e-12)
    expected = naive_course(program, until)
    assert_close([run[name] for name in program.species], expected.T, 1e-7)
    derived = program.derived_values(until, expected[-1])
    assert_close([run[name][-1] for name in derived], np.array(list(derived.values()), float), 1e-6)


@seeds(25)
def test_sbml(seed, tmp_path):
    program, network, x = case(seed)
    crnlang.save(network, tmp_path / "net.xml")
    document = libsbml.readSBMLFromFile(str(tmp_path / "net.xml"))
    document.checkConsistency()
    assert [document.getError(i).getMessage() for i in range(document.getNumErrors())] == []
    model = document.getModel()
    assert model.getNumReactions() == len(program.reactions)
    # A `variable` becomes a parameter, since SBML's species are not meant to be negative.
    keys = {one.getName(): one.getId() for one in model.getListOfParameters() if one.getName() in program.rules}
    for one in model.getListOfSpecies():
        keys[one.getName()] = one.getId() if one.getHasOnlySubstanceUnits() else f"[{one.getId()}]"
    assert sorted(keys) == sorted(program.species)

    runner = roadrunner.RoadRunner(str(tmp_path / "net.xml"))
    assert_close([runner[keys[name]] for name in program.species], program.x0)
    runner.model.setTime(TIME)
    for name, value in zip(program.species, x):
        runner[keys[name]] = value
    rates = [0 if name in program.constant else runner[f"{keys[name]}'"] for name in program.species]
    assert_close(rates, program.rhs(TIME, x))

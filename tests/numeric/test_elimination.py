"""The planned elimination of small networks, against the sparse Jacobian and NumPy."""

from ctypes import CFUNCTYPE, c_int, c_int64
from dataclasses import replace

import numpy as np
import pytest
from programs import generate

import crnlang
from crnlang.ir.batches import may_change
from crnlang.numeric.elimination import plan_elimination
from crnlang.numeric.lowering import lower
from crnlang.solver.cvode import Cvode

pytestmark = pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")


def lowered(network):
    return lower(network, network.blocks, may_change(network.blocks, network.n_species), integrating=False)


def call(address, *words):
    return CFUNCTYPE(c_int, *[c_int64] * len(words))(address)(*words)


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("seed", range(25))
def test_every_lane_solves_its_own_newton_system(seed, lanes):
    network, draw = replace(crnlang.loads(generate(seed).text), events=()), np.random.default_rng(seed)
    moving, own = may_change(network.blocks, network.n_species), lowered(network)
    solver = Cvode(own, plan_elimination(own), lanes=lanes)
    for w in solver.rows:
        own.formulas.bind(network, w)
        own.formulas.refresh(w)
    solver.rows_to_lanes()
    states, gammas, b = draw.uniform(0.2, 1.5, (3, moving.sum(), lanes))
    rates, x = solver.rates(0.37, states.ravel()).reshape(states.shape), np.empty_like(b)
    solver.workspace.linear.gammas[:] = gammas.ravel()
    assert call(solver.status.factorer, solver.run, 0)
    call(solver.status.solver, solver.run, b.ctypes.data, x.ctypes.data, 0)
    f, state = crnlang.rhs(network), network.x0.copy()
    for lane in range(lanes):
        state[moving] = states[:, lane]
        np.testing.assert_allclose(rates[:, lane], f(0.37, state)[moving], rtol=1e-10, atol=1e-10)
        jacobian = f.jacobian(0.37, state).toarray()[np.ix_(moving, moving)]
        expected = np.linalg.solve(np.eye(len(b)) - gammas[:, lane, None] * jacobian, b[:, lane])
        np.testing.assert_allclose(x[:, lane], expected, rtol=1e-7, atol=1e-9)


def test_a_hub_is_eliminated_last_and_so_fills_nothing_in():
    plan = plan_elimination(lowered(crnlang.loads("species H, X[1..50]\nfor i in 1..50 { H <=> X[i] [1, 2] }")))
    assert len(plan.places) == 2 * 100 and len(plan.updates) == 3 * 50


def test_a_dense_network_is_left_to_the_general_solver():
    text = "species X[1..45] = 1\nfor i in 1..45, j in 1..45 if i != j { X[i] -> X[j] [i] }"
    network = crnlang.loads(text)
    assert plan_elimination(lowered(network)) is None
    shares = 1 / np.arange(1, 46)
    np.testing.assert_allclose(crnlang.simulate(network, 10)["X"][-1], 45 * shares / shares.sum(), rtol=1e-5)

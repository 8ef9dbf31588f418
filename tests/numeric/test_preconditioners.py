"""Networks too large to factor exactly: grids, which get multigrid, and dense blocks."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import crnlang

SHEET = """
param N = 24, Dx = 1e4, Dy = 1e4, k = 0.5
species A[i in 1..N, j in 1..N] = 1 + cos(pi * (i - 0.5) / N) * cos(2 * pi * (j - 0.5) / N)
for i in 1..N, j in 1..N {
  A[i, j] -> [k]
  if i < N { A[i, j] <=> A[i + 1, j] [Dx, Dx] }
  if j < N { A[i, j] <=> A[i, j + 1] [Dy, Dy] }
}
"""

BUFFERED = """
param N = 6, D = 1e4
species A[i in 1..N, j in 1..N, k in 1..N] = 5 if i + j < 5 else 0, B[1..N, 1..N, 1..N] = 1, C[1..N, 1..N, 1..N], pool
for i in 1..N, j in 1..N, k in 1..N {
  A[i, j, k] + B[i, j, k] <=> C[i, j, k] [1e4, 1e3]
  A[i, j, k] -> pool [rate = A[i, j, k] / (1 + A[i, j, k] + pool / N^3)]
  if i < N { A[i, j, k] <=> A[i + 1, j, k] [D, D] }
  if j < N { A[i, j, k] <=> A[i, j + 1, k] [D, D] }
  if k < N { A[i, j, k] <=> A[i, j, k + 1] [D, 1.2 * D] }
}
"""


@pytest.mark.parametrize(("along", "across"), [(1e4, 1e4), (1e4, 1.0), (1e-3, 1e-3)])
def test_a_mode_of_a_sheet_decays_at_its_own_rate(along, across):
    network, times = crnlang.loads(SHEET, {"Dx": along, "Dy": across}), np.array([1e-3, 1e-2, 1, 4])
    run = crnlang.simulate(network, times=times, rtol=1e-8, sensitivities=["k"])
    rate = 2 * along * (1 - np.cos(np.pi / 24)) + 2 * across * (1 - np.cos(2 * np.pi / 24))
    expected = np.exp(-0.5 * times[:, None]) * (1 + np.exp(-rate * times[:, None]) * (network.x0 - 1))
    np.testing.assert_allclose(run.states, expected, atol=1e-6)
    np.testing.assert_allclose(run.sensitivity("A", "k").reshape(4, -1), -times[:, None] * expected, atol=1e-5)


def test_a_larger_grid_needs_no_more_iterations():
    small, large = (crnlang.simulate(crnlang.loads(SHEET, {"N": side}), 10, atol=1e-9).stats for side in (24, 96))
    assert large["evaluations"] / large["steps"] < min(6, 1.5 * small["evaluations"] / small["steps"])


def test_diffusion_written_as_rate_rules_needs_few_iterations_too():
    rule = "A[max(i - 1, 1), j] + A[min(i + 1, N), j] + A[i, max(j - 1, 1)] + A[i, min(j + 1, N)] - 4 * A[i, j]"
    text = f"{SHEET.split('for')[0]} for i in 1..N, j in 1..N {{ d/dt A[i, j] = Dx * ({rule}) - k * A[i, j] }}"
    run = crnlang.simulate(crnlang.loads(text, {"N": 40}), 4, atol=1e-9)
    np.testing.assert_allclose(run.states[-1], np.exp(-2), rtol=1e-4)
    assert 2 < run.stats["evaluations"] / run.stats["steps"] < 6


def test_a_grid_with_fixed_species_rate_laws_and_a_shared_pool_agrees_with_scipy():
    network = crnlang.loads(BUFFERED)
    f, run = crnlang.rhs(network), crnlang.simulate(network, 3)
    expected = solve_ivp(f, (0, 3), network.x0, "BDF", jac=f.jacobian, rtol=1e-7, atol=1e-10).y[:, -1]
    np.testing.assert_allclose(run.states[-1], expected, rtol=1e-4)
    assert run.stats["unfinished_solves"] == 0


def test_coagulation_follows_smoluchowskis_solution():
    network = crnlang.loads("""
        species x[i in 1..300] = 1 if i == 1 else 0
        for i in 1..150, j in i..300 - i { x[i] + x[j] -> x[i + j] [1 if i == j else 2] }
    """)
    run = crnlang.simulate(network, 10, atol=1e-12)
    np.testing.assert_allclose(run.states[-1, :100], (10 / 11) ** np.arange(100) / 11**2, rtol=1e-3)
    assert run.states[-1] @ np.arange(1, 301) == pytest.approx(1, rel=1e-6)

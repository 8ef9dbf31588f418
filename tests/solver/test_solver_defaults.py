"""What a solver gets wrong unless it is made for chemistry. Everything here runs under the default settings."""

import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import accuracy
import biomodels
import hard_networks
import numpy as np
import pytest
from scipy.integrate import quad

import crnlang
from crnlang.diagnostics import CrnWarning
from crnlang.solver import sundials


def final(text, until, name):
    return crnlang.simulate(crnlang.loads(text), until)[name][-1]


@pytest.mark.parametrize(
    ("text", "until", "name", "right"),
    [
        # Growth from below any fixed tolerance
        ("A -> X [1e-12]; A + X -> 2X; A @i 1", 100, "X", 1),
        ("B -> 2B; B + D -> D [10]; D -> [0.1]; 2B -> B [1e-9]; B @i 1e6; D @i 1", 100, "B", 1.0034e6),
        ("B -> 2B; B + D -> D [60]; D -> [0.1]; B @i 1; D @i 1", 600, "B", 1),
        ("variable x = 1\nd/dt x = (time - 20) * x", 40, "x", 1),
        ("species B = 1; param k = 9; B -> 2B; B -> [k]; at 10 { k = 0 }", 90, "B", 1),
        # A law that feels what is far below it
        ("A ->; -> B [rate = A / (1e-15 + A)]; A @i 1", 100, "B", math.log(1e15)),
        ("A ->; -> B [rate = 1 if A > 1e-20 else 0]; A @i 1", 100, "B", math.log(1e20)),
        ("A ->; B -> [1.01]; -> C [rate = A / (A + B)]; A @i 1; B @i 1", 100, "C", 100 * math.log((1 + math.e) / 2)),
        # A scale that no start value shows
        ("-> A [rate = 1e-9 if 5 < time < 6 else 0]; A ->", 6, "A", 6.3212e-10),
        ("-> A [rate = 1e-40 if 5 < time < 6 else 0]; A ->", 6, "A", 6.3212e-41),
        # Stretches that a long step passes over
        ("-> A [rate = max(0, sin(2 * pi * time / 24))]", 1680, "A", 534.76),
        ("-> T; -> A [rate = 1 if 50 < T < 60 else 0]", 100, "A", 10),
        ("species A; constant t0 = 50.2; -> A [rate = 10 if t0 < time < t0 + 0.1 else 0]", 100, "A", 1),
        ("-> A [rate = 10 * max(0, 1 - abs(time - 50.37) / 0.1)]", 100, "A", 1),
        ("-> A [rate = exp(-((time - 24) / 0.1)^2) / (0.1 * sqrt(pi))]", 168, "A", 1),
        ("-> T; -> A [rate = exp(-((T - 24) / 0.1)^2) / (0.1 * sqrt(pi))]", 1e9, "A", 1),
        ("-> A [rate = sin(time) > 0.9999999]", 200 * math.pi, "A", 200 * math.acos(0.9999999)),
        (
            "-> A [rate = max(1, 1.05 * sin(time)) - 1]",
            200 * math.pi,
            "A",
            100 * (2 * 0.1025**0.5 - 2 * math.acos(1 / 1.05)),
        ),
        ("param c = -24; -> T; -> A [rate = exp(-((T + c) / 0.1)^2) / (0.1 * sqrt(pi))]; A @i 1", 1e4, "A", 2),
        ("-> A [rate = time * time - 100.1 * time + 2505 < 0]", 1e3, "A", 0.1),
        ("-> A [rate = exp(-((time % 24 - 12) / 0.01)^2) / (0.01 * sqrt(pi))]", 2400, "A", 100),
        # Zero, and fractional powers near it
        ("S -> P [rate = S / (1e-6 + S)]; S @i 10", 100, "P", 10),
        ("A -> [5]; -> B [rate = A^2.5 / (0.5^2.5 + A^2.5)]; A @i 1", 100, "B", 0.151652),
        ("A -> B [rate = sqrt(A)]; A @i 1", 5, "B", 1),
        ("-> T; -> A [rate = sqrt(1 - T) if T < 1 else 0]", 5, "A", 2 / 3),
        ("A -> B [rate = -A * log(A / 2)]; A @i 1", 30, "B", 1),
        ("A -> B [rate = 2 * A / (1e-9 + A)]; -> A; A @i 1", 1e3, "B", 1001),
        # Large jumps
        ("A -> B [rate = 1000 * A if time > 86400 else 0]; A @i 1", 172800, "B", 1),
        ("-> A [rate = 1e6 if 50.37 < time < 50.370001 else 0]", 100, "A", 1),
        # Rates that are all rounding error for a while
        ("-> A [rate = 1 - exp(-time)]", 2, "A", 1 + math.exp(-2)),
        ("-> A [rate = time - 50 if time > 50 else 0]; A -> B; B -> C", 51, "A", math.exp(-1)),
    ],
)
def test_closed_forms(text, until, name, right):
    run = crnlang.simulate(crnlang.loads(text), until)
    assert run[name][-1] == pytest.approx(right, rel=1e-3, abs=0)
    assert run.states.min() >= 0


@pytest.mark.parametrize("clock", ["time", "T"])
def test_a_window_made_of_two_steep_hill_functions(clock):
    law = "t^80 / (50^80 + t^80) * 52^80 / (52^80 + t^80)".replace("t", clock)
    right = quad(lambda t: 1 / (1 + (50 / t) ** 80) / (1 + (t / 52) ** 80), 30, 80)[0]
    assert final(f"-> T; -> A [rate = {law}]; A @i 1", 5000, "A") == pytest.approx(1 + right, rel=1e-3)


@pytest.mark.parametrize("seed", range(4 * len(hard_networks.KINDS)))
def test_hard_networks_at_any_scale(seed):
    _, text, error = hard_networks.trial(seed)
    assert error < 0.01, text


def test_steady_states_inherit_it():
    assert crnlang.steady_state(crnlang.loads("A -> X [1e-13]; A + X -> 2X; A @i 1"))["X"] == pytest.approx(1)
    with pytest.raises(crnlang.CrnError, match="may oscillate"):
        crnlang.steady_state(crnlang.loads("X -> 2X; X + Y -> 2Y; Y ->; X @i 60; Y @i 1"))
    slow_return = "X -> 2X [1e-3]; X + D -> D [100]; D ->; 2X -> X [1e-3]; X @i 1; D @i 1"
    assert crnlang.steady_state(crnlang.loads(slow_return))["X"] == pytest.approx(1)


@pytest.mark.parametrize("capacity", [1e-7, 1e-12, 1e-30])
def test_a_population_may_rest_far_below_its_peak(capacity):
    state = crnlang.steady_state(crnlang.loads(f"X -> 2X; 2X -> X [{1 / capacity}]; X @i 1"))
    assert state["X"] == pytest.approx(capacity, rel=1e-3, abs=1e-9)


def test_scans_inherit_it():
    network = crnlang.loads("param seed = 1; A -> X [seed]; A + X -> 2X; A @i 1")
    assert crnlang.scan(network, {"seed": [1e-12, 1e-30, 0]}, 100)["X"] == pytest.approx([1, 1, 0])


def test_a_law_that_truly_goes_below_zero_does():
    run = crnlang.simulate(crnlang.loads("A -> [rate = 1]; -> B [rate = A^2]; A @i 1"), 4)
    assert run.states[-1] == pytest.approx([-3, 28 / 3], rel=1e-4)
    dip = crnlang.simulate(crnlang.loads("-> A [rate = 2 * (time - 5)]; A @i 24.9"), 10)
    assert dip["A"][50] == pytest.approx(-0.1, rel=1e-2)


def test_a_given_tolerance_is_obeyed():
    network = crnlang.loads("A ->; A @i 1")
    loose, tight = (crnlang.simulate(network, 60, atol=atol) for atol in (1e-3, 1e-40))
    assert tight["A"][-1] == pytest.approx(math.exp(-60), rel=1e-3, abs=0)
    assert loose.stats["steps"] < crnlang.simulate(network, 60).stats["steps"] < tight.stats["steps"]


def test_a_trough_below_the_range_of_floats_is_reported():
    with pytest.warns(CrnWarning, match="`B` has fallen below 1e-290"):
        assert final("B -> 2B; B + D -> D [100]; D -> [0.1]; B @i 1; D @i 1", 1000, "B") == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-> F [0.5]\nF -> G [rate = 2 if F > 0 else 0]; F @i 3", "2:1: error: `F > 0` switches .* at t = 2\n"),
        ("param top = 1\nvariable x\nlet up = x < top\nd/dt x = 1 if up else -1", "4:1: error: `x < top` switches"),
    ],
)
def test_endless_switching_names_the_condition(text, words):
    with pytest.raises(crnlang.CrnError, match=words):
        final(text, 10, "G")


def test_a_chain_of_definitions_costs_its_length():
    lets = [f"let a{n + 1} = (a{n} + a{n}) / 2" for n in range(32)]
    text = "\n".join(["let a0 = time", *lets, "-> A [rate = a32 > 1]"])
    assert final(text, 3, "A") == pytest.approx(2)
    assert crnlang.simulate(crnlang.loads(text), 0.9, stochastic=True, volume=1000)["A"][-1] == 0


def test_stochastic_runs_stop_at_every_switch():
    network = crnlang.loads("species A; constant t0 = 8; -> A [rate = 1e3 if t0 < time % 24 < t0 + 1e-3 else 0]")
    counts = crnlang.simulate(network, 240, stochastic=True, runs=2000, seed=1)["A"][:, -1]
    assert abs(counts.mean() - 10) < 4 * math.sqrt(10 / 2000)


COAGULATION = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has it ignored in a background job
import crnlang
from crnlang.numeric.sharing import shared
from crnlang.solver.system import System
text = "param N; species P[1..N] = 1; for i in 1..N, j in i..N - i { P[i] + P[j] -> P[i + j] }"
crnlang.simulate(crnlang.loads(text, {"N": 450}), 1e-6)  # so that the kernels are ready
network = crnlang.loads(text, {"N": 2000})
shared(network, System)
print(flush=True)
try:
    crnlang.simulate(network, 1e9)
except KeyboardInterrupt:
    import threading
    print("a kernel is still at work:", threading.active_count() > 1)
"""


def test_ctrl_c_does_not_wait_for_a_long_factoring():
    with subprocess.Popen([sys.executable, "-c", COAGULATION], stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0] == "a kernel is still at work: True\n" and process.returncode == 0


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file stands where each folder would have to be, since permissions do not stop root.
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    (tmp_path / "doubling.py").write_text("from crnlang.jit import kernel\n@kernel\ndef twice(x): return 2 * x\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    call = [sys.executable, "-c", "import doubling; print(doubling.twice(2))"]
    environment["HOME"] = str(tmp_path / "home")
    assert subprocess.run(call, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout == "4\n"


def test_sundials_is_found_where_the_user_says(tmp_path, monkeypatch):
    wheel = next(sundials._installations())
    monkeypatch.setenv("CRNLANG_SUNDIALS", str(tmp_path))
    with pytest.raises(crnlang.CrnError, match="cannot find SUNDIALS"):
        sundials.library.__wrapped__()
    for name in ("core", "cvode"):
        shutil.copy(np._core._multiarray_umath.__file__, tmp_path / f"libsundials_{name}.so")
    with pytest.raises(crnlang.CrnError, match=r"SUNDIALS (has no function|cannot be loaded)"):
        sundials.library.__wrapped__()
    for name, path in zip(("core", "cvode"), wheel):
        (tmp_path / f"libsundials_{name}.so").unlink()
        (tmp_path / f"libsundials_{name}.7.so").symlink_to(Path(path))
    with pytest.raises(crnlang.CrnError, match="answered CVodeSetMaxStep with the code -21"):
        sundials.library.__wrapped__().CVodeSetMaxStep(None, 1.0)


def test_published_models(corpus, tmp_path):
    paths = {int(path.stem[-4:]): path for path in biomodels.quarter(corpus, tmp_path)}
    # Two long oscillations and two deep cascades, and a tenth of the rest.
    for number in {113, 893, 53, 105, *list(paths)[3::10]}:
        reference = accuracy.firm_reference(paths[number])
        assert reference or number not in (113, 893, 53, 105)
        assert not reference or accuracy.error(paths[number], reference) < 0.01, number
    for number, until, name, right in ((763, 56, "N_Tumour", 0.007294), (288, 100, "zpp", 0.68467)):
        assert crnlang.simulate(crnlang.load(paths[number]), until)[name][-1] == pytest.approx(right, rel=1e-3)

"""Every feature that came after the first release, on a small and a large input, through Python and through the CLI.

python benchmarks/features.py [WORD ...]

A time is processor time from the files to the result, with the kernels compiled. For the CLI it is that of the whole
process. `need` is how many times more work the large input holds, and `growth` how many times longer Python takes.
"""

import contextlib
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crnlang
from crnlang import dwell, fitting, hmm, load, save, simulate

# Inputs. Each is written into the working folder, for a size.

DOSES = """
species gut, blood; gut -> blood [1]; blood -> [0.2]
for i in 1..N { at 100 * (i - 0.5 + sin(i) / 4) / N { gut = gut + 1 + cos(i) / 2 } }
"""
FEEDING = "species food = 50, cells = 20; food -> cells [0.1]; cells -> [0.1]; at 1 every 100 / N { food = food + 5 }"
DIVISIONS = """
compartment cell = 1; species protein in cell; -> protein [3]
d/dt cell = N * log(2) / 100 * cell
when cell >= 2 { cell = cell / 2; protein = protein }
"""
NEURONS = """
species v[1..N], spikes
for i in 1..N { -> v[i] [0.1 + 0.05 * i / N]; v[i] -> [0.05]; when v[i] > 1 { v[i] = 0; spikes = spikes + 1 } }
"""
ADDERS = """
use "arithmetic"
species b = 1, s[0..N]
for i in 1..N { stage[i]: add(s[i // 2], b, s[i]) }
"""
PATHWAY = """
param feed = 1, k[i in 1..N] = 1 + sin(i) / 2
species E[1..N] = 1, S[0..N] = 0.1, C[1..N]
-> S[0] [feed / 4]; S[N] ->
for i in 1..N { bind[i]: S[i - 1] + E[i] <=> C[i] [10, 1]; turn[i]: C[i] -> S[i] + E[i] [k[i]] }
let turnover = sum(flux(turn[i]) for i in 1..N)
"""
SWITCH = """
param k = 3
species X = 1, Y[1..N]
-> X [k]; X -> [5.75]; 2X -> 3X [4.5]; 3X -> 2X [1]
-> Y[1] by X; Y[N] ->
for i in 2..N { Y[i - 1] -> Y[i] }
"""
RING = """
species x[i in 0..N - 1] = 1 + sin(i) / 2
for i in 0..N - 1 { x[i] + x[(i + 1) % N] -> 2 x[(i + 1) % N] [0.1]; x[i] -> x[(i + 2) % N] by x[(i + 5) % N] [0.05] }
"""
TRIMERS = "species x[1..N] = 1, y[1..N]; for i in 2..N { 2 x[i] + x[i - 1] -> y[i] [0.1]; y[i] -> 3 x[i] }"
WEIGHTS = """
param W[1..N, 1..N] = table("weights.csv")
species x[1..N] = 1
for i in 1..N, j in 1..N if i != j { x[i] -> x[j] [W[i, j]] }
"""
CHAIN = """
param k[i in 1..N] = 0.2 + 0.1 * sin(i)
species x[i in 0..N] = 1 / (1 + i)
for i in 1..N { x[i - 1] -> x[i] [k[i]] }
"""


def network(text, *others):
    """Writes `in.crn`, and the same network to the other files."""

    def write(size):
        Path("in.crn").write_text(f"param N = {size}\n{text}")
        for name in others:
            save(load("in.crn"), name, **({"until": 100} if name.endswith("omex") else {}))

    return write


def weights(size):
    np.savetxt("weights.csv", np.random.default_rng(0).random((size, size)) / size, "%.6g", ",")
    network(WEIGHTS)(size)


def measurements(size):
    network(CHAIN)(size)
    run = simulate(load("in.crn"), 20, 21)
    names, values = run.table()
    table = np.c_[run.t, values + np.random.default_rng(0).normal(0, 0.01, values.shape)]
    np.savetxt("data.csv", table, delimiter=",", header=",".join(["time", *names]), comments="")


def symbols(hidden, width, length):
    model = hmm.HMM.random(hidden, list("abcdefghijklmnopqrstuvwxyz"[:width]), seed=4)
    Path("in.txt").write_text(" ".join(hmm.sample(model, length, seed=5)[0][0]) + "\n")
    model.save("model.json")


def signal(length):
    random = np.random.default_rng(0)
    levels = dwell.Model([0, 4, 8], [1, 1, 1], dwell.geometric([40, 25, 60])).sample(length, 0)[0]
    drift = np.sin(np.arange(length) / 3000 + random.random())
    np.savetxt("signal.csv", levels + drift, "%.4f")


# The jobs, through Python


def run(file="in.crn", **options):
    return lambda: simulate(load(file), 100, **options)


def fit(**options):
    problem = fitting.Problem(load("in.crn"), "data.csv", {"k": (1e-2, 10)}, noise=0.01)
    return fitting.fit(problem, starts=3, workers=1, **options)


def learn(**options):
    return lambda: hmm.learn(hmm.read_sequences("in.txt"), hmm.HMM.load("model.json"), workers=1, **options)


class Feature(NamedTuple):
    name: str
    sizes: tuple[int, int]
    write: Callable[[int], None]
    python: Callable[[], object]
    command: str
    power: float = 1  # of the size, with which the work must grow


SIMULATE, LEARN = "simulate in.crn --until 100 -o out.csv", "bw learn in.txt --start model.json --workers 1"
STOCHASTIC, ONE_CORE = " --stochastic --seed 1 --workers 1", {"stochastic": True, "seed": 1, "workers": 1}
FIT = "fit in.crn data.csv --estimate k=1e-2:10 --noise 0.01 --starts 3 --workers 1"

# fmt: off
FEATURES = (
    Feature("Timed events", (100, 10_000), network(DOSES), run(), SIMULATE),
    Feature("A repeated event", (100, 10_000), network(FEEDING), run(), SIMULATE),
    Feature("Events in 100 stochastic runs", (5, 100), network(FEEDING), run(runs=100, **ONE_CORE),
            SIMULATE + STOCHASTIC + " --runs 100"),
    Feature("Divisions of a compartment", (30, 1000), network(DIVISIONS), run(), SIMULATE),
    Feature("Species that each have a trigger", (10, 100), network(NEURONS), run(), SIMULATE, 2),
    Feature("Instances of a module", (100, 10_000), network(ADDERS), run(select="s[1]"), SIMULATE + " --select s[1]"),
    Feature("Named reactions and fluxes", (30, 3000), network(PATHWAY), run(select="turnover"),
            SIMULATE + " --select turnover"),
    Feature("Side of a table of weights", (30, 300), weights, run(), SIMULATE, 2),
    Feature("Events written to SBML", (100, 3000), network(DOSES), lambda: save(load("in.crn"), "out.xml"),
            "compile in.crn -o out.xml"),
    Feature("Events read from SBML", (30, 1000), network(DOSES, "in.xml"), run("in.xml"),
            SIMULATE.replace(".crn", ".xml")),
    Feature("Steps of a pathway in an archive", (10, 500), network(PATHWAY, "in.omex"), lambda: load("in.omex"),
            "check in.omex"),
    Feature("Sensitivities to every step", (10, 100), network(PATHWAY), run(select="S[1]", sensitivities=["k"]),
            SIMULATE + " --select S[1] --sensitivity k", 2),
    Feature("Steady state and its slopes", (10, 1000), network(PATHWAY),
            lambda: crnlang.steady_state(load("in.crn"), sensitivities=["feed"]), "steady in.crn --sensitivity feed"),
    Feature("Stability", (10, 500), network(PATHWAY), lambda: crnlang.steady_state(load("in.crn")).stable,
            "steady in.crn --stability", 3),
    Feature("All steady states", (3, 30), network(SWITCH), lambda: crnlang.steady_states(load("in.crn")),
            "steady in.crn --all", 2),
    Feature("A branch with two folds", (3, 100), network(SWITCH),
            lambda: crnlang.branch(load("in.crn"), "k", (0.1, 10)), "branch in.crn --vary k=0.1:10", 2),
    Feature("Fitted constants", (3, 20), measurements, fit, FIT, 2),
    Feature("Likelihood profiles", (2, 6), measurements, lambda: fit(profiles=True), FIT + " --profiles", 2),
    Feature("Spread and leak", (100, 10_000), network(RING),
            lambda: simulate(crnlang.perturb(load("in.crn"), 0.1, 1e-3), 100, select="x[0]"),
            SIMULATE + " --spread 0.1 --leak 1e-3 --select x[0]"),
    Feature("Bimolecular form", (100, 10_000), network(TRIMERS),
            lambda: save(crnlang.make_bimolecular(load("in.crn")), "out.crn"),
            "compile in.crn --bimolecular -o out.crn"),
    Feature("DNA, written as PIL", (10, 1000), network(RING), lambda: save(crnlang.make_dna(load("in.crn")), "out.pil"),
            "compile in.crn --dna -o out.pil"),
    Feature("DNA, with its bill for a run", (10, 300), network(RING),
            lambda: crnlang.dna_bill(crnlang.make_dna(load("in.crn")), 10),
            "compile in.crn --dna --until 10 -o out.crn"),
    Feature("Symbols from a stream, H = 2", (200, 2000), lambda size: symbols(2, 4, size),
            learn(method="stream", repeats=1), LEARN + " --method stream --repeats 1"),
    Feature("States for a stream of 100", (2, 8), lambda size: symbols(size, 8, 100),
            learn(method="stream", repeats=1), LEARN + " --method stream --repeats 1", 4),
    Feature("Symbols for three rounds of BW2", (20, 200), lambda size: symbols(2, 3, size),
            learn(method="bw2", hold=2000, iterations=3), LEARN + " --method bw2 --hold 2000 --iterations 3"),
    Feature("Symbols for imperfect learning", (20, 200), lambda size: symbols(2, 3, size),
            learn(spread=0.1, leak=1e-4, until=1000), LEARN + " --spread 0.1 --leak 1e-4 --until 1000"),
    Feature("Symbols for stochastic learning", (20, 200), lambda size: symbols(2, 3, size),
            learn(stochastic=True, volume=200, until=50), LEARN + " --stochastic --volume 200 --until 50"),
    Feature("Symbols with posteriors", (1000, 300_000), lambda size: symbols(3, 4, size),
            lambda: hmm.posteriors(hmm.read_sequences("in.txt"), hmm.HMM.load("model.json")),
            "bw decode in.txt --model model.json --segments --posteriors -o out.csv"),
    Feature("Samples on a drifting baseline", (10_000, 200_000), signal,
            lambda: dwell.fit(dwell.read_signal("signal.csv"), 3), "dwell fit signal.csv --levels 3 -o out.json"),
)
# fmt: on


def python_seconds(feature):
    started = time.process_time()
    feature.python()
    return time.process_time() - started


def command_seconds(feature):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-m", "crnlang", *feature.command.split()], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"crnlang {feature.command}: {done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(feature):
    """Python's times for the two sizes, and then the CLI's."""
    times = []
    for size in feature.sizes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            feature.write(size)
            if not times:
                feature.python()  # compiles and imports
            times.append((python_seconds(feature), command_seconds(feature)))
    return np.transpose(times).ravel()


def report(words=()):
    """Prints a row for each feature, or for those whose names hold one of the words. A job that fails is an error."""
    print(f"\n{'':34}{'size':^16}{'Python, s':^16}{'CLI, s':^14}\n{'':34}", end="")
    print(f"{'small':>7}{'large':>9}{'small':>8}{'large':>8}{'small':>7}{'large':>7}{'need':>8}{'growth':>8}")
    for feature in FEATURES:
        if not words or any(word.lower() in feature.name.lower() for word in words):
            with warnings.catch_warnings(action="ignore"):
                small, large, *commands = measure(feature)
            (few, many), seconds = feature.sizes, f"{small:8.3f}{large:8.3f}{commands[0]:7.2f}{commands[1]:7.2f}"
            growth = f"{(many / few) ** feature.power:8.0f}{large / small:8.1f}"
            print(f"{feature.name:<34}{few:7,}{many:9,}{seconds}{growth}", flush=True)
    return True


if __name__ == "__main__":
    report(sys.argv[1:])

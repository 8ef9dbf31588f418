"""How well and how fast the streaming network learns.

python benchmarks/streaming.py sources [COUNT]
python benchmarks/streaming.py export
python benchmarks/streaming.py english TEXT [REPEATS]
"""

import re
import resource
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from sources import held_out, problems, source

import crnlang
from crnlang import hmm


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def sources(count=20):
    """The held-out log-likelihood a symbol below that of classical Baum-Welch from the same start, under defaults."""
    gaps = []
    for problem in islice(problems(), int(count)):
        fit, seconds = timed(lambda problem=problem: hmm.learn(problem.train, problem.start, "stream"))
        gaps.append(problem.classical - held_out(problem.test, fit.model))
        print(f"seed {problem.seed}, {problem.start!r}: gap {gaps[-1]:.5f} in {seconds:.0f} s", flush=True)
    print(f"within 0.02: {np.sum(np.array(gaps) <= 0.02)} of {len(gaps)}; median gap {np.median(gaps):.5f}")


def export(rtol=1e-6, atol=1e-12):
    """200 symbols, shown once, here and in two other simulators at the same tolerances."""
    import basico
    import roadrunner

    sequence = hmm.sample(source(2, 3, np.random.default_rng(0)), 200)[0]
    start, until = hmm.HMM.random(2, range(3)), 201 * 100
    network = hmm.network(sequence, start, method="stream", repeats=1)
    with tempfile.TemporaryDirectory() as folder:
        crnlang.save(network, path := f"{folder}/stream.xml")
        runner, loading = timed(lambda: roadrunner.RoadRunner(path))
        copasi = basico.load_model(path)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = rtol, atol

    def in_roadrunner():
        runner.resetAll()
        return runner.simulate(0, until, 202)

    runs = {
        "crnlang": lambda: crnlang.simulate(network, until, 202, rtol, atol),
        "libRoadRunner": in_roadrunner,
        "COPASI": lambda: basico.run_time_course(duration=until, intervals=201, r_tol=rtol, a_tol=atol, model=copasi),
    }
    ours = hmm.model_from(runs["crnlang"](), start).parameters()
    print(f"{network}; libRoadRunner loads it in {loading:.1f} s")
    for name, run in runs.items():
        results, seconds = zip(*(timed(run) for _ in range(1 if name == "COPASI" else 3)))
        difference = np.abs(hmm.model_from(results[0], start).parameters() - ours).max()
        print(f"{name}: {min(seconds):.3f} s, with a model within {difference:.1e} of ours")


def english(path, repeats=None):
    """5,000 letters and spaces at H = 8, scored on the next 5,000: by BW3, or with `repeats` from a stream."""
    text = re.sub("[^a-z]+", " ", Path(path).read_text(encoding="utf-8").lower())
    train, test, symbols = text[:5000], text[5000:10_000], [*ascii_lowercase, " "]
    start = hmm.HMM.random(8, symbols)
    options = {"method": "stream", "repeats": int(repeats)} if repeats else {"until": 1000, "pseudocount": 0.01}
    fit, seconds = timed(lambda: hmm.learn(train, start, **options))
    counts = np.array([train.count(symbol) + 0.08 for symbol in symbols])
    frequencies = hmm.HMM([1], [[1]], [counts / counts.sum()], symbols)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{fit.summary()}; {seconds:.0f} s, {gigabytes:.1f} GB")
    print(f"held out, a letter: {held_out(test, fit.model):.4f}; letter frequencies: {held_out(test, frequencies):.4f}")


if __name__ == "__main__":
    {"sources": sources, "export": export, "english": english}[sys.argv[1]](*sys.argv[2:])

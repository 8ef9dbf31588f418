"""Published models under the default settings, against libRoadRunner at tight tolerances.

python benchmarks/accuracy.py --corpus FOLDER

A reference is *firm* if libRoadRunner agrees with itself to 1e-3 of every species' peak at rtol 1e-8 and 1e-10.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import roadrunner
from biomodels import quarter

import crnlang

UNTIL, POINTS = 100, 101


def difference(got, expected):
    """The largest, as a share of each species' own peak."""
    peaks = np.abs(expected).max(axis=0)
    return float((np.abs(got - expected).max(axis=0) / np.maximum(peaks, 1e-300)).max(initial=0))


def firm_reference(path):
    """The ids of all that has a differential equation, and their amounts over time. None if no reference is firm."""
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    try:
        peer = roadrunner.RoadRunner(str(path))
    except RuntimeError:
        return None
    ids = list(dict.fromkeys([*peer.model.getFloatingSpeciesIds(), *peer.getRateRuleIds()]))
    peer.integrator.maximum_num_steps = 100_000

    def course(rtol, atol):
        peer.resetAll()
        peer.integrator.relative_tolerance, peer.integrator.absolute_tolerance = rtol, atol
        return np.array(peer.simulate(0, UNTIL, POINTS, ids))

    for atol in (1e-20, 1e-12) if ids else ():
        try:
            rough, fine = course(1e-8, atol), course(1e-10, atol / 100)
        except RuntimeError:
            continue
        if difference(rough, fine) < 1e-3:
            return ids, fine
    return None


def error(path, reference):
    ids, expected = reference
    run = crnlang.simulate(crnlang.load(path), UNTIL, POINTS)
    return difference(np.array([run.amount(one) for one in ids]).T, expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    errors, firm = [], 0
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for path in quarter(parser.parse_args().corpus, folder):
            if reference := firm_reference(path):
                firm += 1
                try:
                    errors.append(error(path, reference))
                except crnlang.CrnError as refusal:
                    print(f"{path.stem}: {refusal.diagnostics[0].message}", flush=True)
                    continue
                if not errors[-1] <= 0.003:
                    print(f"{path.stem}: off by {errors[-1]:.2g} of a species' peak", flush=True)
    within = sum(one <= 0.01 for one in errors)
    print(f"{firm} have a firm reference, {len(errors)} run, {within} are within 1%; median {np.median(errors):.0e}")


if __name__ == "__main__":
    main()

"""Published models, run as modellers run them: loaded once, with a changed param, and in a scan.

python benchmarks/everyday.py --corpus FOLDER [--every N] [--verbose]

Every contender runs to t = 100 at rtol 1e-6 and atol 1e-12 on one core, and CPU time is compared.
"""

import argparse
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from biomodels import quarter

import crnlang
from crnlang.ir import Kind, Number
from crnlang.ir.usage import Usage

UNTIL, POINTS, RTOL, ATOL = 100, 101, 1e-6, 1e-12
SCAN = np.geomspace(0.5, 2, 200)
WARM_UP = 8
LONGEST_SCAN = 0.5  # seconds; a longer one is timed on some of its values
AGREEMENT = 0.01  # as a share of each species' peak
TARGETS = {"Load and first run": 2, "Change a param and run": 2, "A scan of 200 values": 2, "A run of a few steps": 1}


class Ours:
    def __init__(self, path):
        self.network = crnlang.load(path)

    def run(self, values=None, until=UNTIL, points=POINTS):
        network = self.network.with_values(values) if values else self.network
        return crnlang.simulate(network, until, points, RTOL, ATOL)

    def scan(self, name, values, select=None):
        return crnlang.scan(self.network, {name: values}, UNTIL, rtol=RTOL, atol=ATOL, select=select, workers=1)

    def course(self, result, ids):
        return np.array([result.concentration(one) for one in ids]).T


class Peer:
    def scan(self, name, values):
        return [self.run({name: value}, points=2) for value in values]


class RoadRunner(Peer):
    def __init__(self, path):
        import roadrunner

        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        self.runner = roadrunner.RoadRunner(str(path))
        self.integrator = self.runner.integrator
        self.integrator.relative_tolerance, self.integrator.absolute_tolerance = RTOL, ATOL
        self.integrator.maximum_num_steps = 200_000
        # `reset` leaves params as events have set them, so that the next run would be of another model.
        self._reset = self.runner.resetAll if self.runner.model.getNumEvents() else self.runner.reset

    def run(self, values=None, until=UNTIL, points=POINTS):
        self._reset()
        for name, value in (values or {}).items():
            self.runner.model[name] = value
        return self.runner.simulate(0, until, points)

    def course(self, result, ids):
        return np.array([result[f"[{one}]"] for one in ids]).T


class Bngsim(Peer):
    def __init__(self, path):
        import bngsim

        self.model = bngsim.Model.from_sbml(str(path))
        self.simulator = bngsim.Simulator(self.model)

    def run(self, values=None, until=UNTIL, points=POINTS):
        self.model.reset()
        for name, value in (values or {}).items():
            self.model.set_param(name, value)
        return self.simulator.run((0, until), points, rtol=RTOL, atol=ATOL, max_steps=200_000, timeout=3)

    def course(self, result, ids):
        return np.asarray(result.species)[:, [self.model.species_names.index(one) for one in ids]]


def seconds(job, budget=0.0):
    """The least CPU time of the calls that fit in the budget."""
    times = []
    while not times or sum(times) < budget:
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return min(times)


def varied_param(network, ids):
    """The first of the file's own parameters that is a plain number, that a rate reads and that no event sets."""
    read = Usage(network, [block.rate for block in network.blocks]).slots[Kind.PARAM] & ~network.changing_params
    for family in network.of_kind(Kind.PARAM):
        if (
            family.name in ids
            and read[family.offset]
            and isinstance(family.definition, Number)
            and family.definition.value
        ):
            return family.name, float(family.definition.value)
    return None, None


def compare(path):
    """For each job and contender its time, and each contender's error. Empty if the model cannot be compared."""
    times, errors, loaded = defaultdict(dict), {}, {}
    for kind in (Ours, RoadRunner, Bngsim):
        try:
            started = time.process_time()
            contender = kind(path)
            loaded[kind] = contender, contender.run()
            times["Load and first run"][kind] = time.process_time() - started
        except Exception:
            if kind is not Bngsim:
                return {}, {}
    runner = loaded[RoadRunner][0]
    ids = [one[1:-1] for one in runner.runner.timeCourseSelections if one.startswith("[")]
    courses = {kind: loaded[kind][0].course(loaded[kind][1], ids) for kind in (Ours, RoadRunner)} if ids else {}
    if ids and Bngsim in loaded and set(ids) <= set(loaded[Bngsim][0].model.species_names):  # it renames some
        courses[Bngsim] = loaded[Bngsim][0].course(loaded[Bngsim][1], ids)
    name, value = varied_param(loaded[Ours][0].network, runner.runner.model.getGlobalParameterIds())
    if courses:
        reference = Ours.course(None, crnlang.simulate(loaded[Ours][0].network, UNTIL, POINTS, 1e-11), ids)
        peaks = np.maximum(np.abs(reference).max(axis=0), 1e3 * ATOL)
        errors = {kind: np.max(np.abs(course - reference) / peaks) + 1e-12 for kind, course in courses.items()}
    values = SCAN[:: int(1 + len(SCAN) * seconds(runner.run) / LONGEST_SCAN)] * (value or 1)
    for kind, (one, _) in loaded.items():
        jobs = {"Run again": one.run, "A run of a few steps": lambda one=one: one.run(until=1e-9)}
        if name:
            jobs["Change a param and run"] = lambda one=one: one.run({name: value * 1.001})
            jobs["A scan of 200 values"] = lambda one=one: one.scan(name, values)
        for job, work in jobs.items():
            # At twice libRoadRunner's time for one run, bngsim cannot be the faster peer for many.
            if (
                kind is Bngsim
                and job != "Run again"
                and times["Run again"].get(kind, np.inf) > 2 * times["Run again"][RoadRunner]
            ):
                continue
            try:
                times[job][kind] = seconds(work, 0.01)
            except Exception:
                if kind is Ours:
                    raise
    if name and courses and errors[RoadRunner] < AGREEMENT and RoadRunner in times["A scan of 200 values"]:
        select = [f"concentration({one})" for one in ids]
        ours, theirs = loaded[Ours][0].scan(name, values[-8:], select), runner.run({name: values[-1]})
        last, expected = np.array([ours[one][-1] for one in select]), runner.course(theirs, ids)
        errors["scan"] = np.max(np.abs(last - expected[-1]) / np.maximum(np.abs(expected).max(axis=0), 1e3 * ATOL))
    return times, errors


def summary(ratios):
    low, high = np.percentile(ratios, [10, 90])
    return f"{np.exp(np.mean(np.log(ratios))):.2f} ({low:.2f} to {high:.2f} for eight in ten of {len(ratios)} models)"


def report(corpus, every=1, verbose=False):
    """Prints the ratios. Returns whether the answers agree: the median error is no worse than a peer's by a quarter,
    and at least 98% of the scans end where libRoadRunner does, which leaves initial assignments as they were."""
    ratios, apart = defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        paths = quarter(corpus, folder)
        for path in sorted((corpus / "biomodels").glob("*.xml"))[:WARM_UP]:  # other models, so that all code is loaded
            compare(path)
        for path in paths[::every]:
            times, errors = compare(path)
            for job, own in times.items():
                if peers := [one for kind, one in own.items() if kind is not Ours]:
                    ratios[job].append(min(peers) / own[Ours])
            if "Change a param and run" in times:
                ratios["changed"].append(times["Change a param and run"][Ours] / times["Run again"][Ours])
            if "scan" in errors and errors.pop("scan") > AGREEMENT:
                apart.append(path.stem)
            for kind in errors.keys() - {Ours}:
                if errors[kind] < 0.1:  # or it has run another model, as where it misses an event
                    ratios[kind].append(errors[Ours] / errors[kind])
            if verbose and times:
                shown = ["/".join(f"{one * 1e3:.2f}" for one in own.values()) for own in times.values()]
                print(path.stem, *shown, "ms", flush=True)
    print("\nEveryday models: the faster peer's time over ours, as a geometric mean")
    for job in ("Run again", *TARGETS):
        print(f"  {job:<26}{summary(ratios[job])}" + (f", target {TARGETS[job]}" if job in TARGETS else ""))
    print(f"  Our time with a changed param, over that of running again: {summary(ratios['changed'])}")
    for kind in (RoadRunner, Bngsim):
        print(
            f"  Our error over that of {kind.__name__}: {summary(ratios[kind])}, median {np.median(ratios[kind]):.2f}"
        )
    print(f"  Scans that end over {AGREEMENT:.0%} from libRoadRunner's: {', '.join(apart) or 'none'}")
    is_as_exact = all(np.median(ratios[kind]) < 1.25 for kind in (RoadRunner, Bngsim))
    return is_as_exact and len(apart) <= 0.02 * len(ratios["A scan of 200 values"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth model")
    parser.add_argument("--verbose", action="store_true", help="print each model's times")
    sys.exit(not report(**vars(parser.parse_args())))

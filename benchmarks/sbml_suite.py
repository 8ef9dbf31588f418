"""Runs the semantic cases of the SBML Test Suite: python benchmarks/sbml_suite.py --corpus PATH"""

import argparse
import csv
import io
import re
import tarfile
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crnlang

REFUSAL = re.compile(r"error: (.+?) (?:is|are) not supported")
OUT_OF_SCOPE = {"CSymbolDelay", "AlgebraicRule", "FastReaction", "fbc"}


class Case(NamedTuple):
    number: str
    in_scope: bool
    tags: list[str]
    model: Path  # with the files of its submodels beside it
    settings: dict[str, str]
    results: str

    def names(self, key):
        return re.findall(r"\w+", self.settings.get(key, ""))

    @property
    def times(self):
        start, duration, steps = (float(self.settings[key]) for key in ("start", "duration", "steps"))
        return start + np.arange(steps + 1) * duration / steps


def cases(corpus, folder, kind="semantic"):
    """Unpacks the suite into the folder."""
    with tarfile.open(corpus / "sbml-test-suite.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    root = Path(folder, "sbml-test-suite")
    with open(root / "cases.tsv") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["kind"] == kind]
    return [_case(root / kind / row["case"], row["tags"].split(",")) for row in rows]


def _case(folder, tags):
    model, settings, results = (next(folder.glob(f"{folder.name}-{part}*")) for part in ("sbml", "settings", "results"))
    pairs = (line.partition(":") for line in settings.read_text().splitlines())
    settings = {key: value.strip() for key, _, value in pairs}
    return Case(folder.name, OUT_OF_SCOPE.isdisjoint(tags), tags, model, settings, results.read_text())


def by_crnlang(path, case):
    run = crnlang.simulate(crnlang.load(path), times=case.times, rtol=1e-10)
    amounts, concentrations = case.names("amount"), case.names("concentration")
    return [
        run.amount(name) if name in amounts else run.concentration(name) if name in concentrations else run[name]
        for name in case.names("variables")
    ]


def by_roadrunner(path, case):
    import roadrunner

    roadrunner.Config.setValue(roadrunner.Config.LLVM_SYMBOL_CACHE, False)
    peer = roadrunner.RoadRunner(str(path))
    peer.integrator.relative_tolerance, peer.integrator.absolute_tolerance = 1e-10, 1e-16
    species = {*peer.model.getFloatingSpeciesIds(), *peer.model.getBoundarySpeciesIds()} & {
        *case.names("concentration")
    }
    columns = [f"[{name}]" if name in species else name for name in case.names("variables")]
    return np.array(peer.simulate(times=case.times, selections=columns)).T


def outcome(case, through=None, simulate=by_crnlang):
    """`pass`, `wrong`, `refused: CONSTRUCT` or `error: MESSAGE`. `through` is a file to save to, and run instead."""
    try:
        with warnings.catch_warnings(action="ignore", category=crnlang.diagnostics.CrnWarning):
            if through:
                crnlang.save(crnlang.load(case.model), through)
            got = simulate(through or case.model, case)
    except (crnlang.CrnError, RuntimeError) as error:
        refusal = REFUSAL.search(str(error))
        return f"refused: {refusal[1]}" if refusal else f"error: {error}"
    expected = np.loadtxt(io.StringIO(case.results), delimiter=",", skiprows=1, ndmin=2)[:, 1:]
    tolerances = float(case.settings["relative"]), float(case.settings["absolute"])
    return "pass" if np.allclose(np.transpose(got), expected, *tolerances, equal_nan=True) else "wrong"


def is_expected(case, result):
    return result == "pass" or (not case.in_scope and result.startswith("refused"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--through", choices=["crn", "xml"], help="save each model in this format and load it again")
    parser.add_argument("--roadrunner", action="store_true", help="run the model in libRoadRunner, to check an export")
    parser.add_argument("--only", nargs="+", metavar="CASE_OR_TAG", help="such as 00952 or EventPriority")
    options = parser.parse_args()
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        through = options.through and Path(folder, f"case.{options.through}")
        for case in cases(options.corpus, folder):
            if options.only and {case.number, *case.tags}.isdisjoint(options.only):
                continue
            result = outcome(case, through, by_roadrunner if options.roadrunner else by_crnlang)
            tally[case.in_scope, "error" if result.startswith("error") else result] += 1
            if not is_expected(case, result):
                print(case.number, result, flush=True)
    for (in_scope, result), count in sorted(tally.items()):
        print(f"{count:5}  {'in' if in_scope else 'out of'} scope  {result}")


if __name__ == "__main__":
    main()

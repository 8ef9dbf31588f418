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


class Case(NamedTuple):
    number: str
    scope: str
    sbml: str
    settings: str
    results: str


def cases(corpus, kind="semantic"):
    with tarfile.open(corpus / "sbml-test-suite.tar.xz") as archive:
        files = {one.name: archive.extractfile(one).read().decode() for one in archive if one.isfile()}
    parts = {}
    for name, text in files.items():
        if match := re.search(rf"{kind}/(\d+)/\1-(sbml|settings|results)", name):
            parts[match.groups()] = text
    index = next(text for name, text in files.items() if name.endswith("cases.tsv"))
    return [
        Case(row["case"], row["scope"], *(parts[row["case"], part] for part in ("sbml", "settings", "results")))
        for row in csv.DictReader(io.StringIO(index), delimiter="\t")
        if row["kind"] == kind
    ]


def outcome(case, through=None):
    """`pass`, `wrong`, `refused: CONSTRUCT` or `error: MESSAGE`. `through` is a file to save to and load again."""
    try:
        with warnings.catch_warnings(action="ignore", category=crnlang.diagnostics.CrnWarning):
            network = crnlang.loads(case.sbml)
            if through:
                crnlang.save(network, through)
                network = crnlang.load(through)
        return "pass" if matches(network, case) else "wrong"
    except crnlang.CrnError as error:
        refusal = REFUSAL.search(str(error))
        return f"refused: {refusal[1]}" if refusal else f"error: {error}"


def matches(network, case):
    """The suite's own rule."""
    settings = {key: value.strip() for key, _, value in (line.partition(":") for line in case.settings.splitlines())}
    variables, amounts, concentrations = (
        re.findall(r"\w+", settings.get(key, "")) for key in ("variables", "amount", "concentration")
    )
    times = float(settings["start"]) + np.linspace(0, float(settings["duration"]), int(settings["steps"]) + 1)
    run = crnlang.simulate(network, times=times, rtol=1e-10)
    got = [
        run.amount(name) if name in amounts else run.concentration(name) if name in concentrations else run[name]
        for name in variables
    ]
    expected = np.loadtxt(io.StringIO(case.results), delimiter=",", skiprows=1, ndmin=2)[:, 1:]
    tolerances = float(settings["relative"]), float(settings["absolute"])
    return np.allclose(np.transpose(got), expected, *tolerances, equal_nan=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--through", choices=["crn", "xml"], help="save each model in this format and load it again")
    options = parser.parse_args()
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(options.corpus):
            result = outcome(case, options.through and Path(folder, f"case.{options.through}"))
            tally[case.scope, "error" if result.startswith("error") else result] += 1
            if result != "pass" and not (case.scope == "beyond" and result.startswith("refused")):
                print(case.number, case.scope, result)
    for (scope, result), count in sorted(tally.items()):
        print(f"{count:5}  {scope}  {result}")


if __name__ == "__main__":
    main()

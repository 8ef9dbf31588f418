"""Compares curated BioModels with libRoadRunner: python benchmarks/biomodels.py --corpus PATH"""

import argparse
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import roadrunner

import crnlang

UNTIL, POINTS = 100, 51


def models(corpus):
    return sorted((corpus / "biomodels").glob("*.xml"))


def quarter(corpus, folder):
    """Every fourth curated model, unpacked into the folder."""
    with tarfile.open(corpus / "biomodels-quarter.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return sorted(Path(folder, "biomodels-quarter").glob("*.xml"))


def peer_amounts(path, ids=None, renamed=str):
    """Every species' amount over time, by id."""
    peer = roadrunner.RoadRunner(str(path))
    peer.integrator.relative_tolerance, peer.integrator.absolute_tolerance = 1e-10, 1e-16
    peer.integrator.maximum_num_steps = 1_000_000
    ids = ids or [*peer.model.getFloatingSpeciesIds(), *peer.model.getBoundarySpeciesIds()]
    return dict(zip(ids, np.array(peer.simulate(0, UNTIL, POINTS, list(map(renamed, ids)))).T))


def own_amounts(path, ids, renamed=str):
    run = crnlang.simulate(crnlang.load(path), UNTIL, POINTS, rtol=1e-10)
    return {id: run.amount(renamed(id)) for id in ids}


def difference(got, expected):
    """The largest difference, relative to each species' largest value, or to a millionth of the largest of all."""
    floor = 1e-6 * max(np.abs(values).max() for values in expected.values())
    return max(np.abs(got[id] - values).max() / max(np.abs(values).max(), floor) for id, values in expected.items())


def round_trip(path, folder):
    """SBML to .crn to SBML. Also gives the new ids, since the text has no name for a species `time` beside the time."""
    text, again = Path(folder, "model.crn"), Path(folder, "model.xml")
    crnlang.save(network := crnlang.load(path), text)
    crnlang.save(crnlang.load(text), again)
    return again, lambda id: network.aliases.get(id, id)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    print("model, difference from libRoadRunner: directly, after the round trip, and for its own run of that")
    for path in models(parser.parse_args().corpus):
        with tempfile.TemporaryDirectory() as folder:
            try:
                again, renamed = round_trip(path, folder)
            except crnlang.CrnError as error:
                print(path.stem, "refused:", error.diagnostics[0].message)
                continue
            expected = peer_amounts(path)
            runs = (
                own_amounts(path, expected),
                own_amounts(again, expected, renamed),
                peer_amounts(again, list(expected), renamed),
            )
            print(path.stem, *(f"{difference(run, expected):.1e}" for run in runs))


if __name__ == "__main__":
    main()

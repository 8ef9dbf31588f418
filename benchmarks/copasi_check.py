"""Exports a Baum-Welch network, and compares libsbml's, COPASI's and libRoadRunner's view of it with ours.

python benchmarks/copasi_check.py [SEQUENCES]
"""

import sys
import tempfile
from pathlib import Path

import basico
import libsbml
import numpy as np
import roadrunner

import crnlang
from crnlang import hmm
from crnlang.hmm.sequence_files import sorted_symbols


def compare(network, folder, until=100, rtol=1e-9, atol=1e-12):
    path = str(Path(folder) / "network.xml")
    crnlang.save(network, path)
    ours = crnlang.simulate(network, until, 2, rtol, atol).states[-1]

    document = libsbml.readSBML(path)
    document.checkConsistency()
    ids = [species.getId() for species in document.getModel().getListOfSpecies()]

    runner = roadrunner.RoadRunner(path)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = rtol, atol
    by_roadrunner = runner.simulate(0, until, 2, [f"[{one}]" for one in ids])[-1]

    model = basico.load_model(path)
    functions = set(basico.get_reactions(model=model)["function"])
    course = basico.run_time_course(duration=until, intervals=1, r_tol=rtol, a_tol=atol, use_sbml_id=True, model=model)
    basico.remove_datamodel(model)
    # COPASI leaves out the species that nothing changes.
    by_copasi = [course[one].iloc[-1] if one in course else start for one, start in zip(ids, network.x0)]
    return {
        "libsbml messages": document.getNumErrors(),
        "COPASI functions": functions,
        "COPASI difference": np.abs(ours - by_copasi).max(),
        "libRoadRunner difference": np.abs(ours - by_roadrunner).max(),
    }


if __name__ == "__main__":
    sequences = hmm.read_sequences(sys.argv[1] if len(sys.argv) > 1 else "example-1")
    network = hmm.network(sequences, hmm.HMM.random(2, sorted_symbols(sequences)))
    with tempfile.TemporaryDirectory() as folder:
        print(network, *(f"{name}: {value}" for name, value in compare(network, folder).items()), sep="\n")

"""CPU seconds to load a Baum-Welch network's SBML, in each form: python benchmarks/sbml_loading.py [--length 100]"""

import argparse
import tempfile
import time
from pathlib import Path

import basico
import numpy as np
import roadrunner

import crnlang

READERS = {"crnlang": crnlang.load, "libRoadRunner": roadrunner.RoadRunner, "COPASI": basico.load_model}


def seconds(read, path):
    start = time.process_time()
    read(str(path))
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=100, help="symbols in the sequence")
    length = parser.parse_args().length
    data = np.random.default_rng(0).choice(["v1", "v2"], length).tolist()
    whole = crnlang.load("baum-welch", {"L": length, "data": data})
    folded = crnlang.fold_constants(whole)
    forms = {"default": (whole, False), "compact": (whole, True), "folded": (folded, False), "both": (folded, True)}
    print("form, reactions,", ", ".join(READERS))
    with tempfile.TemporaryDirectory() as folder:
        for name, (network, compact) in forms.items():
            crnlang.save(network, path := Path(folder, f"{name}.xml"), compact=compact)
            print(name, network.n_reactions, *(f"{seconds(read, path):.1f}" for read in READERS.values()), flush=True)


if __name__ == "__main__":
    main()

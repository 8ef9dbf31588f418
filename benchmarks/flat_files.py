"""Loading large flat networks as `.net`, `.crn` and SBML, against bngsim.

python benchmarks/flat_files.py --corpus FOLDER

bngsim reads the same `.net` or SBML file. It cannot read `.crn`, so there it is given the `.net` file, which it loads
fastest. Times are CPU times, the best of the calls that fit in a second.
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import bngsim
import inputs
import numpy as np
from everyday import seconds

import crnlang

NETWORKS = ("egfr_net", "BCR", "fceri_gamma2")
BAUM_WELCH = {
    "Baum-Welch 2": (2, 2, 100),
    "Baum-Welch 3": (3, 4, 100),
}  # whose species have indices, and whose reactions have up to ten terms
MOST_IN_SBML = 5_000  # reactions, since bngsim takes over a millisecond for each
PEERS = {".net": bngsim.Model.from_net, ".crn": bngsim.Model.from_net, ".xml": bngsim.Model.from_sbml}


def files(corpus, folder):
    """For each network, its file in each format."""
    for name in (*NETWORKS, *BAUM_WELCH):
        paths = {suffix: Path(folder, name + suffix) for suffix in PEERS}
        if name in NETWORKS:
            paths[".net"] = corpus / "net" / f"{name}.net"
            network = crnlang.load(paths[".net"])
        else:
            network = inputs.baum_welch(BAUM_WELCH[name])
            paths[".net"].write_text(inputs.net_text(network))
        if network.n_reactions > MOST_IN_SBML:
            del paths[".xml"]
        for suffix in paths.keys() - {".net"}:
            crnlang.save(network, paths[suffix])
        yield name, paths


def agrees(network, peer):
    """Whether the two have the same start, and the same derivatives at a random state."""
    state = np.random.default_rng(0).uniform(0.5, 1.5, network.n_species)
    expected = np.asarray(peer.rhs(state, 0.0))
    is_same_start = np.allclose(network.x0, peer.get_state(), rtol=1e-12)
    return is_same_start and np.allclose(crnlang.rhs(network)(0, state), expected, 1e-9, 1e-12 * np.abs(expected).max())


def report(corpus):
    """Prints bngsim's time over ours for each format. Returns whether all the networks agree with bngsim's."""
    ratios, all_agree = {suffix: [] for suffix in PEERS}, True
    print("\nLoading large flat files: our time, bngsim's, and the ratio")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, paths in files(corpus, folder):
            peer = bngsim.Model.from_net(str(paths[".net"]))
            for suffix, path in paths.items():
                network = crnlang.load(path)
                ours = seconds(partial(crnlang.load, path), 1)
                theirs = seconds(partial(PEERS[suffix], str(paths[".net"] if suffix == ".crn" else path)), 1)
                ratios[suffix].append(theirs / ours)
                all_agree &= (is_same := agrees(network, peer))
                shown = f"{ours * 1e3:8.0f} ms{theirs * 1e3:8.0f} ms{theirs / ours:7.2f}"
                print(f"  {name + suffix:<18}{network.n_reactions:7,} reactions{shown}{'  DISAGREE' * (not is_same)}")
    for suffix, own in ratios.items():
        print(f"  {suffix}: {np.exp(np.mean(np.log(own))):.2f} ({min(own):.2f} to {max(own):.2f}), target 1")
    return all_agree


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    raise SystemExit(not report(parser.parse_args().corpus))

"""Many timed events: how the cost grows, and the same model in libRoadRunner. python benchmarks/doses.py"""

import tempfile
from pathlib import Path

import numpy as np
from everyday import seconds

import crnlang

MODEL = """
param N = 10
species gut, blood
gut -> blood [1]; blood -> [0.2]
for i in 1..N { at i - 0.5 + sin(i) / 4 { gut = gut + 1 + cos(i) / 2 } }
"""


def ours(count):
    return crnlang.simulate(crnlang.loads(MODEL, {"N": count}), count, rtol=1e-6, atol=1e-12)


def main():
    import roadrunner

    ours(10)
    for count in (10_000, 100_000):
        print(f"{count:,} events, loaded and run: {seconds(lambda count=count: ours(count), 1):.2f} s", flush=True)
    for count in (100, 300):
        network = crnlang.loads(MODEL, {"N": count})
        with tempfile.TemporaryDirectory() as folder:
            crnlang.save(network, Path(folder, "doses.xml"))
            peer = roadrunner.RoadRunner(str(Path(folder, "doses.xml")))
        peer.integrator.relative_tolerance, peer.integrator.absolute_tolerance = 1e-6, 1e-12

        def theirs(peer=peer, count=count):
            peer.resetAll()
            return np.array(peer.simulate(0, count, 101, ["gut", "blood"]))

        np.testing.assert_allclose(ours(count).states, theirs(), rtol=1e-3, atol=1e-9)
        own = seconds(lambda network=network, count=count: crnlang.simulate(network, count, atol=1e-12), 0.3)
        other = seconds(theirs, 0.3)
        print(
            f"{count} events, run only: {own * 1e3:.1f} ms, libRoadRunner {other * 1e3:.1f} ms, ratio {other / own:.1f}"
        )


if __name__ == "__main__":
    main()

"""Compiles a chain of instances of a module, and the same network written as families.

python benchmarks/modules.py [INSTANCES]
"""

import sys
import time
import tracemalloc

import crnlang

SHARED = "param N = 1; species s[1..N + 1] = 1, b = 2\n"
TEXTS = {
    "modules": """
        module add(x, y, out, k = 1) {
          species carry
          -> carry by x [k]; -> carry by y [k]; carry -> out [k]; out -> [k]
        }
        for i in 1..N { stage[i]: add(s[i], b, s[i + 1], k = 2) }""",
    "families": """
        species carry[1..N]
        for i in 1..N {
          -> carry[i] by s[i] [2]; -> carry[i] by b [2]; carry[i] -> s[i + 1] [2]; s[i + 1] -> [2]
        }""",
}


def measure(text: str, size: int) -> tuple[float, int]:
    """The least CPU time of several compilations, and the most memory that one allocates."""
    times = []
    for _ in range(15):
        start = time.process_time()
        crnlang.loads(SHARED + text, {"N": size})
        times.append(time.process_time() - start)
    tracemalloc.start()
    crnlang.loads(SHARED + text, {"N": size})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 100_000
    found = {name: measure(text, size) for name, text in TEXTS.items()}
    for name, (seconds, peak) in found.items():
        print(f"{name:<9} {1e3 * seconds:7.1f} ms {peak / 1e6:7.1f} MB")
    print("ratio     {:7.2f}    {:7.2f}".format(*(a / b for a, b in zip(*found.values()))))

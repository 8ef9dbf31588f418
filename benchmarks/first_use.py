"""The README's `bw learn` line when its kernels are yet to be compiled, and again when they are.

python benchmarks/first_use.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = "bw learn casino-train --hidden 2 -o model.json --plot learning.png"
TARGET = 10


def timed(folder):
    started = time.perf_counter()
    call, environment = [sys.executable, "-m", "crnlang", *COMMAND.split()], {**os.environ, "NUMBA_CACHE_DIR": folder}
    subprocess.run(call, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started, Path(folder, "model.json").read_text()


def report():
    """Prints the times. Returns whether both runs learn the same model."""
    with tempfile.TemporaryDirectory() as folder:
        (first, learned), (second, again) = timed(folder), timed(folder)
    print(f"\n`crnlang {COMMAND}`")
    print(f"  {first:.1f} s the first time and {second:.2f} s the second: {first / second:.1f} times, target {TARGET}")
    return learned == again


if __name__ == "__main__":
    sys.exit(not report())

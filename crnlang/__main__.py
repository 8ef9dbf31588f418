"""The `crnlang` process."""

import gc
import sys


def start() -> None:
    # Importing numba and SymPy makes many lasting objects. Searching them for cycles, as they load and again at exit,
    # would take a fifth of a small run.
    gc.set_threshold(200_000)
    from crnlang.cli import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    start()

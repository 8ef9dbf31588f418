"""Times crnlang and its peers side by side, checks that their answers agree, and prints ratios and peak memory.

python benchmarks/run.py [--corpus FOLDER] [GROUP ...]
"""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Modules whose `report` prints a table of its own and says whether the answers agree, and whether it reads the corpus.
REPORTS = {
    "everyday": True,
    "cores": False,
    "spread": False,
    "grids": False,
    "flat_files": True,
    "first_use": False,
    "features": False,
}


def main():
    # Imported here, since every contender's process imports this module again.
    from harness import compare
    from jobs import GROUPS

    names = [*REPORTS, *GROUPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(names)}; default all")
    parser.add_argument("--corpus", type=Path, help="the folder of public test files, for the published models")
    parser.add_argument("--timeout", type=float, default=150, help="seconds for each contender")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(names):
        parser.error(f"there is no group {', '.join(sorted(unknown))}")
    agreed = {}
    for name in options.groups or names:
        if name in GROUPS:
            with tempfile.TemporaryDirectory() as folder:
                answers = [compare(job, options.timeout) for job in GROUPS[name](Path(folder), options.corpus)]
            agreed[name] = all(answers)
        elif REPORTS[name] and not options.corpus:
            print(f"\n{name} is left out, since it needs --corpus")
        else:
            agreed[name] = import_module(name).report(*[options.corpus] * REPORTS[name])
    if failed := [name for name, holds in agreed.items() if not holds]:
        print(f"\nThe answers DISAGREE in {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Times crnlang and its peers side by side, checks that their answers agree, and prints ratios and peak memory.

python benchmarks/run.py [--corpus FOLDER] [GROUP ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path


def main():
    # Imported here, since every contender's process imports this module again.
    from harness import compare
    from jobs import GROUPS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; default all")
    parser.add_argument("--corpus", type=Path, help="the folder of public test files, for the BioNetGen networks")
    parser.add_argument("--timeout", type=float, default=150, help="seconds for each contender")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs = (job for name in options.groups or GROUPS for job in GROUPS[name](Path(folder), options.corpus))
        agreed = [compare(job, options.timeout) for job in jobs]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""CPU time and peak memory of `crnlang analyze` on large networks, each as a whole process.

python benchmarks/structure.py --corpus FOLDER
"""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path

MOST_MEGABYTES = 2000


def measure(label: str, arguments: list[str], expected_laws: int) -> bool:
    process = subprocess.Popen([sys.executable, "-m", "crnlang", *arguments, "--json"], stdout=subprocess.PIPE)
    report = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    megabytes, laws = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), len(report["conservation_laws"])
    print(f"{label}: {report['reactions']:,} reactions, {laws:,} laws, deficiency {report['deficiency']:,}, ", end="")
    print(f"{usage.ru_utime + usage.ru_stime:.1f} s, {megabytes:.0f} MB")
    return megabytes < MOST_MEGABYTES and laws == expected_laws


def baum_welch(size: int, length: int) -> tuple[list[str], int]:
    """The arguments for `size` states and symbols, and one law for each group and each unchanged species."""
    hidden, symbols = ([f"{stem}{n + 1}" for n in range(size)] for stem in "Hv")
    settings = {
        "Hidden": "{" + ",".join(hidden) + "}",
        "Symbol": "{" + ",".join(symbols) + "}",
        "L": length,
        "data": "[" + ",".join(random.Random(0).choices(symbols, k=length)) + "]",
        **dict.fromkeys(("pi", "theta", "psi"), 1 / size),
    }
    groups, unchanged = 4 * length - 2 + 2 * size, 2 * size + length * size
    return ["analyze", "baum-welch", *(f"--set={name}={value}" for name, value in settings.items())], groups + unchanged


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--corpus", type=Path, required=True)
    corpus = parser.parse_args().corpus
    passed = [measure("Baum-Welch", *baum_welch(4, 1000))]
    # One law for each kind of molecule.
    for name, molecules in {"egfr_net": 5, "BCR": 6, "fceri_gamma2": 4}.items():
        passed.append(measure(name, ["analyze", str(corpus / "net" / f"{name}.net")], molecules))
    sys.exit(not all(passed))

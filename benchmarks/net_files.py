"""Turns a BioNetGen `.net` file into flat `.crn` text.

    python benchmarks/net_files.py egfr_net.net -o egfr_net.crn

Species are named S1, S2, ... in the file's order, and groups become derived quantities. BioNetGen has already put
its symmetry factors into rates such as `0.5*k`, so each rate is a rate constant as it stands.
"""

import argparse
import sys
from pathlib import Path

from crnlang.diagnostics import CrnError
from crnlang.files import FilePath, read_source, write_text

SECTIONS = ("parameters", "species", "reactions", "groups")


def net_to_crn(path: FilePath) -> str:
    sections = _sections(path)
    lines = [f"param {name} = {' '.join(value)}" for _, name, *value in sections["parameters"]]
    for number, pattern, *value in sections["species"]:
        lines.append(f"{'constant' if '$' in pattern else 'species'} S{number} = {' '.join(value)}")
    for _, left, right, *rate in sections["reactions"]:
        lines.append(f"{_side(left)} -> {_side(right)} [k = {' '.join(rate)}]")
    lines += [f"let {name} = {_side(''.join(members) or '0')}" for _, name, *members in sections["groups"]]
    return "\n".join(lines) + "\n"


def _sections(path: FilePath) -> dict[str, list[list[str]]]:
    """The words of each line, by section."""
    sections: dict[str, list[list[str]]] = {name: [] for name in SECTIONS}
    current = None
    for number, line in enumerate(read_source(path).text.splitlines(), 1):
        match line.partition("#")[0].split():
            case []:
                pass
            case ["begin", name] if name in sections:
                current = name
            case ["end", _]:
                current = None
            case words if current and len(words) >= {"reactions": 4, "groups": 2}.get(current, 3):
                sections[current].append(words)
            case _:
                raise CrnError(f"line {number} is not an entry of {', '.join(SECTIONS)}", str(path))
    if not sections["species"]:
        raise CrnError("there are no species", str(path))
    return sections


def _side(text: str) -> str:
    """`1,2*3` as `S1 + 2*S3`. Species 0 stands for nothing."""
    terms = (term.rpartition("*") for term in text.split(",") if term != "0")
    return " + ".join(f"{factor}{times}S{number}" for factor, times, number in terms) or "0"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help="a .net file")
    parser.add_argument("-o", "--output", metavar="OUT.crn", help="default: standard output")
    options = parser.parse_args()
    try:
        text = net_to_crn(options.file)
        write_text(options.output, [text]) if options.output else sys.stdout.write(text)
    except CrnError as error:
        sys.exit(str(error))

"""Runs the examples of a page of the manual, in order, and compares what they print with what the page shows.

| Block | What happens |
|---|---|
| Any with `title="name"` | It is first written to that file. |
| `crn` | It must compile. |
| `python` | It runs, in one namespace for the page. An `output` block after it shows what it prints. |
| `console` | Each `$ ` line runs, and the lines below show what it prints. It must fail if they show `error:`. |

All that an example prints must be shown. There, `...` stands for any text, also for a number's further digits,
and spacing does not count. Whole numbers must be equal. Others must agree to one unit of the last digit shown, plus
the solver's accuracy.
"""

import io
import re
import shlex
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

import crnlang
from crnlang.cli import main

ACCURACY = Decimal("1e-4")  # as a share of the number
NOISE = Decimal("1e-7")  # smaller numbers, such as residuals, are the solver's own error

_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
_NUMBER = re.compile(r"-?\d+(?:\.\d+|\.(?![^\s\]]))?(?:e[-+]?\d+)?")
_TOKEN = re.compile(rf"\.\.\.|{_NUMBER.pattern}|\w+|\S")


class Block(NamedTuple):
    line: int
    language: str
    title: str | None
    text: str


def blocks(page):
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence":
            title = re.search(r'title="([^"]+)"', token.info)
            yield Block(token.map[0] + 1, token.info.partition(" ")[0], title and title[1], token.content)


def run_page(page):
    """Returns a description of each example that does not do what the page shows."""
    namespace, faults, found = {"__name__": "__main__"}, [], list(blocks(page))
    for (line, language, title, text), following in zip(found, [*found[1:], None]):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
        placed = "\n" * line + text  # so that a failure points at the page's own line
        if language == "crn":
            crnlang.load(title) if title else crnlang.loads(placed)
        elif language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(placed, str(page), "exec"), namespace)
            shown = following.text if following and following.language == "output" else ""
            if not agrees(shown, printed.getvalue()):
                faults.append(f"{page.name}:{line}: the block prints\n{printed.getvalue()}")
        elif language == "console":
            parts = _COMMAND.split(text)
            for command, shown in zip(parts[1::2], parts[2::2]):
                status, printed = run_command(command)
                if bool(status) != ("error:" in shown) or not agrees(shown, printed):
                    faults.append(f"{page.name}:{line}: `{command}` exits with {status}, and prints\n{printed[:3000]}")
    return faults


def run_command(command):
    """The exit status, and all that a terminal would show. A plain call runs in this process, which is far quicker."""
    if command.startswith("crnlang ") and not re.search(r"[|<>&;*$#]", command):
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            try:
                status = main(shlex.split(command.replace("\\\n", ""))[1:])
            except SystemExit as stop:
                status = stop.code
        return status, printed.getvalue()
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )
    return result.returncode, result.stdout


def agrees(shown, printed):
    wanted, found = _TOKEN.findall(shown), _TOKEN.findall(printed)
    ends = {0}  # each length of the start of `found` that the tokens so far can stand for
    for token in wanted:
        if token == "...":
            ends = set(range(min(ends), len(found) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(found) and _same(token, found[end])}
        if not ends:
            return False
    return len(found) in ends


@cache
def _same(shown, printed):
    if not (_NUMBER.fullmatch(shown) and _NUMBER.fullmatch(printed)) or (shown + printed).replace("-", "").isdigit():
        return shown == printed
    wanted, found = Decimal(shown), Decimal(printed)
    # Of `2`, `2.0` or `1e-3`, the last digit says nothing about how exact the number is.
    _, digits, exponent = wanted.as_tuple()
    is_round = re.fullmatch(r"-?\d+(\.0?)?", shown) or (len(digits) == 1 and "." not in shown)
    last_digit = 0 if is_round else Decimal(10) ** exponent
    return abs(wanted - found) <= last_digit + ACCURACY * abs(wanted) or max(abs(wanted), abs(found)) < NOISE

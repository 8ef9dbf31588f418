"""The `crnlang` command. Each module here adds its subcommands, and imports what they need only when one runs."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from crnlang import __version__
from crnlang.cli import bw, dwell, editing, fit, info, networks, scan, simulate, steady, structure
from crnlang.cli.overwriting import refuse_overwriting
from crnlang.cli.streams import guarded_messages, guarded_results
from crnlang.diagnostics import CrnError, CrnWarning, Diagnostic

_MODULES = (networks, info, simulate, steady, scan, fit, structure, bw, dwell, editing)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Without the whole usage, in which the message would be lost."""
        if message.endswith("required: COMMAND"):
            self.exit(2, self.format_help())
        self.exit(2, f"{self.prog}: error: {message}\n  hint: `{self.prog} --help` shows the usage\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="crnlang", description="A language and compiler for chemical reaction networks.")
    top.add_argument("--version", action="version", version=f"crnlang {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _MODULES:
        module.register(commands)
    return top


def _parse(words: list[str]) -> argparse.Namespace:
    """`--select A B` is `--select A --select B`, unless B is needed as the file. argparse has no such rule."""
    top = parser()
    options, extra = top.parse_known_args(words)
    if extra:
        spelled: list[str] = []
        for word in words:
            if word in extra and not word.startswith("-") and spelled[-2:-1] and spelled[-2] in options.repeatable:
                spelled.append(spelled[-2])
            spelled.append(word)
        options, extra = top.parse_known_args(spelled)
    if extra:
        options.usage_error(f"unrecognized arguments: {' '.join(extra)}")
    return options


@guarded_messages()
def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for success and 1 for a fault in the input or a failed run. A wrong call exits with 2."""
    try:
        with guarded_results(), warnings.catch_warnings():
            warnings.simplefilter("always", CrnWarning)
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            options = _parse(list(sys.argv[1:] if arguments is None else arguments))
            refuse_overwriting(options)
            return options.run(options) or 0
    except CrnError as error:
        print(error, file=sys.stderr)
    except MemoryError:
        print("error: there is not enough memory", file=sys.stderr)
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
    except BrokenPipeError:
        return 0  # the reader, such as `head`, has had enough
    except OSError as error:
        print(Diagnostic(error.strerror or str(error), error.filename), file=sys.stderr)
    return 1

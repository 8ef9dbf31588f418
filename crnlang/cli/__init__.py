"""The `crnlang` command. Each module here adds its subcommands, and imports what they need only when one runs."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from crnlang import __version__
from crnlang.cli import bw, dwell, editing, explore, networks, simulate, structure
from crnlang.cli.overwriting import refuse_overwriting
from crnlang.diagnostics import CrnError, CrnWarning

_MODULES = (networks, simulate, explore, structure, bw, dwell, editing)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="crnlang", description="A language and compiler for chemical reaction networks.")
    top.add_argument("--version", action="version", version=f"crnlang {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _MODULES:
        module.register(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for success and 1 for a fault in the input or a failed run. A wrong call exits with 2."""
    try:
        options = parser().parse_args(arguments)
        refuse_overwriting(options)
        with warnings.catch_warnings():
            warnings.simplefilter("always", CrnWarning)
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            status = options.run(options) or 0
        sys.stdout.flush()
        return status
    except CrnError as error:
        print(error, file=sys.stderr)
    except MemoryError:
        print("error: there is not enough memory", file=sys.stderr)
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on closing the stream.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return 1

"""The `crnlang` command. Each module here adds its subcommands, and imports what they need only when one runs."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Sequence

from crnlang import __version__
from crnlang.cli import bw, dwell, editing, explore, fit, networks, simulate, steady, structure
from crnlang.cli.overwriting import refuse_overwriting
from crnlang.cli.streams import guarded_messages, guarded_results
from crnlang.diagnostics import CrnError, CrnWarning, Diagnostic

_MODULES = (networks, simulate, steady, explore, fit, structure, bw, dwell, editing)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="crnlang", description="A language and compiler for chemical reaction networks.")
    top.add_argument("--version", action="version", version=f"crnlang {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _MODULES:
        module.register(commands)
    return top


@guarded_messages()
def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for success and 1 for a fault in the input or a failed run. A wrong call exits with 2."""
    try:
        with guarded_results(), warnings.catch_warnings():
            warnings.simplefilter("always", CrnWarning)
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            options = parser().parse_args(arguments)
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

"""`fmt` and `lsp`."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path

from crnlang.cli.common import Commands, Options, command, note
from crnlang.diagnostics import CrnError, Source
from crnlang.files import read_source, write_text


def register(commands: Commands) -> None:
    parser = command(commands, "fmt", fmt)
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a .crn file, a folder, or - for standard input")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a file would change")

    parser = command(commands, "lsp", lsp)
    parser.add_argument("--stdio", action="store_true", help="the only transport; accepted because editors pass it")


def fmt(options: Options) -> int:
    """Format .crn files in place."""
    failed = False
    for path in options.paths:
        for file in sorted(map(str, Path(path).rglob("*.crn"))) if Path(path).is_dir() else [path]:
            try:
                failed |= _format_file(file, options.check) and options.check
            except CrnError as error:
                note(str(error))
                failed = True
    return int(failed)


def _format_file(file: str, check: bool) -> bool:
    """Whether formatting changes the file."""
    from crnlang.syntax.formatter import format_source

    source = _standard_input() if file == "-" else read_source(file)
    text = format_source(source)
    if file == "-" and not check:
        sys.stdout.buffer.write(text.encode())  # UTF-8 whatever the locale, as in a file
    elif text != source.text:
        if not check:
            write_text(file, [text])
        note(f"{'would format' if check else 'formatted'} {source.path}")
    return text != source.text


def _standard_input() -> Source:
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream:
            return Source("<stdin>", stream.read())
    except UnicodeDecodeError:
        raise CrnError("this is not UTF-8 text", "<stdin>") from None


def lsp(options: Options) -> None:
    """Run the language server for an editor, over standard input and output."""
    if find_spec("pygls") is None:
        raise CrnError("the language server needs pygls", hint="install crnlang with its `lsp` extra: crnlang[lsp]")
    from crnlang.lsp.server import serve

    serve()

"""The protocol's side of the language server. Compiling runs in one worker thread, so that typing never waits."""

from __future__ import annotations

import asyncio
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from crnlang import __version__
from crnlang.diagnostics import CrnError, Diagnostic, Source, Span
from crnlang.lsp import queries
from crnlang.lsp.analysis import Analysis, analyze, place_here
from crnlang.syntax import tree
from crnlang.syntax.formatter import format_source

_PAUSE_SECONDS = 0.15  # in typing, before the file is compiled again
_MOST_COMPLETIONS = 1000
_KINDS = {
    "keyword": types.CompletionItemKind.Keyword,
    "function": types.CompletionItemKind.Function,
    "module": types.CompletionItemKind.Module,
    "param": types.CompletionItemKind.Constant,
    "built-in": types.CompletionItemKind.Constant,
    "set": types.CompletionItemKind.Enum,
    "label": types.CompletionItemKind.EnumMember,
}


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls and editors disagree on what ends a line when they apply a change.
        super().__init__("crnlang", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.worker = ThreadPoolExecutor(1)
        self.latest: dict[str, Analysis] = {}  # by URI
        self.parsed: dict[str, Analysis] = {}  # the latest without syntax errors
        self.refreshing: dict[str, asyncio.Task[None]] = {}

    def source(self, uri: str) -> Source:
        document = self.workspace.get_text_document(uri)
        return Source(document.path, document.source.replace("\r\n", "\n").replace("\r", "\n"))

    def refresh(self, uri: str, pause: float = 0) -> None:
        if uri in self.refreshing:
            self.refreshing[uri].cancel()
        self.refreshing[uri] = asyncio.ensure_future(self._refresh(uri, pause))

    async def _refresh(self, uri: str, pause: float) -> None:
        await asyncio.sleep(pause)
        version = self.workspace.get_text_document(uri).version
        analysis = self.latest[uri] = await self.in_worker(analyze, self.source(uri), self.parsed.get(uri))
        if analysis.statements:
            self.parsed[uri] = analysis
        diagnostics = [self._diagnostic(analysis, one) for one in analysis.diagnostics]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))

    async def in_worker(self, function: Any, *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self.worker, function, *arguments)

    async def current(self, uri: str) -> Analysis:
        """Waits for the analysis of the text as it is now."""
        while (task := self.refreshing.get(uri)) and not task.done():
            await asyncio.wait([task])
        return self.latest.get(uri) or Analysis(Source(uri, ""))

    def offset(self, source: Source, position: types.Position) -> int:
        *_, rest = lines = source.text.split("\n", position.line)
        if len(lines) <= position.line:
            return len(source.text)
        line = rest.partition("\n")[0]
        found = self.workspace.position_codec.position_from_client_units(
            [f"{line}\n"], types.Position(0, position.character)
        )
        return len(source.text) - len(rest) + min(found.character, len(line))

    def range(self, span: Span) -> types.Range:
        def position(offset: int) -> types.Position:
            line, column = span.source.position(offset)
            before = span.source.text[offset - column + 1 : offset]
            return types.Position(line - 1, self.workspace.position_codec.client_num_units(before))

        return types.Range(position(span.start), position(span.end))

    def _diagnostic(self, analysis: Analysis, diagnostic: Diagnostic) -> types.Diagnostic:
        span = place_here(analysis, diagnostic)
        is_plain = span is diagnostic.place and not span.within
        message = diagnostic.message + (f"\nhint: {diagnostic.hint}" if diagnostic.hint else "")
        return types.Diagnostic(
            range=self.range(span),
            message=message if is_plain else str(diagnostic),
            severity=types.DiagnosticSeverity[diagnostic.severity.capitalize()],
            source="crnlang",
        )


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params: types.DidOpenTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri, _PAUSE_SECONDS)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    """`use` reads from the disk, so a save may change what other files mean."""
    for uri, analysis in server.latest.items():
        if any(isinstance(node, tree.Use) for node in tree.statements_in(analysis.statements)):
            server.refresh(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    if uri in server.refreshing:
        server.refreshing.pop(uri).cancel()
    server.latest.pop(uri, None)
    server.parsed.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(params: types.HoverParams) -> types.Hover | None:
    analysis = await server.current(params.text_document.uri)
    text = queries.hover(analysis, server.offset(analysis.source, params.position))
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def definition(params: types.DefinitionParams) -> types.Location | None:
    analysis = await server.current(params.text_document.uri)
    span = queries.definition(analysis, server.offset(analysis.source, params.position))
    if span is None:
        return None
    is_here = span.source.path == analysis.source.path
    uri = params.text_document.uri if is_here else Path(span.source.path).resolve().as_uri()
    return types.Location(uri, server.range(span))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["@", "."]))
async def completion(params: types.CompletionParams) -> types.CompletionList:
    """Answers at once, from the last version that parsed."""
    uri, source = params.text_document.uri, server.source(params.text_document.uri)
    analysis = server.parsed.get(uri) or await server.current(uri)
    offset = server.offset(source, params.position)
    line = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
    words = queries.completions(analysis, line, server.offset(analysis.source, params.position))
    is_cut = len(words) > _MOST_COMPLETIONS
    typed = re.split(r"[^\w']", line)[-1].lstrip("0123456789") if is_cut else ""
    items = [
        types.CompletionItem(word, kind=_KINDS.get(kind, types.CompletionItemKind.Variable), detail=kind)
        for word, kind in islice(((w, kind) for w, kind in words.items() if w.startswith(typed)), _MOST_COMPLETIONS)
    ]
    return types.CompletionList(is_incomplete=is_cut, items=items)


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
async def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    source = server.source(params.text_document.uri)
    with suppress(CrnError):  # the editor already shows the syntax errors
        if (text := await server.in_worker(format_source, source)) != source.text:
            return [types.TextEdit(server.range(Span(source, 0, len(source.text))), text)]
    return []


def serve() -> None:
    # pygls closes the stream that it writes to, and the command line still flushes its own.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(sys.stdin.buffer, output)
    server.worker.shutdown(wait=False, cancel_futures=True)

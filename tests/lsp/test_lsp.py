"""A real client drives one server process over standard input and output."""

import asyncio
import itertools
import json
import subprocess
import sys

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

import crnlang
from crnlang.diagnostics import Source
from crnlang.lsp import queries
from crnlang.lsp.analysis import analyze, place_here

MODEL = """\
param N = 4, k = 2 * N  # per second
set Colour = {red, green, blue}
species M = 1, P[n in 1..N, Colour]
let mass = sum(n * P[n, red] for n in 1..N)
subnetwork growth {
  for n in 1..N - 1, c in Colour if c != blue {
    P[n, c] + M <=> P[n + 1, c] [kf = k, kr = 1]
    P[n, c] -> [k = 1]
  }
}
M <=> 2M; M ->
"""


class Editor:
    def __init__(self, folder):
        self.loop, self.folder, self.versions = asyncio.new_event_loop(), folder, itertools.count(1)
        self.client, self.published = LanguageClient("test", "1"), asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.put_nowait(params))
        self.wait(self.client.start_io(sys.executable, "-m", "crnlang", "lsp", "--stdio"))
        self.wait(self.client.initialize_async(types.InitializeParams(types.ClientCapabilities())))
        self.notify(self.client.initialized, types.InitializedParams())

    def wait(self, awaitable):
        return self.loop.run_until_complete(asyncio.wait_for(awaitable, 60))

    def notify(self, method, params):
        async def send():
            method(params)

        self.wait(send())

    def open(self, text):
        self.text, self.document = text, types.TextDocumentIdentifier(self.uri(f"my {next(self.versions)}.crn"))
        item = types.TextDocumentItem(self.document.uri, "crn", 0, text)
        self.notify(self.client.text_document_did_open, types.DidOpenTextDocumentParams(item))
        return self.diagnostics(0)

    def type(self, text):
        self.text, version = text, next(self.versions)
        document = types.VersionedTextDocumentIdentifier(version, self.document.uri)
        params = types.DidChangeTextDocumentParams(document, [types.TextDocumentContentChangeWholeDocument(text)])
        self.notify(self.client.text_document_did_change, params)
        return version

    def diagnostics(self, version):
        while True:
            published = self.wait(self.published.get())
            if (published.uri, published.version) == (self.document.uri, version):
                return list(published.diagnostics)

    def uri(self, name):
        return (self.folder / name).as_uri()

    def at(self, marked):
        """The position of the `|` in a piece of the text."""
        before = self.text[: self.text.index(marked.replace("|", "")) + marked.index("|")].split("\n")
        return types.Position(len(before) - 1, len(before[-1].encode("utf-16-le")) // 2)

    def hover(self, marked):
        found = self.wait(self.client.text_document_hover_async(types.HoverParams(self.document, self.at(marked))))
        return found and found.contents.value

    def definition(self, marked):
        params = types.DefinitionParams(self.document, self.at(marked))
        return self.wait(self.client.text_document_definition_async(params))

    def complete(self, marked):
        params = types.CompletionParams(self.document, self.at(marked))
        return {item.label: item.detail for item in self.wait(self.client.text_document_completion_async(params)).items}

    def format(self):
        params = types.DocumentFormattingParams(self.document, types.FormattingOptions(2, True))
        return list(self.wait(self.client.text_document_formatting_async(params)))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("lsp"))
    yield editor
    editor.wait(editor.client.shutdown_async(None))
    editor.notify(editor.client.exit, None)
    editor.wait(editor.client.stop())
    editor.loop.close()


def test_errors_come_and_go_with_typing(editor):
    assert editor.open(MODEL) == []
    [error] = editor.diagnostics(editor.type(MODEL.replace("P[n, c] ->", "P[n + 2, c] ->")))
    assert "`P[5,red]` is out of range" in error.message and "n = 3" in error.message
    assert error.range == types.Range(editor.at("|P[n + 2, c]"), editor.at("P[n + 2, c]|"))
    editor.type("A -> B C")
    assert editor.diagnostics(editor.type(MODEL)) == []


def test_positions_count_utf16_units_and_windows_lines(editor):
    [warning] = editor.open("# \u2028\r\n`😀` -> Abc; Abd @i 1\r\n")
    assert warning.severity == types.DiagnosticSeverity.Warning and "did you mean `Abc`" in warning.message
    assert warning.range.start == editor.at("|Abd") == types.Position(1, 13)
    assert "Abd starts at 1" in editor.hover("Abd|")


def test_hover_gives_shapes_values_and_counts(editor):
    editor.open(MODEL)
    assert "P[1..4, {red, green, blue}]: 12 species in a 4 × 3 array" in editor.hover("|P[n + 1")
    assert "k is 8" in editor.hover("kf = |k") and "# per second" in editor.hover("kf = |k")
    assert editor.hover("M |<=> P") == "12 reactions"
    assert editor.hover("[|k = 1]") == "6 reactions"
    assert editor.hover("f|or n in 1..N - 1") == editor.hover("gro|wth") == "18 reactions"
    assert (editor.hover("M <|=> 2M"), editor.hover("; M -|>")) == ("2 reactions", "1 reaction")
    assert editor.hover("per sec|ond") is None


def test_a_huge_template_is_counted_and_not_expanded(editor):
    assert editor.open("species X[1..15000]\nfor i in 1..15000, j in 1..15000 { X[i] -> X[j] }") == []
    assert editor.hover("-|>") == "225,000,000 reactions"


@pytest.mark.parametrize(
    ("use", "declaration"),
    [
        ("kf = |k", "|k = 2 * N"),
        ("2|M", "|M = 1"),
        ("c in Col|our", "|Colour = "),
        ("!= b|lue", "|blue}"),
        ("P[|n + 1", "for |n in 1..N - 1"),
        ("sum(|n", "for |n in 1..N)"),
    ],
)
def test_definitions(editor, use, declaration):
    editor.open(MODEL)
    found = editor.definition(use)
    assert (found.uri, found.range.start) == (editor.document.uri, editor.at(declaration))


def test_used_files_are_followed_and_read_again_on_saving(editor):
    part = editor.folder / "part.crn"
    part.write_text("species A\nparam speed = nothing\n")
    [error] = editor.open('# main\nuse "part.crn"\nA -> [k = speed]')
    assert error.range.start == editor.at('|"part') and "part.crn:2:15" in error.message
    found = editor.definition("= sp|eed")
    assert (found.uri, found.range.start) == (editor.uri("part.crn"), types.Position(1, 6))
    assert editor.definition("pa|rt.crn").uri == editor.uri("part.crn")
    part.write_text("species A\nparam speed = 1\n")
    saved = types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(editor.uri("part.crn")))
    editor.notify(editor.client.text_document_did_save, saved)
    assert editor.diagnostics(0) == []


def test_completion_works_in_a_line_that_does_not_parse(editor):
    editor.open(MODEL)
    assert editor.diagnostics(editor.type(MODEL.replace("[k = 1]", "[k = ma") + "M @")) != []
    expected = {"mass": "let", "max": "function", "c": "index", "red": "label", "for": "keyword"}
    assert expected.items() <= editor.complete("k = ma|").items()
    assert list(editor.complete("M @|")) == ["initial", "constant"]
    assert editor.complete("per sec|ond") == {}


def test_completion_in_a_large_file_is_narrowed(editor):
    editor.open("".join(f"X{n} -> X{n + 1}\n" for n in range(1500)))
    assert sorted(editor.complete("-> X149|\n")) == ["X149", *(f"X149{n}" for n in range(10))]


@pytest.mark.parametrize("methods", [["initialize", "shutdown", "exit"], ["initialize"]], ids=["exit", "hang-up"])
def test_the_server_ends_quietly(methods):
    messages = [{"jsonrpc": "2.0", "method": name} | ({} if name == "exit" else {"id": name}) for name in methods]
    messages[0]["params"] = {"capabilities": {}}
    text = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in map(json.dumps, messages))
    result = subprocess.run(
        [sys.executable, "-m", "crnlang", "lsp"], input=text.encode(), capture_output=True, timeout=60
    )
    assert (result.returncode, result.stderr.decode()) == (0, "")


def test_formatting(editor):
    editor.open("A->B #why\nB->")
    [edit] = editor.format()
    assert (edit.new_text, edit.range) == ("A -> B  #why\nB ->\n", types.Range(editor.at("|A"), editor.at("\nB->|")))
    editor.type("A->B C")
    assert editor.format() == []


def test_events(editor):
    text = "param k = 1, delay = 2\nspecies A\n"
    text += "for i in 1..4 {\n  up: at i [delay = delay] { k = k + i }\n}\nwhen A > 1 {}\n"
    assert editor.open(text) == []
    assert (editor.hover("|for i"), editor.hover("|when A")) == ("4 events", "1 event")
    assert "k starts at 1" in editor.hover("{ |k = k")
    assert editor.definition("k + |i").range.start == editor.at("for |i")
    assert editor.definition("= del|ay]").range.start == editor.at("|delay = 2")
    assert editor.definition("[del|ay =") is None
    assert "priority" in editor.complete("at i [|delay") and {"every", "i"} <= editor.complete("at i |[").keys()


def test_a_used_sbml_file(editor):
    crnlang.save(crnlang.load("michaelis-menten"), editor.folder / "enzyme.xml")
    assert editor.open('use "enzyme.xml"\nat 1 { ES = 0 }') == []
    assert editor.definition("{ E|S").uri == editor.uri("enzyme.xml")
    [error] = editor.open('species ES\nuse "enzyme.xml"')
    assert "declared twice" in error.message and error.range.start == editor.at('|"enzyme')


MODULES = """\
module add(x, out, k = 1) {
  species carry
  fill: -> carry by x [k]; carry -> out
}
species s[1..4], carry
for i in 1..3 { stage[i]: add(s[i], s[i + 1], k = 2) }
let held = stage[2].carry + carry
"""


def test_modules():
    source = Source("main.crn", MODULES)
    analysis = analyze(source)

    def at(marked):
        return MODULES.index(marked.replace("|", "")) + marked.index("|")

    assert not analysis.diagnostics
    for use, declared in {
        ": a|dd(": "module |add",
        "|k = 2": "|k = 1",
        "by |x": "(|x",
        "-> c|arry": "  species |carry",
        "].c|arry": "  species |carry",
        "+ c|arry": ", |carry",
        "= s|tage": "{ |stage",
    }.items():
        assert queries.definition(analysis, at(use)).start == at(declared), use
    assert "stage[1..3].carry: 3 species" in queries.hover(analysis, at("].c|arry"))
    assert queries.hover(analysis, at(": a|dd(")).endswith("6 reactions")
    assert queries.completions(analysis, "let z = stage[1].", len(MODULES)) == {"carry": "species", "fill": "reaction"}
    outside = queries.completions(analysis, "", len(MODULES))
    assert outside["add"] == "module" and "out" not in outside
    assert "out" in queries.completions(analysis, "  ", at("|fill"))


def test_an_error_in_a_module_of_another_file_shows_at_the_instance():
    analysis = analyze(Source("main.crn", text := 'use "arithmetic"\nwrong: copy(1, y)'))
    assert {place_here(analysis, one).start for one in analysis.diagnostics} == {text.index("wrong")}

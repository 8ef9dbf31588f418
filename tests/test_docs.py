"""Runs every example in the manual: in order, page by page, in an empty folder.

A `crn` block must compile, and a block with `title="name"` is first written to that file. The `python` blocks of a
page share one namespace. In a `console` block each `$ ` line is run by bash and must succeed. Nothing else is run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

import crnlang

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)


class Example(NamedTuple):
    line: int
    language: str
    title: str | None
    text: str


def examples(page):
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence":
            title = re.search(r'title="([^"]+)"', token.info)
            yield Example(token.map[0] + 1, token.info.partition(" ")[0], title and title[1], token.content)


def run_page(page):
    namespace = {"__name__": "__main__"}
    for line, language, title, text in examples(page):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
        # Blank lines in front make a failure point at the page's own line.
        if language == "crn":
            crnlang.load(title) if title else crnlang.loads("\n" * line + text)
        elif language == "python":
            exec(compile("\n" * line + text, str(page), "exec"), namespace)
        elif language == "console":
            for command in _COMMAND.findall(text):
                result = subprocess.run(
                    ["bash", "-o", "pipefail", "-c", command],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=300,
                )
                assert result.returncode == 0, f"{page.name}:{line}: `{command}` failed:\n{result.stderr}"


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, empty_folder):
    run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    inline = [child for token in MarkdownIt().parse(page.read_text(encoding="utf-8")) for child in token.children or []]
    targets = [
        child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")
    ]
    files = [target.partition("#")[0] for target in targets if ":" not in target]
    assert [file for file in files if not (page.parent / file).exists()] == []


@pytest.mark.parametrize(
    ("block", "failure"),
    [
        ("crn\nA -> B C", crnlang.CrnError),
        ("python\n1 / 0", ZeroDivisionError),
        ("console\n$ true\n$ false \\\n  | cat", AssertionError),
    ],
)
def test_a_broken_example_fails(block, failure, empty_folder):
    page = empty_folder / "page.md"
    page.write_text(f"# Page\n\n```{block}\n```\n")
    with pytest.raises(failure):
        run_page(page)

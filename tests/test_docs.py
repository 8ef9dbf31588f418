"""Every example in the manual does what its page shows, and every link leads somewhere. See manual.py for the rules."""

import os
import re
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from manual import agrees, run_page
from markdown_it import MarkdownIt

import crnlang

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")  # results and messages come in the order that a terminal shows
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_do_what_the_page_shows(page, empty_folder):
    if faults := run_page(page):
        pytest.fail("\n".join(faults), pytrace=False)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    found = tokens(page)
    headings = [text.content for start, text in pairwise(found) if start.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [one.attrs.get("href") or one.attrs["src"] for one in inline if one.type in ("link_open", "image")]

    def exists(target):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        return path.exists() and (not anchor or anchor in anchors(path))

    assert [target for target in targets if ":" not in target and not exists(target)] == []


def write_page(folder, *blocks):
    page = folder / "page.md"
    page.write_text("".join(f"```{block}\n```\n" for block in blocks))
    return page


@pytest.mark.parametrize(
    ("block", "error"), [("crn\nA -> B C", crnlang.CrnError), ("python\n1 / 0", ZeroDivisionError)]
)
def test_a_broken_example_fails(block, error, empty_folder):
    with pytest.raises(error):
        run_page(write_page(empty_folder, block))


@pytest.mark.parametrize(
    "blocks",
    [
        ["console\n$ true\n$ false \\\n  | cat"],
        ["console\n$ crnlang check missing.crn"],
        ["console\n$ crnlang check futile-cycle\nfutile-cycle: 6 species, 7 reactions"],
        ["console\n$ echo error: none\nerror: none"],
        ["console\n$ echo not shown"],
        ["python\nprint(1)", "output\n2"],
        ["python\nprint(1)"],
    ],
)
def test_an_example_that_differs_from_its_page_is_reported(blocks, empty_folder):
    assert len(run_page(write_page(empty_folder, *blocks))) == 1


@pytest.mark.parametrize(
    ("shown", "printed", "is_same"),
    [
        ("a,b\n0.8485...,2.0", "a,b\n0.848516225,1.99999999", True),
        ("0.8485...", "0.8495", False),
        ("2.0", "2.05", False),
        ("[1.   0.25]", "[0.99999 0.2504 ]", True),
        ("1e-3", "1.9e-3", False),
        ("residual 1.4e-16", "residual 0.0", True),
        ("residual 1.4e-16", "residual 1e-5", False),
        ("100000 reactions", "100001 reactions", False),
        ("first\n...\nlast", "first\nlast\nother\nlast", True),
        ("first\n...\nlast", "first\nlast\nother", False),
        ("first", "first\nwarning", False),
        ("-0.5", "0.5", False),
    ],
)
def test_what_counts_as_the_same_output(shown, printed, is_same):
    assert agrees(shown, printed) == is_same

import re
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import numpy as np
import pytest
from markdown_it import MarkdownIt
from nbclient import NotebookClient
from programs import generate

import crnlang
from crnlang import hmm

ODD = "<img src=x> $a$ *b* [c](d) &amp; \\e"
OWN_TAGS = {"p", "code", "table", "tr", "th", "td", "svg", "polyline"}


class Page(HTMLParser):
    """What a browser would make of a display."""

    def __init__(self, value):
        super().__init__()
        self.tags, self.texts = set(), []
        if isinstance(value, crnlang.Network):
            # Front ends take the mathematics out before they read the rest as Markdown.
            self.feed(MarkdownIt().render(re.sub(r"\n\$\$[^$<>\n]*\$\$$", "", value._repr_markdown_())))
        else:
            self.feed(value._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_a_small_network_shows_its_equations():
    text = crnlang.loads("param k = 2; 2A -> B [k = k]")._repr_markdown_()
    assert "2 species, 1 reaction" in text
    assert re.search(r"\$\$.*\\frac\{dB\}\{dt\} &= (k\\,A\^\{2\}|A\^\{2\}\\,k).*\$\$", text)


def test_a_template_shows_one_equation_for_each_family():
    assert crnlang.load("polymer")._repr_markdown_().count(r"\frac{d") == 2


def test_a_run_shows_first_and_last_values():
    run = crnlang.simulate(crnlang.loads("A -> B; A @i 2"), until=1)
    texts = Page(run).texts
    assert texts[texts.index("A") :][:3] == ["A", "2", f"{2 / np.e:.4g}"]


@pytest.mark.parametrize(
    "text",
    [
        "species X[1..20000] = 1; for n in 1..19999 { X[n] -> X[n + 1] }",
        "\n".join(f"subnetwork s{n} {{ X{n} -> X{n + 1} }}" for n in range(300)),
        f"{'A' * 50_000} -> B",
    ],
    ids=["template", "flat", "name"],
)
def test_nothing_floods_the_page(text):
    network = crnlang.loads(text)
    assert len(network._repr_markdown_()) < 4000
    assert len(crnlang.simulate(network, until=1, points=200)._repr_html_()) < 20_000


def test_a_large_fit_is_cut():
    model = hmm.HMM.random(40, list(range(50)))
    html = hmm.learn([list(range(50))], model, "classical", iterations=1)._repr_html_()
    assert len(html) < 8000
    assert "and 30 more" in html and "and 40 more" in html


def test_names_stay_text():
    network = crnlang.loads(f"subnetwork `{ODD}` {{ `{ODD}` -> B }}")
    model = hmm.HMM([1], [[1]], [[0.5, 0.5]], symbols=[ODD, "b"], hidden=[ODD])
    for value in (network, crnlang.simulate(network, until=1), hmm.learn([[ODD, "b"]], model, "classical")):
        page = Page(value)
        assert page.tags <= OWN_TAGS
        assert ODD in page.texts


@pytest.mark.filterwarnings("ignore::crnlang.diagnostics.CrnWarning")
@pytest.mark.parametrize("seed", range(15))
def test_generated_programs_display(seed):
    network = crnlang.loads(generate(seed, jumps=False).text)
    for value in (network, crnlang.simulate(network, until=1e-6, points=3)):
        page = Page(value)
        assert page.tags <= OWN_TAGS
        assert any(network.species[0].partition("[")[0] in text for text in page.texts)


def test_a_run_converts_to_pandas():
    run = crnlang.simulate(crnlang.load("polymer", {"N": 3}), until=1, points=5)
    frame = run.to_pandas()
    assert list(frame.columns) == ["M", "P[1]", "P[2]", "P[3]", "mass", "mean_length"]
    assert frame.index.name == "time"
    assert frame.loc[0.5, "P[2]"] == run["P"][2, 1]


def test_stochastic_runs_convert_and_show_their_mean():
    runs = crnlang.simulate(crnlang.loads("A -> B; A @i 10"), until=1, points=3, stochastic=True, runs=4, seed=1)
    frame = runs.to_pandas()
    assert frame.index.names == ["run", "time"]
    assert frame.loc[2, "A"].tolist() == runs["A"][2].tolist()
    texts = Page(runs).texts
    assert texts[texts.index("A") + 2] == f"{runs['A'][:, -1].mean():.4g}"


def test_a_real_kernel_runs_the_example_notebook(tmp_path):
    notebook = nbformat.read(Path(__file__).parent.parent / "docs" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # IPython prints a failing display hook's traceback and carries on.
    assert [output for output in outputs if output.output_type == "error"] == []
    shown = [kind for output in outputs for kind in output.get("data", {}) if kind != "text/plain"]
    markdown, html = "text/markdown", "text/html"
    assert shown == [markdown, html, "image/png", markdown, html, markdown, html]

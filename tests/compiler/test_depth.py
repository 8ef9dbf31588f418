"""Long chains of definitions and deep nesting: the stated limit is kept, and work does not double at each link."""

import runpy

import pytest
import sympy

import crnlang
from crnlang.formats.dot_writer import dot
from crnlang.ir import Kind, Ref


def chain(form, length, last):
    """Each link reads the next, which is declared after it."""
    return "".join(form.format(i, i + 1) + "\n" for i in range(length)) + last.format(length) + "\n"


def value(network, name):
    family = network.families[name]
    return network.value_at_start(Ref(family.kind, family.offset))


@pytest.mark.parametrize(
    "text",
    [
        chain("let a{} = a{} + 1", 100, "let a{} = time"),
        chain("let a{} = a{} + 1", 3000, "let a{} = time - 2900"),
        chain("param a{} = a{} + 1", 3000, "param a{} = -2900") + "species X[1..a0]",
        chain("let b{} = b{} + 1", 100, "let b{} = 0") + "param a0 = b0",
        chain("alias a{} = a{}", 3000, "param a{} = 100").replace("alias a0 =", "param a0 ="),
        chain("set s{} = {{n for n in s{}}}", 300, "set s{} = 1..100") + "param a0 = len(s0)",
        chain("function f{}(x) = f{}(x) + 1", 100, "function f{}(x) = x") + "let a0 = f0(time)",
        "let a0 = " + "abs(1 + " * 100 + "time" + ")" * 100,
        "if 1 { subnetwork s {" * 100 + "param a0 = 100" + "}}" * 100,
    ],
    ids=range(9),
)
def test_the_stated_depth_loads(text):
    assert value(crnlang.loads(text), "a0") == 100


def test_a_long_chain_keeps_the_order_of_species_and_reports_its_fault_once():
    text = chain("let a{0} = X{0} + a{1}", 400, "let a{} = 0") + "".join(f"species X{i}\n" for i in range(399, -1, -1))
    assert crnlang.loads(text).species == [f"X{i}" for i in range(400)]
    for last, words in (("a0", "defined in terms of itself"), ("nothing", "unknown name")):
        with pytest.raises(crnlang.CrnError, match=f"401:.*{words}") as caught:
            crnlang.loads(chain("let a{} = a{} + 1", 400, "let a{} = " + last))
        assert len(caught.value.diagnostics) == 1


@pytest.mark.parametrize("length", [32, 1500])
@pytest.mark.parametrize("link", ["(a{1} + a{1}) / 2", "max(a{1}, 2 * a{1} - 9)"])
def test_links_that_are_read_twice_cost_each_writer_no_more(link, length, tmp_path):
    network = crnlang.loads(chain("let a{0} = " + link, length, "let a{} = time + B") + "-> A [rate = a0]; B -> A")
    assert "s0 -> r0 [style=dotted" in "".join(dot(network))
    assert network.count(Kind.DERIVED) == length + 1 and "frac" in network._repr_markdown_()
    for name in ("flat.crn", "odes.txt", "odes.tex", "system.py")[: 4 if length < 100 else 1]:
        crnlang.save(network, tmp_path / name)
        assert (tmp_path / name).stat().st_size < 1000 * length
    if length < 100:
        assert runpy.run_path(tmp_path / "system.py")["rhs"](3, [0, 0]).tolist() == [0, 3]


@pytest.mark.parametrize("link", ["max(a{1}, 2 * a{1} - 9)", "a{1} if a{1} > 1 else 2 * a{1}", "sin(a{1}) + cos(a{1})"])
def test_sympy_writes_links_out_or_refuses_at_once(link):
    def network(link, length):
        return crnlang.loads(chain("let a{0} = " + link, length, "let a{} = B + 0.2") + "-> A [rate = a0]; B -> B")

    A, B = sympy.symbols("A B")
    assert crnlang.odes(network("(a{1} + a{1}) / 2", 32))[A] == B + 0.2
    assert float(crnlang.odes(network(link, 3))[A].xreplace({B: sympy.S.Zero})) == pytest.approx(
        value(network(link, 3), "a0")
    )
    with pytest.raises(crnlang.CrnError, match="symbolic=True"):
        crnlang.odes(network(link, 32))

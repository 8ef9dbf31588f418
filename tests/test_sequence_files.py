import numpy as np
import pytest

from crnlang import CrnError, hmm

WORDS = ["v2", "v1", "v1", "v2", "v2", "v1"]
BASES = list("GATTACAGATTACA")


@pytest.fixture
def read(tmp_path):
    def read(text, symbols=None, format=None):
        (tmp_path / "data").write_bytes(text.encode())
        return hmm.read_sequences(tmp_path / "data", symbols, format)

    return read


def spellings(symbols):
    yield from (separator.join(symbols) for separator in (" ", ",", ", ", "\t", ";", "  ", "\u00a0"))
    yield ",".join(f'"{symbol}"' for symbol in symbols) + ",,\n,,,\n"
    yield "\ufeff# a comment\r\n\r\n" + " ".join(symbols) + "  # another\r\n\r\n"
    yield from (
        header + "\n".join(symbols) + "\n" for header in ("", "symbol\n", '"Observed symbol"\n', "what was seen\n")
    )
    yield "sep=;\r\n" + ";".join(symbols)


@pytest.mark.parametrize("with_model", [False, True])
@pytest.mark.parametrize(
    ("text", "symbols"), [(text, one) for one in (WORDS, BASES, list("0110100")) for text in spellings(one)]
)
def test_one_sequence_however_it_is_saved(read, text, symbols, with_model):
    assert read(text, sorted(set(symbols)) if with_model else None) == [symbols]


@pytest.mark.parametrize("symbols", [None, list("ACGT")])
@pytest.mark.parametrize(
    "text",
    [
        "GATTACAGATTACA\nTTGACCATGA\n",
        ">one #1\nGATTACA\ngattaca\n\n>two\r\nTTGAC CATGA",
        ";an old comment\n>one\nGATTACAGATTACA\n>two\nTTGACCATGA\n",
        "G,A,T,T,A,C,A,G,A,T,T,A,C,A\nT,T,G,A,C,C,A,T,G,A,,,,\n",
    ],
)
def test_several_sequences(read, text, symbols):
    assert read(text, symbols) == [BASES, list("TTGACCATGA")]


def test_the_models_symbols_decide(read):
    text = "10\n11\n10\n"
    assert read(text, [10, 11]) == read(text, format="column") == [["10", "11", "10"]]
    assert read(text, [0, 1]) == read(text, format="characters") == [["1", "0"], ["1", "1"], ["1", "0"]]
    assert read("1.0\n0.0\n", [0, 1]) == [["1", "0"]]
    assert read("gattaca", list("ACGT")) == [BASES[:7]]
    for symbols in (None, [0, 1, 10, 11]):
        with pytest.raises(CrnError, match="--format column` or `--format characters"):
            read(text, symbols)


@pytest.mark.parametrize(
    ("text", "symbols", "words"),
    [
        ("", None, "holds no sequence"),
        ("# nothing\n\n", None, "holds no sequence"),
        ("v1 v2\nv1 v3 v2", ["v1", "v2"], "2:4: error: unknown symbol `v3` at position 2"),
        ("v9\nv1\nv2\n", ["v1", "v2"], "1:1: error: unknown symbol `v9`"),
        (">x\nACGT\nACNT\n", list("ACGT"), "3:3: error: unknown symbol `N` at position 7"),
        ("ACGX\nACGT\n", list("ACGT"), "1:4: error: unknown symbol `X`"),
        (">x\n>y\nAC", None, "1:1: error: this record has no sequence"),
        ("a,b,,a", None, "1:5: error: a symbol is missing"),
        ("t1,t2,t3\na,b,a\nb,b,a", None, "looks like a header"),
        ("first,a,b,a\nsecond,b,b,a", None, "names or numbers of rows"),
        ("A report\nobs\n0\n1\n1\n0\n", None, "2:1: error: .* a header or a note"),
        ("v1,v2,v1\nMy notes\nv2,v2,v1\n", None, "2:1: error: .* a header or a note"),
        ("obs\n0\n#N/A\n1\n", None, "3:1: error: a symbol is missing"),
        ('obs\n0\n""\n1\n', None, "3:1: error: a symbol is missing"),
        ("symbol\n", None, "nothing below this header"),
        ("weather\nsunny\nrainy\nsunny\n", None, "could be a header"),
    ],
)
def test_faults_are_named(read, text, symbols, words):
    with pytest.raises(CrnError, match=words):
        read(text, symbols)


@pytest.mark.parametrize("symbols", [None, [0, 1, 2]])
@pytest.mark.parametrize("shape", [(-1,), (1, -1)])
def test_what_numpy_saves(tmp_path, symbols, shape):
    np.savetxt(tmp_path / "saved.txt", np.reshape([1, 0, 2, 1, 0], shape))
    assert hmm.read_sequences(tmp_path / "saved.txt", symbols) == [list("10210")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[1, 0, 1, 0, 1]", "printed list"),
        ("[[1 0 1]\n [0 1 1]]", "printed list"),
        ("['a', 'b', 'a']", "printed list"),
        (",0\n0,a\n1,b\n2,a\n3,a\n", "numbers of the rows"),
        (">a\n  1 acgtacgt acgt\n 13 acgt\n", "a position"),
        ("0.1300000000\n0.5200000000\n0.7700000000\n", "--format column"),
    ],
)
def test_what_surrounds_the_symbols_does_not_pass_for_them(tmp_path, text, words):
    (tmp_path / "pasted.txt").write_text(text)
    with pytest.raises(CrnError, match=words):
        hmm.read_sequences(tmp_path / "pasted.txt")


@pytest.mark.parametrize(("text", "first"), [("[[..]]", "["), ("[a] [b] [a]", "[a]"), (">a 1\n1 2 1", "1")])
def test_brackets_and_numbers_can_still_be_symbols(tmp_path, text, first):
    (tmp_path / "odd.txt").write_text(text)
    assert hmm.read_sequences(tmp_path / "odd.txt")[0][0] == first

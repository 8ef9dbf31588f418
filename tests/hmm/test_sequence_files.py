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


PROSE = ['It was the best of times, it was; "or not".', "  Item #1 is written in C#, she said "]


@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
def test_every_character_of_a_text_is_a_symbol(read, ending):
    text, expected, alphabet = "\ufeff" + ending.join(PROSE), [*map(list, PROSE)], sorted(set("".join(PROSE)))
    assert read(text, format="characters") == read(text, alphabet) == read(text, alphabet, "characters") == expected


def test_what_is_not_a_symbol_in_a_text(read):
    assert read("# a comment\nab ba\n", format="characters") == [list("ab ba")]
    assert read("ACGT  \n ACG\n", format="characters") == [list("ACGT"), list("ACG")]
    assert read("AC GT,A # bases\n", list("ACGT"), "characters") == [list("ACGTA")]
    assert read("# a comment\nab ba  # another\n", list("ab ")) == [list("ab ba")]
    assert read('a " " b', list("ab ")) == [list("a b")]
    assert read("a\nb\na\n", list("ab ")) == [list("aba")]


def test_an_accent_belongs_to_its_letter(read):
    assert read("e\u0301 a", format="characters") == read("e\u0301 a", list("é a")) == [list("é a")]
    assert read("e\u0301", list("e\u0301"), "characters") == [list("e\u0301")]


def test_a_hash_can_be_a_symbol(read):
    assert read("..#..#.#") == [list("..#..#.#")]
    assert read("#..#\n.##.", list(".#")) == [list("#..#"), list(".##.")]
    assert read("a # b", list("ab#")) == [list("a#b")]
    for text in ("ab # ba", "#..#\n.##."):
        with pytest.raises(CrnError, match="could be a symbol, or the start of a comment"):
            read(text, format="characters")


@pytest.mark.parametrize(
    ("text", "symbols", "words"),
    [
        ("ab ba\nab, ba", list("ab "), "2:3: error: unknown symbol `,` at position 3"),
        ("ab\tba", None, "1:3: error: a symbol cannot hold the character U\\+0009"),
    ],
)
def test_faults_in_a_text(read, text, symbols, words):
    with pytest.raises(CrnError, match=words):
        read(text, symbols, "characters")


def test_a_text_is_learned_sampled_and_scored(cli, tmp_path):
    text, model, drawn = tmp_path / "text.txt", tmp_path / "model.json", tmp_path / "drawn.txt"
    text.write_text("\n".join(PROSE))
    cli("bw", "learn", text, "--format", "characters", "--hidden", 2, "--method", "classical", "-o", model)
    learned = hmm.HMM.load(model)
    assert learned.symbols == sorted(set("".join(PROSE)))
    assert float(cli("bw", "score", text, "--model", model).out) == hmm.score(PROSE, learned)
    cli("bw", "sample", "--model", model, "--length", 60, "--count", 9, "-o", drawn)
    assert hmm.read_sequences(drawn, learned.symbols) == hmm.sample(learned, 60, 9)[0]


@pytest.mark.parametrize("symbols", [None, list("ACDEFGHIKLMNPQRSTVWY")])
@pytest.mark.parametrize("format", [None, "fasta"])
@pytest.mark.parametrize(
    "text",
    [
        ">P1;CRAB_ANAPL\nALPHA CRYSTALLIN B CHAIN 2 (ALPHA).\n  MDITI HNPLI\n  RRP*\n\n>F1;TWO\nA title\nMKV*\n",
        ">P1;one\n\nMDITIHNPLIRRP\n*\nC;Species: a duck\n>P1;two\nsequence:two:1:A:3:A::::\nMKV*",
        ";one, the first\n; a comment\nMDITIHNPLI\nRRP*\n\n>two\n;another\nMKV*\n",
        ">one\nMDITIHNPLIRRP*\n>two\nMKV\n;the end\n",
    ],
)
def test_titles_are_not_residues(read, text, symbols, format):
    assert read(text, symbols, format) == [list("MDITIHNPLIRRP"), list("MKV")]


def test_records_with_the_oldest_headers(read):
    assert read(";one\n;more\nGATT\nACA\n;two\nTTG\n", format="fasta") == [list("GATTACA"), list("TTG")]
    assert read(">stops\nMK*V*\n") == [list("MK*V*")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (";one\nGATTACAGATTACA\nGATTACA\n", "could be a header or a comment"),
        (">P1;one\nGATTACA\nGATTACA\n", "PIR record"),
        ("My genes\n>one\nGATTACA\n", "1:1: error: a FASTA file starts with"),
        (">one\nHomo sapiens insulin\nGATTACA\n", "2:1: error: this line reads like a title"),
        ("@read1\nGATTACAGATTACA\n+\nIIIIIIIIIIIIII\n", "FASTQ"),
        ("LOCUS       X1  7 bp  DNA\nORIGIN\n  1 gattaca\n//\n", "GenBank"),
        ("ID   X1; SV 1; linear;\nSQ   Sequence 7 BP;\n  gattaca  7\n//\n", "EMBL"),
        ("# STOCKHOLM 1.0\none GATTACA\none GATTACA\n//\n", "Stockholm"),
        ("CLUSTAL W (1.83) multiple sequence alignment\n\none GATTACA\n", "Clustal"),
        (" 2 14\none       GATTACAGATTACA\ntwo       GATTACAGATTACA\n", "PHYLIP"),
    ],
)
def test_other_titles_are_refused(read, text, words):
    with pytest.raises(CrnError, match=words):
        read(text)

"""The residues in FASTA and PIR files, without their titles and notes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from crnlang.diagnostics import CrnError
from crnlang.hmm.sequence_layout import SequenceLine

_PIR_HEADER = re.compile(r"\s*>([PFDR]1|[DR][LC]|N[13]|XX);")
_PIR_NOTE = re.compile(r"\s*[A-Z];")
_PROSE = re.compile(r"(?![acgtun])[a-z]")


def records(lines: Sequence[SequenceLine], symbols: Collection[str] | None) -> list[list[SequenceLine]]:
    """Each record's lines of residues. A closing `*` ends a record, unless `*` is a symbol."""
    found = []
    for header, *body in _split(lines):
        body = _pir_body(header, body) if _PIR_HEADER.match(header.text) else body
        if not body or body[0].words == ["*"]:
            raise CrnError("this record has no sequence", header.span)
        found.append(body)
    texts = ("".join(word for line in body for word in line.words) for body in found)
    if "*" in (symbols or ()) or (symbols is None and any("*" in text[:-1] for text in texts)):
        return found
    return [[*body, last._replace(words=[*last.words[:-1], last.words[-1].removesuffix("*")])] for *body, last in found]


def _split(lines: Sequence[SequenceLine]) -> Iterator[list[SequenceLine]]:
    """A `;` line is a comment, except in the oldest files, where it is the header until a `>` comes."""
    if lines[0].mark not in ">;":
        raise CrnError("a FASTA file starts with a `>` line", lines[0].span)
    record = [lines[0]]
    for before, line in pairwise(lines):
        if line.mark == ">" or (line.mark == record[0].mark == ";" != before.mark):
            if len(record) > 1 or record[0].mark == ">":
                yield record
            record = [line]
        elif line.mark != ";":
            record.append(line)
    if len(record) > 1 or record[0].mark == ">" or record[0] is lines[0]:
        yield record


def _pir_body(header: SequenceLine, lines: Sequence[SequenceLine]) -> list[SequenceLine]:
    """The line after the header is a title, even if it is blank."""
    source = header.span.source
    title_end = source.line_end(source.line_end(header.span.start) + 1)
    body = [line for line in lines if line.span.start > title_end and not _PIR_NOTE.match(line.text)]
    if not body or not body[-1].words[-1].endswith("*"):
        hint = "give it a title line and a closing `*`; if it is FASTA, take the `;` out of its header"
        raise CrnError(
            "this header starts a PIR record, but no residues that end in `*` follow its title", header.span, hint
        )
    return body


def refuse_intruders(lines: Sequence[SequenceLine]) -> None:
    """Without a model, nothing else would keep these from being read as residues."""
    for line in lines:
        # GenBank's pages and alignment viewers number their lines.
        if {*map(str.isdecimal, filter(None, line.words))} == {True, False}:
            hint = "remove the numbers; if they are data, say `--format fasta`"
            raise CrnError("this line seems to hold a position as well as symbols", line.span, hint)
        # Blocks of residues are equally long, but for the last.
        *blocks, last = line.words
        is_ragged = any(len(block) != len(blocks[0]) or len(block) < len(last) for block in blocks)
        if is_ragged and _PROSE.search(line.text):
            hint = "join it to the `>` line; if it is data, say `--format fasta`"
            raise CrnError("this line reads like a title, not like residues", line.span, hint)

"""Sequences of a model's symbols, as numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crnlang.diagnostics import CrnError
from crnlang.hmm.model import Symbol

SEPARATOR = re.compile(r"[\s,;]+")

# A list of lists, strings or arrays of symbols. One sequence may also stand alone.
Sequences = Any


@dataclass(frozen=True)
class Observations:
    """One or more sequences, end to end."""

    codes: NDArray[np.uint32]  # each position's place among the symbols, sequence after sequence
    bounds: NDArray[np.int64]  # sequence r is `bounds[r]:bounds[r + 1]`

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Values for each position, by sequence."""
        return np.split(values, self.bounds[1:-1])

    def describe(self, position: int) -> str:
        """Names a position for a message, counting from 1 within its sequence."""
        sequence = int(np.searchsorted(self.bounds, position, side="right"))
        return f"position {position - self.bounds[sequence - 1] + 1} of sequence {sequence}"


def encode(sequences: Sequences, symbols: Sequence[Symbol]) -> Observations:
    """The sequences with each symbol as its place in `symbols`. An unknown one is an error."""
    if isinstance(sequences, Observations):
        return sequences
    places = symbol_places(symbols)
    items = [sequences] if isinstance(sequences, str) or not isinstance(sequences, Iterable) else list(sequences)
    if items and all(_is_symbol(item, places) for item in items):
        items = [sequences if isinstance(sequences, np.ndarray) else items]
    elif len(items) > 1 and all(isinstance(item, str) and len(item) == 1 for item in items):
        hint = "write `[symbols]` for one sequence, or a list for each if they are separate"
        raise CrnError("this list of single characters could be one sequence, or as many as it has symbols", hint=hint)
    if not items:
        raise CrnError("there are no sequences")
    codes = [_encode_one(item, number, places, symbols) for number, item in enumerate(items, 1)]
    return Observations(np.concatenate(codes).astype(np.uint32), np.cumsum([0, *map(len, codes)]))


def symbol_places(symbols: Sequence[Symbol]) -> dict[str, int]:
    """Each symbol's place by its text. A whole number may also be spelt as spreadsheets do, `1.0`."""
    places = {str(symbol): w for w, symbol in enumerate(symbols)}
    return {f"{text}.0": w for text, w in places.items() if text.isdecimal()} | places


def listed(symbols: Sequence[Symbol]) -> str:
    """A hint that lists the first few symbols."""
    return "the model's symbols are " + ", ".join([*map(str, symbols[:12]), *["..."] * (len(symbols) > 12)])


def _is_symbol(item: Any, places: dict[str, int]) -> bool:
    if isinstance(item, str):
        return len(item) > 1 and item in places  # one character is also a whole sequence, and is read as that
    return not isinstance(item, Iterable)


def _split_text(text: str, places: dict[str, int]) -> list[str]:
    """A string's symbols: its characters if each is one, or else its words if it has several or is itself a symbol."""
    if places.keys() >= set(text):
        return list(text)
    words = [word for word in SEPARATOR.split(text) if word]
    return words if len(words) > 1 or text in places else list(text.strip())


def _encode_one(sequence: Any, number: int, places: dict[str, int], symbols: Sequence[Symbol]) -> NDArray[np.int64]:
    if isinstance(sequence, str):
        sequence = _split_text(sequence, places)
    try:
        array = np.asarray(sequence if isinstance(sequence, np.ndarray) else list(sequence))
    except (TypeError, ValueError):
        array = np.zeros(())
    array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
    if array.ndim != 1 or not len(array):
        raise CrnError(f"sequence {number} is empty, or is not a list of symbols")
    distinct, which = np.unique(array.astype(str) if array.dtype == object else array, return_inverse=True)
    codes = np.array([places.get(str(symbol), -1) for symbol in distinct.tolist()])[which]
    if codes.min() < 0:
        position = int(np.argmin(codes))
        message = f"unknown symbol `{array[position]}` at position {position + 1} of sequence {number}"
        raise CrnError(message, hint=listed(symbols))
    return codes
